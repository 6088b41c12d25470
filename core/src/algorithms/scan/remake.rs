//! Runs a `pure` instruction again, in place of a load of its output.
//!
//! A remake keeps nothing alive: it replaces a load only where its inputs happen to be in
//! registers. So the scan spills such a value like any other, and at the end drops its stores if
//! no load is left.

use super::strategy::Strategy;
use super::walk::Scan;
use crate::algorithms::registers::Registers;
use crate::code::{Code, Input};
use crate::intervals::ConservativeIntervals;
use crate::plan::{MoveSite, Place, Plan, PlannedMove};
use regproof_lir::{Operand, Policy, Reg, Role, Value};

/// Marks the values that are worth remaking, and returns whether there is one. Its instruction has
/// no other output and no constraint, and its inputs live at least as long as it does.
pub(super) fn mark(Input { cfg, code, .. }: Input<'_>, registers: &mut Registers) -> bool {
    let (intervals, mut has_any) = (ConservativeIntervals { cfg, code }, false);
    // After a second return every value is taken from its slot.
    for inst in code.pure.iter().filter(|_| code.returns_twice.is_empty()) {
        let operands = code.operands_of(&code.insts[*inst]);
        let is_plain = |it: &Operand| {
            matches!(it.role(), Role::Input | Role::Output)
                && matches!(it.policy(), Policy::Reg | Policy::Any)
        };
        let mut outputs = operands.defs();
        let (Some((_, output)), None) = (outputs.next(), outputs.next()) else { continue };
        // An input that is remade too might not be back yet when this one runs.
        let is_at_hand = |(_, input): (_, Value)| {
            !registers.values[input].is_remakeable
                && intervals.range(input).end >= intervals.range(output).end
        };
        if operands.constraints.iter().all(is_plain)
            && code.clobbers_of(&code.insts[*inst]).is_empty()
            && operands.uses().all(is_at_hand)
        {
            let state = &mut registers.values[output];
            (state.is_remakeable, state.may_go_unread, has_any) = (true, true, true);
        }
    }
    has_any
}

/// Turns `planned` into a remake if it is a load, and `reg_of` finds each input. `remakes` gets
/// their registers.
fn replace_load(
    code: &Code,
    planned: &mut PlannedMove,
    remakes: &mut Vec<(Value, Vec<Reg>)>,
    reg_of: impl Fn(Value) -> Option<Reg>,
) {
    let (Place::Slot(value), Place::Reg(_)) = (planned.from, planned.to) else { return };
    let inputs = code.operands_of(&code.insts[code.values[value].def.inst()]).uses();
    if let Some(regs) = inputs.map(|(_, input)| reg_of(input)).collect() {
        planned.from = Place::Remade(remakes.len() as u32);
        remakes.push((value, regs));
    }
}

impl<'a, S: Strategy<'a>> Scan<'a, S> {
    /// Remakes the value of the latest sequential move, if that can be done now.
    #[cold]
    pub(super) fn remake_reload(&mut self) {
        let (Plan { sequential, remakes, .. }, registers) =
            (&mut *self.plan, &self.state.registers);
        let (_, load) = sequential.last_mut().expect("the load has been planned");
        replace_load(self.state.code, load, remakes, |input| registers.reg(input));
    }

    /// The same for the loads of the open parallel move. Remakes follow its other parts, so they
    /// find their inputs where it leaves them.
    #[cold]
    pub(super) fn remake_in_parallel_move(&mut self) {
        let first = self.plan.parallel_parts.len() - self.plan.open_parallel_move().len();
        let (Plan { parallel_parts, remakes, .. }, registers) =
            (&mut *self.plan, &self.state.registers);
        for part in &mut parallel_parts[first..] {
            if registers.values[part.value].is_remakeable {
                replace_load(self.state.code, part, remakes, |input| registers.reg(input));
            }
        }
    }

    /// The same for the loads on edges. The target's phis play no part, since an edge's moves may
    /// run before those or after them.
    #[cold]
    pub(super) fn remake_on_edges(&mut self) {
        let (state, Plan { parallel, parallel_parts, remakes, .. }) =
            (&self.state, &mut *self.plan);
        for parallel in &*parallel {
            let MoveSite::Edge(edge) = parallel.site else { continue };
            let target = state.cfg.edges[edge].to;
            let entry = state.block_states.entry(target).unwrap_or_default();
            let reg_of = |value: Value| {
                let held = entry.iter().find(|held| held.value == value)?;
                (!state.code.values[value].is_defined_in(target)).then_some(held.reg)
            };
            for part in &mut parallel_parts[parallel.moves] {
                if state.registers.values[part.value].is_remakeable
                    && reg_of(part.value).map(Place::Reg) == Some(part.to)
                {
                    replace_load(state.code, part, remakes, reg_of);
                }
            }
        }
    }
}
