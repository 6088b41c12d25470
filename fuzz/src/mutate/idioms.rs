//! Harmless changes that do what other allocators do and ours does not.

use super::detours::{
    borrow_low_bytes, borrow_part, by_halves, exchange, park, under_aligned, wide_move,
};
use super::mutator::{Change, Found, Mutator, in_turn, inputs, is_grouped, is_inner};
use super::places::{
    can_borrow, is_movable, is_outermost, largest_size, move_sizes, parts, size_of,
};
use crate::draft::{Draft, DraftInst};
use regproof_lir::{
    Attributes, ByteOrder, Location, Machine, Move, Operand, Policy, Reg, RegKind, RegSet, Rest,
    Role, Rooted, Safepoint, Type, Value,
};

pub(super) const CHANGES: &[Change] = &[
    ("park a value in another class", |m| m.take(park)),
    ("exchange and exchange back", |m| m.take(exchange)),
    ("move by halves", |m| m.take(|m| by_halves(m, false))),
    ("move two values at once", |m| m.take(wide_move)),
    ("borrow part of a register", |m| m.take(borrow_part)),
    ("borrow the low bytes of a register", |m| m.take(borrow_low_bytes)),
    ("store a constant straight into a slot", store_constant),
    ("use a constant as an operand", constant_operand),
    ("use a zero register", |m| use_zero(m, |inst| inst.is(Attributes::ZERO))),
    ("spill to an under-aligned slot", |m| m.take(under_aligned)),
    ("under-align every slot", |m| {
        let align =
            u32::from(m.machine.slot_align().filter(|_| !m.machine.has_aligned_operands())?);
        (align < largest_size(m.machine) && m.draft.frame? > 0).then(|| m.shift_slots(align))?
    }),
    ("split an edge that is not critical", split_plain_edge),
    ("commute a tie", commute),
    ("tie in memory", tie_in_memory),
    ("remake a pure instruction", remake),
    ("drop a dead pure instruction", drop_dead),
    ("store an outgoing argument early", store_early),
    ("list a place once", list_once),
    ("drop the moves of an undefined value", leave_undefined),
    ("read an undefined value anywhere", read_undefined),
    ("read a part where it lies", read_part),
    ("zero-extend by a move", zero_extend),
    ("save and restore by moves", |m| save_by_moves(m).map(drop)),
];

impl Mutator<'_, '_> {
    /// A read of one of `values` whose place nothing else depends on.
    pub(super) fn free_read(&mut self, values: &[Value]) -> Option<Found> {
        self.operand(|_, inst, Found { at, operand, .. }| {
            let is_tied = |policy| {
                let numbers = match policy {
                    Policy::Tied(number) | Policy::TiedAny(number) => [number; 2],
                    Policy::TiedEither(a, b) => [a.into(), b.into()],
                    _ => return false,
                };
                numbers.iter().any(|&number| inputs(inst).get(usize::from(number)) == Some(&at))
            };
            operand.value().is_some_and(|value| values.contains(&value))
                && !operand.role().is_output()
                && operand.role() != Role::Recovered
                && !matches!(operand.policy(), Policy::Out(_) | Policy::Unread)
                && !inst.is(Attributes::PURE)
                && !inst.is(Attributes::RETURNS_TWICE)
                && !is_grouped(inst, at)
                && !inst.operands().any(|other| is_tied(other.policy()))
        })
    }

    pub(super) fn relocate(&mut self, found: Found, policy: Policy, location: Location) {
        self.inst(found.site).operands[found.at] = (found.operand.with(policy), location);
    }

    /// Reads the bytes of the input `whole` from `offset` on, as a `ty` in `location`.
    pub(super) fn read_as(&mut self, whole: Found, ty: Type, offset: u16, location: Location) {
        let part = self.draft.value(ty);
        let whole_value = whole.operand.value().map(|it| Operand::input(it).with(Policy::Unread));
        let output = Operand::output(part).with(Policy::Part(offset));
        let extract = DraftInst::new("extract", [output].into_iter().chain(whole_value));
        self.interpose(whole.site, vec![extract, reader(part, location)]);
    }

