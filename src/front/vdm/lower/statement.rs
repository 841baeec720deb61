//! Statements.

use itertools::Itertools;

use super::Lowering;
use super::build::{self, binary, integer, unary};
use super::expression::Goal;
use crate::front::vdm::ast::{
    Declaration, Name, Node, Pattern, PatternBind, Statement as S, Term, TermKind as T, with_stack,
};
use crate::front::vdm::types::Ty;
use crate::model::{
    BinaryOp as B, Binder, Division, Expr, ExprKind as K, Otherwise, Type, UnaryOp as U, Value,
    VarId,
};
use crate::source::Span;

/// What one assignment, or one `atomic`, has to do.
#[derive(Default)]
pub struct Updates {
    shared: Vec<(VarId, Expr)>,
    values: Vec<(VarId, Expr)>,
}

impl Updates {
    pub fn finish(self, span: Span) -> Expr {
        let changes = |(variable, value): &(VarId, Expr)| value.as_variable() != Some(*variable);
        let assign = build::assign(self.values.into_iter().filter(changes).collect(), span);
        self.shared
            .into_iter()
            .rfold(assign, |body, (variable, value)| build::let_in(variable, value, body))
    }
}

fn is_skip(term: &Term) -> bool {
    matches!(&*term.kind, T::Statement(S::Block(_, all)) if all.is_empty())
}

/// What an element or field is assigned within.
fn container(target: &Term) -> Option<&Term> {
    match &*target.kind {
        T::Field(inner, _) | T::Apply(inner, _) => Some(inner),
        _ => None,
    }
}

