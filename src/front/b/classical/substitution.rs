//! Lowers operations and substitutions. A call is replaced by the body that it calls.

use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use ustr::{Ustr, ustr};

use super::lower::conditions;
use super::syntax::{Form, Operation, Substitution, before};
use crate::front::b::math::descend;
use crate::front::b::math::lower::{Lowering, Vocabulary, pair};
use crate::front::b::math::syntax::{Formula, Name};
use crate::lts::FaultKind;
use crate::model::{
    Action, BinaryOp, Binder, Condition, Expr, ExprKind, Otherwise, Role, Type, UnaryOp, Value,
    VarId,
};
use crate::source::Span;

pub type Operations<'a> = IndexMap<Ustr, Callee<'a>>;

/// An operation, with what is visible where it is defined.
#[derive(Clone)]
pub struct Callee<'a> {
    pub operation: &'a Operation,
    pub vocabulary: Rc<Vocabulary>,
    pub callable: Rc<Operations<'a>>,
}

pub struct Translator<'a, 'm> {
    pub math: Lowering<'m>,
    pub callable: Rc<Operations<'a>>,
    /// The variables of abstractions that this machine does not have.
    pub dropped: &'m [VarId],
}

/// In B a choice with no solution is a step that cannot happen.
fn any(variables: Vec<VarId>, condition: Expr, body: Expr, span: Span) -> Expr {
    Expr::new(
        ExprKind::Choose {
            binder: Binder { variables, condition },
            body,
            otherwise: Otherwise::Disabled,
        },
        span,
    )
}

fn declared(variables: &[VarId], body: Expr, span: Span) -> Expr {
    variables.iter().rfold(body, |body, variable| {
        Expr::new(ExprKind::Declare { variable: *variable, body }, span)
    })
}

fn first_that_holds(branches: Vec<(Expr, Expr)>, last: Expr, span: Span) -> Expr {
    branches.into_iter().rfold(last, |otherwise, (condition, then)| {
        Expr::new(ExprKind::If { condition, then, otherwise }, span)
    })
}

impl Translator<'_, '_> {
    fn locals(&mut self, names: &[Name]) -> Vec<VarId> {
        names.iter().map(|name| self.math.declare(name, Role::Local)).collect()
    }

    /// The outermost conditions of the body become the action's own.
    pub fn action(&mut self, name: Ustr, operation: &Operation, is_event: bool) -> Action {
        let span = operation.name.span;
        let mut action = Action::new(name, span, Expr::skip(span));
        action.parameters = self.locals(&operation.parameters);
        action.results = self.locals(&operation.results);
        let mut body = &operation.body;
        loop {
            let (list, condition, inner) = match &*body.form {
                Form::Pre(condition, inner) if action.guard.is_empty() => {
                    (&mut action.precondition, condition, inner)
                }
                Form::Select(branches, None) if let [(condition, inner)] = branches.as_slice() => {
                    (&mut action.guard, condition, inner)
                }
                Form::Any(names, condition, inner) if is_event => {
                    action.parameters.extend(self.locals(names));
                    (&mut action.guard, condition, inner)
                }
                _ => break,
            };
            list.extend(conditions(&mut self.math, condition, false));
            body = inner;
        }
        action.body = self.substitution(body);
        if !action.results.is_empty() {
            let results = action.results.iter().map(|result| Expr::variable(*result, span));
            let given = results
                .exactly_one()
                .unwrap_or_else(|all| Expr::new(ExprKind::Tuple(all.collect()), span));
            action.body = declared(
                &action.results,
                Expr::new(ExprKind::Block(vec![action.body, given]), span),
                span,
            );
        }
        action
    }

    pub fn substitution(&mut self, substitution: &Substitution) -> Expr {
        let scope = self.math.vocabulary.names.open();
        let lowered = descend(|| self.form(&substitution.form, substitution.span));
        self.math.vocabulary.names.close(scope);
        lowered
    }

    fn branches(&mut self, branches: &[(Formula, Substitution)]) -> Vec<(Expr, Expr)> {
        branches
            .iter()
            .map(|(condition, body)| (self.math.formula(condition), self.substitution(body)))
            .collect()
    }

