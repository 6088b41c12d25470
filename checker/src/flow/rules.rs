//! The rules of data flow: what each op does to the demands that are open after it.

use super::demands::Demands;
use crate::ErrorKind;
use crate::address;
use crate::program::{Demand, Op, Program, Span};
use alloc::vec::Vec;
use regproof_lir::{Inst, Location, Machine, RegKind, RegSet, Root, Value};

/// A demand that cannot be met, and why.
pub(super) type Broken = (ErrorKind, Demand);

/// The roots and live registers that the safepoints need.
#[derive(Debug, Default)]
pub(crate) struct StackMaps {
    pub roots: Vec<(Inst, Root)>,
    pub live: Vec<(Inst, RegSet)>,
}

/// A walk backward through the ops of a block.
pub(super) struct Walk<'a> {
    pub machine: &'a Machine,
    pub program: &'a Program,
    pub demands: &'a mut Demands,
    /// The demands that a rule is looking at. Empty between rules.
    pub found: &'a mut Vec<Demand>,
    /// The demands that the current group of moves or copies has changed, until it is over.
    pub changed: &'a mut Vec<Demand>,
    /// The slots that the group reads for those demands, and the sizes of the reads.
    pub loaded: &'a mut Vec<(Location, u16)>,
    pub maps: Option<&'a mut StackMaps>,
}

