//! Where each value lives under a given allocation, right or wrong.
//!
//! A value lives in a location where it is live and the location holds it on every path. That
//! comes from following the allocation forward; no allocator has a say in it.

use crate::contents::{Contents, Fact};
use crate::live::{Liveness, MAX_INTERVALS};
use crate::sheet::{Position, Row, Sheet, Touch, early, late, position};
use regproof_lir::{
    Block, Function, Inst, Location, Machine, Move, Policy, Reg, RegKind, RegSet, Role, Safepoint,
    Value,
};
use std::collections::{BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};

/// A stay of a value in a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub value: Value,
    pub start: Position,
    pub end: Position,
    pub location: Location,
}

pub struct Places {
    pub liveness: Liveness,
    /// In order.
    pub intervals: Vec<Interval>,
}

impl Places {
    /// `None` if there are more than [`MAX_INTERVALS`].
    pub fn new(sheet: &Sheet) -> Option<Self> {
        let touches = sheet.touches();
        let liveness = Liveness::new(sheet, &touches)?;
        let mut walk = Walk::new(sheet, &liveness);
        let starts = walk.settle();
        let mut intervals = walk.record(starts)?;
        for &Touch { value, location, positions: (start, _), .. } in &touches {
            if location != Location::None && !sheet.is_reachable(sheet.block_at(start)) {
                intervals.push(Interval { value, start, end: start + 1, location });
            }
        }
        for value in sheet.values().filter(|&value| sheet.is_constant(value)) {
            let location = Location::Constant(value);
            let stay = |&Range { start, end }| Interval { value, start, end, location };
            intervals.extend(liveness.of(value).iter().map(stay));
        }
        intervals.sort_unstable();
        intervals.dedup();
        Some(Self { liveness, intervals })
    }
}

/// The registers that `inst` destroys at its third step, but for its temps and scratch registers.
pub fn destroyed(sheet: &Sheet, inst: Inst) -> RegSet {
    let (machine, body) = (&sheet.unit.machine, &sheet.unit.body);
    let mut destroyed = machine.overlaps_of(body.clobbers(inst));
    if body.safepoint(inst) == Safepoint::RootsAndLive {
        let mut kept = sheet.allocation.live_registers(inst);
        let outputs = sheet.operands(inst).filter(|(it, _)| it.role() == Role::EarlyOutput);
        outputs.filter_map(|(_, location)| location.reg()).for_each(|reg| kept.insert(reg));
        machine.regs().filter(|&reg| !kept.contains(reg)).for_each(|reg| destroyed.insert(reg));
    }
    destroyed
}

/// The intervals so far, and where the facts that still hold began.
#[derive(Default)]
struct Log {
    since: HashMap<Fact, Position>,
    intervals: Vec<Interval>,
}

struct Walk<'s> {
    sheet: &'s Sheet,
    machine: &'s Machine,
    liveness: &'s Liveness,
    /// The size of the function's largest value.
    widest: u32,
    contents: Contents,
    now: Position,
    /// Only the last pass keeps one.
    log: Option<Log>,
}

impl<'s> Walk<'s> {
    fn new(sheet: &'s Sheet, liveness: &'s Liveness) -> Self {
        let (machine, contents) = (&*sheet.unit.machine, Contents::default());
        let mut walk = Self { sheet, machine, liveness, widest: 0, contents, now: 0, log: None };
        walk.widest = sheet.values().map(|value| walk.size(value)).max().unwrap_or(0);
        walk
    }

    /// What holds at the start of each reachable block, whichever way it is entered.
    fn settle(&mut self) -> Vec<Option<Contents>> {
        let body = &self.sheet.unit.body;
        let order: Vec<Block> = self.sheet.intervals.blocks().collect();
        let mut ranks = vec![0; body.num_blocks()];
        let mut starts = vec![None; body.num_blocks()];
        let mut due = BTreeSet::new();
        for (rank, &block) in order.iter().enumerate() {
            ranks[block.index()] = rank;
            if block.index() == 0 || body.is_osr(block) {
                starts[block.index()] = Some(Contents::default());
                due.insert(rank);
            }
        }
        let mut next = 0;
        while let Some(&rank) = due.range(next..).next().or(due.first()) {
            due.remove(&rank);
            next = rank + 1;
            let block = order[rank];
            self.contents = starts[block.index()].clone().unwrap_or_default();
            self.block(block);
            let end = self.contents.clone();
            for (edge, target) in body.successors(block).enumerate() {
                self.contents = end.clone();
                self.cross(block, edge, target);
                if self.meet(&mut starts[target.index()]) {
                    due.insert(ranks[target.index()]);
                }
            }
        }
        starts
    }

