//! The parts of an x86-64 emitter: registers, an assembler, and every form of move.
//!
//! They only produce bytes, so they work on any host.
//!
//! For regproof's own crates: it may change in any release.

mod asm;
mod host;
mod moves;
mod regs;

pub use asm::{Asm, Label};
pub use moves::{Place, SCRATCH_BYTES, Source, Transfer};
pub use regs::{NotX64, RegMap, X64Reg};
