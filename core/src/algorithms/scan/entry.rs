//! How a strategy sets up the registers at the start of a block.

use super::state::State;
use crate::intervals::Lifetimes;
use crate::trace::{At, Choice, MemoryReason, Recorder};
use regproof_lir::Value;

/// The register state at the start of the current block, while a strategy chooses it. Any choice
/// among the live values and phis is correct, because edge resolution then makes it true.
pub(in crate::algorithms) struct Entry<'e, 'a, L> {
    pub(super) state: &'e mut State<'a, L>,
    pub(super) trace: &'e mut Recorder,
    pub(super) is_inherited: bool,
    /// Whether the state may differ from that at the end of a predecessor.
    pub(super) needs_resolution: &'e mut bool,
}

impl<'a, L: Lifetimes> Entry<'_, 'a, L> {
    #[inline]
    pub fn state(&self) -> &State<'a, L> {
        self.state
    }

    /// Whether the registers hold the live values that the one predecessor left there. If not, they
    /// start out empty.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    #[inline]
    pub fn is_tracing(&self) -> bool {
        self.trace.is_on()
    }

    /// Starts `value` in a free register. Unless it `may_be_dirty`, the edges store it first.
    #[inline(always)]
    pub fn admit(&mut self, value: Value, choice: Choice, may_be_dirty: bool) {
        debug_assert!(self.state.free_for(value).contains(choice.reg), "the register is not free");
        self.state.registers.bind(value, choice.reg, may_be_dirty);
        self.state.unused_saved -= self.state.machine.overlaps(choice.reg);
        *self.needs_resolution = true;
        self.trace.assign(At::Entry(self.state.block), value, choice);
    }

    /// Moves values all at once, as [`moves_before_inst`](super::Strategy::moves_before_inst) does.
    #[inline]
    pub fn rearrange(&mut self, moves: &[(Value, Choice)]) {
        if !moves.is_empty() {
            self.state.rearrange(moves, self.trace, At::Entry(self.state.block), |_| {});
            *self.needs_resolution = true;
        }
    }

    /// Lets each value in a register stay dirty if a forward edge brings it so, which spares that
    /// edge a store.
    pub fn keep_dirty_values(&mut self) {
        let State { cfg, block, registers, block_states, .. } = &mut *self.state;
        let edges = cfg.in_edges(*block).iter().map(|&edge| cfg.edges[edge]);
        for edge in edges.filter(|edge| !edge.is_back()) {
            for binding in block_states.exit(edge.from).iter().filter(|binding| binding.is_dirty) {
                registers.values[binding.value].is_dirty = true;
            }
        }
    }

    /// Tells the trace why `value` gets no register.
    #[inline]
    pub fn decline(&mut self, value: Value, reason: MemoryReason) {
        self.trace.no_register(At::Entry(self.state.block), value, reason);
    }

    /// Gives one `reason` for all the phis without a register, and for the live values that have
    /// none here although they do at the end of a predecessor.
    #[inline]
    pub fn decline_the_rest(&mut self, reason: MemoryReason) {
        if self.is_tracing() {
            self.without_register().into_iter().for_each(|value| self.decline(value, reason));
        }
    }

    #[cold]
    fn without_register(&self) -> Vec<Value> {
        let State { cfg, code, block, registers, block_states, lifetimes, .. } = &*self.state;
        let exits =
            cfg.in_edges(*block).iter().map(|&edge| block_states.exit(cfg.edges[edge].from));
        let arriving = exits.flatten().map(|binding| binding.value);
        let phis = code.phis(*block).iter().copied().filter(|&phi| code.values[phi].is_used());
        let mut values: Vec<Value> =
            arriving.filter(|&value| lifetimes.is_live_in(*block, value)).chain(phis).collect();
        values.retain(|&value| registers.reg(value).is_none());
        values.sort_unstable();
        values.dedup();
        values
    }
}
