//! A hash table from pairs of numbers to numbers. `alloc` has none, and its B-tree would not keep its memory.

use alloc::vec::Vec;

const FIRST_BUCKETS: usize = 64;

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    key: (u32, u32),
    /// One more than the number, or 0 in an empty bucket.
    entry: u32,
}

/// It is probed linearly, and never more than half full.
#[derive(Debug, Default)]
pub struct Table {
    buckets: Vec<Bucket>,
    spare: Vec<Bucket>,
    len: usize,
}

impl Table {
    /// Empties it, with room for about `expected` pairs.
    pub fn reset(&mut self, expected: usize) {
        self.len = 0;
        self.buckets.clear();
        self.buckets
            .resize((2 * expected).next_power_of_two().max(FIRST_BUCKETS), Bucket::default());
    }

    /// The number of `key`. If it has none it gets `new`, and this returns `None`.
    #[inline]
    pub fn get_or_insert(&mut self, key: (u32, u32), new: u32) -> Option<u32> {
        let at = self.find(key);
        if self.buckets[at].entry != 0 {
            return Some(self.buckets[at].entry - 1);
        }
        self.buckets[at] = Bucket { key, entry: new + 1 };
        self.len += 1;
        if 2 * self.len > self.buckets.len() {
            self.grow();
        }
        None
    }

    /// The bucket that has `key`, or else the empty one where it belongs.
    #[inline]
    fn find(&self, key: (u32, u32)) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (u64::from(key.0).wrapping_mul(GOLDEN_RATIO) ^ u64::from(key.1))
            .wrapping_mul(GOLDEN_RATIO);
        let mut at = (hash >> (u64::BITS - self.buckets.len().trailing_zeros())) as usize;
        while self.buckets[at].entry != 0 && self.buckets[at].key != key {
            at = (at + 1) & (self.buckets.len() - 1);
        }
        at
    }

    #[cold]
    fn grow(&mut self) {
        let count = self.buckets.len();
        self.spare.clear();
        self.spare.extend(self.buckets.drain(..).filter(|bucket| bucket.entry != 0));
        self.buckets.resize(4 * count, Bucket::default());
        for &bucket in &self.spare {
            let at = self.find(bucket.key);
            self.buckets[at] = bucket;
        }
    }
}
