//! Names for states that survive a change elsewhere in the machine.
//!
//! A state is named by a hash of a path to it. The path starts at the nearest landmark: the start,
//! or a state that some label always leads to. So an edit renames only the states whose own path
//! it touches. The digests of stored snapshots rest on every detail here.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use super::order::colours;
use crate::lts::{ERROR, Edge, Graph, Groups, LabelId, Limit, StateId, Watch};

const LEAST_DIGITS: usize = 6;
const LONGEST_PREFIX: usize = 24;
const EMPTY_PATH: u128 = 0;
const LANDMARK: u128 = u128::MAX;

pub struct Names {
    pub of: Vec<String>,
    /// Each state comes just before those that were named through it.
    pub order: Vec<StateId>,
}

#[derive(Clone, Copy)]
struct Path {
    parent: StateId,
    label: LabelId,
    /// The hash of the steps since the landmark.
    relative: u128,
    /// The hash of the landmark and those steps.
    absolute: u128,
}

struct Search<'a> {
    graph: &'a Graph,
    labels: Vec<String>,
    paths: Vec<Option<Path>>,
    found: Vec<StateId>,
    /// Worked out only if some choice cannot be told apart more simply.
    colours: Option<Vec<u32>>,
}

impl Names {
    pub fn new(graph: &Graph, watch: &mut Watch) -> Result<Self, Limit> {
        let labels = graph.labels().iter().map(ToString::to_string).collect();
        let paths = vec![None; graph.len()];
        let mut search = Search { graph, labels, paths, found: Vec::new(), colours: None };
        search.run(watch)?;
        Ok(Self { of: search.names(), order: search.preorder() })
    }
}

fn extend(path: u128, step: &str) -> u128 {
    let hash = Sha256::new().chain_update(path.to_be_bytes()).chain_update(step).finalize();
    hash[..16].iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

impl Search<'_> {
    fn is_new(&self, state: StateId) -> bool {
        matches!(self.paths.get(state as usize), Some(None))
    }

    fn reach(&mut self, state: StateId, path: Path) {
        if self.is_new(state) {
            self.paths[state as usize] = Some(path);
            self.found.push(state);
        }
    }

    fn path(&self, state: StateId) -> Path {
        self.paths[state as usize].expect("all states of a minimal graph are reachable")
    }

    /// Breadth-first. A label with one target is followed only when no other leads anywhere new, so
    /// a jump into known territory renames nothing.
    fn run(&mut self, watch: &mut Watch) -> Result<(), Limit> {
        let graph = self.graph;
        let (mut first, mut has_several) =
            (vec![None; self.labels.len()], vec![false; self.labels.len()]);
        for edge in
            graph.states().flat_map(|state| graph.edges(state)).filter(|it| it.target != ERROR)
        {
            let label = edge.label.index();
            has_several[label] |= *first[label].get_or_insert(edge.target) != edge.target;
        }
        let start =
            Path { parent: ERROR, label: LabelId::TAU, relative: EMPTY_PATH, absolute: EMPTY_PATH };
        self.reach(0, start);
        let (mut next, mut jumps) = (0, Vec::new());
        while let Some(&parent) = self.found.get(next) {
            watch.poll()?;
            for alike in graph.edges(parent).chunk_by(|a, b| a.label == b.label) {
                if !alike.iter().any(|edge| self.is_new(edge.target)) {
                    continue;
                }
                let (label, from) = (alike[0].label, self.path(parent));
                if !has_several[label.index()] {
                    jumps.push((alike[0], parent));
                    continue;
                }
                for (step, target) in self.steps(alike, watch)? {
                    let [relative, absolute] =
                        [from.relative, from.absolute].map(|it| extend(it, &step));
                    self.reach(target, Path { parent, label, relative, absolute });
                }
            }
            next += 1;
            if next == self.found.len() {
                jumps.sort_by_key(|(edge, _)| edge.label);
                for (Edge { label, target }, parent) in jumps.drain(..) {
                    let absolute = extend(LANDMARK, &self.labels[label.index()]);
                    self.reach(target, Path { parent, label, relative: EMPTY_PATH, absolute });
                }
            }
        }
        Ok(())
    }

    /// A different text for each of the edges that one state has with one label. A target is told by
    /// the first label that it alone offers, or else by its rank among those that have none.
    fn steps(
        &mut self,
        alike: &[Edge],
        watch: &mut Watch,
    ) -> Result<Vec<(String, StateId)>, Limit> {
        let graph = self.graph;
        let targets = alike.iter().map(|edge| edge.target).filter(|&it| it != ERROR).collect_vec();
        let label = &self.labels[alike[0].label.index()];
        if let [only] = targets[..] {
            return Ok(vec![(label.clone(), only)]);
        }
        let offers = |state: StateId| graph.edges(state).iter().map(|edge| edge.label).dedup();
        let offerers = targets.iter().flat_map(|&state| offers(state)).counts();
        let (mut steps, mut rest) = (Vec::new(), Vec::new());
        for state in targets {
            match offers(state).find(|offer| offerers[offer] == 1) {
                Some(own) => steps.push((format!("{label}\n{}", self.labels[own.index()]), state)),
                None => rest.push((offers(state).collect_vec(), 0, state)),
            }
        }
        if !rest.iter().map(|(offers, ..)| offers).all_unique() {
            let colours = match &mut self.colours {
                Some(known) => known,
                absent => absent.insert(colours(graph, watch)?),
            };
            rest.iter_mut().for_each(|(_, colour, state)| *colour = colours[*state as usize]);
        }
        let ranked = rest.into_iter().sorted().zip(0..);
        steps.extend(ranked.map(|((.., state), rank)| (format!("{label}\n\n{rank:010}"), state)));
        steps.sort();
        Ok(steps)
    }

    /// The first state with some steps since its landmark is named by those alone, so that its name
    /// outlasts a change of landmark.
    fn names(&self) -> Vec<String> {
        let (mut claimed, mut taken) = (FxHashSet::default(), FxHashSet::default());
        let mut prefixes = FxHashMap::default();
        let mut names = vec!["start".to_owned(); self.graph.len()];
        claimed.insert(EMPTY_PATH);
        for &state in &self.found[1..] {
            let Path { label, relative, absolute, .. } = self.path(state);
            let hash = if claimed.insert(relative) { relative } else { absolute };
            let prefix: &String = prefixes.entry(label).or_insert_with(|| {
                let characters = self.labels[label.index()].chars().take(LONGEST_PREFIX);
                characters.take_while(|it| it.is_ascii_alphanumeric() || *it == '_').collect()
            });
            let name = format!("{prefix}_{hash:032x}");
            let ends = prefix.len() + 1 + LEAST_DIGITS..name.len();
            let short = ends.map(|end| &name[..end]).find(|it| taken.insert(it.to_string()));
            names[state as usize] = short.unwrap_or(&name).to_owned();
        }
        names
    }

    fn preorder(&self) -> Vec<StateId> {
        let links = self.found[1..].iter().map(|&state| (self.path(state).parent, state));
        let children = Groups::new(self.graph.len(), links);
        let (mut order, mut stack) = (Vec::new(), vec![0]);
        while let Some(state) = stack.pop() {
            order.push(state);
            let own = children.get(state).iter().sorted_by_key(|&&child| self.path(child).label);
            stack.extend(own.rev());
        }
        order
    }
}
