//! What the header of a loop needs to know of the body, which the scan has yet to see.

use super::candidates::Candidates;
use super::chooser::{Chooser, State};
use super::tuning;
use crate::code::InstInfo;
use crate::collections::Table;
use crate::entities::{BlockId, LoopId, OperandId};
use regproof_lir::{Machine, Policy, RegSet, Value};

impl<'a> Chooser<'a> {
    /// The registers that fixed and subset operands and clobbers ask for on the loop's common paths.
    /// A value that enters in one of them is in the way, unless it is the operand's own: each
    /// candidate is told the registers that its first such operand allows.
    ///
    /// Calls are left out, as they take nearly all registers. So are inner loops, whose headers
    /// choose for themselves, and so each block is read for one loop only.
    pub(super) fn contested_registers(
        &self,
        state: &State<'a>,
        id: LoopId,
        candidates: &mut Candidates,
    ) -> RegSet {
        let State { machine, cfg, code, .. } = *state;
        let (blocks, mut contested) = (cfg.loops[id].blocks, RegSet::EMPTY);
        let mut block = blocks.start;
        while blocks.contains(block) {
            if let Some(inner) = cfg.loop_headed_by(block).filter(|&inner| inner != id) {
                block = cfg.loops[inner].blocks.end;
                continue;
            }
            if self.frequencies.block(block) >= tuning::COMMON_PATH * self.frequency {
                let mut calls = self.calls.in_block(block).iter().peekable();
                for (inst, info) in code.insts.entries(code.blocks[block].insts) {
                    if info.is_unconstrained || calls.next_if(|call| call.inst == inst).is_some() {
                        continue;
                    }
                    contested |= self.note_demands(state, info, candidates);
                }
            }
            block = block + 1;
        }
        machine.overlaps_of(contested)
    }

    /// Tells the `candidates` what `inst` wants of them, and returns the registers that it names.
    fn note_demands(
        &self,
        state: &State<'a>,
        inst: &InstInfo,
        candidates: &mut Candidates,
    ) -> RegSet {
        let (operands, clobbers) = (state.code.operands_of(inst), state.code.clobbers_of(inst));
        let (mut named, mut destroyed) = (clobbers, clobbers);
        for (_, constraint, operand) in operands.iter() {
            let regs = allowed_by(state.machine, constraint.policy());
            named |= regs;
            if operand.is_def() || operand.tie.is_some() {
                destroyed |= if regs.len() == 1 { regs } else { RegSet::EMPTY };
            }
        }
        let destroyed = state.machine.overlaps_of(destroyed);
        for (id, constraint, operand) in operands.iter() {
            let regs = allowed_by(state.machine, constraint.policy());
            // A value that lives on is better off outside a register that the instruction destroys.
            let survives = operand.tie.is_none() && !(regs - destroyed).is_empty();
            if !regs.is_empty()
                && (survives || self.intervals.links[id].is_dead)
                && let Some(candidate) = candidates.get_mut(operand.value)
            {
                candidate.demand.get_or_insert(constraint.policy());
            }
        }
        named
    }

    /// How often one trip reads `value`, up to once. The loop's operands stop at `end`.
    pub(super) fn reads_per_trip(&self, state: &State<'a>, value: Value, end: OperandId) -> f32 {
        let mut sum = 0.0;
        for (counted, (_, frequency)) in
            self.reads(state, value).take_while(|&(id, _)| id < end).enumerate()
        {
            sum += frequency;
            if sum >= self.frequency || counted + 1 == tuning::USES_COUNTED {
                return 1.0;
            }
        }
        sum / self.frequency
    }

    /// How often `phi`, or the value that the last back edge passes to it, has yet to cross a call.
    pub(super) fn phi_crossings(&self, state: &State<'a>, phi: Value) -> f32 {
        let crossings = |value: Value| {
            let defined = state.code.values[value].def.inst() + u32::from(value != phi);
            self.crossings(state, value, state.inst.max(defined))
        };
        crossings(phi) + crossings(carried(state, state.block, phi))
    }
}

/// The registers of a fixed or subset `policy`. Any other policy names none.
#[inline]
pub(super) fn allowed_by(machine: &Machine, policy: Policy) -> RegSet {
    match policy {
        Policy::Fixed(reg) => RegSet::of(reg),
        Policy::Subset(set) => machine.set_regs(set),
        _ => RegSet::EMPTY,
    }
}

/// What the last back edge to `header` passes for `value`: its input if it is a phi there, and else
/// itself.
#[inline]
pub(super) fn carried(state: &State<'_>, header: BlockId, value: Value) -> Value {
    let back_edge = *state.cfg.in_edges(header).last().expect("a header has a back edge");
    state.code.phi_translate(back_edge, header, value)
}
