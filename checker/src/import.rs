//! Copies a machine, a function and an allocation into the kernel's arrays. It is trusted, so it
//! decides nothing: whatever it is given, it hands on.

use crate::array::Array;
use crate::kernel::input::{self as to, Area, Input, NONE, Place, Sizes, Span, place};
use crate::kernel::mask::{EMPTY, Mask};
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::limits::{MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use regproof_lir::{
    self as lir, Allocation, Attributes, Block, ByteOrder, Function, Inst, Location, Machine,
    Point, RegKind, RegSet, Rest, Role, Rooted, Safepoint, Value,
};

/// How many of the latest masks an instruction's clobbers are compared with, to share one.
const RECENT_MASKS: usize = 8;

fn mask(regs: RegSet) -> Mask {
    Mask { words: regs.words() }
}

fn sizes(sizes: impl IntoIterator<Item = u16>) -> Sizes {
    Sizes { sum: sizes.into_iter().fold(0, |sum, size| sum | u32::from(size)) }
}

fn span(range: core::ops::Range<usize>) -> Span {
    Span { start: range.start as u32, end: range.end as u32 }
}

#[inline(always)]
fn within_limit(count: usize) -> Result<(), CheckError> {
    if count <= MAX_OPERANDS {
        Ok(())
    } else {
        Err(CheckError::new(ErrorKind::TooLarge, Site::Function))
    }
}

/// Adds `items` to `array`, unless that makes more than a function may have.
#[inline(always)]
fn append<T: Copy>(
    array: &mut Array<T>,
    items: impl Iterator<Item = T>,
) -> Result<Span, CheckError> {
    let start = array.len();
    for item in items {
        within_limit(array.0.len())?;
        array.push(item);
    }
    Ok(Span { start, end: array.len() })
}

pub fn machine(from: &Machine, to: &mut to::Machine) -> Result<(), CheckError> {
    to.all = mask(from.regs().collect());
    to.saved = mask(from.regs_of_kind(RegKind::Saved));
    to.scratch = mask(from.regs_of_kind(RegKind::Scratch));
    to.allocatable = to.saved.or(mask(from.regs_of_kind(RegKind::Volatile)));
    to.stack_moves = sizes(from.stack_moves().iter().copied());
    to.constant_stores = sizes(from.constant_stores().iter().copied());
    to.constant_operands = from.has_constant_operands();
    to.has_ordered_parts = from.has_ordered_parts();
    to.upper_bits_matter = !from.ignores_upper_bits();
    to.slot_align = from.slot_align().map_or(NONE, u32::from);
    to.aligned_operands = from.has_aligned_operands();
    to.argument_align = from.argument_align().map_or(NONE, u32::from);
    to.home_space = from.home_space().into();

    to.classes.truncate(0);
    to.classes.0.extend(from.classes().map(|class| {
        let size = from.class_size(class);
        let with =
            |rest| sizes(from.rests().filter(|it| (it.0, it.2) == (class, rest)).map(|it| it.1));
        to::Class {
            size: size.into(),
            moves: sizes(from.widths(class).iter().copied().chain([size])),
            zeroes: with(Rest::Zeroed),
            keeps: with(Rest::Kept),
            has_allocatable: !from.allocatable(class).is_empty(),
            has_zero: from.zero_regs().iter().any(|reg| from.reg_class(reg) == class),
            is_movable: from.is_movable(class),
            exchanges: from.can_exchange(class),
        }
    }));
    let classes = from.classes().len();
    to.cross_moves.reset((classes * classes) as u32, Sizes::default());
    for (a, b, size) in from.cross_moves() {
        to.cross_moves.0[a.index() * classes + b.index()].sum |= u32::from(size);
        to.cross_moves.0[b.index() * classes + a.index()].sum |= u32::from(size);
    }
    to.types.truncate(0);
    to.types.0.extend(from.types().map(|ty| to::Type {
        number: ty.index() as u32,
        class: from.type_class(ty).index() as u32,
        size: from.type_size(ty).into(),
        move_size: from.move_size(ty).into(),
        traced: from.trace(ty).is_some(),
    }));
    to.regs.truncate(0);
    to.units.truncate(0);
    for reg in from.regs() {
        to.regs.push(to::Reg {
            class: from.reg_class(reg).index() as u32,
            allocatable_in: if to.allocatable.has(reg.index() as u32) {
                from.reg_class(reg).index() as u32
            } else {
                NONE
            },
            is_scratch: to.scratch.has(reg.index() as u32),
            is_zero: from.zero_regs().contains(reg),
            unit_size: from.unit_size(reg).into(),
            row: append(&mut to.units, from.units(reg).map(|unit| unit.index() as u32))?,
            units: mask(from.units(reg).collect()),
            rest: mask(from.rest_units(reg)),
        });
    }
    to.sets.truncate(0);
    to.members.truncate(0);
    for set in from.sets() {
        let start = to.members.len();
        to.members.0.extend(from.set_members(set).iter().map(|reg| reg.index() as u8));
        to.sets.push(to::Set {
            regs: mask(from.set_regs(set)),
            listed: Span { start, end: to.members.len() },
        });
    }
    Ok(())
}

/// For each order in which the allocation must be correct, whether that is big-endian.
pub fn byte_orders(machine: &Machine) -> &'static [bool] {
    match machine.byte_order() {
        Some(ByteOrder::Little) => &[false],
        Some(ByteOrder::Big) => &[true],
        _ => &[false, true],
    }
}

