//! A sparse map over values. Unlike `cranelift_entity`'s, its entries can be edited and sorted.

use super::keys::ValueMap;
use regproof_lir::Value;

/// A map from a few values, which is emptied in constant time and lists them in order of insertion.
#[derive(Default)]
pub(crate) struct SparseMap<T> {
    entries: Vec<(Value, T)>,
    /// Where each value is in `entries`. This is never cleared: a stale index points at another
    /// value's entry, or past the end.
    indices: ValueMap<u32>,
}

impl<T: Default> SparseMap<T> {
    /// Makes room for the values numbered below `values`.
    pub fn grow(&mut self, values: usize) {
        self.indices.grow(values, u32::MAX);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline]
    pub fn get_mut(&mut self, value: Value) -> Option<&mut T> {
        let (key, item) = self.entries.get_mut(self.indices[value] as usize)?;
        (*key == value).then_some(item)
    }

    /// The item of `value`, which starts as the default.
    #[inline]
    pub fn entry(&mut self, value: Value) -> &mut T {
        let index = &mut self.indices[value];
        if self.entries.get(*index as usize).is_none_or(|entry| entry.0 != value) {
            *index = self.entries.len() as u32;
            self.entries.push((value, T::default()));
        }
        &mut self.entries[*index as usize].1
    }

    /// Takes out the item of `value`. The last entry takes its place in the order.
    pub fn remove(&mut self, value: Value) -> Option<T> {
        self.get_mut(value)?;
        let index = self.indices[value];
        self.indices[self.entries.last()?.0] = index;
        Some(self.entries.swap_remove(index as usize).1)
    }

    /// Replaces the contents by `entries`, whose values must differ.
    #[inline]
    pub fn set_all(&mut self, entries: impl Iterator<Item = (Value, T)>) {
        self.entries.clear();
        self.entries.extend(entries);
        let indices = self.indices.values_mut().into_slice();
        for (index, (value, _)) in (0..).zip(&self.entries) {
            indices[value.index()] = index;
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
