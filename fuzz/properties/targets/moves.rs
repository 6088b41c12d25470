//! The fuzz target for the property `moves`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
