//! Sets of registers, or of their units.

/// One more than the highest register.
pub const REGS: u32 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mask {
    pub words: [u64; 4],
}

pub const EMPTY: Mask = Mask { words: [0, 0, 0, 0] };

/// The set of just `reg`.
#[inline]
pub fn only(reg: u32) -> Mask {
    Mask { words: [bit(reg, 0), bit(reg, 1), bit(reg, 2), bit(reg, 3)] }
}

#[inline(always)]
fn bit(reg: u32, word: u32) -> u64 {
    if reg / 64 == word { 1 << (reg % 64) } else { 0 }
}

impl Mask {
    /// The members from `64 * index` on, as bits.
    #[inline(always)]
    pub fn word(&self, index: u32) -> u64 {
        self.words[(index % 4) as usize]
    }

    #[inline]
    pub fn has(self, reg: u32) -> bool {
        self.word(reg / 64) >> (reg % 64) & 1 != 0
    }

    #[inline]
    pub fn or(self, other: Mask) -> Mask {
        let (a, b) = (self.words, other.words);
        Mask { words: [a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]] }
    }

    #[inline]
    pub fn and(self, other: Mask) -> Mask {
        let (a, b) = (self.words, other.words);
        Mask { words: [a[0] & b[0], a[1] & b[1], a[2] & b[2], a[3] & b[3]] }
    }

    #[inline]
    pub fn minus(self, other: Mask) -> Mask {
        let (a, b) = (self.words, other.words);
        Mask { words: [a[0] & !b[0], a[1] & !b[1], a[2] & !b[2], a[3] & !b[3]] }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.words[0] | self.words[1] | self.words[2] | self.words[3] == 0
    }

    #[inline]
    pub fn meets(self, other: Mask) -> bool {
        !self.and(other).is_empty()
    }

    /// The first member from `reg` on, or `REGS`.
    #[inline]
    pub fn next(&self, reg: u32) -> u32 {
        let mut from = reg;
        while from < REGS && self.word(from / 64) >> (from % 64) == 0 {
            from = from.strict_sub(from % 64).strict_add(64);
        }
        if from >= REGS {
            return REGS;
        }
        from.strict_add((self.word(from / 64) >> (from % 64)).trailing_zeros())
    }
}
