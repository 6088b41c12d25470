//! What a machine lets an allocation do beyond loads, stores and copies within a class.

use super::builder::{checked_size, require};
use crate::{Class, Machine, MachineBuilder, MachineError, Reg, RegKind, RegSet};
use alloc::{collections::BTreeMap, collections::BTreeSet, vec::Vec};

/// What a write leaves in the bytes of its register above those that it writes, and in the
/// [rest](Machine::rest_units) of the registers that contain it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rest {
    /// Anything.
    #[default]
    Destroyed,
    /// Zeros, as after a write to `eax`.
    Zeroed,
    /// What was there, as after a write to `al`.
    Kept,
}

/// The defaults allow the least, so they are safe on any machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Abilities {
    pub rests: BTreeMap<(Class, u16), Rest>,
    /// Two classes, the lower first, and a size.
    pub cross_moves: BTreeSet<(Class, Class, u16)>,
    pub exchanges: BTreeSet<Class>,
    pub zero_regs: RegSet,
    pub constant_stores: Vec<u16>,
    pub constant_operands: bool,
    pub slot_align: Option<u16>,
    pub aligned_operands: bool,
    pub layout: Option<super::layout::Layout>,
}

impl Machine {
    /// This machine with none of the abilities that version 1 of the text form leaves out. What is correct
    /// on it is correct on this one.
    ///
    /// For regproof's own crates: it may change in any release.
    #[must_use]
    pub fn without_abilities(&self) -> Self {
        let mut plain = Self { abilities: Abilities::default(), ..self.clone() };
        plain.has_builtin_abilities.0 = false;
        plain
    }

    /// This machine as if a file had defined it. Unlike a built-in one, it is then always printed
    /// with its abilities.
    ///
    /// For regproof's own crates: it may change in any release.
    #[must_use]
    pub fn spelled_out(self) -> Self {
        Self { has_builtin_abilities: super::Origin(false), ..self }
    }

    /// What a write of `size` bytes to a register of `class` does to the bytes above them.
    ///
    /// Where [upper bits matter](Self::ignores_upper_bits), a narrow write extends its value over
    /// its own register, whatever this says.
    pub fn rest(&self, class: Class, size: u16) -> Rest {
        self.abilities.rests.get(&(class, size)).copied().unwrap_or_default()
    }

    /// Each class and size for which [`rest`](Self::rest) is declared.
    pub fn rests(&self) -> impl Iterator<Item = (Class, u16, Rest)> {
        self.abilities.rests.iter().map(|(&(class, size), &rest)| (class, size, rest))
    }

    /// Each two classes and size at which a move may go from a register of either to one of the other.
    pub fn cross_moves(&self) -> impl Iterator<Item = (Class, Class, u16)> {
        self.abilities.cross_moves.iter().copied()
    }

    /// Whether one instruction can exchange two registers of `class`.
    pub fn can_exchange(&self, class: Class) -> bool {
        self.abilities.exchanges.contains(&class)
    }

    /// The reserved registers that read as zero.
    #[inline]
    pub fn zero_regs(&self) -> RegSet {
        self.abilities.zero_regs
    }

    /// The sizes at which a constant may be stored straight into a slot.
    pub fn constant_stores(&self) -> &[u16] {
        &self.abilities.constant_stores
    }

    /// Whether an `any` input may be a constant that is in no register or slot.
    pub fn has_constant_operands(&self) -> bool {
        self.abilities.constant_operands
    }

    /// The most alignment that a spill slot needs, if the machine declares a limit.
    pub fn slot_align(&self) -> Option<u16> {
        self.abilities.slot_align
    }

    /// Whether only moves may use [less alignment](Self::slot_align). An operand, root or label in a spill
    /// slot is then aligned to its size, as the memory operand of an SSE instruction must be.
    pub fn has_aligned_operands(&self) -> bool {
        self.abilities.aligned_operands
    }

    /// The alignment of a spill slot of `size` bytes.
    #[inline]
    pub fn spill_slot_align(&self, size: u16) -> u16 {
        self.slot_align().map_or(size, |most| size.min(most))
    }

    /// Whether moves may name the registers of `class`, and its values be in slots. That is false of
    /// condition flags.
    #[inline]
    pub fn is_movable(&self, class: Class) -> bool {
        self.classes[class.index()].movable
    }
}

impl MachineBuilder {
    /// Declares what a write of `size` bytes to a register of `class` does to the bytes above them.
    pub fn rest(&mut self, class: Class, size: u32, rest: Rest) -> Result<(), MachineError> {
        self.known_class(class)?;
        let size = self.fitting(class, size)?;
        let known = self.machine.rest(class, size);
        require!(
            known == rest || known == Rest::Destroyed,
            "a write of {size} bytes cannot both zero and keep the rest"
        );
        if rest != Rest::Destroyed {
            self.abilities().rests.insert((class, size), rest);
        }
        Ok(())
    }

    /// Allows moves of `size` bytes between the registers of two classes, in both directions.
    pub fn cross_move(&mut self, a: Class, b: Class, size: u32) -> Result<(), MachineError> {
        self.known_class(a)?;
        self.known_class(b)?;
        require!(a != b, "a move across classes needs two: within one, declare `widths`");
        let size = self.fitting(a, size).and(self.fitting(b, size))?;
        self.abilities().cross_moves.insert((a.min(b), a.max(b), size));
        Ok(())
    }

    /// Allows two registers of `class` to be exchanged.
    pub fn exchanges(&mut self, class: Class) -> Result<(), MachineError> {
        self.known_class(class)?;
        self.abilities().exchanges.insert(class);
        Ok(())
    }

    /// Adds a reserved register that reads as zero.
    pub fn zero_reg(&mut self, class: Class, name: &str) -> Result<Reg, MachineError> {
        let reg = self.reg(class, name, RegKind::Reserved)?;
        self.abilities().zero_regs.insert(reg);
        Ok(reg)
    }

    /// Allows any constant to be stored straight into a slot of `size` bytes, with no register.
    pub fn constant_store(&mut self, size: u32) -> Result<(), MachineError> {
        let size = checked_size(size)?;
        super::builder::add_once(&mut self.abilities().constant_stores, size);
        Ok(())
    }

    /// Allows an `any` input to be a constant, as an immediate or from a constant pool.
    pub fn constant_operands(&mut self) {
        self.abilities().constant_operands = true;
    }

    /// Declares that no spill slot needs to be aligned to more than `bytes`. With `None`, as by
    /// default, each is aligned to its size.
    pub fn slot_align(&mut self, bytes: impl Into<Option<u32>>) -> Result<(), MachineError> {
        self.abilities().slot_align = bytes.into().map(checked_size).transpose()?;
        Ok(())
    }

    /// Declares that [`slot_align`](Self::slot_align) holds for moves alone.
    pub fn aligned_operands(&mut self) {
        self.abilities().aligned_operands = true;
    }

    /// Declares that the values of `class` can be neither copied nor spilled.
    pub fn immovable(&mut self, class: Class) -> Result<(), MachineError> {
        self.known_class(class)?;
        self.machine.classes[class.index()].movable = false;
        Ok(())
    }

    pub(super) fn abilities(&mut self) -> &mut Abilities {
        self.machine.has_builtin_abilities.0 = false;
        &mut self.machine.abilities
    }
}
