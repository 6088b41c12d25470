//! What must hold of regproof itself. Each property is written once, and takes any bytes: from
//! libFuzzer under `cargo fuzz`, and from `bolero` under `cargo test`.
#![forbid(unsafe_code)]

mod allocations;
mod flat;
mod garbage;
mod moves;
mod mutants;
mod passes;
mod program;
mod programs;
mod property;
mod state;
mod text;
mod verdicts;

pub use program::Program;
pub use property::{Property, Violation};
pub use state::Tester;
pub use verdicts::Verdicts;