    /// Copies `reg`, where `read` is, to itself at `size`, and reads all of it as the value with
    /// zeros above. Then restores it.
    pub(super) fn read_extended(&mut self, read: Found, reg: Reg, size: u16) -> Option<()> {
        let ty = self.machine.class_type(self.machine.reg_class(reg));
        let (narrow, zero, wide) =
            (read.operand.value()?, self.draft.value(ty), self.draft.value(ty));
        let mut moves = self.borrowing(reg, [Move::new(reg, reg).sized(size)]);
        let restore = moves.pop()?;
        let operands = vec![(Operand::output(zero), Location::Constant(zero))];
        let attributes = Attributes::ZERO;
        let constant = DraftInst {
            constant: true,
            attributes,
            operands,
            moves,
            ..DraftInst::new("const", [])
        };
        let [zero, narrow] = [zero, narrow].map(|it| Operand::input(it).with(Policy::Unread));
        let insert =
            DraftInst::new("zext", [Operand::output(wide).with(Policy::Insert(0)), zero, narrow]);
        self.interpose(read.site, vec![constant, insert, reader(wide, reg.into())]);
        self.inst((read.site.0, read.site.1 + 3)).moves.push(restore);
        Some(())
    }
}

fn reader(value: Value, location: Location) -> DraftInst {
    let operands = vec![(Operand::input(value).with(Policy::Any), location)];
    DraftInst { operands, ..DraftInst::new("use", []) }
}

fn store_constant(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (machine, read) = (m.machine, m.free_read(&m.outputs_of(|inst| inst.constant))?);
    let ty = m.draft.type_of(read.operand);
    let least = machine.type_size(ty);
    let is_little = machine.byte_order() == Some(ByteOrder::Little);
    let most = if is_little { machine.class_size(machine.type_class(ty)) } else { least };
    let size =
        *m.dice.pick(machine.constant_stores().iter().filter(|it| (least..=most).contains(it)))?;
    let (constant, slot) = (Location::Constant(read.operand.value()?), m.new_slot());
    m.inst(read.site).moves.push(vec![Move::new(constant, slot).sized(size)]);
    m.relocate(read, Policy::Any, slot);
    Some(())
}

fn constant_operand(m: &mut Mutator<'_, '_>) -> Option<()> {
    m.machine.has_constant_operands().then_some(())?;
    let read = m.free_read(&m.outputs_of(|inst| inst.constant))?;
    let constant = Location::Constant(read.operand.value()?);
    read.operand.role().is_input().then(|| m.relocate(read, Policy::Any, constant))
}

/// Reads a `wanted` constant from a zero register, or from a slot that is filled from one.
pub(super) fn use_zero(m: &mut Mutator<'_, '_>, wanted: fn(&DraftInst) -> bool) -> Option<()> {
    let (machine, read) = (m.machine, m.free_read(&m.outputs_of(wanted))?);
    let ty = m.draft.type_of(read.operand);
    let class = machine.type_class(ty);
    let zero = machine.zero_regs().iter().find(|&reg| machine.reg_class(reg) == class)?;
    let has_both =
        |regs: RegSet| regs.contains(zero) && (machine.allocatable(class) - regs).is_empty();
    let set = machine.sets().find(|&set| has_both(machine.set_regs(set)));
    // Zeros need not be the extension of a narrow zero.
    let is_whole = machine.ignores_upper_bits() || machine.type_size(ty) == size_of(machine, zero);
    if let Some(set) = set.filter(|_| is_whole && read.operand.role().is_input()) {
        m.relocate(read, Policy::Subset(set), zero.into());
    } else {
        let slot = m.new_slot();
        m.inst(read.site).moves.push(vec![Move::new(zero, slot)]);
        m.relocate(read, Policy::Any, slot);
    }
    Some(())
}

fn split_plain_edge(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (critical, reg) = (m.draft.critical_edges(), m.lone_reg()?);
    let edges = m.draft.blocks.iter_mut().enumerate().flat_map(|(from, block)| {
        block.edges.iter_mut().enumerate().map(move |(number, edge)| ((from, number), edge))
    });
    let (_, edge) =
        m.dice.pick(edges.filter(|(at, edge)| !edge.unsplittable && !critical.contains(at)))?;
    edge.moves.push(vec![Move::new(reg, reg)]);
    Some(())
}

