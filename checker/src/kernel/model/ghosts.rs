//! The cells that follow those of registers and memory: of values, and then the ghosts.

use super::Model;
use crate::ErrorKind;
use crate::kernel::Definitions;
use crate::kernel::cells::{Extent, LISTED, row};
use crate::kernel::fault::{FUNCTION, Fault, Verdict, certified, require};
use crate::kernel::input::{INPUT, Input, NONE, Span};
use crate::kernel::mask::EMPTY;

impl Model {
    pub fn add_cells(&mut self, input: &Input, known: &Definitions) -> Verdict {
        let (memory, prologue) = (self.cells.memory, &input.prologue);
        self.program.storage_end = memory.end;
        self.owed = if prologue.has_saved {
            input.units(input.machine.saved).minus(input.units(prologue.saved))
        } else {
            EMPTY
        };
        certified(!self.cells.reached.minus(self.cells.tracked).meets(self.owed))?;
        self.scratch = input.units(input.machine.scratch);
        self.has_scratch = self.scratch.meets(self.cells.tracked);
        self.add_values(input)?;
        self.add_pure_inputs(input, known)?;
        let is_owed = self.owed.meets(self.cells.tracked);
        self.callers = self.cells.add(if is_owed { memory.start as u64 } else { 0 })?.first;
        self.declared = self.cells.add(memory.len() as u64)?.first;
        let snapshots =
            self.cells.add((known.twice.len() as u64).strict_mul(memory.len() as u64))?;
        self.program.snapshots = Span { start: snapshots.first, end: self.cells.count };
        Ok(())
    }

    fn add_values(&mut self, input: &Input) -> Verdict {
        self.values.reset(input.values.len(), row(0, 0));
        for value in 0..input.values.len() {
            self.values[value] =
                self.cells.add(self.cells.of_size(input.values[value].ty.size)? as u64)?;
        }
        Ok(())
    }

    /// Gives ghosts to the inputs of each instruction that is remade.
    fn add_pure_inputs(&mut self, input: &Input, known: &Definitions) -> Verdict {
        self.pure_inputs.reset(if input.remakes.len() == 0 { 0 } else { input.values.len() }, NONE);
        for value in 0..self.pure_inputs.len() {
            if known.values[value].is_remade {
                let operands = input.insts[known.values[value].definer].operands;
                let mut len = 0u32;
                for (_, &operand) in input.operands.each(operands.start, operands.end) {
                    if operand.role == INPUT {
                        len = len.strict_add(self.values[operand.subject].len);
                    }
                }
                self.pure_inputs[value] = self.cells.add(len as u64)?.first;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn is_remade(&self, value: u32) -> bool {
        self.pure_inputs.has(value) && self.pure_inputs[value] != NONE
    }

    /// `len` ghosts after the first `staged`, to hold bits that are on their way to a place or a value.
    #[inline]
    pub fn staging(&mut self, staged: u32, len: u32) -> Result<Extent, Fault> {
        let ghosts = row(self.cells.count.strict_add(staged), len);
        let end = ghosts.at(len);
        require(end < LISTED, ErrorKind::TooLarge, FUNCTION)?;
        // These are the last cells, so there is room to grow.
        for _ in self.last_writes.len()..end {
            self.program.first_writes.push(NONE);
            self.last_writes.push(NONE);
        }
        Ok(ghosts)
    }
}
