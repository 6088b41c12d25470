//! What instructions and moves do besides reading and writing their operands.

use crate::sheet::{Row, Sheet};
use regproof_lir::{
    Attributes, Function, Inst, Location, Move, Operand, RegSet, Rest, Role, Safepoint, Value,
};

impl Sheet {
    /// Whether `inst` is `pure` and has no location, so that the machine does not run it.
    pub fn is_dropped(&self, inst: Inst) -> bool {
        self.unit.body.attributes(inst).contains(Attributes::PURE)
            && self.operands(inst).all(|(_, location)| location == Location::None)
    }

    /// The operands of `inst` that load from a slot or store to one. A snapshot entry does neither.
    pub fn slot_accesses(&self, inst: Inst) -> impl Iterator<Item = Operand> {
        let is_access = |role: Role| role.is_input() || role.is_output() || role == Role::Temp;
        let in_slots = self.operands(inst).filter(|(_, location)| location.is_memory());
        in_slots.map(|(operand, _)| operand).filter(move |operand| is_access(operand.role()))
    }

    /// The value that `step` makes, if it is a remake or has a constant for its source.
    pub fn made_by(&self, step: &Move) -> Option<Value> {
        match step.from {
            Location::Constant(value) => self.is_constant(value).then_some(value),
            from => self.allocation.remake(from).map(|(value, _)| value),
        }
    }

    /// For each location that a remake reads, the input that it reads there. A wrong one may have
    /// locations without inputs.
    pub fn remake_inputs(&self, step: &Move) -> Vec<(Option<Value>, Location)> {
        let Some((value, locations)) = self.allocation.remake(step.from) else { return Vec::new() };
        let mut inputs = self.maker(value).into_iter().flat_map(|inst| self.inputs(inst));
        locations.iter().map(|&location| (inputs.next(), location)).collect()
    }

    /// Whether the clobbers of `inst` destroy some of `location`.
    pub fn clobbers(&self, inst: Inst, location: Location) -> bool {
        let destroyed = self.destroyed_with(self.unit.body.clobbers(inst));
        self.units_of(location.reg().into_iter().collect()).intersects(destroyed)
    }

    /// The register units that `row` destroys, but for its temps and the scratch registers.
    pub fn destroyed(&self, row: Row) -> RegSet {
        let (machine, body) = (&self.unit.machine, &self.unit.body);
        let Row::Inst(inst) = row else {
            // A constant that is stored straight into a slot runs no instruction of its own.
            let runs = |it: &&Move| it.to.reg().is_some() || matches!(it.from, Location::Remade(_));
            let makers =
                self.moves(row).iter().filter(runs).filter_map(|it| self.maker(self.made_by(it)?));
            return self
                .destroyed_with(makers.fold(RegSet::EMPTY, |all, it| all | body.clobbers(it)));
        };
        let is_left_out = body.is_constant(inst)
            && self.operands(inst).any(|(_, location)| matches!(location, Location::Constant(_)));
        if is_left_out || self.is_dropped(inst) {
            return RegSet::EMPTY;
        }
        let mut destroyed = self.destroyed_with(body.clobbers(inst));
        if body.safepoint(inst) == Safepoint::RootsAndLive {
            let mut kept = self.allocation.live_registers(inst);
            let outputs = self.operands(inst).filter(|(it, _)| it.role() == Role::EarlyOutput);
            outputs.filter_map(|(_, location)| location.reg()).for_each(|reg| kept.insert(reg));
            destroyed |= machine.regs().collect::<RegSet>() - self.units_of(kept);
        }
        destroyed
    }

    /// The units that go with `regs` when those are clobbered.
    pub fn destroyed_with(&self, regs: RegSet) -> RegSet {
        let machine = &self.unit.machine;
        let spills_over = (regs & machine.overlapping()).iter().filter(|&reg| {
            let class = machine.reg_class(reg);
            !machine.has_ordered_parts()
                || machine.rest(class, machine.class_size(class)) != Rest::Kept
        });
        spills_over.fold(self.units_of(regs), |all, reg| all | machine.rest_units(reg))
    }

    pub fn units_of(&self, regs: RegSet) -> RegSet {
        regs.iter().flat_map(|reg| self.unit.machine.units(reg)).collect()
    }
}
