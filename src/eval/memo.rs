//! Remembers results by the part of the state that they depend on.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A table that gets this full starts again, which bounds its memory. Many share a smaller bound.
const MOST_ENTRIES: usize = 1 << 17;
const MOST_IN_ALL: usize = 1 << 18;
const MANY_TABLES: usize = 256;

/// A table is judged after this many misses, and given up if they outnumber its hits this much.
const TRIAL: u32 = 1 << 13;
const WORST_RATIO: u64 = 8;

type Key = SmallVec<[u32; 6]>;

pub struct Memo<T> {
    /// The positions in the state that are read.
    reads: Vec<usize>,
    table: FxHashMap<Key, T>,
    key: Key,
    hits: u64,
    misses: u32,
    is_on: bool,
    capacity: usize,
}

impl<T> Memo<T> {
    /// It is one of so many tables.
    pub fn new(reads: Vec<usize>, tables: usize) -> Self {
        Self {
            capacity: if tables < MANY_TABLES { MOST_ENTRIES } else { MOST_IN_ALL / tables },
            reads,
            table: FxHashMap::default(),
            key: Key::new(),
            hits: 0,
            misses: 0,
            is_on: true,
        }
    }

    pub fn reads(&self) -> &[usize] {
        &self.reads
    }

    #[inline]
    pub fn get(&mut self, state: &[u32]) -> Option<&T> {
        if !self.is_on {
            return None;
        }
        self.key.clear();
        self.key.extend(self.reads.iter().map(|position| state[*position]));
        let found = self.table.get(&self.key[..]);
        self.hits += u64::from(found.is_some());
        found
    }

    /// Stores the result for the state that was last looked up.
    pub fn put(&mut self, result: T) {
        if !self.is_on {
            return;
        }
        self.misses += 1;
        if self.misses == TRIAL {
            self.is_on = self.hits * WORST_RATIO >= u64::from(TRIAL);
            (self.hits, self.misses) = (0, 0);
        }
        if self.table.len() >= self.capacity || !self.is_on {
            self.table = FxHashMap::default();
        }
        self.table.insert(self.key.clone(), result);
    }
}
