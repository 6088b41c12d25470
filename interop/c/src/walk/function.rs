//! Reading a function. Each call gives what the call that describes that part takes.

use super::{ask, nth, write_name};
use crate::boundary::content;
use crate::code::Code;
use crate::function::{Function, block_flags, inst_flags};
use crate::machine::{Machine, reg_of};
use crate::operand::{policy_numbers, role_number};
use regproof_lir::{Inst, Names, Operand, Type, Value};
use std::ffi::c_char;

fn query<N: TryInto<i32>>(
    function: Option<&Function>,
    find: impl FnOnce(&Code) -> Option<N>,
) -> i32 {
    ask(function.map(|function| &function.0), find)
}

fn operand_at(code: &Code, inst: i32, operand: i32) -> Option<Operand> {
    nth(&nth(&code.function.insts, inst)?.operands, operand).copied()
}

/// The function's machine, for the caller to free. It is never null, but takes on any failure.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_machine(function: Option<&Function>) -> Box<Machine> {
    let code = content(function.map(|function| &function.0), "function");
    Box::new(Machine(code.map(|code| code.machine.clone())))
}

/// Writes the name that the function has in its file. One that was described by calls has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_name(
    function: Option<&Function>,
    buffer: *mut c_char,
    size: usize,
) -> i32 {
    query(function, |it| {
        // SAFETY: the header asks this of buffers.
        Some(unsafe { write_name(&it.name, buffer, size) })
    })
}

/// How many values it has.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_num_values(function: Option<&Function>) -> i32 {
    query(function, |it| Some(it.function.types.len()))
}

/// The type of a value.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_value_type(function: Option<&Function>, value: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.types, value)?.index()))
}

/// The value that a pointer is derived from, or `REGPROOF_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_value_base(function: Option<&Function>, value: i32) -> i32 {
    query(function, |it| Some(it.function.bases.get(&it.value(value).ok()?)?.index()))
}

/// The register that a value would best be in, or `REGPROOF_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_value_hint(function: Option<&Function>, value: i32) -> i32 {
    query(function, |it| Some(it.function.hints.get(&it.value(value).ok()?)?.index()))
}

/// The value of a debug label, or `REGPROOF_NOT_FOUND` past the last.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_label_value(function: Option<&Function>, label: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.labels, label)?.index()))
}

/// How many blocks it has.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_num_blocks(function: Option<&Function>) -> i32 {
    query(function, |it| Some(it.function.blocks.len()))
}

/// The `REGPROOF_BLOCK_` flags of a block.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_block_flags(function: Option<&Function>, block: i32) -> i32 {
    query(function, |it| nth(&it.function.blocks, block).map(block_flags))
}

/// The first instruction of a block. The others have the numbers that follow.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_block_start(function: Option<&Function>, block: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.blocks, block)?.insts.indices().start))
}

/// One more than the number of its terminator.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_block_end(function: Option<&Function>, block: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.blocks, block)?.insts.indices().end))
}

/// How many parameters, or phis, a block has.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_num_params(function: Option<&Function>, block: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.blocks, block)?.phis.len()))
}

/// The value that a parameter defines.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_param(
    function: Option<&Function>,
    block: i32,
    param: i32,
) -> i32 {
    query(function, |it| Some(nth(&nth(&it.function.blocks, block)?.phis, param)?.index()))
}

/// How many edges leave a block.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_num_edges(function: Option<&Function>, block: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.blocks, block)?.edges.len()))
}

/// The block that such an edge goes to.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_edge_target(
    function: Option<&Function>,
    block: i32,
    edge: i32,
) -> i32 {
    query(function, |it| Some(nth(&nth(&it.function.blocks, block)?.edges, edge)?.0.index()))
}

/// The value that the edge passes to a parameter of that block.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_edge_value(
    function: Option<&Function>,
    block: i32,
    edge: i32,
    param: i32,
) -> i32 {
    query(function, |it| {
        Some(nth(&nth(&nth(&it.function.blocks, block)?.edges, edge)?.1, param)?.index())
    })
}

/// 1 if a block may be added on the edge, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_can_split(
    function: Option<&Function>,
    block: i32,
    edge: i32,
) -> i32 {
    query(function, |it| {
        let block = nth(&it.function.blocks, block)?;
        nth(&block.edges, edge).map(|_| block.unsplittable.binary_search(&(edge as usize)).is_err())
    })
}

/// Writes the name of an instruction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_inst_name(
    function: Option<&Function>,
    inst: i32,
    buffer: *mut c_char,
    size: usize,
) -> i32 {
    query(function, |it| {
        let name = nth(&it.function.insts, inst).map(|_| it.inst_name(Inst::new(inst as u32)))?;
        // SAFETY: the header asks this of buffers.
        Some(unsafe { write_name(&name, buffer, size) })
    })
}

/// The `REGPROOF_INST_` flags of an instruction.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_inst_flags(function: Option<&Function>, inst: i32) -> i32 {
    query(function, |it| nth(&it.function.insts, inst).map(inst_flags))
}

/// The register at a position among the clobbers of an instruction, or `REGPROOF_NOT_FOUND` past the last.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_clobbered_reg(
    function: Option<&Function>,
    inst: i32,
    position: i32,
) -> i32 {
    query(function, |it| {
        Some(nth(&it.function.insts, inst)?.clobbers.iter().nth(position.try_into().ok()?)?.index())
    })
}

/// 1 if an instruction destroys a register, or one that overlaps it, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_is_clobbered(
    function: Option<&Function>,
    inst: i32,
    reg: i32,
) -> i32 {
    query(function, |it| {
        let aliases = it.machine().overlaps(reg_of(it.machine(), reg).ok()?);
        Some(nth(&it.function.insts, inst)?.clobbers.intersects(aliases))
    })
}

/// How many operands an instruction has.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_num_operands(function: Option<&Function>, inst: i32) -> i32 {
    query(function, |it| Some(nth(&it.function.insts, inst)?.operands.len()))
}

/// The `REGPROOF_ROLE_` of an operand.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_operand_role(
    function: Option<&Function>,
    inst: i32,
    operand: i32,
) -> i32 {
    query(function, |it| role_number(operand_at(it, inst, operand)?.role()))
}

/// Its value, or the type of a temp.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_operand_value(
    function: Option<&Function>,
    inst: i32,
    operand: i32,
) -> i32 {
    query(function, |it| {
        let operand = operand_at(it, inst, operand)?;
        operand.value().map(Value::index).or(operand.temp_type().map(Type::index))
    })
}

/// Its `REGPROOF_POLICY_`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_operand_policy(
    function: Option<&Function>,
    inst: i32,
    operand: i32,
) -> i32 {
    query(function, |it| Some(policy_numbers(operand_at(it, inst, operand)?.policy())?.0))
}

/// The argument of that policy. For `REGPROOF_POLICY_TIED_EITHER`, its two lowest bytes are the inputs.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_operand_argument(
    function: Option<&Function>,
    inst: i32,
    operand: i32,
) -> i32 {
    query(function, |it| Some(policy_numbers(operand_at(it, inst, operand)?.policy())?.1))
}
