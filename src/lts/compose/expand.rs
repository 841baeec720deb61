//! The steps of a composition.

use itertools::Itertools;

use super::{Composition, INTRICATE, Leader, Offer, Partner, REFUSED};
use crate::diagnostic::{Code, Diagnostic};
use crate::lts::{END, ERROR, Expander, LabelId, Move, Outcome, Steps};

const MARKS: usize = 2;
/// Of one shared step. Each participant that has a choice multiplies them.
const MOST_OUTCOMES: usize = 1_000_000;

impl Expander for &Composition {
    fn expand(&mut self, states: &[u64], steps: &mut Steps) {
        match self.width {
            // Constant widths keep a state in registers.
            1 => self.expand_all(states, &mut [0; 1], steps),
            2 => self.expand_all(states, &mut [0; 2], steps),
            width => self.expand_all(states, &mut vec![0; width], steps),
        }
    }
}

impl Composition {
    /// `target` is scratch space for one state.
    #[inline(always)]
    fn expand_all(&self, states: &[u64], target: &mut [u64], steps: &mut Steps) {
        for (source, state) in (0..).zip(states.chunks_exact(target.len())) {
            let first = steps.moves.len();
            if self.ending.is_some() && self.is_end(state) {
                if self.conventions.inner {
                    steps.push(source, self.labels.intern(&END), state);
                }
                continue;
            }
            let incidents = steps.incidents.len();
            for rank in 0..MARKS {
                self.add_rank(rank, source, state, target, steps);
                if steps.moves.len() > first || steps.incidents.len() > incidents {
                    break;
                }
            }
            if !self.ranks[MARKS].is_empty() {
                self.add_marks(source, state, steps);
            }
            if self.ending.is_some() {
                self.merge_ends(first, steps);
            }
        }
    }

    #[inline(always)]
    fn add_rank(
        &self,
        rank: usize,
        source: u32,
        state: &[u64],
        target: &mut [u64],
        steps: &mut Steps,
    ) {
        let first = steps.moves.len();
        // Only hidden steps can coincide. A bit for the hash of each target rules out most repeats.
        let (mut hashes, mut may_repeat) = (0u64, self.renames);
        for leader in &self.ranks[rank] {
            'offers: for offer in leader.offers.get(leader.field.read(state)) {
                target.copy_from_slice(state);
                let mut is_plain = offer.flips != INTRICATE;
                for partner in self.partners_of(offer) {
                    let local = partner.field.read(state);
                    match partner
                        .table
                        .map_or(INTRICATE, |table| self.tables[(table + local) as usize])
                    {
                        REFUSED => continue 'offers,
                        INTRICATE => is_plain = false,
                        flips => partner.field.flip(target, flips),
                    }
                }
                if !is_plain {
                    self.add_intricate(leader, offer, source, state, steps);
                    may_repeat |= offer.shown == LabelId::TAU.0;
                    continue;
                }
                leader.field.flip(target, offer.flips);
                let label = LabelId(offer.shown);
                if label == LabelId::TAU {
                    let hash = target.iter().fold(0, |hash: u64, word| {
                        (hash ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
                    });
                    let bit = 1 << (hash >> 58);
                    if hashes & bit != 0 && has_move(steps, first, label, target) {
                        continue;
                    }
                    hashes |= bit;
                }
                steps.push(source, label, target);
            }
        }
        if may_repeat {
            self.remove_repeats(first, steps);
        }
    }

    #[inline(always)]
    fn partners_of(&self, offer: &Offer) -> &[Partner] {
        &self.partners[offer.partners.0 as usize..offer.partners.1 as usize]
    }