    fn form(&mut self, form: &Form, span: Span) -> Expr {
        let kind = match form {
            Form::Assign(targets, values) => {
                let values = self.math.formulas(values);
                return self.assign(targets, values, span);
            }
            Form::Member(targets, set) => {
                let (variables, chosen) = self.choices(targets, span);
                let values =
                    chosen.iter().map(|choice| Expr::variable(*choice, span)).collect_vec();
                let tuple = values.iter().cloned().reduce(|left, right| pair(left, right, span));
                let condition =
                    Expr::and(tuple.map(|tuple| self.math.member(tuple, set, span)), span);
                return any(
                    chosen,
                    condition,
                    Expr::new(ExprKind::Assign(variables.into_iter().zip(values).collect()), span),
                    span,
                );
            }
            Form::SuchThat(targets, condition) => {
                let (variables, chosen) = self.choices(targets, span);
                for ((name, variable), choice) in
                    targets.iter().filter_map(Formula::as_name).zip(&variables).zip(&chosen)
                {
                    self.math.vocabulary.names.insert(before(name), ExprKind::Variable(*variable));
                    self.math.vocabulary.names.insert(name, ExprKind::Variable(*choice));
                }
                let updates = variables
                    .into_iter()
                    .zip(chosen.iter().map(|choice| Expr::variable(*choice, span)))
                    .collect();
                return any(
                    chosen,
                    self.math.formula(condition),
                    Expr::new(ExprKind::Assign(updates), span),
                    span,
                );
            }
            Form::Call { results, operation, arguments } => {
                return self.call(results, operation, arguments, span);
            }
            Form::Sequence(parts) => {
                ExprKind::Block(parts.iter().map(|part| self.substitution(part)).collect())
            }
            Form::Parallel(parts) => self.parallel(parts, span),
            Form::Pre(condition, body) => {
                return self.assert(FaultKind::Precondition, condition, body);
            }
            Form::Assert(condition, body) => {
                return self.assert(FaultKind::Invariant, condition, body);
            }
            Form::If(branches, otherwise) => {
                let branches = self.branches(branches);
                let last = otherwise
                    .as_ref()
                    .map_or_else(|| Expr::skip(span), |body| self.substitution(body));
                return first_that_holds(branches, last, span);
            }
            Form::Select(branches, otherwise) => {
                return self.select(branches, otherwise.as_ref(), span);
            }
            Form::Any(names, condition, body) => {
                return any(
                    self.locals(names),
                    self.math.formula(condition),
                    self.substitution(body),
                    span,
                );
            }
            Form::Var(names, body) => {
                return declared(&self.locals(names), self.substitution(body), span);
            }
            Form::While { condition, body, invariant, .. } => {
                let is_runnable = |conjunct: &&Formula| {
                    conjunct.free_names().iter().all(|name| !name.text.ends_with("$0"))
                };
                let claims = invariant
                    .conjuncts()
                    .into_iter()
                    .filter(is_runnable)
                    .flat_map(|claim| conditions(&mut self.math, claim, false));
                let claims = claims.collect();
                let condition = self.math.formula(condition);
                ExprKind::While {
                    condition: self.checked(FaultKind::Invariant, claims, condition),
                    body: self.substitution(body),
                }
            }
        };
        Expr::new(kind, span)
    }

    fn assign(&mut self, targets: &[Formula], values: Vec<Expr>, span: Span) -> Expr {
        let updates = targets
            .iter()
            .zip(values)
            .filter_map(|(target, value)| self.math.update(target, value));
        Expr::new(ExprKind::Assign(updates.collect()), span)
    }

    /// The variables that are assigned, and a local variable for the new value of each.
    fn choices(&mut self, targets: &[Formula], span: Span) -> (Vec<VarId>, Vec<VarId>) {
        let variables =
            targets.iter().filter_map(|target| self.math.variable(target.as_name()?)).collect_vec();
        let chosen = variables.iter().map(|variable| self.math.primed(*variable, span)).collect();
        (variables, chosen)
    }

