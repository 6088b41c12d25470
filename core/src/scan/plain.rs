//! Instructions with `reg` inputs and at most one `reg` or tied output, on a machine whose
//! registers do not overlap. Nothing can go wrong in taking their operands one at a time.

use super::{Scan, Strategy};
use crate::intervals::code::{Mention, Step};
use crate::plan::{Place, Shift};
use crate::util::NONE;
use regproof_lir::{Reg, RegSet, Value};

impl<S> Scan<'_, S>
where
    Self: Strategy,
{
    #[inline]
    pub(super) fn plain(&mut self, step: &Step) {
        let (code, operands) = (&self.intervals.code, step.operands.range());
        let mentions = operands.clone().zip(&code.mentions[operands]);
        let (mut read, mut output, mut is_missing, mut has_ending) =
            (RegSet::EMPTY, None, false, false);
        for (at, mention) in mentions.clone() {
            self.pass(at, mention.value);
            if mention.writes() {
                output = Some((at, mention));
                continue;
            }
            has_ending |= self.is_dead_after(at, mention.value);
            match self.registers.reg(mention.value) {
                Some(reg) => {
                    read.insert(reg);
                    self.plan.places[at] = Place::Reg(reg);
                }
                None => is_missing = true,
            }
        }
        let inputs = mentions.filter(|(_, mention)| !mention.writes());
        if is_missing {
            for (at, input) in inputs.clone() {
                self.plan.places[at] = Place::Reg(self.load(input.value, &mut read));
            }
        }
        if has_ending {
            for (at, input) in inputs {
                if self.is_dead_after(at, input.value) {
                    self.registers.release(input.value);
                }
            }
        }
        let written = output.and_then(|(at, output)| {
            Some((at, output.value, self.place_output(at, output, read)?))
        });
        if self.plan.has_labels {
            self.plan.take_census(self.step, self.registers.residents());
        }
        if let Some((at, value, reg)) = written {
            self.plan.places[at] = Place::Reg(reg);
            if !self.is_dead_after(at, value) {
                self.define(value, reg);
            }
        }
    }

    /// Brings `value` into a register that is not `read`, unless it has one.
    #[inline]
    fn load(&mut self, value: Value, read: &mut RegSet) -> Reg {
        self.registers.reg(value).unwrap_or_else(|| {
            let reg = self.vacate(value, self.allocatable(value) - *read);
            self.plan.singles.push((self.step, self.registers.shift(value, Place::Reg(reg))));
            self.registers.bind(value, reg, false);
            read.insert(reg);
            reg
        })
    }

    /// Finds and empties the register of output `at`; a constant may go without.
    #[inline]
    fn place_output(&mut self, at: usize, output: &Mention, read: RegSet) -> Option<Reg> {
        let code = &self.intervals.code;
        let (value, tie) = (output.value, output.tie);
        if tie == NONE {
            if self.registers.tracks[value.index()].is_constant && self.is_put_off(value) {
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

    /// Picks one of `regs` for `value`, and sends home whatever is in it.
    #[inline]
    fn vacate(&mut self, value: Value, regs: RegSet) -> Reg {
        let occupied = self.registers.occupied;
        let reg = self
            .pick(value, regs - occupied, regs & occupied)
            .expect("validation found a register for each operand");
        self.unopened.remove(reg);
        if occupied.contains(reg) {
            let victim = self.registers.holder(reg);
            self.plan.singles.extend(self.registers.store(victim).map(|store| (self.step, store)));
            self.registers.release(victim);
        }
        reg
    }
}
