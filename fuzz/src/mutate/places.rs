//! What the changes need to know of a machine's registers and slots.

use crate::detect::is_usable;
use regproof_lir::{Location, Machine, Reg, RegKind, RegSet, Rest};

/// Whether a move may name `reg`.
pub fn is_movable(machine: &Machine, reg: Reg) -> bool {
    machine.reg_kind(reg) != RegKind::Reserved && is_usable(machine, machine.reg_class(reg))
}

pub fn movable(machine: &Machine) -> impl Iterator<Item = Reg> {
    machine.regs().filter(|&reg| is_movable(machine, reg))
}

pub fn size_of(machine: &Machine, reg: Reg) -> u16 {
    machine.class_size(machine.reg_class(reg))
}

/// The sizes that a load or a store of `reg` may have.
pub fn move_sizes(machine: &Machine, reg: Reg) -> Vec<u16> {
    [machine.widths(machine.reg_class(reg)), &[size_of(machine, reg)]].concat()
}

/// Whether a move of all of `reg` changes no other bytes, so that it can be saved and restored.
pub fn can_borrow(machine: &Machine, reg: Reg) -> bool {
    let keeps = machine.has_ordered_parts()
        && machine.rest(machine.reg_class(reg), size_of(machine, reg)) == Rest::Kept;
    is_movable(machine, reg) && (keeps || machine.rest_units(reg).is_empty())
}

/// The parts of `reg` whose bytes are known, each with its first byte.
pub fn parts(machine: &Machine, reg: Reg) -> Vec<(Reg, u16)> {
    let (parts, mut end) = (machine.parts(reg).iter().filter(|_| machine.has_ordered_parts()), 0);
    let place = |&part: &Reg| {
        end += size_of(machine, part);
        (part, end - size_of(machine, part))
    };
    parts.map(place).filter(|&(part, _)| is_movable(machine, part)).collect()
}

/// The two halves of `reg`, if it can be moved as those.
pub fn halves(machine: &Machine, reg: Reg) -> Option<[Reg; 2]> {
    let [(low, _), (high, _)] = parts(machine, reg)[..] else { return None };
    let is_half =
        |half| can_borrow(machine, half) && 2 * size_of(machine, half) == size_of(machine, reg);
    (is_half(low) && is_half(high)).then_some([low, high])
}

/// Whether `reg` has all the bytes of every register that overlaps it.
pub fn is_outermost(machine: &Machine, reg: Reg) -> bool {
    let own: RegSet = machine.units(reg).collect();
    machine.overlaps(reg).iter().all(|other| machine.units(other).all(|unit| own.contains(unit)))
}

/// No slot or move is larger, so a slot at a multiple of this is aligned.
pub fn largest_size(machine: &Machine) -> u32 {
    let sizes = machine.classes().map(|class| machine.class_size(class));
    sizes.chain(machine.stack_moves().iter().copied()).max().unwrap_or(1).max(1).into()
}

/// Whether writing one may change the other, or the same bytes, whatever the sizes.
pub fn may_overlap(machine: &Machine, a: Location, b: Location) -> bool {
    match (a, b) {
        (Location::Reg(a), Location::Reg(b)) => machine.overlaps(a).intersects(machine.overlaps(b)),
        (Location::Slot(a), Location::Slot(b)) => a.abs_diff(b) < largest_size(machine),
        (Location::Arg(_), Location::Arg(_)) | (Location::Out(_), Location::Out(_)) => true,
        _ => false,
    }
}

/// The slot that starts `bytes` after `slot`.
pub fn beyond(slot: Location, bytes: u16) -> Location {
    match slot {
        Location::Slot(offset) => Location::Slot(offset + u32::from(bytes)),
        _ => slot,
    }
}
