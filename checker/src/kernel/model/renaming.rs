//! The outputs that the source alone computes: copies, parts, inserts and undefined values.

use super::Model;
use crate::kernel::cells::Extent;
use crate::kernel::fault::{Part, Verdict, item};
use crate::kernel::input::{Input, Inst, OUTPUTS, Operand, Policy};
use crate::kernel::program::{Kind, Why, own};

impl Model {
    /// Stages their bits, since all of them read their inputs before any output is assigned.
    #[inline(never)]
    pub fn renamings(&mut self, input: &Input, inst: &Inst) -> Verdict {
        let mut staged = 0u32;
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is(OUTPUTS) {
                let len = self.values[operand.subject].len;
                if operand.is_renaming() {
                    let ghosts = self.staging(staged, len)?;
                    self.renaming(input, inst, operand, ghosts, own(item(Part::Operand, at)))?;
                }
                staged = staged.strict_add(len);
            }
        }
        Ok(())
    }

    fn renaming(
        &mut self,
        input: &Input,
        inst: &Inst,
        output: Operand,
        ghosts: Extent,
        why: Why,
    ) -> Verdict {
        let number = output.number as u32;
        if output.policy == Policy::Undefined {
            self.fill(Kind::Undefine, ghosts, why);
        } else if output.policy == Policy::Same {
            self.copy(ghosts, self.input_value(input, inst, number), why);
        } else if output.policy == Policy::Part {
            let (whole, offset) = (self.input_value(input, inst, 0), self.cells.of_size(number)?);
            self.copy(ghosts, whole.slice(offset, offset.strict_add(ghosts.len)), why);
        } else {
            self.copy(ghosts, self.input_value(input, inst, 0), why);
            let upper = ghosts.slice(self.cells.of_size(number)?, ghosts.len);
            self.copy(upper, self.input_value(input, inst, 1), why);
        }
        Ok(())
    }

    fn input_value(&self, input: &Input, inst: &Inst, named: u32) -> Extent {
        self.values[input.operands[input.input(inst, named)].subject]
    }
}
