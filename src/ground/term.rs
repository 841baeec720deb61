//! Scalar terms, shared so that equal ones are one, and simplified as they are made.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Input, InputId, SlotId};
use crate::model::{Arena, Value};

/// A term's possible values are tracked one by one up to this many.
const MOST_TRACKED: usize = 512;

/// A term has a greater number than its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// 0 or 1, and usable as a number.
    Bool,
    Int,
    /// The code of a quote, carrier element, token, character, string or `nil`.
    Atom,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Kind, i32),
    Slot(SlotId),
    Input(InputId),
    Not(Term),
    And(Box<[Term]>),
    Or(Box<[Term]>),
    Equal(Term, Term),
    Less(Term, Term),
    Add(Term, Term),
    Subtract(Term, Term),
    Multiply(Term, Term),
    /// Rounds towards zero. The divisor is never zero, whatever the slots hold.
    Quotient(Term, Term),
    /// Has the sign of the dividend. The divisor is never zero.
    Remainder(Term, Term),
    If(Term, Term, Term),
    /// The option whose key the index equals, or else the last. Keys are sorted.
    Select(Term, Box<[(i32, Term)]>),
}

#[derive(Clone, Debug)]
struct Extent {
    kind: Kind,
    low: i64,
    high: i64,
    values: Option<Arc<[i32]>>,
}

#[derive(Clone, Debug)]
pub struct Terms {
    nodes: IndexMap<Op, Extent, FxBuildHasher>,
    atoms: IndexSet<Value, FxBuildHasher>,
    pub inputs: Arena<Input>,
    /// Set if some term might not fit in 32 bits.
    pub(super) is_too_wide: bool,
    /// The terms and comparisons made since the executor last charged for them.
    pub(super) work: usize,
}

impl Term {
    pub const FALSE: Term = Term(0);
    pub const TRUE: Term = Term(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn of(truth: bool) -> Term {
        Term(truth.into())
    }
}

impl Op {
    pub fn operands(&self) -> smallvec::SmallVec<[Term; 3]> {
        use Op::*;
        match self {
            Const(..) | Slot(_) | Input(_) => Default::default(),
            Not(a) => [*a].into_iter().collect(),
            And(all) | Or(all) => all.iter().copied().collect(),
            Equal(a, b)
            | Less(a, b)
            | Add(a, b)
            | Subtract(a, b)
            | Multiply(a, b)
            | Quotient(a, b)
            | Remainder(a, b) => [*a, *b].into_iter().collect(),
            If(a, b, c) => [*a, *b, *c].into(),
            Select(index, options) => {
                [*index].into_iter().chain(options.iter().map(|(_, option)| *option)).collect()
            }
        }
    }
}

impl Default for Terms {
    fn default() -> Self {
        let mut terms = Terms {
            nodes: IndexMap::default(),
            atoms: IndexSet::default(),
            inputs: Arena::default(),
            is_too_wide: false,
            work: 0,
        };
        terms.constant(Kind::Bool, 0);
        terms.constant(Kind::Bool, 1);
        terms
    }
}

impl Terms {
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    fn node(&self, term: Term) -> (&Op, &Extent) {
        self.nodes.get_index(term.index()).expect("a term belongs to the table that made it")
    }

    pub fn op(&self, term: Term) -> &Op {
        self.node(term).0
    }

    /// The term for an operation, if it has been made.
    pub(super) fn find(&self, op: &Op) -> Option<Term> {
        self.nodes.get_index_of(op).map(|index| Term(index as u32))
    }

    pub fn kind(&self, term: Term) -> Kind {
        self.node(term).1.kind
    }

    /// The least and greatest value that it can have while each slot is within its range.
    pub fn range(&self, term: Term) -> (i64, i64) {
        let extent = self.node(term).1;
        (extent.low, extent.high)
    }

