//! Any instruction, solved as a whole.
//!
//! The solver gives registers to the operands that must have them, as near as it can to where the
//! values are. Values in the way then move aside or go home, and the operands that can be anywhere
//! take what is left. All the moves for that happen at once, so each reads the state from before.

use super::Scan;
use super::tuning;
use crate::intervals::code::{Access, Mention};
use crate::plan::{Place, Shift, Site};
use crate::util::NONE;
use regproof_lir::constraints::{Solver, Unsolved};
use regproof_lir::{Operand, Policy, Reg, RegSet, Role, Safepoint, Value};

#[derive(Default)]
pub(super) struct Scratch {
    /// Values that must last through the instruction and have lost their register, each with the
    /// cost of leaving it so, and a move that has no destination yet.
    displaced: Vec<(f32, Shift)>,
    /// The values that are read late, in order.
    late: Vec<Value>,
}

/// How an instruction uses the registers. Each set has all that overlaps its members.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// In use by an operand when the inputs are read.
    busy: RegSet,
    /// Those of `busy` that no longer give other operands the value that is in them now.
    overwritten: RegSet,
    /// Clobbered or written by the end.
    lost: RegSet,
    /// The registers that inputs are read from, and nothing that only overlaps them.
    read: RegSet,
}

/// The operands of the current step.
#[derive(Clone, Copy)]
struct Operands<'a> {
    first: usize,
    operands: &'a [Operand],
    mentions: &'a [Mention],
}

impl<'a> Operands<'a> {
    #[inline]
    fn iter(self) -> impl Iterator<Item = (usize, Operand, Mention)> + 'a {
        let pairs = self.operands.iter().zip(self.mentions);
        (self.first..).zip(pairs).map(|(at, (&operand, &mention))| (at, operand, mention))
    }
}

