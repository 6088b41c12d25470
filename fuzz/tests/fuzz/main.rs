//! The fuzzer's own tests.

mod generators;
