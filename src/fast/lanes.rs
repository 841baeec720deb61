//! Words with one bit for each state of a block. The compiler turns their loops into vector code.

use super::circuit::{Gate, Wire};

#[derive(Clone, Copy, PartialEq, Eq)]

pub struct Lanes<const W: usize>(pub [u64; W]);

impl<const W: usize> Lanes<W> {
    pub const COUNT: usize = 64 * W;
    pub const NONE: Self = Lanes([0; W]);

    pub fn first(count: usize) -> Self {
        Lanes(std::array::from_fn(|word| {
            ((1u128 << count.saturating_sub(64 * word).min(64)) - 1) as u64
        }))
    }

    #[inline(always)]
    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Lanes(std::array::from_fn(|word| combine(self.0[word], other.0[word])))
    }

    #[inline(always)]
    pub fn and(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }

    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn set(&mut self, lane: usize) {
        self.0[lane / 64] |= 1 << (lane % 64);
    }

    /// Visits the lanes that are set, in order.
    #[inline(always)]
    pub fn each(self, mut visit: impl FnMut(usize)) {
        for (word, mut bits) in self.0.into_iter().enumerate() {
            while bits != 0 {
                visit(64 * word + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
}

/// A gate, with its wires taken apart beforehand.
pub struct Instruction {
    nodes: [u32; 3],
    /// All ones for an operand that is negated.
    flips: [u64; 2],
}

impl From<Gate> for Instruction {
    fn from(Gate { a, b, c }: Gate) -> Self {
        Self { nodes: [a, b, c].map(|wire| wire.node() as u32), flips: [a, b].map(flip) }
    }
}

#[inline(always)]
fn flip(wire: Wire) -> u64 {
    u64::from(wire.is_negated()).wrapping_neg()
}

/// The value of each node of a circuit.
pub struct Wires<const W: usize>(Vec<Lanes<W>>);

impl<const W: usize> Wires<W> {
    pub fn new(nodes: usize) -> Self {
        Wires(vec![Lanes::NONE; nodes])
    }

    #[inline(always)]
    pub fn get(&self, wire: Wire) -> Lanes<W> {
        self.0[wire.node()].zip(Lanes([flip(wire); W]), |word, flip| word ^ flip)
    }

    /// Makes the bits of some packed states the inputs, one state in each lane.
    #[inline(always)]
    pub fn load(&mut self, states: &[u64], width: usize) {
        for (word, planes) in self.0[1..=64 * width].as_chunks_mut::<64>().0.iter_mut().enumerate()
        {
            for (lane, state) in states.chunks_exact(width).enumerate() {
                planes[lane % 64].0[lane / 64 % W] = state[word];
            }
            transpose(planes);
        }
    }

    /// Runs gates whose nodes are numbered from `first` on.
    #[inline(always)]
    pub fn run(&mut self, gates: &[Instruction], first: usize) {
        let nodes = &mut self.0[..];
        for (node, Instruction { nodes: operands, flips }) in (first..).zip(gates) {
            let [a, b, c] = *operands;
            let (a, b, c) = (nodes[a as usize].0, nodes[b as usize].0, nodes[c as usize].0);
            nodes[node] =
                Lanes(std::array::from_fn(|i| (a[i] ^ flips[0]) & (b[i] ^ flips[1]) ^ c[i]));
        }
    }
}

/// Transposes `W` matrices of 64 by 64 bits at once, by swapping ever smaller blocks.
#[inline(always)]
pub fn transpose<const W: usize>(rows: &mut [Lanes<W>; 64]) {
    #[inline(always)]
    fn swap_blocks<const W: usize, const SIZE: usize>(rows: &mut [Lanes<W>; 64]) {
        let mask = u64::MAX / ((1 << SIZE) + 1);
        for block in rows.chunks_exact_mut(2 * SIZE) {
            let (upper, lower) = block.split_at_mut(SIZE);
            for (a, b) in upper.iter_mut().zip(lower) {
                let moved = a.zip(*b, |a, b| (a >> SIZE ^ b) & mask);
                (*a, *b) = (
                    a.zip(moved, |a, moved| a ^ moved << SIZE),
                    b.zip(moved, |b, moved| b ^ moved),
                );
            }
        }
    }
    swap_blocks::<W, 32>(rows);
    swap_blocks::<W, 16>(rows);
    swap_blocks::<W, 8>(rows);
    swap_blocks::<W, 4>(rows);
    swap_blocks::<W, 2>(rows);
    swap_blocks::<W, 1>(rows);
}
