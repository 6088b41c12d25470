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
    pub frame_size: u32,
    pub prologue: Prologue,
    pub insts: BTreeMap<Inst, InstParts>,
    pub edges: BTreeMap<(Block, u32), Steps>,
    pub ranges: Vec<LabelRange>,
    /// The value of each remake, and the locations of its inputs.
    pub remakes: Vec<(Value, Vec<lir::Location>)>,
}

#[derive(Default)]
pub(crate) struct InstParts {
    pub moves: Steps,
    pub locations: Vec<lir::Location>,
    pub roots: Vec<Root>,
    pub live: RegSet,
}

/// The moves at one point.
#[derive(Default)]
pub(crate) struct Steps {
    /// Each with its flag.
    pub steps: Vec<(Move, u32)>,
    /// How many numbers they take, which is two for an exchange.
    numbers: usize,
}

impl Steps {
    fn of(allocation: &lir::Allocation, point: Point) -> Self {
        let mut steps = Vec::new();
        for group in allocation.groups(point) {
            let first = if group[0].is_exchange() { REGPROOF_MOVE_EXCHANGE } else { 0 };
            let others = group[1..].iter().filter(|step| !step.is_exchange());
            steps.push((group[0], first));
            steps.extend(others.map(|&step| (step, REGPROOF_MOVE_PARALLEL)));
        }
        Self { steps, numbers: allocation.moves(point).len() }
    }

    fn add(&mut self, step: Move, flags: u32) -> Result<usize, Refusal> {
        let is_whole_pair = step.from.reg().and(step.to.reg()).is_some() && step.size.is_none();
        let taken = match flags {
            REGPROOF_MOVE_PARALLEL if self.steps.is_empty() => Err("no move comes before this one"),
            0 | REGPROOF_MOVE_PARALLEL => Ok(1),
            REGPROOF_MOVE_EXCHANGE if is_whole_pair => Ok(2),
            REGPROOF_MOVE_EXCHANGE => Err("an exchange is of two registers, with size 0"),
            _ => return unknown("choice of flags", flags),
        }?;
        self.steps.push((step, flags));
        self.numbers += taken;
        Ok(self.numbers - taken)
    }

    fn add_to(&self, allocation: &mut lir::Allocation, point: Point) {
        for steps in self.steps.chunk_by(|_, next| next.1 == REGPROOF_MOVE_PARALLEL) {
            let moves =
                steps.iter().flat_map(|&(step, flag)| match step.from.reg().zip(step.to.reg()) {
                    Some((one, other)) if flag == REGPROOF_MOVE_EXCHANGE => {
                        Move::exchange(one, other).into()
                    }
                    _ => vec![step],
                });
            allocation.push_group(point, &Vec::from_iter(moves));
        }
    }
}

impl Parts {
    pub fn of(allocation: &lir::Allocation) -> Self {
        let inst = |inst| InstParts {
            moves: Steps::of(allocation, Point::Before(inst)),
            locations: allocation.locations(inst).into(),
            roots: allocation.roots(inst).into(),
            live: allocation.live_registers(inst),
        };
        let insts = (0..allocation.num_insts() as u32).map(Inst::new);
        let edge = |(block, edge)| ((block, edge), Steps::of(allocation, Point::Edge(block, edge)));
        let remakes = (0..).map_while(|number| allocation.remake(lir::Location::Remade(number)));
        Self {
            frame_size: allocation.frame_size(),
            prologue: *allocation.prologue(),
            insts: insts.map(|it| (it, inst(it))).collect(),
            edges: allocation.split_edges().map(edge).collect(),
            ranges: allocation.label_ranges().into(),
            remakes: remakes.map(|(value, inputs)| (value, inputs.into())).collect(),
        }
    }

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
            parts.moves.add_to(&mut allocation, Point::Before(inst));
            allocation.set_locations(inst, parts.locations.iter().copied());
            allocation.set_roots(inst, parts.roots.iter().copied());
            allocation.set_live_registers(inst, parts.live);
        }
        for (&(block, edge), steps) in &self.edges {
            steps.add_to(&mut allocation, Point::Edge(block, edge));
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
        parts.inst(inst)?.moves.add(step, flags)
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
