//! Debug labels on values that a pass changes in bits which the function does not need. A debugger
//! would show those bits, so the labels go.

use crate::code::{Code, PerValue};
use regproof_lir::Value;

/// The values that are computed from each value, before a pass changes that.
pub struct Flows(PerValue<Vec<Value>>, Vec<Option<Value>>);

impl Flows {
    /// `None` if there is no label to lose.
    pub fn new(code: &Code<'_>) -> Option<Self> {
        code.labels.iter().flatten().next()?;
        let mut takers = code.per_value(Vec::new());
        for inst in code.insts().map(|id| &code[id]).filter(|inst| inst.is_free()) {
            let output = inst.output();
            inst.uses().for_each(|input| takers[input].extend(output));
        }
        let passed = code.blocks().flat_map(|from| code.passed_by(from));
        passed.for_each(|(phi, input)| takers[input].push(phi));
        Some(Self(takers, code.labels.clone()))
    }

    /// Drops the labels that were on `changed`, and on what came from those, as far as `may_differ`.
    pub fn forget(
        self,
        code: &mut Code<'_>,
        mut changed: Vec<Value>,
        may_differ: impl Fn(Value) -> bool,
    ) {
        let (Self(takers, labels), mut differs) = (self, code.per_value(false));
        while let Some(value) = changed.pop() {
            if may_differ(value) && !std::mem::replace(&mut differs[value], true) {
                changed.extend(&takers[value]);
            }
        }
        for (label, old) in code.labels.iter_mut().zip(labels) {
            label.take_if(|_| old.is_some_and(|old| differs[old]));
        }
    }
}
