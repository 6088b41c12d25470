//! Applying rules to the instructions of a function, from definitions to uses.

use crate::cfg::Cfg;
use crate::code::{Code, InstId, PerValue};
use crate::fit::Fit;
use crate::inst::{Arg, Inst, Node};
use crate::rules::{Bindings, Expr, Rule, Section, Shape, table};
use regproof_lir::isa::{Guard, Kind, Op};
use regproof_lir::{Type, Value};

/// How often one instruction may be rewritten in a pass, so that no set of rules can loop.
const MOST_REWRITES: usize = 8;

/// What has become of an instruction that was rewritten.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Changed,
    Gone,
}

pub struct Rewriter<'c, 'a> {
    pub code: &'c mut Code<'a>,
    fit: Fit,
    /// About how often each value is used.
    uses: PerValue<u32>,
    /// The block of each value that an instruction so far defines.
    homes: PerValue<Option<usize>>,
    block: usize,
    /// The block's instructions before the current one.
    done: Vec<InstId>,
}

/// Calls `step` on each reachable instruction until it has nothing more to do there.
pub fn rewrite<'a>(
    code: &mut Code<'a>,
    mut step: impl FnMut(&mut Rewriter<'_, 'a>, InstId, Node) -> Option<Fate>,
) {
    let (cfg, uses, homes) = (Cfg::new(code), code.use_counts(), code.per_value(None));
    let mut it = Rewriter { code, fit: Fit::default(), uses, homes, block: 0, done: Vec::new() };
    for &block in &cfg.order {
        it.block = block;
        for id in std::mem::take(&mut it.code[block].insts) {
            it.code.resolve_inst(id);
            let mut fates = (0..MOST_REWRITES).map_while(|_| {
                let node = it.code.node(id)?;
                step(&mut it, id, node)
            });
            if !fates.any(|fate| fate == Fate::Gone) {
                it.keep(id);
            }
        }
        it.code[block].insts = std::mem::take(&mut it.done);
    }
    it.code.settle();
}

impl<'a> Rewriter<'_, 'a> {
    fn keep(&mut self, id: InstId) {
        if let Some(output) = self.code[id].output() {
            self.homes[output] = Some(self.block);
        }
        self.done.push(id);
    }

    /// Applies the first rule of `section` that matches, pays, and that the machine allows.
    pub fn apply(
        &mut self,
        section: Section,
        id: InstId,
        node: Node,
        demand: u128,
    ) -> Option<Fate> {
        let node = node.as_test().unwrap_or(node);
        let define = |arg: Arg| self.code.node(self.code.definition(arg.value?)?);
        let matches: Vec<_> = table().matches(section, &node, demand, define).collect();
        matches.into_iter().find_map(|(rule, bindings)| {
            let start = self.done.len();
            let fate = self.apply_rule(rule, &bindings, id, &node);
            match fate {
                Some(_) => self.code.note_rule(&rule.family),
                None => self.done.truncate(start),
            }
            fate
        })
    }

    fn apply_rule(
        &mut self,
        rule: &Rule,
        bindings: &Bindings,
        id: InstId,
        node: &Node,
    ) -> Option<Fate> {
        let result = rule.result.as_ref()?;
        if let Some(leaf) = result.leaf(bindings) {
            return self.become_leaf(id, leaf);
        }
        // The result uses the inputs of the inner operations. Unless those operations die here,
        // and are near, that keeps more values alive than before.
        let inner = rule.pattern.inputs().iter().zip(node.inputs());
        let mut inner = inner.filter(|(expr, _)| matches!(expr.shape, Shape::Op(..)));
        let dies = |value| self.uses[value] == 1 && self.homes[value] == Some(self.block);
        if !inner.all(|(_, arg)| arg.value.is_some_and(dies)) {
            return None;
        }
        let new = result.node(|input| self.build(input, bindings, id))?;
        self.become_node(id, new)
    }

    /// Adds the instructions that `expr` takes, for use by `user`.
    fn build(&mut self, expr: &Expr, bindings: &Bindings, user: InstId) -> Option<Arg> {
        if let Some(leaf) = expr.leaf(bindings) {
            return Some(leaf);
        }
        let node = expr.node(|input| self.build(input, bindings, user))?;
        let output = self.new_value(self.type_for(expr.kind, user)?);
        let inst = self.instruction(node, Some(output), user)?;
        self.add(inst);
        self.code.arg(output)
    }

    /// A type of `kind`, and one that `near` works on if there is such a one.
    fn type_for(&self, kind: Kind, near: InstId) -> Option<Type> {
        let mut values = self.code[near].values(|role| !role.is_snapshot());
        let own = values.find(|&value| self.code.kind(value) == Some(kind));
        own.map(|value| self.code.ty(value)).or_else(|| self.code.target.type_of(kind))
    }

    fn new_value(&mut self, ty: Type) -> Value {
        self.uses.0.push(1);
        self.homes.0.push(None);
        self.code.add_value(ty)
    }

    fn add(&mut self, inst: Inst<'a>) {
        let id = self.code.add_inst(inst);
        self.keep(id);
    }

    /// The instruction for `node`, after a `const` for each constant that cannot be a literal.
    fn instruction(
        &mut self,
        mut node: Node,
        output: Option<Value>,
        near: InstId,
    ) -> Option<Inst<'a>> {
        for at in 0..node.inputs().count() {
            if let Some(Arg { kind, value: None, bits: Some(bits) }) = node.args[at]
                && !node.takes_literal(at)
            {
                let value =
                    self.new_value(self.type_for(kind, near).filter(|_| !kind.is_traced())?);
                self.add(Inst::constant(value, kind, bits));
                node.args[at] = self.code.arg(value);
            }
        }
        Some(Inst::of(&node, output)).filter(|inst| self.fit.allows(self.code, inst))
    }

    /// Has an instruction compute `node`. One that makes a test is given that as a `set`.
    pub fn become_node(&mut self, id: InstId, mut node: Node) -> Option<Fate> {
        let old = self.code[id].clone();
        if old.output().is_none() {
            let op = if old.op == Some(Op::Guard) { Op::Guard } else { Op::Cmp };
            node = (node.op == Op::Set).then_some(Node { op, kind: None, ..node })?;
        }
        let mut inst = self.instruction(node, old.output(), id)?;
        if node.op.spec().guard != Guard::No {
            inst.resume_like(&old);
        }
        self.code[id] = inst;
        Some(Fate::Changed)
    }

    /// Has an instruction's output be `leaf`. For one that makes a test, that is the truth.
    pub fn become_leaf(&mut self, id: InstId, leaf: Arg) -> Option<Fate> {
        match (self.code[id].output(), leaf.value) {
            (Some(output), Some(value)) if self.code.ty(output) == self.code.ty(value) => {
                self.uses[value] = (self.uses[value] + self.uses[output]).saturating_sub(1);
                self.code.replace(output, value);
                Some(Fate::Gone)
            }
            (Some(output), _) => {
                let bits = leaf.bits.filter(|_| !leaf.kind.is_traced())?;
                self.code[id] = Inst::constant(output, leaf.kind, bits);
                Some(Fate::Changed)
            }
            _ if self.code[id].op == Some(Op::Guard) => (leaf.bits? != 0).then_some(Fate::Gone),
            // Value numbering takes the edge away.
            _ if self.code[id].op == Some(Op::Cmp) => {
                let args = [Some(leaf), None, None];
                let branch = Node { op: Op::Branch, cond: None, kind: None, args };
                self.code[id] = self.instruction(branch, None, id)?;
                Some(Fate::Changed)
            }
            _ => None,
        }
    }
}
