//! The shape of an instruction: all that an allocator sees of it, but for which values it has.

use crate::draft::{Draft, DraftInst};
use crate::{Features, detect, graph};
use regproof_lir::{Attributes, Literal, Machine, Operand, Reg, RegSet, Safepoint, Type, Value};

/// What kind of block an instruction is the first of. A compiler puts other instructions there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Start {
    Entry,
    Osr,
    /// A landing pad: a later block that has `given` outputs.
    Pad,
    /// It is not the first, or its block is an ordinary one.
    Inner,
}

impl Start {
    pub fn of(draft: &Draft, block: usize) -> Self {
        match &draft.blocks[block] {
            _ if block == 0 => Self::Entry,
            block if block.osr => Self::Osr,
            block if block.insts.first().is_some_and(DraftInst::has_given) => Self::Pad,
            _ => Self::Inner,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct EdgeKind {
    pub is_unsplittable: bool,
    pub is_to_pad: bool,
}

/// What makes two instructions the same shape. Opcodes and numbers do not, since they mean nothing
/// to an allocator and a dump may have a new one in every instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub start: Start,
    /// The instruction numbers its own values from 0, so two operands that share one still do.
    pub operands: Vec<Operand>,
    pub types: Vec<Type>,
    pub clobbers: RegSet,
    reserved_inputs: Vec<Reg>,
    marks: (Safepoint, bool, Attributes),
    /// `None` unless it is a terminator.
    pub edges: Option<Vec<EdgeKind>>,
}

/// What the rest of a function does with an instruction.
#[derive(Clone, Debug)]
pub(super) struct Usage {
    /// For each of its own values, whether anything reads it. An output that nothing ever reads is
    /// how some compilers ask for a temp.
    pub is_read: Vec<bool>,
    /// Whether one of its successors has another predecessor.
    pub joins: bool,
    /// Whether one of its successors has a phi.
    pub passes: bool,
}

impl Usage {
    pub fn is_within(&self, other: &Self) -> bool {
        self.joins <= other.joins
            && self.passes <= other.passes
            && self.is_read.iter().zip(&other.is_read).all(|(own, other)| own <= other)
    }
}

/// An instruction in its function.
pub(super) struct Site {
    pub block: usize,
    pub at: usize,
    pub key: Key,
    /// What the key's values stand for.
    pub values: Vec<Value>,
    pub usage: Usage,
}

/// What is needed of a whole function to tell the shapes of its instructions.
pub(super) struct Survey<'a> {
    machine: &'a Machine,
    draft: &'a Draft,
    pub is_read: Vec<bool>,
    predecessors: Vec<Vec<usize>>,
}

impl<'a> Survey<'a> {
    pub fn new(machine: &'a Machine, draft: &'a Draft) -> Self {
        let predecessors = graph::predecessors(&draft.successors());
        Self { machine, draft, is_read: draft.read_values(), predecessors }
    }

    pub fn sites(&self) -> impl Iterator<Item = Site> {
        let blocks = self.draft.blocks.iter().enumerate();
        blocks.flat_map(move |(block, it)| (0..it.insts.len()).map(move |at| self.site(block, at)))
    }

    fn site(&self, block: usize, at: usize) -> Site {
        let (draft, owner) = (self.draft, &self.draft.blocks[block]);
        let (inst, is_last) = (&owner.insts[at], at + 1 == owner.insts.len());
        let (mut values, mut numbers) = (Vec::new(), std::collections::BTreeMap::new());
        let mut localize = |value: Value| {
            *numbers.entry(value).or_insert_with(|| {
                values.push(value);
                Value::new(values.len() as u32 - 1)
            })
        };
        let operands =
            inst.operands().map(|op| op.value().map_or(op, |it| op.with_value(localize(it))));
        let operands = operands.collect();
        let edges = if is_last { &owner.edges[..] } else { &[] };
        let kinds = edges.iter().map(|edge| EdgeKind {
            is_unsplittable: edge.unsplittable,
            is_to_pad: Start::of(draft, edge.to) == Start::Pad,
        });
        let reserved = inst.literals.iter().filter_map(|&(_, literal)| match literal {
            Literal::Reg(reg) => Some(reg),
            _ => None,
        });
        let key = Key {
            start: if at == 0 { Start::of(draft, block) } else { Start::Inner },
            operands,
            types: values.iter().map(|value| draft.types[value.index()]).collect(),
            clobbers: inst.clobbered(self.machine),
            reserved_inputs: reserved.collect(),
            marks: (inst.safepoint, inst.constant, inst.attributes),
            edges: is_last.then(|| kinds.collect()),
        };
        let usage = Usage {
            is_read: values.iter().map(|value| self.is_read[value.index()]).collect(),
            joins: edges.iter().any(|edge| self.predecessors[edge.to].len() > 1),
            passes: edges.iter().any(|edge| !edge.passed.is_empty()),
        };
        Site { block, at, key, values, usage }
    }
}

/// A shape that has been seen.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub key: Key,
    /// The first instruction that had it, which gives the opcode and the literals.
    model: DraftInst,
    /// The own values that it reads, and those that it defines.
    pub reads: Vec<usize>,
    pub outputs: Vec<usize>,
    /// For each own value, the hint that it had in that first instruction.
    pub hints: Vec<Option<Reg>>,
    /// Each output that is a derived pointer, and the input that is its base or has that base.
    pub bases: Vec<(usize, usize)>,
    pub features: Features,
    /// All that has been done with it.
    pub usage: Usage,
    pub count: usize,
}

impl Shape {
    pub fn new(machine: &Machine, draft: &Draft, site: &Site) -> Self {
        let Site { key, values, .. } = site;
        let mut model = draft.blocks[site.block].insts[site.at].clone();
        model.make_opaque();
        let mut is_output = vec![false; values.len()];
        for operand in key.operands.iter().filter(|operand| operand.role().is_output()) {
            operand.value().into_iter().for_each(|own| is_output[own.index()] = true);
        }
        let (outputs, reads): (Vec<_>, Vec<_>) = (0..values.len()).partition(|&it| is_output[it]);
        let root = |own: usize| draft.bases.get(&values[own]).unwrap_or(&values[own]);
        let base = |&output: &usize| {
            let base = draft.bases.get(&values[output])?;
            Some((output, reads.iter().copied().find(|&read| root(read) == base)?))
        };
        Self {
            key: key.clone(),
            features: detect::instruction_features(machine, draft, &model),
            model,
            hints: values.iter().map(|value| draft.hints.get(value).copied()).collect(),
            bases: outputs.iter().filter_map(base).collect(),
            reads,
            outputs,
            usage: site.usage.clone(),
            count: 0,
        }
    }

    pub fn add(&mut self, Site { usage, .. }: &Site) {
        self.count += 1;
        self.usage.joins |= usage.joins;
        self.usage.passes |= usage.passes;
        self.usage.is_read.iter_mut().zip(&usage.is_read).for_each(|(own, new)| *own |= new);
    }

    /// The outputs that may be read.
    pub fn results(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().copied().filter(|&output| self.usage.is_read[output])
    }

    /// An instruction of this shape, with one of `values` for each of its own.
    pub fn instance(&self, values: &[Value]) -> DraftInst {
        let mut inst = self.model.clone();
        for ((operand, _), own) in inst.operands.iter_mut().zip(&self.key.operands) {
            *operand = own.value().map_or(*own, |it| own.with_value(values[it.index()]));
        }
        inst
    }

    /// How much there is to read in it.
    pub fn weight(&self) -> usize {
        self.model.weight()
    }
}
