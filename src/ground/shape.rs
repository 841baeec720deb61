//! The values that a variable is taken to have. A shape grows until it holds what is stored in it.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::facts::Facts;
use super::operator::MOST_CASES;
use super::symbolic::{Class, Symbolic};
use super::term::{Kind, Op, Term, Terms, small};
use crate::eval::Domain;
use crate::model::{RecordId, Value};

/// The most elements or keys that one set or map is given.
const MOST_ELEMENTS: usize = 4_096;

/// A counter goes straight to a declared bound that is at most this far away.
const NEAR: i64 = 256;

/// A recursive type is unfolded to this depth.
const DEEPEST: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shape {
    /// The value, while there has been just one.
    pub only: Option<Value>,
    pub forms: BTreeMap<Class, Form>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Bool,
    Int(i32, i32),
    /// Sorted.
    Atoms(Vec<Value>),
    Tuple(Option<RecordId>, Vec<Shape>),
    /// Each element or key says whether it is always present.
    Set(BTreeMap<Value, bool>),
    Function {
        keys: BTreeMap<Value, bool>,
        value: Box<Shape>,
        is_map: bool,
    },
    Seq {
        length: (i32, i32),
        item: Box<Shape>,
    },
}

/// Whatever limits how one shape grows.
pub struct Growth<'g> {
    pub terms: &'g mut Terms,
    pub facts: &'g mut Facts,
    /// How far an integer or a length that nothing bounds may go, and whether to go there at once.
    pub reach: Reach,
    pub depth: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub integers: i32,
    pub lengths: i32,
    pub elements: usize,
    /// Whether what grows goes straight to its declared bound, and whether to its reach too.
    pub leaps_to_bound: bool,
    pub leaps_to_reach: bool,
}

impl Shape {
    /// Grows to hold whatever the value can be within the declared domain. Anything outside that
    /// breaks a type or an invariant, and is never stored.
    pub fn absorb(&mut self, value: &Symbolic, declared: &Domain, growth: &mut Growth) {
        if growth.depth > DEEPEST
            || value.as_const().is_some_and(|value| self.only.as_ref() == Some(value))
        {
            return;
        }
        let alternatives = growth.terms.storable(value);
        if !alternatives.is_empty() {
            self.only = value.as_const().filter(|_| self.forms.is_empty()).cloned();
        }
        growth.depth += 1;
        for (guard, alternative) in alternatives {
            if growth.facts.simplify(growth.terms, guard) != Term::FALSE {
                self.absorb_form(&alternative, declared, growth);
            }
        }
        growth.depth -= 1;
    }

    /// Narrows the integers and lengths to those of a shape that holds whatever is stored.
    pub fn shrink_to(&mut self, needed: &Shape) {
        let shrink = |own: (i32, i32), other: (i32, i32)| {
            Some((own.0.max(other.0), own.1.min(other.1)))
                .filter(|(low, high)| low <= high)
                .unwrap_or(own)
        };
        for (form, needed) in
            self.forms.iter_mut().filter_map(|(class, form)| Some((form, needed.forms.get(class)?)))
        {
            match (form, needed) {
                (Form::Int(low, high), Form::Int(least, most)) => {
                    (*low, *high) = shrink((*low, *high), (*least, *most))
                }
                (Form::Tuple(_, parts), Form::Tuple(_, others)) => {
                    parts.iter_mut().zip(others).for_each(|(part, other)| part.shrink_to(other))
                }
                (Form::Function { value, .. }, Form::Function { value: other, .. }) => {
                    value.shrink_to(other)
                }
                (Form::Seq { length, item }, Form::Seq { length: other_length, item: other }) => {
                    *length = shrink(*length, *other_length);
                    item.shrink_to(other);
                }
                _ => {}
            }
        }
    }

