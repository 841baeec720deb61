//! B's types, and unification.

use std::sync::Arc;

use itertools::Itertools;
use ustr::Ustr;

use crate::model::Dialect;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    /// Not a value's type: it marks the formulas that are true or false.
    Predicate,
    Int,
    Bool,
    String,
    Given(Ustr),
    Set(Arc<Ty>),
    Pair(Arc<Ty>, Arc<Ty>),
    /// The fields are sorted by name.
    Record(Arc<[(Ustr, Ty)]>),
    Unknown(usize),
}

impl Ty {
    pub fn set(&self) -> Ty {
        Ty::Set(Arc::new(self.clone()))
    }

    pub fn pair(&self, second: &Ty) -> Ty {
        Ty::Pair(Arc::new(self.clone()), Arc::new(second.clone()))
    }

    pub fn relation(&self, range: &Ty) -> Ty {
        self.pair(range).set()
    }

    pub fn sequence(&self) -> Ty {
        Ty::Int.relation(self)
    }

    pub fn element(&self) -> Option<&Ty> {
        if let Ty::Set(element) = self { Some(element) } else { None }
    }

    /// The two sides of a relation.
    pub fn sides(&self) -> Option<(&Ty, &Ty)> {
        if let Ty::Pair(first, second) = self.element()? { Some((first, second)) } else { None }
    }

    /// A copy with some parts replaced.
    pub fn replace(&self, with: &impl Fn(&Ty) -> Option<Ty>) -> Ty {
        with(self).unwrap_or_else(|| match self {
            Ty::Set(element) => element.replace(with).set(),
            Ty::Pair(first, second) => first.replace(with).pair(&second.replace(with)),
            Ty::Record(fields) => {
                Ty::Record(fields.iter().map(|(name, ty)| (*name, ty.replace(with))).collect())
            }
            _ => self.clone(),
        })
    }

    pub fn show(&self, dialect: Dialect) -> String {
        let (integers, power, times) = match dialect {
            Dialect::EventB => ("ℤ", "ℙ", "×"),
            _ => ("INTEGER", "POW", "*"),
        };
        match self {
            Ty::Predicate => "predicate".into(),
            Ty::Int => integers.into(),
            Ty::Bool => "BOOL".into(),
            Ty::String => "STRING".into(),
            Ty::Given(name) => name.to_string(),
            Ty::Set(element) => format!("{power}({})", element.show(dialect)),
            Ty::Pair(first, second) if matches!(**second, Ty::Pair(..)) => {
                format!("{} {times} ({})", first.show(dialect), second.show(dialect))
            }
            Ty::Pair(first, second) => {
                format!("{} {times} {}", first.show(dialect), second.show(dialect))
            }
            Ty::Record(fields) => {
                let field = |(name, ty): &(Ustr, Ty)| format!("{name}: {}", ty.show(dialect));
                format!("struct({})", fields.iter().map(field).join(", "))
            }
            Ty::Unknown(_) => "?".into(),
        }
    }
}

/// What is known of each unknown type.
#[derive(Default)]
pub struct Unifier(Vec<Option<Ty>>);

impl Unifier {
    pub fn fresh(&mut self) -> Ty {
        self.0.push(None);
        Ty::Unknown(self.0.len() - 1)
    }

    /// The type with its outermost part resolved.
    pub fn head<'a>(&'a self, mut ty: &'a Ty) -> &'a Ty {
        while let Ty::Unknown(index) = ty
            && let Some(known) = &self.0[*index]
        {
            ty = known;
        }
        ty
    }

    pub fn resolve(&self, ty: &Ty) -> Ty {
        ty.replace(&|part| match part {
            Ty::Unknown(index) => {
                self.0[*index].as_ref().map(|known| self.resolve(self.head(known)))
            }
            _ => None,
        })
    }

    pub fn is_known(&self, ty: &Ty) -> bool {
        !self.has_unknown(ty, &|_| true)
    }

    fn has_unknown(&self, ty: &Ty, wanted: &impl Fn(usize) -> bool) -> bool {
        match self.head(ty) {
            Ty::Unknown(index) => wanted(*index),
            Ty::Set(element) => self.has_unknown(element, wanted),
            Ty::Pair(first, second) => {
                self.has_unknown(first, wanted) || self.has_unknown(second, wanted)
            }
            Ty::Record(fields) => fields.iter().any(|(_, ty)| self.has_unknown(ty, wanted)),
            _ => false,
        }
    }

    pub fn unify(&mut self, left: &Ty, right: &Ty) -> bool {
        match (self.head(left).clone(), self.head(right).clone()) {
            (Ty::Unknown(a), Ty::Unknown(b)) => {
                // The newer points to the older, which keeps chains short.
                if a != b {
                    self.0[a.max(b)] = Some(Ty::Unknown(a.min(b)));
                }
                true
            }
            (Ty::Unknown(index), other) | (other, Ty::Unknown(index)) => {
                let fits = other != Ty::Predicate && !self.has_unknown(&other, &|at| at == index);
                if fits {
                    self.0[index] = Some(other);
                }
                fits
            }
            (Ty::Set(a), Ty::Set(b)) => self.unify(&a, &b),
            (Ty::Pair(a, b), Ty::Pair(c, d)) => self.unify(&a, &c) && self.unify(&b, &d),
            (Ty::Record(a), Ty::Record(b)) => {
                a.len() == b.len()
                    && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && self.unify(&a.1, &b.1))
            }
            (left, right) => left == right,
        }
    }
}
