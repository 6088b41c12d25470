//! From a function and its allocation to a [`Plan`].

mod access;
mod caller;
mod inst;
mod labels;
mod moves;
mod operands;
mod safepoint;
mod second_return;
mod values;

use super::encodable::{Encodable, require};
use super::facts::Facts;
use super::plan::{Area, Cell, Event, Origin, Plan, Segment};
use super::registers::RegisterFile;
use crate::{Error, Malformed};
use regproof_lir::{
    Attributes, Block, Function, Inst, Location, Place, Point, RegKind, RegSet, Value,
};
use std::collections::BTreeMap;

/// Long blocks are cut into segments of this many instructions, so that a path can try an edge
/// into one without paying for all of it.
const SEGMENT_INSTS: u32 = 64;

/// No byte of the caller's, of a constant or of an extension is this.
const POISON: u8 = 0xde;

type Lowered<T = ()> = Result<T, Malformed>;

/// Says where a fault is.
fn at<T>(place: Place, result: Encodable<T>) -> Lowered<T> {
    result.map_err(|cause| Malformed { place, cause })
}

struct Lowering<'a, F> {
    facts: &'a Facts<'a, F>,
    plan: Plan,
    /// How much of the `Fresh` and `Seen` areas the current segment has used.
    fresh: u32,
    seen: u32,
    /// Where in the `Constants` area each constant is that has been named.
    pooled: BTreeMap<Value, u32>,
    /// The registers whose destruction could show.
    observed: RegSet,
    /// The scratch registers and the outgoing slots that may hold something.
    filled_scratch: RegSet,
    filled_outgoing: Vec<(u32, u16)>,
    /// Every outgoing slot that a move writes.
    all_outgoing: Vec<(u32, u16)>,
    caller: caller::Caller,
    label_reads: Vec<labels::LabelRead>,
    /// The entries of `plan.successors` that lead to a block's first segment, once it has one.
    jumps: Vec<(usize, Block)>,
}

/// Lowers every block. The epilogue restores `saved`, or else what the allocation says.
pub fn lower<F: Function>(
    facts: &Facts<'_, F>,
    file: RegisterFile,
    saved: Option<RegSet>,
) -> Result<Lowered<Plan>, Error> {
    let mut lowering = Lowering {
        facts,
        plan: Plan { file, poison: POISON, ..Plan::default() },
        fresh: 0,
        seen: 0,
        pooled: BTreeMap::new(),
        observed: RegSet::EMPTY,
        filled_scratch: RegSet::EMPTY,
        filled_outgoing: Vec::new(),
        all_outgoing: written_outgoing_slots(facts),
        caller: caller::Caller::default(),
        label_reads: Vec::new(),
        jumps: Vec::new(),
    };
    lowering.lay_out_values()?;
    Ok(lowering.function(saved).map(|()| lowering.plan))
}

fn written_outgoing_slots<F: Function>(facts: &Facts<'_, F>) -> Vec<(u32, u16)> {
    let moves = facts.allocation.points().flat_map(|point| facts.allocation.moves(point));
    let stores = moves.filter(|step| matches!(step.to, Location::Out(_)));
    let slot = |step| match facts.move_ends(step) {
        Ok((_, Cell::Memory(Area::Out, offset), size)) => Some((offset, size)),
        _ => None,
    };
    let mut slots: Vec<_> = stores.filter_map(slot).collect();
    slots.sort_unstable();
    slots.dedup();
    slots
}

