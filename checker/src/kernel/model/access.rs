//! Reads and writes of registers and memory.

use super::Model;
use crate::ErrorKind;
use crate::kernel::cells::Extent;
use crate::kernel::fault::{Fault, Item, Verdict, certified, require};
use crate::kernel::input::{Area, Input, NONE, Place, Type};
use crate::kernel::mask::{Mask, REGS};
use crate::kernel::program::{Cause, Kind, Op, Why};
use crate::kernel::rules::alignment;

/// How a write treats the rest of its place.
#[derive(Clone, Copy)]
pub struct Manner {
    /// The class that its bytes are written as, and how many there are.
    pub class: u32,
    pub size: u32,
    /// Whether the class's own rule holds for the rest. If not, that is destroyed.
    pub is_computed: bool,
}

#[inline(always)]
pub fn manner(ty: Type, is_computed: bool) -> Manner {
    Manner { class: ty.class, size: ty.size, is_computed }
}

impl Model {
    #[inline(always)]
    pub fn emit(&mut self, kind: Kind, cell: u32, from: u32, why: Why) {
        let (part, index) = (why.site.part, why.site.index);
        let op =
            Op { kind, traced: why.traced, cause: why.cause, part, cell, from, index, until: NONE };
        if op.writes() {
            let last = self.last_writes[cell];
            self.last_writes[cell] = self.program.ops.len();
            if last == NONE {
                self.program.first_writes[cell] = self.block;
            } else {
                self.program.ops[last].until = self.block;
            }
        }
        self.program.ops.push(op);
    }

    /// An op of `kind` for every cell of `extent`.
    #[inline(always)]
    pub fn fill(&mut self, kind: Kind, extent: Extent, why: Why) {
        for index in 0..extent.len {
            self.emit(kind, self.cells.cell(extent, index), 0, why);
        }
    }

    /// An op of `kind` for each of the first `len` cells of `cells`, with its fellow in `from`.
    #[inline(always)]
    pub fn pair(&mut self, kind: Kind, cells: Extent, from: Extent, len: u32, why: Why) {
        for index in 0..len {
            self.emit(kind, self.cells.cell(cells, index), self.cells.cell(from, index), why);
        }
    }

    /// Copies `from` to the start of `to`.
    pub fn copy(&mut self, to: Extent, from: Extent, why: Why) {
        self.pair(Kind::Copy, to, from, from.len, why);
    }

    pub fn zero(&mut self, extent: Extent, why: Why) {
        for index in 0..extent.len {
            let lane = self.cells.zero.at(index % self.cells.lanes);
            self.emit(Kind::Copy, self.cells.cell(extent, index), lane, why);
        }
    }

    /// The cells of `place`, which has `size` bytes if it is a slot.
    #[inline(always)]
    pub fn access(
        &self,
        input: &Input,
        place: Place,
        size: u32,
        site: Item,
    ) -> Result<Extent, Fault> {
        if place.area == Area::Reg {
            return self.cells.extent(input, place, size);
        }
        self.access_memory(input, place, size, site)
    }

    /// The prologue must provide each slot that is used.
    fn access_memory(
        &self,
        input: &Input,
        place: Place,
        size: u32,
        site: Item,
    ) -> Result<Extent, Fault> {
        if place.area == Area::Constant {
            return Ok(self.values[place.index]);
        } else if place.area == Area::Slot {
            let is_aligned = alignment(size, input.machine.slot_align) <= input.prologue.align;
            require(!input.prologue.has_align || is_aligned, ErrorKind::FrameAlign, site)?;
        } else if place.area == Area::Out {
            reserves(input, place.index.strict_add(size), site)?;
        }
        self.cells.extent(input, place, size)
    }

    /// Reads `value`, of type `ty`, from `place`, which has `size` bytes if it is a slot.
    #[inline(always)]
    pub fn read(
        &mut self,
        input: &Input,
        value: Extent,
        ty: Type,
        place: Place,
        size: u32,
        why: Why,
    ) -> Verdict {
        let from = self.access(input, place, size, why.site)?;
        certified(value.len <= from.len)?;
        self.pair(Kind::Read, value, from, value.len, why.of(ty));
        if value.len < from.len && input.machine.upper_bits_matter && place.area != Area::Constant {
            return self.read_extension(value, ty, from, why.of(ty));
        }
        Ok(())
    }

    fn read_extension(&mut self, value: Extent, ty: Type, from: Extent, why: Why) -> Verdict {
        let (lanes, lane) = (self.cells.lanes, self.cells.lane_of[ty.class]);
        certified(lane != 0)?;
        let extension = self.top_lane(value, value.len, lane);
        for index in value.len..from.len {
            if index % lanes == 0 {
                self.emit(Kind::Read, extension, self.cells.cell(from, index), why);
            }
        }
        Ok(())
    }

    /// That `lane` of the last granule among the first `len` cells of `extent`.
    fn top_lane(&self, extent: Extent, len: u32, lane: u32) -> u32 {
        self.cells.cell(extent, len.strict_sub(self.cells.lanes).strict_add(lane))
    }

