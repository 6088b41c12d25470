//! The measurements. Each adds its tables to the report, and its figures to the targets.

pub mod algorithms;
pub mod corpus;
pub mod files;
pub mod growth;
pub mod limits;
pub mod memory;
pub mod passes;
pub mod text;
pub mod unseen;
pub mod wasmtime;
