//! Machines, SSA functions and their register allocations.
//!
//! A [`Machine`] describes registers and types. A function is anything that implements
//! [`Function`], so a compiler hands over its own IR. An [`Allocation`] says where each operand
//! is and which moves run in between.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod allocation;
mod body;
pub mod constraints;
mod function;
mod index;
pub mod isa;
pub mod limits;
mod lists;
mod machine;
mod names;
mod operand;
mod original;
mod reg_set;
#[doc(hidden)]
pub mod rewrite;
pub mod text;
mod validate;

pub use allocation::{Allocation, LabelRange, Location, Move, Point, Root, Rooted};
pub use body::{Body, BuildError, Clobber, FunctionBuilder, Input, InstBuilder, Literal, Opcode};
pub use function::{Function, Safepoint};
pub use index::{Block, Class, Inst, InstRange, Reg, Set, Type, Value};
pub use machine::{Machine, MachineBuilder, MachineError, RegKind, Trace};
pub use names::{Names, Place};
pub use operand::{Operand, Policy, Role};
pub use original::{Changed, check_unchanged};
pub use reg_set::RegSet;
pub use validate::{InvalidFunction, Problem, Validator, validate};
