//! What the client can ask for.

use crate::algorithms::Algorithm;
use crate::cancel::Cancel;
use crate::cfg::MAX_FREQUENCY;

/// How to allocate. By default the function is validated and the result is checked.
#[derive(Clone, Copy)]
#[must_use]
pub struct Options<'a> {
    pub(crate) algorithm: Algorithm,
    pub(crate) validate: bool,
    pub(crate) check: bool,
    pub(crate) prune: bool,
    pub(crate) coalesce: bool,
    pub(crate) shrink_wrap: bool,
    pub(crate) size_weight: f32,
    pub(crate) trace: bool,
    pub(crate) cancel: Cancel<'a>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::default(),
            validate: true,
            check: true,
            prune: false,
            coalesce: false,
            shrink_wrap: false,
            size_weight: 0.0,
            trace: false,
            cancel: Cancel::default(),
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

    /// Whether to drop each move whose destination holds its value already. It is off by default,
    /// as it gains little except after `simple` and `greedy`, which are chosen to save time.
    pub fn prune(self, prune: bool) -> Self {
        Self { prune, ..self }
    }

    /// Whether to remove copies at the end, by renaming registers. It is off by default, for the
    /// time that it takes. It has no effect on a machine whose registers overlap, or on a function
    /// with an instruction that returns twice.
    pub fn coalesce(self, coalesce: bool) -> Self {
        Self { coalesce, ..self }
    }

    /// How much the size of the code counts against its speed: each move is taken to run this many
    /// times more for each call of the function than it does. The default is 0, as is any weight
    /// that is not positive. Only `linear` and `backtracking` heed it.
    pub fn size_weight(self, weight: f32) -> Self {
        Self { size_weight: if weight > 0.0 { weight.min(MAX_FREQUENCY) } else { 0.0 }, ..self }
    }

    /// Whether the allocation may save and restore callee-saved registers with its own moves, on
    /// just the paths that use them. [`Allocated::saved`](crate::Allocated::saved) then lists only
    /// those that are left to the prologue. It is off by default: an unwinder cannot find such
    /// saves, and a function that uses a callee-saved register is allocated twice. It has no
    /// effect on a function with a safepoint or a snapshot entry.
    pub fn shrink_wrap(self, shrink_wrap: bool) -> Self {
        Self { shrink_wrap, ..self }
    }

    /// Whether to record in [`Allocated::trace`](crate::Allocated::trace) why each value got its
    /// register or lost it. It is off by default.
    pub fn trace(self, trace: bool) -> Self {
        Self { trace, ..self }
    }

    /// Asks `cancel` between the stages, and every few thousand instructions while registers are
    /// chosen or checked, whether to give up with [`Error::Cancelled`](crate::Error::Cancelled).
    pub fn cancel(self, cancel: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { cancel: Cancel(Some(cancel)), ..self }
    }
}
