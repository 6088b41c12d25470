//! The faults that need no data flow: the error for each, and how to check the rest of the function.

use super::repair::{discard, edit_moves, group_at, moves_at};
use super::{Explainer, location};
use crate::error::Detail;
use crate::kernel::fault::{FUNCTION, Fault, Item, Part};
use crate::kernel::input::{
    Area, Input, NO_CALL, NO_RETURN, NOWHERE, OUTPUTS, Place, Policy, Prologue, Span,
};
use crate::{CheckError, ErrorKind, Site};
use alloc::vec::Vec;
use regproof_lir::{Inst, Point};

impl Explainer<'_> {
    /// The error for a rule that needs no data flow.
    pub fn rule(&self, fault: Fault) -> CheckError {
        let (value, place) = self.subject(fault.site);
        let mut error = CheckError::new(fault.kind, self.site(fault.site)).of(value);
        let written = self
            .step(fault.site)
            .filter(|_| fault.kind == ErrorKind::GroupOverlap)
            .map(|step| step.to);
        let place = if fault.place == NOWHERE { place.or(written) } else { Some(fault.place) };
        if let Some(place) = place.filter(|_| !error.is_malformed_function()) {
            error = error.at(location(place)).detailed(self.misfit(fault, place));
        }
        if fault.other == FUNCTION {
            return error;
        }
        let (value, place) = self.subject(fault.other);
        let place = place.or(self.step(fault.other).map(|step| step.to));
        let error = error.against(self.site(fault.other));
        match place.filter(|_| !error.is_malformed_function()) {
            Some(place) => error.detailed(Detail::Against { value, at: location(place) }),
            None => error,
        }
    }

    /// The sizes behind a fault of the slot `place`.
    fn misfit(&self, fault: Fault, place: Place) -> Detail {
        let (input, known) = (self.input, self.kernel.definitions());
        let (room, most) = match place.area {
            Area::Slot => (input.frame_size, input.machine.slot_align),
            Area::Arg => (known.incoming_size, input.machine.argument_align),
            _ => (known.outgoing_size, input.machine.argument_align),
        };
        let size = || self.size(fault.site).unwrap_or_default();
        match fault.kind {
            ErrorKind::SlotOutside => Detail::Outside { size: size(), room },
            // An offset that is aligned that far is refused only as a memory operand.
            ErrorKind::SlotMisaligned => match size() {
                size if place.index.is_multiple_of(size.min(most)) => {
                    Detail::Misaligned { size, align: size }
                }
                size => Detail::Misaligned { size, align: size.min(most) },
            },
            _ => Detail::None,
        }
    }
}

/// The lines that have been taken out of the input because they break a rule, and what is unknown without
/// them.
#[derive(Default)]
pub struct SetAside {
    /// The moves that have gone from a point, and the label ranges, by the positions that they had then.
    moves: Vec<(Point, Span)>,
    ranges: Vec<u32>,
    /// Where those moves wrote.
    places: Vec<Place>,
    /// The outputs that are now undefined, and the areas that their instructions declared parts of.
    values: Vec<u32>,
    areas: Vec<Area>,
}

impl SetAside {
    /// Takes what `fault` is about out of `input`. Returns false if it cannot.
    pub fn add(&mut self, input: &mut Input, fault: Fault, site: Site) -> bool {
        match (fault.kind, site) {
            (ErrorKind::SlotOutside, _)
                if fault.place.area == Area::Slot && input.frame_size != u32::MAX =>
            {
                input.frame_size = u32::MAX
            }
            (ErrorKind::FrameAlign, _) if input.prologue.has_align => {
                input.prologue.has_align = false
            }
            (ErrorKind::OutgoingSize, _) if input.prologue.has_outgoing => {
                input.prologue.has_outgoing = false
            }
            (ErrorKind::SavedKind, _) if input.prologue.has_saved => {
                input.prologue = Prologue::default()
            }
            (ErrorKind::EdgeUnsplittable, _) => input.edges[fault.site.index].can_split = true,
            (_, Site::Move(point, number)) => self.add_group(input, point, number),
            (_, Site::Label(range, _)) => {
                self.ranges.push(range);
                input.ranges.0.remove(range as usize);
            }
            (_, Site::Inst(inst) | Site::Operand(inst, _) | Site::Root(inst, _)) => {
                return self.add_inst(input, inst);
            }
            _ => return false,
        }
        true
    }

