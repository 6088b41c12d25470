//! The simplest algorithm, and a template for others: the registers are a write-back cache.
//!
//! Each value has a home, which for an incoming argument is its argument slot. A block starts
//! with empty registers. A value is loaded when an instruction wants it, and stays until it is the
//! least recently used one and its register is needed. It is written back then, or when a call
//! destroys its register, or at the end of the block if another block reads it.
//!
//! This file holds only those choices. The shared [`scan`] asks for them as it goes forward
//! through each block, and serves each instruction in this order: the inputs that need registers,
//! then temps and outputs, then the inputs that can stay in memory. It needs no liveness: a value
//! that other blocks read is taken to be live, and any other dies at its last read.

use crate::edges::Borders;
use crate::scan::{self, Strategy};
use crate::util::refill;
use crate::{Error, Job};
use regproof_lir::{Reg, RegSet, Value};

type Scan<'a> = scan::Scan<'a, &'a mut Simple>;

#[derive(Default)]
pub(crate) struct Simple {
    /// By value: the last step so far that has it as an operand.
    used: Vec<u32>,
    /// The last step of the current block.
    terminator: u32,
}

impl Simple {
    pub fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        refill(&mut self.used, job.intervals.code.values.len(), 0);
        scan::run(job, self)
    }
}

impl Strategy for Scan<'_> {
    /// Everything arrives at home. The edges move phis there, and the outputs of terminators.
    #[inline]
    fn enter(&mut self, borders: &Borders) -> bool {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        self.registers.clear();
        self.own.terminator = code.nodes[self.node].steps.end - 1;
        for &phi in code.phis(self.node) {
            if code.values[phi.index()].is_read() {
                self.define_at_home(phi);
            }
        }
        let is_unsynced = |&edge: &u32| {
            borders.exit(flow.edges[edge as usize].from as usize).iter().any(|held| held.is_dirty)
        };
        !code.phis(self.node).is_empty() || flow.incoming(self.node).iter().any(is_unsynced)
    }

    /// Writes back, before the terminator, what other blocks read.
    #[inline]
    fn prepare(&mut self) {
        if self.step != self.own.terminator {
            return;
        }
        self.registers.occupied.iter().for_each(|reg| {
            let value = self.registers.holder(reg);
            if let Some(store) = self.registers.store(value)
                && self.intervals.code.values[value.index()].crosses()
            {
                self.plan.singles.push((self.step, store));
                self.registers.tracks[value.index()].is_dirty = false;
            }
        });
    }

    #[inline]
    fn pass(&mut self, _: usize, value: Value) {
        self.own.used[value.index()] = self.step;
    }

    #[inline]
    fn is_dead_after(&self, _: usize, value: Value) -> bool {
        let info = &self.intervals.code.values[value.index()];
        !info.crosses() && !info.is_read_after(self.step)
    }

    /// The first that needs no further save in the prologue, or else the first.
    #[inline]
    fn pick_free(&mut self, _: Value, free: RegSet) -> Option<Reg> {
        (free - self.unopened).first().or_else(|| free.first())
    }

    #[inline]
    fn pick(&mut self, value: Value, free: RegSet, evictable: RegSet) -> Option<Reg> {
        self.pick_free(value, free).or_else(|| Some(self.victim(evictable)?.0))
    }

    /// The longer a value has gone unused, the less it is missed.
    #[inline]
    fn eviction_cost(&mut self, value: Value) -> f32 {
        ((self.step - self.own.used[value.index()] + 1) as f32).recip()
    }

    /// A value that is in an instruction's way goes home.
    fn refuge(&mut self, _: Value, _: f32, _: RegSet) -> Option<Reg> {
        None
    }

    /// A constant is made where it is read.
    fn is_put_off(&mut self, _: Value) -> bool {
        true
    }

    /// An input that can stay in memory does.
    fn is_worth_a_register(&mut self, _: Value) -> bool {
        false
    }
}
