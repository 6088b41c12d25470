//! What a [lowered](crate::lower) function asks of the stages, beyond its operands' policies.

use regproof_lir::{Block, Inst, RegSet, Value};
use std::collections::{BTreeMap, BTreeSet};

/// All is empty for a function that needs no lowering.
#[derive(Clone, Default)]
pub(crate) struct Pins {
    /// The blocks that start with every register empty, and every live value in its slot.
    pub sealed: BTreeSet<Block>,
    /// The terminators before which every value that other blocks use must be in its slot. An edge
    /// from one of these to a sealed block then needs no move.
    pub flushed: BTreeSet<Inst>,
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