/// Whether moves before and after an instruction can stand in for the place of its tied output.
fn can_retie(draft: &Draft, inst: &DraftInst, found: Found) -> bool {
    found.operand.role() == Role::Output
        && is_inner(draft, found.site)
        && inst.safepoint == Safepoint::No
        && !inst.is(Attributes::PURE)
        && !inst.is(Attributes::RETURNS_TWICE)
        && !is_grouped(inst, found.at)
}

/// Has the output overwrite the other input, which is saved before and restored after.
fn commute(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let output = m.operand(|draft, inst, it| {
        matches!(it.operand.policy(), Policy::TiedEither(..)) && can_retie(draft, inst, it)
    })?;
    let (Policy::TiedEither(a, b), Location::Reg(old)) = (output.operand.policy(), output.location)
    else {
        return None;
    };
    let size = machine.type_size(m.draft.type_of(output.operand));
    let inst = m.inst(output.site);
    let places = [a, b].map(|number| inst.operands[inputs(inst)[usize::from(number)]].1);
    let new = places.into_iter().find(|&place| place != output.location)?.reg()?;
    let lasting = inst.operands.iter().filter(|(operand, _)| operand.role() != Role::Input);
    let taken =
        lasting.filter_map(|(_, at)| at.reg()).collect::<RegSet>() | inst.clobbered(machine);
    if machine.overlaps(new).intersects(taken)
        || machine.rest(machine.reg_class(old), size) == Rest::Kept
        || !(can_borrow(machine, old) && can_borrow(machine, new))
    {
        return None;
    }
    let slot = m.new_slot();
    m.inst(output.site).moves.push(vec![Move::new(new, slot)]);
    m.relocate(output, output.operand.policy(), new.into());
    m.moves_after(output.site).splice(..0, in_turn([Move::new(new, old), Move::new(slot, new)]));
    Some(())
}

fn tie_in_memory(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let output = m.operand(|draft, inst, it| {
        matches!(it.operand.policy(), Policy::Tied(_) | Policy::TiedAny(_))
            && it.location.reg().is_some_and(|reg| is_movable(machine, reg))
            && can_retie(draft, inst, it)
            && inst.operands().all(|operand| operand.role() != Role::Recovered)
    })?;
    let (Policy::Tied(number) | Policy::TiedAny(number)) = output.operand.policy() else {
        return None;
    };
    let (reg, inst) = (output.location.reg()?, m.inst(output.site));
    let at = inputs(inst)[usize::from(number)];
    let input = Found { at, operand: inst.operands[at].0, ..output };
    let is_free = !is_grouped(inst, at);
    let [size, read] = [output, input].map(|it| machine.type_size(m.draft.type_of(it.operand)));
    (is_free && size == read && move_sizes(machine, reg).contains(&size)).then_some(())?;
    let slot = m.new_slot();
    m.inst(output.site).moves.push(vec![Move::new(reg, slot).sized(size)]);
    m.relocate(input, Policy::Any, slot);
    m.relocate(output, Policy::TiedAny(number), slot);
    m.moves_after(output.site).insert(0, vec![Move::new(slot, reg).sized(size)]);
    Some(())
}

/// The output of a `pure` instruction that runs, and could be made again.
pub(super) fn remakable(m: &mut Mutator<'_, '_>) -> Option<Found> {
    m.operand(|_, inst, it| {
        inst.is(Attributes::PURE)
            && it.operand.role().is_output()
            && it.location != Location::None
            && inst.outputs().count() == 1
    })
}

/// The source for a move that runs the instruction of `output` with its inputs where they are now.
pub(super) fn remake_of(m: &mut Mutator<'_, '_>, output: Found) -> Option<Location> {
    let (value, inst) = (output.operand.value()?, m.inst(output.site));
    let places = inputs(inst).into_iter().map(|at| inst.operands[at].1).collect();
    m.draft.remakes.push((value, places));
    Some(Location::Remade(m.draft.remakes.len() as u32 - 1))
}

pub(super) fn drop_inst(inst: &mut DraftInst) {
    inst.operands.iter_mut().for_each(|(_, location)| *location = Location::None);
}

