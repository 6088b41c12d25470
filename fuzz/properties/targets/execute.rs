//! The fuzz target for the property `execute`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
