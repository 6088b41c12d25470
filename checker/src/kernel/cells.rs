//! Registers and memory, cut into equal granules.
//!
//! A granule is one cell, unless narrow values need their extension. Then it has a further cell, or
//! *lane*, for each class that has such values: the bits that would extend it in that class. Lanes
//! are copied along with the bytes, so a narrow load finds the extension of whatever it loads.
//!
//! On a big-endian machine memory is numbered from the top down, so that in every place the less
//! significant bytes come first.

use super::certificate::{Plan, Run};
use super::fault::{FUNCTION, Fault, Verdict, certified, require};
use super::input::{Area, Input, NONE, Place, Reg, Span};
use super::mask::{EMPTY, Mask, REGS};
use crate::ErrorKind;
use crate::array::Array;

/// In `Extent::first`: the cells are not consecutive, and the rest is where they start in `Cells::lists`.
pub const LISTED: u32 = 1 << 31;

/// The first address of the outgoing area, which is the last area.
const OUTGOING: u64 = 2 << 34;

/// Where a big-endian machine numbers an area from, downward.
const TOP: u64 = 1 << 33;

/// A row of cells, from the least significant on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub first: u32,
    pub len: u32,
}

#[inline(always)]
pub fn row(first: u32, len: u32) -> Extent {
    Extent { first, len }
}

impl Extent {
    /// Its cells `start..end`.
    #[inline(always)]
    pub fn slice(self, start: u32, end: u32) -> Extent {
        row(self.at(start), end.strict_sub(start))
    }

    /// Its cell `index`, if its cells are consecutive.
    #[inline(always)]
    pub fn at(self, index: u32) -> u32 {
        self.first.strict_add(index)
    }
}

/// The cells of a register, and those of its rest. One that the plan does not name has none.
#[derive(Clone, Copy, Debug, Default)]
struct Register {
    own: Extent,
    rest: Extent,
}

/// Where the `size` bytes of `place` start, among those of all three areas.
#[inline(always)]
pub fn address(input: &Input, place: Place, size: u32) -> u64 {
    let area: u64 = match place.area {
        Area::Slot => 0,
        Area::Arg => 1 << 34,
        _ => OUTGOING,
    };
    let offset = place.index as u64;
    let reversed = TOP.strict_sub(offset).strict_sub(size as u64);
    area.strict_add(if input.machine.is_big_endian { reversed } else { offset })
}

#[derive(Debug, Default)]
pub struct Cells {
    /// A granule has 2 to this power bytes.
    pub shift: u32,
    pub lanes: u32,
    /// For each class, the lane of its extensions, or 0.
    pub lane_of: Array<u32>,
    /// The units that have cells. No read finds anything in the others.
    pub tracked: Mask,
    pub units: Array<Extent>,
    /// The units that a write to a named register reaches.
    pub reached: Mask,
    registers: Array<Register>,
    lists: Array<u32>,
    runs: Array<Run>,
    /// The first cell of each run.
    run_starts: Array<u32>,
    /// The cells of memory. Those of registers come before them.
    pub memory: Span,
    /// The last of them, which cover the outgoing area.
    pub outgoing: Extent,
    /// The granule after those, which is zero.
    pub zero: Extent,
    /// How many cells there are so far.
    pub count: u32,
}

impl Cells {
    pub fn lay_out(&mut self, input: &Input, plan: &Plan) -> Verdict {
        let classes = input.machine.classes.len();
        certified(plan.shift <= 12 && plan.extended.len() <= classes)?;
        certified(plan.regs.minus(input.machine.all).is_empty())?;
        self.shift = plan.shift;
        self.lanes = plan.extended.len().strict_add(1);
        self.lane_of.reset(classes, 0);
        for lane in 1..self.lanes {
            self.lane_of[plan.extended[lane.strict_sub(1)]] = lane;
        }
        self.count = 0;
        self.lay_out_units(input, plan)?;
        self.lay_out_memory(plan)?;
        self.zero = self.add(self.lanes as u64)?;
        self.list_registers(input, plan)
    }

    /// Makes `len` more cells.
    #[inline(always)]
    pub fn add(&mut self, len: u64) -> Result<Extent, Fault> {
        let first = self.count;
        require(len < LISTED.strict_sub(first) as u64, ErrorKind::TooLarge, FUNCTION)?;
        self.count = first.strict_add(len as u32);
        Ok(row(first, len as u32))
    }

    /// How many cells `size` bytes have.
    #[inline(always)]
    pub fn of_size(&self, size: u32) -> Result<u32, Fault> {
        certified(size >> self.shift << self.shift == size)?;
        Ok((size >> self.shift).strict_mul(self.lanes))
    }

