//! What the caller provides, and what it must get back.

use super::Model;
use crate::kernel::Definitions;
use crate::kernel::cells::{Extent, row};
use crate::kernel::fault::{FUNCTION, Item, Part, Verdict, item};
use crate::kernel::input::{Input, Policy};
use crate::kernel::mask::{Mask, REGS};
use crate::kernel::program::{Cause, Kind};

impl Model {
    /// The first block: it gives bits to all that never changes, and leads to each entry.
    pub fn caller(&mut self, input: &Input, known: &Definitions) -> Verdict {
        let zero = row(self.cells.zero, 1);
        self.stand_for(FUNCTION, Cause::Own);
        self.fill(Kind::Fresh, zero);
        for class in 0..input.machine.classes.len() {
            // A narrow zero can be read from a zero register, so there its extension is zero.
            let lane = self.cells.lane_of[class];
            if lane != 0 && input.machine.classes[class].has_zero {
                self.emit(Kind::Copy, self.cell(zero, 0) + lane, self.cell(zero, 0));
            }
        }
        for index in 0..known.constants.len() {
            let inst = &input.insts[known.constants[index]];
            let value = self.value(input.operands[inst.operands.start].subject);
            self.stand_for(item(Part::Operand, inst.operands.start), Cause::Own);
            if inst.is_zero {
                for at in 0..value.len {
                    self.copy(value.slice(at, at + 1), zero);
                }
            } else {
                self.fill(Kind::Fresh, value);
            }
        }
        self.stand_for(FUNCTION, Cause::Own);
        self.for_owed(Kind::Fresh, self.owed);
        for cell in self.program.snapshots.start..self.program.snapshots.end {
            self.emit(Kind::Undefine, cell, 0);
        }
        for block in 0..input.blocks.len() {
            if input.blocks[block].is_entry {
                self.lead_to(block)?;
            }
        }
        Ok(())
    }

    /// For each granule of the owed ones among `units`: gives it the caller's bits, spares it if it has
    /// them, or reads them.
    fn for_owed(&mut self, kind: Kind, units: Mask) {
        let owed = units.and(self.owed).and(self.cells.tracked);
        let mut unit = owed.next(0);
        while unit < REGS {
            let extent = self.cells.units[unit];
            for index in 0..extent.len {
                let cell = self.cell(extent, index);
                let ghost = self.cell(row(self.callers + extent.first, extent.len), index);
                match kind {
                    Kind::Fresh => {
                        self.emit(Kind::Fresh, ghost, 0);
                        self.emit(Kind::Copy, cell, ghost);
                    }
                    Kind::Spare => {
                        self.emit(Kind::Spare, cell, ghost);
                        for lane in 1..self.cells.lanes {
                            self.emit(Kind::Destroy, cell + lane, 0);
                        }
                    }
                    _ => self.emit(Kind::Read, ghost, cell),
                }
            }
            unit = owed.next(unit + 1);
        }
    }

    /// A slow path keeps the caller's bits in the saved registers among `units`, and nothing else.
    pub fn spare_callers(&mut self, units: Mask) {
        self.for_owed(Kind::Spare, units);
    }

    pub fn give_back(&mut self, exit: Item) {
        self.stand_for(exit, Cause::Return);
        self.for_owed(Kind::Read, self.owed);
    }

    /// What is in place as the block of `first` begins: the `given` outputs, which destroy what was in their
    /// registers, and the incoming slots that become the function's own.
    pub fn arrive(&mut self, input: &Input, first: u32) -> Verdict {
        let operands = input.insts[first].operands;
        for at in operands.start..operands.end {
            let operand = input.operands[at];
            self.stand_for(item(Part::Operand, at), Cause::Own);
            if operand.policy == Policy::Given {
                let reg = &input.machine.regs[operand.place.index];
                self.destroy_units(reg.units.or(reg.rest))?;
            } else if operand.policy == Policy::Arg {
                let slot = self.cells.extent(input, operand.place, input.slot_size(operand))?;
                for index in 0..slot.len {
                    self.emit(
                        Kind::Copy,
                        self.declaration(slot, index),
                        self.cells.zero * self.cells.lanes,
                    );
                }
            }
        }
        Ok(())
    }

    /// Requires that on every path, the entry has declared all of `slot`.
    pub fn require_declared(&mut self, slot: Extent) {
        let (cause, traced) = (self.cause, self.traced);
        self.stand_for(self.site, Cause::Incoming);
        for index in 0..slot.len {
            self.emit(
                Kind::Read,
                self.cells.zero * self.cells.lanes,
                self.declaration(slot, index),
            );
        }
        self.cause = cause;
        self.traced = traced;
    }

    /// The ghost that is zero if this granule of `slot` is declared.
    fn declaration(&self, slot: Extent, index: u32) -> u32 {
        (self.declared + slot.first + index - self.cells.memory.start) * self.cells.lanes
    }
}
