//! The weights of the heuristics. None affects correctness.
//!
//! Costs are in the units of the cost model, in which a store is 1 and a load is 4.

/// A use this many instructions ahead counts half as much as one now.
pub const HALF_WEIGHT_DISTANCE: f32 = 60.0;
/// A call is as far as this many instructions: few registers survive it, so holding one across it
/// is more likely to keep another value out.
pub const CALL_DISTANCE: f32 = 15.0;
/// How many next uses are kept for each block: about as many as there are registers to decide on.
pub const USES_PER_BLOCK: usize = 14;
/// A next use that counts less than this is forgotten.
pub const MIN_USE_WEIGHT: f32 = 0.04;
/// How many uses ahead a hint is looked for.
pub const HINT_DISTANCE: usize = 6;
/// How much more it costs to evict a value that must be stored first. It is less than the model
/// says, because such a value is often stored later anyway.
pub const DIRTY_PENALTY: f32 = 1.2;
/// An input that could be read from memory is loaded if its next use counts this much.
pub const LOAD_THRESHOLD: f32 = 0.5;
/// What the first value in a callee-saved register must gain: across calls, under pressure and in
/// a loop. The save and restore cost 5, but later values help to repay them.
pub const SAVE_FOR_CALLS: f32 = 4.9;
pub const SAVE_FOR_PRESSURE: f32 = 2.0;
pub const SAVE_FOR_LOOP: f32 = 3.0;
/// A value with this many uses is taken to gain that much, which bounds the work of counting.
pub const USES_THAT_REPAY: usize = 64;
/// How much heavier a displaced value must be than the one whose register it takes.
pub const RELOCATION_MARGIN: f32 = 0.5;
/// A join takes a value in the preserved register of a minority of its edges if the value has this
/// many calls ahead for each copy that this adds.
pub const CROSSINGS_FOR_COPY: f32 = 8.0;
/// The probability that a value loses its register before a loop's back edge: if the loop has too
/// few registers, and for each call.
pub const LOSS_TO_PRESSURE: f32 = 0.3;
pub const LOSS_TO_CALL: f32 = 0.4;
/// The same for each call, if the loop never reads the value. No use then reloads it on the way.
pub const LOSS_TO_CALL_UNREAD: f32 = 0.8;
/// How far a phi ranks above an invariant that a loop uses as much: in memory it needs stores too.
pub const PHI_PRIORITY: f32 = 0.5;
/// A loop's header makes way for the constraints of the blocks that run on this share of the trips.
pub const COMMON_PATH: f32 = 0.4;
/// A value with this many uses in a loop is taken to be read on every trip.
pub const USES_COUNTED: usize = 8;
