//! What an algorithm decides: the registers, and which values go to memory when.
//!
//! A plan names no offset in the frame. Each value has one spill slot of its own, `Place::Slot`,
//! and the later stages lay out the slots that the plan uses, order its parallel moves and write
//! the stack maps. So all the algorithms share that work.

use crate::code::Code;
use crate::collections::{Span, Table, ValueMap};
use crate::entities::{EdgeId, InstId, OperandId};
use cranelift_entity::PrimaryMap;
use regproof_lir::{Reg, RegSet, Value};
use std::collections::BTreeSet;

/// A location, before the frame is laid out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Place {
    Nowhere,
    Reg(Reg),
    /// The value's spill slot. For an argument that arrives on the stack, that is where it arrives.
    Slot(Value),
    /// An outgoing argument slot.
    Out(u16),
    /// No storage: the value is rematerialized.
    Constant(Value),
    /// Only as a source: the one of `Plan::remakes` with this index. In a parallel move it runs
    /// after the other parts.
    Remade(u32),
}

/// A move of `value`.
#[derive(Clone, Copy)]
pub(crate) struct PlannedMove {
    pub value: Value,
    pub from: Place,
    pub to: Place,
    /// Whether the value's own slot holds it already. A move there is then dropped, which happens
    /// when a phi turns out to share its input's slot.
    pub is_stored: bool,
}

impl PlannedMove {
    /// The move of `value` from the cheapest place that has it. `held` is its register, if it has
    /// one, and whether it is dirty there.
    #[inline]
    pub fn new(value: Value, held: Option<(Reg, bool)>, is_constant: bool, to: Place) -> Self {
        let (from, is_stored) = match held {
            Some((reg, is_dirty)) => (Place::Reg(reg), !is_dirty && !is_constant),
            None if is_constant => (Place::Constant(value), false),
            None => (Place::Slot(value), true),
        };
        Self { value, from, to, is_stored }
    }
}

/// Where a parallel move runs.
#[derive(Clone, Copy)]
pub(crate) enum MoveSite {
    /// After the instruction's sequential moves.
    Before(InstId),
    /// Before all moves of the next instruction, so this one must not be a terminator.
    After(InstId),
    Edge(EdgeId),
}

/// Moves that happen at once: each reads its source before any writes its destination.
pub(crate) struct ParallelMove {
    pub site: MoveSite,
    /// In `Plan::parallel_parts`.
    pub moves: Span,
    /// The registers that hold something needed afterwards. The others can break a cycle.
    pub live: RegSet,
}

/// A value in a register.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub value: Value,
    pub reg: Reg,
    /// Whether its slot may not hold it, so that it needs a store before it leaves the register.
    pub is_dirty: bool,
}

/// The values that stay in registers throughout an instruction. The other live ones are in their
/// slots. Stack maps and debug ranges are made from these.
pub(crate) struct RegisterState {
    pub inst: InstId,
    /// In `Plan::bindings`.
    pub bindings: Span,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub operands: PrimaryMap<OperandId, Place>,
    /// Where each value's definition puts it.
    pub defs: ValueMap<Place>,
    /// Moves that run one by one, in order, each before its instruction. Each has a register at one
    /// end, so none needs the resolver.
    pub sequential: Vec<(InstId, PlannedMove)>,
    /// At most one for each site. Those within blocks are in linear order.
    pub parallel: Vec<ParallelMove>,
    pub parallel_parts: Vec<PlannedMove>,
    /// In order: one for each safepoint, or for each instruction if the function has debug labels.
    pub register_states: Vec<RegisterState>,
    pub bindings: Vec<Binding>,
    /// The values that are made again, each with the registers of its inputs.
    pub remakes: Vec<(Value, Vec<Reg>)>,
    /// An input and an output that is tied to it in memory, which must share a slot.
    pub slot_ties: Vec<(Value, Value)>,
    /// The values that some register state leaves out although their slots may not hold them, as
    /// no code reads them from there on.
    pub unstored: BTreeSet<Value>,
}

impl Plan {
    pub fn reset(&mut self, code: &Code) {
        self.operands.refill(code.operands.len(), Place::Nowhere);
        self.defs.refill(code.values.len(), Place::Nowhere);
        self.sequential.clear();
        self.parallel.clear();
        self.parallel_parts.clear();
        self.register_states.clear();
        self.bindings.clear();
        self.remakes.clear();
        self.slot_ties.clear();
        self.unstored.clear();
    }

    /// The parts that were pushed since the last parallel move ended.
    #[inline]
    pub fn open_parallel_move(&self) -> &[PlannedMove] {
        &self.parallel_parts[self.parallel.last().map_or(0, |last| last.moves.range().end)..]
    }

    /// Makes a parallel move of those parts, if there are any.
    pub fn end_parallel_move(&mut self, site: MoveSite, live: RegSet) {
        let end = self.parallel_parts.len();
        let moves = Span::new(end - self.open_parallel_move().len(), end);
        if !moves.is_empty() {
            self.parallel.push(ParallelMove { site, moves, live });
        }
    }

    /// All the moves, in no useful order.
    #[inline]
    pub fn moves(&self) -> impl Iterator<Item = &PlannedMove> {
        self.sequential.iter().map(|(_, planned)| planned).chain(&self.parallel_parts)
    }

    /// The places that are written. Whatever is read from a slot was defined there or moved there.
    #[inline]
    pub fn written_places(&self) -> impl Iterator<Item = Place> {
        let is_made = |it: &&PlannedMove| !it.is_stored || it.to != Place::Slot(it.value);
        self.defs.values().copied().chain(self.moves().filter(is_made).map(|planned| planned.to))
    }

    pub fn add_register_state(&mut self, inst: InstId, bindings: impl Iterator<Item = Binding>) {
        let bindings = Span::push(&mut self.bindings, bindings);
        self.register_states.push(RegisterState { inst, bindings });
    }
}
