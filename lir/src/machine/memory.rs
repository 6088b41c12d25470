//! What a machine says about its stack slots and argument areas.

use crate::{Machine, Operand, Policy, Role, Type};

/// Which end of a number is at its lowest address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ByteOrder {
    /// The least significant byte, so the start of a slot holds the low part of what was stored.
    Little,
    /// The most significant byte.
    Big,
}

/// The defaults assume nothing about the machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Memory {
    pub byte_order: Option<ByteOrder>,
    pub ignores_upper_bits: bool,
    pub argument_align: Option<u16>,
    pub home_space: u16,
}

impl Machine {
    /// The byte order, if the machine declares one.
    pub fn byte_order(&self) -> Option<ByteOrder> {
        self.memory.byte_order
    }

    /// Whether a value that is narrower than its register may have anything in the bits above it.
    /// That is false where instructions rely on sign extension or NaN boxing, as on RISC-V.
    pub fn ignores_upper_bits(&self) -> bool {
        self.memory.ignores_upper_bits
    }

    /// Whether a value that was put in a slot by a write of `written` bytes comes back from a read
    /// of `read` bytes at the same offset. Both are at least as large as the value.
    #[inline]
    pub fn reads_back(&self, written: u16, read: u16) -> bool {
        // A narrower read needs the low bytes to come first. A wider one also brings in junk.
        read == written
            || self.byte_order() == Some(ByteOrder::Little)
                && (read < written || self.ignores_upper_bits())
    }

    /// Whether [`reads_back`](Self::reads_back) holds for all sizes.
    #[inline]
    pub fn reads_back_any_size(&self) -> bool {
        self.byte_order() == Some(ByteOrder::Little) && self.ignores_upper_bits()
    }

    /// Whether every value fills its register and every move is of a whole one. Bytes then keep
    /// their places through any chain of moves, on any processor, so no access has the wrong size.
    pub fn has_only_whole_registers(&self) -> bool {
        self.types().all(|ty| self.type_size(ty) == self.class_size(self.type_class(ty)))
            && self.classes().all(|class| self.widths(class).is_empty())
    }

    /// Whether an operand of `role` and type `ty` can be in a spill slot. An operand accesses as
    /// many bytes as its type has, while the moves to and from its slot have the type's move size.
    pub fn slot_suits(&self, role: Role, ty: Type) -> bool {
        let (own, moved) = (self.type_size(ty), self.move_size(ty));
        match role {
            // No move touches a temp, and a recovered entry is in a register.
            Role::Temp | Role::Recovered => true,
            _ if role.is_output() => self.reads_back(own, moved),
            _ => self.reads_back(moved, own),
        }
    }

    /// Whether [`slot_suits`](Self::slot_suits) holds for every role and type, as it does on most
    /// machines.
    pub fn slots_suit_all(&self) -> bool {
        self.reads_back_any_size()
            || self.types().all(|ty| self.type_size(ty) == self.move_size(ty))
    }

    /// `operand`, which has type `ty`, with `reg` in place of an `any` that no slot can serve, and
    /// likewise `tied K` in place of `tied K any`.
    pub fn narrow_policy(&self, operand: Operand, ty: Type) -> Operand {
        let role = operand.role();
        let in_register = match operand.policy() {
            Policy::Any if !role.is_snapshot() => Policy::Reg,
            Policy::TiedAny(input) => Policy::Tied(input),
            _ => return operand,
        };
        if self.slot_suits(role, ty) { operand } else { operand.with(in_register) }
    }

    /// The most alignment that an argument slot needs, if the machine declares a limit.
    pub fn argument_align(&self) -> Option<u16> {
        self.memory.argument_align
    }

    /// The alignment of an incoming or outgoing argument slot of `size` bytes.
    #[inline]
    pub fn argument_slot_align(&self, size: u16) -> u16 {
        self.argument_align().map_or(size, |most| size.min(most))
    }

    /// How many bytes at the start of the outgoing argument area every callee may use, whatever
    /// its arguments: the home space of the Windows x64 convention.
    pub fn home_space(&self) -> u16 {
        self.memory.home_space
    }

    /// Whether the two are equal but for their byte order, their upper bits and their abilities,
    /// which a file in version 1 of the text form leaves out.
    #[cfg(feature = "text")]
    pub(crate) fn equals_in_version_1(&self, other: &Self) -> bool {
        let Memory { byte_order, ignores_upper_bits, .. } = self.memory;
        let memory = Memory { byte_order, ignores_upper_bits, ..other.memory };
        self == other
            || *self == Self { memory, abilities: self.abilities.clone(), ..other.clone() }
    }
}
