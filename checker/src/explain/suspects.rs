//! The lines that may be at fault for a failed read, the likeliest first, each with the edit that would
//! mend it if it were.

use super::history::{History, Holding, Stay};
use super::item_of;
use super::repair::Repair;
use super::trace::Time;
use crate::Site;
use crate::kernel::fault::Part;
use crate::kernel::input::{Area, Move, NONE, NOWHERE, OUTPUTS, Place, Policy, Root, place};
use crate::kernel::program::{Cause, Kind};
use crate::search::versions::Origin;
use alloc::vec::Vec;

/// How many of a read's stays, of the value's places, and of the joins at each end of a stay are suspected.
const FEW: usize = 3;

/// An account of a failed read: what goes wrong, and when.
#[derive(Clone, Copy)]
pub struct Finding {
    pub time: Time,
    /// The stay that should have had the value.
    pub stay: usize,
    pub fault: Mistake,
}

#[derive(Clone, Copy)]
pub enum Mistake {
    /// The op destroys the value in this holding.
    Destroys(Holding),
    /// The op writes the value to this place, from which nothing brings it.
    Misplaces(Place),
    /// The stay's reader does not find the value, which is in this place if in any.
    Misreads(Option<Place>),
    /// The move brings the value before this op, which destroys it.
    Hurries(Time),
    /// A move from this place is missing at this site.
    Lacks(Place, Site),
    /// The move carries only so many bytes, of so many that are needed.
    Narrows(u32, u32),
    /// The slot is written with so many bytes, and read with so many.
    Resizes(u32, u32),
    /// The op is an `insert`, whose inputs are not brought together.
    Assembles,
    /// The op defines the value, and writes it nowhere.
    Discards,
    /// Nothing on this run defines the value.
    Undefined,
}

pub struct Suspect {
    pub finding: Finding,
    pub repair: Repair,
}

/// The order of the repairs that bring a value from elsewhere. A write that may be meant for another place
/// takes one of those that are named for their position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    First,
    MovesOnEdges,
    Reads,
    AfterReads,
    LateMoves,
    AfterMoves,
    EarlyMoves,
    Last,
}

pub struct Lineup {
    pub suspects: Vec<Suspect>,
    /// What is said if no repair helps.
    pub fallback: Finding,
}

