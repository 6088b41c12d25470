//! Brings two webs into one register.
//!
//! A web moves as a whole, so moving one never adds a copy. Other webs can thus be moved out of
//! the way at no cost, wherever there is room.

use super::occupancy::{Occupancy, ROW};
use super::webs::{SegmentId, Webs};
use regproof_lir::{Machine, Reg, RegSet};

/// How many segments may be looked at for each one that there is. This keeps the time linear.
const EFFORT: usize = 200;
/// How many webs may be moved out of the way for one copy.
const MAX_BLOCKERS: usize = 4;

#[derive(Default)]
pub(super) struct Scratch {
    /// The part of the occupancy that can never change: clobbers, guards and fixed operands.
    fixed: Occupancy,
    /// The segments that are not fixed.
    movable: Vec<SegmentId>,
    /// Those of them that meet each row of the occupancy, and where the rows begin and end there.
    by_row: Vec<SegmentId>,
    bounds: Vec<usize>,
    blockers: Vec<SegmentId>,
}

pub(super) struct Merger<'a> {
    webs: &'a mut Webs,
    occupancy: &'a mut Occupancy,
    scratch: &'a mut Scratch,
    /// The registers that some web has, or had.
    pub used: RegSet,
    effort: usize,
}

impl<'a> Merger<'a> {
    /// Adds the webs to `occupancy`.
    pub fn new(
        machine: &Machine,
        webs: &'a mut Webs,
        occupancy: &'a mut Occupancy,
        scratch: &'a mut Scratch,
    ) -> Self {
        let mut is_used = [false; 1 << u8::BITS];
        scratch.fixed.copy_from(occupancy);
        scratch.movable.clear();
        for id in webs.segments() {
            let (reg, web) = (webs.reg(id), webs.root(id));
            occupancy.take(reg, webs.range(id));
            is_used[reg.index()] = true;
            match webs.is_fixed(web) {
                true => scratch.fixed.take(reg, webs.range(id)),
                false => scratch.movable.push(id),
            }
        }
        scratch.bounds.clear();
        let used = machine.regs().filter(|reg| is_used[reg.index()]).collect();
        let effort = EFFORT * webs.segments().len();
        Self { webs, occupancy, scratch, used, effort }
    }

    /// Joins the webs at the two ends of a copy, if they can have the same one of `regs`.
    pub fn try_merge(&mut self, [from, to]: [SegmentId; 2], regs: RegSet) {
        // A source that lives on is in the way of its copy, wherever the two might go.
        if self.effort == 0 || self.webs.range(from).end > self.webs.range(to).start {
            return;
        }
        let (from, to) = (self.webs.root(from), self.webs.root(to));
        let shared = self.webs.allowed(from, self.webs.allowed(to, regs));
        let is_merged = self.webs.reg(from) == self.webs.reg(to)
            || self.follow(to, from, shared)
            || self.follow(from, to, shared)
            || self.meet_elsewhere(from, to, shared)
            || shared.contains(self.webs.reg(from)) && self.make_room(to, from, regs)
            || shared.contains(self.webs.reg(to)) && self.make_room(from, to, regs);
        if is_merged {
            self.webs.join(from, to);
        }
    }

    /// Moves `web` to the register of `leader`, if that is free and among `regs`.
    fn follow(&mut self, web: SegmentId, leader: SegmentId, regs: RegSet) -> bool {
        self.move_to_free(web, regs & RegSet::of(self.webs.reg(leader)))
    }

    /// Moves both webs to a third of `regs`.
    fn meet_elsewhere(&mut self, a: SegmentId, b: SegmentId, regs: RegSet) -> bool {
        let old = self.webs.reg(a);
        let free = self.free_for(b, regs - RegSet::of(old) - RegSet::of(self.webs.reg(b)));
        if !self.move_to_free(a, free) {
            return false;
        }
        // The two may be in each other's way, which shows only now.
        let have_met = self.follow(b, a, free);
        if !have_met {
            self.move_web(a, old);
        }
        have_met
    }

