//! Running a program on every executor, and comparing each with the interpreter.

use super::{Code, Datum, Error, Executor, Limits, Outcome, Program, Run, Stop};
use regproof_lir::Allocation;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use super::host::Isolated;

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
    Comparer::new(program, allocations, limits, executors)?.compare(function, arguments)
}

/// Makes one call after another as [`compare`] does, with the program compiled only once.
pub struct Comparer<'p> {
    program: &'p Program,
    limits: Limits,
    executors: Vec<Executor>,
    /// `None` if no executor is available.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    compiled: Option<Isolated<'p>>,
}

impl<'p> Comparer<'p> {
    /// Compiles `program`. The parameters are those of [`compare`].
    pub fn new(
        program: &'p Program,
        allocations: &[&Allocation],
        limits: &Limits,
        executors: &[Executor],
    ) -> Result<Self, Error> {
        // Code is emitted on every host, so that all refuse the same allocations.
        let _code = Code::emit(program, allocations)?;
        let has_osr = program.routines.iter().flat_map(|it| &it.blocks).any(|it| it.osr.is_some());
        let mut executors = executors.to_vec();
        executors.retain(|&it| it.is_available() && (it != Executor::Osr || has_osr));
        Ok(Self {
            program,
            limits: *limits,
            #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
            compiled: (!executors.is_empty())
                .then(|| Isolated::new(_code, limits, &executors))
                .transpose()?,
            executors,
        })
    }

    /// Calls `function` in the interpreter and then on each executor, on a new memory and heap.
    pub fn compare(&mut self, function: &str, arguments: &[Datum]) -> Result<Comparison, Error> {
        // The reference collects only when it must, so that a fault of the collector shows too.
        let limits = Limits { stress_words: 0, ..self.limits };
        let reference = self.program.interpret(function, arguments, &limits)?;
        let comparison = Comparison { reference, runs: Vec::new() };
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        if let Some(compiled) = self.compiled.as_mut().filter(|_| comparison.finished()) {
            let run = |&it| compiled.run(it, function, arguments, &comparison.reference);
            let runs = self.executors.iter().map(run).collect::<Result<_, _>>()?;
            return Ok(Comparison { runs, ..comparison });
        }
        Ok(comparison)
    }
}
