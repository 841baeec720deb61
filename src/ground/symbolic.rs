//! Values that depend on the state, and what can be done with all of them: compare, merge, and
//! split into cases.

use std::rc::Rc;

use itertools::Itertools;

use super::term::{Kind, Term, Terms, small};
use crate::model::{RecordId, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Symbolic {
    /// What follows a fault. It merges away.
    Never,
    Const(Value),
    /// Never a constant term.
    Scalar(Term),
    Tuple(Option<RecordId>, Rc<[Symbolic]>),
    Set(Rc<Set>),
    /// A length, and the items. Those past the length mean nothing.
    Seq(Term, Rc<[Symbolic]>),
    /// Values of different classes, under conditions that exclude each other.
    Union(Rc<[Guarded]>),
}

pub type Guarded = (Term, Symbolic);

/// Elements, each present under a condition. One value may be among them more than once.
#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    pub entries: Vec<Guarded>,
    pub is_map: bool,
    /// Whether each element has a [`Symbolic::key`], and they are sorted by it.
    pub is_keyed: bool,
}

/// Values of different classes are never equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Scalar(Kind),
    Tuple(Option<RecordId>, usize),
    Set,
    Map,
    /// Strings are atoms, unless an operator opens them.
    Seq,
}

impl Class {
    pub fn of(value: &Value) -> Class {
        match value {
            Value::Bool(_) => Class::Scalar(Kind::Bool),
            Value::Int(integer) if small(*integer).is_some() => Class::Scalar(Kind::Int),
            Value::Tuple(parts) => Class::Tuple(None, parts.len()),
            Value::Record(record, fields) => Class::Tuple(Some(*record), fields.len()),
            Value::Set(_) => Class::Set,
            Value::Map(_) => Class::Map,
            Value::Seq(items)
                if items.is_empty() || !items.iter().all(|item| matches!(item, Value::Char(_))) =>
            {
                Class::Seq
            }
            _ => Class::Scalar(Kind::Atom),
        }
    }
}

impl Symbolic {
    pub fn as_const(&self) -> Option<&Value> {
        if let Symbolic::Const(value) = self { Some(value) } else { None }
    }

    pub fn tuple(record: Option<RecordId>, parts: Vec<Symbolic>) -> Symbolic {
        match (
            parts.iter().map(|part| part.as_const().cloned()).collect::<Option<Vec<_>>>(),
            record,
        ) {
            _ if parts.contains(&Symbolic::Never) => Symbolic::Never,
            (Some(values), None) => Symbolic::Const(Value::Tuple(values.into())),
            (Some(values), Some(record)) => Symbolic::Const(Value::Record(record, values.into())),
            (None, _) => Symbolic::Tuple(record, parts.into()),
        }
    }

    pub fn pair(first: Symbolic, second: Symbolic) -> Symbolic {
        Symbolic::tuple(None, vec![first, second])
    }

    /// A field of a tuple or record.
    pub fn part(&self, index: usize) -> Symbolic {
        match self {
            Symbolic::Const(value) => {
                value.parts().get(index).cloned().map_or(Symbolic::Never, Symbolic::Const)
            }
            Symbolic::Tuple(_, parts) => parts.get(index).cloned().unwrap_or(Symbolic::Never),
            _ => Symbolic::Never,
        }
    }

    /// The first of a pair, or else the whole value, if that is constant.
    pub fn key(&self) -> Option<&Value> {
        match self {
            Symbolic::Const(value) => Some(value.as_pair().map_or(value, |(first, _)| first)),
            Symbolic::Tuple(None, parts) if parts.len() == 2 => parts[0].as_const(),
            _ => None,
        }
    }

    pub fn alternatives(&self) -> Vec<Guarded> {
        match self {
            Symbolic::Never => Vec::new(),
            Symbolic::Union(alternatives) => alternatives.to_vec(),
            _ => vec![(Term::TRUE, self.clone())],
        }
    }
}

impl Set {
    /// The entries that can have a key. Without a key, or without order, that is all of them.
    pub fn near(&self, key: Option<&Value>) -> &[Guarded] {
        let Some(key) = key.filter(|_| self.is_keyed) else { return &self.entries };
        let rest =
            &self.entries[self.entries.partition_point(|(_, element)| element.key() < Some(key))..];
        &rest[..rest.partition_point(|(_, element)| element.key() == Some(key))]
    }

