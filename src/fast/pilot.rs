//! Chooses between the evaluator and the circuit. Grounding has to pay for itself, so a short search
//! comes first. The choice rests on counts and never on time, so it is the same in every run.

use std::num::NonZero;
use std::sync::Arc;

use super::FastSystem;
use crate::diagnostic::Diagnostic;
use crate::eval::{Instance, System};
use crate::ground::{Grounded, Options, ground};
use crate::lts::{Goal, Limits, StateId, Steps, TransitionSystem, explore};
use crate::model::Expr;

/// A model with more states than the first of a pair is worth the second in work on grounding.
const STAGES: [(usize, u64); 2] = [(250, 600_000), (5_000, 20_000_000)];

/// The most pairs of a transition and a clause of the invariant that are lowered one by one.
const MOST_CHECKS: usize = 20_000;

/// How many of the states that were found help to shape the variables.
const SAMPLES: usize = 100;

/// The quickest system for an instance. All of them have the same steps.
pub fn fastest(
    instance: Arc<Instance>,
    predicates: Vec<Expr>,
    limits: &Limits,
) -> Result<Box<dyn TransitionSystem>, Diagnostic> {
    let general = System::new(instance.clone(), predicates.clone())?;
    // The starts are found once, so what they assume has to come before any checkpoint.
    general.start(&mut Steps::default());
    for (states, budget) in STAGES
        .into_iter()
        .filter(|(states, _)| limits.max_states.is_none_or(|most| most > 4 * states))
    {
        let before = instance.checkpoint();
        let pilot = Limits {
            max_states: Some(states),
            threads: Some(NonZero::<usize>::MIN),
            progress: None,
            ..limits.clone()
        };
        let found = explore(&general, Goal::default(), &pilot);
        // The real search may stop sooner, and must not rest on what only the pilot saw.
        instance.restore(before.clone());
        if found.counts.states < states || !found.undecided.is_empty() {
            break;
        }
        let spread = (0..found.counts.states).rev().step_by(found.counts.states / SAMPLES);
        let samples = spread.map(|state| general.decode(found.state(state as StateId))).collect();
        let options = Options {
            samples,
            predicates: predicates.clone(),
            budget: Some(budget),
            ..Options::default()
        };
        if let Some((model, has_checks)) = ground_cheaply(&instance, options) {
            return Ok(match FastSystem::new(general, model, has_checks) {
                Ok(fast) => Box::new(fast),
                Err(general) => general,
            });
        }
        instance.restore(before);
    }
    Ok(Box::new(general))
}

/// Invariants are best checked by each transition, on what it changes. Where that is too much to
/// write out, each successor is checked as a whole. Also says whether it is the former.
fn ground_cheaply(instance: &Instance, options: Options) -> Option<(Grounded, bool)> {
    let whole = ground(instance, &options).ok()?;
    let is_small = whole.transitions.len() * whole.invariants.len() <= MOST_CHECKS;
    let checked =
        is_small.then(|| ground(instance, &Options { check_after_each: true, ..options }).ok());
    Some(checked.flatten().map_or((whole, false), |model| (model, true)))
}
