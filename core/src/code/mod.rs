//! The function's instructions in linear order, as flat tables of uses and definitions.
//!
//! The client's `Function` is read once, here, so the later stages are not generic over it. Two
//! things are simplified on the way. Copies (`same` outputs) are propagated: each use names the
//! *source* of its value, so a copy needs no location. And each temp gets a value number of its
//! own, above the function's.

mod build;
mod copies;
mod pins;
mod tables;

pub(crate) use build::recoveries;
pub(crate) use pins::{Bundle, Dispatch, Pins};
pub(crate) use tables::{
    Access, BlockCode, Code, EdgeSite, Input, InstInfo, OperandInfo, Operands, Origin, ValueInfo,
};