    /// Whether no key occurs twice.
    pub fn is_function(&self) -> bool {
        self.is_keyed && self.entries.iter().tuple_windows().all(|(a, b)| a.1.key() != b.1.key())
    }
}

impl Terms {
    /// Not for a union.
    pub(super) fn class(&self, value: &Symbolic) -> Option<Class> {
        Some(match value {
            Symbolic::Never | Symbolic::Union(_) => return None,
            Symbolic::Const(value) => Class::of(value),
            Symbolic::Scalar(term) => Class::Scalar(self.kind(*term)),
            Symbolic::Tuple(record, parts) => Class::Tuple(*record, parts.len()),
            Symbolic::Set(set) if set.is_map => Class::Map,
            Symbolic::Set(_) => Class::Set,
            Symbolic::Seq(..) => Class::Seq,
        })
    }

    pub(super) fn lift(&self, term: Term) -> Symbolic {
        match self.as_constant(term) {
            Some(scalar) => Symbolic::Const(self.value(self.kind(term), scalar)),
            None => Symbolic::Scalar(term),
        }
    }

    /// The term of a value whose class is a scalar one.
    pub(super) fn term(&mut self, value: &Symbolic) -> Term {
        match value {
            Symbolic::Scalar(term) => *term,
            Symbolic::Const(value) => {
                let (kind, scalar) = self.scalar(value);
                self.constant(kind, scalar)
            }
            _ => Term::FALSE,
        }
    }

    pub(super) fn set(&mut self, mut entries: Vec<Guarded>, is_map: bool) -> Symbolic {
        entries.retain(|(guard, element)| *guard != Term::FALSE && *element != Symbolic::Never);
        let is_keyed = entries.iter().all(|(_, element)| element.key().is_some());
        if is_keyed {
            entries.sort_by(|(_, a), (_, b)| (a.key(), a.as_const()).cmp(&(b.key(), b.as_const())));
        }
        let merge = |a: Guarded, b: Guarded| {
            if a.1 == b.1 { Ok((self.or([a.0, b.0]), a.1)) } else { Err((a, b)) }
        };
        let entries = entries.into_iter().coalesce(merge).collect_vec();
        let sure = entries
            .iter()
            .map(|(guard, element)| element.as_const().filter(|_| *guard == Term::TRUE).cloned());
        match sure.collect::<Option<Vec<Value>>>().map(Value::set) {
            Some(Value::Set(items)) if is_map => Symbolic::Const(Value::Map(items)),
            Some(set) => Symbolic::Const(set),
            None => Symbolic::Set(Rc::new(Set { entries, is_map, is_keyed })),
        }
    }

    pub(super) fn seq(&self, length: Term, mut items: Vec<Symbolic>) -> Symbolic {
        items.truncate(self.range(length).1.max(0) as usize);
        let values = items.iter().map(|item| item.as_const().cloned()).collect::<Option<Vec<_>>>();
        match values.filter(|_| self.as_constant(length).is_some()) {
            Some(values) => Symbolic::Const(Value::Seq(values.into())),
            None => Symbolic::Seq(length, items.into()),
        }
    }

    /// The entries of a set or a map.
    pub(super) fn open_set(&self, value: &Symbolic) -> Option<Rc<Set>> {
        match value {
            Symbolic::Set(set) => Some(set.clone()),
            Symbolic::Const(whole @ (Value::Set(items) | Value::Map(items))) => {
                let entries = items
                    .iter()
                    .map(|item| (Term::TRUE, Symbolic::Const(item.clone())))
                    .collect_vec();
                let is_keyed = entries.is_sorted_by_key(|(_, element)| element.key().cloned());
                Some(Rc::new(Set { entries, is_map: matches!(whole, Value::Map(_)), is_keyed }))
            }
            _ => None,
        }
    }

    pub(super) fn open_seq(&mut self, value: &Symbolic) -> Option<(Term, Rc<[Symbolic]>)> {
        match value {
            Symbolic::Seq(length, items) => Some((*length, items.clone())),
            Symbolic::Const(Value::Seq(items)) => Some((
                self.integer(items.len() as i32),
                items.iter().cloned().map(Symbolic::Const).collect(),
            )),
            _ => None,
        }
    }

    /// Whether a sequence has an item at a position, from 0.
    pub(super) fn reaches(&mut self, length: Term, position: usize) -> Term {
        let position = self.integer(position as i32);
        self.less(position, length)
    }

