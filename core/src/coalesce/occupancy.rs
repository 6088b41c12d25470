//! Which registers are taken at each position of the code.

use regproof_lir::{Reg, RegSet};
use std::ops::Range;

/// How many positions a row has.
pub(super) const ROW: usize = u64::BITS as usize;

/// A bit for each register and position, so that a question about a range reads few words.
#[derive(Default)]
pub(super) struct Occupancy {
    /// For each row, a word for each register.
    words: Vec<u64>,
    num_regs: usize,
}

impl Occupancy {
    pub fn reset(&mut self, num_regs: usize, positions: usize) {
        self.num_regs = num_regs;
        self.words.clear();
        self.words.resize(num_regs * positions.div_ceil(ROW), 0);
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.num_regs = other.num_regs;
        self.words.clone_from(&other.words);
    }

    pub fn num_rows(&self) -> usize {
        self.words.len() / self.num_regs
    }

    /// The rows that `range` meets.
    #[inline]
    pub fn rows(Range { start, end }: Range<u32>) -> Range<usize> {
        start as usize / ROW..(end as usize).div_ceil(ROW)
    }

    /// Calls `each` with the start of each row that `range` meets, and with the range's bits there.
    /// The range must not be empty.
    #[inline]
    fn for_each_row(num_regs: usize, range: Range<u32>, mut each: impl FnMut(usize, u64)) {
        let (first, last) = (range.start as usize, range.end as usize - 1);
        let mut bits = u64::MAX << (first % ROW);
        for row in first / ROW..last / ROW {
            each(row * num_regs, std::mem::replace(&mut bits, u64::MAX));
        }
        each(last / ROW * num_regs, bits & u64::MAX >> (ROW - 1 - last % ROW));
    }

    #[inline]
    pub fn take(&mut self, reg: Reg, range: Range<u32>) {
        Self::for_each_row(self.num_regs, range, |row, bits| self.words[row + reg.index()] |= bits);
    }

    #[inline]
    pub fn take_all(&mut self, regs: RegSet, position: u32) {
        let row = &mut self.words[position as usize / ROW * self.num_regs..];
        regs.iter().for_each(|reg| row[reg.index()] |= 1 << (position as usize % ROW));
    }

    #[inline]
    pub fn release(&mut self, reg: Reg, range: Range<u32>) {
        Self::for_each_row(self.num_regs, range, |row, bits| {
            self.words[row + reg.index()] &= !bits
        });
    }

    #[inline]
    pub fn is_taken(&self, reg: Reg, range: Range<u32>) -> bool {
        let mut taken = 0;
        Self::for_each_row(self.num_regs, range, |row, bits| {
            taken |= self.words[row + reg.index()] & bits
        });
        taken != 0
    }

    /// Those of `regs` that are taken anywhere in `range`.
    #[inline]
    pub fn taken(&self, regs: RegSet, range: Range<u32>) -> RegSet {
        let mut taken = RegSet::EMPTY;
        Self::for_each_row(self.num_regs, range, |row, bits| {
            taken |= regs.iter().filter(|reg| self.words[row + reg.index()] & bits != 0).collect();
        });
        taken
    }
}
