//! Whether two graphs behave alike, and if not, why.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::{EitherOrBoth, Itertools};
use rustc_hash::FxBuildHasher;

use super::{
    ERROR, ERROR_LABEL, Edge, Equivalence, Graph, Label, LabelId, Labels, Limit, StateId, Watch,
};

/// Once bisimulation has told two graphs apart, the hunt for a trace may hold this many states
/// beyond their own.
const EXPLANATION_BUDGET: usize = 20_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Both sides can follow it, except for its last step where the reason is `LastStep`.
    pub trace: Vec<Label>,
    /// The side that can do what the other cannot.
    pub side: Side,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Only this side can take the last step, and no shorter trace tells the two apart.
    LastStep,
    /// Only this side can come to a state that offers exactly these steps.
    Offers(Vec<Label>),
    /// Only this side can come to a certain state, which offers these steps. The other side has
    /// states that offer the same, but they differ in when later choices are made.
    Branching(Vec<Label>),
}

pub fn compare(
    old: &Graph,
    new: &Graph,
    equivalence: Equivalence,
    watch: &mut Watch,
) -> Result<Option<Difference>, Limit> {
    let (union, starts) = union(old, new);
    let (graph, class_of) = union.classes(equivalence, watch)?;
    let starts = starts.map(|start| class_of[start as usize]);
    if starts[0] == starts[1] {
        return Ok(None);
    }
    let mut difference =
        Hunt { graph, equivalence, pairs: IndexMap::default() }.run(starts, watch)?;
    // A root that both sides pass in the same way is no part of the story.
    if let Some(Difference { trace, reason, .. }) = &mut difference
        && (old.rooted || new.rooted)
        && trace.first() == Some(union.label(LabelId::INITIALISE))
        && (trace.len() > 1 || *reason != Reason::LastStep)
    {
        trace.remove(0);
    }
    Ok(difference)
}

/// Both graphs side by side, with ERROR as a state, and a root for each if either has one.
pub(super) fn union(old: &Graph, new: &Graph) -> (Graph, [StateId; 2]) {
    let (labels, mut union) = (Labels::default(), Graph::default());
    union.push_loop(labels.intern(&Label::parse(ERROR_LABEL)));
    union.end_state();
    let starts = [old, new].map(|graph| {
        let start = union.len() as StateId;
        if !graph.rooted && (old.rooted || new.rooted) {
            union.push_edge(Edge { label: LabelId::INITIALISE, target: start + 1 });
            union.end_state();
        }
        let offset = union.len() as StateId;
        let ids = graph.labels().iter().map(|label| labels.intern(label)).collect_vec();
        for state in graph.states() {
            for edge in graph.edges(state) {
                let target = if edge.target == ERROR { 0 } else { edge.target + offset };
                union.push_edge(Edge { label: ids[edge.label.index()], target });
            }
            union.end_state();
        }
        start
    });
    union.adopt_labels(&labels);
    (union, starts)
}

/// The states that each side can be in after one trace.
type Pair = [Vec<StateId>; 2];

/// A breadth-first search of the traces that both sides can follow.
struct Hunt {
    graph: Graph,
    equivalence: Equivalence,
    /// Each with the pair and the label that first led to it.
    pairs: IndexMap<Pair, Option<(usize, LabelId)>, FxBuildHasher>,
}

impl Hunt {
    fn run(mut self, starts: [StateId; 2], watch: &mut Watch) -> Result<Option<Difference>, Limit> {
        self.pairs.insert(starts.map(|start| self.close(vec![start])), None);
        let wants_trace = self.equivalence == Equivalence::Trace;
        let (mut next, mut held) = (0, 0);
        while let Some((pair, _)) = self.pairs.get_index(next) {
            held += pair[0].len() + pair[1].len();
            if wants_trace {
                watch.poll_states(next)?;
            } else if held > EXPLANATION_BUDGET + self.graph.len() || watch.poll().is_err() {
                break;
            }
            let [old, new] = pair.each_ref().map(|states| self.steps(states));
            let [old, new] = [&old, &new].map(|steps| steps.chunk_by(|a, b| a.label == b.label));
            for steps in old.merge_join_by(new, |old, new| old[0].label.cmp(&new[0].label)) {
                let (side, label) = match steps {
                    EitherOrBoth::Left(old) => (Side::Old, old[0].label),
                    EitherOrBoth::Right(new) => (Side::New, new[0].label),
                    EitherOrBoth::Both(old, new) => {
                        let targets = |steps: &[Edge]| steps.iter().map(|it| it.target).collect();
                        let after = [old, new].map(|steps| self.close(targets(steps)));
                        if after[0] != after[1] {
                            self.pairs.entry(after).or_insert(Some((next, old[0].label)));
                        }
                        continue;
                    }
                };
                let mut trace = self.trace_to(next);
                trace.push(self.graph.label(label).clone());
                return Ok(Some(Difference { trace, side, reason: Reason::LastStep }));
            }
            next += 1;
        }
        Ok(if wants_trace { None } else { self.refusal(next).or_else(|| self.late_choice()) })
    }

    fn close(&self, states: Vec<StateId>) -> Vec<StateId> {
        if self.equivalence == Equivalence::Strong {
            states
        } else {
            self.graph.tau_closure(states)
        }
    }

    fn steps(&self, states: &[StateId]) -> Vec<Edge> {
        let is_seen =
            |edge: &&Edge| edge.label != LabelId::TAU || self.equivalence == Equivalence::Strong;
        let edges = states.iter().flat_map(|&state| self.graph.edges(state)).filter(is_seen);
        edges.copied().sorted_unstable().dedup().collect()
    }

    fn offers(&self, state: StateId) -> Vec<Label> {
        let labels = self.steps(&self.close(vec![state])).into_iter().map(|edge| edge.label);
        labels.dedup().map(|label| self.graph.label(label).clone()).collect()
    }

    fn trace_to(&self, pair: usize) -> Vec<Label> {
        let links = std::iter::successors(self.pairs[pair], |&(earlier, _)| self.pairs[earlier]);
        let mut trace = links.map(|(_, label)| self.graph.label(label).clone()).collect_vec();
        trace.reverse();
        trace
    }

    /// The shortest trace after which the sides can offer different sets of steps.
    fn refusal(&self, searched: usize) -> Option<Difference> {
        self.pairs.keys().take(searched).enumerate().find_map(|(index, pair)| {
            let [old, new] = pair.each_ref().map(|states| {
                states.iter().map(|&state| self.offers(state)).collect::<BTreeSet<_>>()
            });
            let offers = old.symmetric_difference(&new).min_by_key(|offers| offers.len())?;
            let side = if old.contains(offers) { Side::Old } else { Side::New };
            Some(Difference {
                trace: self.trace_to(index),
                side,
                reason: Reason::Offers(offers.clone()),
            })
        })
    }

    /// The furthest point at which one side can be in a state that the other cannot match.
    fn late_choice(&self) -> Option<Difference> {
        self.pairs.keys().enumerate().rev().find_map(|(index, [old, new])| {
            let (side, &state) =
                old.iter().merge_join_by(new, Ord::cmp).find_map(|it| match it {
                    EitherOrBoth::Left(state) => Some((Side::Old, state)),
                    EitherOrBoth::Right(state) => Some((Side::New, state)),
                    EitherOrBoth::Both(..) => None,
                })?;
            let reason = Reason::Branching(self.offers(state));
            Some(Difference { trace: self.trace_to(index), side, reason })
        })
    }
}
