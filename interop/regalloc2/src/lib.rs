//! Checks, dumps and fuzzes [regalloc2].
//!
//! [`check`] judges an `Output`, and [`dump`] prints it as LIR. With the feature `fuzz`, the module
//! of that name makes regalloc2's allocators subjects of the fuzzer.
//!
//! In the other direction, [`Lowered`] hands a LIR function to regalloc2, and turns its output into
//! an [`Allocation`]:
//!
//! ```
//! use regproof_lir::{Inst, Location, text};
//! use regproof_regalloc2::{Lowered, Target};
//! let source = r#"
//! function first for x64 {
//! b0:
//!   v0:int(rdi) = "entry"
//!   "return" v0(rax)
//! }"#;
//! let unit = &text::parse(source)?.functions[0];
//! let target = Target::new(&unit.machine)?;
//! let lowered = Lowered::new(&target, &unit.body)?;
//! let output = regalloc2::run(&lowered, target.env(), &Default::default())?;
//! regproof_regalloc2::check(&lowered, target.env(), &output)?;
//! let allocation = lowered.allocation(&output)?;
//! let rax = unit.machine.reg_named("rax").unwrap();
//! assert_eq!(allocation.locations(Inst::new(1)), [Location::Reg(rax)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Allocation`]: regproof_lir::Allocation
#![forbid(unsafe_code)]

mod error;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod lowered;
mod raise;
mod target;

pub use error::Error;
pub use lowered::Lowered;
pub use raise::Checker;
pub use target::Target;

use regalloc2::{Function, MachineEnv, Output};
use std::fmt;

/// Checks that `output` is a correct allocation of `function` in `env`. [`Checker`] can judge its
/// debug locations too.
pub fn check(function: &impl Function, env: &MachineEnv, output: &Output) -> Result<(), Error> {
    Checker::new().check(function, env, output)
}

/// A LIR file that has `env` as a machine and `function` under `name`, allocated if there is an
/// `output`. That may be wrong, as long as its arrays fit the function.
pub fn dump(
    name: &str,
    function: &impl Function,
    env: &MachineEnv,
    output: Option<&Output>,
) -> Result<String, Error> {
    Checker::new().dump(name, function, env, output)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/regalloc2.md")]
struct Guide;

/// Something that one side has and the other cannot express.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported(&'static str);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot convert {} between LIR and regalloc2", self.0)
    }
}

impl std::error::Error for Unsupported {}
