//! The rules on `part`, `insert` and `undefined` outputs.

use super::operands::Context;
use super::{Checked, Problem, type_mismatch};
use crate::constraints::Route;
use crate::{Function, Policy};
use alloc::{format, vec::Vec};

/// Checks output `at`. `inputs` has the positions of the instruction's first inputs.
#[cold]
pub(super) fn check(cx: &Context<'_, impl Function>, at: usize, inputs: &[usize]) -> Checked {
    let (machine, policy) = (cx.machine, cx.operands[at].policy());
    let refuse = |cause: &str| Err(cx.error(Problem::Part, at, cause));
    let (whole, part, offset, inputs) = match (policy, inputs) {
        (Policy::Part(offset), &[whole, ..]) => (whole, at, offset, &inputs[..1]),
        (Policy::Insert(offset), &[whole, part, ..]) => (whole, part, offset, &inputs[..2]),
        (Policy::Part(_), _) => return refuse("a `part` output needs an input to be a part of"),
        (Policy::Insert(_), _) => return refuse("an `insert` output needs two inputs"),
        _ => (at, at, 0, &[][..]),
    };
    let involved = || inputs.iter().copied().chain([at]);
    if let Some(traced) = involved().find(|&it| machine.trace(cx.ty(it)).is_some()) {
        let cause = "is traced, so it takes no part in `part`, `insert` or `undefined`";
        return Err(cx.error(Problem::Part, traced, cause).about(cx.value(traced)));
    }
    if policy == Policy::Undefined {
        return Ok(());
    }
    if part != at && cx.ty(at) != cx.ty(whole) {
        let error = type_mismatch(machine, cx.ty(whole), "`insert`", cx.ty(at), cx.place(whole));
        return Err(error.about(cx.value(whole)).see(cx.place(at), "the `insert`"));
    }
    let [whole_size, size] = [whole, part].map(|it| u32::from(machine.type_size(cx.ty(it))));
    let [whole_name, name] = [whole, part].map(|it| machine.type_name(cx.ty(it)));
    if u32::from(offset) + size > whole_size {
        return refuse(&format!(
            "{size} bytes from byte {offset} on do not lie inside the {whole_size} of `{whole_name}`"
        ));
    }
    if !cx.is_reachable {
        return Ok(());
    }
    if let Some(stuck) = involved().find(|&it| !machine.is_movable(cx.class(it))) {
        let cause = "is immovable, so no move can take it apart or put it together";
        return Err(cx.error(Problem::Immovable, stuck, cause).about(cx.value(stuck)));
    }
    let types: Vec<_> = inputs.iter().map(|&it| cx.ty(it)).collect();
    if Route::find(machine, policy, cx.ty(at), &types).is_some() {
        return Ok(());
    }
    let (verb, preposition) = if part == at { ("take", "from") } else { ("put", "at") };
    let order = if machine.byte_order().is_none() { "its `byte_order`, and " } else { "" };
    refuse(&format!(
        "no declared moves can {verb} a `{name}` {preposition} byte {offset} of a `{whole_name}`: \
         give the machine {order}`widths` that fit the types and the offset, or use an instruction"
    ))
}