impl Scan<'_> {
    pub(super) fn constrained(
        &mut self,
        solver: &mut Solver,
        scratch: &mut Scratch,
    ) -> Result<(), Unsolved> {
        let code = &self.intervals.code;
        let step = &code.steps[self.step as usize];
        let range = step.operands.range();
        let own = Operands {
            first: range.start,
            operands: &code.operands[range.clone()],
            mentions: &code.mentions[range],
        };
        if let [constant] = own.mentions
            && constant.writes()
            && self.is_put_off(constant.value)
        {
            self.plan.places[own.first] = Place::Constant(constant.value);
            self.census(Safepoint::No);
            return Ok(());
        }
        scratch.late.clear();
        for (at, _, mention) in own.iter() {
            self.pass(at, mention.value);
            scratch.late.extend((mention.access == Access::LateRead).then_some(mention.value));
        }
        scratch.late.sort_unstable();
        let mut usage = self.solve(solver, own, &scratch.late, code.clobbers_of(step))?;
        let is_flexible = own.operands.iter().any(|operand| is_flexible(*operand));
        if is_flexible {
            self.read_in_place(own, &mut usage);
        }
        self.displace(own, &usage, scratch);
        self.relocate(&usage, &mut scratch.displaced);
        if is_flexible {
            self.place_flexible(own, &mut usage);
        }
        self.plan.end_group(Site::BeforeStep(self.step), usage.read | self.registers.occupied);
        self.conclude(own, &scratch.late, step.safepoint);
        Ok(())
    }

    /// Whether the value that operand `at` reads must last through the instruction.
    #[inline]
    fn lasts(&self, at: usize, value: Value, late: &[Value]) -> bool {
        !self.intervals.ranges.after[at].is_dead || late.binary_search(&value).is_ok()
    }

    /// Places the operands that need a register or an outgoing slot, and moves the inputs there.
    fn solve(
        &mut self,
        solver: &mut Solver,
        own: Operands<'_>,
        late: &[Value],
        clobbers: RegSet,
    ) -> Result<Usage, Unsolved> {
        let (machine, code) = (self.machine, &self.intervals.code);
        let mut wants = Wants { clobbers, ..Wants::default() };
        for (at, operand, mention) in own.iter() {
            if let Some(reg) = self.registers.reg(mention.value).filter(|_| mention.reads()) {
                wants.inputs.insert(reg);
                if !self.lasts(at, mention.value, late) {
                    wants.leaving.insert(reg);
                }
            }
            if let (true, Policy::Fixed(reg)) = (mention.writes(), operand.policy()) {
                wants.clobbers |= machine.overlaps(reg);
            }
        }
        let class_of = |value: Value| code.values[value.index()].class;
        let choose = |at: usize, regs: RegSet| self.choose(own.first + at, regs, &mut wants);
        let regs = solver.solve(machine, own.operands, class_of, clobbers, choose)?;
        let mut usage = Usage { lost: clobbers, ..Usage::default() };
        for ((at, operand, mention), &reg) in own.iter().zip(regs) {
            if let Policy::Out(offset) = operand.policy() {
                self.plan.places[at] = Place::Out(offset);
                self.plan.shifts.push(self.registers.shift(mention.value, Place::Out(offset)));
            }
            let Some(reg) = reg else { continue };
            let shadow = machine.overlaps(reg);
            self.plan.places[at] = Place::Reg(reg);
            self.unopened -= shadow;
            if mention.writes() {
                usage.lost |= shadow;
            }
            if mention.access == Access::EarlyWrite {
                usage.busy |= shadow;
                usage.overwritten |= shadow;
            } else if mention.reads() && !usage.read.contains(reg) {
                usage.read.insert(reg);
                usage.busy |= shadow;
                if self.registers.reg(mention.value) != Some(reg) {
                    usage.overwritten |= shadow;
                    self.plan.shifts.push(self.registers.shift(mention.value, Place::Reg(reg)));
                }
            }
        }
        Ok(usage)
    }

    /// One of `regs` for operand `at`.
    fn choose(&mut self, at: usize, regs: RegSet, wants: &mut Wants) -> Reg {
        let (machine, mentions) = (self.machine, &self.intervals.code.mentions);
        let (mention, occupied) = (mentions[at], self.registers.occupied);
        let current =
            self.registers.reg(mention.value).filter(|&reg| mention.reads() && regs.contains(reg));
        if let Some(reg) = current.filter(|&reg| mention.tie == NONE || wants.leaving.contains(reg))
        {
            return reg;
        }
        let taken = if mention.access == Access::Write {
            (occupied - wants.leaving) | wants.loaded
        } else {
            occupied
        };
        let mut free = regs - machine.overlaps_of(taken);
        let is_kept =
            mention.reads() && mention.tie == NONE && !self.intervals.ranges.after[at].is_dead;
        if is_kept && !(free - wants.clobbers - self.unopened).is_empty() {
            free -= wants.clobbers;
        }
        let mut evictable =
            (regs - free - machine.overlaps_of(wants.inputs)) | current.into_iter().collect();
        if evictable.is_empty() {
            evictable = regs - free;
        }
        let value = mentions.get(mention.tie as usize).map_or(mention.value, |output| output.value);
        let reg = self.pick(value, free, evictable).unwrap_or_default();
        if is_kept {
            wants.loaded.insert(reg);
        }
        reg
    }

    /// Lets early reads that can be anywhere use the register that their value is in.
    fn read_in_place(&mut self, own: Operands<'_>, usage: &mut Usage) {
        for (at, operand, mention) in own.iter() {
            if (mention.access, operand.policy(), self.plan.places[at])
                == (Access::Read, Policy::Any, Place::Nowhere)
                && let Some(reg) = self
                    .registers
                    .reg(mention.value)
                    .filter(|&reg| !usage.overwritten.contains(reg))
            {
                self.plan.places[at] = Place::Reg(reg);
                usage.read.insert(reg);
                usage.busy |= self.machine.overlaps(reg);
            }
        }
    }

    /// Leaves in the registers only values that are safe there, and lists the others that are
    /// still needed.
    fn displace(&mut self, own: Operands<'_>, usage: &Usage, scratch: &mut Scratch) {
        let Scratch { displaced, late } = scratch;
        displaced.clear();
        // A read that has no place yet needs its value as much as a late one does.
        let unplaced = own.iter().filter(|&(at, _, mention)| {
            mention.access == Access::Read && self.plan.places[at] == Place::Nowhere
        });
        let count = late.len();
        late.extend(unplaced.map(|(_, _, mention)| mention.value));
        if late.len() > count {
            late.sort_unstable();
        }
        for (at, _, mention) in own.iter().filter(|(_, _, mention)| mention.reads()) {
            if !self.lasts(at, mention.value, late) {
                self.registers.release(mention.value);
            }
        }
        for reg in (self.registers.occupied & (usage.overwritten | usage.lost)).iter() {
            let value = self.registers.holder(reg);
            displaced.push((0.0, self.registers.shift(value, Place::Nowhere)));
            self.registers.release(value);
        }
        // An input's own register will do, if the instruction leaves it alone.
        for (at, _, Mention { value, .. }) in own.iter().filter(|(_, _, mention)| mention.reads()) {
            let Place::Reg(reg) = self.plan.places[at] else { continue };
            if self.registers.reg(value).is_some() || !self.lasts(at, value, late) {
                continue;
            }
            let listed = displaced.iter().position(|(_, shift)| shift.value == value);
            if !usage.lost.contains(reg) {
                let is_dirty =
                    listed.is_some_and(|listed| !displaced.swap_remove(listed).1.is_stored);
                self.registers.bind(value, reg, is_dirty);
            } else if listed.is_none() {
                self.registers.tracks[value.index()].is_dirty = false;
                displaced.push((0.0, self.registers.shift(value, Place::Nowhere)));
            }
        }
    }

    /// Moves each displaced value to a register that is safe, if that pays, and else home.
    fn relocate(&mut self, usage: &Usage, displaced: &mut [(f32, Shift)]) {
        for (cost, shift) in displaced.iter_mut() {
            *cost = self.eviction_cost(shift.value);
        }
        displaced.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        // A register that has been moved into is not taken away again.
        let mut barred = usage.busy | usage.lost;
        for &(cost, shift) in &*displaced {
            let is_constant = self.registers.tracks[shift.value.index()].is_constant;
            let safe = self.allocatable(shift.value) - barred;
            if let Some(reg) = (!is_constant && !safe.is_empty())
                .then(|| self.refuge(&shift, cost, safe))
                .flatten()
            {
                for held in (self.machine.overlaps(reg) & self.registers.occupied).iter() {
                    let victim = self.registers.holder(held);
                    self.plan.shifts.extend(self.registers.store(victim));
                    self.registers.release(victim);
                }
                self.plan.shifts.push(Shift { to: Place::Reg(reg), ..shift });
                self.registers.bind(shift.value, reg, !shift.is_stored);
                barred |= self.machine.overlaps(reg);
                self.unopened -= barred;
            } else if !shift.is_stored && !is_constant {
                self.plan.shifts.push(Shift { to: Place::Home(shift.value), ..shift });
            }
        }
    }

    /// One of the `safe` registers, if a displaced value whose eviction has this `cost` should take it.
    fn refuge(&mut self, shift: &Shift, cost: f32, safe: RegSet) -> Option<Reg> {
        if shift.is_stored && cost < tuning::MOVE_MIN * crate::cost::LOAD {
            return None;
        }
        let free = safe - self.machine.overlaps_of(self.registers.occupied);
        self.pick_free(shift.value, free).or_else(|| {
            let (reg, victim_cost) = self.victim(safe - free)?;
            (victim_cost * tuning::DISPLACE < cost).then_some(reg)
        })
    }

    /// Places the remaining operands: in a register if one is at hand, and else at home.
    fn place_flexible(&mut self, own: Operands<'_>, usage: &mut Usage) {
        for (at, operand, mention) in own.iter() {
            if self.plan.places[at] == Place::Nowhere && mention.reads() {
                self.plan.places[at] = self.place_read(at, operand, usage);
            }
        }
        for (at, operand, mention) in own.iter() {
            if self.plan.places[at] != Place::Nowhere || mention.reads() {
                continue;
            }
            self.plan.places[at] = if mention.writes() {
                self.place_write(mention, operand, usage)
            } else if operand.role() == Role::Recovered {
                let is_undone = |input: &Mention| {
                    own.operands[input.tie as usize - own.first].role().is_output()
                };
                let tied = own.iter().find(|(_, _, input)| {
                    input.reads()
                        && input.value == mention.value
                        && input.tie != NONE
                        && is_undone(input)
                });
                tied.map_or(Place::Nowhere, |(input, _, _)| self.plan.places[input])
            } else {
                Place::Nowhere
            };
        }
    }

    fn place_read(&mut self, at: usize, operand: Operand, usage: &mut Usage) -> Place {
        let value = self.intervals.code.mentions[at].value;
        let track = self.registers.tracks[value.index()];
        if operand.policy() == Policy::Any {
            if let Some(reg) = track.reg {
                return Place::Reg(reg);
            } else if operand.role().is_snapshot() {
                return if track.is_constant { Place::Constant(value) } else { Place::Home(value) };
            }
        }
        // The moves so far read the old state: a value that one of them stores, or puts in a new
        // register, is not yet in that place when another reads it.
        let earlier = &self.plan.shifts[..];
        let group = self.plan.groups.last().map_or(0, |group| group.shifts.end as usize);
        let moved = |to: Place| {
            earlier[group..].iter().find(|shift| shift.value == value && shift.to == to).copied()
        };
        if moved(Place::Home(value)).is_some() {
            return Place::Home(value);
        }
        let arriving = track.reg.and_then(|reg| moved(Place::Reg(reg)));
        if operand.policy() == Policy::Any && (track.is_constant || self.urgency(value) > 0.5) {
            let taken = usage.busy | usage.lost | self.machine.overlaps_of(self.registers.occupied);
            if let Some(reg) = self.pick_free(value, self.allocatable(value) - taken) {
                self.plan.shifts.push(self.registers.shift(value, Place::Reg(reg)));
                self.registers.bind(value, reg, false);
                self.unopened -= self.machine.overlaps(reg);
                return Place::Reg(reg);
            }
        }
        let store = Shift {
            to: Place::Home(value),
            ..arriving.unwrap_or(self.registers.shift(value, Place::Nowhere))
        };
        if !store.is_stored {
            self.plan.shifts.push(store);
            self.registers.tracks[value.index()].is_dirty = false;
        }
        Place::Home(value)
    }

    fn place_write(&mut self, mention: Mention, operand: Operand, usage: &mut Usage) -> Place {
        let mut taken = usage.lost | self.machine.overlaps_of(self.registers.occupied);
        // Late inputs are among the busy registers, so no output takes any of those.
        taken |= usage.busy;
        if operand.policy() == Policy::Any
            && let Some(reg) =
                self.pick_free(mention.value, self.allocatable(mention.value) - taken)
        {
            usage.lost |= self.machine.overlaps(reg);
            self.unopened -= usage.lost;
            return Place::Reg(reg);
        }
        Place::Home(mention.value)
    }

    /// Takes the census, frees the values that end here and defines the outputs.
    fn conclude(&mut self, own: Operands<'_>, late: &[Value], safepoint: Safepoint) {
        let after = &self.intervals.ranges.after;
        self.census(safepoint);
        if !late.is_empty() {
            let ended = own.iter().filter(|&(at, _, mention)| mention.reads() && after[at].is_dead);
            ended.for_each(|(_, _, mention)| self.registers.release(mention.value));
        }
        for (at, _, Mention { value, .. }) in own.iter().filter(|(_, _, mention)| mention.writes())
        {
            match self.plan.places[at] {
                Place::Reg(_) if after[at].is_dead => {}
                Place::Reg(reg) => self.define(value, reg),
                _ => self.define_at_home(value),
            }
        }
    }

    fn census(&mut self, safepoint: Safepoint) {
        if self.plan.has_labels || safepoint != Safepoint::No {
            self.plan.take_census(self.step, self.registers.residents());
        }
    }

    pub(super) fn define_at_home(&mut self, value: Value) {
        self.plan.first_place[value.index()] = Place::Home(value);
        self.registers.tracks[value.index()].is_always_stored = true;
    }
}

/// What the choices for an instruction's operands have to respect.
#[derive(Default)]
struct Wants {
    /// The registers that hold its inputs now, and those of them whose values end with it.
    inputs: RegSet,
    leaving: RegSet,
    /// Where inputs that live on are being loaded.
    loaded: RegSet,
    /// Its clobbers and fixed outputs.
    clobbers: RegSet,
}

/// Whether the solver may leave `operand` without a place.
#[inline]
fn is_flexible(operand: Operand) -> bool {
    matches!(operand.policy(), Policy::Any | Policy::Stack | Policy::Arg(_))
}
