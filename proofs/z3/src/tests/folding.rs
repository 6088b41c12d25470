//! The constants that the passes fold, against the opcodes' formulas, at edge values.

use super::forms::{NOT_INLINE, forms};
use super::{Random, units};
use crate::bits::{Bits, number};
use crate::meaning::{self, size_of, visible};
use regproof_lir::isa::{self, Input, Instruction, Kind, Op, Target};
use regproof_lir::{Function, Inst};
use regproof_opt::{Options, Pass, optimize};
use z3::ast::{Ast, BV};

/// What `pass` folds `inst` to for these inputs, if it does.
fn folded(pass: Pass, inst: &Instruction, inputs: &[u128]) -> Option<u128> {
    let (mut lines, mut written) = (String::new(), Vec::new());
    for (at, (input, bits)) in inst.inputs.iter().zip(inputs).enumerate() {
        let (kind, width) = (input.kind(), 8 * input.kind().size());
        lines += &match kind.is_float() {
            true => format!("v1{at}:i{width} = const {bits}\nv{at}:{kind} = float{width} v1{at}\n"),
            false => format!("v{at}:{kind} = const {bits}\n"),
        };
        written.push(if let Input::Literal(_, n) = input {
            n.to_string()
        } else {
            format!("v{at}")
        });
    }
    let cond = if inst.op == Op::Set { format!(".{}", inst.cond.name()) } else { String::new() };
    let (kind, name, written) = (inst.outputs[0].kind, inst.op.spec().name, written.join(", "));
    let source = format!(
        "function f for x64 {{\nb0:\n{lines}v9:{kind} = {name}{cond} {written}\nreturn v9\n}}"
    );
    let unit = &units(&source)[0];
    let body = optimize(&unit.machine, &unit.body, &Options::new().passes(&[pass])).unwrap();
    let decode =
        |at| isa::decode(&Target::new(&unit.machine), &body, Inst::new(at as u32)).unwrap();
    let insts: Vec<Instruction> = (0..body.num_insts()).map(decode).collect();
    let result = insts.last()?.values().next()?.value;
    let defines = |it: &&Instruction| it.op == Op::Const && it.outputs[0].value == result;
    insts.iter().find(defines).map(|it| it.constant)
}

/// Folds `inst` at edge values, and compares that with the formula for `meant`.
fn folds_as(inst: &Instruction, meant: &Instruction, random: &mut Random) -> Result<(), String> {
    const TRIALS: usize = 6;
    for pass in [Pass::Gvn, Pass::Simplify].repeat(TRIALS) {
        let bits = |input: &Input| match *input {
            Input::Literal(kind, number) => number as u128 & kind.mask(),
            Input::Value(term) => random.edge(term.kind),
        };
        let inputs: Vec<u128> = inst.inputs.iter().map(bits).collect();
        let sizes = inst.inputs.iter().map(|input| size_of(input.kind()));
        let terms: Vec<BV> =
            inputs.iter().zip(sizes).map(|(&bits, size)| number(bits, size)).collect();
        let output = visible(inst.outputs[0].kind, &meaning::output(meant, &terms).unwrap());
        let traps = meaning::traps(meant, &terms);
        let goes_on = traps.iter().all(|(_, when)| when.simplify().as_bool() == Some(false));
        let (found, expected) =
            (folded(pass, inst, &inputs), output.constant().filter(|_| goes_on));
        if found != expected {
            return Err(format!("{:?} of {inputs:x?} is {expected:x?}, not {found:x?}", inst.op));
        }
    }
    Ok(())
}

#[test]
fn constants_fold_to_what_the_formulas_give() {
    let mut random = Random::new(4);
    let computes =
        |op: &&Op| !NOT_INLINE.contains(op) && !matches!(op, Op::Const | Op::Load | Op::Load8);
    for form in Op::ALL.iter().filter(computes).flat_map(|&op| forms(op)) {
        let inst = &form.inst;
        let mut kinds =
            inst.inputs.iter().map(Input::kind).chain(inst.outputs.iter().map(|it| it.kind));
        let is_plain = !form.has_literal() || matches!(inst.op, Op::Lane | Op::Shuffle);
        if is_plain && !inst.outputs.is_empty() && !kinds.any(Kind::is_traced) {
            folds_as(inst, inst, &mut random).unwrap();
        }
    }
    let (shift, signed) = (&forms(Op::Shr)[0].inst, &forms(Op::Sar)[0].inst);
    assert!((0..4).any(|_| folds_as(shift, signed, &mut random).is_err()));
}
