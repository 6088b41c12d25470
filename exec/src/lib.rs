//! Runs a function and its register allocation, and compares what they do.

pub mod native;
pub mod x64;
