//! The fuzzer's own tests.

mod generators;
mod harness;
mod reduction;
