//! A look at one state: how to get there, and what is true in it.

use itertools::Itertools;
use serde::Serialize;
use ustr::Ustr;

use super::{Evaluator, Firing, Instance, Stop, guard_of};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::Label;
use crate::model::{Condition, Expr, Value};

/// The most states that one trace is followed through at once.
const MOST_FOLLOWED: usize = 10_000;

/// One conjunct of an axiom or an invariant.
#[derive(Clone, Debug, Serialize)]
pub struct Conjunct {
    pub is_axiom: bool,
    pub name: String,
    pub text: String,
    pub truth: Truth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Truth {
    True,
    False,
    Undefined,
    Undecided,
}

impl Instance {
    /// The constants that differ between valuations and the variables, as the evaluator has them.
    pub fn named_values(&self, evaluator: &Evaluator) -> Vec<(String, String)> {
        let (model, chosen) =
            (self.model(), self.chosen_constants(0).map(|(constant, _)| constant));
        let variables = model.machine.iter().flat_map(|machine| machine.variables.iter().copied());
        chosen
            .chain(variables)
            .filter_map(|id| {
                Some((model.variables[id].name.to_string(), model.show_briefly(evaluator.get(id)?)))
            })
            .collect()
    }

    /// The truth of each conjunct of the axioms and the invariants, where the evaluator stands.
    pub fn conjuncts(&self, evaluator: &mut Evaluator) -> Vec<Conjunct> {
        let model = self.model();
        let invariants = model
            .machine
            .iter()
            .flat_map(|machine| &machine.invariants)
            .map(|invariant| (false, invariant));
        let conditions = model.axioms.iter().map(|axiom| (true, axiom)).chain(invariants);
        let each = conditions.flat_map(|(is_axiom, condition): (bool, &Condition)| {
            condition.expr.conjuncts().iter().map(move |expr| (is_axiom, condition.name, expr))
        });
        let judge = |(is_axiom, name, expr): (bool, Ustr, &Expr)| {
            let truth = match evaluator.truth_of(expr) {
                Ok(true) => Truth::True,
                Ok(false) => Truth::False,
                Err(Stop::Fault(_)) => Truth::Undefined,
                Err(_) => Truth::Undecided,
            };
            Conjunct {
                is_axiom,
                name: name.to_string(),
                text: model.sources.excerpt(expr.span()),
                truth,
            }
        };
        each.map(judge).collect()
    }

    /// An evaluator in the first state that a trace leads to, even if that breaks an invariant.
    /// The trace may begin with the label of a start.
    pub fn follow(&self, trace: &[Label]) -> Result<Evaluator<'_>, Diagnostic> {
        let (machine, mut evaluator, mut firing) =
            (self.machine()?, self.evaluator(), Firing::default());
        let (start, steps) =
            trace.split_at(usize::from(trace.first().is_some_and(Label::is_initialisation)));
        let valuations = (0..self.valuations().len()).filter(|valuation| {
            start.iter().all(|label| self.start_label(*valuation).starts_with(label))
        });
        let starts = valuations.flat_map(|valuation| self.starts(&mut evaluator, valuation));
        let mut states: Vec<(usize, Vec<Value>)> = starts
            .filter_map(|start| Some((start.valuation, start.state.ok()?)))
            .take(MOST_FOLLOWED)
            .collect();
        let enter = |evaluator: &mut Evaluator, (valuation, values): &(usize, Vec<Value>)| {
            self.load_constants(evaluator, *valuation);
            machine
                .variables
                .iter()
                .zip(values)
                .for_each(|(variable, value)| evaluator.set(*variable, value.clone()));
        };
        for (label, number) in steps.iter().zip(1..) {
            let mut next = Vec::new();
            for (state, index) in states.iter().cartesian_product(self.action_of(label)) {
                enter(&mut evaluator, state);
                evaluator.fire(
                    &machine.actions[index],
                    &guard_of(&machine.actions[index]),
                    &mut firing,
                );
                let taken = firing
                    .steps
                    .iter()
                    .filter(|step| self.labeller.action(index, &step.values) == *label);
                next.extend(taken.flat_map(|step| &step.outcome).map(|writes| {
                    (state.0, evaluator.after(writes, |after| after.values_of(&machine.variables)))
                }));
            }
            states = next.into_iter().unique().take(MOST_FOLLOWED).collect();
            if states.is_empty() {
                let message = format!("step {number} of the trace, `{label}`, leads to no state");
                return Err(Diagnostic::error(Code::Usage, message)
                    .help("write labels as `check` and `lts` print them"));
            }
        }
        enter(
            &mut evaluator,
            states.first().ok_or_else(|| {
                Diagnostic::error(Code::NoStart, "the trace has no start").at(machine.span)
            })?,
        );
        Ok(evaluator)
    }
}
