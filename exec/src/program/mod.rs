//! Executable functions: those whose opcodes have a meaning of their own.
//!
//! A [`Program`] is some functions that may call each other. Three executors run it on one
//! runtime, which has a bounded memory and a moving collector:
//!
//! - The interpreter needs no allocation, and is the reference.
//! - [`Executor::Native`] is x86-64 emitted from an allocation of each function. A failed guard
//!   bails out to the interpreter, which comes back through OSR entries.
//! - [`Executor::Cranelift`], with the feature `cranelift`, is the same program compiled by
//!   `cranelift-codegen`, which knows nothing of the allocations.
//!
//! [`compare`] runs them all, the compiled ones in child processes. To make many calls of one
//! program, keep a [`Comparer`].
//!
//! ```
//! use regproof_exec::program::{Datum, Executor, Limits, Program, compare};
//!
//! let module = regproof_lir::text::parse("
//!     function square for x64 frame 0 {
//!     b0:
//!       v0:i64@rdi = entry
//!       move rdi -> rax
//!       v1:i64@rax = mul v0@rax, v0@rdi
//!       return v1@rax
//!     }")?;
//! let unit = &module.functions[0];
//! let program = Program::new(&unit.machine, [&unit.body])?;
//! let (allocations, limits) = ([unit.allocation.as_ref().unwrap()], Limits::default());
//! let found = compare(&program, &allocations, "square", &[Datum::I64(12)], &limits, Executor::ALL)?;
//! assert_eq!(found.reference.result, Ok(Some(Datum::I64(144))));
//! assert_eq!(found.ok(), Executor::Native.is_available());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
// Without native code, what the runtime offers to it goes unused.
#![cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]

mod compare;
mod datum;
mod emit;
mod error;
mod executor;
mod heap;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod host;
mod interpret;
mod link;
mod outcome;
mod runtime;

pub use compare::{Comparer, Comparison, compare};
pub use datum::{Datum, NAN_32, NAN_64};
pub use emit::{CELLS_BYTES, Cell, Code, Exits, lower};
pub use error::Error;
pub use executor::{Executor, Run};
#[cfg(all(target_os = "linux", target_arch = "x86_64", feature = "cranelift"))]
pub use host::Cranelift;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use host::Native;
pub use link::Program;
pub use outcome::{Counts, Limits, MAX_FIELDS, MEMORY_BYTES, Outcome, Stop, Trap};
