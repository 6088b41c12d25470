//! The fuzz target for the property `completeness`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
