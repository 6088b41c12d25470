//! Instructions with `reg` inputs and at most one `reg` or tied output, on a machine whose
//! registers do not overlap.

use super::Pass;
use crate::edges::Borders;
use crate::intervals::code::Step;
use crate::plan::Place;
use regproof_lir::{Reg, RegSet, Value};

impl Pass<'_> {
    /// If `step` is a terminator, it has no output.
    #[inline]
    pub(super) fn plain(&mut self, step: &Step, borders: &mut Borders) {
        let (code, operands) = (&self.intervals.code, step.operands.range());
        let mentions = operands.clone().zip(&code.mentions[operands]);
        let (mut read, mut store, mut tied) = (RegSet::EMPTY, None, None);
        if let Some((at, output)) = mentions.clone().find(|(_, mention)| mention.writes()) {
            let place = self.place_output(output.value);
            self.plan.places[at] = place;
            store = self.define(output.value, place);
            if let (Some(input), Place::Reg(reg)) = (code.mentions.get(output.tie as usize), place)
            {
                tied = Some((input.value, reg));
                read.insert(reg);
            }
        }
        let inputs = mentions.filter(|(_, mention)| !mention.writes());
        for (at, input) in inputs {
            self.next_read[input.value.index()] = self.step;
            let shared = tied.filter(|tied| tied.0 == input.value).map(|tied| tied.1);
            let reg = shared.or(self.demands.reg(input.value)).unwrap_or_else(|| {
                let regs = self.allocatable(input.value) - read;
                let reg = self.shelter(input.value, regs).unwrap_or_else(|| self.vacate(regs));
                self.demands.bind(input.value, reg, false);
                reg
            });
            read.insert(reg);
            self.plan.places[at] = Place::Reg(reg);
        }
        // Once reversed, the store comes before the reloads, one of which may take its register.
        if let Some(store) = store {
            self.plan.singles.push((self.step + 1, store));
        }
        match tied {
            Some((value, reg)) if self.demands.reg(value).is_none() => {
                self.demands.bind(value, reg, false)
            }
            Some((value, reg)) => {
                self.plan.singles.push((self.step, self.demands.shift(value, Place::Reg(reg))))
            }
            None => {}
        }
        self.census(step);
        if self.is_terminator {
            borders.set_exit(self.node, self.demands.residents());
        }
    }

    /// Meets the demand for `value`. Without one it still needs a register, unless it is a constant.
    #[inline]
    fn place_output(&mut self, value: Value) -> Place {
        match self.demands.reg(value) {
            Some(reg) => {
                self.demands.release(value);
                Place::Reg(reg)
            }
            None if self.intervals.code.is_constant(value) => Place::Constant(value),
            None => Place::Reg(self.vacate(self.allocatable(value))),
        }
    }

    /// Picks one of `regs`, and meets any demand in it by a reload after the step.
    #[inline]
    fn vacate(&mut self, regs: RegSet) -> Reg {
        let reg = self.pick(regs);
        if self.demands.occupied.contains(reg) {
            let victim = self.demands.holder(reg);
            self.demands.release(victim);
            if !self.is_terminator {
                let reload = self.reload(victim, Place::Reg(reg));
                self.plan.singles.push((self.step + 1, reload));
            }
        }
        reg
    }
}
