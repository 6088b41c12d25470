//! Finding which of several places overlap.

use crate::array::Array;
use crate::kernel::cells::Cells;
use crate::kernel::fault::{Fault, Verdict, certified};
use crate::kernel::input::{Area, Input, NONE, Place};
use crate::kernel::mask::REGS;

#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    round: u64,
    /// The latest writer, and another or `NONE`.
    writer: u32,
    other: u32,
}

/// Places that are written at once, each by a writer that is known by a number.
#[derive(Debug, Default)]
pub struct Writes {
    /// One for each unit, and then one for each cell.
    marks: Array<Mark>,
    /// Marks of earlier rounds count for nothing, which saves clearing them.
    round: u64,
}

impl Writes {
    pub fn reset(&mut self, input: &Input, cells: &Cells) {
        let len = input.machine.regs.len().strict_add(cells.count);
        self.marks.reset(len, Mark { round: 0, writer: NONE, other: NONE });
        self.round = 0;
    }

    #[inline]
    pub fn clear(&mut self) {
        self.round = self.round.strict_add(1);
    }

    /// Notes a write to `size` bytes of `place`.
    pub fn add(
        &mut self,
        input: &Input,
        cells: &Cells,
        place: Place,
        size: u32,
        writer: u32,
    ) -> Verdict {
        certified(writer < NONE)?;
        if place.area == Area::Reg {
            let reg = &input.machine.regs[place.index];
            for at in reg.row.start..reg.row.end {
                self.mark(input.machine.units[at], writer);
            }
            let mut unit = if reg.rest.is_empty() { REGS } else { reg.rest.next(0) };
            while unit < REGS {
                self.mark(unit, writer);
                unit = reg.rest.next(unit.strict_add(1));
            }
        } else if place.is_memory() {
            let slot = cells.extent(input, place, size)?;
            for at in 0..slot.len {
                let index = input.machine.regs.len().strict_add(cells.cell(slot, at));
                self.mark(index, writer);
            }
        }
        Ok(())
    }

    #[inline]
    fn mark(&mut self, index: u32, writer: u32) {
        let mark = self.marks[index];
        let earlier = if mark.writer == writer { mark.other } else { mark.writer };
        let other = if mark.round == self.round { earlier } else { NONE };
        self.marks[index] = Mark { round: self.round, writer, other };
    }

    /// A writer other than `exempt` that reaches `size` bytes of `place`, or `NONE`.
    pub fn writer(
        &self,
        input: &Input,
        cells: &Cells,
        place: Place,
        size: u32,
        exempt: u32,
    ) -> Result<u32, Fault> {
        let mut found = NONE;
        if place.area == Area::Reg {
            let row = input.machine.regs[place.index].row;
            for at in row.start..row.end {
                found = self.or_writer(found, input.machine.units[at], exempt);
            }
        } else if place.is_memory() {
            let slot = cells.extent(input, place, size)?;
            for at in 0..slot.len {
                let index = input.machine.regs.len().strict_add(cells.cell(slot, at));
                found = self.or_writer(found, index, exempt);
            }
        }
        Ok(found)
    }

    /// `found`, or if that is `NONE`, a writer of the mark `index` other than `exempt`.
    #[inline]
    fn or_writer(&self, found: u32, index: u32, exempt: u32) -> u32 {
        let mark = self.marks[index];
        if found != NONE || mark.round != self.round {
            return found;
        }
        if mark.writer == exempt { mark.other } else { mark.writer }
    }
}
