//! The allocator under test.

use crate::fault::catch;
use crate::{Case, Fault, FaultKind, Judge};
use regproof_core::{Algorithm, Allocator, Options};
use regproof_lir::{Allocation, Body, Machine, RegSet, text};
use std::time::Duration;

/// An allocator to test. A closure with the signature of [`allocate`](Self::allocate) is one.
pub trait Subject {
    /// Allocates a valid function. A panic is caught, and counts as a crash.
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault>;

    /// Asks the allocator to give up with [`Fault::hang`] whenever it has taken `limit`, and says
    /// whether it will. By default it will not, and a campaign watches its thread.
    fn limit_time(&mut self, _limit: Duration) -> bool {
        false
    }
}

impl<F: FnMut(&Machine, &Body) -> Result<Answer, Fault>> Subject for F {
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        self(machine, body)
    }
}

/// What an allocator made of a function.
#[derive(Clone, Debug)]
#[must_use]
pub struct Answer {
    pub(crate) allocation: Allocation,
    pub(crate) rewritten: Option<(Machine, Body)>,
    pub(crate) saved: Option<RegSet>,
}

impl Answer {
    /// An allocation of the function as it was given.
    pub fn new(allocation: Allocation) -> Self {
        Self { allocation, rewritten: None, saved: None }
    }

    /// Reads a LIR file that should hold one allocated function, and its machine.
    pub fn from_text(source: &str) -> Result<Self, Fault> {
        let unreadable = |cause: &str| {
            let diagnosis = format!("its answer cannot be read: {cause}");
            Fault::new(FaultKind::Unreadable, Fault::generalize(cause), diagnosis)
                .with_answer(source.into())
        };
        let module = text::parse(source).map_err(|error| unreadable(error.message()))?;
        let [unit] = <[_; 1]>::try_from(module.functions).map_err(|functions| {
            unreadable(if functions.is_empty() {
                "it has no function"
            } else {
                "it has several functions"
            })
        })?;
        let allocation = unit.allocation.ok_or_else(|| unreadable("the function has no frame"))?;
        Ok(Self::new(allocation).rewritten(Machine::clone(&unit.machine), unit.body))
    }

    /// Says that the allocation is of `body`, which must be the given function with at most blocks
    /// added on critical edges.
    fn rewritten(self, machine: Machine, body: Body) -> Self {
        Self { rewritten: Some((machine, body)), ..self }
    }

    /// Says which `saved` registers the prologue will save, so that a missing one is a fault.
    pub fn saved(self, saved: RegSet) -> Self {
        Self { saved: Some(saved), ..self }
    }
}

/// regproof's own allocator, with its built-in check left to the judge.
pub struct Builtin {
    /// `None` for every one.
    algorithm: Option<Algorithm>,
    allocator: Allocator,
    judge: Judge,
}

impl Builtin {
    /// The allocator that uses `algorithm`.
    pub fn new(algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..Self::all() }
    }

    /// Uses every algorithm on each function, and fails as the first wrong one does.
    pub fn all() -> Self {
        Self { algorithm: None, allocator: Allocator::new(), judge: Judge::new() }
    }

    fn answer(&mut self, case: (&Machine, &Body), algorithm: Algorithm) -> Result<Answer, Fault> {
        let options = Options::new().algorithm(algorithm).check(false);
        let result = self.allocator.allocate(case.0, case.1, &options).map_err(Fault::refusal)?;
        Ok(Answer::new(result.allocation.clone()).saved(result.saved))
    }
}

impl Subject for Builtin {
    /// There can be only one answer, so those of the other algorithms are judged here.
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        if self.algorithm.is_none() {
            let case = Case::new(machine.clone(), body.clone());
            for &other in Algorithm::ALL.iter().filter(|&&it| it != Algorithm::default()) {
                let answer = catch(|| self.answer((machine, body), other));
                answer.and_then(|it| self.judge.judge(&case, &it)).map_err(|it| it.by(other))?;
            }
        }
        self.answer((machine, body), self.algorithm.unwrap_or_default())
    }
}
