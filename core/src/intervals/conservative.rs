//! One range for each value that covers all of its interval, found with no liveness analysis.
//!
//! In linear order a value is never live before its definition. It is live after its last use only
//! by way of a back edge, whose loop is around that use but not around the definition.

use super::lifetimes::Lifetimes;
use crate::cfg::{Cfg, Loop};
use crate::code::Code;
use crate::entities::{BlockId, InstId, LiveRange, OperandId};
use regproof_lir::Value;

/// What the baseline algorithms have in place of live intervals. It stores nothing.
#[derive(Clone, Copy)]
pub(crate) struct ConservativeIntervals<'a> {
    pub cfg: &'a Cfg,
    pub code: &'a Code,
}

impl ConservativeIntervals<'_> {
    #[inline]
    pub fn range(self, value: Value) -> LiveRange {
        let (Self { cfg, code }, info) = (self, &self.code.values[value]);
        let last = info.last_use.expand().unwrap_or(info.def).inst();
        let mut end = last + 1;
        if info.is_global() {
            let def_block = info.def_block.unwrap();
            let is_entered = |around: &Loop| around.header() > def_block;
            if let Some(outermost) = cfg.outermost_loop(code.insts[last].block, is_entered) {
                end = code.insts_of(cfg.loops[outermost].blocks).end;
            }
        }
        LiveRange::new(info.def, end.early())
    }
}

impl Lifetimes for ConservativeIntervals<'_> {
    #[inline]
    fn is_live_in(&self, block: BlockId, value: Value) -> bool {
        let info = &self.code.values[value];
        info.is_global()
            && info.def_block.unwrap() < block
            && self.range(value).end > self.code.blocks[block].insts.start.early()
    }

    /// A global value is never taken for dead within a block.
    #[inline]
    fn is_dead_after(&self, inst: InstId, _: OperandId, value: Value) -> bool {
        let info = &self.code.values[value];
        !info.is_global() && info.last_use.expand().is_none_or(|last| last <= inst.early())
    }
}