    /// The values that it can have, sorted, unless there are more than `most`.
    pub fn values(&self, term: Term, most: usize) -> Option<Vec<i32>> {
        let extent = self.node(term).1;
        match &extent.values {
            Some(values) => (values.len() <= most).then(|| values.to_vec()),
            None => (extent.high - extent.low < most as i64)
                .then(|| (extent.low as i32..=extent.high as i32).collect()),
        }
    }

    pub fn can_be(&self, term: Term, value: i32) -> bool {
        let extent = self.node(term).1;
        (extent.low..=extent.high).contains(&value.into())
            && extent.values.as_ref().is_none_or(|values| values.binary_search(&value).is_ok())
    }

    pub fn as_constant(&self, term: Term) -> Option<i32> {
        if let Op::Const(_, value) = self.op(term) { Some(*value) } else { None }
    }

    /// The atoms, in order of code.
    pub fn atoms(&self) -> impl ExactSizeIterator<Item = &Value> {
        self.atoms.iter()
    }

    /// The value that a scalar stands for.
    pub fn value(&self, kind: Kind, scalar: i32) -> Value {
        match kind {
            Kind::Bool => Value::Bool(scalar != 0),
            Kind::Int => Value::Int(scalar.into()),
            Kind::Atom => self.atoms.get_index(scalar as usize).cloned().unwrap_or_default(),
        }
    }

    /// The scalar that stands for a value, unless it is an atom that has no code.
    pub fn find_scalar(&self, value: &Value) -> Option<(Kind, i32)> {
        match value {
            Value::Bool(truth) => Some((Kind::Bool, (*truth).into())),
            Value::Int(integer) if let Some(small) = small(*integer) => Some((Kind::Int, small)),
            _ => self.atoms.get_index_of(value).map(|code| (Kind::Atom, code as i32)),
        }
    }

    pub(super) fn scalar(&mut self, value: &Value) -> (Kind, i32) {
        self.find_scalar(value)
            .unwrap_or_else(|| (Kind::Atom, self.atoms.insert_full(value.clone()).0 as i32))
    }

    fn intern(&mut self, op: Op, extent: impl FnOnce(&Self) -> Extent) -> Term {
        self.work += 1;
        if let Some(known) = self.find(&op) {
            return known;
        }
        let mut extent = extent(self);
        if small(extent.low).is_none() || small(extent.high).is_none() {
            self.is_too_wide = true;
            (extent.low, extent.high) = (-i64::from(i32::MAX), i32::MAX.into());
        }
        if extent.low == extent.high && !matches!(op, Op::Const(..)) {
            return self.constant(extent.kind, extent.low as i32);
        }
        Term(self.nodes.insert_full(op, extent).0 as u32)
    }

    fn truth(&mut self, op: Op) -> Term {
        self.intern(op, |_| Extent { kind: Kind::Bool, low: 0, high: 1, values: None })
    }

    pub fn constant(&mut self, kind: Kind, value: i32) -> Term {
        self.intern(Op::Const(kind, value), |_| Extent::listing(kind, [value].into()))
    }

    pub fn integer(&mut self, value: i32) -> Term {
        self.constant(Kind::Int, value)
    }

    /// A slot or an input. `values` lists what it can hold, if that is not all of its range.
    pub(super) fn leaf(
        &mut self,
        op: Op,
        kind: Kind,
        (low, high): (i32, i32),
        values: Option<&[i32]>,
    ) -> Term {
        self.intern(op, |_| Extent {
            kind,
            low: low.into(),
            high: high.into(),
            values: values.map(Into::into),
        })
    }

    pub fn not(&mut self, term: Term) -> Term {
        match self.op(term) {
            Op::Const(_, value) => Term::of(*value == 0),
            Op::Not(inner) => *inner,
            _ => self.truth(Op::Not(term)),
        }
    }

    pub fn and(&mut self, operands: impl IntoIterator<Item = Term>) -> Term {
        self.connect(&mut operands.into_iter(), true)
    }

    pub fn or(&mut self, operands: impl IntoIterator<Item = Term>) -> Term {
        self.connect(&mut operands.into_iter(), false)
    }

