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
//!
//! # Features
//!
//! Without its default features the crate is the data model alone, which is all that the checker
//! needs: machines, functions, allocations and their builders.
//!
//! | feature | adds |
//! |---|---|
//! | `validate` | [`validate`], and the [`constraints`] solver and [`graph`] algorithms that it uses |
//! | `isa` | The executable x86-64 opcodes, in [`isa`] |
//! | `text` | Both of those, the [`text`] form, and the built-in machines, which are written in it |
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

// The data model.
mod allocation;
mod attributes;
mod body;
mod builder;
mod extension;
mod flat;
mod function;
mod index;
pub mod limits;
mod lists;
mod machine;
mod names;
mod operand;
mod reg_set;
pub mod span;
mod unconstrained;

pub use allocation::{Allocation, LabelRange, Location, Move, Point, Prologue, Root, Rooted};
pub use attributes::Attributes;
pub use body::{Body, Clobber, Input, Literal, Opcode};
pub use builder::{BuildError, FunctionBuilder, InstBuilder};
pub use extension::Extension;
pub use flat::{FlatBlock, FlatFunction, FlatInst};
pub use function::{Function, Safepoint};
pub use index::{Block, Class, Inst, InstRange, Reg, Set, Type, Value};
pub use machine::{ByteOrder, Machine, MachineBuilder, MachineError, RegKind, Rest, Trace};
pub use names::{Names, Place};
pub use operand::{Operand, Policy, PolicyKind, Role};
pub use reg_set::{RegSet, RegSetIter};
pub use unconstrained::Unconstrained;

#[cfg(feature = "validate")]
pub mod constraints;
#[cfg(feature = "validate")]
pub mod graph;
#[cfg(feature = "validate")]
mod validate;

#[cfg(feature = "validate")]
pub use validate::{InvalidFunction, Problem, Validator, validate};

#[cfg(feature = "isa")]
pub mod isa;
#[cfg(feature = "isa")]
mod opcode;

#[cfg(feature = "text")]
mod original;
#[cfg(feature = "text")]
mod spelling;
#[cfg(feature = "text")]
pub mod text;

#[cfg(feature = "text")]
pub use original::{Changed, check_unchanged};
