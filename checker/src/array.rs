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
    /// The limits on a function keep every array below 2^32 items.
    #[inline]
    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.0.push(item);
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
