//! The weights and the limits of the heuristics. None affects correctness.
//!
//! Costs are in the units of the cost model, in which a store is 1, a load is 4 and a save is 5.

/// How many rounds the queue has. All but the last may evict; a third gains almost nothing.
pub const ROUNDS: u8 = 2;
/// How many times as heavy as its victim a bundle must be: the victim also pays for a store.
pub const EVICTION_MARGIN: f32 = 2.0;
/// A gap between two marks evicts only if it has fewer positions than this, and a victim loses at
/// most as many more on each side.
pub const MAX_STRETCH: u32 = 128;
/// Loads on the edges into a join must cost less than this share of the loads that they save.
/// Where it is a draw, the register is better left to others.
pub const JOIN_BIAS: f32 = 0.95;
/// What one bundle must save to open a saved register with no trial. Later ones repay the rest.
pub const OPEN_ALONE: f32 = 4.0;
/// A trial places a bundle afresh only if it may save this much, and this share of its cost.
pub const LEAST_HOPE: f32 = 0.05;
pub const LEAST_HOPE_SHARE: f32 = 0.1;
/// How many blocks, edges and marks all the splits may visit, for each step and each operand.
pub const FUEL: usize = 32;
