//! What the client gets back.

use crate::cancel::Cancel;
use crate::error::Error;
use crate::trace::Trace;
use regproof_checker::{Checker, ErrorKind};
use regproof_lir::{Allocation, Function, Machine, Prologue, RegSet};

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
    /// The saved registers that reachable code writes or clobbers, in whole or in part, but for
    /// those that the allocation [saves itself](crate::Options::shrink_wrap).
    pub saved: RegSet,
    /// The reasons for the allocation. It is empty without
    /// [`Options::trace`](crate::Options::trace).
    pub trace: Trace,
}

impl Allocated {
    /// `frame_align`, `outgoing_size` and `saved`, as the checker takes them.
    pub fn prologue(&self) -> Prologue {
        let mut prologue = Prologue::default();
        prologue.saved = Some(self.saved);
        prologue.frame_align = Some(self.frame_align);
        prologue.outgoing_size = Some(self.outgoing_size);
        prologue
    }

    /// Has the checker judge the allocation and the prologue. The allocation carries the prologue
    /// only meanwhile, since with one it would print as version 2 of the text form.
    pub(crate) fn check(
        &mut self,
        checker: &mut Checker,
        machine: &Machine,
        function: &impl Function,
        cancel: Cancel<'_>,
    ) -> Result<(), Error> {
        let prologue = self.prologue();
        let own = std::mem::replace(self.allocation.prologue_mut(), prologue);
        let is_cancelled = || cancel.poll().is_err();
        let verdict = checker.check_cancellable(machine, function, &self.allocation, &is_cancelled);
        *self.allocation.prologue_mut() = own;
        verdict.map_err(|error| match error.kind() {
            ErrorKind::Cancelled => Error::Cancelled,
            _ => Error::Rejected(error),
        })
    }
}
