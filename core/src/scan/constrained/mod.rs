//! Any instruction, solved as a whole.
//!
//! The solver gives registers to the operands that must have them, as near as it can to where the
//! values are. Values in the way then move aside or go home, and the operands that can be anywhere
//! take what is left. All the moves for that happen at once, so each reads the state from before.

mod displace;
mod flexible;

use super::{Scan, Strategy};
use crate::intervals::code::{Access, Mention, Operands, Step};
use crate::plan::{Place, Shift, Site};
use crate::util::NONE;
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{Policy, Reg, RegSet, Safepoint, Value};

#[derive(Default)]
pub(super) struct Scratch {
    /// Values that must last through the instruction and have lost their register, each with the
    /// cost of leaving it so, and a move that has no destination yet.
    displaced: Vec<(f32, Shift)>,
    /// In order: the values that are read late, or wherever they end up.
    late: Vec<Value>,
}

/// How an instruction uses the registers. Each set has all that overlaps its members.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// In use by an operand when the inputs are read.
    busy: RegSet,
    /// Those of `busy` that no longer give other operands the value that is in them now.
    overwritten: RegSet,
    /// Clobbered or written by the end.
    lost: RegSet,
    /// The registers that inputs are read from, and nothing that only overlaps them.
    read: RegSet,
}

