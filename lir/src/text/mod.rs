//! The text form of machines, functions and allocations.
//!
//! ```
//! use regproof_lir::text;
//! let source = r#"
//! function first for x64 {
//! b0:
//!   v0:int(rdi) = "entry"
//!   "return" v0(rax)
//! }
//! "#;
//! let unit = &text::parse(source)?.functions[0];
//! let mut printed = String::from("\n");
//! text::print_function(&mut printed, &unit.machine, &unit.body, unit.allocation.as_ref());
//! assert_eq!(printed, source);
//! # Ok::<(), text::ParseError>(())
//! ```

mod builtin;
mod cursor;
mod dictionary;
mod dump;
mod error;
mod function;
mod header;
mod instruction;
mod machine;
mod moves;
mod outline;
mod print;
mod print_machine;
mod quoting;
mod version;

pub use dump::{dump, to_body};
pub use error::{ParseError, Position};
pub use outline::{FunctionText, Item, outline};
pub use print::print_function;
pub use print_machine::print_machine;
pub use quoting::spelled;
pub use version::Version;

use crate::{Allocation, Body, Machine, Place};
use alloc::{string::String, sync::Arc, vec::Vec};
use core::ops::Range;

/// What a file holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// The machines that it defines, in order.
    pub machines: Vec<Machine>,
    /// Its functions, in order.
    pub functions: Vec<Unit>,
}

/// A function that was read, with its machine and its allocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unit {
    /// The machine that it is for.
    pub machine: Arc<Machine>,
    /// The function.
    pub body: Body,
    /// The allocation, if the text gives a `frame`.
    pub allocation: Option<Allocation>,
    /// Its bytes in the source.
    pub span: Range<usize>,
}

impl Unit {
    /// A function that comes from no text, and so has no bytes in a source.
    pub fn new(machine: Arc<Machine>, body: Body, allocation: Option<Allocation>) -> Self {
        Self { machine, body, allocation, span: 0..0 }
    }

    /// The bytes of `source` that wrote each of `places`, where it has them.
    ///
    /// Reading keeps no positions, so this reads the function again: ask for all places at once.
    pub fn locate(&self, source: &str, places: &[Place]) -> Vec<Option<Range<usize>>> {
        function::locate(source, self.span.clone(), &self.machine, places)
    }
}

/// Reads a file. It checks the syntax and the names; [`validate`](crate::validate) judges the
/// functions, and the checker their allocations.
pub fn parse(source: &str) -> Result<Module, ParseError> {
    let mut module = Module::default();
    for item in outline(source)? {
        match item {
            Item::Machine(machine) => module.machines.push(Machine::clone(&machine)),
            Item::Function(function) => module.functions.push(function.parse()?),
        }
    }
    Ok(module)
}

/// Reads a file that defines one machine.
///
/// ```
/// let machine: regproof_lir::Machine = "machine toy {
///   class int size 8
///     regs r0 r1
/// }".parse()?;
/// assert_eq!(machine.regs().len(), 2);
/// # Ok::<(), regproof_lir::text::ParseError>(())
/// ```
impl core::str::FromStr for Machine {
    type Err = ParseError;

    fn from_str(source: &str) -> Result<Self, ParseError> {
        let [machine] = parse(source)?.machines.try_into().map_err(|all: Vec<_>| {
            let message = alloc::format!("expected one machine, found {}", all.len());
            ParseError::new(source, 0..0, message)
        })?;
        Ok(machine)
    }
}

/// A whole file that holds one machine and one function, in the lowest [`Version`] that can.
///
/// It leaves out what the allocation says of operands, edges or safepoints that the function does
/// not have. [`dump`] refuses those, so use that to pass on an allocation that may be wrong.
pub fn print(machine: &Machine, body: &Body, allocation: Option<&Allocation>) -> String {
    let version = Version::of_machine(machine).max(Version::of_function(machine, body, allocation));
    let mut out = String::from(version.line());
    out.push('\n');
    version.print_machine(&mut out, machine);
    out.push('\n');
    print_function(&mut out, machine, body, allocation);
    out
}
