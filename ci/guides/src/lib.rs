//! The documentation's blocks of Rust, as doctests. `tests/commands` runs its commands.
#![cfg(doctest)]

include!(concat!(env!("OUT_DIR"), "/pages.rs"));
