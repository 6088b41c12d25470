//! What Cranelift's `regalloc_checker` setting calls. It runs regproof's checker a second time.

use crate::api::{Function, MachineEnv, Output};
use crate::error::RegAllocError;
use crate::import::Imported;
use crate::target::Targets;
use crate::verify::Verifier;

/// Why an allocation was refused.
pub type CheckerErrors = RegAllocError;

/// Judges an allocation of one function.
pub struct Checker<'a, F> {
    function: &'a F,
    env: &'a MachineEnv,
    output: Output,
}

impl<'a, F: Function> Checker<'a, F> {
    /// A checker for `function`.
    pub fn new(function: &'a F, env: &'a MachineEnv) -> Self {
        Self { function, env, output: Output::default() }
    }

    /// Takes the allocation to judge.
    pub fn prepare(&mut self, output: &Output) {
        self.output.clone_from(output);
    }

    /// Judges it.
    pub fn run(self) -> Result<(), CheckerErrors> {
        let (mut targets, mut imported) = (Targets::default(), Imported::default());
        let target = targets.select(self.env, self.function)?;
        imported.fill(self.function, target)?;
        Verifier::default().verify(target, &imported, &self.output)
    }
}
