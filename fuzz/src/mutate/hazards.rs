//! Risky changes that go wrong only where a machine's bytes, or what version 2 adds to a function,
//! are taken into account.

use super::detours::{borrow_low_bytes, borrow_part, by_halves, exchange, park, wide_move};
use super::idioms::{
    drop_inst, plain_read, remakable, remake_of, returns, save_by_moves, use_zero,
};
use super::mutator::{Change, Found, Mutator, in_turn, is_grouped, is_inner};
use super::places::{beyond, is_movable, movable, move_sizes, size_of};
use crate::detect::usable_types;
use crate::draft::DraftInst;
use regproof_lir::{
    Attributes, ByteOrder, Clobber, Location, MachineBuilder, Move, Policy, RegKind, RegSet, Role,
    Root, Rooted, Value,
};

pub(super) const CHANGES: &[Change] = &[
    ("swap the halves", |m| m.take(|m| by_halves(m, true))),
    ("spoil a move by halves", |m| m.spoil(|m| by_halves(m, false))),
    ("spoil a value's parking", |m| m.spoil(park)),
    ("spoil an exchange", |m| m.spoil(exchange)),
    ("spoil a move of two values", |m| m.spoil(wide_move)),
    ("spoil a borrowed part", |m| m.spoil(borrow_part)),
    ("spoil borrowed low bytes", |m| m.spoil(borrow_low_bytes)),
    ("reload at another size or offset", reload),
    ("cross classes at any size", cross),
    ("borrow a register that overlaps", borrow_overlapping),
    ("read a part from elsewhere", read_part),
    ("take the upper bytes for zeros", |m| {
        let (read, reg, _) = plain_read(m)?;
        let size = m.dice.pick(move_sizes(m.machine, reg))?;
        m.read_extended(read, reg, size)
    }),
    ("shift a part or an insertion", shift_part),
    ("change the byte order", |m| {
        let orders = [None, Some(ByteOrder::Big), Some(ByteOrder::Little)];
        let order = m.dice.pick(orders.into_iter().filter(|&it| it != m.machine.byte_order()))?;
        m.change_machine(|builder| builder.byte_order(order))
    }),
    ("let the upper bits matter", |m| {
        m.machine
            .ignores_upper_bits()
            .then(|| m.change_machine(|it| it.ignore_upper_bits(false)))?
    }),
    ("misalign the slots", |m| {
        let distance = 1 << m.dice.below(4);
        m.shift_slots(distance)
    }),
    ("remake where a value is read", remake_at_read),
    ("change a remake's input", change_remake_input),
    ("remake into another place", remake_elsewhere),
    ("drop a pure instruction", |m| m.inst_where(|it| it.is(Attributes::PURE)).map(drop_inst)),
    ("make a constant where it is read", constant_at_read),
    ("add a clobber to a constant", |m| {
        let reg = m.dice.pick(m.machine.regs())?;
        m.inst_where(|inst| inst.constant).map(|inst| inst.clobbers.push(Clobber::Reg(reg)))
    }),
    ("store or use any constant", any_constant),
    ("read any constant from a zero register", |m| use_zero(m, |inst| inst.constant)),
    ("define an undefined value", define_undefined),
    ("spill an immovable value", spill_immovable),
    ("break a group", break_group),
    ("break a tie", break_tie),
    ("drop a base", |m| derived_root(m).map(|root| root.base = Location::None)),
    ("give another base", other_base),
    ("drop the root of a base", drop_base_root),
    ("derive a pointer", derive),
    ("move on an unsplittable edge", move_on_unsplittable),
    ("move before a given output", move_before_given),
    ("make an output given", make_given),
    ("reuse a slot after a return twice", reuse_slot),
    ("make an instruction return twice", |m| {
        let inst = m.inst_where(|inst| !inst.constant && inst.attributes.is_empty())?;
        inst.attributes = Attributes::RETURNS_TWICE;
        Some(())
    }),
    ("drop an attribute", |m| {
        let (_, attribute) = m.dice.of(Attributes::NAMED);
        let inst = m.inst_where(|inst| inst.is(attribute))?;
        inst.attributes = inst.attributes.without(attribute);
        Some(())
    }),
    ("store an outgoing argument before a call", store_before_call),
    ("restore crosswise", restore_crosswise),
    ("drop a restore", |m| {
        let (inst, first) = restores(m)?;
        inst.moves.drain(first..=first);
        Some(())
    }),
    ("leave a register out of the prologue", |m| {
        let saved = m.draft.prologue.saved.unwrap_or(m.machine.regs_of_kind(RegKind::Saved));
        m.draft.prologue.saved = Some(saved - RegSet::of(m.dice.reg(saved)?));
        Some(())
    }),
];

