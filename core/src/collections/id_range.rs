//! Ranges of typed indices, and the parts of a `PrimaryMap` that they select.

use cranelift_entity::packed_option::{PackedOption, ReservedValue};
use cranelift_entity::{EntityRef, PrimaryMap};
use std::ops::Index;

/// The indices from `start` up to, but without, `end`. Unlike `Range`, it is `Copy`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct IdRange<K> {
    pub start: K,
    pub end: K,
}

impl<K: EntityRef + Ord> IdRange<K> {
    #[inline]
    pub fn new(start: K, end: K) -> Self {
        Self { start, end }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.end.index() - self.start.index()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn contains(self, id: K) -> bool {
        self.start <= id && id < self.end
    }

    /// The range must not be empty.
    #[inline]
    pub fn last(self) -> K {
        K::new(self.end.index() - 1)
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = K> + ExactSizeIterator + Clone {
        (self.start.index()..self.end.index()).map(K::new)
    }
}

impl<K: EntityRef, T> Index<IdRange<K>> for PrimaryMap<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, range: IdRange<K>) -> &[T] {
        &self.as_values_slice()[range.start.index()..range.end.index()]
    }
}

/// What the stages need of a `PrimaryMap` beyond its own methods.
pub(crate) trait Table<K: ReservedValue, T> {
    /// Replaces the contents by `len` copies of `item`.
    fn refill(&mut self, len: usize, item: T)
    where
        T: Clone;

    /// The entry of `key`, if there is a key. A packed `None` is past the end of any table, so one
    /// bounds check tests for both.
    fn lookup(&self, key: PackedOption<K>) -> Option<&T>;
    fn lookup_mut(&mut self, key: PackedOption<K>) -> Option<&mut T>;

    /// The keys that were added since `start` was the next key.
    fn since(&self, start: K) -> IdRange<K>;

    /// The keys of `range`, each with its entry.
    fn entries<'a>(
        &'a self,
        range: IdRange<K>,
    ) -> impl DoubleEndedIterator<Item = (K, &'a T)> + Clone
    where
        T: 'a;
}

impl<K: EntityRef + ReservedValue + Ord, T> Table<K, T> for PrimaryMap<K, T> {
    fn refill(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.clear();
        self.extend(std::iter::repeat_n(item, len));
    }

    #[inline]
    fn lookup(&self, key: PackedOption<K>) -> Option<&T> {
        self.get(key.expand().unwrap_or(K::reserved_value()))
    }

    #[inline]
    fn lookup_mut(&mut self, key: PackedOption<K>) -> Option<&mut T> {
        self.get_mut(key.expand().unwrap_or(K::reserved_value()))
    }

    #[inline]
    fn since(&self, start: K) -> IdRange<K> {
        IdRange { start, end: self.next_key() }
    }

    #[inline]
    fn entries<'a>(
        &'a self,
        range: IdRange<K>,
    ) -> impl DoubleEndedIterator<Item = (K, &'a T)> + Clone
    where
        T: 'a,
    {
        range.iter().zip(&self[range])
    }
}
