//! Physical and virtual registers.

use std::fmt;
use std::ops::{BitAnd, BitOr};

/// A bank of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RegClass {
    /// General-purpose registers.
    Int,
    /// Floating-point registers, which on most targets hold vectors too.
    Float,
    /// Vector registers, where they are a bank of their own.
    Vector,
}

impl RegClass {
    pub(crate) const ALL: [Self; 3] = [Self::Int, Self::Float, Self::Vector];

    #[inline]
    const fn numbered(number: usize) -> Self {
        match number {
            0 => Self::Int,
            1 => Self::Float,
            2 => Self::Vector,
            _ => panic!("there are three register classes"),
        }
    }
}

/// Cranelift relies on this: its first 192 virtual registers stand for the physical ones.
const REGS_PER_CLASS: usize = 64;

/// A physical register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PReg(u8);

impl PReg {
    /// The register of `class` that instructions encode as `hw_enc`, which is below 64.
    #[inline]
    pub const fn new(hw_enc: usize, class: RegClass) -> Self {
        assert!(hw_enc < REGS_PER_CLASS, "a class has 64 registers");
        Self::from_index(class as usize * REGS_PER_CLASS + hw_enc)
    }

    /// The register with this [`index`](Self::index).
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    /// A placeholder that no target has.
    #[inline]
    pub const fn invalid() -> Self {
        Self::new(REGS_PER_CLASS - 1, RegClass::Int)
    }

    /// Its number among the registers of all classes.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its number in its class.
    #[inline]
    pub const fn hw_enc(self) -> usize {
        self.index() % REGS_PER_CLASS
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass::numbered(self.index() / REGS_PER_CLASS)
    }
}

impl fmt::Display for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}{}", self.hw_enc(), ['i', 'f', 'v'][self.class() as usize])
    }
}

impl fmt::Debug for PReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of physical registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PRegSet([u64; 3]);

impl PRegSet {
    /// The set with no registers.
    #[inline]
    pub const fn empty() -> Self {
        Self([0; 3])
    }

    /// This set and `reg`.
    #[inline]
    #[must_use]
    pub const fn with(mut self, reg: PReg) -> Self {
        self.add(reg);
        self
    }

    /// Puts `reg` in.
    #[inline]
    pub const fn add(&mut self, reg: PReg) {
        self.0[reg.class() as usize] |= 1 << reg.hw_enc();
    }

    /// Takes `reg` out.
    #[inline]
    pub fn remove(&mut self, reg: PReg) {
        self.0[reg.class() as usize] &= !(1 << reg.hw_enc());
    }

    /// Whether `reg` is in.
    #[inline]
    pub fn contains(&self, reg: PReg) -> bool {
        self.mask(reg.class()) >> reg.hw_enc() & 1 == 1
    }

    /// Puts all of `other` in.
    #[inline]
    pub fn union_from(&mut self, other: Self) {
        *self = *self | other;
    }

    /// Keeps only what `other` has too.
    #[inline]
    pub fn intersect_from(&mut self, other: Self) {
        *self = *self & other;
    }

    /// A bit for each member of `class`, by its encoding.
    #[inline]
    pub(crate) fn mask(&self, class: RegClass) -> u64 {
        self.0[class as usize]
    }
}

impl BitOr for PRegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class] | other.0[class]))
    }
}

impl BitAnd for PRegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class] & other.0[class]))
    }
}

impl FromIterator<PReg> for PRegSet {
    fn from_iter<I: IntoIterator<Item = PReg>>(regs: I) -> Self {
        regs.into_iter().fold(Self::empty(), Self::with)
    }
}

impl IntoIterator for PRegSet {
    type Item = PReg;
    type IntoIter = PRegSetIter;

    #[inline]
    fn into_iter(self) -> PRegSetIter {
        PRegSetIter(self)
    }
}

/// The members of a [`PRegSet`], by rising index.
#[derive(Clone, Debug)]
pub struct PRegSetIter(PRegSet);

impl Iterator for PRegSetIter {
    type Item = PReg;

    #[inline]
    fn next(&mut self) -> Option<PReg> {
        let class = RegClass::ALL.into_iter().find(|&class| self.0.mask(class) != 0)?;
        let lowest = PReg::new(self.0.mask(class).trailing_zeros() as usize, class);
        self.0.remove(lowest);
        Some(lowest)
    }
}

/// The registers of a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineEnv {
    /// The registers to take first.
    pub preferred_regs_by_class: [PRegSet; 3],
    /// The other registers that may hold values.
    pub non_preferred_regs_by_class: [PRegSet; 3],
    /// Never used: moves find a free register or borrow one.
    pub scratch_by_class: [Option<PReg>; 3],
    /// Never used, and an operand that names one is an error.
    pub fixed_stack_slots: Vec<PReg>,
}

/// The registers that may hold values.
impl From<&MachineEnv> for PRegSet {
    fn from(env: &MachineEnv) -> Self {
        let sets = env.preferred_regs_by_class.iter().chain(&env.non_preferred_regs_by_class);
        sets.fold(Self::empty(), |all, &set| all | set)
    }
}

/// A virtual register: a number and a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "enable-serde", derive(serde::Serialize, serde::Deserialize))]
pub struct VReg(u32);

impl VReg {
    /// The highest number. Cranelift refuses a function that needs more.
    pub const MAX: usize = regproof_lir::limits::MAX_VALUES - 1;

    const CLASS_BITS: usize = 2;

    /// Virtual register `number`, of `class`.
    #[inline]
    pub const fn new(number: usize, class: RegClass) -> Self {
        assert!(number <= Self::MAX, "too many virtual registers");
        Self((number << Self::CLASS_BITS | class as usize) as u32)
    }

    /// A placeholder that no function has.
    #[inline]
    pub const fn invalid() -> Self {
        Self::new(Self::MAX, RegClass::Int)
    }

    /// Its number.
    #[inline]
    pub const fn vreg(self) -> usize {
        self.bits() >> Self::CLASS_BITS
    }

    /// Its class.
    #[inline]
    pub const fn class(self) -> RegClass {
        RegClass::numbered(self.bits() % (1 << Self::CLASS_BITS))
    }

    /// Both, in 31 bits: Cranelift keeps the last bit of a word for itself.
    #[inline]
    pub const fn bits(self) -> usize {
        self.0 as usize
    }

    /// The register with these [`bits`](Self::bits).
    #[inline]
    pub const fn from_bits(bits: u32) -> Self {
        Self(bits)
    }
}

impl From<u32> for VReg {
    #[inline]
    fn from(bits: u32) -> Self {
        Self(bits)
    }
}

impl fmt::Display for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.vreg())
    }
}

impl fmt::Debug for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
