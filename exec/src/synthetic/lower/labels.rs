//! Debug labels: each range is a claim that a debugger could read a value there.

use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::require;
use crate::synthetic::facts::Facts;
use crate::synthetic::plan::{Read, Wanted};
use regproof_lir::{Function, Inst, InstRange, Location, Place, Point, Value};

/// A read of a label range as an instruction begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LabelRead {
    inst: Inst,
    range: usize,
    value: Value,
}

/// The reads that test every range, sorted.
///
/// A location that loses its value stays wrong until it is written. So it is enough to read a
/// range at both ends and before each write near it, and a long range costs no more than a short one.
pub fn reads<F: Function>(facts: &Facts<'_, F>) -> Lowered<Vec<LabelRead>> {
    let ranges = facts.allocation.label_ranges();
    if ranges.is_empty() {
        return Ok(Vec::new());
    }
    let labels: Vec<Value> = facts.function.labels().collect();
    let rewrites = rewrites(facts);
    let mut reads = Vec::new();
    for (number, range) in ranges.iter().enumerate() {
        let place = Place::LabelRange(number as u32);
        let value = labels.get(range.label as usize).ok_or("there is no such label");
        let value = *at(place, value)?;
        let ends = range.insts.first().zip(range.insts.last());
        let ends = ends.filter(|(_, last)| last.index() < facts.function.num_insts());
        let (first, last) = at(place, ends.ok_or("it is empty, or leaves its block"))?;
        let between = regions(facts, range.location, facts.widest).flat_map(|region| {
            let position = |inst| rewrites.partition_point(|&it| it < (region, inst));
            rewrites[position(first)..position(last)].iter().map(|&(_, inst)| inst)
        });
        let insts = between.chain([first, last]);
        reads.extend(insts.map(|inst| LabelRead { inst, range: number, value }));
    }
    reads.sort_unstable();
    reads.dedup();
    Ok(reads)
}

/// The regions that `size` bytes at `location` touch. Two places that overlap have one in common: a
/// register that both overlap, or an aligned stretch of memory, which goes by its first byte.
fn regions<F: Function>(
    facts: &Facts<'_, F>,
    location: Location,
    size: u16,
) -> impl Iterator<Item = Location> + use<F> {
    let (machine, length) = (facts.machine, u32::from(facts.widest).max(1));
    let known = location.reg().filter(|reg| reg.index() < machine.regs().len());
    let registers = known.map(|reg| machine.overlaps(reg)).unwrap_or_default();
    let offset = match location {
        Location::Slot(offset) => Some(offset),
        Location::Arg(offset) => Some(offset.into()),
        _ => None,
    };
    let last = move |offset: u32| offset.saturating_add(size.saturating_sub(1).into());
    let stretches = offset.into_iter().flat_map(move |it| it / length..=last(it) / length);
    let memory = stretches.map(move |number| match location {
        Location::Slot(_) => Location::Slot(number * length),
        _ => Location::Arg((number * length) as u16),
    });
    registers.iter().map(Location::Reg).chain(memory)
}

/// Each region and instruction such that the region is written before the next one begins.
fn rewrites<F: Function>(facts: &Facts<'_, F>) -> Vec<(Location, Inst)> {
    let mut rewrites = Vec::new();
    for number in 0..facts.function.num_insts() as u32 {
        let inst = Inst::new(number);
        let operands = facts.function.operands(inst).zip(facts.allocation.locations(inst));
        let outputs = operands.filter(|(it, _)| it.role().is_output()).map(|(_, &at)| (at, None));
        let moves = facts.allocation.moves(Point::Before(Inst::new(number + 1)));
        for (to, size) in outputs.chain(moves.iter().map(|step| (step.to, step.size))) {
            let regions = regions(facts, to, size.unwrap_or(facts.widest));
            rewrites.extend(regions.map(|region| (region, inst)));
        }
    }
    rewrites.sort_unstable();
    rewrites
}

impl<F: Function> Lowering<'_, F> {
    /// Reads the labels that are due as `inst`, one of `block`, begins.
    pub(super) fn labels(&mut self, inst: Inst, block: InstRange) -> Lowered {
        let facts = self.facts;
        let mut next = self.label_reads.partition_point(|it| it.inst < inst);
        while let Some(&due) = self.label_reads.get(next).filter(|it| it.inst == inst) {
            let range = facts.allocation.label_ranges()[due.range];
            let place = Place::LabelRange(due.range as u32);
            let inside = range.insts.last().is_some_and(|last| block.contains(last));
            at(place, require(inside, "it leaves its block"))?;
            let ty = facts.function.value_type(due.value);
            let spot = at(place, facts.listed_spot(range.location, ty))?;
            let read =
                Read { inst, place, wanted: Wanted::Value(due.value), location: range.location };
            self.read(spot, self.bits(due.value), ty, read);
            next += 1;
        }
        Ok(())
    }
}