    pub(super) fn merge(
        &mut self,
        condition: Term,
        then: &Symbolic,
        otherwise: &Symbolic,
    ) -> Symbolic {
        if condition == Term::TRUE || *otherwise == Symbolic::Never || then == otherwise {
            return then.clone();
        }
        if condition == Term::FALSE || *then == Symbolic::Never {
            return otherwise.clone();
        }
        match self.class(then).filter(|class| Some(*class) == self.class(otherwise)) {
            Some(Class::Scalar(_)) => {
                let (then, otherwise) = (self.term(then), self.term(otherwise));
                let term = self.branch(condition, then, otherwise);
                self.lift(term)
            }
            Some(Class::Tuple(record, arity)) => Symbolic::tuple(
                record,
                (0..arity)
                    .map(|index| self.merge(condition, &then.part(index), &otherwise.part(index)))
                    .collect(),
            ),
            Some(Class::Set | Class::Map)
                if let (Some(a), Some(b)) = (self.open_set(then), self.open_set(otherwise)) =>
            {
                self.merge_sets(condition, &a, &b)
            }
            Some(_) => self.merge_sequences(condition, then, otherwise),
            None => self.merge_unions(condition, then, otherwise),
        }
    }

    pub(super) fn merge_sequences(
        &mut self,
        condition: Term,
        then: &Symbolic,
        otherwise: &Symbolic,
    ) -> Symbolic {
        let (Some((m, a)), Some((n, b))) = (self.open_seq(then), self.open_seq(otherwise)) else {
            return Symbolic::Never;
        };
        let items = a.iter().zip_longest(b.iter()).map(|both| {
            let (a, b) = both.or(&Symbolic::Never, &Symbolic::Never);
            self.merge(condition, a, b)
        });
        let items = items.collect();
        let length = self.branch(condition, m, n);
        self.seq(length, items)
    }

