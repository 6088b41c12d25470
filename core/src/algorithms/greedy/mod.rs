//! The baseline tier: one backward pass, with no liveness analysis.
//!
//! Going backward, a register holds a *demand*: a value that later code expects there. A use makes
//! one, and the definition meets it. A demand that has to give way is met by a reload after the
//! instruction that is in its way, and its value is then stored once, at its definition. The demand
//! that gives way is the one whose use is furthest off, which this direction knows for free.
//!
//! Most instructions are served one operand at a time (`unconstrained`), and the rest as a whole
//! (`constrained`). At a branch the demands of the successors are merged (`blocks`).

mod blocks;
mod constrained;
mod explain;
mod pass;
mod unconstrained;

use super::registers::Registers;
use super::tier::Baseline;
use crate::cancel::Cancel;
use crate::code::Input;
use crate::collections::{Key, Table, ValueMap};
use crate::entities::{BlockId, InstId};
use crate::error::Error;
use crate::plan::Plan;
use crate::resolve::BlockStates;
use crate::trace::Recorder;
use pass::Pass;
use regproof_lir::constraints::Solver;

#[derive(Default)]
pub(super) struct Greedy {
    demands: Registers,
    block_states: BlockStates,
    next_use: ValueMap<InstId>,
    solver: Solver,
    scratch: constrained::Scratch,
}

impl Baseline for Greedy {
    fn run(
        &mut self,
        input: Input<'_>,
        cancel: Cancel<'_>,
        trace: &mut Recorder,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let Input { machine, cfg, code } = input;
        let Self { demands, block_states, next_use, solver, scratch } = self;
        demands.reset(code);
        block_states.reset(cfg.blocks.len());
        next_use.refill(code.values.len(), code.insts.next_key());
        let mut pass = Pass {
            machine,
            cfg,
            code,
            demands,
            block_states,
            next_use,
            plan,
            trace,
            unused_saved: code.unused_saved(machine),
            clobbers: code.clobbers.as_values_slice(),
            block: BlockId::default(),
            inst: InstId::default(),
            is_terminator: false,
        };
        let has_aliases = !machine.overlapping().is_empty();
        let mut primary_edge = None;
        for (block, block_code) in code.blocks.iter().rev() {
            (pass.block, pass.is_terminator) = (block, true);
            pass.merge_successors(primary_edge);
            for (inst, info) in code.insts.entries(block_code.insts).rev() {
                pass.inst = inst;
                let is_bare = info.is_bare();
                if is_bare {
                    pass.record_register_state(info);
                } else if info.is_unconstrained
                    && !has_aliases
                    && (!pass.is_terminator || code.operands_of(info).defs().next().is_none())
                {
                    pass.allocate_unconstrained(info);
                } else {
                    pass.allocate_constrained(info, solver, scratch)
                        .map_err(|_| Error::Unsolved)?;
                }
                if std::mem::take(&mut pass.is_terminator) {
                    pass.resolve_forward_edges(is_bare, primary_edge);
                }
                cancel.poll_periodically(inst.to_usize())?;
            }
            let before = (block != BlockId::default()).then(|| block - 1);
            primary_edge = before.and_then(|before| pass.primary_edge(before));
            pass.finish_block(primary_edge);
        }

        plan.sequential.reverse();
        plan.parallel.reverse();
        plan.register_states.reverse();
        // Only now is it known which values are stored at their definitions.
        for binding in &mut plan.bindings {
            binding.is_dirty = !demands.values[binding.value].is_always_stored;
        }
        Ok(())
    }
}
