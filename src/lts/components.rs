//! Strongly connected components, by Tarjan's algorithm without recursion.

const UNSEEN: u32 = u32::MAX;

pub struct Components {
    /// The component of each node. An edge never leads to a higher-numbered component.
    pub of: Vec<u32>,
    pub count: usize,
}

pub fn components<I: Iterator<Item = u32>>(
    nodes: usize,
    successors: impl Fn(u32) -> I,
) -> Components {
    let mut found = Components { of: vec![UNSEEN; nodes], count: 0 };
    // A node's place in `open`, lowered to that of the earliest open node that it reaches.
    let mut low = vec![UNSEEN; nodes];
    let (mut open, mut calls) = (Vec::new(), Vec::new());
    for root in 0..nodes as u32 {
        let mut entering = (low[root as usize] == UNSEEN).then_some(root);
        loop {
            if let Some(node) = entering.take() {
                low[node as usize] = open.len() as u32;
                calls.push((node, open.len() as u32, successors(node)));
                open.push(node);
            }
            let Some((node, place, rest)) = calls.last_mut() else { break };
            let (node, place) = (*node as usize, *place);
            match rest.next() {
                Some(next) if low[next as usize] == UNSEEN => entering = Some(next),
                Some(next) if found.of[next as usize] == UNSEEN => {
                    low[node] = low[node].min(low[next as usize]);
                }
                Some(_) => {}
                None => {
                    calls.pop();
                    if low[node] == place {
                        for member in open.drain(place as usize..) {
                            found.of[member as usize] = found.count as u32;
                        }
                        found.count += 1;
                    } else if let Some(&(caller, ..)) = calls.last() {
                        low[caller as usize] = low[caller as usize].min(low[node]);
                    }
                }
            }
        }
    }
    found
}

/// Items gathered under small whole-number keys.
pub struct Groups<T> {
    offsets: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default> Groups<T> {
    /// Each group keeps its items in the order that they come.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut offsets = vec![0; keys + 2];
        pairs.clone().for_each(|(key, _)| offsets[key as usize + 2] += 1);
        for key in 1..offsets.len() {
            offsets[key] += offsets[key - 1];
        }
        let mut items = vec![T::default(); offsets[keys + 1]];
        pairs.for_each(|(key, item)| {
            items[offsets[key as usize + 1]] = item;
            offsets[key as usize + 1] += 1;
        });
        Self { offsets, items }
    }

    #[inline]
    pub fn get(&self, key: u32) -> &[T] {
        &self.items[self.offsets[key as usize]..self.offsets[key as usize + 1]]
    }
}

impl Components {
    /// The nodes of each component, in ascending order.
    pub fn members(&self) -> Groups<u32> {
        Groups::new(self.count, self.of.iter().copied().zip(0..))
    }
}