    /// Writes `from` to `place`, which has `size` bytes if it is a slot.
    #[inline(always)]
    pub fn write(
        &mut self,
        input: &Input,
        place: Place,
        size: u32,
        from: Extent,
        manner: Manner,
        why: Why,
    ) -> Verdict {
        let to = self.destination(input, place, size, why.site)?;
        certified(from.len <= to.len)?;
        self.copy(to, from, why);
        if from.len < to.len || self.cells.rest(place).len != 0 {
            self.write_rest(input, place, to, from.len, manner, why.because(Cause::Rest));
        }
        Ok(())
    }

    /// Forgets all that a later `write` will change.
    pub fn overwrite(
        &mut self,
        input: &Input,
        place: Place,
        size: u32,
        manner: Manner,
        why: Why,
    ) -> Verdict {
        let to = self.access(input, place, size, why.site)?;
        let class = input.machine.classes[manner.class];
        let keeps = manner.is_computed
            && place.area == Area::Reg
            && class.keeps.has(manner.size)
            && !class.zeroes.has(manner.size);
        let len = if keeps && !input.machine.upper_bits_matter {
            self.cells.of_size(manner.size)?
        } else {
            to.len
        };
        certified(len <= to.len)?;
        self.fill(Kind::Destroy, to.slice(0, len), why);
        if !(keeps && input.machine.has_ordered_parts) {
            self.fill(Kind::Destroy, self.cells.rest(place), why);
        }
        Ok(())
    }

    /// Destroys a temp's `place`, which has `size` bytes if it is a slot.
    pub fn destroy(&mut self, input: &Input, place: Place, size: u32, why: Why) -> Verdict {
        let to = self.destination(input, place, size, why.site)?;
        self.fill(Kind::Destroy, to, why);
        if place.area == Area::Reg {
            let class = input.machine.classes[input.machine.regs[place.index].class];
            if !(input.machine.has_ordered_parts && class.keeps.has(class.size)) {
                self.fill(Kind::Destroy, self.cells.rest(place), why);
            }
        }
        Ok(())
    }

    /// The cells of `place`, which is about to be written.
    #[inline(always)]
    fn destination(
        &mut self,
        input: &Input,
        place: Place,
        size: u32,
        site: Item,
    ) -> Result<Extent, Fault> {
        let to = self.access(input, place, size, site)?;
        if place.area == Area::Out {
            self.outgoing.push(to);
        } else if place.area == Area::Arg {
            self.require_declared(to, site);
        }
        Ok(to)
    }

    /// Finishes a write of the first `written` cells of `to`, which are those of `place`.
    fn write_rest(
        &mut self,
        input: &Input,
        place: Place,
        to: Extent,
        written: u32,
        manner: Manner,
        why: Why,
    ) {
        let (machine, upper) = (&input.machine, to.slice(written, to.len));
        let follows_class = manner.is_computed && place.area == Area::Reg;
        if machine.upper_bits_matter {
            let lane = self.cells.lane_of[manner.class];
            self.extend(upper, self.top_lane(to, written, lane), lane, why);
        } else {
            self.leave(input, upper, manner, follows_class, why);
        }
        self.leave(
            input,
            self.cells.rest(place),
            manner,
            follows_class && machine.has_ordered_parts,
            why,
        );
    }

    /// Zeroes, keeps or destroys `rest`.
    fn leave(
        &mut self,
        input: &Input,
        rest: Extent,
        manner: Manner,
        follows_class: bool,
        why: Why,
    ) {
        let class = input.machine.classes[manner.class];
        if follows_class && class.zeroes.has(manner.size) {
            self.zero(rest, why);
        } else if !(follows_class && class.keeps.has(manner.size)) {
            self.fill(Kind::Destroy, rest, why);
        }
    }

    /// Fills `upper` with the cell `top`, which is in the lane `extension`. An extension is its own.
    fn extend(&mut self, upper: Extent, top: u32, extension: u32, why: Why) {
        for index in 0..upper.len {
            let lane = index % self.cells.lanes;
            let is_known = extension != 0 && (lane == 0 || lane == extension);
            let kind = if is_known { Kind::Copy } else { Kind::Destroy };
            self.emit(kind, self.cells.cell(upper, index), top, why);
        }
    }

    pub fn destroy_units(&mut self, units: Mask, why: Why) -> Verdict {
        certified(!units.minus(self.cells.tracked).meets(self.owed))?;
        let destroyed = units.and(self.cells.tracked);
        let mut unit = destroyed.next(0);
        while unit < REGS {
            self.fill(Kind::Destroy, self.cells.units[unit], why);
            unit = destroyed.next(unit.strict_add(1));
        }
        Ok(())
    }
}

pub fn reserves(input: &Input, outgoing: u32, site: Item) -> Verdict {
    let is_reserved = !input.prologue.has_outgoing || outgoing <= input.prologue.outgoing;
    require(is_reserved, ErrorKind::OutgoingSize, site)
}
