//! Constant folding and algebraic rules.

use super::Change;
use crate::code::{Code, InstId};
use crate::inst::{Arg, Node, literal};
use crate::rewriter::{Fate, Rewriter, rewrite};
use crate::rules::{Section, table};
use regproof_lir::isa::Op;

pub fn run(code: &mut Code<'_>) {
    rewrite(code, |it, id, node| {
        fold(it, id, node)
            .or_else(|| put_constant_last(it, id, node))
            .or_else(|| it.apply(Section::Simplify, id, node, u128::MAX))
            .or_else(|| use_literal(it.code, id, node))
    });
}

fn fold(it: &mut Rewriter<'_, '_>, id: InstId, node: Node) -> Option<Fate> {
    // Two inputs may share a register because one is a copy of the other, so it gets no `const`.
    let node = Some(node.as_test().unwrap_or(node)).filter(|node| node.op != Op::Copy)?;
    let fate = it.become_leaf(id, Arg::constant(node.kind?, node.fold()?))?;
    it.code.note(Change::Folded);
    Some(fate)
}

/// The rules, and the opcodes' literals, have constants on the right.
fn put_constant_last(it: &mut Rewriter<'_, '_>, id: InstId, node: Node) -> Option<Fate> {
    let node = node.as_test().unwrap_or(node);
    if node.args[0]?.bits.is_none() || node.args[1]?.bits.is_some() {
        return None;
    }
    let (rule, swapped) = table().convert(Section::Commute, &node)?;
    let fate = it.become_node(id, swapped)?;
    it.code.note_rule(&rule.family);
    Some(fate)
}

/// The instruction keeps its other operands as they were written.
fn use_literal(code: &mut Code<'_>, id: InstId, node: Node) -> Option<Fate> {
    let mut inputs = node.inputs().enumerate();
    let (at, input) =
        inputs.find(|&(at, input)| input.value.is_some() && node.takes_literal(at))?;
    let inst = &mut code[id];
    // Only one input can be a literal, so those before it are values, or else a function's name.
    let mut positions = (0..inst.operands.len()).filter(|&it| inst.operands[it].role().is_input());
    let operand = positions.nth(at)?;
    inst.operands.remove(operand);
    let names = inst.literals.iter().filter(|name| name.0 <= at).count();
    inst.literals.insert(names, (at + names, literal(input.kind, input.bits?), None));
    code.note(Change::Literal);
    Some(Fate::Changed)
}
