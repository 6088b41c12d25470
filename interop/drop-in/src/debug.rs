//! Writes the debug locations of an [`Output`]. Not trusted: the checker reads each of them.
//!
//! A label range of regproof's says where a value is as each instruction begins. Cranelift tells the
//! debugger more: that it stays there until the next instruction begins, through the moves between
//! the two. So an instruction is left out of a location that may be overwritten in that time.

use crate::api::{self, Edit, Output, ProgPoint};
use crate::import::Imported;
use crate::target::{SLOT_BYTES, Target};
use regproof_lir::{Allocation, Block, Function, Inst, Location, Value};
use std::collections::BTreeSet;

/// Fills `output.debug_locations`, once the rest of `output` is written.
pub(crate) fn write(
    target: &Target,
    function: &Imported,
    allocation: &Allocation,
    output: &mut Output,
) {
    if allocation.label_ranges().is_empty() {
        return;
    }
    let writes = writes(target, function, allocation, output);
    // The moves that follow such a terminator in the code are reached from other blocks too.
    let before_moves: BTreeSet<u32> = (0..function.num_blocks() as u32)
        .map(|block| function.insts(Block::new(block)).indices().end as u32)
        .filter(|&end| output.edits.binary_search_by_key(&end, |(at, _)| at.inst().0).is_ok())
        .map(|end| end - 1)
        .collect();
    for range in allocation.label_ranges() {
        // A range follows its value everywhere, but the label may stand for it over a part only.
        let (label, insts) = (function.labels[range.label as usize], range.insts.indices());
        let mut start = label.insts.start.0.max(insts.start as u32);
        let end = label.insts.end.0.min(insts.end as u32).max(start);
        let mut gaps: BTreeSet<u32> = before_moves.range(start..end).copied().collect();
        for word in words(target, range.location, size(target, function, label.value)) {
            gaps.extend(writes.range((word, start)..(word, end)).map(|&(_, inst)| inst));
        }
        for gap in gaps.into_iter().chain([end]) {
            if start < gap {
                let [from, to] = [start, gap].map(|inst| ProgPoint::before(api::Inst(inst)));
                output.debug_locations.push((label.name, from, to, target.place(range.location)));
            }
            start = gap + 1;
        }
    }
    output.debug_locations.sort_unstable();
}

/// Each register and word of the frame, with each instruction that writes it or is followed by a
/// move that does.
fn writes(
    target: &Target,
    function: &Imported,
    allocation: &Allocation,
    output: &Output,
) -> BTreeSet<(api::Allocation, u32)> {
    let mut writes = Vec::new();
    for index in 0..function.num_insts() as u32 {
        let inst = Inst::new(index);
        let operands = function.operands(inst).zip(allocation.locations(inst));
        for (operand, &location) in operands.filter(|(operand, _)| operand.role().is_output()) {
            let size = operand.value().map_or(0, |value| size(target, function, value));
            writes.extend(words(target, location, size).map(|word| (word, index)));
        }
        writes.extend(function.clobbers(inst).iter().map(|reg| (target.place(reg.into()), index)));
    }
    for &(point, Edit::Move { from, to }) in &output.edits {
        let size = from.as_reg().map_or(0, |preg| target.size(preg.class()));
        let previous = point.inst().0.saturating_sub(1);
        writes.extend(words(target, target.location(to), size).map(|word| (word, previous)));
    }
    writes.into_iter().collect()
}

fn size(target: &Target, function: &Imported, value: Value) -> u32 {
    target.size(function.class(value))
}

/// The register, or each word of the frame that `size` bytes at `location` take.
fn words(target: &Target, location: Location, size: u32) -> impl Iterator<Item = api::Allocation> {
    let count = if matches!(location, Location::Slot(_)) { size / SLOT_BYTES } else { 1 };
    (0..count).map(move |word| match location {
        Location::Slot(offset) => target.place(Location::Slot(offset + word * SLOT_BYTES)),
        _ => target.place(location),
    })
}
