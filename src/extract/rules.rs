//! A grounded machine as events whose conjuncts can be read in any order, and so by different
//! processes.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use ustr::Ustr;

use super::logic::{conjuncts, fixed, may_hold, reads, weight};
use crate::eval::{Instance, System};
use crate::ground::{Argument, Breach, Clause, Grounded, Slot, SlotId, Term, Terms, Transition};
use crate::lts::{Label, LabelId, Labels, Outcome, Steps, TransitionSystem};
use crate::source::Span;

/// A fault is read along with a later guard only if together they have this many states.
const MOST_WIDENED: f64 = 64.0;
const MOST_TERMS: usize = 300_000;
const MOST_EVENTS: usize = 20_000;
const TOO_HEAVY: &str = "its actions are too large when written out for each argument";

#[derive(Clone)]
pub struct Rules {
    pub terms: Terms,
    pub(super) slots: Vec<Slot>,
    /// Absent where `initialise` events lead to the starts.
    pub(super) start: Option<Vec<i32>>,
    pub(super) events: Vec<Event>,
    /// A step to a state that breaks one leads to ERROR.
    pub(super) invariants: Vec<Conjunct>,
    /// The invariants that were left out because they hold in every reachable state.
    pub(super) proved: Vec<Conjunct>,
    /// The state predicates that were asked for, where they are always defined.
    pub(super) predicates: Vec<Option<Term>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Start,
    /// By position in the machine.
    Action(usize),
    Cut,
    Finish,
    /// No step, but the condition under which a variable outgrows its slots.
    Overflow(Ustr),
}

/// It can happen where all guards hold. It then leads to ERROR unless all checks hold too.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Event {
    pub cause: Cause,
    pub label: Label,
    pub guards: Vec<Conjunct>,
    pub checks: Vec<Conjunct>,
    pub updates: Vec<Update>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Conjunct {
    pub term: Term,
    pub reads: Rc<[SlotId]>,
    pub span: Span,
    /// Whether it is one instance of a quantifier.
    pub is_instance: bool,
    /// The invariant or routine that it belongs to.
    pub name: Option<Ustr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Update {
    pub slot: SlotId,
    pub term: Term,
    pub reads: Rc<[SlotId]>,
}

impl Conjunct {
    pub fn new(terms: &Terms, term: Term, span: Span) -> Self {
        Self { term, reads: reads(terms, term).into(), span, is_instance: false, name: None }
    }

    pub fn with(&self, terms: &Terms, term: Term) -> Self {
        match term == self.term {
            true => self.clone(),
            false => Self { term, reads: reads(terms, term).into(), ..self.clone() },
        }
    }

    fn of(terms: &Terms, clause: &Clause) -> Self {
        let name = if let Breach::Fault(fault) = clause.otherwise { fault.name } else { None };
        let is_instance = !clause.instance.is_empty();
        Self { is_instance, name, ..Self::new(terms, clause.holds, clause.span) }
    }

    fn rewritten(&self, terms: &mut Terms, replaced: &mut FxHashMap<Term, Term>) -> Vec<Self> {
        let term = terms.substitute(self.term, replaced);
        conjuncts(terms, term).into_iter().map(|part| self.with(terms, part)).collect()
    }
}

impl Event {
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        let conjuncts = self.guards.iter().chain(&self.checks).map(|it| it.term);
        conjuncts.chain(self.updates.iter().map(|it| it.term))
    }

    fn new(cause: Cause, label: Label, guards: Vec<Conjunct>) -> Self {
        Self { cause, label, guards, checks: Vec::new(), updates: Vec::new() }
    }

    fn marking(cause: Cause, label: LabelId, guards: Vec<Conjunct>) -> Self {
        Self::new(cause, Label::parse(Labels::RESERVED[label.index()]), guards)
    }
}

