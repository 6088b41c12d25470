//! Every read that keeps a value alive, for the rules that depend on where values are live.

use super::Checked;
use super::values::Values;
use crate::graph::dominance::Dominance;
use crate::{Block, Function, Inst, Role, Value};

/// A function whose values are all defined once, before their uses.
pub(super) struct Reads<'a, F> {
    pub function: &'a F,
    pub dominance: &'a Dominance,
    pub values: &'a Values,
}

impl<F> Clone for Reads<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Reads<'_, F> {}

impl<F: Function> Reads<'_, F> {
    /// Visits each read in reachable code, with its block and, unless it is a phi's input, its
    /// instruction. A read of a copy is one of its source, and that of a derived pointer is also
    /// one of its base.
    pub fn try_for_each(
        self,
        mut visit: impl FnMut(Value, Block, Option<Inst>) -> Checked,
    ) -> Checked {
        let Self { function, dominance, values } = self;
        let mut read = |value, block, inst| {
            let source = values.source(value);
            let base = function.base(source).map(|base| values.source(base));
            [source].into_iter().chain(base).try_for_each(|value| visit(value, block, inst))
        };
        for (block, _) in dominance.reachable() {
            for inst in function.insts(block).iter() {
                let operands = function.operands(inst);
                let operands =
                    operands.filter(|it| !it.role().is_output() && it.role() != Role::Temp);
                operands
                    .filter_map(|it| it.value())
                    .try_for_each(|it| read(it, block, Some(inst)))?;
            }
            for edge in 0..function.successors(block).count() {
                function.phi_inputs(block, edge).try_for_each(|it| read(it, block, None))?;
            }
        }
        Ok(())
    }
}
