//! Global next uses: for each block, the few values most likely to be used soon after it starts.
//!
//! Within a block a next use is a distance. Across branches it is also a matter of chance: a use
//! close by on a rare path matters less than one further off on the common path. So a backward pass
//! mixes the successors' lists by their branch probabilities, discounts them by distance, and keeps
//! the best few.

use super::calls::{Call, Calls};
use super::tuning;
use crate::code::Input;
use crate::collections::{Span, SparseMap, Table};
use crate::entities::{BlockId, InstId};
use crate::frequency::Frequencies;
use cranelift_entity::PrimaryMap;
use regproof_lir::Value;

/// The probability of a value's next use, discounted by its distance. 1 is a use right now.
#[derive(Clone, Copy, Default)]
pub(super) struct UseWeight {
    /// Of a use before any call, which any register serves.
    pub before_call: f32,
    /// Of a use before a call that preserves nothing, which a call-preserved register serves.
    pub overall: f32,
}

impl UseWeight {
    pub const NOW: Self = Self { before_call: 1.0, overall: 1.0 };

    /// That of a use by `inst`, seen from the `start` of its block, which has these `calls`. With
    /// the end of the block for `inst`, it is the factor for the uses in later blocks.
    #[inline]
    pub fn in_block(start: InstId, inst: InstId, calls: &[Call]) -> Self {
        if calls.first().is_none_or(|first| inst <= first.inst) {
            let weight = discount(inst - start, 0.0);
            return Self { before_call: weight, overall: weight };
        }
        let passed = calls.partition_point(|call| call.inst < inst);
        let is_lost = calls[passed - 1].follows_total;
        let overall = if is_lost { 0.0 } else { discount(inst - start, passed as f32) };
        Self { before_call: 0.0, overall }
    }

    #[inline]
    pub fn max(self, other: Self) -> Self {
        let before_call = self.before_call.max(other.before_call);
        Self { before_call, overall: self.overall.max(other.overall) }
    }

    #[inline]
    pub fn scaled(self, before_call: f32, overall: f32) -> Self {
        Self { before_call: self.before_call * before_call, overall: self.overall * overall }
    }
}

/// What a use counts for, this many instructions and `calls` ahead.
#[inline]
pub(super) fn discount(instructions: u32, calls: f32) -> f32 {
    let distance = instructions as f32 + tuning::CALL_DISTANCE * calls;
    tuning::HALF_WEIGHT_DISTANCE / (tuning::HALF_WEIGHT_DISTANCE + distance)
}

#[derive(Default)]
pub(super) struct NextUses {
    lists: PrimaryMap<BlockId, Span>,
    even_share: f32,
    entries: Vec<(Value, UseWeight)>,
    scratch: SparseMap<UseWeight>,
}

impl NextUses {
    pub fn build(&mut self, input: Input<'_>, calls: &Calls, frequencies: &Frequencies) {
        self.even_share = frequencies.even_share();
        let (cfg, mut weights) = (input.cfg, std::mem::take(&mut self.scratch));
        self.lists.refill(cfg.blocks.len(), Span::default());
        self.entries.clear();
        weights.grow(input.code.values.len());
        // No edge leads to an entry, so nothing reads its list.
        for (block, _) in cfg.blocks.iter().rev().filter(|(_, block)| !block.is_entry()) {
            self.update(&input, calls, block, &mut weights);
            // An outermost loop is passed twice, so that its back edges see what its headers use.
            if let Some(headed) = cfg.loop_headed_by(block).map(|id| cfg.loops[id])
                && headed.parent.is_none()
            {
                for block in headed.blocks.iter().rev() {
                    self.update(&input, calls, block, &mut weights);
                }
            }
        }
        self.scratch = weights;
    }

    /// The next uses at the start of `block`, after its phis.
    #[inline]
    pub fn at_entry(&self, block: BlockId) -> &[(Value, UseWeight)] {
        &self.entries[self.lists[block]]
    }

    /// Sets `weights` to the next uses at the end of `block`.
    pub fn at_exit(&self, input: &Input<'_>, block: BlockId, weights: &mut SparseMap<UseWeight>) {
        let Input { cfg, code, .. } = *input;
        weights.clear();
        let edges = cfg.blocks[block].out_edges;
        let (likely, even) = (1.0 - self.even_share, self.even_share / edges.len() as f32);
        for (id, edge) in cfg.edges.entries(edges) {
            let (list, probability) = (self.at_entry(edge.to), likely * edge.probability + even);
            let has_phis = !code.phis(edge.to).is_empty();
            if !has_phis && weights.entries().is_empty() {
                weights.set_all(
                    list.iter().map(|&(value, it)| (value, it.scaled(probability, probability))),
                );
                continue;
            }
            let mut add = |value: Value, weight: UseWeight| {
                let sum = weights.entry(value);
                sum.before_call += probability * weight.before_call;
                sum.overall += probability * weight.overall;
            };
            if has_phis {
                list.iter()
                    .for_each(|&(value, it)| add(code.phi_translate(id, edge.to, value), it));
            } else {
                list.iter().for_each(|&(value, it)| add(value, it));
            }
        }
    }

    /// Finds the list of `block` from those of its successors.
    fn update(
        &mut self,
        input: &Input<'_>,
        calls: &Calls,
        block: BlockId,
        weights: &mut SparseMap<UseWeight>,
    ) {
        let code = input.code;
        let (insts, operands) = (code.blocks[block].insts, code.blocks[block].operands);
        self.at_exit(input, block, weights);
        let calls = calls.in_block(block);
        let UseWeight { before_call, overall } = UseWeight::in_block(insts.start, insts.end, calls);
        for (_, weight) in weights.entries_mut() {
            *weight = weight.scaled(before_call, overall);
        }
        for (operand, constraint) in
            code.operands[operands].iter().zip(&code.constraints[operands]).rev()
        {
            if operand.is_def() {
                if let Some(weight) = weights.get_mut(operand.value) {
                    *weight = UseWeight::default();
                }
            } else if let info = &code.values[operand.value]
                && (!info.is_defined_in(block) || info.is_phi())
                && constraint.role().is_input()
            {
                *weights.entry(operand.value) =
                    UseWeight::in_block(insts.start, operand.inst, calls);
            }
        }
        self.keep_best(block, weights.entries_mut());
    }

    fn keep_best(&mut self, block: BlockId, all: &mut [(Value, UseWeight)]) {
        // The processor cannot predict which entries are too light, so this filter has no branch.
        let mut count = 0;
        for index in 0..all.len() {
            let entry = all[index];
            all[count] = entry;
            count += usize::from(entry.1.overall >= tuning::MIN_USE_WEIGHT);
        }
        if count > tuning::USES_PER_BLOCK {
            // Floats that are not negative are ordered as their bits are.
            let heaviest_first =
                |entry: &(Value, UseWeight)| std::cmp::Reverse(entry.1.overall.to_bits());
            all[..count].select_nth_unstable_by_key(tuning::USES_PER_BLOCK, heaviest_first);
            count = tuning::USES_PER_BLOCK;
        }
        // The second pass over a loop writes over the first, if there is room.
        let list = &mut self.lists[block];
        if count <= list.len() {
            *list = list.with_len(count);
            self.entries[*list].copy_from_slice(&all[..count]);
        } else {
            *list = Span::new(self.entries.len(), self.entries.len() + count);
            self.entries.extend_from_slice(&all[..count]);
        }
    }
}