    pub fn implies(&mut self, condition: Term, consequence: Term) -> Term {
        if consequence == Term::TRUE || condition == consequence {
            return Term::TRUE;
        }
        let unless = self.not(condition);
        self.or([unless, consequence])
    }

    fn connect(&mut self, operands: &mut dyn Iterator<Item = Term>, all: bool) -> Term {
        // Flattening long lists again and again would cost more than it finds.
        const MOST_FLATTENED: usize = 16;
        let mut flat = smallvec::SmallVec::<[Term; 8]>::new();
        for operand in operands.filter(|operand| *operand != Term::of(all)) {
            match (self.op(operand), all) {
                (Op::Const(..), _) => return Term::of(!all),
                (Op::And(inner), true) | (Op::Or(inner), false)
                    if inner.len() <= MOST_FLATTENED =>
                {
                    flat.extend_from_slice(inner)
                }
                _ => flat.push(operand),
            }
        }
        if flat.len() <= 1 {
            return flat.first().copied().unwrap_or(Term::of(all));
        }
        let mut present = FxHashSet::default();
        flat.retain(|operand| present.insert(*operand));
        if flat
            .iter()
            .any(|operand| matches!(self.op(*operand), Op::Not(inner) if present.contains(inner)))
        {
            return Term::of(!all);
        }
        // `a ∧ (a ∨ b)` is `a`.
        flat.retain(|operand| match (self.op(*operand), all) {
            (Op::Or(inner), true) | (Op::And(inner), false) => {
                !inner.iter().any(|part| present.contains(part))
            }
            _ => true,
        });
        match flat.as_slice() {
            [only] => *only,
            _ if all => self.truth(Op::And(flat.as_slice().into())),
            _ => self.truth(Op::Or(flat.as_slice().into())),
        }
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = if self.as_constant(a).is_some() || (b < a && self.as_constant(b).is_none()) {
            (b, a)
        } else {
            (a, b)
        };
        let ((a_low, a_high), (b_low, b_high)) = (self.range(a), self.range(b));
        if a == b || a_high < b_low || b_high < a_low {
            return Term::of(a == b);
        }
        let Some(value) = self.as_constant(b) else { return self.truth(Op::Equal(a, b)) };
        match self.op(a).clone() {
            _ if !self.can_be(a, value) => Term::FALSE,
            Op::Const(..) => Term::TRUE,
            _ if self.kind(a) == Kind::Bool => {
                if value == 0 {
                    self.not(a)
                } else {
                    a
                }
            }
            Op::If(condition, then, otherwise)
                if self.as_constant(then).or(self.as_constant(otherwise)).is_some() =>
            {
                let (then, otherwise) = (self.equal(then, b), self.equal(otherwise, b));
                self.branch(condition, then, otherwise)
            }
            _ if let Some((rest, shifted)) = self.without_offset(a, value) => {
                self.equal(rest, shifted)
            }
            _ => self.truth(Op::Equal(a, b)),
        }
    }

    /// A number as a term, unless it is constant, plus a constant.
    pub fn split_offset(&self, term: Term) -> (Option<Term>, i32) {
        match *self.op(term) {
            Op::Const(_, value) => (None, value),
            Op::Add(rest, offset) if let Some(offset) = self.as_constant(offset) => {
                (Some(rest), offset)
            }
            _ => (Some(term), 0),
        }
    }

    /// Moves the constant of `rest + c` to the other side of a comparison with `value`.
    fn without_offset(&mut self, term: Term, value: i32) -> Option<(Term, Term)> {
        let (rest, offset) = self.split_offset(term);
        let (rest, shifted) =
            (rest.filter(|rest| *rest != term)?, small(i64::from(value) - i64::from(offset))?);
        Some((rest, self.integer(shifted)))
    }

