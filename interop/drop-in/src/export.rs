//! Writes regproof's allocation as an [`Output`]. Not trusted: the `Output` is what gets checked.

use crate::import::Imported;
use crate::target::{SLOT_BYTES, Target};
use crate::{self as api, Edit, Output, PReg, ProgPoint, RegAllocError, Result, SpillSlot};
use regproof_lir::{Allocation, Function, Inst, Location, Point};

/// Fills `output`, which is empty.
pub(crate) fn write(
    target: &Target,
    function: &Imported,
    allocation: &Allocation,
    output: &mut Output,
) -> Result {
    if let Some((block, edge)) = allocation.split_edges().next() {
        let message = format_args!("edge {edge} of {block:?} is critical, and must be split");
        return Err(RegAllocError::new(message));
    }
    let place = |location| match location {
        Location::Reg(reg) => api::Allocation::reg(target.pregs[reg.index()]),
        Location::Slot(at) => api::Allocation::stack(SpillSlot::new((at / SLOT_BYTES) as usize)),
        // No imported function has copies, constants or argument slots. The check refuses this.
        _ => api::Allocation::reg(PReg::invalid()),
    };
    output.num_spillslots = allocation.frame_size().div_ceil(SLOT_BYTES) as usize;
    for index in 0..function.num_insts() as u32 {
        let (inst, point) = (Inst::new(index), ProgPoint::before(api::Inst(index)));
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        output.allocs.extend(allocation.locations(inst).iter().map(|&location| place(location)));
        for step in allocation.moves(Point::Before(inst)) {
            output.edits.push((point, Edit::Move { from: place(step.from), to: place(step.to) }));
        }
    }
    // A range follows its value everywhere, but the label may stand for it over a part only.
    output.debug_locations.extend(allocation.label_ranges().iter().filter_map(|range| {
        let (label, insts) = (function.labels[range.label as usize], range.insts.indices());
        let start = ProgPoint::before(label.insts.start.max(api::Inst::new(insts.start)));
        let end = ProgPoint::before(label.insts.end.min(api::Inst::new(insts.end)));
        (start < end).then(|| (label.name, start, end, place(range.location)))
    }));
    output.debug_locations.sort_unstable();
    Ok(())
}
