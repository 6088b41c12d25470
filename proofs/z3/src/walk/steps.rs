//! The four steps of an instruction, as `docs/correctness.md` gives them.

use super::{Doubt, Mode, State, Walk};
use crate::bits::{Bits, both, uninterpreted, unknown};
use crate::subject::Subject;
use crate::world::{one_collection, relocate};
use crate::{Read, Unknown};
use regproof_lir::isa::Guard;
use regproof_lir::{Block, Function, Inst, Location, Operand, Place, Policy, RegKind, RegSet};
use regproof_lir::{Role, Rooted, Safepoint, Value};
use std::collections::BTreeMap;
use z3::ast::BV;

/// An instruction under way.
pub(super) struct Step<'a> {
    pub block: Block,
    pub inst: Inst,
    operands: &'a [Operand],
    places: Vec<Location>,
    /// What the instruction took from each operand that it has read.
    pub seen: Vec<Option<BV>>,
}

impl Step<'_> {
    fn with(&self, roles: &[Role]) -> Vec<usize> {
        (0..self.operands.len()).filter(|&at| roles.contains(&self.operands[at].role())).collect()
    }
}

impl Walk<'_> {
    pub(super) fn instruction(
        &mut self,
        state: &mut State,
        block: Block,
        inst: Inst,
    ) -> Result<(), Unknown> {
        let Subject { machine, body, decoded, .. } = self.subject;
        let (operands, places) = (body.operand_slice(inst), self.subject.places(inst));
        let mut step = Step { block, inst, operands, places, seen: vec![None; operands.len()] };
        let (decoded, age) = (decoded[inst.index()].as_ref(), state.world.age.clone());
        self.read_labels(state, inst);
        self.read_roots(state, inst);
        self.read_bases(state, inst);
        self.read_inputs(state, &mut step);

        let mut outputs = match decoded {
            Some(decoded) => self.execute(state, &step, decoded)?,
            None => BTreeMap::new(),
        };
        let mut output = |at: usize| outputs.remove(&at);
        self.write_outputs(state, &step, Role::EarlyOutput, &mut output);
        state.storage.destroy_just(machine.overlaps_of(body.clobbers(inst)));
        self.destroy(state, &step, Role::Temp);
        self.end_instruction(state);
        if body.safepoint(inst) != Safepoint::No {
            self.collect(state, &step, &age)?;
        }
        self.write_outputs(state, &step, Role::Output, &mut output);

        // A guard that has written nothing when it fails finds its snapshot as it was before.
        let before = step.seen.clone();
        for at in step.with(&[Role::LateInput, Role::Snapshot]) {
            self.read_operand(state, &mut step, at);
        }
        self.read_roots(state, inst);
        let Some(decoded) = decoded else { return Ok(()) };
        let late =
            decoded.snapshot.iter().filter(|_| decoded.op.spec().guard != Guard::BeforeWriting);
        let mut seen = before;
        late.for_each(|term| seen[term.position] = step.seen[term.position].clone());
        self.stop(state, &Step { seen, ..step }, decoded)
    }

    /// Steps 1 and 2. A tied input is read before step 1, and a late read must be in place by then.
    fn read_inputs(&mut self, state: &mut State, step: &mut Step) {
        let tied = self.subject.ties(step.inst).into_iter().map(|(input, _)| input);
        for at in tied.chain(step.with(&[Role::LateInput, Role::Snapshot])).collect::<Vec<_>>() {
            self.read_operand(state, step, at);
        }
        self.destroy(state, step, Role::Temp);
        self.destroy(state, step, Role::EarlyOutput);
        for at in step.with(&[Role::Input, Role::EarlySnapshot]) {
            if step.seen[at].is_none() {
                self.read_operand(state, step, at);
            }
        }
    }

    fn destroy(&self, state: &mut State, step: &Step, role: Role) {
        for at in step.with(&[role]) {
            let size = self.written_size(step.operands[at]);
            state.storage.destroy(self.subject.machine, step.places[at], size);
        }
    }

    fn written_size(&self, operand: Operand) -> u32 {
        let Subject { machine, body, .. } = self.subject;
        let ty = operand.temp_type().or(operand.value().map(|value| body.value_type(value)));
        match (ty, operand.policy()) {
            (Some(ty), Policy::Arg(_)) => machine.move_size(ty).into(),
            (ty, _) => ty.map_or(0, |ty| machine.type_size(ty).into()),
        }
    }

    /// An output to which `computed` gives no bits is opaque.
    fn write_outputs(
        &self,
        state: &mut State,
        step: &Step,
        role: Role,
        computed: &mut impl FnMut(usize) -> Option<BV>,
    ) {
        let machine = self.subject.machine;
        for at in step.with(&[role]) {
            let operand = step.operands[at];
            let Some(value) = operand.value() else { continue };
            if matches!(operand.policy(), Policy::Same(_)) {
                continue;
            }
            let bits = self.subject.constant(value).unwrap_or_else(|| {
                let bits = computed(at).unwrap_or_else(|| unknown(self.subject.size(value)));
                state.values.insert(value, bits.clone());
                bits
            });
            state.storage.destroy(machine, step.places[at], self.written_size(operand));
            state.storage.write(machine, step.places[at], bits);
        }
    }

    /// What every instruction destroys, the jump of an added block included.
    pub(super) fn end_instruction(&self, state: &mut State) {
        state.storage.destroy_just(self.subject.machine.regs_of_kind(RegKind::Scratch));
        state.storage.destroy_outgoing();
    }

    /// Moves every traced value, and rewrites only the listed locations. `age` is the world's from
    /// before the instruction.
    fn collect(&mut self, state: &mut State, step: &Step, age: &BV) -> Result<(), Unknown> {
        let Subject { machine, body, allocation, .. } = self.subject;
        if body.safepoint(step.inst) == Safepoint::RootsAndLive {
            let early = step.with(&[Role::EarlyOutput]).into_iter();
            let early: RegSet = early.filter_map(|at| step.places[at].reg()).collect();
            let kept = early | allocation.live_registers(step.inst);
            state.storage.destroy_just(machine.regs().collect::<RegSet>() - kept);
        }
        state.world.age += one_collection();
        let (aged, collection) = (&state.world.age - age, unknown(8));
        let is_exact = self.subject.decoded[step.inst.index()].is_some();
        let moved = |bits: &BV| match bits.size() {
            8 if is_exact => relocate(bits, &aged),
            size => uninterpreted("relocate", &[&collection, bits], size),
        };
        let roots = self.roots(step.inst).map(|(_, value, location)| (location, value));
        for (location, value) in roots.collect::<BTreeMap<_, _>>() {
            let bits = state.storage.read(location, self.subject.size(value));
            state.storage.write(machine, location, moved(&bits));
        }
        for (&value, bits) in &mut state.values {
            if machine.trace(body.value_type(value)).is_some() {
                self.budget.spend(1)?;
                *bits = moved(bits);
            }
        }
        Ok(())
    }

    /// The safepoint entries that name a value. A temp's is destroyed in any case.
    fn roots(&self, inst: Inst) -> impl Iterator<Item = (u32, Value, Location)> + use<> {
        let Subject { body, allocation, .. } = self.subject;
        let roots = (0..).zip(allocation.roots(inst)).filter_map(|(at, root)| match root.holds {
            Rooted::Value(value) if value.index() < body.num_values() => {
                Some((at, value, root.location))
            }
            _ => None,
        });
        roots.collect::<Vec<_>>().into_iter()
    }

    fn read_roots(&mut self, state: &State, inst: Inst) {
        for (at, value, location) in self.roots(inst) {
            self.read(state, Read { place: Place::Root(inst, at), value, location });
        }
    }

    fn read_bases(&mut self, state: &State, inst: Inst) {
        let Subject { body, allocation, .. } = self.subject;
        for (at, derived, _) in self.roots(inst) {
            let Some(value) = body.base(derived) else { continue };
            let location = allocation.roots(inst)[at as usize].base;
            self.read(state, Read { place: Place::Root(inst, at), value, location });
        }
    }

    fn read_labels(&mut self, state: &State, inst: Inst) {
        let Subject { labels, label_values, allocation, .. } = self.subject;
        for &at in labels.get(&inst).into_iter().flatten() {
            let range = allocation.label_ranges()[at as usize];
            let Some(&value) = label_values.get(range.label as usize) else { continue };
            self.read(
                state,
                Read { place: Place::LabelRange(at), value, location: range.location },
            );
        }
    }

    fn read_operand(&mut self, state: &State, step: &mut Step, at: usize) {
        let Some(value) = step.operands[at].value() else { return };
        let place = Place::Operand(step.inst, at as u32);
        step.seen[at] = Some(self.read(state, Read { place, value, location: step.places[at] }));
    }

    /// Notes a doubt unless the location holds the value's own term. Gives what to compute on.
    fn read(&mut self, state: &State, read: Read) -> BV {
        let expected = self.value(state, read.value);
        if self.depth > 0 {
            return expected;
        }
        let found = match read.location {
            Location::Constant(constant) => self.subject.constant(constant),
            location => Some(state.storage.read(location, expected.size())),
        };
        let found = found.filter(|found| found.size() == expected.size());
        let found = found.unwrap_or_else(|| unknown(expected.size()));
        self.trace.reads += 1;
        if self.mode == Mode::Allocated {
            return found;
        }
        if found != expected {
            let (wrong, visits) =
                (both(&state.when, &found.ne(&expected)), self.trace.visits.len());
            self.trace.doubts.push(Doubt {
                read,
                wrong,
                expected: expected.clone(),
                found,
                visits,
            });
        }
        expected
    }
}
