//! The work on one function. A step that fails records why and returns `None`.

use crate::diagnostic::{Diagnostic, Status};
use crate::source::Source;
use crate::{explain, json};
use regproof_checker::{CheckError, Checker};
use regproof_core::trace::Trace;
use regproof_core::{Allocated, Allocator, Error, Options};
use regproof_exec::Runner;
use regproof_lir::text::{self, FunctionText, Unit, Version};
use regproof_lir::{InvalidFunction, Problem, Prologue, Unconstrained, Validator};
use std::ops::AddAssign;
use std::time::{Duration, Instant};

/// What a thread keeps from one function to the next.
#[derive(Default)]
pub struct Tools {
    validator: Validator,
    allocator: Allocator,
    checker: Checker,
    pub runner: Runner,
}

/// Time in each stage, summed over the threads.
#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub parse: Duration,
    pub allocate: Duration,
    pub check: Duration,
}

impl AddAssign for Timings {
    fn add_assign(&mut self, other: Self) {
        self.parse += other.parse;
        self.allocate += other.allocate;
        self.check += other.check;
    }
}

/// Runs `stage`, and adds the time that it takes to `total`.
pub fn timed<T>(total: &mut Duration, stage: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = stage();
    *total += start.elapsed();
    result
}

/// What there is to say about one function.
#[derive(Default)]
pub struct Record {
    pub status: Status,
    /// For standard error.
    pub diagnostics: String,
    /// For standard output, without `--json`.
    pub text: String,
    /// For `--json`, beside the name and the verdict.
    pub details: json::Details,
    pub errors: Vec<json::Error>,
    pub timings: Timings,
}

impl Record {
    /// Adds an error, or a warning, which goes only to standard error.
    pub fn fail<T>(&mut self, diagnostic: Diagnostic<'_>) -> Option<T> {
        self.status = self.status.max(diagnostic.status);
        self.diagnostics += &diagnostic.render();
        self.errors.extend((diagnostic.status != Status::Fine).then(|| diagnostic.json()));
        None
    }

    pub fn parse(&mut self, source: &Source, function: &FunctionText<'_>) -> Option<Unit> {
        let unit = timed(&mut self.timings.parse, || function.parse());
        unit.map_or_else(|error| self.fail(Diagnostic::syntax(source, &error)), Some)
    }
}

pub struct Job<'a> {
    pub source: &'a Source,
    /// The function's position among those of its file.
    pub index: usize,
    pub unit: Unit,
    /// If the allocation is ours, the prologue that the allocator reported. It is kept apart,
    /// because an allocation that has one prints as version 2 of the text form.
    pub prologue: Option<Prologue>,
    /// The reasons for our allocation, if they were asked for.
    pub trace: Trace,
    pub tools: &'a mut Tools,
    pub record: &'a mut Record,
}

/// Whether another allocator may manage a function that validation refuses for this.
pub fn may_be_our_limit(problem: Problem) -> bool {
    use Problem::{Edge, Immovable, Part, ReturnsTwice, SlotSize, TooHard, Unsatisfiable};
    matches!(problem, Unsatisfiable | TooHard | SlotSize | Part | Immovable | Edge | ReturnsTwice)
}

