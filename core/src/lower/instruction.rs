//! Lowers one instruction, and adds the helpers that it needs.

use super::{Lowering, Meaning, Whereabouts, base_entry};
use crate::error::Error;
use regproof_lir::constraints::{Effects, Remake, is_choice};
use regproof_lir::{
    Attributes, FlatInst, Function, Inst, Location, Operand, Policy, Role, Safepoint, Type, Value,
};

impl<F: Function> Lowering<'_, F> {
    /// Adds the helpers of the current instruction, and returns what is left of it.
    pub(super) fn instruction(&mut self) -> Result<(FlatInst, Meaning), Error> {
        let (function, inst) = (self.function, self.inst);
        for remake in self.lowered.immovables.remakes.remove(&inst).unwrap_or_default() {
            self.remake(remake)?;
        }
        let given: Vec<Operand> = function.operands(inst).collect();
        let mut whereabouts = vec![Whereabouts::Known(Location::None); given.len()];
        if self.lowered.immovables.dropped.contains(&inst) {
            if let Some(value) = given[0].value().filter(|_| function.is_constant(inst)) {
                whereabouts[0] = Whereabouts::Known(Location::Constant(value));
            }
            return Ok((FlatInst::default(), Meaning::Own(whereabouts)));
        }
        let mut operands = self.plain_operands(inst)?;
        self.choices.record(&operands);
        let inputs: Vec<usize> =
            (0..given.len()).filter(|&at| given[at].role().is_input()).collect();
        let first_inputs = inputs.iter().take(2).filter_map(|&at| given[at].value());
        let first_inputs: Vec<Value> = first_inputs.collect();
        for (at, operand) in given.iter().enumerate() {
            match (operand.policy(), operands[at].policy()) {
                (Policy::Part(_) | Policy::Insert(_), _) => self.part(*operand, &first_inputs)?,
                (Policy::TiedAny(input), Policy::Stack) => {
                    let input = inputs[usize::from(input)];
                    let slot = self.tie_in_memory(*operand, &mut operands[input]);
                    whereabouts[at] = Whereabouts::Known(slot);
                }
                (Policy::TiedAny(input), Policy::Tied(_))
                    if self.machine().narrow_policy(*operand, self.type_of(*operand))
                        == *operand =>
                {
                    self.allow_tie_in_memory(*operand, operands[inputs[usize::from(input)]]);
                }
                _ => {}
            }
        }
        let mut own = self.effects(inst);
        own.operands = self.movable_operands(&operands, &inputs, &mut whereabouts);
        if self.input.code.has_safepoints {
            let entry = |&operand| base_entry(function, |value| self.source(value), operand);
            own.operands
                .extend(given.iter().filter(|it| !it.policy().is_nowhere()).filter_map(entry));
        }
        // A remake of the lowered instruction must be one of the client's.
        let policies = |operands: &[Operand]| Vec::from_iter(operands.iter().map(|it| it.policy()));
        if own.attributes.contains(Attributes::PURE) && policies(&own.operands) != policies(&given)
        {
            own.attributes = Attributes::NO_CALL;
        }
        Ok((own, Meaning::Own(whereabouts)))
    }

    /// All of `inst` but its operands.
    fn effects(&self, inst: Inst) -> FlatInst {
        let (function, mut flat) = (self.function, FlatInst::default());
        (flat.clobbers, flat.safepoint) = (function.clobbers(inst), function.safepoint(inst));
        (flat.constant, flat.attributes) = (function.is_constant(inst), function.attributes(inst));
        if flat.constant && !flat.clobbers.is_empty() {
            // The algorithms would rematerialize it wherever they like, whatever is live there.
            (flat.constant, flat.attributes) = (false, Attributes::PURE);
        }
        flat
    }

    fn type_of(&self, operand: Operand) -> Type {
        let of_value = || self.lowered.function.value_type(operand.value().unwrap_or_default());
        operand.temp_type().unwrap_or_else(of_value)
    }

    /// The operands of `inst`, with sources in place of copies, and every choice of the solver made.
    fn plain_operands(&mut self, inst: Inst) -> Result<Vec<Operand>, Error> {
        let (machine, code) = (self.input.machine, self.input.code);
        let prepare = |operand: Operand| {
            let read = operand.value().filter(|_| !operand.role().is_output());
            let operand = read.map_or(operand, |value| operand.with_value(self.source(value)));
            machine.narrow_policy(operand, self.type_of(operand))
        };
        let operands: Vec<Operand> = self.function.operands(inst).map(prepare).collect();
        if !operands.iter().any(|operand| is_choice(operand.policy())) {
            return Ok(operands);
        }
        let (class_of, effects) = (|it| code.values[it].class, Effects::of(self.function, inst));
        let mut simplify = |operands| self.solver.simplify(machine, operands, &class_of, effects);
        // A remake runs elsewhere than its instruction, where the preferences mean nothing.
        let preferred =
            (inst == self.inst).then(|| self.choices.prefer(self.input, self.position, &operands));
        let best = preferred.as_deref().and_then(|preferred| simplify(preferred).ok());
        best.map_or_else(|| simplify(&operands), Ok).map_err(|_| Error::Unsolved)
    }

    /// Those of the current instruction's `operands` that the algorithms must place. `inputs` has
    /// the positions of its inputs.
    fn movable_operands(
        &self,
        operands: &[Operand],
        inputs: &[usize],
        whereabouts: &mut [Whereabouts],
    ) -> Vec<Operand> {
        let machine = self.machine();
        let (mut kept, mut input_numbers, mut num_inputs) =
            (Vec::new(), vec![0; operands.len()], 0);
        for (at, &operand) in operands.iter().enumerate() {
            let (role, policy) = (operand.role(), operand.policy());
            let is_placed = matches!(whereabouts[at], Whereabouts::Known(Location::Slot(_)));
            if !machine.is_movable(machine.type_class(self.type_of(operand))) {
                let reg = self.lowered.immovables.operands.get(&(self.inst, at as u32));
                whereabouts[at] = Whereabouts::Known(reg.map_or(Location::None, |&it| it.into()));
            } else if policy == Policy::Undefined {
                kept.push(operand.with(Policy::Stack));
            } else if !(policy.is_nowhere()
                || role == Role::Recovered
                || role == Role::Temp && is_placed)
            {
                whereabouts[at] = Whereabouts::Operand(kept.len());
                kept.push(operand);
                input_numbers[at] = num_inputs as u16;
                num_inputs += usize::from(role.is_input());
            }
        }
        for operand in &mut kept {
            if let Policy::Tied(input) = operand.policy() {
                *operand = operand.with(Policy::Tied(input_numbers[inputs[usize::from(input)]]));
            }
        }
        kept
    }

    /// Gives `tied` a slot of its own, which it returns, and has `input` read a copy that is there.
    /// An output is dead until its instruction defines it, so the copy destroys nothing.
    fn tie_in_memory(&mut self, tied: Operand, input: &mut Operand) -> Location {
        let read = input.value().unwrap_or_default();
        let size = self.move_size(read).max(self.machine().move_size(self.type_of(tied)));
        let offset = self.lowered.homes.frame.reserve(size.into());
        self.lowered.homes.offsets.extend(tied.value().map(|output| (output, offset)));
        *input = input.with_value(self.deposit(read, offset));
        Location::Slot(offset)
    }

    /// Notes that the algorithm may choose to run `tied` in the slot of `input`. A value that
    /// arrives on the stack has no slot that another could share.
    fn allow_tie_in_memory(&mut self, tied: Operand, input: Operand) {
        let (Some(output), Some(read)) = (tied.value(), input.value()) else { return };
        let code = self.input.code;
        let is_argument = |it: &Operand| matches!(it.policy(), Policy::Arg(_));
        let definition = &code.insts[code.values[read].def.inst()];
        if (tied.role(), input.role(), input.policy()) == (Role::Output, Role::Input, Policy::Any)
            && self.is_movable(output)
            && self.move_size(read) == self.move_size(output)
            && self.function.safepoint(self.inst) == Safepoint::No
            && !(self.input.cfg.blocks[definition.block].is_entry()
                && code.constraints[definition.operands]
                    .iter()
                    .any(|it| is_argument(it) && it.value() == Some(read)))
        {
            self.lowered.pins.memory_ties.insert(output, read);
        }
    }

    /// Adds a helper that has the inputs and the clobbers of the instruction that runs again.
    fn remake(&mut self, remake: Remake) -> Result<(), Error> {
        let mut helper = self.effects(remake.inst);
        helper.operands = self.plain_operands(remake.inst)?;
        helper.operands.retain(|operand| operand.role().is_input());
        self.push_helper(helper, Meaning::Remake(remake));
        Ok(())
    }
}
