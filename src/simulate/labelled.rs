//! Steps through any transition system, which shows only labels.

use super::engine::{BEYOND_BOUND, Engine, Move, Offer, State, finding_of};
use crate::check::Valuation;
use crate::diagnostic::Diagnostic;
use crate::lts::{Expander, Label, LabelId, Outcome, Steps, TransitionSystem};
use crate::model::Value;

/// All its steps belong to one action. A state's values are its words, and a move's its label.
pub struct Labelled<'m> {
    system: &'m dyn TransitionSystem,
    expander: Box<dyn Expander + 'm>,
    undecided: Option<Diagnostic>,
}

impl<'m> Labelled<'m> {
    pub fn new(system: &'m dyn TransitionSystem) -> Self {
        let system = system.underlying().unwrap_or(system);
        Self { system, expander: system.expander(), undecided: None }
    }

    fn adopt(&mut self, source: Option<&[u64]>, steps: &Steps) -> Offer {
        let step = |label: LabelId, target, faults| Move {
            action: source.map(|_| 0),
            values: [Value::Int(label.0.into())].into_iter().collect(),
            target,
            faults,
        };
        let mut offer = Offer::default();
        for (taken, words) in steps.iter(self.system.width()) {
            let values = words.iter().map(|word| Value::Int(word.cast_signed())).collect();
            offer.moves.push(step(taken.label, Some(State { valuation: 0, values }), Vec::new()));
        }
        for incident in &steps.incidents {
            match &incident.outcome {
                Outcome::Fault(fault) => {
                    let mut explanation = self.system.explain(source, incident.label, fault);
                    if explanation.message.is_empty() {
                        explanation.message = "this step leads to ERROR".into();
                    }
                    let faults = vec![finding_of(fault, explanation)];
                    offer.moves.push(step(incident.label, None, faults));
                }
                Outcome::Cut => offer.gap = Some(BEYOND_BOUND.into()),
                Outcome::Undecided(reason) => {
                    offer.gap = Some(reason.message.clone());
                    self.undecided.get_or_insert_with(|| Diagnostic::clone(reason));
                }
            }
        }
        offer
    }
}

fn words(values: &[Value]) -> Vec<u64> {
    let word = |value: &Value| if let Value::Int(it) = value { it.cast_unsigned() } else { 0 };
    values.iter().map(word).collect()
}

impl<'m> Engine<'m> for Labelled<'m> {
    fn actions(&self) -> Vec<String> {
        vec!["steps".into()]
    }

    fn starts(&mut self) -> Offer {
        let mut steps = Steps::default();
        self.system.start(&mut steps);
        self.adopt(None, &steps)
    }

    fn offer(&mut self, state: &State, _: usize) -> Offer {
        let (source, mut steps) = (words(&state.values), Steps::default());
        self.expander.expand(&source, &mut steps);
        self.adopt(Some(&source), &steps)
    }

    fn offer_labelled(&mut self, state: &State, _: &Label) -> Offer {
        self.offer(state, 0)
    }

    fn label(&self, step: &Move) -> Label {
        self.system.labels().get(LabelId(words(&step.values)[0] as u32))
    }

    fn valuation(&mut self, state: &State) -> Valuation {
        self.system.valuation(&words(&state.values))
    }

    fn is_final(&mut self, state: &State) -> bool {
        self.system.is_final(&words(&state.values))
    }

    fn undecided(&self) -> Option<&Diagnostic> {
        self.undecided.as_ref()
    }
}