/// Drops the instruction, and runs it as the first move after.
fn remake(m: &mut Mutator<'_, '_>) -> Option<()> {
    let output = remakable(m)?;
    let source = remake_of(m, output)?;
    drop_inst(m.inst(output.site));
    m.moves_after(output.site).insert(0, vec![Move::new(source, output.location)]);
    Some(())
}

fn drop_dead(m: &mut Mutator<'_, '_>) -> Option<()> {
    let mut is_used = vec![false; m.draft.types.len()];
    let passed = m.draft.blocks.iter().flat_map(|block| &block.edges).flat_map(|it| &it.passed);
    let named = passed.chain(m.draft.labels.iter().map(|(_, value)| value)).copied();
    named
        .chain(m.draft.insts().flat_map(DraftInst::reads))
        .for_each(|it| is_used[it.index()] = true);
    let is_dead = |inst: &DraftInst| inst.outputs().all(|value| !is_used[value.index()]);
    let runs = |inst: &DraftInst| inst.operands.iter().any(|&(_, at)| at != Location::None);
    m.inst_where(|inst| inst.is(Attributes::PURE) && is_dead(inst) && runs(inst)).map(drop_inst)
}

/// Has an instruction that calls nothing run between the stores and their call.
fn store_early(m: &mut Mutator<'_, '_>) -> Option<()> {
    let argument = m.operand(|_, _, it| matches!(it.location, Location::Out(_)))?;
    m.interpose(argument.site, vec![DraftInst::new("op", [])]);
    Some(())
}

/// Gives a root a second name, reads both after the safepoint, and lists only one.
fn list_once(m: &mut Mutator<'_, '_>) -> Option<()> {
    let has_roots =
        |inst: &DraftInst| !inst.roots.is_empty() && !inst.is(Attributes::RETURNS_TWICE);
    let site = m.operand(|draft, inst, it| has_roots(inst) && is_inner(draft, it.site))?.site;
    let roots = m.inst(site).roots.clone();
    let at = m.dice.below(roots.len());
    let (Rooted::Value(value), location) = (roots[at].holds, roots[at].location) else {
        return None;
    };
    let copy = m.draft.value(m.draft.types[value.index()]);
    m.draft.bases.extend(m.draft.bases.get(&value).map(|&base| (copy, base)));
    m.inst(site).roots[at].holds = Rooted::Value(m.dice.of(&[value, copy]));
    for name in [value, copy] {
        m.draft.blocks[site.0].insts.insert(site.1 + 1, reader(name, location));
    }
    let operands =
        [Operand::output(copy).with(Policy::Same(0)), Operand::input(value).with(Policy::Unread)];
    m.interpose(site, vec![DraftInst::new("copy", operands)]);
    Some(())
}

/// Makes an output undefined, and drops the copies that are made of it at once.
fn leave_undefined(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let copies = |draft: &Draft, Found { site, location, .. }| {
        let is_copy = |group: &&Vec<Move>| matches!(group[..], [only] if only.from == location);
        draft.blocks[site.0].insts[site.1 + 1].moves.iter().take_while(is_copy).count()
    };
    let output = m.operand(|draft, inst, it| {
        let ty = draft.type_of(it.operand);
        let fills =
            |reg| is_movable(machine, reg) && size_of(machine, reg) == machine.type_size(ty);
        it.operand.role() == Role::Output
            && matches!(it.operand.policy(), Policy::Reg | Policy::Fixed(_))
            && it.location.reg().is_some_and(fills)
            && machine.trace(ty).is_none()
            && !(inst.constant || inst.is(Attributes::PURE) || is_grouped(inst, it.at))
            && is_inner(draft, it.site)
            && copies(draft, it) > 0
    })?;
    let count = copies(&m.draft, output);
    m.relocate(output, Policy::Undefined, Location::None);
    m.moves_after(output.site).drain(..count);
    Some(())
}

fn read_undefined(m: &mut Mutator<'_, '_>) -> Option<()> {
    let outputs = m.draft.insts().flat_map(DraftInst::operands);
    let undefined =
        outputs.filter(|it| it.policy() == Policy::Undefined).filter_map(Operand::value);
    let (read, slot) = (m.free_read(&Vec::from_iter(undefined))?, m.new_slot());
    m.relocate(read, Policy::Any, slot);
    Some(())
}

