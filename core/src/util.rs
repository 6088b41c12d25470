//! Conventions for the flat arrays that every pass reuses.

use regproof_lir::Value;
pub(crate) use regproof_lir::span::Span;

/// The index of nothing.
pub(crate) const NONE: u32 = u32::MAX;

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

/// A map from a few values, which is emptied in constant time and lists them as they came.
#[derive(Default)]
pub(crate) struct ValueMap<T> {
    entries: Vec<(Value, T)>,
    /// By value. A position that is left from before points at another value, or past the end.
    positions: Vec<u32>,
}

impl<T: Default> ValueMap<T> {
    /// Makes room for the values numbered below `values`.
    pub fn grow(&mut self, values: usize) {
        self.positions.resize(values.max(self.positions.len()), NONE);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline]
    pub fn get_mut(&mut self, value: Value) -> Option<&mut T> {
        let entry = self.entries.get_mut(self.positions[value.index()] as usize)?;
        (entry.0 == value).then_some(&mut entry.1)
    }

    /// The item of `value`, which starts as the default.
    #[inline]
    pub fn entry(&mut self, value: Value) -> &mut T {
        let position = &mut self.positions[value.index()];
        if self.entries.get(*position as usize).is_none_or(|entry| entry.0 != value) {
            *position = self.entries.len() as u32;
            self.entries.push((value, T::default()));
        }
        &mut self.entries[*position as usize].1
    }

    /// Replaces the contents by `entries`, whose values must differ.
    #[inline]
    pub fn fill(&mut self, entries: impl Iterator<Item = (Value, T)>) {
        self.entries.clear();
        self.entries.extend(entries);
        for (position, entry) in (0..).zip(&self.entries) {
            self.positions[entry.0.index()] = position;
        }
    }

    #[inline]
    pub fn entries(&self) -> &[(Value, T)] {
        &self.entries
    }

    /// Once these are reordered, the map must be cleared before the next lookup.
    #[inline]
    pub fn entries_mut(&mut self) -> &mut [(Value, T)] {
        &mut self.entries
    }
}
