//! A machine's graph, reduced until it can be read.

use itertools::Itertools;

use super::{Line, MOST_LINES, Node, Picture, Tone, arrows, listed};
use crate::check::Valuation;
use crate::lts::{ERROR, ERROR_LABEL, Equivalence, Graph, Label, StateId, Watch};

impl Picture {
    /// `is_whole` says whether the search was finished. States must be numbered breadth-first.
    pub fn machine(
        graph: &Graph,
        is_whole: bool,
        valuation: &dyn Fn(StateId) -> Valuation,
        most: usize,
        watch: &mut Watch,
    ) -> Picture {
        let states = graph.counts().states;
        let fits = |graph: &Graph| fitting(graph, most) == graph.len();
        if !fits(graph) && is_whole {
            let bare = |label: &Label| Vec::from_iter(label.prefixes().next());
            let mut merged = graph.minimise(Equivalence::Strong, watch).ok();
            let mut how = "equivalent states are merged";
            if let Some(large) = merged.take_if(|merged| !fits(merged)) {
                merged = large.relabel(bare).minimise(Equivalence::Strong, watch).ok();
                how = "arguments are left out, and states that then behave alike are merged";
            }
            if let Some(merged) = merged.filter(fits) {
                let mut picture = draw(&merged, merged.len(), &|_| Vec::new());
                picture
                    .reductions
                    .push(format!("{how}, from {states} to {}", merged.counts().states));
                return picture;
            }
        }
        let count = fitting(graph, most);
        let mut picture = draw(graph, count, valuation);
        if count < graph.len() || !is_whole {
            let (count, all) = (
                count.saturating_sub(graph.rooted.into()),
                if is_whole { "" } else { "at least " },
            );
            picture.reductions.push(format!(
                "only the {count} states nearest the start are shown, of {all}{states}"
            ));
        }
        picture
    }
}

/// How many of the first states can be drawn.
fn fitting(graph: &Graph, most: usize) -> usize {
    let near = graph.len().min(most + usize::from(graph.rooted)) as StateId;
    let links = (0..near).flat_map(|state| {
        let targets =
            graph.steps(state).map(|edge| edge.target).filter(move |&it| it < near && it != state);
        targets.unique().map(move |target| state.max(target))
    });
    // Many more arrows than that make a thicket.
    links.sorted().nth(most + most / 2).unwrap_or(near) as usize
}

fn draw(graph: &Graph, count: usize, valuation: &dyn Fn(StateId) -> Valuation) -> Picture {
    let shown = 0..count as StateId;
    let mut values = shown.clone().map(valuation).collect_vec();
    let first = values.iter().find(|it| !it.is_empty()).cloned().unwrap_or_default();
    let is_fixed =
        |binding: &(String, String)| values.iter().all(|it| it.is_empty() || it.contains(binding));
    let fixed =
        first.iter().filter(|binding| count > 1 && is_fixed(binding)).cloned().collect_vec();
    values.iter_mut().for_each(|own| own.retain(|binding| !fixed.contains(binding)));
    // Where a state cannot show all that varies, each arrow shows what it changes.
    let has_many = values.iter().any(|own| own.len() > MOST_LINES);
    let is_shown = |target: StateId| target == ERROR || shown.contains(&target);

    let node = |state: StateId| {
        let is_stuck = graph.edges(state).is_empty();
        let mut node = match state {
            0 if graph.rooted => Node::named("start", Tone::Plain),
            _ if is_stuck => Node::named(&format!("{state}: deadlock"), Tone::Fault),
            _ => Node::named(&state.to_string(), Tone::Plain),
        };
        if !has_many || state == 0 {
            node.lines.extend(Line::values(&values[state as usize]));
        }
        let is_open = graph.is_cut(state) || !graph.steps(state).all(|edge| is_shown(edge.target));
        Node { is_open, is_final: graph.is_final(state), ..node }
    };
    let mut picture = Picture { nodes: shown.clone().map(node).collect(), ..Picture::default() };
    let steps = shown.clone().flat_map(|state| {
        graph.steps(state).filter(|edge| is_shown(edge.target)).map(move |edge| {
            let tone = if edge.target == ERROR { Tone::Fault } else { Tone::Plain };
            (state as usize, count.min(edge.target as usize), tone, graph.label(edge.label))
        })
    });
    picture.arrows = arrows(steps);
    if picture.arrows.iter().any(|arrow| arrow.to == count) {
        picture.nodes.push(Node::named(ERROR_LABEL, Tone::Fault));
    }
    for arrow in picture.arrows.iter_mut().filter(|arrow| has_many && arrow.to < count) {
        let changes = values[arrow.to].iter().filter(|it| !values[arrow.from].contains(it));
        arrow.lines.extend(Line::values(&changes.cloned().collect()));
    }
    if !fixed.is_empty() {
        picture.remark(&format!("In all these states: {}", listed(&fixed)));
    }
    if picture.nodes.iter().any(|node| node.is_open) {
        picture.remark("A dashed state has steps that are not shown.");
    }
    picture
}
