//! The table for any states. An entry is half a hash and the number of the state.

use std::io;

use memmap2::MmapMut;
use prefetch_index::prefetch_index;

use super::{BATCH, BUCKET_BYTES, FIRST_BUCKETS, empty_table, mix};
use crate::lts::rows::Rows;
use crate::lts::vectorised;

/// Zero is empty.
type Bucket = [u64; BUCKET_BYTES / 8];

/// Entries a bucket, on average, at which the table doubles.
const MAX_LOAD: usize = 6;
/// A table below this size stays in cache.
const CACHED_BYTES: usize = 1 << 19;
const TAG: u64 = !(u32::MAX as u64);

pub(super) struct Numbered {
    width: usize,
    table: MmapMut,
}

impl Numbered {
    pub fn new(width: usize) -> io::Result<Self> {
        Ok(Self { width, table: empty_table(FIRST_BUCKETS)? })
    }

    pub fn bytes(&self) -> usize {
        self.table.len()
    }

    pub fn capacity(&self) -> usize {
        self.bytes() / BUCKET_BYTES * MAX_LOAD
    }

    pub fn insert(
        &mut self,
        states: &[u64],
        rows: &mut Rows<u64>,
        fresh: &mut Vec<u32>,
        numbers: &mut Vec<u32>,
    ) -> io::Result<()> {
        for batch in states.chunks(BATCH * self.width) {
            if rows.len() + BATCH > self.capacity() {
                self.grow()?;
            }
            // Constant widths let the compiler unroll the hash and the comparison.
            vectorised(
                #[inline(always)]
                || match self.width {
                    1 => self.probe(1, batch, rows, fresh, numbers),
                    2 => self.probe(2, batch, rows, fresh, numbers),
                    3 => self.probe(3, batch, rows, fresh, numbers),
                    width => self.probe(width, batch, rows, fresh, numbers),
                },
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn probe(
        &mut self,
        width: usize,
        batch: &[u64],
        rows: &mut Rows<u64>,
        fresh: &mut Vec<u32>,
        numbers: &mut Vec<u32>,
    ) {
        let mut table = Table::of(&mut self.table);
        let start = numbers.len();
        let hash = |state: &[u64]| state.iter().fold(0, |hash, word| mix(hash ^ word, u64::BITS));
        // Each place holds the tag, until the number replaces it.
        numbers.extend(batch.chunks_exact(width).map(|state| (hash(state) >> 32) as u32));
        let numbers = &mut numbers[start..];
        let tags = numbers.iter().map(|&tag| u64::from(tag) << 32);
        // The cache misses of a batch overlap: first those for the buckets, then those for the states.
        if size_of_val(table.buckets) > CACHED_BYTES {
            tags.clone().for_each(|tag| prefetch_index(&*table.buckets, table.home(tag)));
            for tag in tags {
                prefetch_index(rows.row(table.likely(tag).saturating_sub(1) as usize), 0);
            }
        }
        for ((state, number), position) in
            batch.chunks_exact(width).zip(numbers).zip(start as u32..)
        {
            let tag = u64::from(*number) << 32;
            let is_state = |entry: u32| rows.row(entry as usize - 1)[..width] == *state;
            let likely = table.likely(tag);
            if likely != 0 && is_state(likely) {
                *number = likely - 1;
                continue;
            }
            let slot =
                table.find(tag, |entry| entry == 0 || entry & TAG == tag && is_state(entry as u32));
            if *slot == 0 {
                rows.push(state);
                fresh.push(position);
                *slot = tag | rows.len() as u64;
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
