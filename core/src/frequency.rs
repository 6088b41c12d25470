//! How often each block runs for one call of the function, from the branch probabilities.
//!
//! One forward pass suffices, because each loop is solved on its own for one run of its header.
//! The flow that leaves a loop waits until the loop's last block. By then the share that leaves is
//! known, and its reciprocal is the trip count.
//!
//! An edge may leave many loops at once. It waits at the outermost of them, and is then scaled for
//! them all, so that those between need not each pass it on.
//!
//! A move takes room even where it never runs. So the client's *size weight* is added to each
//! answer, and the heuristics, which price a move by its frequency, then price its size too.

use crate::cfg::{COLD_WEIGHT, Cfg, Edge, MAX_FREQUENCY, MIN_FREQUENCY};
use crate::collections::{Table, entity};
use crate::entities::{BlockId, LoopId};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::Function;

/// A loop that hardly ever leaves is still taken to end.
const MAX_TRIPS: f32 = 100.0;
/// The size of a move on a branch's edge, against one elsewhere: it may need a block and a jump.
const SIZE_ON_BRANCH: f32 = 1.5;
/// The share of a branch's probability that is spread evenly over its edges, where size counts.
const EVEN_SHARE: f32 = 0.15;

entity! {
    /// An edge that leaves a loop.
    ExitId;
}

#[derive(Clone, Copy)]
struct Exit {
    /// The innermost loop that it leaves, and its flow for one run of that loop's header.
    from: LoopId,
    flow: f64,
    to: BlockId,
    /// The next that waits at the same loop.
    next: PackedOption<ExitId>,
}

#[derive(Clone, Copy, Default)]
struct LoopFlow {
    /// The flow into it, for one run of the header around it.
    entering: f32,
    /// The flow out of it so far, for one run of its own header.
    leaving: f64,
    /// The edges that leave it and stay in the loop around it.
    first_exit: PackedOption<ExitId>,
    /// Once it is closed: a loop around it, and what turns a flow of its own into one of that loop.
    outer: PackedOption<LoopId>,
    scale: f64,
}

#[derive(Default)]
pub(crate) struct Frequencies {
    blocks: PrimaryMap<BlockId, f32>,
    size_weight: f32,
    loops: PrimaryMap<LoopId, LoopFlow>,
    exits: PrimaryMap<ExitId, Exit>,
    /// How often each header runs: first for one run of the header around it, and then in all.
    header_runs: PrimaryMap<LoopId, f32>,
}

impl Frequencies {
    /// A frequency that the client gives overrides the estimate.
    pub fn estimate(&mut self, function: &impl Function, cfg: &Cfg, size_weight: f32) {
        self.size_weight = size_weight;
        self.solve_each_loop(cfg);
        let runs = |all: &PrimaryMap<LoopId, f32>, id: PackedOption<LoopId>| {
            all.lookup(id).copied().unwrap_or(1.0)
        };
        for (id, inner) in &cfg.loops {
            let total = self.header_runs[id] * runs(&self.header_runs, inner.parent);
            self.header_runs[id] = total.min(MAX_FREQUENCY);
        }
        for (frequency, block) in self.blocks.values_mut().zip(cfg.blocks.values()) {
            let estimate = *frequency * runs(&self.header_runs, block.innermost_loop);
            *frequency = bounded(function.frequency(block.client).unwrap_or(estimate));
        }
    }

    #[inline]
    pub fn block(&self, block: BlockId) -> f32 {
        self.blocks[block] + self.size_weight
    }

    #[inline]
    pub fn edge(&self, edge: Edge) -> f32 {
        let size = if edge.probability < 1.0 { SIZE_ON_BRANCH } else { 1.0 };
        bounded(self.blocks[edge.from] * edge.probability) + size * self.size_weight
    }

    /// The share of a branch's probability to spread evenly, so that a use on a rare path counts
    /// for the size of its reload.
    #[inline]
    pub fn even_share(&self) -> f32 {
        EVEN_SHARE.min(self.size_weight)
    }

