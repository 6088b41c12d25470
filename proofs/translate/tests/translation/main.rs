//! Tests of what the theorem trusts: that the translation means what the Rust does, and that the
//! specification has teeth.

extern crate alloc;

mod arithmetic;
// One corner is that a loop does not see a change to its bound.
#[allow(clippy::mut_range_bound)]
mod corners;
mod damage;
mod lean;
mod refusals;
mod refutation;
mod replay;
mod submission;

// The checker keeps these private, so they are compiled again here.
#[path = "../../../../checker/src/array.rs"]
mod array;
#[allow(dead_code)]
#[path = "../../../../checker/src/error.rs"]
mod error;
#[path = "../../../../checker/src/import.rs"]
mod import;
#[allow(dead_code)]
#[path = "../../../../checker/src/kernel/mod.rs"]
mod kernel;
#[allow(dead_code)]
#[path = "../../../../checker/src/message.rs"]
mod message;
#[allow(dead_code)]
#[path = "../../../../checker/src/search/mod.rs"]
mod search;

use error::{CheckError, ErrorKind, Site};
