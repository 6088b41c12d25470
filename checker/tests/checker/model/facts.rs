//! Which locations hold which values on every path, worked out forward, byte by byte.

use super::bytes::{Byte, Bytes, Content, Hardware, Renaming};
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
    let in_order = |is_big_endian| analyse_on(Hardware { toy, is_big_endian });
    let mut analysis = in_order(toy.machine.byte_order() == Some(ByteOrder::Big));
    if toy.machine.byte_order().is_none() {
        analysis.failed.extend(in_order(true).failed);
    }
    analysis
}

fn analyse_on(hardware: Hardware<'_>) -> Analysis {
    let toy = hardware.toy;
    let (mut before, mut failed) = (vec![None; toy.insts.len()], Vec::new());
    let is_entry = |number: usize| number == 0 || toy.blocks[number].osr;
    let mut starts: Vec<_> =
        (0..toy.blocks.len()).map(|number| is_entry(number).then(|| constants(toy))).collect();
    loop {
        let previous = starts.clone();
        failed.clear();
        for (number, toy_block) in toy.blocks.iter().enumerate() {
            let Some(mut bytes) = starts[number].clone() else { continue };
            for inst in toy_block.insts.iter() {
                moves(hardware, Point::Before(inst), &mut bytes);
                before[inst.index()] = Some(bytes.clone());
                instruction(hardware, inst, &mut bytes, &mut failed);
            }
            for ((target, inputs), edge) in toy_block.edges.iter().zip(0..) {
                let mut bytes = bytes.clone();
                moves(hardware, Point::Edge(block(number), edge), &mut bytes);
                clobber(hardware, toy.machine.regs_of_kind(RegKind::Scratch), &mut bytes);
                let phis = toy.blocks[target.index()].phis.iter().zip(inputs);
                bytes.rename(
                    &phis.flat_map(|(&phi, &input)| part(toy, phi, input, 0)).collect::<Renaming>(),
                );
                let start = &mut starts[target.index()];
                *start = Some(start.take().map_or(bytes.clone(), |start| start.meet(&bytes)));
            }
        }
        if starts == previous {
            let before = before.iter().map(|bytes| Some(whole_values(hardware, bytes.as_ref()?)));
            return Analysis { before: before.collect(), failed };
        }
    }
}

/// The values that are whole in some location. An undefined one is given a few.
fn whole_values(hardware: Hardware<'_>, bytes: &Bytes) -> Facts {
    let toy = hardware.toy;
    let mut facts = Facts::new();
    for &(byte, (value, _, _)) in bytes.0.iter().filter(|fact| (fact.1.1, fact.1.2) == (0, None)) {
        let size = u32::from(size(toy, value));
        let places: Vec<Location> = match byte {
            Byte::Frame(offset) => vec![Location::Slot(offset / size * size)],
            Byte::Constant(constant, _) => vec![Location::Constant(constant)],
            Byte::Unit(unit, _) => toy.machine.overlaps(unit).iter().map(Location::Reg).collect(),
            Byte::Any => vec![Location::Slot(0), Location::Slot(32)],
        };
        let fits = |at: &Location| match *at {
            Location::Constant(constant) => u32::from(self::size(toy, constant)) >= size,
            _ => hardware.row(*at, size as u16).len() >= size as usize,
        };
        facts.extend(
            places
                .into_iter()
                .filter(|at| fits(at) && bytes.holds(hardware, value, *at))
                .map(|at| (value, at)),
        );
    }
    facts
}

fn constants(toy: &Toy) -> Bytes {
    let outputs = toy.insts.iter().filter(|inst| inst.constant).map(|inst| inst.operands[0]);
    let bytes =
        |it: Value| (0..size(toy, it)).map(move |at| (Byte::Constant(it, at), (it, at, None)));
    Bytes(outputs.filter_map(Operand::value).flat_map(bytes).collect())
}

pub fn size(toy: &Toy, value: Value) -> u16 {
    toy.machine.type_size(toy.types[value.index()])
}

