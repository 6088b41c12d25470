//! Makes a `part` or `insert` output, just before its instruction.

use super::{Lowering, Meaning};
use crate::error::Error;
use regproof_lir::constraints::{Route, Step};
use regproof_lir::{Class, FlatInst, Function, Machine, Operand, Policy, Reg, Rest, Type, Value};

/// The place of a part in the register of its whole.
#[derive(Clone, Copy)]
pub(super) struct Subregister {
    pub offset: u16,
    pub class: Class,
}

impl Subregister {
    /// The allocatable register that this is of `whole`, if it has one there.
    pub fn of(self, machine: &Machine, whole: Reg) -> Option<Reg> {
        machine.subregister(whole, self.offset, self.class)
    }

    /// This of each register that a value of type `whole` can have.
    fn of_each(self, machine: &Machine, whole: Type) -> impl Iterator<Item = Option<Reg>> {
        machine.allocatable(machine.type_class(whole)).iter().map(move |it| self.of(machine, it))
    }
}

impl<F: Function> Lowering<'_, F> {
    /// Adds the helpers that make the output `operand` from the first two `inputs`, which are the
    /// client's own.
    pub(super) fn part(&mut self, operand: Operand, inputs: &[Value]) -> Result<(), Error> {
        let (machine, output) = (self.input.machine, operand.value().unwrap_or_default());
        if self.lowered.low_parts.contains(output) {
            return Ok(());
        }
        self.lowered.made_early.insert(output, self.inst);
        let types: Vec<Type> = inputs.iter().map(|&it| self.function.value_type(it)).collect();
        let inputs: Vec<Operand> =
            inputs.iter().map(|&it| Operand::input(self.source(it))).collect();
        let route =
            Route::find(machine, operand.policy(), self.function.value_type(output), &types);
        let route = route.ok_or(Error::Unsolved)?;
        let is_done = match operand.policy() {
            Policy::Part(offset) => self.extract(inputs[0], types[0], offset, output, &route),
            Policy::Insert(offset) => self.insert(&inputs, &types, offset, output),
            _ => false,
        };
        if !is_done {
            self.follow(route, &inputs, output);
        }
        Ok(())
    }

    /// Takes `output` from a sub-register of `whole`, which is read at type `ty`. If only some
    /// registers have one, the `route` serves the others, provided that it needs no further register.
    fn extract(
        &mut self,
        whole: Operand,
        ty: Type,
        offset: u16,
        output: Value,
        route: &Route,
    ) -> bool {
        let (machine, part) = (self.input.machine, self.function.value_type(output));
        let place = Subregister { offset, class: machine.type_class(part) };
        let is_always_there = place.of_each(machine, ty).all(|reg| reg.is_some());
        let needs_temp = route.steps.iter().any(|step| matches!(step, Step::Copy { .. }));
        if place.class == machine.type_class(ty)
            || place.of_each(machine, ty).all(|reg| reg.is_none())
            || !fills_register(machine, part) && !machine.ignores_upper_bits()
            || needs_temp && !is_always_there
        {
            return false;
        }
        let (otherwise, scratch) = match is_always_there {
            true => (Vec::new(), 0),
            false => (route.steps.clone(), self.scratch_area(route.scratch_size)),
        };
        self.lowered.pins.subregisters.insert(output, offset);
        let helper = FlatInst::new([whole, Operand::output(output)]);
        self.push_helper(helper, Meaning::Extract { place, otherwise, scratch, output });
        true
    }

    /// Copies the second of `inputs` to a sub-register of the first, if each register has one there
    /// that can be written alone.
    fn insert(&mut self, inputs: &[Operand], types: &[Type], offset: u16, output: Value) -> bool {
        let machine = self.input.machine;
        let class = machine.type_class(types[1]);
        let (place, keeps_rest) = (
            Subregister { offset, class },
            machine.rest(class, machine.class_size(class)) == Rest::Kept,
        );
        let is_apart = |reg: Reg| keeps_rest || machine.rest_units(reg).is_empty();
        let is_direct = fills_register(machine, types[1])
            && (fills_register(machine, types[0]) || machine.ignores_upper_bits())
            && place.of_each(machine, types[0]).all(|reg| reg.is_some_and(is_apart))
            && self.has_room_for_both(machine.type_class(types[0]), class);
        if is_direct {
            let tied = Operand::output(output).with(Policy::Tied(0));
            let helper = FlatInst::new([inputs[0], inputs[1], tied]);
            self.push_helper(helper, Meaning::Insert { place, output });
        }
        is_direct
    }

    /// Whether a helper can have a register of each class at once. Validation promises it only one.
    fn has_room_for_both(&self, whole: Class, part: Class) -> bool {
        let machine = self.machine();
        let free = |class| machine.allocatable(class) - machine.overlaps_of(self.guard);
        free(whole).iter().any(|reg| !(free(part) - machine.overlaps(reg)).is_empty())
    }

    /// Adds a helper for each step of `route`.
    fn follow(&mut self, route: Route, inputs: &[Operand], output: Value) {
        let (machine, write) = (self.input.machine, Operand::output(output));
        let scratch = self.scratch_area(route.scratch_size);
        for step in route.steps {
            let helper = match step {
                Step::Rename { input } => {
                    FlatInst::new([inputs[input], write.with(Policy::Tied(0))])
                }
                Step::Move { input, .. } => FlatInst::new([inputs[input], write]),
                Step::Store { input, .. } => FlatInst::new([inputs[input]]),
                Step::Copy { class, .. } => {
                    FlatInst::new([Operand::temp(machine.class_type(class))])
                }
                Step::Load { .. } => FlatInst::new([write]),
            };
            self.push_helper(helper, Meaning::Step { step, scratch, output });
        }
    }

    /// The offset of the function's scratch area of this size.
    fn scratch_area(&mut self, size: u32) -> u32 {
        *self.scratch.entry(size).or_insert_with(|| self.lowered.homes.frame.reserve(size))
    }
}

fn fills_register(machine: &Machine, ty: Type) -> bool {
    machine.type_size(ty) == machine.class_size(machine.type_class(ty))
}