/// An untraced input in a register that moves may name.
pub(super) fn plain_read(m: &mut Mutator<'_, '_>) -> Option<(Found, Reg, Type)> {
    let (read, reg) = m.read_in(|_| true)?;
    let ty = m.draft.type_of(read.operand);
    m.machine.trace(ty).is_none().then_some((read, reg, ty))
}

fn read_part(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (machine, (read, reg, whole)) = (m.machine, plain_read(m)?);
    machine.byte_order()?;
    let of_part = |(part, offset)| (machine.class_type(machine.reg_class(part)), offset, part);
    let is_narrow = |&ty: &Type| machine.ignores_upper_bits() && is_plain_in(machine, ty, reg);
    let narrow = machine.types().filter(is_narrow).map(|ty| (ty, 0, reg));
    let choices = parts(machine, reg).into_iter().map(of_part).chain(narrow);
    let is_inside = |&(ty, offset, _): &(Type, u16, Reg)| {
        offset + machine.type_size(ty) <= machine.type_size(whole)
    };
    let (ty, offset, part) = m.dice.pick(choices.filter(is_inside))?;
    m.read_as(read, ty, offset, part.into());
    Some(())
}

fn is_plain_in(machine: &Machine, ty: Type, reg: Reg) -> bool {
    machine.type_class(ty) == machine.reg_class(reg) && machine.trace(ty).is_none()
}

fn zero_extend(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    (machine.ignores_upper_bits() && machine.byte_order().is_some()).then_some(())?;
    let read = m.operand(|draft, _, it| {
        let ty = draft.type_of(it.operand);
        let (class, size) = (machine.type_class(ty), machine.type_size(ty));
        it.operand.role().is_input()
            && it
                .location
                .reg()
                .is_some_and(|reg| can_borrow(machine, reg) && is_plain_in(machine, ty, reg))
            && it.location.reg().is_some_and(|reg| machine.rest_units(reg).is_empty())
            && machine.widths(class).contains(&size)
            && machine.rest(class, size) == Rest::Zeroed
    })?;
    m.read_extended(read, read.location.reg()?, machine.type_size(m.draft.type_of(read.operand)))
}

pub(super) fn returns(draft: &mut Draft) -> impl Iterator<Item = &mut DraftInst> {
    let exits = draft.blocks.iter_mut().filter(|block| block.edges.is_empty());
    exits.filter_map(|block| block.insts.last_mut()).filter(|inst| !inst.is(Attributes::NO_RETURN))
}

/// Takes over from the prologue all the `saved` registers that no argument and no return has.
/// Returns how many: each return ends its moves with that many restores.
pub(super) fn save_by_moves(m: &mut Mutator<'_, '_>) -> Option<usize> {
    let machine = m.machine;
    let entries: Vec<usize> =
        (0..m.draft.blocks.len()).filter(|&it| m.draft.is_entry(it)).collect();
    let in_operands = |inst: &DraftInst| -> RegSet {
        inst.operands.iter().filter_map(|(_, at)| at.reg()).collect()
    };
    let mut taken = RegSet::EMPTY;
    entries.iter().for_each(|&entry| taken |= in_operands(m.inst((entry, 0))));
    for inst in returns(&mut m.draft) {
        let listed =
            inst.roots.iter().map(|root| root.location).chain(inst.labels.iter().map(|it| it.1));
        taken |= in_operands(inst)
            | inst.clobbered(machine)
            | listed.filter_map(Location::reg).collect();
    }
    let mut left = m.draft.prologue.saved.unwrap_or(machine.regs_of_kind(RegKind::Saved));
    let (candidates, mut count) = (left - machine.overlaps_of(taken), 0);
    for reg in candidates.iter() {
        if left.contains(reg) && can_borrow(machine, reg) && is_outermost(machine, reg) {
            let slot = m.new_slot();
            entries
                .iter()
                .for_each(|&entry| m.inst((entry, 0)).moves.insert(0, vec![Move::new(reg, slot)]));
            returns(&mut m.draft).for_each(|inst| inst.moves.push(vec![Move::new(slot, reg)]));
            (left, count) = (left - machine.overlaps(reg), count + 1);
        }
    }
    (count > 0).then(|| m.draft.prologue.saved = Some(left)).map(|()| count)
}
