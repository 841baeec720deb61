//! Expands the states of a [`System`] on one thread.
//!
//! Each action and each conjunct of the invariant is evaluated once for each combination of the
//! variables that it reads, and a conjunct only after a step that changes one of those.

mod caller;

pub use caller::{Call, Caller, Query};

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::evaluator::{Evaluator, MAX_WORK};
use super::memo::Memo;
use super::step::{Arguments, Firing};
use super::stop::{Evaluated, Stop};
use super::system::{System, pack, unpack};
use crate::lts::{Expander, FaultKind, LabelId, Move, Outcome, Steps, TransitionSystem};
use crate::model::{Condition, Expr, VarId};

const MANY_STEPS: usize = 100_000;

/// No value has this id.
const NOT_LOADED: u32 = u32::MAX;

/// Positions in a state, each with the id of its new value.
type Stores = SmallVec<[(u32, u32); 3]>;

/// The steps of one action, with labels and values interned.
#[derive(Default)]
struct Effects {
    steps: Vec<(LabelId, Result<Stores, Outcome>)>,
    /// Whether two steps share a label, so that they might be the same step.
    may_repeat: bool,
    is_sampled: bool,
}

/// A conjunct of an invariant, or the constraint.
struct Test<'s> {
    invariant: Option<(usize, &'s Condition)>,
    conjunct: &'s Expr,
    /// The positions that it reads, folded into one word.
    mask: u64,
    memo: Memo<Option<Outcome>>,
}

/// An evaluator, and the state that it stands in.
struct Cursor<'s> {
    system: &'s System,
    evaluator: Evaluator<'s>,
    loaded: Vec<u32>,
}

pub struct Stepper<'s> {
    cursor: Cursor<'s>,
    actions: Vec<Memo<Rc<Effects>>>,
    tests: Vec<Test<'s>>,
    /// The position in a state of each variable of the model.
    positions: Vec<u32>,
    labels: Vec<FxHashMap<Arguments, LabelId>>,
    firing: Firing,
    /// Shared by all actions that are disabled.
    no_effects: Rc<Effects>,
    target: Vec<u32>,
    seen: FxHashSet<(LabelId, Vec<u32>)>,
}

fn bit(position: usize) -> u64 {
    1 << (position % 64)
}

