//! The rules on what an instruction says of itself: `constant`, and its attributes.

use super::operands::Context;
use super::{Checked, InvalidFunction, Problem};
use crate::{Attributes, Function, Operand, Place, Policy, Role, Safepoint};

pub(super) fn constant(cx: &Context<'_, impl Function>) -> Checked {
    let cause = match cx.operands {
        [only] if *only != Operand::output(cx.value(0)) => {
            "a `constant` has one plain `reg` output"
        }
        [_] if cx.machine.trace(cx.ty(0)).is_some() => "a `constant` cannot be of a traced type",
        [_] if cx.is_terminator() => "a `constant` cannot end its block",
        [_] if cx.function.safepoint(cx.inst) != Safepoint::No => "a `constant` is no safepoint",
        [_] => return Ok(()),
        _ => "a `constant` has one output and no other operand",
    };
    Err(InvalidFunction::new(Problem::Constant, Place::Inst(cx.inst), cause))
}

#[cold]
pub(super) fn check(cx: &Context<'_, impl Function>) -> Checked {
    let function = cx.function;
    let has = |attribute| function.attributes(cx.inst).contains(attribute);
    let (is_pure, is_constant) = (has(Attributes::PURE), function.is_constant(cx.inst));
    let returns_twice = has(Attributes::RETURNS_TWICE);
    let leaves = cx.is_terminator() && function.successors(cx.block).next().is_none();
    let rules = [
        (has(Attributes::ZERO) && !is_constant, "only a `constant` can be `zero`"),
        (has(Attributes::NO_RETURN) && !leaves, "a `no_return` instruction leaves the function"),
        (returns_twice && has(Attributes::NO_CALL), "a `no_call` instruction cannot return twice"),
        (returns_twice && is_constant, "a `constant` cannot return twice"),
        (
            returns_twice && (0..cx.operands.len()).any(|at| cx.is_argument(at)),
            "an instruction that names arguments or `given` outputs cannot return twice",
        ),
        (is_pure && returns_twice, "a `pure` instruction cannot return twice"),
        (is_pure && is_constant, "an instruction is `pure` or `constant`, and not both"),
        (is_pure && cx.is_terminator(), "a `pure` instruction cannot end its block"),
        (
            is_pure && function.safepoint(cx.inst) != Safepoint::No,
            "a `pure` instruction is no safepoint",
        ),
        (
            is_pure && !cx.operands.iter().any(|operand| operand.role().is_output()),
            "a `pure` instruction has an output",
        ),
    ];
    if let Some((_, cause)) = rules.into_iter().find(|&(is_broken, _)| is_broken) {
        return Err(InvalidFunction::new(Problem::Attribute, Place::Inst(cx.inst), cause));
    }
    if is_pure { (0..cx.operands.len()).try_for_each(|at| pure_operand(cx, at)) } else { Ok(()) }
}

fn pure_operand(cx: &Context<'_, impl Function>, at: usize) -> Checked {
    let (role, policy) = (cx.operands[at].role(), cx.operands[at].policy());
    let cause = if !role.is_output() && role != Role::Input {
        "a `pure` instruction has no temp, `late` input or snapshot"
    } else if policy.is_nowhere()
        || matches!(policy, Policy::Arg(_) | Policy::Out(_) | Policy::Given(_))
    {
        "each operand of a `pure` instruction is in a register that it chooses, or a spill slot"
    } else if cx.machine.trace(cx.ty(at)).is_some() {
        "a `pure` instruction has no traced operand, since the collector changes their bits"
    } else {
        return Ok(());
    };
    Err(cx.error(Problem::Attribute, at, cause))
}
