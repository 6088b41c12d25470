//! Typed indices, and tables over those of `regproof_lir`.

use regproof_lir::{Block, Class, Reg, Value};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A dense index: one of `regproof_lir`, or one that [`entity!`] declares.
pub(crate) trait Key: Copy + Eq {
    fn from_usize(index: usize) -> Self;
    fn to_usize(self) -> usize;
}

/// The first `count` keys.
#[inline]
pub(crate) fn keys<K: Key>(count: usize) -> impl ExactSizeIterator<Item = K> + Clone {
    (0..count).map(K::from_usize)
}

/// Declares indices for `cranelift_entity`'s maps. They are ordered, a count can be added to one,
/// and the difference of two is a count.
macro_rules! entity {
    ($($(#[$doc:meta])* $visibility:vis $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        $visibility struct $name(u32);
        cranelift_entity::entity_impl!($name);

        impl $crate::collections::Key for $name {
            #[inline]
            fn from_usize(index: usize) -> Self {
                cranelift_entity::EntityRef::new(index)
            }

            #[inline]
            fn to_usize(self) -> usize {
                cranelift_entity::EntityRef::index(self)
            }
        }

        impl std::ops::Add<u32> for $name {
            type Output = Self;

            #[inline]
            fn add(self, count: u32) -> Self {
                Self(self.0 + count)
            }
        }

        impl std::ops::Sub<u32> for $name {
            type Output = Self;

            #[inline]
            fn sub(self, count: u32) -> Self {
                Self(self.0 - count)
            }
        }

        impl std::ops::Sub for $name {
            type Output = u32;

            #[inline]
            fn sub(self, earlier: Self) -> u32 {
                self.0 - earlier.0
            }
        }
    )*};
}
pub(crate) use entity;

macro_rules! lir_keys {
    ($($name:ident($repr:ty)),*) => {$(
        impl Key for $name {
            #[inline]
            fn from_usize(index: usize) -> Self {
                Self::new(index as $repr)
            }

            #[inline]
            fn to_usize(self) -> usize {
                self.index()
            }
        }
    )*};
}
lir_keys!(Value(u32), Block(u32), Reg(u8), Class(u8));

pub(crate) type ValueMap<T> = DenseMap<Value, T>;
pub(crate) type BlockMap<T> = DenseMap<Block, T>;
pub(crate) type RegMap<T> = DenseMap<Reg, T>;
pub(crate) type ClassMap<T> = DenseMap<Class, T>;

/// A vector that only a `K` can index.
pub(crate) struct DenseMap<K, T>(Vec<T>, PhantomData<K>);

impl<K, T> Default for DenseMap<K, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<K: Key, T> DenseMap<K, T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Replaces the contents by `items`, in the order of the keys.
    #[inline]
    pub fn set_all(&mut self, items: impl Iterator<Item = T>) {
        self.0.clear();
        self.0.extend(items);
    }

    /// Replaces the contents by `len` copies of `item`.
    pub fn refill(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.0.clear();
        self.0.resize(len, item);
    }

    /// Adds copies of `item` until there are `len` entries at least.
    pub fn grow(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.0.resize(len.max(self.0.len()), item);
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.0.push(item);
    }

    #[inline]
    pub fn keys(&self) -> impl ExactSizeIterator<Item = K> + Clone + use<K, T> {
        keys(self.len())
    }

    #[inline]
    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }

    #[inline]
    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, T> {
        self.0.iter_mut()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (K, &T)> + Clone {
        self.keys().zip(&self.0)
    }
}

impl<K: Key, T> Index<K> for DenseMap<K, T> {
    type Output = T;

    #[inline]
    fn index(&self, key: K) -> &T {
        &self.0[key.to_usize()]
    }
}

impl<K: Key, T> IndexMut<K> for DenseMap<K, T> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut T {
        &mut self.0[key.to_usize()]
    }
}
