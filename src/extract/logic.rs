//! What the analysis needs to know about terms: values, conjuncts, and satisfiability.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ground::{Op, SlotId, Term, Terms};

/// A disjunction is multiplied out only into this many conjuncts.
const MOST_DISTRIBUTED: usize = 8;
const LARGEST_DISTRIBUTED: u64 = 400;

/// Evaluates terms in one state after another.
pub struct Valuer<'t> {
    terms: &'t Terms,
    /// For each term, the last state in which it was evaluated, and its value there.
    known: Vec<Cell<(u32, i32)>>,
    stamp: u32,
    state: Vec<i32>,
    work: Cell<u64>,
}

impl<'t> Valuer<'t> {
    pub fn new(terms: &'t Terms, slots: usize) -> Self {
        let known = vec![Cell::default(); terms.count()];
        Self { terms, known, stamp: 1, state: vec![0; slots], work: Cell::new(0) }
    }

    /// Changes some slots of the state.
    pub fn load(&mut self, values: impl IntoIterator<Item = (usize, i32)>) {
        self.stamp += 1;
        values.into_iter().for_each(|(slot, value)| self.state[slot] = value);
    }

    pub fn value(&self, term: Term) -> i32 {
        self.work.set(self.work.get() + 1);
        let (stamp, value) = self.known[term.index()].get();
        if stamp == self.stamp {
            return value;
        }
        let value = match self.terms.op(term) {
            Op::Slot(slot) => self.state[slot.index()],
            _ => self.terms.compute(term, |operand| self.value(operand)).unwrap_or(0),
        };
        self.known[term.index()].set((self.stamp, value));
        value
    }

    pub fn holds(&self, term: Term) -> bool {
        self.value(term) != 0
    }

    /// How many terms it has looked at.
    pub fn work(&self) -> u64 {
        self.work.get()
    }
}

/// The slots that a term reads, in the order in which it reads them.
pub fn reads(terms: &Terms, term: Term) -> Vec<SlotId> {
    let slot = |part| if let Op::Slot(slot) = terms.op(part) { Some(*slot) } else { None };
    mentions(terms, term).filter(|(_, is_new)| *is_new).filter_map(|(part, _)| slot(part)).collect()
}

/// A term and each operand within it, in order, with whether that is its first mention.
fn mentions(terms: &Terms, term: Term) -> impl Iterator<Item = (Term, bool)> {
    let (mut pending, mut seen) = (vec![term], FxHashSet::default());
    std::iter::from_fn(move || {
        let term = pending.pop()?;
        let is_new = seen.insert(term);
        if is_new {
            pending.extend(terms.op(term).operands().into_iter().rev());
        }
        Some((term, is_new))
    })
}

/// What it costs to walk each of some terms, unless that is more than `most`.
pub fn weight(terms: &Terms, roots: impl IntoIterator<Item = Term>, most: u64) -> Option<u64> {
    let all = roots.into_iter().flat_map(|root| mentions(terms, root));
    Some(all.take(most as usize + 1).count() as u64).filter(|weight| *weight <= most)
}

/// Splits a condition into as many conjuncts as is cheap.
pub fn conjuncts(terms: &mut Terms, term: Term) -> Vec<Term> {
    split(terms, term, true, 4)
}

fn split(terms: &mut Terms, term: Term, is_positive: bool, depth: usize) -> Vec<Term> {
    let whole = if is_positive { term } else { terms.not(term) };
    match (terms.op(term).clone(), is_positive) {
        _ if whole == Term::TRUE => Vec::new(),
        (Op::Not(inner), _) => split(terms, inner, !is_positive, depth),
        (Op::And(parts), true) | (Op::Or(parts), false) => {
            parts.iter().flat_map(|part| split(terms, *part, is_positive, depth)).collect()
        }
        (Op::And(parts) | Op::Or(parts), _)
            if depth > 0
                && weight(terms, [term], LARGEST_DISTRIBUTED).is_some()
                && reads(terms, term).len() > 2 =>
        {
            let mut all = vec![Term::FALSE];
            for part in parts {
                let own = split(terms, part, is_positive, depth - 1);
                if own.len() * all.len() > MOST_DISTRIBUTED {
                    return vec![whole];
                }
                all = itertools::iproduct!(&all, &own).map(|(a, b)| terms.or([*a, *b])).collect();
            }
            all.retain(|part| *part != Term::TRUE);
            let width = reads(terms, term).len();
            if all.iter().all(|part| reads(terms, *part).len() < width) { all } else { vec![whole] }
        }
        _ => vec![whole],
    }
}

/// The slot that a condition fixes, as a term, and the constant that it must be.
pub fn fixed(terms: &Terms, condition: Term) -> Option<(Term, Term)> {
    let is_slot = |term: Term| matches!(terms.op(term), Op::Slot(_));
    match *terms.op(condition) {
        Op::Slot(_) => Some((condition, Term::TRUE)),
        Op::Not(slot) if is_slot(slot) => Some((slot, Term::FALSE)),
        Op::Equal(slot, value) if is_slot(slot) && terms.as_constant(value).is_some() => {
            Some((slot, value))
        }
        _ => None,
    }
}

/// False only if no values of the slots satisfy the condition. Each case tried costs one of `budget`.
pub fn may_hold(terms: &mut Terms, condition: Term, budget: &mut usize) -> bool {
    const MOST_CASES: usize = 600;
    if let Some(truth) = terms.as_constant(condition) {
        return truth != 0;
    }
    let parts = terms.reachable([condition]);
    *budget = budget.saturating_sub(parts.len());
    let first = reads(terms, condition).first().map(|slot| Op::Slot(*slot));
    let slot = parts.into_iter().find(|part| Some(terms.op(*part)) == first.as_ref());
    let Some((slot, values)) = slot.and_then(|slot| Some((slot, terms.values(slot, MOST_CASES)?)))
    else {
        return true;
    };
    values.into_iter().any(|value| {
        *budget == 0 || {
            let value = terms.constant(terms.kind(slot), value);
            let rest = terms.substitute(condition, &mut FxHashMap::from_iter([(slot, value)]));
            may_hold(terms, rest, budget)
        }
    })
}
