//! The bytes of registers that contain others.
//!
//! A register is a row of *units*, low to high. Each unit is the bytes of one register that are in
//! none of its parts, and goes by that register's name. So on x86, `eax` is the units `al`, `ah` and
//! `eax`, of 1, 1 and 2 bytes. Unless the machine orders its parts, nothing is known of how
//! overlapping registers share bytes: each is one unit, and a write to one destroys the others.

use super::builder::require;
use crate::{Machine, MachineBuilder, MachineError, Reg, RegSet};
use alloc::{vec, vec::Vec};

/// For each register that the machine had when its parts were ordered, its bytes.
pub(super) type Layout = Vec<Bytes>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Bytes {
    units: Vec<Reg>,
    own_size: u16,
    rest: RegSet,
}

impl Machine {
    /// Whether the [parts](Self::parts) of each register are known to lie in it from low to high.
    #[inline]
    pub fn has_ordered_parts(&self) -> bool {
        self.abilities.layout.is_some()
    }

    fn bytes(&self, reg: Reg) -> Option<&Bytes> {
        self.abilities.layout.as_ref()?.get(reg.index())
    }

    /// The units that make up `reg`, from its least significant byte on. A *unit* is the bytes of
    /// one register that are in none of its parts, and goes by that register. Unless the parts are
    /// [ordered](Self::has_ordered_parts), each register that has a size is one unit.
    pub fn units(&self, reg: Reg) -> impl Iterator<Item = Reg> {
        let listed = self.bytes(reg).map(|bytes| &bytes.units[..]);
        let whole = (listed.is_none() && self.unit_size(reg) != 0).then_some(reg);
        listed.unwrap_or_default().iter().copied().chain(whole)
    }

    /// How many bytes the unit of `reg` has.
    #[inline]
    pub fn unit_size(&self, reg: Reg) -> u16 {
        self.bytes(reg).map_or_else(|| self.reg_size(reg), |bytes| bytes.own_size)
    }

    /// The units outside `reg` that a write to it reaches.
    ///
    /// If the parts are ordered, those are the bytes of the registers that contain it which belong
    /// to no register beside it, and [`rest`](Self::rest) says what becomes of them. A register of
    /// size 0 only names such bytes. Otherwise they are all that it overlaps, and are destroyed.
    pub fn rest_units(&self, reg: Reg) -> RegSet {
        self.bytes(reg).map_or_else(|| self.overlaps(reg) - RegSet::of(reg), |bytes| bytes.rest)
    }

    fn reg_size(&self, reg: Reg) -> u16 {
        self.class_size(self.reg_class(reg))
    }
}

impl MachineBuilder {
    /// Declares that the parts of each register lie in it in the order given, from its least
    /// significant byte on and with no gaps. A later [`overlap`](Self::overlap) withdraws this.
    pub fn order_parts(&mut self) -> Result<(), MachineError> {
        let machine = &self.machine;
        let mut layout = vec![Bytes::default(); machine.regs().len()];
        let mut inner_first: Vec<Reg> = machine.regs().collect();
        inner_first.sort_by_key(|reg| self.contents[reg.index()].len());
        for reg in inner_first {
            layout[reg.index()] = self.lay_out(reg, &layout)?;
        }
        let units: Vec<RegSet> =
            layout.iter().map(|it| it.units.iter().copied().collect()).collect();
        let union = |regs: &mut dyn Iterator<Item = Reg>| {
            regs.fold(RegSet::EMPTY, |all, reg| all | units[reg.index()])
        };
        for reg in machine.overlapping() {
            let overlaps = machine.overlaps(reg);
            let mut containers =
                overlaps.iter().filter(|it| self.contents[it.index()].contains(reg));
            let mut beside = machine.overlapping().iter().filter(|&it| !overlaps.contains(it));
            layout[reg.index()].rest =
                union(&mut containers) - union(&mut beside) - units[reg.index()];
        }
        self.abilities().layout = Some(layout);
        Ok(())
    }

    /// The units of `reg`, given those of its parts in `layout`.
    fn lay_out(&self, reg: Reg, layout: &[Bytes]) -> Result<Bytes, MachineError> {
        let (machine, mut units) = (&self.machine, Vec::new());
        let name = machine.reg_name(reg);
        let (mut left, mut taken) = (machine.reg_size(reg), RegSet::EMPTY);
        let mut has_gap = false;
        for &part in machine.parts(reg) {
            let (size, contents) = (machine.reg_size(part), self.contents[part.index()]);
            require!(
                !taken.intersects(contents),
                "the parts of `{name}` overlap, so have no order"
            );
            require!(size <= left, "the parts of `{name}` have more bytes than it has");
            require!(size == 0 || !has_gap, "a part of `{name}` follows one that has no size");
            (left, taken, has_gap) = (left - size, taken | contents, size == 0);
            units.extend(&layout[part.index()].units);
        }
        units.extend((left != 0).then_some(reg));
        Ok(Bytes { units, own_size: left, rest: RegSet::EMPTY })
    }
}