    fn lay_out_units(&mut self, input: &Input, plan: &Plan) -> Verdict {
        self.tracked = input.units(plan.regs);
        self.units.reset(input.machine.regs.len(), row(0, 0));
        let mut unit = self.tracked.next(0);
        while unit < REGS {
            self.units[unit] = self.add(self.of_size(input.machine.regs[unit].unit_size)? as u64)?;
            unit = self.tracked.next(unit.strict_add(1));
        }
        Ok(())
    }

    fn lay_out_memory(&mut self, plan: &Plan) -> Verdict {
        self.runs.truncate(0);
        self.run_starts.truncate(0);
        self.memory.start = self.count;
        let (mut reached, mut before_outgoing) = (0, self.count);
        for index in 0..plan.runs.len() {
            let run = plan.runs[index];
            certified(reached <= run.start && run.start <= run.end && run.end <= 2 * OUTGOING)?;
            let granules = run.end.strict_sub(run.start) >> self.shift;
            let cells = self.add(granules.strict_mul(self.lanes as u64))?;
            self.run_starts.push(cells.first);
            self.runs.push(run);
            reached = run.end;
            if run.end <= OUTGOING {
                before_outgoing = self.count;
            }
        }
        self.memory.end = self.count;
        self.outgoing = row(before_outgoing, self.count.strict_sub(before_outgoing));
        Ok(())
    }

    fn list_registers(&mut self, input: &Input, plan: &Plan) -> Verdict {
        self.registers
            .reset(input.machine.regs.len(), Register { own: row(0, 0), rest: row(0, 0) });
        self.lists.truncate(0);
        self.reached = EMPTY;
        let mut number = plan.regs.next(0);
        while number < REGS {
            let reg = &input.machine.regs[number];
            let own = self.list_own(input, reg)?;
            let rest = self.list_rest(reg);
            self.registers[number] = Register { own, rest };
            self.reached = self.reached.or(reg.rest);
            number = plan.regs.next(number.strict_add(1));
        }
        Ok(())
    }

    fn list_own(&mut self, input: &Input, reg: &Reg) -> Result<Extent, Fault> {
        let start = self.lists.len();
        for at in reg.row.start..reg.row.end {
            self.list(self.units[input.machine.units[at]]);
        }
        let len = self.lists.len().strict_sub(start);
        certified(len == self.of_size(input.machine.classes[reg.class].size)?)?;
        if reg.is_zero {
            self.lists.truncate(start);
            for index in 0..len {
                self.lists.push(self.zero.at(index % self.lanes));
            }
        }
        Ok(self.listed_since(start))
    }

    fn list_rest(&mut self, reg: &Reg) -> Extent {
        let (start, rest) = (self.lists.len(), reg.rest.and(self.tracked));
        let mut unit = rest.next(0);
        while unit < REGS {
            self.list(self.units[unit]);
            unit = rest.next(unit.strict_add(1));
        }
        self.listed_since(start)
    }

    fn list(&mut self, unit: Extent) {
        for index in 0..unit.len {
            self.lists.push(unit.at(index));
        }
    }

    /// The cells in `lists` from `start` on.
    fn listed_since(&self, start: u32) -> Extent {
        let len = self.lists.len().strict_sub(start);
        let consecutive = row(if len == 0 { 0 } else { self.lists[start] }, len);
        let mut is_consecutive = true;
        for index in 1..len {
            is_consecutive &= self.lists[start.strict_add(index)] == consecutive.at(index);
        }
        if is_consecutive { consecutive } else { row(LISTED.strict_add(start), len) }
    }

    #[inline(always)]
    pub fn cell(&self, extent: Extent, index: u32) -> u32 {
        let at = extent.at(index);
        if at < LISTED { at } else { self.lists[at.strict_sub(LISTED)] }
    }

    /// All of `place` if it is a register, and its `size` bytes if it is a slot.
    #[inline(always)]
    pub fn extent(&self, input: &Input, place: Place, size: u32) -> Result<Extent, Fault> {
        if place.area != Area::Reg {
            certified(place.is_memory())?;
            return self.slot(address(input, place, size), size);
        }
        let own = self.registers[place.index].own;
        certified(own.len != 0)?;
        Ok(own)
    }

    /// The cells outside `place` that a write to it reaches.
    #[inline(always)]
    pub fn rest(&self, place: Place) -> Extent {
        if place.area == Area::Reg { self.registers[place.index].rest } else { row(0, 0) }
    }

    #[inline]
    fn slot(&self, start: u64, size: u32) -> Result<Extent, Fault> {
        let (mut low, mut high, mut found) = (0, self.runs.len(), NONE);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.runs[middle].start <= start {
                found = middle;
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        certified(found != NONE)?;
        let offset = start.strict_sub(self.runs[found].start);
        certified(start.strict_add(size as u64) <= self.runs[found].end)?;
        certified(offset >> self.shift << self.shift == offset)?;
        let before = ((offset >> self.shift) as u32).strict_mul(self.lanes);
        Ok(row(self.run_starts[found].strict_add(before), self.of_size(size)?))
    }
}
