//! What a [lowered](crate::lower) function asks of the stages, beyond its operands' policies.

use regproof_lir::{Block, Inst, Reg, RegSet, Value};
use std::collections::{BTreeMap, BTreeSet};

/// All is empty for a function that needs no lowering.
#[derive(Clone, Default)]
pub(crate) struct Pins {
    /// The edges on which no move can run, each by its source and its number there.
    pub closed: BTreeSet<(Block, u32)>,
    /// The blocks that start with only such registers as their closed edges bring with no move.
    pub sealed: BTreeSet<Block>,
    /// For each phi of those, the first of its team.
    pub leaders: BTreeMap<Value, Value>,
    /// The terminators that have closed edges. What those need must be in place before them.
    pub flushed: BTreeSet<Inst>,
    /// The open bundles, the one that leads into each of their targets, and their sources' terminators.
    pub bundles: Vec<Bundle>,
    pub bundle_into: BTreeMap<Block, usize>,
    pub dispatches: BTreeMap<Inst, Dispatch>,
    /// For some instructions, registers that no move before them may touch. Each also has those as
    /// temps or early outputs, so no value is there across it.
    pub guards: BTreeMap<Inst, RegSet>,
    /// The tied outputs that may be in the slot of their input, each with that input's value.
    pub memory_ties: BTreeMap<Value, Value>,
    /// The outputs that need no copy in the sub-register at this offset of their instruction's
    /// one input.
    pub subregisters: BTreeMap<Value, u16>,
    /// For each value that the lowering added, the client's value that it is a copy of.
    pub originals: BTreeMap<Value, Value>,
}

/// Closed edges that values may cross in registers.
#[derive(Clone)]
pub(crate) struct Bundle {
    /// The registers that they may cross in.
    pub regs: RegSet,
    pub has_one_source: bool,
}

/// The terminator of a source of an open bundle.
#[derive(Clone)]
pub(crate) struct Dispatch {
    pub bundle: usize,
    /// For each operand, the registers that it allows, and one of them that nothing else may need.
    pub inputs: Vec<(RegSet, Reg)>,
}

impl Pins {
    #[inline]
    pub fn guard(&self, inst: Inst) -> RegSet {
        self.guards.get(&inst).copied().unwrap_or_default()
    }

    /// The client's name for `value`.
    pub fn original(&self, value: Value) -> Value {
        self.originals.get(&value).copied().unwrap_or(value)
    }
}
