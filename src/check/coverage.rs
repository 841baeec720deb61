//! How much of a machine a search has seen.

use indexmap::IndexMap;
use serde::Serialize;

use crate::lts::{Goal, Limits, StateId, TransitionSystem, explore};

#[derive(Debug, Default, Serialize)]
pub struct Coverage {
    /// Expanded, with a step. A state that is cut or final counts as live.
    pub live: usize,
    /// Found, but not expanded before a limit was met.
    pub open: usize,
    pub deadlocked: usize,
    /// The transitions of each action, those into ERROR included.
    pub actions: IndexMap<String, u64>,
}

pub fn coverage(system: &dyn TransitionSystem, limits: &Limits) -> Coverage {
    let mut found = explore(system, Goal { graph: true, ..Goal::default() }, limits);
    let (graph, declared) = (found.graph.take().unwrap_or_default(), system.actions());
    let mut coverage =
        Coverage { open: found.counts.states - found.expanded, ..Coverage::default() };
    let mut by_label = vec![0; graph.labels().len()];
    for state in (StateId::from(graph.rooted)..).take(found.expanded) {
        *if graph.edges(state).is_empty() {
            &mut coverage.deadlocked
        } else {
            &mut coverage.live
        } += 1;
        graph.steps(state).for_each(|edge| by_label[edge.label.index()] += 1);
    }
    coverage.actions = declared.iter().map(|action| (action.name.clone(), 0)).collect();
    for (label, count) in graph.labels().iter().zip(by_label).filter(|(_, count)| *count > 0) {
        let action = declared.iter().find(|action| label.starts_with(&action.label));
        *coverage
            .actions
            .entry(action.map_or_else(|| label.to_string(), |action| action.name.clone()))
            .or_default() += count;
    }
    coverage
}
