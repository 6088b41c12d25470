//! The figures for one file. Reading, conversion and costing all happen outside the clock.

use crate::Fallible;
use cpu_time::ThreadTime;
use regalloc2::{Ctx, Output, RegallocOptions};
use regproof_checker::{Checker, fill_safepoints};
use regproof_core::cost::{self, Cost, Total};
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::text::{Module, Unit};
use regproof_lir::{Allocation, validate};
use regproof_regalloc2::{Lowered, Target};
use std::hint::black_box;

#[derive(Clone, Copy)]
pub struct Plan {
    pub runs: u32,
    pub quick: bool,
    pub algorithm: Algorithm,
}

/// What is timed.
#[derive(Clone, Copy)]
pub enum Subject {
    /// Our allocator, with its validation.
    Ours,
    OursUnvalidated,
    /// Validation, allocation and the check: what a user gets by default.
    OursChecked,
    Ion,
    Fastalloc,
    /// On ion's output.
    OurChecker,
    /// On ion's output.
    TheirChecker,
}

impl Subject {
    const QUICK: &[Self] = &[Self::Ours, Self::OursUnvalidated, Self::OursChecked, Self::Ion];
    const SLOW: &[Self] = &[Self::Fastalloc, Self::OurChecker, Self::TheirChecker];
}

pub struct Figures {
    pub functions: usize,
    pub ours: Cost,
    pub ion: Cost,
    pub fastalloc: Option<Cost>,
    seconds: [Option<f64>; Subject::QUICK.len() + Subject::SLOW.len()],
}

impl Figures {
    pub fn milliseconds(&self, subject: Subject) -> Option<f64> {
        Some(self.seconds[subject as usize]? * 1e3)
    }
}

/// A function in the forms that each side takes, with ion's allocation in both.
struct Case<'a> {
    unit: &'a Unit,
    target: &'a Target<'a>,
    lowered: Lowered<'a>,
    ion_output: Output,
    ion_allocation: Allocation,
}

impl<'a> Case<'a> {
    fn new(unit: &'a Unit, target: &'a Target<'a>) -> Fallible<Self> {
        let lowered = Lowered::new(target, &unit.body)?;
        let ion_output =
            regalloc2::run(&lowered, target.env(), &theirs(regalloc2::Algorithm::Ion))?;
        let mut ion_allocation = lowered.allocation(&ion_output)?;
        fill_safepoints(&unit.machine, &unit.body, &mut ion_allocation)?;
        Ok(Self { unit, target, lowered, ion_output, ion_allocation })
    }

    fn cost(&self, allocation: &Allocation) -> Cost {
        cost::measure(&self.unit.machine, &self.unit.body, allocation)
    }
}

/// regalloc2 as Cranelift runs it in a release build: with no validation of its input.
fn theirs(algorithm: regalloc2::Algorithm) -> RegallocOptions {
    RegallocOptions { algorithm, validate_ssa: false, verbose_log: false }
}

/// What both sides reuse from one function to the next.
#[derive(Default)]
struct Contexts {
    allocator: Allocator,
    checker: Checker,
    regalloc2: Ctx,
}

impl Contexts {
    fn run(&mut self, subject: Subject, case: &Case<'_>, ours: Options<'_>) -> Fallible<()> {
        let (Unit { machine, body, .. }, env) = (case.unit, case.target.env());
        let mut allocate =
            |options| self.allocator.allocate(machine, body, &options).map(|a| _ = black_box(a));
        let mut run_theirs = |algorithm| {
            let output = regalloc2::run_with_ctx(
                &case.lowered,
                env,
                &theirs(algorithm),
                &mut self.regalloc2,
            );
            output.map(|output| _ = black_box(output))
        };
        match subject {
            Subject::Ours => allocate(ours.check(false))?,
            Subject::OursUnvalidated => allocate(ours.check(false).validate(false))?,
            Subject::OursChecked => allocate(ours)?,
            Subject::Ion => run_theirs(regalloc2::Algorithm::Ion)?,
            Subject::Fastalloc => run_theirs(regalloc2::Algorithm::Fastalloc)?,
            Subject::OurChecker => self.checker.check(machine, body, &case.ion_allocation)?,
            Subject::TheirChecker => {
                let mut checker = regalloc2::checker::Checker::new(&case.lowered, env);
                checker.prepare(&case.ion_output);
                checker.run().map_err(|errors| format!("regalloc2's checker: {errors:?}"))?;
            }
        }
        Ok(())
    }
}

/// Measures the functions that regalloc2 can take, if there are any, and names the others.
pub fn file(module: &Module, plan: Plan) -> Fallible<Option<Figures>> {
    let targets: Vec<_> = module.functions.iter().map(|unit| Target::new(&unit.machine)).collect();
    let mut cases = Vec::new();
    for (unit, target) in module.functions.iter().zip(&targets) {
        validate(&unit.machine, &unit.body).map_err(|e| format!("{}: {e}", unit.body.name()))?;
        let target = target.as_ref().map_err(|error| error.clone().into());
        match target.and_then(|target| Case::new(unit, target)) {
            Ok(case) => cases.push(case),
            Err(why) => eprintln!("  leaving out {} on both sides: {why}", unit.body.name()),
        }
    }
    if cases.is_empty() {
        return Ok(None);
    }

    let (mut contexts, options) = (Contexts::default(), Options::new().algorithm(plan.algorithm));
    let mut figures = costs(&cases, &mut contexts, options, plan.quick)?;
    let slow = if plan.quick { &[] } else { Subject::SLOW };
    // The subjects take turns, so that a noisy spell falls on all of them.
    for _ in 0..plan.runs {
        for &subject in Subject::QUICK.iter().chain(slow) {
            let start = ThreadTime::now();
            cases.iter().try_for_each(|case| contexts.run(subject, case, options))?;
            let seconds = start.elapsed().as_secs_f64();
            let best = figures.seconds[subject as usize].get_or_insert(seconds);
            *best = best.min(seconds);
        }
    }
    Ok(Some(figures))
}

/// The cost of each allocator's result. Ours counts only if the checker accepts it.
fn costs(
    cases: &[Case<'_>],
    contexts: &mut Contexts,
    options: Options<'_>,
    quick: bool,
) -> Fallible<Figures> {
    let [mut ours, mut ion, mut fastalloc] = [Total::default(); 3];
    for case in cases {
        let Unit { machine, body, .. } = case.unit;
        let allocated = contexts.allocator.allocate(machine, body, &options);
        ours.add(&case.cost(&allocated.map_err(|e| format!("{}: {e}", body.name()))?.allocation));
        ion.add(&case.cost(&case.ion_allocation));
        if !quick {
            let options = theirs(regalloc2::Algorithm::Fastalloc);
            let output = regalloc2::run(&case.lowered, case.target.env(), &options)?;
            fastalloc.add(&case.cost(&case.lowered.allocation(&output)?));
        }
    }
    Ok(Figures {
        functions: cases.len(),
        ours: ours.cost(),
        ion: ion.cost(),
        fastalloc: (!quick).then(|| fastalloc.cost()),
        seconds: Default::default(),
    })
}
