//! The states and steps of one process, found without looking at any other.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use super::logic::Valuer;
use super::network::Role;
use super::partition::{Duty, Share};
use super::reach::{LARGEST_IDLE_MONITOR, Reach};
use super::rules::{Cause, Conjunct, Rules};
use crate::ground::Term;
use crate::lts::{ERROR, StateId};

const MOST_STATES: usize = 5_000;
const MOST_ENTRIES: usize = 1_000_000;

/// The targets of a signal, sorted. It is absent where another process is sure to refuse.
pub(super) type Entry = Option<SmallVec<[StateId; 2]>>;

/// The values of the share's slots. The state before `initialise` has none.
pub(super) type Values = Option<Vec<i32>>;

pub(super) struct Local {
    /// Sorted, so that they do not depend on the start.
    pub states: Vec<Values>,
    pub start: usize,
    /// For each state, an entry for each signal.
    pub rows: Vec<Vec<Entry>>,
    /// The events that can never happen.
    pub dead: Vec<usize>,
}

/// One event as a process sees it.
pub(super) struct Seen {
    pub event: usize,
    pub is_start: bool,
    /// The guards that other processes hold, and this one can read.
    pub context: Vec<Term>,
    pub duty: Duty,
}

impl Share {
    pub fn seen(&self, rules: &Rules, index: usize) -> Seen {
        let (event, duty) =
            (&rules.events[index], self.duties.get(&index).cloned().unwrap_or_default());
        // A monitor that relied on the coordination would have nothing left to check, and two
        // coordinators must not rely on each other.
        let is_trusted = |guard: &&Conjunct| match self.role {
            Role::Variable => true,
            Role::Coordinator => guard.reads.len() > 1 || !guard.is_instance,
            Role::Monitor => guard.reads.len() == 1 && !guard.is_instance,
        };
        let context =
            event.guards.iter().filter(|guard| self.covers(&guard.reads)).filter(is_trusted);
        let context = context.map(|guard| guard.term).filter(|term| !duty.guards.contains(term));
        Seen {
            event: index,
            is_start: event.cause == Cause::Start,
            context: context.collect(),
            duty,
        }
    }

    pub fn project(&self, state: &[i32]) -> Vec<i32> {
        self.slots.iter().map(|slot| state[slot.index()]).collect()
    }

    /// Gives nothing if there are too many states, or the valuers' work passes `most_work`. With `reach`, only its states are kept.
    pub fn explore(
        &self,
        rules: &Rules,
        reach: Option<&Reach>,
        [before, after]: &mut [Valuer; 2],
        most_work: u64,
    ) -> Option<Local> {
        let seen = |events: &[usize]| events.iter().map(|it| self.seen(rules, *it)).collect_vec();
        let signals =
            self.signals.iter().map(|(signal, events)| (signal, seen(events))).collect_vec();
        let is_whole = self.role == Role::Monitor
            && rules.size(self.slots.iter().copied()) <= LARGEST_IDLE_MONITOR;
        let reached: Option<FxHashSet<_>> = (reach.filter(|_| !is_whole))
            .map(|reach| reach.states.iter().map(|state| self.project(state)).collect());
        let mut states = IndexSet::<Values, FxBuildHasher>::default();
        states.insert(rules.start.as_ref().map(|start| self.project(start)));
        let (mut rows, mut live) = (Vec::new(), FxHashSet::default());
        let (positions, events) = (self.slots.iter().map(|slot| slot.index()), self.duties.len());
        while let Some(state) = states.get_index(rows.len()).cloned() {
            if states.len() > MOST_STATES
                || states.len() * events.max(signals.len()) > MOST_ENTRIES
                || before.work() + after.work() > most_work
            {
                return None;
            }
            before.load(positions.clone().zip(state.iter().flatten().copied()));
            let mut row = Vec::with_capacity(signals.len());
            for (signal, events) in &signals {
                let mut entry: Entry = None;
                let all_hold = |terms: &[Term]| terms.iter().all(|term| before.holds(*term));
                for seen in events
                    .iter()
                    .filter(|it| it.is_start == state.is_none() && all_hold(&it.context))
                {
                    if !all_hold(&seen.duty.guards) {
                        entry.get_or_insert_default();
                        continue;
                    }
                    let mut target = state.clone().unwrap_or_else(|| vec![0; self.slots.len()]);
                    let is_sound = all_hold(&seen.duty.checks)
                        && seen.duty.updates.iter().all(|(position, term)| {
                            target[*position] = before.value(*term);
                            rules.fits(self.slots[*position], target[*position])
                        });
                    let is_valid = is_sound && {
                        after.load(positions.clone().zip(target.iter().copied()));
                        self.invariants.iter().all(|invariant| after.holds(*invariant))
                    };
                    let is_state =
                        is_valid && reached.as_ref().is_none_or(|all| all.contains(&target));
                    // What is left of a step that no run takes is only the reason why it would be wrong.
                    let is_harmless = reach.is_some_and(|it| !it.erring.contains(&signal.label));
                    if !is_state && is_harmless && (is_valid || !is_sound) {
                        continue;
                    }
                    live.insert(seen.event);
                    let target = if is_state {
                        states.insert_full(Some(target)).0 as StateId
                    } else {
                        ERROR
                    };
                    entry.get_or_insert_default().push(target);
                }
                row.push(entry);
            }
            rows.push(row);
        }
        let events = self.signals.iter().flat_map(|(_, events)| events).copied();
        let dead = events.filter(|event| !live.contains(event)).collect();
        let order = (0..states.len()).sorted_by_key(|state| &states[*state]).collect_vec();
        let mut numbers = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(old, new)| numbers[*old] = new);
        let local = Local {
            states: order.iter().map(|old| states[*old].clone()).collect(),
            start: numbers[0] as usize,
            rows: order.iter().map(|old| renumbered(&rows[*old], &numbers)).collect(),
            dead,
        };
        Some(local)
    }
}

pub(super) fn renumbered(row: &[Entry], numbers: &[StateId]) -> Vec<Entry> {
    let number = |target: &StateId| numbers.get(*target as usize).copied().unwrap_or(ERROR);
    let entry = |entry: &Entry| Some(entry.as_ref()?.iter().map(number).sorted().dedup().collect());
    row.iter().map(entry).collect()
}
