//! The forward walk that turns an algorithm's choices into a plan.
//!
//! The walk visits the blocks in order and knows, at each instruction, which value is in which
//! register. A value may be in a register and at home at once, and then leaves the register for
//! free. Most instructions only want registers, and are served operand by operand (`plain`). The
//! rest are solved as a whole; then the values that they displace move aside or go home
//! (`constrained`). Last, each edge gets the moves between the states at its ends.
//!
//! Wherever there is a choice, a [`Strategy`] makes it. No answer can make the plan wrong.

mod constrained;
mod plain;

use crate::edges::{self, Borders};
use crate::intervals::Intervals;
use crate::plan::{Place, Plan};
use crate::registers::Registers;
use crate::{Error, Job};
use regproof_lir::{Machine, Reg, RegSet, Value};

/// The choices of one algorithm, which implements this for the [`Scan`] that holds its state.
pub(crate) trait Strategy {
    /// Fills the registers for the start of the current block, and defines its live phis. Tells
    /// whether its incoming edges may need moves. It finds the registers as the last block left them.
    fn enter(&mut self, borders: &Borders) -> bool;

    /// Makes any moves that are wanted before the current step's own.
    #[inline]
    fn prepare(&mut self) {}

    /// Notes that the walk has come to operand `at`.
    fn pass(&mut self, at: usize, value: Value);

    /// Whether `value`, that of operand `at`, is dead once the current step has ended.
    fn is_dead_after(&self, at: usize, value: Value) -> bool;

    /// One of the `free` registers for `value`, unless it had better go without.
    fn pick_free(&mut self, value: Value, free: RegSet) -> Option<Reg>;

    /// One of the `free` or `evictable` registers for `value`; none only if both are empty.
    fn pick(&mut self, value: Value, free: RegSet, evictable: RegSet) -> Option<Reg>;

    /// What it costs if `value` has no register. Displaced values seek refuge dearest first.
    fn eviction_cost(&mut self, value: Value) -> f32;

    /// One of the `safe` registers, free or not, for a displaced `value` with that `cost`; none
    /// sends it home.
    fn refuge(&mut self, value: Value, cost: f32, safe: RegSet) -> Option<Reg>;

    /// Whether a constant that is defined now had better be made where it is read.
    fn is_put_off(&mut self, value: Value) -> bool;

    /// Whether to load `value` for an input that could read it from memory.
    fn is_worth_a_register(&mut self, value: Value) -> bool;

    /// Notes that `value` starts out in `reg`.
    #[inline]
    fn defined(&mut self, _value: Value, _reg: Reg) {}
}

/// What the walk keeps from one function to the next.
#[derive(Default)]
pub(crate) struct Scratch(constrained::Scratch);

/// The walk, at some step.
pub(crate) struct Scan<'a, S> {
    pub machine: &'a Machine,
    pub intervals: &'a Intervals,
    pub registers: &'a mut Registers,
    pub plan: &'a mut Plan,
    /// The saved registers whose save has not been paid for.
    pub unopened: RegSet,
    pub node: usize,
    pub step: u32,
    /// The algorithm's state.
    pub own: S,
}

/// Plans the function of `job`, by the strategy whose state is `own`.
pub(crate) fn run<'a, S>(job: Job<'a>, own: S) -> Result<(), Error>
where
    Scan<'a, S>: Strategy,
{
    let Job { machine, intervals, options, solver, registers, borders, scratch, plan } = job;
    let Intervals { flow, code, .. } = intervals;
    let unopened = code.untouched_saved(machine);
    let mut scan = Scan { machine, intervals, registers, plan, unopened, node: 0, step: 0, own };
    let is_flat = machine.overlapping().is_empty();
    for (node, own) in code.nodes.iter().enumerate() {
        (scan.node, scan.step) = (node, own.steps.start);
        if scan.enter(borders) {
            borders.set_entry(node, scan.registers.residents());
        }
        for (number, step) in own.steps.range().zip(&code.steps[own.steps.range()]) {
            scan.step = number as u32;
            scan.prepare();
            if step.is_bare() && !scan.plan.has_labels {
                // There is nothing to place, and no one to tell.
            } else if step.is_plain && is_flat {
                scan.plain(step);
            } else {
                scan.constrained(step, solver, &mut scratch.0)?;
            }
            options.go_on_at(number)?;
        }
        borders.set_exit(node, scan.registers.residents());
    }
    for edge in 0..flow.edges.len() {
        edges::resolve(intervals, borders, edge, scan.plan);
    }
    Ok(())
}

impl<S> Scan<'_, S>
where
    Self: Strategy,
{
    #[inline]
    pub fn allocatable(&self, value: Value) -> RegSet {
        self.intervals.code.allocatable(self.machine, value)
    }

    /// The registers that `value` could take with no eviction.
    #[inline]
    pub fn free_for(&self, value: Value) -> RegSet {
        self.registers.free(self.machine, self.allocatable(value))
    }

    /// Gives the new `value` its register.
    #[inline]
    pub fn define(&mut self, value: Value, reg: Reg) {
        self.registers.bind(value, reg, true);
        self.plan.first_place[value.index()] = Place::Reg(reg);
        self.defined(value, reg);
    }

    pub fn define_at_home(&mut self, value: Value) {
        self.plan.first_place[value.index()] = Place::Home(value);
        self.registers.tracks[value.index()].is_always_stored = true;
    }

    /// The one of `regs` that is cheapest to empty, and that cost.
    pub fn victim(&mut self, regs: RegSet) -> Option<(Reg, f32)> {
        let mut best: Option<(Reg, f32)> = None;
        let is_flat = self.machine.overlapping().is_empty();
        for reg in regs.iter() {
            let cost = if is_flat && self.registers.occupied.contains(reg) {
                self.eviction_cost(self.registers.holder(reg))
            } else {
                let held = self.machine.overlaps(reg) & self.registers.occupied;
                held.iter().map(|reg| self.eviction_cost(self.registers.holder(reg))).sum()
            };
            if best.is_none_or(|best| cost < best.1) {
                best = Some((reg, cost));
            }
        }
        best
    }
}
