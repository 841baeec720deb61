//! A small cache of the states that one thread has lately handed to the store.
//!
//! Most successors in a breadth-first search were reached a moment before, by the same actions in
//! another order. Dropping those here spares the store a cache miss, and shares out its work.

use super::vectorised;

/// The cache grows with the search, up to about the size of a core's own cache.
const FIRST_WORDS: usize = 1 << 10;
const MOST_WORDS: usize = 1 << 16;

/// The targets of a block that may be new, in order, and the position of each among all targets.
#[derive(Default)]
pub(super) struct Candidates {
    pub states: Vec<u64>,
    pub positions: Vec<u32>,
}

/// Every entry is a whole state that has been handed over, so a hit is never wrong.
#[derive(Default)]
pub(super) struct Recent {
    entries: Vec<u64>,
    words_sifted: usize,
}

impl Recent {
    /// Blocks must come in the order in which the store takes them in.
    pub fn sift(&mut self, targets: &[u64], width: usize, out: &mut Candidates) {
        out.states.resize(targets.len(), 0);
        out.positions.resize(targets.len() / width, 0);
        let Some(first) = targets.get(..width) else { return };
        self.words_sifted += targets.len();
        let wanted = self
            .words_sifted
            .clamp(FIRST_WORDS, MOST_WORDS)
            .div_ceil(width)
            .next_power_of_two()
            .max(2);
        // No value can stand for an empty entry, so the cache starts full of a state that is kept.
        let is_fresh = self.entries.len() < wanted * width;
        if is_fresh {
            self.entries = first.repeat(wanted);
            out.states[..width].copy_from_slice(first);
            out.positions[0] = 0;
        }
        // Constant widths let the compiler unroll the hash and the comparison.
        let kept = vectorised(
            #[inline(always)]
            || match width {
                1 => self.keep_unseen(1, targets, is_fresh.into(), out),
                2 => self.keep_unseen(2, targets, is_fresh.into(), out),
                3 => self.keep_unseen(3, targets, is_fresh.into(), out),
                _ => self.keep_unseen(width, targets, is_fresh.into(), out),
            },
        );
        out.states.truncate(kept * width);
        out.positions.truncate(kept);
    }

    #[inline(always)]
    fn keep_unseen(
        &mut self,
        width: usize,
        targets: &[u64],
        from: usize,
        out: &mut Candidates,
    ) -> usize {
        let (entries, states, positions) =
            (&mut self.entries[..], &mut out.states[..], &mut out.positions[..]);
        let (shift, mut kept) = (u64::BITS - (entries.len() / width).ilog2(), from);
        for (target, position) in targets.chunks_exact(width).zip(0..).skip(from) {
            let hash = target.iter().fold(0u64, |hash, word| {
                (hash.rotate_left(26) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            });
            let entry = &mut entries[(hash >> shift) as usize * width..][..width];
            let differs = entry.iter().zip(target).fold(0, |bits, (old, new)| bits | (old ^ new));
            entry.copy_from_slice(target);
            // Writing every target and counting only some avoids a branch that cannot be predicted.
            states[kept * width..][..width].copy_from_slice(target);
            positions[kept] = position;
            kept += usize::from(differs != 0);
        }
        kept
    }
}
