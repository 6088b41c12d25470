//! The fuzz target for the property `text`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
