//! Partition refinement by signatures, for strong and branching bisimulation.
//!
//! Only the states next to a change get a new signature, and the largest part of a block keeps its
//! number, so a state moves at most log n times and long chains cost no more than wide systems.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::components::{Components, Groups};
use super::{ERROR, Graph, LabelId, Limit, StateId, Watch};

/// In a signature, stands for the label of a `tau` that stays in its block.
const INERT: u64 = u32::MAX as u64;

/// With `branching`, every `tau` must lead to a lower-numbered state.
pub(super) fn refine(
    graph: &Graph,
    branching: bool,
    watch: &mut Watch,
) -> Result<Components, Limit> {
    let edges = graph.states().flat_map(|state| {
        let edges = graph.edges(state).iter().filter(|edge| edge.target != ERROR);
        edges.map(move |edge| (edge.target, (state, branching && edge.label == LabelId::TAU)))
    });
    let sources = Groups::new(graph.len(), edges);
    let mut refiner = Refiner {
        graph,
        branching,
        sources: &sources,
        order: graph.states().collect(),
        place: graph.states().collect(),
        block_of: vec![0; graph.len()],
        blocks: vec![Block { start: 0, dirty: 0, end: graph.len() as u32 }],
        waiting: vec![0],
        part_of: vec![0; graph.len()],
        signatures: Signatures::default(),
    };
    while let Some(block) = refiner.waiting.pop() {
        watch.poll()?;
        refiner.split(block);
    }
    Ok(Components { count: refiner.blocks.len(), of: refiner.block_of })
}

/// A range of `order`. The states from `dirty` on may have changed their signature.
#[derive(Clone, Copy)]
struct Block {
    start: u32,
    dirty: u32,
    end: u32,
}

struct Refiner<'a> {
    graph: &'a Graph,
    branching: bool,
    /// The edges into each state: their source, and whether they could be inert.
    sources: &'a Groups<(StateId, bool)>,
    order: Vec<StateId>,
    place: Vec<u32>,
    block_of: Vec<u32>,
    blocks: Vec<Block>,
    waiting: Vec<u32>,
    /// During a split, the number of a dirty state's signature. Clean states are part 0.
    part_of: Vec<u32>,
    signatures: Signatures,
}

impl Refiner<'_> {
    fn soil(&mut self, state: StateId) {
        let number = self.block_of[state as usize];
        let (block, place) = (&mut self.blocks[number as usize], self.place[state as usize]);
        if place >= block.dirty || block.end - block.start == 1 {
            return;
        }
        if block.dirty == block.end {
            self.waiting.push(number);
        }
        block.dirty -= 1;
        self.order.swap(place as usize, block.dirty as usize);
        self.place[self.order[place as usize] as usize] = place;
        self.place[state as usize] = block.dirty;
    }

    fn split(&mut self, number: u32) {
        if self.branching {
            self.soil_inert_sources(number);
        }
        let Block { start, dirty, end } = self.blocks[number as usize];
        let range = dirty as usize..end as usize;
        self.order[range.clone()].sort_unstable();
        self.signatures.clear();
        let mut sizes = vec![dirty - start];
        for place in range.clone() {
            let part = self.sign(self.order[place]);
            self.part_of[self.order[place] as usize] = part;
            sizes.resize(sizes.len().max(part as usize + 1), 0);
            sizes[part as usize] += 1;
        }
        self.order[range.clone()].sort_by_key(|&state| self.part_of[state as usize]);
        for place in range {
            self.place[self.order[place] as usize] = place as u32;
            self.part_of[self.order[place] as usize] = 0;
        }

        let largest = (0..sizes.len()).max_by_key(|&part| sizes[part]);
        let (mut moved, mut start) = (Vec::new(), start);
        for (part, &size) in sizes.iter().enumerate().filter(|&(_, &size)| size > 0) {
            let block = Block { start, dirty: start + size, end: start + size };
            if Some(part) == largest {
                self.blocks[number as usize] = block;
            } else {
                let states = &self.order[start as usize..block.end as usize];
                states.iter().for_each(|&it| self.block_of[it as usize] = self.blocks.len() as u32);
                moved.extend_from_slice(states);
                self.blocks.push(block);
            }
            start = block.end;
        }
        moved.into_iter().for_each(|state| self.soil_neighbours(state, number));
    }

    /// A state's signature rests on those of the states that it reaches by inert steps.
    fn soil_inert_sources(&mut self, number: u32) {
        let mut place = self.blocks[number as usize].end;
        while place > self.blocks[number as usize].dirty {
            place -= 1;
            for &(source, is_tau) in self.sources.get(self.order[place as usize]) {
                if is_tau && self.block_of[source as usize] == number {
                    self.soil(source);
                }
            }
        }
    }

    fn soil_neighbours(&mut self, moved: StateId, old_block: u32) {
        for &(source, is_tau) in self.sources.get(moved) {
            if !is_tau || self.block_of[source as usize] != self.block_of[moved as usize] {
                self.soil(source);
            }
        }
        let mut taus = self.graph.edges(moved).iter().take_while(|edge| edge.label == LabelId::TAU);
        if self.branching && taus.any(|edge| self.block(edge.target) == old_block) {
            self.soil(moved);
        }
    }

    fn block(&self, state: StateId) -> u32 {
        self.block_of.get(state as usize).copied().unwrap_or(ERROR)
    }

    fn sign(&mut self, state: StateId) -> u32 {
        let mut signature = std::mem::take(&mut self.signatures.scratch);
        signature.clear();
        signature.extend(self.graph.edges(state).iter().map(|edge| {
            let block = self.block(edge.target);
            match self.branching && edge.label == LabelId::TAU && block == self.block(state) {
                true => INERT << 32 | u64::from(self.part_of[edge.target as usize]),
                false => u64::from(edge.label.0) << 32 | u64::from(block),
            }
        }));
        signature.sort_unstable();
        signature.dedup();
        // A state joins the part that it can slip into, if that can do all else that it can.
        let part = match signature.split_last() {
            Some((&last, rest))
                if last >> 32 == INERT && self.signatures.covers(last as u32, rest) =>
            {
                last as u32
            }
            _ => self.signatures.intern(&signature),
        };
        self.signatures.scratch = signature;
        part
    }
}

/// The distinct signatures of one split, numbered from 1.
#[derive(Default)]
struct Signatures {
    items: Vec<u64>,
    ends: Vec<usize>,
    table: HashTable<u32>,
    scratch: Vec<u64>,
}

impl Signatures {
    fn clear(&mut self) {
        self.items.clear();
        self.ends.clear();
        self.ends.push(0);
        // Clearing a table costs as much as its capacity, and most splits are small.
        self.table.clear();
        self.table.shrink_to(64, |_| 0);
    }

    fn covers(&self, part: u32, items: &[u64]) -> bool {
        let known = || &self.items[self.ends[part as usize - 1]..self.ends[part as usize]];
        part > 0 && items.iter().all(|item| known().binary_search(item).is_ok())
    }

    fn intern(&mut self, signature: &[u64]) -> u32 {
        let get = |&part: &u32| &self.items[self.ends[part as usize - 1]..self.ends[part as usize]];
        let hash = FxBuildHasher.hash_one(signature);
        if let Some(&part) = self.table.find(hash, |part| get(part) == signature) {
            return part;
        }
        let part = self.ends.len() as u32;
        self.table.insert_unique(hash, part, |part| FxBuildHasher.hash_one(get(part)));
        self.items.extend_from_slice(signature);
        self.ends.push(self.items.len());
        part
    }
}