impl<S> Scan<'_, S>
where
    Self: Strategy,
{
    pub(super) fn constrained(
        &mut self,
        step: &Step,
        solver: &mut Solver,
        scratch: &mut Scratch,
    ) -> Result<(), Unsolved> {
        let code = &self.intervals.code;
        let own = code.operands_of(step);
        if let [constant] = own.mentions
            && constant.writes()
            && code.is_constant(constant.value)
            && self.is_put_off(constant.value)
        {
            self.plan.places[own.first] = Place::Constant(constant.value);
            self.census(Safepoint::No);
            return Ok(());
        }
        scratch.late.clear();
        for (at, _, mention) in own.iter() {
            self.pass(at, mention.value);
            scratch.late.extend((mention.access == Access::LateRead).then_some(mention.value));
        }
        scratch.late.sort_unstable();
        let mut usage = self.solve(solver, step, &scratch.late)?;
        let is_flexible = own.operands.iter().any(|operand| {
            matches!(operand.policy(), Policy::Any | Policy::Stack | Policy::Arg(_))
        });
        if is_flexible {
            self.read_in_place(own, &mut usage, &mut scratch.late);
        }
        self.displace(own, &usage, scratch);
        self.relocate(&usage, &mut scratch.displaced);
        if is_flexible {
            self.place_flexible(own, &mut usage);
        }
        self.plan.end_group(Site::BeforeStep(self.step), usage.read | self.registers.occupied);
        self.conclude(own, &scratch.late, step.safepoint);
        Ok(())
    }

    /// Whether the value that operand `at` reads must last through the instruction.
    #[inline]
    fn lasts(&self, at: usize, value: Value, late: &[Value]) -> bool {
        !self.is_dead_after(at, value) || late.binary_search(&value).is_ok()
    }

    /// Places the operands that need a register or an outgoing slot, and moves the inputs there.
    fn solve(
        &mut self,
        solver: &mut Solver,
        step: &Step,
        late: &[Value],
    ) -> Result<Usage, Unsolved> {
        let (machine, code) = (self.machine, &self.intervals.code);
        let (own, destroyed) =
            (code.operands_of(step), machine.overlaps_of(code.clobbers_of(step)));
        let mut wants = Wants { clobbers: destroyed, ..Wants::default() };
        for (at, operand, mention) in own.iter() {
            if let Some(reg) = self.registers.reg(mention.value).filter(|_| mention.reads()) {
                wants.inputs.insert(reg);
                if !self.lasts(at, mention.value, late) {
                    wants.leaving.insert(reg);
                }
            }
            if let (true, Policy::Fixed(reg)) = (mention.writes(), operand.policy()) {
                wants.clobbers |= machine.overlaps(reg);
            }
        }

        let choose = |at: usize, regs: RegSet| self.choose(own.first + at, regs, &mut wants);
        let regs = code.solve(machine, step, solver, choose)?;
        let mut usage = Usage { lost: destroyed, ..Usage::default() };
        for ((at, operand, mention), &reg) in own.iter().zip(regs) {
            if let Policy::Out(offset) = operand.policy() {
                self.plan.places[at] = Place::Out(offset);
                self.plan.shifts.push(self.registers.shift(mention.value, Place::Out(offset)));
            }
            let Some(reg) = reg else { continue };
            let shadow = machine.overlaps(reg);
            self.plan.places[at] = Place::Reg(reg);
            self.unopened -= shadow;
            if mention.writes() {
                usage.lost |= shadow;
            }
            if mention.access == Access::EarlyWrite {
                usage.busy |= shadow;
                usage.overwritten |= shadow;
            } else if mention.reads() && !usage.read.contains(reg) {
                usage.read.insert(reg);
                usage.busy |= shadow;
                if self.registers.reg(mention.value) != Some(reg) {
                    usage.overwritten |= shadow;
                    self.plan.shifts.push(self.registers.shift(mention.value, Place::Reg(reg)));
                }
            }
        }
        Ok(usage)
    }

    /// One of `regs` for operand `at`.
    fn choose(&mut self, at: usize, regs: RegSet, wants: &mut Wants) -> Reg {
        let (machine, mentions) = (self.machine, &self.intervals.code.mentions);
        let (mention, occupied) = (mentions[at], self.registers.occupied);
        let current =
            self.registers.reg(mention.value).filter(|&reg| mention.reads() && regs.contains(reg));
        if let Some(reg) = current.filter(|&reg| mention.tie == NONE || wants.leaving.contains(reg))
        {
            return reg;
        }
        let taken = if mention.access == Access::Write {
            (occupied - wants.leaving) | wants.loaded
        } else {
            occupied
        };
        let mut free = regs - machine.overlaps_of(taken);
        let is_kept =
            mention.reads() && mention.tie == NONE && !self.is_dead_after(at, mention.value);
        if is_kept && !(free - wants.clobbers - self.unopened).is_empty() {
            free -= wants.clobbers;
        }
        let mut evictable =
            (regs - free - machine.overlaps_of(wants.inputs)) | current.into_iter().collect();
        if evictable.is_empty() {
            evictable = regs - free;
        }
        let value = mentions.get(mention.tie as usize).map_or(mention.value, |output| output.value);
        let reg = self.pick(value, free, evictable).unwrap_or_default();
        self.unopened -= machine.overlaps(reg);
        if is_kept {
            wants.loaded.insert(reg);
        }
        reg
    }

    /// Takes the census, frees the values that end here and defines the outputs.
    fn conclude(&mut self, own: Operands<'_>, late: &[Value], safepoint: Safepoint) {
        self.census(safepoint);
        if !late.is_empty() {
            for (at, _, mention) in own.iter() {
                if mention.reads() && self.is_dead_after(at, mention.value) {
                    self.registers.release(mention.value);
                }
            }
        }
        for (at, _, Mention { value, .. }) in own.iter().filter(|(_, _, mention)| mention.writes())
        {
            match self.plan.places[at] {
                Place::Reg(_) if self.is_dead_after(at, value) => {}
                Place::Reg(reg) => self.define(value, reg),
                _ => self.define_at_home(value),
            }
        }
    }

    fn census(&mut self, safepoint: Safepoint) {
        if self.plan.wants_census(safepoint) {
            self.plan.take_census(self.step, self.registers.residents());
        }
    }
}

/// What the choices for an instruction's operands have to respect.
#[derive(Default)]
struct Wants {
    /// The registers that hold its inputs now, and those of them whose values end with it.
    inputs: RegSet,
    leaving: RegSet,
    /// Where inputs that live on are being loaded.
    loaded: RegSet,
    /// Its clobbers and fixed outputs.
    clobbers: RegSet,
}
