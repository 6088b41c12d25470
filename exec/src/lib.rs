//! Runs a function and its register allocation, and compares what they do.

pub mod native;
pub mod program;
mod synthetic;
pub mod x64;

pub use synthetic::{
    Difference, Error, Executor, Failure, Found, Malformed, Options, Report, Runner, compare,
};
