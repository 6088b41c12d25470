//! Turns a finding into an error: its rule, its details, and the steps from there to the read.

use super::history::{History, Holding, Stay};
use super::suspects::{Finding, Mistake};
use super::trace::Time;
use super::{item_of, location};
use crate::error::{Detail, Role};
use crate::kernel::fault::Part;
use crate::kernel::input::{Area, Operand, Place, TEMP};
use crate::kernel::program::{Cause, Kind, Op};
use crate::{CheckError, Contents, ErrorKind, Site, Step};
use alloc::vec::Vec;

/// The rule under which `op` destroys a value.
fn destruction(op: Op) -> ErrorKind {
    match op.cause {
        Cause::SecondReturn => ErrorKind::StaleAfterReturn,
        _ if op.kind == Kind::Collect => ErrorKind::MissingRoot,
        Cause::Clobber => ErrorKind::Clobbered,
        Cause::NotLive => ErrorKind::NotLive,
        Cause::Expiry => ErrorKind::Expired,
        _ => ErrorKind::Overwritten,
    }
}

impl History<'_> {
    pub fn error(&self, finding: Finding, read: Step) -> CheckError {
        let (trace, explainer) = (self.trace, self.trace.explainer);
        let (Finding { time, fault, .. }, stay) = (finding, &self.stays[finding.stay]);
        let site = match fault {
            Mistake::Lacks(_, site) => site,
            Mistake::Undefined => explainer.block(trace.visits[1].block),
            _ => explainer.site_of(time.op),
        };
        let (kind, detail) = self.charge(finding);
        // After a move that reads the wrong place, the value is wanted in that move's destination.
        let is_reader = time == stay.until && !matches!(fault, Mistake::Lacks(..));
        let first = (self.stays.len() - 1).min(finding.stay + usize::from(is_reader));
        let after = match fault {
            Mistake::Assembles => trace.end.min(self.assembled(time)),
            _ => time,
        };
        let mut error = CheckError::new(kind, site)
            .of(self.value_at(after))
            .at(location(self.stays[first].place))
            .detailed(detail);
        let lost = match fault {
            Mistake::Hurries(lost) => Some(lost),
            _ => self
                .loss(stay)
                .map(|it| it.1)
                .filter(|_| matches!(detail, Detail::Elsewhere { .. })),
        };
        error = lost.into_iter().fold(error, |it, lost| it.against(explainer.site_of(lost.op)));
        let makers = [self.birth().map(|birth| birth.op), self.maker];
        let makers =
            makers.map(|op| Some(explainer.site_of(op?)).filter(|&it| it != Site::Function));
        let found = self.found(&self.stays[self.stays.len() - 1], trace.op(trace.end).from);
        error.leading_to(self.steps(after, first, site), read, found, makers)
    }

    /// Just after the `insert` that stages its output at `time` has assigned it.
    fn assembled(&self, time: Time) -> Time {
        self.lineage
            .iter()
            .rfind(|&&it| self.trace.is_same_step(it, time))
            .map_or(time, |it| it.next())
    }

    /// What `stay` holds as it ends, going by `cell`.
    fn found(&self, stay: &Stay, cell: u32) -> Contents {
        let (state, value) = (self.trace.state_at(stay.until), self.value_at(stay.until));
        match self.trace.share(&state, value, stay.place, stay.size) {
            Some(Contents::Value(value)) => Contents::Unextended(value),
            Some(share) => share,
            None => match self.trace.contents(&state, cell, stay.place, stay.size) {
                Contents::Nothing if stay.since.is_some() => Contents::Garbage,
                contents => contents,
            },
        }
    }

    fn charge(&self, Finding { time, stay, fault }: Finding) -> (ErrorKind, Detail) {
        let (trace, stay) = (self.trace, &self.stays[stay]);
        let elsewhere = |role, at: Option<Place>, time: Time| {
            let (value, state) = (self.value_at(time), trace.state_at(time));
            let size = |at| self.holdings.iter().rfind(|it| it.place == at && it.covers(time));
            let is_whole = |at| {
                let share = size(at).map(|it| trace.share(&state, value, at, it.size));
                share.is_none_or(|it| it == Some(Contents::Value(value)))
            };
            let (wanted, is_whole) = (location(stay.place), at.is_none_or(is_whole));
            let detail = Detail::Elsewhere { role, at: at.map(location), is_whole, wanted };
            (self.absence(stay), detail)
        };
        match fault {
            Mistake::Destroys(holding) => self.destroys(holding, time, stay),
            Mistake::Misplaces(at) => elsewhere(Role::Write, Some(at), trace.after_step(time)),
            Mistake::Misreads(at) => elsewhere(Role::Read(self.found(stay, stay.cell)), at, time),
            Mistake::Hurries(lost) => (destruction(trace.op(lost)), Detail::Early),
            Mistake::Lacks(at, _) => elsewhere(Role::Gap, Some(at), time),
            Mistake::Narrows(moved, needed) => {
                (ErrorKind::NarrowMove, Detail::Narrow { moved, needed })
            }
            Mistake::Resizes(written, read) => {
                (ErrorKind::SlotSize, Detail::Resized { slot: location(stay.place), written, read })
            }
            Mistake::Assembles => (ErrorKind::DefinedElsewhere, Detail::Unassembled),
            Mistake::Discards => (ErrorKind::DefinedElsewhere, Detail::Unwritten),
            Mistake::Undefined => (ErrorKind::Undefined, Detail::None),
        }
    }

    /// The rule for a value that is not in `stay`: what took it from there, if it has been there.
    fn absence(&self, stay: &Stay) -> ErrorKind {
        match self.loss(stay) {
            Some((_, time)) => destruction(self.trace.op(time)),
            None if self.birth().is_none() => ErrorKind::Undefined,
            None if stay.cell >= self.trace.program.storage_end => ErrorKind::WrongConstant,
            None => ErrorKind::DefinedElsewhere,
        }
    }

    fn destroys(&self, holding: Holding, time: Time, stay: &Stay) -> (ErrorKind, Detail) {
        let (trace, explainer) = (self.trace, self.trace.explainer);
        let (op, cells) = (trace.op(time), explainer.kernel.cells());
        let (how, operand) = (destruction(op), explainer.operand(item_of(op)));
        let written = explainer.written(op).filter(|_| how == ErrorKind::Overwritten);
        let with = written.and_then(|(place, size)| match explainer.subject(item_of(op)).0 {
            _ if operand.is_some_and(|it| it.role == TEMP) => None,
            Some(value) => Some(Contents::Value(value)),
            None => {
                let cell = cells.cell(cells.extent(explainer.input, place, size).ok()?, 0);
                let state = trace.state_at(trace.after_step(time));
                Some(match trace.contents(&state, cell, place, size) {
                    Contents::Value(it) if it == self.value_at(time) => Contents::Unextended(it),
                    contents => contents,
                })
            }
        });
        let is_direct = holding.cell == stay.cell;
        let (at, size) = (if is_direct { stay.place } else { holding.place }, holding.size);
        let size = if at == holding.place { size } else { stay.size };
        let overlap = written.filter(|&it| it.0 != at || it.1 != size && at.area != Area::Reg);
        let overlap = overlap.map(|(place, written)| (location(place), written, size));
        let detail = Detail::Destroyed { how, at: location(at), with, overlap };
        (how, detail)
    }

    /// The blocks, phis, copies and moves from `time` to the read, starting in the stay `first`.
    fn steps(&self, time: Time, first: usize, start: Site) -> Vec<Step> {
        let (trace, explainer) = (self.trace, self.trace.explainer);
        let entered = (time.visit.max(2)..trace.visits.len()).map(|visit| trace.start_of(visit));
        let entered =
            entered.filter(|&it| it > time || it == time && matches!(start, Site::Edge(..)));
        let mut events = Vec::from_iter(
            entered.map(|it| (it, it, explainer.block(trace.visits[it.visit].block))),
        );
        let is_renaming = |op: Op| {
            let is_copy = explainer.operand(item_of(op)).is_some_and(Operand::is_renaming);
            explainer.value_of(op.cell).is_some() && (op.part == Part::Phi || is_copy)
        };
        let renamings = self.lineage.iter().filter(|&&it| it >= time && is_renaming(trace.op(it)));
        let moves = self.stays[first..self.stays.len() - 1].iter().map(|stay| &stay.until);
        events.extend(renamings.chain(moves).map(|&it| (it, it.next(), explainer.site_of(it.op))));
        events.sort_by_key(|event| (event.0, event.1));
        let step = |(_, after, site)| {
            let stay = first + self.stays[first..].partition_point(|stay| stay.until < after);
            Step { site, value: self.value_at(after), location: location(self.stays[stay].place) }
        };
        events.into_iter().map(step).collect()
    }
}
