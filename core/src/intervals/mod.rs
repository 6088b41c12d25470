//! Live intervals: where each value is live, and where it is used.
//!
//! The reachable blocks are put in one linear order, in which each loop is contiguous. Each
//! instruction then has two positions: an even one, for early writes and for reads, and the next,
//! for the other writes and for late reads. A value's interval is the ranges of positions where it
//! is live. A copy has the interval of its source.
//!
//! The intervals of a function share their structure. Each rests on the persistent live sets of the
//! blocks, and lists only a bounded number of holes by itself. So all of them together take room in
//! proportion to the function, even where each of many values has many holes.

mod conservative;
mod exact;
mod holes;
mod lifetimes;
mod pressure;
mod public;

pub(crate) use conservative::ConservativeIntervals;
pub(crate) use exact::{Analyses, LiveIntervals};
pub(crate) use lifetimes::{ExactLifetimes, Lifetimes, RangeCursors};
pub use public::{Intervals, LoopExtent, Use};
