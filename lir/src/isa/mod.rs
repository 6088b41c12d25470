//! The executable instruction set: opcodes with a meaning, under x86-64's constraints.
//!
//! One table has each [`Op`]'s signature, constraints and effects. The text reader and the builder
//! fill in from it whatever constraints an instruction leaves out, and refuse those that contradict it.
//!
//! ```
//! use regproof_lir::isa::{Kind, Op, Target};
//! use regproof_lir::{FunctionBuilder, Machine, text};
//! let machine = Machine::builtin("x64").unwrap();
//! let i64 = Target::new(&machine).type_of(Kind::I64).unwrap();
//!
//! let mut f = FunctionBuilder::new(&machine, "quotient");
//! let (block, [a, b, q]) = (f.block(), [(); 3].map(|()| f.value(i64)));
//! f.inst(block, Op::Entry).output(a).output(b);
//! f.inst(block, Op::Div).output(q).input(a).input(b);
//! f.inst(block, Op::Return).input(q);
//!
//! let printed = text::print(&machine, &f.finish()?, None);
//! assert!(printed.contains("v2:i64(rax) = div v0(rax), v1(any) temps(i64(rdx))"));
//! # Ok::<(), regproof_lir::BuildError>(())
//! ```

mod constant;
mod constrain;
pub mod evaluate;
mod instruction;
pub(crate) mod number;
mod signature;
mod target;

pub use crate::opcode::{Clobbers, Cond, Count, Flow, Gpr, Guard, Kind, Op, Place, Port, Spec};
pub use constrain::decode;
pub use instruction::{DecodeError, Input, Instruction, Term, is_executable};
pub use target::Target;

pub(crate) use constrain::supply;
