//! The locations of an instruction's operands, and its ops.

use super::shape::{Item, Roles, Shape};
use super::{Checked, Pass, require};
use crate::program::{Op, Span};
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::{Function, Inst, Location, Policy, RegSet, Role, Safepoint};

impl<'a, F: Function> Pass<'a, F> {
    /// Checks and emits `inst`, whose operands `shape` has just read.
    ///
    /// The ops are in the order that gives the rules' order when run backward. So the reads of
    /// step 4 come before the outputs' definitions and after all that the instruction destroys:
    /// their values must be in place throughout.
    #[inline]
    pub(super) fn instruction(&mut self, inst: Inst, shape: &Shape) -> Checked {
        let locations = self.location_count(inst)?;
        let mut writes = 0;
        for (number, &at) in locations.iter().enumerate() {
            let (item, site) = (self.scratch.operands[number], Site::Operand(inst, number as u32));
            self.fits_policy(inst, number, locations, shape)?;
            if Roles::EARLY_READS.has(item.operand.role()) {
                self.emit(Op::Read { value: item.value(), at }, site);
            }
            writes += u32::from(Roles::WRITES.has(item.operand.role()));
        }
        if writes > 1 || shape.roles.meets(Roles::EARLY_WRITES) {
            self.writes_disjoint(inst, locations)?;
        }
        if shape.roles.meets(Roles::EARLY_WRITES) {
            self.early_writes_apart(inst, locations)?;
        }
        if shape.roles.has(Role::Recovered) {
            self.recovered_holds(inst, locations)?;
        }

        if self.expires {
            self.emit(Op::Expire { inst, labels: Span::default() }, Site::Inst(inst));
        }
        let roots = self.safepoint(inst, shape.safepoint, locations)?;
        if !shape.clobbers.is_empty() {
            let clobbered = self.machine.overlaps_of(shape.clobbers);
            self.output_unclobbered(inst, locations, clobbered)?;
            let mask = self.mask(clobbered);
            self.emit(Op::Clobber { mask }, Site::Inst(inst));
        }
        let reads_late = shape.safepoint != Safepoint::No || shape.roles.meets(Roles::LATE_READS);
        if reads_late || shape.roles.has(Role::Temp) {
            self.emit_overwrites(inst, locations);
            self.emit_late_reads(inst, locations);
            self.emit_root_reads(inst, roots);
        }
        if shape.has_copies {
            self.emit_copies(inst);
        }
        if writes > 0 {
            self.emit_definitions(inst, locations);
        }
        Ok(())
    }

