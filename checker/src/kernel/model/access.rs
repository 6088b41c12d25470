//! Reads and writes of registers and memory.

use super::Model;
use crate::ErrorKind;
use crate::kernel::cells::{Extent, row};
use crate::kernel::fault::{Fault, Item, Verdict, certified, require};
use crate::kernel::input::{Area, Input, Place, Type};
use crate::kernel::mask::{Mask, REGS};
use crate::kernel::program::{Cause, Kind, Op};
use crate::kernel::rules::alignment;

/// A write of some bytes to a place, which may have more.
#[derive(Clone, Copy)]
pub struct Write {
    pub place: Place,
    /// The class that the bytes are written as.
    pub class: u32,
    /// How many bytes are written, and how many the place has if it is a slot.
    pub size: u32,
    pub slot_size: u32,
    /// Whether the machine's own rule holds for the rest. If not, that is destroyed.
    pub is_computed: bool,
}

impl Model {
    #[inline]
    pub fn stand_for(&mut self, site: Item, cause: Cause) {
        self.site = site;
        self.cause = cause;
        self.traced = false;
    }

    #[inline]
    pub fn emit(&mut self, kind: Kind, cell: u32, from: u32) {
        let (part, index) = (self.site.part, self.site.index);
        self.program.ops.push(Op {
            kind,
            traced: self.traced,
            cause: self.cause,
            part,
            cell,
            from,
            index,
        });
    }

    #[inline]
    pub fn value(&self, value: u32) -> Extent {
        row(self.values[value], self.values[value + 1] - self.values[value])
    }

    #[inline]
    pub fn cell(&self, extent: Extent, index: u32) -> u32 {
        self.cells.granule(extent, index) * self.cells.lanes
    }

    /// An op of `kind` for every cell of `extent`.
    #[inline]
    pub fn fill(&mut self, kind: Kind, extent: Extent) {
        for index in 0..extent.len {
            let cell = self.cell(extent, index);
            for lane in 0..self.cells.lanes {
                self.emit(kind, cell + lane, 0);
            }
        }
    }

    /// Copies `from` to the start of `to`.
    #[inline]
    pub fn copy(&mut self, to: Extent, from: Extent) {
        for index in 0..from.len {
            let (target, source) = (self.cell(to, index), self.cell(from, index));
            for lane in 0..self.cells.lanes {
                self.emit(Kind::Copy, target + lane, source + lane);
            }
        }
    }

    /// Copies `from` to the ghosts that follow the first `staged` ones, and returns how many that makes.
    pub fn stage(&mut self, staged: u32, from: Extent) -> Result<u32, Fault> {
        let end = staged + from.len;
        if end > self.staging.len {
            // These are the last cells, so there is room to grow.
            self.cells.add((end - self.staging.len) as u64)?;
            self.staging.len = end;
        }
        self.copy(self.staging.slice(staged, end), from);
        Ok(end)
    }

    /// The granules of `place`, which has `size` bytes if it is a slot and is then the frame's to provide.
    #[inline]
    pub fn access(&self, input: &Input, place: Place, size: u32) -> Result<Extent, Fault> {
        let prologue = &input.prologue;
        if place.area == Area::Constant {
            return Ok(self.value(place.index));
        } else if place.area == Area::Slot {
            let is_aligned = alignment(size, input.machine.slot_align) <= prologue.align;
            require(!prologue.has_align || is_aligned, ErrorKind::FrameAlign, self.site)?;
        } else if place.area == Area::Out {
            self.reserves(input, place.index + size)?;
        }
        self.cells.extent(input, place, size)
    }

    pub fn reserves(&self, input: &Input, outgoing: u32) -> Verdict {
        let is_reserved = !input.prologue.has_outgoing || outgoing <= input.prologue.outgoing;
        require(is_reserved, ErrorKind::OutgoingSize, self.site)
    }

    /// Reads `value`, of type `ty`, from `place`, which has `slot_size` bytes if it is a slot.
    #[inline(always)]
    pub fn read(
        &mut self,
        input: &Input,
        value: Extent,
        ty: Type,
        place: Place,
        slot_size: u32,
    ) -> Verdict {
        let from = self.access(input, place, slot_size)?;
        self.traced = ty.traced;
        for index in 0..value.len {
            self.emit(Kind::Read, self.cell(value, index), self.cell(from, index));
        }
        if value.len < from.len && input.machine.upper_bits_matter && place.area != Area::Constant {
            let lane = self.cells.lane_of[ty.class];
            certified(lane != 0)?;
            for index in value.len..from.len {
                self.emit(
                    Kind::Read,
                    self.cell(value, value.len - 1) + lane,
                    self.cell(from, index),
                );
            }
        }
        Ok(())
    }