impl Rules {
    /// The error says why the machine has no such form, or none that weighs at most `heaviest`.
    pub fn new(system: &System, grounded: Grounded, heaviest: u64) -> Result<Rules, String> {
        let Grounded { terms, layout, invariants, transitions, predicates, .. } = &grounded;
        let clauses = transitions.iter().flat_map(|it| it.clauses.iter().chain(&it.after));
        let updates = transitions.iter().flat_map(|it| &it.updates).map(|(_, term)| *term);
        let roots = clauses.chain(invariants).map(|clause| clause.holds).chain(updates);
        if terms.count() > MOST_TERMS
            || transitions.len() > MOST_EVENTS
            || weight(terms, roots, heaviest).is_none()
        {
            return Err(TOO_HEAVY.into());
        }
        if invariants.iter().any(|clause| !matches!(clause.otherwise, Breach::Fault(_))) {
            return Err("an invariant cannot be written out".into());
        }
        let mut rules = Rules {
            terms: terms.clone(),
            slots: layout.slots.values().cloned().collect(),
            start: None,
            events: Vec::new(),
            invariants: invariants.iter().map(|clause| Conjunct::of(terms, clause)).collect(),
            proved: Vec::new(),
            predicates: predicates
                .iter()
                .map(|it| it.clauses.is_empty().then_some(it.holds))
                .collect(),
        };
        let span = system.instance.model().span;
        rules.add_starts(system, &grounded)?;
        transitions.iter().for_each(|it| rules.add_transition(&system.instance, it));
        rules.add_marks(&grounded, span);
        rules.weight(heaviest).ok_or(TOO_HEAVY)?;
        rules.simplify(FxHashMap::default());
        rules.drop_impossible();
        rules.fix_constants();
        Ok(rules)
    }

    /// What one pass over all the terms costs, unless that is more than `most`.
    pub(super) fn weight(&self, most: u64) -> Option<u64> {
        let invariants = self.invariants.iter().map(|it| it.term);
        weight(&self.terms, self.events.iter().flat_map(Event::terms).chain(invariants), most)
    }

    fn add_starts(&mut self, system: &System, grounded: &Grounded) -> Result<(), String> {
        let (mut steps, mut states) = (Steps::default(), Vec::new());
        system.start(&mut steps);
        for (step, state) in steps.iter(system.width()) {
            let (valuation, values) = system.decode(state);
            let chosen = system.instance.chosen_constants(valuation).map(|(_, it)| it.clone());
            let state = grounded.layout.encode(&self.terms, &chosen.chain(values).collect_vec());
            states.push((step.label, state.ok_or("a start cannot be written out")?));
        }
        for incident in &steps.incidents {
            let mut event = Event::new(Cause::Start, system.labels().get(incident.label), vec![]);
            event.checks.push(Conjunct::new(
                &self.terms,
                Term::FALSE,
                system.instance.model().span,
            ));
            match &incident.outcome {
                Outcome::Fault(_) => self.events.push(event),
                Outcome::Undecided(reason) => return Err(reason.message.clone()),
                Outcome::Cut => {}
            }
        }
        if states.len() == 1 && self.events.is_empty() {
            self.start = states.pop().map(|(_, state)| state);
        }
        for (label, state) in states {
            let updates = self.slots.iter().zip(state).enumerate().map(|(index, (slot, value))| {
                let term = self.terms.constant(slot.kind, value);
                Update { slot: SlotId::new(index), term, reads: [].into() }
            });
            let event = Event::new(Cause::Start, system.labels().get(label), Vec::new());
            self.events.push(Event { updates: updates.collect(), ..event });
        }
        Ok(())
    }

