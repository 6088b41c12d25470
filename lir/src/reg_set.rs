//! Sets of registers, as bit masks.

use crate::Reg;
use core::{array, fmt, ops};

const WORDS: usize = 4;

/// A set of registers. `|`, `&` and `-` are union, intersection and difference.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegSet([u64; WORDS]);

impl RegSet {
    /// The set of no registers.
    pub const EMPTY: Self = Self([0; WORDS]);

    /// The set of `reg` alone.
    #[inline]
    pub fn of(reg: Reg) -> Self {
        let (word, bit) = Self::place(reg);
        Self(array::from_fn(|i| if i == word { bit } else { 0 }))
    }

    #[inline]
    fn place(reg: Reg) -> (usize, u64) {
        (reg.index() / 64, 1 << (reg.index() % 64))
    }

    /// The set as bits: register `n` is bit `n % 64` of word `n / 64`.
    ///
    /// For regproof's own crates: it may change in any release.
    #[inline]
    pub fn words(&self) -> [u64; WORDS] {
        self.0
    }

    /// Whether `reg` is in the set.
    #[inline]
    pub fn contains(&self, reg: Reg) -> bool {
        let (word, bit) = Self::place(reg);
        self.0[word] & bit != 0
    }

    /// Adds `reg`.
    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        let (word, bit) = Self::place(reg);
        self.0[word] |= bit;
    }

    /// Takes `reg` out.
    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        let (word, bit) = Self::place(reg);
        self.0[word] &= !bit;
    }

    /// Adds `reg` if `present`, and takes it out if not.
    #[inline]
    pub fn assign(&mut self, reg: Reg, present: bool) {
        let (word, bit) = Self::place(reg);
        self.0[word] = self.0[word] & !bit | u64::from(present) << (reg.index() % 64);
    }

    /// Whether the set has no registers.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |all, word| all | word) == 0
    }

    /// Whether the sets have a register in common.
    #[inline]
    pub fn intersects(&self, other: RegSet) -> bool {
        !(*self & other).is_empty()
    }

    /// How many registers the set has.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The register that was declared first.
    #[inline]
    pub fn first(&self) -> Option<Reg> {
        self.iter().next()
    }

    /// The registers, in order of declaration.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Reg> + Clone + use<> {
        self.into_iter()
    }
}

impl IntoIterator for RegSet {
    type Item = Reg;
    type IntoIter = RegSetIter;

    #[inline]
    fn into_iter(self) -> RegSetIter {
        RegSetIter { words: self.0, at: 0, bits: self.0[0] }
    }
}

/// The registers of a [`RegSet`], in order of declaration.
#[derive(Clone, Debug)]
pub struct RegSetIter {
    words: [u64; WORDS],
    /// The current word, and what is left of it.
    at: usize,
    bits: u64,
}

/// Takes the first register out of `bits`, which is word `at` of a set and not 0.
#[inline]
fn pop(at: usize, bits: &mut u64) -> Reg {
    let bit = bits.trailing_zeros() as usize;
    *bits &= *bits - 1;
    Reg::new((at * 64 + bit) as u8)
}

impl Iterator for RegSetIter {
    type Item = Reg;

    #[inline]
    fn next(&mut self) -> Option<Reg> {
        while self.bits == 0 {
            self.at += 1;
            self.bits = *self.words.get(self.at)?;
        }
        Some(pop(self.at, &mut self.bits))
    }

    /// As nested loops, whose state stays in the processor's registers.
    #[inline]
    fn fold<B, F: FnMut(B, Reg) -> B>(self, mut result: B, mut step: F) -> B {
        for at in self.at..WORDS {
            let mut bits = if at == self.at { self.bits } else { self.words[at] };
            while bits != 0 {
                result = step(result, pop(at, &mut bits));
            }
        }
        result
    }
}

macro_rules! operator {
    ($op:ident::$method:ident, $assign:ident::$assign_method:ident, $word:expr) => {
        impl ops::$op for RegSet {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(array::from_fn(|i| $word(self.0[i], other.0[i])))
            }
        }

        impl ops::$assign for RegSet {
            #[inline]
            fn $assign_method(&mut self, other: Self) {
                *self = ops::$op::$method(*self, other);
            }
        }
    };
}

operator!(BitOr::bitor, BitOrAssign::bitor_assign, |a: u64, b: u64| a | b);
operator!(BitAnd::bitand, BitAndAssign::bitand_assign, |a: u64, b: u64| a & b);
operator!(Sub::sub, SubAssign::sub_assign, |a: u64, b: u64| a & !b);

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> Self {
        let mut set = Self::EMPTY;
        regs.into_iter().for_each(|reg| set.insert(reg));
        set
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
