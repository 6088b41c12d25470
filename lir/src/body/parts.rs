//! The parts of an instruction that allocation ignores, or sees only as a set of registers.

#[cfg(feature = "isa")]
use crate::opcode::{Cond, Op};
use crate::{Operand, Reg, Set};

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Opcode<'a> {
    /// It has operands and no known meaning. The text form quotes its name.
    Opaque(&'a str),
    /// It belongs to the executable instruction set. It has a condition if the opcode takes one.
    #[cfg(feature = "isa")]
    Executable(Op, Option<Cond>),
}

#[cfg(feature = "isa")]
impl From<Op> for Opcode<'_> {
    fn from(op: Op) -> Self {
        Self::Executable(op, None)
    }
}

#[cfg(feature = "isa")]
impl From<(Op, Cond)> for Opcode<'_> {
    fn from((op, cond): (Op, Cond)) -> Self {
        Self::Executable(op, Some(cond))
    }
}

impl<'a> From<&'a str> for Opcode<'a> {
    fn from(name: &'a str) -> Self {
        Self::Opaque(name)
    }
}

/// An input that is not a value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Literal {
    /// An integer. Those from 2^127 to 2^128 wrap around.
    Int(i128),
    /// A floating-point number.
    Float(f64),
    /// A reserved register.
    Reg(Reg),
    /// The function that [`Body::named_function`](crate::Body::named_function) gives.
    Function,
}

impl From<i64> for Literal {
    fn from(number: i64) -> Self {
        Self::Int(number.into())
    }
}

impl From<f64> for Literal {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl From<Reg> for Literal {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// One of an instruction's inputs, in the order that the text form writes them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Input {
    /// A value, with its position among all the instruction's operands.
    Operand(usize, Operand),
    /// A literal or a reserved register.
    Literal(Literal),
}

/// One item of an instruction's clobbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Clobber {
    /// A register.
    Reg(Reg),
    /// The registers of a set.
    Set(Set),
}

impl From<Reg> for Clobber {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl From<Set> for Clobber {
    fn from(set: Set) -> Self {
        Self::Set(set)
    }
}
