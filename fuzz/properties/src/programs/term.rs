//! Writing an executable instruction in one line.

use Term::{Number, Of};
use regproof_fuzz::draft::{Code, DraftInst};
use regproof_lir::isa::Op;
use regproof_lir::{Literal, Location, Operand, Value};

/// An input.
#[derive(Clone, Copy)]
pub(super) enum Term {
    Of(Value),
    Number(i128),
}

pub(super) fn build(op: Op, outputs: &[Value], inputs: &[Term]) -> DraftInst {
    let mut inst = DraftInst::new("", outputs.iter().copied().map(Operand::output));
    inst.code = Code::Executable(op, None);
    for &input in inputs {
        match input {
            Of(value) => inst.operands.push((Operand::input(value), Location::None)),
            Number(n) => inst.literals.push((inst.operands.len() - outputs.len(), Literal::Int(n))),
        }
    }
    inst
}
