//! An allocated function, reduced to what data flow needs: a graph of reads and writes.
//!
//! Every index in a [`Program`] is in range, and every spill slot is aligned to its size.

use crate::Site;
use alloc::vec::Vec;
pub(crate) use regproof_lir::span::Span;
use regproof_lir::{Class, Inst, Location, Machine, Reg, RegSet, Root, Type, Value};

/// A location that must hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Demand {
    pub at: Location,
    pub value: Value,
}

/// One effect of an instruction or a move. `grouped` joins an op to the one before it: the ops of
/// a group happen at once.
#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub(crate) enum Op {
    Read { value: Value, at: Location },
    /// Writes `value` to a register, or to `size` bytes of memory.
    Define { value: Value, at: Location, size: u16 },
    /// Writes something that cannot be read here.
    Overwrite { at: Location, size: u16 },
    Move { from: Location, to: Location, size: u16, grouped: bool },
    Copy { output: Value, input: Value, grouped: bool },
    /// Destroys the registers of this item of [`Program::masks`].
    Clobber { mask: u32 },
    /// Destroys all registers but those of this item of [`Program::masks`].
    KeepLive { inst: Inst, mask: u32 },
    /// Runs the collector on these [`Program::roots`].
    Collect { inst: Inst, roots: Span },
    /// Reads these [`Program::label_reads`], then destroys scratch registers and outgoing slots.
    Expire { inst: Inst, labels: Span },

    // The commonest ops have short forms, which `in_full` explains. Their moves are of a whole
    // register, and alone in their groups.
    Register { reg: Reg, reads: bool, value: Value },
    Transfer { from: Reg, to: Reg, size: u16 },
    Load { reg: Reg, size: u16, slot: u32 },
    Store { reg: Reg, size: u16, slot: u32 },
}

impl Op {
    /// The op that a short form stands for, or else this one.
    #[inline]
    pub fn in_full(self) -> Self {
        let alone = |from, to, size| Self::Move { from, to, size, grouped: false };
        match self {
            Self::Register { reg, reads: true, value } => Self::Read { value, at: reg.into() },
            Self::Register { reg, value, .. } => Self::Define { value, at: reg.into(), size: 0 },
            Self::Transfer { from, to, size } => alone(from.into(), to.into(), size),
            Self::Load { reg, size, slot } => alone(Location::Slot(slot), reg.into(), size),
            Self::Store { reg, size, slot } => alone(reg.into(), Location::Slot(slot), size),
            _ => self,
        }
    }
}

/// A block, or the block that is added on an edge. Blocks come first, under their own numbers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node {
    pub ops: Span,
    pub edges: Span,
    pub phis: Span,
    pub is_entry: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub to: u32,
    /// Where in [`Program::phi_inputs`] the values for the target's phis start.
    pub inputs: u32,
}

/// What the machine says about a type.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TypeFacts {
    pub ty: Type,
    /// 0 for a type that no value may have.
    pub size: u16,
    pub class: Class,
    pub traced: bool,
}

/// What the function says about a value.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ValueFacts {
    pub ty: TypeFacts,
    /// Tells apart the instructions and blocks that define the value; 0 before the first.
    pub definer: u32,
    pub reassigned: bool,
    pub constant: bool,
    /// Whether a phi or a copy defines it.
    pub renamed: bool,
}

/// One read of a debug label's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LabelRead {
    pub inst: Inst,
    pub range: u32,
    pub demand: Demand,
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub phis: Vec<Value>,
    pub phi_inputs: Vec<Value>,
    /// Each node's ops, in the order in which they run.
    pub ops: Vec<Op>,
    pub masks: Vec<RegSet>,
    /// The sources of the values that each safepoint lists, sorted.
    pub roots: Vec<Demand>,
    pub label_reads: Vec<LabelRead>,
    pub values: Vec<ValueFacts>,
    /// Each value's source; empty if the function has no copies.
    pub sources: Vec<Value>,
    /// The size of the largest type.
    pub widest: u16,
    pub has_traced: bool,
    pub has_overlaps: bool,
    pub has_outgoing: bool,
    /// Whether anything but an `arg` policy names an incoming argument slot.
    pub uses_incoming: bool,
    /// Whether data flow must apply `slot_size`.
    pub tracks_sizes: bool,
    /// Whether data flow must apply `redefine`, which see.
    pub redefines: bool,
    /// Whether safepoints list nothing yet, and so require nothing.
    pub filling: bool,
    /// When filling: every safepoint, and the entries for their traced temps.
    pub safepoints: Vec<Inst>,
    pub traced_temps: Vec<(Inst, Root)>,
    /// When explaining: where each op comes from, and each node.
    pub op_sites: Vec<Site>,
    pub node_sites: Vec<Site>,
}

impl Program {
    /// Where the op at this position comes from. Only a program for explaining knows.
    pub fn site(&self, op: usize) -> Site {
        self.op_sites.get(op).copied().unwrap_or(Site::Function)
    }

    pub fn clear(&mut self) {
        self.has_outgoing = false;
        self.nodes.clear();
        self.edges.clear();
        self.phis.clear();
        self.phi_inputs.clear();
        self.ops.clear();
        self.masks.clear();
        self.roots.clear();
        self.label_reads.clear();
        self.values.clear();
        self.sources.clear();
        self.safepoints.clear();
        self.traced_temps.clear();
        self.op_sites.clear();
        self.node_sites.clear();
    }

    #[inline]
    pub fn facts(&self, value: Value) -> &ValueFacts {
        &self.values[value.index()]
    }

    /// How many bytes are read to find `value` in the slot `at`. The callee reads the whole of an
    /// outgoing argument slot.
    #[inline]
    pub fn read_size(&self, machine: &Machine, value: Value, at: Location) -> u16 {
        let ty = self.facts(value).ty;
        if matches!(at, Location::Out(_)) { machine.move_size(ty.ty) } else { ty.size }
    }

    /// The value that the chain of copies behind `value` starts from.
    #[inline]
    pub fn source(&self, value: Value) -> Value {
        self.sources.get(value.index()).copied().unwrap_or(value)
    }
}
