//! A growing table of equally wide rows that never moves what it holds.

const CHUNK_BITS: u32 = 16;
const CHUNK_ROWS: usize = 1 << CHUNK_BITS;

/// One vector would need twice the memory whenever it grew.
#[derive(Debug)]
pub(super) struct Rows<T> {
    width: usize,
    len: usize,
    full: Vec<Vec<T>>,
    last: Vec<T>,
}

impl<T: Copy> Rows<T> {
    pub fn new(width: usize) -> Self {
        Self { width, len: 0, full: Vec::new(), last: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.len * self.width * size_of::<T>()
    }

    #[inline(always)]
    pub fn push(&mut self, row: &[T]) {
        self.last.extend_from_slice(row);
        self.len += 1;
        if self.len.is_multiple_of(CHUNK_ROWS) {
            let next = Vec::with_capacity(self.last.len());
            self.full.push(std::mem::replace(&mut self.last, next));
        }
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> &[T] {
        &self.tail(index)[..self.width]
    }

    /// Up to `count` rows from `first` on, and at least one.
    pub fn run(&self, first: usize, count: usize) -> &[T] {
        let tail = self.tail(first);
        &tail[..tail.len().min(count * self.width)]
    }

    #[inline(always)]
    fn tail(&self, index: usize) -> &[T] {
        let chunk = self.full.get(index >> CHUNK_BITS).unwrap_or(&self.last);
        &chunk[index % CHUNK_ROWS * self.width..]
    }
}
