//! Generates machines and functions, tests a register allocator on them, and reduces what fails.
//!
//! ```
//! use regproof_core::Algorithm;
//! use regproof_fuzz::{Builtin, Case, Features, Judge};
//!
//! let (mut judge, mut allocator) = (Judge::new(), Builtin::new(Algorithm::default()));
//! for seed in 0..10 {
//!     judge.test(&mut allocator, &Case::from_seed(seed, Features::ALL))?;
//! }
//! # Ok::<(), regproof_fuzz::Fault>(())
//! ```
#![forbid(unsafe_code)]

mod campaign;
mod case;
mod census;
mod dice;
mod draft;
mod fault;
mod feature;
mod generate;
mod graph;
mod judge;
mod mutate;
mod program;
mod properties;
mod reduce;
mod subject;

pub use campaign::{Campaign, Event, Finding, Summary};
pub use case::Case;
pub use census::Census;
pub use fault::{Fault, FaultKind};
pub use feature::{Feature, Features};
pub use judge::Judge;
pub use mutate::Mutant;
pub use program::Program;
pub use properties::{Property, Tester, Violation};
pub use reduce::{reduce, reduce_allocated};
pub use subject::{Answer, Builtin, Subject};
