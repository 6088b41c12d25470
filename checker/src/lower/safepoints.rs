//! The roots and live registers of safepoints.

use super::shape::{Roles, definer};
use super::{Checked, Pass, require};
use crate::program::{Demand, Op, Span};
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::{Function, Inst, Location, RegSet, Role, Root, Rooted, Safepoint, Value};

impl<'a, F: Function> Pass<'a, F> {
    /// Checks what the allocation lists for `inst`, emits the collection, and returns the roots.
    #[inline]
    pub(super) fn safepoint(
        &mut self,
        inst: Inst,
        safepoint: Safepoint,
        locations: &[Location],
    ) -> Checked<&'a [Root]> {
        let (mut roots, mut live) =
            (self.allocation.roots(inst), self.allocation.live_registers(inst));
        let site = Site::Inst(inst);
        self.nothing_extra(live.is_empty() || safepoint == Safepoint::RootsAndLive, site)?;
        if safepoint == Safepoint::No {
            return self.nothing_extra(roots.is_empty(), site).map(|()| roots);
        }
        self.find_temps();
        let start = self.program.roots.len();
        if self.mode.fill {
            (roots, live) = (&[], RegSet::EMPTY);
            self.record_for_filling(inst, locations);
        } else {
            for (&root, number) in roots.iter().zip(0..) {
                self.root_fits(inst, root, Site::Root(inst, number), locations)?;
            }
            self.temps_listed(inst, locations)?;
        }
        let lists_live = safepoint == Safepoint::RootsAndLive && !self.mode.fill;
        self.temps_kept(inst, lists_live.then_some(live), locations)?;
        if safepoint == Safepoint::RootsAndLive {
            self.live_fits(live, site)?;
            let mask = self.mask(live);
            self.emit(Op::KeepLive { inst, mask }, site);
        }
        self.emit(Op::Collect { inst, roots: Span::new(start, self.program.roots.len()) }, site);
        Ok(roots)
    }

    fn find_temps(&mut self) {
        let operands = self.scratch.operands.iter().zip(0..);
        let temps = operands.filter(|(item, _)| item.operand.role() == Role::Temp);
        self.scratch.temps.clear();
        self.scratch.temps.extend(temps.map(|(_, number)| (number, false)));
    }

    fn record_for_filling(&mut self, inst: Inst, locations: &[Location]) {
        self.program.safepoints.push(inst);
        for (&(number, _), temp) in self.scratch.temps.iter().zip(0..) {
            if self.scratch.operands[number as usize].ty.traced {
                self.program
                    .traced_temps
                    .push((inst, Root::temp(temp, locations[number as usize])));
            }
        }
    }

    fn root_fits(&mut self, inst: Inst, root: Root, site: Site, locations: &[Location]) -> Checked {
        let at = root.location;
        match root.holds {
            Rooted::Value(value) => {
                require!(value.index() < self.program.values.len(), RootNotTraced, site, at(at));
                let facts = *self.program.facts(value);
                require!(
                    facts.ty.traced && facts.ty.size != 0,
                    RootNotTraced,
                    site,
                    of(value),
                    at(at)
                );
                let is_output = facts.definer == definer(inst) && !self.reads(value);
                require!(!is_output, RootIsOutput, site, of(value), at(at));
                require!(
                    self.any_allows(at, facts.ty, site)?,
                    RootLocation,
                    site,
                    of(value),
                    at(at)
                );
                self.program.roots.push(Demand { at, value });
            }
            Rooted::Temp(temp) => {
                let (operands, temps) = (&self.scratch.operands, &mut self.scratch.temps);
                let temp = temps.get_mut(temp as usize);
                let Some((number, listed)) =
                    temp.filter(|temp| operands[temp.0 as usize].ty.traced)
                else {
                    return Err(CheckError::new(ErrorKind::RootNotTraced, site).at(at));
                };
                let other = Site::Operand(inst, *number);
                require!(
                    at == locations[*number as usize],
                    RootLocation,
                    site,
                    at(at),
                    against(other)
                );
                *listed = true;
            }
            _ => return Err(CheckError::new(ErrorKind::RootNotTraced, site)),
        }
        Ok(())
    }

    /// Whether the current instruction reads `value`.
    fn reads(&self, value: Value) -> bool {
        self.scratch.operands.iter().any(|item| {
            let role = item.operand.role();
            (Roles::EARLY_READS.has(role) || Roles::LATE_READS.has(role)) && item.value() == value
        })
    }

    fn temps_listed(&self, inst: Inst, locations: &[Location]) -> Checked {
        for &(number, listed) in &self.scratch.temps {
            if self.scratch.operands[number as usize].ty.traced && !listed {
                return Err(self.operand_error(ErrorKind::TempNotListed, inst, number, locations));
            }
        }
        Ok(())
    }

    /// The collector reads a traced temp after the clobbers, and on the slow path of a safepoint
    /// that keeps only the `live` registers.
    fn temps_kept(&self, inst: Inst, live: Option<RegSet>, locations: &[Location]) -> Checked {
        for (_, number) in self.items(Role::Temp).filter(|(item, _)| item.ty.traced) {
            let Location::Reg(reg) = locations[number as usize] else { continue };
            if self.machine.overlaps(reg).intersects(self.function.clobbers(inst)) {
                return Err(self.operand_error(ErrorKind::TempClobbered, inst, number, locations));
            }
            if live.is_some_and(|live| !live.contains(reg)) {
                return Err(self.operand_error(ErrorKind::TempNotLive, inst, number, locations));
            }
        }
        Ok(())
    }

    fn live_fits(&self, live: RegSet, site: Site) -> Checked {
        (live - self.allocatable).first().map_or(Ok(()), |reg| {
            Err(CheckError::new(ErrorKind::LiveRegister, site).at(reg.into()))
        })
    }

    pub(super) fn emit_root_reads(&mut self, inst: Inst, roots: &[Root]) {
        for (root, number) in roots.iter().zip(0..) {
            if let Rooted::Value(value) = root.holds {
                self.emit(Op::Read { value, at: root.location }, Site::Root(inst, number));
            }
        }
    }

    /// Puts each safepoint's roots in the form that `collect` searches.
    pub(super) fn sort_roots(&mut self) {
        let program = &mut *self.program;
        if program.roots.is_empty() {
            return;
        }
        for index in 0..program.roots.len() {
            program.roots[index].value = program.source(program.roots[index].value);
        }
        for op in &program.ops {
            if let Op::Collect { roots, .. } = op {
                program.roots[roots.range()].sort_unstable();
            }
        }
    }
}