    /// A guard may block on its own only where every earlier clause is defined. So an earlier
    /// fault either weakens it, or becomes an event of its own.
    fn add_transition(&mut self, instance: &Instance, transition: &Transition) {
        let Transition { action, arguments, clauses, results, updates, after, .. } = transition;
        let arguments = arguments.iter().filter_map(|argument| match argument {
            Argument::Value(value) => Some(value),
            Argument::Input(_) => None,
        });
        let short = instance.labeller.action(*action, arguments);
        let full = instance.labeller.extended(short.clone(), results);
        let mut event = Event::new(Cause::Action(*action), short, Vec::new());
        let mut earlier = Vec::new();
        for (position, clause) in
            clauses.iter().map(Some).chain([None]).chain(after.iter().map(Some)).enumerate()
        {
            let Some(clause) = clause else {
                if position == clauses.len() && event.label != full {
                    self.part_with_faults(&mut event);
                    event.label = full.clone();
                }
                continue;
            };
            let conjunct = Conjunct::of(&self.terms, clause);
            let mut failing = |cause| {
                let fails = self.terms.not(clause.holds);
                let guards = earlier.iter().cloned().chain([conjunct.with(&self.terms, fails)]);
                self.events.push(Event::marking(cause, LabelId::BEYOND_BOUND, guards.collect()));
            };
            match clause.otherwise {
                Breach::Fault(_) => event.checks.push(conjunct.clone()),
                Breach::Overflow(name) => failing(Cause::Overflow(name)),
                Breach::Cut => {
                    failing(Cause::Cut);
                    self.add_guard(&mut event, &conjunct);
                }
                Breach::Disabled => self.add_guard(&mut event, &conjunct),
            }
            earlier.push(conjunct);
        }
        let update = |&(slot, term)| Update { slot, term, reads: reads(&self.terms, term).into() };
        event.updates = updates.iter().map(update).collect();
        self.events.push(event);
    }

    fn add_guard(&mut self, event: &mut Event, guard: &Conjunct) {
        let read = event.checks.iter().chain([guard]).flat_map(|it| it.reads.iter().copied());
        let size = self.size(read.unique());
        if guard.term == Term::FALSE || size > MOST_WIDENED {
            self.part_with_faults(event);
        }
        let is_defined = self.terms.and(event.checks.iter().map(|check| check.term));
        let weakened = self.terms.implies(is_defined, guard.term);
        event.guards.push(guard.with(&self.terms, weakened));
    }

    fn part_with_faults(&mut self, event: &mut Event) {
        let checks = std::mem::take(&mut event.checks);
        for check in &checks {
            let (mut faulty, fails) = (event.clone(), self.terms.not(check.term));
            faulty.guards.push(check.with(&self.terms, fails));
            faulty.checks.push(check.with(&self.terms, Term::FALSE));
            self.events.push(faulty);
        }
        event.guards.extend(checks);
    }

    fn add_marks(&mut self, grounded: &Grounded, span: Span) {
        let finished = vec![Conjunct::new(&self.terms, grounded.finished, span)];
        let mut stuck = vec![Conjunct::new(&self.terms, grounded.may_be_cut, span)];
        let steps = self.events.iter().filter(|event| matches!(event.cause, Cause::Action(_)));
        for event in steps.filter(|_| grounded.may_be_cut != Term::FALSE) {
            let enabled = self.terms.and(event.guards.iter().map(|guard| guard.term));
            let disabled = self.terms.not(enabled);
            stuck.push(Conjunct::new(&self.terms, disabled, span));
        }
        self.events.push(Event::marking(Cause::Cut, LabelId::BEYOND_BOUND, stuck));
        self.events.push(Event::marking(Cause::Finish, LabelId::FINISHED, finished));
    }

    /// Makes some replacements everywhere, and splits what is left into conjuncts.
    pub(super) fn simplify(&mut self, mut replaced: FxHashMap<Term, Term>) {
        let events = std::mem::take(&mut self.events).into_iter();
        self.events =
            events.filter_map(|it| self.simplified(&it, &mut replaced)).unique().collect();
        let invariants = self.invariants.iter();
        let parts = invariants.flat_map(|it| it.rewritten(&mut self.terms, &mut replaced));
        self.invariants = parts.unique_by(|it| it.term).collect();
        for predicate in self.predicates.iter_mut().flatten() {
            *predicate = self.terms.substitute(*predicate, &mut replaced);
        }
    }

