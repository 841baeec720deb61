//! Unties components by passing values: an event becomes one for each value of what it reads from
//! elsewhere, with a guard that the owner of that value can decide alone.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::logic::{reads, weight};
use super::partition::cells;
use super::rules::{Conjunct, Event, Rules};
use crate::ground::Term;
use crate::source::Span;

const MOST_VALUES: usize = 32;
const MOST_CASES_OF_ONE: usize = 128;
const MOST_CASES: usize = 4_000;

/// The most that all the cases, and the search for what to split them on, may weigh.
const HEAVIEST: u64 = 500_000;

struct Budget {
    cases: usize,
    weight: u64,
}

/// A conjunct that reads no more combinations than this is left to a coordinating process.
const LARGEST_COORDINATED: f64 = 100.0;

impl Rules {
    /// Says whether any event was split. The new guards are placed at `span`.
    pub fn pass_values(&mut self, span: Span) -> bool {
        let (cells, events) = (cells(self), std::mem::take(&mut self.events));
        let (mut budget, mut has_split) = (Budget { cases: MOST_CASES, weight: HEAVIEST }, false);
        for event in events {
            let cases = self.cases(&cells, &event, span, &mut budget);
            has_split |= cases.as_ref().is_some_and(|cases| cases[..] != [event.clone()]);
            self.events.extend(cases.unwrap_or_else(|| vec![event]));
        }
        has_split
    }

    fn cases(
        &mut self,
        cells: &[usize],
        event: &Event,
        span: Span,
        budget: &mut Budget,
    ) -> Option<Vec<Event>> {
        let (mut pending, mut cases) = (vec![(event.clone(), Vec::new())], Vec::new());
        while let Some((mut event, assumed)) = pending.pop() {
            let own = self.charge(event.terms(), budget)?;
            let Some((term, values)) = self.foreign_value(cells, &event, budget) else {
                event.guards.extend(assumed);
                cases.extend(self.simplified(&event, &mut FxHashMap::default()));
                continue;
            };
            budget.cases = budget.cases.checked_sub(values.len())?;
            budget.weight = budget.weight.checked_sub(own * values.len() as u64)?;
            for value in values.into_iter().rev() {
                let value = self.terms.constant(self.terms.kind(term), value);
                let has_value = self.terms.equal(term, value);
                let guard = Conjunct::new(&self.terms, has_value, span);
                let assumed = assumed.iter().cloned().chain([guard]).collect_vec();
                let case = self.simplified(&event, &mut FxHashMap::from_iter([(term, value)]));
                pending.extend(case.map(|case| (case, assumed)));
            }
            (pending.len() + cases.len() <= MOST_CASES_OF_ONE).then_some(())?;
        }
        Some(cases)
    }

    fn charge(&self, terms: impl IntoIterator<Item = Term>, budget: &mut Budget) -> Option<u64> {
        let weight = weight(&self.terms, terms, budget.weight);
        budget.weight -= weight.unwrap_or(budget.weight);
        weight
    }

    fn foreign_value(
        &self,
        cells: &[usize],
        event: &Event,
        budget: &mut Budget,
    ) -> Option<(Term, Vec<i32>)> {
        let updates = event.updates.iter().map(|update| (update.term, update.slot));
        let conjuncts = event.guards.iter().chain(&event.checks);
        let wide = conjuncts.filter(|it| self.size(it.reads.iter().copied()) > LARGEST_COORDINATED);
        let wide = wide.filter_map(|it| Some((it.term, *it.reads.last()?)));
        updates
            .chain(wide)
            .find_map(|(term, home)| self.foreign_part(cells, term, cells[home.index()], budget))
    }

    /// The first largest part of a term that reads one cell other than `home`, with its values.
    fn foreign_part(
        &self,
        cells: &[usize],
        term: Term,
        home: usize,
        budget: &mut Budget,
    ) -> Option<(Term, Vec<i32>)> {
        self.charge([term], budget)?;
        let read = reads(&self.terms, term).into_iter().map(|slot| cells[slot.index()]);
        let read = read.unique().collect_vec();
        if read.iter().all(|cell| *cell == home) {
            return None;
        }
        match self.terms.values(term, MOST_VALUES) {
            Some(values) if read.len() == 1 => Some((term, values)),
            _ => {
                let is_foreign = |part: &Term| {
                    reads(&self.terms, *part).iter().any(|slot| cells[slot.index()] != home)
                };
                let part = self.terms.op(term).operands().into_iter().find(is_foreign)?;
                self.foreign_part(cells, part, home, budget)
            }
        }
    }
}
