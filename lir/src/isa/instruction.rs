//! An executable instruction, with its parts sorted out and their kinds known.

use super::{Cond, Kind, Op};
use crate::{Body, Function, Inst, Opcode, Operand, Place, Value};
use alloc::{string::String, vec::Vec};
use core::fmt;

/// An operand that has a value.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Term {
    /// The value.
    pub value: Value,
    /// Its kind.
    pub kind: Kind,
    /// Its role and policy.
    pub operand: Operand,
    /// Its position among the operands, and so among their locations.
    pub position: usize,
}

/// An input of an executable instruction.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A value.
    Value(Term),
    /// An integer of this kind: the number, sign-extended.
    Literal(Kind, i32),
}

impl Input {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match *self {
            Self::Value(Term { kind, .. }) | Self::Literal(kind, _) => kind,
        }
    }
}

/// An instruction that fits its opcode's row of the table. [`decode`](super::decode) makes one.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// The opcode.
    pub op: Op,
    /// The condition, if the opcode has one. A `branch` on the flags has that of its `cmp`.
    pub cond: Cond,
    /// For a `branch` on the flags, the kind that its `cmp` compared.
    pub flags: Option<Kind>,
    /// The outputs. Only `entry` has more than one.
    pub outputs: Vec<Term>,
    /// The inputs, in the table's order.
    pub inputs: Vec<Input>,
    /// The temp's position among the operands.
    pub temp: Option<usize>,
    /// The snapshot's entries.
    pub snapshot: Vec<Term>,
    /// The bits of a `const`.
    pub constant: u128,
    /// The function that it calls, or bails out to.
    pub function: Option<String>,
}

impl Instruction {
    /// The inputs that are values.
    pub fn values(&self) -> impl Iterator<Item = &Term> {
        self.inputs.iter().filter_map(|input| match input {
            Input::Value(term) => Some(term),
            Input::Literal(..) => None,
        })
    }
}

/// Why an instruction does not fit its opcode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    pub(super) place: Place,
    pub(super) message: String,
}

impl DecodeError {
    /// The instruction, or the part of it that is at fault.
    pub fn place(&self) -> Place {
        self.place
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl core::error::Error for DecodeError {}

/// Whether every instruction of `body` has a meaning. Beside bare opcodes, that allows the
/// `"jump"` of a block that an allocator added.
pub fn is_executable(body: &Body) -> bool {
    let mut insts = (0..body.num_insts() as u32).map(Inst::new);
    insts.clone().all(|inst| opcode(body, inst).is_some())
        && insts.any(|inst| matches!(body.opcode(inst), Opcode::Executable(..)))
}

pub(super) fn opcode(body: &Body, inst: Inst) -> Option<(Op, Option<Cond>)> {
    match body.opcode(inst) {
        Opcode::Executable(op, cond) => Some((op, cond)),
        Opcode::Opaque("jump") => {
            let block = body.block_of(inst);
            let ends =
                body.insts(block).last() == Some(inst) && body.successors(block).count() == 1;
            let plain = body.touches_nothing(inst) && body.inputs(inst).next().is_none();
            (ends && plain).then_some((Op::Jump, None))
        }
        Opcode::Opaque(_) => None,
    }
}
