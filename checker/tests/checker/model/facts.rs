//! Which locations hold which values on every path, worked out forward with plain sets.

use crate::toy::{Toy, block};
use regproof_checker::Site;
use regproof_lir::*;
use std::collections::BTreeSet;

pub type Facts = BTreeSet<(Value, Location)>;

pub struct Analysis {
    /// What holds as each reachable instruction begins, after its moves.
    pub before: Vec<Option<Facts>>,
    /// The reads that do not find their values.
    pub failed: Vec<Site>,
}

pub fn analyse(toy: &Toy) -> Analysis {
    let mut analysis = Analysis { before: vec![None; toy.insts.len()], failed: Vec::new() };
    let is_entry = |number: usize| number == 0 || toy.blocks[number].osr;
    let mut starts: Vec<_> =
        (0..toy.blocks.len()).map(|number| is_entry(number).then(|| constants(toy))).collect();
    loop {
        let previous = starts.clone();
        analysis.failed.clear();
        for (number, toy_block) in toy.blocks.iter().enumerate() {
            let Some(mut facts) = starts[number].clone() else { continue };
            for inst in toy_block.insts.iter() {
                moves(toy, Point::Before(inst), &mut facts);
                analysis.before[inst.index()] =
                    Some(facts.iter().copied().filter(|fact| !is_size(fact.0)).collect());
                instruction(toy, inst, &mut facts, &mut analysis.failed);
            }
            for ((target, inputs), edge) in toy_block.edges.iter().zip(0..) {
                let mut facts = facts.clone();
                moves(toy, Point::Edge(block(number), edge), &mut facts);
                expire(toy, &mut facts);
                let phis = toy.blocks[target.index()].phis.iter().copied();
                rename(&mut facts, &phis.zip(inputs.iter().copied()).collect::<Vec<_>>());
                let start = &mut starts[target.index()];
                *start = Some(start.take().map_or(facts.clone(), |start| &start & &facts));
            }
        }
        if starts == previous {
            return analysis;
        }
    }
}

fn constants(toy: &Toy) -> Facts {
    let outputs = toy.insts.iter().filter(|inst| inst.constant).map(|inst| inst.operands[0]);
    outputs.filter_map(Operand::value).map(|value| (value, Location::Constant(value))).collect()
}

/// A stand-in for a value, which is in a slot if a read of `size` bytes gets back what is there.
fn readable(size: u16) -> Value {
    Value::new(u32::MAX - u32::from(size))
}

fn is_size(value: Value) -> bool {
    value >= readable(16)
}

fn can_read(facts: &Facts, at: Location, size: u16) -> bool {
    !at.is_memory() || facts.contains(&(readable(size), at))
}

/// The sizes at which a write of `written` bytes may be read, by the words of the manual.
fn sizes_after(toy: &Toy, written: u16) -> Vec<u16> {
    let is_little = toy.machine.byte_order() == Some(ByteOrder::Little);
    let sizes = match (is_little, toy.machine.ignores_upper_bits()) {
        (false, _) => written..=written,
        (true, false) => 1..=written,
        (true, true) => 1..=16,
    };
    sizes.filter(|size| size.is_power_of_two()).collect()
}

fn write(toy: &Toy, at: Location, size: u16, facts: &mut Facts) {
    if at.is_memory() {
        facts.extend(sizes_after(toy, size).into_iter().map(|size| (readable(size), at)));
    }
}

pub fn size(toy: &Toy, value: Value) -> u16 {
    if is_size(value) {
        return 1;
    }
    toy.machine.type_size(toy.types[value.index()])
}

pub fn is_traced(toy: &Toy, value: Value) -> bool {
    !is_size(value) && toy.machine.trace(toy.types[value.index()]).is_some()
}

pub fn overlap(toy: &Toy, (a, a_size): (Location, u16), (b, b_size): (Location, u16)) -> bool {
    match (a, b) {
        (Location::Reg(a), Location::Reg(b)) => toy.machine.overlaps(a).contains(b),
        (Location::Slot(a), Location::Slot(b)) => {
            a < b + u32::from(b_size) && b < a + u32::from(a_size)
        }
        _ => false,
    }
}

fn destroy(toy: &Toy, written: (Location, u16), facts: &mut Facts) {
    facts.retain(|&(value, at)| !overlap(toy, written, (at, size(toy, value))));
}

fn expire(toy: &Toy, facts: &mut Facts) {
    facts
        .retain(|(_, at)| at.reg().is_none_or(|reg| toy.machine.reg_kind(reg) != RegKind::Scratch));
}

fn rename(facts: &mut Facts, pairs: &[(Value, Value)]) {
    let old = facts.clone();
    facts.retain(|(value, _)| pairs.iter().all(|(output, _)| output != value));
    for &(output, input) in pairs {
        facts.extend(old.iter().filter(|fact| fact.0 == input).map(|fact| (output, fact.1)));
    }
}

