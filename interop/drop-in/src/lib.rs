//! Makes Cranelift and Wasmtime allocate registers with regproof. It has the name of their
//! allocator, regalloc2 0.15, and the part of its interface that they use:
//!
//! ```toml
//! [patch.crates-io]
//! regalloc2 = { path = "regproof/interop/drop-in" }
//! ```
//!
//! The function is copied into regproof's form and allocated, and the result is written as an
//! [`Output`]. That very `Output` is then read back and checked, so a fault in writing it is caught
//! like one in the allocator.
//!
//! | variable | effect |
//! |---|---|
//! | `REGPROOF_ALGORITHM=NAME` | Uses this algorithm, whichever Cranelift asks for. |
//! | `REGPROOF_DUMP=DIRECTORY` | Appends each function to a file there, as LIR. |
//! | `REGPROOF_CHECK=off` | Leaves out the check. |
#![forbid(unsafe_code)]

mod api;
pub mod checker;
mod debug;
mod dump;
mod error;
mod export;
mod import;
mod known;
mod settings;
mod target;
#[cfg(test)]
mod tests;
mod verify;

pub use api::*;
pub use error::RegAllocError;

use error::Result;
use import::Imported;
use regproof_core::{Allocator, Options};
use settings::Settings;
use std::cell::RefCell;
use target::{Target, Targets};
use verify::Verifier;

/// The latest allocation, and memory that is kept from one function to the next.
#[derive(Default)]
pub struct Ctx {
    /// What [`run_with_ctx`] last made. After an error it is empty.
    pub output: Output,
    /// Boxed, since Cranelift's context holds this one and is moved about.
    stages: Box<Stages>,
}

#[derive(Default)]
struct Stages {
    targets: Targets,
    imported: Imported,
    allocator: Allocator,
    verifier: Verifier,
    /// Spoils the output before it is checked.
    #[cfg(test)]
    fault: Option<fn(&mut Output)>,
}

/// Allocates `function`, and checks the result. Older releases of Cranelift call this.
pub fn run(
    function: &impl Function,
    env: &MachineEnv,
    options: &RegallocOptions,
) -> Result<Output> {
    thread_local! {
        /// Kept so that the machine is not built again for each function.
        static CTX: RefCell<Ctx> = RefCell::default();
    }
    CTX.with_borrow_mut(|ctx| {
        run_with_ctx(function, env, options, ctx)?;
        Ok(std::mem::take(&mut ctx.output))
    })
}

/// Allocates `function` into `ctx.output`, and checks the result.
pub fn run_with_ctx<'a>(
    function: &impl Function,
    env: &MachineEnv,
    options: &RegallocOptions,
    ctx: &'a mut Ctx,
) -> Result<&'a Output> {
    let Ctx { output, stages } = ctx;
    output.clear();
    let target = stages.targets.select(env, function)?;
    stages.imported.fill(function, target)?;
    stages.run(options, output).inspect_err(|_| output.clear())?;
    Ok(output)
}

impl Stages {
    /// Not generic, so that the allocator is compiled here once, and not for each of the targets.
    fn run(&mut self, options: &RegallocOptions, output: &mut Output) -> Result {
        let settings = Settings::get()?;
        let (target, function) = (self.targets.selected(), &self.imported);
        if let Some(directory) = &settings.dump {
            dump::append(directory, target, function)?;
        }
        // The check comes later, on the output. It needs no validation to be sound.
        let options = Options::new()
            .algorithm(settings.algorithm(options.algorithm))
            .validate(options.validate_ssa)
            .check(false);
        match self.allocator.allocate(&target.machine, function, &options) {
            Ok(allocated) => export::write(target, function, &allocated.allocation, output)?,
            Err(error) => return Err(explain(target, function, &error)),
        }
        #[cfg(test)]
        self.fault.inspect(|fault| fault(output));
        if settings.check { self.verifier.verify(target, function, output) } else { Ok(()) }
    }
}

/// Most failures come of an invalid function, and validation names the place.
fn explain(target: &Target, function: &Imported, error: &regproof_core::Error) -> RegAllocError {
    match regproof_lir::validate(&target.machine, function) {
        Err(invalid) => {
            RegAllocError::new(format_args!("invalid function: {}", invalid.message(function)))
        }
        Ok(()) => RegAllocError::new(error),
    }
}
