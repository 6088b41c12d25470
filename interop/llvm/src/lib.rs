//! Checks the register allocators of a stock LLVM. `docs/llvm.md` is the guide to the command.
//!
//! A [`Compiler`] runs with a plugin, which writes each function down before and after allocation. Each
//! [`Recorded`] function is translated into LIR, and regproof's checker gives the [`Verdict`]. On request
//! the plugin has regproof allocate the registers too, through the library in `interop/llvm-allocator`.
//!
//! For regproof's own crates: it may change in any release.

mod compiler;
mod explain;
mod generate;
mod import;
mod isa;
mod judge;
mod listing;
#[cfg(test)]
mod planted;
mod plugin;
mod record;
mod recording;
mod ssa;
mod target;

pub use compiler::{Compiler, Observed};
pub use generate::generate;
pub use plugin::fingerprint;
pub use record::Outcome;
pub use recording::{Inspector, Recorded, Recording};
use std::ops::Range;

/// What the checker says of a function.
pub enum Verdict {
    /// The allocation is correct.
    Accepted,
    /// It is not.
    Wrong(Box<Fault>),
    /// It may be either, for this reason.
    Unchecked(String),
}

/// A wrong allocation, in LLVM's terms.
pub struct Fault {
    /// The checker's rule that it breaks.
    pub rule: &'static str,
    /// What is wrong, in a sentence.
    pub message: String,
    /// The same for faults that are likely to have one cause.
    pub signature: String,
    /// The function's MIR.
    pub listing: String,
    /// Parts of the listing, and what to say of each. The first is the main one.
    pub labels: Vec<(Range<usize>, String)>,
    /// The instructions that matter most, each with its block and source line.
    pub notes: Vec<String>,
}

/// A function as text.
#[derive(Default)]
pub struct Dump {
    /// A LIR file.
    pub lir: String,
    /// The MIR that errors point into.
    pub listing: String,
}
