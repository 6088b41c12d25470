//! Control flow as the allocators see it: reachable blocks in one order, their edges and loops.
//!
//! In that order every edge but a back edge goes forward, and each loop is contiguous and starts
//! with its header, whatever order the function came in. A block at its place in the order is a
//! *node*. Straight runs to an exit come last, so that they make no holes in the intervals of
//! the values that pass them by.

mod frequency;
mod search;

use crate::util::{NONE, Span, refill};
use regproof_lir::{Block, Function};
use search::Search;

/// The weights by which a block's frequency is split among its successors.
const COLD_WEIGHT: f32 = 0.01;
const LOOP_EXIT_WEIGHT: f32 = 1.0;
const PLAIN_WEIGHT: f32 = 7.0;

#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    pub block: Block,
    /// The outgoing edges, in the order of the successors.
    pub edges: Span,
    /// The incoming edges, in `Flow::incoming`; back edges come last.
    incoming: Span,
    /// Whether several edges come in, counting those from unreachable blocks.
    pub is_join: bool,
    /// The innermost loop, or `NONE`.
    pub in_loop: u32,
    pub frequency: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub from: u32,
    pub to: u32,
    /// How likely control is to leave `from` this way.
    pub chance: f32,
}

impl Edge {
    pub fn is_back(self) -> bool {
        self.to <= self.from
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    pub nodes: Span,
    /// The loop around this one, or `NONE`. It has a lower number.
    pub parent: u32,
    pub depth: u32,
}

#[derive(Default)]
pub(crate) struct Flow {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub loops: Vec<Loop>,
    /// By block number: its node, or `NONE` if it is unreachable.
    pub node_of: Vec<u32>,
    incoming: Vec<u32>,
    search: Search,
    /// By block number: how many blocks its loop has, then the loop's next free place.
    cursors: Vec<u32>,
    runs_to_exit: Vec<bool>,
    estimator: frequency::Estimator,
}

impl Flow {
    /// Frequencies are all 0 until they are estimated.
    pub fn build(&mut self, function: &impl Function) {
        self.search.run(function);
        self.place_blocks();
        self.link(function);
    }

    pub fn estimate(&mut self, function: &impl Function) {
        self.estimator.run(function, &mut self.nodes, &self.edges, &self.loops);
    }

    /// The numbers of the edges into `node`.
    #[inline]
    pub fn incoming(&self, node: usize) -> &[u32] {
        &self.incoming[self.nodes[node].incoming.range()]
    }

    #[inline]
    pub fn edge_frequency(&self, edge: Edge) -> f32 {
        frequency::bounded(self.nodes[edge.from as usize].frequency * edge.chance)
    }

    /// The loop that `node` heads.
    #[inline]
    pub fn headed_by(&self, node: usize) -> Option<usize> {
        let index = self.nodes[node].in_loop as usize;
        (self.loops.get(index)?.nodes.start as usize == node).then_some(index)
    }

    /// The blocks, in reverse postorder.
    pub fn reverse_postorder(&self) -> impl Iterator<Item = usize> {
        self.search.postorder.iter().rev().map(|&block| self.node_of[block as usize] as usize)
    }

    /// Where a forward edge leads if each loop is taken to be entered at its header.
    pub fn reducible_target(&self, edge: Edge) -> usize {
        entered_header(&self.nodes, &self.loops, edge)
    }

