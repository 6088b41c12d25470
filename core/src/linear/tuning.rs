//! The weights of the heuristics. None affects correctness.
//!
//! Costs are in the units of the cost model, in which a store is 1 and a load is 4.

/// A read this many steps ahead counts half as much as one now.
pub const HORIZON: f32 = 50.0;
/// How many values a block's outlook keeps: about as many as there are registers to decide on.
pub const OUTLOOK: usize = 14;
/// The outlook drops a value that is less likely than this to be read.
pub const FAINT: f32 = 0.04;
/// How many reads ahead a hint is looked for.
pub const HINT_REACH: usize = 6;
/// How much dearer it is to evict a value that must be stored first. It is less than the model
/// says, because such a value is often stored later anyway.
pub const DIRTY: f32 = 1.1;
/// An input that could be read from memory is loaded if its next read counts this much.
pub const WORTH_A_REGISTER: f32 = 0.5;
/// What a first value must save for a saved register to be opened: across calls, under pressure
/// and in a loop. The save costs 5, but later values help to repay it.
pub const OPEN_CALL: f32 = 4.9;
pub const OPEN_PRESSURE: f32 = 2.0;
pub const OPEN_LOOP: f32 = 3.0;
/// How much more a displaced value must be worth than the one whose register it takes.
pub const DISPLACE: f32 = 1.25;
/// The chance that a value loses its register before a loop's latch: if the loop has too few
/// registers, and for each call.
pub const CROWD_LOSS: f32 = 0.3;
pub const CALL_LOSS: f32 = 0.4;
