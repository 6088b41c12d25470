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
mod pages;
#[cfg(test)]
mod tests;

pub(crate) use live_set::{LiveSet, Watch};

use crate::cfg::{Cfg, Edge};
use crate::code::{Code, ValueInfo};
use crate::collections::Table;
use crate::entities::{BlockId, GlobalId};
use cranelift_entity::PrimaryMap;
use live_set::Editor;
use pages::Pages;
use regproof_lir::Value;

#[derive(Default)]
pub(crate) struct Liveness {
    /// A block's own phis are not in its set.
    pub live_in: PrimaryMap<BlockId, LiveSet>,
    pages: Pages,
}

impl Liveness {
    pub fn build(&mut self, cfg: &Cfg, code: &Code) {
        self.pages.reset();
        self.live_in.refill(cfg.blocks.len(), LiveSet::default());
        if code.globals.is_empty() {
            return;
        }
        for block in cfg.blocks.keys().rev() {
            self.live_in[block] = self.live_in_without_back_edges(cfg, code, block);
        }
        for outermost in cfg.loops.values().filter(|it| it.parent.is_none()) {
            for block in outermost.blocks.iter() {
                if let Some(around) = cfg.loops_around(block).find(|it| it.header() != block)
                    && let Ok([live, header]) =
                        self.live_in.get_disjoint_mut([block, around.header()])
                {
                    live.union_with(&mut self.pages, header);
                }
            }
        }
    }

    /// What is live into the target of one of `edges`.
    #[inline]
    pub fn live_out(&mut self, edges: &[Edge]) -> LiveSet {
        let mut live = LiveSet::default();
        for edge in edges {
            live.union_with(&mut self.pages, &self.live_in[edge.to]);
        }
        live
    }

    #[inline]
    pub fn is_live_in(&self, code: &Code, block: BlockId, value: Value) -> bool {
        code.values[value].global.expand().is_some_and(|id| self.contains(&self.live_in[block], id))
    }

    #[inline]
    pub fn contains(&self, set: &LiveSet, value: GlobalId) -> bool {
        set.contains(&self.pages, value)
    }

    /// The values that are live into `block`.
    pub fn members(&self, code: &Code, block: BlockId) -> impl Iterator<Item = Value> {
        let members = self.live_in[block].members(&self.pages, code.globals.len());
        members.into_iter().map(|global| code.globals[global])
    }

    /// Calls `report` for each value that `watch` has and that is in only one of two sets, with
    /// whether it is in the second. `report` returns whether to go on watching the value.
    #[inline]
    pub fn differences(
        &self,
        [old, new]: [&LiveSet; 2],
        watch: &mut Watch,
        report: impl FnMut(GlobalId, bool) -> bool,
    ) {
        old.differences(&self.pages, new, watch, report);
    }

    /// In SSA form a use is upward-exposed exactly if another block defines its value, so the order
    /// of the uses and definitions within `block` does not matter.
    #[inline]
    fn live_in_without_back_edges(&mut self, cfg: &Cfg, code: &Code, block: BlockId) -> LiveSet {
        let mut live = LiveSet::default();
        for edge in cfg.out_edges(block).iter().filter(|edge| !edge.is_back()) {
            live.union_with(&mut self.pages, &self.live_in[cfg.reducible_target(block, edge.to)]);
        }
        let mut live = Editor::new(live, &mut self.pages);
        for &input in code.phi_inputs_from(block) {
            add_use(&mut live, &code.values[input], block);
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
        live.finish()
    }
}

#[inline(always)]
fn add_use(live: &mut Editor<'_>, value: &ValueInfo, block: BlockId) {
    if !value.is_defined_in(block) {
        live.insert(value.global.unwrap());
    }
}

#[inline(always)]
fn remove_def(live: &mut Editor<'_>, value: &ValueInfo) {
    if let Some(id) = value.global.expand() {
        live.remove(id);
    }
}
