//! Slots as bit fields in the words of a state.

use super::blast::width_of;
use crate::ground::{Layout, SlotId};

/// The lowest bit of the first word marks a state that does not fit the layout. The rest of that
/// word then numbers it.
pub const OUTLIER: u64 = 1;

#[derive(Clone, Copy)]
pub struct Field {
    pub word: usize,
    pub shift: usize,
    pub length: usize,
    /// The value that all zeros stand for.
    pub low: i32,
}

pub struct Packing {
    fields: Vec<Field>,
    width: usize,
}

impl Field {
    /// Its positions among all the bits of a state.
    pub fn bits(self) -> std::ops::Range<usize> {
        let first = 64 * self.word + self.shift;
        first..first + self.length
    }
}

impl Packing {
    /// No field lies across two words.
    pub fn new(layout: &Layout) -> Packing {
        let mut used = vec![1];
        let fields = layout.slots.values().map(|slot| {
            let length = width_of(i64::from(slot.high) - i64::from(slot.low));
            let word = used.iter().position(|used| used + length <= 64).unwrap_or(used.len());
            used.resize(used.len().max(word + 1), 0);
            used[word] += length;
            Field { word, shift: used[word] - length, length, low: slot.low }
        });
        Packing { fields: fields.collect(), width: used.len() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// How many of the lowest bits of the first word a state may use.
    pub fn bits(&self) -> u32 {
        /// Enough for the number of any outlier.
        const LEAST: usize = 36;
        let ends = self.fields.iter().map(|field| field.bits().end);
        ends.fold(LEAST, usize::max).min(64) as u32
    }

    pub fn field(&self, slot: SlotId) -> Field {
        self.fields[slot.index()]
    }

    pub fn pack(&self, slots: &[i32]) -> Vec<u64> {
        let mut words = vec![0; self.width];
        for (field, value) in self.fields.iter().zip(slots) {
            words[field.word] |= u64::from(value.abs_diff(field.low)) << field.shift;
        }
        words
    }

    pub fn unpack(&self, words: &[u64]) -> Vec<i32> {
        let read = |field: &Field| {
            field
                .low
                .wrapping_add((words[field.word] >> field.shift & ((1 << field.length) - 1)) as i32)
        };
        self.fields.iter().map(read).collect()
    }
}
