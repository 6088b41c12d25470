//! The registers that the assignment hands out, renumbered so that a set of them is one word.
//!
//! Only the classes that the function uses count. If they have more than 64 registers together,
//! each gets a share, and the rest serve only the operands that name them.

use crate::intervals::Intervals;
use crate::util::refill;
use regproof_lir::{Class, Machine, Reg, RegKind, RegSet};

/// A register's number in the palette. Within a class, the saved ones come last.
pub(super) type Colour = u8;
/// A set of colours.
pub(super) type Colours = u64;

/// The lowest of `colours`.
#[inline]
pub(super) fn first(colours: Colours) -> Option<Colour> {
    (colours != 0).then_some(colours.trailing_zeros() as Colour)
}

#[inline]
pub(super) fn each(colours: Colours) -> impl Iterator<Item = Colour> {
    std::iter::successors(Some(colours), |rest| Some(rest & rest.wrapping_sub(1))).map_while(first)
}

#[derive(Default)]
pub(super) struct Palette {
    /// By colour: its register, and the colours that overlap it.
    regs: Vec<Reg>,
    shadows: Vec<Colours>,
    /// By register: its colour as a set, or the empty set.
    colours: Vec<Colours>,
    by_class: Vec<Colours>,
    coloured: RegSet,
    /// The colours that overlap another.
    overlapping: Colours,
    /// The classes in use, with the fewest registers first.
    pub classes: Vec<Class>,
}

impl Palette {
    pub fn build(&mut self, machine: &Machine, intervals: &Intervals) {
        refill(&mut self.by_class, machine.classes().len(), 0);
        intervals.code.values.iter().for_each(|info| self.by_class[info.class.index()] = 1);
        self.classes.clear();
        self.classes.extend(machine.classes().filter(|class| self.by_class[class.index()] != 0));
        self.classes.sort_by_key(|&class| machine.allocatable(class).len());
        refill(&mut self.colours, machine.regs().len(), 0);
        self.regs.clear();
        for (done, &class) in self.classes.iter().enumerate() {
            let share = (Colours::BITS as usize - self.regs.len()) / (self.classes.len() - done);
            let saved = machine.allocatable(class) & machine.regs_of_kind(RegKind::Saved);
            let volatile = machine.allocatable(class) - saved;
            let volatile = volatile.iter().take(share - saved.len().min(share / 2));
            self.by_class[class.index()] = 0;
            for reg in volatile.chain(saved.iter()).take(share) {
                self.colours[reg.index()] = 1 << self.regs.len();
                self.by_class[class.index()] |= 1 << self.regs.len();
                self.regs.push(reg);
            }
        }
        self.coloured = self.regs.iter().copied().collect();
        self.overlapping = self.of_regs(machine.overlapping());
        self.shadows.clear();
        for colour in 0..self.regs.len() {
            self.shadows.push(self.of_regs(machine.overlaps(self.regs[colour])));
        }
    }

    #[inline]
    pub fn reg(&self, colour: Colour) -> Reg {
        self.regs[usize::from(colour)]
    }

    #[inline]
    pub fn of_reg(&self, reg: Reg) -> Colours {
        self.colours[reg.index()]
    }

    #[inline]
    pub fn of_regs(&self, regs: RegSet) -> Colours {
        (regs & self.coloured).iter().fold(0, |all, reg| all | self.of_reg(reg))
    }

    #[inline]
    pub fn of_class(&self, class: Class) -> Colours {
        self.by_class[class.index()]
    }

    /// The colours of `regs`. Those that overlap it stand in for a register that has none.
    #[inline]
    pub fn covering(&self, machine: &Machine, regs: RegSet) -> Colours {
        self.of_regs(regs | machine.overlaps_of(regs - self.coloured))
    }

    /// `colours`, and all that overlap them.
    #[inline]
    pub fn shadow(&self, colours: Colours) -> Colours {
        if colours & self.overlapping == 0 {
            return colours;
        }
        each(colours).fold(0, |all, colour| all | self.shadows[usize::from(colour)])
    }
}
