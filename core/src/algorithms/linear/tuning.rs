//! The weights of the heuristics. None affects correctness.
//!
//! Costs are in the units of the cost model, in which a store is 1 and a load is 4.

/// A use this many instructions ahead counts half as much as one now.
pub const HALF_WEIGHT_DISTANCE: f32 = 50.0;
/// How many next uses are kept for each block: about as many as there are registers to decide on.
pub const USES_PER_BLOCK: usize = 14;
/// A next use that counts less than this is forgotten.
pub const MIN_USE_WEIGHT: f32 = 0.04;
/// How many uses ahead a hint is looked for.
pub const HINT_DISTANCE: usize = 6;
/// How much more it costs to evict a value that must be stored first. It is less than the model
/// says, because such a value is often stored later anyway.
pub const DIRTY_PENALTY: f32 = 1.1;
/// An input that could be read from memory is loaded if its next use counts this much.
pub const LOAD_THRESHOLD: f32 = 0.5;
/// What the first value in a callee-saved register must gain: across calls, under pressure and in
/// a loop. The save and restore cost 5, but later values help to repay them.
pub const SAVE_FOR_CALLS: f32 = 4.9;
pub const SAVE_FOR_PRESSURE: f32 = 2.0;
pub const SAVE_FOR_LOOP: f32 = 3.0;
/// How many times as heavy a displaced value must be as the one whose register it takes.
pub const RELOCATION_MARGIN: f32 = 1.25;
/// The probability that a value loses its register before a loop's back edge: if the loop has too
/// few registers, and for each call.
pub const LOSS_TO_PRESSURE: f32 = 0.3;
pub const LOSS_TO_CALL: f32 = 0.4;