    fn merge_sets(&mut self, condition: Term, a: &Set, b: &Set) -> Symbolic {
        // An entry is paired with its twin, or with the only entry that has its key.
        let partner = |element: &Symbolic, own: &Set, other: &'_ Set| -> Option<Guarded> {
            let (mine, theirs) = (own.near(element.key()), other.near(element.key()));
            let is_alone = own.is_keyed && other.is_keyed && mine.len() == 1 && theirs.len() == 1;
            let is_first = mine.iter().filter(|(_, twin)| twin == element).count() == 1;
            theirs
                .iter()
                .filter(|(_, twin)| is_alone || (is_first && twin == element))
                .exactly_one()
                .ok()
                .cloned()
        };
        let mut entries = Vec::new();
        for (guard, element) in &a.entries {
            let (other_guard, other) =
                partner(element, a, b).unwrap_or((Term::FALSE, Symbolic::Never));
            entries.push((
                self.branch(condition, *guard, other_guard),
                self.merge(condition, element, &other),
            ));
        }
        for (guard, element) in
            b.entries.iter().filter(|(_, element)| partner(element, b, a).is_none())
        {
            entries.push((self.branch(condition, Term::FALSE, *guard), element.clone()));
        }
        self.set(entries, a.is_map)
    }

    fn merge_unions(&mut self, condition: Term, then: &Symbolic, otherwise: &Symbolic) -> Symbolic {
        let (a, b) = (then.alternatives(), otherwise.alternatives());
        let classes =
            a.iter().chain(&b).map(|(_, value)| self.class(value)).sorted().dedup().collect_vec();
        let mut merged = Vec::new();
        for class in classes {
            let find = |side: &[Guarded]| {
                side.iter().find(|(_, value)| self.class(value) == class).cloned()
            };
            let [(g, x), (h, y)] =
                [find(&a), find(&b)].map(|found| found.unwrap_or((Term::FALSE, Symbolic::Never)));
            merged.push((self.branch(condition, g, h), self.merge(condition, &x, &y)));
        }
        merged.retain(|(guard, _)| *guard != Term::FALSE);
        match merged.as_slice() {
            [(_, only)] => only.clone(),
            _ => Symbolic::Union(merged.into()),
        }
    }

    /// The first value whose condition holds, or else the last.
    pub(super) fn first_of(
        &mut self,
        options: impl IntoIterator<Item = Guarded, IntoIter: DoubleEndedIterator>,
    ) -> Symbolic {
        let open = options.into_iter().rev().filter(|(guard, _)| *guard != Term::FALSE);
        open.fold(Symbolic::Never, |rest, (guard, value)| self.merge(guard, &value, &rest))
    }

    /// The option whose key an index equals. It is one of them if there is none.
    pub(super) fn look_up(&mut self, index: Term, mut options: Vec<(i32, Symbolic)>) -> Symbolic {
        options.retain(|(_, option)| *option != Symbolic::Never);
        options.sort_by_key(|(key, _)| *key);
        match options.iter().map(|(_, option)| self.class(option)).all_equal_value() {
            Ok(Some(Class::Scalar(_))) => {
                let options =
                    options.iter().map(|(key, option)| (*key, self.term(option))).collect();
                let term = self.select(index, options);
                self.lift(term)
            }
            Ok(Some(Class::Tuple(record, arity))) => {
                let column = |field| {
                    options.iter().map(|(key, option)| (*key, option.part(field))).collect()
                };
                Symbolic::tuple(
                    record,
                    (0..arity).map(|field| self.look_up(index, column(field))).collect(),
                )
            }
            _ => {
                let guarded = options
                    .into_iter()
                    .map(|(key, option)| (self.among(index, &[key]), option))
                    .collect_vec();
                self.first_of(guarded)
            }
        }
    }

    pub(super) fn same(&mut self, a: &Symbolic, b: &Symbolic) -> Term {
        self.work += 1;
        match (a, b) {
            (Symbolic::Const(a), Symbolic::Const(b)) => return Term::of(a == b),
            _ if a == b => return Term::TRUE,
            (Symbolic::Union(alternatives), other) | (other, Symbolic::Union(alternatives)) => {
                return self.any(alternatives, |terms, value| terms.same(value, other));
            }
            _ => {}
        }
        match (self.class(a), self.class(b)) {
            (Some(Class::Seq), Some(Class::Seq | Class::Scalar(Kind::Atom))) => {
                self.same_sequence(a, b)
            }
            (Some(Class::Scalar(Kind::Atom)), Some(Class::Seq)) => self.same_sequence(b, a),
            (first, second) if first != second => Term::FALSE,
            (Some(Class::Tuple(_, arity)), _) => {
                let mut all = Vec::new();
                for index in 0..arity {
                    all.push(self.same(&a.part(index), &b.part(index)));
                    if all[index] == Term::FALSE {
                        break;
                    }
                }
                self.and(all)
            }
            _ if let (Some(a), Some(b)) = (self.open_set(a), self.open_set(b)) => {
                let both = [self.includes(&b, &a), self.includes(&a, &b)];
                self.and(both)
            }
            _ => {
                let (a, b) = (self.term(a), self.term(b));
                self.equal(a, b)
            }
        }
    }

    fn same_sequence(&mut self, sequence: &Symbolic, other: &Symbolic) -> Term {
        if let Symbolic::Scalar(_) = other {
            let strings = self.cases(other, usize::MAX).unwrap_or_default();
            let strings = strings
                .into_iter()
                .map(|(guard, value)| (guard, Symbolic::Const(value)))
                .collect_vec();
            return self.any(&strings, |terms, string| terms.same(sequence, string));
        }
        let (Some((m, a)), Some((n, b))) = (self.open_seq(sequence), self.open_seq(other)) else {
            return Term::FALSE;
        };
        let mut all = vec![self.equal(m, n)];
        for (position, (a, b)) in a.iter().zip(b.iter()).enumerate() {
            let (is_there, is_same) = (self.reaches(m, position), self.same(a, b));
            all.push(self.implies(is_there, is_same));
        }
        self.and(all)
    }

    /// Whether some present entry passes a test.
    pub(super) fn any(
        &mut self,
        entries: &[Guarded],
        mut test: impl FnMut(&mut Self, &Symbolic) -> Term,
    ) -> Term {
        let each = entries.iter().map(|(guard, value)| {
            let passes = test(self, value);
            self.and([*guard, passes])
        });
        let each = each.collect_vec();
        self.or(each)
    }

    pub(super) fn contains(&mut self, set: &Set, element: &Symbolic) -> Term {
        // A symbolic index into constant elements reads like an array.
        if let Symbolic::Scalar(index) = element
            && set.entries.len() > 2
            && set.entries.iter().all(|(_, entry)| {
                entry.as_const().is_some() && self.class(entry) == self.class(element)
            })
        {
            let keys = set
                .entries
                .iter()
                .filter_map(|(guard, entry)| Some((self.scalar(entry.as_const()?).1, *guard)));
            let options = keys.sorted().collect_vec();
            let is_key = self.among(*index, &options.iter().map(|(key, _)| *key).collect_vec());
            let is_present = self.select(*index, options);
            return self.and([is_key, is_present]);
        }
        self.any(set.near(element.key()), |terms, entry| terms.same(entry, element))
    }

    pub(super) fn includes(&mut self, outer: &Set, inner: &Set) -> Term {
        let each = inner.entries.iter().map(|(guard, element)| {
            let is_in = self.contains(outer, element);
            self.implies(*guard, is_in)
        });
        let each = each.collect_vec();
        self.and(each)
    }

    /// Each value that it can have, with the condition for that, unless they are more than `most`.
    pub(super) fn cases(&mut self, value: &Symbolic, most: usize) -> Option<Vec<(Term, Value)>> {
        let mut cases = match value {
            Symbolic::Never => Vec::new(),
            Symbolic::Const(value) => vec![(Term::TRUE, value.clone())],
            Symbolic::Scalar(term) => {
                let scalars = self.values(*term, most)?.into_iter();
                scalars
                    .map(|scalar| {
                        (self.among(*term, &[scalar]), self.value(self.kind(*term), scalar))
                    })
                    .collect()
            }
            Symbolic::Union(alternatives) => {
                let mut all = Vec::new();
                for (guard, alternative) in alternatives.iter() {
                    all.extend(
                        self.cases(alternative, most)?
                            .into_iter()
                            .map(|(case, value)| (self.and([*guard, case]), value)),
                    );
                }
                all
            }
            Symbolic::Tuple(record, parts) => {
                let entries = parts.iter().map(|part| (Term::TRUE, part.clone())).collect_vec();
                self.list_cases(&entries, most, &|parts| match record {
                    Some(record) => Value::Record(*record, parts.into()),
                    None => Value::Tuple(parts.into()),
                })?
            }
            Symbolic::Set(set) => {
                self.list_cases(&set.entries, most, &|elements| match Value::set(elements) {
                    Value::Set(pairs) if set.is_map => Value::Map(pairs),
                    other => other,
                })?
            }
            Symbolic::Seq(length, items) => {
                let mut all = Vec::new();
                for count in 0..=items.len() {
                    let is_length = self.among(*length, &[count as i32]);
                    if is_length != Term::FALSE {
                        let entries = items[..count]
                            .iter()
                            .map(|item| (Term::TRUE, item.clone()))
                            .collect_vec();
                        let cases =
                            self.list_cases(&entries, most, &|items| Value::Seq(items.into()))?;
                        all.extend(
                            cases
                                .into_iter()
                                .map(|(case, value)| (self.and([is_length, case]), value)),
                        );
                    }
                }
                all
            }
        };
        cases.retain(|(guard, _)| *guard != Term::FALSE);
        cases.sort_by(|a, b| a.1.cmp(&b.1));
        let merge = |a: (Term, Value), b: (Term, Value)| {
            if a.1 == b.1 { Ok((self.or([a.0, b.0]), a.1)) } else { Err((a, b)) }
        };
        Some(cases.into_iter().coalesce(merge).collect_vec()).filter(|cases| cases.len() <= most)
    }

    /// The cases of a list of entries, each of which may be absent.
    fn list_cases(
        &mut self,
        entries: &[Guarded],
        most: usize,
        make: &dyn Fn(Vec<Value>) -> Value,
    ) -> Option<Vec<(Term, Value)>> {
        let mut lists = vec![(Term::TRUE, Vec::new())];
        for (guard, entry) in entries {
            let present = self
                .cases(entry, most)?
                .into_iter()
                .map(|(case, value)| (self.and([*guard, case]), Some(value)));
            let mut options = present.collect_vec();
            options.push((self.not(*guard), None));
            options.retain(|(case, _)| *case != Term::FALSE);
            if lists.len().saturating_mul(options.len()) > most {
                return None;
            }
            let longer = lists.iter().cartesian_product(&options).map(
                |((before, list), (case, value)): (&(Term, Vec<Value>), _)| {
                    (self.and([*before, *case]), list.iter().chain(value).cloned().collect())
                },
            );
            lists = longer.filter(|(case, _)| *case != Term::FALSE).collect();
        }
        Some(lists.into_iter().map(|(case, list)| (case, make(list))).collect())
    }
}
