//! Whether the machine can have a new instruction. It may lack a register that the opcode needs,
//! have too few, or keep two types of one kind in different classes.

use crate::code::Code;
use crate::inst::Inst;
use regproof_lir::isa::Op;
use regproof_lir::{FunctionBuilder, Policy, Role, Type, Value, validate};
use std::collections::HashMap;

/// The answers so far, by opcode and by the types of the output and the inputs.
#[derive(Default)]
pub struct Fit(HashMap<(Option<Op>, Vec<Type>), bool>);

impl Fit {
    pub fn allows(&mut self, code: &Code<'_>, inst: &Inst<'_>) -> bool {
        let types = inst.values(|role| !role.is_snapshot()).map(|value| code.ty(value)).collect();
        *self.0.entry((inst.op, types)).or_insert_with(|| is_valid_alone(code, inst))
    }
}

/// Validates a function that has `inst`, with a value of its own for each input.
fn is_valid_alone(code: &Code<'_>, inst: &Inst<'_>) -> bool {
    let machine = code.target.machine();
    let mut builder = FunctionBuilder::new(machine, "f");
    let (block, mut alone) = (builder.block(), inst.clone());
    alone.operands.retain(|operand| !operand.role().is_snapshot());
    for operand in &mut alone.operands {
        let value: Value = builder.value(code.ty(operand.value().expect("it has no temp yet")));
        *operand = operand.with_value(value);
        if operand.role() != Role::Output {
            builder.inst(block, "define").output(value).with(Policy::Any);
        }
    }
    let end = builder.block();
    builder.inst(end, "end");
    if alone.op == Some(Op::Cmp) || alone.op == Some(Op::Branch) {
        code.add_to(&mut builder, block, &alone).to(end).to(end);
    } else {
        code.add_to(&mut builder, block, &alone);
        builder.inst(block, "end");
    }
    builder.finish().is_ok_and(|body| validate(machine, &body).is_ok())
}
