//! The fuzzer's own tests.

mod generators;
mod harness;
mod own_cases;
mod reduction;