    /// Plain assignments merge into one.
    fn parallel(&mut self, parts: &[Substitution], span: Span) -> ExprKind {
        let (mut updates, mut others) = (Vec::new(), Vec::new());
        for part in parts.iter().map(|part| self.substitution(part)) {
            match part.kind() {
                ExprKind::Assign(more) if others.is_empty() => updates.extend_from_slice(more),
                _ => others.push(part),
            }
        }
        if others.is_empty() {
            return ExprKind::Assign(updates);
        }
        let first = (!updates.is_empty()).then(|| Expr::new(ExprKind::Assign(updates), span));
        ExprKind::Parallel(first.into_iter().chain(others).collect())
    }

    fn assert(&mut self, kind: FaultKind, condition: &Formula, body: &Substitution) -> Expr {
        let (claims, body) =
            (conditions(&mut self.math, condition, false), self.substitution(body));
        self.checked(kind, claims, body)
    }

    /// What speaks of abstract variables cannot be tested in a run of this machine.
    fn checked(&self, kind: FaultKind, claims: Vec<Condition>, body: Expr) -> Expr {
        let span = body.span();
        let claims = claims
            .into_iter()
            .filter(|claim| !self.dropped.iter().any(|variable| claim.expr.mentions(*variable)));
        claims.rfold(body, |body, condition| {
            Expr::new(ExprKind::Assert { kind, condition, body }, span)
        })
    }

    fn select(
        &mut self,
        branches: &[(Formula, Substitution)],
        otherwise: Option<&Substitution>,
        span: Span,
    ) -> Expr {
        let disabled = Expr::new(ExprKind::Disabled, span);
        let mut branches = self.branches(branches);
        let last = otherwise.map(|body| self.substitution(body));
        if branches.len() == 1 {
            return first_that_holds(branches, last.unwrap_or(disabled), span);
        }
        if let Some(last) = last {
            let some = Expr::new(
                ExprKind::Or(branches.iter().map(|(guard, _)| guard.clone()).collect()),
                span,
            );
            branches.push((Expr::unary(UnaryOp::Not, some, span), last));
        }
        let branch = self.math.model.declare(ustr("branch"), Type::INT, Role::Local, span);
        let number = |number: usize| Expr::literal(Value::Int(number as i64), span);
        let about_branch = |op, other| Expr::binary(op, Expr::variable(branch, span), other, span);
        let range = about_branch(
            BinaryOp::In,
            Expr::binary(BinaryOp::Interval, number(1), number(branches.len()), span),
        );
        let numbered = branches.into_iter().zip(1..).map(|((guard, body), index)| {
            (Expr::and([about_branch(BinaryOp::Equal, number(index)), guard], span), body)
        });
        any(vec![branch], range, first_that_holds(numbered.collect(), disabled, span), span)
    }

    fn call(
        &mut self,
        targets: &[Formula],
        name: &Name,
        arguments: &[Formula],
        span: Span,
    ) -> Expr {
        let Some(callee) = self.callable.get(&name.text).cloned() else {
            return Expr::new(
                ExprKind::Undefined(format!("`{}` is not implemented", name.text)),
                span,
            );
        };
        let arguments = self.math.formulas(arguments);
        let math =
            Lowering { model: self.math.model, vocabulary: Vocabulary::clone(&callee.vocabulary) };
        let mut inside = Translator { math, callable: callee.callable, dropped: self.dropped };
        let parameters = inside.locals(&callee.operation.parameters);
        let results = inside.locals(&callee.operation.results);
        let mut body = inside.substitution(&callee.operation.body);
        if !results.is_empty() {
            let copy = self.assign(
                targets,
                results.iter().map(|result| Expr::variable(*result, span)).collect(),
                span,
            );
            body = declared(&results, Expr::new(ExprKind::Block(vec![body, copy]), span), span);
        }
        parameters.into_iter().zip(arguments).rfold(body, |body, (variable, value)| {
            Expr::new(ExprKind::Let { variable, value, body }, span)
        })
    }
}
