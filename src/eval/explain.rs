//! Why a condition is false, or an expression undefined.

use itertools::Itertools;

use super::evaluator::{Evaluator, Slot};
use super::solver::{Flow, Mode, Problem};
use super::stop::Evaluated;
use crate::lts::Explanation;
use crate::model::{BinaryOp, Expr, ExprKind, Role, UnaryOp, Value, VarId};

impl Evaluator<'_> {
    /// Finds the conjunct, and the element of each quantifier, that make a condition false.
    pub(super) fn blame(&mut self, condition: &Expr) -> Explanation {
        let mut elements = Vec::new();
        let found = self.quietly(|this| this.scoped(|this| this.descend(condition, &mut elements)));
        let mut explanation = found.unwrap_or_else(|_| self.describe(condition));
        elements.append(&mut explanation.bindings);
        explanation.bindings = elements.into_iter().unique().collect();
        explanation
    }

    /// The values of the names and operands in an expression.
    pub(super) fn describe(&mut self, expr: &Expr) -> Explanation {
        let mut bindings = self.named_values(expr.free_variables());
        let operands = match expr.kind() {
            ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Apply(..) => expr.children(),
            _ => Default::default(),
        };
        let is_logical = matches!(expr.kind(), ExprKind::Unary(UnaryOp::Not, _));
        for operand in operands.into_iter().filter(|_| !is_logical) {
            // An operation must not run twice just to be shown.
            if self.model.footprint([operand]).writes.is_empty()
                && let Ok(value) = self.quietly(|this| this.eval(operand))
                && !matches!(value, Value::Closure(_))
            {
                bindings.push((
                    self.model.sources.excerpt(operand.span()),
                    self.model.show_briefly(&value),
                ));
            }
        }
        let bindings =
            bindings.into_iter().filter(|(name, value)| name != value).unique().collect();
        Explanation { span: Some(expr.span()), bindings, ..Explanation::default() }
    }

    fn quietly<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let was_explaining = std::mem::replace(&mut self.explaining, false);
        let result = self.purely(body);
        self.explaining = was_explaining;
        result
    }

    /// The locals among some variables that the user has named.
    fn named_values(&self, variables: &[VarId]) -> Vec<(String, String)> {
        let binding = |id: &VarId| {
            let variable = &self.model.variables[*id];
            let is_written =
                self.model.sources.excerpt(variable.span).starts_with(variable.name.as_str());
            let value =
                self.get(*id).filter(|_| matches!(variable.role, Role::Local) && is_written)?;
            Some((variable.name.to_string(), self.model.show_briefly(value)))
        };
        variables.iter().filter_map(binding).collect()
    }

    fn descend(
        &mut self,
        expr: &Expr,
        elements: &mut Vec<(String, String)>,
    ) -> Evaluated<Explanation> {
        let inner = match expr.kind() {
            ExprKind::And(operands) => {
                operands.iter().find(|operand| matches!(self.test(operand), Ok(false)))
            }
            ExprKind::Binary(BinaryOp::Implies, _, inner)
            | ExprKind::Narrow(inner, _)
            | ExprKind::Assert { body: inner, .. } => Some(inner),
            ExprKind::If { condition, then, otherwise } => {
                let branch = if self.test(condition)? { then } else { otherwise };
                Some(branch).filter(|branch| !matches!(branch.kind(), ExprKind::Literal(_)))
            }
            ExprKind::Let { variable, value, body } => {
                let value = self.eval(value)?;
                self.bind(*variable, Slot::Known(value));
                Some(body)
            }
            ExprKind::Call(routine, arguments) => {
                let routine = &self.model.routines[*routine];
                for (parameter, value) in routine.parameters.iter().zip(self.eval_all(arguments)?) {
                    self.bind(*parameter, Slot::Known(value));
                }
                Some(&routine.body)
            }
            ExprKind::Forall(binder, body) => {
                let mut counterexample = Vec::new();
                self.solve(
                    &mut Problem::of(binder, Mode::Witness).refuting(Some(body)),
                    &mut |this, _| {
                        counterexample = this.values_of(&binder.variables);
                        Ok(Flow::Stop)
                    },
                )?;
                for (variable, value) in binder.variables.iter().zip(counterexample) {
                    self.bind(*variable, Slot::Known(value));
                }
                elements.extend(self.named_values(&binder.variables));
                Some(body)
            }
            _ => None,
        };
        match inner {
            Some(inner) => self.deeper(expr.span(), |this| this.descend(inner, elements)),
            None => Ok(self.describe(expr)),
        }
    }
}