impl Lowering<'_> {
    pub(super) fn statement(&mut self, term: &Term, statement: &S, is_last: bool) -> Expr {
        let span = term.span;
        let step = |this: &mut Self, body| this.term(body, Goal::Step);
        let lowered = match statement {
            S::Block(declarations, all) if !all.is_empty() => {
                return self.block(declarations, all, is_last, span);
            }
            S::Block(..) => Expr::skip(span),
            S::Return(value) => {
                let result = self.context.result.clone();
                let value =
                    value.as_ref().map_or(Expr::skip(span), |value| self.typed(value, &result));
                return self.returning(value, is_last);
            }
            S::Call(name, arguments) => {
                let callee = Node::new(T::Name(*name), name.span);
                let Some(instance) = self.instance(&callee) else { return Expr::skip(span) };
                let signature = self.signature(&instance);
                let arguments = self.arguments(arguments, &signature.lists[0]);
                let call = self.call(instance, arguments, span);
                if signature.result != Ty::Unit {
                    let value = self.coerce(call, &signature.result, &self.context.result.clone());
                    return self.returning(value, is_last);
                }
                call
            }
            S::Assign(all) => self.assignments(all, span),
            S::While(condition, body) => Expr::new(
                K::While { condition: self.value(condition), body: step(self, body) },
                span,
            ),
            S::ForAll(pattern, set, body) => {
                let line = self.model.sources.location(span).line;
                self.assume(format!(
                    "`for all` on line {line} takes its elements in ascending order"
                ));
                let sequence = unary(U::Sorted, &self.value(set));
                self.each(pattern, sequence, body)
            }
            S::ForEach(bind, sequence, body) => {
                let mut elements = self.value(sequence);
                if bind.domain.is_some() {
                    let ty = self.types.seq_element(&self.type_of(sequence)).unwrap_or(Ty::Any);
                    let variable = self.local("element", &ty, sequence.span);
                    let checked =
                        self.bound_value(bind, Expr::variable(variable, sequence.span), &ty);
                    elements = build::mapped(variable, elements, checked);
                }
                self.each(&bind.pattern, elements, body)
            }
            S::ForIndex { index, from, to, step, body } => {
                let sequence = self.indices(index, from, to, step.as_ref());
                self.each(index, sequence, body)
            }
            S::AnyOrder(all) => self.any_order(all, span),
            S::Exit(value) => {
                let value =
                    value.as_ref().map_or(Expr::literal(Value::Nil, span), |it| self.value(it));
                Expr::new(K::Raise(value), span)
            }
            S::Always { cleanup, body } => {
                Expr::new(K::Finally { body: step(self, body), cleanup: step(self, cleanup) }, span)
            }
            S::Trap { handlers, body, is_recursive: false } => {
                let body = step(self, body);
                let variable = self.local("exception", &Ty::Any, span);
                let handler =
                    self.handlers(handlers, &Expr::variable(variable, span), &|handler| handler);
                Expr::new(K::Catch { body, variable, handler }, span)
            }
            S::Trap { handlers, body, is_recursive: true } => {
                self.recursive_trap(handlers, body, span)
            }
            S::Specification(contract) => self.implicit("specification", contract, None, span),
        };
        if !is_last || self.context.result == Ty::Unit || !term.ty().may_finish() {
            return lowered;
        }
        build::block(
            vec![lowered, build::undefined("the operation ends without a result", span)],
            span,
        )
    }

    fn returning(&mut self, value: Expr, is_last: bool) -> Expr {
        self.context.returns_early |= !is_last;
        let span = value.span();
        if is_last { value } else { Expr::new(K::Return(value), span) }
    }

    fn block(
        &mut self,
        declarations: &[Declaration],
        all: &[Term],
        is_last: bool,
        span: Span,
    ) -> Expr {
        let mut declared = Vec::new();
        for Declaration { name, ty, value } in declarations {
            let ty = self.type_of(ty);
            let variable = self.assignable(*name, &ty);
            let start = value.as_ref().map(|value| (variable, self.typed(value, &ty)));
            self.context.names.push((name.text, Expr::variable(variable, name.span)));
            declared.push((variable, start.map(|start| build::assign(vec![start], name.span))));
        }
        declared.into_iter().rfold(self.sequence(all, is_last, span), |body, (variable, start)| {
            let body = build::block(start.into_iter().chain([body]).collect(), span);
            Expr::new(K::Declare { variable, body }, span)
        })
    }

    fn assignable(&mut self, name: Name, ty: &Ty) -> VarId {
        let variable = self.local(name.text, ty, name.span);
        self.tables.assignable.insert(variable);
        variable
    }

    fn sequence(&mut self, all: &[Term], is_last: bool, span: Span) -> Expr {
        let mut lowered = Vec::new();
        for (index, one) in all.iter().enumerate() {
            let rest = &all[index + 1..];
            if rest.is_empty() || !one.ty().may_finish() {
                lowered.push(self.term(one, if is_last { Goal::Last } else { Goal::Step }));
                break;
            }
            // What follows `if c then return x` is its `else`, which needs no jump.
            if let T::If(condition, then, otherwise) = &*one.kind
                && is_last
                && is_skip(otherwise)
                && !then.ty().may_finish()
            {
                let (condition, then) = (self.value(condition), self.term(then, Goal::Last));
                let otherwise = with_stack(|| self.sequence(rest, true, span));
                lowered.push(build::conditional(condition, then, otherwise, one.span));
                break;
            }
            lowered.push(self.term(one, Goal::Step));
        }
        build::block(lowered, span)
    }

    /// Elements that do not match the pattern are passed over.
    fn each(&mut self, pattern: &Pattern, sequence: Expr, body: &Term) -> Expr {
        let span = pattern.span.to(body.span);
        let (variables, found) = self.parameters([pattern]);
        let body = found.select(self.term(body, Goal::Step), Expr::skip(span), pattern.span);
        Expr::new(K::For { variable: variables[0], sequence, body }, span)
    }

    fn indices(&mut self, index: &Pattern, from: &Term, to: &Term, step: Option<&Term>) -> Expr {
        let (first, last, span) = (self.value(from), self.value(to), index.span);
        let ty = self.type_of(index);
        let step = step.map(|step| self.value(step));
        match step.as_ref().map(Expr::kind) {
            _ if !self.types.is_subtype(&ty, &Ty::INT) => {}
            None | Some(K::Literal(Value::Int(1))) => return build::counting(&first, &last),
            Some(K::Literal(Value::Int(-1))) => {
                return unary(U::Reverse, &build::counting(&last, &first));
            }
            _ => {}
        }
        self.share(first, &ty, |this, first| {
            this.share(step.unwrap_or(integer(1, span)), &Ty::REAL, |this, step| {
                let steps =
                    binary(B::Divide(Division::Exact), &binary(B::Subtract, &last, &first), &step);
                let count = this.local("count", &Ty::NAT, span);
                let index = binary(
                    B::Add,
                    &first,
                    &binary(B::Multiply, &Expr::variable(count, span), &step),
                );
                build::mapped(
                    count,
                    build::counting(&integer(0, span), &unary(U::Floor, &steps)),
                    index,
                )
            })
        })
    }

    /// Chooses a different turn for each statement, and then takes the turns in order.
    fn any_order(&mut self, all: &[Term], span: Span) -> Expr {
        let (one, count) = (integer(1, span), integer(all.len(), span));
        let variable = self.local("turn", &Ty::NAT1, span);
        let variables = all.iter().map(|it| self.local("place", &Ty::NAT1, it.span)).collect_vec();
        let places = variables.iter().map(|place| Expr::variable(*place, span)).collect_vec();
        let (mut conditions, mut turns) = (Vec::new(), Vec::new());
        for (index, (place, statement)) in places.iter().zip(all).enumerate() {
            conditions.push(binary(B::In, place, &binary(B::Interval, &one, &count)));
            conditions
                .extend(places[..index].iter().map(|other| binary(B::NotEqual, place, other)));
            let is_due = binary(B::Equal, place, &Expr::variable(variable, span));
            turns.push(build::conditional(
                is_due,
                self.term(statement, Goal::Step),
                Expr::skip(span),
                span,
            ));
        }
        let body = K::For {
            variable,
            sequence: build::counting(&one, &count),
            body: build::block(turns, span),
        };
        let binder = Binder { variables, condition: Expr::and(conditions, span) };
        Expr::new(
            K::Choose { binder, body: Expr::new(body, span), otherwise: Otherwise::Unsatisfiable },
            span,
        )
    }

    /// Runs the first handler that matches an exception, or raises it again.
    fn handlers(
        &mut self,
        all: &[(PatternBind, Term)],
        exception: &Expr,
        wrap: &dyn Fn(Expr) -> Expr,
    ) -> Expr {
        let again = Expr::new(K::Raise(exception.clone()), exception.span());
        all.iter().rfold(again, |otherwise, (bind, handler)| {
            self.scoped(|this| {
                let within = this.within_domain(bind, exception, &Ty::Any);
                let mut found = this.matching([(&bind.pattern, exception.clone())]);
                found.conditions.splice(0..0, within);
                found.select(wrap(this.term(handler, Goal::Step)), otherwise, bind.pattern.span)
            })
        })
    }

    /// `tixe` keeps the exception that is yet to be handled in a sequence of at most one.
    fn recursive_trap(
        &mut self,
        handlers: &[(PatternBind, Term)],
        body: &Term,
        span: Span,
    ) -> Expr {
        let waiting = self.assignable(Name::plain("raised".into(), span), &Ty::seq(Ty::Any));
        let [caught, current] = [(); 2].map(|()| self.local("exception", &Ty::Any, span));
        let store =
            |elements| build::assign(vec![(waiting, Expr::new(K::Seq(elements), span))], span);
        let attempt = |body| {
            let handler = store(vec![Expr::variable(caught, span)]);
            build::block(
                vec![
                    store(Vec::new()),
                    Expr::new(K::Catch { body, variable: caught, handler }, span),
                ],
                span,
            )
        };
        let first = attempt(self.term(body, Goal::Step));
        let queue = Expr::variable(waiting, span);
        let handle = self.handlers(handlers, &Expr::variable(current, span), &attempt);
        let condition = binary(B::Greater, &unary(U::Length, &queue), &integer(0, span));
        let repeat =
            K::While { condition, body: build::let_in(current, unary(U::Head, &queue), handle) };
        let body = build::block(vec![first, Expr::new(repeat, span)], span);
        Expr::new(K::Declare { variable: waiting, body }, span)
    }

    fn assignments(&mut self, all: &[(Term, Term)], span: Span) -> Expr {
        let mut updates = Updates::default();
        for (index, (target, value)) in all.iter().enumerate() {
            let later = all[index + 1..]
                .iter()
                .flat_map(|(later, _)| std::iter::successors(container(later), |it| container(it)));
            let unfinished = later.map(|it| self.model.sources.excerpt(it.span)).collect_vec();
            let value = self.typed(value, &self.type_of(target));
            self.update(target, value, &unfinished, &mut updates);
        }
        updates.finish(span)
    }

    /// The value of a target, after the earlier assignments of an `atomic`.
    fn current(&mut self, target: &Term, updates: &Updates) -> Expr {
        let value = self.value(target);
        let root = std::iter::successors(Some(target), |it| container(it)).last().unwrap_or(target);
        let root = self.value(root);
        let changed = updates.values.iter().filter(|(variable, _)| root.mentions(*variable));
        value.substitute(&changed.cloned().collect_vec())
    }

    /// Assigning to a part gives the whole a new value. A whole that a later assignment of the
    /// same `atomic` also changes is `unfinished`, and need not meet its invariant yet.
    fn update(&mut self, target: &Term, value: Expr, unfinished: &[String], updates: &mut Updates) {
        let span = target.span.to(value.span());
        let Some(whole) = container(target) else {
            let place = self.value(target);
            return self.store(&place, value, updates);
        };
        let (old, ty) = (self.current(whole, updates), self.type_of(whole));
        let checked = !unfinished.contains(&self.model.sources.excerpt(whole.span));
        let part = self.type_of(target);
        let (new, new_type) = match &*target.kind {
            T::Field(_, name) => {
                let mut records = Vec::new();
                let new = self.by_record(old, &ty, &[*name], &mut |this, record, id, at| {
                    records.push(Ty::Record(id));
                    let value =
                        this.coerce(value.clone(), &part, &this.types.field_types(id)[at[0]]);
                    Expr::new(
                        K::Modify { record: record.clone(), fields: vec![(at[0], value)], checked },
                        span,
                    )
                });
                (new, Ty::union(records))
            }
            T::Apply(_, keys) => {
                let (key, key_type) = (self.value(&keys[0]), self.type_of(&keys[0]));
                let declared = self.types.map_parts(&ty).map(|parts| parts.0);
                let key = match &declared {
                    Some(declared) if self.types.seq_element(&ty).is_none() => {
                        self.coerce(key, &key_type, declared)
                    }
                    _ => key,
                };
                let entry = (Expr::new(K::Map(vec![(key, value)]), span), Ty::map(key_type, part));
                let loosened = match self.types.members(&ty).as_slice() {
                    [Ty::Map(key, value, _)] => Ty::Map(key.clone(), value.clone(), false),
                    [sequence @ Ty::Seq(..)] => sequence.clone(),
                    _ => Ty::Any,
                };
                (self.binary(B::Override, (old, ty.clone()), entry, span), loosened)
            }
            _ => return,
        };
        let new = if checked { self.coerce(new, &new_type, &ty) } else { new };
        self.update(whole, new, unfinished, updates);
    }

    /// Stores a value in a variable, or in the variables that hold the fields of a state. The
    /// machine's invariant then does the work of the record's.
    pub(super) fn store(&mut self, place: &Expr, value: Expr, updates: &mut Updates) {
        let span = value.span();
        let K::Record { fields: places, record, .. } = place.kind() else {
            match place.as_variable() {
                Some(variable) => {
                    updates.values.retain(|(other, _)| *other != variable);
                    updates.values.push((variable, value));
                }
                None => updates.shared.push((self.local("value", &Ty::Any, span), place.clone())),
            }
            return;
        };
        match value.kind() {
            K::Record { fields, .. } => {
                places
                    .iter()
                    .zip(fields)
                    .for_each(|(place, field)| self.store(place, field.clone(), updates));
            }
            K::Modify { record, fields, .. }
                if matches!(record.kind(), K::Record { checked: false, .. }) =>
            {
                self.store(place, record.clone(), updates);
                fields
                    .iter()
                    .for_each(|(at, field)| self.store(&places[*at], field.clone(), updates));
            }
            _ => {
                let variable = value.as_variable().unwrap_or_else(|| {
                    let variable = self.local("next", &Ty::Any, span);
                    self.model.variables[variable].ty = Type::Record(*record);
                    updates.shared.push((variable, value.clone()));
                    variable
                });
                for (index, place) in places.iter().enumerate() {
                    self.store(
                        place,
                        build::field(&Expr::variable(variable, span), index, span),
                        updates,
                    );
                }
            }
        }
    }
}
