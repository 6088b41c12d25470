//! Instructions with `reg` inputs and at most one `reg` or tied output, on a machine whose
//! registers do not overlap. Nothing can go wrong in taking their operands one at a time.

use super::Scan;
use crate::plan::{Place, Shift};
use crate::util::NONE;
use regproof_lir::{Reg, RegSet, Value};

impl Scan<'_> {
    #[inline]
    pub(super) fn plain(&mut self) {
        let (code, after) = (&self.intervals.code, &self.intervals.ranges.after);
        let operands = code.steps[self.step as usize].operands.range();
        let mentions = operands.clone().zip(&code.mentions[operands]);
        let (mut read, mut output, mut is_missing) = (RegSet::EMPTY, None, false);
        for (at, mention) in mentions.clone() {
            self.pass(at, mention.value);
            match self.registers.reg(mention.value) {
                _ if mention.writes() => output = Some(at),
                Some(reg) => read.insert(reg),
                None => is_missing = true,
            }
        }
        let inputs = mentions.filter(|(_, mention)| mention.reads());
        if is_missing {
            inputs.clone().for_each(|(_, input)| self.load(input.value, &mut read));
        }
        for (at, input) in inputs.clone() {
            self.plan.places[at] =
                self.registers.reg(input.value).map_or(Place::Nowhere, Place::Reg);
        }
        for (_, input) in inputs.filter(|&(at, _)| after[at].is_dead) {
            self.registers.release(input.value);
        }
        let written = output.and_then(|at| Some((at, self.place_output(at, read)?)));
        if self.plan.has_labels {
            self.plan.take_census(self.step, self.registers.residents());
        }
        if let Some((at, reg)) = written {
            self.plan.places[at] = Place::Reg(reg);
            if !after[at].is_dead {
                self.define(code.mentions[at].value, reg);
            }
        }
    }

    /// Brings `value` into a register that is not `read`, unless it has one.
    fn load(&mut self, value: Value, read: &mut RegSet) {
        if self.registers.reg(value).is_none() {
            let reg = self.vacate(value, self.allocatable(value) - *read);
            self.plan.singles.push((self.step, self.registers.shift(value, Place::Reg(reg))));
            self.registers.bind(value, reg, false);
            read.insert(reg);
        }
    }

    /// Finds and empties the register of output `at`; a constant may go without.
    #[inline]
    fn place_output(&mut self, at: usize, read: RegSet) -> Option<Reg> {
        let code = &self.intervals.code;
        let (value, tie) = (code.mentions[at].value, code.mentions[at].tie);
        if tie == NONE {
            if self.is_put_off(value) {
                self.plan.places[at] = Place::Constant(value);
                return None;
            }
            return Some(self.vacate(value, self.allocatable(value)));
        }
        let Place::Reg(own) = self.plan.places[tie as usize] else { return None };
        if !self.registers.occupied.contains(own) {
            return Some(own);
        }
        // The input lives on: the instruction works on a copy, or the input goes home.
        let copy = self.registers.shift(code.mentions[tie as usize].value, Place::Nowhere);
        let reg = self.vacate(value, (self.allocatable(value) - read) | RegSet::of(own));
        if reg != own {
            self.plan.singles.push((self.step, Shift { to: Place::Reg(reg), ..copy }));
            self.plan.places[tie as usize] = Place::Reg(reg);
        }
        Some(reg)
    }

    /// Whether `value` is a constant that had better be made where it is read.
    #[inline]
    pub(super) fn is_put_off(&self, value: Value) -> bool {
        let track = &self.registers.tracks[value.index()];
        track.is_constant
            && (track.next_read >= self.intervals.code.nodes[self.node].operands.end
                || (self.free_for(value) - self.unopened).is_empty())
    }

    /// Picks one of `regs` for `value`, and sends home whatever is in it.
    #[inline]
    fn vacate(&mut self, value: Value, regs: RegSet) -> Reg {
        let occupied = self.registers.occupied;
        let reg = self
            .pick(value, regs - occupied, regs & occupied)
            .expect("validation found a register for each operand");
        if occupied.contains(reg) {
            let victim = self.registers.holder(reg);
            self.plan.singles.extend(self.registers.store(victim).map(|store| (self.step, store)));
            self.registers.release(victim);
        }
        reg
    }
}
