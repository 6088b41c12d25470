//! Describing a function.

use crate::boundary::{Refusal, array, content, edit, index, optional_string, unknown};
use crate::error::Error;
use crate::machine::{Machine, reg_of};
use crate::operand;
use regproof_lir::{
    self as lir, Block, Inst, InstRange, MachineBuilder, Names, Operand, RegSet, Safepoint, Set,
    Type, Value,
};
use std::{ffi::c_char, sync::Arc};

/// A function, in SSA form or out of it.
pub struct Function(pub(crate) Result<Code, Error>);

/// A flag of a block: it is a further entry, for on-stack replacement.
pub const REGPROOF_BLOCK_OSR: u32 = 1;

/// A flag of an instruction: the collector may run during it. At most one of these three is set.
pub const REGPROOF_INST_SAFEPOINT: u32 = 1;
/// The collector may run on a slow path that keeps only the registers that are listed as live.
pub const REGPROOF_INST_LIVE_SAFEPOINT: u32 = 2;
/// It only gives its one output the same bits every time.
pub const REGPROOF_INST_CONSTANT: u32 = 4;

pub(crate) struct Code {
    machine: Arc<MachineBuilder>,
    values: Vec<(Type, Option<String>)>,
    blocks: Vec<BlockData>,
    insts: Vec<InstData>,
    labels: Vec<Value>,
}

#[derive(Default)]
struct BlockData {
    name: Option<String>,
    flags: u32,
    insts: InstRange,
    params: Vec<Value>,
    edges: Vec<(Block, Vec<Value>)>,
}

#[derive(Default)]
struct InstData {
    name: Option<String>,
    flags: u32,
    operands: Vec<Operand>,
    clobbers: RegSet,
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

    fn block(&mut self, number: i32) -> Result<&mut BlockData, Refusal> {
        index(number, self.blocks.len(), "block").map(|block| &mut self.blocks[block])
    }

    fn inst(&mut self, number: i32) -> Result<&mut InstData, Refusal> {
        index(number, self.insts.len(), "instruction").map(|inst| &mut self.insts[inst])
    }
}

fn change(
    function: Option<&mut Function>,
    call: &str,
    work: impl FnOnce(&mut Code) -> Result<usize, Refusal>,
) -> i32 {
    edit(function.map(|function| &mut function.0), call, work)
}

/// Adds `item`, and returns its position.
pub(crate) fn push<T>(list: &mut Vec<T>, item: T) -> Result<usize, Refusal> {
    list.push(item);
    Ok(list.len() - 1)
}

/// A function with no blocks, for the machine as it is now. It is never null, and it takes on any
/// failure of the machine.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_new(machine: Option<&Machine>) -> Box<Function> {
    let machine = content(machine.map(|machine| &machine.0), "machine").cloned();
    let (values, blocks, insts, labels) = Default::default();
    Box::new(Function(machine.map(|machine| Code { machine, values, blocks, insts, labels })))
}

/// Frees a function, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_free(function: Option<Box<Function>>) {
    drop(function);
}

/// Adds a value. Messages call it `name`, or go by its number if that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_add_value(
    function: Option<&mut Function>,
    name: *const c_char,
    value_type: i32,
) -> i32 {
    change(function, "regproof_function_add_value", |code| {
        // SAFETY: the header asks this of strings.
        let value = (code.ty(value_type)?, unsafe { optional_string(name) });
        push(&mut code.values, value)
    })
}

/// Adds a block, with `REGPROOF_BLOCK_` flags. The first is the entry. `name` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_add_block(
    function: Option<&mut Function>,
    name: *const c_char,
    flags: u32,
) -> i32 {
    change(function, "regproof_function_add_block", |code| {
        if flags & !REGPROOF_BLOCK_OSR != 0 {
            return unknown("choice of flags", flags);
        }
        // SAFETY: the header asks this of strings.
        let name = unsafe { optional_string(name) };
        push(&mut code.blocks, BlockData { name, flags, ..BlockData::default() })
    })
}

