//! Executable functions that call each other.

use regproof_exec::program::{self, Comparison, Error, Executor, Limits, Outcome};
use regproof_fuzz::catch;
use regproof_fuzz::{Case, Fault, FaultKind, Features, reduce};
use regproof_lir::{Allocation, Body, Machine, text};
use std::fmt;

/// A generated program spends far less.
const FUEL: u64 = 1_000_000;
const HEAP_WORDS: u32 = 1 << 12;
const DEPTH: u32 = 100;

/// Executable functions for an x86-64 machine. It displays as a whole LIR file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Program {
    /// The machine.
    pub machine: Machine,
    /// The functions. The first takes no arguments, and is where a run starts.
    pub functions: Vec<Body>,
}

impl Program {
    /// The program of functions that you have already.
    pub(crate) fn new(machine: Machine, functions: Vec<Body>) -> Self {
        Self { machine, functions }
    }

    /// Runs the program in the interpreter and, with one allocation for each function, on
    /// `executors`. Any difference is a fault.
    ///
    /// It panics if the functions do not fit each other, or the host cannot start a process.
    pub(crate) fn run(
        &self,
        allocations: &[Allocation],
        executors: &[Executor],
    ) -> Result<Comparison, Fault> {
        let (linked, limits) = self.link();
        let (main, each) = (self.functions[0].name(), allocations.iter().collect::<Vec<_>>());
        let wrong = |executor: &str, why: &str| {
            let signature = format!("program: {executor}");
            Fault::new(FaultKind::Wrong, signature, format!("{executor}: {why}"))
                .with_answer(self.text(allocations))
        };
        let comparison = match program::compare(&linked, &each, main, &[], &limits, executors) {
            Err(Error::Malformed { message, .. }) => {
                return Err(wrong(&Fault::generalize(&message), &message));
            }
            result => result.expect("the program can be run"),
        };
        match comparison.runs.iter().find_map(|run| Some((run.executor, run.difference.as_ref()?)))
        {
            Some((executor, difference)) => Err(wrong(executor.name(), difference)),
            None => Ok(comparison),
        }
    }

    /// Runs the program in the interpreter alone.
    pub(crate) fn interpret(&self) -> Outcome {
        let (linked, limits) = self.link();
        linked.interpret(self.functions[0].name(), &[], &limits).expect("the program can be run")
    }

    /// Whether the functions are executable, and fit each other.
    pub(crate) fn is_linked(&self) -> bool {
        program::Program::new(&self.machine, &self.functions).is_ok()
    }

    fn link(&self) -> (program::Program, Limits) {
        let mut limits = Limits::default();
        (limits.fuel, limits.heap_words, limits.depth, limits.osr_after) =
            (FUEL, HEAP_WORDS, DEPTH, 1);
        (program::Program::new(&self.machine, &self.functions).expect("a valid program"), limits)
    }

    /// The smallest program that was found to make `test` fail as `fault` did.
    pub(crate) fn reduce(
        mut self,
        fault: &Fault,
        mut test: impl FnMut(&Self) -> Result<(), Fault>,
    ) -> Self {
        let mut fails = |candidate: &Self| {
            candidate.is_linked()
                && catch(|| test(candidate)).is_err_and(|found| found.is_like(fault))
        };
        let mut at = 0;
        while at < self.functions.len() {
            let mut candidate = self.clone();
            let case = Case::new(self.machine.clone(), self.functions[at].clone());
            let reduced = reduce(&case, Features::ALL, |case| {
                candidate.functions[at] = case.body.clone();
                Some(case.machine == candidate.machine && fails(&candidate))
            });
            self.functions[at] = reduced.body;
            at += 1;
            for other in (at..self.functions.len()).rev() {
                let mut shorter = self.clone();
                shorter.functions.remove(other);
                self = if fails(&shorter) { shorter } else { self };
            }
        }
        self
    }

    fn text(&self, allocations: &[Allocation]) -> String {
        let mut out = text::print(&self.machine, &self.functions[0], allocations.first());
        for (at, body) in self.functions.iter().enumerate().skip(1) {
            out.push('\n');
            text::print_function(&mut out, &self.machine, body, allocations.get(at));
        }
        out
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(&[]))
    }
}
