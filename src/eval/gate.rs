//! Which guard lets the last step of a trace happen, or stops it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::step::Firing;
use super::system::System;
use crate::lts::{Label, Steps, TransitionSystem};
use crate::model::{Action, Expr};
use crate::source::Span;

/// A trace is followed through no more states than this at once.
const MOST_STATES: usize = 2_000;

/// What an action says to one step.
pub enum Gate {
    /// All of its guard holds. The spans are those of its conditions, or its own if it has none.
    Open(Vec<Span>),
    /// This conjunct is the first that is false.
    Shut(Span),
}

/// Gives a label as the trace spells it, or nothing if the trace leaves it out.
pub type Spelling<'a> = &'a dyn Fn(&Label) -> Option<Label>;

impl System {
    /// Gives nothing if no action has the label, or the machine cannot get that far.
    pub fn gate(&self, trace: &[Label], spell: Spelling) -> Option<Gate> {
        let (last, before) = trace.split_last()?;
        let labeller = &self.instance.labeller;
        let starts_last =
            |label: Label| spell(&label).is_some_and(|label| last.starts_with(&label));
        let index =
            (0..self.guards.len()).find(|&index| starts_last(labeller.action(index, [])))?;
        let (action, guard) = (&self.machine.actions[index], &self.guards[index]);
        let idle = Action { body: Expr::skip(action.span), results: Vec::new(), ..action.clone() };
        // How many of the conjuncts hold of the step's arguments, at best.
        let holding = |state: &Vec<u64>| {
            let (mut evaluator, mut firing) = (self.evaluator_at(state), Firing::default());
            (0..=guard.len()).rev().find(|&count| {
                evaluator.fire(&idle, &guard[..count], &mut firing);
                let mut steps = firing.steps.iter().filter(|step| step.outcome.is_ok());
                steps.any(|step| starts_last(labeller.action(index, &step.values)))
            })
        };
        let best = self.states_after(before, spell).iter().map(holding).max()?;
        Some(match best.and_then(|count| guard.get(count)) {
            Some(conjunct) => Gate::Shut(conjunct.span()),
            None if guard.is_empty() => Gate::Open(vec![action.span]),
            // The arguments are beyond the defaults, and the conjunct that chooses them omits them.
            None if best.is_none() => {
                let chooses = |it: &&Expr| action.parameters.iter().any(|&id| it.mentions(id));
                Gate::Shut(guard.iter().find(chooses).map_or(action.span, Expr::span))
            }
            None => Gate::Open(action.conditions().map(|it| it.expr.span()).collect()),
        })
    }

    fn states_after(&self, trace: &[Label], spell: Spelling) -> Vec<Vec<u64>> {
        let (mut expander, mut steps) = (self.expander(), Steps::default());
        let targets = |steps: &Steps, is_wanted: &dyn Fn(Label) -> bool| {
            let wanted =
                steps.iter(self.width()).filter(|it| is_wanted(self.labels().get(it.0.label)));
            wanted.map(|(_, target)| target.to_vec()).unique().take(MOST_STATES).collect_vec()
        };
        self.start(&mut steps);
        let chosen = trace.first().filter(|label| label.is_initialisation());
        let mut states = targets(&steps, &|label| chosen.is_none_or(|chosen| label == *chosen));
        let mut rest = trace[usize::from(chosen.is_some())..].iter().filter(|it| !it.is_tau());
        loop {
            let mut seen = BTreeSet::from_iter(states.iter().cloned());
            loop {
                steps.clear();
                expander.expand(&states.concat(), &mut steps);
                let known = states.len();
                let hidden = targets(&steps, &|label| spell(&label).is_none());
                states.extend(hidden.into_iter().filter(|state| seen.insert(state.clone())));
                if states.len() == known || states.len() > MOST_STATES {
                    break;
                }
            }
            let Some(next) = rest.next() else { return states };
            states = targets(&steps, &|label| spell(&label).as_ref() == Some(next));
        }
    }
}
