//! Steers the shared walk by the assignment.
//!
//! Before each step, the values whose pieces start there move to their registers, all at once. A
//! value whose piece has ended stays until its register is wanted, which may spare its store. The
//! walk *departs* from the assignment only where an instruction's constraints leave it no choice.

use super::occupancy::Piece;
use super::palette::{Colours, Palette, each};
use super::timeline::Timeline;
use crate::edges::Borders;
use crate::intervals::code::Origin;
use crate::plan::{Place, Shift, Site};
use crate::scan::{self, Strategy};
use crate::util::refill;
use crate::{Error, Job};
use regproof_lir::{Policy, Reg, RegSet, Value};

type Scan<'a> = scan::Scan<'a, Follower<'a>>;

#[derive(Default)]
pub(super) struct Scratch {
    /// By value: where the last of its pieces that the walk has come to ends, and its register.
    assigned: Vec<(u32, Reg)>,
    /// The values that are about to move, and where to.
    moves: Vec<(Value, Reg)>,
    shifts: Vec<Shift>,
}

pub(super) struct Follower<'a> {
    /// The pieces that the walk has not come to, by start.
    ahead: &'a [Piece],
    timeline: &'a Timeline,
    palette: &'a Palette,
    /// By colour: the last piece that it has come to, and those that may not have ended.
    last: [(u32, Value); Colours::BITS as usize],
    active: Colours,
    /// Where the current step reads.
    position: u32,
    scratch: &'a mut Scratch,
}

/// Plans the function of `job` by `pieces`, which are in the order of their starts.
pub(super) fn run<'a>(
    job: Job<'a>,
    pieces: &'a [Piece],
    timeline: &'a Timeline,
    palette: &'a Palette,
    scratch: &'a mut Scratch,
) -> Result<(), Error> {
    refill(&mut scratch.assigned, job.intervals.code.values.len(), (0, Reg::default()));
    let last = [(0, Value::default()); Colours::BITS as usize];
    scan::run(
        job,
        Follower { ahead: pieces, timeline, palette, last, active: 0, position: 0, scratch },
    )
}

impl Follower<'_> {
    /// Comes to the next piece, if it starts at or before `position`.
    #[inline]
    fn reach(&mut self, position: u32) -> Option<(Piece, Reg)> {
        let (&piece, rest) =
            self.ahead.split_first().filter(|next| next.0.span.start <= position)?;
        let reg = self.palette.reg(piece.colour);
        self.ahead = rest;
        self.scratch.assigned[piece.value.index()] = (piece.span.end, reg);
        self.last[usize::from(piece.colour)] = (piece.span.end, piece.value);
        self.active |= 1 << piece.colour;
        Some((piece, reg))
    }

    /// The register that `value` is assigned in the current step.
    #[inline]
    fn assigned(&self, value: Value) -> Option<Reg> {
        let (end, reg) = self.scratch.assigned[value.index()];
        (end > self.position).then_some(reg)
    }
}

