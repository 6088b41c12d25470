//! A range of a flat array, in half the memory of a `Range<usize>`.

use core::ops::Range;

/// Consecutive items of some array.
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