impl Job<'_> {
    /// Validates the function. If it has an allocation, it need not be one that we could allocate.
    pub fn validate(&mut self) -> Option<()> {
        let Self { unit, tools, record, .. } = self;
        let validate = || tools.validator.validate(&unit.machine, &unit.body);
        let error = match timed(&mut record.timings.parse, validate) {
            Ok(()) => return Some(()),
            Err(error) if unit.allocation.is_some() && may_be_our_limit(error.problem()) => {
                return self.validate_beyond(&error);
            }
            Err(error) => error,
        };
        self.refuse(&error)
    }

    /// Validation stopped at `limit`. So it is asked only for SSA form, and the checker for the rest.
    fn validate_beyond(&mut self, limit: &InvalidFunction) -> Option<()> {
        let function = Unconstrained::new(&self.unit.body);
        if let Err(error) = self.tools.validator.validate(&function.machine(), &function) {
            return self.refuse(&error);
        }
        match self.verdict()? {
            Err(_) if limit.problem() == Problem::Unsatisfiable => self.refuse(limit),
            Err(error) if error.is_malformed_function() => {
                // Of one fault, validation gives the fuller account.
                if limit.place() == error.site().into() {
                    self.refuse(limit)
                } else {
                    self.reject(&error)
                }
            }
            _ => Some(()),
        }
    }

    fn refuse(&mut self, error: &InvalidFunction) -> Option<()> {
        self.record.fail(explain::invalid(self.source, &self.unit, error))
    }

    /// Validates the function and replaces its allocation.
    pub fn allocate(&mut self, options: Options<'_>) -> Option<()> {
        let Self { source, unit, tools, record, .. } = self;
        let options = options.check(false);
        let (allocator, clock) = (&mut tools.allocator, &mut record.timings.allocate);
        match timed(clock, || allocator.allocate(&unit.machine, &unit.body, &options)) {
            Ok(allocated) => {
                let allocated = allocated.clone();
                self.adopt(allocated);
                Some(())
            }
            Err(Error::Invalid(error)) => record.fail(explain::invalid(source, unit, &error)),
            Err(error) => record.fail(explain::bad_function(source, unit, error)),
        }
    }

    /// Replaces the function's allocation with one of ours.
    pub fn adopt(&mut self, allocated: Allocated) {
        self.prologue = Some(allocated.prologue());
        (self.unit.allocation, self.trace) = (Some(allocated.allocation), allocated.trace);
    }

    /// Validates the function, and allocates it unless it has an allocation.
    pub fn allocate_if_needed(&mut self, options: Options<'_>) -> Option<()> {
        if self.unit.allocation.is_some() { self.validate() } else { self.allocate(options) }
    }

    pub fn require_allocation(&mut self) -> Option<()> {
        if self.unit.allocation.is_some() {
            return Some(());
        }
        let diagnostic =
            explain::bad_function(self.source, &self.unit, "there is no allocation to judge");
        let help = "an allocated function has `frame BYTES` here; `regproof alloc` makes one";
        self.record.fail(diagnostic.help(help))
    }

    pub fn check(&mut self) -> Option<()> {
        self.require_allocation()?;
        self.verdict()?.map_or_else(|error| self.reject(&error), Some)
    }

    /// What the checker says of the allocation and its prologue, if there is an allocation.
    pub fn verdict(&mut self) -> Option<Result<(), CheckError>> {
        let Unit { machine, body, allocation, .. } = &mut self.unit;
        let allocation = allocation.as_mut()?;
        let printed = *allocation.prologue();
        *allocation.prologue_mut() = self.prologue.unwrap_or(printed);
        let check = || self.tools.checker.check(machine, body, allocation);
        let verdict = timed(&mut self.record.timings.check, check);
        *allocation.prologue_mut() = printed;
        Some(verdict)
    }

    /// Works out the safepoint entries and live registers anew, and checks the result.
    pub fn fill_safepoints(&mut self) -> Option<()> {
        self.require_allocation()?;
        let Unit { machine, body, allocation, .. } = &mut self.unit;
        let allocation = allocation.as_mut()?;
        let fill = || self.tools.checker.fill_safepoints(machine, body, allocation);
        timed(&mut self.record.timings.check, fill).map_or_else(|error| self.reject(&error), Some)
    }

    fn reject(&mut self, error: &CheckError) -> Option<()> {
        for (number, fault) in error.faults().enumerate() {
            let mut diagnostic = explain::rejected(self.source, &self.unit, fault);
            if error.may_have_more() && number == error.further().len() {
                diagnostic =
                    diagnostic.note("the checker stopped here, and there may be more faults");
            }
            self.record.fail::<()>(self.blame(diagnostic));
        }
        None
    }

    /// Adds whose fault it is, if the allocation is ours and is at fault.
    pub fn blame<'s>(&self, diagnostic: Diagnostic<'s>) -> Diagnostic<'s> {
        match self.prologue.filter(|_| diagnostic.status == Status::Wrong) {
            None => diagnostic,
            Some(_) => diagnostic
                .note("regproof made this allocation, so this is a bug in regproof")
                .help("`regproof alloc --no-check` prints the allocation"),
        }
    }

    /// The lowest version of the text form that can write the function and its allocation.
    pub fn version(&mut self) -> Version {
        let Unit { machine, body, allocation, .. } = &self.unit;
        let needed = Version::of_function(machine, body, allocation.as_ref());
        let Some(allocation) = allocation.as_ref().filter(|_| needed > Version::One) else {
            return needed;
        };
        // To name two sizes of register may or may not be to rely on how they share their bytes.
        let plain = machine.without_abilities();
        let fits_one = Version::of_function(&plain, body, Some(allocation)) == Version::One
            && self.tools.checker.check(&plain, body, allocation).is_ok();
        if fits_one { Version::One } else { needed }
    }

    /// The function and its allocation, as text.
    pub fn print(&self) -> String {
        let Unit { machine, body, allocation, span, .. } = &self.unit;
        let mut out = String::with_capacity(2 * span.len());
        text::print_function(&mut out, machine, body, allocation.as_ref());
        out
    }
}
