//! Unary and binary operators.

use std::fmt::Display;

use super::{Checker, Want};
use crate::diagnostic::Code;
use crate::front::vdm::ast::{Infix, Prefix, Term, TermKind};
use crate::front::vdm::types::{Numeric, Ty};
use crate::model::Value;
use crate::source::Span;

impl Checker<'_> {
    /// Reports that a term, whose type is known, is not the kind of value that its user needs.
    pub(super) fn wrong_kind(&mut self, term: &Term, user: impl Display, kind: &str) -> Ty {
        let message = format!("{user} needs {kind}, but this is `{}`", self.show(term.ty()));
        let types = self.types();
        let help = match kind {
            "a set" if types.seq_element(term.ty()).is_some() => {
                "take its `elems` or `inds`".into()
            }
            "a set" if types.map_parts(term.ty()).is_some() => "take its `dom` or `rng`".into(),
            _ => format!("give {kind} here"),
        };
        self.error(Code::Operand, term.span, message, help)
    }

    pub(super) fn set_element(&mut self, term: &Term, user: impl Display) -> Ty {
        let ty = self.infer(term);
        self.types().set_element(&ty).unwrap_or_else(|| self.wrong_kind(term, user, "a set"))
    }

    pub(super) fn seq_element(&mut self, term: &Term, user: impl Display) -> Ty {
        let ty = self.infer(term);
        self.types().seq_element(&ty).unwrap_or_else(|| self.wrong_kind(term, user, "a sequence"))
    }

    fn map_parts(&mut self, term: &Term, user: impl Display) -> (Ty, Ty) {
        let ty = self.infer(term);
        self.types()
            .map_parts(&ty)
            .unwrap_or_else(|| (self.wrong_kind(term, user, "a map"), Ty::Any))
    }

    pub(super) fn number(&mut self, term: &Term, user: impl Display) -> Numeric {
        let ty = self.infer(term);
        self.types().numeric(&ty).unwrap_or_else(|| {
            self.wrong_kind(term, user, "a number");
            Numeric::Real
        })
    }

    pub(super) fn condition(&mut self, term: &Term, place: impl Display) {
        self.expect(term, &Ty::Bool, place);
    }

    pub(super) fn prefix(&mut self, operator: Prefix, operand: &Term) -> Ty {
        let user = format_args!("`{}`", operator.text());
        let types = self.types();
        match operator {
            Prefix::Not => {
                self.condition(operand, "the operand of `not`");
                Ty::Bool
            }
            Prefix::Plus => Ty::Number(self.number(operand, user)),
            Prefix::Minus => Ty::Number(self.number(operand, user).max(Numeric::Int)),
            Prefix::Floor => Ty::Number(self.number(operand, user).min(Numeric::Int)),
            Prefix::Abs => match self.number(operand, user) {
                Numeric::Int => Ty::NAT,
                other => Ty::Number(other),
            },
            Prefix::Card => {
                self.set_element(operand, user);
                Ty::NAT
            }
            Prefix::Power => Ty::Set(Ty::set(self.set_element(operand, user)).into(), true),
            Prefix::Dunion | Prefix::Dinter => {
                let inner = types.set_element(&self.set_element(operand, user));
                inner
                    .map(Ty::set)
                    .unwrap_or_else(|| self.wrong_kind(operand, user, "a set of sets"))
            }
            Prefix::Merge => match types.map_parts(&self.set_element(operand, user)) {
                Some((key, value)) => Ty::map(key, value),
                None => self.wrong_kind(operand, user, "a set of maps"),
            },
            Prefix::Conc => match types.seq_element(&self.seq_element(operand, user)) {
                Some(element) => Ty::seq(element),
                None => self.wrong_kind(operand, user, "a sequence of sequences"),
            },
            Prefix::Head => self.seq_element(operand, user),
            Prefix::Tail | Prefix::Reverse => Ty::seq(self.seq_element(operand, user)),
            Prefix::Elements => Ty::set(self.seq_element(operand, user)),
            Prefix::Length | Prefix::Indices => {
                self.seq_element(operand, user);
                if operator == Prefix::Length { Ty::NAT } else { Ty::set(Ty::NAT1) }
            }
            Prefix::Domain => Ty::set(self.map_parts(operand, user).0),
            Prefix::Range => Ty::set(self.map_parts(operand, user).1),
            Prefix::Inverse => {
                let (key, value) = self.map_parts(operand, user);
                Ty::Map(value.into(), key.into(), true)
            }
        }
    }

    /// Refuses to relate two things that no value can be both of.
    fn comparable(&mut self, span: Span, operator: Infix, left: &Ty, right: &Ty) {
        if !self.types().overlap(left, right) {
            let (text, left, right) = (operator.text(), self.show(left), self.show(right));
            let message =
                format!("`{text}` compares `{left}` with `{right}`, which are never equal");
            self.error(
                Code::NeverEqual,
                span,
                message,
                "check that each side is the one you meant",
            );
        }
    }

    pub(super) fn infix(&mut self, span: Span, operator: Infix, left: &Term, right: &Term) -> Ty {
        use Infix::*;
        let user = format_args!("`{}`", operator.text());
        match operator {
            Equivalent | Implies | Or | And => {
                for side in [left, right] {
                    self.condition(side, format_args!("each side of {user}"));
                }
                Ty::Bool
            }
            Equal | NotEqual => {
                let (a, b) = (self.infer(left), self.infer(right));
                self.comparable(span, operator, &a, &b);
                Ty::Bool
            }
            Less | LessEqual | Greater | GreaterEqual => self.ordering(span, operator, left, right),
            In | NotIn => {
                let (a, b) = (self.infer(left), self.set_element(right, user));
                self.comparable(span, operator, &a, &b);
                Ty::Bool
            }
            Subset | ProperSubset | Difference | Inter => {
                let (a, b) = (self.set_element(left, user), self.set_element(right, user));
                self.comparable(span, operator, &a, &b);
                if matches!(operator, Difference | Inter) { Ty::set(a) } else { Ty::Bool }
            }
            Union => Ty::set(self.set_element(left, user).or(self.set_element(right, user))),
            Concat => {
                let element = self.seq_element(left, user).or(self.seq_element(right, user));
                let is_filled = |side: &Term| matches!(side.ty(), Ty::Seq(_, true));
                Ty::Seq(element.into(), is_filled(left) || is_filled(right))
            }
            Add | Subtract | Multiply | Divide | Div | Rem | Mod => {
                let (a, b) = (self.number(left, user), self.number(right, user));
                let whole = |numeric: Numeric| numeric.clamp(Numeric::Nat, Numeric::Int);
                Ty::Number(match operator {
                    Add if a.max(b) == Numeric::Nat => a.min(b),
                    Add | Multiply => a.max(b),
                    Subtract => a.max(b).max(Numeric::Int),
                    Div => whole(a.max(b)),
                    Rem => whole(a),
                    Mod => whole(b),
                    _ => Numeric::Real,
                })
            }
            Munion => {
                let (a, b) = (self.map_parts(left, user), self.map_parts(right, user));
                Ty::map(a.0.or(b.0), a.1.or(b.1))
            }
            DomainTo | DomainBy => {
                let (element, (key, value)) =
                    (self.set_element(left, user), self.map_parts(right, user));
                self.comparable(span, operator, &element, &key);
                Ty::map(key, value)
            }
            RangeTo | RangeBy => {
                let ((key, value), element) =
                    (self.map_parts(left, user), self.set_element(right, user));
                self.comparable(span, operator, &value, &element);
                Ty::map(key, value)
            }
            Override => self.overriding(left, right),
            Compose => self.composition(span, left, right),
            Iterate => self.iteration(span, left, right),
        }
    }

    fn ordering(&mut self, span: Span, operator: Infix, left: &Term, right: &Term) -> Ty {
        let types = self.types();
        let mut are_ordered = true;
        for side in [left, right] {
            let ty = self.infer(side);
            if types.numeric(&ty).is_none() && self.program.types().ordered(&ty).is_empty() {
                let user = format_args!("`{}`", operator.text());
                self.wrong_kind(side, user, "a number, or a type with an `ord` clause");
                are_ordered = false;
            }
        }
        if are_ordered {
            self.comparable(span, operator, left.ty(), right.ty());
        }
        Ty::Bool
    }

    fn overriding(&mut self, left: &Term, right: &Term) -> Ty {
        let ty = self.infer(left);
        let (key, value) = self.map_parts(right, "`++`");
        let types = self.types();
        let map =
            types.map_parts(&ty).map(|(k, v)| Ty::map(k.or(key.clone()), v.or(value.clone())));
        let sequence = types.seq_element(&ty).map(|element| Ty::seq(element.or(value)));
        match (map, sequence) {
            (None, None) => self.wrong_kind(left, "`++`", "a map or a sequence"),
            (None, _) if types.numeric(&key).is_none() => {
                self.mismatch(right.span, &key, Want { ty: &Ty::NAT1, place: &"each index" })
            }
            (map, sequence) => Ty::union(map.into_iter().chain(sequence)),
        }
    }

    /// The parameter and result of a function that has one parameter.
    fn unary_function(&mut self, term: &Term, user: &str, kind: &str) -> (Ty, Ty) {
        let functions = self.types().functions(term.ty());
        match functions.into_iter().find(|(parameters, _)| parameters.len() == 1) {
            Some((parameters, result)) => (parameters[0].clone(), result),
            None if self.types().is_unknown(term.ty()) => (Ty::Any, Ty::Any),
            None => (self.wrong_kind(term, user, kind), Ty::Any),
        }
    }

    fn composition(&mut self, span: Span, outer: &Term, inner: &Term) -> Ty {
        let ty = self.infer(outer);
        if self.types().is_unknown(&ty) {
            self.infer(inner);
            return Ty::Any;
        }
        if let Some((key, result)) = self.types().map_parts(&ty) {
            let (source, middle) = self.map_parts(inner, "`comp` after a map");
            self.comparable(span, Infix::Compose, &key, &middle);
            return Ty::map(source, result);
        }
        let (parameter, result) =
            self.unary_function(outer, "`comp`", "a map, or a function of one parameter");
        self.infer(inner);
        if parameter == Ty::Any && result == Ty::Any {
            return Ty::Any;
        }
        let (source, middle) = self.unary_function(inner, "`comp`", "a function of one parameter");
        self.comparable(span, Infix::Compose, &parameter, &middle);
        Ty::curried(&[vec![source]], result)
    }

    fn iteration(&mut self, span: Span, base: &Term, times: &Term) -> Ty {
        let ty = self.infer(base);
        let exponent = self.number(times, "`**`");
        let types = self.types();
        if types.is_unknown(&ty) {
            return Ty::Any;
        }
        let power = |base| Ty::Number(if exponent <= Numeric::Nat { base } else { Numeric::Real });
        let map = types.map_parts(&ty).map(|(key, value)| Ty::map(key.clone(), key.or(value)));
        if types.numeric(&ty).is_some() || map.is_some() {
            return Ty::union(types.numeric(&ty).map(power).into_iter().chain(map));
        }
        let kind = "a number, a map, or a function of one parameter";
        let (parameter, result) = self.unary_function(base, "`**`", kind);
        if !matches!(*times.kind, TermKind::Literal(Value::Int(0 | 1))) {
            self.comparable(span, Infix::Iterate, &parameter, &result);
        }
        if parameter == Ty::Any {
            return Ty::Any;
        }
        Ty::curried(&[vec![parameter.clone()]], parameter.or(result))
    }
}
