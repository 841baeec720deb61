//! The exact set of visited states, numbered in order of arrival.

use std::hint::black_box;
use std::io;

use memmap2::MmapMut;

use super::rows::Rows;

/// One cache line. Entries fill it from the front, and zero is empty.
type Bucket = [u64; 8];

const FIRST_BUCKETS: usize = 64;
/// Entries a bucket, on average, at which the table doubles.
const MAX_LOAD: usize = 6;
/// How many probes overlap their cache misses.
const BATCH: usize = 256;
/// A table below this size stays in cache.
const CACHED_BYTES: usize = 1 << 19;
const TAG: u64 = !(u32::MAX as u64);

/// An open-addressing table over the list of states. The top bits of an entry are those of the
/// state's hash, which choose its bucket, so doubling reads and writes memory in order.
///
/// If states have one word and nobody asks for their numbers, an entry is a one-to-one hash of the
/// state, and a probe costs one cache miss. Otherwise it is half a hash and the state's number.
pub(super) struct Store {
    states: Rows<u64>,
    width: usize,
    /// Mapped, not allocated, so that an outgrown table goes straight back to the system.
    table: MmapMut,
    inline: bool,
    /// Whether the one state whose inline entry would look empty has arrived.
    has_zero: bool,
}

impl Store {
    pub fn new(width: usize, numbered: bool) -> io::Result<Self> {
        let (states, table) = (Rows::new(width), empty_table(FIRST_BUCKETS)?);
        Ok(Self { states, width, table, inline: width == 1 && !numbered, has_zero: false })
    }

    pub fn states(&self) -> &Rows<u64> {
        &self.states
    }

    pub fn into_states(self) -> Rows<u64> {
        self.states
    }

    /// The most memory in use while `more` states are added.
    pub fn peak_bytes(&self, more: usize) -> usize {
        self.states.bytes() + self.table.len() * if self.has_room(more) { 1 } else { 3 }
    }

    fn has_room(&self, more: usize) -> bool {
        self.states.len() + more <= self.table.len() / size_of::<Bucket>() * MAX_LOAD
    }

    /// Adds states in order. `fresh` gets the position in `states` of each new one, and `numbers`
    /// the number of every one if the store is numbered.
    pub fn insert(
        &mut self,
        states: &[u64],
        fresh: &mut Vec<u32>,
        numbers: &mut Vec<u32>,
    ) -> io::Result<()> {
        fresh.clear();
        numbers.clear();
        for (index, batch) in states.chunks(BATCH * self.width).enumerate() {
            if !self.has_room(BATCH) {
                self.grow()?;
            }
            let first = (index * BATCH) as u32;
            match self.width {
                _ if self.inline => self.insert_inline(batch, first, fresh),
                // Constant widths let the compiler unroll the hash and the comparison.
                1 => self.insert_numbered(1, batch, first, fresh, numbers),
                2 => self.insert_numbered(2, batch, first, fresh, numbers),
                3 => self.insert_numbered(3, batch, first, fresh, numbers),
                width => self.insert_numbered(width, batch, first, fresh, numbers),
            }
        }
        Ok(())
    }

    fn insert_inline(&mut self, batch: &[u64], first: u32, fresh: &mut Vec<u32>) {
        let mut table = Table::of(&mut self.table);
        table.touch(batch.iter().map(|&state| mix(state)));
        for (&state, position) in batch.iter().zip(first..) {
            let entry = mix(state);
            let is_new = match entry {
                0 => !std::mem::replace(&mut self.has_zero, true),
                _ => table.add(entry),
            };
            if is_new {
                self.states.push(&[state]);
                fresh.push(position);
            }
        }
    }

    #[inline(always)]
    fn insert_numbered(
        &mut self,
        width: usize,
        batch: &[u64],
        first: u32,
        fresh: &mut Vec<u32>,
        numbers: &mut Vec<u32>,
    ) {
        let mut table = Table::of(&mut self.table);
        let start = numbers.len();
        let hash = |state: &[u64]| state.iter().fold(0, |hash, word| mix(hash ^ word));
        // Each place holds the tag, until the number replaces it.
        numbers.extend(batch.chunks_exact(width).map(|state| (hash(state) >> 32) as u32));
        let numbers = &mut numbers[start..];
        let tags = numbers.iter().map(|&tag| u64::from(tag) << 32);
        if table.touch(tags.clone()) {
            let mut likely = [0; BATCH];
            for (likely, tag) in likely.iter_mut().zip(tags) {
                *likely = table.likely(tag);
            }
            let rows = likely[..numbers.len()].iter().map(|&entry| entry.saturating_sub(1));
            black_box(rows.fold(0, |sum, row| sum ^ self.states.row(row as usize)[0]));
        }
        for ((state, number), position) in batch.chunks_exact(width).zip(numbers).zip(first..) {
            let tag = u64::from(*number) << 32;
            let is_state = |entry: u32| self.states.row(entry as usize - 1)[..width] == *state;
            let likely = table.likely(tag);
            if likely != 0 && is_state(likely) {
                *number = likely - 1;
                continue;
            }
            let slot =
                table.find(tag, |entry| entry == 0 || entry & TAG == tag && is_state(entry as u32));
            if *slot == 0 {
                self.states.push(state);
                fresh.push(position);
                *slot = tag | self.states.len() as u64;
            }
            *number = *slot as u32 - 1;
        }
    }