    fn place_blocks(&mut self) {
        let Self { search, cursors, runs_to_exit, nodes, loops, node_of, .. } = self;
        refill(cursors, search.visits.len(), 1);
        refill(runs_to_exit, search.visits.len(), false);
        let mut next_exit = search.postorder.len() as u32;
        for &block in &search.postorder {
            let (block, visit) = (block as usize, search.visits[block as usize]);
            if visit.enclosing != NONE {
                cursors[visit.enclosing as usize] += cursors[block];
            }
            runs_to_exit[block] = match search.targets[visit.successors.range()] {
                [] => true,
                [only] => runs_to_exit[only as usize],
                _ => false,
            };
            next_exit -= u32::from(runs_to_exit[block]);
        }
        refill(nodes, search.postorder.len(), Node::default());
        refill(node_of, search.visits.len(), NONE);
        loops.clear();
        let mut next_outside = 0;
        for &block in search.postorder.iter().rev() {
            let (visit, size) = (search.visits[block as usize], cursors[block as usize]);
            let (cursor, mut in_loop) = match visit.enclosing as usize {
                _ if runs_to_exit[block as usize] => (&mut next_exit, NONE),
                _ if visit.enclosing == NONE => (&mut next_outside, NONE),
                header => (&mut cursors[header], nodes[node_of[header] as usize].in_loop),
            };
            let at = *cursor;
            *cursor += size;
            if visit.is_header {
                let depth = loops.get(in_loop as usize).map_or(1, |outer| outer.depth + 1);
                let extent = Span { start: at, end: at + size };
                loops.push(Loop { nodes: extent, parent: in_loop, depth });
                in_loop = loops.len() as u32 - 1;
                cursors[block as usize] = at + 1;
            }
            node_of[block as usize] = at;
            let (block, is_join) = (Block::new(block), visit.incoming > 1);
            nodes[at as usize] = Node { block, is_join, in_loop, ..Node::default() };
        }
    }

    fn link(&mut self, function: &impl Function) {
        let Self { search, nodes, edges, loops, node_of, incoming, .. } = self;
        let depth = |node: &Node| loops.get(node.in_loop as usize).map_or(0, |inner| inner.depth);
        edges.clear();
        edges.reserve(search.targets.len());
        for from in 0..nodes.len() {
            let (start, own_depth, mut total) = (edges.len(), depth(&nodes[from]), 0.0);
            let successors = search.visits[nodes[from].block.index()].successors;
            let targets = &search.targets[successors.range()];
            // The client's frequencies give the odds of a branch if all of its ends have one.
            let given = |block: u32| function.frequency(Block::new(block));
            let limit = function.frequency(nodes[from].block).unwrap_or(f32::MAX);
            let is_given =
                targets.len() > 1 && targets.iter().all(|&target| given(target).is_some());
            for &target in targets {
                let to = node_of[target as usize];
                let node = &mut nodes[to as usize];
                node.incoming.end += 1;
                let chance = match given(target) {
                    _ if targets.len() == 1 => 1.0,
                    Some(frequency) if is_given => frequency::bounded(frequency.min(limit)),
                    _ if function.is_cold(node.block) => COLD_WEIGHT,
                    _ if depth(node) < own_depth => LOOP_EXIT_WEIGHT,
                    _ => PLAIN_WEIGHT,
                };
                total += chance;
                edges.push(Edge { from: from as u32, to, chance });
            }
            edges[start..].iter_mut().for_each(|edge| edge.chance /= total);
            nodes[from].edges = Span::new(start, edges.len());
        }
        let mut start = 0;
        for node in nodes.iter_mut() {
            let count = node.incoming.end;
            node.incoming = Span { start, end: start };
            start += count;
        }
        refill(incoming, edges.len(), 0);
        for (number, edge) in edges.iter().enumerate() {
            let end = &mut nodes[edge.to as usize].incoming.end;
            incoming[*end as usize] = number as u32;
            *end += 1;
        }
    }
}

/// The header of the outermost loop that `edge` enters, or its target if it enters none.
fn entered_header(nodes: &[Node], loops: &[Loop], edge: Edge) -> usize {
    let (mut target, mut index) = (edge.to, nodes[edge.to as usize].in_loop);
    while let Some(entered) = loops.get(index as usize)
        && !entered.nodes.contains(edge.from as usize)
    {
        (target, index) = (entered.nodes.start, entered.parent);
    }
    target as usize
}
