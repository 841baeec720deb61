//! A graph as seen through some of its variables.

use rustc_hash::FxHashSet;

use super::{ERROR, Edge, Graph, Labels, StateId};

impl Graph {
    /// Merges the states of each class. Classes are numbered from 0, in order of their first state.
    /// An action that never changes the class is left out.
    pub fn project(&self, class_of: &[StateId]) -> Graph {
        let class = |state: StateId| class_of.get(state as usize).copied().unwrap_or(ERROR);
        let action = |edge: Edge| self.label(edge.label).0.first();
        let edges =
            || self.states().flat_map(|state| self.edges(state).iter().map(move |&it| (state, it)));
        let moves = edges().filter(|&(state, edge)| class(state) != class(edge.target));
        let movers: FxHashSet<_> = moves.map(|(_, edge)| action(edge)).collect();
        let kept: FxHashSet<_> = edges()
            .filter(|&(state, edge)| edge.is_marker(state) || movers.contains(&action(edge)))
            .map(|(state, edge)| (class(state), Edge { target: class(edge.target), ..edge }))
            .collect();
        let classes = class_of.iter().max().map_or(0, |&last| last as usize + 1);
        let labels: Labels = self.labels().iter().collect();
        let mut graph = Graph::from_edges(classes, kept.into_iter().collect(), &labels);
        graph.rooted = self.rooted;
        graph
    }
}
