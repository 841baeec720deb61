//! The table for states of one word whose numbers nobody asks for. It holds a one-to-one hash of
//! each, so it is exact, and a probe costs one cache miss.
//!
//! In a large table the place of an entry says most of its hash, so half a word holds the rest.

use std::hint::select_unpredictable;
use std::io;

use bytemuck::Pod;
use memmap2::MmapMut;
use prefetch_index::prefetch_index;

use super::{BATCH, BUCKET_BYTES, FIRST_BUCKETS, empty_table, mix};
use crate::lts::rows::Rows;
use crate::lts::vectorised;

/// The table doubles when this many sixteenths of it are used.
const MAX_LOAD: usize = 13;
/// How many probes ahead a bucket is fetched.
const LOOK_AHEAD: usize = 32;

/// A half word has a mark, which tells it from an empty slot, and these low bits of the hash.
const KEPT_BITS: u32 = 31;
/// Some of those must also be bits of the home bucket's number, to say how far the entry has moved.
const LEAST_OVERLAP: u32 = 6;

pub(super) struct Inline {
    slots: MmapMut,
    shape: Shape,
    /// Whether the one state whose hash is zero, and would look empty, has arrived.
    has_zero: bool,
}

/// A hash has its `bits` at the top of a word.
#[derive(Clone, Copy)]
struct Shape {
    bits: u32,
    bucket_bits: u32,
}

trait Entry: Pod + Eq {
    fn of(hash: u64, shape: Shape) -> Self;
    /// Of an entry that was found in a bucket.
    fn hash(self, bucket: usize, shape: Shape) -> u64;
    /// An entry stays less than this many buckets from its home, or it could pass for another.
    fn reach(shape: Shape) -> usize;
}

impl Entry for u64 {
    #[inline(always)]
    fn of(hash: u64, _: Shape) -> u64 {
        hash
    }

    #[inline(always)]
    fn hash(self, _: usize, _: Shape) -> u64 {
        self
    }

    #[inline(always)]
    fn reach(_: Shape) -> usize {
        usize::MAX
    }
}

impl Entry for u32 {
    #[inline(always)]
    fn of(hash: u64, shape: Shape) -> u32 {
        (hash >> (u64::BITS - shape.bits)) as u32 | 1 << KEPT_BITS
    }

    #[inline(always)]
    fn hash(self, bucket: usize, shape: Shape) -> u64 {
        let below_home = shape.bits - shape.bucket_bits;
        let moved = bucket.wrapping_sub((self >> below_home) as usize) % Self::reach(shape);
        let home = bucket.wrapping_sub(moved) as u64;
        let rest = u64::from(self) % (1 << below_home);
        (home << below_home | rest) << (u64::BITS - shape.bits)
    }

    #[inline(always)]
    fn reach(shape: Shape) -> usize {
        1 << (KEPT_BITS + shape.bucket_bits - shape.bits)
    }
}

impl Shape {
    fn is_halved(self) -> bool {
        KEPT_BITS + self.bucket_bits >= self.bits + LEAST_OVERLAP
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (hash >> (u64::BITS - self.bucket_bits)) as usize
    }

    #[inline(always)]
    fn hash(self, state: u64) -> u64 {
        debug_assert_eq!(state.unbounded_shr(self.bits), 0);
        mix(state << (u64::BITS - self.bits), self.bits)
    }

    /// Whether the hash, which is not zero, was absent. Gives nothing if there is no slot in reach.
    #[inline(always)]
    fn add<E: Entry, const N: usize>(self, buckets: &mut [[E; N]], hash: u64) -> Option<bool> {
        const FOUND: u32 = 256;
        let (entry, home, last) = (E::of(hash, self), self.home(hash), buckets.len() - 1);
        for moved in 0..E::reach(self) {
            let bucket = &mut buckets[(home + moved) & last];
            // One sum of small numbers, which compiles to a few vector instructions and no branch.
            let score =
                |slot: &E| if *slot == entry { FOUND } else { u32::from(*slot != E::zeroed()) };
            let total: u32 = bucket.iter().map(score).sum();
            let (is_new, used) = (total < FOUND, total as usize);
            if used != N {
                *select_unpredictable(is_new, &mut bucket[used % N], &mut E::zeroed()) = entry;
                return Some(is_new);
            }
        }
        None
    }
}

impl Inline {
    pub fn new(bits: u32) -> io::Result<Self> {
        // A hash must be longer than the number of any bucket.
        let shape = Shape { bits: bits.max(33), bucket_bits: FIRST_BUCKETS.ilog2() };
        Ok(Self { slots: empty_table(FIRST_BUCKETS)?, shape, has_zero: false })
    }

    pub fn bytes(&self) -> usize {
        self.slots.len()
    }

    pub fn capacity(&self) -> usize {
        self.bytes() / if self.shape.is_halved() { 4 } else { 8 } / 16 * MAX_LOAD
    }