impl<F: Function> Lowering<'_, F> {
    fn function(&mut self, saved: Option<RegSet>) -> Lowered {
        let (facts, machine) = (self.facts, self.facts.machine);
        self.label_reads = labels::reads(facts)?;
        self.refuse_strays()?;
        self.begin(Origin::Start);
        let returned = self.meet_caller(saved)?;
        // A write reaches the registers around its own, and so does a clobber of one beside it.
        self.observed = machine.overlaps_of(machine.overlaps_of(facts.used | returned))
            - facts.regs(RegKind::Reserved);
        facts.blocks().filter(|&it| facts.is_entry(it)).for_each(|entry| self.jump_to(entry));

        let mut inherits_outgoing = vec![false; facts.reachable.len()];
        for block in facts.blocks().filter(|&it| self.keeps_outgoing(it)) {
            facts.function.successors(block).for_each(|to| inherits_outgoing[to.index()] = true);
        }
        let mut starts = Vec::with_capacity(facts.reachable.len());
        let mut operands = Vec::new();
        for block in facts.blocks() {
            starts.push(self.next_segment());
            self.assume_outgoing(inherits_outgoing[block.index()]);
            self.block(block, &mut operands)?;
        }
        self.end();
        for &(entry, block) in &self.jumps {
            self.plan.successors[entry] = starts[block.index()];
        }
        self.judge_prologue(&starts)
    }

    fn refuse_strays(&self) -> Lowered {
        let Facts { function, allocation, .. } = *self.facts;
        let known = allocation.num_insts() <= function.num_insts();
        at(Place::Function, require(known, "it covers instructions that do not exist"))?;
        let mut counted = None;
        for (block, edge) in allocation.split_edges() {
            if counted.is_none_or(|(last, _)| last != block) {
                let exists = block.index() < function.num_blocks();
                counted =
                    Some((block, if exists { function.successors(block).count() } else { 0 }));
            }
            let exists = counted.is_some_and(|(_, edges)| (edge as usize) < edges);
            at(Place::Function, require(exists, "it has moves on an edge that does not exist"))?;
            let can_split = function.can_split(block, edge as usize);
            at(Place::Edge(block, edge), require(can_split, "the edge cannot take a block"))?;
        }
        Ok(())
    }

    /// Whether the outgoing area outlasts the terminator of `block`.
    fn keeps_outgoing(&self, block: Block) -> bool {
        self.facts
            .function
            .insts(block)
            .last()
            .is_some_and(|it| self.facts.has(it, Attributes::NO_CALL))
    }

    /// Starts on code that finds either nothing in the outgoing area, or possibly anything.
    fn assume_outgoing(&mut self, filled: bool) {
        self.filled_outgoing.clear();
        if filled {
            self.filled_outgoing.extend(&self.all_outgoing);
        }
    }

    /// Lowers `block`, and right after it either its edges or its exit.
    fn block(&mut self, block: Block, operands: &mut Vec<operands::Placed>) -> Lowered {
        let function = self.facts.function;
        let insts = function.insts(block);
        self.begin(Origin::Block(block));
        for inst in insts.iter() {
            if self.segment().insts == SEGMENT_INSTS {
                self.plan.successors.push(self.next_segment());
                self.begin(Origin::Rest);
            }
            self.segment().insts += 1;
            self.segment().weight += 1;
            let is_first = insts.first() == Some(inst);
            let is_entry = is_first && self.facts.is_entry(block);
            if is_first {
                self.first_moves(inst, is_entry, operands)?;
            } else {
                self.moves(Point::Before(inst), inst)?;
            }
            self.labels(inst, insts)?;
            self.inst(inst, is_entry, operands)?;
        }
        let Some(last) = insts.last() else { return Ok(()) };
        let (next, edges) = (self.next_segment(), function.successors(block).count() as u32);
        self.plan.successors.extend(next..next + edges.max(1));
        if edges == 0 {
            self.begin(Origin::Exit);
            self.return_to_caller(last);
        }
        let mut successors = (0..).zip(function.successors(block));
        successors.try_for_each(|(edge, to)| self.edge(block, last, edge, to))
    }

    fn edge(&mut self, from: Block, terminator: Inst, edge: u32, to: Block) -> Lowered {
        let (facts, point) = (self.facts, Point::Edge(from, edge));
        self.begin(Origin::Edge);
        if !facts.allocation.moves(point).is_empty() {
            self.assume_outgoing(self.keeps_outgoing(from));
            self.moves(point, terminator)?;
            // The added block ends in a jump, which is an instruction like any other.
            self.destroy_scratch();
            self.destroy_outgoing();
        }
        let inputs = facts.function.phi_inputs(from, edge as usize);
        for (phi, input) in facts.function.phis(to).zip(inputs) {
            self.plan.events.push(Event::Phi { from: self.bits(input), to: self.bits(phi) });
            self.segment().weight += 1;
        }
        self.jump_to(to);
        Ok(())
    }

    /// The number that the next segment to begin will have.
    fn next_segment(&self) -> u32 {
        self.plan.segments.len() as u32
    }

    fn segment(&mut self) -> &mut Segment {
        self.plan.segments.last_mut().expect("lowering starts by beginning a segment")
    }

    /// Ends the current segment, and begins another.
    fn begin(&mut self, origin: Origin) {
        self.end();
        let Plan { ops, events, reads, successors, .. } = &self.plan;
        let segment = Segment {
            origin,
            insts: 0,
            weight: 0,
            ops: ops.len()..0,
            events: events.len()..0,
            first_read: reads.len(),
            successors: successors.len()..0,
        };
        self.plan.segments.push(segment);
        (self.fresh, self.seen) = (0, 0);
    }

    fn end(&mut self) {
        let Plan { segments, ops, events, successors, .. } = &mut self.plan;
        if let Some(segment) = segments.last_mut() {
            segment.ops.end = ops.len();
            segment.events.end = events.len();
            segment.successors.end = successors.len();
        }
    }

    fn jump_to(&mut self, block: Block) {
        self.jumps.push((self.plan.successors.len(), block));
        self.plan.successors.push(Plan::START);
    }
}