/// Adds to a block a parameter, or phi, that defines `value`. Each block numbers its own.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_add_param(
    function: Option<&mut Function>,
    block: i32,
    value: i32,
) -> i32 {
    change(function, "regproof_function_add_param", |code| {
        let value = code.value(value)?;
        push(&mut code.block(block)?.params, value)
    })
}

/// Adds an edge, which passes `count` values to the parameters of `to`. Each block numbers the
/// edges that leave it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_add_edge(
    function: Option<&mut Function>,
    from: i32,
    to: i32,
    values: *const i32,
    count: usize,
) -> i32 {
    change(function, "regproof_function_add_edge", |code| {
        let to = Block::new(index(to, code.blocks.len(), "block")? as u32);
        // SAFETY: the header asks this of arrays.
        let values = unsafe { array(values, count) }?.iter().map(|&value| code.value(value));
        let values = values.collect::<Result<_, _>>()?;
        push(&mut code.block(from)?.edges, (to, values))
    })
}

/// Adds an instruction at the end of a block, with a `REGPROOF_INST_` flag or 0. `name` may be null.
/// Blocks may be filled in any order, but one at a time. The last instruction is the terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_add_inst(
    function: Option<&mut Function>,
    name: *const c_char,
    block: i32,
    flags: u32,
) -> i32 {
    change(function, "regproof_function_add_inst", |code| {
        if ![0, REGPROOF_INST_SAFEPOINT, REGPROOF_INST_LIVE_SAFEPOINT, REGPROOF_INST_CONSTANT]
            .contains(&flags)
        {
            return unknown("choice of flags", flags);
        }
        let (next, insts) = (code.insts.len(), &mut code.block(block)?.insts);
        if !insts.is_empty() && insts.indices().end != next {
            return Err(format!("block {block} was ended by an instruction of another").into());
        }
        *insts = InstRange::new((next - insts.len()) as u32, next as u32 + 1);
        // SAFETY: the header asks this of strings.
        let name = unsafe { optional_string(name) };
        push(&mut code.insts, InstData { name, flags, ..InstData::default() })
    })
}

/// Adds an operand, with a role from `REGPROOF_INPUT` to `REGPROOF_RECOVERED`, and a
/// `REGPROOF_POLICY_` with its argument. Each instruction numbers its own.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_add_operand(
    function: Option<&mut Function>,
    inst: i32,
    role: i32,
    value: i32,
    policy: i32,
    argument: i32,
) -> i32 {
    change(function, "regproof_function_add_operand", |code| {
        let operand =
            operand::of_role(code, role, value)?.with(operand::policy(code, policy, argument)?);
        push(&mut code.inst(inst)?.operands, operand)
    })
}

/// Says that an instruction destroys a register.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_clobber(
    function: Option<&mut Function>,
    inst: i32,
    reg: i32,
) -> i32 {
    change(function, "regproof_function_clobber", |code| {
        let reg = reg_of(code.machine(), reg)?;
        code.inst(inst)?.clobbers.insert(reg);
        Ok(0)
    })
}

/// Says that an instruction destroys the registers of a set.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_clobber_set(
    function: Option<&mut Function>,
    inst: i32,
    set: i32,
) -> i32 {
    change(function, "regproof_function_clobber_set", |code| {
        let regs = code.machine().set_regs(code.set(set)?);
        code.inst(inst)?.clobbers |= regs;
        Ok(0)
    })
}

/// Adds a debug label for a value.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_add_label(function: Option<&mut Function>, value: i32) -> i32 {
    change(function, "regproof_function_add_label", |code| {
        let value = code.value(value)?;
        push(&mut code.labels, value)
    })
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
        match self.insts[inst.index()].flags {
            REGPROOF_INST_SAFEPOINT => Safepoint::Roots,
            REGPROOF_INST_LIVE_SAFEPOINT => Safepoint::RootsAndLive,
            _ => Safepoint::No,
        }
    }

    fn is_constant(&self, inst: Inst) -> bool {
        self.insts[inst.index()].flags == REGPROOF_INST_CONSTANT
    }

    fn is_osr(&self, block: Block) -> bool {
        self.blocks[block.index()].flags == REGPROOF_BLOCK_OSR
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