    fn absorb_form(&mut self, value: &Symbolic, declared: &Domain, growth: &mut Growth) {
        let Some(class) = growth.terms.class(value) else { return };
        let old = self.forms.remove(&class);
        let form = match (class, old) {
            (Class::Scalar(Kind::Bool), _) => Some(Form::Bool),
            (Class::Scalar(Kind::Int), old) => {
                let old =
                    if let Some(Form::Int(low, high)) = old { Some((low, high)) } else { None };
                let term = growth.terms.term(value);
                growth
                    .stretch(old, term, declared.hull(), growth.reach.integers)
                    .map(|(low, high)| Form::Int(low, high))
            }
            (Class::Scalar(Kind::Atom), old) => {
                let mut atoms = if let Some(Form::Atoms(atoms)) = old { atoms } else { Vec::new() };
                let new = growth
                    .possible(value, declared)
                    .into_iter()
                    .filter(|atom| atoms.binary_search(atom).is_err())
                    .collect_vec();
                if !new.is_empty() {
                    let more = if atoms.is_empty() { Vec::new() } else { growth.leap(declared) };
                    atoms.extend(
                        new.into_iter()
                            .chain(more)
                            .filter(|atom| Class::of(atom) == class)
                            .take(MOST_ELEMENTS.saturating_sub(atoms.len())),
                    );
                    atoms.sort_unstable();
                    atoms.dedup();
                }
                (!atoms.is_empty()).then_some(Form::Atoms(atoms))
            }
            (Class::Tuple(record, arity), old) => {
                let mut parts = if let Some(Form::Tuple(_, parts)) = old {
                    parts
                } else {
                    vec![Shape::default(); arity]
                };
                for (index, part) in parts.iter_mut().enumerate() {
                    part.absorb(&value.part(index), &declared.part(index), growth);
                }
                parts
                    .iter()
                    .all(|part| !part.forms.is_empty())
                    .then_some(Form::Tuple(record, parts))
            }
            (Class::Seq, old) => growth.terms.open_seq(value).and_then(|(length, items)| {
                let (old, mut item) = if let Some(Form::Seq { length, item }) = old {
                    (Some(length), item)
                } else {
                    (None, Box::default())
                };
                let length = growth.stretch(
                    old,
                    length,
                    (Some(0), declared.most_elements()),
                    growth.reach.lengths,
                )?;
                let elements = declared.elements();
                items
                    .iter()
                    .take(length.1 as usize)
                    .for_each(|value| item.absorb(value, &elements, growth));
                Some(Form::Seq {
                    length: if item.forms.is_empty() { (0, 0) } else { length },
                    item,
                })
            }),
            (_, old) => Some(growth.absorb_set(old, value, declared, class == Class::Map)),
        };
        self.forms.extend(form.map(|form| (class, form)));
    }
}

