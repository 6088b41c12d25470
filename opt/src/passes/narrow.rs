//! Doing 64-bit operations in 32 bits, where the high half does not matter.
//!
//! Such operations and phis form webs. A web is narrowed as a whole, if that takes fewer conversions
//! at its borders than it saves. A member that has other uses becomes the `zext32` of its new self.

use super::{Change, Demands};
use crate::cfg::Cfg;
use crate::code::{Code, InstId, PerValue};
use crate::fit::Fit;
use crate::flags::Flags;
use crate::inst::{Arg, Inst, Node};
use crate::rules::{Section, table};
use regproof_lir::isa::{Kind, Op};
use regproof_lir::{Type, Value};
use std::collections::HashSet;

const LOW_HALF: u64 = u32::MAX as u64;

/// Returns the values that were narrowed.
pub fn run(code: &mut Code<'_>, demands: &Demands) -> Vec<Value> {
    let Some(ty) = code.target.type_of(Kind::I32) else { return Vec::new() };
    let cfg = Cfg::new(code);
    let mut webs = Webs::new(code, &cfg, demands, ty);
    let members: Vec<Value> = code.values().filter(|&value| webs.pays(value)).collect();
    if members.is_empty() {
        return members;
    }
    let mut halves = code.per_value(None);
    members.iter().for_each(|&member| halves[member] = Some(code.add_value(ty)));
    let mut it = Narrower { code, ty, halves, has_wide_use: webs.has_wide_use, done: Vec::new() };
    // The edges go first, while their targets still have the wide phis.
    it.code.blocks().for_each(|block| it.edges(block));
    it.code.blocks().for_each(|block| it.block(block));
    code.settle();
    members
}

/// `node` on the low halves of its 64-bit inputs.
fn narrowed(node: Node) -> Node {
    let half = |arg: Arg| match arg.kind {
        Kind::I64 => Arg { kind: Kind::I32, bits: arg.bits.map(|it| it & Kind::I32.mask()), ..arg },
        _ => arg,
    };
    Node { kind: Some(Kind::I32), ..node.map(half) }
}

/// The value of type `ty` that `value` extends.
fn extended(code: &Code<'_>, value: Value, ty: Type) -> Option<Value> {
    let inst = &code[code.definition(value)?];
    let extends = matches!(inst.op, Some(Op::Sext32 | Op::Zext32));
    inst.uses().next().filter(|&input| extends && code.ty(input) == ty)
}

/// The output of a `trunc` that gives the type `ty`.
fn truncation(code: &Code<'_>, id: InstId, ty: Type) -> Option<Value> {
    let inst = Some(&code[id]).filter(|inst| inst.op == Some(Op::Trunc))?;
    inst.output().filter(|&output| code.ty(output) == ty)
}

#[derive(Clone, Copy, Default)]
struct Balance {
    added: u32,
    saved: u32,
    is_barred: bool,
}

struct Webs {
    /// For each member, another that is nearer to the one that stands for its web.
    links: PerValue<Option<Value>>,
    balances: PerValue<Balance>,
    has_wide_use: PerValue<bool>,
    /// The extensions that have been counted as saved.
    counted: HashSet<Value>,
}