pub fn move_size(toy: &Toy, step: &Move) -> u16 {
    let class = || toy.machine.reg_class(step.to.reg().or(step.from.reg()).unwrap());
    step.size.unwrap_or_else(|| toy.machine.class_size(class()))
}

fn moves(toy: &Toy, point: Point, facts: &mut Facts) {
    for group in toy.allocation.groups(point) {
        let old = facts.clone();
        group.iter().for_each(|step| destroy(toy, (step.to, move_size(toy, step)), facts));
        for step in group {
            let bytes = move_size(toy, step);
            let carried = |&&(v, at): &&_| {
                at == step.from && !is_size(v) && size(toy, v) <= bytes && can_read(&old, at, bytes)
            };
            write(toy, step.to, bytes, facts);
            facts.extend(old.iter().filter(carried).map(|fact| (fact.0, step.to)));
        }
    }
}

fn copies(operands: &[Operand]) -> Vec<(Value, Value)> {
    let inputs: Vec<_> = operands.iter().filter(|operand| operand.role().is_input()).collect();
    let copy = |operand: &Operand| match operand.policy() {
        Policy::Same(k) => operand.value().zip(inputs[usize::from(k)].value()),
        _ => None,
    };
    operands.iter().filter_map(copy).collect()
}

pub fn definitions(toy: &Toy, value: Value) -> usize {
    let operands = toy.insts.iter().flat_map(|inst| &inst.operands);
    let outputs = operands.filter(|operand| operand.role().is_output()).filter_map(|o| o.value());
    let phis = toy.blocks.iter().flat_map(|block| block.phis.iter().copied());
    outputs.chain(phis).filter(|&defined| defined == value).count()
}

fn source(toy: &Toy, value: Value) -> Value {
    let copy =
        toy.insts.iter().flat_map(|inst| copies(&inst.operands)).find(|copy| copy.0 == value);
    copy.filter(|_| definitions(toy, value) == 1).map_or(value, |copy| source(toy, copy.1))
}

fn instruction(toy: &Toy, this: Inst, facts: &mut Facts, failed: &mut Vec<Site>) {
    let (allocation, toy_inst) = (&toy.allocation, &toy.insts[this.index()]);
    let operands = || toy_inst.operands.iter().zip(allocation.locations(this)).zip(0..);
    let mut read = |facts: &Facts, value, at, site| {
        let is_found = facts.contains(&(value, at)) && can_read(facts, at, size(toy, value));
        failed.extend((!is_found).then_some(site));
    };
    let reads = |roles: [Role; 2]| {
        let chosen = operands().filter(move |((operand, _), _)| roles.contains(&operand.role()));
        chosen.map(|((operand, &at), n)| (operand.value().unwrap(), at, Site::Operand(this, n)))
    };
    for (range, number) in allocation.label_ranges().iter().zip(0..) {
        if range.insts.contains(this) {
            let label = toy.labels[range.label as usize];
            let value = Some(source(toy, label)).filter(|&source| definitions(toy, source) <= 1);
            let value = value.unwrap_or(label);
            read(facts, value, range.location, Site::Label(number, this));
        }
    }
    reads([Role::Input, Role::EarlySnapshot]).for_each(|(v, at, site)| read(facts, v, at, site));

    expire(toy, facts);
    toy_inst.clobbers.iter().for_each(|reg| destroy(toy, (reg.into(), 0), facts));
    let outputs = || operands().filter(|((operand, _), _)| operand.role().is_output());
    for ((operand, &at), _) in outputs() {
        destroy(toy, (at, size(toy, operand.value().unwrap())), facts);
    }
    let roots = allocation.roots(this).iter().zip(0..).map(|(root, number)| match root.holds {
        Rooted::Value(value) => (value, root.location, Site::Root(this, number)),
        _ => unreachable!("edits add no temps"),
    });
    if toy_inst.safepoint != Safepoint::No {
        let listed: Facts = roots.clone().map(|(value, at, _)| (source(toy, value), at)).collect();
        facts.retain(|&(v, at)| !is_traced(toy, v) || listed.contains(&(source(toy, v), at)));
        for (value, root, _) in roots.clone() {
            let sizes: Vec<_> =
                sizes_after(toy, size(toy, value)).into_iter().map(readable).collect();
            facts.retain(|&(v, at)| at != root || !is_size(v) || sizes.contains(&v));
        }
    }
    if toy_inst.safepoint == Safepoint::RootsAndLive {
        facts
            .retain(|(_, at)| at.reg().is_none_or(|r| allocation.live_registers(this).contains(r)));
    }
    for (value, at, site) in reads([Role::LateInput, Role::Snapshot]).chain(roots) {
        read(facts, value, at, site);
    }

    rename(facts, &copies(&toy_inst.operands));
    for ((operand, &at), _) in outputs().filter(|((_, at), _)| **at != Location::None) {
        let value = operand.value().unwrap();
        facts.retain(|fact| toy_inst.constant || fact.0 != value);
        facts.insert((value, at));
        write(toy, at, size(toy, value), facts);
    }
}
