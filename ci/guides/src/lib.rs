//! Makes a doctest of each block of Rust in these pages. `cli/tests/cli/docs.rs` runs their commands,
//! and sees that no page with Rust is missing here.
#![cfg(doctest)]

#[doc = include_str!("../../../docs/regalloc2.md")]
struct Regalloc2;

#[doc = include_str!("../../../docs/rust.md")]
struct Rust;
