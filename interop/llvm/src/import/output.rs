//! The LIR so far, with the step that each part of it comes from.

use super::{Refusal, Result};
use crate::record::Register;
use regproof_checker::Site;
use regproof_lir::{
    Allocation, Attributes, Block, Body, Clobber, FunctionBuilder, Location, Machine, Move,
    Operand, Point, Policy, Type, Value,
};

/// What a value is in LLVM's terms.
#[derive(Clone, Copy)]
pub enum Subject {
    /// A register, or its sub-register of this index.
    Register(Register, usize),
    Slot(usize),
    Constant,
    Zero,
    Undefined,
}

/// An instruction on its way into the function.
#[derive(Default)]
pub struct Draft {
    pub operands: Vec<(Operand, Location)>,
    pub clobbers: Vec<Clobber>,
    pub attributes: Attributes,
    pub is_constant: bool,
    pub successors: Vec<Block>,
}

#[derive(Default)]
struct BlockSteps {
    start: usize,
    insts: Vec<usize>,
    /// For each move, how many of the block's instructions are before it, and its step.
    moves: Vec<(usize, usize)>,
}

pub struct Output<'m> {
    pub builder: FunctionBuilder<'m>,
    /// Where instructions and moves go now, and the step that they are for.
    pub block: Block,
    pub step: usize,
    steps: Vec<BlockSteps>,
    subjects: Vec<Subject>,
}

/// The block before LLVM's first, which defines the arguments, the constants and all that starts undefined.
pub const ENTRY: Block = Block::new(0);

impl<'m> Output<'m> {
    pub fn new(machine: &'m Machine, name: &str) -> Self {
        let builder = FunctionBuilder::new(machine, name);
        let mut output =
            Self { builder, block: ENTRY, step: 0, steps: Vec::new(), subjects: Vec::new() };
        output.new_block(0);
        output
    }

    /// Declares a block that starts at the step `start`.
    pub fn new_block(&mut self, start: usize) -> Block {
        self.steps.push(BlockSteps { start, ..BlockSteps::default() });
        self.builder.block()
    }

    pub fn value(&mut self, ty: Type, subject: Subject) -> Value {
        self.subjects.push(subject);
        self.builder.value(ty)
    }

    pub fn size(&self, value: Value) -> u16 {
        self.builder.machine().type_size(self.builder.value_type(value))
    }

    pub fn add(&mut self, block: Block, opcode: &str, draft: Draft) {
        self.steps[block.index()].insts.push(self.step);
        let mut inst = self.builder.inst(block, opcode).attributes(draft.attributes);
        for (operand, location) in draft.operands {
            inst = inst.operand(operand);
            inst = if location == Location::None { inst } else { inst.at(location) };
        }
        inst = draft.clobbers.into_iter().fold(inst, |inst, clobber| inst.clobber(clobber));
        inst = if draft.is_constant { inst.constant() } else { inst };
        draft.successors.into_iter().fold(inst, |inst, successor| inst.to(successor));
    }

    /// Adds an instruction that gives `inputs` another name, and that the machine does not run.
    pub fn rename(&mut self, block: Block, output: Value, policy: Policy, inputs: &[Value]) {
        let opcode = match policy {
            Policy::Undefined => "undefined",
            Policy::Insert(_) => "insert",
            Policy::Part(_) => "part",
            _ => "copy",
        };
        self.steps[block.index()].insts.push(self.step);
        let inputs = inputs.iter().map(|&input| Operand::input(input).with(Policy::Unread));
        self.builder.inst(block, opcode).output(output).with(policy).operands(inputs);
    }

    /// Adds moves that happen at once.
    pub fn moves(&mut self, group: &[Move]) {
        let steps = &mut self.steps[self.block.index()];
        steps.moves.extend(group.iter().map(|_| (steps.insts.len(), self.step)));
        self.builder.push_group(self.block, group);
    }

    pub fn finish(self, frame_size: u32) -> Result<(Body, Allocation, Origins)> {
        let built = self.builder.finish_allocated(frame_size);
        let (body, allocation) = built.map_err(|error| Refusal::unchecked(error.to_string()))?;
        let mut origins = Origins {
            blocks: Vec::new(),
            insts: Vec::new(),
            moves: Vec::new(),
            subjects: self.subjects,
        };
        for BlockSteps { start, insts, moves } in self.steps {
            origins.blocks.push(start);
            origins.moves.extend(
                moves.into_iter().map(|(before, step)| (origins.insts.len() + before, step)),
            );
            origins.insts.extend(insts);
        }
        Ok((body, allocation, origins))
    }
}

/// The way back from the LIR to the script.
pub struct Origins {
    blocks: Vec<usize>,
    insts: Vec<usize>,
    /// The instruction that each move is before, and the move's step.
    moves: Vec<(usize, usize)>,
    pub subjects: Vec<Subject>,
}

impl Origins {
    pub fn step(&self, site: Site) -> usize {
        match site {
            Site::Inst(inst) | Site::Operand(inst, _) => self.insts[inst.index()],
            Site::Move(Point::Before(inst), number) => {
                self.moves[self.moves.partition_point(|it| it.0 < inst.index()) + number as usize].1
            }
            Site::Block(block) | Site::Edge(block, _) => self.blocks[block.index()],
            _ => 0,
        }
    }
}