/// Returns what the allocation describes that the function does not have, if anything.
pub fn function(
    function: &impl Function,
    allocation: &Allocation,
    input: &mut Input,
) -> Result<Option<Site>, CheckError> {
    let (values, blocks, insts) =
        (function.num_values(), function.num_blocks(), function.num_insts());
    if values > MAX_VALUES || blocks.max(insts) > MAX_INSTS {
        return Err(CheckError::new(ErrorKind::TooLarge, Site::Function));
    }
    clear(input);
    input.values.0.extend((0..values as u32).map(Value::new).map(|value| {
        let ty = input.machine.types.0.get(function.value_type(value).index());
        // A base that is no value stays one.
        let base = function.base(value).map_or(NONE, |base| number(base).min(NONE - 1));
        to::Value { ty: ty.copied().unwrap_or_default(), base }
    }));
    for block in (0..blocks as u32).map(Block::new) {
        self::block(function, block, input)?;
    }
    for inst in (0..insts as u32).map(Inst::new) {
        self::inst(function, allocation, inst, input)?;
    }
    if !allocation.label_ranges().is_empty() {
        append(&mut input.labels, function.labels().take(MAX_VALUES).map(number))?;
    }
    let ranges = allocation.label_ranges().iter().map(|range| to::LabelRange {
        label: range.label,
        insts: span(range.insts.indices()),
        place: location(range.location),
    });
    append(&mut input.ranges, ranges)?;
    let prologue = allocation.prologue();
    input.frame_size = allocation.frame_size();
    input.prologue = to::Prologue {
        has_saved: prologue.saved.is_some(),
        saved: mask(prologue.saved.unwrap_or_default()),
        has_align: prologue.frame_align.is_some(),
        align: prologue.frame_align.unwrap_or_default(),
        has_outgoing: prologue.outgoing_size.is_some(),
        outgoing: prologue.outgoing_size.unwrap_or_default(),
    };
    for (block, edge) in allocation.split_edges() {
        let edges = input.blocks.0.get(block.index()).map(|block| block.edges);
        let Some(edges) = edges.filter(|edges| edge < edges.len()) else {
            return Ok(Some(Site::Edge(block, edge)));
        };
        input.split_edges.push(edges.start + edge);
        input.edges[edges.start + edge].moves = moves(allocation, Point::Edge(block, edge), input)?;
    }
    Ok((allocation.num_insts() > insts).then_some(Site::Function))
}

fn clear(input: &mut Input) {
    for numbers in [&mut input.phis, &mut input.passed, &mut input.inputs, &mut input.labels] {
        numbers.truncate(0);
    }
    input.values.truncate(0);
    input.blocks.truncate(0);
    input.edges.truncate(0);
    input.insts.truncate(0);
    input.operands.truncate(0);
    input.masks.reset(1, EMPTY);
    input.moves.truncate(0);
    input.split_edges.truncate(0);
    input.remakes.truncate(0);
    input.remake_inputs.truncate(0);
    input.roots.truncate(0);
    input.ranges.truncate(0);
}

#[inline]
fn number(value: Value) -> u32 {
    value.index() as u32
}

#[inline]
fn block(function: &impl Function, block: Block, input: &mut Input) -> Result<(), CheckError> {
    let phis = append(&mut input.phis, function.phis(block).map(number))?;
    let start = input.edges.len();
    for (edge, target) in function.successors(block).enumerate() {
        let passed = append(&mut input.passed, function.phi_inputs(block, edge).map(number))?;
        let (target, can_split) = (target.index() as u32, function.can_split(block, edge));
        let edge = to::Edge { target, passed, moves: Span::default(), can_split };
        append(&mut input.edges, [edge].into_iter())?;
    }
    input.blocks.push(to::Block {
        insts: span(function.insts(block).indices()),
        phis,
        edges: Span { start, end: input.edges.len() },
        is_entry: block.index() == 0 || function.is_osr(block),
    });
    Ok(())
}

