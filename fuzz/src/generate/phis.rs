//! Phis, and the values that each edge passes to them.

use super::{function::is_closed, scope::Scope};
use crate::draft::DraftInst;
use crate::{Feature, graph};
use regproof_lir::{Operand, Policy, Value};

const MOST_PHIS: usize = 20;

impl Scope<'_, '_, '_> {
    pub(super) fn add_phis(&mut self, block: usize, incoming: usize) {
        let wanted = match incoming {
            0 => false,
            1 => self.style.wants(Feature::Phis) && self.style.dice.one_in(2),
            _ => self.style.has(Feature::Phis) && !self.style.dice.one_in(4),
        };
        let most = if self.style.dice.one_in(6) { MOST_PHIS } else { 4 };
        for _ in 0..if wanted { 1 + self.style.dice.few(most - 1) } else { 0 } {
            let ty = self.any_type();
            let phi = self.define(ty);
            self.derive(phi);
            self.values.push(phi);
            self.draft.blocks[block].phis.push(phi);
        }
    }

    pub(super) fn pass_phi_inputs(&mut self, ends: &mut [Vec<Value>], pads: &[bool]) {
        let predecessors = graph::predecessors(&self.draft.successors());
        for (from, available) in ends.iter_mut().enumerate() {
            for number in 0..self.draft.blocks[from].edges.len() {
                let edges = &self.draft.blocks[from].edges;
                let edge = &edges[number];
                // The same moves serve all the unsplittable edges between two blocks.
                let twin = edges[..number].iter().find(|it| it.to == edge.to && it.unsplittable);
                self.draft.blocks[from].edges[number].passed = match twin {
                    Some(twin) if edge.unsplittable => twin.passed.clone(),
                    _ => self.phi_inputs(
                        from,
                        edge.to,
                        is_closed(edge, &predecessors, pads),
                        available,
                    ),
                };
            }
        }
    }

    fn phi_inputs(
        &mut self,
        from: usize,
        to: usize,
        is_closed: bool,
        available: &mut Vec<Value>,
    ) -> Vec<Value> {
        let phis = self.draft.blocks[to].phis.clone();
        let terminator = self.draft.blocks[from].insts.last();
        let late: Vec<Value> = terminator.into_iter().flat_map(DraftInst::outputs).collect();
        let may_cycle = self.style.has(Feature::CyclicPhis);
        let mut permuted: Vec<Value> = Vec::new();
        if self.style.often(Feature::CyclicPhis) {
            permuted.extend(phis.iter().filter(|phi| available.contains(phi)));
            self.style.dice.shuffle(&mut permuted);
        }
        let mut passed: Vec<Value> = Vec::new();
        for &phi in &phis {
            // A derived phi takes pointers that are derived from what its base has on this edge.
            let on_edge =
                |base| phis.iter().position(|&it| it == base).map_or(base, |at| passed[at]);
            let base = self.base(phi).map(on_edge);
            let must_be_early = is_closed || phis.iter().any(|&it| self.base(it) == Some(phi));
            let fits = |value: &Value| {
                (self.type_of(*value), self.base(*value)) == (self.type_of(phi), base)
                    && !(must_be_early && late.contains(value))
            };
            if let Some(at) = permuted.iter().position(fits) {
                passed.push(permuted.swap_remove(at));
                continue;
            }
            let usable = available.iter().rev().copied().filter(fits);
            let usable: Vec<Value> = usable
                .filter(|value| may_cycle || *value == phi || !phis.contains(value))
                .collect();
            let recent = self.style.dice.of(&[3, usize::MAX]);
            passed.push(self.style.dice.pick(usable.into_iter().take(recent)).unwrap_or_else(
                || {
                    let value = self.define(self.type_of(phi));
                    self.draft.bases.extend(base.map(|base| (value, base)));
                    self.define_at_end(from, value);
                    available.push(value);
                    value
                },
            ));
        }
        passed
    }

    fn define_at_end(&mut self, block: usize, value: Value) {
        let insts = &mut self.draft.blocks[block].insts;
        // An instruction whose outputs are in place already must stay the first.
        let is_in_place = |op: Operand| matches!(op.policy(), Policy::Arg(_) | Policy::Given(_));
        if insts.len() == 1 && insts[0].operands().any(is_in_place) {
            insts.push(DraftInst::new("jump", []));
        }
        insts.insert(insts.len() - 1, DraftInst::new("def", [Operand::output(value)]));
    }
}
