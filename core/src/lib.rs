//! A register allocator that never returns a wrong answer: an independent checker judges each
//! result before you get it.
//!
//! [`allocate`] takes any [`Function`](regproof_lir::Function), so a compiler hands over its own
//! IR. `examples/jit.rs` fills a builder, and emits code from the result. This one comes from text:
//!
//! ```
//! use regproof_core::{Options, allocate};
//!
//! let module = regproof_lir::text::parse(r#"
//!     function twice for x64 {
//!     b0:
//!       v0:int(rdi) = "entry"
//!       v1:int(rax) = "call" v0(rdi) clobbers(rcx, rdx, rsi, rdi, r8, r9, r10, r11)
//!       v2:int(tied 0) = "add" v1, v0(any)
//!       "return" v2(rax)
//!     }"#)?;
//! let unit = &module.functions[0];
//! let result = allocate(&unit.machine, &unit.body, &Options::new())?;
//! // `v0` outlives the call, in a saved register or in the frame.
//! assert!(!result.saved.is_empty() || result.allocation.frame_size() > 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]
// The spine has a few helpers that only the optional algorithms call.
#![cfg_attr(
    not(all(feature = "simple", feature = "greedy", feature = "backtracking")),
    allow(dead_code)
)]

mod algorithms;
mod allocated;
mod allocator;
mod cancel;
mod cfg;
mod code;
mod collections;
pub mod cost;
mod entities;
mod error;
mod frequency;
pub mod intervals;
mod liveness;
pub mod moves;
mod options;
mod plan;
mod prune;
mod resolve;
mod spill_slots;
mod spill_stores;
mod stack_maps;
pub mod trace;
mod unreachable;

pub use algorithms::Algorithm;
pub use allocated::Allocated;
pub use allocator::{Allocator, allocate};
pub use error::Error;
pub use options::Options;
