//! `eq`, `ord` and `:-`. The model compares values by structure, so these become routines, and
//! an operand is first swapped for its equal in the collection that it meets.

use rustc_hash::FxHashSet;

use super::build::{self, apply, binary, unary};
use super::{Instance, Lowering, Pending};
use crate::front::vdm::program::{Aspect, DefinitionId, Program};
use crate::front::vdm::types::Ty;
use crate::model::{BinaryOp as B, Expr, ExprKind as K, RoutineId, UnaryOp as U};
use crate::source::Span;

pub fn is_redefined(program: &Program, id: DefinitionId) -> bool {
    program.type_definition(id).is_some_and(|ty| {
        ty.equality.is_some() || ty.fields().iter().any(|field| field.is_abstracted)
    })
}

impl Lowering<'_> {
    pub(super) fn has_equality(&self, ty: &Ty) -> bool {
        if !self.tables.has_equalities {
            return false;
        }
        let (mut pending, mut seen) = (vec![ty], FxHashSet::default());
        while let Some(ty) = pending.pop() {
            match ty {
                Ty::Named(id) | Ty::Record(id) if is_redefined(self.program, *id) => return true,
                Ty::Named(id) if seen.insert(id) => pending.push(self.types.base(*id)),
                Ty::Record(id) if seen.insert(id) => {
                    pending.extend(self.program.fields(*id).iter().map(|field| field.ty.ty()));
                }
                Ty::Function(..) => {}
                _ => pending.extend(ty.parts()),
            }
        }
        false
    }

    /// The type whose equality applies between values of two types.
    pub(super) fn compared_type(&self, left: Ty, right: Ty) -> Ty {
        if self.has_equality(&left) { left } else { right }
    }

    pub(super) fn equal(&mut self, ty: &Ty, left: Expr, right: Expr, span: Span) -> Expr {
        if !self.has_equality(ty) {
            return Expr::binary(B::Equal, left, right, span);
        }
        let routine = self.tables.equalities.get(ty).copied().unwrap_or_else(|| {
            let routine = self.reserve_routine(format!("= on {}", self.types.show(ty)), span);
            self.tables.equalities.insert(ty.clone(), routine);
            self.tables.pending.push(Pending::Equality(ty.clone(), routine));
            routine
        });
        Expr::new(K::Call(routine, vec![left, right]), span)
    }

    pub(super) fn define_equality(&mut self, ty: &Ty, routine: RoutineId) {
        let span = self.model.routines[routine].span;
        let parameters = ["left", "right"].map(|name| self.local(name, &Ty::Any, span));
        let [left, right] = parameters.map(|variable| Expr::variable(variable, span));
        let members = self.types.members_through(ty, |id| !is_redefined(self.program, id));
        let mut body = binary(B::Equal, &left, &right);
        for member in members.iter().rev() {
            if !self.has_equality(member) {
                continue;
            }
            let shape = match member {
                Ty::Named(id) if members.len() == 1 => self.types.base(*id).clone(),
                Ty::Tuple(all) if members.len() == 1 => Ty::Tuple(vec![Ty::Any; all.len()].into()),
                Ty::Set(..) if members.len() == 1 => Ty::set(Ty::Any),
                Ty::Seq(..) if members.len() == 1 => Ty::seq(Ty::Any),
                Ty::Map(..) if members.len() == 1 => Ty::map(Ty::Any, Ty::Any),
                _ => member.clone(),
            };
            let both =
                Expr::and([&left, &right].map(|side| build::is(side, self.ty(&shape))), span);
            body = build::conditional(both, self.equal_as(member, &left, &right), body, span);
        }
        let routine = &mut self.model.routines[routine];
        (routine.parameters, routine.body) = (parameters.into(), body);
    }

    fn equal_as(&mut self, ty: &Ty, left: &Expr, right: &Expr) -> Expr {
        let span = left.span();
        let parts: Vec<(usize, &Ty)> = match ty {
            Ty::Named(id) | Ty::Record(id)
                if self.program.type_definition(*id).is_some_and(|it| it.equality.is_some()) =>
            {
                return self.implied_call(*id, Aspect::Equal, left, right);
            }
            Ty::Record(id) => {
                let fields = self.program.fields(*id).iter().enumerate();
                fields
                    .filter(|(_, it)| !it.is_abstracted)
                    .map(|(at, it)| (at, it.ty.ty()))
                    .collect()
            }
            Ty::Set(element, _) => {
                return binary(B::Equal, &self.align_set(element, left.clone(), right), right);
            }
            Ty::Seq(value, _) | Ty::Map(_, value, _) => {
                let (key_type, keys, left) = match ty {
                    Ty::Map(key, ..) => {
                        let aligned = self.align_keys(key, left.clone(), &unary(U::Domain, right));
                        (Ty::Any, U::Domain, aligned)
                    }
                    _ => (Ty::NAT1, U::Indices, left.clone()),
                };
                return self.share(left, &Ty::Any, |this, left| {
                    let variable = this.local("key", &key_type, span);
                    let key = Expr::variable(variable, span);
                    let same = this.equal(value, apply(&left, &key), apply(right, &key), span);
                    let all = K::Forall(build::over(variable, &unary(keys, right), None), same);
                    let same_keys = binary(B::Equal, &unary(keys, &left), &unary(keys, right));
                    Expr::and([same_keys, Expr::new(all, span)], span)
                });
            }
            _ => ty.parts().into_iter().enumerate().collect(),
        };
        let each = |(index, ty)| {
            self.equal(ty, build::field(left, index, span), build::field(right, index, span), span)
        };
        Expr::and(parts.into_iter().map(each).collect::<Vec<_>>(), span)
    }

    pub(super) fn implied_call(
        &mut self,
        id: DefinitionId,
        aspect: Aspect,
        a: &Expr,
        b: &Expr,
    ) -> Expr {
        self.call(
            Instance { id, aspect, types: Vec::new() },
            vec![a.clone(), b.clone()],
            a.span().to(b.span()),
        )
    }

    pub(super) fn member(&mut self, element: &Ty, value: Expr, set: Expr, span: Span) -> Expr {
        if !self.has_equality(element) {
            return Expr::binary(B::In, value, set, span);
        }
        self.share(value, &Ty::Any, |this, value| {
            let other = this.local("element", &Ty::Any, span);
            let same = this.equal(element, value, Expr::variable(other, span), span);
            Expr::new(K::Exists(build::over(other, &set, Some(same))), span)
        })
    }

    /// The least element of a set that equals the value, or else the value.
    pub(super) fn align(&mut self, element: &Ty, value: Expr, set: &Expr) -> Expr {
        if !self.has_equality(element) {
            return value;
        }
        let span = value.span();
        self.share(value, &Ty::Any, |this, value| {
            let variable = this.local("element", &Ty::Any, span);
            let body = Expr::variable(variable, span);
            let condition = this.equal(element, value.clone(), body.clone(), span);
            let equals = K::SeqOf { variable, sequence: unary(U::Sorted, set), condition, body };
            let fallback = Expr::new(K::Seq(vec![value]), span);
            unary(U::Head, &binary(B::Concat, &Expr::new(equals, span), &fallback))
        })
    }

    pub(super) fn align_set(&mut self, element: &Ty, values: Expr, set: &Expr) -> Expr {
        if !self.has_equality(element) {
            return values;
        }
        let span = values.span();
        let variable = self.local("element", &Ty::Any, span);
        let aligned = self.align(element, Expr::variable(variable, span), set);
        Expr::new(K::SetOf(build::over(variable, &values, None), aligned), span)
    }

    pub(super) fn align_keys(&mut self, key: &Ty, map: Expr, set: &Expr) -> Expr {
        if !self.has_equality(key) {
            return map;
        }
        let span = map.span();
        self.share(map, &Ty::Any, |this, map| {
            let variable = this.local("key", &Ty::Any, span);
            let own = Expr::variable(variable, span);
            let binder = build::over(variable, &unary(U::Domain, &map), None);
            Expr::new(K::MapOf(binder, this.align(key, own.clone(), set), apply(&map, &own)), span)
        })
    }

    /// Keeps one of each group of equal elements or keys, in a collection that has just been made
    /// or been given its type.
    pub(super) fn without_equals(&mut self, value: Expr, ty: &Ty) -> Expr {
        if !self.has_equality(ty) {
            return value;
        }
        let span = value.span();
        match self.types.members(ty).as_slice() {
            [Ty::Set(element, _)] => {
                self.share(value, &Ty::Any, |this, set| this.align_set(element, set.clone(), &set))
            }
            [Ty::Map(key, ..)] if self.has_equality(key) => {
                self.share(value, &Ty::Any, |this, map| {
                    this.align_keys(key, map.clone(), &unary(U::Domain, &map))
                })
            }
            [Ty::Seq(element, _)] if matches!(**element, Ty::Set(..) | Ty::Map(..)) => {
                let variable = self.local("element", &Ty::Any, span);
                build::mapped(
                    variable,
                    value,
                    self.without_equals(Expr::variable(variable, span), element),
                )
            }
            _ => value,
        }
    }

    /// `<` or `<=` on a type that has `ord` clauses.
    pub(super) fn precedes(&mut self, ty: &Ty, left: &Expr, right: &Expr, or_equal: bool) -> Expr {
        let span = left.span().to(right.span());
        let ordered = self.types.ordered(ty);
        let mut less = binary(B::Less, left, right);
        for &id in ordered.iter().rev() {
            let own = self.program.defined_type(id);
            let call = self.implied_call(id, Aspect::Order, left, right);
            less = match self.types.is_subtype(ty, &own) {
                true => call,
                false => {
                    let both =
                        Expr::and([left, right].map(|side| build::is(side, self.ty(&own))), span);
                    build::conditional(both, call, less, span)
                }
            };
        }
        if or_equal {
            build::or(vec![less, self.equal(ty, left.clone(), right.clone(), span)], span)
        } else {
            less
        }
    }

    /// The elements of a set in the order of their type.
    pub(super) fn ascending(&mut self, element: &Ty, set: Expr) -> Expr {
        if self.types.ordered(element).is_empty() {
            return unary(U::Sorted, &set);
        }
        let span = set.span();
        self.share(set, &Ty::Any, |this, set| {
            let variables = ["element", "other"].map(|name| this.local(name, element, span));
            let [own, other] = variables.map(|variable| Expr::variable(variable, span));
            let before =
                build::over(variables[1], &set, Some(this.precedes(element, &other, &own, false)));
            let rank = unary(U::Card, &Expr::new(K::SetOf(before, other), span));
            let ranked = K::SetOf(
                build::over(variables[0], &set, None),
                Expr::new(K::Tuple(vec![rank, own]), span),
            );
            let pair = this.local("ranked", &Ty::Any, span);
            let second = build::field(&Expr::variable(pair, span), 1, span);
            build::mapped(pair, unary(U::Sorted, &Expr::new(ranked, span)), second)
        })
    }
}
