//! The way in: validate, find intervals, plan, finish, check.

use crate::backtracking::Backtracking;
use crate::edges::Borders;
use crate::finish::Finisher;
use crate::greedy::Greedy;
use crate::intervals::Intervals;
use crate::linear::Linear;
use crate::plan::Plan;
use crate::registers::Registers;
use crate::scan::Scratch;
use crate::simple::Simple;
use regproof_checker::{CheckError, Checker};
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{
    Allocation, Function, InvalidFunction, Machine, Names, Prologue, RegSet, Validator,
};
use std::fmt;

/// How many steps pass between two questions to the callback that cancels.
const CANCEL_PERIOD: usize = 4096;

/// After a function of more instructions than this, memory is given back before the check takes its own.
const HUGE: usize = 1 << 18;

const INVALID: &str = "invalid function";
const REJECTED: &str = "the checker rejected the allocator's result";

/// A way to choose registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// One forward pass that evicts by next use.
    #[default]
    Linear,
    /// One block at a time, with the registers as a cache: the least code, and the most spills.
    Simple,
    /// One backward pass with no intervals, for a baseline tier.
    Greedy,
    /// Coalesced intervals take registers by priority, with eviction and splitting.
    Backtracking,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: &[Self] = &[Self::Linear, Self::Simple, Self::Greedy, Self::Backtracking];

    /// The name that the command line takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Simple => "simple",
            Self::Greedy => "greedy",
            Self::Backtracking => "backtracking",
        }
    }

    /// The algorithm called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|algorithm| algorithm.name() == name)
    }
}

/// How to allocate. By default the function is validated and the result is checked.
#[derive(Clone, Copy)]
#[must_use]
pub struct Options<'a> {
    algorithm: Algorithm,
    validate: bool,
    check: bool,
    prune: Option<bool>,
    cancel: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::default(),
            validate: true,
            check: true,
            prune: None,
            cancel: None,
        }
    }
}

impl<'a> Options<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the algorithm.
    pub fn algorithm(self, algorithm: Algorithm) -> Self {
        Self { algorithm, ..self }
    }

    /// Whether to validate the function first. Without that, an invalid one may cause a panic.
    pub fn validate(self, validate: bool) -> Self {
        Self { validate, ..self }
    }

    /// Whether the checker judges the result.
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Whether to drop each move whose destination holds its value already. By default only
    /// [`Algorithm::Simple`] and [`Algorithm::Greedy`] save themselves the time.
    pub fn prune(self, prune: bool) -> Self {
        Self { prune: Some(prune), ..self }
    }

    /// Asks `cancel` between the stages, and every few thousand instructions while registers are
    /// chosen, whether to give up with [`Error::Cancelled`].
    pub fn cancel(self, cancel: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { cancel: Some(cancel), ..self }
    }

    pub(crate) fn go_on(&self) -> Result<(), Error> {
        if self.cancel.is_some_and(|cancel| cancel()) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Asks only at every so many steps.
    #[inline]
    pub(crate) fn go_on_at(&self, step: usize) -> Result<(), Error> {
        if (step + 1).is_multiple_of(CANCEL_PERIOD) { self.go_on() } else { Ok(()) }
    }
}

/// An allocation, and what a prologue needs to know of it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Allocated {
    /// The locations, moves and maps, and the size of the frame.
    pub allocation: Allocation,
    /// The alignment that the start of the frame needs, in bytes.
    pub frame_align: u32,
    /// How many bytes of outgoing argument slots the reachable instructions use, with the
    /// machine's home space if one of them may be a call.
    pub outgoing_size: u32,
    /// The saved registers that reachable code writes or clobbers, in whole or in part.
    pub saved: RegSet,
}

impl Allocated {
    /// The other three fields, as the checker takes them.
    pub fn prologue(&self) -> Prologue {
        let mut prologue = Prologue::default();
        prologue.saved = Some(self.saved);
        prologue.frame_align = Some(self.frame_align);
        prologue.outgoing_size = Some(self.outgoing_size);
        prologue
    }

    /// Has the checker judge all four fields. The allocation carries the prologue only meanwhile,
    /// since with one it would print as version 2 of the text form.
    fn check(
        &mut self,
        checker: &mut Checker,
        machine: &Machine,
        function: &impl Function,
    ) -> Result<(), CheckError> {
        *self.allocation.prologue_mut() = self.prologue();
        let verdict = checker.check(machine, function, &self.allocation);
        *self.allocation.prologue_mut() = Prologue::default();
        verdict
    }
}