impl Growth<'_> {
    /// The constant values that something can have within a domain.
    fn possible(&mut self, value: &Symbolic, declared: &Domain) -> Vec<Value> {
        let cases = self.terms.cases(value, MOST_CASES).unwrap_or_default().into_iter();
        let open = cases.filter(|(guard, value)| {
            declared.contains(value) && self.facts.simplify(self.terms, *guard) != Term::FALSE
        });
        open.map(|(_, value)| value).collect()
    }

    /// All of a small declared domain, so that it is not found one value a round.
    fn leap(&self, declared: &Domain) -> Vec<Value> {
        const SMALL: usize = 64;
        let most = if self.reach.leaps_to_reach { MOST_ELEMENTS } else { SMALL };
        declared.scalars(most).filter(|_| self.reach.leaps_to_bound).unwrap_or_default()
    }

    fn stretch(
        &mut self,
        old: Option<(i32, i32)>,
        term: Term,
        declared: (Option<i64>, Option<i64>),
        reach: i32,
    ) -> Option<(i32, i32)> {
        let (low, high) = self.facts.range(self.terms, term);
        let (low, high) =
            (low.max(declared.0.unwrap_or(low)), high.min(declared.1.unwrap_or(high)));
        let Some(old) = old else { return small(low).zip(small(high)).filter(|_| low <= high) };
        // A value that is only copied cannot go on growing.
        let counts = self.terms.is_computed(term);
        // Mirrored so that the end that grows is always the upper one.
        let grow = |old: i32, new: i64, bound: Option<i64>| {
            let reach = i64::from(reach.max(old));
            let near = bound.filter(|bound| *bound <= reach.max(u16::MAX.into()));
            let limit = near.unwrap_or(reach);
            let is_near = near.is_some_and(|bound| bound - i64::from(old) <= NEAR);
            let leaps = counts
                && if is_near { self.reach.leaps_to_bound } else { self.reach.leaps_to_reach };
            match new > i64::from(old) && low <= high {
                true if !counts => new as i32,
                true if leaps => limit as i32,
                true => new.min(limit) as i32,
                false => old,
            }
        };
        Some((
            -grow(-old.0, -low, declared.0.map(i64::saturating_neg)),
            grow(old.1, high, declared.1),
        ))
    }

    fn absorb_set(
        &mut self,
        old: Option<Form>,
        value: &Symbolic,
        declared: &Domain,
        is_map: bool,
    ) -> Form {
        let is_function = is_map || declared.is_functional();
        let is_first = old.is_none();
        let (mut keys, mut values) = match old {
            Some(Form::Set(keys)) => (keys, Box::default()),
            Some(Form::Function { keys, value, .. }) => (keys, value),
            _ => Default::default(),
        };
        let elements = declared.elements();
        let (key_domain, value_domain) = if is_function {
            (elements.part(0), elements.part(1))
        } else {
            (elements, Domain::All)
        };
        let (mut sure, mut has_grown) = (Vec::new(), false);
        for (guard, element) in self.terms.open_set(value).iter().flat_map(|set| &set.entries) {
            let guard = self.facts.simplify(self.terms, *guard);
            let key = if is_function { element.part(0) } else { element.clone() };
            let possible =
                if guard == Term::FALSE { Vec::new() } else { self.possible(&key, &key_domain) };
            if is_function && !possible.is_empty() {
                values.absorb(&element.part(1), &value_domain, self);
            }
            sure.extend(key.as_const().filter(|_| guard == Term::TRUE).cloned());
            for new in possible {
                let room = if key.as_const().is_some() || key_domain.size().is_finite() {
                    MOST_ELEMENTS
                } else {
                    self.reach.elements
                };
                if keys.len() < room && !keys.contains_key(&new) {
                    keys.insert(new, is_first);
                    has_grown = true;
                }
            }
        }
        for more in if has_grown && !is_first { self.leap(&key_domain) } else { Vec::new() } {
            keys.entry(more).or_insert(false);
        }
        sure.sort_unstable();
        // A function that is declared total has every key in every state that is stored.
        let is_total = declared.is_total();
        keys.iter_mut()
            .for_each(|(key, is_always)| *is_always &= is_total || sure.binary_search(key).is_ok());
        match is_function {
            true if values.forms.is_empty() => {
                Form::Function { keys: BTreeMap::new(), value: values, is_map }
            }
            true => Form::Function { keys, value: values, is_map },
            false => Form::Set(keys),
        }
    }
}

impl Terms {
    /// The alternatives of a value by the class that they are stored as. A sequence that can be a
    /// string is split into its cases, since strings are stored as atoms.
    pub(super) fn storable(&mut self, value: &Symbolic) -> Vec<(Term, Symbolic)> {
        let mut stored = Vec::new();
        for (guard, alternative) in value.alternatives() {
            let first = if let Symbolic::Seq(_, items) = &alternative {
                items.first().cloned()
            } else {
                None
            };
            let atoms = first
                .iter()
                .flat_map(Symbolic::alternatives)
                .filter(|(_, it)| self.class(it) == Some(Class::Scalar(Kind::Atom)))
                .collect_vec();
            let is_text = atoms.iter().any(|(_, atom)| {
                self.cases(atom, usize::MAX)
                    .iter()
                    .flatten()
                    .any(|(_, it)| matches!(it, Value::Char(_)))
            });
            match is_text {
                true => {
                    let cases =
                        self.cases(&alternative, MOST_CASES).unwrap_or_default().into_iter();
                    stored
                        .extend(cases.map(|(case, value)| {
                            (self.and([guard, case]), Symbolic::Const(value))
                        }));
                }
                false => stored.push((guard, alternative)),
            }
        }
        stored
    }

    /// Whether some value that the term can choose comes from arithmetic.
    fn is_computed(&self, term: Term) -> bool {
        let (mut pending, mut seen) = (vec![term], FxHashSet::default());
        while let Some(term) = pending.pop() {
            match self.op(term) {
                _ if self.kind(term) != Kind::Int || !seen.insert(term) => {}
                Op::Const(..) | Op::Slot(_) | Op::Input(_) => {}
                choice @ (Op::If(..) | Op::Select(..)) => pending.extend(&choice.operands()[1..]),
                _ => return true,
            }
        }
        false
    }
}