impl Webs {
    fn new(code: &mut Code<'_>, cfg: &Cfg, demands: &Demands, ty: Type) -> Self {
        let mut webs = Self {
            links: members(code, cfg, demands, ty),
            balances: code.per_value(Balance::default()),
            has_wide_use: code.per_value(false),
            counted: HashSet::new(),
        };
        let phi_inputs = code.phi_inputs();
        for member in code.values() {
            let inst = code.definition(member).filter(|_| webs.links[member].is_some());
            let inputs = inst.into_iter().flat_map(|id| code[id].uses());
            inputs.chain(phi_inputs[member].iter().copied()).for_each(|it| webs.join(member, it));
        }
        let flags = Flags::new(code);
        for block in code.blocks() {
            let ends_in_flags = flags.may_be_live(code, block, code[block].insts.len() - 1);
            code[block].insts.iter().for_each(|&id| webs.weigh_inst(code, id, demands, ty));
            for (phi, input) in code.passed_by(block) {
                // An OSR entry must stay a bare jump, and nothing can follow a terminator.
                let is_late = code.definition(input) == Some(code.terminator(block));
                let has_room =
                    cfg.is_reachable(block) && !code[block].osr && !is_late && !ends_in_flags;
                match webs.links[phi] {
                    Some(_) => webs.weigh_input(code, phi, input, ty, has_room),
                    None => webs.weigh_wide_use(input, demands[phi] != 0),
                }
            }
        }
        // A phi with a wide use would be extended at the start of its block.
        for block in code.blocks().filter(|&block| flags.may_be_live(code, block, 0)) {
            for &phi in &code[block].phis {
                let has_wide_use = webs.has_wide_use[phi];
                webs.update(phi, |balance| balance.is_barred |= has_wide_use);
            }
        }
        webs
    }

    /// The member that stands for the web of `value`, if it is in one.
    fn find(&mut self, mut value: Value) -> Option<Value> {
        while self.links[value]? != value {
            self.links[value] = self.links[self.links[value]?];
            value = self.links[value]?;
        }
        Some(value)
    }

    fn join(&mut self, value: Value, other: Value) {
        if let Some((web, other)) = self.find(value).zip(self.find(other)) {
            self.links[web.max(other)] = Some(web.min(other));
        }
    }

    fn update(&mut self, member: Value, update: impl FnOnce(&mut Balance)) {
        if let Some(web) = self.find(member) {
            update(&mut self.balances[web]);
        }
    }

    fn weigh_inst(&mut self, code: &Code<'_>, id: InstId, demands: &Demands, ty: Type) {
        let (inst, member) = (&code[id], code[id].output().filter(|&it| self.links[it].is_some()));
        for input in inst.uses().filter(|&input| code.kind(input) == Some(Kind::I64)) {
            if let Some(member) = member {
                self.weigh_input(code, member, input, ty, true);
            } else if truncation(code, id, ty).is_some() {
                self.update(input, |balance| balance.saved += 1);
            } else {
                // An extension can take the narrow value itself, once `simplify` has run.
                use Op::{Sext8, Sext16, Sext32, Zext8, Zext16, Zext32};
                let extends =
                    matches!(inst.op, Some(Sext8 | Sext16 | Sext32 | Zext8 | Zext16 | Zext32));
                let is_dead = inst.is_pure() && inst.output().is_some_and(|it| demands[it] == 0);
                self.weigh_wide_use(input, !extends && !is_dead);
            }
        }
    }

    fn weigh_input(
        &mut self,
        code: &Code<'_>,
        member: Value,
        input: Value,
        ty: Type,
        has_room: bool,
    ) {
        if self.links[input].is_some() {
            return;
        }
        if extended(code, input, ty).is_some() {
            let is_new = self.counted.insert(input);
            return self.update(member, |balance| balance.saved += u32::from(is_new));
        }
        self.update(member, |balance| {
            balance.added += u32::from(code.constant(input).is_none());
            balance.is_barred |= !has_room;
        });
    }

    fn weigh_wide_use(&mut self, value: Value, costs: bool) {
        self.has_wide_use[value] = true;
        self.update(value, |balance| balance.added += u32::from(costs));
    }

    fn pays(&mut self, value: Value) -> bool {
        let balance = self.find(value).map(|web| self.balances[web]);
        balance.is_some_and(|it| !it.is_barred && it.added < it.saved)
    }
}

