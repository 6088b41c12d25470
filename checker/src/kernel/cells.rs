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
use super::input::{Area, Input, NONE, Place, Span};
use super::mask::{EMPTY, Mask, REGS};
use crate::ErrorKind;
use crate::array::Array;

const MAX_CELLS: u64 = 1 << 31;

/// The first address of the outgoing area, which is the last area.
const OUTGOING: u64 = 2 << 34;

/// A row of granules, from the least significant on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    /// The first granule, or if `is_listed`, where the granules start in `Cells::lists`.
    pub first: u32,
    pub len: u32,
    pub is_listed: bool,
}

#[inline]
pub fn row(first: u32, len: u32) -> Extent {
    Extent { first, len, is_listed: false }
}

impl Extent {
    /// Its granules `start..end`.
    #[inline]
    pub fn slice(self, start: u32, end: u32) -> Extent {
        Extent { first: self.first + start, len: end - start, is_listed: self.is_listed }
    }
}

/// The granules of a register, and those of its rest, in `Cells::lists`.
#[derive(Clone, Copy, Debug, Default)]
struct Register {
    is_named: bool,
    own: Span,
    rest: Span,
}

/// Where the `size` bytes of `place` start, among those of all three areas.
#[inline]
pub fn address(input: &Input, place: Place, size: u32) -> u64 {
    let area: u64 = match place.area {
        Area::Slot => 0,
        Area::Arg => 1 << 34,
        _ => OUTGOING,
    };
    let offset = place.index as u64;
    area + if input.machine.is_big_endian { (1 << 33) - offset - size as u64 } else { offset }
}

#[derive(Debug, Default)]
pub struct Cells {
    pub shift: u32,
    pub lanes: u32,
    /// For each class, the lane of its extensions, or 0.
    pub lane_of: Array<u32>,
    /// The units that have granules. No read finds anything in the others.
    pub tracked: Mask,
    pub units: Array<Extent>,
    registers: Array<Register>,
    lists: Array<u32>,
    runs: Array<Run>,
    /// The first granule of each run.
    run_starts: Array<u32>,
    /// The granules of memory. Those of registers come before them.
    pub memory: Span,
    /// The last of them, which cover the outgoing area.
    pub outgoing: Extent,
    /// The granule after those, which is zero.
    pub zero: u32,
    /// How many granules there are so far.
    pub count: u32,
}

impl Cells {
    pub fn lay_out(&mut self, input: &Input, plan: &Plan) -> Verdict {
        let classes = input.machine.classes.len();
        certified(plan.shift <= 12 && plan.extended.len() <= classes)?;
        certified(plan.regs.minus(input.machine.all).is_empty())?;
        self.shift = plan.shift;
        self.lanes = plan.extended.len() + 1;
        self.lane_of.reset(classes, 0);
        for lane in 1..self.lanes {
            self.lane_of[plan.extended[lane - 1]] = lane;
        }
        self.count = 0;
        self.lay_out_units(input, plan)?;
        self.lay_out_memory(plan)?;
        self.zero = self.add(1)?;
        self.list_registers(input, plan)
    }

    /// Makes `len` more granules, and returns the first.
    #[inline]
    pub fn add(&mut self, len: u64) -> Result<u32, Fault> {
        let first = self.count;
        let fits = len <= MAX_CELLS && (first as u64 + len) * self.lanes as u64 <= MAX_CELLS;
        require(fits, ErrorKind::TooLarge, FUNCTION)?;
        self.count = first + len as u32;
        Ok(first)
    }

    /// How many granules `size` bytes are.
    #[inline]
    pub fn granules(&self, size: u32) -> Result<u32, Fault> {
        certified(size >> self.shift << self.shift == size)?;
        Ok(size >> self.shift)
    }

    fn lay_out_units(&mut self, input: &Input, plan: &Plan) -> Verdict {
        self.tracked = input.units(plan.regs);
        self.units.reset(input.machine.regs.len(), row(0, 0));
        let mut unit = self.tracked.next(0);
        while unit < REGS {
            let len = self.granules(input.machine.regs[unit].unit_size)?;
            self.units[unit] = row(self.add(len as u64)?, len);
            unit = self.tracked.next(unit + 1);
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
            certified(reached <= run.start && run.start <= run.end)?;
            let first = self.add((run.end - run.start) >> self.shift)?;
            self.run_starts.push(first);
            self.runs.push(run);
            reached = run.end;
            if run.end <= OUTGOING {
                before_outgoing = self.count;
            }
        }
        self.memory.end = self.count;
        self.outgoing = row(before_outgoing, self.count - before_outgoing);
        Ok(())
    }

    fn list_registers(&mut self, input: &Input, plan: &Plan) -> Verdict {
        let none = Span { start: 0, end: 0 };
        let unnamed = Register { is_named: false, own: none, rest: none };
        self.registers.reset(input.machine.regs.len(), unnamed);
        self.lists.truncate(0);
        let mut number = plan.regs.next(0);
        while number < REGS {
            let reg = input.machine.regs[number];
            let start = self.lists.len();
            for at in reg.row.start..reg.row.end {
                let unit = self.units[input.machine.units[at]];
                for granule in unit.first..unit.first + unit.len {
                    self.lists.push(if reg.is_zero { self.zero } else { granule });
                }
            }
            let own = Span { start, end: self.lists.len() };
            certified(own.len() == self.granules(input.machine.classes[reg.class].size)?)?;
            self.list_units(if reg.is_zero { EMPTY } else { reg.rest });
            let rest = Span { start: own.end, end: self.lists.len() };
            self.registers[number] = Register { is_named: true, own, rest };
            number = plan.regs.next(number + 1);
        }
        Ok(())
    }

    fn list_units(&mut self, units: Mask) {
        let mut unit = units.next(0);
        while unit < REGS {
            let extent = self.units[unit];
            for granule in extent.first..extent.first + extent.len {
                self.lists.push(granule);
            }
            unit = units.next(unit + 1);
        }
    }

    #[inline]
    pub fn granule(&self, extent: Extent, index: u32) -> u32 {
        if extent.is_listed { self.lists[extent.first + index] } else { extent.first + index }
    }

    /// All of `place` if it is a register, and its `size` bytes if it is a slot.
    #[inline]
    pub fn extent(&self, input: &Input, place: Place, size: u32) -> Result<Extent, Fault> {
        if place.area == Area::Reg {
            let register = self.registers[place.index];
            certified(register.is_named)?;
            return Ok(Extent {
                first: register.own.start,
                len: register.own.len(),
                is_listed: true,
            });
        }
        self.slot(address(input, place, size), size)
    }

    /// The granules outside `place` that a write to it reaches.
    #[inline]
    pub fn rest(&self, place: Place) -> Extent {
        if place.area != Area::Reg {
            return row(0, 0);
        }
        let rest = self.registers[place.index].rest;
        Extent { first: rest.start, len: rest.len(), is_listed: true }
    }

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
        let offset = start - self.runs[found].start;
        certified(start + size as u64 <= self.runs[found].end)?;
        certified(offset >> self.shift << self.shift == offset)?;
        Ok(row(self.run_starts[found] + (offset >> self.shift) as u32, self.granules(size)?))
    }
}