impl Scan<'_> {
    /// Comes to the pieces that start in the current step, and lists the moves that they need.
    #[inline]
    fn reach_step(&mut self) {
        let code = &self.intervals.code;
        while let Some((Piece { value, span, .. }, reg)) = self.own.reach(self.own.position + 1) {
            let info = &code.values[value.index()];
            let is_output = info.defined / 2 == self.step && !matches!(info.origin, Origin::Phi(_));
            let moving = match is_output {
                true if span.start == self.own.position => self.ending_input(value),
                true => None,
                false => Some(value),
            };
            if let Some(value) = moving.filter(|&value| self.registers.reg(value) != Some(reg)) {
                self.own.scratch.moves.push((value, reg));
            }
        }
    }

    /// The input that `output` is tied to, if it ends here and has no register of its own.
    #[inline]
    fn ending_input(&self, output: Value) -> Option<Value> {
        let code = &self.intervals.code;
        let mentions = &code.mentions[code.steps[self.step as usize].operands.range()];
        let tie = mentions.iter().find(|mention| mention.value == output)?.tie as usize;
        let input = code.mentions.get(tie)?.value;
        (self.is_dead_after(tie, input) && self.own.assigned(input).is_none()).then_some(input)
    }

    /// Where the current step reads `value` from, if that is not a register of the value's own.
    fn destination(&self, value: Value) -> Option<Reg> {
        let code = &self.intervals.code;
        let operands = code.operands_of(&code.steps[self.step as usize]);
        let mut reads = operands.iter().filter(|(_, _, own)| own.value == value && own.reads());
        reads.find_map(|(_, operand, mention)| match operand.policy() {
            Policy::Fixed(reg) => Some(reg).filter(|&reg| self.allocatable(value).contains(reg)),
            _ => self.own.assigned(code.mentions.get(mention.tie as usize)?.value),
        })
    }

    /// Makes the listed moves at once, in the registers and in `shifts`. Values in their way go
    /// home, unless the step is about to read them somewhere else.
    #[inline]
    fn rearrange(&mut self) -> bool {
        let has_moves = !self.own.scratch.moves.is_empty();
        if has_moves {
            self.make_moves();
        }
        has_moves
    }

    fn make_moves(&mut self) {
        let (mut claimed, mut at) = (RegSet::EMPTY, 0);
        self.own.scratch.shifts.clear();
        // The list grows as values are found in the way. The first move of each counts.
        while let Some(&(value, reg)) = self.own.scratch.moves.get(at) {
            at += 1;
            if !claimed.contains(reg)
                && self.own.scratch.shifts.iter().all(|shift| shift.value != value)
            {
                claimed |= self.machine.overlaps(reg);
                self.own.scratch.shifts.push(self.registers.shift(value, Place::Reg(reg)));
                for held in (self.machine.overlaps(reg) & self.registers.occupied).iter() {
                    let other = self.registers.holder(held);
                    let refuge = self.own.assigned(other).or_else(|| self.destination(other));
                    self.own.scratch.moves.extend(refuge.map(|refuge| (other, refuge)));
                }
            }
        }
        self.own.scratch.moves.clear();
        let moved = self.own.scratch.shifts.len();
        self.own.scratch.shifts.iter().for_each(|shift| self.registers.release(shift.value));
        for held in (claimed & self.registers.occupied).iter() {
            let value = self.registers.holder(held);
            self.own.scratch.shifts.extend(self.registers.store(value));
            self.registers.release(value);
        }
        for shift in &self.own.scratch.shifts[..moved] {
            if let Place::Reg(reg) = shift.to {
                self.registers.bind(shift.value, reg, !shift.is_stored);
            }
        }
    }

    /// Lists the moves that take the values to the pieces that cover the start of the block.
    fn reach_entry(&mut self) {
        let entry = self.own.position - 1;
        while self.own.reach(entry).is_some() {}
        for colour in each(self.own.active) {
            let ((end, value), reg) =
                (self.own.last[usize::from(colour)], self.own.palette.reg(colour));
            if end <= entry {
                self.own.active ^= 1 << colour;
            } else if self.registers.reg(value) != Some(reg) {
                self.own.scratch.moves.push((value, reg));
            }
        }
    }

    /// Goes on from the state at the end of the one predecessor, `from`.
    fn inherit(&mut self, borders: &Borders, from: usize) {
        if from + 1 != self.node {
            self.registers.restore(borders.exit(from));
        }
        for reg in self.registers.occupied.iter() {
            let value = self.registers.holder(reg);
            if !self.intervals.may_be_live_in(self.node, value) {
                self.registers.release(value);
            }
        }
    }

    /// Defines the phis. Any other value is dirty if a forward edge brings it so.
    fn merge(&mut self, borders: &Borders) {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let edges = flow.incoming(self.node).iter().map(|&edge| flow.edges[edge as usize]);
        for edge in edges.filter(|edge| !edge.is_back()) {
            for resident in borders.exit(edge.from as usize).iter().filter(|own| own.is_dirty) {
                self.registers.tracks[resident.value.index()].is_dirty = true;
            }
        }
        for &phi in code.phis(self.node) {
            match self.registers.reg(phi) {
                Some(reg) => self.define(phi, reg),
                None if self.intervals.ranges.is_ever_live(phi) => self.define_at_home(phi),
                None => {}
            }
        }
    }
}

impl Strategy for Scan<'_> {
    fn enter(&mut self, borders: &Borders) -> bool {
        let (flow, code) = (&self.intervals.flow, &self.intervals.code);
        let block = self.own.timeline.block(self.node as u32);
        self.own.position = block.start + 1;
        let only = match (flow.incoming(self.node), code.phis(self.node)) {
            (&[edge], []) => Some(flow.edges[edge as usize].from as usize),
            _ => None,
        };
        match only {
            Some(from) => self.inherit(borders, from),
            None => self.registers.clear(),
        }
        if block.is_empty() {
            return false;
        }
        // The first step's moves go on the edges too.
        self.reach_entry();
        if only.is_none() {
            self.own
                .scratch
                .moves
                .drain(..)
                .for_each(|(value, reg)| self.registers.bind(value, reg, false));
        }
        let has_moves = self.rearrange();
        self.reach_step();
        let has_moves = self.rearrange() || has_moves;
        if only.is_none() {
            self.merge(borders);
        }
        has_moves || only.is_none()
    }

    #[inline]
    fn prepare(&mut self) {
        if self.step == self.intervals.code.nodes[self.node].steps.start {
            return;
        }
        self.own.position = self.own.timeline.read(self.step, self.node as u32);
        self.reach_step();
        if self.rearrange() {
            self.plan.shifts.extend(&self.own.scratch.shifts);
            self.plan.end_group(Site::AfterStep(self.step - 1), self.registers.occupied);
        }
    }

    #[inline]
    fn pass(&mut self, _: usize, _: Value) {}

    #[inline]
    fn is_dead_after(&self, at: usize, _: Value) -> bool {
        self.intervals.ranges.after[at].is_dead
    }

    #[inline]
    fn pick_free(&mut self, value: Value, free: RegSet) -> Option<Reg> {
        self.own.assigned(value).filter(|&reg| free.contains(reg))
    }

    #[inline]
    fn pick(&mut self, value: Value, free: RegSet, evictable: RegSet) -> Option<Reg> {
        self.pick_free(value, free | evictable).or_else(|| {
            let paid_for = (free - self.unopened).first();
            paid_for.or_else(|| Some(self.victim(evictable)?.0)).or(free.first())
        })
    }

    fn eviction_cost(&mut self, value: Value) -> f32 {
        let reload = self.registers.tracks[value.index()].reload_cost();
        self.own.assigned(value).map_or(0.0, |_| reload)
    }

    fn refuge(&mut self, value: Value, _: f32, safe: RegSet) -> Option<Reg> {
        self.pick_free(value, safe)
    }

    #[inline]
    fn is_put_off(&mut self, value: Value) -> bool {
        self.own.assigned(value).is_none()
    }

    fn is_worth_a_register(&mut self, value: Value) -> bool {
        self.own.assigned(value).is_some()
    }
}
