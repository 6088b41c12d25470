//! How often each block runs for one call of the function, from the branch probabilities.
//!
//! One forward pass suffices, because each loop is solved on its own for one run of its header.
//! The flow that leaves a loop waits until the loop's last block. By then the share that leaves is
//! known, and its reciprocal is the trip count.

use crate::cfg::{COLD_WEIGHT, Cfg, Edge, MAX_FREQUENCY, MIN_FREQUENCY};
use crate::collections::Table;
use crate::entities::{BlockId, LoopId};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::Function;

/// A loop that hardly ever leaves is still taken to end.
const MAX_TRIPS: f32 = 100.0;

/// A loop that the pass is inside.
struct OpenLoop {
    id: LoopId,
    /// The flow into it, for one run of the header around it.
    entering: f32,
    /// Where its exits start in `Frequencies::exits`.
    first_exit: usize,
}

#[derive(Default)]
pub(crate) struct Frequencies {
    blocks: PrimaryMap<BlockId, f32>,
    open_loops: Vec<OpenLoop>,
    /// The flow along each edge that leaves an open loop, and its target.
    exits: Vec<(f32, BlockId)>,
    /// How often each header runs: first for one run of the header around it, and then in all.
    header_runs: PrimaryMap<LoopId, f32>,
}

impl Frequencies {
    /// A frequency that the client gives overrides the estimate.
    pub fn estimate(&mut self, function: &impl Function, cfg: &Cfg) {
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
        self.blocks[block]
    }

    #[inline]
    pub fn edge(&self, edge: Edge) -> f32 {
        bounded(self.blocks[edge.from] * edge.probability)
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
        for (block, info) in &cfg.blocks {
            let around = cfg.loops.lookup(info.innermost_loop);
            if info.is_entry() {
                let is_main_entry = info.client.index() == 0;
                self.blocks[block] = if is_main_entry { 1.0 } else { COLD_WEIGHT };
            } else if around.is_some_and(|inner| inner.header() == block) {
                let id = info.innermost_loop.unwrap();
                let entering = std::mem::replace(&mut self.blocks[block], 1.0);
                self.open_loops.push(OpenLoop { id, entering, first_exit: self.exits.len() });
            }
            let frequency = self.blocks[block];
            for edge in &cfg.edges[info.out_edges] {
                let flow = frequency * edge.probability;
                if around.is_some_and(|inner| !inner.blocks.contains(edge.to)) {
                    self.exits.push((flow, edge.to));
                } else if !edge.is_back() {
                    self.blocks[cfg.reducible_target(block, edge.to)] += flow;
                }
            }
            let ends_here = |open: &mut OpenLoop| cfg.loops[open.id].blocks.last() == block;
            while let Some(finished) = self.open_loops.pop_if(ends_here) {
                self.close_loop(cfg, &finished);
            }
        }
    }

    /// Hands the exits of a finished loop to their targets, or to the loop around it.
    fn close_loop(&mut self, cfg: &Cfg, finished: &OpenLoop) {
        let leaving: f32 = self.exits[finished.first_exit..].iter().map(|exit| exit.0).sum();
        let trips = leaving.max(MIN_FREQUENCY).recip();
        self.header_runs[finished.id] = finished.entering * trips.min(MAX_TRIPS);
        let inner = cfg.loops[finished.id];
        let mut kept = finished.first_exit;
        for exit in finished.first_exit..self.exits.len() {
            let (flow, to) = (self.exits[exit].0 * trips * finished.entering, self.exits[exit].1);
            if inner.parent.expand().is_some_and(|outer| !cfg.loops[outer].blocks.contains(to)) {
                self.exits[kept] = (flow, to);
                kept += 1;
            } else if to > inner.header() {
                self.blocks[cfg.reducible_target(inner.header(), to)] += flow;
            }
        }
        self.exits.truncate(kept);
    }
}

#[inline]
fn bounded(frequency: f32) -> f32 {
    frequency.clamp(MIN_FREQUENCY, MAX_FREQUENCY)
}
