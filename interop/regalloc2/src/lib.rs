//! Checks, dumps and fuzzes [regalloc2] 0.15.
//!
//! [`check`] judges an `Output`, and [`dump`] prints it as LIR. With the feature `fuzz`, the module
//! of that name makes regalloc2's allocators subjects of the fuzzer. [`Target`] and [`Lowered`]
//! go the other way, and let regalloc2 allocate a LIR function.
//!
//! ```
//! # let source = "function f for x64 {\nb0:\nv0:int(rdi) = \"entry\"\n\"return\" v0(rax)\n}";
//! # let unit = &regproof_lir::text::parse(source)?.functions[0];
//! let target = regproof_regalloc2::Target::new(&unit.machine)?;
//! let (function, env) = (regproof_regalloc2::Lowered::new(&target, &unit.body)?, target.env());
//! let mut output = regalloc2::run(&function, env, &Default::default())?;
//! regproof_regalloc2::check(&function, env, &output)?;
//!
//! // Without its moves it is wrong.
//! output.edits.clear();
//! assert!(regproof_regalloc2::check(&function, env, &output).is_err());
//! let for_a_bug_report = regproof_regalloc2::dump("wrong", &function, env, Some(&output))?;
//! assert!(for_a_bug_report.contains("function wrong"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod error;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod lowered;
mod raise;
mod target;
mod unsupported;

pub use error::Error;
pub use lowered::Lowered;
pub use raise::Checker;
pub use target::Target;
pub use unsupported::Unsupported;

use regalloc2::{Function, MachineEnv, Output};

/// Checks that `output` is a correct allocation of `function` in `env`, and that each of its debug
/// locations holds its value.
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
