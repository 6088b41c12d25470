//! Copies, spills, reloads and constants: renamings in the source, and moves on the machine.

use super::effect::{Address, Effect, Recipe};
use super::output::Draft;
use super::places::Place;
use super::values::{Part, Upper, widens};
use super::{Importer, Refusal, Result};
use crate::record::{Inst, Reg};
use regproof_lir::{Location, Move, Value};

fn zip_elements<A, B>(to: Vec<A>, from: Vec<B>) -> Result<impl Iterator<Item = (A, B)>> {
    if to.len() != from.len() {
        return Err(Refusal::unchecked("it copies between tuples of different shapes"));
    }
    Ok(to.into_iter().zip(from))
}

impl Importer<'_> {
    /// Adds what `inst` of the code before allocation does.
    pub(super) fn rename(&mut self, inst: &Inst, effect: &Effect) -> Result<()> {
        for root in self.side_effects(inst) {
            self.values.live_roots.remove(&root);
        }
        let to = match effect {
            Effect::Undefine(to) => {
                self.values.parts(to)?.into_iter().for_each(|part| self.values.undefine(part));
                to
            }
            Effect::Copy { to, from, always_runs } => {
                let pairs =
                    zip_elements(self.values.parts(to)?, self.values.parts(from)?)?.collect();
                let has_upper = to.physical().is_none() || widens(inst, to);
                self.copy(pairs, |from| match () {
                    () if *always_runs => Upper::Computed,
                    () if has_upper => Upper::Copied(from),
                    () => Upper::Unknown,
                });
                to
            }
            Effect::Constant { to, recipe } => {
                for (element, part) in self.values.parts(to)?.into_iter().enumerate() {
                    let constant = self.constant(recipe, to, element, part.bank, part.size);
                    let ty =
                        self.registers.ty(part.bank, part.size.min(self.values.out.size(constant)));
                    let value = self.values.view(constant, 0, ty, part.subject);
                    self.values.write(part, value, Upper::Computed);
                }
                to
            }
            Effect::Reload { to, from, .. } => {
                let pairs = self.earlier_spill(to, *from)?;
                self.copy(pairs, |_| Upper::Unknown);
                return Ok(());
            }
            Effect::Spill { to, from, .. } => {
                let pairs = self
                    .earlier_spill(from, *to)?
                    .into_iter()
                    .map(|(reg, slot)| (slot, reg))
                    .collect();
                self.copy(pairs, |_| Upper::Unknown);
                return Ok(());
            }
            Effect::SpillConstant { .. } | Effect::Opaque => {
                return Err(Refusal::unchecked("an earlier round spilled a constant"));
            }
        };
        self.values.undefine_others([to].into_iter())
    }

    /// Copies the second part of each pair to the first, all at once.
    fn copy(&mut self, pairs: Vec<(Part, Part)>, upper: impl Fn(Part) -> Upper) {
        let read = |&(to, from): &(Part, Part)| {
            let value =
                self.values.read(from, self.registers.ty(from.bank, from.size.min(to.size)));
            if pairs.len() > 1 { self.values.snapshot(value, from.subject) } else { value }
        };
        let values: Vec<Value> = pairs.iter().map(read).collect();
        pairs
            .into_iter()
            .zip(values)
            .for_each(|((to, from), value)| self.values.write(to, value, upper(from)));
    }

    /// The parts of `regs`, each with its variable in a slot of an earlier round.
    fn earlier_spill(
        &mut self,
        regs: &[Reg],
        Address { slot, mut offset }: Address,
    ) -> Result<Vec<(Part, Part)>> {
        let mut pairs = Vec::new();
        for reg in regs {
            for part in self.values.parts(reg)? {
                pairs.push((part, self.values.slot(slot, offset, part.bank, part.size)));
                offset += i64::from(part.size);
            }
        }
        Ok(pairs)
    }

    /// One element of what `recipe` puts in `to`. Its size is that of the opcode's class, which both sides know.
    pub(super) fn constant(
        &mut self,
        recipe: &Recipe,
        to: &Reg,
        element: usize,
        bank: usize,
        size: u16,
    ) -> Value {
        let declared =
            to.class.and_then(|class| self.script.target.elements(class as usize).nth(element));
        self.values.constant(
            recipe,
            element,
            bank,
            declared.filter(|it| it.bank == bank).map_or(size, |it| it.size),
        )
    }

    /// The roots that `inst` defines in passing, such as the flags. An implicit definition that overlaps an
    /// explicit one is only a note on liveness.
    pub(super) fn side_effects(&self, inst: &Inst) -> Vec<usize> {
        let (target, round) = (self.script.target, self.script.round);
        let explicit = inst.defs().filter(|it| !it.is(Reg::IMPLICIT)).filter_map(Reg::physical);
        let implicit =
            inst.defs().filter(|it| it.is(Reg::IMPLICIT) && round.allocatable(it).is_some());
        let others = implicit
            .filter_map(Reg::physical)
            .filter(|&it| !explicit.clone().any(|def| target.share_a_root(def, it)));
        others.flat_map(|it| target.pieces(it)).map(|piece| piece.root).collect()
    }

    /// Adds what `inst` of the allocated code does.
    pub(super) fn perform(&mut self, inst: &Inst, effect: &Effect) -> Result<()> {
        let mut destroyed = self.side_effects(inst);
        let group: Vec<Move> = match effect {
            Effect::Undefine(_) | Effect::Opaque => return Ok(()),
            // Later passes may or may not delete a copy that is marked dead.
            Effect::Copy { to, from, .. }
                if inst.defs().all(|it| it.is(Reg::DEAD))
                    && to.register != from.register
                    && to.sub == 0 =>
            {
                let pieces = to.physical().map_or(&[][..], |it| self.script.target.pieces(it));
                destroyed.extend(pieces.iter().map(|piece| piece.root));
                Vec::new()
            }
            Effect::Copy { to, from, always_runs } => {
                let pairs = zip_elements(self.places.of(to)?, self.places.of(from)?)?;
                let moved = pairs.filter(|(to, from)| *always_runs || to.location != from.location);
                moved
                    .map(|(to, from)| {
                        self.sized(from.location, to.location, from.size.min(to.size))
                    })
                    .collect()
            }
            Effect::Constant { to, recipe } => {
                for (element, place) in self.places.of(to)?.into_iter().enumerate() {
                    let constant = self.constant(recipe, to, element, place.bank, place.size);
                    self.materialize(constant, place.location);
                }
                Vec::new()
            }
            Effect::Reload { to, from, size } => self
                .spill_code(to, *from, *size)?
                .into_iter()
                .map(|(reg, slot, size)| self.sized(slot, reg, size))
                .collect(),
            Effect::Spill { to, from, size } => self
                .spill_code(from, *to, *size)?
                .into_iter()
                .map(|(reg, slot, size)| self.sized(reg, slot, size))
                .collect(),
            Effect::SpillConstant { to, recipe, size } => {
                const GENERAL_PURPOSE: usize = 0;
                if *size > self.registers.sizes[GENERAL_PURPOSE] {
                    return Err(Refusal::wrong(
                        "slot_fits",
                        "the constant is wider than any value of the function",
                    ));
                }
                let (slot, constant) = (
                    self.places.slot(to.slot, to.offset, *size)?,
                    self.values.constant(recipe, 0, GENERAL_PURPOSE, *size),
                );
                self.materialize(constant, slot);
                Vec::new()
            }
        };
        self.values.out.moves(&group);
        if !destroyed.is_empty() {
            let clobbers = destroyed
                .into_iter()
                .map(|root| Ok(self.registers.reg(root, 0)?.into()))
                .collect::<Result<_>>()?;
            let out = &mut self.values.out;
            out.add(
                out.block,
                self.script.target.opcode(inst),
                Draft { clobbers, ..Draft::default() },
            );
        }
        Ok(())
    }

    /// A move that gives its size only where LIR needs it.
    fn sized(&self, from: Location, to: Location, size: u16) -> Move {
        let machine = &self.registers.machine;
        let mut sizes = [from, to]
            .into_iter()
            .filter_map(Location::reg)
            .map(|it| machine.class_size(machine.reg_class(it)))
            .peekable();
        if sizes.peek().is_some() && sizes.all(|it| it == size) {
            Move::new(from, to)
        } else {
            Move::new(from, to).sized(size)
        }
    }

    /// For each element of `regs`: its register, its bytes of the slot, and how many those are.
    fn spill_code(
        &mut self,
        regs: &[Reg],
        Address { slot, mut offset }: Address,
        size: Option<u16>,
    ) -> Result<Vec<(Location, Location, u16)>> {
        let mut all = Vec::new();
        for reg in regs {
            for Place { location, size: whole, .. } in self.places.of(reg)? {
                let size = size.unwrap_or(whole);
                all.push((location, self.places.slot(slot, offset, size)?, size));
                offset += i64::from(size);
            }
        }
        Ok(all)
    }

    fn materialize(&mut self, constant: Value, to: Location) {
        let (machine, size) = (&self.registers.machine, self.values.out.size(constant));
        let (from, class) = (
            Location::Constant(constant),
            machine.type_class(self.values.out.builder.value_type(constant)),
        );
        match to.reg() {
            None => self.values.out.moves(&[Move::new(from, to).sized(size)]),
            Some(reg) if machine.reg_class(reg) == class => {
                self.values.out.moves(&[Move::new(from, to)])
            }
            // In LIR a constant goes only to registers of its own class.
            Some(_) => {
                let halfway = self.places.operand();
                self.values.out.moves(&[Move::new(from, halfway).sized(size)]);
                self.values.out.moves(&[Move::new(halfway, to).sized(size)]);
            }
        }
    }
}
