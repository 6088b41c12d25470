//! Whether a location holds a move's value already, on every path.

use super::Sources;
use super::sweep::{Key, Log, Suspect, Write};
use crate::intervals::Intervals;
use crate::util::{NONE, Span, refill};
use regproof_lir::{Location, Root, Safepoint, Value};

/// A search may pass this many writes and edges by itself. Beyond that it draws on a budget that all
/// share, so that the whole stays linear. A move whose search runs out is kept.
const OWN_WORK: usize = 256;
/// That budget, for each write and each edge of the function.
const SHARED_WORK: usize = 64;
/// A search that fails pays this many times what it drew. Round an interpreter's loop, nearly every
/// long one does.
const FAILURE_PRICE: usize = 32;

#[derive(Default)]
pub(super) struct Search {
    /// The writes that the last search went past.
    pub passed: Vec<Span>,
    /// By node: the last suspect whose search came to its start, and for what value.
    visits: Vec<(u32, Value)>,
    /// The edges that the search has yet to go up, and what each must bring.
    open: Vec<(u32, Value)>,
    /// What is left of the budget, and what the current search may still do.
    shared_work: usize,
    work: usize,
}

impl Search {
    pub fn reset(&mut self, log: &Log) {
        refill(&mut self.visits, log.nodes.len(), (NONE, Value::default()));
        self.shared_work = SHARED_WORK * (log.writes.len() + log.edges.len());
    }

    pub fn finds_value(
        &mut self,
        sources: Sources<'_>,
        log: &Log,
        suspect: (u32, &Suspect),
    ) -> bool {
        self.work = OWN_WORK + self.shared_work;
        let is_found = self.walk(sources, log, suspect);
        let drawn = self.shared_work.saturating_sub(self.work);
        let price = if is_found { drawn } else { drawn.saturating_mul(FAILURE_PRICE) };
        self.shared_work = self.shared_work.saturating_sub(price);
        is_found
    }

    fn walk(
        &mut self,
        sources: Sources<'_>,
        log: &Log,
        (number, suspect): (u32, &Suspect),
    ) -> bool {
        let location = suspect.location;
        let Intervals { flow, code, .. } = sources.intervals;
        let (key, mut node, mut value) = (Key::of(location), suspect.node as usize, suspect.value);
        // The writes of an edge, and those of the node that it leaves.
        let (mut edge, mut own) = (Span::default(), Span { end: suspect.end, ..log.nodes[node] });
        self.open.clear();
        self.passed.clear();
        loop {
            let mut up = |writes| self.up(sources, log, writes, (location, key), value);
            match up(edge).or_else(|| up(own)) {
                Some(true) => {}
                Some(false) => return false,
                // A location that would have to hold two values at once is not worth following.
                None if self.visits[node].0 == number => {
                    if self.visits[node].1 != value {
                        return false;
                    }
                }
                None => {
                    self.visits[node] = (number, value);
                    let (incoming, start) = (flow.incoming(node), self.open.len());
                    if incoming.is_empty() || incoming.len() > self.work {
                        return false;
                    }
                    self.work -= incoming.len();
                    for &edge in incoming {
                        self.open.push((edge, code.before_phis(edge as usize, node, value)));
                    }
                    // What may fail soonest goes first. The sweep has seen a register's first edge,
                    // and a search for a slot mostly fails at the definition, up the first edges.
                    if location.is_memory() {
                        self.open[start..].reverse();
                    }
                }
            }
            let Some((next, brought)) = self.open.pop() else { return true };
            (node, value) = (flow.edges[next as usize].from as usize, brought);
            (edge, own) = (log.edges[next as usize], log.nodes[node]);
        }
    }

    /// Whether `writes` leave `value` in the location, unless they leave that alone and do not
    /// define the value. If the work runs out first, the answer is no.
    #[inline(always)]
    fn up(
        &mut self,
        sources: Sources<'_>,
        log: &Log,
        writes: Span,
        (location, key): (Location, Key),
        value: Value,
    ) -> Option<bool> {
        if writes.is_empty() {
            return None;
        }
        let reach = Span { start: writes.end - writes.len().min(self.work) as u32, ..writes };
        let (number, own) = (value.index() as u32, &log.writes[reach.range()]);
        let decisive = own.iter().rposition(|write| match write.key {
            Key::MANY => destroys(sources, write.value, location, value),
            _ => write.key == key || write.value == number && write.by == Write::DEFINITION,
        });
        let passed = Span { start: reach.start + decisive.unwrap_or(0) as u32, ..writes };
        self.passed.push(passed);
        self.work -= passed.len();
        let verdict = decisive.map(|at| own[at].key == key && own[at].value == number);
        verdict.or((reach.start > writes.start).then_some(false))
    }
}

/// Whether the clobbers or the safepoint of `step` take `value` out of `location`.
#[inline(never)]
fn destroys(sources: Sources<'_>, step: u32, location: Location, value: Value) -> bool {
    let Sources { machine, intervals: Intervals { code, .. }, allocation, .. } = sources;
    let step = &code.steps[step as usize];
    let is_lost = |reg| {
        code.clobbers_of(step).intersects(machine.overlaps(reg))
            || step.safepoint == Safepoint::RootsAndLive
                && !allocation.live_registers(step.inst).contains(reg)
    };
    let is_stale = step.safepoint != Safepoint::No
        && machine.trace(code.values[value.index()].ty).is_some()
        && allocation.roots(step.inst).binary_search(&Root::value(value, location)).is_err();
    is_stale || location.reg().is_some_and(is_lost)
}
