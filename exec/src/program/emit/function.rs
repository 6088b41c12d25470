//! The code of one function: its entries, blocks and calls, and what the runtime needs to know.

use super::frame::{ALIGN, Frame, PUSHED, needs_staging, whole};
use super::lower::{Exits, lower};
use super::operand::Arg;
use super::stubs::{Cell, Stubs};
use super::{Line, Site};
use crate::program::link::{Routine, Step};
use crate::program::{Stop, Trap};
use crate::x64::{self, Asm, Label, RegMap, SCRATCH_BYTES, Source, Transfer};
use iced_x86::Code::{Add_rm64_imm8, Call_rel32_64, Jb_rel32_64, Jmp_rel32_64, Sub_rm64_imm8};
use regproof_lir::isa::{Clobbers, Input, Kind, Op, Term};
use regproof_lir::{Allocation, Block, Inst, Location, Machine, Names, Place, Point, Policy};
use regproof_lir::{RegKind, Root, Rooted, Safepoint, Value};
use std::collections::HashMap;

/// What is wrong with an allocation, and where.
pub(super) type Emitted<T = ()> = Result<T, (Place, String)>;

/// What the functions of a program are emitted into.
pub(super) struct Output<'a> {
    pub machine: &'a Machine,
    pub map: &'a RegMap,
    pub asm: Asm,
    pub stubs: Stubs,
    /// The main entry of each function.
    pub starts: Vec<Label>,
    pub entries: HashMap<(usize, usize), usize>,
    pub sites: Vec<Site>,
    pub lines: Vec<(usize, Line)>,
}

pub(super) struct Emitter<'a, 'o> {
    pub out: &'a mut Output<'o>,
    pub function: usize,
    pub routine: &'a Routine,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub constants: HashMap<Value, (Kind, u128)>,
    /// How far `rsp` is below the frame's base.
    pub below: i32,
    /// How far below the base the outgoing arguments start.
    pub area: i32,
    pub bailouts: Vec<(Label, Site)>,
}

impl Emitter<'_, '_> {
    pub fn run(mut self) -> Emitted {
        let asm = &mut self.out.asm;
        let mut labels: Vec<_> = self.routine.blocks.iter().map(|_| asm.label()).collect();
        labels[0] = self.out.starts[self.function];
        (0..labels.len()).try_for_each(|block| self.block(block, &labels))?;
        for (label, site) in std::mem::take(&mut self.bailouts) {
            self.out.asm.bind(label);
            self.note(Line::Bailout(site.step));
            self.below = site.below;
            self.call(self.out.stubs.runtime, site);
            self.release();
            self.leave();
        }
        Ok(())
    }

    pub fn note(&mut self, line: Line) {
        self.out.lines.push((self.out.asm.offset(), line));
    }

    fn block(&mut self, block: usize, labels: &[Label]) -> Emitted {
        let node = &self.routine.blocks[block];
        self.out.asm.bind(labels[block]);
        self.note(Line::Block(block));
        if node.is_entry {
            self.out.entries.insert((self.function, block), self.out.asm.offset());
            self.frame.prologue(&mut self.out.asm);
            self.count_down(Cell::Depth, Trap::StackOverflow.into());
        }
        if node.spends_fuel {
            self.count_down(Cell::Fuel, Stop::OutOfFuel);
        }
        let mut successors: Vec<_> = node.edges.iter().map(|edge| labels[edge.target]).collect();
        let mut split = Vec::new();
        for (edge, successor) in (0..).zip(&mut successors) {
            let point = Point::Edge(Block::new(block as u32), edge);
            if !self.allocation.moves(point).is_empty() {
                let label = self.out.asm.label();
                split.push((label, point, std::mem::replace(successor, label)));
            }
        }
        let next = split.first().map(|&(label, ..)| label).or(labels.get(block + 1).copied());
        for at in node.steps.clone() {
            self.moves_before(at)?;
            self.instruction(at, &successors, next)?;
            self.encoded(Place::Inst(Inst::new(at as u32)))?;
            self.release();
        }
        for (label, point, target) in split {
            self.out.asm.bind(label);
            self.moves_on_edge(point)?;
            self.out.asm.branch(Jmp_rel32_64, target);
        }
        Ok(())
    }

