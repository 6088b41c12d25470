//! Dominators and an order of the blocks, counting from a root above all entries.

use crate::code::Code;
use regproof_lir::graph::{immediate_dominators, postorder};
use std::ops::Range;

pub struct Cfg {
    /// The reachable blocks, in a preorder of the dominator tree in which only the edges that
    /// close cycles lead backward.
    pub order: Vec<usize>,
    /// Each block's immediate dominator, unless that is the root.
    pub parents: Vec<Option<usize>>,
    /// The positions in `order` of the blocks that each block dominates.
    spans: Vec<Range<usize>>,
}

impl Cfg {
    pub fn new(code: &Code<'_>) -> Self {
        let entries = || code.blocks().filter(|&block| block == 0 || code[block].osr);
        let successors = |block: usize| code[block].edges.iter().map(|edge| edge.to);
        let parents = immediate_dominators(code.blocks().len(), entries(), successors);
        let mut order =
            postorder(code.blocks().len(), entries().rev(), |block| successors(block).rev());
        let mut sizes = code.per_block(1);
        for &block in &order {
            parents[block].into_iter().for_each(|parent| sizes[parent] += sizes[block]);
        }
        // Siblings are placed in reverse postorder, each after the subtrees of the earlier ones.
        let (mut spans, mut next, mut next_root) = (code.per_block(0..0), code.per_block(0), 0);
        for &block in order.iter().rev() {
            let place = parents[block].map_or(&mut next_root, |parent| &mut next[parent]);
            spans[block] = *place..*place + sizes[block];
            *place = spans[block].end;
            next[block] = spans[block].start + 1;
        }
        for block in code.blocks().filter(|&block| !spans[block].is_empty()) {
            order[spans[block].start] = block;
        }
        Self { order, parents, spans }
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        !self.spans[block].is_empty()
    }

    /// Both blocks are reachable.
    pub fn dominates(&self, block: usize, other: usize) -> bool {
        self.spans[block].contains(&self.spans[other].start)
    }

    /// Whether `block` comes before `other` in the order.
    pub fn precedes(&self, block: usize, other: usize) -> bool {
        self.spans[block].start < self.spans[other].start
    }
}
