//! What a function's handle holds, as the checker reads it.

use crate::arguments::{Refusal, index};
use regproof_lir::{
    self as lir, Block, Body, FlatBlock, FlatFunction, FlatInst, Function, Inst, MachineBuilder,
    Names, Opcode, Set, Type, Value,
};
use std::sync::Arc;

pub(crate) struct Code {
    pub machine: Arc<MachineBuilder>,
    /// The name that it has in a file, if it was read from one.
    pub name: String,
    pub function: FlatFunction,
    /// The names that the caller gave to its values, blocks and instructions.
    pub value_names: Vec<Option<String>>,
    pub block_names: Vec<Option<String>>,
    pub inst_names: Vec<Option<String>>,
}

impl Code {
    pub fn of(machine: &lir::Machine, body: &Body) -> Self {
        let values = (0..body.num_values() as u32).map(Value::new);
        let insts = (0..body.num_insts() as u32).map(Inst::new);
        let opcode = |inst| match body.opcode(inst) {
            Opcode::Opaque(name) => Some(name.into()),
            Opcode::Executable(op, _) => Some(op.spec().name.into()),
            _ => None,
        };
        Self {
            machine: Arc::new(machine.clone().into()),
            name: body.name().into(),
            function: FlatFunction::copy_of(body),
            value_names: values.map(|value| Some(body.value_name(value))).collect(),
            block_names: body.blocks().map(|block| Some(body.block_name(block))).collect(),
            inst_names: insts.map(opcode).collect(),
        }
    }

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
        Ok(Value::new(index(number, self.function.types.len(), "value")? as u32))
    }

    pub fn block(&mut self, number: i32) -> Result<&mut FlatBlock, Refusal> {
        index(number, self.function.blocks.len(), "block")
            .map(|block| &mut self.function.blocks[block])
    }

    pub fn inst(&mut self, number: i32) -> Result<&mut FlatInst, Refusal> {
        index(number, self.function.insts.len(), "instruction")
            .map(|inst| &mut self.function.insts[inst])
    }
}

impl Names for Code {
    fn value_name(&self, value: Value) -> String {
        let given = self.value_names.get(value.index()).cloned().flatten();
        given.unwrap_or_else(|| ().value_name(value))
    }

    fn block_name(&self, block: Block) -> String {
        let given = self.block_names.get(block.index()).cloned().flatten();
        given.unwrap_or_else(|| ().block_name(block))
    }

    fn inst_name(&self, inst: Inst) -> String {
        let given = self.inst_names.get(inst.index()).cloned().flatten();
        given.unwrap_or_else(|| ().inst_name(inst))
    }
}
