//! The fuzz target for the property `allocate`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
