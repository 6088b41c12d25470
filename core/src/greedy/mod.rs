//! The baseline tier: one backward pass, with no intervals.
//!
//! Going backward, a register holds a *demand*: a value that later code expects there. A read
//! makes one, and the definition meets it. A demand that has to give way is met by a reload after
//! the instruction that is in its way, and its value is then stored once, at its definition. The
//! demand that gives way is the one whose read is furthest off, which this direction knows for free.
//!
//! Most instructions are served operand by operand (`plain`), and the rest as a whole
//! (`constrained`). At a branch the demands of the successors are merged (`blocks`). A value's slot
//! is free before its definition and after its last read, or the loop around that.

mod blocks;
mod constrained;
mod plain;

use crate::intervals::{Intervals, code::Step};
use crate::plan::{Place, Plan, Shift};
use crate::registers::Registers;
use crate::util::refill;
use crate::{Error, Job};
use regproof_lir::{Machine, Reg, RegSet, Value};

#[derive(Default)]
pub(crate) struct Greedy {
    /// By value: the earliest step so far that reads it.
    next_read: Vec<u32>,
    /// The registers that the current step's operands are demanded in afterwards, by operand.
    wanted: Vec<Option<Reg>>,
}

impl Greedy {
    pub fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        let Job { machine, intervals, options, solver, registers, borders, plan, .. } = job;
        let code = &intervals.code;
        refill(&mut self.next_read, code.values.len(), u32::MAX);
        let (next_read, unopened) = (&mut self.next_read[..], code.untouched_saved(machine));
        let mut pass = Pass {
            machine,
            intervals,
            demands: registers,
            plan,
            next_read,
            unopened,
            clobbers: &code.clobbers,
            node: 0,
            step: 0,
            is_terminator: false,
        };
        let mut heir = None;
        let is_flat = machine.overlapping().is_empty();
        for (node, own) in code.nodes.iter().enumerate().rev() {
            (pass.node, pass.is_terminator) = (node, true);
            pass.merge(borders, heir);
            for (number, step) in own.steps.range().zip(&code.steps[own.steps.range()]).rev() {
                pass.step = number as u32;
                let is_bare = step.is_bare();
                if is_bare {
                    pass.census(step);
                } else if step.is_plain && is_flat && !(pass.is_terminator && pass.defines(step)) {
                    pass.plain(step, borders);
                } else {
                    pass.constrained(step, solver, &mut self.wanted, borders)?;
                }
                if std::mem::take(&mut pass.is_terminator) {
                    pass.leave(borders, is_bare, heir);
                }
                options.go_on_at(number)?;
            }
            heir = node.checked_sub(1).and_then(|before| pass.heir(before));
            pass.enter(borders, heir);
        }
        plan.singles.reverse();
        plan.groups.reverse();
        plan.censuses.reverse();
        for resident in &mut plan.residents {
            resident.is_dirty = !registers.tracks[resident.value.index()].is_always_stored;
        }
        Ok(())
    }
}

/// The pass, at some step. It plans the moves that run one by one in reverse.
struct Pass<'a> {
    machine: &'a Machine,
    intervals: &'a Intervals,
    /// A value that is read from its home counts as always stored; none counts as dirty.
    demands: &'a mut Registers,
    plan: &'a mut Plan,
    next_read: &'a mut [u32],
    /// The saved registers that nothing has taken yet.
    unopened: RegSet,
    /// Those of `Code::clobbers` that may still be ahead of the pass.
    clobbers: &'a [(u32, RegSet)],
    node: usize,
    step: u32,
    /// No move can follow a terminator: its edges make up for what it leaves unmet.
    is_terminator: bool,
}

impl Pass<'_> {
    #[inline]
    fn allocatable(&self, value: Value) -> RegSet {
        self.intervals.code.allocatable(self.machine, value)
    }

    #[inline]
    fn defines(&self, step: &Step) -> bool {
        self.intervals.code.operands_of(step).mentions.iter().any(|mention| mention.writes())
    }

    /// Tells the debug labels and the collector where the values are.
    #[inline]
    fn census(&mut self, step: &Step) {
        if self.plan.wants_census(step.safepoint) {
            self.plan.take_census(self.step, self.demands.residents());
        }
    }

    /// The registers that `value` could take with no demand giving way.
    #[inline]
    fn free_for(&self, value: Value) -> RegSet {
        self.demands.free(self.machine, self.allocatable(value))
    }

    /// One of `regs`: a free one, preferably one that needs no further save, or else the one whose
    /// demand is furthest off.
    #[inline]
    fn pick(&mut self, regs: RegSet) -> Reg {
        let free = self.demands.free(self.machine, regs);
        (free - self.unopened).first().unwrap_or_else(|| {
            let distance = |&reg: &Reg| self.next_read[self.demands.holder(reg).index()];
            let furthest = || (regs & self.demands.occupied).iter().max_by_key(distance);
            let reg = free.first().or_else(furthest).or(regs.first()).unwrap_or_default();
            self.unopened -= self.machine.overlaps(reg);
            reg
        })
    }

    /// A free one of `regs` that survives the last clobbers, if `value` is defined before those.
    #[inline]
    fn shelter(&mut self, value: Value, regs: RegSet) -> Option<Reg> {
        while let [earlier @ .., (step, _)] = self.clobbers
            && *step >= self.step
        {
            self.clobbers = earlier;
        }
        let defined = self.intervals.code.values[value.index()].defined;
        let (_, lost) = self.clobbers.last().filter(|(step, _)| defined < 2 * step)?;
        (regs - *lost - self.demands.occupied - self.unopened).first()
    }

    /// The move of `value`, which no register holds, from its home or as a constant.
    #[inline]
    fn reload(&mut self, value: Value, to: Place) -> Shift {
        self.demands.tracks[value.index()].is_always_stored = true;
        self.demands.shift(value, to)
    }

    /// Notes that `value` starts out at `place`, and returns the store that it needs then.
    #[inline]
    fn define(&mut self, value: Value, place: Place) -> Option<Shift> {
        let (track, home) = (&mut self.demands.tracks[value.index()], Place::Home(value));
        self.plan.first_place[value.index()] = place;
        track.is_always_stored |= place == home;
        let is_needed = track.is_always_stored && !track.is_constant && place != home;
        is_needed.then_some(Shift { value, from: place, to: home, is_stored: false })
    }
}
