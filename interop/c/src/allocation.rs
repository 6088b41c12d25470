//! Describing an allocation.

use crate::arguments::{Refusal, array, index, push, unknown};
use crate::boundary::edit;
use crate::error::Error;
use crate::location::{
    Location, REGPROOF_AT_REMAKE, any_reg, any_value, regproof_location_index,
    regproof_location_kind, unpack,
};
use regproof_lir::limits::{MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use regproof_lir::{
    self as lir, Block, Inst, InstRange, LabelRange, Move, Point, Prologue, RegSet, Root, Value,
};
use std::collections::BTreeMap;

/// What an allocator adds to a function. It may be filled in any order.
pub struct Allocation(pub(crate) Result<Parts, Error>);

/// A flag of a move: it happens at once with the one before it in the same place.
pub const REGPROOF_MOVE_PARALLEL: u32 = 1;
/// It exchanges two whole registers, so its size is 0. It takes two numbers, one for each direction.
pub const REGPROOF_MOVE_EXCHANGE: u32 = 2;

/// The function is not known yet, so a wrong number of an instruction must not cost memory.
#[derive(Default)]
pub(crate) struct Parts {
    frame_size: u32,
    prologue: Prologue,
    insts: BTreeMap<Inst, InstParts>,
    edges: BTreeMap<(Block, u32), Groups>,
    ranges: Vec<LabelRange>,
    /// The value of each remake, and the locations of its inputs.
    remakes: Vec<(Value, Vec<lir::Location>)>,
}

#[derive(Default)]
struct InstParts {
    groups: Groups,
    locations: Vec<lir::Location>,
    roots: Vec<Root>,
    live: RegSet,
}

#[derive(Default)]
struct Groups {
    groups: Vec<Vec<Move>>,
    moves: usize,
}

impl Groups {
    fn add(&mut self, step: Move, flags: u32) -> Result<usize, Refusal> {
        let first = self.moves;
        match (flags, self.groups.last_mut()) {
            (0, _) => self.groups.push(vec![step]),
            (REGPROOF_MOVE_PARALLEL, Some(group)) => group.push(step),
            (REGPROOF_MOVE_PARALLEL, None) => return Err("no move comes before this one".into()),
            (REGPROOF_MOVE_EXCHANGE, _) => {
                let regs = step.from.reg().zip(step.to.reg()).filter(|_| step.size.is_none());
                let (one, other) = regs.ok_or("an exchange is of two registers, with size 0")?;
                self.groups.push(Move::exchange(one, other).into());
                self.moves += 1;
            }
            _ => return unknown("choice of flags", flags),
        }
        self.moves += 1;
        Ok(first)
    }
}

impl Parts {
    fn inst(&mut self, number: i32) -> Result<&mut InstParts, Refusal> {
        let inst = Inst::new(index(number, MAX_INSTS, "instruction")? as u32);
        Ok(self.insts.entry(inst).or_default())
    }

    fn step(&self, from: Location, to: Location, size: u32) -> Result<Move, Refusal> {
        let from = if regproof_location_kind(from) == REGPROOF_AT_REMAKE {
            let number = index(regproof_location_index(from), self.remakes.len(), "remake")?;
            lir::Location::Remade(number as u32)
        } else {
            unpack(from)?
        };
        let step = Move::new(from, unpack(to)?);
        match u16::try_from(size) {
            Ok(0) => Ok(step),
            Ok(size) => Ok(step.sized(size)),
            Err(_) => unknown("size of a move", size),
        }
    }

    /// The allocation of a function of `count` instructions.
    pub fn assemble(&self, count: usize) -> Result<lir::Allocation, Refusal> {
        let mut allocation = lir::Allocation::new();
        allocation.set_frame_size(self.frame_size);
        *allocation.prologue_mut() = self.prologue;
        // The allocation numbers its remakes in the same order.
        for (value, inputs) in &self.remakes {
            allocation.add_remake(*value, inputs.iter().copied());
        }
        for (&inst, parts) in &self.insts {
            index(inst.index() as i32, count, "instruction")?;
            parts.groups.groups.iter().for_each(|g| allocation.push_group(Point::Before(inst), g));
            allocation.set_locations(inst, parts.locations.iter().copied());
            allocation.set_roots(inst, parts.roots.iter().copied());
            allocation.set_live_registers(inst, parts.live);
        }
        for (&(block, edge), Groups { groups, .. }) in &self.edges {
            groups.iter().for_each(|group| allocation.push_group(Point::Edge(block, edge), group));
        }
        allocation.label_ranges_mut().clone_from(&self.ranges);
        Ok(allocation)
    }
}

fn change(
    allocation: Option<&mut Allocation>,
    call: &str,
    work: impl FnOnce(&mut Parts) -> Result<usize, Refusal>,
) -> i32 {
    edit(allocation.map(|allocation| &mut allocation.0), call, work)
}

/// An allocation with nothing in it. It is never null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_new() -> Box<Allocation> {
    Box::new(Allocation(Ok(Parts::default())))
}

/// Frees an allocation, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_free(allocation: Option<Box<Allocation>>) {
    drop(allocation);
}

/// Sets how many bytes the spill slots take.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_set_frame_size(
    allocation: Option<&mut Allocation>,
    size: u32,
) -> i32 {
    change(allocation, "regproof_allocation_set_frame_size", |parts| {
        parts.frame_size = size;
        Ok(0)
    })
}

/// Says which `count` saved registers the prologue saves, so that a missing one is a fault.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_allocation_set_saved(
    allocation: Option<&mut Allocation>,
    regs: *const i32,
    count: usize,
) -> i32 {
    change(allocation, "regproof_allocation_set_saved", |parts| {
        // SAFETY: the header asks this of arrays.
        let regs = unsafe { array(regs, count) }?.iter().map(|&reg| any_reg(reg));
        parts.prologue.saved = Some(regs.collect::<Result<_, _>>()?);
        Ok(0)
    })
}

