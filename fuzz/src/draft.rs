//! A function in a form that is easy to edit, with each part of its allocation beside what it
//! belongs to.

use crate::graph::{self, Graph};
use regproof_lir::isa::{Cond, Op};
use regproof_lir::{
    Allocation, Block, Body, BuildError, Clobber, Function, FunctionBuilder, Input, Inst,
    InstRange, LabelRange, Literal, Location, Machine, Move, Opcode, Operand, Point, RegSet, Root,
    Safepoint, Type, Value,
};
use std::borrow::Cow;

/// The groups of moves at one point.
pub(crate) type Groups = Vec<Vec<Move>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Draft {
    pub name: String,
    /// The type of each value. A value need not be defined, if nothing uses it.
    pub types: Vec<Type>,
    pub labels: Vec<(String, Value)>,
    pub blocks: Vec<DraftBlock>,
    /// The frame size, if the function is allocated.
    pub frame: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DraftBlock {
    pub cold: bool,
    pub osr: bool,
    pub frequency: Option<f32>,
    pub phis: Vec<Value>,
    pub insts: Vec<DraftInst>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edge {
    pub to: usize,
    pub passed: Vec<Value>,
    pub moves: Groups,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Code {
    Opaque(Cow<'static, str>),
    Executable(Op, Option<Cond>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DraftInst {
    pub code: Code,
    pub operands: Vec<(Operand, Location)>,
    /// Each with the number of value inputs before it, in order.
    pub literals: Vec<(usize, Literal)>,
    pub callee: Option<String>,
    pub clobbers: Vec<Clobber>,
    pub safepoint: Safepoint,
    pub constant: bool,
    /// The moves before it.
    pub moves: Groups,
    pub roots: Vec<Root>,
    pub live: RegSet,
    /// Where labels are as it begins.
    pub labels: Vec<(u32, Location)>,
}

impl DraftInst {
    pub fn new(opcode: &'static str, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self {
            code: Code::Opaque(opcode.into()),
            operands: operands.into_iter().map(|operand| (operand, Location::None)).collect(),
            literals: Vec::new(),
            callee: None,
            clobbers: Vec::new(),
            safepoint: Safepoint::No,
            constant: false,
            moves: Vec::new(),
            roots: Vec::new(),
            live: RegSet::EMPTY,
            labels: Vec::new(),
        }
    }

    fn read(body: &Body, inst: Inst, allocation: &Allocation) -> Self {
        let locations = allocation.locations(inst).iter().copied();
        let locations = locations.chain(std::iter::repeat(Location::None));
        let mut literals = Vec::new();
        for (at, input) in body.inputs(inst).enumerate() {
            if let Input::Literal(literal) = input {
                literals.push((at - literals.len(), literal));
            }
        }
        Self {
            code: match body.opcode(inst) {
                Opcode::Executable(op, cond) => Code::Executable(op, cond),
                Opcode::Opaque(name) => Code::Opaque(name.to_owned().into()),
                _ => Code::Opaque("op".into()),
            },
            operands: body.operands(inst).zip(locations).collect(),
            literals,
            callee: body.named_function(inst).map(Into::into),
            clobbers: body.clobber_list(inst).to_vec(),
            safepoint: body.safepoint(inst),
            constant: body.is_constant(inst),
            moves: groups(allocation, Point::Before(inst)),
            roots: allocation.roots(inst).to_vec(),
            live: allocation.live_registers(inst),
            labels: Vec::new(),
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = Operand> + Clone {
        self.operands.iter().map(|&(operand, _)| operand)
    }

    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.operands().filter(|op| op.role().is_output()).filter_map(Operand::value)
    }

    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.operands().filter(|op| !op.role().is_output()).filter_map(Operand::value)
    }

    /// Whether moves can go before it on behalf of the edge that follows it.
    pub fn is_bare(&self) -> bool {
        self.operands.is_empty() && self.clobbers.is_empty() && self.safepoint == Safepoint::No
    }

    fn build(&self, builder: &mut FunctionBuilder<'_>, block: Block, edges: &[Edge]) {
        let mut inst = match &self.code {
            Code::Opaque(name) => builder.inst(block, &**name),
            Code::Executable(op, cond) => builder.inst(block, Opcode::Executable(*op, *cond)),
        };
        let (mut literals, mut inputs) = (self.literals.iter().peekable(), 0);
        for operand in self.operands().map(Some).chain([None]) {
            let is_due = |&&(after, _): &&(usize, _)| after <= inputs || operand.is_none();
            while let Some(&(_, literal)) = literals.next_if(is_due) {
                inst = match (literal, &self.callee) {
                    (Literal::Function, Some(callee)) => inst.function(callee),
                    _ => inst.literal(literal),
                };
            }
            inputs += usize::from(operand.is_some_and(|operand| operand.role().is_input()));
            inst = inst.operands(operand);
        }
        inst = self.clobbers.iter().fold(inst, |inst, &clobber| inst.clobber(clobber));
        inst = inst.safepoint(self.safepoint);
        inst = if self.constant { inst.constant() } else { inst };
        edges.iter().fold(inst, |inst, edge| inst.to(Block::new(edge.to as u32)));
    }
}

fn groups(allocation: &Allocation, point: Point) -> Groups {
    allocation.groups(point).map(<[Move]>::to_vec).collect()
}

impl Draft {
    /// The parts of a label range that lie outside the function are lost.
    pub fn read(body: &Body, allocation: Option<&Allocation>) -> Self {
        let none = Allocation::new();
        let (frame, allocation) = (allocation.map(|a| a.frame_size()), allocation.unwrap_or(&none));
        let read_inst = |inst| DraftInst::read(body, Inst::new(inst), allocation);
        let mut insts: Vec<_> = (0..body.num_insts() as u32).map(read_inst).collect();
        for range in allocation.label_ranges() {
            let covered = insts.iter_mut().skip(range.insts.indices().start);
            covered
                .take(range.insts.len())
                .for_each(|i| i.labels.push((range.label, range.location)));
        }
        let mut insts = insts.into_iter();
        let read_edge = |from: Block, (edge, to): (usize, Block)| Edge {
            to: to.index(),
            passed: body.phi_inputs(from, edge).collect(),
            moves: groups(allocation, Point::Edge(from, edge as u32)),
        };
        let read_block = |block| DraftBlock {
            cold: body.is_cold(block),
            osr: body.is_osr(block),
            frequency: body.frequency(block),
            phis: body.phis(block).collect(),
            insts: insts.by_ref().take(body.insts(block).len()).collect(),
            edges: body.successors(block).enumerate().map(|e| read_edge(block, e)).collect(),
        };
        Self {
            name: body.name().into(),
            types: (0..body.num_values() as u32).map(|v| body.value_type(Value::new(v))).collect(),
            labels: (0..)
                .zip(body.labels())
                .map(|(at, v)| (body.label_name(at).into(), v))
                .collect(),
            blocks: body.blocks().map(read_block).collect(),
            frame,
        }
    }

    pub fn value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value::new(self.types.len() as u32 - 1)
    }

    pub fn type_of(&self, operand: Operand) -> Type {
        let of_value = |value: Value| self.types[value.index()];
        operand.value().map(of_value).or(operand.temp_type()).unwrap_or_default()
    }

    pub fn insts(&self) -> impl Iterator<Item = &DraftInst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut DraftInst> {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        self.blocks.iter_mut().flat_map(|block| &mut block.edges)
    }

    /// The moves before each instruction, and those on each edge that has any.
    pub fn points_mut(&mut self) -> impl Iterator<Item = &mut Groups> {
        self.blocks.iter_mut().flat_map(|block| {
            let edges = block.edges.iter_mut().map(|edge| &mut edge.moves);
            block
                .insts
                .iter_mut()
                .map(|inst| &mut inst.moves)
                .chain(edges.filter(|m| !m.is_empty()))
        })
    }

    /// Every location that the allocation names.
    pub fn locations_mut(&mut self) -> Vec<&mut Location> {
        fn ends(groups: &mut Groups) -> impl Iterator<Item = &mut Location> {
            groups.iter_mut().flatten().flat_map(|step| [&mut step.from, &mut step.to])
        }
        let mut all = Vec::new();
        for block in &mut self.blocks {
            for inst in &mut block.insts {
                all.extend(ends(&mut inst.moves));
                all.extend(inst.labels.iter_mut().map(|(_, location)| location));
                all.extend(inst.operands.iter_mut().map(|(_, location)| location));
                all.extend(inst.roots.iter_mut().map(|root| &mut root.location));
            }
            all.extend(block.edges.iter_mut().flat_map(|edge| ends(&mut edge.moves)));
        }
        all
    }

    pub fn is_entry(&self, block: usize) -> bool {
        block == 0 || self.blocks[block].osr
    }

    pub fn successors(&self) -> Vec<Vec<usize>> {
        self.blocks.iter().map(|block| block.edges.iter().map(|edge| edge.to).collect()).collect()
    }

    pub fn graph(&self) -> Graph {
        let entries: Vec<usize> = (0..self.blocks.len()).filter(|&b| self.is_entry(b)).collect();
        Graph::new(&self.successors(), &entries)
    }

    /// The source of each critical edge, and its position among the successors.
    pub fn critical_edges(&self) -> Vec<(usize, usize)> {
        let predecessors = graph::predecessors(&self.successors());
        let mut critical = Vec::new();
        for (from, block) in self.blocks.iter().enumerate() {
            if block.edges.len() > 1 || !block.insts.last().is_some_and(DraftInst::is_bare) {
                let joins = |&edge: &usize| predecessors[block.edges[edge].to].len() > 1;
                critical.extend((0..block.edges.len()).filter(joins).map(|edge| (from, edge)));
            }
        }
        critical
    }

    /// Keeps the blocks that `order` lists, in that order, and the edges between them.
    pub fn arrange(&mut self, order: &[usize]) {
        let mut positions = vec![None; self.blocks.len()];
        order.iter().enumerate().for_each(|(position, &block)| positions[block] = Some(position));
        self.blocks = order.iter().map(|&block| std::mem::take(&mut self.blocks[block])).collect();
        for block in &mut self.blocks {
            block.edges.retain_mut(|edge| positions[edge.to].map(|to| edge.to = to).is_some());
        }
    }

    pub fn body(&self, machine: &Machine) -> Result<Body, BuildError> {
        let mut builder = FunctionBuilder::new(machine, &self.name);
        for &ty in &self.types {
            builder.value(ty);
        }
        for (name, value) in &self.labels {
            builder.label(name, *value);
        }
        let blocks: Vec<Block> = self.blocks.iter().map(|_| builder.block()).collect();
        let mut incoming = vec![Vec::new(); blocks.len()];
        for (&from, block) in blocks.iter().zip(&self.blocks) {
            block.edges.iter().for_each(|edge| incoming[edge.to].push((from, &edge.passed)));
        }
        for ((&id, block), incoming) in blocks.iter().zip(&self.blocks).zip(incoming) {
            block.cold.then(|| builder.set_cold(id));
            block.osr.then(|| builder.set_osr(id));
            block.frequency.into_iter().for_each(|often| builder.set_frequency(id, often));
            for (at, &phi) in block.phis.iter().enumerate() {
                builder.phi(id, phi, incoming.iter().map(|&(from, passed)| (from, passed[at])));
            }
            for (at, inst) in block.insts.iter().enumerate() {
                let is_last = at + 1 == block.insts.len();
                inst.build(&mut builder, id, if is_last { &block.edges } else { &[] });
            }
        }
        builder.finish()
    }

    pub fn allocation(&self) -> Option<Allocation> {
        let mut allocation = Allocation::new();
        allocation.set_frame_size(self.frame?);
        let mut numbers = 0..;
        for (from, block) in (0..).map(Block::new).zip(&self.blocks) {
            let known = allocation.label_ranges().len();
            for (inst, number) in block.insts.iter().zip(&mut numbers) {
                let id = Inst::new(number);
                allocation.set_locations(id, inst.operands.iter().map(|&(_, location)| location));
                inst.moves.iter().for_each(|group| allocation.push_group(Point::Before(id), group));
                allocation.set_roots(id, inst.roots.iter().copied());
                allocation.set_live_registers(id, inst.live);
                for &(label, location) in &inst.labels {
                    let range =
                        LabelRange::new(label, InstRange::new(number, number + 1), location);
                    add_range(allocation.label_ranges_mut(), known, range);
                }
            }
            for (at, edge) in (0..).zip(&block.edges) {
                edge.moves.iter().for_each(|g| allocation.push_group(Point::Edge(from, at), g));
            }
        }
        Some(allocation)
    }
}

/// Adds `new`, as a longer end for one of the ranges from `first` on if it goes on from there.
fn add_range(ranges: &mut Vec<LabelRange>, first: usize, new: LabelRange) {
    let insts = new.insts.indices();
    let goes_on = |old: &&mut LabelRange| {
        (old.label, old.location, old.insts.indices().end) == (new.label, new.location, insts.start)
    };
    match ranges[first..].iter_mut().find(goes_on) {
        Some(old) => old.insts = InstRange::new(old.insts.indices().start as u32, insts.end as u32),
        None => ranges.push(new),
    }
}
