//! The outputs that the source alone computes: copies, parts, inserts and undefined values.

use super::Model;
use crate::kernel::cells::Extent;
use crate::kernel::fault::{Fault, Part, Verdict, item};
use crate::kernel::input::{Input, Inst, Operand, Policy};
use crate::kernel::program::{Kind, Why, own};

impl Model {
    /// All of them read their inputs before any is assigned.
    #[inline(never)]
    pub fn renamings(&mut self, input: &Input, inst: &Inst) -> Verdict {
        let mut staged = 0u32;
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is_renaming() && operand.policy != Policy::Undefined {
                staged = self.stage_renaming(
                    input,
                    inst,
                    operand,
                    staged,
                    own(item(Part::Operand, at)),
                )?;
            }
        }
        staged = 0;
        for (at, &operand) in input.operands.each(inst.operands.start, inst.operands.end) {
            if operand.is_renaming() {
                let (value, why) = (self.values[operand.subject], own(item(Part::Operand, at)));
                if operand.policy == Policy::Undefined {
                    self.fill(Kind::Undefine, value, why);
                } else {
                    let end = staged.strict_add(value.len);
                    self.copy(value, self.staging.slice(staged, end), why);
                    staged = end;
                }
            }
        }
        Ok(())
    }

    fn stage_renaming(
        &mut self,
        input: &Input,
        inst: &Inst,
        output: Operand,
        staged: u32,
        why: Why,
    ) -> Result<u32, Fault> {
        if output.policy == Policy::Same {
            return self.stage(staged, self.input_value(input, inst, output.number as u32), why);
        }
        let (whole, offset) =
            (self.input_value(input, inst, 0), self.cells.of_size(output.number as u32)?);
        if output.policy == Policy::Part {
            return self.stage(
                staged,
                whole.slice(offset, offset.strict_add(self.values[output.subject].len)),
                why,
            );
        }
        let part = self.input_value(input, inst, 1);
        let below = self.stage(staged, whole.slice(0, offset), why)?;
        let through = self.stage(below, part, why)?;
        self.stage(through, whole.slice(offset.strict_add(part.len), whole.len), why)
    }

    fn input_value(&self, input: &Input, inst: &Inst, named: u32) -> Extent {
        self.values[input.operands[input.input(inst, named)].subject]
    }
}