    fn add_group(&mut self, input: &mut Input, point: Point, number: u32) {
        let (group, all) = (group_at(input, (point, number)), moves_at(input, point));
        let moves = input.moves.each(all.at(group.start), all.at(group.end));
        // Either end may be the one that is wrong, and so may the direction.
        self.places.extend(moves.flat_map(|(_, step)| [step.from, step.to]));
        self.moves.push((point, group));
        edit_moves(input, point, |moves| _ = moves.drain(group.start as usize..group.end as usize));
    }

    /// Leaves `inst` only its outputs, as undefined values. Returns false if that changes nothing.
    fn add_inst(&mut self, input: &mut Input, inst: Inst) -> bool {
        let number = inst.index() as u32;
        let old = input.insts[number];
        let (mut start, mut is_changed) = (old.operands.end, old.located != old.operands.len());
        for at in (old.operands.start..old.operands.end).rev() {
            let operand = input.operands[at];
            is_changed |= operand.policy != Policy::Undefined || operand.place != NOWHERE;
            self.areas.extend(match operand.policy {
                Policy::Arg => Some(Area::Arg),
                Policy::Out => Some(Area::Out),
                _ => None,
            });
            if operand.is(OUTPUTS) {
                start -= 1;
                input.operands[start] = operand;
                discard(input, start);
                self.values.push(operand.subject);
            }
        }
        let new = &mut input.insts[number];
        new.operands.start = start;
        (new.inputs.start, new.roots.start) = (old.inputs.end, old.roots.end);
        (new.located, new.live, new.marks) =
            (new.operands.len(), 0, old.marks & (NO_CALL | NO_RETURN));
        is_changed || old.marks != new.marks || old.roots.len() != 0
    }

    /// Whether `fault` may be there only because a line has been taken out.
    pub fn explains_rule(&self, input: &Input, fault: Fault) -> bool {
        let Item { part, index } = fault.site;
        let source = match part {
            Part::Move => input.moves[index].from,
            Part::Operand => input.operands[index].place,
            Part::Root => input.roots[index].place,
            Part::Label => input.ranges[index].place,
            _ => NOWHERE,
        };
        match source.area {
            _ if fault.kind == ErrorKind::SlotOutside => self.areas.contains(&fault.place.area),
            Area::Constant => self.values.contains(&source.index),
            Area::Remake => self.values.contains(&input.remakes[source.index].value),
            _ => false,
        }
    }

    /// Whether `error`, whose read takes its bits through `places`, may be.
    pub fn explains_read(&self, error: &CheckError, places: &[Place]) -> bool {
        match error.kind() {
            ErrorKind::UndeclaredArgument => self.areas.contains(&Area::Arg),
            // A move that has gone may have been meant for any place, so only a write that destroys is sure.
            _ if !self.moves.is_empty() && !error.is_destruction() => true,
            _ => places.iter().any(|place| self.places.contains(place)),
        }
    }

    /// `error`, with the positions that its moves and label ranges had at first.
    pub fn renumber(&self, error: CheckError) -> CheckError {
        error.map_sites(|site| match site {
            Site::Move(point, number) => {
                let gone = self.moves.iter().rev().filter(|it| it.0 == point);
                let before =
                    |at, &(_, gone): &(_, Span)| at + if gone.start <= at { gone.len() } else { 0 };
                Site::Move(point, gone.fold(number, before))
            }
            Site::Label(range, inst) => {
                let range = self.ranges.iter().rfold(range, |at, &gone| at + u32::from(gone <= at));
                Site::Label(range, inst)
            }
            site => site,
        })
    }
}
