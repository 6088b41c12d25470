//! Which bits of each value matter, from uses back to definitions.
//!
//! A value's mask only grows, so it is visited at most once for each of its bits. Afterwards every
//! value is as it was in the bits of its mask, and may be anything in the others.

use super::labels::Flows;
use super::{Demands, narrow};
use crate::code::{Code, InstId, PerValue};
use crate::rewriter::rewrite;
use crate::rules::{Section, table};
use regproof_lir::{Role, Value};

pub fn run(code: &mut Code<'_>) {
    transform(code, drop_idle);
    transform(code, narrow::run);
}

/// `change` returns the values that it has changed.
fn transform(code: &mut Code<'_>, change: fn(&mut Code<'_>, &Demands) -> Vec<Value>) {
    let (demands, flows) = (demands(code), Flows::new(code));
    let is_partial = code.values().map(|value| demands[value] != all_bits(code, value));
    let is_partial = PerValue(is_partial.collect());
    let changed = change(code, &demands);
    flows.into_iter().for_each(|flows| flows.forget(code, changed.clone(), |it| is_partial[it]));
}

fn drop_idle(code: &mut Code<'_>, demands: &Demands) -> Vec<Value> {
    let mut changed = Vec::new();
    rewrite(code, |it, id, node| {
        let output = it.code[id].output().filter(|&output| demands[output] != 0)?;
        let fate = it.apply(Section::Drop, id, node, demands[output].into())?;
        changed.push(output);
        Some(fate)
    });
    changed
}

fn all_bits(code: &Code<'_>, value: Value) -> u64 {
    code.kind(value).filter(|kind| kind.is_int()).map_or(u64::MAX, |kind| kind.mask() as u64)
}

struct Analysis<'c, 'a> {
    code: &'c mut Code<'a>,
    demands: Demands,
    /// The values whose masks have grown since their definitions were visited.
    pending: Vec<Value>,
    is_pending: PerValue<bool>,
}

fn demands(code: &mut Code<'_>) -> Demands {
    let (phi_inputs, demands, is_pending) =
        (code.phi_inputs(), code.per_value(0), code.per_value(false));
    let roots: Vec<InstId> = code.insts().filter(|&id| !code[id].is_pure()).collect();
    let mut it = Analysis { code, demands, pending: Vec::new(), is_pending };
    roots.into_iter().for_each(|id| it.visit(id, u64::MAX));
    while let Some(value) = it.pending.pop() {
        it.is_pending[value] = false;
        let demand = it.demands[value];
        phi_inputs[value].iter().for_each(|&input| it.add(input, demand));
        if let Some(id) = it.code.definition(value).filter(|&id| it.code[id].is_pure()) {
            it.visit(id, demand);
        }
    }
    it.demands
}

impl Analysis<'_, '_> {
    fn add(&mut self, value: Value, bits: u64) {
        let bits = self.demands[value] | bits & all_bits(self.code, value);
        if std::mem::replace(&mut self.demands[value], bits) != bits
            && !std::mem::replace(&mut self.is_pending[value], true)
        {
            self.pending.push(value);
        }
    }

    /// Passes the `demand` for an instruction's output on to its operands.
    fn visit(&mut self, id: InstId, demand: u64) {
        let node = self.code.node(id);
        let whole = if node.is_some() { Role::is_snapshot } else { |role: Role| !role.is_output() };
        for value in self.code[id].values(whole).collect::<Vec<_>>() {
            self.add(value, u64::MAX);
        }
        let Some(node) = node else { return };
        for (at, value) in node.inputs().enumerate().filter_map(|(at, it)| Some((at, it.value?))) {
            let found = table().find(Section::Demand, &node, demand.into(), Some(at));
            let bits = found.and_then(|(rule, bindings)| {
                self.code.note_rule(&rule.family);
                rule.result.as_ref()?.bits(&bindings)
            });
            self.add(value, bits.map_or(u64::MAX, |bits| bits as u64));
        }
    }
}
