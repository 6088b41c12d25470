//! Sequences of moves that leave every register as it was, in the manner of other allocators.
//!
//! Each goes just before a read of the register that it disturbs. As it stands it is a harmless
//! change, and with one of its moves spoiled it is a risky one.

use super::mutator::{Mutator, Site, in_turn};
use super::places::{beyond, can_borrow, halves, movable, move_sizes, parts, size_of};
use crate::draft::Groups;
use regproof_lir::{ByteOrder, Location, Move, Reg, Rest};

/// An instruction, and the moves to run last before it.
pub type Detour = (Site, Groups);

impl Mutator<'_, '_> {
    pub fn take(&mut self, detour: fn(&mut Self) -> Option<Detour>) -> Option<()> {
        let (site, groups) = detour(self)?;
        self.inst(site).moves.extend(groups);
        Some(())
    }

    /// Takes `detour` with one move dropped, resized or misdirected.
    pub fn spoil(&mut self, detour: fn(&mut Self) -> Option<Detour>) -> Option<()> {
        let (site, mut groups) = detour(self)?;
        let [at, other] = [(); 2].map(|()| self.dice.below(groups.len()));
        let other = groups[other][0];
        let step = &mut groups[at][0];
        match self.dice.below(4) {
            0 => drop(groups.remove(at)),
            1 => {
                let reg = step.to.reg().or(step.from.reg())?;
                step.size = self.dice.pick(move_sizes(self.machine, reg));
            }
            2 => step.from = self.dice.of(&[other.from, other.to]),
            _ => step.to = self.other_location(step.to)?,
        }
        self.inst(site).moves.extend(groups);
        Some(())
    }

    /// A `wanted` register that can be borrowed, and has no byte of `busy`.
    fn spare(&mut self, busy: Reg, wanted: impl Fn(Reg) -> bool) -> Option<Reg> {
        let machine = self.machine;
        let fits = |&reg: &Reg| can_borrow(machine, reg) && !machine.overlaps(busy).contains(reg);
        self.dice.pick(movable(machine).filter(fits).filter(|&reg| wanted(reg)))
    }

    /// A move that fills `reg` with junk.
    fn overwrite(&mut self, reg: Reg) -> Move {
        Move::new(self.new_slot(), reg)
    }

    /// `moves`, after a save of `reg` and before its restore.
    pub fn borrowing(&mut self, reg: Reg, moves: impl IntoIterator<Item = Move>) -> Groups {
        let slot = self.new_slot();
        in_turn([Move::new(reg, slot)].into_iter().chain(moves).chain([Move::new(slot, reg)]))
    }
}

pub fn park(m: &mut Mutator<'_, '_>) -> Option<Detour> {
    let machine = m.machine;
    let carries = |reg, other| {
        let (a, b) = (machine.reg_class(reg), machine.reg_class(other));
        machine.cross_moves().any(|it| it == (a.min(b), a.max(b), size_of(machine, reg)))
    };
    machine.cross_moves().next()?;
    let (read, reg) = m.read_in(|reg| can_borrow(machine, reg))?;
    let (other, size) = (m.spare(reg, |other| carries(reg, other))?, size_of(machine, reg));
    let moves =
        [Move::new(reg, other).sized(size), m.overwrite(reg), Move::new(other, reg).sized(size)];
    Some((read.site, m.borrowing(other, moves)))
}

pub fn exchange(m: &mut Mutator<'_, '_>) -> Option<Detour> {
    let machine = m.machine;
    let class = |reg| machine.reg_class(reg);
    let (read, a) =
        m.read_in(|reg| can_borrow(machine, reg) && machine.can_exchange(class(reg)))?;
    let b = m.spare(a, |reg| class(reg) == class(a))?;
    let back = m.dice.of(&[Move::exchange(b, a), [Move::new(a, b), Move::new(b, a)]]);
    Some((read.site, vec![Move::exchange(a, b).into(), back.into()]))
}