    pub fn less(&mut self, a: Term, b: Term) -> Term {
        let ((a_low, a_high), (b_low, b_high)) = (self.range(a), self.range(b));
        if a == b || a_high < b_low || a_low >= b_high {
            return Term::of(a_high < b_low);
        }
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(_), _) if self.kind(b) == Kind::Bool => b,
            (_, Some(_)) if self.kind(a) == Kind::Bool => self.not(a),
            (Some(value), _) if let Some((rest, shifted)) = self.without_offset(b, value) => {
                self.less(shifted, rest)
            }
            (_, Some(value)) if let Some((rest, shifted)) = self.without_offset(a, value) => {
                self.less(rest, shifted)
            }
            _ => self.truth(Op::Less(a, b)),
        }
    }

    pub fn at_most(&mut self, a: Term, b: Term) -> Term {
        let more = self.less(b, a);
        self.not(more)
    }

    /// Whether a term equals one of some sorted values.
    pub fn among(&mut self, term: Term, values: &[i32]) -> Term {
        let kind = self.kind(term);
        let possible = self.values(term, values.len());
        if possible.is_some_and(|possible| {
            possible.iter().all(|value| values.binary_search(value).is_ok())
        }) {
            return Term::TRUE;
        }
        let runs = values.chunk_by(|a, b| kind == Kind::Int && a + 1 == *b).map(|run| {
            let (first, last) =
                (self.constant(kind, run[0]), self.constant(kind, run[run.len() - 1]));
            if first == last {
                return self.equal(term, first);
            }
            let ends = [self.at_most(first, term), self.at_most(term, last)];
            self.and(ends)
        });
        let runs = runs.collect_vec();
        self.or(runs)
    }

    fn arithmetic(&mut self, op: Op, a: Term, b: Term) -> Term {
        let (low, high) = span(&op, self.range(a), self.range(b));
        self.intern(op, |_| Extent { kind: Kind::Int, low, high, values: None })
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        let (a, b) = if self.as_constant(a).is_some() { (b, a) } else { (a, b) };
        match (self.op(a).clone(), self.as_constant(b)) {
            (_, Some(0)) if self.kind(a) == Kind::Int => a,
            (Op::Add(rest, offset), Some(_)) if self.as_constant(offset).is_some() => {
                let total = self.arithmetic(Op::Add(offset, b), offset, b);
                self.add(rest, total)
            }
            _ => self.arithmetic(Op::Add(a, b), a, b),
        }
    }

    /// The sum of numbers, or the count of true conditions.
    pub fn sum(&mut self, operands: impl IntoIterator<Item = Term>) -> Term {
        let (constants, others): (Vec<_>, Vec<_>) =
            operands.into_iter().partition(|operand| self.as_constant(*operand).is_some());
        let zero = self.integer(0);
        let offset = constants.into_iter().fold(zero, |total, constant| self.add(total, constant));
        let total =
            others.into_iter().reduce(|total, operand| self.add(total, operand)).unwrap_or(zero);
        self.add(total, offset)
    }

    pub fn subtract(&mut self, a: Term, b: Term) -> Term {
        match self.as_constant(b) {
            _ if a == b => self.integer(0),
            Some(value) => {
                let negated = self.integer(-value);
                self.add(a, negated)
            }
            None => self.arithmetic(Op::Subtract(a, b), a, b),
        }
    }

    pub fn multiply(&mut self, a: Term, b: Term) -> Term {
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(1), _) => b,
            (_, Some(1)) => a,
            _ => self.arithmetic(Op::Multiply(a, b), a, b),
        }
    }

    /// The quotient, or else the remainder. Dividing by zero is dividing by one.
    pub fn divide(&mut self, a: Term, b: Term, wants_quotient: bool) -> Term {
        let (zero, one) = (self.integer(0), self.integer(1));
        let is_zero = self.equal(b, zero);
        let b = self.branch(is_zero, one, b);
        match (self.as_constant(a), self.as_constant(b)) {
            (Some(a), Some(b)) => self.integer(if wants_quotient { a / b } else { a % b }),
            _ => self.arithmetic(
                if wants_quotient { Op::Quotient(a, b) } else { Op::Remainder(a, b) },
                a,
                b,
            ),
        }
    }

    pub fn branch(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        match (self.op(condition), self.op(then), self.op(otherwise)) {
            _ if condition == Term::TRUE || then == otherwise => then,
            _ if condition == Term::FALSE => otherwise,
            (&Op::Not(inner), ..) => self.branch(inner, otherwise, then),
            (_, &Op::If(same, then, _), _) if same == condition => {
                self.branch(condition, then, otherwise)
            }
            (_, _, &Op::If(same, _, otherwise)) if same == condition => {
                self.branch(condition, then, otherwise)
            }
            _ if then == Term::TRUE || then == condition => self.or([condition, otherwise]),
            _ if otherwise == Term::FALSE || otherwise == condition => self.and([condition, then]),
            _ if otherwise == Term::TRUE => self.implies(condition, then),
            _ if then == Term::FALSE => {
                let unless = self.not(condition);
                self.and([unless, otherwise])
            }
            _ => self.intern(Op::If(condition, then, otherwise), |terms| {
                terms.either(&[then, otherwise])
            }),
        }
    }

    /// There must be at least one option, and the keys must be sorted.
    pub fn select(&mut self, index: Term, mut options: Vec<(i32, Term)>) -> Term {
        let last = options[options.len() - 1].1;
        options.retain(|(key, _)| self.can_be(index, *key));
        let is_covered =
            self.values(index, options.len()).is_some_and(|values| values.len() == options.len());
        if !is_covered && options.last().is_none_or(|(_, option)| *option != last) {
            options.push((i32::MAX, last));
        }
        if options.iter().map(|(_, option)| option).all_equal() {
            return options[0].1;
        }
        let is_key =
            |(key, option): &(i32, Term)| *self.op(*option) == Op::Const(self.kind(index), *key);
        if is_covered && options.iter().all(is_key) {
            return index;
        }
        let all = options.iter().map(|(_, option)| *option).collect_vec();
        self.intern(Op::Select(index, options.into()), |terms| terms.either(&all))
    }

    fn either(&self, options: &[Term]) -> Extent {
        let extents = options.iter().map(|option| self.node(*option).1).collect_vec();
        let kind = extents.iter().map(|extent| extent.kind).max().unwrap_or(Kind::Bool);
        let lists: Option<Vec<_>> = extents.iter().map(|extent| extent.values.as_deref()).collect();
        match lists.map(|lists| {
            lists.into_iter().flatten().copied().sorted_unstable().dedup().collect::<Arc<[i32]>>()
        }) {
            Some(values) if values.len() <= MOST_TRACKED || kind == Kind::Atom => {
                Extent::listing(kind, values)
            }
            _ => {
                let low = extents.iter().map(|extent| extent.low).min().unwrap_or(0);
                Extent {
                    kind,
                    low,
                    high: extents.iter().map(|extent| extent.high).max().unwrap_or(0),
                    values: None,
                }
            }
        }
    }

    /// The terms that some roots are made of, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let (mut pending, mut seen) = (roots.into_iter().collect_vec(), FxHashSet::default());
        while let Some(term) = pending.pop() {
            if seen.insert(term) {
                pending.extend(self.op(term).operands());
            }
        }
        seen.into_iter().sorted_unstable().collect()
    }

    /// The slots that some terms read, sorted.
    pub fn slots(&self, roots: impl IntoIterator<Item = Term>) -> Vec<SlotId> {
        let slot = |term| if let Op::Slot(slot) = self.op(term) { Some(*slot) } else { None };
        self.reachable(roots).into_iter().filter_map(slot).sorted_unstable().collect()
    }

    /// Rewrites a term, and simplifies it again. `replaced` holds the replacements to make, and
    /// afterwards also the result for each term that was visited.
    pub fn substitute(&mut self, term: Term, replaced: &mut FxHashMap<Term, Term>) -> Term {
        if let Some(known) = replaced.get(&term) {
            return *known;
        }
        let op = self.op(term).clone();
        let new = op
            .operands()
            .into_iter()
            .map(|operand| self.substitute(operand, replaced))
            .collect_vec();
        let result = match op {
            _ if new[..] == op.operands()[..] => term,
            Op::Const(..) | Op::Slot(_) | Op::Input(_) => term,
            Op::Not(_) => self.not(new[0]),
            Op::And(_) => self.and(new),
            Op::Or(_) => self.or(new),
            Op::Equal(..) => self.equal(new[0], new[1]),
            Op::Less(..) => self.less(new[0], new[1]),
            Op::Add(..) => self.add(new[0], new[1]),
            Op::Subtract(..) => self.subtract(new[0], new[1]),
            Op::Multiply(..) => self.multiply(new[0], new[1]),
            Op::Quotient(..) => self.divide(new[0], new[1], true),
            Op::Remainder(..) => self.divide(new[0], new[1], false),
            Op::If(..) => self.branch(new[0], new[1], new[2]),
            Op::Select(_, options) => self.select(
                new[0],
                options.iter().map(|(key, _)| *key).zip(new[1..].iter().copied()).collect(),
            ),
        };
        replaced.insert(term, result);
        result
    }

    /// The value of a term, given those of the terms that it is made of. Slots and inputs have none.
    pub fn compute(&self, term: Term, operand: impl Fn(Term) -> i32) -> Option<i32> {
        let holds = |term: &Term| operand(*term) != 0;
        Some(match self.op(term) {
            Op::Const(_, value) => *value,
            Op::Slot(_) | Op::Input(_) => return None,
            Op::Not(a) => (!holds(a)).into(),
            Op::And(all) => all.iter().all(holds).into(),
            Op::Or(all) => all.iter().any(holds).into(),
            Op::Equal(a, b) => (operand(*a) == operand(*b)).into(),
            Op::Less(a, b) => (operand(*a) < operand(*b)).into(),
            Op::Add(a, b) => operand(*a) + operand(*b),
            Op::Subtract(a, b) => operand(*a) - operand(*b),
            Op::Multiply(a, b) => operand(*a) * operand(*b),
            Op::Quotient(a, b) => operand(*a) / operand(*b),
            Op::Remainder(a, b) => operand(*a) % operand(*b),
            Op::If(condition, then, otherwise) => {
                operand(if holds(condition) { *then } else { *otherwise })
            }
            Op::Select(index, options) => {
                let position = options.binary_search_by_key(&operand(*index), |(key, _)| *key);
                operand(options[position.unwrap_or(options.len() - 1)].1)
            }
        })
    }
}

