//! Running a program on every executor, and comparing each with the interpreter.

use super::{Code, Counts, Datum, Error, Limits, Outcome, Program, Stop};
use regproof_lir::Allocation;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use super::host::run_isolated;

/// A way to run a program that is compared with the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Executor {
    /// Our code, from the function's entry.
    Native,
    /// The interpreter, and our code from the OSR entries on.
    Osr,
    /// Cranelift's code.
    Cranelift,
}

impl Executor {
    /// Every executor.
    pub const ALL: &[Self] = &[Self::Native, Self::Osr, Self::Cranelift];

    /// Its name in reports.
    pub fn name(self) -> &'static str {
        ["native", "osr", "cranelift"][self as usize]
    }

    /// Whether this host and this build have it.
    pub fn is_available(self) -> bool {
        crate::native::available() && (self != Self::Cranelift || cfg!(feature = "cranelift"))
    }
}

/// How one executor fared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Which one.
    pub executor: Executor,
    /// What the runtime did for it.
    pub counts: Counts,
    /// The first thing in which it differed from the interpreter, or how it crashed.
    pub difference: Option<String>,
}

/// What [`compare`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// The interpreter's outcome.
    pub reference: Outcome,
    /// The other executors that ran.
    pub runs: Vec<Run>,
}

impl Comparison {
    /// Whether the interpreter came to a result or a trap within the limits. If not, there is
    /// nothing to compare, and no other executor ran.
    pub fn finished(&self) -> bool {
        matches!(self.reference.result, Ok(_) | Err(Stop::Trap(_)))
    }

    /// Whether some executor ran, and none differed.
    pub fn ok(&self) -> bool {
        !self.runs.is_empty() && self.runs.iter().all(|run| run.difference.is_none())
    }
}

/// Calls `function` in the interpreter and then on `executors`, and compares the results, traps,
/// output, memory and objects.
///
/// `allocations` has one for each function of `program`, and they need not be correct: compiled
/// code runs in a child process. An executor is left out if it is not
/// [available](Executor::is_available), and so is `Osr` if no function has an entry for it.
pub fn compare(
    program: &Program,
    allocations: &[&Allocation],
    function: &str,
    arguments: &[Datum],
    limits: &Limits,
    executors: &[Executor],
) -> Result<Comparison, Error> {
    let code = Code::emit(program, allocations)?;
    // The reference collects only when it must, so that a fault of the collector shows too.
    let reference =
        program.interpret(function, arguments, &Limits { stress_words: 0, ..*limits })?;
    let mut comparison = Comparison { reference, runs: Vec::new() };
    let has_osr = program.routines.iter().flat_map(|it| &it.blocks).any(|node| node.osr.is_some());
    let mut executors = executors.to_vec();
    executors.retain(|&it| it.is_available() && (it != Executor::Osr || has_osr));
    if comparison.finished() && !executors.is_empty() {
        let reference = &comparison.reference;
        comparison.runs = run_isolated(code, function, arguments, limits, reference, &executors)?;
    }
    Ok(comparison)
}

/// No executor is available on this host.
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn run_isolated(
    _: Code,
    _: &str,
    _: &[Datum],
    _: &Limits,
    _: &Outcome,
    _: &[Executor],
) -> Result<Vec<Run>, Error> {
    Ok(Vec::new())
}
