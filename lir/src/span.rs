//! A range of a flat array, in half the memory of a `Range<usize>`.
//!
//! For regproof's own crates: it may change in any release.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut, Range};

/// Where one list lies in a vector that holds many. It indexes that vector.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Span {
    /// The position of the first item.
    pub start: u32,
    /// The position after the last.
    pub end: u32,
}

impl Span {
    /// The items from `start` up to `end`. Both must fit in 32 bits.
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

    /// The same start, with another length.
    #[inline]
    pub fn with_len(self, len: usize) -> Self {
        Self { end: self.start + len as u32, ..self }
    }

    /// The positions, to index the array with.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// How many items there are.
    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether the item at `index` is one of them.
    #[inline]
    pub fn contains(self, index: usize) -> bool {
        self.range().contains(&index)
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
