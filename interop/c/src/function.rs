//! Describing a function.

use crate::arguments::{Refusal, array, index, optional_string, push, unknown};
use crate::boundary::{content, edit};
use crate::code::Code;
use crate::error::Error;
use crate::machine::{Machine, reg_of};
use crate::operand;
use regproof_lir::{Attributes, Block, FlatBlock, FlatInst, InstRange, Safepoint};
use std::ffi::c_char;

/// A function, in SSA form or out of it.
pub struct Function(pub(crate) Result<Code, Error>);

/// A flag of a block: it is a further entry, for on-stack replacement.
pub const REGPROOF_BLOCK_OSR: u32 = 1;
/// It rarely runs. No verdict depends on that.
pub const REGPROOF_BLOCK_COLD: u32 = 2;

/// A flag of an instruction: the collector may run during it. At most one of these three is set.
pub const REGPROOF_INST_SAFEPOINT: u32 = 1;
/// The collector may run on a slow path that keeps only the registers that are listed as live.
pub const REGPROOF_INST_LIVE_SAFEPOINT: u32 = 2;
/// It only gives its one output the same bits every time.
pub const REGPROOF_INST_CONSTANT: u32 = 4;
/// Its outputs depend on nothing but its inputs, and it has no effect but its clobbers. So it may be
/// dropped, or made again.
pub const REGPROOF_INST_PURE: u32 = 8;
/// With `REGPROOF_INST_CONSTANT`: the bits are all zero.
pub const REGPROOF_INST_ZERO: u32 = 16;
/// It calls nothing, so it keeps the outgoing argument area.
pub const REGPROOF_INST_NO_CALL: u32 = 32;
/// It ends the function without going back to the caller, who then needs no saved register.
pub const REGPROOF_INST_NO_RETURN: u32 = 64;
/// It may return again from within any later call, as `setjmp` does.
pub const REGPROOF_INST_RETURNS_TWICE: u32 = 128;

const ATTRIBUTES: [(u32, Attributes); 5] = [
    (REGPROOF_INST_PURE, Attributes::PURE),
    (REGPROOF_INST_ZERO, Attributes::ZERO),
    (REGPROOF_INST_NO_CALL, Attributes::NO_CALL),
    (REGPROOF_INST_NO_RETURN, Attributes::NO_RETURN),
    (REGPROOF_INST_RETURNS_TWICE, Attributes::RETURNS_TWICE),
];

pub(crate) fn block_flags(block: &FlatBlock) -> u32 {
    u32::from(block.osr) * REGPROOF_BLOCK_OSR + u32::from(block.cold) * REGPROOF_BLOCK_COLD
}

pub(crate) fn inst_flags(inst: &FlatInst) -> u32 {
    let kinds = [
        (REGPROOF_INST_SAFEPOINT, inst.safepoint == Safepoint::Roots),
        (REGPROOF_INST_LIVE_SAFEPOINT, inst.safepoint == Safepoint::RootsAndLive),
        (REGPROOF_INST_CONSTANT, inst.constant),
    ];
    let attributes =
        ATTRIBUTES.map(|(flag, attribute)| (flag, inst.attributes.contains(attribute)));
    kinds.into_iter().chain(attributes).filter(|it| it.1).map(|it| it.0).sum()
}

fn change(
    function: Option<&mut Function>,
    call: &str,
    work: impl FnOnce(&mut Code) -> Result<usize, Refusal>,
) -> i32 {
    edit(function.map(|function| &mut function.0), call, work)
}

/// A function with no blocks, for the machine as it is now. It is never null, and it takes on any
/// failure of the machine.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_new(machine: Option<&Machine>) -> Box<Function> {
    let machine = content(machine.map(|machine| &machine.0), "machine").cloned();
    let (name, function, value_names, block_names, inst_names) = Default::default();
    Box::new(Function(machine.map(|machine| Code {
        machine,
        name,
        function,
        value_names,
        block_names,
        inst_names,
    })))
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
        let ty = code.ty(value_type)?;
        // SAFETY: the header asks this of strings.
        code.value_names.push(unsafe { optional_string(name) });
        push(&mut code.function.types, ty)
    })
}

