//! Many short lists in one vector.

use std::ops::{Index, IndexMut, Range};

/// Where one list lies in a vector that holds many. It indexes that vector.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Adds a list to `pool`.
    #[inline]
    pub fn push<T>(pool: &mut Vec<T>, items: impl Iterator<Item = T>) -> Self {
        let start = pool.len();
        items.for_each(|item| pool.push(item));
        Self::new(start, pool.len())
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The same start, with another length.
    #[inline]
    pub fn with_len(self, len: usize) -> Self {
        Self { end: self.start + len as u32, ..self }
    }
}

impl<T> Index<Span> for Vec<T> {
    type Output = [T];

    #[inline]
    fn index(&self, span: Span) -> &[T] {
        &self[span.range()]
    }
}

impl<T> IndexMut<Span> for Vec<T> {
    #[inline]
    fn index_mut(&mut self, span: Span) -> &mut [T] {
        &mut self[span.range()]
    }
}
