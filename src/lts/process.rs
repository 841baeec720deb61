//! A graph with an alphabet: what FSP's operators work on.

use std::sync::LazyLock;

use itertools::Itertools;

use super::{ERROR, Edge, Equivalence, Graph, Label, LabelId, Labels, Limit, StateId, Watch};
use crate::source::Span;

/// Loops on END. No action can have this name.
pub static END: LazyLock<Label> = LazyLock::new(|| Label::parse("END"));

#[derive(Clone, Debug)]
pub struct Process {
    pub name: String,
    pub span: Option<Span>,
    /// The outermost label that it was given, as in `p1:LIGHT`.
    pub instance: Option<Label>,
    pub graph: Graph,
    /// The actions that cannot happen without it, sorted.
    pub alphabet: Vec<Label>,
}

impl Process {
    /// Its alphabet is the actions on its edges and those in `more`.
    pub fn new(name: String, span: Option<Span>, graph: Graph, more: Vec<Label>) -> Self {
        let labels = graph.actions().chain(more);
        let alphabet = labels.filter(is_action).sorted().dedup().collect();
        Self { name, span, instance: None, graph, alphabet }
    }

    pub fn is_end(&self, state: StateId) -> bool {
        matches!(self.graph.edges(state), [edge] if *self.graph.label(edge.label) == *END)
    }

    /// An action with no new name is hidden.
    pub fn relabel(&mut self, names: impl Fn(&Label) -> Vec<Label>) {
        let any = |label: &Label| if is_action(label) { names(label) } else { vec![label.clone()] };
        self.graph = self.graph.relabel(any);
        self.alphabet = self.alphabet.iter().flat_map(&names).sorted().dedup().collect();
    }

    pub fn is_deterministic(&self) -> bool {
        let differ =
            |state| self.graph.edges(state).windows(2).all(|it| it[0].label != it[1].label);
        !self.graph.has_tau() && self.graph.states().all(differ)
    }

    /// Makes each action of the alphabet lead to ERROR wherever it was refused.
    pub fn complete(&mut self, watch: &mut Watch) -> Result<(), Limit> {
        let labels: Labels = self.graph.labels().iter().collect();
        let alphabet = self.alphabet.iter().map(|label| labels.intern(label)).collect_vec();
        let (end, mut graph) = (labels.find(&END), Graph::default());
        for state in self.graph.states() {
            watch.poll()?;
            let kept = self.graph.edges(state).iter().filter(|edge| Some(edge.label) != end);
            let refused = alphabet.iter().filter(|&&it| self.graph.edges_by(state, it).is_empty());
            kept.copied()
                .chain(refused.map(|&it| Edge::error(it)))
                .for_each(|it| graph.push_edge(it));
            graph.end_state();
        }
        graph.adopt_labels(&labels);
        self.graph = graph;
        Ok(())
    }

    pub fn minimise(&mut self, watch: &mut Watch) -> Result<(), Limit> {
        self.graph = self.graph.minimise(Equivalence::Weak, watch)?;
        Ok(())
    }

    pub fn determinise(&mut self, watch: &mut Watch) -> Result<(), Limit> {
        let is_mark = |edge: Edge, state: StateId| {
            let label = self.graph.label(edge.label);
            edge.target == state && (*label == *END || label.ends_with(LabelId::BEYOND_BOUND))
        };
        self.graph = self.graph.determinise_with(is_mark, watch)?;
        Ok(())
    }

    /// The edges of a state as composition sees them: without END's loop, and with one END.
    pub(super) fn steps(&self, state: StateId, end: Option<StateId>) -> impl Iterator<Item = Edge> {
        let edges = self.graph.edges(state).iter();
        edges.filter(|edge| *self.graph.label(edge.label) != *END).map(move |&edge| match end {
            Some(end) if edge.target != ERROR && self.is_end(edge.target) => {
                Edge { target: end, ..edge }
            }
            _ => edge,
        })
    }
}

fn is_action(label: &Label) -> bool {
    *label != *END
}
