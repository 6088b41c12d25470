//! Conventions for the flat arrays that every pass reuses.

use std::ops::Range;

/// The index of nothing.
pub(crate) const NONE: u32 = u32::MAX;

/// Consecutive items of some array.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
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
    pub fn contains(self, index: usize) -> bool {
        self.range().contains(&index)
    }
}

/// Makes `items` hold `len` copies of `item`, in the memory it has.
pub(crate) fn refill<T: Clone>(items: &mut Vec<T>, len: usize, item: T) {
    items.clear();
    items.resize(len, item);
}

/// The representative of `item` in a union-find forest, halving the path to it.
pub(crate) fn find(parents: &mut [u32], mut item: u32) -> u32 {
    loop {
        let parent = parents[item as usize];
        if parent == item {
            return item;
        }
        parents[item as usize] = parents[parent as usize];
        item = parents[item as usize];
    }
}