/// Copies a register as its halves, and back as a whole.
pub fn by_halves(m: &mut Mutator<'_, '_>, is_crosswise: bool) -> Option<Detour> {
    let machine = m.machine;
    let (read, reg) =
        m.read_in(|reg| can_borrow(machine, reg) && halves(machine, reg).is_some())?;
    let [low, high] = halves(machine, reg)?;
    let swapped = |[a, b]: [Location; 2]| if is_crosswise { [b, a] } else { [a, b] };
    if let Some(order) = machine.byte_order().filter(|_| m.dice.one_in(2)) {
        let slot = m.new_slot();
        let (first, second) = (slot, beyond(slot, size_of(machine, low)));
        let to = swapped(if order == ByteOrder::Big { [second, first] } else { [first, second] });
        let moves =
            [Move::new(low, to[0]), Move::new(high, to[1]), m.overwrite(reg), Move::new(slot, reg)];
        return Some((read.site, in_turn(moves)));
    }
    let classes = |whole| {
        halves(machine, whole).map(|[a, b]| [whole, a, b].map(|reg| machine.reg_class(reg)))
    };
    let other = m.spare(reg, |other| classes(other) == classes(reg))?;
    let to = swapped(halves(machine, other)?.map(Location::Reg));
    let moves =
        [Move::new(low, to[0]), Move::new(high, to[1]), m.overwrite(reg), Move::new(other, reg)];
    Some((read.site, m.borrowing(other, moves)))
}

/// Stores two registers side by side, copies both slots at once, and loads them from the copy.
pub fn wide_move(m: &mut Mutator<'_, '_>) -> Option<Detour> {
    let machine = m.machine;
    let (read, a) = m.read_in(|reg| can_borrow(machine, reg))?;
    let size = size_of(machine, a);
    let b = m.spare(a, |reg| size_of(machine, reg) == size)?;
    let wide = m.spare(a, |reg| move_sizes(machine, reg).contains(&(2 * size)));
    if wide.is_none() && !machine.stack_moves().contains(&(2 * size)) {
        return None;
    }
    let (from, to) = (m.new_slot(), m.new_slot());
    let mut groups = in_turn([Move::new(a, from), Move::new(b, beyond(from, size))]);
    groups.extend(match wide {
        Some(wide) => {
            let moves = [Move::new(from, wide), Move::new(wide, to)];
            m.borrowing(wide, moves.map(|step| step.sized(2 * size)))
        }
        None => in_turn([Move::new(from, to).sized(2 * size)]),
    });
    groups.extend(in_turn([Move::new(to, a), Move::new(beyond(to, size), b)]));
    Some((read.site, groups))
}

pub fn borrow_part(m: &mut Mutator<'_, '_>) -> Option<Detour> {
    let machine = m.machine;
    let spare_parts = |reg| parts(machine, reg).into_iter().filter(|it| can_borrow(machine, it.0));
    let (read, reg) = m.read_in(|reg| spare_parts(reg).next().is_some())?;
    let (part, _) = m.dice.pick(spare_parts(reg))?;
    let junk = m.overwrite(part);
    Some((read.site, m.borrowing(part, [junk])))
}

/// Borrows the low bytes of a register, by moves that keep its rest.
pub fn borrow_low_bytes(m: &mut Mutator<'_, '_>) -> Option<Detour> {
    let machine = m.machine;
    let is_known = |reg| machine.has_ordered_parts() || !machine.overlapping().contains(reg);
    let sizes = |reg| {
        let class = machine.reg_class(reg);
        machine.widths(class).iter().filter(move |&&size| machine.rest(class, size) == Rest::Kept)
    };
    machine.ignores_upper_bits().then_some(())?;
    let (read, reg) = m.read_in(|reg| is_known(reg) && sizes(reg).next().is_some())?;
    let (size, junk) = (*m.dice.pick(sizes(reg))?, m.overwrite(reg));
    let moves = m.borrowing(reg, [junk]).into_iter().flatten();
    Some((read.site, in_turn(moves.map(|step| step.sized(size)))))
}

pub fn under_aligned(m: &mut Mutator<'_, '_>) -> Option<Detour> {
    let (machine, align) = (m.machine, m.machine.slot_align()?);
    let (read, reg) = m.read_in(|reg| can_borrow(machine, reg) && size_of(machine, reg) > align)?;
    // The slot runs on into the next new one, from which the junk is loaded.
    let (slot, junk) = (beyond(m.new_slot(), align), m.overwrite(reg));
    Some((read.site, in_turn([Move::new(reg, slot), junk, Move::new(slot, reg)])))
}
