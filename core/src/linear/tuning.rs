//! The weights of the heuristics. None affects correctness.
//!
//! Costs are in the units of the cost model, in which a store is 1 and a load is 4.

/// A read this many steps ahead counts half as much as one now.
pub const HORIZON: f32 = 60.0;
/// How many values a block's outlook keeps: about as many as there are registers.
pub const OUTLOOK: f32 = 16.0;
/// The outlook drops a value that is less likely than this to be read.
pub const FAINT: f32 = 0.02;
/// What a value counts for when the outlook has dropped it.
pub const UNSEEN: f32 = 0.01;
/// What is left of a read that comes after a call, which the value may not survive.
pub const PAST_CALL: f32 = 0.95;
/// How much dearer it is to evict a value that must be stored first.
pub const DIRTY: f32 = 1.25;
/// A value seeks a register that survives calls if it crosses them this often for each run of
/// the block.
pub const CROSSING: f32 = 0.2;
/// What a first value must save for a saved register to be opened: across calls, under pressure
/// and in a loop. Each is below the cost of the save, which later values help to repay.
pub const OPEN_CALL: f32 = 4.0;
pub const OPEN_PRESSURE: f32 = 2.0;
pub const OPEN_LOOP: f32 = 3.0;
/// How much more a displaced value must be worth than the one whose register it takes.
pub const DISPLACE: f32 = 1.5;
/// A displaced value that is at home already is not worth a copy below this chance of a read.
pub const MOVE_MIN: f32 = 0.03;
/// At a join: the share of a store that keeping a value, or a phi, in a register avoids for good.
pub const JOIN_STORE: f32 = 0.5;
pub const PHI_STORE: f32 = 1.0;
/// At a join: how far a chance of a read is trusted against loads on the edges.
pub const JOIN_BIAS: f32 = 1.0;
/// At a join: the chance that a value in a volatile register finds no shelter at the next call.
pub const JOIN_SOON: f32 = 0.7;
/// At a loop header: the chance that a value loses its register before the latch, in a loop with
/// too few registers, and to a call.
pub const CROWD: f32 = 0.5;
pub const CALL_LOSS: f32 = 0.5;