    /// The binary exponent of an edge's frequency. Sorting by it leaves nearly equal edges in
    /// linear order, in which merging their values' ranges is cheapest.
    #[inline]
    pub fn edge_magnitude(&self, edge: Edge) -> u8 {
        (self.edge(edge).to_bits() >> (f32::MANTISSA_DIGITS - 1)) as u8
    }

    /// Finds each block's frequency for one run of the header of its innermost loop.
    fn solve_each_loop(&mut self, cfg: &Cfg) {
        self.blocks.refill(cfg.blocks.len(), 0.0);
        self.header_runs.refill(cfg.loops.len(), 0.0);
        self.loops.refill(cfg.loops.len(), LoopFlow::default());
        self.exits.clear();
        for (block, info) in &cfg.blocks {
            if info.is_entry() {
                let is_main_entry = info.client.index() == 0;
                self.blocks[block] = if is_main_entry { 1.0 } else { COLD_WEIGHT };
            } else if let Some(id) = cfg.loop_headed_by(block) {
                self.loops[id].entering = std::mem::replace(&mut self.blocks[block], 1.0);
            }
            let frequency = self.blocks[block];
            for edge in &cfg.edges[info.out_edges] {
                let flow = frequency * edge.probability;
                if let Some(left) = cfg.outermost_loop(block, |it| !it.blocks.contains(edge.to)) {
                    let (from, next) = (info.innermost_loop.unwrap(), self.loops[left].first_exit);
                    let exit = Exit { from, flow: flow.into(), to: edge.to, next };
                    self.loops[from].leaving += exit.flow;
                    self.loops[left].first_exit = self.exits.push(exit).into();
                } else if !edge.is_back() {
                    self.blocks[cfg.reducible_target(block, edge.to)] += flow;
                }
            }
            let mut around = info.innermost_loop;
            while let Some(finished) = cfg.loops.lookup(around)
                && finished.blocks.last() == block
            {
                self.close_loop(cfg, around.unwrap());
                around = finished.parent;
            }
        }
    }

    /// Hands the exits of a finished loop to their targets, and the rest of what leaves it to the
    /// loop around it.
    fn close_loop(&mut self, cfg: &Cfg, id: LoopId) {
        let (inner, LoopFlow { entering, mut leaving, first_exit, .. }) =
            (cfg.loops[id], self.loops[id]);
        let trips = leaving.max(MIN_FREQUENCY.into()).recip();
        self.header_runs[id] = entering * MAX_TRIPS.min(trips as f32);
        let (scale, mut next) = (trips * f64::from(entering), first_exit);
        while let Some(&exit) = self.exits.lookup(next) {
            // Rounding must not let more leave than there is.
            let flow = leaving.min(exit.flow * self.scale_to_open_loop(exit.from));
            (leaving, next) = (leaving - flow, exit.next);
            if exit.to > inner.header() {
                self.blocks[cfg.reducible_target(inner.header(), exit.to)] += (flow * scale) as f32;
            }
        }
        (self.loops[id].outer, self.loops[id].scale) = (inner.parent, scale);
        if let Some(outer) = self.loops.lookup_mut(inner.parent) {
            outer.leaving += leaving * scale;
        }
    }

    /// What turns a flow of the loop `id` into one of the innermost open loop around it. Halving
    /// the path on the way keeps deep nests cheap.
    fn scale_to_open_loop(&mut self, mut id: LoopId) -> f64 {
        // A product that overflowed could meet a flow of zero.
        let times = |one: f64, other: f64| (one * other).min(f64::MAX);
        let mut total = 1.0;
        while let Some(&outer) = self.loops.lookup(self.loops[id].outer) {
            let inner = &mut self.loops[id];
            if outer.outer.is_some() {
                (inner.outer, inner.scale) = (outer.outer, times(inner.scale, outer.scale));
            }
            (total, id) = (times(total, inner.scale), inner.outer.unwrap());
        }
        total
    }
}

#[inline]
fn bounded(frequency: f32) -> f32 {
    frequency.clamp(MIN_FREQUENCY, MAX_FREQUENCY)
}
