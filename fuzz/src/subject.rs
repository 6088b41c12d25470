//! The allocator under test.

use crate::{Fault, FaultKind};
use regproof_lir::{Allocation, Body, Machine, RegSet, text};
use std::time::Duration;

/// An allocator to test. A closure with the signature of [`allocate`](Self::allocate) is one.
pub trait Subject {
    /// Allocates a valid function. A panic is caught, and counts as a crash.
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault>;

    /// Asks the allocator to give up with [`Fault::hang`] whenever it has taken `limit`, and says
    /// whether it will. By default it will not, and a campaign watches its thread.
    fn limit_time(&mut self, limit: Duration) -> bool {
        _ = limit;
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
    /// What the allocation is of, if that was read from text. It must be the given function, with
    /// at most blocks added on critical edges.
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
        let rewritten = Some((Machine::clone(&unit.machine), unit.body));
        Ok(Self { rewritten, ..Self::new(allocation) })
    }

    /// Says which `saved` registers the prologue will save, so that a missing one is a fault.
    pub fn saved(self, saved: RegSet) -> Self {
        Self { saved: Some(saved), ..self }
    }
}
