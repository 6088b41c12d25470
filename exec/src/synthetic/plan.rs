//! A function and its allocation, cut into straight-line segments.
//!
//! Each segment is said twice. Its [`Event`]s are what the unallocated function does to values.
//! Its [`Op`]s are what the allocated one does to locations, and they are all moves: an output is
//! a move from the `Fresh` area, an input a move to the `Seen` area, a clobber a move from the
//! `Poison` area. The events say what `Fresh` holds before the ops run, and `Seen` after.

use regproof_lir::{Block, Inst, Location, Place, Reg, Value};
use std::ops::Range;

/// A part of the memory that ops work on. Those before `Poison` outlast a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Frame,
    Arg,
    Out,
    /// Where the prologue puts the caller's registers.
    Saved,
    Poison,
    /// Where a slow path keeps live registers.
    Stash,
    Fresh,
    Seen,
}

/// What an op reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Reg(Reg),
    Memory(Area, u32),
}

/// How an op writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// After the op before it. It destroys the registers that overlap its destination.
    Next,
    /// The same, but at once with the op before it.
    Grouped,
    /// As one of a series that settles each of some overlapping registers by itself.
    Exact,
}

/// A move of `size` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub from: Cell,
    pub to: Cell,
    pub size: u16,
    pub write: Write,
}

/// The first `size` bytes of a variable: a value that is its own source, or a temp.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub variable: u32,
    pub size: u16,
    pub traced: bool,
}

/// A step of the unallocated function.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// The variable gets bits that nothing has had before.
    Define(u32),
    /// These bits come next in the `Fresh` area.
    Supply(Bits),
    /// These bits come next in the `Seen` area.
    Expect(Bits),
    /// What the caller had in this register comes next in the `Seen` area.
    ExpectCaller(Reg, u16),
    /// Every traced value moves.
    Collect,
    /// A phi takes its input, as that was when the segment began.
    Phi { phi: u32, input: u32 },
}

/// Whose read an `Expect` or `ExpectCaller` event is.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub inst: Inst,
    pub place: Place,
    pub value: Option<Value>,
    pub location: Location,
}

/// What a segment is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Saves registers, and leads to each entry.
    Prologue,
    /// The first instructions of a block.
    Block(Block),
    /// Further instructions of a long block.
    Rest,
    /// The phis of an edge, and its moves if it has a block of its own.
    Edge,
    /// Restores registers, and ends the path.
    Epilogue,
}

/// A node of the graph that paths are drawn from. The ranges index the lists of the [`Plan`].
#[derive(Clone, Debug)]
pub struct Segment {
    pub origin: Origin,
    pub insts: u32,
    /// The work of running it, whatever the allocation.
    pub weight: u32,
    pub ops: Range<usize>,
    pub events: Range<usize>,
    pub first_read: usize,
    pub successors: Range<usize>,
}

/// All that the executors need to know of a function and its allocation.
#[derive(Debug, Default)]
pub struct Plan {
    pub segments: Vec<Segment>,
    pub successors: Vec<u32>,
    pub ops: Vec<Op>,
    pub events: Vec<Event>,
    pub reads: Vec<Read>,
    /// The variables below this number are the values; the others are temps.
    pub values: u32,
    pub variables: u32,
    /// Whether the frame and the argument areas hold the most significant byte first.
    pub is_big_endian: bool,
}

impl Plan {
    /// The segment that every path starts from.
    pub const PROLOGUE: u32 = 0;

    pub fn segment(&self, segment: u32) -> &Segment {
        &self.segments[segment as usize]
    }

    /// The ops of `segment`, in groups that happen at once.
    pub fn groups(&self, segment: &Segment) -> impl Iterator<Item = &[Op]> {
        self.ops[segment.ops.clone()].chunk_by(|_, next| next.write == Write::Grouped)
    }
}
