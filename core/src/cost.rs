//! The cost of an allocation, by a model that stands in for run time.
//!
//! Each load, store, copy and rematerialization has a weight, which is multiplied by its block's
//! frequency. *Overhead* is their sum for each instruction that runs. The function's own
//! instructions cost nothing, so leaving one out, as a constant or a dropped `pure` one, saves nothing.

use crate::cfg::{Cfg, Forwarding};
use crate::collections::Table;
use crate::entities::BlockId;
use cranelift_entity::PrimaryMap;
use regproof_lir::{Allocation, Function, Location, Machine, Point, RegKind, RegSet, Role};

/// The weights of LLVM's allocation score.
pub(crate) const LOAD: f32 = 4.0;
pub(crate) const STORE: f32 = 1.0;
pub(crate) const COPY: f32 = 0.2;
pub(crate) const REMATERIALIZATION: f32 = 1.0;
/// A callee-saved register is stored and loaded once for each call of the function.
pub(crate) const SAVE: f32 = STORE + LOAD;
/// How many times the frequencies are swept. It also bounds what one deep loop can weigh.
const SWEEPS: usize = 200;

/// What it costs to bring a value back into a register.
#[inline]
pub(crate) fn reload_cost(is_constant: bool) -> f32 {
    if is_constant { REMATERIALIZATION } else { LOAD }
}

/// What an allocation adds to a function, or to several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// The function's own instructions.
    pub instructions: u64,
    /// Moves and inputs that read memory, the inputs of remakes included.
    pub loads: u64,
    /// Moves and outputs that write memory.
    pub stores: u64,
    /// Moves between registers, of one class or two. An exchange counts as two.
    pub copies: u64,
    /// Remakes, and moves from a constant to a register. One to memory is just a store.
    pub rematerializations: u64,
    /// Saved registers that are written, but for those that the allocation saves with its own moves.
    pub saved: u64,
    /// The size of the frame.
    pub frame_bytes: u64,
    /// The weighted cost of all that, for each instruction that runs.
    pub overhead: f64,
}

impl Cost {
    /// Counts a move between two places, where `Location::None` is an instruction, and returns its
    /// weight.
    fn count(&mut self, from: Location, to: Location) -> f64 {
        let is_made = matches!(from, Location::Constant(_) | Location::Remade(_));
        let kinds = [
            (&mut self.loads, LOAD, from.is_memory()),
            (&mut self.stores, STORE, to.is_memory()),
            (&mut self.copies, COPY, from.reg().and(to.reg()).is_some()),
            (&mut self.rematerializations, REMATERIALIZATION, is_made && to.reg().is_some()),
        ];
        let mut sum = 0.0;
        for (count, weight, _) in kinds.into_iter().filter(|kind| kind.2) {
            *count += 1;
            sum += f64::from(weight);
        }
        sum
    }
}

/// The cost of several functions. Its overhead is their mean, weighted by instruction count.
#[derive(Clone, Copy, Debug, Default)]
pub struct Total(Cost);

impl Total {
    /// Adds a function.
    pub fn add(&mut self, cost: &Cost) {
        let sum = &mut self.0;
        sum.instructions += cost.instructions;
        sum.loads += cost.loads;
        sum.stores += cost.stores;
        sum.copies += cost.copies;
        sum.rematerializations += cost.rematerializations;
        sum.saved += cost.saved;
        sum.frame_bytes += cost.frame_bytes;
        sum.overhead += cost.overhead * cost.instructions as f64;
    }

    /// The cost of the functions so far.
    pub fn cost(&self) -> Cost {
        Cost { overhead: self.0.overhead / self.0.instructions.max(1) as f64, ..self.0 }
    }
}

/// The cost of `allocation`, which need not be correct. `function` must be valid.
pub fn measure(machine: &Machine, function: &impl Function, allocation: &Allocation) -> Cost {
    measure_blocks(machine, function, allocation, |_, _| {})
}

/// The same, and it tells `each` the frequency and the weighted cost of every block, in order. A block pays
/// for the moves on its edges, and none for the prologue's saves.
pub fn measure_blocks(
    machine: &Machine,
    function: &impl Function,
    allocation: &Allocation,
    mut each: impl FnMut(f64, f64),
) -> Cost {
    let mut cfg = Cfg::default();
    cfg.build(function, Forwarding::Keep);
    let frequencies = sweep(function, &cfg);
    let frame_bytes = allocation.frame_size().into();
    let mut cost =
        Cost { instructions: function.num_insts() as u64, frame_bytes, ..Cost::default() };
    let (mut spent, mut executed, mut written) = (0.0, 0.0, RegSet::EMPTY);
    let mut count = |from: Location, to: Location| {
        written |= to.reg().into_iter().collect();
        let inputs = allocation.remake(from).map_or(&[][..], |(_, inputs)| inputs);
        let loads: f64 = inputs.iter().map(|&input| cost.count(input, Location::None)).sum();
        loads + cost.count(from, to)
    };
    for (block, id) in cfg.block_ids.iter() {
        let frequency = id.map(|id| frequencies[id]).unwrap_or(0.0);
        let mut weight = 0.0;
        for inst in function.insts(block).iter() {
            for single in allocation.moves(Point::Before(inst)) {
                weight += count(single.from, single.to);
            }
            for (operand, &location) in function.operands(inst).zip(allocation.locations(inst)) {
                weight += match operand.role() {
                    role if role.is_input() => count(location, Location::None),
                    role if role.is_output() || role == Role::Temp => {
                        count(Location::None, location)
                    }
                    _ => 0.0,
                };
            }
        }
        let edges = id.map(|id| cfg.out_edges(id)).unwrap_or_default();
        for (number, edge) in (0..).zip(edges) {
            for single in allocation.moves(Point::Edge(block, number)) {
                weight += count(single.from, single.to) * f64::from(edge.probability);
            }
        }
        each(frequency, weight * frequency);
        spent += weight * frequency;
        executed += function.insts(block).len() as f64 * frequency;
    }
    written &= allocation.prologue().saved.unwrap_or(written);
    cost.saved = (written & machine.regs_of_kind(RegKind::Saved)).len() as u64;
    spent += cost.saved as f64 * f64::from(SAVE);
    cost.overhead = if executed > 0.0 { spent / executed } else { 0.0 };
    cost
}

/// How often the model takes each block to run for one call, by the block's index. An unreachable
/// block has 0. `function` must be valid.
pub fn frequencies(function: &impl Function) -> Vec<f64> {
    let mut cfg = Cfg::default();
    cfg.build(function, Forwarding::Keep);
    let swept = sweep(function, &cfg);
    cfg.block_ids.values().map(|id| id.map(|id| swept[id]).unwrap_or(0.0)).collect()
}

/// The frequency of each block. The algorithms use a quicker estimate; they are judged by this one.
fn sweep(function: &impl Function, cfg: &Cfg) -> PrimaryMap<BlockId, f64> {
    let mut frequencies = PrimaryMap::new();
    frequencies.refill(cfg.blocks.len(), 0.0);
    for _ in 0..if cfg.loops.is_empty() { 1 } else { SWEEPS } {
        for block in cfg.reverse_postorder() {
            let client = cfg.blocks[block].client;
            let edges = cfg.in_edges(block).iter().map(|&edge| cfg.edges[edge]);
            let arriving: f64 =
                edges.map(|edge| frequencies[edge.from] * f64::from(edge.probability)).sum();
            let estimate = arriving + f64::from(u8::from(client.index() == 0));
            frequencies[block] = function.frequency(client).map_or(estimate, f64::from);
        }
    }
    frequencies
}
