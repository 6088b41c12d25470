//! From a function and its allocation to a [`Plan`].

mod inst;
mod labels;
mod moves;
mod safepoint;

use super::encodable::{Encodable, Spot, require};
use super::facts::Facts;
use super::plan::{Area, Bits, Cell, Event, Op, Origin, Plan, Read, Segment, Write};
use crate::Malformed;
use regproof_lir::{
    Block, Function, Inst, Location, Place, Point, Reg, RegKind, RegSet, Type, Value,
};

/// Long blocks are cut into segments of this many instructions, so that a path can try an edge
/// into one without paying for all of it.
const SEGMENT_INSTS: usize = 64;

const POISON: Cell = Cell::Memory(Area::Poison, 0);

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
    /// The registers that the prologue saves, narrowest first.
    saved: Vec<Reg>,
    /// The registers whose destruction could show.
    observed: RegSet,
    /// The scratch registers and outgoing slots written since the last instruction.
    expiring: Vec<(Cell, u16)>,

    label_reads: Vec<labels::LabelRead>,
    /// The entries of `plan.successors` that lead to a block's first segment, once it has one.
    jumps: Vec<(usize, Block)>,
}

/// Lowers every block. The prologue saves `saved`, or else what the allocation needs it to.
pub fn lower<F: Function>(
    facts: &Facts<'_, F>,
    saved: Option<RegSet>,
    is_big_endian: bool,
) -> Lowered<Plan> {
    let (machine, values) = (facts.machine, facts.function.num_values() as u32);
    let callers = facts.regs(RegKind::Saved);
    let saved = saved.map_or(facts.written, |saved| saved & callers);
    let mut lowering = Lowering {
        facts,
        plan: Plan { values, variables: values, is_big_endian, ..Plan::default() },
        fresh: 0,
        seen: 0,
        saved: Vec::new(),
        observed: machine.overlaps_of(facts.used | callers),
        expiring: Vec::new(),
        label_reads: labels::reads(facts)?,
        jumps: Vec::new(),
    };
    lowering.saved = lowering.narrowest_first(machine.overlaps_of(saved) & callers);
    lowering.function()?;
    Ok(lowering.plan)
}