    /// Blames `place` if what was emitted last has no encoding.
    pub fn encoded(&self, place: Place) -> Emitted {
        let fault = |why| (place, format!("x86-64 has no instruction for these locations: {why}"));
        self.out.asm.error().map_or(Ok(()), |why| Err(fault(why)))
    }

    fn count_down(&mut self, cell: Cell, stop: Stop) {
        self.out.asm.op2(Sub_rm64_imm8, cell.arg(), Arg::Imm(1));
        self.out.asm.branch(Jb_rel32_64, self.out.stubs.stop(stop));
    }

    fn leave(&mut self) {
        self.out.asm.op2(Add_rm64_imm8, Cell::Depth.arg(), Arg::Imm(1));
        self.frame.epilogue(&mut self.out.asm);
    }

    /// Gives back the room of the outgoing arguments.
    pub fn release(&mut self) {
        self.out.asm.reserve(-self.below);
        (self.below, self.area) = (0, 0);
    }

    fn instruction(&mut self, at: usize, successors: &[Label], next: Option<Label>) -> Emitted {
        self.note(Line::Step(at));
        let step = &self.routine.steps[at];
        let (op, spec, places) = (step.inst.op, step.inst.op.spec(), self.places(at)?);
        let mut fail = self.out.stubs.stop(Trap::Guard);
        if step.callee.is_some() && op != Op::Call {
            fail = self.out.asm.label();
            self.bailouts.push((fail, self.bailout_site(at)?));
        }
        let Output { asm, stubs, .. } = &mut *self.out;
        let exits = Exits { trap: &|trap| stubs.stop(trap), fail, successors, next };
        lower(asm, &step.inst, &places, exits);
        if op == Op::Return {
            self.leave();
        } else if spec.clobbers == Clobbers::Volatile || spec.safepoint != Safepoint::No {
            let callee = step.callee.filter(|_| op == Op::Call);
            let target = callee.map_or(self.out.stubs.runtime, |callee| self.out.starts[callee]);
            self.call(target, self.call_site(at, &places)?);
        }
        Ok(())
    }

    fn call(&mut self, target: Label, site: Site) {
        self.out.asm.branch(Call_rel32_64, target);
        self.out.sites.push(Site { returns_to: self.out.asm.offset(), ..site });
    }

    fn site(&self, step: usize) -> Site {
        Site { function: self.function, step, below: self.below, ..Site::default() }
    }

    fn bailout_site(&self, at: usize) -> Emitted<Site> {
        let entries = self.routine.steps[at].inst.snapshot.iter().map(|term| {
            let source = self.source(self.location(at, term.position), term.kind.size());
            Ok((term.kind, source.map_err(operand_fault(at, term.position))?))
        });
        let output =
            self.routine.result.and_then(|(kind, reg)| Some((kind, self.out.map.get(reg)?)));
        let inputs = entries.collect::<Emitted<_>>()?;
        Ok(Site { is_bailout: true, inputs, output, ..self.site(at) })
    }

    fn call_site(&self, at: usize, places: &[Option<x64::Place>]) -> Emitted<Site> {
        let (Step { inst, .. }, index) = (&self.routine.steps[at], Inst::new(at as u32));
        let mut site = self.site(at);
        if inst.op.spec().safepoint != Safepoint::No {
            for (position, &root) in (0..).zip(self.allocation.roots(index)) {
                site.roots
                    .push(self.root(root).map_err(|why| (Place::Root(index, position), why))?);
            }
        }
        if inst.op == Op::Call {
            return Ok(site);
        }
        let inputs = inst.inputs.iter().filter_map(|input| match *input {
            Input::Value(term) => {
                Some((term.kind, places[inst.temp.unwrap_or(term.position)]?.into()))
            }
            Input::Literal(kind, number) => Some((kind, Source::Immediate(number as u128))),
        });
        site.inputs = inputs.collect();
        site.output = inst.outputs.first().and_then(|term| match places[term.position]? {
            x64::Place::Reg(reg) => Some((term.kind, reg)),
            x64::Place::Stack(_) => None,
        });
        let (machine, map) = (self.out.machine, self.out.map);
        let lost = machine.regs_of_kind(RegKind::Volatile) | machine.regs_of_kind(RegKind::Scratch);
        site.destroyed = whole(map, lost);
        if inst.op.spec().safepoint == Safepoint::RootsAndLive {
            // A saved register that this frame has not saved is still its caller's.
            let mut kept = whole(map, machine.regs_of_kind(RegKind::Saved));
            kept.retain(|reg| self.frame.saved.iter().all(|(saved, _)| saved != reg));
            kept.extend(whole(map, self.allocation.live_registers(index)));
            site.destroyed.extend(self.frame.saved.iter().map(|&(reg, _)| reg));
            site.destroyed.retain(|reg| !kept.contains(reg));
        }
        Ok(site)
    }