/// Says that `value` is a pointer derived from the value `base`, so that a safepoint lists the two
/// as a pair.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_set_base(
    function: Option<&mut Function>,
    value: i32,
    base: i32,
) -> i32 {
    change(function, "regproof_function_set_base", |code| {
        code.function.bases.insert(code.value(value)?, code.value(base)?);
        Ok(0)
    })
}

/// Says that `value` would best be in a register. No verdict depends on it.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_set_hint(
    function: Option<&mut Function>,
    value: i32,
    reg: i32,
) -> i32 {
    change(function, "regproof_function_set_hint", |code| {
        code.function.hints.insert(code.value(value)?, reg_of(code.machine(), reg)?);
        Ok(0)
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
        if flags & !(REGPROOF_BLOCK_OSR | REGPROOF_BLOCK_COLD) != 0 {
            return unknown("choice of flags", flags);
        }
        // SAFETY: the header asks this of strings.
        code.block_names.push(unsafe { optional_string(name) });
        let mut block = FlatBlock::default();
        block.osr = flags & REGPROOF_BLOCK_OSR != 0;
        block.cold = flags & REGPROOF_BLOCK_COLD != 0;
        push(&mut code.function.blocks, block)
    })
}

/// Says how often a block runs for each call, in place of the allocator's estimate.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_set_frequency(
    function: Option<&mut Function>,
    block: i32,
    frequency: f32,
) -> i32 {
    change(function, "regproof_function_set_frequency", |code| {
        code.block(block)?.frequency = Some(frequency);
        Ok(0)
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
        push(&mut code.block(block)?.phis, value)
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
        let to = Block::new(index(to, code.function.blocks.len(), "block")? as u32);
        // SAFETY: the header asks this of arrays.
        let values = unsafe { array(values, count) }?.iter().map(|&value| code.value(value));
        let values = values.collect::<Result<_, _>>()?;
        push(&mut code.block(from)?.edges, (to, values))
    })
}

/// Says that no block may be added on an edge that leaves `block`, as after a computed goto.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_function_set_unsplittable(
    function: Option<&mut Function>,
    block: i32,
    edge: i32,
) -> i32 {
    change(function, "regproof_function_set_unsplittable", |code| {
        let block = code.block(block)?;
        let edge = index(edge, block.edges.len(), "edge")?;
        if let Err(position) = block.unsplittable.binary_search(&edge) {
            block.unsplittable.insert(position, edge);
        }
        Ok(0)
    })
}

/// Adds an instruction at the end of a block, with `REGPROOF_INST_` flags. `name` may be null.
/// Blocks may be filled in any order, but one at a time. The last instruction is the terminator.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_function_add_inst(
    function: Option<&mut Function>,
    name: *const c_char,
    block: i32,
    flags: u32,
) -> i32 {
    change(function, "regproof_function_add_inst", |code| {
        let (mut attributes, mut kind) = (Attributes::NONE, flags);
        for (flag, attribute) in ATTRIBUTES.into_iter().filter(|(flag, _)| flags & flag != 0) {
            (attributes, kind) = (attributes | attribute, kind & !flag);
        }
        let (safepoint, constant) = match kind {
            0 => (Safepoint::No, false),
            REGPROOF_INST_SAFEPOINT => (Safepoint::Roots, false),
            REGPROOF_INST_LIVE_SAFEPOINT => (Safepoint::RootsAndLive, false),
            REGPROOF_INST_CONSTANT => (Safepoint::No, true),
            _ => return unknown("choice of flags", flags),
        };
        let (next, insts) = (code.function.insts.len(), &mut code.block(block)?.insts);
        if !insts.is_empty() && insts.indices().end != next {
            return Err(format!("block {block} was ended by an instruction of another").into());
        }
        *insts = InstRange::new((next - insts.len()) as u32, next as u32 + 1);
        // SAFETY: the header asks this of strings.
        code.inst_names.push(unsafe { optional_string(name) });
        let mut inst = FlatInst::default();
        (inst.safepoint, inst.constant, inst.attributes) = (safepoint, constant, attributes);
        push(&mut code.function.insts, inst)
    })
}

/// Adds an operand, with a `REGPROOF_ROLE_`, and a `REGPROOF_POLICY_` with its argument.
/// Each instruction numbers its own.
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
        push(&mut code.function.labels, value)
    })
}
