//! How likely control is to go round the innermost loop from each block.
//!
//! A back edge must put each value in the register that the header has it in. So it is a use of
//! those values, whether or not an instruction reads them. `next_use` cannot count it, because it
//! runs before the headers' registers are chosen.

use super::calls::Calls;
use super::next_use::UseWeight;
use crate::cfg::Cfg;
use crate::code::Input;
use crate::collections::Table;
use crate::entities::BlockId;
use cranelift_entity::PrimaryMap;

#[derive(Default)]
pub(super) struct BackEdges {
    /// What a use on the back edges counts for at the start of each block.
    weights: PrimaryMap<BlockId, UseWeight>,
}

impl BackEdges {
    pub fn build(&mut self, Input { cfg, code, .. }: Input<'_>, calls: &Calls) {
        if cfg.loops.is_empty() {
            return;
        }
        self.weights.refill(cfg.blocks.len(), UseWeight::default());
        for (block, _) in cfg.blocks.iter().rev().filter(|(_, it)| it.innermost_loop.is_some()) {
            let insts = code.blocks[block].insts;
            let through = UseWeight::in_block(insts.start, insts.end, calls.in_block(block));
            self.weights[block] =
                self.at_exit(cfg, block).scaled(through.before_call, through.overall);
        }
    }

    /// The weight at the start of `block`, which must be in a loop.
    #[inline]
    pub fn at_entry(&self, block: BlockId) -> UseWeight {
        self.weights[block]
    }

    /// The weight at the end of `block`, which must be in a loop. A path into an inner loop does
    /// not count, since that loop's header chooses afresh.
    fn at_exit(&self, cfg: &Cfg, block: BlockId) -> UseWeight {
        let (around, mut sum) = (cfg.blocks[block].innermost_loop, UseWeight::default());
        for edge in cfg.out_edges(block) {
            if cfg.blocks[edge.to].innermost_loop == around {
                let weight = if edge.is_back() { UseWeight::NOW } else { self.weights[edge.to] };
                sum.before_call += edge.probability * weight.before_call;
                sum.overall += edge.probability * weight.overall;
            }
        }
        sum
    }
}
