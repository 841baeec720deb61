//! Hiding and renaming. As in FSP, a label stands for all the labels that it starts.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Edge, Graph, Label, LabelId, Labels};

#[derive(Clone, Debug, Default)]
pub struct Prefixes(FxHashSet<Label>);

impl Prefixes {
    pub fn covers(&self, label: &Label) -> bool {
        label.prefixes().any(|prefix| self.0.contains(&prefix))
    }
}

impl FromIterator<Label> for Prefixes {
    fn from_iter<I: IntoIterator<Item = Label>>(labels: I) -> Self {
        Self(labels.into_iter().collect())
    }
}

#[derive(Clone, Debug)]
pub enum Hiding {
    These(Prefixes),
    AllBut(Prefixes),
}

impl Hiding {
    pub fn hides(&self, label: &Label) -> bool {
        match self {
            Hiding::These(hidden) => hidden.covers(label),
            Hiding::AllBut(kept) => !kept.covers(label),
        }
    }
}

/// Replaces the longest prefix that it knows, by each of that prefix's new names.
#[derive(Clone, Debug, Default)]
pub struct Renaming(FxHashMap<Label, Vec<Label>>);

impl Renaming {
    pub fn add(&mut self, old: Label, new: Label) {
        self.0.entry(old).or_default().push(new);
    }

    pub fn apply(&self, label: &Label) -> Vec<Label> {
        match label.prefixes().rev().find_map(|old| self.0.get_key_value(&old)) {
            Some((old, names)) => {
                names.iter().map(|new| new.join(&label.0[old.0.len()..])).unique().collect()
            }
            None => vec![label.clone()],
        }
    }
}

impl Graph {
    /// Gives each edge that is not `tau` all the new names of its label, or `tau` if there are none.
    pub fn relabel(&self, names: impl Fn(&Label) -> Vec<Label>) -> Graph {
        let table = Labels::default();
        let renamed = |label| names(label).iter().map(|name| table.intern(name)).collect_vec();
        let mut ids = self.labels().iter().map(renamed).collect_vec();
        ids[LabelId::TAU.index()].clear();
        ids.iter_mut().filter(|ids| ids.is_empty()).for_each(|ids| ids.push(LabelId::TAU));
        let mut graph = self.emptied();
        for state in self.states() {
            for edge in self.edges(state) {
                ids[edge.label.index()]
                    .iter()
                    .for_each(|&label| graph.push_edge(Edge { label, ..*edge }));
            }
            graph.end_state();
        }
        graph.adopt_labels(&table);
        graph
    }
}
