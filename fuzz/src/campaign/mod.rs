//! Testing an allocator on many cases, on every core.
//!
//! Workers take cases, judge the answers, and reduce the first case of each distinct fault. The
//! caller's thread saves and reports what they send, and watches for one that is stuck.

mod cases;
mod child;
mod diagnose;
mod finding;
mod settings;
mod shared;
mod summary;
mod supervisor;
mod worker;

pub use finding::Finding;
pub use settings::Campaign;
pub use summary::{Event, Summary};
