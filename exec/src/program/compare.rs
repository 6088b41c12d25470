//! Running a program on every executor, and comparing each with the interpreter.

use super::{Code, Counts, Datum, Error, Limits, Outcome, Program, Stop};
use regproof_lir::Allocation;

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

    /// Whether no executor differed.
    pub fn ok(&self) -> bool {
        self.runs.iter().all(|run| run.difference.is_none())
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
        comparison.runs =
            isolated::run(code, (function, arguments, limits), &comparison.reference, &executors)?;
    }
    Ok(comparison)
}

type Call<'a> = (&'a str, &'a [Datum], &'a Limits);

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod isolated {
    use super::*;

    pub fn run(_: Code, _: Call, _: &Outcome, _: &[Executor]) -> Result<Vec<Run>, Error> {
        Ok(Vec::new())
    }
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[allow(unsafe_code, reason = "code that may be wrong is called, in a child process")]
mod isolated {
    use super::*;
    use crate::{native::Child, program::Native};
    use std::time::Duration;

    /// Fuel ends most runaway code long before this much CPU time.
    const TIME_LIMIT: Duration = Duration::from_secs(120);
    /// The child's answer: the counts, a byte for the verdict, and text up to a zero byte.
    const ANSWER_BYTES: usize = 4096;
    const COUNTS_BYTES: usize = 5 * 8;
    const AGREES: u8 = 0;
    const DIFFERS: u8 = 1;
    const REFUSED: u8 = 2;

    pub fn run(
        code: Code,
        (function, arguments, limits): Call,
        reference: &Outcome,
        executors: &[Executor],
    ) -> Result<Vec<Run>, Error> {
        // Correct code spends no more than the interpreter, but may collect at other times.
        let spent = reference.counts.fuel.saturating_mul(2);
        let limits =
            &Limits { fuel: spent.saturating_add(2 * u64::from(limits.heap_words)), ..*limits };
        #[cfg(feature = "cranelift")]
        let program = code.program;
        let mut native = Native::new(code)?;
        let each = executors.iter().map(|&executor| match executor {
            // SAFETY: if an allocation is wrong, only the child suffers.
            Executor::Native => in_child(executor, reference, || unsafe {
                native.call(function, arguments, limits)
            }),
            #[cfg(feature = "cranelift")]
            Executor::Cranelift => {
                let compiled = crate::program::Cranelift::compile(program)?;
                in_child(executor, reference, || compiled.call(function, arguments, limits))
            }
            // SAFETY: as above.
            _ => in_child(executor, reference, || unsafe {
                native.call_through_osr(function, arguments, limits)
            }),
        });
        each.collect()
    }

    fn in_child(
        executor: Executor,
        reference: &Outcome,
        mut call: impl FnMut() -> Result<Outcome, Error>,
    ) -> Result<Run, Error> {
        let mut child = Child::spawn(ANSWER_BYTES, |answer| {
            let (Counts { fuel, collections, moved, bailouts, osr_entries }, verdict, text) =
                match call() {
                    Ok(outcome) => match outcome.difference(reference) {
                        None => (outcome.counts, AGREES, String::new()),
                        Some(difference) => (outcome.counts, DIFFERS, difference),
                    },
                    Err(error) => (Counts::default(), REFUSED, error.to_string()),
                };
            let counts = [fuel, collections, moved, bailouts, osr_entries].map(u64::to_le_bytes);
            let bytes = counts.into_iter().flatten().chain([verdict]).chain(text.bytes());
            answer.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
        })?;
        if let Err(stopped) = child.run(TIME_LIMIT)? {
            return Ok(Run {
                executor,
                counts: Counts::default(),
                difference: Some(stopped.to_string()),
            });
        }
        let (counts, rest) = child.memory().split_at(COUNTS_BYTES);
        let [fuel, collections, moved, bailouts, osr_entries] =
            std::array::from_fn(|at| u64::from_le_bytes(counts.as_chunks().0[at]));
        let text = rest[1..].split(|&byte| byte == 0).next().unwrap_or_default();
        let text = String::from_utf8_lossy(text).into_owned();
        if rest[0] == REFUSED {
            return Err(Error::Usage(text));
        }
        let counts = Counts { fuel, collections, moved, bailouts, osr_entries };
        Ok(Run { executor, counts, difference: (rest[0] != AGREES).then_some(text) })
    }
}
