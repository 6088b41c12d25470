//! The allocation that Cranelift emits code from.

use super::function::{Block, Function, Inst};
use super::registers::PReg;
use std::fmt;

/// A word of the spill area. A larger value is named by its first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpillSlot(u32);

impl SpillSlot {
    /// Cranelift refuses a function that needs more than half this many.
    pub const MAX: usize = (1 << 24) - 1;

    /// The slot at this position, counting from 0.
    #[inline]
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Its position.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for SpillSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stack{}", self.0)
    }
}

/// A register or a spill slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Allocation(u32);

impl Allocation {
    /// Registers are numbered below this, and slots from it on.
    const FIRST_SLOT: u32 = 1 << u8::BITS;

    /// In `reg`.
    #[inline]
    pub fn reg(reg: PReg) -> Self {
        Self(reg.index() as u32)
    }

    /// In `slot`.
    #[inline]
    pub fn stack(slot: SpillSlot) -> Self {
        Self(Self::FIRST_SLOT + slot.0)
    }

    /// The register, if it is one.
    #[inline]
    pub fn as_reg(self) -> Option<PReg> {
        (self.0 < Self::FIRST_SLOT).then_some(PReg::from_index(self.0 as usize))
    }

    /// The slot, if it is one.
    #[inline]
    pub fn as_stack(self) -> Option<SpillSlot> {
        self.0.checked_sub(Self::FIRST_SLOT).map(SpillSlot)
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_stack() {
            Some(slot) => write!(f, "{slot}"),
            None => write!(f, "{}", PReg::from_index(self.0 as usize)),
        }
    }
}

/// A side of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum InstPosition {
    /// Before it.
    Before,
    /// After it. No output uses this.
    After,
}

/// The place just before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProgPoint(Inst);

impl ProgPoint {
    /// The place before `inst`.
    #[inline]
    pub fn before(inst: Inst) -> Self {
        Self(inst)
    }

    /// The instruction.
    #[inline]
    pub fn inst(self) -> Inst {
        self.0
    }

    /// The side of it.
    #[inline]
    pub fn pos(self) -> InstPosition {
        InstPosition::Before
    }
}

/// Code that the allocator adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// A copy, a load or a store.
    Move {
        /// What is read.
        from: Allocation,
        /// What is written.
        to: Allocation,
    },
}

/// The next thing to emit.
#[derive(Clone, Copy, Debug)]
pub enum InstOrEdit<'a> {
    /// One of the function's instructions.
    Inst(Inst),
    /// One of the allocator's.
    Edit(&'a Edit),
}

/// An allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// The size of the spill area.
    pub num_spillslots: usize,
    /// The moves, in the order of their places.
    pub edits: Vec<(ProgPoint, Edit)>,
    /// Where each operand is, for one instruction after another.
    pub allocs: Vec<Allocation>,
    /// Where each instruction's part of `allocs` starts.
    pub inst_alloc_offsets: Vec<u32>,
    /// In order: a debug label, the places from and up to which it is somewhere, and where.
    pub debug_locations: Vec<(u32, ProgPoint, ProgPoint, Allocation)>,
}

impl Output {
    /// Where the operands of `inst` are.
    #[inline]
    pub fn inst_allocs(&self, inst: Inst) -> &[Allocation] {
        let next = self.inst_alloc_offsets.get(inst.index() + 1);
        let end = next.map_or(self.allocs.len(), |&start| start as usize);
        &self.allocs[self.inst_alloc_offsets[inst.index()] as usize..end]
    }

    /// What to emit for `block`, in order.
    #[inline]
    pub fn block_insts_and_edits<'a, F: Function>(
        &'a self,
        function: &F,
        block: Block,
    ) -> impl Iterator<Item = InstOrEdit<'a>> + use<'a, F> {
        let range = function.block_insns(block);
        let mut next = range.start;
        let mut edits = &self.edits[self.edits.partition_point(|(at, _)| at.inst() < next)..];
        std::iter::from_fn(move || match edits {
            _ if next >= range.end => None,
            [(at, edit), rest @ ..] if at.inst() == next => {
                edits = rest;
                Some(InstOrEdit::Edit(edit))
            }
            _ => {
                let inst = next;
                next = next.next();
                Some(InstOrEdit::Inst(inst))
            }
        })
    }

    pub(crate) fn clear(&mut self) {
        self.num_spillslots = 0;
        self.edits.clear();
        self.allocs.clear();
        self.inst_alloc_offsets.clear();
        self.debug_locations.clear();
    }
}
