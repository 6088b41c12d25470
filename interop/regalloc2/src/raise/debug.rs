//! Debug locations, as label ranges.

use super::instruction::is_early_def;
use super::{Raiser, survey::blocks};
use crate::Error;
use regalloc2::{Function, Inst, ProgPoint, VReg};
use regproof_lir::{FunctionBuilder, InstRange, LabelRange};

/// That a label stands for a vreg at some instructions.
pub(super) struct Request {
    label: u32,
    start: usize,
    end: usize,
    vreg: VReg,
}

/// The first instruction that begins at or after `point`.
fn first_from(point: ProgPoint) -> usize {
    point.to_index().div_ceil(2) as usize
}

impl<F: Function> Raiser<'_, F> {
    /// Declares a label for each request. They are sorted, and a position is the label's number.
    pub(super) fn labels(&self, builder: &mut FunctionBuilder<'_>) -> Result<Vec<Request>, Error> {
        let mut requests = Vec::new();
        for &(vreg, start, end, label) in self.function.debug_value_labels() {
            if self.survey.classes.get(vreg.vreg()) == Some(&Some(vreg.class())) && start < end {
                requests.push(Request {
                    label,
                    start: start.0 as usize,
                    end: end.0 as usize,
                    vreg,
                });
            }
        }
        requests.sort_unstable_by_key(|request| (request.label, request.start));
        let overlap = requests.array_windows().find(|[a, b]| a.label == b.label && a.end > b.start);
        if let Some([_, Request { label, start, .. }]) = overlap {
            return Err(Error::invalid(format!("label {label} is requested twice at inst{start}")));
        }
        for request in &requests {
            builder.label(&format!("label{}", request.label), super::value(request.vreg));
        }
        Ok(requests)
    }

    /// Cuts each debug location where a request or a block ends.
    pub(super) fn label_ranges(&mut self, requests: &[Request]) -> Result<(), Error> {
        let function = self.function;
        let locations = self.output.map_or(&[][..], |output| &output.debug_locations);
        let ends: Vec<_> =
            blocks(function).map(|b| function.block_insns(b).last().index() + 1).collect();
        let mut covered = None;
        for (number, &(label, from, to, place)) in locations.iter().enumerate() {
            let refuse = |rule, cause: &str| {
                let name = format!("debug location {number} (label {label}, {from:?} to {to:?})");
                Err(Error::wrong(rule, format!("{name} {cause}")))
            };
            if covered.replace((label, to)) > Some((label, from)) || to < from {
                return refuse("debug_order", "is out of order, or overlaps the one before it");
            }
            let mut start = first_from(from);
            while start < first_from(to) {
                let found = requests.partition_point(|r| (r.label, r.end) <= (label, start));
                let request = requests.get(found).filter(|r| r.label == label && r.start <= start);
                let block_end = ends.get(ends.partition_point(|&end| end <= start));
                let Some((request, &block_end)) = request.zip(block_end) else {
                    return refuse("debug_requested", &format!("covers inst{start} unasked"));
                };
                let end = first_from(to).min(request.end).min(block_end);
                // An early definition counts as written before its instruction.
                let mut operands = function.inst_operands(Inst::new(start)).iter();
                start +=
                    usize::from(operands.any(|&op| is_early_def(op) && op.vreg() == request.vreg));
                if start < end {
                    let [start, end] =
                        [start, end].map(|at| self.numbers.inst(Inst::new(at)).index());
                    let insts = InstRange::new(start as u32, end as u32);
                    let location = self.storage.location(place, request.vreg.class());
                    self.allocation.label_ranges_mut().push(LabelRange::new(
                        found as u32,
                        insts,
                        location,
                    ));
                    self.range_owners.push(number);
                }
                start = end;
            }
        }
        Ok(())
    }
}
