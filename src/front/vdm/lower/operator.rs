//! Unary and binary operators.

use super::Lowering;
use super::build::{self, apply, binary, integer, unary};
use crate::front::vdm::ast::{Infix, Prefix, Term};
use crate::front::vdm::types::Ty;
use crate::model::{BinaryOp as B, Division, Expr, ExprKind as K, Lambda, UnaryOp as U, Value};
use crate::source::Span;

impl Lowering<'_> {
    pub(super) fn prefix(&mut self, term: &Term, operator: Prefix, operand: &Term) -> Expr {
        let (value, ty) = (self.value(operand), self.type_of(operand));
        let op = match (operator, value.kind()) {
            (Prefix::Plus, _) => return self.coerce(value, &ty, &Ty::REAL),
            (Prefix::Minus, K::Literal(Value::Int(n @ 0..))) => {
                return Expr::literal(Value::Int(-n), term.span);
            }
            (Prefix::Not, _) => U::Not,
            (Prefix::Minus, _) => U::Negate,
            (Prefix::Abs, _) => U::Abs,
            (Prefix::Floor, _) => U::Floor,
            (Prefix::Card, _) => U::Card,
            (Prefix::Power, _) => U::PowerSet,
            (Prefix::Dunion, _) => U::UnionAll,
            (Prefix::Dinter, _) => U::IntersectAll,
            (Prefix::Head, _) => U::Head,
            (Prefix::Tail, _) => U::Tail,
            (Prefix::Length, _) => U::Length,
            (Prefix::Elements, _) => U::Elements,
            (Prefix::Indices, _) => U::Indices,
            (Prefix::Reverse, _) => U::Reverse,
            (Prefix::Conc, _) => U::ConcatAll,
            (Prefix::Domain, _) => U::Domain,
            (Prefix::Range, _) => U::Range,
            (Prefix::Merge, _) => U::MergeAll,
            (Prefix::Inverse, _) => U::Inverse,
        };
        let (result, span) = (self.type_of(term), term.span);
        match (op, &result) {
            (U::IntersectAll, Ty::Set(element, _)) if self.has_equality(element) => {
                self.share(value, &ty, |this, sets| {
                    let one = this.local("set", &Ty::Any, span);
                    let aligned = this.align_set(
                        element,
                        Expr::variable(one, span),
                        &unary(U::UnionAll, &sets),
                    );
                    unary(op, &Expr::new(K::SetOf(build::over(one, &sets, None), aligned), span))
                })
            }
            (U::UnionAll | U::Elements | U::Range | U::MergeAll | U::Inverse, _) => {
                self.without_equals(Expr::unary(op, value, span), &result)
            }
            _ => Expr::unary(op, value, span),
        }
    }

    pub(super) fn infix(
        &mut self,
        term: &Term,
        operator: Infix,
        left: &Term,
        right: &Term,
    ) -> Expr {
        let span = term.span;
        let (left_type, right_type) = (self.type_of(left), self.type_of(right));
        let is_logical =
            matches!(operator, Infix::And | Infix::Or | Infix::Implies | Infix::Equivalent);
        let [a, b] = [left, right]
            .map(|it| if is_logical { self.typed(it, &Ty::Bool) } else { self.value(it) });
        let is_function = !self.types.functions(&left_type).is_empty();
        let op = match operator {
            Infix::And => return Expr::and([a, b], span),
            Infix::Or => return build::or(vec![a, b], span),
            Infix::Compose if is_function => {
                return self.composition(term, (a, left_type), (b, right_type));
            }
            Infix::Iterate if is_function => {
                return self.iteration(term, (a, left_type), (b, right_type));
            }
            Infix::Compose => return self.map_composition(&left_type, a, b, span),
            Infix::Iterate => return self.power(&left_type, a, b, span),
            Infix::Equivalent | Infix::Equal => B::Equal,
            Infix::Implies => B::Implies,
            Infix::NotEqual => B::NotEqual,
            Infix::Less => B::Less,
            Infix::LessEqual => B::LessEqual,
            Infix::Greater => B::Greater,
            Infix::GreaterEqual => B::GreaterEqual,
            Infix::Subset => B::Subset,
            Infix::ProperSubset => B::ProperSubset,
            Infix::In => B::In,
            Infix::NotIn => B::NotIn,
            Infix::Add => B::Add,
            Infix::Subtract => B::Subtract,
            Infix::Union => B::Union,
            Infix::Difference => B::Difference,
            Infix::Munion => B::Merge,
            Infix::Override => B::Override,
            Infix::Concat => B::Concat,
            Infix::Multiply => B::Multiply,
            Infix::Divide => B::Divide(Division::Exact),
            Infix::Div => B::Divide(Division::Truncated),
            Infix::Rem => B::Divide(Division::Remainder),
            Infix::Mod => B::Divide(Division::Modulo),
            Infix::Inter => B::Intersection,
            Infix::DomainTo => B::DomainRestrict,
            Infix::DomainBy => B::DomainSubtract,
            Infix::RangeTo => B::RangeRestrict,
            Infix::RangeBy => B::RangeSubtract,
        };
        self.binary(op, (a, left_type), (b, right_type), span)
    }

    /// An operator, with the equality and order that its operands' types define.
    pub(super) fn binary(
        &mut self,
        op: B,
        (a, left): (Expr, Ty),
        (b, right): (Expr, Ty),
        span: Span,
    ) -> Expr {
        let types = self.types;
        if matches!(op, B::Less | B::LessEqual | B::Greater | B::GreaterEqual)
            && let Some(ty) = [&left, &right].into_iter().find(|ty| !types.ordered(ty).is_empty())
        {
            return self.share(a, &left, |this, a| {
                this.share(b, &right, |this, b| {
                    let (a, b) = if matches!(op, B::Less | B::LessEqual) { (a, b) } else { (b, a) };
                    this.precedes(ty, &a, &b, matches!(op, B::LessEqual | B::GreaterEqual))
                })
            });
        }
        let element = |ty| types.set_element(ty);
        let key = |ty| types.map_parts(ty).map(|parts| parts.0);
        let compared = match op {
            _ if !self.tables.has_equalities => None,
            B::Equal | B::NotEqual => Some((left.clone(), right.clone())),
            B::In | B::NotIn => Some(left.clone()).zip(element(&right)),
            B::Subset | B::ProperSubset | B::Union | B::Difference | B::Intersection => {
                element(&left).zip(element(&right))
            }
            B::Merge | B::Override => key(&left).zip(key(&right)),
            B::DomainRestrict | B::DomainSubtract => element(&left).zip(key(&right)),
            B::RangeRestrict | B::RangeSubtract => {
                types.map_parts(&left).map(|parts| parts.1).zip(element(&right))
            }
            _ => None,
        };
        let compared = compared.map(|(left, right)| self.compared_type(left, right));
        let Some(ty) = compared.filter(|ty| self.has_equality(ty)) else {
            return Expr::binary(op, a, b, span);
        };
        match op {
            B::Equal => self.equal(&ty, a, b, span),
            B::NotEqual => unary(U::Not, &self.equal(&ty, a, b, span)),
            B::In => self.member(&ty, a, b, span),
            B::NotIn => unary(U::Not, &self.member(&ty, a, b, span)),
            _ => self.share(a, &left, |this, a| {
                this.share(b, &right, |this, b| {
                    let (a, b) = this.aligned_operands(op, &ty, a, b);
                    Expr::binary(op, a, b, span)
                })
            }),
        }
    }

    fn aligned_operands(&mut self, op: B, ty: &Ty, a: Expr, b: Expr) -> (Expr, Expr) {
        match op {
            B::Merge | B::Override => (a.clone(), self.align_keys(ty, b, &unary(U::Domain, &a))),
            B::DomainRestrict | B::DomainSubtract => {
                (self.align_set(ty, a, &unary(U::Domain, &b)), b)
            }
            B::RangeRestrict | B::RangeSubtract => {
                let variable = self.local("element", &Ty::Any, b.span());
                let value = Expr::variable(variable, b.span());
                let is_listed = self.member(ty, value.clone(), b, value.span());
                let binder = build::over(variable, &unary(U::Range, &a), Some(is_listed));
                (a, Expr::new(K::SetOf(binder, value.clone()), value.span()))
            }
            _ => (self.align_set(ty, a.clone(), &a), self.align_set(ty, b, &a)),
        }
    }

    fn power(&mut self, base: &Ty, a: Expr, b: Expr, span: Span) -> Expr {
        match (self.types.numeric(base), self.types.map_parts(base)) {
            (_, None) => Expr::binary(B::Power, a, b, span),
            (None, _) => Expr::binary(B::Iterate, a, b, span),
            _ => self.share(a, base, |this, a| {
                let [power, iterated] = [B::Power, B::Iterate].map(|op| binary(op, &a, &b));
                build::conditional(build::is(&a, this.ty(&Ty::REAL)), power, iterated, span)
            }),
        }
    }

    fn map_composition(&mut self, ty: &Ty, outer: Expr, inner: Expr, span: Span) -> Expr {
        let key =
            self.types.map_parts(ty).map(|parts| parts.0).filter(|key| self.has_equality(key));
        let Some(key) = key else { return Expr::binary(B::Compose, inner, outer, span) };
        self.share(outer, ty, |this, outer| {
            this.share(inner, &Ty::Any, |this, inner| {
                let variable = this.local("key", &Ty::Any, span);
                let source = Expr::variable(variable, span);
                let middle = this.align(&key, apply(&inner, &source), &unary(U::Domain, &outer));
                let binder = build::over(variable, &unary(U::Domain, &inner), None);
                Expr::new(K::MapOf(binder, source, apply(&outer, &middle)), span)
            })
        })
    }

    /// The parameter and result of a function of one parameter.
    fn ends(&self, function: &Ty) -> (Ty, Ty) {
        let unary = self.types.functions(function).into_iter().find(|(list, _)| list.len() == 1);
        unary.map_or((Ty::Any, Ty::Any), |(list, result)| (list[0].clone(), result))
    }

    fn composition(&mut self, term: &Term, outer: (Expr, Ty), inner: (Expr, Ty)) -> Expr {
        let span = term.span;
        let ((taken, _), (source, given)) = (self.ends(&outer.1), self.ends(&inner.1));
        self.share(outer.0, &outer.1, |this, outer| {
            this.share(inner.0, &inner.1, |this, inner| {
                let parameter = this.local("x", &source, span);
                let argument = Expr::variable(parameter, span);
                let middle = this.coerce(apply(&inner, &argument), &given, &taken);
                let body = apply(&outer, &middle);
                let accepts = [(inner, argument), (outer, middle)]
                    .map(|(f, x)| Expr::new(K::Accepts(f, vec![x]), span));
                let precondition = Some(Expr::and(accepts, span));
                Expr::new(
                    K::Lambda(Lambda { parameters: vec![parameter], precondition, body }),
                    span,
                )
            })
        })
    }

    fn iteration(&mut self, term: &Term, function: (Expr, Ty), times: (Expr, Ty)) -> Expr {
        let span = term.span;
        let (taken, given) = self.ends(&function.1);
        let either = taken.clone().or(given);
        let routine = self.reserve_routine("**".into(), span);
        let parameters = [("f", &function.1), ("n", &Ty::NAT), ("x", &either)]
            .map(|(name, ty)| self.local(name, ty, span));
        let [f, n, x] = parameters.map(|variable| Expr::variable(variable, span));
        let next = apply(&f, &self.coerce(x.clone(), &either, &taken));
        let again = K::Call(routine, vec![f, binary(B::Subtract, &n, &integer(1, span)), next]);
        let body = build::conditional(
            binary(B::Equal, &n, &integer(0, span)),
            x,
            Expr::new(again, span),
            span,
        );
        let result = self.ty(&either);
        let repeat = &mut self.model.routines[routine];
        (repeat.parameters, repeat.result, repeat.body) = (parameters.into(), result, body);
        let times = self.coerce(times.0, &times.1, &Ty::NAT);
        self.share(function.0, &function.1, |this, function| {
            this.share(times, &Ty::NAT, |this, times| {
                let parameter = this.local("x", &taken, span);
                let body = Expr::new(
                    K::Call(routine, vec![function, times, Expr::variable(parameter, span)]),
                    span,
                );
                Expr::new(
                    K::Lambda(Lambda { parameters: vec![parameter], precondition: None, body }),
                    span,
                )
            })
        })
    }
}
