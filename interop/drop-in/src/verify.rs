//! Reads an [`Output`] as Cranelift will, and hands it to the checker. Trusted.

use crate::api::{self, Edit, Output};
use crate::error::{RegAllocError, Result};
use crate::import::Imported;
use crate::target::{SLOT_BYTES, Target};
use regproof_checker::{Checker, ErrorKind};
use regproof_lir::{Allocation, Inst, InstRange, LabelRange, Move, Point};
use std::fmt::Display;

#[derive(Default)]
pub(crate) struct Verifier {
    allocation: Allocation,
    checker: Checker,
}

impl Verifier {
    pub fn verify(&mut self, target: &Target, function: &Imported, output: &Output) -> Result {
        self.read(target, function, output).map_err(rejection)?;
        let verdict = self.checker.check(&target.machine, function, &self.allocation);
        verdict.map_err(|error| match error.kind() {
            ErrorKind::Uncertified => RegAllocError::new(error.kind().description()),
            _ => rejection(error.display(&target.machine, function)),
        })
    }

    fn read(
        &mut self,
        target: &Target,
        function: &Imported,
        output: &Output,
    ) -> std::result::Result<(), &'static str> {
        // Cranelift finds the registers to save by pairing all operands with all of `allocs`.
        let starts = function.operand_starts();
        if output.inst_alloc_offsets != starts
            || starts.last() > Some(&(output.allocs.len() as u32))
        {
            return Err("the locations do not line up with the operands");
        }
        if !output.edits.is_sorted_by_key(|&(point, _)| point) {
            return Err("the moves are out of order");
        }
        if output.edits.last().is_some_and(|(point, _)| point.inst().index() >= starts.len()) {
            return Err("a move comes after the last instruction");
        }
        let frame = u32::try_from(output.num_spillslots).ok();
        let frame = frame.and_then(|slots| slots.checked_mul(SLOT_BYTES));

        let allocation = &mut self.allocation;
        allocation.clear();
        allocation.set_frame_size(frame.ok_or("the frame is too large")?);
        for index in 0..starts.len() as u32 {
            let places = output.inst_allocs(api::Inst(index)).iter();
            allocation.set_locations(Inst::new(index), places.map(|&place| target.location(place)));
        }
        for &(point, Edit::Move { from, to }) in &output.edits {
            let step = Move::new(target.location(from), target.location(to));
            allocation.push_move(Point::Before(Inst::new(point.inst().0)), step);
        }
        for &(name, start, end, place) in &output.debug_locations {
            let (start, end, labels) = (start.inst(), end.inst(), &function.labels);
            let begun =
                labels.partition_point(|label| (label.name, label.insts.start) <= (name, start));
            let covers = |&at: &usize| labels[at].name == name && end <= labels[at].insts.end;
            let label = begun.checked_sub(1).filter(covers);
            let label = label.ok_or("a debug location lies outside its label's instructions")?;
            let insts = InstRange::new(start.0, end.0);
            let range = LabelRange::new(label as u32, insts, target.location(place));
            allocation.label_ranges_mut().push(range);
        }
        Ok(())
    }
}

fn rejection(cause: impl Display) -> RegAllocError {
    RegAllocError::new(format_args!("the checker rejected the allocation: {cause}"))
}
