//! The control flow of a [`Function`], as most allocators need it.

use super::dominance::Dominance;
use super::postorder;
use crate::{Block, Function};
use alloc::{vec, vec::Vec};
use core::fmt;

/// The predecessors, reverse postorder and dominators of a function's blocks.
///
/// Dominance counts from a root above all the entries. Methods panic on a block of another function.
///
/// ```
/// use regproof_lir::{Block, graph::Cfg, text};
/// let source = r#"function f for x64 {
///     b0:
///       "branch" -> b2, b1
///     b1:
///       "return"
///     b2:
///       "jump" -> b1
///     }"#;
/// let cfg = Cfg::new(&text::parse(source)?.functions[0].body);
/// let [entry, join, side] = [0, 1, 2].map(Block::new);
/// assert_eq!(cfg.reverse_postorder(), [entry, side, join]);
/// assert_eq!(cfg.predecessors(join), [(entry, 1), (side, 0)]);
/// assert_eq!(cfg.immediate_dominator(join), Some(entry));
/// assert!(!cfg.dominates(side, join));
/// # Ok::<(), text::ParseError>(())
/// ```
pub struct Cfg {
    predecessors: Vec<Vec<(Block, u32)>>,
    order: Vec<Block>,
    dominance: Dominance,
}

impl Cfg {
    /// Analyses `function`. It panics if a successor is no block of it.
    pub fn new(function: &impl Function) -> Self {
        let (count, block) = (function.num_blocks(), |index: usize| Block::new(index as u32));
        let mut predecessors = vec![Vec::new(); count];
        for from in (0..count).map(block) {
            for (edge, to) in (0..).zip(function.successors(from)) {
                predecessors[to.index()].push((from, edge));
            }
        }
        let entries = || (0..count).filter(|&it| it == 0 || function.is_osr(block(it)));
        let successors = |from| function.successors(block(from)).map(Block::index);
        let order = postorder(count, entries().rev(), successors).into_iter().rev().map(block);
        let mut dominance = Dominance::default();
        dominance.compute(count, entries().map(block), |from| function.successors(from));
        Self { predecessors, order: order.collect(), dominance }
    }

    /// The edges into `block`: each one's source, and its position among the successors of that.
    /// Those from unreachable blocks are included.
    pub fn predecessors(&self, block: Block) -> &[(Block, u32)] {
        &self.predecessors[block.index()]
    }

    /// The blocks that an entry reaches, the main entry first. Each comes before its successors,
    /// but for the edges that close loops.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.order
    }

    /// Whether an entry leads to `block`.
    pub fn is_reachable(&self, block: Block) -> bool {
        self.dominance.is_reachable(block)
    }

    /// The nearest other block that dominates `block`. An entry has none, nor has a block that two
    /// entries reach by ways that share nothing, nor an unreachable one.
    pub fn immediate_dominator(&self, block: Block) -> Option<Block> {
        self.is_reachable(block).then(|| self.dominance.parent(block))?
    }

    /// Whether every path from an entry to `block` passes `dominator`, in constant time. A block
    /// dominates itself, and every block dominates an unreachable one.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let region = |block| self.dominance.region(block);
        !self.is_reachable(block)
            || self.is_reachable(dominator) && region(dominator).dominates(region(block))
    }
}

impl fmt::Debug for Cfg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cfg").field("reverse_postorder", &self.order).finish_non_exhaustive()
    }
}