    /// Adds a step for every combination of the participants' choices.
    #[cold]
    fn add_intricate(
        &self,
        leader: &Leader,
        offer: &Offer,
        source: u32,
        state: &[u64],
        steps: &mut Steps,
    ) {
        let partners = self.partners_of(offer).iter().map(|partner| partner.member as usize);
        let choices = std::iter::once(leader.member).chain(partners).map(|member| {
            let member = &self.members[member];
            (member, member.graph.edges_by(member.field.read(state), LabelId(offer.label)))
        });
        if choices.clone().any(|(_, edges)| edges.is_empty()) {
            return;
        }
        let (label, mut targets) = (LabelId(offer.shown), state.to_vec());
        let outcomes =
            choices.clone().fold(1, |count, (_, edges)| edges.len().saturating_mul(count));
        if outcomes > MOST_OUTCOMES {
            let message = format!(
                "`{}` has more than {MOST_OUTCOMES} outcomes in one state",
                self.labels.get(label)
            );
            let reason = Diagnostic::error(Code::Undecided, message)
                .help("let fewer processes choose on this label");
            return steps.push_incident(source, label, Outcome::Undecided(reason.into()));
        }
        for (member, edges) in choices {
            let before = std::mem::take(&mut targets);
            for edge in edges {
                if edge.target == ERROR {
                    let outcome = Outcome::Fault(member.fault);
                    let mut own = steps.incidents.iter().rev().take_while(|it| it.source == source);
                    if !own.any(|it| it.label == label && it.outcome == outcome) {
                        steps.push_incident(source, label, outcome);
                    }
                    continue;
                }
                let start = targets.len();
                targets.extend_from_slice(&before);
                for target in targets[start..].chunks_exact_mut(self.width) {
                    member.field.flip(target, member.field.read(state) ^ edge.target);
                }
            }
        }
        targets.chunks_exact(self.width).for_each(|target| steps.push(source, label, target));
    }

    /// Keeps one of each move from position `first` on.
    fn remove_repeats(&self, first: usize, steps: &mut Steps) {
        let (moves, targets) =
            (steps.moves.split_off(first), steps.targets.split_off(first * self.width));
        let all = moves.iter().zip(targets.chunks_exact(self.width));
        for (step, target) in all.unique_by(|&(step, target)| (step.label, target)) {
            steps.push(step.source, step.label, target);
        }
    }

    #[inline(never)]
    fn steps_of_rank(&self, rank: usize, source: u32, state: &[u64]) -> Steps {
        let mut steps = Steps::default();
        self.add_rank(rank, source, state, &mut state.to_vec(), &mut steps);
        steps
    }

    /// A loop on a reserved label is no step: it says that the state is cut, or final.
    fn add_marks(&self, source: u32, state: &[u64], steps: &mut Steps) {
        if self.ranks[MARKS].iter().all(|it| it.offers.get(it.field.read(state)).is_empty()) {
            return;
        }
        let mut marks = self.steps_of_rank(MARKS, source, state);
        steps.incidents.append(&mut marks.incidents);
        for (Move { label, .. }, target) in marks.iter(self.width) {
            if self.conventions.inner || target != state {
                steps.push(source, label, target);
            } else if !self.finishers.contains(&label) {
                steps.push_incident(source, label, Outcome::Cut);
            }
        }
    }

    /// Whether every process that can be declared final is.
    pub(super) fn is_finished(&self, state: &[u64]) -> bool {
        !self.finishers.is_empty() && {
            let marks = self.steps_of_rank(MARKS, 0, state);
            self.finishers.iter().all(|&label| has_move(&marks, 0, label, state))
        }
    }

    pub(super) fn is_end(&self, state: &[u64]) -> bool {
        let is_stuck = |rank| {
            let steps = self.steps_of_rank(rank, 0, state);
            steps.moves.is_empty() && steps.incidents.is_empty()
        };
        self.ending.as_ref().is_some_and(|ending| {
            ending.is_reached(state)
                && (ending.merged.as_deref().is_none_or(|merged| merged == state)
                    || (0..=MARKS).all(is_stuck))
        })
    }

    fn merge_ends(&self, first: usize, steps: &mut Steps) {
        let Some(merged) = self.ending.as_ref().and_then(|ending| ending.merged.as_ref()) else {
            return;
        };
        let mut ends = 0;
        for target in steps.targets[first * self.width..].chunks_exact_mut(self.width) {
            if self.is_end(target) {
                target.copy_from_slice(merged);
                ends += 1;
            }
        }
        if ends > 1 {
            self.remove_repeats(first, steps);
        }
    }
}

/// Whether there is such a move from position `first` on.
#[inline(always)]
fn has_move(steps: &Steps, first: usize, label: LabelId, target: &[u64]) -> bool {
    let targets = steps.targets[first * target.len()..].chunks_exact(target.len());
    targets.zip(&steps.moves[first..]).any(|(other, step)| other == target && step.label == label)
}
