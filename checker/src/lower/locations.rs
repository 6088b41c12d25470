//! Which locations exist, and which overlap.

use super::{Checked, Pass, require};
use crate::Site;
use crate::address;
use crate::program::TypeFacts;
use alloc::vec::Vec;
use regproof_lir::{Class, Function, Location, Machine, Reg, RegSet, Value};

/// An argument area. Its size is known only once every policy has been seen.
#[derive(Clone, Copy, Default)]
pub(super) struct Area {
    size: u32,
    /// The end of the slot that reaches furthest, that slot, and where it is named.
    furthest: Option<(u32, Location, Site)>,
}

impl Area {
    /// Makes room for a slot that a policy names, and says whether it is aligned.
    pub fn declare(&mut self, machine: &Machine, offset: u16, ty: TypeFacts) -> bool {
        let size = machine.move_size(ty.ty);
        self.size = self.size.max(u32::from(offset) + u32::from(size));
        offset.is_multiple_of(machine.argument_slot_align(size))
    }

    fn mention(&mut self, end: u32, at: Location, site: Site) {
        if self.furthest.is_none_or(|(furthest, ..)| end > furthest) {
            self.furthest = Some((end, at, site));
        }
    }
}

/// A mention of `#vN`, to be checked once every constant has been seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct ConstantUse {
    pub value: Value,
    /// The class that the constant must be of, if it is moved.
    pub class: Option<Class>,
    pub site: Site,
}

/// Locations that are written at once, each known by a number.
#[derive(Debug, Default)]
pub(super) struct Writes {
    regs: Vec<(Reg, u32)>,
    /// The start and end address of each slot. Sorted by `collision`.
    slots: Vec<(u64, u64, u32)>,
}

impl Writes {
    pub fn clear(&mut self) {
        self.regs.clear();
        self.slots.clear();
    }

    pub fn push(&mut self, at: Location, size: u16, number: u32) {
        if let Location::Reg(reg) = at {
            self.regs.push((reg, number));
        } else if at.is_memory() {
            self.slots.push((address::of(at), address::of(at) + u64::from(size), number));
        }
    }

    /// The numbers of two writes that overlap, if there are any: the lower one first.
    pub fn collision(&mut self, machine: &Machine) -> Option<(u32, u32)> {
        let mut written = RegSet::EMPTY;
        for &(reg, number) in &self.regs {
            if written.contains(reg) {
                return self.overlapping(machine, reg.into(), 0).next().zip(Some(number));
            }
            written |= machine.overlaps(reg);
        }
        self.slots.sort_unstable();
        let pair = self.slots.windows(2).find(|pair| pair[1].0 < pair[0].1)?;
        Some((pair[0].2.min(pair[1].2), pair[0].2.max(pair[1].2)))
    }

    /// The writes that overlap the `size` bytes of `at`. For a slot, `collision` must have run and
    /// found nothing.
    pub fn overlapping(
        &self,
        machine: &Machine,
        at: Location,
        size: u16,
    ) -> impl Iterator<Item = u32> {
        let overlaps = at.reg().map_or(RegSet::EMPTY, |reg| machine.overlaps(reg));
        let regs = self.regs.iter().filter(move |&&(reg, _)| overlaps.contains(reg));
        let mut slots = &self.slots[..0];
        if at.is_memory() {
            let (start, end) = (address::of(at), address::of(at) + u64::from(size));
            slots = &self.slots[self.slots.partition_point(|slot| slot.1 <= start)..];
            slots = &slots[..slots.partition_point(|slot| slot.0 < end)];
        }
        regs.map(|reg| reg.1).chain(slots.iter().map(|slot| slot.2))
    }
}

impl<F: Function> Pass<'_, F> {
    /// Whether `at` is a register that a value of type `ty` may be in.
    #[inline]
    pub(super) fn is_register_for(&self, at: Location, ty: TypeFacts) -> bool {
        at.reg().is_some_and(|reg| {
            self.allocatable.contains(reg) && self.machine.reg_class(reg) == ty.class
        })
    }

    /// Whether `at` is a spill slot or an incoming argument slot. If so, it must fit `ty`.
    #[inline]
    pub(super) fn is_slot_for(&mut self, at: Location, ty: TypeFacts, site: Site) -> Checked<bool> {
        let is_slot = matches!(at, Location::Slot(_) | Location::Arg(_));
        if is_slot {
            self.slot_fits(at, ty.size, site)?;
        }
        Ok(is_slot)
    }

    /// Whether the policy `any` allows `at`.
    #[inline]
    pub(super) fn any_allows(&mut self, at: Location, ty: TypeFacts, site: Site) -> Checked<bool> {
        Ok(self.is_register_for(at, ty) || self.is_slot_for(at, ty, site)?)
    }

    /// Whether a snapshot entry may be at `at`.
    pub(super) fn snapshot_allows(
        &mut self,
        at: Location,
        ty: TypeFacts,
        site: Site,
    ) -> Checked<bool> {
        if let Location::Constant(value) = at {
            self.scratch.constants.push(ConstantUse { value, class: None, site });
            return Ok(true);
        }
        self.any_allows(at, ty, site)
    }

    /// Checks `at`, if it is a slot, as one of `size` bytes: a power of two.
    #[inline]
    pub(super) fn slot_fits(&mut self, at: Location, size: u16, site: Site) -> Checked {
        let (offset, align) = match at {
            Location::Slot(offset) => {
                let end = u64::from(offset) + u64::from(size);
                require!(end <= self.allocation.frame_size().into(), SlotOutside, site, at(at));
                (offset, size)
            }
            Location::Arg(offset) | Location::Out(offset) => {
                let area =
                    if at == Location::Arg(offset) { &mut self.args } else { &mut self.outs };
                area.mention(u32::from(offset) + u32::from(size), at, site);
                (offset.into(), self.machine.argument_slot_align(size))
            }
            _ => return Ok(()),
        };
        require!(offset & u32::from(align - 1) == 0, SlotMisaligned, site, at(at));
        Ok(())
    }

    /// The rest of `slot_fits`, now that the argument areas' sizes are known.
    pub(super) fn settle_areas(&mut self) -> Checked {
        self.program.has_outgoing = self.outs.size != 0;
        self.program.uses_incoming = self.args.furthest.is_some();
        for area in [self.args, self.outs] {
            if let Some((end, at, site)) = area.furthest {
                require!(end <= area.size, SlotOutside, site, at(at));
            }
        }
        Ok(())
    }

    pub(super) fn names_constant(&self) -> Checked {
        for &ConstantUse { value, class, site } in &self.scratch.constants {
            let fits = self.program.values.get(value.index()).is_some_and(|facts| {
                facts.constant && class.is_none_or(|class| class == facts.ty.class)
            });
            require!(fits, NotAConstant, site, at(Location::Constant(value)));
        }
        Ok(())
    }
}
