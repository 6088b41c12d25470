//! Where the scan is, and what is in the registers there.

use crate::algorithms::registers::Registers;
use crate::cfg::Cfg;
use crate::code::{Code, Input};
use crate::entities::{BlockId, InstId, OperandId, RangeId};
use crate::intervals::{ExactLifetimes, Lifetimes};
use crate::plan::{Place, PlannedMove};
use crate::resolve::BlockStates;
use crate::trace::{At, Choice, EvictReason, Recorder};
use regproof_lir::{Machine, Reg, RegSet, Value};

/// A strategy gets only a shared reference to this, and so can read it all and change none of it.
pub(in crate::algorithms) struct State<'a, L> {
    pub machine: &'a Machine,
    pub cfg: &'a Cfg,
    pub code: &'a Code,
    pub block: BlockId,
    pub inst: InstId,
    pub registers: &'a mut Registers,
    /// The states of the blocks before this one.
    pub block_states: &'a mut BlockStates,
    /// The callee-saved registers that nothing has taken yet. The first use of one costs a save and
    /// a restore. Only heuristics read this: the prologue's list comes from the finished
    /// allocation.
    pub unused_saved: RegSet,
    pub(super) lifetimes: L,
}

impl<'a, L: Lifetimes> State<'a, L> {
    pub(super) fn new(
        Input { machine, cfg, code }: Input<'a>,
        lifetimes: L,
        registers: &'a mut Registers,
        block_states: &'a mut BlockStates,
    ) -> Self {
        let (block, inst, unused_saved) =
            (BlockId::default(), InstId::default(), code.unused_saved(machine));
        Self { machine, cfg, code, block, inst, registers, block_states, unused_saved, lifetimes }
    }

    #[inline]
    pub fn allocatable(&self, value: Value) -> RegSet {
        self.code.allocatable(self.machine, value)
    }

    /// The registers that `value` could take with no eviction.
    #[inline]
    pub fn free_for(&self, value: Value) -> RegSet {
        self.registers.free(self.machine, self.allocatable(value))
    }

    /// The occupied registers that must be emptied before `reg` can be written.
    #[inline]
    pub fn in_the_way_of(&self, reg: Reg) -> RegSet {
        self.machine.overlaps(reg) & self.registers.occupied
    }

    /// Whether `value`, that of `operand` of the current instruction, is dead once that has ended.
    #[inline]
    pub fn is_dead_after(&self, operand: OperandId, value: Value) -> bool {
        self.lifetimes.is_dead_after(self.inst, operand, value)
    }

    /// Puts each of the live values in its register, all at once, and evicts the values in their
    /// way. `emit` gets the parts of that parallel move.
    pub(super) fn rearrange(
        &mut self,
        moves: &[(Value, Choice)],
        trace: &mut Recorder,
        at: At,
        mut emit: impl FnMut(PlannedMove),
    ) {
        let mut claimed = RegSet::EMPTY;
        for &(value, Choice { reg, .. }) in moves {
            debug_assert!(!claimed.contains(reg), "a strategy moves two values to one register");
            claimed |= self.machine.overlaps(reg);
            let planned = self.registers.move_to(value, Place::Reg(reg));
            emit(planned);
            self.registers.release(value);
            self.registers.values[value].is_dirty = !planned.is_stored;
        }
        for reg in (claimed & self.registers.occupied).iter() {
            let victim = self.registers.occupant(reg);
            self.registers.evict(victim).into_iter().for_each(&mut emit);
            if trace.is_on() {
                let taker =
                    moves.iter().find(|(_, to)| self.machine.overlaps(to.reg).contains(reg));
                let by = taker.and_then(|&(value, _)| Recorder::subject(self.code, value));
                trace.evict(at, victim, reg, EvictReason::Reassigned { by });
            }
        }
        for &(value, choice) in moves {
            self.registers.bind(value, choice.reg, self.registers.values[value].is_dirty);
            trace.assign(at, value, choice);
        }
    }
}

impl State<'_, ExactLifetimes<'_>> {
    /// Whether `value` is live as the current instruction starts.
    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self.lifetimes.advance(value, self.inst)
    }

    /// The first range of `value` that has not ended.
    #[inline]
    pub fn current_range(&self, value: Value) -> Option<RangeId> {
        self.is_live(value);
        self.last_known_range(value)
    }

    /// What `current_range` was at the last question about `value`. This is cheaper, and the range
    /// may have ended since.
    #[inline]
    pub fn last_known_range(&self, value: Value) -> Option<RangeId> {
        self.lifetimes.cursor(value)
    }
}
