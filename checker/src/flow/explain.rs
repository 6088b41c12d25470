//! From a demand that cannot be met, forward to a read that made it.
//!
//! The search goes from block to block, and enters one only with a demand that is open at its
//! start. It runs after the verdict and has no part in it.

use super::{Fault, Flow};
use crate::program::{Demand, Edge, Op, Program};
use crate::{CheckError, ErrorKind, Site, Step};
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use regproof_lir::{Block, Location, Machine, Value};

/// After this many steps the search goes depth first, and settles for a path that is not the
/// shortest. Breadth first, many copies of a value would each be followed through every block.
const BREADTH_FIRST_STEPS: usize = 1 << 14;

/// The last step of a path, as an item of `Search::steps`. `None` for the empty path.
type Trail = Option<usize>;

/// The demands that the broken one may have come from, at one point of a block.
type Candidates = BTreeMap<Demand, Trail>;

struct Search<'a> {
    flow: &'a Flow,
    program: &'a Program,
    /// Each with the trail before it, and whether it or that trail has a move.
    steps: Vec<(Step, Trail, bool)>,
    /// Nodes to search, each from an op and for a demand.
    queue: VecDeque<(usize, usize, Demand, Trail)>,
    entered: BTreeSet<(usize, Demand)>,
    machine: &'a Machine,
    /// For a fault of `slot_size`: how many bytes were written to the slot.
    written: Option<u16>,
}

impl Flow {
    /// The error for `fault`, which `run` has just found in a program with sites.
    pub fn explain(&self, machine: &Machine, program: &Program, fault: Fault) -> CheckError {
        let Fault { broken: (mut kind, mut demand), node, op } = fault;
        let mut site = op.map_or(program.node_sites[node], |op| program.op_sites[op]);
        let mut after = op.map_or(program.nodes[node].ops.start as usize, |op| op + 1);
        while op.is_some() && program.ops.get(after).is_some_and(is_grouped) {
            after += 1;
        }
        let written =
            op.filter(|_| kind == ErrorKind::SlotSize).map(|op| match program.ops[op].in_full() {
                Op::Move { size, .. } | Op::Define { size, .. } => size,
                _ => program.facts(demand.value).ty.size,
            });
        let search = |demand: Demand| {
            let (queue, (steps, entered)) =
                ([(node, after, demand, None)].into(), Default::default());
            Search { flow: self, program, steps, queue, entered, machine, written }.run()
        };
        let mut path = search(demand);
        // The read of the wrong size may be for the sake of another value in the same slot.
        if let Some(size) = written.filter(|_| path.is_empty()) {
            let mut sharers = Vec::new();
            self.demands.list_overlapping(machine, program, (demand.at, size), &mut sharers);
            let mut searched = sharers.into_iter().map(|sharer| (sharer, search(sharer)));
            (demand, path) = searched.find(|(_, path)| !path.is_empty()).unwrap_or((demand, path));
        }
        // No op puts a value into a constant, so the fault is with whatever looked for it there.
        if matches!(demand.at, Location::Constant(_)) && !path.is_empty() {
            let reader = path.iter().position(|step| step.location != demand.at);
            let reader = reader.unwrap_or(path.len() - 1);
            (kind, site) = (ErrorKind::WrongConstant, path[reader].site);
            demand = Demand { at: path[reader].location, value: path[reader].value };
            path.drain(..(reader + 1).min(path.len() - 1));
        }
        let read = path.pop();
        CheckError::new(kind, site).of(demand.value).at(demand.at).leading_to(path, read)
    }
}

fn is_grouped(op: &Op) -> bool {
    matches!(op, Op::Move { grouped: true, .. } | Op::Copy { grouped: true, .. })
}

