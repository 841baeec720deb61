//! Two machines laid over each other, with what only one of them can do in colour.

use std::collections::{BTreeSet, VecDeque};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::{Line, Node, Picture, Tone, arrows};
use crate::lts::{ERROR, ERROR_LABEL, Equivalence, Graph, Label, LabelId, Limit, StateId, Watch};

/// The overlay is followed no further than this.
const MOST_PLACES: usize = 200_000;
const TONES: [Tone; 2] = [Tone::Removed, Tone::Added];

/// The states that each side can be in after some trace. One side may have none.
type Place = [Vec<StateId>; 2];

#[derive(Default)]
struct Overlay {
    /// Each with the place that first led to it.
    places: IndexMap<Place, Option<usize>>,
    steps: Vec<(usize, usize, Tone, Label)>,
    /// The places whose steps are known.
    expanded: usize,
}

impl Picture {
    pub fn difference(
        graphs: [Graph; 2],
        names: [&str; 2],
        equivalence: Equivalence,
        most: usize,
        watch: &mut Watch,
    ) -> Result<Picture, Limit> {
        // Steps that the comparison does not see would be coloured for no reason.
        let seen =
            if equivalence == Equivalence::Strong { equivalence } else { Equivalence::Trace };
        let [old, new] = graphs.map(|graph| graph.minimise(seen, watch));
        let overlay = Overlay::new(&[old?, new?], watch)?;
        let shown = overlay.choose(most);
        let node = |&index: &usize| {
            let (place, _) = overlay.places.get_index(index).expect("places are never removed");
            let tone = |has: &dyn Fn(&[StateId]) -> bool| match place.each_ref().map(|it| has(it)) {
                [true, false] => Tone::Removed,
                [false, true] => Tone::Added,
                _ => Tone::Plain,
            };
            let mut node = Node::named(&index.to_string(), tone(&|states| !states.is_empty()));
            if place.iter().any(|states| states.contains(&ERROR)) {
                node.lines.push(Line::new(ERROR_LABEL, tone(&|states| states.contains(&ERROR))));
            }
            let mut own = overlay.steps.iter().filter(|step| step.0 == index);
            Node {
                is_open: index >= overlay.expanded || own.any(|step| !shown.contains(&step.1)),
                ..node
            }
        };
        let steps = overlay.steps.iter().filter_map(|(from, to, tone, label)| {
            Some((shown.get_index_of(from)?, shown.get_index_of(to)?, *tone, label))
        });
        let mut picture = Picture {
            title: format!("From {} to {}", names[0], names[1]),
            nodes: shown.iter().map(node).collect(),
            arrows: arrows(steps),
            ..Picture::default()
        };
        for (sign, name, tone) in itertools::izip!(['-', '+'], names, TONES) {
            picture.caption.push(Line::whole(&format!("{sign} only in {name}"), tone));
        }
        if overlay.steps.iter().all(|step| step.2 == Tone::Plain) {
            picture.remark("No trace tells the two apart here.");
        }
        if shown.len() < overlay.places.len() {
            picture.reductions.push(format!(
                "{} of {} states are shown, on the way to the nearest differences; a dashed one has more steps",
                shown.len(),
                overlay.places.len()
            ));
        }
        Ok(picture)
    }
}

impl Overlay {
    /// First follows what both sides can do. A step of one side alone then goes back to a place
    /// where that side is in the same states, if there is one.
    fn new(graphs: &[Graph; 2], watch: &mut Watch) -> Result<Self, Limit> {
        let mut this = Overlay::default();
        this.places.insert(graphs.each_ref().map(|it| it.states().take(1).collect()), None);
        let (mut homes, mut lone) =
            (IndexMap::<(usize, Vec<StateId>), usize>::new(), VecDeque::new());
        while this.places.len() < MOST_PLACES {
            watch.poll()?;
            let Some((place, _)) = this.places.get_index(this.expanded) else {
                let Some((from, side, states, label)) = lone.pop_front() else { break };
                let to = *homes.entry((side, states)).or_insert_with_key(|(_, states)| {
                    let mut place = Place::default();
                    place[side].clone_from(states);
                    this.reach(place, from)
                });
                this.steps.push((from, to, TONES[side], label));
                continue;
            };
            let (from, mut moves) =
                (this.expanded, std::collections::BTreeMap::<Label, [BTreeSet<StateId>; 2]>::new());
            for (side, graph) in graphs.iter().enumerate() {
                homes.entry((side, place[side].clone())).or_insert(from);
                for &state in place[side].iter().filter(|&&state| state != ERROR) {
                    let edges =
                        graph.steps(state).map(|edge| (graph.label(edge.label), edge.target));
                    // Only one side may have a root.
                    let needs_root = from == 0 && !graph.rooted && graphs[1 - side].rooted;
                    let root = [(graph.label(LabelId::INITIALISE), state)];
                    for (label, target) in if needs_root { root.to_vec() } else { edges.collect() }
                    {
                        moves.entry(label.clone()).or_default()[side].insert(target);
                    }
                }
            }
            for (label, targets) in moves {
                match targets.map(Vec::from_iter) {
                    [old, new] if new.is_empty() => lone.push_back((from, 0, old, label)),
                    [old, new] if old.is_empty() => lone.push_back((from, 1, new, label)),
                    both => {
                        let to = this.reach(both, from);
                        this.steps.push((from, to, Tone::Plain, label));
                    }
                }
            }
            this.expanded += 1;
        }
        Ok(this)
    }

    fn reach(&mut self, place: Place, from: usize) -> usize {
        let entry = self.places.entry(place);
        let index = entry.index();
        entry.or_insert(Some(from));
        index
    }

    /// All the places if they are few; else those on the way to the first steps of one side alone.
    fn choose(&self, most: usize) -> IndexSet<usize> {
        let differences = self.steps.iter().filter(|step| step.2 != Tone::Plain).collect_vec();
        if self.places.len() <= most || differences.is_empty() {
            return (0..self.places.len().min(most)).collect();
        }
        // One of each colour comes first.
        let firsts = differences.iter().unique_by(|step| step.2);
        let mut shown = IndexSet::from([0]);
        for (from, to, ..) in firsts.chain(differences.iter().take(most)) {
            let path = std::iter::successors(Some(*from), |&place| self.places[place]);
            let more =
                path.chain([*to]).filter(|place| !shown.contains(place)).unique().collect_vec();
            if shown.len() + more.len() <= most {
                shown.extend(more);
            } else if shown.len() == 1 {
                // The way there is too long to show, so the picture starts further on.
                let ending = std::iter::successors(Some(*from), |&place| self.places[place]);
                let ending = ending.take(most.div_ceil(4)).collect_vec();
                return ending.into_iter().rev().chain([*to]).collect();
            }
        }
        shown.sort();
        shown
    }
}
