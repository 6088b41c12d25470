//! What the scan adds to a strategy's reasons. This runs only for the trace.

use super::strategy::Strategy;
use super::walk::Scan;
use crate::trace::{AssignReason, Choice, EvictReason, Recorder};
use regproof_lir::{RegSet, Value};

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Records that `value` takes a register, and why its occupants give way rather than those of
    /// the other `candidates`. It must be called while they are still there.
    #[cold]
    pub(super) fn explain_choice(&mut self, value: Value, choice: Choice, candidates: RegSet) {
        for reg in self.state.in_the_way_of(choice.reg).iter() {
            let reason = self.eviction_reason(value, choice, candidates);
            self.trace.evict(self.here(), self.state.registers.occupant(reg), reg, reason);
        }
        self.trace.assign(self.here(), value, choice);
    }

    /// Why the occupants of the chosen register give way to `value`.
    #[cold]
    pub(super) fn eviction_reason(
        &mut self,
        value: Value,
        choice: Choice,
        candidates: RegSet,
    ) -> EvictReason {
        let (Self { state, strategy, .. }, chosen) = (self, RegSet::of(choice.reg));
        let by = Recorder::subject(state.code, value);
        match choice.reason {
            AssignReason::Assigned => EvictReason::Reassigned { by },
            AssignReason::EvictsLeastRecent => EvictReason::LeastRecent { by },
            AssignReason::EvictsLightest => {
                let weight = strategy.lightest(state, chosen).map_or(0.0, |(_, weight)| weight);
                let others =
                    candidates - state.machine.overlaps_of(state.in_the_way_of(choice.reg));
                let runner_up = strategy.lightest(state, others).and_then(|(reg, weight)| {
                    let value = state.registers.occupant(state.in_the_way_of(reg).first()?);
                    Some((state.code.pins.original(value), weight))
                });
                EvictReason::Lightest { by, weight, runner_up }
            }
            _ => EvictReason::Operand { by },
        }
    }
}
