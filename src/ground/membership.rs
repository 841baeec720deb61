//! Membership of sets and types, decided from their form so that they may be infinite.

use itertools::Itertools;

use super::execute::{Executor, Lowered, inexpressible};
use super::symbolic::{Class, Guarded, Symbolic};
use super::term::{Kind, Term};
use crate::eval::is_tested_by_form;
use crate::model::{BinaryOp, Binder, Closure, Expr, ExprKind, Relations, Type, UnaryOp, Value};

impl Executor<'_> {
    pub fn is_member(&mut self, element: &Symbolic, set: &Expr) -> Lowered<Term> {
        Ok(self.memberships(&[(Term::TRUE, element.clone())], set)?[0])
    }

    /// For each element, whether it is in the set. That means nothing where it is absent.
    pub fn memberships(&mut self, elements: &[Guarded], set: &Expr) -> Lowered<Vec<Term>> {
        self.spend(elements.len(), set.span())?;
        if is_tested_by_form(set) {
            let each = |(guard, element): &Guarded| {
                Ok(self.under(*guard, |this| this.is_in_form(element, set))?.unwrap_or(Term::FALSE))
            };
            return elements.iter().map(each).collect();
        }
        match self.eval(set)? {
            Symbolic::Const(Value::Closure(closure)) if closure.expr == *set => Err(inexpressible(
                "membership of this infinite set cannot be written over scalars",
                set.span(),
            )),
            Symbolic::Const(Value::Closure(closure)) => {
                self.inside(&closure, &mut |this| this.memberships(elements, &closure.expr))
            }
            value => {
                let set = self.open(&value, set)?;
                Ok(elements.iter().map(|(_, element)| self.terms.contains(&set, element)).collect())
            }
        }
    }

    fn inside<T>(
        &mut self,
        closure: &Closure,
        body: &mut dyn FnMut(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        // A definition that mentions itself is stopped by the budget.
        self.spend(1_000, closure.expr.span())?;
        let (variables, values): (Vec<_>, Vec<_>) = closure
            .captured
            .iter()
            .map(|(variable, value)| (*variable, Some(Symbolic::Const(value.clone()))))
            .unzip();
        self.purely(|this| this.with_all(&variables, &values, body))
    }

    pub fn apply_closure(
        &mut self,
        closure: &Closure,
        arguments: Vec<Symbolic>,
        expr: &Expr,
    ) -> Lowered<Symbolic> {
        if let ExprKind::Lambda(lambda) = closure.expr.kind() {
            let arguments = arguments.into_iter().map(Some).collect_vec();
            return self.inside(closure, &mut |this| {
                this.with_all(&lambda.parameters, &arguments, &mut |this| this.eval(&lambda.body))
            });
        }
        // The evaluator can unfold a recursive definition for each value of the argument.
        let literal = |value| Expr::literal(value, expr.span());
        let function = literal(Value::Closure(
            Closure { expr: closure.expr.clone(), captured: closure.captured.clone() }.into(),
        ));
        let mut results = Vec::new();
        for (guard, argument) in self.cases(arguments.first().unwrap_or(&Symbolic::Never), expr)? {
            let application =
                Expr::new(ExprKind::Apply(function.clone(), vec![literal(argument)]), expr.span());
            results.extend(
                self.under(guard, |this| this.eval(&application))?.map(|result| (guard, result)),
            );
        }
        Ok(self.terms.first_of(results))
    }

    fn is_in_form(&mut self, element: &Symbolic, set: &Expr) -> Lowered<Term> {
        use BinaryOp::*;
        let parts = match set.kind() {
            _ if *element == Symbolic::Never => vec![Term::FALSE],
            ExprKind::Values(ty) => vec![self.has_type(element, ty, set)?],
            ExprKind::SetOf(binder, body) => vec![self.is_in_comprehension(element, binder, body)?],
            ExprKind::Unary(op, base) => {
                let is_empty = self.terms.same(element, &Symbolic::Const(Value::set(Vec::new())));
                let is_refused = if *op == UnaryOp::PowerSet1 { is_empty } else { Term::FALSE };
                vec![self.is_within(element, base, set)?, self.terms.not(is_refused)]
            }
            ExprKind::Binary(Interval, low, high) => {
                return self.is_between(element, low, high, set);
            }
            ExprKind::Binary(Relations(kind), from, to) => {
                return self.is_relation(element, *kind, from, to, set);
            }
            ExprKind::Binary(CartesianProduct, left, right) => {
                vec![
                    self.is_member(&element.part(0), left)?,
                    self.is_member(&element.part(1), right)?,
                ]
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.is_member(element, left)?, self.is_member(element, right)?);
                match op {
                    Union => vec![self.terms.or([a, b])],
                    Difference => vec![a, self.terms.not(b)],
                    _ => vec![a, b],
                }
            }
            _ => {
                return Err(inexpressible(
                    "membership of this set cannot be written over scalars",
                    set.span(),
                ));
            }
        };
        Ok(self.terms.and(parts))
    }

    fn is_between(
        &mut self,
        element: &Symbolic,
        low: &Expr,
        high: &Expr,
        set: &Expr,
    ) -> Lowered<Term> {
        let ends = [self.eval(low)?, self.eval(high)?];
        // An end beyond 32 bits, such as a MAXINT, is as good as the greatest that fits.
        let near = |end: &Symbolic| match end {
            Symbolic::Const(Value::Int(far)) => {
                Symbolic::Const(Value::Int((*far).clamp(-i64::from(i32::MAX), i32::MAX.into())))
            }
            _ => end.clone(),
        };
        let [low, high] = ends.each_ref().map(near);
        if ![element, &low, &high].into_iter().all(|value| self.is_integer(value)) {
            return Err(inexpressible("a number here may not be a small integer", set.span()));
        }
        let (low, high) = (self.scalar(&low, Kind::Int, set), self.scalar(&high, Kind::Int, set));
        Ok(self.terms.any(&element.alternatives(), |terms, value| {
            if terms.class(value) != Some(Class::Scalar(Kind::Int)) {
                return Term::FALSE;
            }
            let value = terms.term(value);
            let ends = [terms.at_most(low, value), terms.at_most(value, high)];
            terms.and(ends)
        }))
    }

    fn is_in_comprehension(
        &mut self,
        element: &Symbolic,
        binder: &Binder,
        body: &Expr,
    ) -> Lowered<Term> {
        if let [variable] = binder.variables[..]
            && body.as_variable() == Some(variable)
        {
            let is_typed = self.has_type(element, &self.model.variables[variable].ty, body)?;
            let holds = self.under(is_typed, |this| {
                this.with(variable, Some(element.clone()), |this| this.test(&binder.condition))
            })?;
            return Ok(self.terms.and([is_typed, holds.unwrap_or(Term::FALSE)]));
        }
        let entries = self.collect(binder, &mut |this| this.eval(body))?;
        Ok(self.terms.any(&entries, |terms, entry| terms.same(entry, element)))
    }

    pub fn is_within(&mut self, inner: &Symbolic, outer: &Expr, at: &Expr) -> Lowered<Term> {
        let inner = self.open(inner, at)?;
        self.are_members(&inner.entries, outer)
    }

    fn are_members(&mut self, entries: &[Guarded], set: &Expr) -> Lowered<Term> {
        let memberships = self.memberships(entries, set)?;
        let each = entries
            .iter()
            .zip(memberships)
            .map(|((guard, _), is_in)| self.terms.implies(*guard, is_in))
            .collect_vec();
        Ok(self.terms.and(each))
    }

    fn is_relation(
        &mut self,
        relation: &Symbolic,
        kind: Relations,
        from: &Expr,
        to: &Expr,
        at: &Expr,
    ) -> Lowered<Term> {
        let relation = self.open(relation, at)?;
        let mut all = Vec::new();
        for (side, set, is_unique, is_covered) in
            [(0, from, kind.functional, kind.total), (1, to, kind.injective, kind.surjective)]
        {
            let used = self.side(&relation, side);
            let used = self.open(&used, at)?;
            all.push(self.are_members(&used.entries, set)?);
            if is_unique {
                all.push(self.is_determined_by(&relation, side, at)?);
            }
            if is_covered {
                let whole = self.eval(set)?;
                let whole = self.open(&whole, set)?;
                all.push(self.terms.includes(&used, &whole));
            }
        }
        Ok(self.terms.and(all))
    }

    pub fn has_type(&mut self, value: &Symbolic, ty: &Type, at: &Expr) -> Lowered<Term> {
        self.spend(1, at.span())?;
        let model = self.model;
        match (value, ty) {
            (Symbolic::Never, _) | (_, Type::Any | Type::Carrier(_)) => Ok(Term::TRUE),
            (Symbolic::Const(value), _) => {
                let test = Expr::new(
                    ExprKind::Is(Expr::literal(value.clone(), at.span()), ty.clone()),
                    at.span(),
                );
                self.test(&test)
            }
            (Symbolic::Union(alternatives), _) => self.all_have_type(alternatives, ty, at),
            (Symbolic::Scalar(term), _) if self.terms.kind(*term) == Kind::Atom => {
                let cases = self
                    .cases(value, at)?
                    .into_iter()
                    .map(|(guard, atom)| (guard, Symbolic::Const(atom)))
                    .collect_vec();
                self.all_have_type(&cases, ty, at)
            }
            (_, Type::Named(named)) => {
                let named = &model.types[*named];
                let has_base = stacker::maybe_grow(1 << 20, 16 << 20, || {
                    self.has_type(value, &named.base, at)
                })?;
                let Some((variable, invariant)) = &named.invariant else { return Ok(has_base) };
                let test = |this: &mut Self| {
                    this.with(*variable, Some(value.clone()), |this| {
                        this.purely(|this| this.test(&invariant.expr))
                    })
                };
                let holds = self.under(has_base, test)?;
                Ok(self.terms.and([has_base, holds.unwrap_or(Term::FALSE)]))
            }
            (_, Type::Union(members)) => {
                let each: Vec<_> =
                    members.iter().map(|member| self.has_type(value, member, at)).try_collect()?;
                Ok(self.terms.or(each))
            }
            (Symbolic::Scalar(term), _) => Ok(match (self.terms.kind(*term), ty) {
                (Kind::Int, Type::Int { least: Some(least) }) => {
                    let least = self.terms.integer(*least as i32);
                    self.terms.at_most(least, *term)
                }
                (kind, _) => Term::of(matches!(
                    (kind, ty),
                    (Kind::Bool, Type::Bool) | (Kind::Int, Type::Int { .. } | Type::Real)
                )),
            }),
            (Symbolic::Tuple(record, _), Type::Record(wanted)) => {
                Ok(Term::of(*record == Some(*wanted)))
            }
            (Symbolic::Tuple(None, parts), Type::Tuple(types)) if parts.len() == types.len() => {
                let each: Vec<_> = parts
                    .iter()
                    .zip(types)
                    .map(|(part, ty)| self.has_type(part, ty, at))
                    .try_collect()?;
                Ok(self.terms.and(each))
            }
            (Symbolic::Set(set), Type::Set { element, non_empty }) if !set.is_map => {
                self.is_collection(&set.entries, element, *non_empty, at)
            }
            (Symbolic::Seq(..), Type::Seq { element, non_empty }) => {
                let items = self.items_of(value, at)?;
                self.is_collection(&items, element, *non_empty, at)
            }
            (Symbolic::Set(map), Type::Map { key, value, injective }) if map.is_map => {
                let is_typed = self.all_have_type(
                    &map.entries,
                    &Type::Tuple(vec![Type::clone(key), Type::clone(value)]),
                    at,
                )?;
                let is_injective =
                    if *injective { self.is_determined_by(map, 1, at)? } else { Term::TRUE };
                Ok(self.terms.and([is_typed, is_injective]))
            }
            _ => Ok(Term::FALSE),
        }
    }

    fn is_collection(
        &mut self,
        entries: &[Guarded],
        element: &Type,
        non_empty: bool,
        at: &Expr,
    ) -> Lowered<Term> {
        let is_inhabited = if non_empty {
            self.terms.or(entries.iter().map(|(guard, _)| *guard))
        } else {
            Term::TRUE
        };
        let is_typed = self.all_have_type(entries, element, at)?;
        Ok(self.terms.and([is_inhabited, is_typed]))
    }

    fn all_have_type(&mut self, entries: &[Guarded], ty: &Type, at: &Expr) -> Lowered<Term> {
        let mut all = Vec::new();
        for (guard, value) in entries {
            let fits = self.under(*guard, |this| this.has_type(value, ty, at))?;
            all.push(self.terms.implies(*guard, fits.unwrap_or(Term::TRUE)));
        }
        Ok(self.terms.and(all))
    }
}