impl Search<'_> {
    /// The steps from the fault on, of which the read is the last.
    fn run(&mut self) -> Vec<Step> {
        while let Some((node, first, demand, trail)) = self.next() {
            let mut candidates = Candidates::from([(demand, trail)]);
            let node = &self.program.nodes[node];
            if let Some(read) = self.walk(first..node.ops.end as usize, &mut candidates) {
                let trail = core::iter::successors(read, |&step| self.steps[step].1);
                let mut path: Vec<Step> = trail.map(|step| self.steps[step].0).collect();
                path.reverse();
                return path;
            }
            for &edge in &self.program.edges[node.edges.range()] {
                self.follow(edge, &candidates);
            }
        }
        Vec::new()
    }

    fn next(&mut self) -> Option<(usize, usize, Demand, Trail)> {
        let is_early = self.steps.len() < BREADTH_FIRST_STEPS;
        if is_early { self.queue.pop_front() } else { self.queue.pop_back() }
    }

    fn step(&mut self, trail: Trail, site: Site, demand: Demand) -> Trail {
        let has_moved = self.has_moved(trail) || matches!(site, Site::Move(..));
        self.steps.push((
            Step { site, value: demand.value, location: demand.at },
            trail,
            has_moved,
        ));
        Some(self.steps.len() - 1)
    }

    fn has_moved(&self, trail: Trail) -> bool {
        trail.is_some_and(|step| self.steps[step].2)
    }

    /// Whether a read of `size` bytes at the end of `trail` suffers from the fault. A slot that was
    /// written at the wrong size for some reads still serves others.
    fn is_spoiled(&self, trail: Trail, size: u16) -> bool {
        self.has_moved(trail)
            || self.written.is_none_or(|written| !self.machine.reads_back(written, size))
    }

    /// Takes the candidates forward through `ops`, until one is read.
    fn walk(&mut self, ops: core::ops::Range<usize>, candidates: &mut Candidates) -> Option<Trail> {
        let program = self.program;
        let mut index = ops.start;
        for group in program.ops[ops].chunk_by(|_, next| is_grouped(next)) {
            let sites = &program.op_sites[index..index + group.len()];
            index += group.len();
            let mut read = |site, demand: Demand| {
                let size = program.read_size(self.machine, demand.value, demand.at);
                let trail =
                    *candidates.get(&demand).filter(|&&trail| self.is_spoiled(trail, size))?;
                Some(self.step(trail, site, demand))
            };
            let found = match group[0] {
                Op::Read { value, at } => read(sites[0], Demand { at, value }),
                Op::Expire { labels, .. } => program.label_reads[labels.range()]
                    .iter()
                    .find_map(|label| read(Site::Label(label.range, label.inst), label.demand)),
                _ => None,
            };
            if found.is_some() {
                return found;
            }
            let mut added = Vec::new();
            for (op, &site) in group.iter().zip(sites) {
                for (demand, trail) in consequences(op, candidates) {
                    if !matches!(*op, Op::Move { size, .. } if !self.is_spoiled(trail, size)) {
                        added.push((demand, self.step(trail, site, demand)));
                    }
                }
            }
            group.iter().for_each(|op| supersede(op, candidates));
            for (demand, trail) in added {
                candidates.entry(demand).or_insert(trail);
            }
        }
        None
    }

    /// Queues the demands at the start of the edge's target that come from a candidate.
    fn follow(&mut self, edge: Edge, candidates: &Candidates) {
        let (flow, program, target) = (self.flow, self.program, edge.to as usize);
        let (node, start) = (&program.nodes[target], &flow.starts[target]);
        let enter = |search: &mut Self, before: Demand, phi: Option<u32>| {
            let value =
                phi.map_or(before.value, |phi| program.phis[(node.phis.start + phi) as usize]);
            let demand = Demand { value, ..before };
            if let Some(&trail) = candidates.get(&before)
                && search.entered.insert((target, demand))
            {
                let mut trail = search.step(trail, program.node_sites[target], before);
                if let Some(phi) = phi {
                    trail = search.step(trail, Site::Phi(Block::new(edge.to), phi), demand);
                }
                search.queue.push_back((target, node.ops.start as usize, demand, trail));
            }
        };
        for &demand in candidates.keys() {
            let is_open = match demand.at {
                Location::Reg(reg) => {
                    flow.registers[start.registers.range()].iter().any(|&(r, values)| {
                        r == reg && flow.demands.register_owes(values, demand.value)
                    })
                }
                _ => flow.demands.memory_owes(program, start.memory, demand),
            };
            if is_open {
                enter(self, demand, None);
            }
        }
        for &(phi, at) in &flow.phis[start.phis.range()] {
            let value = program.phi_inputs[(edge.inputs + phi) as usize];
            enter(self, Demand { at, value }, Some(phi));
        }
    }
}

fn located(candidates: &Candidates, at: Location) -> impl Iterator<Item = (&Demand, &Trail)> {
    candidates
        .range(Demand { at, value: Value::new(0) }..=Demand { at, value: Value::new(u32::MAX) })
}

/// The demands after `op` that it would turn into a candidate, each with that candidate's trail.
fn consequences(op: &Op, candidates: &Candidates) -> Vec<(Demand, Trail)> {
    match *op {
        Op::Move { from, to, .. } => located(candidates, from)
            .map(|(&demand, &trail)| (Demand { at: to, ..demand }, trail))
            .collect(),
        Op::Copy { output, input, .. } => candidates
            .iter()
            .filter(|(demand, _)| demand.value == input)
            .map(|(&demand, &trail)| (Demand { value: output, ..demand }, trail))
            .collect(),
        _ => Vec::new(),
    }
}

/// Drops the candidates that `op` would have met or changed, had they been open after it.
fn supersede(op: &Op, candidates: &mut Candidates) {
    match *op {
        Op::Move { to: at, .. } | Op::Define { at, .. } => {
            let gone: Vec<Demand> = located(candidates, at).map(|(&demand, _)| demand).collect();
            for demand in gone {
                candidates.remove(&demand);
            }
        }
        Op::Copy { output, .. } => candidates.retain(|demand, _| demand.value != output),
        _ => {}
    }
}
