//! Printing a compiler's own IR.

use crate::validate::{blocks, check_structure};
use crate::{
    Allocation, Body, BuildError, Function, FunctionBuilder, Inst, InstBuilder, InstRange,
    LabelRange, Location, Machine, Move, Names, Operand, Place, Point, Policy, Safepoint, Value,
};
use alloc::{format, string::String, vec::Vec};

/// A whole file that holds `machine`, `function` and its `allocation`, if it has one.
///
/// Values and blocks keep their numbers, and each instruction has its name in `names` for an
/// opcode. The function and the allocation may be wrong. But it fails if the blocks do not fit
/// together, an index belongs to nothing, or the text would say something else than they do.
pub fn dump(
    machine: &Machine,
    name: &str,
    function: &impl Function,
    names: &(impl Names + ?Sized),
    allocation: Option<&Allocation>,
) -> Result<String, BuildError> {
    let body = to_body(machine, name, function, names)?;
    let Some(allocation) = allocation else { return Ok(super::print(machine, &body, None)) };
    let allocation = renumber(function, &body, allocation).map_err(|place| {
        refuse(names, place, "the allocation describes something that the function does not have")
    })?;
    Ok(super::print(machine, &body, Some(&allocation)))
}

/// The function that [`dump`] prints, for those who need a [`Body`] and no text. Its instructions are
/// numbered in the order of their blocks.
pub fn to_body(
    machine: &Machine,
    name: &str,
    function: &impl Function,
    names: &(impl Names + ?Sized),
) -> Result<Body, BuildError> {
    check_structure(machine, function)
        .map_err(|it| refuse(names, it.place(), &it.message(names)))?;
    if let Some(place) = stray_index(machine, function) {
        return Err(refuse(names, place, "it names a value, type or set that does not exist"));
    }
    copy(machine, name, function, names)
}

fn refuse(names: &(impl Names + ?Sized), place: Place, cause: &str) -> BuildError {
    BuildError(format!("{}: {cause}", place.describe(names)))
}

/// The first definition or operand that the printer could not look up.
fn stray_index(machine: &Machine, function: &impl Function) -> Option<Place> {
    let is_stray = |value: Value| value.index() >= function.num_values();
    let has_stray = |operand: Operand| {
        operand.value().is_some_and(is_stray)
            || operand.temp_type().is_some_and(|ty| ty.index() >= machine.types().len())
            || matches!(operand.policy(), Policy::Subset(set) | Policy::Next(set) if set.index() >= machine.sets().len())
    };
    let mut values = (0..function.num_values() as u32).map(Value::new);
    if let Some(value) = values.find(|&value| function.base(value).is_some_and(is_stray)) {
        return Some(Place::Base(value));
    }
    blocks(function).find_map(|block| {
        let phi = function.phis(block).position(is_stray).map(|at| Place::Phi(block, at as u32));
        phi.or_else(|| {
            function.insts(block).iter().find_map(|inst| {
                Some(Place::Operand(inst, function.operands(inst).position(has_stray)? as u32))
            })
        })
    })
}

fn copy(
    machine: &Machine,
    name: &str,
    function: &impl Function,
    names: &(impl Names + ?Sized),
) -> Result<Body, BuildError> {
    let mut builder = FunctionBuilder::new(machine, name);
    for value in (0..function.num_values() as u32).map(Value::new) {
        builder.value(function.value_type(value));
        builder.body.bases.extend(function.base(value).map(|base| (value, base)));
        builder.body.hints.extend(function.hint(value).map(|reg| (value, reg)));
    }
    for (number, value) in function.labels().enumerate() {
        builder.label(&format!("label{number}"), value);
    }
    for block in blocks(function) {
        builder.block();
        let data = &mut builder.body.blocks[block.index()];
        (data.cold, data.osr) = (function.is_cold(block), function.is_osr(block));
        data.frequency = function.frequency(block);
        function.phis(block).for_each(|value| builder.param(block, value));
        for inst in function.insts(block).iter() {
            let opcode = names.inst_name(inst).replace(|c: char| c == '"' || c.is_control(), " ");
            let new = builder.inst(block, &*opcode).operands(function.operands(inst));
            let new = function.clobbers(inst).iter().fold(new, InstBuilder::clobber);
            let new = new.safepoint(function.safepoint(inst)).attributes(function.attributes(inst));
            if function.is_constant(inst) {
                new.constant();
            }
        }
        for (edge, target) in function.successors(block).enumerate() {
            let new = builder.latest().to_with(target, function.phi_inputs(block, edge));
            if !function.can_split(block, edge) {
                new.unsplittable();
            }
        }
    }
    builder.finish()
}

/// `allocation` for `body`, whose instructions are those of `function` in the order of their blocks.
fn renumber(
    function: &impl Function,
    body: &Body,
    allocation: &Allocation,
) -> Result<Allocation, Place> {
    if allocation.num_insts() > function.num_insts() {
        return Err(Place::Function);
    }
    for (block, edge) in allocation.split_edges() {
        // Once an unsplittable edge's moves are printed as a block, nothing shows their fault.
        if body.blocks.get(block.index()).is_none_or(|data| data.edges.len() <= edge as usize)
            || !body.can_split(block, edge as usize)
        {
            return Err(Place::Edge(block, edge));
        }
    }
    if let Some(point) = allocation.points().find(|&point| !is_printable(allocation, point)) {
        return Err(match point {
            Point::Before(inst) => Place::Inst(inst),
            Point::Edge(block, edge) => Place::Edge(block, edge),
        });
    }
    let mut result = allocation.clone();
    let mut numbers = alloc::vec![0; function.num_insts()];
    let insts = blocks(function).flat_map(|block| function.insts(block).iter());
    for (number, old) in (0..).zip(insts) {
        let new = Inst::new(number);
        numbers[old.index()] = number;
        let safepoint = body.safepoint(new);
        if allocation.locations(old).len() > body.operand_slice(new).len()
            || safepoint == Safepoint::No && !allocation.roots(old).is_empty()
            || safepoint != Safepoint::RootsAndLive && !allocation.live_registers(old).is_empty()
        {
            return Err(Place::Inst(old));
        }
        result.set_locations(new, allocation.locations(old).iter().copied());
        result.set_roots(new, allocation.roots(old).iter().copied());
        result.set_live_registers(new, allocation.live_registers(old));
        result.clear_moves(Point::Before(new));
        for group in allocation.groups(Point::Before(old)) {
            result.push_group(Point::Before(new), group);
        }
    }
    let labels = body.labels().count();
    let range = |range: &LabelRange| {
        let start = *numbers.get(range.insts.indices().start)?;
        let insts = InstRange::new(start, start.checked_add(range.insts.len() as u32)?);
        ((range.label as usize) < labels).then_some(LabelRange { insts, ..*range })
    };
    let ranges = (0..).zip(allocation.label_ranges());
    let ranges = ranges.map(|(at, old)| range(old).ok_or(Place::LabelRange(at)));
    *result.label_ranges_mut() = ranges.collect::<Result<Vec<_>, _>>()?;
    Ok(result)
}

/// Whether each exchange at `point` is whole, and each remake is one of the allocation's.
fn is_printable(allocation: &Allocation, point: Point) -> bool {
    allocation.groups(point).all(|group| {
        let regs = group[0].from.reg().zip(group[0].to.reg());
        regs.is_some_and(|(a, b)| *group == Move::exchange(a, b))
            || group.iter().all(|step| {
                let is_remake = matches!(step.from, Location::Remade(_));
                !step.is_exchange() && is_remake == allocation.remake(step.from).is_some()
            })
    })
}
