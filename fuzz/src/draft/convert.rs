//! From a body and its allocation to a draft, and back.

use super::{Code, Draft, DraftBlock, DraftInst, Edge, Groups};
use regproof_lir::{
    Allocation, Block, Body, BuildError, Function, FunctionBuilder, Input, Inst, InstRange,
    LabelRange, Literal, Location, Machine, Move, Opcode, Point, Value,
};

impl Draft {
    /// The draft of `body`. The parts of a label range that lie outside the function are lost.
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
            unsplittable: !body.can_split(from, edge),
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
        let values = || (0..body.num_values() as u32).map(Value::new);
        let remakes = (0..).map_while(|number| allocation.remake(Location::Remade(number)));
        Self {
            name: body.name().into(),
            types: values().map(|value| body.value_type(value)).collect(),
            labels: (0..)
                .zip(body.labels())
                .map(|(at, v)| (body.label_name(at).into(), v))
                .collect(),
            blocks: body.blocks().map(read_block).collect(),
            frame,
            bases: values().filter_map(|value| Some((value, body.base(value)?))).collect(),
            hints: values().filter_map(|value| Some((value, body.hint(value)?))).collect(),
            prologue: *allocation.prologue(),
            remakes: remakes.map(|(value, inputs)| (value, inputs.to_vec())).collect(),
        }
    }

    /// The function, if its parts fit together. It is not validated.
    pub fn body(&self, machine: &Machine) -> Result<Body, BuildError> {
        let mut builder = FunctionBuilder::new(machine, &self.name);
        for &ty in &self.types {
            builder.value(ty);
        }
        for (name, value) in &self.labels {
            builder.label(name, *value);
        }
        self.bases.iter().for_each(|(&value, &base)| builder.set_base(value, base));
        self.hints.iter().for_each(|(&value, &reg)| builder.set_hint(value, reg));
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

    /// The allocation, if it has one.
    pub fn allocation(&self) -> Option<Allocation> {
        let mut allocation = Allocation::new();
        allocation.set_frame_size(self.frame?);
        *allocation.prologue_mut() = self.prologue;
        for (value, inputs) in &self.remakes {
            allocation.add_remake(*value, inputs.iter().copied());
        }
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

impl DraftInst {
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
            attributes: body.attributes(inst),
            moves: groups(allocation, Point::Before(inst)),
            roots: allocation.roots(inst).to_vec(),
            live: allocation.live_registers(inst),
            labels: Vec::new(),
        }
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
        inst = inst.safepoint(self.safepoint).attributes(self.attributes);
        inst = if self.constant { inst.constant() } else { inst };
        for edge in edges {
            inst = inst.to(Block::new(edge.to as u32));
            inst = if edge.unsplittable { inst.unsplittable() } else { inst };
        }
    }
}

fn groups(allocation: &Allocation, point: Point) -> Groups {
    allocation.groups(point).map(<[Move]>::to_vec).collect()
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
