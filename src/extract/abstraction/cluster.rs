//! Gathers the cells that depend on each other, and makes a machine of each gathering.
//!
//! Each machine has every trace of the specification, so their composition has too.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::cell::Cell;
use super::paths::{Move, Path};
use crate::extract::Cause;
use crate::lts::{
    ERROR, Edge, Equivalence, Graph, Label, Labels, Limits, Segment, StateId, Watch, compare,
};

/// The most combinations of values of the cells of one cluster.
pub const LARGEST_CLUSTER: usize = 600;

/// What a path asks of one cell, and what it leaves there.
type Touch<'p> = (Option<usize>, Option<&'p [usize]>);

/// A path's touch on each cell of a machine, and whether it is faulty.
type Way = (Vec<(Option<usize>, Option<Vec<usize>>)>, bool);

impl Path {
    fn touch(&self, cell: usize) -> Touch<'_> {
        let read = self.reads.iter().find(|(other, _)| *other == cell).map(|(_, value)| *value);
        (read, self.writes.iter().find(|(other, _)| *other == cell).map(|(_, values)| &values[..]))
    }
}

/// Each value before, with each value after.
fn steps((read, written): Touch, count: usize) -> Vec<(usize, usize)> {
    let before = read.map_or(0..count, |value| value..value + 1);
    before
        .flat_map(|old| {
            written.map_or(vec![old], <[usize]>::to_vec).into_iter().map(move |new| (old, new))
        })
        .collect()
}

/// The clusters, and whether some cells that depend on each other had to be kept apart.
pub fn clusters(
    cells: &[Cell],
    moves: &[Move],
    together: &[usize],
    largest: usize,
) -> (Vec<Vec<usize>>, bool) {
    let count = |cell: usize| cells[cell].values.len();
    let read: FxHashSet<_> =
        moves.iter().flat_map(|it| &it.paths).flat_map(|it| &it.reads).map(|it| it.0).collect();
    let matters =
        |cell: &usize| count(*cell) > 1 && (read.contains(cell) || together.contains(cell));
    let (mut ties, mut is_split) = (BTreeSet::new(), false);
    for one in moves.iter().unique_by(|it| &it.paths).filter(|it| it.paths.len() > 1) {
        let touched = one
            .paths
            .iter()
            .flat_map(|it| it.reads.iter().map(|it| it.0).chain(it.writes.iter().map(|it| it.0)));
        for [a, b] in touched.filter(matters).sorted().dedup().array_combinations() {
            let size = count(a) * count(b);
            if !ties.contains(&(size, a, b))
                && (size > largest || are_tied(&one.paths, [a, b], [count(a), count(b)]))
            {
                ties.insert((size, a, b));
            }
        }
    }
    let mut clusters = (0..cells.len())
        .filter(|it| matters(it) && !together.contains(it))
        .map(|it| vec![it])
        .collect_vec();
    clusters.insert(0, together.iter().copied().filter(matters).collect());
    for (_, a, b) in ties {
        let [a, b] =
            [a, b].map(|cell| clusters.iter().position(|it| it.contains(&cell)).unwrap_or(0));
        let size: f64 =
            clusters[a].iter().chain(&clusters[b]).map(|it| count(*it) as f64).product();
        if a != b && size <= largest as f64 {
            let gone = clusters.remove(a.max(b));
            clusters[a.min(b)].extend(gone);
            clusters[a.min(b)].sort_unstable();
        } else {
            is_split |= a != b;
        }
    }
    (clusters, is_split)
}

/// Whether what the paths do to one cell says anything about what they do to the other.
fn are_tied(paths: &[Path], [a, b]: [usize; 2], counts: [usize; 2]) -> bool {
    let (mut left, mut right, mut both) =
        (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    let touches =
        paths.iter().filter(|path| !path.is_faulty).map(|path| (path.touch(a), path.touch(b)));
    for (a, b) in touches.unique() {
        let (a, b) = (steps(a, counts[0]), steps(b, counts[1]));
        both.extend(itertools::iproduct!(a.iter().copied(), b.iter().copied()));
        left.extend(a);
        right.extend(b);
    }
    both.len() < left.len() * right.len()
}

/// The machine of some cells. State 0 is the one before initialisation.
pub struct Machine {
    pub cells: Vec<usize>,
    /// After state 0, the position of each cell's value.
    pub states: IndexSet<Vec<usize>>,
    /// For each state, its moves by position, with their targets.
    pub edges: Vec<BTreeSet<(usize, StateId)>>,
}

impl Machine {
    pub fn new(cells: Vec<usize>, moves: &[Move]) -> Self {
        let touches = |one: &'_ Move| -> Vec<Way> {
            let own = |path: &Path| {
                cells
                    .iter()
                    .map(|it| path.touch(*it))
                    .map(|(a, b)| (a, b.map(<[usize]>::to_vec)))
                    .collect()
            };
            one.paths.iter().map(|path| (own(path), path.is_faulty)).unique().collect()
        };
        let ways = moves.iter().map(touches).collect_vec();
        let (mut states, mut edges) =
            (IndexSet::from([vec![usize::MAX; cells.len() + 1]]), Vec::new());
        while let Some(state) = states.get_index(edges.len()).cloned() {
            let mut own = BTreeSet::new();
            for (index, ways) in ways
                .iter()
                .enumerate()
                .filter(|(it, _)| (moves[*it].cause == Cause::Start) == edges.is_empty())
            {
                let applying = ways.iter().filter(|(all, _)| {
                    all.iter().zip(&state).all(|(it, old)| it.0.is_none_or(|it| it == *old))
                });
                let (faulty, sound): (Vec<_>, Vec<_>) =
                    applying.partition(|(_, is_faulty)| *is_faulty);
                // A machine that cannot see why a step fails must not make every such step fail.
                own.extend((sound.is_empty() && !faulty.is_empty()).then_some((index, ERROR)));
                for (touches, _) in sound {
                    let values = touches
                        .iter()
                        .zip(&state)
                        .map(|((_, new), old)| new.clone().unwrap_or_else(|| vec![*old]));
                    own.extend(
                        values
                            .multi_cartesian_product()
                            .map(|it| (index, states.insert_full(it).0 as StateId)),
                    );
                }
            }
            edges.push(own);
        }
        Self { cells, states, edges }
    }

    /// How many pairs of states have a step between them.
    pub fn branches(&self) -> usize {
        self.edges.iter().map(|edges| edges.iter().map(|(_, target)| target).unique().count()).sum()
    }

    /// Leaves out each cell that makes no difference to the behaviour.
    pub fn trimmed(mut self, moves: &[Move]) -> Self {
        let limits = Limits::default();
        for cell in self.cells.clone().into_iter().rev() {
            let less =
                Machine::new(self.cells.iter().copied().filter(|it| *it != cell).collect(), moves);
            if compare(&self.graph(), &less.graph(), Equivalence::Strong, &mut Watch::new(&limits))
                == Ok(None)
            {
                self = less;
            }
        }
        self
    }

    fn graph(&self) -> Graph {
        let (labels, mut ids) = (Labels::default(), BTreeMap::new());
        let edges = self
            .edges
            .iter()
            .zip(0..)
            .flat_map(|(own, source)| own.iter().map(move |it| (source, *it)));
        let edges = edges.map(|(source, (index, target))| {
            let label =
                || labels.intern(&Label([Segment::Number(index as i32)].into_iter().collect()));
            (source, Edge { label: *ids.entry(index).or_insert_with(label), target })
        });
        Graph::from_edges(self.edges.len(), edges.collect(), &labels)
    }
}
