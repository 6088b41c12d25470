//! What the caller provides, and what it must get back.

use super::Model;
use crate::kernel::Definitions;
use crate::kernel::cells::{Extent, row};
use crate::kernel::fault::{FUNCTION, Item, Part, Verdict, item};
use crate::kernel::input::{Input, Policy, ZERO};
use crate::kernel::mask::{Mask, REGS};
use crate::kernel::program::{Cause, Kind, Why, own};

impl Model {
    /// The first block: it gives bits to all that never changes.
    pub fn caller(&mut self, input: &Input, known: &Definitions) -> Verdict {
        let (zero, why) = (self.cells.zero, own(FUNCTION));
        self.fill(Kind::Fresh, zero, why);
        for class in 0..input.machine.classes.len() {
            // A narrow zero can be read from a zero register, so there its extension is zero.
            let lane = self.cells.lane_of[class];
            if lane != 0 && input.machine.classes[class].has_zero {
                self.emit(Kind::Copy, zero.at(lane), zero.first, why);
            }
        }
        for index in 0..known.constants.len() {
            let inst = &input.insts[known.constants[index]];
            let value = self.values[input.operands[inst.operands.start].subject];
            if inst.has(ZERO) {
                self.zero(value, own(item(Part::Operand, inst.operands.start)));
            } else {
                self.fill(Kind::Fresh, value, own(item(Part::Operand, inst.operands.start)));
            }
        }
        self.for_owed(Kind::Copy, self.owed, why);
        self.fill(
            Kind::Undefine,
            row(self.program.snapshots.start, self.program.snapshots.len()),
            why,
        );
        Ok(())
    }

    /// For the owed ones among `units`: with `Copy` gives them the caller's bits, with `Spare` destroys them
    /// unless they have those, and with `Read` requires them.
    pub fn for_owed(&mut self, kind: Kind, units: Mask, why: Why) {
        let owed = units.and(self.owed).and(self.cells.tracked);
        let mut unit = if owed.is_empty() { REGS } else { owed.next(0) };
        while unit < REGS {
            let cells = self.cells.units[unit];
            let ghosts = row(self.callers.strict_add(cells.first), cells.len);
            if kind == Kind::Copy {
                self.fill(Kind::Fresh, ghosts, why);
            }
            if kind == Kind::Read {
                self.pair(kind, ghosts, cells, cells.len, why);
            } else {
                self.pair(kind, cells, ghosts, cells.len, why);
            }
            unit = owed.next(unit.strict_add(1));
        }
    }

    /// What is in place as the block of `first` begins: the `given` outputs, which destroy what was in their
    /// registers, and the incoming slots that become the function's own.
    pub fn arrive(&mut self, input: &Input, first: u32) -> Verdict {
        let operands = input.insts[first].operands;
        for at in operands.start..operands.end {
            let (operand, why) = (input.operands[at], own(item(Part::Operand, at)));
            if operand.policy == Policy::Given {
                let reg = &input.machine.regs[operand.place.index];
                self.destroy_units(reg.units.or(reg.rest), why)?;
            } else if operand.policy == Policy::Arg {
                let slot = self.cells.extent(input, operand.place, input.slot_size(operand))?;
                for index in 0..slot.len {
                    self.emit(
                        Kind::Copy,
                        self.declaration(slot, index),
                        self.cells.zero.first,
                        why,
                    );
                }
            }
        }
        Ok(())
    }

    /// Requires that on every path, the entry has declared all of `slot`.
    pub fn require_declared(&mut self, slot: Extent, site: Item) {
        for index in 0..slot.len {
            self.emit(
                Kind::Read,
                self.cells.zero.first,
                self.declaration(slot, index),
                own(site).because(Cause::Incoming),
            );
        }
    }

    /// The ghost that is zero if this cell of `slot` is declared.
    fn declaration(&self, slot: Extent, index: u32) -> u32 {
        self.declared.strict_add(self.cells.cell(slot, index).strict_sub(self.cells.memory.start))
    }
}