    fn root(&self, root: Root) -> Result<(Kind, x64::Place), String> {
        let kind = match root.holds {
            Rooted::Value(value) => self.routine.kinds.get(value.index()).copied().flatten(),
            _ => Some(Kind::Ref),
        };
        let kind =
            kind.filter(|kind| kind.is_traced()).ok_or("this entry is not of a traced type")?;
        match self.place(root.location, kind.size())? {
            x64::Place::Stack(offset) if offset % PUSHED != 0 => {
                Err("the collector takes only roots that are aligned to 8 bytes".into())
            }
            place => Ok((kind, place)),
        }
    }

    fn location(&self, at: usize, position: usize) -> Location {
        self.allocation.locations(Inst::new(at as u32)).get(position).copied().unwrap_or_default()
    }

    /// Where the outputs, inputs and temp of an instruction are. Stages the inputs that need it.
    fn places(&mut self, at: usize) -> Emitted<Vec<Option<x64::Place>>> {
        let Step { inst, operands, .. } = &self.routine.steps[at];
        let mut places = vec![None; *operands];
        let mut stage = self.below + SCRATCH_BYTES as i32;
        for term in inst.values() {
            let (location, size) = (self.location(at, term.position), term.kind.size());
            let fault = operand_fault(at, term.position);
            places[term.position] = Some(if needs_staging(self.out.machine, term, location) {
                let (from, to) =
                    (self.source(location, size).map_err(fault)?, x64::Place::Stack(stage));
                self.out.asm.transfer(Transfer::new(from, to, size), self.below);
                stage += ALIGN;
                to
            } else {
                self.place(location, size).map_err(fault)?
            });
        }
        let is_written = |term: &&Term| {
            !matches!(term.operand.policy(), Policy::Same(_))
                && self.location(at, term.position) != Location::Constant(term.value)
        };
        let outputs = inst.outputs.iter().filter(is_written).map(|term| (term.position, term.kind));
        for (position, kind) in outputs.chain(inst.temp.map(|it| (it, inst.inputs[0].kind()))) {
            let place = self.place(self.location(at, position), kind.size());
            places[position] = Some(place.map_err(operand_fault(at, position))?);
        }
        Ok(places)
    }

    /// Like [`place`](Self::place), for what is only read.
    pub fn source(&self, location: Location, size: u16) -> Result<Source, String> {
        match location {
            Location::Constant(value) => match self.constants.get(&value) {
                Some(&(_, bits)) => Ok(Source::Immediate(bits)),
                None => Err("this location names no constant".into()),
            },
            _ => self.place(location, size).map(Source::from),
        }
    }

    /// The `size` bytes at `location`, given where `rsp` is now.
    pub fn place(&self, location: Location, size: u16) -> Result<x64::Place, String> {
        let align = match location {
            Location::Slot(_) => self.out.machine.spill_slot_align(size),
            _ => self.out.machine.argument_slot_align(size),
        };
        let slot = |start: i32, offset: u32, end: u32| {
            let fits =
                offset.is_multiple_of(align.into()) && offset.checked_add(size.into())? <= end;
            fits.then(|| x64::Place::Stack(self.below + start + offset as i32))
        };
        let place = match location {
            Location::Reg(reg) => {
                self.out.map.get(reg).filter(|reg| reg.size() >= size).map(x64::Place::Reg)
            }
            Location::Slot(offset) => slot(self.frame.slots, offset, self.allocation.frame_size()),
            Location::Arg(offset) => slot(self.frame.size + PUSHED, offset.into(), u32::MAX),
            Location::Out(offset) => slot(-self.area, offset.into(), self.area as u32),
            _ => None,
        };
        place.ok_or_else(|| {
            format!("{size} bytes cannot be at {}", ().location_name(self.out.machine, location))
        })
    }
}

fn operand_fault(at: usize, position: usize) -> impl Fn(String) -> (Place, String) {
    move |why| (Place::Operand(Inst::new(at as u32), position as u32), why)
}