impl Mutator<'_, '_> {
    fn change_machine(&mut self, change: impl FnOnce(&mut MachineBuilder)) -> Option<()> {
        let mut builder = MachineBuilder::from(self.machine.clone());
        change(&mut builder);
        self.other_machine = Some(builder.finish());
        Some(())
    }

    /// An input that reads one of `values`, and has a place.
    fn read_of(&mut self, values: &[Value]) -> Option<Found> {
        self.operand(|_, _, it| {
            it.operand.role().is_input()
                && it.location != Location::None
                && it.operand.value().is_some_and(|value| values.contains(&value))
        })
    }
}

fn reload(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let (read, reg) = m.read_in(|reg| move_sizes(machine, reg).len() > 1)?;
    let [stored, loaded] = [(); 2].map(|()| m.dice.of(&move_sizes(machine, reg)));
    // Under one byte order or the other, the low bytes of the two accesses coincide.
    let (slot, skew) = (m.new_slot(), m.dice.of(&[0, stored.abs_diff(loaded)]));
    let (to, from) =
        if stored < loaded { (beyond(slot, skew), slot) } else { (slot, beyond(slot, skew)) };
    let moves = [Move::new(reg, to).sized(stored), Move::new(from, reg).sized(loaded)];
    m.inst(read.site).moves.extend(in_turn(moves));
    Some(())
}

fn cross(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let (a, b, _) = m.dice.pick(machine.cross_moves())?;
    let (read, reg) = m.read_in(|reg| [a, b].contains(&machine.reg_class(reg)))?;
    let other = m.dice.reg(machine.allocatable(if machine.reg_class(reg) == a { b } else { a }))?;
    let sizes: Vec<u16> =
        machine.cross_moves().filter(|it| (it.0, it.1) == (a, b)).map(|it| it.2).collect();
    let moves =
        [Move::new(reg, other), Move::new(other, reg)].map(|it| it.sized(m.dice.of(&sizes)));
    let groups = m.borrowing(other, moves);
    m.inst(read.site).moves.extend(groups);
    Some(())
}

/// That is harmless only if the write keeps its rest, or nothing needs it.
fn borrow_overlapping(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let (read, reg) = m.read_in(|reg| machine.overlapping().contains(reg))?;
    let other = m.dice.pick(machine.overlaps(reg).iter().filter(|&it| is_movable(machine, it)))?;
    let groups = m.borrowing(other, []);
    m.inst(read.site).moves.extend(groups);
    Some(())
}

fn read_part(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (machine, (read, reg, whole)) = (m.machine, plain_read(m)?);
    let fits =
        |&ty: &_| machine.trace(ty).is_none() && machine.type_size(ty) < machine.type_size(whole);
    let ty = m.dice.pick(usable_types(machine).into_iter().filter(fits))?;
    let size = machine.type_size(ty);
    let offset = size * m.dice.below((machine.type_size(whole) / size).into()) as u16;
    let near = m.dice.reg(machine.overlaps(reg) & machine.allocatable(machine.type_class(ty)));
    let location = near.filter(|_| m.dice.one_in(2)).map_or_else(
        || {
            let slot = m.new_slot();
            m.inst(read.site).moves.push(vec![Move::new(reg, slot)]);
            beyond(slot, m.dice.of(&[offset, size_of(machine, reg) - size - offset]))
        },
        Location::Reg,
    );
    m.read_as(read, ty, offset, location);
    Some(())
}

