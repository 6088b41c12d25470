//! Whether a location holds a move's value already, on every path.

use super::log::{Candidate, CandidateId, Log, Write, WriteId};
use crate::code::Input;
use crate::collections::{IdRange, Table};
use crate::entities::{BlockId, EdgeId, InstId};
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Allocation, Location, Root, Safepoint, Value};

/// A search may pass this many writes and edges by itself. Beyond that it draws on a budget that
/// all share, so that the whole stays linear. A move whose search runs out is kept.
const FREE_WORK: usize = 256;
/// That budget, for each write and each edge of the function.
const SHARED_WORK: usize = 64;
/// A search that fails pays this many times what it drew, because round an interpreter's loop
/// nearly every long search fails.
const FAILURE_PENALTY: usize = 32;

#[derive(Default)]
pub(super) struct Search {
    /// The writes that the last search went past.
    pub passed: Vec<IdRange<WriteId>>,
    /// The last candidate whose search came to the start of each block, and for what value.
    visits: PrimaryMap<BlockId, (PackedOption<CandidateId>, Value)>,
    /// The edges that the search has yet to go up, and the value that each must bring.
    worklist: Vec<(EdgeId, Value)>,
    /// What is left of the budget, and what the current search may still do.
    shared_work: usize,
    work: usize,
}

/// What one search reads.
#[derive(Clone, Copy)]
struct Query<'a> {
    input: Input<'a>,
    allocation: &'a Allocation,
    log: &'a Log,
    location: Location,
}

impl Search {
    pub fn reset(&mut self, log: &Log) {
        self.visits.refill(log.blocks.len(), Default::default());
        self.shared_work = SHARED_WORK * (log.writes.len() + log.edges.len());
    }

    pub fn finds_value(
        &mut self,
        input: Input<'_>,
        allocation: &Allocation,
        log: &Log,
        id: CandidateId,
    ) -> bool {
        self.work = FREE_WORK + self.shared_work;
        let location = log.candidates[id].location;
        let is_found = self.walk(&Query { input, allocation, log, location }, id);
        let drawn = self.shared_work.saturating_sub(self.work);
        let price = if is_found { drawn } else { drawn.saturating_mul(FAILURE_PENALTY) };
        self.shared_work = self.shared_work.saturating_sub(price);
        is_found
    }

    fn walk(&mut self, query: &Query<'_>, id: CandidateId) -> bool {
        let (Input { cfg, code, .. }, log) = (query.input, query.log);
        let Candidate { mut block, mut value, writes_end, .. } = log.candidates[id];
        let mut edge_writes = IdRange::default();
        let mut block_writes = IdRange::new(log.blocks[block].start, writes_end);
        self.worklist.clear();
        self.passed.clear();
        loop {
            let mut scan = |writes| self.scan_backward(query, writes, value);
            match scan(edge_writes).or_else(|| scan(block_writes)) {
                Some(true) => {}
                Some(false) => return false,
                // A location that would have to hold two values at once is not worth following.
                None if self.visits[block].0 == id.into() => {
                    if self.visits[block].1 != value {
                        return false;
                    }
                }
                None => {
                    self.visits[block] = (id.into(), value);
                    let (in_edges, start) = (cfg.in_edges(block), self.worklist.len());
                    if in_edges.is_empty() || in_edges.len() > self.work {
                        return false;
                    }
                    self.work -= in_edges.len();
                    for &edge in in_edges {
                        self.worklist.push((edge, code.phi_translate(edge, block, value)));
                    }
                    // What may fail soonest goes first. The sweep has seen a register's first edge,
                    // and a search for a slot mostly fails at the definition, up the first edges.
                    if query.location.is_memory() {
                        self.worklist[start..].reverse();
                    }
                }
            }
            let Some((edge, brought)) = self.worklist.pop() else { return true };
            (block, value) = (cfg.edges[edge].from, brought);
            (edge_writes, block_writes) = (log.edges[edge], log.blocks[block]);
        }
    }

    /// Whether `writes` leave `value` in the location. Returns None if they leave the location
    /// alone and do not define the value. If the work runs out first, the answer is no.
    #[inline(always)]
    fn scan_backward(
        &mut self,
        query: &Query<'_>,
        writes: IdRange<WriteId>,
        value: Value,
    ) -> Option<bool> {
        if writes.is_empty() {
            return None;
        }
        let affordable = IdRange::new(writes.end - writes.len().min(self.work) as u32, writes.end);
        let location = query.location;
        let decisive = query.log.writes.entries(affordable).rev().find_map(|(id, write)| {
            let verdict = match *write {
                Write::Def { to, value: new } | Write::Move { to, value: new, .. }
                    if to == location =>
                {
                    Some(new == value)
                }
                Write::Def { value: defined, .. } => (defined == value).then_some(false),
                Write::Move { .. } => None,
                Write::Alias { reg, .. } => (location == reg.into()).then_some(false),
                Write::Effects(inst) => destroys(query, inst, value).then_some(false),
            };
            Some((id, verdict?))
        });
        let passed = IdRange::new(decisive.map_or(affordable.start, |(id, _)| id), writes.end);
        self.passed.push(passed);
        self.work -= passed.len();
        decisive.map(|(_, verdict)| verdict).or((affordable.start > writes.start).then_some(false))
    }
}

/// Whether the clobbers or the safepoint of `inst` take `value` out of the location.
#[inline(never)]
fn destroys(query: &Query<'_>, inst: InstId, value: Value) -> bool {
    let Query { input: Input { machine, code, .. }, allocation, location, .. } = *query;
    let inst = &code.insts[inst];
    let is_lost = |reg| {
        code.clobbers_of(inst).intersects(machine.overlaps(reg))
            || inst.safepoint == Safepoint::RootsAndLive
                && !allocation.live_registers(inst.client).contains(reg)
    };
    let is_stale = inst.safepoint != Safepoint::No
        && machine.trace(code.values[value].ty).is_some()
        && allocation.roots(inst.client).binary_search(&Root::value(value, location)).is_err();
    is_stale || location.reg().is_some_and(is_lost)
}
