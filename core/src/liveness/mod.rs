//! The values that are live into each block, in two passes and with no fixed-point iteration.
//!
//! The first pass goes backward and ignores back edges, which leaves each loop header's set
//! complete. In SSA form, whatever is live into a header, its phis aside, is live throughout its
//! loop, and the second pass adds that. An edge into the middle of an irreducible loop counts as
//! one to its header.
//!
//! The method is that of Boissinot, Brandner, Darte, Dupont de Dinechin and Rastello, "A
//! Non-iterative Data-Flow Algorithm for Computing Liveness Sets in Strict SSA Programs", APLAS
//! 2011.

mod live_set;
#[cfg(test)]
mod tests;

pub(crate) use live_set::LiveSet;

use crate::cfg::Cfg;
use crate::code::{Code, ValueInfo};
use crate::collections::Table;
use crate::entities::BlockId;
use cranelift_entity::PrimaryMap;
use regproof_lir::Value;
use std::borrow::Cow;

#[derive(Default)]
pub(crate) struct Liveness {
    /// A block's own phis are not in its set.
    pub live_in: PrimaryMap<BlockId, LiveSet>,
}

impl Liveness {
    pub fn build(&mut self, cfg: &Cfg, code: &Code) {
        self.live_in.refill(cfg.blocks.len(), LiveSet::default());
        for block in cfg.blocks.keys().rev() {
            self.live_in[block] = self.live_in_without_back_edges(cfg, code, block);
        }
        for (block, info) in &cfg.blocks {
            let headed = cfg.loop_headed_by(block);
            let around = headed.map_or(info.innermost_loop, |headed| cfg.loops[headed].parent);
            if let Some(around) = around.expand() {
                let mut live = self.live_in[cfg.loops[around].header()].clone();
                live.union_with(&self.live_in[block]);
                self.live_in[block] = live;
            }
        }
    }

    /// What is live into some successor of `block`.
    pub fn live_out(&self, cfg: &Cfg, block: BlockId) -> Cow<'_, LiveSet> {
        if let [only] = cfg.out_edges(block) {
            return Cow::Borrowed(&self.live_in[only.to]);
        }
        let mut live = LiveSet::default();
        for edge in cfg.out_edges(block) {
            live.union_with(&self.live_in[edge.to]);
        }
        Cow::Owned(live)
    }

    #[inline]
    pub fn is_live_in(&self, code: &Code, block: BlockId, value: Value) -> bool {
        code.values[value].global.expand().is_some_and(|id| self.live_in[block].contains(id))
    }

    /// In SSA form a use is upward-exposed exactly if another block defines its value, so the order
    /// of the uses and definitions within `block` does not matter.
    #[inline]
    fn live_in_without_back_edges(&self, cfg: &Cfg, code: &Code, block: BlockId) -> LiveSet {
        let mut live = LiveSet::default();
        for edge in cfg.out_edges(block).iter().filter(|edge| !edge.is_back()) {
            live.union_with(&self.live_in[cfg.reducible_target(block, edge.to)]);
        }
        for edge in cfg.blocks[block].out_edges.iter() {
            for &input in code.phi_inputs(edge) {
                add_use(&mut live, &code.values[input], block);
            }
        }
        for operand in &code.operands[code.blocks[block].operands] {
            if operand.is_use() {
                add_use(&mut live, &code.values[operand.value], block);
            } else if operand.is_def() {
                remove_def(&mut live, &code.values[operand.value]);
            }
        }
        for &phi in code.phis(block) {
            remove_def(&mut live, &code.values[phi]);
        }
        live
    }
}

#[inline(always)]
fn add_use(live: &mut LiveSet, value: &ValueInfo, block: BlockId) {
    if !value.is_defined_in(block) {
        live.insert(value.global.unwrap());
    }
}

#[inline(always)]
fn remove_def(live: &mut LiveSet, value: &ValueInfo) {
    if let Some(id) = value.global.expand() {
        live.remove(id);
    }
}
