//! Where each spilled value is stored: where the plan evicts it, or once at its definition.
//!
//! An SSA value never changes, so one store after its definition serves every eviction. That is
//! better when the evictions are in a loop, and worse when they are on rare paths. The choice goes
//! to whichever runs less often.

use crate::code::{Code, Origin};
use crate::collections::ValueMap;
use crate::entities::InstId;
use crate::intervals::Analyses;
use crate::plan::{MoveSite, Place, Plan, PlannedMove};
use crate::spill_slots::SpillSlots;
use regproof_lir::Value;

/// One store is less code than several, so it also wins when it runs this much more often.
const SINGLE_STORE_BIAS: f32 = 1.02;

#[derive(Default)]
pub(crate) struct SpillStores {
    /// The stores that follow a definition, in order, each with the instruction that it precedes.
    pub at_definitions: Vec<(InstId, PlannedMove)>,
    is_at_definition: ValueMap<bool>,
    /// How often the plan stores each value, and the values that it stores at all.
    frequencies: ValueMap<f32>,
    stored: Vec<Value>,
}

impl SpillStores {
    /// Leaves each store where the plan has it.
    pub fn keep_as_planned(&mut self, code: &Code) {
        self.is_at_definition.refill(code.values.len(), false);
        self.at_definitions.clear();
    }

    /// Moves stores to definitions where that is cheaper.
    pub fn place(&mut self, analyses: Analyses<'_>, plan: &Plan, slots: &SpillSlots) {
        let Analyses { code, frequencies, .. } = analyses;
        self.keep_as_planned(code);
        self.count_planned(analyses, plan, slots);
        for &value in &self.stored {
            let info = &code.values[value];
            let next_inst = match info.origin {
                Origin::Phi(_) => info.def.inst(),
                Origin::Operand => info.def.inst() + 1,
                Origin::Constant | Origin::Copy | Origin::Unreachable => continue,
            };
            let block = info.def_block.unwrap();
            // Nothing can follow a terminator in its block.
            if code.blocks[block].insts.contains(next_inst)
                && self.frequencies[value] * SINGLE_STORE_BIAS >= frequencies.block(block)
            {
                self.is_at_definition[value] = true;
                let (from, to) = (plan.defs[value], Place::Slot(value));
                let store = PlannedMove { value, from, to, is_stored: false };
                self.at_definitions.push((next_inst, store));
            }
        }
        self.at_definitions.sort_unstable_by_key(|(inst, store)| (*inst, store.value));
    }

    /// Whether `value` is stored as soon as it is defined.
    #[inline]
    pub fn is_at_definition(&self, value: Value) -> bool {
        self.is_at_definition[value]
    }

    /// Whether `planned` stores a value in a slot that holds it already.
    #[inline]
    pub fn is_redundant(&self, slots: &SpillSlots, planned: &PlannedMove) -> bool {
        writes_own_slot(slots, planned)
            && (planned.is_stored || self.is_at_definition[planned.value])
    }

    fn count_planned(&mut self, analyses: Analyses<'_>, plan: &Plan, slots: &SpillSlots) {
        let Analyses { cfg, code, frequencies, .. } = analyses;
        self.frequencies.refill(code.values.len(), 0.0);
        self.stored.clear();
        let at_inst = |inst: InstId| frequencies.block(code.insts[inst].block);
        for (inst, planned) in &plan.sequential {
            self.count(slots, planned, at_inst(*inst));
        }
        for parallel in &plan.parallel {
            let frequency = match parallel.site {
                MoveSite::Before(inst) | MoveSite::After(inst) => at_inst(inst),
                MoveSite::Edge(edge) => frequencies.edge(cfg.edges[edge]),
            };
            for planned in &plan.parallel_parts[parallel.moves] {
                self.count(slots, planned, frequency);
            }
        }
    }

    #[inline]
    fn count(&mut self, slots: &SpillSlots, planned: &PlannedMove, frequency: f32) {
        if !planned.is_stored && writes_own_slot(slots, planned) {
            let total = &mut self.frequencies[planned.value];
            if *total == 0.0 {
                self.stored.push(planned.value);
            }
            *total += frequency;
        }
    }
}

/// A move to a phi's slot counts too, if the phi shares the slot of the value that is moved.
#[inline]
fn writes_own_slot(slots: &SpillSlots, planned: &PlannedMove) -> bool {
    matches!(planned.to, Place::Slot(_))
        && slots.locate(planned.to) == slots.locate(Place::Slot(planned.value))
}
