//! The default algorithm: one forward pass over the intervals.
//!
//! The pass visits the blocks in order and knows, at each instruction, which value is in which
//! register (`registers`). A value may be in a register and at home at once, and then leaves the
//! register for free. So an interval is split wherever the pass evicts or reloads its value.
//!
//! - Most instructions only want registers, and are served operand by operand (`plain`). The rest
//!   are solved as a whole; then the values that they displace move aside or go home
//!   (`constrained`).
//! - A value gets the register that its next uses or its phi hint at, or one that survives calls
//!   if it crosses them. The victim is the value whose next read is furthest off (`choose`).
//!   Beyond the block, that is a matter of chance (`outlook`, `calls`).
//! - A block with one predecessor goes on from its state. A join keeps the values that are worth
//!   loading on the edges that lack them, and a loop header those that the loop will read and can
//!   hold (`entry`, `header`).
//! - Last, each edge gets the moves between the states at its ends (`edges`).

mod calls;
mod choose;
mod constrained;
mod edges;
mod entry;
mod header;
mod outlook;
mod plain;
mod registers;
mod tuning;

use crate::intervals::Intervals;
use crate::plan::{Plan, Resident};
use crate::util::Span;
use crate::{Error, Options};
use regproof_lir::constraints::Solver;
use regproof_lir::{Machine, Policy, RegKind, RegSet};

/// How many steps pass between two questions to the callback that cancels.
const CANCEL_PERIOD: usize = 4096;

/// The registers' contents at the two ends of a block.
#[derive(Clone, Copy)]
struct Ends {
    /// `None` if the block goes on from its one predecessor, and the edge needs no moves.
    entry: Option<Span>,
    exit: Span,
}

#[derive(Default)]
pub(crate) struct Linear {
    calls: calls::Calls,
    outlook: outlook::Outlook,
    /// The prospects at the end of the current block, once they are asked for.
    mix: outlook::Mix,
    registers: registers::Registers,
    /// By node, in `residents`.
    ends: Vec<Ends>,
    residents: Vec<Resident>,
    candidates: entry::Candidates,
    scratch: constrained::Scratch,
}

impl Linear {
    pub fn run(
        &mut self,
        machine: &Machine,
        intervals: &Intervals,
        solver: &mut Solver,
        options: &Options<'_>,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let Self { calls, outlook, mix, registers, ends, residents, candidates, scratch } = self;
        let Intervals { flow, code, .. } = intervals;
        calls.find(machine, intervals);
        outlook.build(intervals, calls, mix);
        registers.reset(intervals);
        candidates.grow(code.values.len());
        ends.clear();
        residents.clear();
        let unopened = unopened(machine, intervals);
        let mut scan = Scan {
            machine,
            intervals,
            calls,
            outlook,
            mix,
            registers,
            plan,
            unopened,
            is_mixed: false,
            node: 0,
            step: 0,
            frequency: 0.0,
        };
        let is_flat = machine.overlapping().is_empty();
        for (node, own) in code.nodes.iter().enumerate() {
            (scan.node, scan.step, scan.is_mixed) = (node, own.steps.start, false);
            scan.frequency = flow.nodes[node].frequency;
            let is_merged = scan.enter(ends, residents, candidates);
            let mut record = |scan: &Scan<'_>| {
                let start = residents.len();
                residents.extend(scan.registers.residents());
                Span::new(start, residents.len())
            };
            let entry = is_merged.then(|| record(&scan));
            for step in own.steps.range() {
                scan.step = step as u32;
                if code.steps[step].is_plain && is_flat {
                    scan.plain();
                } else {
                    scan.constrained(solver, scratch)?;
                }
                if (step + 1) % CANCEL_PERIOD == 0 {
                    options.go_on()?;
                }
            }
            ends.push(Ends { entry, exit: record(&scan) });
        }
        edges::resolve(intervals, ends, residents, registers, plan);
        Ok(())
    }
}

/// The pass, at some step.
struct Scan<'a> {
    machine: &'a Machine,
    intervals: &'a Intervals,
    calls: &'a calls::Calls,
    outlook: &'a outlook::Outlook,
    mix: &'a mut outlook::Mix,
    is_mixed: bool,
    registers: &'a mut registers::Registers,
    plan: &'a mut Plan,
    /// The saved registers whose save has not been paid for.
    unopened: RegSet,
    node: usize,
    step: u32,
    frequency: f32,
}

/// The saved registers that the function's own constraints leave alone.
fn unopened(machine: &Machine, intervals: &Intervals) -> RegSet {
    let code = &intervals.code;
    let mut written = code.all_clobbers();
    for operand in &code.operands {
        if let Policy::Fixed(reg) = operand.policy() {
            written.insert(reg);
        }
    }
    machine.regs_of_kind(RegKind::Saved) - machine.overlaps_of(written)
}
