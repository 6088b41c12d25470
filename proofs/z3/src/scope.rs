//! What the symbolic machine lacks, and which verdicts that puts in doubt.
//!
//! Its registers share no bytes, a write destroys all that it overlaps, its memory is little-endian,
//! no value has an extension, and there is no caller.

use crate::storage::{address, move_size};
use regproof_lir::{Allocation, Body, Class, Extension, Function, Inst, Location, Machine};
use regproof_lir::{Place, Policy, Reg, RegKind, RegSet, Rest, Role, Rooted, Value};
use std::collections::BTreeSet;

/// Something in `body` that has no symbolic meaning.
pub fn obstacle(body: &Body) -> Option<&'static str> {
    // Those of the instructions come first. The others change nothing that a read finds.
    let is_harmless = |place| matches!(place, Place::Edge(..) | Place::Base(_) | Place::Hint(_));
    Extension::of_function(body).filter(|it| !is_harmless(it.place)).map(|it| it.what)
}

/// A location that an allocation names.
struct Access {
    location: Location,
    size: u32,
    is_write: bool,
    /// The class, if the access is to or from less than a whole register of it.
    narrows: Option<Class>,
}

fn accesses(machine: &Machine, body: &Body, allocation: &Allocation) -> Vec<Access> {
    let class_at = |at: Location| {
        at.reg().filter(|reg| reg.index() < machine.regs().len()).map(|it| machine.reg_class(it))
    };
    let access = |location, size: u32, is_write, class: Option<Class>| {
        let narrows = class.filter(|&class| size < machine.class_size(class).into());
        Access { location, size, is_write, narrows }
    };
    let typed = |location, ty, is_write| {
        access(location, machine.type_size(ty).into(), is_write, Some(machine.type_class(ty)))
    };
    let read = |location, value: Value| {
        (value.index() < body.num_values()).then(|| typed(location, body.value_type(value), false))
    };
    let mut all = Vec::new();
    for &step in allocation.points().flat_map(|point| allocation.moves(point)) {
        let (size, class) = (move_size(machine, step), class_at(step.to).or(class_at(step.from)));
        all.extend([access(step.from, size, false, class), access(step.to, size, true, class)]);
    }
    for inst in (0..body.num_insts() as u32).map(Inst::new) {
        for (operand, &at) in body.operands(inst).zip(allocation.locations(inst)) {
            let ty = operand.temp_type().or(operand.value().map(|it| body.value_type(it)));
            let is_write = operand.role().is_output() || operand.role() == Role::Temp;
            all.extend(ty.map(|ty| match operand.policy() {
                Policy::Arg(_) | Policy::Out(_) => {
                    access(at, machine.move_size(ty).into(), is_write, Some(machine.type_class(ty)))
                }
                _ => typed(at, ty, is_write),
            }));
        }
        all.extend(allocation.roots(inst).iter().filter_map(|root| match root.holds {
            Rooted::Value(value) => read(root.location, value),
            _ => None,
        }));
        let live = allocation.live_registers(inst).iter();
        all.extend(live.map(|reg| access(reg.into(), 0, false, None)));
    }
    let labels: Vec<Value> = body.labels().collect();
    let ranges = allocation.label_ranges().iter();
    all.extend(ranges.filter_map(|it| read(it.location, *labels.get(it.label as usize)?)));
    all
}

fn registers<'a>(machine: &Machine, accesses: impl Iterator<Item = &'a Access>) -> RegSet {
    let named: RegSet = accesses.filter_map(|it| it.location.reg()).collect();
    named & machine.regs().collect()
}

/// Why a read that is wrong symbolically may be right on the machine.
pub fn excuse(machine: &Machine, body: &Body, allocation: &Allocation) -> Option<&'static str> {
    let named = registers(machine, accesses(machine, body, allocation).iter());
    let shares = |reg: Reg| (machine.overlaps(reg) & named).len() > 1;
    if machine.has_ordered_parts() && named.iter().any(shares) {
        Some("the bytes that overlapping registers share")
    } else if machine.rests().any(|(_, _, rest)| rest == Rest::Kept) {
        Some("a write that keeps the rest of its register")
    } else {
        byte_dependence(machine, body, allocation)
    }
}

/// Why an allocation whose reads are all right symbolically may be wrong on the machine.
pub fn doubt(machine: &Machine, body: &Body, allocation: &Allocation) -> Option<&'static str> {
    let writes = accesses(machine, body, allocation);
    let written = registers(machine, writes.iter().filter(|it| it.is_write));
    let insts = (0..body.num_insts() as u32).map(Inst::new);
    let written = machine.overlaps_of(insts.fold(written, |all, inst| all | body.clobbers(inst)));
    let owed = written & machine.regs_of_kind(RegKind::Saved);
    match allocation.prologue().saved.map(|saved| saved & machine.regs().collect()) {
        Some(saved) if !(owed - machine.overlaps_of(saved)).is_empty() => {
            Some("a `saved` register that the epilogue does not restore")
        }
        _ => byte_dependence(machine, body, allocation),
    }
}

/// What makes the outcome depend on a byte order or an extension that the symbolic machine lacks.
fn byte_dependence(
    machine: &Machine,
    body: &Body,
    allocation: &Allocation,
) -> Option<&'static str> {
    if machine.reads_back_any_size() {
        return None;
    }
    let class = |at: Location| {
        at.reg().filter(|reg| reg.index() < machine.regs().len()).map(|it| machine.reg_class(it))
    };
    let mut moves = allocation.points().flat_map(|point| allocation.moves(point));
    let crosses = moves.any(|it| class(it.from).zip(class(it.to)).is_some_and(|(a, b)| a != b));
    if crosses && !machine.ignores_upper_bits() {
        return Some("the upper bits after a move across classes");
    }
    let slots =
        accesses(machine, body, allocation).into_iter().filter(|it| it.location.is_memory());
    let slots: BTreeSet<_> =
        slots.filter_map(|it| Some((address(it.location)?, it.size, it.narrows))).collect();
    let mut neighbours = slots.iter().zip(slots.iter().skip(1));
    neighbours
        .any(|(a, b)| b.0 < a.0 + u64::from(a.1))
        .then_some("byte order or upper bits in a slot that is accessed in several ways")
}
