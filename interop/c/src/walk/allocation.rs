//! Reading an allocation.

use super::{ask, nth, store};
use crate::REGPROOF_NOT_FOUND;
use crate::allocation::{Allocation, InstParts, Parts, Steps};
use crate::location::{Location, any_reg, pack};
use regproof_lir::{Block, Inst, Rooted};

fn query<N: TryInto<i32>>(
    allocation: Option<&Allocation>,
    find: impl FnOnce(&Parts) -> Option<N>,
) -> i32 {
    ask(allocation.map(|allocation| &allocation.0), find)
}

fn inst_at(parts: &Parts, inst: i32) -> Option<&InstParts> {
    parts.insts.get(&Inst::new(inst.try_into().ok()?))
}

/// Stores the ends and the size of a move, and returns its flag.
fn read_move(
    steps: &Steps,
    position: i32,
    ends: [Option<&mut Location>; 2],
    size: Option<&mut u32>,
) -> Option<u32> {
    let (&(step, flag), [from, to]) = (nth(&steps.steps, position)?, ends);
    store(from, pack(step.from));
    store(to, pack(step.to));
    store(size, step.size.map_or(0, u32::from));
    Some(flag)
}

/// How many bytes the spill slots take.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_frame_size(allocation: Option<&Allocation>) -> i32 {
    query(allocation, |it| Some(it.frame_size))
}

/// How the prologue must align the frame, or `REGPROOF_NOT_FOUND` if that is not given.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_frame_align(allocation: Option<&Allocation>) -> i32 {
    query(allocation, |it| it.prologue.frame_align)
}

/// The size of the outgoing argument area, or `REGPROOF_NOT_FOUND` if that is not given.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_outgoing_size(allocation: Option<&Allocation>) -> i32 {
    query(allocation, |it| it.prologue.outgoing_size)
}

/// 1 if the prologue must save a register and 0 if not, or `REGPROOF_NOT_FOUND` if that is not given.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_is_saved(allocation: Option<&Allocation>, reg: i32) -> i32 {
    query(allocation, |it| Some(it.prologue.saved?.contains(any_reg(reg).ok()?)))
}

/// Stores the location of an operand.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_location(
    allocation: Option<&Allocation>,
    inst: i32,
    operand: i32,
    location: Option<&mut Location>,
) -> i32 {
    query(allocation, |it| {
        store(location, pack(*nth(&inst_at(it, inst)?.locations, operand)?));
        Some(0)
    })
}

/// Stores the move at a position among those before an instruction, and returns its `REGPROOF_MOVE_`
/// flag or 0. Past the last it is `REGPROOF_NOT_FOUND`. An exchange takes one position here.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_move(
    allocation: Option<&Allocation>,
    inst: i32,
    position: i32,
    from: Option<&mut Location>,
    to: Option<&mut Location>,
    size: Option<&mut u32>,
) -> i32 {
    query(allocation, |it| read_move(&inst_at(it, inst)?.moves, position, [from, to], size))
}

/// The same for the moves that need a new block, on an edge that leaves `block`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_edge_move(
    allocation: Option<&Allocation>,
    block: i32,
    edge: i32,
    position: i32,
    from: Option<&mut Location>,
    to: Option<&mut Location>,
    size: Option<&mut u32>,
) -> i32 {
    query(allocation, |it| {
        let edge = (Block::new(block.try_into().ok()?), edge.try_into().ok()?);
        read_move(it.edges.get(&edge)?, position, [from, to], size)
    })
}

/// The value that a remake makes again.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_remake_value(
    allocation: Option<&Allocation>,
    remake: i32,
) -> i32 {
    query(allocation, |it| Some(nth(&it.remakes, remake)?.0.index()))
}

/// Stores the location of an input of a remake. Past the last it is `REGPROOF_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_remake_input(
    allocation: Option<&Allocation>,
    remake: i32,
    input: i32,
    location: Option<&mut Location>,
) -> i32 {
    query(allocation, |it| {
        store(location, pack(*nth(&nth(&it.remakes, remake)?.1, input)?));
        Some(0)
    })
}

/// Stores a root of a safepoint. One of `*value` and `*temp` becomes `REGPROOF_NOT_FOUND`, and `*base` is
/// nowhere unless it is a derived pointer. Past the last root it is `REGPROOF_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_root(
    allocation: Option<&Allocation>,
    inst: i32,
    root: i32,
    value: Option<&mut i32>,
    temp: Option<&mut i32>,
    location: Option<&mut Location>,
    base: Option<&mut Location>,
) -> i32 {
    query(allocation, |it| {
        let root = nth(&inst_at(it, inst)?.roots, root)?;
        let holds = match root.holds {
            Rooted::Value(value) => (value.index() as i32, REGPROOF_NOT_FOUND),
            Rooted::Temp(temp) => (REGPROOF_NOT_FOUND, temp as i32),
            _ => return None,
        };
        store(value, holds.0);
        store(temp, holds.1);
        store(location, pack(root.location));
        store(base, pack(root.base));
        Some(0)
    })
}

/// 1 if the slow path of a safepoint keeps a register, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_is_live(
    allocation: Option<&Allocation>,
    inst: i32,
    reg: i32,
) -> i32 {
    query(allocation, |it| {
        let reg = any_reg(reg).ok()?;
        Some(inst_at(it, inst).is_some_and(|inst| inst.live.contains(reg)))
    })
}

/// Stores a label range, and returns its label. Past the last it is `REGPROOF_NOT_FOUND`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_label_range(
    allocation: Option<&Allocation>,
    range: i32,
    start: Option<&mut i32>,
    end: Option<&mut i32>,
    location: Option<&mut Location>,
) -> i32 {
    query(allocation, |it| {
        let range = nth(&it.ranges, range)?;
        store(start, range.insts.indices().start as i32);
        store(end, range.insts.indices().end as i32);
        store(location, pack(range.location));
        Some(range.label)
    })
}
