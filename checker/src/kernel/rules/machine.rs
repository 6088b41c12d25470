//! What the tables of a machine must agree on. Any machine that can be built passes.

use crate::kernel::fault::{Verdict, certified};
use crate::kernel::input::{Machine, NONE};
use crate::kernel::mask::{EMPTY, REGS, only};

const MAX_SIZE: u32 = 4096;

impl Machine {
    /// It does not depend on the byte order.
    pub fn well_formed(&self) -> Verdict {
        certified(self.regs.len() <= REGS && self.classes.len() < NONE)?;
        certified(self.all.next(self.regs.len()) == REGS)?;
        certified(self.allocatable.or(self.scratch).minus(self.all).is_empty())?;
        certified(self.saved.minus(self.allocatable).is_empty())?;
        for number in 0..self.types.len() {
            let ty = self.types[number];
            let room = self.classes[ty.class].size;
            certified(ty.number == number && ty.size <= ty.move_size)?;
            certified(ty.move_size <= room && room <= MAX_SIZE)?;
        }
        for number in 0..self.regs.len() {
            self.kind_agrees(number)?;
            self.units_agree(number)?;
        }
        self.scratch_apart()
    }

    fn kind_agrees(&self, number: u32) -> Verdict {
        let (reg, is_allocatable) = (&self.regs[number], self.allocatable.has(number));
        certified(self.all.has(number) && reg.is_scratch == self.scratch.has(number))?;
        certified(reg.allocatable_in == if is_allocatable { reg.class } else { NONE })?;
        certified(!reg.is_zero || !is_allocatable && !reg.is_scratch)
    }

    fn units_agree(&self, number: u32) -> Verdict {
        let reg = &self.regs[number];
        let (mut units, mut size) = (EMPTY, 0u32);
        for (_, &unit) in self.units.each(reg.row.start, reg.row.end) {
            certified(self.regs[unit].unit_size != 0 && !units.has(unit))?;
            units = units.or(only(unit));
            size = size.strict_add(self.regs[unit].unit_size);
        }
        certified(units == reg.units && size == self.classes[reg.class].size)?;
        certified(!reg.rest.meets(units) && reg.rest.minus(self.all).is_empty())
    }

    /// No write to an allocatable register reaches a scratch one.
    fn scratch_apart(&self) -> Verdict {
        let (mut reached, mut scratch) = (EMPTY, EMPTY);
        for number in 0..self.regs.len() {
            let reg = &self.regs[number];
            reached =
                reached.or(if reg.allocatable_in != NONE { reg.units.or(reg.rest) } else { EMPTY });
            scratch = scratch.or(if reg.is_scratch { reg.units } else { EMPTY });
        }
        certified(!reached.meets(scratch))
    }
}
