//! Making a function whole again after a part was cut out.

use crate::draft::{Code, Draft, DraftBlock, DraftInst};
use regproof_lir::isa::Op;
use regproof_lir::{Attributes, Location, Operand, Policy, Role, Rooted, Safepoint, Value};

/// Removes whatever names a value that has lost its definition, and so on.
pub(crate) fn repair(draft: &mut Draft) {
    draft.blocks.iter_mut().for_each(fit_terminator);
    let mut is_defined = defined(draft);
    loop {
        let known = |value: &Value| is_defined[value.index()];
        retain_operands(draft, |_, operand| operand.value().as_ref().is_none_or(known));
        let mut doomed = vec![false; draft.types.len()];
        for edge in draft.blocks.iter().flat_map(|block| &block.edges) {
            let pairs = draft.blocks[edge.to].phis.iter().zip(&edge.passed);
            pairs.for_each(|(phi, input)| doomed[phi.index()] |= !known(input));
        }
        retain_phis(draft, |phi| !doomed[phi.index()]);
        if !doomed.contains(&true) {
            break;
        }
        is_defined = defined(draft);
    }
    retain_labels(draft, |value| is_defined[value.index()]);
    draft.bases.retain(|value, base| is_defined[value.index()] && is_defined[base.index()]);
    draft.hints.retain(|value, _| is_defined[value.index()]);
    let has = |value: Value| is_defined.get(value.index()) != Some(&false);
    let is_stored = |at: &Location| !matches!(*at, Location::Constant(value) if !has(value));
    let is_whole = |(value, inputs): &(Value, Vec<_>)| has(*value) && inputs.iter().all(is_stored);
    let remakes: Vec<bool> = draft.remakes.iter().map(is_whole).collect();
    let exists = |location| match location {
        Location::Remade(number) => remakes.get(number as usize) != Some(&false),
        _ => is_stored(&location),
    };
    for groups in draft.points_mut() {
        groups
            .iter_mut()
            .for_each(|group| group.retain(|step| exists(step.from) && exists(step.to)));
        groups.retain(|group| !group.is_empty());
    }
    for inst in draft.insts_mut() {
        let is_safepoint = inst.safepoint != Safepoint::No;
        inst.roots.retain(|root| {
            is_safepoint && !matches!(root.holds, Rooted::Value(v) if !is_defined[v.index()])
        });
        inst.constant &= !inst.operands.is_empty();
        if !inst.constant {
            inst.attributes = inst.attributes.without(Attributes::ZERO);
        }
        if inst.outputs().next().is_none() {
            inst.attributes = inst.attributes.without(Attributes::PURE);
        }
    }
    drop_unused_remakes(draft);
}

fn drop_unused_remakes(draft: &mut Draft) {
    let (old, mut kept) = (std::mem::take(&mut draft.remakes), Vec::new());
    for location in draft.locations_mut() {
        if let Location::Remade(number) = location
            && let Some(remake) = old.get(*number as usize)
        {
            *number = kept.len() as u32;
            kept.push(remake.clone());
        }
    }
    draft.remakes = kept;
}

fn defined(draft: &Draft) -> Vec<bool> {
    let mut is_defined = vec![false; draft.types.len()];
    draft.definitions().for_each(|value| is_defined[value.index()] = true);
    is_defined
}

/// An executable terminator that has lost successors becomes one that takes those left.
fn fit_terminator(block: &mut DraftBlock) {
    let Some(last) = block.insts.last_mut() else { return };
    let op = match (&last.code, block.edges.len()) {
        (Code::Executable(Op::Branch | Op::Switch | Op::Jump, _), 0) => Op::Trap,
        (Code::Executable(Op::Branch, _), 1) => Op::Jump,
        _ => return,
    };
    (last.code, last.operands) = (Code::Executable(op, None), Vec::new());
    block.insts.retain(|inst| !matches!(inst.code, Code::Executable(Op::Cmp, _)));
}

/// `keep` is told whether each operand's instruction is opaque. The remakes of an instruction lose
/// the inputs that it does.
pub(super) fn retain_operands(draft: &mut Draft, mut keep: impl FnMut(bool, Operand) -> bool) {
    for inst in draft.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let is_opaque = inst.is_opaque();
        let positions = retain_own_operands(inst, |operand| keep(is_opaque, operand));
        let is_own = |value: Value| inst.outputs().any(|output| output == value);
        for (_, inputs) in draft.remakes.iter_mut().filter(|(value, _)| is_own(*value)) {
            let mut positions = positions.iter();
            inputs.retain(|_| positions.next() != Some(&None));
        }
    }
}

