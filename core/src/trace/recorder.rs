//! How the stages write the trace.

use super::event::{AssignReason, Decision, Event, EvictReason, MemoryReason, Site, Trace};
use crate::code::{Code, Input};
use crate::entities::{BlockId, EdgeId, InstId};
use regproof_lir::{Reg, Value};

/// A register, and why it was chosen. A heuristic returns the two together, so that the trace
/// cannot tell another story than the code.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    pub reg: Reg,
    pub reason: AssignReason,
}

impl AssignReason {
    #[inline]
    pub(crate) fn choose(self, reg: Reg) -> Choice {
        Choice { reg, reason: self }
    }
}

/// A [`Site`], in the allocator's own indices.
#[derive(Clone, Copy)]
pub(crate) enum At {
    Entry(BlockId),
    Inst(InstId),
    Edge(EdgeId),
}

/// While it is off, recording is one test of a flag. Callers test [`is_on`](Self::is_on) themselves
/// before any work that only the trace needs.
#[derive(Default)]
pub(crate) struct Recorder {
    is_on: bool,
    events: Vec<(At, Value, Decision)>,
}

impl Recorder {
    pub fn reset(&mut self, is_on: bool) {
        self.is_on = is_on;
        self.events.clear();
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    #[inline]
    pub fn assign(&mut self, at: At, value: Value, Choice { reg, reason }: Choice) {
        if self.is_on {
            self.record(at, value, Decision::Assign { reg, reason });
        }
    }

    #[inline]
    pub fn evict(&mut self, at: At, value: Value, reg: Reg, reason: EvictReason) {
        if self.is_on {
            self.record(at, value, Decision::Evict { reg, reason });
        }
    }

    #[inline]
    pub fn no_register(&mut self, at: At, value: Value, reason: MemoryReason) {
        if self.is_on {
            self.record(at, value, Decision::NoRegister { reason });
        }
    }

    /// The recorder must be on.
    #[cold]
    pub fn record(&mut self, at: At, value: Value, decision: Decision) {
        self.events.push((at, value, decision));
    }

    /// Puts the events in `trace`, in linear order whichever way the algorithm went.
    pub fn finish(&mut self, input: Input<'_>, trace: &mut Trace) {
        let Input { cfg, code, .. } = input;
        self.events.sort_by_key(|&(at, ..)| match at {
            At::Entry(block) => (code.blocks[block].insts.start.early(), None),
            At::Inst(inst) => (inst.late(), None),
            At::Edge(edge) => (code.blocks[cfg.edges[edge].from].insts.last().late(), Some(edge)),
        });
        let client = |block: BlockId| cfg.blocks[block].client;
        trace.events.clear();
        trace.events.extend(self.events.drain(..).map(|(at, value, decision)| {
            let site = match at {
                At::Entry(block) => Site::Entry(client(block)),
                At::Inst(inst) => Site::Inst(code.insts[inst].client),
                At::Edge(id) => {
                    Site::Edge { from: cfg.client_edge(id).0, to: client(cfg.edges[id].to) }
                }
            };
            Event { site, value: Self::subject(code, value), decision }
        }));
    }

    /// `value` as an event names it. A temp's number would mean nothing to the client.
    pub fn subject(code: &Code, value: Value) -> Option<Value> {
        (value.index() < code.num_client_values).then(|| code.pins.original(value))
    }
}
