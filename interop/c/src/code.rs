//! What a function's handle holds, as the checker reads it.

use crate::boundary::{Refusal, index};
use regproof_lir::{
    self as lir, Block, Inst, InstRange, MachineBuilder, Names, Operand, RegSet, Safepoint, Set,
    Type, Value,
};
use std::sync::Arc;

pub(crate) struct Code {
    pub machine: Arc<MachineBuilder>,
    pub values: Vec<(Type, Option<String>)>,
    pub blocks: Vec<BlockData>,
    pub insts: Vec<InstData>,
    pub labels: Vec<Value>,
}

#[derive(Default)]
pub(crate) struct BlockData {
    pub name: Option<String>,
    pub is_osr: bool,
    pub insts: InstRange,
    pub params: Vec<Value>,
    pub edges: Vec<(Block, Vec<Value>)>,
}

#[derive(Default)]
pub(crate) struct InstData {
    pub name: Option<String>,
    pub safepoint: Safepoint,
    pub is_constant: bool,
    pub operands: Vec<Operand>,
    pub clobbers: RegSet,
}

impl Code {
    pub fn machine(&self) -> &lir::Machine {
        self.machine.machine()
    }

    pub fn ty(&self, number: i32) -> Result<Type, Refusal> {
        Ok(Type::new(index(number, self.machine().types().len(), "type")? as u16))
    }

    pub fn set(&self, number: i32) -> Result<Set, Refusal> {
        Ok(Set::new(index(number, self.machine().sets().len(), "set")? as u16))
    }

    pub fn value(&self, number: i32) -> Result<Value, Refusal> {
        Ok(Value::new(index(number, self.values.len(), "value")? as u32))
    }

    pub fn block(&mut self, number: i32) -> Result<&mut BlockData, Refusal> {
        index(number, self.blocks.len(), "block").map(|block| &mut self.blocks[block])
    }

    pub fn inst(&mut self, number: i32) -> Result<&mut InstData, Refusal> {
        index(number, self.insts.len(), "instruction").map(|inst| &mut self.insts[inst])
    }
}

impl lir::Function for Code {
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_values(&self) -> usize {
        self.values.len()
    }

    fn value_type(&self, value: Value) -> Type {
        self.values[value.index()].0
    }

    fn insts(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block.index()].edges.iter().map(|&(to, _)| to)
    }

    fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        self.blocks[block.index()].params.iter().copied()
    }

    fn phi_inputs(&self, block: Block, edge: usize) -> impl Iterator<Item = Value> {
        self.blocks[block.index()].edges[edge].1.iter().copied()
    }

    fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        self.insts[inst.index()].operands.iter().copied()
    }

    fn clobbers(&self, inst: Inst) -> RegSet {
        self.insts[inst.index()].clobbers
    }

    fn safepoint(&self, inst: Inst) -> Safepoint {
        self.insts[inst.index()].safepoint
    }

    fn is_constant(&self, inst: Inst) -> bool {
        self.insts[inst.index()].is_constant
    }

    fn is_osr(&self, block: Block) -> bool {
        self.blocks[block.index()].is_osr
    }

    fn labels(&self) -> impl Iterator<Item = Value> {
        self.labels.iter().copied()
    }
}

impl Names for Code {
    fn value_name(&self, value: Value) -> String {
        let given = self.values.get(value.index()).and_then(|(_, name)| name.clone());
        given.unwrap_or_else(|| ().value_name(value))
    }

    fn block_name(&self, block: Block) -> String {
        let given = self.blocks.get(block.index()).and_then(|block| block.name.clone());
        given.unwrap_or_else(|| ().block_name(block))
    }

    fn inst_name(&self, inst: Inst) -> String {
        let given = self.insts.get(inst.index()).and_then(|inst| inst.name.clone());
        given.unwrap_or_else(|| ().inst_name(inst))
    }
}
