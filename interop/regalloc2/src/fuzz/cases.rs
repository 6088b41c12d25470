//! Generated cases, brought within regalloc2's contract.

use super::pose::{FIXED_STACK_SLOTS, LAST_SLOT_NAMES, MOST_REGS, REPEATED_DEFS};
use crate::lowered::MAX_REUSED;
use crate::target::CLASSES;
use regproof_fuzz::{Case, Feature, Features};
use regproof_lir::{
    Body, Function, FunctionBuilder, Input, Inst, InstBuilder, Machine, MachineBuilder, Operand,
    Place, Policy, Reg, RegSet, Role, Set, Value, validate,
};

const LIMITS: [usize; 4] = [1, 2, 4, 8];
/// Each switch is on in one case of so many. Repeated definitions are rare, since most such cases
/// fail and would hide other faults.
const SWITCHES: [(&str, u64); 3] =
    [(FIXED_STACK_SLOTS, 2), (LAST_SLOT_NAMES, 2), (REPEATED_DEFS, 32)];
/// An odd number with mixed bits: a seed times this has a sequence of its own.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

/// `features` without those that regalloc2 lacks or has no notion of.
pub(super) fn supported(features: Features) -> Features {
    use Feature::*;
    let machine = [Overlaps, Widths, StackMoves, NarrowTypes, TracedTypes];
    let flow = [CriticalEdges, Unreachable, Osr, Frequencies];
    let operands =
        [Copies, Arg, Out, Constants, Recovered, Safepoints, LiveSafepoints, TracedTemps];
    let version_2 = Features::ALL.without(Features::VERSION_1.iter());
    features.without(version_2.iter()).without(machine).without(flow).without(operands)
}

/// The case that `seed` stands for, within regalloc2's contract and with none but `features`.
pub fn case(seed: u64, features: Features) -> Case {
    let mut seed = seed.wrapping_mul(SCATTER);
    loop {
        if let Some(case) = restrict(&Case::from_seed(seed, supported(features)), features, seed) {
            return case;
        }
        seed = seed.wrapping_add(1);
    }
}

/// How much of an instruction's constraints is given up so that it can be satisfied.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Relaxed {
    Nothing,
    Limits,
    LimitsAndClobbers,
}

fn restrict(case: &Case, features: Features, seed: u64) -> Option<Case> {
    let (machine, limits) = extend(&case.machine, features, seed)?;
    let mut relaxed = vec![Relaxed::Nothing; case.body.num_insts()];
    loop {
        let body = rebuild(&machine, &limits, &case.body, &relaxed)?;
        let Err(error) = validate(&machine, &body) else { return Some(Case::new(machine, body)) };
        let (Place::Inst(inst) | Place::Operand(inst, _) | Place::Clobbers(inst)) = error.place()
        else {
            return None;
        };
        relaxed[inst.index()] = match relaxed[inst.index()] {
            Relaxed::Nothing => Relaxed::Limits,
            Relaxed::Limits => Relaxed::LimitsAndClobbers,
            Relaxed::LimitsAndClobbers => return None,
        };
    }
}

/// `machine` with some of the switches, and a set for each limit.
fn extend(machine: &Machine, features: Features, mut seed: u64) -> Option<(Machine, Vec<Set>)> {
    let of_class = |class| machine.regs().filter(move |&reg| machine.reg_class(reg) == class);
    let is_large = machine.classes().any(|class| of_class(class).count() > MOST_REGS);
    if is_large || machine.classes().len() > CLASSES.len() {
        return None;
    }
    let mut builder = MachineBuilder::from(machine.clone());
    for (switch, odds) in SWITCHES {
        let is_allowed = switch != REPEATED_DEFS || features.contains(Feature::RepeatedValues);
        if is_allowed && seed.is_multiple_of(odds) {
            builder.set(switch, &[Reg::new(0)]).ok()?;
        }
        seed /= odds;
    }
    let limits = LIMITS.iter().map(|&limit| {
        let first =
            machine.classes().flat_map(|class| machine.allocatable(class).iter().take(limit));
        builder.set(&format!("limit{limit}"), &first.collect::<Vec<_>>()).ok()
    });
    let limits = limits.collect::<Option<_>>()?;
    Some((builder.finish(), limits))
}

fn rebuild(machine: &Machine, limits: &[Set], old: &Body, relaxed: &[Relaxed]) -> Option<Body> {
    let mut builder = FunctionBuilder::new(machine, old.name());
    for value in (0..old.num_values() as u32).map(Value::new) {
        builder.value(old.value_type(value));
    }
    for (number, value) in (0..).zip(old.labels()) {
        builder.label(old.label_name(number), value);
    }
    for block in old.blocks() {
        builder.block();
        if old.is_cold(block) {
            builder.set_cold(block);
        }
        old.phis(block).for_each(|value| builder.param(block, value));
        for inst in old.insts(block).iter() {
            let relaxed = relaxed[inst.index()];
            let limits = if relaxed == Relaxed::Nothing { limits } else { &[] };
            let operands = operands(&mut builder, old, inst, limits);
            let fixed = operands.iter().filter_map(|op| match op.policy() {
                Policy::Fixed(reg) if op.role().is_output() => Some(reg),
                _ => None,
            });
            let clobbers = old.clobbers(inst) - fixed.collect::<RegSet>();
            let clobbers = clobbers.iter().filter(|_| relaxed < Relaxed::LimitsAndClobbers);
            let mut new = builder.inst(block, old.opcode(inst));
            for input in old.inputs(inst) {
                if let Input::Literal(literal) = input {
                    new = new.literal(literal);
                }
            }
            let mut new = clobbers.fold(new.operands(operands), InstBuilder::clobber);
            let is_last = old.insts(block).last() == Some(inst);
            for (edge, target) in old.successors(block).enumerate().filter(|_| is_last) {
                new = new.to_with(target, old.phi_inputs(block, edge));
            }
        }
    }
    builder.finish().ok()
}

/// Temps become early outputs, subsets limits, and ties plain reuses of a plain input.
fn operands(
    builder: &mut FunctionBuilder<'_>,
    old: &Body,
    inst: Inst,
    limits: &[Set],
) -> Vec<Operand> {
    let mut operands = old.operand_slice(inst).to_vec();
    let inputs: Vec<usize> =
        (0..operands.len()).filter(|&at| operands[at].role().is_input()).collect();
    let others = old.inputs(inst).count() - inputs.len()
        + operands.iter().filter(|op| op.role() == Role::Temp).count();
    for at in 0..operands.len() {
        let operand = operands[at];
        let value = operand
            .value()
            .unwrap_or_else(|| builder.value(operand.temp_type().unwrap_or_default()));
        let plain =
            if operand.role() == Role::Temp { Operand::early_output(value) } else { operand };
        operands[at] = match operand.policy() {
            Policy::Tied(input) => {
                let tied = inputs[usize::from(input)];
                operands[tied] = operands[tied].with(Policy::Reg);
                let is_near = tied + others < MAX_REUSED;
                Operand::output(value).with(if is_near { operand.policy() } else { Policy::Reg })
            }
            Policy::Subset(set) => {
                let limit = limits.get((set.index() + at) % LIMITS.len());
                plain.with(limit.map_or(Policy::Reg, |&set| Policy::Subset(set)))
            }
            policy => plain.with(policy),
        };
    }
    // The text form puts outputs first, and a saved finding must pose the same problem.
    operands.sort_by_key(|operand| !operand.role().is_output());
    operands
}
