//! Writes regproof's allocation as an [`Output`]. Not trusted: the `Output` is what gets checked.

use crate::api::{self, Edit, Output, ProgPoint};
use crate::debug;
use crate::error::{RegAllocError, Result};
use crate::import::Imported;
use crate::target::{SLOT_BYTES, Target};
use regproof_lir::{Allocation, Function, Inst, Point};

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
    let place = |location| target.place(location);
    output.num_spillslots = allocation.frame_size().div_ceil(SLOT_BYTES) as usize;
    for index in 0..function.num_insts() as u32 {
        let (inst, point) = (Inst::new(index), ProgPoint::before(api::Inst(index)));
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        output.allocs.extend(allocation.locations(inst).iter().map(|&location| place(location)));
        for step in allocation.moves(Point::Before(inst)) {
            output.edits.push((point, Edit::Move { from: place(step.from), to: place(step.to) }));
        }
    }
    debug::write(target, function, allocation, output);
    Ok(())
}
