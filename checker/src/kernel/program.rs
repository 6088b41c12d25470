//! What the machine and the source do, as operations on cells.

use super::fault::{Item, Part};
use super::input::{Span, Type};
use crate::array::Array;

/// So that an op's position fits in a token.
pub const MAX_OPS: u32 = (1 << 30) - 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// `cell` gets new bits, which equal no others.
    #[default]
    Fresh,
    /// `cell` gets the bits of `from`.
    Copy,
    /// `cell` gets bits of which nothing is known.
    Destroy,
    /// `cell`, of a value, becomes undefined.
    Undefine,
    /// `cell`, of a value, gets what the edge passes.
    Phi,
    /// `cell` is destroyed, unless it has the bits of `from`.
    Spare,
    /// After a first return: `Copy` if the certificate keeps `from`, and otherwise `Destroy`.
    Restore,
    /// `from` must have the bits of `cell`, wherever those are defined.
    Read,
    /// Before a second return: `Read` if the certificate keeps `cell`, and with `traced`, only if as a pointer.
    Keep,
    /// The collector changes all traced values, and no register or slot.
    Collect,
}

/// Why an op is there. Only explanations use this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// It is the read or the write that its site names.
    #[default]
    Own,
    /// It is for the bytes around those.
    Rest,
    Clobber,
    NotLive,
    Expiry,
    /// It reads the base of a derived pointer.
    Base,
    /// It asks whether the entry has declared an incoming slot.
    Incoming,
    /// It reads a saved register for the caller.
    Return,
    SecondReturn,
}

/// What some ops stand for.
#[derive(Clone, Copy)]
pub struct Why {
    pub site: Item,
    pub cause: Cause,
    pub traced: bool,
}

#[inline(always)]
pub fn own(site: Item) -> Why {
    Why { site, cause: Cause::Own, traced: false }
}

impl Why {
    #[inline(always)]
    pub fn because(self, cause: Cause) -> Why {
        Why { site: self.site, cause, traced: self.traced }
    }

    /// The same, for a value of type `ty`.
    #[inline(always)]
    pub fn of(self, ty: Type) -> Why {
        Why { site: self.site, cause: self.cause, traced: ty.traced }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Op {
    pub kind: Kind,
    /// Whether it is for a traced value.
    pub traced: bool,
    pub cause: Cause,
    /// With `index`, the site that it stands for.
    pub part: Part,
    pub cell: u32,
    pub from: u32,
    pub index: u32,
    /// If it writes `cell`, the block of the next op that does, or `NONE`.
    pub until: u32,
}

impl Op {
    #[inline]
    pub fn writes(self) -> bool {
        self.kind != Kind::Read && self.kind != Kind::Keep && self.kind != Kind::Collect
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    /// The first `phis` of them are its phis.
    pub ops: Span,
    pub phis: u32,
    pub edges: Span,
    /// As in the plan's [`Node`](super::certificate::Node).
    pub end: u32,
    pub last: u32,
    /// How many `Collect` ops it and the blocks before it have.
    pub collections: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub target: u32,
    /// Where the cells for the target's phis start in `Program::passed`.
    pub passed: u32,
}

#[derive(Debug, Default)]
pub struct Program {
    pub blocks: Array<Block>,
    pub edges: Array<Edge>,
    pub passed: Array<u32>,
    pub ops: Array<Op>,
    /// For each cell, the block of the first op that writes it, or `NONE`.
    pub first_writes: Array<u32>,
    /// The cells before this one are of registers and memory.
    pub storage_end: u32,
    /// The cells that keep slots for a second return.
    pub snapshots: Span,
}
