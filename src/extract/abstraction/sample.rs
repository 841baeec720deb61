//! The first states of an instance. They only say which labels are worth writing; no step of an
//! abstraction comes from them.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::cell::size;
use crate::eval::{Firing, Instance, Stop, guard_of};
use crate::model::Value;

const MOST_STATES: usize = 300;
const BUDGET: u64 = 300_000;

/// What one action may spend in one state, so that it leaves something for the others.
const FOR_EACH_ACTION: u64 = 50_000;

#[derive(Default)]
pub struct Sample {
    pub(super) states: usize,
    /// For each action, the arguments and results of its steps.
    pub(super) steps: Vec<BTreeSet<Vec<Value>>>,
    /// For each action, whether a step of it is faulty.
    pub(super) errs: Vec<bool>,
}

impl Sample {
    pub fn new(instance: &Instance) -> Sample {
        let Ok(machine) = instance.machine() else { return Sample::default() };
        let (mut evaluator, mut firing, count) =
            (instance.evaluator(), Firing::default(), machine.actions.len());
        let mut this = Sample {
            steps: vec![BTreeSet::new(); count],
            errs: vec![false; count],
            ..Sample::default()
        };
        let mut stored = 0;
        evaluator.ration(BUDGET / 2);
        let starts = (0..instance.valuations().len().min(MOST_STATES / 10))
            .flat_map(|it| instance.starts(&mut evaluator, it));
        let mut states: IndexSet<_> = starts
            .filter_map(|it| Some((it.valuation, it.state.ok()?)))
            .take(MOST_STATES / 10)
            .collect();
        let guards = machine.actions.iter().map(guard_of).collect_vec();
        while let Some((valuation, state)) =
            states.get_index(this.states).filter(|_| evaluator.spent() + stored < BUDGET).cloned()
        {
            instance.load_constants(&mut evaluator, valuation);
            machine
                .variables
                .iter()
                .zip(&state)
                .for_each(|(id, value)| evaluator.set(*id, value.clone()));
            for (index, action) in machine.actions.iter().enumerate() {
                evaluator.ration(FOR_EACH_ACTION);
                evaluator.fire(action, &guards[index], &mut firing);
                stored += 10;
                evaluator.ration(FOR_EACH_ACTION);
                for step in firing.steps.drain(..) {
                    let Ok(writes) =
                        step.outcome.map_err(|stop| this.note(index, &stop, &step.values))
                    else {
                        continue;
                    };
                    this.steps[index].insert(step.values.to_vec());
                    stored += 20 + writes.iter().map(|(_, value)| size(value) as u64).sum::<u64>();
                    if states.len() < MOST_STATES {
                        let broken =
                            evaluator.after(&writes, |evaluator| evaluator.broken_invariants());
                        broken.iter().for_each(|stop| this.note(index, stop, &step.values));
                        let value = |(id, old): (_, &Value)| {
                            writes.iter().find(|it| it.0 == id).map_or(old, |it| &it.1).clone()
                        };
                        let target =
                            machine.variables.iter().copied().zip(&state).map(value).collect();
                        states.extend(broken.is_empty().then_some((valuation, target)));
                    }
                }
            }
            this.states += 1;
        }
        this
    }

    fn note(&mut self, action: usize, stop: &Stop, values: &[Value]) {
        if let Stop::Fault(_) = stop {
            self.errs[action] = true;
            self.steps[action].insert(values.to_vec());
        }
    }
}
