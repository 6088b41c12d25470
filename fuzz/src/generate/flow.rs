//! Control-flow graphs: blocks and edges, with nothing in them yet.

use super::style::Style;
use crate::Feature;
use crate::draft::{Draft, DraftBlock, Edge};
use crate::feature::SWITCH_WIDTH;

const WIDEST_SWITCH: usize = 40;
const FREQUENCIES: [f32; 7] = [1.0, 0.0, 0.001, 0.5, 8.0, 1000.0, 1e30];

/// A graph of about `count` blocks. It starts without cycles, so that an edge to a dominator makes
/// a reducible loop and an edge to any other earlier block may make an irreducible one.
pub fn blocks(style: &mut Style<'_, '_>, count: usize) -> Draft {
    let draft = Draft { blocks: vec![DraftBlock::default(); count], ..Draft::default() };
    let mut flow = Flow { style, draft, count };
    flow.forward_edges();
    if count > 1 {
        flow.osr_entries();
        flow.back_edges();
    }
    flow.unreachable_blocks();
    if !flow.style.has(Feature::CriticalEdges) {
        flow.split_critical_edges();
    }
    flow.hints();
    flow.draft
}

struct Flow<'s, 'd, 'a> {
    style: &'s mut Style<'d, 'a>,
    draft: Draft,
    /// How many blocks the first entry reaches. They come first.
    count: usize,
}

impl Flow<'_, '_, '_> {
    /// Adds an edge, unless that makes a feature which this case lacks.
    fn connect(&mut self, from: usize, to: usize) -> bool {
        let edges = &mut self.draft.blocks[from].edges;
        let is_allowed = (edges.is_empty() || self.style.has(Feature::Branches))
            && (edges.len() + 1 < SWITCH_WIDTH || self.style.has(Feature::Switches))
            && (edges.iter().all(|edge| edge.to != to) || self.style.has(Feature::RepeatedEdges));
        if is_allowed {
            edges.insert(self.style.dice.between(0, edges.len()), Edge { to, ..Edge::default() });
        }
        is_allowed
    }

    fn add_block(&mut self, block: DraftBlock) -> usize {
        self.draft.blocks.push(block);
        self.draft.blocks.len() - 1
    }

    fn forward_edges(&mut self) {
        for to in 1..self.count {
            let from = to - 1 - self.style.dice.few((to - 1).min(4));
            if !self.connect(from, to) {
                self.connect(to - 1, to);
            }
        }
        for from in 0..self.count - 1 {
            let is_exit = self.draft.blocks[from].edges.is_empty();
            let (extra, reach) = if self.style.wants(Feature::Switches) && self.style.dice.one_in(3)
            {
                (SWITCH_WIDTH + self.style.dice.few(WIDEST_SWITCH - SWITCH_WIDTH), WIDEST_SWITCH)
            } else {
                (usize::from(self.style.dice.one_in(4) != is_exit), 4)
            };
            for _ in 0..extra {
                let to = self.style.dice.between(from + 1, (from + reach).min(self.count - 1));
                self.connect(from, to);
            }
        }
    }

    fn osr_entries(&mut self) {
        let count = if self.style.often(Feature::Osr) { 1 + self.style.dice.few(2) } else { 0 };
        for _ in 0..count {
            let entry = self.add_block(DraftBlock { osr: true, ..DraftBlock::default() });
            for _ in 0..self.style.dice.of(&[1, 1, 1, 2, 0]) {
                let to = self.style.dice.between(1, self.count - 1);
                self.connect(entry, to);
            }
        }
    }

    fn back_edges(&mut self) {
        let graph = self.draft.graph();
        for from in 1..self.count {
            let is_exit = self.draft.blocks[from].edges.is_empty();
            let wanted = self.style.wants(Feature::Loops) || self.style.wants(Feature::Loops);
            if !wanted || is_exit && !self.style.has(Feature::EndlessLoops) {
                continue;
            }
            let to = if self.style.often(Feature::Irreducible) {
                self.style.dice.between(1, from)
            } else {
                let headers = graph.dominators(from).filter(|&block| !self.draft.is_entry(block));
                self.style.dice.pick(headers).unwrap_or(from)
            };
            self.connect(from, to);
        }
    }

    fn unreachable_blocks(&mut self) {
        for _ in 0..self.style.count(Feature::Unreachable, 4) {
            let from = self.add_block(DraftBlock::default());
            for _ in 0..self.style.dice.between(0, 3) {
                let to = self.style.dice.between(1, from);
                if !self.draft.is_entry(to) {
                    self.connect(from, to);
                }
            }
        }
    }

    /// An edge from a block with one successor stays, so that block must end in a bare jump.
    fn split_critical_edges(&mut self) {
        for (from, edge) in self.draft.critical_edges() {
            if self.draft.blocks[from].edges.len() > 1 {
                let edges = vec![self.draft.blocks[from].edges[edge].clone()];
                let middle = self.add_block(DraftBlock { edges, ..DraftBlock::default() });
                self.draft.blocks[from].edges[edge].to = middle;
            }
        }
    }

    fn hints(&mut self) {
        for block in &mut self.draft.blocks {
            block.cold = self.style.wants(Feature::Cold);
            let is_known = self.style.wants(Feature::Frequencies);
            block.frequency = is_known.then(|| self.style.dice.of(&FREQUENCIES));
        }
    }
}