/// What depended on an operand that goes becomes a plain operand. Returns each input's new position.
fn retain_own_operands(
    inst: &mut DraftInst,
    mut keep: impl FnMut(Operand) -> bool,
) -> Vec<Option<u16>> {
    let mut positions = Vec::new();
    let (mut kept_inputs, mut has_previous) = (0, false);
    inst.operands.retain_mut(|(operand, _)| {
        let is_kept = keep(*operand);
        if operand.role().is_input() {
            positions.push(is_kept.then_some(kept_inputs));
            kept_inputs += u16::from(is_kept);
        }
        if matches!(operand.policy(), Policy::Next(_)) && !has_previous {
            *operand = operand.with(Policy::Reg);
        }
        has_previous = is_kept;
        is_kept
    });
    let moved = |input: u16| positions.get(usize::from(input)).copied().flatten();
    for (operand, _) in &mut inst.operands {
        *operand = operand.with(match operand.policy() {
            Policy::Tied(input) => moved(input).map_or(Policy::Reg, Policy::Tied),
            Policy::Same(input) => moved(input).map_or(Policy::Reg, Policy::Same),
            Policy::TiedAny(input) => moved(input).map_or(Policy::Any, Policy::TiedAny),
            Policy::TiedEither(a, b) => match (moved(a.into()), moved(b.into())) {
                (Some(a), Some(b)) => Policy::TiedEither(a as u8, b as u8),
                (a, b) => a.or(b).map_or(Policy::Reg, Policy::Tied),
            },
            Policy::Part(_) if moved(0).is_none() => Policy::Reg,
            Policy::Insert(_) if moved(0).and(moved(1)).is_none() => Policy::Reg,
            policy => policy,
        });
    }
    if !inst.operands().any(|operand| matches!(operand.policy(), Policy::Tied(_))) {
        inst.operands.retain(|(operand, _)| operand.role() != Role::Recovered);
    }
    positions
}

pub(crate) fn retain_phis(draft: &mut Draft, mut keep: impl FnMut(Value) -> bool) {
    let kept_in = |block: &DraftBlock| block.phis.iter().map(|&phi| keep(phi)).collect();
    let kept: Vec<Vec<bool>> = draft.blocks.iter().map(kept_in).collect();
    let filter = |values: &mut Vec<Value>, kept: &[bool]| {
        let mut kept = kept.iter();
        values.retain(|_| kept.next() == Some(&true));
    };
    draft.edges_mut().for_each(|edge| filter(&mut edge.passed, &kept[edge.to]));
    draft.blocks.iter_mut().zip(&kept).for_each(|(block, kept)| filter(&mut block.phis, kept));
}

pub(super) fn retain_labels(draft: &mut Draft, mut keep: impl FnMut(Value) -> bool) {
    let (mut positions, mut count) = (Vec::new(), 0);
    draft.labels.retain(|&(_, value)| {
        let is_kept = keep(value);
        positions.push(is_kept.then_some(count));
        count += u32::from(is_kept);
        is_kept
    });
    for inst in draft.insts_mut() {
        inst.labels.retain_mut(|(label, _)| {
            positions.get(*label as usize).copied().flatten().map(|new| *label = new).is_some()
        });
    }
}

/// Replaces each use of a value. Definitions stay as they are.
pub(super) fn replace_uses(draft: &mut Draft, new: impl Fn(Value) -> Value) {
    for inst in draft.insts_mut() {
        for (operand, _) in inst.operands.iter_mut().filter(|(op, _)| !op.role().is_output()) {
            *operand = operand.value().map_or(*operand, |value| operand.with_value(new(value)));
        }
        for root in &mut inst.roots {
            if let Rooted::Value(value) = &mut root.holds {
                *value = new(*value);
            }
        }
    }
    draft.edges_mut().flat_map(|edge| &mut edge.passed).for_each(|value| *value = new(*value));
    draft.labels.iter_mut().for_each(|(_, value)| *value = new(*value));
    draft.bases.values_mut().for_each(|base| *base = new(*base));
}

/// Numbers the values in the order of their definitions.
pub(super) fn renumber(draft: &mut Draft) {
    let order: Vec<Value> = draft.definitions().collect();
    let mut numbers = vec![Value::default(); draft.types.len()];
    (0..).zip(&order).for_each(|(number, value)| numbers[value.index()] = Value::new(number));
    let new = |value: Value| numbers[value.index()];
    replace_uses(draft, new);
    draft.bases = draft.bases.iter().map(|(&value, &base)| (new(value), base)).collect();
    draft.hints = draft.hints.iter().map(|(&value, &reg)| (new(value), reg)).collect();
    draft.remakes.iter_mut().for_each(|(value, _)| *value = new(*value));
    draft.types = order.iter().map(|value| draft.types[value.index()]).collect();
    draft.blocks.iter_mut().flat_map(|block| &mut block.phis).for_each(|phi| *phi = new(*phi));
    for (operand, _) in draft.insts_mut().flat_map(|inst| &mut inst.operands) {
        if let Some(value) = operand.value().filter(|_| operand.role().is_output()) {
            *operand = operand.with_value(new(value));
        }
    }
    for location in draft.locations_mut() {
        if let Location::Constant(value) = location {
            *value = new(*value);
        }
    }
}
