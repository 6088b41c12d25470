//! A request as a LIR function.
//!
//! A copy and its source become one value, and so do a phi and its only input. A value is as wide as the widest
//! read of it, whatever defines it. So the zeros above a 32-bit result are moved and spilled with it just where
//! some instruction counts on them.

use crate::machine::{Known, members};
use crate::messages::{self, NO_REGISTER, Request, Role, Span};
use regproof_lir::{
    Attributes, Block, Function, Inst, InstRange, Operand, Policy, Reg, RegSet, Type, Value,
};

const NONE: u32 = u32::MAX;
/// Removing a phi may leave another with one input. Those that outlast this many rounds cost only moves.
const PHI_ROUNDS: usize = 6;

/// What the allocator's answer is read with.
#[derive(Clone, Copy)]
pub struct ValueInfo {
    ty: Type,
    hint: u8,
    pub width: u8,
    /// The instruction that defines it, unless a phi does.
    pub def: u32,
}

#[derive(Default)]
pub struct Tables {
    /// Two union-find forests over the request's values: of copies, and of values that must be equally wide.
    sources: Vec<u32>,
    webs: Vec<u32>,
    /// For a phi, its one input so far.
    sole_inputs: Vec<u32>,
    /// By the root of each web.
    widths: Vec<u8>,
    /// The LIR value of each of the request's.
    pub names: Vec<u32>,
    pub values: Vec<ValueInfo>,
    pub operands: Vec<Operand>,
    /// The phis of the blocks and the inputs of the edges, and which of them each has.
    passed: Vec<Value>,
    phis: Vec<Span>,
    inputs: Vec<Span>,
    clobbers: Vec<RegSet>,
    /// The values that queries ask about, in order.
    pub labels: Vec<Value>,
}

#[inline]
fn root(parents: &mut [u32], mut value: u32) -> u32 {
    while parents[value as usize] != value {
        let above = parents[parents[value as usize] as usize];
        parents[value as usize] = above;
        value = above;
    }
    value
}

/// Each phi of the target of `edge`, with its input.
#[inline]
fn passed<'r>(
    request: &'r Request,
    edge: &messages::Edge,
) -> impl Iterator<Item = (u32, u32)> + 'r {
    let phis = &request.phis[request.blocks[edge.target as usize].phis.range()];
    phis.iter().copied().zip(request.phi_inputs[edge.inputs as usize..].iter().copied())
}

impl Tables {
    pub fn build(&mut self, request: &Request, machine: &Known) {
        self.sources.clear();
        self.sources.extend(request.values.iter().map(|it| it.source));
        for _ in 0..PHI_ROUNDS {
            if !self.remove_trivial_phis(request) {
                break;
            }
        }
        for value in 0..self.sources.len() {
            self.sources[value] = root(&mut self.sources, value as u32);
        }
        self.find_widths(request);
        self.name_values(request, machine);
        self.list_operands(request, machine);
        self.list_phis(request);
        self.clobbers.clear();
        self.clobbers.extend(request.clobbers.iter().map(|&it| members(it).collect::<RegSet>()));
        self.labels.clear();
        let asked = request.queries.iter().map(|it| self.names[it.value as usize]);
        self.labels.extend(asked.filter(|&it| it != NONE).map(Value::new));
        self.labels.sort_unstable();
        self.labels.dedup();
    }

    /// Returns whether there were any.
    fn remove_trivial_phis(&mut self, request: &Request) -> bool {
        let Self { sources, sole_inputs, .. } = self;
        sole_inputs.resize(sources.len(), NONE);
        request.phis.iter().for_each(|&phi| sole_inputs[phi as usize] = NONE);
        for (phi, input) in request.edges.iter().flat_map(|edge| passed(request, edge)) {
            let (input, sole) = (root(sources, input), &mut sole_inputs[phi as usize]);
            if input != phi {
                *sole = if *sole == NONE || *sole == input { input } else { phi };
            }
        }
        let mut found = false;
        for &phi in request.phis.iter() {
            let sole = sole_inputs[phi as usize];
            if sources[phi as usize] == phi && sole != NONE && root(sources, sole) != phi {
                (sources[phi as usize], found) = (sole, true);
            }
        }
        found
    }

    fn find_widths(&mut self, request: &Request) {
        let Self { sources, webs, widths, .. } = self;
        webs.clone_from(sources);
        let mut join = |a, b| {
            let (a, b) = (root(webs, a), root(webs, b));
            webs[a.max(b) as usize] = a.min(b);
        };
        request.edges.iter().flat_map(|edge| passed(request, edge)).for_each(|(a, b)| join(a, b));
        for inst in request.insts.iter() {
            let operands = &request.operands[inst.operands.range()];
            for output in operands.iter().filter(|it| it.policy == messages::Policy::Merged) {
                join(output.value, operands[usize::from(output.number)].value);
            }
        }
        widths.clear();
        widths.resize(sources.len(), 0);
        for input in request.operands.iter().filter(|it| it.role == Role::Input) {
            let width = &mut widths[root(webs, input.value) as usize];
            *width = input.width.max(*width);
        }
    }