    #[inline]
    fn location_count(&self, inst: Inst) -> Checked<&'a [Location]> {
        let locations = self.allocation.locations(inst);
        require!(locations.len() == self.scratch.operands.len(), LocationCount, Site::Inst(inst));
        Ok(locations)
    }

    #[inline]
    fn fits_policy(
        &mut self,
        inst: Inst,
        number: usize,
        locations: &[Location],
        shape: &Shape,
    ) -> Checked {
        let (item, at) = (self.scratch.operands[number], locations[number]);
        let (ty, site) = (item.ty, Site::Operand(inst, number as u32));
        let fits = match item.operand.policy() {
            Policy::Reg => {
                self.is_register_for(at, ty)
                    || shape.is_constant && at == Location::Constant(item.value())
            }
            Policy::Fixed(reg) => at == Location::Reg(reg),
            Policy::Subset(set) => {
                self.is_register_for(at, ty)
                    && at.reg().is_some_and(|reg| self.machine.set_regs(set).contains(reg))
            }
            Policy::Any if item.operand.role().is_snapshot() => {
                self.snapshot_allows(at, ty, site)?
            }
            Policy::Any => self.any_allows(at, ty, site)?,
            Policy::Stack => self.is_slot_for(at, ty, site)?,
            Policy::Tied(k) => return self.tie_holds(inst, number, self.input(k), locations),
            Policy::Same(_) => at == Location::None,
            Policy::Arg(offset) => at == Location::Arg(offset),
            Policy::Out(offset) => at == Location::Out(offset),
            _ => false,
        };
        require!(fits, Policy, site, of(item.operand.value()), at(at));
        Ok(())
    }

    /// The input's own policy sees to it that the register is allocatable and of the class.
    #[inline]
    fn tie_holds(
        &self,
        inst: Inst,
        number: usize,
        input: usize,
        locations: &[Location],
    ) -> Checked {
        if locations[number].reg().is_some() && locations[number] == locations[input] {
            return Ok(());
        }
        let error = self.operand_error(ErrorKind::Tie, inst, number as u32, locations);
        Err(error.against(Site::Operand(inst, input as u32)))
    }

    fn recovered_holds(&mut self, inst: Inst, locations: &[Location]) -> Checked {
        self.find_recoverable(locations);
        for (item, number) in self.items(Role::Recovered) {
            let entry = (item.value(), locations[number as usize]);
            if self.scratch.recoverable.binary_search(&entry).is_err() {
                return Err(self.operand_error(ErrorKind::Recovered, inst, number, locations));
            }
        }
        Ok(())
    }

    /// Leaves the outputs and temps in the pass's `writes`.
    fn writes_disjoint(&mut self, inst: Inst, locations: &[Location]) -> Checked {
        self.scratch.writes.clear();
        for ((item, &at), number) in self.scratch.operands.iter().zip(locations).zip(0..) {
            if Roles::WRITES.has(item.operand.role()) {
                let size = self.written_size(item);
                self.scratch.writes.push(at, size, number);
            }
        }
        self.scratch.writes.collision(self.machine).map_or(Ok(()), |(first, second)| {
            let error = self.operand_error(ErrorKind::WritesOverlap, inst, second, locations);
            Err(error.against(Site::Operand(inst, first)))
        })
    }

    fn early_writes_apart(&self, inst: Inst, locations: &[Location]) -> Checked {
        for (read, (item, &at)) in self.scratch.operands.iter().zip(locations).enumerate() {
            let role = item.operand.role();
            if !role.is_input() && role != Role::EarlySnapshot {
                continue;
            }
            for write in self.scratch.writes.overlapping(self.machine, at, item.ty.size) {
                let writer = self.scratch.operands[write as usize].operand;
                let tied = matches!(writer.policy(), Policy::Tied(k) if self.input(k) == read);
                if Roles::EARLY_WRITES.has(writer.role()) && !tied {
                    let error = self.operand_error(ErrorKind::EarlyWrite, inst, write, locations);
                    return Err(error.against(Site::Operand(inst, read as u32)));
                }
            }
        }
        Ok(())
    }

    fn output_unclobbered(&self, inst: Inst, locations: &[Location], clobbered: RegSet) -> Checked {
        for ((item, at), number) in self.scratch.operands.iter().zip(locations).zip(0..) {
            let exposed = match item.operand.role() {
                Role::Output => !matches!(item.operand.policy(), Policy::Fixed(_)),
                role => role == Role::EarlyOutput,
            };
            if exposed && at.reg().is_some_and(|reg| clobbered.contains(reg)) {
                return Err(self.operand_error(
                    ErrorKind::OutputClobbered,
                    inst,
                    number,
                    locations,
                ));
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn operand_error(
        &self,
        kind: ErrorKind,
        inst: Inst,
        number: u32,
        locations: &[Location],
    ) -> CheckError {
        let value = self.scratch.operands[number as usize].operand.value();
        CheckError::new(kind, Site::Operand(inst, number)).of(value).at(locations[number as usize])
    }

    /// How many bytes an output or temp writes, if it is in a slot.
    #[inline]
    fn written_size(&self, item: &Item) -> u16 {
        match item.operand.policy() {
            Policy::Arg(_) => self.machine.move_size(item.ty.ty),
            _ => item.ty.size,
        }
    }

    fn emit_overwrites(&mut self, inst: Inst, locations: &[Location]) {
        for (number, &at) in locations.iter().enumerate() {
            let item = self.scratch.operands[number];
            if Roles::WRITES.has(item.operand.role()) && is_storage(at) {
                let size = self.written_size(&item);
                self.emit(Op::Overwrite { at, size }, Site::Operand(inst, number as u32));
            }
        }
    }

    fn emit_late_reads(&mut self, inst: Inst, locations: &[Location]) {
        for (number, &at) in locations.iter().enumerate() {
            let item = self.scratch.operands[number];
            if Roles::LATE_READS.has(item.operand.role()) {
                self.emit(Op::Read { value: item.value(), at }, Site::Operand(inst, number as u32));
            }
        }
    }

    fn emit_copies(&mut self, inst: Inst) {
        let mut grouped = false;
        for number in 0..self.scratch.operands.len() {
            let item = self.scratch.operands[number];
            if let Policy::Same(k) = item.operand.policy() {
                let (output, input) = (item.value(), self.scratch.operands[self.input(k)].value());
                self.emit(Op::Copy { output, input, grouped }, Site::Operand(inst, number as u32));
                grouped = true;
            }
        }
    }

    #[inline]
    fn emit_definitions(&mut self, inst: Inst, locations: &[Location]) {
        for (number, &at) in locations.iter().enumerate() {
            let item = self.scratch.operands[number];
            if item.operand.role().is_output() && is_storage(at) {
                let (value, size) = (item.value(), self.written_size(&item));
                self.emit(Op::Define { value, at, size }, Site::Operand(inst, number as u32));
            }
        }
    }
}

/// Whether an output at `at` writes anything.
#[inline]
fn is_storage(at: Location) -> bool {
    at.reg().is_some() || at.is_memory()
}
