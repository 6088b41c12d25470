//! `tied K any`: an instruction that can change a spilled value in its slot.

use crate::algorithms::scan::strategy::Strategy;
use crate::algorithms::scan::walk::Scan;
use crate::code::Operands;
use crate::intervals::Lifetimes;
use regproof_lir::{Operand, Policy, Value};

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Returns the constraints of `operands` with a tied pair on the stack, if its input is in
    /// memory and dies here, and the strategy wants its output there too.
    #[cold]
    pub(super) fn tie_in_memory(
        &mut self,
        operands: Operands<'_>,
        read_late: &[Value],
    ) -> Option<Vec<Operand>> {
        let code = self.state.code;
        let (output, value) =
            operands.defs().find(|it| code.pins.memory_ties.contains_key(&it.1))?;
        let input = code.operands[output].tie.expand()?;
        let (read, lifetimes) = (code.operands[input].value, &self.state.lifetimes);
        let held = self.state.registers.values[read];
        let is_possible = held.reg.is_none()
            && !held.is_constant
            && !self.must_last(input, read, read_late)
            && lifetimes.is_exact(read)
            && lifetimes.is_exact(value);
        if !is_possible || !self.strategy.should_tie_in_memory(&self.state, value) {
            return None;
        }
        self.plan.slot_ties.push((read, value));
        let on_stack = |(id, constraint, _): (_, Operand, _)| {
            if id == input || id == output { constraint.with(Policy::Stack) } else { constraint }
        };
        Some(operands.iter().map(on_stack).collect())
    }
}
