//! The state of the backward pass, and how it picks a register.

use crate::algorithms::registers::Registers;
use crate::cfg::Cfg;
use crate::code::{Code, InstInfo};
use crate::collections::ValueMap;
use crate::entities::{BlockId, InstId};
use crate::plan::{Place, Plan, PlannedMove};
use crate::resolve::BlockStates;
use crate::trace::{AssignReason, At, Choice, Recorder};
use regproof_lir::{Machine, Reg, RegSet, Safepoint, Value};

/// The pass, at some instruction. It adds to the plan's lists in reverse.
pub(super) struct Pass<'a> {
    pub machine: &'a Machine,
    pub cfg: &'a Cfg,
    pub code: &'a Code,
    /// No demand is dirty. A value that is read from its slot is marked as always stored instead.
    pub demands: &'a mut Registers,
    pub block_states: &'a mut BlockStates,
    /// The earliest instruction so far that uses each value, or else the end of the function.
    pub next_use: &'a mut ValueMap<InstId>,
    pub plan: &'a mut Plan,
    pub trace: &'a mut Recorder,
    /// The callee-saved registers that nothing has taken yet.
    pub unused_saved: RegSet,
    /// A prefix of `Code::clobbers` that has all those before the current instruction.
    pub clobbers: &'a [(InstId, RegSet)],
    pub block: BlockId,
    pub inst: InstId,
    /// No move can follow a terminator, so its edges make up for the demands that it leaves unmet.
    pub is_terminator: bool,
}

impl Pass<'_> {
    #[inline]
    pub fn here(&self) -> At {
        At::Inst(self.inst)
    }

    #[inline]
    pub fn allocatable(&self, value: Value) -> RegSet {
        self.code.allocatable(self.machine, value)
    }

    /// The registers that `value` could take with no demand giving way.
    #[inline]
    pub fn free_for(&self, value: Value) -> RegSet {
        self.demands.free(self.machine, self.allocatable(value))
    }

    /// Notes where the values are, if a stack map or a debug label needs to know.
    #[inline]
    pub fn record_register_state(&mut self, inst: &InstInfo) {
        if self.code.needs_all_states || inst.safepoint != Safepoint::No {
            self.plan.add_register_state(self.inst, self.demands.bindings());
        }
    }

    /// One of `regs`: a free one, preferably one that needs no further save, or else the one whose
    /// demand is furthest off.
    #[inline]
    pub fn pick(&mut self, regs: RegSet) -> Choice {
        let free = self.demands.free(self.machine, regs);
        if let Some(reg) = (free - self.unused_saved).first() {
            return AssignReason::Free.choose(reg);
        }
        let choice =
            free.first().map(|reg| AssignReason::UnusedSaved.choose(reg)).unwrap_or_else(|| {
                let next_use = |&reg: &Reg| self.next_use[self.demands.occupant(reg)];
                let furthest = (regs & self.demands.occupied).iter().max_by_key(next_use);
                AssignReason::EvictsFurthest.choose(furthest.or(regs.first()).unwrap_or_default())
            });
        self.unused_saved -= self.machine.overlaps(choice.reg);
        choice
    }

    /// A free one of `regs` that the nearest clobbers before here preserve, if `value` is defined
    /// before those.
    #[inline]
    pub fn call_preserved(&mut self, value: Value, regs: RegSet) -> Option<Reg> {
        while let [earlier @ .., (inst, _)] = self.clobbers
            && *inst >= self.inst
        {
            self.clobbers = earlier;
        }
        let def = self.code.values[value].def;
        let (_, clobbered) = self.clobbers.last().filter(|(inst, _)| def < inst.early())?;
        (regs - *clobbered - self.demands.occupied - self.unused_saved).first()
    }

    /// The move of `value`, which no register holds, from its slot or as a constant.
    #[inline]
    pub fn reload(&mut self, value: Value, to: Place) -> PlannedMove {
        self.demands.values[value].is_always_stored = true;
        self.demands.move_to(value, to)
    }

    /// Notes that `value` starts out at `place`, and returns the store that it needs then.
    #[inline]
    pub fn define(&mut self, value: Value, place: Place) -> Option<PlannedMove> {
        let (state, slot) = (&mut self.demands.values[value], Place::Slot(value));
        self.plan.defs[value] = place;
        state.is_always_stored |= place == slot;
        let is_needed = state.is_always_stored && !state.is_constant && place != slot;
        is_needed.then_some(PlannedMove { value, from: place, to: slot, is_stored: false })
    }
}
