//! Runs a function and its register allocation, and compares what they do.
//!
//! [`compare`] takes any function, and gives its opaque instructions a synthetic meaning. It shares no
//! code with the checker, so it is a second opinion. [`program`] runs executable functions by their
//! real meaning.
//!
//! ```
//! use regproof_exec::{Options, compare};
//!
//! let module = regproof_lir::text::parse(r#"
//!     function lost for x64 frame 0 {
//!     b0:
//!       v0:int(rdi)@rdi = "entry"
//!       "call" clobbers(volatile)
//!       "return" v0@rdi
//!     }"#)?;
//! let unit = &module.functions[0];
//! let report = compare(&unit.machine, &unit.body, unit.allocation.as_ref().unwrap(), &Options::new())?;
//! let failure = report.failure.expect("the call destroys rdi");
//! assert!(failure.display(&unit.machine, &unit.body).to_string().contains("reads v0 from rdi"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod native;
pub mod program;
mod stopped;
mod synthetic;
pub mod x64;

pub use stopped::Stopped;
pub use synthetic::{
    Difference, Error, Executor, Failure, Malformed, Options, Report, Runner, compare,
};