fn shift_part(m: &mut Mutator<'_, '_>) -> Option<()> {
    let found =
        m.operand(|_, _, it| matches!(it.operand.policy(), Policy::Part(_) | Policy::Insert(_)))?;
    let bit = 1 << m.dice.below(4);
    let policy = match found.operand.policy() {
        Policy::Part(offset) => Policy::Part(offset ^ bit),
        Policy::Insert(offset) => Policy::Insert(offset ^ bit),
        _ => return None,
    };
    m.relocate(found, policy, Location::None);
    Some(())
}

/// The inputs may have left their places by then, and the clobbers may hit what is live.
fn remake_at_read(m: &mut Mutator<'_, '_>) -> Option<()> {
    let output = remakable(m)?;
    let read = m.read_of(&[output.operand.value()?])?;
    let source = remake_of(m, output)?;
    m.inst(read.site).moves.push(vec![Move::new(source, read.location)]);
    Some(())
}

fn change_remake_input(m: &mut Mutator<'_, '_>) -> Option<()> {
    let output = remakable(m)?;
    let &(_, old) = m.inst(output.site).operands.iter().find(|it| it.0.role().is_input())?;
    let (new, source) = (m.other_location(old)?, remake_of(m, output)?);
    let (_, inputs) = m.draft.remakes.last_mut()?;
    if inputs.len() > 1 && m.dice.one_in(2) {
        inputs.swap(0, 1);
    } else {
        inputs[0] = new;
    }
    drop_inst(m.inst(output.site));
    m.moves_after(output.site).insert(0, vec![Move::new(source, output.location)]);
    Some(())
}

fn remake_elsewhere(m: &mut Mutator<'_, '_>) -> Option<()> {
    let output = remakable(m)?;
    let (to, source) = (m.other_location(output.location)?, remake_of(m, output)?);
    let moves =
        if m.dice.one_in(2) { &mut m.inst(output.site).moves } else { m.moves_after(output.site) };
    moves.push(vec![Move::new(source, to)]);
    Some(())
}

fn constant_at_read(m: &mut Mutator<'_, '_>) -> Option<()> {
    let read = m.read_of(&m.outputs_of(|inst| inst.constant && !inst.clobbers.is_empty()))?;
    let step = Move::new(Location::Constant(read.operand.value()?), read.location.reg()?);
    m.inst(read.site).moves.push(vec![step]);
    Some(())
}

fn any_constant(m: &mut Mutator<'_, '_>) -> Option<()> {
    let constants = m.outputs_of(|inst| inst.constant);
    let read = m.free_read(&constants)?;
    let value = if m.dice.one_in(2) { read.operand.value()? } else { m.dice.of(&constants) };
    let mut location = Location::Constant(value);
    if let Some(&size) = m.dice.pick(m.machine.constant_stores()) {
        let slot = m.new_slot();
        m.inst(read.site).moves.push(vec![Move::new(location, slot).sized(size)]);
        let skew = size.saturating_sub(m.machine.type_size(m.draft.type_of(read.operand)));
        location = beyond(slot, m.dice.of(&[0, skew]));
    }
    m.relocate(read, Policy::Any, location);
    Some(())
}

fn define_undefined(m: &mut Mutator<'_, '_>) -> Option<()> {
    let output = m.operand(|_, _, it| it.operand.policy() == Policy::Undefined)?;
    let slot = m.new_slot();
    m.relocate(output, Policy::Any, slot);
    Some(())
}