pub fn is_traced(toy: &Toy, value: Value) -> bool {
    toy.machine.trace(toy.types[value.index()]).is_some()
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

pub fn move_size(toy: &Toy, step: &Move) -> u16 {
    let class = || toy.machine.reg_class(step.to.reg().or(step.from.reg()).unwrap());
    step.size.unwrap_or_else(|| toy.machine.class_size(class()))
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

fn clobber(hardware: Hardware<'_>, regs: RegSet, bytes: &mut Bytes) {
    for reg in regs {
        let size = hardware.toy.machine.class_size(hardware.toy.machine.reg_class(reg));
        bytes.write(hardware, reg.into(), &vec![Vec::new(); size.into()], true);
    }
}

fn moves(hardware: Hardware<'_>, point: Point, bytes: &mut Bytes) {
    let toy = hardware.toy;
    for group in toy.allocation.groups(point) {
        let read = |step: &Move| bytes.read(hardware, step.from, move_size(toy, step));
        for (step, contents) in group.iter().zip(group.iter().map(read).collect::<Vec<_>>()) {
            bytes.write(hardware, step.to, &contents, true);
        }
    }
}

/// `output` becomes the bytes of `input` from `offset` on.
fn part(toy: &Toy, output: Value, input: Value, offset: u16) -> Renaming {
    (0..size(toy, output)).map(|at| ((output, at), Some((input, offset + at)))).collect()
}

fn renamings(toy: &Toy, operands: &[Operand]) -> Renaming {
    let inputs: Vec<Value> =
        operands.iter().filter(|it| it.role().is_input()).filter_map(|it| it.value()).collect();
    let of = |operand: &Operand| {
        let output = operand.value().unwrap();
        match operand.policy() {
            Policy::Same(k) => part(toy, output, inputs[usize::from(k)], 0),
            Policy::Part(offset) => part(toy, output, inputs[0], offset),
            Policy::Insert(offset) => {
                let mut whole = part(toy, output, inputs[0], 0);
                (0..size(toy, inputs[1]))
                    .for_each(|at| whole[usize::from(offset + at)].1 = Some((inputs[1], at)));
                whole
            }
            Policy::Undefined => (0..size(toy, output)).map(|at| ((output, at), None)).collect(),
            _ => Vec::new(),
        }
    };
    operands.iter().flat_map(of).collect()
}

fn instruction(hardware: Hardware<'_>, this: Inst, bytes: &mut Bytes, failed: &mut Vec<Site>) {
    let toy = hardware.toy;
    let (allocation, toy_inst) = (&toy.allocation, &toy.insts[this.index()]);
    let operands = || toy_inst.operands.iter().zip(allocation.locations(this)).zip(0..);
    let mut read = |bytes: &Bytes, value, at, site| {
        failed.extend((!bytes.holds(hardware, value, at)).then_some(site));
    };
    let reads = |roles: [Role; 2]| {
        let chosen = operands().filter(move |((operand, _), _)| roles.contains(&operand.role()));
        chosen.map(|((operand, &at), n)| (operand.value().unwrap(), at, Site::Operand(this, n)))
    };
    for (range, number) in allocation.label_ranges().iter().zip(0..) {
        if range.insts.contains(this) {
            let label = toy.labels[range.label as usize];
            let value = Some(source(toy, label)).filter(|&source| definitions(toy, source) <= 1);
            read(bytes, value.unwrap_or(label), range.location, Site::Label(number, this));
        }
    }
    reads([Role::Input, Role::EarlySnapshot]).for_each(|(v, at, site)| read(bytes, v, at, site));

    clobber(hardware, toy.machine.regs_of_kind(RegKind::Scratch) | toy_inst.clobbers, bytes);
    let starts_entry = (0..toy.blocks.len())
        .any(|at| (at == 0 || toy.blocks[at].osr) && toy.blocks[at].insts.first() == Some(this));
    let outputs = operands()
        .filter(|((operand, at), _)| operand.role().is_output() && **at != Location::None);
    let outputs = outputs.map(|((operand, &at), _)| (operand.value().unwrap(), at));
    let is_stored = |at| !matches!(at, Location::Constant(_));
    for (value, at) in outputs.clone().filter(|it| is_stored(it.1)) {
        bytes.write(hardware, at, &vec![Vec::new(); size(toy, value).into()], !starts_entry);
    }
    if toy_inst.safepoint == Safepoint::RootsAndLive {
        let live = allocation.live_registers(this).iter().flat_map(|reg| toy.machine.units(reg));
        let live: RegSet = live.collect();
        bytes.0.retain(|fact| !matches!(fact.0, Byte::Unit(unit, _) if !live.contains(unit)));
    }
    if toy_inst.safepoint != Safepoint::No {
        let mut rewritten = Vec::new();
        for (root, number) in allocation.roots(this).iter().zip(0..) {
            let Rooted::Value(value) = root.holds else { unreachable!("edits add no temps") };
            read(bytes, value, root.location, Site::Root(this, number));
            let is_right = bytes.holds(hardware, value, root.location);
            let contents = bytes.read(hardware, root.location, size(toy, value));
            rewritten.push((
                root.location,
                if is_right { contents } else { vec![Vec::new(); contents.len()] },
            ));
        }
        bytes.0.retain(|fact| !is_traced(toy, fact.1.0));
        for (at, mut contents) in rewritten {
            // Anything else that was there is undefined on every path, or the root would be wrong.
            contents.iter_mut().for_each(|it| it.retain(|content| is_traced(toy, content.0)));
            bytes.write(hardware, at, &contents, false);
        }
    }
    reads([Role::LateInput, Role::Snapshot]).for_each(|(v, at, site)| read(bytes, v, at, site));

    bytes.rename(&renamings(toy, &toy_inst.operands));
    for (value, at) in outputs.filter(|it| is_stored(it.1)) {
        let mut contents: Vec<Vec<Content>> =
            (0..size(toy, value)).map(|at| vec![(value, at, None)]).collect();
        if toy_inst.constant {
            contents = bytes.read(hardware, Location::Constant(value), size(toy, value));
        } else {
            bytes.0.retain(|fact| fact.1.0 != value);
        }
        bytes.write(hardware, at, &contents, !starts_entry);
    }
}
