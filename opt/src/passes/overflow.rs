//! Dropping overflow guards whose output is only used truncated.
//!
//! A resume function that is promised to be exact goes on with an integer that the guard's type
//! cannot hold. A wrapping operation gives the low bits of that integer. The two runs do the same
//! unless some use needs more than those bits, which this works out backward from the uses. A guard
//! that stays needs all of its operands, and one that goes takes its snapshot with it.

use super::labels::Flows;
use crate::code::{Code, InstId};
use crate::inst::{Inst, Node};
use crate::rules::{Rule, Section, table};
use regproof_lir::isa::Op;
use regproof_lir::{Role, Value};

pub fn run(code: &mut Code<'_>, resumes_exactly: &dyn Fn(&str) -> bool) {
    let unguarded = |code: &Code<'_>, id: InstId| -> Option<(&'static Rule, Node)> {
        let result = table().convert(Section::Unguard, &code.node(id)?)?;
        resumes_exactly(code[id].function()?).then_some(result)
    };
    let insts: Vec<InstId> = code.insts().collect();
    if insts.iter().all(|&id| unguarded(code, id).is_none()) {
        return;
    }
    // What must be exact if each value must, and what must be in any case.
    let (mut sources, mut pending) = (code.phi_inputs(), Vec::new());
    for &id in &insts {
        match code[id].output().filter(|_| unguarded(code, id).is_some()) {
            Some(output) => sources[output].extend(code[id].uses()),
            None => sort_uses(code, id, &mut sources.0, &mut pending),
        }
    }
    let mut is_exact = code.per_value(false);
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_exact[value], true) {
            pending.extend(&sources[value]);
        }
    }
    let (flows, mut changed) = (Flows::new(code), Vec::new());
    for id in insts {
        let output = code[id].output().filter(|&output| !is_exact[output]);
        if let Some((output, (rule, node))) = output.zip(unguarded(code, id)) {
            code[id] = Inst::of(&node, Some(output));
            code.note_rule(&rule.family);
            changed.push(output);
        }
    }
    if let Some(flows) = flows {
        flows.forget(code, changed, |value| !is_exact[value] && !sources[value].is_empty());
    }
}

/// An input is truncated, or needed as exactly as the output is, or needed exactly.
fn sort_uses(code: &mut Code<'_>, id: InstId, sources: &mut [Vec<Value>], exact: &mut Vec<Value>) {
    let Some(node) = code.node(id) else { return exact.extend(code[id].uses()) };
    exact.extend(code[id].values(Role::is_snapshot));
    let is_modular =
        node.op == Op::Copy || table().find(Section::Modular, &node, 0, None).is_some();
    for (at, input) in node.inputs().enumerate().filter_map(|(at, it)| Some((at, it.value?))) {
        let is_carried = is_modular && node.op.spec().inputs[at].kinds.is_none();
        match (table().find(Section::Truncate, &node, 0, Some(at)), code[id].output()) {
            (Some((rule, _)), _) => code.note_rule(&rule.family),
            (None, Some(output)) if is_carried => sources[output.index()].push(input),
            _ => exact.push(input),
        }
    }
}
