//! Seeded pseudo-random numbers, the same on every host.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// A stream of numbers. No number repeats within one.
#[derive(Clone, Debug)]
pub struct Random(SplitMix64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed))
    }

    pub fn next(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number in `0..limit`.
    pub fn below(&mut self, limit: u64) -> u64 {
        ((u128::from(self.next()) * u128::from(limit)) >> 64) as u64
    }

    /// A position in a list of `len` items.
    pub fn index(&mut self, len: usize) -> usize {
        if len == 1 { 0 } else { self.below(len as u64) as usize }
    }

    /// Appends `size` bytes. A shorter request would give a prefix of them.
    #[inline]
    pub fn extend(&mut self, bytes: &mut Vec<u8>, size: usize) {
        let end = bytes.len() + size;
        while bytes.len() < end {
            bytes.extend_from_slice(&self.next().to_le_bytes());
        }
        bytes.truncate(end);
    }
}