impl<'s> Stepper<'s> {
    pub fn new(system: &'s System) -> Self {
        let (model, machine) = (&**system.instance.model(), &system.machine);
        // Whatever is not a variable of the machine depends on the valuation, which comes last.
        let mut positions = vec![machine.variables.len() as u32; model.variables.len()];
        machine
            .variables
            .iter()
            .zip(0..)
            .for_each(|(variable, position)| positions[variable.index()] = position);
        let reads = |roots: Vec<&'s Expr>| {
            model
                .footprint(roots)
                .reads
                .iter()
                .map(|id| positions[id.index()] as usize)
                .unique()
                .collect_vec()
        };
        let domains = model
            .types
            .values()
            .flat_map(|named| &named.domain)
            .chain(model.records.values().flat_map(|record| &record.domain));
        let tables = machine.actions.len() + machine.invariants.len();
        let actions = machine.actions.iter().map(|action| {
            let own_domains = action.parameters.iter().flat_map(|id| &model.variables[*id].domain);
            let conditions = action.conditions().map(|condition| &condition.expr);
            Memo::new(
                reads(
                    conditions
                        .chain([&action.body])
                        .chain(own_domains)
                        .chain(domains.clone())
                        .collect(),
                ),
                tables,
            )
        });
        let conjuncts = machine.invariants.iter().enumerate().flat_map(|(index, invariant)| {
            invariant
                .expr
                .conjuncts()
                .iter()
                .map(move |conjunct| (Some((index, invariant)), conjunct))
        });
        let tests = conjuncts
            .chain(model.bounds.constraint.iter().map(|constraint| (None, constraint)))
            .map(|(invariant, conjunct)| {
                let memo = Memo::new(reads(vec![conjunct]), tables);
                Test {
                    invariant,
                    conjunct,
                    mask: memo.reads().iter().fold(0, |mask, position| mask | bit(*position)),
                    memo,
                }
            });
        Self {
            cursor: Cursor {
                system,
                evaluator: system.instance.evaluator(),
                loaded: vec![NOT_LOADED; machine.variables.len() + 1],
            },
            actions: actions.collect(),
            tests: tests.collect(),
            labels: vec![FxHashMap::default(); machine.actions.len()],
            positions,
            firing: Firing::default(),
            no_effects: Rc::default(),
            target: Vec::new(),
            seen: FxHashSet::default(),
        }
    }

    pub fn evaluator(&mut self) -> &mut Evaluator<'s> {
        &mut self.cursor.evaluator
    }

    fn expand_state(&mut self, source: u32, state: &[u32], steps: &mut Steps) {
        let (moves, incidents) = (steps.moves.len(), steps.incidents.len());
        let mut sampled = None;
        for index in 0..self.actions.len() {
            let effects = match self.actions[index].get(state) {
                Some(known) if known.steps.is_empty() && !known.is_sampled => continue,
                Some(known) => known.clone(),
                None => self.evaluate(index, state),
            };
            sampled = sampled.or(effects.is_sampled.then_some(index));
            self.take_steps(source, state, &effects, steps);
        }
        // An argument beyond the defaults might have enabled something, so this is no deadlock.
        if let Some(index) =
            sampled.filter(|_| steps.moves.len() == moves && steps.incidents.len() == incidents)
        {
            steps.push_incident(source, self.label(index, Arguments::new()), Outcome::Cut);
        }
    }

    fn take_steps(&mut self, source: u32, state: &[u32], effects: &Effects, steps: &mut Steps) {
        if effects.may_repeat {
            self.seen.clear();
        }
        for (label, effect) in &effects.steps {
            let mut report = |outcome: Outcome| {
                let mut earlier = steps
                    .incidents
                    .iter()
                    .rev()
                    .take_while(|other| other.source == source && effects.may_repeat);
                if !earlier.any(|other| other.label == *label && other.outcome == outcome) {
                    steps.push_incident(source, *label, outcome);
                }
            };
            let Ok(writes) = effect.as_ref().map_err(|outcome| report(outcome.clone())) else {
                continue;
            };
            self.target.clear();
            self.target.extend_from_slice(state);
            let mut changed = 0;
            for &(position, id) in
                writes.iter().filter(|(position, id)| state[*position as usize] != *id)
            {
                self.target[position as usize] = id;
                changed |= bit(position as usize);
            }
            let is_new = !effects.may_repeat || self.seen.insert((*label, self.target.clone()));
            if is_new && self.admits_target(changed, &mut report) {
                steps.moves.push(Move { source, label: *label });
                pack(&self.target, &mut steps.targets);
            }
        }
    }

    /// Checks the target against the invariants and the constraint, as far as it has changed.
    fn admits_target(&mut self, changed: u64, report: &mut impl FnMut(Outcome)) -> bool {
        let mut broken = None;
        for test in self.tests.iter_mut().filter(|test| test.mask & changed != 0) {
            let owner = test.invariant.map(|(index, _)| index);
            if broken.is_some() && (broken == owner || owner.is_none()) {
                continue;
            }
            let outcome = test.memo.get(&self.target).cloned().unwrap_or_else(|| {
                let outcome = self.cursor.check(test.invariant, test.conjunct, &self.target);
                test.memo.put(outcome.clone());
                outcome
            });
            match outcome {
                None => {}
                // An invariant may rely on those before it to be well defined.
                Some(Outcome::Fault(fault))
                    if broken.is_some() && fault.kind == FaultKind::Undefined =>
                {
                    broken = owner
                }
                // The search goes on, and may still find a violation, but it can no longer say ok.
                Some(undecided @ Outcome::Undecided(_)) => report(undecided),
                Some(outcome) => {
                    report(outcome);
                    broken = owner.or(Some(usize::MAX));
                }
            }
        }
        broken.is_none()
    }

    fn evaluate(&mut self, index: usize, state: &[u32]) -> Rc<Effects> {
        let system = self.cursor.system;
        let mut firing = std::mem::take(&mut self.firing);
        self.cursor.at(state).fire(
            &system.machine.actions[index],
            &system.guards[index],
            &mut firing,
        );
        let effects = self.effects(index, &mut firing);
        if !firing.read_invariants {
            self.actions[index].put(effects.clone());
        }
        self.firing = firing;
        effects
    }

    fn effects(&mut self, index: usize, firing: &mut Firing) -> Rc<Effects> {
        let system = self.cursor.system;
        if firing.steps.is_empty() && !firing.is_sampled {
            return self.no_effects.clone();
        }
        let mut effects = Effects { is_sampled: firing.is_sampled, ..Effects::default() };
        for step in firing.steps.drain(..) {
            let writes = step.outcome.and_then(|writes| {
                let intern = |(variable, value): &(VarId, _)| {
                    Ok((self.positions[variable.index()], system.intern(*variable, value)?))
                };
                writes.iter().map(intern).collect::<Evaluated<_>>()
            });
            effects.steps.push((
                self.label(index, step.values),
                writes.map_err(|stop| system.outcome(stop)),
            ));
        }
        effects.may_repeat = firing.has_branched;
        Rc::new(effects)
    }

    fn label(&mut self, action: usize, values: Arguments) -> LabelId {
        let system = self.cursor.system;
        *self.labels[action].entry(values).or_insert_with_key(|values| {
            system.labels().intern(&system.instance.labeller.action(action, values))
        })
    }
}

