//! The fuzz target for the property `garbage`.
#![cfg_attr(fuzzing, no_main)]

include!("target.rs");
