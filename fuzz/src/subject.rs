//! The allocator under test.

use crate::{Fault, FaultKind};
use regproof_json::{self as json, Reply};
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
        let module =
            text::parse(source).map_err(|it| unreadable(source, it.message(), it.message()))?;
        Self::of_module(module, source)
    }

    /// Reads an answer to `body` in any form of the protocol: an allocation in JSON, the whole
    /// function in JSON or as text, or the JSON that declines it.
    pub fn read(source: &str, machine: &Machine, body: &Body) -> Result<Self, Fault> {
        if !json::is_json(source) {
            return Self::from_text(source);
        }
        match Reply::parse(source, machine, body) {
            Ok(Reply::Allocation(allocation)) => Ok(Self::new(*allocation)),
            Ok(Reply::Document(module)) => Self::of_module(module, source),
            Ok(Reply::Declined(reason)) => Err(Fault::declined(reason)),
            Ok(other) => unreachable!("{other:?} is no answer of the protocol"),
            Err(error) => Err(unreadable(source, error.cause(), &error.to_string())),
        }
    }

    /// What [`read`](Self::read) takes for this answer to `body`, on one line.
    pub(crate) fn to_json(&self, machine: &Machine, body: &Body) -> String {
        let mut allocation = self.allocation.clone();
        allocation.prologue_mut().saved = self.saved.or(allocation.prologue().saved);
        match &self.rewritten {
            Some((machine, body)) => json::print_line(machine, body, Some(&allocation)),
            None => json::print_allocation(machine, body, &allocation),
        }
    }

    fn of_module(module: text::Module, source: &str) -> Result<Self, Fault> {
        let unreadable = |cause| unreadable(source, cause, cause);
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

/// The signature has the `cause` alone, since the place that `message` adds differs from case to case.
fn unreadable(source: &str, cause: &str, message: &str) -> Fault {
    let diagnosis = format!("its answer cannot be read: {message}");
    Fault::new(FaultKind::Unreadable, Fault::generalize(cause), diagnosis)
        .with_answer(source.into())
}
