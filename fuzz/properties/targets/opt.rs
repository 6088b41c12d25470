//! The fuzz target for the property `opt`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
