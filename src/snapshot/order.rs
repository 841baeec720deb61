//! An order on the states of a minimal graph that does not depend on how they are numbered.

use itertools::Itertools;

use crate::lts::{ERROR, Graph, Groups, Limit, StateId, Watch};

/// A different number for each state.
///
/// States are split by colour in rounds, as for bisimulation. Every choice is made by comparing
/// colours, labels and sizes, which is what makes the result canonical.
pub fn colours(graph: &Graph, watch: &mut Watch) -> Result<Vec<u32>, Limit> {
    let edges = graph.states().flat_map(|state| {
        let edges = graph.edges(state).iter().filter(|edge| edge.target != ERROR);
        edges.map(move |edge| (edge.target, state))
    });
    let sources = Groups::new(graph.len(), edges);
    let (mut colours, mut sizes) = (vec![0; graph.len()], vec![graph.len()]);
    let mut dirty = graph.states().collect_vec();
    while !dirty.is_empty() {
        watch.check(0, None)?;
        let colour = |state: StateId| colours.get(state as usize).copied().unwrap_or(ERROR);
        let sign = |&state: &StateId| {
            let edges = graph.edges(state).iter().map(|edge| (edge.label, colour(edge.target)));
            (colour(state), edges.sorted_unstable().dedup().collect_vec(), state)
        };
        let signed = dirty.iter().map(sign).sorted_unstable().collect_vec();
        dirty.clear();
        for block in signed.chunk_by(|a, b| a.0 == b.0) {
            let (old, parts) = (block[0].0 as usize, block.chunk_by(|a, b| a.1 == b.1));
            // The states that no change has touched keep the colour, or else the largest part does.
            let keeper = parts.clone().position_max_by_key(|part| part.len());
            let keeper = keeper.filter(|_| block.len() == sizes[old]);
            for (_, part) in parts.enumerate().filter(|(index, _)| Some(*index) != keeper) {
                for &(.., state) in part {
                    colours[state as usize] = sizes.len() as u32;
                    dirty.extend(sources.get(state));
                }
                sizes[old] -= part.len();
                sizes.push(part.len());
            }
        }
        dirty.retain(|&state| sizes[colours[state as usize] as usize] > 1);
        dirty.sort_unstable();
        dirty.dedup();
    }
    Ok(colours)
}
