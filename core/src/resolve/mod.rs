//! Resolution: the moves that connect an algorithm's decisions, and their order.
//!
//! 1. `edges` compares the register states at the two ends of each edge, and plans a parallel move
//!    for the difference. That also takes the function out of SSA form. The algorithms call it.
//! 2. `schedule`, once the frame is laid out, merges all the plan's moves into the order that they
//!    run.
//! 3. `write` has [`crate::moves`] make a sequence of each parallel move, and fills in the
//!    allocation.

mod edges;
mod schedule;
mod write;

pub(crate) use edges::{BlockStates, resolve_edge};
pub(crate) use schedule::{MoveId, ParallelId, Schedule};
pub(crate) use write::{Written, write_locations, write_moves};