impl Extent {
    fn listing(kind: Kind, values: Arc<[i32]>) -> Extent {
        Extent {
            kind,
            low: values[0].into(),
            high: values[values.len() - 1].into(),
            values: Some(values),
        }
    }
}

/// An integer whose negation also fits in 32 bits.
pub(super) fn small(integer: i64) -> Option<i32> {
    i32::try_from(integer).ok().filter(|small| *small != i32::MIN)
}

/// The range of an arithmetic operator's result, given those of its operands.
pub(super) fn span(op: &Op, (a, b): (i64, i64), (c, d): (i64, i64)) -> (i64, i64) {
    let hull = |corners: [i64; 4]| corners.into_iter().minmax().into_option().unwrap_or_default();
    let largest = a.abs().max(b.abs());
    match op {
        Op::Add(..) => (a + c, b + d),
        Op::Subtract(..) => (a - d, b - c),
        Op::Multiply(..) => hull([a * c, a * d, b * c, b * d]),
        Op::Quotient(..) if c > 0 || d < 0 => hull([a / c, a / d, b / c, b / d]),
        Op::Quotient(..) => (if a >= 0 && c >= 0 { 0 } else { -largest }, largest),
        _ => {
            let most = (c.abs().max(d.abs()) - 1).max(0);
            (a.clamp(-most, 0), b.clamp(0, most))
        }
    }
}
