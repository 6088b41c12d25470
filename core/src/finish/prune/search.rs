//! Whether a location holds a move's value already, on every path.

use super::Sources;
use super::sweep::{Key, Log, Suspect, Write};
use crate::intervals::Intervals;
use crate::util::{NONE, Span, refill};
use regproof_lir::{Location, Root, Safepoint, Value};

/// The searches share this much work for each write and each edge, so that the whole stays linear.
/// A move whose search runs out is kept.
const WORK_PER_ITEM: usize = 64;

#[derive(Default)]
pub(super) struct Search {
    /// The writes that the last search went past.
    pub passed: Vec<Span>,
    /// By node: the last suspect whose search came to its start, and for what value.
    visits: Vec<(u32, Value)>,
    /// The edges that the search has yet to go up, and what each must bring.
    open: Vec<(u32, Value)>,
    work: usize,
}

impl Search {
    pub fn reset(&mut self, log: &Log) {
        refill(&mut self.visits, log.nodes.len(), (NONE, Value::default()));
        self.work = WORK_PER_ITEM * (log.writes.len() + log.edges.len());
    }

    pub fn finds_value(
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
        while self.work > 0 {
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
                    for &edge in incoming {
                        self.open.push((edge, code.before_phis(edge as usize, node, value)));
                    }
                    // What may fail soonest goes first. The sweep has seen a register's first edge,
                    // and a search for a slot mostly fails at the definition, up the first edges.
                    if location.is_memory() {
                        self.open[start..].reverse();
                    }
                    self.work = self.work.saturating_sub(incoming.len());
                    if incoming.is_empty() {
                        return false;
                    }
                }
            }
            let Some((next, brought)) = self.open.pop() else { return true };
            (node, value) = (flow.edges[next as usize].from as usize, brought);
            (edge, own) = (log.edges[next as usize], log.nodes[node]);
        }
        false
    }

    /// Whether `writes` leave `value` in the location, unless they leave that alone and do not
    /// define the value.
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
        let (number, own) = (value.index() as u32, &log.writes[writes.range()]);
        let decisive = own.iter().rposition(|write| match write.key {
            Key::MANY => destroys(sources, write.value, location, value),
            _ => write.key == key || write.value == number && write.by == Write::DEFINITION,
        });
        let passed = Span { start: writes.start + decisive.unwrap_or(0) as u32, ..writes };
        self.passed.push(passed);
        self.work = self.work.saturating_sub(passed.len());
        decisive.map(|at| own[at].key == key && own[at].value == number)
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
