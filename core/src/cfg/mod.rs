//! The control-flow graph: the reachable blocks in *linear order*, their edges and their loops.
//!
//! Linear order is a reverse postorder with two further properties, whatever order the client used:
//!
//! - Each loop is contiguous and starts with its header, so a loop is a range of positions.
//! - Straight runs to an exit come last, so that a trap or an early return makes no hole in the
//!   intervals of the values that pass it by.
//!
//! A *forwarding block* has one edge in and only a bare jump. Where a client splits its critical
//! edges, a third of the blocks are such. The allocator takes one for part of an edge, so that no
//! later stage spends time on it, and puts that edge's moves before its jump.

mod dfs;

use crate::collections::{BlockMap, IdRange, Key, Span, Table};
use crate::entities::{BlockId, EdgeId, LoopId};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use dfs::Dfs;
use regproof_lir::{Block, Function, Inst};

/// The odds of a branch's successors, where the client gives no frequencies.
pub(crate) const COLD_WEIGHT: f32 = 0.01;
const LOOP_EXIT_WEIGHT: f32 = 1.0;
const DEFAULT_WEIGHT: f32 = 7.0;

/// Bounds that keep sums and ratios of frequencies finite and above zero.
pub(crate) const MIN_FREQUENCY: f32 = 1e-15;
pub(crate) const MAX_FREQUENCY: f32 = 1e15;

/// What becomes of forwarding blocks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forwarding {
    Keep,
    Skip,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BlockInfo {
    /// The client's number for it.
    pub client: Block,
    pub out_edges: IdRange<EdgeId>,
    in_edges: Span,
    /// Whether several edges come in, counting those from unreachable blocks.
    pub is_join: bool,
    pub innermost_loop: PackedOption<LoopId>,
}

