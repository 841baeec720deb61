//! The exact set of visited states, numbered in order of arrival.
//!
//! Both tables are open-addressing, with buckets of one cache line that fill from the front. The
//! top bits of a hash choose the bucket, so doubling reads and writes memory in order.

mod inline;
mod numbered;

use std::io;

use memmap2::MmapMut;

use super::rows::Rows;
use inline::Inline;
use numbered::Numbered;

const BUCKET_BYTES: usize = 64;
const FIRST_BUCKETS: usize = 64;
/// How many states are added between two looks at the load of a table.
const BATCH: usize = 256;

pub(super) struct Store {
    states: Rows<u64>,
    table: Table,
}

enum Table {
    Inline(Inline),
    Numbered(Numbered),
}

impl Store {
    /// A state of one word uses only its lowest `bits`.
    pub fn new(width: usize, bits: u32, numbered: bool) -> io::Result<Self> {
        let table = match width == 1 && !numbered {
            true => Table::Inline(Inline::new(bits)?),
            false => Table::Numbered(Numbered::new(width)?),
        };
        Ok(Self { states: Rows::new(width), table })
    }

    pub fn states(&self) -> &Rows<u64> {
        &self.states
    }

    pub fn into_states(self) -> Rows<u64> {
        self.states
    }

    /// The most memory in use while `more` states are added.
    pub fn peak_bytes(&self, more: usize) -> usize {
        let (bytes, capacity) = match &self.table {
            Table::Inline(table) => (table.bytes(), table.capacity()),
            Table::Numbered(table) => (table.bytes(), table.capacity()),
        };
        self.states.bytes() + bytes * if self.states.len() + more <= capacity { 1 } else { 3 }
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
        match &mut self.table {
            Table::Inline(table) => table.insert(states, &mut self.states, fresh),
            Table::Numbered(table) => table.insert(states, &mut self.states, fresh, numbers),
        }
    }
}

/// Mapped, not allocated, so that an outgrown table goes straight back to the system.
fn empty_table(buckets: usize) -> io::Result<MmapMut> {
    let table = MmapMut::map_anon(buckets * BUCKET_BYTES)?;
    // Only a hint: random probes otherwise miss the TLB as well as the cache.
    #[cfg(target_os = "linux")]
    table.advise(memmap2::Advice::HugePage).ok();
    Ok(table)
}

/// Mixes the top `bits` of a word whose other bits are zero, one-to-one.
#[inline(always)]
fn mix(word: u64, bits: u32) -> u64 {
    let product = word.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let folded = (product >> (bits / 2)) & (u64::MAX << (u64::BITS - bits));
    (product ^ folded).wrapping_mul(0xD6E8_FEB8_6659_FD93)
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;

    use super::*;

    #[test]
    fn numbers_states_as_an_ordered_set_does() {
        let kinds = [
            (1, 17, false),
            (1, 37, false),
            (1, 64, false),
            (1, 64, true),
            (2, 64, true),
            (5, 64, true),
        ];
        for (width, bits, numbered) in kinds {
            let state = |i| vec![(mix(i, 64) % 120_000) << (bits - 17); width];
            let words: Vec<u64> = (0..250_000).flat_map(state).collect();
            let mut store = Store::new(width, bits, numbered).unwrap();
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
