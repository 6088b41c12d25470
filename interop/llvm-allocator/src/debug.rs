//! Where the values are that debug instructions name. From there LLVM follows them through copies and spills.

use crate::edits::register;
use crate::function::Described;
use crate::messages::{NO_REGISTER, Query, Step, StepKind};
use regproof_lir::{Allocation, Function, Inst, LabelRange, Location, Point, Value};

pub fn answer_queries(function: Described<'_>, allocation: &Allocation, found: &mut Vec<Step>) {
    let Described { request, tables } = function;
    let mut ranges = allocation.label_ranges().to_vec();
    ranges.sort_unstable_by_key(|it| (it.label, it.insts.first()));
    found.clear();
    found.extend(request.queries.iter().map(|query| {
        let name = tables.names[query.value as usize];
        let width = tables.values.get(name as usize).map_or(0, |it| it.width);
        let location = locate(function, allocation, &ranges, query, Value::new(name));
        let (kind, number) = match location {
            Some(Location::Reg(_)) => (StepKind::Copy, 0),
            Some(Location::Slot(offset)) => (StepKind::Load, offset),
            _ => (StepKind::Nothing, 0),
        };
        let from = location.map_or(NO_REGISTER, register);
        Step { kind, from, to: NO_REGISTER, width, is_last: false, number }
    }));
}

fn locate(
    function: Described<'_>,
    allocation: &Allocation,
    ranges: &[LabelRange],
    query: &Query,
    value: Value,
) -> Option<Location> {
    let operand = |inst: Inst, is_output: bool| {
        let mut operands = function.operands(inst).zip(allocation.locations(inst));
        let found = operands
            .find(|(it, _)| it.value() == Some(value) && it.role().is_output() == is_output);
        found.map(|(_, &location)| location)
    };
    if query.inst > function.request.blocks[query.block as usize].insts.start
        && let Some(location) = operand(Inst::new(query.inst - 1), true)
    {
        return Some(location);
    }
    // An input and a range both tell where the value is after the instruction's moves.
    let inst = Inst::new(query.inst);
    let after = operand(inst, false).or_else(|| {
        let label = function.tables.labels.binary_search(&value).ok()? as u32;
        let end = ranges.partition_point(|it| (it.label, it.insts.first()) <= (label, Some(inst)));
        let range = ranges[..end].last()?;
        (range.label == label && range.insts.contains(inst)).then_some(range.location)
    })?;
    let moves = allocation.moves(Point::Before(inst)).iter().rev();
    Some(moves.fold(after, |at, step| if step.to == at { step.from } else { at }))
}