    /// Leaves in `start` only what holds now as well, and returns whether that changed it.
    fn meet(&self, start: &mut Option<Contents>) -> bool {
        let Some(known) = start else {
            *start = Some(self.contents.clone());
            return true;
        };
        let lost: Vec<_> = known.differences(&self.contents).filter(|(_, new)| !new).collect();
        lost.iter().for_each(|&(fact, _)| known.remove(fact, self.is_traced(fact.1)));
        !lost.is_empty()
    }

    /// Goes down the rows once, and notes when each fact begins and ends.
    fn record(&mut self, starts: Vec<Option<Contents>>) -> Option<Vec<Interval>> {
        (self.contents, self.log) = (Contents::default(), Some(Log::default()));
        for (block, start) in self.sheet.unit.body.blocks().zip(starts) {
            let is_reachable = start.is_some();
            self.now = self.sheet.positions_of(block).start;
            self.switch_to(start.unwrap_or_default());
            if is_reachable {
                self.block(block);
            }
            if self.log.as_ref()?.intervals.len() > MAX_INTERVALS {
                return None;
            }
        }
        self.now = early(self.sheet.rows.len() as u32);
        self.switch_to(Contents::default());
        Some(self.log.take()?.intervals)
    }

    fn switch_to(&mut self, next: Contents) {
        let previous = std::mem::replace(&mut self.contents, next.clone());
        previous.differences(&next).for_each(|(fact, holds)| self.note(fact, holds));
    }

    fn note(&mut self, fact @ (location, value): Fact, holds: bool) {
        let Some(log) = &mut self.log else { return };
        if holds {
            log.since.insert(fact, self.now);
        } else if let Some(start) = log.since.remove(&fact) {
            let stay = |Range { start, end }| Interval { value, start, end, location };
            log.intervals.extend(self.liveness.clip(value, start..self.now).map(stay));
        }
    }

    fn block(&mut self, block: Block) {
        for number in self.sheet.rows_of(block) {
            match self.sheet.rows[number as usize] {
                Row::Inst(inst) => self.inst(number, inst),
                row => self.group(number, self.sheet.moves(row)),
            }
        }
    }

    /// The phis of `target` rename what its edge passes to them, all at once.
    fn cross(&mut self, from: Block, edge: usize, target: Block) {
        let (sheet, body) = (self.sheet, &self.sheet.unit.body);
        let (mut renamed, mut stale) = (Vec::new(), BTreeSet::new());
        for (phi, input) in body.phis(target).zip(body.phi_inputs(from, edge)) {
            let input = sheet.source(input);
            renamed.extend(self.facts_of(input).map(|(location, _)| (location, phi)));
            renamed.extend(sheet.is_constant(input).then_some((Location::Constant(input), phi)));
            stale.extend(self.facts_of(phi));
            if !self.liveness.is_live(input, sheet.positions_of(target).start) {
                stale.extend(self.facts_of(input));
            }
        }
        // A fact that is removed and put back would no longer be shared.
        renamed.retain(|fact| !stale.remove(fact));
        self.remove(stale);
        renamed.into_iter().for_each(|fact| self.insert(fact));
    }

    fn group(&mut self, row: u32, moves: &[Move]) {
        self.now = late(row);
        let carried: Vec<_> = moves.iter().map(|step| self.carried(step)).collect();
        for (step, (size, _)) in moves.iter().zip(&carried) {
            self.overwrite(step.to, *size);
        }
        for (step, (_, values)) in moves.iter().zip(carried) {
            values.into_iter().for_each(|value| self.put(step.to, value));
        }
    }

    /// The size of a move, and the live values that it carries.
    fn carried(&self, step: &Move) -> (u32, Vec<Value>) {
        let held = self.contents.within(step.from..=step.from).map(|(_, value)| value);
        let constant = match step.from {
            Location::Constant(value) => Some(value).filter(|&it| self.sheet.is_constant(it)),
            _ => None,
        };
        let mut values: Vec<Value> =
            held.chain(constant).filter(|&it| self.liveness.is_live(it, self.now)).collect();
        let class = step.from.reg().or(step.to.reg()).map(|reg| self.machine.reg_class(reg));
        let size = step.size.or(class.map(|class| self.machine.class_size(class))).map(u32::from);
        // A move that lacks its size is a fault, and is shown as it must have been meant.
        let size = size.or_else(|| values.iter().map(|&it| self.size(it)).max()).unwrap_or(1);
        values.retain(|&value| self.size(value) <= size);
        (size, values)
    }

