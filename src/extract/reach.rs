//! The reachable states of a machine that is small enough, and what they show to be idle.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use ustr::Ustr;

use super::logic::Valuer;
use super::partition::Dataflow;
use super::rules::{Cause, Event, Rules};
use crate::ground::{SlotId, Term};
use crate::lts::{Counts, Label};

/// An invariant that always holds keeps its monitor if that reads no more combinations than this.
pub(super) const LARGEST_IDLE_MONITOR: f64 = 400.0;

/// Looking for redundant guards evaluates each of them in each state, this many times at most.
const MOST_GUARD_TESTS: usize = 10_000_000;

type State = Box<[i32]>;

pub struct Reach {
    pub(super) states: IndexSet<State, FxBuildHasher>,
    /// The targets of steps that break an invariant.
    broken: FxHashSet<State>,
    /// The labels that lead to ERROR from some state.
    pub(super) erring: FxHashSet<Label>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreached {
    TooLarge,
    /// This variable does outgrow its slots.
    Overflow(Ustr),
}

impl Rules {
    /// The state after an enabled event, unless it fails a check or leaves a range.
    fn target(&self, valuer: &Valuer, event: &Event, state: &[i32]) -> Option<State> {
        event.checks.iter().all(|check| valuer.holds(check.term)).then_some(())?;
        let mut target: State = state.into();
        for update in &event.updates {
            target[update.slot.index()] =
                Some(valuer.value(update.term)).filter(|value| self.fits(update.slot, *value))?;
        }
        Some(target)
    }

    /// Spends at most about `budget` operations. The search is depth first, which soon finds out
    /// a variable that keeps growing.
    pub fn reach(&self, budget: u64) -> Result<Reach, Unreached> {
        let mut found = Reach {
            states: IndexSet::default(),
            broken: FxHashSet::default(),
            erring: FxHashSet::default(),
            counts: Counts::default(),
        };
        let [mut before, mut after] = [(); 2].map(|()| Valuer::new(&self.terms, self.slots.len()));
        let lowest: State = self.slots.iter().map(|slot| slot.low).collect();
        for event in self.events.iter().filter(|event| event.cause == Cause::Start) {
            match self.target(&before, event, &lowest) {
                Some(state) => found.states.insert(state),
                None => found.erring.insert(event.label.clone()),
            };
        }
        found.states.extend(self.start.as_deref().map(State::from));
        let (mut pending, mut stored) = ((0..found.states.len()).collect_vec(), 0);
        while let Some(source) = pending.pop() {
            if before.work() + after.work() + stored > budget {
                return Err(Unreached::TooLarge);
            }
            let (state, mut steps) = (found.states[source].clone(), Vec::new());
            before.load(state.iter().copied().enumerate());
            for event in self.events.iter().filter(|event| is_enabled(&before, event)) {
                match event.cause {
                    Cause::Overflow(name) => return Err(Unreached::Overflow(name)),
                    Cause::Action(_) => stored += 4 + state.len() as u64 / 4,
                    _ => continue,
                }
                let target = self.target(&before, event, &state).and_then(|target| {
                    found.states.get_index_of(&target).or_else(|| {
                        stored += 40 + 2 * state.len() as u64;
                        after.load(target.iter().copied().enumerate());
                        if !self.invariants.iter().all(|invariant| after.holds(invariant.term)) {
                            found.broken.insert(target);
                            return None;
                        }
                        pending.push(found.states.len());
                        Some(found.states.insert_full(target).0)
                    })
                });
                found.erring.extend(target.is_none().then(|| event.label.clone()));
                steps.push((target, &event.label));
            }
            for (target, _) in steps.into_iter().sorted_unstable().dedup() {
                found.counts.transitions += 1;
                found.counts.error_transitions += u64::from(target.is_none());
            }
        }
        found.counts.states = found.states.len();
        Ok(found)
    }

