//! What stepping needs of a machine, whatever its notation.

use std::rc::Rc;

use super::modelled::Modelled;
use crate::check::{Finding, FindingKind, Trace, Valuation};
use crate::diagnostic::Diagnostic;
use crate::eval::Arguments;
use crate::lts::{Explanation, Fault, Label};
use crate::model::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State {
    /// Which valuation of the constants it has.
    pub valuation: usize,
    /// Only the engine that made them knows what they mean.
    pub values: Rc<[Value]>,
}

/// A step, or a way to start.
#[derive(Clone, Debug)]
pub struct Move {
    /// A position in [`Engine::actions`]. A start has none.
    pub action: Option<usize>,
    /// What the engine makes its label from.
    pub values: Arguments,
    /// Present as well if the step ends in a state that breaks an invariant.
    pub target: Option<State>,
    /// Their traces are empty.
    pub faults: Vec<Finding>,
}

impl Move {
    /// The state from which a run can go on.
    pub fn onward(&self) -> Option<&State> {
        self.target.as_ref().filter(|_| self.faults.is_empty())
    }
}

#[derive(Default)]
pub struct Offer {
    pub moves: Vec<Move>,
    /// Why there may be further moves.
    pub gap: Option<String>,
}

pub const BEYOND_BOUND: &str = "some steps lie beyond a bound";

pub trait Engine<'m> {
    fn actions(&self) -> Vec<String>;

    fn starts(&mut self) -> Offer;

    /// The moves of one action, which [`Engine::judge`] has yet to see.
    fn offer(&mut self, state: &State, action: usize) -> Offer;

    /// The moves that may have a label, even if its arguments are not among those offered.
    fn offer_labelled(&mut self, state: &State, label: &Label) -> Offer;

    /// Adds the faults of the state that a move leads to. False if a bound drops the move.
    fn judge(&mut self, _source: Option<&State>, _step: &mut Move) -> bool {
        true
    }

    fn label(&self, step: &Move) -> Label;

    /// The move as a person would write it.
    fn describe(&self, step: &Move) -> String {
        self.label(step).to_string()
    }

    fn valuation(&mut self, state: &State) -> Valuation;

    fn is_final(&mut self, state: &State) -> bool;

    /// The first thing that could not be decided.
    fn undecided(&self) -> Option<&Diagnostic>;

    /// For what needs variables and expressions.
    fn modelled(&mut self) -> Option<&mut Modelled<'m>> {
        None
    }
}

impl<'m> dyn Engine<'m> + 'm {
    /// Judges the moves of an offer, as far as `most` are kept.
    pub(super) fn judged(&mut self, source: Option<&State>, offer: Offer, most: usize) -> Offer {
        let Offer { moves, mut gap } = offer;
        let kept = moves.into_iter().filter_map(|mut step| match self.judge(source, &mut step) {
            true => Some(step),
            false => {
                gap.get_or_insert_with(|| BEYOND_BOUND.into());
                None
            }
        });
        Offer { moves: kept.take(most).collect(), gap }
    }

    /// Whether it is certain that nothing can happen, in a state where it is not proper to stop.
    pub(super) fn is_deadlock(&mut self, state: &State) -> bool {
        let is_dead = |offer: Offer| offer.moves.is_empty() && offer.gap.is_none();
        (0..self.actions().len()).all(|action| is_dead(self.offer(state, action)))
            && !self.is_final(state)
    }

    /// Empty for a move that leads to no state.
    pub(super) fn valuation_after(&mut self, step: &Move) -> Valuation {
        step.target.as_ref().map(|state| self.valuation(state)).unwrap_or_default()
    }
}

/// Moves that follow each other, from a start.
#[derive(Clone, Default)]
pub struct Run {
    pub moves: Vec<Move>,
    /// What is wrong where it ends. Their traces are empty.
    pub findings: Vec<Finding>,
}

impl Run {
    pub(super) fn ended<'m>(engine: &mut (dyn Engine<'m> + 'm), moves: Vec<Move>) -> Run {
        let mut findings = moves.last().map(|last| last.faults.clone()).unwrap_or_default();
        if moves.last().and_then(Move::onward).is_some_and(|state| engine.is_deadlock(state)) {
            findings.push(deadlock());
        }
        Run { moves, findings }
    }

    pub fn trace<'m>(&self, engine: &mut (dyn Engine<'m> + 'm)) -> Trace {
        Trace::through(self.moves.iter().map(|it| (engine.label(it), engine.valuation_after(it))))
    }

    pub fn traced_findings<'m>(&self, engine: &mut (dyn Engine<'m> + 'm)) -> Vec<Finding> {
        let traced = |finding: &Finding| Finding { trace: self.trace(engine), ..finding.clone() };
        self.findings.iter().map(traced).collect()
    }
}

pub fn deadlock() -> Finding {
    Finding::new(FindingKind::Deadlock, "no action is enabled", Trace::default())
}

pub fn finding_of(fault: &Fault, explanation: Explanation) -> Finding {
    Finding {
        name: fault.name.map(|name| name.to_string()),
        span: fault.span,
        culprit: explanation.span.filter(|span| Some(*span) != fault.span),
        bindings: explanation.bindings,
        ..Finding::new(FindingKind::Fault(fault.kind), explanation.message, Trace::default())
    }
}
