//! What an executable instruction does: its outputs, calls, traps and bailouts.

use super::steps::Step;
use super::{End, Mode, State, Trace, Walk};
use crate::Unknown;
use crate::bits::{Bits, both, number};
use crate::meaning::{self, size_of, visible};
use crate::world::{Effect, WIDEST, World, one_collection, relocate};
use regproof_exec::program::Trap;
use regproof_lir::isa::{Input, Instruction, Op};
use std::collections::BTreeMap;
use z3::ast::{BV, Bool};

/// A path with more calls than this under way is not followed.
const MOST_CALLS: u32 = 8;

/// The bits of an [`End`] that is a trap, or, for `None`, the use of a stale pointer.
pub fn status(trap: Option<Trap>) -> BV {
    number(trap.map_or(0, |trap| trap as u128 + 1), WIDEST)
}

fn inputs(step: &Step, inst: &Instruction) -> Vec<BV> {
    let input = |input: &Input| match *input {
        Input::Value(term) => step.seen[term.position].clone().expect("every input is read"),
        Input::Literal(kind, literal) => number(literal as u128, size_of(kind)),
    };
    inst.inputs.iter().map(input).collect()
}

impl Walk<'_> {
    /// Gives the outputs that are known, by position.
    pub(super) fn execute(
        &mut self,
        state: &mut State,
        step: &Step,
        inst: &Instruction,
    ) -> Result<BTreeMap<usize, BV>, Unknown> {
        let (inputs, positions) = (inputs(step, inst), inst.outputs.iter().map(|it| it.position));
        let output = match inst.op {
            Op::Entry if step.block.index() == 0 => {
                return Ok(positions.zip(self.arguments.iter().cloned()).collect());
            }
            Op::Call => self.call(state, inst, &inputs)?,
            Op::Branch | Op::Switch => {
                state.selector = inputs.first().cloned().or(state.selector.take());
                None
            }
            Op::Return => {
                let bits = inst.inputs.first().map(|input| visible(input.kind(), &inputs[0]));
                let bits = bits.map_or_else(|| number(0, WIDEST), |bits| bits.unsigned(WIDEST));
                let (when, world) = (state.when.clone(), state.world.clone());
                End { when, bits: self.fold(bits, &inputs), world }.join(&mut self.trace.returned);
                None
            }
            _ => self.compute(state, inst, &inputs),
        };
        if inst.op == Op::Cmp {
            state.selector.clone_from(&output);
        }
        Ok(positions.zip(output).collect())
    }

    fn compute(&mut self, state: &mut State, inst: &Instruction, inputs: &[BV]) -> Option<BV> {
        if let Some(bits) = meaning::output(inst, inputs) {
            return Some(self.fold(bits, inputs));
        }
        let mut world = state.world.clone();
        let Effect { output, stops } = world.apply(inst, inputs);
        let traps = meaning::traps(inst, inputs).into_iter().filter(|_| inst.op != Op::Guard);
        for (trap, when) in traps.map(|(trap, when)| (Some(trap), when)).chain(stops) {
            // A general walk gives every read its value, so no pointer is stale.
            if trap.is_some() || self.mode != Mode::General {
                let stopped = self.split(state, &when, inputs);
                self.trap(state, stopped, trap);
            }
        }
        state.world = world;
        output
    }

    /// Ends the paths on which `inst` fails as a guard or traps in its arithmetic. That comes after
    /// step 4, where a bailout reads its snapshot.
    pub(super) fn stop(
        &mut self,
        state: &mut State,
        step: &Step,
        inst: &Instruction,
    ) -> Result<(), Unknown> {
        let inputs = inputs(step, inst);
        let mut traps = meaning::traps(inst, &inputs);
        traps.retain(|(trap, _)| !matches!(trap, Trap::OutOfBounds | Trap::Explicit));
        for (trap, when) in traps {
            let stopped = self.split(state, &when, &inputs);
            if inst.function.is_none() {
                self.trap(state, stopped, Some(trap));
                continue;
            }
            // Only input 0 can be `recovered`, and so go unread.
            let entries = inst.snapshot.iter().map(|term| step.seen[term.position].as_ref());
            let entries: Vec<_> = entries.map(|bits| bits.unwrap_or(&inputs[0]).clone()).collect();
            if let Some(end) = self.follow(inst, &entries, stopped, &state.world)? {
                end.join(&mut self.trace.returned);
            }
        }
        Ok(())
    }

    /// Takes the paths for which `when` holds out of `state`, and gives them.
    fn split(&self, state: &mut State, when: &Bool, inputs: &[BV]) -> Bool {
        let taken = both(&state.when, &self.fold(when.clone(), inputs));
        state.when = both(&state.when, &self.fold(!when, inputs));
        taken
    }

    fn trap(&mut self, state: &State, when: Bool, trap: Option<Trap>) {
        if self.mode != Mode::General {
            End { when, bits: status(trap), world: state.world.clone() }
                .join(&mut self.trace.trapped);
        }
    }

    fn call(
        &mut self,
        state: &mut State,
        inst: &Instruction,
        inputs: &[BV],
    ) -> Result<Option<BV>, Unknown> {
        if self.mode == Mode::General {
            state.world = World::arbitrary();
            return Ok(None);
        }
        let Some(end) = self.follow(inst, inputs, state.when.clone(), &state.world)? else {
            state.when = Bool::from_bool(false);
            return Ok(None);
        };
        (state.when, state.world) = (end.when, end.world);
        // The call's own collection comes next, and moves what it returns.
        let output = inst.outputs.first().map(|term| match end.bits.part(0, size_of(term.kind)) {
            pointer if term.kind.is_traced() => relocate(&pointer, &one_collection()),
            bits => bits,
        });
        Ok(output.map(|bits| self.fold(bits, &[end.bits])))
    }

    /// Walks through the function that `inst` names, and gives how that returns.
    fn follow(
        &mut self,
        inst: &Instruction,
        arguments: &[BV],
        when: Bool,
        world: &World,
    ) -> Result<Option<End>, Unknown> {
        let callee = inst.function.as_deref().and_then(|name| self.program.get(name));
        let is_followed = self.depth < MOST_CALLS && when.as_bool() != Some(false);
        let Some(callee) = callee.filter(|_| is_followed) else { return Ok(None) };
        let mut walk = Walk::new(callee, self.program, Mode::Source, arguments, self.budget);
        walk.depth = self.depth + 1;
        let Trace { returned, trapped, .. } = walk.run_from(when, world.clone())?;
        trapped.into_iter().for_each(|end| end.join(&mut self.trace.trapped));
        Ok(returned)
    }
}