impl<'s> Cursor<'s> {
    fn at(&mut self, state: &[u32]) -> &mut Evaluator<'s> {
        let variables = &self.system.machine.variables;
        for (position, (loaded, id)) in self.loaded.iter_mut().zip(state).enumerate() {
            if std::mem::replace(loaded, *id) == *id {
                continue;
            }
            match variables.get(position) {
                Some(variable) => self.evaluator.set(*variable, self.system.value(*id)),
                None => self.system.instance.load_constants(&mut self.evaluator, *id as usize),
            }
        }
        &mut self.evaluator
    }

    /// Without an invariant, the conjunct is the constraint.
    fn check(
        &mut self,
        invariant: Option<(usize, &Condition)>,
        conjunct: &Expr,
        state: &[u32],
    ) -> Option<Outcome> {
        let evaluator = self.at(state);
        evaluator.allow_work(MAX_WORK);
        let stop = match invariant {
            Some((_, invariant)) => evaluator.check_invariant(invariant, conjunct).err(),
            None => evaluator
                .truth_of(conjunct)
                .map_or_else(Some, |holds| (!holds).then_some(Stop::Cut)),
        };
        stop.map(|stop| self.system.outcome(stop))
    }
}

impl Expander for Stepper<'_> {
    fn expand(&mut self, states: &[u64], steps: &mut Steps) {
        let (length, mut state) = (self.cursor.loaded.len(), Vec::new());
        for (source, words) in (0..).zip(states.chunks(self.cursor.system.width())) {
            // One state may have so many steps that even remembered ones take long.
            if steps.moves.len() > MANY_STEPS
                && let Err(stop) =
                    self.cursor.evaluator.look_at_clock(self.cursor.system.machine.span)
            {
                steps.push_incident(source, LabelId::TAU, self.cursor.system.outcome(stop));
                continue;
            }
            state.clear();
            state.extend(unpack(words).take(length));
            self.expand_state(source, &state, steps);
        }
    }
}
