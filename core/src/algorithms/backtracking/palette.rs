//! The registers that the assignment hands out, renumbered as *colours* so that a set of them is
//! one word.
//!
//! Only the classes that the function uses count. If they have more than 64 registers together,
//! each gets a share, and the rest serve only the operands that name them.

use crate::code::Input;
use crate::collections::{ClassMap, RegMap};
use regproof_lir::{Class, Machine, Reg, RegKind, RegSet};
use std::ops::{BitAnd, BitOr, Sub};

/// A register's number in the palette. Within a class, the callee-saved ones come last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Colour(u8);

impl Colour {
    pub const COUNT: usize = u64::BITS as usize;

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A set of colours.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Colours(u64);

impl Colours {
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    #[inline]
    pub fn of(colour: Colour) -> Self {
        Self(1 << colour.0)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub fn contains(self, colour: Colour) -> bool {
        self.intersects(Self::of(colour))
    }

    #[inline]
    pub fn insert(&mut self, colour: Colour) {
        *self = *self | Self::of(colour);
    }

    #[inline]
    pub fn remove(&mut self, colour: Colour) {
        *self = *self - Self::of(colour);
    }

    #[inline]
    pub fn first(self) -> Option<Colour> {
        (!self.is_empty()).then_some(Colour(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Colour> {
        std::iter::from_fn(move || {
            let first = self.first()?;
            self.0 &= self.0 - 1;
            Some(first)
        })
    }

    /// The union of `sets`.
    #[inline]
    pub fn union(sets: impl Iterator<Item = Self>) -> Self {
        sets.fold(Self::EMPTY, Self::bitor)
    }
}

impl BitAnd for Colours {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Colours {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Colours {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

#[derive(Default)]
pub(super) struct Palette {
    /// By colour: its register, and the colours that overlap it.
    regs: Vec<Reg>,
    aliases: Vec<Colours>,
    /// Each register's colour as a set, which is empty if it has none.
    by_reg: RegMap<Colours>,
    by_class: ClassMap<Colours>,
    is_class_used: ClassMap<bool>,
    coloured: RegSet,
    /// The colours that overlap another.
    aliased: Colours,
    /// The classes in use, with the fewest registers first.
    pub classes: Vec<Class>,
}

impl Palette {
    pub fn build(&mut self, Input { machine, code, .. }: Input<'_>) {
        self.is_class_used.refill(machine.classes().len(), false);
        code.values.values().for_each(|info| self.is_class_used[info.class] = true);
        self.classes.clear();
        self.classes.extend(machine.classes().filter(|&class| self.is_class_used[class]));
        self.classes.sort_by_key(|&class| machine.allocatable(class).len());
        self.by_class.refill(machine.classes().len(), Colours::EMPTY);
        self.by_reg.refill(machine.regs().len(), Colours::EMPTY);
        self.regs.clear();
        for (done, &class) in self.classes.iter().enumerate() {
            let share = (Colour::COUNT - self.regs.len()) / (self.classes.len() - done);
            let saved = machine.allocatable(class) & machine.regs_of_kind(RegKind::Saved);
            let volatile = machine.allocatable(class) - saved;
            let volatile = volatile.iter().take(share - saved.len().min(share / 2));
            for reg in volatile.chain(saved.iter()).take(share) {
                let colour = Colour(self.regs.len() as u8);
                self.by_reg[reg].insert(colour);
                self.by_class[class].insert(colour);
                self.regs.push(reg);
            }
        }
        self.coloured = self.regs.iter().copied().collect();
        self.aliased = self.of_regs(machine.overlapping());
        self.aliases.clear();
        for colour in 0..self.regs.len() {
            self.aliases.push(self.of_regs(machine.overlaps(self.regs[colour])));
        }
    }

    #[inline]
    pub fn reg(&self, colour: Colour) -> Reg {
        self.regs[colour.index()]
    }

    #[inline]
    pub fn of_reg(&self, reg: Reg) -> Colours {
        self.by_reg[reg]
    }

    #[inline]
    pub fn of_regs(&self, regs: RegSet) -> Colours {
        Colours::union((regs & self.coloured).iter().map(|reg| self.of_reg(reg)))
    }

    #[inline]
    pub fn of_class(&self, class: Class) -> Colours {
        self.by_class[class]
    }

    /// The colours of `regs`. Its aliases stand in for a register that has none.
    #[inline]
    pub fn covering(&self, machine: &Machine, regs: RegSet) -> Colours {
        self.of_regs(regs | machine.overlaps_of(regs - self.coloured))
    }

    /// `colours`, and all that overlap them.
    #[inline]
    pub fn with_aliases(&self, colours: Colours) -> Colours {
        if !colours.intersects(self.aliased) {
            return colours;
        }
        Colours::union(colours.iter().map(|colour| self.aliases[colour.index()]))
    }
}
