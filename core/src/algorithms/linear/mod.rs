//! The default algorithm: one forward pass that evicts by next use. The crate's front page explains
//! it on an example.
//!
//! The pass is the shared [`scan`](super::scan), and this module is its strategy:
//!
//! | file | decides |
//! |---|---|
//! | `choose` | Which register a value gets, which value is evicted, and what survives a call. |
//! | `join` | Which values are in registers where paths meet. |
//! | `loop_header` | Which values enter a loop in registers. |
//!
//! Four analyses inform it. `next_use` estimates how soon a value is used beyond the current block,
//! and `calls` how many calls it has yet to cross. `loop_body` tells a header what its loop will
//! need, and `back_edge` tells the loop's joins how soon the header's registers are needed again.
//! The weights are in `tuning`.

mod back_edge;
mod calls;
mod candidates;
mod choose;
mod chooser;
mod join;
mod loop_body;
mod loop_header;
mod next_use;
mod tuning;

use super::scan::Scanner;
use super::tier::Optimizing;
use crate::cancel::Cancel;
use crate::error::Error;
use crate::intervals::{Analyses, ExactLifetimes, RangeCursors};
use crate::plan::Plan;
use crate::trace::Recorder;
use chooser::Chooser;

#[derive(Default)]
pub(super) struct Linear {
    scanner: Scanner,
    cursors: RangeCursors,
    calls: calls::Calls,
    next_uses: next_use::NextUses,
    back_edges: back_edge::BackEdges,
    scratch: chooser::Scratch,
}

impl Optimizing for Linear {
    fn run(
        &mut self,
        analyses: Analyses<'_>,
        cancel: Cancel<'_>,
        trace: &mut Recorder,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        self.calls.build(analyses);
        self.next_uses.build(analyses.input(), &self.calls, analyses.frequencies);
        self.back_edges.build(analyses.input(), &self.calls);
        let Self { calls, next_uses, back_edges, scratch, .. } = self;
        let strategy = Chooser::new(analyses, calls, next_uses, back_edges, scratch);
        let lifetimes = ExactLifetimes::new(analyses, &mut self.cursors);
        self.scanner.run(analyses.input(), lifetimes, strategy, cancel, trace, plan)
    }
}
