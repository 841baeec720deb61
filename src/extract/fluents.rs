//! State predicates as formulas over labels, where the labels alone say when they change.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::logic::{Valuer, fixed};
use super::rules::Rules;
use crate::ground::{Op, Term};
use crate::lts::{Actions, Atom, Formula};

impl Rules {
    /// One of the predicates that were grounded with the machine, as a formula over fluents.
    pub fn fluents(&mut self, predicate: usize) -> Option<Formula> {
        self.formula(self.predicates[predicate]?)
    }

    fn formula(&mut self, term: Term) -> Option<Formula> {
        let op = self.terms.op(term).clone();
        if let Op::Const(_, value) = op {
            return Some(Formula::Constant(value != 0));
        }
        self.fluent(term).map(Formula::Atom).or_else(|| {
            let mut parts = op.operands().into_iter().map(|part| self.formula(part));
            match op {
                Op::Not(_) => Some(!parts.next()??),
                Op::And(_) => parts.collect::<Option<_>>().map(Formula::And),
                Op::Or(_) => parts.collect::<Option<_>>().map(Formula::Or),
                _ => None,
            }
        })
    }

    fn fluent(&mut self, term: Term) -> Option<Atom> {
        // For each label, the truth before and after each event, where that is known.
        let mut changes = BTreeMap::<_, Vec<_>>::new();
        let terms = &mut self.terms;
        for event in
            self.events.iter().filter(|it| it.checks.iter().all(|it| it.term != Term::FALSE))
        {
            let mut facts: FxHashMap<_, _> =
                event.guards.iter().filter_map(|it| fixed(terms, it.term)).collect();
            let updates =
                event.updates.iter().map(|it| (self.slots[it.slot.index()].term, it.term));
            let after = terms.substitute(term, &mut updates.collect());
            let [before, after] = [term, after].map(|term| terms.substitute(term, &mut facts));
            changes.entry(&event.label).or_default().push((before, after));
        }
        let (mut initiating, mut terminating) = (Actions::default(), Actions::default());
        for (label, changes) in
            changes.into_iter().filter(|(_, all)| all.iter().any(|(a, b)| a != b))
        {
            match changes.iter().map(|(_, after)| *after).all_equal_value().ok()? {
                Term::TRUE => initiating.exact.insert(label.clone()),
                Term::FALSE => terminating.exact.insert(label.clone()),
                _ => return None,
            };
        }
        let mut valuer = Valuer::new(&self.terms, self.slots.len());
        valuer.load(self.start.iter().flatten().copied().enumerate());
        Some(Atom::Fluent {
            initiating,
            terminating,
            initially: self.start.is_some() && valuer.holds(term),
        })
    }
}
