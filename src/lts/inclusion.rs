//! What each of two graphs can do that the other cannot.

use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::compare::union;
use super::{Difference, Equivalence, Graph, Label, LabelId, Limit, Reason, Side, StateId, Watch};

/// Trace inclusion can take exponential time, so a hunt gives up once it has handled this many
/// states, and so many more for each edge.
const BUDGET: usize = 500_000;
const BUDGET_PER_EDGE: usize = 32;

/// The traces that one side alone has.
#[derive(Debug, Default)]
pub struct Surplus {
    /// A shortest for each side that has any, the shorter first.
    pub traces: Vec<Difference>,
    /// Whether a side with none is known to have none.
    pub is_certain: bool,
}

/// `is_partial` says of each side whether its cut states may have steps that the graph lacks.
pub fn surplus(
    [old, new]: [&Graph; 2],
    is_partial: [bool; 2],
    equivalence: Equivalence,
    watch: &mut Watch,
) -> Result<Surplus, Limit> {
    let (union, starts) = union(old, new);
    let (graph, class_of) = union.classes(equivalence, watch)?;
    let starts = starts.map(|start| class_of[start as usize]);
    let mut surplus = Surplus { traces: Vec::new(), is_certain: is_partial == [false; 2] };
    for (side, own, other) in [(Side::Old, 0, 1), (Side::New, 1, 0)] {
        let sees_tau = equivalence == Equivalence::Strong;
        let hunt = Hunt { graph: &graph, sees_tau, is_partial: is_partial[other] };
        match hunt.run(starts[own], starts[other], watch) {
            Ok(None) => {}
            Ok(Some(mut trace)) => {
                // A root that both sides pass in the same way is no part of the story.
                if (old.rooted || new.rooted)
                    && trace.len() > 1
                    && trace[0] == *graph.label(LabelId::INITIALISE)
                {
                    trace.remove(0);
                }
                surplus.traces.push(Difference { trace, side, reason: Reason::LastStep });
            }
            Err(_) => surplus.is_certain = false,
        }
    }
    surplus.traces.sort_by_key(|difference| difference.trace.len());
    Ok(surplus)
}

struct Hunt<'a> {
    graph: &'a Graph,
    sees_tau: bool,
    /// Of the side that must follow.
    is_partial: bool,
}

impl Hunt<'_> {
    fn close(&self, mut states: Vec<StateId>) -> Vec<StateId> {
        if !self.sees_tau {
            return self.graph.tau_closure(states);
        }
        states.sort_unstable();
        states.dedup();
        states
    }

    /// Searches the pairs of a state of one side and all that the other can be in after the same trace.
    fn run(
        &self,
        own: StateId,
        other: StateId,
        watch: &mut Watch,
    ) -> Result<Option<Vec<Label>>, Limit> {
        let graph = self.graph;
        let mut pairs =
            IndexMap::<(StateId, Vec<StateId>), Option<(usize, LabelId)>, FxBuildHasher>::default();
        pairs.extend(
            self.close(vec![own]).into_iter().map(|it| ((it, self.close(vec![other])), None)),
        );
        let mut seen = FxHashMap::<StateId, Vec<usize>>::default();
        let (mut next, mut work) = (0, 0);
        while let Some((state, followers)) = pairs.get_index(next).map(|(pair, _)| pair.clone()) {
            watch.poll()?;
            if work > BUDGET + BUDGET_PER_EDGE * graph.edge_count() {
                return Err(Limit::Memory);
            }
            let can_follow = followers.binary_search(&state).is_ok()
                || (self.is_partial && followers.iter().any(|&it| graph.is_cut(it)));
            let steps = graph.steps(state).filter(|it| self.sees_tau || it.label != LabelId::TAU);
            for alike in
                steps.filter(|_| !can_follow).collect_vec().chunk_by(|a, b| a.label == b.label)
            {
                let label = alike[0].label;
                let edges = followers.iter().flat_map(|&it| graph.edges_by(it, label));
                let after = self.close(edges.map(|edge| edge.target).collect());
                if after.is_empty() {
                    let links = std::iter::successors(Some((next, label)), |link| pairs[link.0]);
                    let trace = links.map(|link| graph.label(link.1).clone()).collect_vec();
                    return Ok(Some(trace.into_iter().rev().collect()));
                }
                for target in self.close(alike.iter().map(|edge| edge.target).collect()) {
                    // Whatever escapes these followers escapes fewer of them, and no later.
                    let known = seen.entry(target).or_default();
                    work += after.len() + known.len();
                    let has_fewer = |&earlier: &usize| {
                        let fewer = pairs.get_index(earlier).map_or(&after, |(pair, _)| &pair.1);
                        fewer.iter().all(|it| after.binary_search(it).is_ok())
                    };
                    if !known.iter().rev().any(has_fewer) {
                        let entry = pairs.entry((target, after.clone()));
                        known.push(entry.index());
                        entry.or_insert(Some((next, label)));
                    }
                }
            }
            next += 1;
        }
        Ok(None)
    }
}
