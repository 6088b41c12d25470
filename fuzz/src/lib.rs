//! Generates machines and functions, tests a register allocator on them, and reduces what fails.
//!
//! An allocator is a [`Subject`], as a function or a closure can be. A [`Campaign`] checks and executes
//! each of its answers. `examples/own_allocator.rs` has a whole allocator under test.
//!
//! ```
//! use regproof_fuzz::{Answer, Campaign, Fault, Feature, Features};
//! use regproof_lir::{Body, Machine};
//!
//! fn subject(machine: &Machine, body: &Body) -> Result<Answer, Fault> {
//!     // Yours goes here.
//!     let result = regproof_core::allocate(machine, body, &Default::default());
//!     result.map(|result| Answer::new(result.allocation)).map_err(Fault::refusal)
//! }
//!
//! let features = Features::ALL.without([Feature::Overlaps]);
//! let summary = Campaign::new().features(features).cases(20).run(|| subject, |_event| {})?;
//! assert!(summary.passed(), "{summary}");
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

mod builtin;
mod campaign;
mod case;
mod census;
mod detect;
mod dice;
mod draft;
mod fault;
mod feature;
mod generate;
mod graph;
mod judge;
mod mutate;
mod panics;
mod program;
mod properties;
mod reduce;
mod subject;

#[doc(hidden)]
pub use builtin::Builtin;
pub use campaign::{Campaign, Event, Finding, Summary};
pub use case::Case;
pub use census::Census;
pub use fault::{Fault, FaultKind};
pub use feature::{Feature, Features};
pub use judge::Judge;
#[doc(hidden)]
pub use mutate::Mutant;
#[doc(hidden)]
pub use program::Program;
#[doc(hidden)]
pub use properties::{Property, Tester, Violation};
pub use reduce::reduce;
pub use subject::{Answer, Subject};
