//! What an instruction asks of a virtual register.

use super::registers::{PReg, VReg};

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandConstraint {
    /// In a register or a spill slot.
    Any,
    /// In a register.
    Reg,
    /// In this register.
    FixedReg(PReg),
    /// Where the operand at this position is, which is a use.
    Reuse(usize),
}

/// Whether an operand is written or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// Written.
    Def,
    /// Read.
    Use,
}

/// When an operand is written or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandPos {
    /// As the instruction begins.
    Early,
    /// As it ends.
    Late,
}

/// An [`OperandConstraint`] in two bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Packed {
    Any,
    Reg,
    FixedReg(PReg),
    Reuse(u8),
}

/// One mention of a virtual register by an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    vreg: VReg,
    constraint: Packed,
    kind: OperandKind,
    pos: OperandPos,
}

impl Operand {
    /// An operand. Only one of an instruction's first 256 can be reused.
    #[inline]
    pub fn new(
        vreg: VReg,
        constraint: OperandConstraint,
        kind: OperandKind,
        pos: OperandPos,
    ) -> Self {
        let constraint = match constraint {
            OperandConstraint::Any => Packed::Any,
            OperandConstraint::Reg => Packed::Reg,
            OperandConstraint::FixedReg(reg) => Packed::FixedReg(reg),
            OperandConstraint::Reuse(position) => {
                Packed::Reuse(position.try_into().expect("a reused operand is among the first 256"))
            }
        };
        Self { vreg, constraint, kind, pos }
    }

    /// The virtual register.
    #[inline]
    pub fn vreg(self) -> VReg {
        self.vreg
    }

    /// Where it may be.
    #[inline]
    pub fn constraint(self) -> OperandConstraint {
        match self.constraint {
            Packed::Any => OperandConstraint::Any,
            Packed::Reg => OperandConstraint::Reg,
            Packed::FixedReg(reg) => OperandConstraint::FixedReg(reg),
            Packed::Reuse(position) => OperandConstraint::Reuse(position.into()),
        }
    }

    /// Whether it is written or read.
    #[inline]
    pub fn kind(self) -> OperandKind {
        self.kind
    }

    /// When.
    #[inline]
    pub fn pos(self) -> OperandPos {
        self.pos
    }
}