    fn inst(&mut self, row: u32, inst: Inst) {
        let (sheet, machine) = (self.sheet, self.machine);
        self.write(row, inst, true);
        self.now = late(row);
        let gone = destroyed(sheet, inst) | machine.regs_of_kind(RegKind::Scratch);
        self.destroy(gone);
        self.remove(self.within(Location::Out(0)..=Location::Out(u16::MAX)));
        if sheet.unit.body.safepoint(inst) != Safepoint::No {
            let roots: BTreeSet<Fact> = sheet.roots(inst).map(|(value, at)| (at, value)).collect();
            let stale = self.contents.traced().filter(|fact| !roots.contains(fact));
            self.remove(stale.collect::<Vec<_>>());
        }
        self.write(row, inst, false);
    }

    /// Writes either the temps and early outputs of `inst`, or its other outputs.
    fn write(&mut self, row: u32, inst: Inst, are_early: bool) {
        let (sheet, machine) = (self.sheet, self.machine);
        for (operand, location) in sheet.operands(inst) {
            let is_due = match operand.role() {
                Role::Temp | Role::EarlyOutput => are_early,
                role => role.is_output() && !are_early,
            };
            if !is_due || matches!(operand.policy(), Policy::Same(_)) {
                continue;
            }
            let ty = operand.value().map(|value| sheet.unit.body.value_type(value));
            let ty = ty.or(operand.temp_type()).unwrap_or_default();
            let is_argument = matches!(operand.policy(), Policy::Arg(_));
            let size = if is_argument { machine.move_size(ty) } else { machine.type_size(ty) };
            self.now = position(row, operand);
            self.overwrite(location, size.into());
            if let Some(value) = operand.value() {
                self.put(location, value);
            }
        }
    }

    /// Destroys whatever a write of `size` bytes to `location` overlaps.
    fn overwrite(&mut self, location: Location, size: u32) {
        if let Location::Reg(reg) = location {
            for reg in self.machine.overlaps(reg).iter().map(Location::Reg) {
                self.remove(self.within(reg..=reg));
            }
        } else if let Some(start) = offset(location) {
            let first = start.saturating_sub(self.widest);
            let last = start.saturating_add(size.saturating_sub(1));
            let mut facts = self.within(moved(location, first)..=moved(location, last));
            let end =
                |(at, value)| u64::from(offset(at).unwrap_or(0)) + u64::from(self.size(value));
            facts.retain(|&fact| end(fact) > start.into());
            self.remove(facts);
        }
    }

    fn destroy(&mut self, regs: RegSet) {
        if !regs.is_empty() {
            let mut facts = self.within(Reg::new(0).into()..=Reg::new(u8::MAX).into());
            facts.retain(|(location, _)| location.reg().is_some_and(|reg| regs.contains(reg)));
            self.remove(facts);
        }
    }

    /// Writing to a constant, or to no location, does nothing.
    fn put(&mut self, location: Location, value: Value) {
        if location.reg().is_some() || location.is_memory() {
            self.insert((location, value));
        }
    }

    fn insert(&mut self, fact: Fact) {
        if self.contents.insert(fact, self.is_traced(fact.1)) {
            self.note(fact, true);
        }
    }

    fn remove(&mut self, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            self.contents.remove(fact, self.is_traced(fact.1));
            self.note(fact, false);
        }
    }

    fn within(&self, locations: RangeInclusive<Location>) -> Vec<Fact> {
        self.contents.within(locations).collect()
    }

    fn facts_of(&self, value: Value) -> impl Iterator<Item = Fact> {
        self.contents.of(value, self.is_traced(value))
    }

    fn is_traced(&self, value: Value) -> bool {
        self.machine.trace(self.sheet.unit.body.value_type(value)).is_some()
    }

    fn size(&self, value: Value) -> u32 {
        self.machine.type_size(self.sheet.unit.body.value_type(value)).into()
    }
}

fn offset(location: Location) -> Option<u32> {
    match location {
        Location::Slot(offset) => Some(offset),
        Location::Arg(offset) | Location::Out(offset) => Some(offset.into()),
        _ => None,
    }
}

/// The slot nearest to `offset` in the area of the slot `location`.
fn moved(location: Location, offset: u32) -> Location {
    let short = u16::try_from(offset).unwrap_or(u16::MAX);
    match location {
        Location::Arg(_) => Location::Arg(short),
        Location::Out(_) => Location::Out(short),
        _ => Location::Slot(offset),
    }
}
