//! The simplest algorithm, and a template for others: the registers are a write-back cache for the
//! spill slots.
//!
//! A block starts with empty registers. A value is loaded when an instruction wants it, and stays
//! until it is the least recently used one and its register is needed. It is written back then, or
//! when a call destroys its register, or at the end of the block if another block uses it.
//!
//! This file holds only those choices, which the shared `scan` asks for as it goes forward.

use super::scan::{self, Answer, Scanner, Strategy};
use super::tier::Baseline;
use crate::cancel::Cancel;
use crate::code::Input;
use crate::collections::ValueMap;
use crate::entities::{InstId, OperandId};
use crate::error::Error;
use crate::intervals::ConservativeIntervals;
use crate::plan::Plan;
use crate::trace::{AssignReason, Choice, MemoryReason, Recorder};
use regproof_lir::{RegSet, Value};

type State<'a> = scan::State<'a, ConservativeIntervals<'a>>;

#[derive(Default)]
pub(super) struct Simple {
    scanner: Scanner,
    last_used: ValueMap<InstId>,
}

impl Baseline for Simple {
    fn run(
        &mut self,
        input: Input<'_>,
        cancel: Cancel<'_>,
        trace: &mut Recorder,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        self.last_used.refill(input.code.values.len(), InstId::default());
        let lifetimes = ConservativeIntervals { cfg: input.cfg, code: input.code };
        let strategy = LeastRecentlyUsed { last_used: &mut self.last_used };
        self.scanner.run(input, lifetimes, strategy, cancel, trace, plan)
    }
}

struct LeastRecentlyUsed<'a> {
    /// The last instruction so far that has each value as an operand.
    last_used: &'a mut ValueMap<InstId>,
}

impl<'a> Strategy<'a> for LeastRecentlyUsed<'a> {
    type Lifetimes = ConservativeIntervals<'a>;

    const IS_BLOCK_LOCAL: bool = true;

    #[inline]
    fn on_operand(&mut self, state: &State<'a>, _: OperandId, value: Value) {
        self.last_used[value] = state.inst;
    }

    /// The first that needs no further save in the prologue, or else the first.
    #[inline]
    fn pick_free(&mut self, state: &State<'a>, _: Value, free: RegSet) -> Answer {
        match (free - state.unused_saved).first() {
            Some(reg) => Ok(AssignReason::Free.choose(reg)),
            None => {
                Ok(AssignReason::UnusedSaved.choose(free.first().ok_or(MemoryReason::NoneFree)?))
            }
        }
    }

    #[inline]
    fn pick(
        &mut self,
        state: &State<'a>,
        value: Value,
        free: RegSet,
        evictable: RegSet,
    ) -> Option<Choice> {
        self.pick_free(state, value, free).ok().or_else(|| {
            let (reg, _) = self.lightest(state, evictable)?;
            Some(AssignReason::EvictsLeastRecent.choose(reg))
        })
    }

    /// The longer a value has gone unused, the less it weighs.
    #[inline]
    fn spill_weight(&mut self, state: &State<'a>, value: Value) -> f32 {
        ((state.inst - self.last_used[value] + 1) as f32).recip()
    }

    /// A value that is in an instruction's way is spilled.
    fn relocation_target(&mut self, _: &State<'a>, _: Value, _: f32, _: RegSet) -> Answer {
        Err(MemoryReason::NeverKept)
    }

    /// A constant is made where it is used.
    fn should_rematerialize(&mut self, _: &State<'a>, _: Value) -> bool {
        true
    }

    /// An input that can stay in memory does.
    fn should_load(&mut self, _: &State<'a>, _: Value) -> bool {
        false
    }
}