fn spill_immovable(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let is_immovable = |reg| !machine.is_movable(machine.reg_class(reg));
    let found = m.operand(|_, _, it| it.location.reg().is_some_and(is_immovable))?;
    let groups = m.borrowing(found.location.reg()?, []);
    m.inst(found.site).moves.extend(groups);
    Some(())
}

/// Copies the value along, so that little but the group is wrong.
fn break_group(m: &mut Mutator<'_, '_>) -> Option<()> {
    let member = m.operand(|_, inst, it| is_grouped(inst, it.at))?;
    displace(m, member)
}

fn break_tie(m: &mut Mutator<'_, '_>) -> Option<()> {
    let is_tied = |policy| matches!(policy, Policy::TiedEither(..) | Policy::TiedAny(_));
    let output = m.operand(|_, _, it| is_tied(it.operand.policy()))?;
    displace(m, output)
}

/// Puts an operand in another place, with a move from or to the old one.
fn displace(m: &mut Mutator<'_, '_>, found: Found) -> Option<()> {
    let (old, new) = (found.location, m.other_location(found.location)?);
    m.relocate(found, found.operand.policy(), new);
    if found.operand.role().is_input() {
        m.inst(found.site).moves.push(vec![Move::new(old, new)]);
    } else if is_inner(&m.draft, found.site) {
        m.moves_after(found.site).insert(0, vec![Move::new(new, old)]);
    }
    Some(())
}

fn has_base(root: &Root) -> bool {
    root.base != Location::None
}

fn derived_root<'m>(m: &'m mut Mutator<'_, '_>) -> Option<&'m mut Root> {
    m.dice.pick(m.draft.insts_mut().flat_map(|inst| &mut inst.roots).filter(|it| has_base(it)))
}

/// A safepoint's roots, and the positions among them of a derived pointer and of any root.
fn derived_among<'m>(m: &'m mut Mutator<'_, '_>) -> Option<(&'m mut Vec<Root>, usize, usize)> {
    let all = m.draft.insts_mut().map(|inst| &mut inst.roots);
    let roots = m.dice.pick(all.filter(|roots| roots.iter().any(has_base)))?;
    let derived = m.dice.pick((0..roots.len()).filter(|&at| has_base(&roots[at])))?;
    let other = m.dice.below(roots.len());
    Some((roots, derived, other))
}

fn other_base(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (roots, derived, other) = derived_among(m)?;
    (roots[derived].base != roots[other].location)
        .then(|| roots[derived].base = roots[other].location)
}

fn drop_base_root(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (roots, derived, _) = derived_among(m)?;
    let base = roots[derived].base;
    roots.retain(|root| root.location != base);
    Some(())
}

/// Takes one root of a safepoint for the base of another, wherever both are listed.
fn derive(m: &mut Mutator<'_, '_>) -> Option<()> {
    let bases = m.draft.bases.clone();
    let neighbours = m.draft.insts_mut().flat_map(|inst| inst.roots.windows(2));
    // A base must be defined first, as the value with the lower number mostly is, and have no base itself.
    let pairs = neighbours.filter_map(|pair| match (pair[0].holds, pair[1].holds) {
        (Rooted::Value(a), Rooted::Value(b)) if a != b => Some((a.max(b), a.min(b))),
        _ => None,
    });
    let (value, base) = m.dice.pick(pairs.filter(|(value, base)| {
        !bases.contains_key(base) && !bases.values().any(|other| other == value)
    }))?;
    m.draft.bases.insert(value, base);
    for inst in m.draft.insts_mut() {
        let place =
            inst.roots.iter().find(|it| it.holds == Rooted::Value(base)).map(|it| it.location);
        let derived = inst.roots.iter_mut().filter(|it| it.holds == Rooted::Value(value));
        derived.for_each(|root| root.base = place.unwrap_or_default());
    }
    Some(())
}

