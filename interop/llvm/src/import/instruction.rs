//! An opaque instruction, with its operands where the allocator put them.

use super::effect::Effect;
use super::output::{Draft, Subject};
use super::pairing::At;
use super::values::{Part, Upper};
use super::{Importer, Refusal, Result};
use crate::record::{self, Inst, Reg};
use crate::target::Piece;
use regproof_lir::{Attributes, Clobber, Location, Operand, Policy, RegSet, Type, Value};
use std::collections::BTreeMap;

/// What became of an instruction, and where that has each operand. A deleted one has none.
pub type Allocated<'a> = Option<(&'a Inst, &'a [Option<At>])>;

/// One element of a virtual register that is an operand.
struct Element {
    part: Part,
    location: Location,
    policy: Policy,
}

/// All that an instruction defines of one root.
struct FixedDef {
    piece: Piece,
    register: usize,
    is_dead: bool,
    is_early: bool,
}

struct Instruction<'a> {
    source: usize,
    before: &'a Inst,
    allocated: Allocated<'a>,
    draft: Draft,
    /// For each operand that is read, how many LIR inputs come before it.
    first_inputs: Vec<Option<u16>>,
    /// The outputs, and the parts that they are to be written to.
    writes: Vec<(Part, Value, Upper)>,
}

impl Importer<'_> {
    pub(super) fn instruction(&mut self, source: usize, allocated: Allocated<'_>) -> Result<()> {
        let before = self.script.sources[source];
        let first_inputs = vec![None; before.operands.len()];
        let mut inst = Instruction {
            source,
            before,
            allocated,
            draft: Draft::default(),
            first_inputs,
            writes: Vec::new(),
        };
        let is_remade = self.remade.contains_key(&source);
        if allocated.is_none() && !before.is(Inst::REMOVABLE | Inst::REMATERIALIZABLE) {
            return Err(Refusal::wrong(
                "unchanged",
                "the allocator deleted or moved an instruction that has side effects",
            ));
        } else if allocated.is_some() || is_remade {
            self.inputs(&mut inst)?;
            self.earlier_fold(&mut inst)?;
        }
        self.virtual_outputs(&mut inst)?;
        self.masks(&mut inst);
        self.fixed_outputs(&mut inst)?;
        let Instruction { draft, writes, .. } = inst;
        let (opcode, out) =
            (self.script.target.opcode(allocated.map_or(before, |it| it.0)), &mut self.values.out);
        if is_remade {
            self.add_remade(opcode, draft);
        } else if allocated.is_some() {
            out.add(out.block, opcode, draft);
        } else if !writes.is_empty() {
            out.add(out.block, opcode, Draft { attributes: Attributes::PURE, ..draft });
        }
        writes.into_iter().for_each(|(part, value, upper)| self.values.write(part, value, upper));
        self.values.undefine_others(before.defs())
    }

    /// The elements of the virtual register `reg`, which is operand `at`.
    fn elements(&mut self, inst: &Instruction<'_>, at: usize, reg: &Reg) -> Result<Vec<Element>> {
        let parts = self.values.parts(reg)?;
        let (locations, class): (Vec<Location>, _) = match inst
            .allocated
            .map(|(after, places)| (after, places[at]))
        {
            None => {
                (vec![Location::None; parts.len()], self.script.required_class(inst.before, reg))
            }
            Some((_, None)) => {
                return Err(Refusal::unchecked("an implicit virtual register was lost in folding"));
            }
            Some((after, Some(At::Operand(at)))) => {
                let new = after.operands[at].reg().expect("it was paired as a register");
                let places = self.places.of(new)?;
                if places.len() != parts.len()
                    || places.iter().zip(&parts).any(|(place, part)| place.size < part.size)
                {
                    return Err(Refusal::wrong(
                        "fits_policy",
                        format!("operand {at} is a register of the wrong size"),
                    ));
                }
                (
                    places.into_iter().map(|place| place.location).collect(),
                    self.script.required_class(after, new),
                )
            }
            Some((_, Some(At::Slot(slot, mut offset, declared)))) => {
                if declared
                    .is_some_and(|it| it < parts.iter().map(|part| i64::from(part.size)).sum())
                {
                    return Err(Refusal::wrong(
                        "carry",
                        "the stack map gives a slot fewer bytes than its value has",
                    ));
                }
                let in_slot = |part: &Part| {
                    offset += i64::from(part.size);
                    self.places.slot(slot, offset - i64::from(part.size), part.size)
                };
                (parts.iter().map(in_slot).collect::<Result<_>>()?, None)
            }
            Some((after, Some(At::Load(load, address)))) => {
                (vec![self.folded_load(load, &after.operands[address..])?], None)
            }
        };
        let may_be_memory = self.remade.get(&inst.source).is_some_and(|it| it.in_memory);
        let element = |(number, (part, location)): (usize, (Part, Location))| {
            let is_register =
                !may_be_memory && matches!(location, Location::Reg(_) | Location::None);
            Element {
                part,
                location,
                policy: if is_register {
                    self.registers.policy(class, number)
                } else {
                    Policy::Any
                },
            }
        };
        Ok(parts.into_iter().zip(locations).enumerate().map(element).collect())
    }

    /// Where an instruction finds the result of the source `load`, which is folded into it.
    fn folded_load(&mut self, load: usize, address: &[record::Operand]) -> Result<Location> {
        if let Effect::Constant { to, recipe } = &self.script.effects[load] {
            let Part { bank, size, .. } = self.values.parts(to)?[0];
            return Ok(Location::Constant(self.constant(recipe, to, 0, bank, size)));
        }
        let location = self.places.operand();
        self.remake(load, address.iter(), &[location])?;
        Ok(location)
    }

    fn type_at(&self, part: Part, location: Location) -> Type {
        location.reg().map_or(self.registers.ty(part.bank, part.size), |reg| {
            self.registers.ty_in(reg, part.bank, part.size)
        })
    }

    /// What an instruction computes when it defines `part`. MIPS64 code counts on the sign extension of 32-bit results.
    pub(super) fn computed(&self, mut part: Part) -> Part {
        if self.script.target.bank(part.bank).sign_extends
            && matches!(part.subject, Subject::Register(_, 1..))
        {
            part.size = self.values.out.size(part.variable);
        }
        part
    }

    fn inputs(&mut self, inst: &mut Instruction<'_>) -> Result<()> {
        let is_remade = self.remade.contains_key(&inst.source);
        for (at, reg) in inst.before.regs().filter(|(_, reg)| !reg.is(Reg::DEF)) {
            // An undefined input still has to be where the output that is tied to it is.
            let is_placed = inst.allocated.is_some_and(|(_, places)| places[at].is_some());
            let is_needed = !reg.is(Reg::UNDEF) || reg.tied.is_some() && is_placed && !is_remade;
            if !is_needed || self.script.round.allocatable(reg).is_none() {
                continue;
            }
            inst.first_inputs[at] = Some(inst.draft.operands.len() as u16);
            let elements = match reg.physical() {
                None => self.elements(inst, at, reg)?,
                Some(register) => self
                    .script
                    .target
                    .pieces(register)
                    .iter()
                    .map(|&it| self.fixed(it, register))
                    .collect::<Result<_>>()?,
            };
            for Element { part, location, policy } in elements {
                let ty = self.type_at(part, location);
                let value = if reg.is(Reg::UNDEF) {
                    self.values.undefined(ty)
                } else {
                    self.values.read(part, ty)
                };
                inst.draft.operands.push((Operand::input(value).with(policy), location));
            }
        }
        Ok(())
    }

    /// RISC-V's round for vectors may fold a reload into an instruction that reads the first element.
    fn earlier_fold(&mut self, inst: &mut Instruction<'_>) -> Result<()> {
        for (operand, place) in
            inst.before.operands.iter().zip(inst.allocated.map_or(&[][..], |it| it.1))
        {
            if let (Some(old), &Some(At::Slot(new, offset, _))) =
                (self.script.round.before.spill_slot(operand), place)
            {
                let bank = self.script.target.isa.banks.len() - 1;
                let size = self.registers.sizes[bank];
                if size == 0 || !inst.before.is(Inst::REMOVABLE) {
                    return Err(Refusal::unchecked(
                        "it has a spill slot before allocation, and does not just read it",
                    ));
                }
                let part = self.values.slot(old, 0, bank, size);
                let value = self.values.read(part, self.registers.ty(bank, size));
                inst.draft.operands.push((
                    Operand::input(value).with(Policy::Any),
                    self.places.slot(new, offset, size)?,
                ));
            }
        }
        Ok(())
    }

    fn fixed(&mut self, piece: Piece, register: usize) -> Result<Element> {
        let reg = self.registers.reg(piece.root, piece.offset)?;
        Ok(Element {
            part: self.values.piece(piece, register),
            location: reg.into(),
            policy: Policy::Fixed(reg),
        })
    }

    /// A callee or the user's assembly may leave anything above a narrow result.
    fn upper(&self, inst: &Inst) -> Upper {
        let is_assembly = self.script.target.meaning(inst).is_assembly();
        if is_assembly || inst.is(Inst::CALL) { Upper::Unknown } else { Upper::Computed }
    }

    fn virtual_outputs(&mut self, inst: &mut Instruction<'_>) -> Result<()> {
        let upper = self.upper(inst.before);
        for (at, reg) in
            inst.before.regs().filter(|(_, reg)| reg.is(Reg::DEF) && reg.physical().is_none())
        {
            let is_named = |it: &Reg| it.register == reg.register && !it.is(Reg::IMPLICIT);
            if reg.is(Reg::IMPLICIT) && inst.before.defs().any(is_named) {
                continue;
            }
            let tied = inst.tied_input(at, reg);
            for (number, Element { part, location, mut policy }) in
                (0..).zip(self.elements(inst, at, reg)?)
            {
                if let Some(first) = tied {
                    policy = if location.is_memory() {
                        Policy::TiedAny(first + number)
                    } else {
                        Policy::Tied(first + number)
                    };
                }
                let part =
                    if matches!(upper, Upper::Computed) { self.computed(part) } else { part };
                let value = if self.remade.contains_key(&inst.source) {
                    self.remade_values(inst.source)?[usize::from(number)]
                } else {
                    self.result(part, location)
                };
                inst.output(value, reg.is(Reg::EARLY_CLOBBER), policy, location);
                inst.writes.push((part, value, upper));
            }
        }
        Ok(())
    }

    /// The value for an output to define: the variable itself, if `part` is all of it.
    fn result(&mut self, part: Part, location: Location) -> Value {
        let (ty, out) = (self.type_at(part, location), &mut self.values.out);
        if out.builder.value_type(part.variable) == ty {
            part.variable
        } else {
            out.value(ty, part.subject)
        }
    }

    fn masks(&mut self, inst: &mut Instruction<'_>) {
        let machine = &self.registers.machine;
        // The results of a statepoint come after its call, so they may be in registers that the call destroys.
        let outputs = inst.draft.operands.iter().filter(|it| it.0.role().is_output());
        let results = machine.overlaps_of(outputs.filter_map(|it| it.1.reg()).collect::<RegSet>());
        for operand in &inst.before.operands {
            let &record::Operand::Mask(mask) = operand else { continue };
            let set = self.apply_mask(mask);
            if machine.set_regs(set).intersects(results) {
                inst.draft
                    .clobbers
                    .extend((machine.set_regs(set) - results).iter().map(Clobber::from));
            } else {
                inst.draft.clobbers.push(set.into());
            }
        }
    }

    fn fixed_outputs(&mut self, inst: &mut Instruction<'_>) -> Result<()> {
        let defs = self.fixed_defs(inst.before);
        // Folding changes the opcode, and the new one may destroy more.
        let folded =
            inst.allocated.map(|it| it.0).filter(|after| after.opcode != inst.before.opcode);
        for root in folded.map_or(Vec::new(), |after| self.side_effects(after)) {
            if !defs.contains_key(&root) {
                inst.draft.clobbers.push(self.registers.reg(root, 0)?.into());
            }
        }
        for FixedDef { piece, register, is_dead, mut is_early } in defs.into_values() {
            let Element { part, location, mut policy } = self.fixed(piece, register)?;
            // An early write may share its register with the input that is fixed there too, and with no other.
            let overlaps =
                location.reg().map_or(RegSet::EMPTY, |it| self.registers.machine.overlaps(it));
            let is_fixed_here = |it: &Operand| {
                it.role().is_input()
                    && matches!(it.policy(), Policy::Fixed(reg) if overlaps.contains(reg))
            };
            let readers =
                (0..).zip(&inst.draft.operands).filter(|(_, it)| is_early && is_fixed_here(&it.0));
            match Vec::from_iter(readers)[..] {
                [] => {}
                [(input, &(_, at))] if at == location => policy = Policy::Tied(input),
                _ => is_early = false,
            }
            let keeps = self.script.target.bank(piece.bank).keeps_rest(piece.offset, piece.size);
            if is_dead && !keeps {
                self.values.live_roots.remove(&piece.root);
                if is_early && inst.allocated.is_some() {
                    inst.draft
                        .operands
                        .push((Operand::temp(self.type_at(part, location)).with(policy), location));
                } else {
                    inst.draft.clobbers.push(self.registers.reg(piece.root, 0)?.into());
                }
            } else {
                let value = self.result(part, location);
                inst.output(
                    value,
                    is_early,
                    policy,
                    if inst.allocated.is_some() { location } else { Location::None },
                );
                inst.writes.push((part, value, self.upper(inst.before)));
            }
        }
        Ok(())
    }

    /// An instruction may name one root several times, as `$al` and `$ax`.
    fn fixed_defs(&self, inst: &Inst) -> BTreeMap<usize, FixedDef> {
        let (target, round) = (self.script.target, self.script.round);
        let fixed = inst
            .regs()
            .filter_map(|(_, reg)| Some((reg, round.allocatable(reg).and(reg.physical())?)));
        let mut defs: BTreeMap<usize, FixedDef> = BTreeMap::new();
        for (reg, register) in fixed.filter(|(reg, _)| reg.is(Reg::DEF)) {
            let (is_dead, is_early) = (reg.is(Reg::DEAD), reg.is(Reg::EARLY_CLOBBER));
            for &piece in target.pieces(register) {
                let def = defs.entry(piece.root).or_insert(FixedDef {
                    piece,
                    register,
                    is_dead,
                    is_early,
                });
                let (start, end) = (
                    def.piece.offset.min(piece.offset),
                    (def.piece.offset + def.piece.size).max(piece.offset + piece.size),
                );
                def.register = if piece.size > def.piece.size { register } else { def.register };
                def.piece =
                    Piece { offset: start, size: (end - start).next_power_of_two(), ..piece };
                (def.is_dead, def.is_early) = (def.is_dead && is_dead, def.is_early || is_early);
            }
        }
        defs
    }
}

impl Instruction<'_> {
    fn output(&mut self, value: Value, is_early: bool, policy: Policy, location: Location) {
        let operand = if is_early { Operand::early_output(value) } else { Operand::output(value) };
        self.draft.operands.push((operand.with(policy), location));
    }

    /// The LIR input that the definition `reg`, which is operand `at`, is tied to. Folding may change the ties.
    fn tied_input(&self, at: usize, reg: &Reg) -> Option<u16> {
        let (after, places) = self.allocated?;
        let input = match places[at]? {
            At::Operand(new) => {
                let tied = after.operands[new].reg()?.tied?;
                places.iter().position(|&it| it == Some(At::Operand(tied as usize)))?
            }
            _ => reg.tied? as usize,
        };
        self.first_inputs[input]
    }
}