    fn name_values(&mut self, request: &Request, machine: &Known) {
        let Self { sources, webs, widths, names, values, .. } = self;
        names.clear();
        names.resize(sources.len(), NONE);
        values.clear();
        let mut define = |value: u32, def: u32| {
            let bank = usize::from(request.values[value as usize].bank);
            let width = widths[root(webs, value) as usize].max(request.banks[bank].narrowest);
            names[value as usize] = values.len() as u32;
            let ty = machine.types[bank][usize::from(width)];
            values.push(ValueInfo { ty, hint: NO_REGISTER, width, def });
        };
        let phis = request.phis.iter().filter(|&&phi| sources[phi as usize] == phi);
        phis.for_each(|&phi| define(phi, NONE));
        for (inst, number) in request.insts.iter().zip(0..) {
            let operands = request.operands[inst.operands.range()].iter();
            operands.filter(|it| it.role != Role::Input).for_each(|it| define(it.value, number));
        }
        for (at, value) in request.values.iter().enumerate() {
            names[at] = names[sources[at] as usize];
            if value.hint != NO_REGISTER && names[at] != NONE {
                values[names[at] as usize].hint = value.hint;
            }
        }
    }

    fn list_operands(&mut self, request: &Request, machine: &Known) {
        self.operands.clear();
        self.operands.extend(request.operands.iter().map(|it| {
            let value = Value::new(self.names[it.value as usize]);
            let operand = match it.role {
                Role::Input => Operand::input(value),
                Role::Output => Operand::output(value),
                Role::EarlyOutput => Operand::early_output(value),
            };
            operand.with(match it.policy {
                messages::Policy::Reg => Policy::Reg,
                messages::Policy::Subset => Policy::Subset(machine.subsets[usize::from(it.number)]),
                messages::Policy::Fixed => Policy::Fixed(Reg::new(it.number)),
                messages::Policy::Given => Policy::Given(Reg::new(it.number)),
                messages::Policy::Tied | messages::Policy::Merged => Policy::Tied(it.number.into()),
            })
        }));
    }

    fn list_phis(&mut self, request: &Request) {
        let Self { sources, names, passed: list, phis, inputs, .. } = self;
        list.clear();
        let mut add = |pairs: &mut dyn Iterator<Item = (u32, u32)>| {
            let (start, kept) = (list.len(), pairs.filter(|it| sources[it.0 as usize] == it.0));
            list.extend(kept.map(|(_, value)| Value::new(names[value as usize])));
            Span::new(start, list.len())
        };
        phis.clear();
        phis.extend(
            request.blocks.iter().map(|block| {
                add(&mut request.phis[block.phis.range()].iter().map(|&phi| (phi, phi)))
            }),
        );
        inputs.clear();
        inputs.extend(request.edges.iter().map(|edge| add(&mut passed(request, edge))));
    }
}

#[derive(Clone, Copy)]
pub struct Described<'a> {
    pub request: &'a Request,
    pub tables: &'a Tables,
}

impl Described<'_> {
    #[inline]
    fn edge(&self, block: Block, edge: usize) -> usize {
        self.request.blocks[block.index()].edges.start as usize + edge
    }
}

impl Function for Described<'_> {
    fn num_blocks(&self) -> usize {
        self.request.blocks.len()
    }

    fn num_insts(&self) -> usize {
        self.request.insts.len()
    }

    fn num_values(&self) -> usize {
        self.tables.values.len()
    }

    fn value_type(&self, value: Value) -> Type {
        self.tables.values[value.index()].ty
    }

    fn insts(&self, block: Block) -> InstRange {
        let Span { start, end } = self.request.blocks[block.index()].insts;
        InstRange::new(start, end)
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        let edges = &self.request.edges[self.request.blocks[block.index()].edges.range()];
        edges.iter().map(|edge| Block::new(edge.target))
    }

    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.tables.passed[self.tables.phis[block.index()].range()].iter().copied()
    }

    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        self.tables.passed[self.tables.inputs[self.edge(block, edge)].range()].iter().copied()
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.tables.operands[self.request.insts[inst.index()].operands.range()].iter().copied()
    }

    fn clobbers(&self, inst: Inst) -> RegSet {
        self.tables.clobbers[self.request.insts[inst.index()].clobbers as usize]
    }

    fn is_constant(&self, inst: Inst) -> bool {
        self.request.insts[inst.index()].is_constant
    }

    fn attributes(&self, inst: Inst) -> Attributes {
        match self.request.insts[inst.index()].returns_twice {
            true => Attributes::RETURNS_TWICE,
            false => Attributes::NONE,
        }
    }

    fn can_split(&self, block: Block, edge: usize) -> bool {
        self.request.edges[self.edge(block, edge)].can_split
    }

    fn hint(&self, value: Value) -> Option<Reg> {
        let hint = self.tables.values[value.index()].hint;
        (hint != NO_REGISTER).then(|| Reg::new(hint))
    }

    fn frequency(&self, block: Block) -> Option<f32> {
        Some(self.request.blocks[block.index()].frequency)
    }

    fn labels(&self) -> impl Iterator<Item = Value> {
        self.tables.labels.iter().copied()
    }
}