    pub fn insert(
        &mut self,
        states: &[u64],
        rows: &mut Rows<u64>,
        fresh: &mut Vec<u32>,
    ) -> io::Result<()> {
        let (mut done, mut is_stuck) = (0, false);
        while done < states.len() {
            if is_stuck || rows.len() + BATCH > self.capacity() {
                self.grow()?;
            }
            let (end, first) = (states.len().min(done + self.capacity() - rows.len()), fresh.len());
            done = vectorised(
                #[inline(always)]
                || match self.shape.is_halved() {
                    true => self.probe::<u32, { BUCKET_BYTES / 4 }>(&states[..end], done, fresh),
                    false => self.probe::<u64, { BUCKET_BYTES / 8 }>(&states[..end], done, fresh),
                },
            );
            fresh[first..].iter().for_each(|position| rows.push(&[states[*position as usize]]));
            is_stuck = done < end;
        }
        Ok(())
    }

    /// Adds the states from a position on, and says how far it got.
    #[inline(always)]
    fn probe<E: Entry, const N: usize>(
        &mut self,
        states: &[u64],
        mut position: usize,
        fresh: &mut Vec<u32>,
    ) -> usize {
        let (shape, buckets) = (self.shape, buckets::<E, N>(&mut self.slots));
        let mut kept = fresh.len();
        fresh.resize(kept + states.len() - position, 0);
        let mut hashes = [0; LOOK_AHEAD];
        let foresee = |position: usize, buckets: &[[E; N]]| {
            let hash = shape.hash(states.get(position).copied().unwrap_or(0));
            prefetch_index(buckets, shape.home(hash));
            hash
        };
        (position..position + LOOK_AHEAD)
            .for_each(|it| hashes[it % LOOK_AHEAD] = foresee(it, buckets));
        while position < states.len() {
            let ahead = foresee(position + LOOK_AHEAD, buckets);
            let added = match std::mem::replace(&mut hashes[position % LOOK_AHEAD], ahead) {
                0 => Some(!std::mem::replace(&mut self.has_zero, true)),
                hash => shape.add(buckets, hash),
            };
            let Some(is_new) = added else { break };
            fresh[kept] = position as u32;
            kept += usize::from(is_new);
            position += 1;
        }
        fresh.truncate(kept);
        position
    }

    #[cold]
    fn grow(&mut self) -> io::Result<()> {
        let mut shape = self.shape;
        loop {
            shape.bucket_bits += 1;
            let mut slots = empty_table(1 << shape.bucket_bits)?;
            let fits = vectorised(
                #[inline(always)]
                || match (self.shape.is_halved(), shape.is_halved()) {
                    (true, _) => self.copy::<u32, u32, { BUCKET_BYTES / 4 }>(&mut slots, shape),
                    (false, true) => self.copy::<u64, u32, { BUCKET_BYTES / 4 }>(&mut slots, shape),
                    (false, false) => {
                        self.copy::<u64, u64, { BUCKET_BYTES / 8 }>(&mut slots, shape)
                    }
                },
            );
            if fits {
                (self.slots, self.shape) = (slots, shape);
                return Ok(());
            }
        }
    }

    /// Says whether every entry stayed within reach.
    #[inline(always)]
    fn copy<Old: Entry, New: Entry, const N: usize>(&self, slots: &mut [u8], shape: Shape) -> bool {
        let buckets = buckets::<New, N>(slots);
        // Counting entries apart from the table spares a scan of each bucket.
        let (mut used, last) = (vec![0u8; buckets.len()], buckets.len() - 1);
        for (index, bucket) in self.slots.chunks_exact(BUCKET_BYTES).enumerate() {
            let entries = bytemuck::cast_slice::<u8, Old>(bucket).iter();
            for entry in entries.take_while(|entry| **entry != Old::zeroed()) {
                let hash = entry.hash(index, self.shape);
                let mut places =
                    (0..New::reach(shape)).map(|moved| (shape.home(hash) + moved) & last);
                let Some(place) = places.find(|it| usize::from(used[*it]) < N) else {
                    return false;
                };
                buckets[place][usize::from(used[place])] = New::of(hash, shape);
                used[place] += 1;
            }
        }
        true
    }
}

#[inline(always)]
fn buckets<E: Entry, const N: usize>(slots: &mut [u8]) -> &mut [[E; N]] {
    bytemuck::cast_slice_mut(slots).as_chunks_mut().0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn states_that_crowd_one_bucket_are_still_told_apart() {
        let mut table = Inline::new(33).unwrap();
        let shape = Shape { bucket_bits: 8, ..table.shape };
        // More than a half word can place within reach, in a table of this shape.
        let crowd = (0..).filter(|state| shape.home(shape.hash(*state)) == 255).take(1_500);
        let states: Vec<u64> = crowd.collect();
        let (mut rows, mut fresh) = (Rows::new(1), Vec::new());
        table.insert(&states.repeat(2), &mut rows, &mut fresh).unwrap();
        assert!(fresh.into_iter().eq(0..1_500));
        assert!(table.shape.is_halved() && table.shape.bucket_bits > 8);
    }
}
