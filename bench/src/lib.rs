//! What the benchmark's two programs run: one times it, and the other counts its memory.

use regalloc2::{Ctx, Output, RegallocOptions};
use regproof_checker::{Checker, fill_safepoints};
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::text::Unit;
use regproof_lir::{Allocation, validate};
use regproof_regalloc2::{Lowered, Target};
use std::error::Error;
use std::hint::black_box;

/// A result whose error is only ever shown.
pub type Fallible<T> = Result<T, Box<dyn Error>>;

/// Something to measure on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// Our validation and allocation.
    Ours(Algorithm),
    /// Our allocation alone.
    Unvalidated(Algorithm),
    /// Validation, allocation and the check: what a user gets by default.
    Checked(Algorithm),
    /// regalloc2's backtracking allocator.
    Ion,
    /// regalloc2's single-pass allocator.
    Fastalloc,
    /// Our checker, on ion's output.
    OurChecker,
    /// Our checker, on the allocation that the function comes with.
    Given,
    /// regalloc2's checker, on ion's output.
    TheirChecker,
}

impl Subject {
    /// The subject whose `Debug` form is `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        let ours = |&it| [Self::Ours(it), Self::Unvalidated(it), Self::Checked(it)];
        let others =
            [Self::Ion, Self::Fastalloc, Self::OurChecker, Self::Given, Self::TheirChecker];
        Algorithm::ALL.iter().flat_map(ours).chain(others).find(|it| format!("{it:?}") == name)
    }

    /// Whether it needs the function in regalloc2's form.
    pub fn needs_regalloc2(self) -> bool {
        !matches!(self, Self::Ours(_) | Self::Unvalidated(_) | Self::Checked(_) | Self::Given)
    }
}

/// A function in the forms that each side takes.
pub struct Case<'a> {
    /// Ours.
    pub unit: &'a Unit,
    theirs: Option<Theirs<'a>>,
}

/// regalloc2's form of a function, and ion's allocation in both forms.
struct Theirs<'a> {
    target: &'a Target<'a>,
    lowered: Lowered<'a>,
    ion_output: Output,
    ion_allocation: Allocation,
}

impl<'a> Case<'a> {
    /// A case for our allocators alone.
    pub fn ours(unit: &'a Unit) -> Self {
        Self { unit, theirs: None }
    }

    /// A case for every subject, if regalloc2 can take the function.
    pub fn both(unit: &'a Unit, target: &'a Target<'a>) -> Fallible<Self> {
        let lowered = Lowered::new(target, &unit.body)?;
        let ion_output = regalloc2::run(&lowered, target.env(), &regalloc2_options(Subject::Ion))?;
        let mut ion_allocation = lowered.allocation(&ion_output)?;
        fill_safepoints(&unit.machine, &unit.body, &mut ion_allocation)?;
        Ok(Self { unit, theirs: Some(Theirs { target, lowered, ion_output, ion_allocation }) })
    }

    fn theirs(&self) -> Fallible<&Theirs<'a>> {
        Ok(self.theirs.as_ref().ok_or("the function was not converted for regalloc2")?)
    }
}

/// Calls `visit` with those of `units` that regalloc2 can take, and names the others.
pub fn with_common_cases<T>(
    units: &[Unit],
    visit: impl FnOnce(&[Case<'_>]) -> Fallible<T>,
) -> Fallible<T> {
    let targets: Vec<_> = units.iter().map(|unit| Target::new(&unit.machine)).collect();
    let mut cases = Vec::new();
    for (unit, target) in units.iter().zip(&targets) {
        validate(&unit.machine, &unit.body).map_err(|e| format!("{}: {e}", unit.body.name()))?;
        let target = target.as_ref().map_err(|error| error.to_string().into());
        match target.and_then(|target| Case::both(unit, target)) {
            Ok(case) => cases.push(case),
            Err(why) => eprintln!("  leaving out {} on both sides: {why}", unit.body.name()),
        }
    }
    visit(&cases)
}

/// regalloc2 as Cranelift runs it in a release build: with no validation of its input.
fn regalloc2_options(subject: Subject) -> RegallocOptions {
    let algorithm = match subject {
        Subject::Fastalloc => regalloc2::Algorithm::Fastalloc,
        _ => regalloc2::Algorithm::Ion,
    };
    RegallocOptions { algorithm, validate_ssa: false, verbose_log: false }
}

/// What both sides reuse from one function to the next.
#[derive(Default)]
pub struct Contexts {
    allocator: Allocator,
    checker: Checker,
    regalloc2: Ctx,
}

impl Contexts {
    /// Runs `subject` on each case, and does nothing else.
    pub fn run(&mut self, subject: Subject, cases: &[Case<'_>]) -> Fallible<()> {
        cases.iter().try_for_each(|case| self.run_one(subject, case))
    }

    fn run_one(&mut self, subject: Subject, case: &Case<'_>) -> Fallible<()> {
        let Unit { machine, body, .. } = case.unit;
        let mut allocate = |algorithm, options: Options<'_>| {
            let result = self.allocator.allocate(machine, body, &options.algorithm(algorithm));
            result.map(|allocated| _ = black_box(allocated))
        };
        match subject {
            Subject::Ours(it) => allocate(it, Options::new().check(false))?,
            Subject::Unvalidated(it) => allocate(it, Options::new().check(false).validate(false))?,
            Subject::Checked(it) => allocate(it, Options::new())?,
            Subject::Ion | Subject::Fastalloc => {
                let (Theirs { lowered, target, .. }, context) =
                    (case.theirs()?, &mut self.regalloc2);
                let options = regalloc2_options(subject);
                black_box(regalloc2::run_with_ctx(lowered, target.env(), &options, context)?);
            }
            Subject::OurChecker => {
                self.checker.check(machine, body, &case.theirs()?.ion_allocation)?;
            }
            Subject::Given => {
                let allocation =
                    case.unit.allocation.as_ref().ok_or("the function is not allocated")?;
                self.checker.check(machine, body, allocation)?;
            }
            Subject::TheirChecker => {
                let Theirs { lowered, target, ion_output, .. } = case.theirs()?;
                let mut checker = regalloc2::checker::Checker::new(lowered, target.env());
                checker.prepare(ion_output);
                checker.run().map_err(|errors| format!("regalloc2's checker: {errors:?}"))?;
            }
        }
        Ok(())
    }

    /// The allocation that `subject` makes, or checks. One of ours must pass the checker.
    pub fn allocation(&mut self, subject: Subject, case: &Case<'_>) -> Fallible<Allocation> {
        let Unit { machine, body, .. } = case.unit;
        match subject {
            Subject::Ours(it) | Subject::Unvalidated(it) | Subject::Checked(it) => {
                let result = self.allocator.allocate(machine, body, &Options::new().algorithm(it));
                let named = |error| format!("{}, by `{}`: {error}", body.name(), it.name());
                Ok(result.map_err(named)?.allocation.clone())
            }
            Subject::Fastalloc => {
                let Theirs { lowered, target, .. } = case.theirs()?;
                let output = regalloc2::run(lowered, target.env(), &regalloc2_options(subject))?;
                Ok(lowered.allocation(&output)?)
            }
            _ => Ok(case.theirs()?.ion_allocation.clone()),
        }
    }
}
