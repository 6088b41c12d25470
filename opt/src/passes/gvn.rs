//! Value numbering over the dominator tree.
//!
//! One walk folds constants and branches as it goes, and passes over the blocks that this cuts off,
//! so a chain of decisions through phis takes no second walk. It cannot know what a loop's back
//! edges carry. [`phis::simplify`] looks at those between the walks.

use super::{Change, phis};
use crate::cfg::Cfg;
use crate::code::{Code, InstId};
use crate::inst::{Arg, Inst, Node};
use crate::rules::{Section, table};
use regproof_lir::isa::{Guard, Op};
use regproof_lir::{Type, Value};
use std::collections::HashMap;

/// Loops can be chained so that each walk settles only one, so the walks are bounded.
const MOST_WALKS: usize = 8;

pub fn run(code: &mut Code<'_>) {
    let mut has_cut = false;
    for number in 0..MOST_WALKS {
        let cfg = Cfg::new(code);
        let is_simpler = phis::simplify(code, &cfg);
        if number > 0 {
            if !is_simpler && !has_cut {
                break;
            }
            code.note(Change::Rerun);
        }
        has_cut = walk(code, &cfg);
    }
    remove_unreachable(code);
}

/// Returns whether an edge was taken away.
fn walk(code: &mut Code<'_>, cfg: &Cfg) -> bool {
    let (mut has_later_edge, mut is_live) = (code.per_block(false), code.per_block(false));
    for &from in &cfg.order {
        is_live[from] |= from == 0 || code[from].osr;
        for edge in code[from].edges.iter().filter(|edge| !cfg.precedes(from, edge.to)) {
            has_later_edge[edge.to] = true;
            // The edge enters a loop from the side, and may be the only way in.
            is_live[edge.to] |= !cfg.dominates(edge.to, from);
        }
    }
    let (mut incoming, mut has_cut) = (code.per_block(Vec::new()), false);
    let mut numbering = Numbering { cfg, leaders: HashMap::new() };
    for &block in &cfg.order {
        is_live[block] &= cfg.parents[block].is_none_or(|parent| is_live[parent]);
        if !is_live[block] {
            continue;
        }
        if !has_later_edge[block] {
            phis::merge(code, block, &incoming[block]);
        }
        let mut insts = std::mem::take(&mut code[block].insts);
        insts.retain(|&id| numbering.keeps(code, block, id));
        code[block].insts = insts;
        code.resolve_edges(block);
        has_cut |= fold_branch(code, block);
        for (at, edge) in code[block].edges.iter().enumerate() {
            is_live[edge.to] = true;
            incoming[edge.to].push((block, at));
        }
    }
    code.settle();
    has_cut
}

struct Numbering<'c> {
    cfg: &'c Cfg,
    /// The block and the output of the latest instruction that was kept, for each operation and
    /// type. In the order of the walk, one that has ceased to dominate never does again.
    leaders: HashMap<(Node, Option<Type>), (usize, Option<Value>)>,
}

impl Numbering<'_> {
    fn keeps(&mut self, code: &mut Code<'_>, block: usize, id: InstId) -> bool {
        code.resolve_inst(id);
        let Some(mut node) = code.node(id).filter(|_| code[id].is_repeatable()) else {
            return true;
        };
        let output = code[id].output();
        let source = node.args[0].and_then(|arg| arg.value).filter(|_| node.op == Op::Copy);
        if let Some((output, source)) = output.zip(source) {
            code.replace(output, source);
            code.note(Change::Copy);
            return false;
        }
        match (node.as_test().unwrap_or(node).fold(), output.zip(node.kind)) {
            (Some(bits), Some((output, kind))) if !kind.is_traced() => {
                code[id] = Inst::constant(output, kind, bits);
                code.note(Change::Folded);
                node = code.node(id).expect("a constant has a node");
            }
            (Some(1), None) => {
                code.note(Change::Folded);
                return false;
            }
            _ => {}
        }
        let key = (canonical(node), output.map(|output| code.ty(output)));
        let leader = self.leaders.entry(key).or_insert((usize::MAX, None));
        if leader.0 == usize::MAX || !self.cfg.dominates(leader.0, block) {
            *leader = (block, output);
            return true;
        }
        output.into_iter().zip(leader.1).for_each(|(old, new)| code.replace(old, new));
        let is_guard = node.op.spec().guard != Guard::No;
        code.note(if is_guard { Change::RedundantGuard } else { Change::Redundant });
        false
    }
}

/// One form for all the ways to write `node`.
fn canonical(node: Node) -> Node {
    let plain = node.as_test().unwrap_or(node).map(Arg::canonical);
    let swapped = table().convert(Section::Commute, &plain).map(|(_, swapped)| swapped);
    let ordered = swapped.filter(|swapped| swapped.args < plain.args).unwrap_or(plain);
    Node { op: node.op, ..ordered }
}

/// Turns a terminator that can go only one way into a jump.
fn fold_branch(code: &mut Code<'_>, block: usize) -> bool {
    let (id, edges) = (code.terminator(block), &code[block].edges);
    let chooses = |node: &Node| matches!(node.op, Op::Cmp | Op::Branch | Op::Switch);
    let Some(node) = code.node(id).filter(chooses) else { return false };
    let taken = match node.as_test() {
        Some(test) => test.fold().map(|holds| usize::from(holds == 0)),
        None => {
            node.args[0].and_then(|it| it.bits).map(|it| it.min(edges.len() as u128 - 1) as usize)
        }
    };
    let is_futile = || edges.iter().all(|edge| *edge == edges[0]);
    let Some(taken) = taken.or_else(|| is_futile().then_some(0)) else { return false };
    code[block].edges = vec![code[block].edges.swap_remove(taken)];
    code[id] = Inst::new(Op::Jump, None, []);
    code.note(Change::Branch);
    true
}

/// The unreachable blocks use each other's values freely, so they all go or all stay. They stay
/// for an opaque instruction, and for the last `return`, which gives the function its result type.
fn remove_unreachable(code: &mut Code<'_>) {
    let cfg = Cfg::new(code);
    let (kept, lost): (Vec<_>, Vec<_>) = code.blocks().partition(|&block| cfg.is_reachable(block));
    let has = |blocks: &[usize], op: Option<Op>| {
        blocks.iter().flat_map(|&block| &code[block].insts).any(|&id| code[id].op == op)
    };
    if has(&lost, None) || has(&lost, Some(Op::Return)) && !has(&kept, Some(Op::Return)) {
        return;
    }
    lost.iter().for_each(|_| code.note(Change::Unreachable));
    code.arrange(&kept);
}