/// Says how the prologue aligns the frame, so that a slot which needs more is a fault.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_set_frame_align(
    allocation: Option<&mut Allocation>,
    bytes: u32,
) -> i32 {
    change(allocation, "regproof_allocation_set_frame_align", |parts| {
        parts.prologue.frame_align = Some(bytes);
        Ok(0)
    })
}

/// Says how large the outgoing argument area is, so that a call which needs more is a fault.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_set_outgoing_size(
    allocation: Option<&mut Allocation>,
    bytes: u32,
) -> i32 {
    change(allocation, "regproof_allocation_set_outgoing_size", |parts| {
        parts.prologue.outgoing_size = Some(bytes);
        Ok(0)
    })
}

/// Sets the locations of all `count` operands of an instruction, in their order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_allocation_set_locations(
    allocation: Option<&mut Allocation>,
    inst: i32,
    locations: *const Location,
    count: usize,
) -> i32 {
    change(allocation, "regproof_allocation_set_locations", |parts| {
        // SAFETY: the header asks this of arrays.
        let locations = unsafe { array(locations, count) }?.iter().map(|&at| unpack(at));
        parts.inst(inst)?.locations = locations.collect::<Result<_, _>>()?;
        Ok(0)
    })
}

/// Adds a move just before an instruction, with a `REGPROOF_MOVE_` flag or 0. A `size` of 0 is that
/// of the register's class. Each instruction numbers its own moves.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_add_move(
    allocation: Option<&mut Allocation>,
    inst: i32,
    from: Location,
    to: Location,
    size: u32,
    flags: u32,
) -> i32 {
    change(allocation, "regproof_allocation_add_move", |parts| {
        let step = parts.step(from, to, size)?;
        parts.inst(inst)?.groups.add(step, flags)
    })
}

/// Adds such a move in a new block, on an edge that leaves `block`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_add_edge_move(
    allocation: Option<&mut Allocation>,
    block: i32,
    edge: i32,
    from: Location,
    to: Location,
    size: u32,
    flags: u32,
) -> i32 {
    change(allocation, "regproof_allocation_add_edge_move", |parts| {
        let block = Block::new(index(block, MAX_INSTS, "block")? as u32);
        let edge = index(edge, MAX_OPERANDS, "edge")? as u32;
        let step = parts.step(from, to, size)?;
        parts.edges.entry((block, edge)).or_default().add(step, flags)
    })
}

/// Adds a remake, for `REGPROOF_AT_REMAKE`: the `REGPROOF_INST_PURE` instruction of `value` runs again,
/// with its `count` inputs in these locations. The move that has it for a source gives the output's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_allocation_add_remake(
    allocation: Option<&mut Allocation>,
    value: i32,
    inputs: *const Location,
    count: usize,
) -> i32 {
    change(allocation, "regproof_allocation_add_remake", |parts| {
        // SAFETY: the header asks this of arrays.
        let inputs = unsafe { array(inputs, count) }?.iter().map(|&at| unpack(at));
        push(&mut parts.remakes, (any_value(value)?, inputs.collect::<Result<_, _>>()?))
    })
}

/// Adds a traced value to the stack map of a safepoint. Each safepoint numbers its own roots.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_add_root(
    allocation: Option<&mut Allocation>,
    inst: i32,
    value: i32,
    location: Location,
) -> i32 {
    change(allocation, "regproof_allocation_add_root", |parts| {
        push(&mut parts.inst(inst)?.roots, Root::value(any_value(value)?, unpack(location)?))
    })
}

/// Adds a derived pointer to the stack map, with the location of its base. That must be a root too.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_add_derived_root(
    allocation: Option<&mut Allocation>,
    inst: i32,
    value: i32,
    location: Location,
    base: Location,
) -> i32 {
    change(allocation, "regproof_allocation_add_derived_root", |parts| {
        let root = Root::value(any_value(value)?, unpack(location)?).with_base(unpack(base)?);
        push(&mut parts.inst(inst)?.roots, root)
    })
}

/// Adds a traced temp to the stack map of its safepoint, counting only temps.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_add_temp_root(
    allocation: Option<&mut Allocation>,
    inst: i32,
    temp: i32,
    location: Location,
) -> i32 {
    change(allocation, "regproof_allocation_add_temp_root", |parts| {
        let temp = index(temp, MAX_OPERANDS, "temp")? as u32;
        push(&mut parts.inst(inst)?.roots, Root::temp(temp, unpack(location)?))
    })
}

/// Says that the slow path of a `REGPROOF_INST_LIVE_SAFEPOINT` keeps a register.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_keep_live(
    allocation: Option<&mut Allocation>,
    inst: i32,
    reg: i32,
) -> i32 {
    change(allocation, "regproof_allocation_keep_live", |parts| {
        parts.inst(inst)?.live.insert(any_reg(reg)?);
        Ok(0)
    })
}

/// Adds a range: where a label's value is as each instruction of one block begins, from `start`
/// up to but not including `end`.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_allocation_add_label_range(
    allocation: Option<&mut Allocation>,
    label: i32,
    start: i32,
    end: i32,
    location: Location,
) -> i32 {
    change(allocation, "regproof_allocation_add_label_range", |parts| {
        let [start, end] = [start, end].map(|inst| index(inst, MAX_INSTS + 1, "instruction"));
        let insts = InstRange::new(start? as u32, end? as u32);
        let label = index(label, MAX_VALUES, "label")? as u32;
        push(&mut parts.ranges, LabelRange::new(label, insts, unpack(location)?))
    })
}
