//! What is known to hold at a point of a symbolic run. It removes checks that cannot fail, and
//! bounds what an action can store.

use rustc_hash::FxHashMap;

use super::term::{Op, Term, Terms, span};

/// How deeply a term is looked into. Shared terms make a full walk exponential.
const DEPTH: u32 = 5;

type Range = (i64, i64);

#[derive(Default)]
pub struct Facts {
    ranges: FxHashMap<Term, Range>,
    trail: Vec<(Term, Option<Range>)>,
}

impl Facts {
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn retract(&mut self, mark: usize) {
        for (term, old) in self.trail.drain(mark..).rev() {
            match old {
                Some(range) => self.ranges.insert(term, range),
                None => self.ranges.remove(&term),
            };
        }
    }

    fn limit(&mut self, terms: &Terms, term: Term, (low, high): Range) {
        let known = self.known(terms, term);
        let narrowed = (known.0.max(low), known.1.min(high));
        // Contradictory facts mark code that never runs, where anything may be assumed.
        if narrowed != known && narrowed.0 <= narrowed.1 {
            self.trail.push((term, self.ranges.insert(term, narrowed)));
        }
    }

    fn known(&self, terms: &Terms, term: Term) -> Range {
        self.ranges.get(&term).copied().unwrap_or_else(|| terms.range(term))
    }

    pub fn assume(&mut self, terms: &Terms, condition: Term, truth: bool) {
        if self.known(terms, condition) != (0, 1) {
            return;
        }
        self.limit(terms, condition, (truth.into(), truth.into()));
        match (terms.op(condition), truth) {
            (Op::Not(inner), _) => self.assume(terms, *inner, !truth),
            (Op::And(all), true) | (Op::Or(all), false) => {
                all.iter().for_each(|part| self.assume(terms, *part, truth))
            }
            (&Op::Less(a, b), true) => self.order(terms, a, b, 1),
            (&Op::Less(a, b), false) => self.order(terms, b, a, 0),
            (&Op::Equal(a, b), true) => {
                self.order(terms, a, b, 0);
                self.order(terms, b, a, 0);
            }
            (&Op::Equal(a, b), false) if let Some(value) = terms.as_constant(b).map(i64::from) => {
                let (low, high) = self.known(terms, a);
                self.limit(
                    terms,
                    a,
                    (low + i64::from(low == value), high - i64::from(high == value)),
                );
            }
            _ => {}
        }
    }

    /// Assumes that `a + gap ≤ b`.
    fn order(&mut self, terms: &Terms, a: Term, b: Term, gap: i64) {
        let (least, most) = (self.range_within(terms, a, 2).0, self.range_within(terms, b, 2).1);
        self.limit(terms, a, (i64::MIN, most - gap));
        self.limit(terms, b, (least + gap, i64::MAX));
    }

    pub fn range(&mut self, terms: &Terms, term: Term) -> Range {
        self.range_within(terms, term, DEPTH)
    }

    /// The condition, or its truth where that is known.
    pub fn simplify(&mut self, terms: &Terms, condition: Term) -> Term {
        match self.range(terms, condition) {
            (low, high) if low == high => Term::of(low != 0),
            _ => condition,
        }
    }

    fn range_within(&mut self, terms: &Terms, term: Term, depth: u32) -> Range {
        const MOST_OPERANDS: usize = 16;
        let known = self.known(terms, term);
        let Some(depth) = depth.checked_sub(1).filter(|_| known.0 < known.1) else { return known };
        let mut range = |operand: Term| self.range_within(terms, operand, depth);
        let derived = match *terms.op(term) {
            Op::Not(inner) => {
                let (low, high) = range(inner);
                (1 - high, 1 - low)
            }
            Op::And(ref all) if all.len() <= MOST_OPERANDS => all
                .iter()
                .map(|part| range(*part))
                .fold((1, 1), |a, b| (a.0.min(b.0), a.1.min(b.1))),
            Op::Or(ref all) if all.len() <= MOST_OPERANDS => all
                .iter()
                .map(|part| range(*part))
                .fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1))),
            Op::Less(a, b) => {
                let (a, b) = (range(a), range(b));
                ((a.1 < b.0).into(), (a.0 < b.1).into())
            }
            Op::Equal(a, b) => {
                let (a, b) = (range(a), range(b));
                ((a == b && a.0 == a.1).into(), (a.0 <= b.1 && b.0 <= a.1).into())
            }
            ref op @ Op::Subtract(a, b) => {
                let (low, high) = span(op, range(a), range(b));
                // A guard that `b ≤ a` is usually there for the sake of `a - b`.
                let is_ordered = terms
                    .find(&Op::Less(a, b))
                    .is_some_and(|less| self.known(terms, less) == (0, 0))
                    || terms
                        .find(&Op::Less(b, a))
                        .is_some_and(|less| self.known(terms, less) == (1, 1));
                (if is_ordered { low.max(0) } else { low }, high)
            }
            ref op @ (Op::Add(a, b)
            | Op::Multiply(a, b)
            | Op::Quotient(a, b)
            | Op::Remainder(a, b)) => span(op, range(a), range(b)),
            Op::If(condition, then, otherwise) => {
                let (least, most) = range(condition);
                let branches = [(true, then, most == 1), (false, otherwise, least == 0)];
                branches.into_iter().filter(|(.., is_open)| *is_open).fold(
                    (i64::MAX, i64::MIN),
                    |hull, (truth, branch, _)| {
                        let mark = self.mark();
                        if depth + 2 >= DEPTH {
                            self.assume(terms, condition, truth);
                        }
                        let (low, high) = self.range_within(terms, branch, depth);
                        self.retract(mark);
                        (hull.0.min(low), hull.1.max(high))
                    },
                )
            }
            _ => known,
        };
        let both = (known.0.max(derived.0), known.1.min(derived.1));
        if both.0 <= both.1 { both } else { known }
    }
}
