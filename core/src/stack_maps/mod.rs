//! Tells the garbage collector and the debugger where the values are.
//!
//! Both combine two things: the intervals say which values are live at an instruction, and the
//! plan's register states say which of those are in registers. The others are in their slots.

mod debug_ranges;
mod safepoints;
mod sweep;

pub(crate) use debug_ranges::DebugRanges;
pub(crate) use safepoints::{StackMaps, temp_roots};
pub(crate) use sweep::{LiveSweep, Whereabouts};