/// Links each value that could be narrowed to itself.
fn members(code: &mut Code<'_>, cfg: &Cfg, demands: &Demands, ty: Type) -> PerValue<Option<Value>> {
    let (mut links, mut fit) = (code.per_value(None), Fit::default());
    let is_low = |code: &Code<'_>, value: Value| {
        code.kind(value) == Some(Kind::I64) && (1..=LOW_HALF).contains(&demands[value])
    };
    if !code.values().any(|value| is_low(code, value)) {
        return links;
    }
    let sample = code.add_value(ty);
    links.0.push(None);
    for &block in &cfg.order {
        let phis = code[block].phis.iter().filter(|&&phi| is_low(code, phi));
        phis.for_each(|&phi| links[phi] = Some(phi));
        for at in 0..code[block].insts.len() {
            let id = code[block].insts[at];
            let output = code[id].output().filter(|&output| is_low(code, output));
            let Some((output, node)) = output.zip(code.node(id)) else { continue };
            let Some((rule, _)) = table().find(Section::Modular, &narrowed(node), 0, None) else {
                continue;
            };
            let node =
                node.map(
                    |it| if it.kind == Kind::I64 { Arg { value: Some(sample), ..it } } else { it },
                );
            if fit.allows(code, &Inst::of(&narrowed(node), Some(sample))) {
                links[output] = Some(output);
                code.note_rule(&rule.family);
            }
        }
    }
    links
}

struct Narrower<'c, 'a> {
    code: &'c mut Code<'a>,
    ty: Type,
    /// The new value of each member.
    halves: PerValue<Option<Value>>,
    has_wide_use: PerValue<bool>,
    done: Vec<InstId>,
}

impl<'a> Narrower<'_, 'a> {
    fn add(&mut self, inst: Inst<'a>) {
        self.done.push(self.code.add_inst(inst));
    }

    fn half_of(&self, value: Value) -> Option<Value> {
        self.halves.0.get(value.index()).copied().flatten()
    }

    /// The low half of `value`, which is made here if there is none.
    fn low_half(&mut self, value: Value) -> Value {
        self.half_of(value).or_else(|| extended(self.code, value, self.ty)).unwrap_or_else(|| {
            let half = self.code.add_value(self.ty);
            self.add(match self.code.constant(value) {
                Some(bits) => Inst::constant(half, Kind::I32, bits & Kind::I32.mask()),
                None => Inst::new(Op::Trunc, Some(half), [value]),
            });
            half
        })
    }

    fn widen(&mut self, member: Value, half: Value) {
        if self.has_wide_use[member] {
            self.add(Inst::new(Op::Zext32, Some(member), [half]));
        }
    }

    fn edges(&mut self, block: usize) {
        let mut edges = std::mem::take(&mut self.code[block].edges);
        for edge in &mut edges {
            for (at, input) in edge.passed.iter_mut().enumerate() {
                if self.half_of(self.code[edge.to].phis[at]).is_some() {
                    *input = self.low_half(*input);
                }
            }
        }
        let block = &mut self.code[block];
        let end = block.insts.len() - 1;
        block.insts.splice(end..end, self.done.drain(..));
        block.edges = edges;
    }

    fn block(&mut self, block: usize) {
        for at in 0..self.code[block].phis.len() {
            let phi = self.code[block].phis[at];
            if let Some(half) = self.half_of(phi) {
                self.code[block].phis[at] = half;
                self.widen(phi, half);
                self.code.note(Change::NarrowedPhi);
            }
        }
        std::mem::take(&mut self.code[block].insts).into_iter().for_each(|id| self.inst(id));
        self.code[block].insts = std::mem::take(&mut self.done);
    }

    fn inst(&mut self, id: InstId) {
        let (output, input) = (self.code[id].output(), self.code[id].uses().next());
        let source = input.and_then(|input| self.half_of(input));
        if let Some((output, source)) = truncation(self.code, id, self.ty).zip(source) {
            return self.code.replace(output, source);
        }
        let member = output.and_then(|output| Some((output, self.half_of(output)?)));
        let Some(((member, half), wide)) = member.zip(self.code.node(id)) else {
            return self.done.push(id);
        };
        let mut node = narrowed(wide);
        for (at, input) in wide.inputs().enumerate().filter(|(_, it)| it.kind == Kind::I64) {
            if let Some(value) = input.value.filter(|_| !node.takes_literal(at)) {
                let half = self.low_half(value);
                node.args[at] = self.code.arg(half);
            }
        }
        self.add(Inst::of(&node, Some(half)));
        self.widen(member, half);
        self.code.note(Change::Narrowed);
    }
}
