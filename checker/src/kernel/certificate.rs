//! What the search hands the kernel. None of it is trusted.

use super::input::Span;
use super::mask::Mask;
use crate::array::Array;

/// A block of the [`Program`](super::program::Program), which has them in the order of a walk down the
/// dominator tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    /// A block of the function, or the number of those plus an edge that has moves. The first node is
    /// the caller, which leads to each entry, and has neither.
    pub origin: u32,
    /// It dominates the nodes before this one, from itself on.
    pub end: u32,
    /// If an edge leads back to it, the last node of that *loop*. Otherwise 0.
    pub last: u32,
}

/// The bytes `start..end` of memory, by their [addresses](super::cells::address).
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    pub start: u64,
    pub end: u64,
}

/// How to lower a function.
#[derive(Debug, Default)]
pub struct Plan {
    /// The reachable blocks.
    pub nodes: Array<Node>,
    /// A granule has 2 to this power bytes, which divides every size and offset.
    pub shift: u32,
    /// The registers that the allocation names.
    pub regs: Mask,
    /// The memory that it names, in order.
    pub runs: Array<Run>,
    /// The classes whose narrow values need their extension.
    pub extended: Array<u32>,
}

/// Stands for the bits that an op or a claim last gave to a cell.
pub type Token = u32;

/// Nothing is known of the cell, so it equals no other.
pub const UNKNOWN: Token = 0;
pub const UNDEFINED: Token = 2;

/// A token's lowest bit: the collector changes its bits.
pub const TRACED: Token = 1;
/// The next bit: a claim made it, and not an op.
pub const CLAIMED: Token = 2;

/// The token of the op or claim `index`, with those two `flags`.
#[inline]
pub fn token(index: u32, flags: u32) -> Token {
    index.strict_add(1).strict_mul(4).strict_add(flags)
}

/// That as a block begins, a cell has a token. The token is from an earlier block, or an earlier claim
/// of this one, or it is the claim's own and stands for whatever arrives in the cell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    pub cell: u32,
    /// The cell's position among the block's phis, or `NONE`.
    pub phi: u32,
    pub token: Token,
}

/// That from the start of `block` on, the token `place` has the bits of `value` wherever those are defined.
/// They cannot share a token, since two places that hold an undefined value need not be equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lemma {
    pub value: Token,
    pub place: Token,
    pub block: u32,
}

/// Whether a slot is needed after a first return, and for which kind of value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kept {
    #[default]
    No,
    Plain,
    Traced,
}

impl Kept {
    /// Whether a `Keep` op for this slot is a read. A collection cannot spoil a plain value.
    #[inline]
    pub fn is_read(self, follows_collection: bool) -> bool {
        self == Kept::Traced || self == Kept::Plain && !follows_collection
    }
}

#[derive(Debug, Default)]
pub struct Certificate {
    /// Where each block's claims end. They start where those of the block before end.
    pub claim_ends: Array<u32>,
    pub claims: Array<Claim>,
    /// The same for lemmas.
    pub lemma_ends: Array<u32>,
    pub lemmas: Array<Lemma>,
    /// The positions of the lemmas, in the order of their fields.
    pub lemma_order: Array<u32>,
    /// For each cell that keeps a slot for a second return, whether the slot is needed.
    pub kept: Array<Kept>,
}

impl Certificate {
    /// The claims of `block`, which is not the first.
    #[inline]
    pub fn claims_of(&self, block: u32) -> Span {
        Span { start: self.claim_ends[block.strict_sub(1)], end: self.claim_ends[block] }
    }

    #[inline]
    pub fn lemmas_of(&self, block: u32) -> Span {
        Span { start: self.lemma_ends[block.strict_sub(1)], end: self.lemma_ends[block] }
    }
}
