//! The weights and the limits of the heuristics. None affects correctness.
//!
//! Costs are in the units of the cost model, in which a store is 1, a load is 4 and a save is 5.

/// How many rounds the queue has. All but the last may evict; a third gains almost nothing.
pub const ROUNDS: u8 = 2;
/// How many times as heavy as its victim a bundle must be: the victim also pays for a store.
pub const EVICTION_MARGIN: f32 = 2.0;
/// A gap between two uses evicts only if it has fewer points than this, and a victim loses at most
/// as many more on each side.
pub const MAX_STRETCH: u32 = 128;
/// Loads on the edges into a join must cost less than this share of the loads that they save.
/// Where it is a draw, the register is better left to others.
pub const JOIN_BIAS: f32 = 0.95;
/// What one bundle must gain to take an unused callee-saved register with no trial. Later ones
/// repay the rest of the save.
pub const SAVE_FOR_ONE_BUNDLE: f32 = 4.0;
/// A trial places a bundle afresh only if that may gain this much, and this share of its cost.
pub const MIN_BENEFIT: f32 = 0.05;
pub const MIN_BENEFIT_SHARE: f32 = 0.1;
/// How many blocks, edges and uses all the splits may visit, for each instruction and each operand.
pub const SPLIT_BUDGET: usize = 32;
