//! The two kinds of algorithm, which differ in the analyses that they pay for.

use crate::cancel::Cancel;
use crate::error::Error;
use crate::intervals::Analyses;
use crate::plan::Plan;
use crate::trace::Recorder;

pub(crate) enum Tier<'a> {
    Optimizing(&'a mut dyn Optimizing),
    #[cfg(any(feature = "simple", feature = "greedy"))]
    Baseline(&'a mut dyn Baseline),
}

/// An algorithm that reads frequencies and exact live intervals.
pub(crate) trait Optimizing {
    /// Fills `plan`, which starts out empty.
    fn run(
        &mut self,
        analyses: Analyses<'_>,
        cancel: Cancel<'_>,
        trace: &mut Recorder,
        plan: &mut Plan,
    ) -> Result<(), Error>;
}

/// An algorithm that does without both. Its plan may use a value's slot anywhere in the value's
/// conservative interval, so the slots are packed by those.
#[cfg(any(feature = "simple", feature = "greedy"))]
pub(crate) trait Baseline {
    /// Fills `plan`, which starts out empty.
    fn run(
        &mut self,
        input: crate::code::Input<'_>,
        cancel: Cancel<'_>,
        trace: &mut Recorder,
        plan: &mut Plan,
    ) -> Result<(), Error>;
}