impl BlockInfo {
    /// Whether control enters the function here: at its start, or by on-stack replacement.
    #[inline]
    pub fn is_entry(&self) -> bool {
        self.in_edges.is_empty()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub from: BlockId,
    pub to: BlockId,
    /// How likely control is to leave `from` this way.
    pub probability: f32,
}

impl Edge {
    #[inline]
    pub fn is_back(self) -> bool {
        self.to <= self.from
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Loop {
    /// The header first, and inner loops included.
    pub blocks: IdRange<BlockId>,
    pub parent: PackedOption<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// A loop further out. These are Myers's skew-binary jump pointers, by which a search through a
    /// nest takes logarithmic time.
    skip: PackedOption<LoopId>,
}

impl Loop {
    fn new(
        blocks: IdRange<BlockId>,
        parent: PackedOption<LoopId>,
        loops: &PrimaryMap<LoopId, Self>,
    ) -> Self {
        let depth = |id| loops.lookup(id).map_or(0, |outer| outer.depth);
        let skip = |id| loops.lookup(id).map_or(id, |outer| outer.skip);
        // Two skips of one length in a row are spanned by one, with the step to the parent.
        let (near, far) = (skip(parent), skip(skip(parent)));
        let are_equal = depth(parent) - depth(near) == depth(near) - depth(far);
        Self {
            blocks,
            parent,
            depth: depth(parent) + 1,
            skip: if are_equal { far } else { parent },
        }
    }

    #[inline]
    pub fn header(&self) -> BlockId {
        self.blocks.start
    }
}

#[derive(Default)]
pub(crate) struct Cfg {
    pub blocks: PrimaryMap<BlockId, BlockInfo>,
    pub edges: PrimaryMap<EdgeId, Edge>,
    pub loops: PrimaryMap<LoopId, Loop>,
    /// For an edge through forwarding blocks, the last of them and its jump.
    pub via: PrimaryMap<EdgeId, Option<(Block, Inst)>>,
    /// The place of each of the client's blocks, if it is reachable and not skipped.
    pub block_ids: BlockMap<PackedOption<BlockId>>,
    in_edges: Vec<EdgeId>,
    dfs: Dfs,
    /// How many places a block takes, with the loop that it heads.
    sizes: BlockMap<u32>,
    runs_to_exit: BlockMap<bool>,
    next_in_loop: PrimaryMap<LoopId, BlockId>,
}

impl Cfg {
    pub fn build(&mut self, function: &impl Function, forwarding: Forwarding) {
        self.dfs.run(function, forwarding);
        self.order_blocks();
        self.add_edges(function);
        self.index_in_edges();
    }

    pub fn skips_blocks(&self) -> bool {
        self.dfs.num_skipped > 0
    }

    /// The client's blocks that no entry reaches, but for skipped ones.
    pub fn unreachable_blocks(&self) -> impl Iterator<Item = Block> {
        let count = self.block_ids.len() - self.blocks.len() - self.dfs.num_skipped;
        let is_unreachable =
            |&block: &Block| self.block_ids[block].is_none() && !self.dfs.visits[block].is_skipped;
        self.block_ids.keys().filter(is_unreachable).take(count)
    }

    /// The client's block and edge that pass the phi inputs of `edge`.
    #[inline]
    pub fn client_edge(&self, edge: EdgeId) -> (Block, u32) {
        let source = &self.blocks[self.edges[edge].from];
        self.via[edge].map_or((source.client, edge - source.out_edges.start), |via| (via.0, 0))
    }

    /// The edges into `block`, in the order of their sources. So back edges come last.
    #[inline]
    pub fn in_edges(&self, block: BlockId) -> &[EdgeId] {
        &self.in_edges[self.blocks[block].in_edges]
    }

    #[inline]
    pub fn out_edges(&self, block: BlockId) -> &[Edge] {
        &self.edges[self.blocks[block].out_edges]
    }

    /// The loop whose header is `block`.
    #[inline]
    pub fn loop_headed_by(&self, block: BlockId) -> Option<LoopId> {
        let innermost = self.blocks[block].innermost_loop;
        innermost
            .expand()
            .filter(|_| self.loops.lookup(innermost).is_some_and(|it| it.header() == block))
    }

    /// The loops around `block`, innermost first.
    #[inline]
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = &Loop> {
        let innermost = self.loops.lookup(self.blocks[block].innermost_loop);
        std::iter::successors(innermost, |inner| self.loops.lookup(inner.parent))
    }

    /// The outermost loop around `block` that `is_wanted`. If a loop is, those inside it must be.
    #[inline]
    pub fn outermost_loop(
        &self,
        block: BlockId,
        is_wanted: impl Fn(&Loop) -> bool,
    ) -> Option<LoopId> {
        let wanted = |id: PackedOption<LoopId>| {
            self.loops.lookup(id).is_some_and(&is_wanted).then(|| id.unwrap())
        };
        let mut found = wanted(self.blocks[block].innermost_loop)?;
        while let Some(parent) = wanted(self.loops[found].parent) {
            found = wanted(self.loops[found].skip).unwrap_or(parent);
        }
        Some(found)
    }

    /// Where a forward edge would lead if every loop were entered at its header: the header of the
    /// outermost loop that it enters, or else `to`.
    #[inline]
    pub fn reducible_target(&self, from: BlockId, to: BlockId) -> BlockId {
        let entered = self.outermost_loop(to, |around| !around.blocks.contains(from));
        entered.map_or(to, |id| self.loops[id].header())
    }

    /// The blocks in the search's own reverse postorder, by which the cost model is defined.
    pub fn reverse_postorder(&self) -> impl Iterator<Item = BlockId> {
        self.dfs.postorder.iter().rev().map(|&block| self.block_ids[block].unwrap())
    }

    /// Sizes each loop, and then deals out the places in reverse postorder. A header takes a range
    /// for its whole loop, from which the loop's blocks take theirs.
    fn order_blocks(&mut self) {
        let Self { dfs, sizes, runs_to_exit, next_in_loop, blocks, loops, block_ids, .. } = self;
        sizes.refill(dfs.visits.len(), 1);
        runs_to_exit.refill(dfs.visits.len(), false);
        let mut next_exit = BlockId::from_usize(dfs.postorder.len());
        for &block in &dfs.postorder {
            if let Some(header) = dfs.visits[block].enclosing_header {
                sizes[header] += sizes[block];
            }
            runs_to_exit[block] = match *dfs.successors(block) {
                [] => true,
                [only] => runs_to_exit[only.target],
                _ => false,
            };
            next_exit = next_exit - u32::from(runs_to_exit[block]);
        }

        blocks.refill(dfs.postorder.len(), BlockInfo::default());
        block_ids.refill(dfs.visits.len(), None.into());
        loops.clear();
        next_in_loop.clear();
        let mut next_outside_loops = BlockId::default();
        for &client in dfs.postorder.iter().rev() {
            let visit = &dfs.visits[client];
            let header = visit.enclosing_header.and_then(|header| blocks.lookup(block_ids[header]));
            let mut innermost_loop = header.and_then(|header| header.innermost_loop.expand());
            let next = match innermost_loop {
                Some(around) => &mut next_in_loop[around],
                None if runs_to_exit[client] => &mut next_exit,
                None => &mut next_outside_loops,
            };
            let places = IdRange::new(*next, *next + sizes[client]);
            *next = places.end;
            if visit.is_header {
                innermost_loop = Some(loops.push(Loop::new(places, innermost_loop.into(), loops)));
                next_in_loop.push(places.start + 1);
            }
            block_ids[client] = places.start.into();
            blocks[places.start] = BlockInfo {
                client,
                is_join: visit.in_degree > 1,
                innermost_loop: innermost_loop.into(),
                ..BlockInfo::default()
            };
        }
    }

    /// Lists the edges with their probabilities, and counts those into each block.
    fn add_edges(&mut self, function: &impl Function) {
        let Self { dfs, blocks, edges, via, loops, block_ids, .. } = self;
        let depth = |block: &BlockInfo| loops.lookup(block.innermost_loop).map_or(0, |it| it.depth);
        edges.clear();
        via.clear();
        edges.reserve(dfs.num_edges());
        for from in blocks.keys() {
            let (first, source, mut total) = (edges.next_key(), blocks[from], 0.0);
            let successors = dfs.successors(source.client);
            // The client's frequencies give the odds of a branch if all its successors have one.
            let has_frequencies = successors.len() > 1
                && successors.iter().all(|it| function.frequency(it.named).is_some());
            for successor in successors {
                let to = block_ids[successor.target].unwrap();
                let target = &mut blocks[to];
                target.in_edges = target.in_edges.with_len(target.in_edges.len() + 1);
                // A forwarding block is in the loops that are around both ends of its edge.
                let is_exit = match (successor.via, loops.lookup(source.innermost_loop)) {
                    (_, None) => false,
                    (Some(_), Some(around)) => !around.blocks.contains(to),
                    (None, Some(around)) => depth(target) < around.depth,
                };
                let weight = match function.frequency(successor.named) {
                    _ if successors.len() == 1 => 1.0,
                    Some(frequency) if has_frequencies => {
                        let limit = function.frequency(source.client).unwrap_or(f32::MAX);
                        frequency.min(limit).clamp(MIN_FREQUENCY, MAX_FREQUENCY)
                    }
                    _ if function.is_cold(successor.named) => COLD_WEIGHT,
                    _ if is_exit => LOOP_EXIT_WEIGHT,
                    _ => DEFAULT_WEIGHT,
                };
                total += weight;
                edges.push(Edge { from, to, probability: weight });
                via.push(successor.via.and_then(|it| Some((it, function.insts(it).first()?))));
            }
            blocks[from].out_edges = edges.since(first);
            if successors.len() > 1 {
                edges.since(first).iter().for_each(|edge| edges[edge].probability /= total);
            }
        }
    }

    /// A counting sort of the edges by their targets.
    fn index_in_edges(&mut self) {
        let mut start = 0;
        for block in self.blocks.values_mut() {
            start += std::mem::replace(&mut block.in_edges, Span::new(start, start)).len();
        }
        self.in_edges.resize(self.edges.len(), EdgeId::default());
        for (id, edge) in &self.edges {
            let list = &mut self.blocks[edge.to].in_edges;
            self.in_edges[list.range().end] = id;
            *list = list.with_len(list.len() + 1);
        }
    }
}