    /// Moves `web` to the register of `leader`, and the webs in its way to others of `regs`.
    fn make_room(&mut self, web: SegmentId, leader: SegmentId, regs: RegSet) -> bool {
        let (old, wanted) = (self.webs.reg(web), self.webs.reg(leader));
        if !self.find_blockers(web, leader) {
            return false;
        }
        self.release(web);
        let mut moved = 0;
        while let Some(&blocker) = self.scratch.blockers.get(moved)
            && self.move_to_free(blocker, self.webs.allowed(blocker, regs) - RegSet::of(wanted))
        {
            moved += 1;
        }
        let fits = moved == self.scratch.blockers.len();
        for at in 0..if fits { 0 } else { moved } {
            self.move_web(self.scratch.blockers[at], wanted);
        }
        self.take(web, if fits { wanted } else { old });
        fits
    }

    /// Lists the webs that keep `web` from the register of `leader`. Returns false if they are too
    /// many, or if something that cannot move is in the way.
    fn find_blockers(&mut self, web: SegmentId, leader: SegmentId) -> bool {
        let wanted = self.webs.reg(leader);
        for range in self.webs.ranges_of(web) {
            self.effort = self.effort.saturating_sub(1 + range.len() / ROW);
            if self.scratch.fixed.is_taken(wanted, range) {
                return false;
            }
        }
        if self.scratch.bounds.is_empty() {
            self.index_rows();
        }
        let Self { webs, occupancy, effort, .. } = self;
        let Scratch { by_row, bounds, blockers, .. } = self.scratch;
        let mut next = Some(web);
        blockers.clear();
        while let Some(id) = next {
            let own = webs.range(id);
            next = webs.next_in(web, id);
            if !occupancy.is_taken(wanted, own.clone()) {
                continue;
            }
            let rows = Occupancy::rows(own.clone());
            let near = &by_row[bounds[rows.start]..bounds[rows.end]];
            *effort = effort.saturating_sub(near.len());
            for &other in near {
                let range = webs.range(other);
                if range.end <= own.start || own.end <= range.start {
                    continue;
                }
                let other = webs.root(other);
                if webs.reg(other) != wanted {
                    continue;
                }
                blockers.extend((!blockers.contains(&other)).then_some(other));
                if other == leader || blockers.len() > MAX_BLOCKERS || webs.is_fixed(other) {
                    return false;
                }
            }
        }
        true
    }

    /// A counting sort of the segments by their rows.
    fn index_rows(&mut self) {
        let (webs, Scratch { movable, by_row, bounds, .. }) = (&*self.webs, &mut *self.scratch);
        bounds.resize(self.occupancy.num_rows() + 1, 0);
        for &id in &*movable {
            Occupancy::rows(webs.range(id)).for_each(|row| bounds[row + 1] += 1);
        }
        let mut total = 0;
        bounds.iter_mut().for_each(|count| total += std::mem::replace(count, total));
        by_row.resize(total, SegmentId::default());
        for &id in &*movable {
            for row in Occupancy::rows(webs.range(id)) {
                by_row[bounds[row + 1]] = id;
                bounds[row + 1] += 1;
            }
        }
    }

    fn free_for(&mut self, web: SegmentId, mut regs: RegSet) -> RegSet {
        for range in self.webs.ranges_of(web) {
            if regs.is_empty() {
                break;
            }
            self.effort = self.effort.saturating_sub(1 + range.len() / ROW);
            regs -= self.occupancy.taken(regs, range);
        }
        regs
    }

    /// Moves `web` to the first of `regs` that is free, if any is.
    fn move_to_free(&mut self, web: SegmentId, regs: RegSet) -> bool {
        self.free_for(web, regs).first().map(|reg| self.move_web(web, reg)).is_some()
    }

    fn move_web(&mut self, web: SegmentId, to: Reg) {
        self.release(web);
        self.take(web, to);
    }

    fn release(&mut self, web: SegmentId) {
        let reg = self.webs.reg(web);
        self.webs.ranges_of(web).for_each(|range| self.occupancy.release(reg, range));
    }

    fn take(&mut self, web: SegmentId, reg: Reg) {
        self.webs.set_reg(web, reg);
        self.used.insert(reg);
        self.webs.ranges_of(web).for_each(|range| self.occupancy.take(reg, range));
    }
}