/// Why there is no allocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// The function is not valid input.
    Invalid(InvalidFunction),
    /// Validation was off, and an instruction's constraints were not met.
    Unsolved,
    /// The spill slots would take more than 2 GiB.
    FrameTooLarge,
    /// The callback asked to stop.
    Cancelled,
    /// The checker refused the allocator's result: a bug in regproof, caught in time.
    Rejected(CheckError),
}

impl Error {
    /// The message, with the names that `machine` and `names` give. A [`Body`](regproof_lir::Body)
    /// is its own `names`.
    pub fn display<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| match self {
            Self::Invalid(error) => write!(f, "{INVALID}: {}", error.display(names)),
            Self::Rejected(error) => write!(f, "{REJECTED}: {}", error.display(machine, names)),
            other => write!(f, "{other}"),
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => write!(f, "{INVALID}: {error}"),
            Self::Unsolved => {
                f.write_str("an instruction's constraints were not met; validation will name it")
            }
            Self::FrameTooLarge => f.write_str("the spill slots would take more than 2 GiB"),
            Self::Cancelled => f.write_str("allocation was cancelled"),
            Self::Rejected(error) => write!(f, "{REJECTED}: {error}"),
        }
    }
}

impl std::error::Error for Error {}

#[doc(hidden)]
impl From<Unsolved> for Error {
    fn from(_: Unsolved) -> Self {
        Self::Unsolved
    }
}

/// What every algorithm works with. The registers, the borders and the plan start out empty.
pub(crate) struct Job<'a> {
    pub machine: &'a Machine,
    pub intervals: &'a Intervals,
    pub options: &'a Options<'a>,
    pub solver: &'a mut Solver,
    pub registers: &'a mut Registers,
    pub borders: &'a mut Borders,
    pub scratch: &'a mut Scratch,
    pub plan: &'a mut Plan,
}

/// An allocator that keeps its memory from one function to the next. It is `Send` and `Sync`.
#[derive(Default)]
pub struct Allocator {
    validator: Validator,
    intervals: Intervals,
    solver: Solver,
    registers: Registers,
    borders: Borders,
    scratch: Scratch,
    linear: Linear,
    simple: Simple,
    greedy: Greedy,
    backtracking: Backtracking,
    plan: Plan,
    finisher: Finisher,
    checker: Checker,
    result: Allocated,
}

impl Allocator {
    /// An allocator with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allocates `function`. The result does not depend on what was allocated before.
    pub fn allocate(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        options: &Options<'_>,
    ) -> Result<&Allocated, Error> {
        let Self { intervals, solver, registers, borders, scratch, plan, result, .. } = self;
        if options.validate {
            self.validator.validate(machine, function).map_err(Error::Invalid)?;
        }
        options.go_on()?;
        let is_coarse = matches!(options.algorithm, Algorithm::Simple | Algorithm::Greedy);
        intervals.build(machine, function, is_coarse);
        options.go_on()?;
        plan.reset(&intervals.code, function.labels().next().is_some());
        registers.reset(&intervals.code);
        borders.reset(intervals.flow.nodes.len());
        let job = Job { machine, intervals, options, solver, registers, borders, scratch, plan };
        match options.algorithm {
            Algorithm::Linear => self.linear.run(job)?,
            Algorithm::Backtracking => self.backtracking.run(job)?,
            Algorithm::Simple => self.simple.run(job)?,
            Algorithm::Greedy => self.greedy.run(job)?,
        }
        options.go_on()?;
        let prunes = options.prune.unwrap_or(!is_coarse);
        self.finisher.run(machine, function, (intervals, plan, prunes), solver, result)?;
        if function.num_insts() > HUGE {
            *self = Self { result: std::mem::take(result), ..Self::default() };
        }
        if options.check {
            options.go_on()?;
            self.result.check(&mut self.checker, machine, function).map_err(Error::Rejected)?;
        }
        Ok(&self.result)
    }
}

/// Allocates one function. For many, an [`Allocator`] is faster.
pub fn allocate(
    machine: &Machine,
    function: &impl Function,
    options: &Options<'_>,
) -> Result<Allocated, Error> {
    let mut allocator = Allocator::new();
    allocator.allocate(machine, function, options)?;
    Ok(allocator.result)
}