    /// Leaves out the events, checks, guards and values that no reachable state needs.
    pub fn prune(&mut self, reach: &Reach) {
        let mut valuer = Valuer::new(&self.terms, self.slots.len());
        let wide = |event: &Event| event.guards.iter().any(|guard| guard.reads.len() > 1);
        let guards: usize =
            self.events.iter().filter(|it| wide(it)).map(|it| it.guards.len()).sum();
        let tests_guards = guards * reach.states.len() <= MOST_GUARD_TESTS;
        let mut usages = self.events.iter().map(|_| Usage::default()).collect_vec();
        for state in &reach.states {
            valuer.load(state.iter().copied().enumerate());
            for (event, usage) in self.events.iter().zip(&mut usages) {
                usage.note(&valuer, event, tests_guards && wide(event));
            }
        }
        let mut broken = FxHashSet::default();
        for state in &reach.broken {
            valuer.load(state.iter().copied().enumerate());
            broken.extend(self.invariants.iter().map(|it| it.term).filter(|it| !valuer.holds(*it)));
        }
        let events = std::mem::take(&mut self.events).into_iter().zip(usages);
        self.events =
            events.filter_map(|(event, usage)| usage.applied(event, tests_guards)).collect();
        self.narrow(reach);
        let flow = Dataflow::new(self, false);
        let is_large = |reads: &[SlotId]| self.size(flow.closure(reads)) > LARGEST_IDLE_MONITOR;
        let invariants = self.invariants.iter().cloned();
        let (proved, kept): (Vec<_>, _) =
            invariants.partition(|it| !broken.contains(&it.term) && is_large(&it.reads));
        self.invariants = kept;
        self.proved.extend(proved);
        self.fix_constants();
    }

    fn narrow(&mut self, reach: &Reach) {
        // A step that leaves a range is a fault, which a slot with one value could no longer show.
        let erring = self.events.iter().filter(|event| reach.erring.contains(&event.label));
        let at_risk: FxHashSet<_> =
            erring.flat_map(|it| &it.updates).map(|it| it.slot.index()).collect();
        let mut replaced = FxHashMap::default();
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let values = reach.states.iter().chain(&reach.broken).map(|state| state[index]);
            match values.minmax().into_option() {
                Some((low, high)) if low < high || !at_risk.contains(&index) => {
                    (slot.low, slot.high) = (low, high);
                    replaced.extend(
                        (low == high).then(|| (slot.term, self.terms.constant(slot.kind, low))),
                    );
                }
                _ => {}
            }
        }
        for event in &mut self.events {
            event.updates.retain(|it| !replaced.contains_key(&self.slots[it.slot.index()].term));
        }
    }
}

fn is_enabled(valuer: &Valuer, event: &Event) -> bool {
    event.cause != Cause::Start && event.guards.iter().all(|guard| valuer.holds(guard.term))
}

/// What one event does in the reachable states.
#[derive(Default)]
struct Usage {
    is_enabled: bool,
    failed: FxHashSet<Term>,
    /// Each set of guards, by position, that are false together.
    blockers: FxHashSet<Vec<usize>>,
}

impl Usage {
    fn note(&mut self, valuer: &Valuer, event: &Event, tests_guards: bool) {
        if is_enabled(valuer, event) {
            self.is_enabled = true;
            self.failed.extend(event.checks.iter().map(|it| it.term).find(|it| !valuer.holds(*it)));
        } else if tests_guards {
            self.blockers
                .insert(event.guards.iter().positions(|it| !valuer.holds(it.term)).collect());
        }
    }

    fn applied(self, mut event: Event, tests_guards: bool) -> Option<Event> {
        if event.cause == Cause::Start {
            return Some(event);
        }
        self.is_enabled.then_some(())?;
        event.checks.retain(|check| self.failed.contains(&check.term));
        let mut is_kept = vec![true; event.guards.len()];
        let wide = event.guards.iter().positions(|guard| tests_guards && guard.reads.len() > 1);
        for position in wide.sorted_by_key(|it| std::cmp::Reverse(event.guards[*it].reads.len())) {
            is_kept[position] = false;
            is_kept[position] = self.blockers.iter().any(|all| all.iter().all(|it| !is_kept[*it]));
        }
        let mut is_kept = is_kept.into_iter();
        event.guards.retain(|_| is_kept.next() == Some(true));
        Some(event)
    }
}