impl Walk<'_> {
    /// Takes the demands back through `ops`. A failure gives the position of its op.
    #[inline(always)]
    pub fn through(&mut self, ops: &[Op]) -> Result<(), (Broken, usize)> {
        let plain = !self.program.has_overlaps && !self.program.redefines;
        for (index, op) in ops.iter().enumerate().rev() {
            if !(plain && self.shortcut(op)) {
                self.apply(op).map_err(|broken| (broken, index))?;
            }
        }
        Ok(())
    }

    /// Does what `apply` would for a short op, or else nothing, and says which. No registers
    /// overlap, and `redefine` does not apply. A register never owes a value that is larger than
    /// itself, so a move of all of it carries whatever it owes.
    #[inline(always)]
    fn shortcut(&mut self, op: &Op) -> bool {
        if let Op::Register { reg, reads, value } = *op {
            return self.demands.settle(reg, value, reads);
        }
        match *op {
            Op::Transfer { from, to, .. } => self.demands.take_only(to).map(|value| {
                self.demands.add_to_register(from, value);
            }),
            Op::Load { reg, slot, .. } if !self.program.tracks_sizes => {
                self.demands.take_only(reg).map(|value| {
                    self.demands.add_to_memory(
                        self.program,
                        value,
                        address::of(Location::Slot(slot)),
                    );
                })
            }
            _ => None,
        }
        .is_some()
    }

    #[inline(never)]
    fn apply(&mut self, op: &Op) -> Result<(), Broken> {
        match op.in_full() {
            Op::Register { .. } | Op::Transfer { .. } | Op::Load { .. } | Op::Store { .. } => {
                unreachable!("the op is in full")
            }
            Op::Read { value, at } => self.read(Demand { at, value }),
            Op::Define { value, at, size } => {
                self.define(Demand { at, value }, size)?;
                self.overwrite(at, size)?;
                self.redefine(value)?;
            }
            Op::Overwrite { at, size } => self.overwrite(at, size)?,
            Op::Move { from, to, size, grouped } => {
                self.carry(from, to, size)?;
                self.end_group(grouped);
            }
            Op::Copy { output, input, grouped } => {
                self.copy(output, input);
                self.end_group(grouped);
            }
            Op::Clobber { mask } => self.clobber(self.program.masks[mask as usize])?,
            Op::KeepLive { inst, mask } => {
                self.keep_live(inst, self.program.masks[mask as usize])?
            }
            Op::Collect { inst, roots } => self.collect(inst, roots)?,
            Op::Expire { labels, .. } => {
                self.expire()?;
                for label in &self.program.label_reads[labels.range()] {
                    self.read(label.demand);
                }
            }
        }
        Ok(())
    }

    /// Fails if the rule has found any demand.
    #[inline]
    fn forbid(&self, kind: ErrorKind) -> Result<(), Broken> {
        self.found.first().map_or(Ok(()), |&demand| Err((kind, demand)))
    }

    #[inline]
    fn read(&mut self, demand: Demand) {
        self.demands.add(self.program, demand);
        if self.tracks_size(demand.at) {
            let size = self.program.read_size(self.machine, demand.value, demand.at);
            self.demands.add_read_size(demand.at, size);
        }
    }

    #[inline]
    fn define(&mut self, demand: Demand, size: u16) -> Result<(), Broken> {
        if self.demands.contains(self.program, demand) {
            self.meet(demand, size)?;
        }
        Ok(())
    }

    /// Removes `demand`, which is open, at a write of `size` bytes to its location.
    #[inline]
    fn meet(&mut self, demand: Demand, size: u16) -> Result<(), Broken> {
        if self.tracks_size(demand.at) {
            self.slot_size(demand, size)?;
            self.demands.remove_read_sizes(demand.at);
        }
        self.demands.remove(self.program, demand);
        Ok(())
    }

    #[inline]
    fn tracks_size(&self, at: Location) -> bool {
        self.program.tracks_sizes && at.is_memory()
    }

    /// Every read of the demand's slot must get back what a write of `written` bytes put there.
    fn slot_size(&self, demand: Demand, written: u16) -> Result<(), Broken> {
        let mut reads = self.demands.read_sizes(demand.at);
        let all_fit = reads.all(|read| self.machine.reads_back(written, read));
        if all_fit { Ok(()) } else { Err((ErrorKind::SlotSize, demand)) }
    }

    /// If no value has two definitions, this rule only makes the error more exact, and is skipped
    /// until there is one to explain. For there is a path from an entry on which this is the first
    /// time that `value` is defined, and along it nothing can meet or rename a demand for it.
    #[inline]
    fn redefine(&mut self, value: Value) -> Result<(), Broken> {
        if self.program.redefines && !self.program.facts(value).constant {
            self.demands.list_for(value, self.found);
        }
        self.forbid(ErrorKind::DefinedElsewhere)
    }

    #[inline]
    fn overwrite(&mut self, at: Location, size: u16) -> Result<(), Broken> {
        self.demands.list_overlapping(self.machine, self.program, (at, size), self.found);
        self.forbid(ErrorKind::Overwritten)
    }

    #[inline]
    fn carry(&mut self, from: Location, to: Location, size: u16) -> Result<(), Broken> {
        self.demands.list_overlapping(self.machine, self.program, (to, size), self.found);
        while let Some(demand) = self.found.pop() {
            if demand.at != to {
                return Err((ErrorKind::Overwritten, demand));
            }
            if self.program.facts(demand.value).ty.size > size {
                return Err((ErrorKind::NarrowMove, demand));
            }
            self.meet(demand, size)?;
            self.changed.push(Demand { at: from, ..demand });
            if self.tracks_size(from) {
                self.loaded.push((from, size));
            }
        }
        Ok(())
    }

    fn copy(&mut self, output: Value, input: Value) {
        self.demands.list_for(output, self.found);
        while let Some(demand) = self.found.pop() {
            self.demands.remove(self.program, demand);
            self.changed.push(Demand { value: input, ..demand });
        }
    }

    /// Opens the changed demands, unless the group goes on.
    #[inline]
    fn end_group(&mut self, grouped: bool) {
        while !grouped && let Some(demand) = self.changed.pop() {
            self.demands.add(self.program, demand);
        }
        while !grouped && let Some((at, size)) = self.loaded.pop() {
            self.demands.add_read_size(at, size);
        }
    }

    #[inline]
    fn clobber(&mut self, clobbered: RegSet) -> Result<(), Broken> {
        self.demands.list_in(clobbered, self.found);
        self.forbid(ErrorKind::Clobbered)
    }

    #[inline]
    fn expire(&mut self) -> Result<(), Broken> {
        self.demands.list_in(self.machine.regs_of_kind(RegKind::Scratch), self.found);
        if self.program.has_outgoing {
            self.demands.list_outgoing(self.found);
        }
        self.forbid(ErrorKind::Expired)
    }

    fn keep_live(&mut self, inst: Inst, live: RegSet) -> Result<(), Broken> {
        let busy = self.demands.busy();
        if let Some(maps) = &mut self.maps {
            maps.live.push((inst, busy));
        }
        if !self.program.filling {
            self.demands.list_in(busy - live, self.found);
        }
        self.forbid(ErrorKind::NotLive)
    }

    fn collect(&mut self, inst: Inst, roots: Span) -> Result<(), Broken> {
        let (program, roots) = (self.program, &self.program.roots[roots.range()]);
        self.demands.list_traced(program, self.found);
        // The collector rewrites as many bytes as the root's type has.
        for &root in self.found.iter().filter(|root| self.tracks_size(root.at)) {
            self.slot_size(root, program.facts(root.value).ty.size)?;
        }
        if let Some(maps) = &mut self.maps {
            maps.roots
                .extend(self.found.iter().map(|root| (inst, Root::value(root.value, root.at))));
        }
        self.found.retain(|demand| {
            let root = Demand { value: program.source(demand.value), ..*demand };
            !program.filling && roots.binary_search(&root).is_err()
        });
        self.forbid(ErrorKind::MissingRoot)
    }

    /// The first half of the rule: takes the demands for a block's phis, each as the phi's number
    /// and a location. Each incoming edge then opens them for its own inputs.
    pub fn phi(&mut self, phis: &[Value], taken: &mut Vec<(u32, Location)>) {
        for (&phi, number) in phis.iter().zip(0..) {
            self.demands.list_for(phi, self.found);
            while let Some(demand) = self.found.pop() {
                self.demands.remove(self.program, demand);
                taken.push((number, demand.at));
            }
        }
    }

    pub fn entry(&mut self) -> Result<(), Broken> {
        self.demands.list_all(self.found);
        self.forbid(ErrorKind::Undefined)
    }
}
