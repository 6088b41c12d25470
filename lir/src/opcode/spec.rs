//! The columns of the opcode table.

use super::Kind;
use crate::Safepoint;

/// A general register that an opcode names, at the width of the operand's class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gpr {
    /// `rax` or `eax`.
    Ax,
    /// `rcx` or `ecx`.
    Cx,
    /// `rdx` or `edx`.
    Dx,
}

/// Where x86-64 wants an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// Any register.
    Reg,
    /// A register or a slot.
    Any,
    /// This register.
    Fixed(Gpr),
    /// This register, written before the inputs are read.
    EarlyFixed(Gpr),
    /// The register of this input.
    Tied(u16),
    /// Nowhere: the output is a copy of input 0.
    Same,
    /// Where the calling convention puts the next argument.
    Argument,
    /// Where the calling convention puts a result.
    Result,
    /// In the instruction: a literal from 0 to this number, and never a value.
    Immediate(u8),
}

/// How many operands a [`Port`] stands for.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// None.
    Zero,
    /// Exactly one.
    One,
    /// None or one.
    Optional,
    /// Any number.
    Many,
}

/// An input or the output of an opcode.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// The kinds that it may have, whatever the other ports have; `None` for the opcode's `T`.
    pub kinds: Option<&'static [Kind]>,
    /// Where it is.
    pub place: Place,
    /// Whether an integer may be a literal that fits 32 bits, in place of a value.
    pub literal: bool,
    /// How many there are. Only the output and a sole input may be other than `One`.
    pub count: Count,
}

impl Port {
    pub(super) const fn new(kinds: Option<&'static [Kind]>, place: Place) -> Self {
        Self { kinds, place, literal: false, count: Count::One }
    }

    pub(super) const fn or_literal(self) -> Self {
        Self { literal: true, ..self }
    }

    pub(super) const fn times(self, count: Count) -> Self {
        Self { count, ..self }
    }
}

/// The registers that an opcode destroys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clobbers {
    /// None.
    None,
    /// This one.
    One(Gpr),
    /// All the volatile ones: it is a call.
    Volatile,
}

/// Where control goes after an opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// To the next instruction. Every other flow ends a block.
    Next,
    /// To one of exactly this many successors, or out of the function if there are none.
    To(u8),
    /// To one of one or more successors.
    Table,
}

/// When an opcode may fail as a guard, and so when its snapshot is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guard {
    /// It is no guard.
    No,
    /// Before it writes anything. Snapshot entries may be `early`.
    BeforeWriting,
    /// Before it makes a call. Snapshot entries are `early`.
    BeforeCall,
    /// After it has written its output.
    AfterWriting,
    /// After it has written its output, which it can undo. Input 0 may be `recovered`.
    Undoable,
}

/// One row of the opcode table: an opcode's signature, x86-64 constraints and effects.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spec {
    /// The opcode as it is written, without a condition.
    pub name: &'static str,
    /// The kinds that `T` may be.
    pub over: &'static [Kind],
    /// What it defines.
    pub output: Port,
    /// What it takes. The literals of `const` and function names are not listed.
    pub inputs: &'static [Port],
    /// Its temp, which has the type of input 0.
    pub temp: Option<Place>,
    /// What else it destroys.
    pub clobbers: Clobbers,
    /// Whether the collector may run.
    pub safepoint: Safepoint,
    /// Where control goes.
    pub flow: Flow,
    /// Whether, and when, it may bail out.
    pub guard: Guard,
    /// Whether a dot and a condition follow the name.
    pub conditional: bool,
    /// Whether what it does depends on memory or on an object's fields.
    pub reads: bool,
    /// Whether it changes memory, fields or the output, or makes an object.
    pub writes: bool,
    /// Whether it may trap.
    pub may_trap: bool,
    /// Whether it is tied to its place: first in its block, or just before a `branch`.
    pub pinned: bool,
}

impl Spec {
    /// Whether its output depends on its inputs alone, and it does nothing else. Such an
    /// instruction may be moved, merged with an equal one, or removed if its output is unused.
    pub fn is_pure(&self) -> bool {
        !(self.reads || self.writes || self.may_trap || self.pinned)
            && self.flow == Flow::Next
            && self.safepoint == Safepoint::No
    }

    pub(super) const fn new(
        name: &'static str,
        over: &'static [Kind],
        output: Port,
        inputs: &'static [Port],
    ) -> Self {
        Self {
            name,
            over,
            output,
            inputs,
            temp: None,
            clobbers: Clobbers::None,
            safepoint: Safepoint::No,
            flow: Flow::Next,
            guard: Guard::No,
            conditional: false,
            reads: false,
            writes: false,
            may_trap: false,
            pinned: false,
        }
    }

    pub(super) const fn temp(self, place: Place) -> Self {
        Self { temp: Some(place), ..self }
    }

    pub(super) const fn clobbers(self, gpr: Gpr) -> Self {
        Self { clobbers: Clobbers::One(gpr), ..self }
    }

    pub(super) const fn calls(self) -> Self {
        Self { clobbers: Clobbers::Volatile, ..self }
    }

    /// A call is a plain safepoint; anything else lists its live registers.
    pub(super) const fn collects(self) -> Self {
        let call = matches!(self.clobbers, Clobbers::Volatile);
        Self { safepoint: if call { Safepoint::Roots } else { Safepoint::RootsAndLive }, ..self }
    }

    pub(super) const fn flow(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    /// A bailout runs a whole function, so a guard has every effect.
    pub(super) const fn guard(self, guard: Guard) -> Self {
        Self { guard, ..self.reads().writes().traps() }
    }

    pub(super) const fn conditional(self) -> Self {
        Self { conditional: true, ..self }
    }

    pub(super) const fn reads(self) -> Self {
        Self { reads: true, ..self }
    }

    pub(super) const fn writes(self) -> Self {
        Self { writes: true, ..self }
    }

    pub(super) const fn traps(self) -> Self {
        Self { may_trap: true, ..self }
    }

    pub(super) const fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }
}
