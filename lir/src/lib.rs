//! Machines, SSA functions and their register allocations.
//!
//! A [`Machine`] describes registers and types. A function is anything that implements
//! [`Function`], so a compiler hands over its own IR. An [`Allocation`] says where each operand
//! is and which moves run in between.
//!
//! A [`FunctionBuilder`] makes a [`Body`], this crate's own function, and [`text`] reads and prints one.
//!
//! ```
//! use regproof_lir::{FunctionBuilder, Machine, Policy, text, validate};
//!
//! let machine: Machine = "machine toy {\n class int size 8\n regs r0 r1\n }".parse()?;
//! let (int, r0) = (machine.type_named("int").unwrap(), machine.reg_named("r0").unwrap());
//!
//! let mut f = FunctionBuilder::new(&machine, "double");
//! let (block, x, sum) = (f.block(), f.value(int), f.value(int));
//! f.inst(block, "entry").output(x).with(Policy::Fixed(r0));
//! f.inst(block, "add").output(sum).with(Policy::Tied(0)).input(x).input(x);
//! f.inst(block, "return").input(sum).with(Policy::Fixed(r0));
//! let body = f.finish()?;
//!
//! validate(&machine, &body)?;
//! assert!(text::print(&machine, &body, None).contains(r#"v1:int(tied 0) = "add" v0, v0"#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod allocation;
mod body;
#[doc(hidden)]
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
#[doc(hidden)]
pub mod span;
mod spelling;
pub mod text;
mod validate;

pub use allocation::{Allocation, LabelRange, Location, Move, Point, Prologue, Root, Rooted};
pub use body::{Body, BuildError, Clobber, FunctionBuilder, Input, InstBuilder, Literal, Opcode};
pub use function::{Function, Safepoint};
pub use index::{Block, Class, Inst, InstRange, Reg, Set, Type, Value};
pub use machine::{ByteOrder, Machine, MachineBuilder, MachineError, RegKind, Trace};
pub use names::{Names, Place};
pub use operand::{Operand, Policy, Role};
#[doc(hidden)]
pub use original::{Changed, check_unchanged};
pub use reg_set::{RegSet, RegSetIter};
#[doc(hidden)]
pub use validate::Validator;
pub use validate::{InvalidFunction, Problem, validate};
