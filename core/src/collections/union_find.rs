//! Disjoint sets.

use super::keys::{DenseMap, Key, keys};

/// A union-find forest with path halving. The caller chooses the roots, as it keeps data on them.
pub(crate) struct UnionFind<K> {
    parents: DenseMap<K, K>,
}

impl<K> Default for UnionFind<K> {
    fn default() -> Self {
        Self { parents: DenseMap::default() }
    }
}

impl<K: Key> UnionFind<K> {
    /// Puts each of the first `len` keys in a set of its own.
    #[inline]
    pub fn reset(&mut self, len: usize) {
        self.parents.set_all(keys(len));
    }

    /// Adds the next key, in a set of its own.
    #[inline]
    pub fn push(&mut self) {
        self.parents.push(K::from_usize(self.parents.len()));
    }

    #[inline]
    pub fn is_root(&self, key: K) -> bool {
        self.parents[key] == key
    }

    /// The root of the set of `key`.
    #[inline]
    pub fn find(&mut self, mut key: K) -> K {
        loop {
            let parent = self.parents[key];
            if parent == key {
                return key;
            }
            let grandparent = self.parents[parent];
            self.parents[key] = grandparent;
            key = grandparent;
        }
    }

    /// Makes the set whose root is `other` part of that of `root`.
    #[inline]
    pub fn attach(&mut self, root: K, other: K) {
        self.parents[other] = root;
    }
}
