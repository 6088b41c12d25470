//! The kernel's one container: a vector that is indexed by `u32`.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

#[derive(Clone, Debug)]
pub struct Array<T>(pub Vec<T>);

impl<T> Default for Array<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Array<T> {
    /// Exact, or it panics. The kernel refuses a function before any of its arrays [has](Self::has)
    /// 2^32 items.
    #[inline(always)]
    pub fn len(&self) -> u32 {
        u32::try_from(self.0.len()).expect("an array has fewer than 2^32 items")
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }

    #[inline(always)]
    pub fn has(&self, index: u32) -> bool {
        (index as usize) < self.0.len()
    }

    /// The items `start..end`, each after its index.
    #[inline(always)]
    pub fn each(&self, start: u32, end: u32) -> impl DoubleEndedIterator<Item = (u32, &T)> {
        let items = self.0[start as usize..end as usize].iter().enumerate();
        items.map(move |(offset, item)| (start + offset as u32, item))
    }

    /// Keeps the first `len` items.
    #[inline]
    pub fn truncate(&mut self, len: u32) {
        self.0.truncate(len as usize);
    }

    /// Makes it `len` copies of `item`.
    #[inline]
    pub fn reset(&mut self, len: u32, item: T) {
        self.0.clear();
        self.0.resize(len as usize, item);
    }
}

impl<T> Index<u32> for Array<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.0[index as usize]
    }
}

impl<T> IndexMut<u32> for Array<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.0[index as usize]
    }
}