impl History<'_> {
    pub fn lineup(&self) -> Lineup {
        let last = self.stays.len() - 1;
        let reader = self.trace.op(self.trace.end);
        let is_listing =
            matches!(reader.part, Part::Root | Part::Label) && reader.cause == Cause::Own;
        // A root or a label range that is wrong can spoil nothing else.
        let unlisted = is_listing.then(|| Suspect {
            finding: self.misread(last),
            repair: Repair::Unlist(item_of(reader)),
        });
        if self.birth().is_none() {
            let fallback = Finding { time: Time::default(), stay: 0, fault: Mistake::Undefined };
            let fallback = unlisted.as_ref().map_or(fallback, |it| it.finding);
            return Lineup { suspects: Vec::from_iter(unlisted), fallback };
        }
        // What happens before a stay matters only if the move that starts it is meant to bring the value.
        let is_start = |&stay: &usize| self.stays[stay].is_used || self.spoiler(stay).is_some();
        let first = (0..=last).rfind(is_start).unwrap_or(0);
        let spoiler = self.spoiler(first);
        let stays = (first..=last).filter(|&stay| stay < first + FEW || stay == last);

        let mut suspects = Vec::new();
        stays.clone().for_each(|stay| self.undo_damage(stay, &mut suspects));
        stays.clone().for_each(|stay| self.undo_mix_ups(stay, &mut suspects));
        stays.clone().for_each(|stay| self.bring_value(stay, &mut suspects));
        suspects.extend(stays.clone().filter_map(|stay| self.discard_output(stay)));
        if let Some((finding, true)) = spoiler {
            suspects.iter_mut().for_each(|suspect| suspect.finding = finding);
        }
        suspects.splice(..0, self.delay_move(first));
        let is_unlisted = self.loss(&self.stays[last]).is_some_and(|it| self.is_unlisted(it.1));
        let at = if first == last && !is_unlisted { 0 } else { suspects.len() };
        suspects.splice(at..at, unlisted);
        let fallback = match spoiler {
            Some((finding, _)) => finding,
            None => self.fallback(first),
        };
        Lineup { suspects, fallback }
    }

    /// The write that keeps the value from `stay` although it was on its way, and whether that is evident.
    fn spoiler(&self, number: usize) -> Option<(Finding, bool)> {
        let stay = &self.stays[number];
        if let Some(finding) = self.wrong_size(number) {
            return Some((finding, true));
        }
        let (holding, time) = self.loss(stay).filter(|_| !self.is_reloaded(number))?;
        let finding = Finding { time, stay: number, fault: Mistake::Destroys(holding) };
        // A register is often given up and loaded again. A slot is not, nor a register that is yet to be read.
        let is_evident = !holding.is_used || stay.place.area == Area::Slot;
        let is_lost = || self.holders(number).next().is_none();
        let is_last_write = stay.since.is_some_and(|since| self.trace.is_same_step(since, time));
        let is_move = self.trace.op(time).part == Part::Move;
        (is_evident || is_last_write && is_move || is_lost()).then_some((finding, is_evident))
    }

    /// Whether a load that is meant for the value starts `stay`, so that the slot is where it is missing.
    fn is_reloaded(&self, stay: usize) -> bool {
        let Some(source) = stay.checked_sub(1) else { return false };
        let (from, to) = (&self.stays[source], &self.stays[stay]);
        from.place.is_memory()
            && to.place.area == Area::Reg
            && !to.is_used
            && (self.is_leftover || self.spoiler(source).is_some())
    }

    /// A write of the value to the place of `stay` that has the wrong size, and so misses its cell.
    fn wrong_size(&self, number: usize) -> Option<Finding> {
        let (trace, explainer, stay) = (self.trace, self.trace.explainer, &self.stays[number]);
        let (input, cells) = (explainer.input, explainer.kernel.cells());
        if !stay.place.is_storage() {
            return None;
        }
        // A write at the same offset reaches the first byte, whatever its size.
        let first = cells.cell(cells.extent(input, stay.place, 1 << cells.shift).ok()?, 0);
        let limit = stay.since.or(self.birth())?;
        let time = trace.last_write(first, stay.until, limit)?;
        let op = trace.op(time);
        let (_, size) = explainer.written(op).filter(|it| it.0 == stay.place)?;
        let value = self.value_at(time);
        let step = explainer.step(item_of(op));
        let has_value = match step {
            Some(step) if step.from.is_storage() => self.is_held(step.from, time),
            Some(step) => step.from == place(Area::Constant, value.index() as u32),
            None => explainer.subject(item_of(op)).0 == Some(value),
        };
        if !has_value || time < limit && !trace.is_same_step(time, limit) {
            return None;
        }
        let ty = input.values[value.index() as u32].ty;
        let finding = |time, fault| Some(Finding { time, stay: number, fault });
        let is_copy = step.is_some_and(|step| step.from.is_storage());
        let reader = explainer.step(item_of(trace.op(stay.until)));
        if is_copy && size < ty.size {
            finding(time, Mistake::Narrows(size, ty.size))
        } else if stay.place.is_memory()
            && !(reader.is_some_and(|it| it.to.is_memory()) && self.is_carried(stay.until))
            && size.min(stay.size) >= ty.size
            && !explainer.machine.reads_back(size as u16, stay.size as u16)
        {
            let is_load_odd = reader.is_some() && size == ty.move_size;
            finding(if is_load_odd { stay.until } else { time }, Mistake::Resizes(size, stay.size))
        } else {
            None
        }
    }

    /// Whether the move at `time` takes the wanted bits along, as a wide one between slots does.
    fn is_carried(&self, time: Time) -> bool {
        self.holdings.iter().any(|it| self.trace.is_same_step(it.since, time))
    }

    /// Whether the move at `time` finds the wanted bits in `source`.
    fn is_held(&self, source: Place, time: Time) -> bool {
        let has = |it: &Holding| {
            it.covers(time) || it.until.is_some_and(|until| self.trace.is_same_step(until, time))
        };
        self.holdings.iter().any(|it| it.place == source && has(it))
    }

    /// The other places that have the value at some time while `stay` could get it, the best source first.
    fn sources(&self, stay: &Stay) -> Vec<Holding> {
        let is_in_time = |it: &&Holding| {
            it.since < stay.until && it.until.is_none_or(|until| stay.since <= Some(until))
        };
        let others = self.holdings.iter().filter(|it| it.place != stay.place);
        let mut sources = Vec::from_iter(others.filter(is_in_time).copied());
        sources.sort_by_key(|it| {
            let until = it.until.map_or(stay.until, |until| until.min(stay.until));
            core::cmp::Reverse((until, !it.is_used, it.since))
        });
        sources.truncate(FEW);
        sources
    }

    /// The other places that have the value as `stay` ends.
    fn holders(&self, stay: usize) -> impl Iterator<Item = Place> + use<> {
        let stay = self.stays[stay];
        let held = self.sources(&stay).into_iter().filter(move |it| it.covers(stay.until));
        self.constant(stay.until).into_iter().chain(held.map(|it| it.place))
    }

    /// `#vN`, if the value is a constant.
    fn constant(&self, time: Time) -> Option<Place> {
        let explainer = self.trace.explainer;
        let values = [time, Time::default()].map(|time| self.value_at(time).index() as u32);
        let is_constant = |&value: &u32| explainer.kernel.definitions().values[value].is_constant;
        values.into_iter().find(is_constant).map(|value| place(Area::Constant, value))
    }

    fn misread(&self, stay: usize) -> Finding {
        let fault = Mistake::Misreads(self.holders(stay).next());
        Finding { time: self.stays[stay].until, stay, fault }
    }

    /// With no better evidence: where the value still is, or else what destroys the last copy.
    fn fallback(&self, first: usize) -> Finding {
        let (trace, stays) = (self.trace, first..self.stays.len());
        let stay_at =
            |time| stays.clone().find(|&it| time <= self.stays[it].until).unwrap_or(first);
        let finding = |time, fault| Finding { time, stay: stay_at(time), fault };
        let is_insert = |time: &&Time| {
            let operand = trace.explainer.operand(item_of(trace.op(**time)));
            operand.is_some_and(|it| it.policy == Policy::Insert)
        };
        if let Some(&time) = self.lineage.iter().rfind(is_insert) {
            return finding(time, Mistake::Assembles);
        }
        let last = self.stays.len() - 1;
        if let Some(stay) = [first, last].into_iter().find(|&it| self.holders(it).next().is_some())
        {
            return self.misread(stay);
        }
        match self.holdings.iter().max_by_key(|it| (it.until.is_none(), it.until)) {
            Some(&holding @ Holding { until: Some(time), .. }) => {
                finding(time, Mistake::Destroys(holding))
            }
            // The place has the bits, but not where the read takes them from.
            Some(holding) => finding(holding.since, Mistake::Misplaces(holding.place)),
            None => finding(self.birth().unwrap_or_default(), Mistake::Discards),
        }
    }

    /// The repairs to a write that destroys the value in `stay`, or that has the wrong size.
    fn undo_damage(&self, number: usize, suspects: &mut Vec<Suspect>) {
        let (stay, input) = (&self.stays[number], self.trace.explainer.input);
        let value = self.value_at(stay.until).index() as u32;
        let ty = input.values[value].ty;
        if let Some(finding) = self.wrong_size(number)
            && let Some((gap, step)) = self.trace.move_at(finding.time)
        {
            let repair = Repair::Replace(gap, Move { size: ty.move_size, ..step });
            suspects.push(Suspect { finding, repair });
        }
        let Some((holding, time)) = self.loss(stay) else { return };
        let finding = Finding { time, stay: number, fault: Mistake::Destroys(holding) };
        let mut suspect = |repair| suspects.push(Suspect { finding, repair });
        let op = self.trace.op(time);
        if let Some((gap, step)) = self.trace.move_at(time) {
            suspect(Repair::Remove(gap));
            suspect(Repair::Replace(gap, Move { from: step.to, to: step.from, ..step }));
            if let Some(((point, last), _)) =
                self.trace.move_at(stay.until).filter(|it| it.0.0 == gap.0)
            {
                suspect(Repair::Group((point, gap.1), last));
            }
        } else if op.cause == Cause::NotLive {
            suspect(Repair::Keep(op.index, stay.place.index));
        } else if op.kind == Kind::Collect && op.cause == Cause::Own {
            let subject = self.value_at(time).index() as u32;
            let root = Root { is_temp: false, subject, place: stay.place, base: NOWHERE };
            suspect(Repair::List(op.index, root));
        }
    }

    /// Whether the op at `time` is that of a safepoint for what it does not list.
    fn is_unlisted(&self, time: Time) -> bool {
        let op = self.trace.op(time);
        op.cause == Cause::NotLive || op.kind == Kind::Collect
    }

    /// A move that brings the value just before an instruction destroys it there may belong after that.
    fn delay_move(&self, stay: usize) -> Option<Suspect> {
        let (holding, lost) =
            self.loss(&self.stays[stay]).filter(|it| !it.0.is_used && !self.is_unlisted(it.1))?;
        let ((point, _), step) = self.trace.move_at(holding.since)?;
        let is_next =
            self.trace.gap_before(lost)?.0.0 == point && self.trace.move_at(lost).is_none();
        let (gap, _) = self.trace.gap_after(lost).filter(|_| is_next)?;
        let finding = Finding { time: holding.since, stay, fault: Mistake::Hurries(lost) };
        Some(Suspect { finding, repair: Repair::Insert(gap, Move { is_grouped: false, ..step }) })
    }

    /// An output that destroys the value may belong somewhere else.
    fn discard_output(&self, stay: usize) -> Option<Suspect> {
        let (holding, time) = self.loss(&self.stays[stay])?;
        let op = self.trace.op(time);
        self.trace.explainer.operand(item_of(op)).filter(|it| it.is(OUTPUTS))?;
        let finding = Finding { time, stay, fault: Mistake::Destroys(holding) };
        Some(Suspect { finding, repair: Repair::Discard(op.index) })
    }

    /// A move may go the wrong way, and an instruction may have the places of two operands crosswise.
    fn undo_mix_ups(&self, number: usize, suspects: &mut Vec<Suspect>) {
        let (stay, input) = (&self.stays[number], self.trace.explainer.input);
        let mut suspect = |time, fault, repair| {
            suspects.push(Suspect { finding: Finding { time, stay: number, fault }, repair })
        };
        let swap = |time: Time, place: Place| {
            let op = self.trace.op(time);
            let Site::Operand(inst, _) = self.trace.explainer.site(item_of(op)) else {
                return None;
            };
            let all = input.insts[inst.index() as u32].operands;
            let is_output = input.operands[op.index].is(OUTPUTS);
            let mut others =
                input.operands.each(all.start, all.end).filter(|it| it.1.place == place);
            let first = others.next()?;
            let other =
                others.find(|it| it.1.is(OUTPUTS) == is_output && first.1.is(OUTPUTS) != is_output);
            Some(Repair::Swap(op.index, other.unwrap_or(first).0))
        };
        for source in self.sources(stay) {
            if let Some(time) = source.until
                && let Some((gap, step)) =
                    self.trace.move_at(time).filter(|it| it.1.from == stay.place)
            {
                let reversed = Move { from: step.to, to: step.from, ..step };
                suspect(time, Mistake::Destroys(source), Repair::Replace(gap, reversed));
            }
            if let Some(repair) =
                swap(stay.until, source.place).filter(|_| source.covers(stay.until))
            {
                suspect(stay.until, Mistake::Misreads(Some(source.place)), repair);
            }
            if let Some(repair) = swap(source.since, stay.place) {
                suspect(source.since, Mistake::Misplaces(source.place), repair);
            }
        }
    }

    /// The repairs that get the value to `stay` from a place that has it.
    fn bring_value(&self, number: usize, suspects: &mut Vec<Suspect>) {
        let stay = &self.stays[number];
        let sources = self.sources(stay);
        let is_alike = |place: Place| place.area == stay.place.area;
        let reader = self.trace.explainer.operand(item_of(self.trace.op(stay.until)));
        let is_fixed = reader.is_some_and(|it| matches!(it.policy, Policy::Fixed | Policy::Out));
        // Where the write and the read are each a repair, the one that names the rarer place is likelier to
        // be the slip. A read that has no choice of place more likely lacks its move.
        let turn = |source: &Holding| match is_alike(source.place) {
            false => Turn::Last,
            true if is_fixed => Turn::AfterMoves,
            true if self.mentions(source.place) < self.mentions(stay.place) => Turn::First,
            // A value that has gone by the time of the read is explained by what destroys it.
            true if self.holders(number).next().is_none() => Turn::AfterMoves,
            true => Turn::AfterReads,
        };
        let redirect = |it: &Holding| Some((turn(it), self.redirect_write(number, it)?));
        let mut found = Vec::from_iter(sources.iter().filter_map(redirect));
        let mut rereads = Vec::from_iter(self.holders(number));
        rereads.sort_by_key(|&place| !is_alike(place));
        found.extend(
            rereads.iter().filter_map(|&it| Some((Turn::Reads, self.redirect_read(number, it)?))),
        );
        let constant = self.constant(stay.until).map(|place| {
            let since = Time::default();
            Holding { cell: NONE, place, size: NONE, since, until: None, is_used: true }
        });
        constant
            .iter()
            .chain(&sources)
            .for_each(|source| self.add_moves(number, source, &mut found));
        found.sort_by_key(|it| it.0);
        suspects.extend(found.into_iter().map(|it| it.1));
    }

    /// How many operands and moves name `place`.
    fn mentions(&self, place: Place) -> usize {
        let input = self.trace.explainer.input;
        let ends = input.moves.0.iter().flat_map(|step| [step.from, step.to]);
        input.operands.0.iter().map(|it| it.place).chain(ends).filter(|&it| it == place).count()
    }

    /// The write that starts `source` may be meant for `stay`.
    fn redirect_write(&self, number: usize, source: &Holding) -> Option<Suspect> {
        let (stay, time) = (&self.stays[number], source.since);
        let item = item_of(self.trace.op(time));
        let repair = match self.trace.move_at(time) {
            _ if stay.since > Some(self.trace.after_step(time)) => return None,
            Some((gap, step)) => Repair::Replace(gap, Move { to: stay.place, ..step }),
            None => Repair::Relocate(item, stay.place),
        };
        let finding = Finding { time, stay: number, fault: Mistake::Misplaces(source.place) };
        Some(Suspect { finding, repair })
    }

    /// The reader of `stay` may be meant to read `source`.
    fn redirect_read(&self, number: usize, source: Place) -> Option<Suspect> {
        let time = self.stays[number].until;
        let op = self.trace.op(time);
        let repair = match self.trace.move_at(time) {
            Some((gap, step)) => Repair::Replace(gap, Move { from: source, ..step }),
            None if op.part == Part::Remade || op.cause == Cause::Base => return None,
            None => Repair::Relocate(item_of(op), source),
        };
        let finding = Finding { time, stay: number, fault: Mistake::Misreads(Some(source)) };
        Some(Suspect { finding, repair })
    }

    /// A move from `source` to `stay` may be missing: on an edge into a join, as late as it could be, or as
    /// early.
    fn add_moves(&self, number: usize, source: &Holding, found: &mut Vec<(Turn, Suspect)>) {
        let (trace, stay) = (self.trace, &self.stays[number]);
        let size = match (source.place.area, stay.place.is_memory()) {
            (_, true) => stay.size,
            (Area::Reg | Area::Constant, false) => NONE,
            _ => source.size,
        };
        let step = Move {
            from: source.place,
            to: stay.place,
            size,
            is_grouped: false,
            is_exchange: false,
        };
        let finding = |time, fault| Finding { time, stay: number, fault };
        let lack = |time, (gap, site)| Suspect {
            finding: finding(time, Mistake::Lacks(source.place, site)),
            repair: Repair::Insert(gap, step),
        };
        let start = stay.since.map_or(source.since, |since| since.max(source.since));
        let end = source.until.map_or(stay.until, |until| until.min(stay.until));

        let joins =
            Vec::from_iter((start.visit + 1..=end.visit).filter(|&it| self.is_join(it, stay)));
        for (at, &visit) in joins.iter().enumerate().rev() {
            if at < FEW || at + FEW >= joins.len() {
                let suspect =
                    self.trace.gap_into(visit).map(|gap| lack(trace.start_of(visit), gap));
                found.extend(suspect.map(|it| (Turn::MovesOnEdges, it)));
            }
        }
        if let Some(gap) = self.trace.gap_before(end) {
            let mut latest = lack(end, gap);
            if end == stay.until {
                latest.finding.fault = Mistake::Misreads(Some(source.place));
            } else if self.holders(number).next().is_none() {
                latest.finding.fault = Mistake::Destroys(*source);
            }
            found.push((Turn::LateMoves, latest));
        }
        found.extend(
            self.trace
                .gap_after(start)
                .map(|gap| (Turn::EarlyMoves, lack(trace.after_step(start), gap))),
        );
    }

    /// Whether paths meet at `visit` that may bring different things to `stay`, or different values.
    fn is_join(&self, visit: usize, stay: &Stay) -> bool {
        let (trace, versions) = (self.trace, self.trace.explainer.versions());
        let (block, start) = (trace.visits[visit].block, trace.start_of(visit));
        let next = self.lineage.get(self.lineage.partition_point(|&it| it < start));
        let is_phi = next.is_some_and(|&it| it.visit == visit && trace.op(it).kind == Kind::Phi);
        let origin = versions.origin(trace.program, stay.cell, (block, start.op), self.traced);
        is_phi
            || versions.regions.edges_into(block).len() > 1
                && matches!(origin, Origin::Join(join) if join == block)
    }
}