impl<F: Function> Lowering<'_, F> {
    fn function(&mut self) -> Lowered {
        let facts = self.facts;
        self.refuse_strays()?;
        self.begin(Origin::Prologue);
        self.spill(Area::Saved, &self.saved.clone());
        facts.blocks().filter(|&it| facts.is_entry(it)).for_each(|entry| self.jump_to(entry));
        self.end(0, 0);
        let mut starts = Vec::with_capacity(facts.reachable.len());
        let mut operands = Vec::new();
        for block in facts.blocks() {
            starts.push(self.plan.segments.len() as u32);
            self.block(block, &mut operands)?;
        }
        for &(entry, block) in &self.jumps {
            self.plan.successors[entry] = starts[block.index()];
        }
        Ok(())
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
        }
        Ok(())
    }

    /// Lowers `block`, and right after it either its edges or an epilogue.
    fn block(&mut self, block: Block, operands: &mut Vec<inst::Placed>) -> Lowered {
        let function = self.facts.function;
        let insts = function.insts(block);
        let edges = function.successors(block).count();
        let mut left = insts.iter();
        let mut origin = Origin::Block(block);
        while left.len() > 0 {
            self.begin(origin);
            let count = left.len().min(SEGMENT_INSTS) as u32;
            for inst in left.by_ref().take(SEGMENT_INSTS) {
                if insts.first() == Some(inst) && self.facts.is_entry(block) {
                    self.moves_at_entry(inst, operands)?;
                } else {
                    self.moves(Point::Before(inst))?;
                }
                self.labels(inst, insts)?;
                self.inst(inst, operands)?;
            }
            let next = self.plan.segments.len() as u32;
            let followers = if left.len() > 0 { 1 } else { edges.max(1) as u32 };
            self.plan.successors.extend(next..next + followers);
            self.end(count, count);
            origin = Origin::Rest;
        }
        if let Some(exit) = insts.last().filter(|_| edges == 0) {
            self.epilogue(exit);
        }
        (0..).zip(function.successors(block)).try_for_each(|(e, to)| self.edge(block, e, to))
    }

    fn edge(&mut self, from: Block, edge: u32, to: Block) -> Lowered {
        let facts = self.facts;
        self.begin(Origin::Edge);
        self.moves(Point::Edge(from, edge))?;
        self.expire();
        let mut phis = 0;
        let inputs = facts.function.phi_inputs(from, edge as usize);
        for (phi, input) in facts.function.phis(to).zip(inputs) {
            let (phi, input) = (phi.index() as u32, facts.source(input).index() as u32);
            self.plan.events.push(Event::Phi { phi, input });
            phis += 1;
        }
        self.jump_to(to);
        self.end(0, phis);
        Ok(())
    }

    fn epilogue(&mut self, exit: Inst) {
        self.begin(Origin::Epilogue);
        self.reload(Area::Saved, &self.saved.clone());
        // Nothing can have changed a register that no op names.
        let touched = self.facts.machine.overlaps_of(self.facts.written);
        for reg in (self.facts.regs(RegKind::Saved) & touched).iter() {
            let size = self.reg_size(reg);
            let read = Read {
                inst: exit,
                place: Place::Inst(exit),
                value: None,
                location: Location::Reg(reg),
            };
            self.record(Cell::Reg(reg), size, Event::ExpectCaller(reg, size), read);
        }
        self.end(0, 0);
    }

    fn begin(&mut self, origin: Origin) {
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

    fn end(&mut self, insts: u32, weight: u32) {
        let Plan { segments, ops, events, successors, .. } = &mut self.plan;
        if let Some(segment) = segments.last_mut() {
            (segment.insts, segment.weight) = (insts, weight);
            segment.ops.end = ops.len();
            segment.events.end = events.len();
            segment.successors.end = successors.len();
        }
    }

    fn jump_to(&mut self, block: Block) {
        self.jumps.push((self.plan.successors.len(), block));
        self.plan.successors.push(Plan::PROLOGUE);
    }

    fn reg_size(&self, reg: Reg) -> u16 {
        self.facts.machine.class_size(self.facts.machine.reg_class(reg))
    }

    /// The order in which reloading `regs` is right even if a narrow write clears a wider register.
    fn narrowest_first(&self, regs: RegSet) -> Vec<Reg> {
        let mut regs: Vec<Reg> = regs.iter().collect();
        regs.sort_by_key(|&reg| self.reg_size(reg));
        regs
    }

    fn op(&mut self, from: Cell, to: Cell, size: u16, write: Write) {
        self.plan.ops.push(Op { from, to, size, write });
    }

    /// Stores `regs` one after another in `area`.
    fn spill(&mut self, area: Area, regs: &[Reg]) {
        let mut offset = 0;
        for &reg in regs {
            let size = self.reg_size(reg);
            self.op(Cell::Reg(reg), Cell::Memory(area, offset), size, Write::Exact);
            offset += u32::from(size);
        }
    }

    /// Undoes [`spill`](Self::spill).
    fn reload(&mut self, area: Area, regs: &[Reg]) {
        let mut offset = 0;
        for &reg in regs {
            let size = self.reg_size(reg);
            self.op(Cell::Memory(area, offset), Cell::Reg(reg), size, Write::Exact);
            offset += u32::from(size);
        }
    }

    fn destroy(&mut self, regs: RegSet, write: Write) {
        regs.iter().for_each(|reg| self.op(POISON, Cell::Reg(reg), self.reg_size(reg), write));
    }

    fn bits(&self, variable: u32, ty: Type) -> Bits {
        let machine = self.facts.machine;
        Bits { variable, size: machine.type_size(ty), traced: machine.trace(ty).is_some() }
    }

    fn value_bits(&self, value: Value) -> Bits {
        self.bits(self.facts.source(value).index() as u32, self.facts.function.value_type(value))
    }

    /// A cell from which `size` bytes of `bits` can be read in this segment.
    fn supply(&mut self, bits: Bits, size: u16) -> Cell {
        self.plan.events.push(Event::Supply(Bits { size, ..bits }));
        let cell = Cell::Memory(Area::Fresh, self.fresh);
        self.fresh = self.fresh.saturating_add(size.into());
        cell
    }

    fn cell(&mut self, spot: Spot, size: u16) -> Cell {
        match spot {
            Spot::Cell(cell) => cell,
            Spot::Constant(value) => self.supply(self.value_bits(value), size),
        }
    }

    /// Writes `bits` to `to`. The rest of a register gets noise.
    fn write(&mut self, to: Spot, bits: Bits) {
        let Spot::Cell(to) = to else { return };
        let size = if let Cell::Reg(reg) = to { self.reg_size(reg) } else { bits.size };
        let from = self.supply(bits, size);
        self.op(from, to, size, Write::Next);
    }

    /// Requires `from` to hold `bits` now.
    fn read(&mut self, from: Spot, bits: Bits, read: Read) {
        self.read_sized(from, bits.size, bits, read);
    }

    /// Requires `bits` to be the low part of the `size` bytes at `from`.
    fn read_sized(&mut self, from: Spot, size: u16, bits: Bits, read: Read) {
        let mut from = self.cell(from, bits.size);
        if let Cell::Memory(Area::Arg | Area::Out, offset) = &mut from
            && self.plan.is_big_endian
        {
            *offset += u32::from(size - bits.size);
        }
        self.record(from, bits.size, Event::Expect(bits), read);
    }

    fn record(&mut self, from: Cell, size: u16, event: Event, read: Read) {
        self.op(from, Cell::Memory(Area::Seen, self.seen), size, Write::Next);
        self.seen = self.seen.saturating_add(size.into());
        self.plan.events.push(event);
        self.plan.reads.push(read);
    }
}
