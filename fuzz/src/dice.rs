//! The source of every choice that a generator or a mutator makes.
//!
//! For regproof's own crates: it may change in any release.

use arbitrary::Unstructured;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_lir::{Reg, RegSet};

/// Choices that come from a fuzzer's bytes while those last, and then from a generator that the
/// first eight seed. A short input so describes a whole function, and a seed is just a short input.
#[derive(Debug)]
pub struct Dice<'a> {
    bytes: Unstructured<'a>,
    generator: SplitMix64,
}

impl<'a> Dice<'a> {
    /// The dice that a fuzzer's `bytes` stand for.
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut bytes = Unstructured::new(bytes);
        Self { generator: SplitMix64::seed_from_u64(bytes.arbitrary().unwrap_or(0)), bytes }
    }

    /// The dice that `seed` stands for.
    pub fn from_seed(seed: u64) -> Self {
        Self { bytes: Unstructured::new(&[]), generator: SplitMix64::seed_from_u64(seed) }
    }

    /// The next number of the generator. It takes no bytes.
    pub fn seed(&mut self) -> u64 {
        self.generator.next_u64()
    }

    /// A number under `count`, or 0 if there is none.
    pub fn below(&mut self, count: usize) -> usize {
        match count {
            0 | 1 => 0,
            _ if self.bytes.is_empty() => (((self.seed() >> 32) * count as u64) >> 32) as usize,
            _ => self.bytes.choose_index(count).unwrap_or(0),
        }
    }

    /// A number from `low` to `high`, both included; `low` if `high` is less.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below((high + 1).saturating_sub(low))
    }

    /// A number up to `most`, and more often a small one.
    pub fn few(&mut self, most: usize) -> usize {
        let bound = self.between(0, most);
        self.between(bound / 4, bound)
    }

    /// True once in `odds` times, on average.
    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) + 1 == odds
    }

    /// One of `items`, which must not be empty.
    pub fn of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of `items`, if there are any.
    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        let at = self.below(items.len());
        (at < items.len()).then(|| items.swap_remove(at))
    }

    /// One of `items` to change, if there are any.
    pub fn pick_mut<'i, T>(&mut self, items: &'i mut [T]) -> Option<&'i mut T> {
        items.get_mut(self.below(items.len()))
    }

    /// One of `regs`, if there are any.
    pub fn reg(&mut self, regs: RegSet) -> Option<Reg> {
        regs.iter().nth(self.below(regs.len()))
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for at in 1..items.len() {
            items.swap(at, at - self.below(at + 1));
        }
    }
}