    #[cold]
    fn grow(&mut self) -> io::Result<()> {
        let mut larger = empty_table(self.table.len() / size_of::<Bucket>() * 2)?;
        let table = Table::of(&mut larger);
        // Counting entries apart from the table spares a scan of each bucket.
        let mut filled = vec![0u8; table.buckets.len()];
        for &entry in bytemuck::cast_slice::<u8, u64>(&self.table) {
            let mut index = table.home(entry);
            while filled[index] == 8 && entry != 0 {
                index = table.next(index);
            }
            table.buckets[index][usize::from(filled[index] % 8)] |= entry;
            filled[index] += u8::from(entry != 0);
        }
        self.table = larger;
        Ok(())
    }
}

fn empty_table(buckets: usize) -> io::Result<MmapMut> {
    let table = MmapMut::map_anon(buckets * size_of::<Bucket>())?;
    // Only a hint: random probes otherwise miss the TLB as well as the cache.
    #[cfg(target_os = "linux")]
    table.advise(memmap2::Advice::HugePage).ok();
    Ok(table)
}

/// One-to-one, with well-mixed top bits.
#[inline(always)]
fn mix(word: u64) -> u64 {
    let product = word.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (product ^ (product >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93)
}

struct Table<'a> {
    buckets: &'a mut [Bucket],
    shift: u32,
}

impl<'a> Table<'a> {
    #[inline(always)]
    fn of(bytes: &'a mut [u8]) -> Self {
        let buckets: &mut [Bucket] = bytemuck::cast_slice_mut(bytes);
        Self { shift: u64::BITS - buckets.len().ilog2(), buckets }
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }

    #[inline(always)]
    fn next(&self, index: usize) -> usize {
        (index + 1) & (self.buckets.len() - 1)
    }

    /// Loads the buckets of some hashes, if the table is large. No load waits for another, so
    /// their misses overlap.
    #[inline(always)]
    fn touch(&self, hashes: impl Iterator<Item = u64>) -> bool {
        let large = size_of_val(self.buckets) > CACHED_BYTES;
        if large {
            black_box(hashes.fold(0, |sum, hash| sum ^ self.buckets[self.home(hash)][0]));
        }
        large
    }

    /// Whether the entry was absent.
    #[inline(always)]
    fn add(&mut self, entry: u64) -> bool {
        let mut index = self.home(entry);
        loop {
            let bucket = &mut self.buckets[index];
            // Left to itself, the compiler makes this eight branches that cannot be predicted.
            if black_box(bucket.iter().filter(|&&slot| slot == entry).count()) > 0 {
                return false;
            }
            if bucket[7] == 0 {
                bucket[bucket.iter().filter(|&&slot| slot != 0).count()] = entry;
                return true;
            }
            index = self.next(index);
        }
    }

    /// The lower half of an entry with this tag in its home bucket, or zero. It does not branch.
    #[inline(always)]
    fn likely(&self, tag: u64) -> u32 {
        let bucket = &self.buckets[self.home(tag)];
        let found = bucket.iter().fold(u64::MAX, |least, &slot| least.min(slot ^ tag));
        std::hint::select_unpredictable(found & TAG == 0, found as u32, 0)
    }

    #[inline(always)]
    fn find(&mut self, hash: u64, wanted: impl Fn(u64) -> bool) -> &mut u64 {
        let mut index = self.home(hash);
        loop {
            if let Some(slot) = self.buckets[index].iter().position(|&entry| wanted(entry)) {
                return &mut self.buckets[index][slot];
            }
            index = self.next(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;

    use super::*;

    #[test]
    fn numbers_states_as_an_ordered_set_does() {
        for (width, numbered) in [(1, false), (1, true), (2, true), (5, true)] {
            let words: Vec<u64> =
                (0..150_000).flat_map(|i| vec![(mix(i) % 120_000) << 20; width]).collect();
            let mut store = Store::new(width, numbered).unwrap();
            let (mut fresh, mut numbers, mut twin) = (vec![], vec![], IndexSet::new());
            for block in words.chunks(700 * width) {
                store.insert(block, &mut fresh, &mut numbers).unwrap();
                let wanted: Vec<_> = block.chunks(width).map(|s| twin.insert_full(s)).collect();
                assert!(
                    fresh.iter().copied().eq((0..).zip(&wanted).filter(|w| w.1.1).map(|w| w.0))
                );
                assert!(!numbered || numbers.iter().copied().eq(wanted.iter().map(|w| w.0 as u32)));
            }
            assert_eq!(store.states().len(), twin.len());
            assert!(twin.iter().enumerate().all(|(i, state)| store.states().row(i) == *state));
        }
    }
}
