//! Seeded pseudo-random numbers, the same on every host.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// A stream of numbers. No number repeats within one.
#[derive(Clone, Debug)]
pub struct Random(SplitMix64);

impl Random {
    #[inline]
    pub fn new(seed: u64) -> Self {
        Self(SplitMix64::from_seed(seed.to_le_bytes()))
    }

    #[inline]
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

    /// Replaces each of `bytes` by a mix of it and a random byte. Fewer bytes would get a prefix
    /// of the same random ones.
    #[inline]
    pub fn mix_into(&mut self, bytes: &mut [u8], mix: impl Fn(u8, u8) -> u8) {
        let mut mix_word = |word: &mut [u8]| {
            let noise = self.next().to_le_bytes();
            word.iter_mut().zip(noise).for_each(|(byte, noise)| *byte = mix(*byte, noise));
        };
        let (words, rest) = bytes.as_chunks_mut::<8>();
        words.iter_mut().for_each(|word| mix_word(word));
        if !rest.is_empty() {
            mix_word(rest);
        }
    }

    pub fn bytes(&mut self, size: u32) -> Vec<u8> {
        let mut bytes = vec![0; size as usize];
        self.mix_into(&mut bytes, |_, noise| noise);
        bytes
    }
}
