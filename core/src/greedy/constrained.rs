//! Any instruction, solved as a whole.
//!
//! The solver bars the fixed registers, and assigns the other operands as near as it can to the
//! demands. One group of moves after the instruction meets the demands that it leaves unmet, and
//! one before it copies the values that it reads in more than one place.

use super::Pass;
use crate::edges::Borders;
use crate::intervals::code::{Mention, Operands, Step};
use crate::plan::{Place, Resident, Shift, Site};
use crate::util::NONE;
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{Operand, Policy, Reg, RegSet, Role, Value};

/// How an instruction uses the registers. Each set has all that overlaps its members.
#[derive(Clone, Copy)]
struct Usage {
    /// Clobbered or written.
    lost: RegSet,
    /// Read.
    read: RegSet,
    /// Read for something other than the demand that is in them.
    disputed: RegSet,
}

impl Pass<'_> {
    pub(super) fn constrained(
        &mut self,
        step: &Step,
        solver: &mut Solver,
        wanted: &mut Vec<Option<Reg>>,
        borders: &mut Borders,
    ) -> Result<(), Unsolved> {
        let (own, after) = (self.intervals.code.operands_of(step), self.demands.occupied);
        wanted.clear();
        for mention in own.mentions {
            wanted.push(self.demands.reg(mention.value).filter(|_| mention.writes()));
            if mention.writes() {
                self.demands.release(mention.value);
            }
        }
        let usage = match (own.mentions, &wanted[..]) {
            ([only], [None]) if only.writes() && self.intervals.code.is_constant(only.value) => {
                self.plan.places[own.first] = Place::Constant(only.value);
                Usage { lost: RegSet::EMPTY, read: RegSet::EMPTY, disputed: RegSet::EMPTY }
            }
            _ => self.assign(step, solver, wanted)?,
        };
        self.save(own, usage);
        self.meet_demands(own, wanted, borders);
        self.plan.end_group(Site::AfterStep(self.step), after);
        self.census(step);
        self.place_flexible_reads(own, usage);
        self.demand_inputs(own);
        Ok(())
    }

    /// Places the outputs and temps, and the inputs that need a register.
    fn assign(
        &mut self,
        step: &Step,
        solver: &mut Solver,
        wanted: &[Option<Reg>],
    ) -> Result<Usage, Unsolved> {
        let (machine, code) = (self.machine, &self.intervals.code);
        let (own, clobbers) = (code.operands_of(step), code.clobbers_of(step));
        let choose = |at: usize, regs: RegSet| {
            let wish = match own.mentions[at] {
                Mention { tie, .. } if tie != NONE => wanted[tie as usize - own.first],
                Mention { value, .. } => wanted[at].or(self.demands.reg(value)),
            };
            wish.filter(|&reg| regs.contains(reg)).unwrap_or_else(|| self.pick(regs))
        };
        let regs = code.solve(machine, step, solver, choose)?;
        let mut usage = Usage {
            lost: machine.overlaps_of(clobbers),
            read: RegSet::EMPTY,
            disputed: RegSet::EMPTY,
        };
        for ((at, _, mention), &reg) in own.iter().zip(regs) {
            let Some(reg) = reg else { continue };
            self.plan.places[at] = Place::Reg(reg);
            if mention.writes() {
                usage.lost |= machine.overlaps(reg);
                continue;
            }
            usage.read |= machine.overlaps(reg);
            if self.demands.reg(mention.value) != Some(reg) {
                usage.disputed |= machine.overlaps(reg);
            }
        }
        for ((at, operand, mention), wish) in own.iter().zip(wanted) {
            if mention.writes() && self.plan.places[at] == Place::Nowhere {
                let is_spare = |&reg: &Reg| !(usage.lost | usage.read).contains(reg);
                let reg = wish.filter(is_spare).filter(|_| operand.policy() == Policy::Any);
                usage.lost |= reg.map_or(RegSet::EMPTY, |reg| machine.overlaps(reg));
                self.plan.places[at] = reg.map_or(Place::Home(mention.value), Place::Reg);
            }
        }
        Ok(usage)
    }

    /// Carries each demand that is in the way across the step, in a safe register or at home.
    fn save(&mut self, own: Operands<'_>, usage: Usage) {
        for reg in (self.demands.occupied & (usage.lost | usage.disputed)).iter() {
            let (value, to) = (self.demands.holder(reg), Place::Reg(reg));
            self.demands.release(value);
            let as_input = own.iter().find_map(|(at, _, mention)| match self.plan.places[at] {
                Place::Reg(reg) if mention.value == value && !usage.lost.contains(reg) => Some(reg),
                _ => None,
            });
            let free = self.free_for(value) - usage.lost - usage.read;
            let refuge = as_input
                .filter(|&reg| !self.machine.overlaps(reg).intersects(self.demands.occupied))
                .or((free - self.unopened).first())
                .or(free.first())
                .filter(|_| !self.intervals.code.is_constant(value));
            if let Some(refuge) = refuge {
                self.demands.bind(value, refuge, false);
                self.unopened -= self.machine.overlaps(refuge);
            }
            if !self.is_terminator {
                let shift = self.source(value, to);
                self.plan.shifts.push(shift);
            }
        }
    }

    /// Takes each output to where it is demanded, and home; a terminator leaves that to its edges.
    fn meet_demands(&mut self, own: Operands<'_>, wanted: &[Option<Reg>], borders: &mut Borders) {
        let outputs = own.iter().zip(wanted).filter(|((_, _, mention), _)| mention.writes());
        for ((at, _, Mention { value, .. }), wish) in outputs.clone() {
            let from = self.plan.places[at];
            let store = self.define(value, from);
            if !self.is_terminator {
                let copy = wish.map(Place::Reg).filter(|&to| to != from);
                let copy = copy.map(|to| Shift { value, from, to, is_stored: false });
                self.plan.shifts.extend(store.into_iter().chain(copy));
            }
        }
        if self.is_terminator {
            let written = outputs.filter_map(|((at, _, Mention { value, .. }), _)| {
                let is_dirty = self.demands.tracks[value.index()].is_always_stored;
                let Place::Reg(reg) = self.plan.places[at] else { return None };
                Some(Resident { value, reg, is_dirty })
            });
            borders.set_exit(self.node, self.demands.residents().chain(written));
        }
    }

    /// Fills the snapshot, and places the inputs that need no register. The demands that are left
    /// last through the step, so they serve a read at any time.
    fn place_flexible_reads(&mut self, own: Operands<'_>, usage: Usage) {
        for (at, operand, mention @ Mention { value, .. }) in own.iter() {
            if operand.role() == Role::Recovered {
                self.plan.places[at] = self.plan.places[mention.tie as usize];
            } else if mention.reads() && self.plan.places[at] == Place::Nowhere {
                self.plan.places[at] = self.place_read(value, operand, usage);
            }
        }
    }

    fn place_read(&mut self, value: Value, operand: Operand, usage: Usage) -> Place {
        let is_constant = self.intervals.code.is_constant(value);
        let wants_register = operand.role() == Role::Input && operand.policy() != Policy::Stack;
        if wants_register
            && self.demands.reg(value).is_none()
            && let Some(reg) =
                (self.free_for(value) - usage.lost - usage.read - self.unopened).first()
        {
            self.demands.bind(value, reg, false);
        }
        match (operand.policy(), self.demands.reg(value)) {
            (Policy::Out(offset), _) => Place::Out(offset),
            (Policy::Any, Some(reg)) => Place::Reg(reg),
            _ if is_constant && operand.role().is_snapshot() => Place::Constant(value),
            _ => {
                self.demands.tracks[value.index()].is_always_stored = true;
                Place::Home(value)
            }
        }
    }

    /// Demands each input where it is read, or copies it there from where it is demanded already.
    fn demand_inputs(&mut self, own: Operands<'_>) {
        let (inputs, mut read) =
            (own.iter().filter(|(_, _, mention)| mention.reads()), RegSet::EMPTY);
        for (at, operand, Mention { value, .. }) in inputs.clone() {
            if operand.role().is_input() {
                self.next_read[value.index()] = self.step;
            }
            if let (Place::Reg(reg), None) = (self.plan.places[at], self.demands.reg(value)) {
                self.demands.bind(value, reg, false);
            }
        }
        for (at, _, Mention { value, .. }) in inputs {
            let to = self.plan.places[at];
            let is_there = match to {
                Place::Reg(reg) => {
                    read.insert(reg);
                    self.demands.reg(value) == Some(reg)
                }
                Place::Home(_) => !self.intervals.code.is_constant(value),
                Place::Out(_) => false,
                Place::Constant(_) | Place::Nowhere => true,
            };
            if !is_there && self.plan.open_group().iter().all(|shift| shift.to != to) {
                let shift = self.source(value, to);
                self.plan.shifts.push(shift);
            }
        }
        self.plan.end_group(Site::BeforeStep(self.step), read | self.demands.occupied);
    }

    /// The move of `value` from its demand's register, if it has one.
    fn source(&mut self, value: Value, to: Place) -> Shift {
        match self.demands.reg(value) {
            Some(_) => self.demands.shift(value, to),
            None => self.reload(value, to),
        }
    }
}