fn move_on_unsplittable(m: &mut Mutator<'_, '_>) -> Option<()> {
    let reg = m.dice.pick(movable(m.machine))?;
    let edge =
        m.dice.pick(m.draft.edges_mut().filter(|it| it.unsplittable || !it.moves.is_empty()))?;
    if std::mem::replace(&mut edge.unsplittable, true) {
        edge.moves.push(vec![Move::new(reg, reg)]);
    }
    Some(())
}

fn move_before_given(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let firsts = m.draft.blocks.iter().enumerate().flat_map(|(number, block)| {
        block.insts[0].operands().filter_map(move |operand| match operand.policy() {
            Policy::Given(reg) => Some((number, reg)),
            _ => None,
        })
    });
    let (block, given) = m.dice.pick(firsts)?;
    let (reg, other) = (m.dice.reg(machine.overlaps(given))?, m.other_location(given.into())?);
    let step = m.dice.of(&[Move::new(other, reg), Move::new(other, reg), Move::new(reg, other)]);
    let moves = &mut m.draft.blocks[block].insts[0].moves;
    moves.insert(m.dice.below(moves.len() + 1), vec![step]);
    Some(())
}

fn make_given(m: &mut Mutator<'_, '_>) -> Option<()> {
    let output = m.operand(|_, inst, it| {
        it.site.1 == 0 && it.operand.role() == Role::Output && !inst.constant
    })?;
    m.relocate(output, Policy::Given(output.location.reg()?), output.location);
    m.draft
        .edges_mut()
        .filter(|edge| edge.to == output.site.0)
        .for_each(|it| it.unsplittable = true);
    Some(())
}

/// Borrows a slot for the length of an instruction. Only a second return or the collector can tell.
fn reuse_slot(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    m.inst_where(|inst| inst.is(Attributes::RETURNS_TWICE))?;
    let stores = m.draft.points_mut().flatten().flatten().map(|step| *step);
    let store = m
        .dice
        .pick(stores.filter(|it| matches!(it.to, Location::Slot(_)) && it.from.reg().is_some()))?;
    let reg = store.from.reg().filter(|&reg| is_movable(machine, reg))?;
    let is_call = |inst: &DraftInst| !inst.clobbers.is_empty() && inst.attributes.is_empty();
    let site = m.operand(|draft, inst, it| is_call(inst) && is_inner(draft, it.site))?.site;
    let (slot, copy) = (store.to, m.new_slot());
    let mut between = |from, to| {
        let moves = [Move::new(from, reg), Move::new(reg, to)];
        m.borrowing(reg, moves.map(|step| store.size.map_or(step, |size| step.sized(size))))
    };
    let (save, restore) = (between(slot, copy), between(copy, slot));
    m.inst(site).moves.extend(save.into_iter().chain([vec![store]]));
    m.moves_after(site).splice(..0, restore);
    Some(())
}

fn store_before_call(m: &mut Mutator<'_, '_>) -> Option<()> {
    let argument = m.operand(|_, _, it| matches!(it.location, Location::Out(_)))?;
    m.interpose(argument.site, vec![DraftInst::new("op", [])]);
    m.inst(argument.site).attributes = Attributes::NONE;
    Some(())
}

/// Has the allocation restore registers itself. Gives a return, and the first of its restores.
fn restores<'m>(m: &'m mut Mutator<'_, '_>) -> Option<(&'m mut DraftInst, usize)> {
    returns(&mut m.draft).next()?;
    let count = save_by_moves(m)?;
    let inst = m.dice.pick(returns(&mut m.draft))?;
    let first = inst.moves.len() - count;
    Some((inst, first))
}

fn restore_crosswise(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (inst, first) = restores(m)?;
    match &mut inst.moves[first..] {
        [a, b, ..] => std::mem::swap(&mut a[0].from, &mut b[0].from),
        // With one restore there is nothing to cross, so it comes from another slot.
        [only] => only[0].from = Location::Slot(0),
        [] => {}
    }
    Some(())
}
