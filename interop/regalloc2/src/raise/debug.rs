//! Debug locations, as label ranges.

use super::instruction::is_early_def;
use super::raiser::{Raiser, value};
use super::survey::blocks;
use crate::error::Error;
use regalloc2::{Function, Inst, ProgPoint, VReg};
use regproof_lir::{FunctionBuilder, InstRange, LabelRange};

/// What is required of debug locations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum DebugRules {
    None,
    /// Each holds its value. To overlap another, or to outlast its request, then does no harm.
    #[default]
    Values,
    /// Each also keeps to its request, and they are sorted and disjoint.
    All,
}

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
            builder.label(&format!("label{}", request.label), value(request.vreg));
        }
        Ok(requests)
    }

    /// Cuts each debug location where a block ends or the label changes its vreg. Where the label
    /// was not requested, the location must still hold the vreg of a request that it overlaps.
    pub(super) fn label_ranges(
        &mut self,
        requests: &[Request],
        rules: DebugRules,
    ) -> Result<(), Error> {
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
            let overlaps = covered.replace((label, to)) > Some((label, from));
            if overlaps && rules == DebugRules::All || to < from {
                return refuse("debug_order", "is out of order, or overlaps the one before it");
            }
            let (mut start, last) = (first_from(from), first_from(to));
            let first = requests.partition_point(|r| (r.label, r.end) <= (label, start));
            let count = requests[first..].partition_point(|r| (r.label, r.start) < (label, last));
            let overlapped = &requests[first..][..count];
            while start < last {
                let at = overlapped.partition_point(|r| r.start <= start).saturating_sub(1);
                let is_allowed =
                    |r: &&Request| rules != DebugRules::All || (r.start..r.end).contains(&start);
                let block_end = ends.get(ends.partition_point(|&end| end <= start));
                let Some((request, &block_end)) =
                    overlapped.get(at).filter(is_allowed).zip(block_end)
                else {
                    return refuse("debug_requested", &format!("covers inst{start} unasked"));
                };
                let request_end = match overlapped.get(at + 1) {
                    _ if start < request.end => request.end,
                    next => next.map_or(last, |next| next.start),
                };
                let end = last.min(request_end).min(block_end);
                // An early definition counts as written before its instruction.
                let mut operands = function.inst_operands(Inst::new(start)).iter();
                start +=
                    usize::from(operands.any(|&op| is_early_def(op) && op.vreg() == request.vreg));
                if start < end {
                    let new_start = self.numbers.inst(Inst::new(start)).index();
                    let insts = InstRange::new(new_start as u32, (new_start + end - start) as u32);
                    let location = self.storage.location(place, request.vreg.class());
                    self.allocation.label_ranges_mut().push(LabelRange::new(
                        (first + at) as u32,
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
