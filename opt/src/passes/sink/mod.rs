//! Sinking: pure work moves into the exits that alone need it, with a copy for each.
//!
//! A `guard` has no block for its exit. It gets one when there is work to put there: a `cmp` makes
//! its test, and the guard itself moves to a cold block, where it always fails.

mod plan;

use super::Change;
use crate::cfg::Cfg;
use crate::code::{Block, Code, Edge, InstId};
use crate::inst::Inst;
use plan::{Exits, Site};
use regproof_lir::isa::Op;
use regproof_lir::{Literal, Value};
use std::collections::HashMap;

pub fn run(code: &mut Code<'_>) {
    let cfg = Cfg::new(code);
    let exits = Exits::find(code, &cfg);
    let sunk = plan::choose(code, &cfg, &exits);
    if sunk.is_empty() {
        return;
    }
    // The work for each exit, and the names that the copies have there.
    let (mut work, mut names) = (vec![Vec::new(); exits.all.len()], HashMap::new());
    let mut is_sunk = code.per_value(false);
    for (id, output, targets) in sunk {
        is_sunk[output] = true;
        work[targets[0]].push(id);
        code.note(Change::Sunk);
        for &exit in &targets[1..] {
            let (mut copy, name) = (code[id].clone(), code.add_value(code.ty(output)));
            let operands = copy.operands.iter_mut().filter(|it| it.role().is_output());
            operands.for_each(|operand| *operand = operand.with_value(name));
            names.insert((exit, output), name);
            work[exit].push(code.add_inst(copy));
            code.note(Change::Duplicated);
        }
    }
    let name = |exit: usize, value: Value| names.get(&(exit, value)).copied().unwrap_or(value);
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut code[block].insts);
        insts.retain(|&id| code[id].output().is_none_or(|output| !is_sunk[output]));
        if let Some(exit) = exits.of_block[block] {
            if exits.all[exit].site == Site::Block(block) {
                insts.splice(..0, std::mem::take(&mut work[exit]));
            }
            insts.iter().for_each(|&id| code[id].map_uses(|value| name(exit, value)));
            let passed = code[block].edges.iter_mut().flat_map(|edge| &mut edge.passed);
            passed.for_each(|value| *value = name(exit, *value));
        }
        code[block].insts = insts;
    }
    let mut guards = HashMap::new();
    for (exit, mut insts) in work.into_iter().enumerate().filter(|(_, insts)| !insts.is_empty()) {
        if let Site::Guard(guard) = exits.all[exit].site {
            insts.push(guard);
            insts.iter().for_each(|&id| code[id].map_uses(|value| name(exit, value)));
            guards.insert(guard, insts);
        }
    }
    split_at_guards(code, guards);
}

/// Ends a block at each of `guards`, and gives it a cold block of the instructions that it maps to.
fn split_at_guards(code: &mut Code<'_>, mut guards: HashMap<InstId, Vec<InstId>>) {
    let (mut order, mut cold) = (Vec::new(), Vec::new());
    for mut block in code.blocks() {
        let (insts, edges) =
            (std::mem::take(&mut code[block].insts), std::mem::take(&mut code[block].edges));
        order.push(block);
        for id in insts {
            let Some(mut insts) = guards.remove(&id) else {
                code[block].insts.push(id);
                continue;
            };
            insts.push(code.add_inst(Inst::new(Op::Trap, None, [])));
            let exit = code.add_block(Block { cold: true, insts, ..Block::default() });
            let rest =
                code.add_block(Block { frequency: code[block].frequency, ..Block::default() });
            let test = code.add_inst(test_of(&code[id]));
            code[block].insts.push(test);
            code[block].edges = [rest, exit].map(|to| Edge { to, passed: Vec::new() }).into();
            code.note(Change::SplitGuard);
            order.push(rest);
            cold.push(exit);
            block = rest;
        }
        code[block].edges = edges;
    }
    order.extend(cold);
    code.arrange(&order);
}

/// The `cmp` that holds when `guard` passes.
fn test_of<'a>(guard: &Inst<'a>) -> Inst<'a> {
    let mut test = Inst { origin: None, op: Some(Op::Cmp), ..guard.clone() };
    test.operands.retain(|operand| operand.role().is_input());
    test.literals.retain(|literal| literal.1 != Literal::Function);
    test.literals.iter_mut().for_each(|literal| literal.0 = 1);
    test
}
