//! A function and its allocation, cut into straight-line segments.
//!
//! Each segment is said twice. Its [`Event`]s are what the unallocated function does to values.
//! Its [`Op`]s are what the allocated one does to locations, and most are moves: an output is a
//! move from the `Fresh` area, and an input a move to the `Seen` area. The events say what `Fresh`
//! holds before the ops run, and `Seen` after.

use super::registers::{RegisterFile, Span};
use regproof_lir::{Block, Class, Inst, Location, Place, Reg, Rest, Value};
use std::ops::Range;

/// The bits that are set in every byte of the caller's `saved` registers. Setting them in a
/// register thus spoils whatever else it holds, and keeps what is the caller's.
pub const CALLERS_MARK: u8 = 0x21;

/// A part of the memory that ops work on. Those before `Poison` outlast a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Frame,
    Arg,
    Out,
    /// The register file as an instruction that returns twice left it.
    JumpBuffer,
    Poison,
    Constants,
    Fresh,
    Seen,
}

impl Area {
    /// Whether the allocation names its bytes. They lie in the machine's byte order, and those of
    /// the other areas least significant first.
    pub fn has_slots(self) -> bool {
        matches!(self, Self::Frame | Self::Arg | Self::Out)
    }
}

/// What a move reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    Reg(Reg),
    Memory(Area, u32),
}

/// When a move happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// After the op before it.
    Next,
    /// At once with the move before it.
    Grouped,
    /// The same, and the two are one exchange.
    Exchanged,
}

/// A move of `size` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Cell,
    pub to: Cell,
    pub size: u16,
    /// What it does to the rest of a register. If that is `Destroyed`, it may do anything, and an
    /// [`Op::Destroy`] follows its group.
    pub rest: Rest,
    pub timing: Timing,
}

/// A step of the allocated function.
#[derive(Clone, Debug)]
pub enum Op {
    Move(Move),
    /// Fills bytes of the register file with poison.
    Destroy(Span),
    /// Sets the [`CALLERS_MARK`] in bytes of the register file.
    Mark(Span),
    /// Copies the register file to the `JumpBuffer`.
    SaveRegisters,
    /// Copies it back.
    RestoreRegisters,
}

impl Op {
    pub fn as_move(&self) -> Option<&Move> {
        if let Self::Move(step) = self { Some(step) } else { None }
    }
}

/// Some of the unallocated function's bytes, which are one row: the values that are their own
/// source, the temps, and what the caller must get back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub start: u32,
    pub size: u16,
    pub traced: bool,
}

impl Bits {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.size)
    }

    /// The `size` bytes from the one of this number on.
    pub fn part(self, offset: u16, size: u16) -> Self {
        Self { start: self.start + u32::from(offset), size, ..self }
    }
}

/// What lies above a value in a place that is wider than it.
#[derive(Clone, Copy, Debug)]
pub enum Padding {
    Anything,
    Extension(Class),
}

/// `size` bytes that start with a value.
#[derive(Clone, Copy, Debug)]
pub struct Padded {
    pub bits: Bits,
    pub size: u16,
    pub padding: Padding,
}

impl From<Bits> for Padded {
    fn from(bits: Bits) -> Self {
        Self { bits, size: bits.size, padding: Padding::Anything }
    }
}

/// A step of the unallocated function.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// These bytes get bits that nothing has had before.
    Define(Bits),
    /// These bytes become undefined.
    Undefine(Bits),
    Copy {
        from: Bits,
        to: Bits,
    },
    /// The same, from the bytes as they were when the segment began.
    Phi {
        from: Bits,
        to: Bits,
    },
    /// A `pure` instruction begins.
    Pure,
    /// It has this input.
    Argument(Bits),
    /// This output of it gets bits that depend on the defined bits of its inputs alone.
    Result(Bits),
    /// These bytes come next in the `Fresh` area.
    Supply(Padded),
    /// These bytes come next in the `Seen` area.
    Expect(Padded),
    /// Every traced value moves.
    Collect,
    /// An instruction returns for the first time.
    FirstReturn,
    /// It returns again, so the values are as they were then.
    SecondReturn,
}

/// What a read is after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Value(Value),
    Temp,
    /// What the caller had in a `saved` register or an incoming slot.
    Callers,
}

/// Whose read an `Expect` event is.
#[derive(Clone, Copy, Debug)]
pub struct Read {
    pub inst: Inst,
    pub place: Place,
    pub wanted: Wanted,
    pub location: Location,
}

/// What a segment is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Leads to each entry.
    Start,
    /// The first instructions of a block.
    Block(Block),
    /// More of a block.
    Rest,
    /// The phis of an edge, and its moves if it has a block of its own.
    Edge,
    /// Reads the caller's registers, and ends the path.
    Exit,
    /// Makes this instruction the one that later calls return to. The next segment is its `Landing`.
    SetJump(Inst),
    /// Leaves the jump buffer to another instruction. If it is from an earlier run of this one, it
    /// is void.
    Pass(Inst),
    /// This call goes to the `Landing` of the last `SetJump` on the path.
    LongJump(Inst),
    /// This instruction returns again.
    Landing(Inst),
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
    pub file: RegisterFile,
    pub segments: Vec<Segment>,
    pub successors: Vec<u32>,
    pub ops: Vec<Op>,
    pub events: Vec<Event>,
    pub reads: Vec<Read>,
    /// The bytes of each value. A copy has those of its source.
    pub values: Vec<Bits>,
    /// The bytes of the temps, which every instruction reuses.
    pub temps: Vec<Bits>,
    /// How many bytes the unallocated function has.
    pub source_bytes: u32,
    /// The constants, and whether each is zero.
    pub constants: Vec<(Bits, bool)>,
    /// The contents of the `Constants` area, in order.
    pub pool: Vec<Padded>,
    /// The bytes that start as copies of the caller's registers and slots.
    pub callers: Vec<(Cell, Bits)>,
    /// Where upper bits matter: for each class and top byte, the byte that an extension repeats.
    pub extensions: Vec<[u8; 256]>,
    /// What a destroyed byte becomes.
    pub poison: u8,
}

impl Plan {
    /// The segment that every path starts from.
    pub const START: u32 = 0;

    pub fn segment(&self, segment: u32) -> &Segment {
        &self.segments[segment as usize]
    }

    /// The ops of `segment`, in groups that happen at once. Only moves share a group.
    pub fn groups(&self, segment: &Segment) -> impl Iterator<Item = &[Op]> {
        let joins = |op: &Op| op.as_move().is_some_and(|it| it.timing != Timing::Next);
        self.ops[segment.ops.clone()].chunk_by(move |_, next| joins(next))
    }
}
