//! The choices that the scan leaves to an algorithm.

use super::entry::Entry;
use super::state::State;
use crate::entities::OperandId;
use crate::intervals::Lifetimes;
use crate::trace::{Choice, MemoryReason};
use regproof_lir::{Reg, RegSet, Value};

/// A register, or why the value had better go without.
pub(in crate::algorithms) type Answer = Result<Choice, MemoryReason>;

/// The heuristics of one algorithm.
///
/// A strategy never sees the plan, and does not say what is live. Its one duty is to answer with a
/// register from those that it is offered, and to move only live values, to registers of their
/// class. Within that, a poor answer costs moves but cannot make the plan wrong.
pub(in crate::algorithms) trait Strategy<'a> {
    /// The analysis that the scan goes by.
    type Lifetimes: Lifetimes;

    /// Whether every block starts with empty registers. The scan then stores what other blocks use
    /// before each terminator, which is less code than a store on each edge.
    const IS_BLOCK_LOCAL: bool = false;

    /// Chooses the values that start the current block in registers, unless the strategy is local
    /// to blocks. The edges into the block get whatever moves that takes.
    #[inline]
    fn enter_block(&mut self, _: Entry<'_, 'a, Self::Lifetimes>) {}

    /// Values to move before the current instruction, which is not its block's first. Each is
    /// listed once, and no two of the registers overlap.
    #[inline]
    fn moves_before_inst(&mut self, _: &State<'a, Self::Lifetimes>) -> &[(Value, Choice)] {
        &[]
    }

    /// One of the `free` registers for `value`, which can do without.
    fn pick_free(
        &mut self,
        state: &State<'a, Self::Lifetimes>,
        value: Value,
        free: RegSet,
    ) -> Answer;

    /// One of the `free` or `evictable` registers for `value`, which must have one. Returns None
    /// only if both sets are empty.
    fn pick(
        &mut self,
        state: &State<'a, Self::Lifetimes>,
        value: Value,
        free: RegSet,
        evictable: RegSet,
    ) -> Option<Choice>;

    /// What it costs if `value` has no register from here on. Only the order of the weights
    /// matters.
    fn spill_weight(&mut self, state: &State<'a, Self::Lifetimes>, value: Value) -> f32;

    /// Where to move a `value` of that spill `weight` whose register the current instruction takes:
    /// one of the `surviving` registers, free or not. Without one it is spilled.
    fn relocation_target(
        &mut self,
        state: &State<'a, Self::Lifetimes>,
        value: Value,
        weight: f32,
        surviving: RegSet,
    ) -> Answer;

    /// A value to move to one of the `free` registers, so that `output` can take the one that it
    /// leaves. If the output is `tied` to a value that lives on, only that one will do.
    #[inline]
    fn make_way(
        &mut self,
        _: &State<'a, Self::Lifetimes>,
        _output: Value,
        _tied: Option<Value>,
        _free: impl FnOnce() -> RegSet,
    ) -> Option<(Value, Choice)> {
        None
    }

    /// Whether to leave out the definition of the constant `value`, and rematerialize it at its
    /// uses.
    fn should_rematerialize(&mut self, state: &State<'a, Self::Lifetimes>, value: Value) -> bool;

    /// Whether to load `value` for an input that could read it from memory.
    fn should_load(&mut self, state: &State<'a, Self::Lifetimes>, value: Value) -> bool;

    /// Whether to define `output` in the slot of its tied input, which is in no register.
    #[inline]
    fn should_tie_in_memory(&mut self, _: &State<'a, Self::Lifetimes>, _output: Value) -> bool {
        false
    }

    /// Notes that the scan has come to `operand`, whose value is `value`.
    #[inline]
    fn on_operand(&mut self, _: &State<'a, Self::Lifetimes>, _operand: OperandId, _value: Value) {}

    /// Notes that an instruction defines `value` in `reg`.
    #[inline]
    fn on_def(&mut self, _value: Value, _reg: Reg) {}

    /// Notes that `phi` starts out in `reg`, or else in its slot.
    #[inline]
    fn on_phi(&mut self, _phi: Value, _reg: Option<Reg>) {}

    /// The first of `regs` whose occupants have the lowest spill weight, and that weight.
    fn lightest(&mut self, state: &State<'a, Self::Lifetimes>, regs: RegSet) -> Option<(Reg, f32)> {
        let (registers, has_aliases) = (&*state.registers, !state.machine.overlapping().is_empty());
        let mut best: Option<(Reg, f32)> = None;
        for reg in regs.iter() {
            let weight = if !has_aliases && registers.occupied.contains(reg) {
                self.spill_weight(state, registers.occupant(reg))
            } else {
                let occupants = state.in_the_way_of(reg).iter().map(|reg| registers.occupant(reg));
                occupants.map(|value| self.spill_weight(state, value)).sum()
            };
            if best.is_none_or(|(_, lowest)| weight < lowest) {
                best = Some((reg, weight));
            }
        }
        best
    }
}
