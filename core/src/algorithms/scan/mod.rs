//! The forward scan, which turns a strategy's choices into a plan.
//!
//! The scan visits the blocks in linear order and knows, at each instruction, which value is in
//! which register. Most instructions only want some register for each operand, and are served one
//! operand at a time (`unconstrained`). The rest are solved as a whole (`constrained`). Last, each
//! edge gets the moves between the register states at its two ends.
//!
//! The work is divided three ways. A `Lifetimes` analysis says when a value is dead. A [`Strategy`]
//! picks among registers. The scan alone writes the plan, with every store and load that follows.

mod closed_edges;
mod constrained;
mod entry;
mod explain;
mod remake;
mod state;
mod strategy;
mod unconstrained;
mod walk;

pub(super) use entry::Entry;
pub(super) use state::State;
pub(super) use strategy::{Answer, Strategy};

use super::registers::Registers;
use crate::cancel::Cancel;
use crate::code::Input;
use crate::collections::{Key, Table};
use crate::error::Error;
use crate::plan::Plan;
use crate::resolve::{BlockStates, resolve_edge};
use crate::trace::Recorder;
use regproof_lir::constraints::Solver;
use walk::Scan;

/// The memory of the scan.
#[derive(Default)]
pub(super) struct Scanner {
    registers: Registers,
    block_states: BlockStates,
    solver: Solver,
    scratch: constrained::Scratch,
}

impl Scanner {
    pub fn run<'a, S: Strategy<'a>>(
        &'a mut self,
        input: Input<'a>,
        lifetimes: S::Lifetimes,
        strategy: S,
        cancel: Cancel<'_>,
        trace: &'a mut Recorder,
        plan: &'a mut Plan,
    ) -> Result<(), Error> {
        let (Input { machine, cfg, code }, Self { registers, block_states, solver, scratch }) =
            (input, self);
        registers.reset(code);
        let has_remakes = remake::mark(input, registers);
        block_states.reset(cfg.blocks.len());
        let state = State::new(input, lifetimes, registers, block_states);
        let mut scan =
            Scan { state, strategy, plan, trace, has_remakes, layouts: Default::default() };
        let has_aliases = !machine.overlapping().is_empty();
        for (block, block_code) in &code.blocks {
            (scan.state.block, scan.state.inst) = (block, block_code.insts.start);
            scan.enter_block();
            for (inst, info) in code.insts.entries(block_code.insts) {
                scan.state.inst = inst;
                scan.prepare_inst(block_code.insts);
                if info.is_bare() && !code.needs_all_states {
                    // There is no operand to place, and no register state to record.
                } else if info.is_unconstrained && !has_aliases {
                    scan.allocate_unconstrained(info);
                } else if let Some(dispatch) = code.pins.dispatches.get(&info.client) {
                    scan.allocate_dispatch(info, dispatch);
                } else {
                    if code.pins.flushed.contains(&info.client) {
                        scan.flush();
                    }
                    scan.allocate_constrained(info, solver, scratch)
                        .map_err(|_| Error::Unsolved)?;
                }
                cancel.poll_periodically(inst.to_usize())?;
            }
            scan.state.block_states.set_exit(block, scan.state.registers.bindings());
        }
        for edge in cfg.edges.keys().filter(|&edge| !scan.state.is_in_open_bundle(edge)) {
            resolve_edge(input, &scan.state.lifetimes, scan.state.block_states, edge, scan.plan);
        }
        if has_remakes {
            scan.remake_on_edges();
        }
        if has_remakes || !code.pins.flushed.is_empty() {
            scan.drop_unread_stores();
        }
        Ok(())
    }
}