#[inline(always)]
fn inst(
    function: &impl Function,
    allocation: &Allocation,
    inst: Inst,
    input: &mut Input,
) -> Result<(), CheckError> {
    let (locations, first_input) = (allocation.locations(inst), input.inputs.len());
    let first_operand = input.operands.len();
    for (at, from) in function.operands(inst).enumerate() {
        within_limit(at)?;
        if from.role().is_input() {
            input.inputs.push(at as u32);
        }
        input.operands.push(operand(from, locations.get(at).copied().unwrap_or_default()));
    }
    within_limit(input.operands.0.len())?;
    let operands = Span { start: first_operand, end: input.operands.len() };
    let (first_root, first_move) = (input.roots.len(), input.moves.len());
    if !allocation.roots(inst).is_empty() {
        append(&mut input.roots, allocation.roots(inst).iter().map(root))?;
    }
    if !allocation.moves(Point::Before(inst)).is_empty() {
        moves(allocation, Point::Before(inst), input)?;
    }
    let inst = to::Inst {
        operands,
        inputs: Span { start: first_input, end: input.inputs.len() },
        located: locations.len() as u32,
        roots: Span { start: first_root, end: input.roots.len() },
        moves: Span { start: first_move, end: input.moves.len() },
        clobbers: share(&mut input.masks, function.clobbers(inst)),
        live: share(&mut input.masks, allocation.live_registers(inst)),
        marks: marks(function, inst),
    };
    input.insts.push(inst);
    Ok(())
}

#[inline(always)]
fn marks(function: &impl Function, inst: Inst) -> u8 {
    const ATTRIBUTES: [(Attributes, u8); 5] = [
        (Attributes::PURE, to::PURE),
        (Attributes::ZERO, to::ZERO),
        (Attributes::NO_CALL, to::NO_CALL),
        (Attributes::NO_RETURN, to::NO_RETURN),
        (Attributes::RETURNS_TWICE, to::RETURNS_TWICE),
    ];
    let safepoint = match function.safepoint(inst) {
        Safepoint::No => 0,
        Safepoint::RootsAndLive => to::SAFEPOINT | to::LISTS_LIVE,
        _ => to::SAFEPOINT,
    };
    let (constant, attributes) =
        (if function.is_constant(inst) { to::CONSTANT } else { 0 }, function.attributes(inst));
    let mark = |(attribute, mark)| if attributes.contains(attribute) { mark } else { 0 };
    safepoint | constant | ATTRIBUTES.into_iter().map(mark).fold(0, |all, mark| all | mark)
}

fn root(root: &lir::Root) -> to::Root {
    let (is_temp, subject) = match root.holds {
        Rooted::Value(value) => (false, number(value)),
        Rooted::Temp(temp) => (true, temp),
        _ => (true, NONE),
    };
    to::Root { is_temp, subject, place: location(root.location), base: location(root.base) }
}

/// The position of `regs` among `masks`.
#[inline(always)]
pub fn share(masks: &mut Array<Mask>, regs: RegSet) -> u32 {
    if regs.is_empty() { 0 } else { share_recent(masks, regs) }
}

fn share_recent(masks: &mut Array<Mask>, regs: RegSet) -> u32 {
    let recent = masks.0.iter().rev().take(RECENT_MASKS).position(|&it| it == mask(regs));
    if recent.is_none() {
        masks.push(mask(regs));
    }
    masks.len() - 1 - recent.unwrap_or(0) as u32
}

#[inline]
fn moves(allocation: &Allocation, point: Point, input: &mut Input) -> Result<Span, CheckError> {
    let start = input.moves.len();
    let steps = allocation.moves(point);
    within_limit(input.moves.0.len() + steps.len())?;
    for step in steps {
        let mut from = location(step.from);
        if let Some((value, inputs)) = allocation.remake(step.from) {
            let inputs = append(&mut input.remake_inputs, inputs.iter().copied().map(location))?;
            from = place(Area::Remake, input.remakes.len());
            input.remakes.push(to::Remake { value: number(value), inputs });
        }
        let (to, size) = (location(step.to), step.size.map_or(NONE, u32::from));
        input.moves.push(to::Move {
            from,
            to,
            size,
            is_grouped: step.is_grouped(),
            is_exchange: step.is_exchange(),
        });
    }
    Ok(Span { start, end: input.moves.len() })
}

#[inline(always)]
fn location(at: Location) -> Place {
    match at {
        Location::Reg(reg) => place(Area::Reg, reg.index() as u32),
        Location::None => to::NOWHERE,
        Location::Slot(offset) => place(Area::Slot, offset),
        Location::Arg(offset) => place(Area::Arg, offset.into()),
        Location::Out(offset) => place(Area::Out, offset.into()),
        Location::Constant(value) => place(Area::Constant, number(value)),
        _ => place(Area::Unknown, 0),
    }
}

#[inline(always)]
fn operand(from: lir::Operand, at: Location) -> to::Operand {
    let role = match from.role() {
        Role::Output => to::OUTPUT,
        Role::EarlyOutput => to::EARLY_OUTPUT,
        Role::Temp => to::TEMP,
        Role::Input => to::INPUT,
        Role::LateInput => to::LATE_INPUT,
        Role::Snapshot => to::SNAPSHOT,
        Role::EarlySnapshot => to::EARLY_SNAPSHOT,
        Role::Recovered => to::RECOVERED,
        _ => unreachable!("the two crates have one version"),
    };
    let (subject, policy, number) = from.parts();
    to::Operand { subject, role, policy, number, place: location(at) }
}
