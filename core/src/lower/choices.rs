//! Preferences for the choices that the solver makes: which input a commuting instruction is tied
//! to, and where a group lies.
//!
//! Left alone, the solver takes the first input and the first registers that meet the constraints.
//! That costs a copy if the input lives on, or if the values are known to be elsewhere. The blocks
//! are lowered in linear order, so the choices for earlier instructions are known here.

use crate::code::Input;
use crate::entities::InstId;
use regproof_lir::{Operand, Policy, Reg, RegKind, RegSet, Value};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Choices {
    /// For a tied output, the value at the start of its chain of ties.
    chain_starts: BTreeMap<Value, Value>,
    /// The register of each value that is defined in a fixed one, and the latest value for each.
    fixed: BTreeMap<Value, Reg>,
    latest: BTreeMap<Reg, Value>,
}

/// The operands of an instruction that are inputs, by their numbers.
fn inputs(operands: &[Operand]) -> Vec<Operand> {
    operands.iter().copied().filter(|operand| operand.role().is_input()).collect()
}

impl Choices {
    /// The `operands` of `inst`, with the better input first in each commuting tie, and the first
    /// register of each group fixed. The result may have no solution, where `operands` has one.
    pub fn prefer(&self, input: Input<'_>, inst: InstId, operands: &[Operand]) -> Vec<Operand> {
        let (mut preferred, inputs) = (operands.to_vec(), inputs(operands));
        let is_next = |operand: &Operand| matches!(operand.policy(), Policy::Next(_));
        let mut taken = RegSet::EMPTY;
        for (at, &operand) in operands.iter().enumerate() {
            if let Policy::TiedEither(first, second) = operand.policy() {
                let merit = |number: u8| {
                    let value = inputs[usize::from(number)].value();
                    value.map(|value| self.merit_as_tied_input(input, inst, value))
                };
                if merit(second) > merit(first) {
                    preferred[at] = operand.with(Policy::TiedEither(second, first));
                }
            } else if !is_next(&operand) && operands.get(at + 1).is_some_and(is_next) {
                let followers = operands[at + 1..].iter().take_while(|it| is_next(it)).count();
                let group = &operands[at..=at + followers];
                if let Some(regs) = self.place_group(input, inst, group, taken) {
                    preferred[at] = operand.with(Policy::Fixed(regs[0]));
                    taken |= regs.into_iter().collect();
                }
            }
        }
        preferred
    }

    /// Notes the ties and fixed outputs among an instruction's final `operands`.
    pub fn record(&mut self, operands: &[Operand]) {
        let inputs = inputs(operands);
        for operand in operands.iter().filter(|operand| operand.role().is_output()) {
            let (Some(output), mut policy) = (operand.value(), operand.policy()) else { continue };
            if let Policy::Tied(number) = policy {
                let tied = inputs[usize::from(number)];
                let start = tied.value().map(|value| self.chain_start(value));
                self.chain_starts.extend(start.map(|start| (output, start)));
                policy = tied.policy();
            }
            if let Policy::Fixed(reg) = policy {
                self.fixed.insert(output, reg);
                self.latest.insert(reg, output);
            }
        }
    }

    fn chain_start(&self, value: Value) -> Value {
        self.chain_starts.get(&value).copied().unwrap_or(value)
    }

    /// An input that dies needs no copy. Among those, an accumulator is best: its chain of ties
    /// starts at a phi of the loop, so the result is in that phi's register for the back edge.
    fn merit_as_tied_input(&self, input: Input<'_>, inst: InstId, value: Value) -> (bool, bool) {
        let Input { cfg, code, .. } = input;
        let (info, start) = (&code.values[value], &code.values[self.chain_start(value)]);
        let around = cfg.loops_around(code.insts[inst].block).next();
        let is_invariant = around
            .is_some_and(|it| info.def_block.expand().is_none_or(|def| !it.blocks.contains(def)));
        let dies = info.last_use == inst.early().into() && !is_invariant;
        (dies, dies && start.is_phi() && around.is_some_and(|it| start.is_defined_in(it.header())))
    }

    /// The registers for a `group`, if it is free to choose. They are those that most of its inputs
    /// were defined in, and hold the fewest other values that are needed later. The instruction's
    /// earlier groups have `taken` some.
    fn place_group(
        &self,
        Input { machine, code, .. }: Input<'_>,
        inst: InstId,
        group: &[Operand],
        taken: RegSet,
    ) -> Option<Vec<Reg>> {
        let (leader, is_input) = (group[0], group[0].role().is_input());
        let class = code.values[leader.value()?].class;
        let mut firsts = machine.allocatable(class);
        match leader.policy() {
            Policy::Subset(set) => firsts &= machine.set_regs(set),
            Policy::Reg | Policy::Any => {}
            _ => return None,
        }
        if !is_input {
            firsts -= machine.overlaps_of(code.clobbers_of(&code.insts[inst]));
        }
        let run_from = |first: Reg| {
            let mut regs = vec![first];
            for member in &group[1..] {
                let Policy::Next(set) = member.policy() else { return None };
                let list = machine.set_members(set);
                let previous = list.iter().position(|reg| Some(reg) == regs.last())?;
                regs.push(*list.get(previous + 1)?);
            }
            Some(regs)
        };
        let needed_from = if is_input { inst.early() } else { inst.late() };
        let copies = |(member, &reg): (&Operand, &Reg)| {
            if member.value().and_then(|value| self.fixed.get(&value)) == Some(&reg) {
                return 0;
            }
            let last_use = self.latest.get(&reg).and_then(|&it| code.values[it].last_use.expand());
            let is_occupied = taken.contains(reg) || last_use.is_some_and(|at| at >= needed_from);
            let needs_save = machine.regs_of_kind(RegKind::Saved).contains(reg);
            1 + u32::from(is_occupied) + 2 * u32::from(needs_save)
        };
        let runs = firsts.iter().filter_map(run_from).filter(|_| machine.is_movable(class));
        runs.min_by_key(|regs| group.iter().zip(regs).map(copies).sum::<u32>())
    }
}
