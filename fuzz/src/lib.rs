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
//! let features = Features::VERSION_1.without([Feature::Overlaps]);
//! let summary = Campaign::new().features(features).cases(20).run(|| subject, |_event| {})?;
//! assert!(summary.passed(), "{summary}");
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! The modules hold the parts that the generator is made of, for writing another one.
#![forbid(unsafe_code)]

mod campaign;
mod case;
mod census;
mod declined;
mod detect;
pub mod dice;
pub mod draft;
mod fault;
mod feature;
pub mod generate;
pub mod graph;
mod judge;
mod like;
mod mutate;
mod panics;
mod reduce;
mod serve;
mod subject;

pub use campaign::{Campaign, Event, Finding, Summary};
pub use case::Case;
pub use census::Census;
pub use declined::{Declined, Reason};
pub use fault::{Fault, FaultKind};
pub use feature::{Feature, Features, UnknownFeature};
pub use judge::Judge;
pub use like::Shapes;
pub use mutate::{Mutant, Original};
pub use panics::catch;
pub use reduce::reduce;
pub use serve::serve;
pub use subject::{Answer, Subject};
