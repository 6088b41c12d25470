//! The fuzz target for the property `soundness`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