    /// Writes `from`, which has `write.size` bytes.
    #[inline(always)]
    pub fn write(&mut self, input: &Input, write: Write, from: Extent) -> Verdict {
        let to = self.claim(input, write.place, write.slot_size)?;
        self.copy(to, from);
        let rest = self.cells.rest(write.place);
        if from.len < to.len || rest.len != 0 {
            self.write_rest(input, write, to, from.len);
        }
        Ok(())
    }

    /// Does what `write` does, but leaves nothing of use.
    pub fn overwrite(&mut self, input: &Input, write: Write) -> Verdict {
        let to = self.claim(input, write.place, write.slot_size)?;
        let class = input.machine.classes[write.class];
        let keeps =
            write.is_computed && write.place.area == Area::Reg && class.keeps.has(write.size);
        let len = if keeps && !input.machine.upper_bits_matter {
            self.cells.granules(write.size)?
        } else {
            to.len
        };
        self.fill(Kind::Destroy, to.slice(0, len));
        if !(keeps && input.machine.has_ordered_parts) {
            self.fill(Kind::Destroy, self.cells.rest(write.place));
        }
        Ok(())
    }

    /// The granules of `place`, which is about to be written.
    #[inline(always)]
    fn claim(&mut self, input: &Input, place: Place, size: u32) -> Result<Extent, Fault> {
        let to = self.access(input, place, size)?;
        if place.area == Area::Reg {
            let reg = &input.machine.regs[place.index];
            self.occupied = self.occupied.or(reg.units).or(reg.rest);
            certified(!reg.rest.minus(self.cells.tracked).meets(self.owed))?;
        } else if place.area == Area::Out {
            self.outgoing.push(to);
        } else if place.area == Area::Arg {
            self.require_declared(to);
        }
        Ok(to)
    }

    /// Finishes a write of the first `written` granules of `to`.
    fn write_rest(&mut self, input: &Input, write: Write, to: Extent, written: u32) {
        let (machine, cause) = (&input.machine, self.cause);
        let (upper, rest) = (to.slice(written, to.len), self.cells.rest(write.place));
        self.cause = Cause::Rest;
        let follows_class = write.is_computed && write.place.area == Area::Reg;
        if machine.upper_bits_matter {
            self.extend(upper, self.cell(to, written - 1), self.cells.lane_of[write.class]);
        } else {
            self.leave(input, write, follows_class, upper);
        }
        self.leave(input, write, follows_class && machine.has_ordered_parts, rest);
        self.cause = cause;
    }

    /// Zeroes, keeps or destroys `rest`.
    fn leave(&mut self, input: &Input, write: Write, follows_class: bool, rest: Extent) {
        let class = input.machine.classes[write.class];
        if follows_class && class.zeroes.has(write.size) {
            for index in 0..rest.len {
                self.copy(rest.slice(index, index + 1), row(self.cells.zero, 1));
            }
        } else if !(follows_class && class.keeps.has(write.size)) {
            self.fill(Kind::Destroy, rest);
        }
    }

    /// Fills `upper` with the extension of the granule at the cell `top`. An extension is its own.
    fn extend(&mut self, upper: Extent, top: u32, extension: u32) {
        for index in 0..upper.len {
            for lane in 0..self.cells.lanes {
                let is_known = extension != 0 && (lane == 0 || lane == extension);
                let kind = if is_known { Kind::Copy } else { Kind::Destroy };
                self.emit(kind, self.cell(upper, index) + lane, top + extension);
            }
        }
    }

    pub fn destroy_units(&mut self, units: Mask) -> Verdict {
        certified(!units.minus(self.cells.tracked).meets(self.owed))?;
        let destroyed = units.and(self.occupied);
        let mut unit = destroyed.next(0);
        while unit < REGS {
            self.fill(Kind::Destroy, self.cells.units[unit]);
            unit = destroyed.next(unit + 1);
        }
        self.occupied = self.occupied.minus(units);
        Ok(())
    }
}
