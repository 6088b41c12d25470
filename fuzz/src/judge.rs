//! The oracles that an allocation must pass: the same function, the checker, and execution.

use crate::panics::catch;
use crate::{Answer, Case, Fault, FaultKind, Subject};
use regproof_checker::Checker;
use regproof_exec::{Failure, Options, Runner};
use regproof_lir::{Allocation, Body, Function, Machine, Names, check_unchanged, text};

/// Every edge is taken at least this many times.
const ROUNDS: u32 = 4;

/// Judges allocators' answers. It keeps its memory and its child process between them.
pub struct Judge {
    checker: Checker,
    runner: Runner,
}

impl Default for Judge {
    fn default() -> Self {
        // A case is reduced until it has one fault, so to look for the others would only take time.
        Self { checker: Checker::new().most_faults(1), runner: Runner::default() }
    }
}

impl Judge {
    /// A judge with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `subject` allocate `case`, then checks the answer and executes it.
    ///
    /// The case must be valid. This sets no time limit, and panics if the host cannot start the
    /// process that executes the answer.
    pub fn test(
        &mut self,
        subject: &mut (impl Subject + ?Sized),
        case: &Case,
    ) -> Result<(), Fault> {
        let answer = catch(|| subject.allocate(&case.machine, &case.body))?;
        self.judge(case, &answer)
    }

    /// Checks and executes an answer for the valid `case`.
    pub fn judge(&mut self, case: &Case, answer: &Answer) -> Result<(), Fault> {
        let machine = &case.machine;
        let body = answer.rewritten.as_ref().map_or(&case.body, |(_, body)| body);
        let mut verdict = || {
            if let Some((echoed, _)) = &answer.rewritten {
                unchanged(case, echoed, body)?;
            }
            self.check(machine, body, &answer.allocation)?;
            let saved = answer.saved.or(answer.allocation.prologue().saved);
            let options = saved.into_iter().fold(Self::execution(), Options::saved);
            self.execute(machine, (body, body), &answer.allocation, &options)
        };
        verdict().map_err(|fault| {
            fault.with_answer(text::print(machine, body, Some(&answer.allocation)))
        })
    }

    /// Has the checker alone judge an allocation.
    pub fn check(
        &mut self,
        machine: &Machine,
        body: &Body,
        allocation: &Allocation,
    ) -> Result<(), Fault> {
        let verdict = self.checker.check(machine, body, allocation);
        verdict.map_err(|error| {
            Fault::rejection(&error, error.display_alone(machine, body).to_string())
        })
    }

    /// How a function that is known to be valid is executed.
    pub fn execution() -> Options {
        Options::new().rounds(ROUNDS).validate(false)
    }

    /// Has execution alone judge an allocation of a valid function, which `names` describe.
    ///
    /// It panics if execution cannot give a verdict, which is no fault of the allocator.
    pub fn execute(
        &mut self,
        machine: &Machine,
        (function, names): (&impl Function, &impl Names),
        allocation: &Allocation,
        options: &Options,
    ) -> Result<(), Fault> {
        let failure = match self.runner.compare(machine, function, allocation, options) {
            Ok(report) => report.failure,
            Err(regproof_exec::Error::TooLarge { .. }) => None,
            Err(error) => panic!("the function could not be executed: {error}"),
        };
        let Some(failure) = failure else { return Ok(()) };
        let signature = match &failure {
            Failure::Difference(difference) if difference.value.is_none() => {
                "a saved register or a temp differs"
            }
            Failure::Difference(_) => "a read differs",
            Failure::Malformed(malformed) => malformed.cause,
            _ => "the code stopped",
        };
        let diagnosis = format!("execution refutes it: {}", failure.display(machine, names));
        Err(Fault::new(FaultKind::Wrong, format!("execution: {signature}"), diagnosis))
    }
}

fn unchanged(case: &Case, machine: &Machine, body: &Body) -> Result<(), Fault> {
    check_unchanged((&case.machine, &case.body), (machine, body)).map_err(|changed| {
        let diagnosis = format!("{}: {changed}", changed.place.describe(body));
        Fault::new(FaultKind::Changed, Fault::generalize(&changed.message), diagnosis)
    })
}
