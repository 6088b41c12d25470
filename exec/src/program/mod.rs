//! Executable functions: those whose opcodes have a meaning of their own.
//!
//! A [`Program`] is some functions that may call each other. Three executors run it on one
//! runtime, which has a bounded memory and a moving collector:
//!
//! - [`Program::interpret`] needs no allocation, and is the reference.
//! - [`Code`] is x86-64 emitted from an allocation of each function, and `Native` calls it. A
//!   failed guard bails out to the interpreter, which comes back through OSR entries.
//! - [`Executor::Cranelift`], with the feature `cranelift`, is the same program compiled by
//!   `cranelift-codegen`, which knows nothing of the allocations.
//!
//! [`compare`] runs them all, the compiled ones in child processes.
// Without native code, what the runtime offers to it goes unused.
#![cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]

mod compare;
mod datum;
mod emit;
mod heap;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod host;
mod interpret;
mod link;
mod outcome;
mod runtime;

pub use compare::{Comparison, Executor, Run, compare};
pub use datum::Datum;
pub use emit::Code;
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "cranelift"))]
#[doc(hidden)]
pub use host::Cranelift;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use host::Native;
pub use link::{Error, Program};
pub use outcome::{Counts, Limits, Outcome, Stop, Trap};

#[doc(hidden)]
pub use {
    datum::{NAN_32, NAN_64},
    emit::{CELLS_BYTES, Cell, Exits, lower},
    outcome::{MAX_FIELDS, MEMORY_BYTES},
};