    /// Also puts to use what the guards fix. Gives nothing if the event can never happen.
    pub(super) fn simplified(
        &mut self,
        event: &Event,
        replaced: &mut FxHashMap<Term, Term>,
    ) -> Option<Event> {
        let terms = &mut self.terms;
        let guards = event.guards.iter().flat_map(|it| it.rewritten(terms, replaced)).collect_vec();
        let mut facts: FxHashMap<_, _> =
            guards.iter().filter_map(|it| fixed(terms, it.term)).collect();
        let mut kept = Vec::new();
        for guard in guards {
            match fixed(terms, guard.term) {
                Some((slot, value)) if facts.get(&slot) == Some(&value) => kept.push(guard),
                _ => kept.extend(guard.rewritten(terms, &mut facts)),
            }
        }
        if kept.iter().any(|guard| guard.term == Term::FALSE) {
            return None;
        }
        let checks = event.checks.iter().flat_map(|it| it.rewritten(terms, replaced)).collect_vec();
        let checks = checks.iter().flat_map(|it| it.rewritten(terms, &mut facts));
        let mut checks = checks.unique_by(|it| it.term).collect_vec();
        let mut updates = Vec::new();
        for Update { slot, term, .. } in &event.updates {
            let [old, new] = [self.slots[slot.index()].term, *term].map(|term| {
                let term = terms.substitute(term, replaced);
                terms.substitute(term, &mut facts)
            });
            if old != new {
                updates.push(Update { slot: *slot, term: new, reads: reads(terms, new).into() });
            }
        }
        if let Some(certain) = checks.iter().find(|check| check.term == Term::FALSE) {
            (checks, updates) = (vec![certain.clone()], Vec::new());
        }
        let guards = kept.into_iter().unique_by(|it| it.term).collect();
        Some(Event { cause: event.cause, label: event.label.clone(), guards, checks, updates })
    }

    /// Drops the cuts, overflows and faults whose conditions contradict themselves or the invariants.
    fn drop_impossible(&mut self) {
        const FOR_EACH: usize = 20_000;
        let (terms, mut total) = (&mut self.terms, 20 * FOR_EACH);
        self.events.retain(|event| {
            let is_faulty = event.checks.iter().any(|check| check.term == Term::FALSE);
            if total == 0
                || matches!((event.cause, is_faulty), (Cause::Start, _) | (Cause::Action(_), false))
            {
                return true;
            }
            let read = event.guards.iter().flat_map(|guard| guard.reads.iter()).collect_vec();
            let near =
                self.invariants.iter().filter(|it| it.reads.iter().any(|it| read.contains(&it)));
            let condition = terms.and(event.guards.iter().rev().chain(near).map(|it| it.term));
            let mut budget = FOR_EACH;
            let is_possible = may_hold(terms, condition, &mut budget);
            total = total.saturating_sub(FOR_EACH - budget);
            is_possible
        });
    }

    /// Narrows a slot that nothing changes to its one value.
    pub(super) fn fix_constants(&mut self) {
        let mut seen = vec![None; self.slots.len()];
        let mut note = |slot: usize, value: Option<i32>| {
            seen[slot] = Some(value.filter(|_| seen[slot].is_none_or(|old| old == value)));
        };
        self.start.iter().flatten().enumerate().for_each(|(slot, value)| note(slot, Some(*value)));
        for update in self.events.iter().flat_map(|event| &event.updates) {
            note(update.slot.index(), self.terms.as_constant(update.term));
        }
        for (slot, only) in self.slots.iter_mut().zip(seen) {
            only.flatten().into_iter().for_each(|only| (slot.low, slot.high) = (only, only));
        }
        let constants = self.slots.iter().filter(|slot| slot.low == slot.high);
        let replaced =
            constants.map(|it| (it.term, self.terms.constant(it.kind, it.low))).collect();
        self.simplify(replaced);
        for event in &mut self.events {
            event
                .updates
                .retain(|it| self.slots[it.slot.index()].low < self.slots[it.slot.index()].high);
        }
    }

    pub(super) fn fits(&self, slot: SlotId, value: i32) -> bool {
        let slot = &self.slots[slot.index()];
        (slot.low..=slot.high).contains(&value) && self.terms.can_be(slot.term, value)
    }

    /// How many combinations of values the ranges of some slots have.
    pub(super) fn size(&self, slots: impl IntoIterator<Item = SlotId>) -> f64 {
        let width = |slot: &Slot| f64::from(slot.high) - f64::from(slot.low) + 1.0;
        slots.into_iter().map(|slot| width(&self.slots[slot.index()])).product()
    }

    /// Whether some state may lose a step to a bound.
    pub fn has_cuts(&self) -> bool {
        self.events.iter().any(|event| event.cause == Cause::Cut)
    }
}
