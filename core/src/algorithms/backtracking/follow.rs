//! The strategy that makes the shared scan follow the assignment.
//!
//! Before each instruction, the values whose pieces start there move to their registers, all at
//! once. A value whose piece has ended stays until its register is wanted, which may spare its
//! store. The scan departs from the assignment only where an instruction's constraints leave it no
//! choice.

use super::occupancy::Piece;
use super::palette::{Colour, Colours, Palette};
use super::timeline::{ProgPoint, Timeline};
use crate::algorithms::scan::{self, Answer, Entry, Strategy};
use crate::collections::ValueMap;
use crate::intervals::{Analyses, ExactLifetimes, LiveIntervals};
use crate::trace::{AssignReason, Choice, MemoryReason};
use regproof_lir::{Policy, Reg, RegSet, Value};

type State<'a> = scan::State<'a, ExactLifetimes<'a>>;

#[derive(Default)]
pub(super) struct Scratch {
    /// The end and the register of each value's latest piece that the scan has come to.
    assigned: ValueMap<(ProgPoint, Reg)>,
    /// The moves that are wanted, which may conflict, and those that are made.
    wanted: Vec<(Value, Choice)>,
    moves: Vec<(Value, Choice)>,
}

pub(super) struct Follower<'a> {
    /// The pieces that the scan has not come to, by their starts.
    ahead: &'a [Piece],
    /// A piece may cover a hole that its value's range bridges.
    intervals: &'a LiveIntervals,
    timeline: &'a Timeline,
    palette: &'a Palette,
    /// By colour: the end and the value of the latest piece. Those of `active` may not have ended.
    latest: [(ProgPoint, Value); Colour::COUNT],
    active: Colours,
    /// Where the current instruction reads.
    point: ProgPoint,
    scratch: &'a mut Scratch,
}

impl<'a> Follower<'a> {
    /// `pieces` must be in the order of their starts.
    pub fn new(
        Analyses { code, intervals, .. }: Analyses<'a>,
        pieces: &'a [Piece],
        timeline: &'a Timeline,
        palette: &'a Palette,
        scratch: &'a mut Scratch,
    ) -> Self {
        scratch.assigned.refill(code.values.len(), Default::default());
        let (latest, active, point) =
            ([Default::default(); _], Colours::EMPTY, ProgPoint::default());
        Self { ahead: pieces, intervals, timeline, palette, latest, active, point, scratch }
    }

    /// Comes to the next piece, if it starts at or before `point`.
    #[inline]
    fn next_piece(&mut self, point: ProgPoint) -> Option<(Piece, Reg)> {
        let (&piece, rest) =
            self.ahead.split_first().filter(|(next, _)| next.points.start <= point)?;
        let reg = self.palette.reg(piece.colour);
        self.ahead = rest;
        self.scratch.assigned[piece.value] = (piece.points.end, reg);
        self.latest[piece.colour.index()] = (piece.points.end, piece.value);
        self.active.insert(piece.colour);
        Some((piece, reg))
    }

    /// The register that `value` is assigned at the current instruction.
    #[inline]
    fn assigned(&self, value: Value) -> Option<Reg> {
        let (end, reg) = self.scratch.assigned[value];
        (end > self.point).then_some(reg)
    }

    #[inline]
    fn want(&mut self, state: &State<'a>, value: Value, reg: Reg) {
        if state.registers.reg(value) != Some(reg)
            && !self.intervals.is_bridged_hole(state.code, value, state.block)
        {
            self.scratch.wanted.push((value, AssignReason::Assigned.choose(reg)));
        }
    }

    /// Wants the moves to the pieces that cover `entry`, the first point of a block.
    fn want_entry_pieces(&mut self, state: &State<'a>, entry: ProgPoint) {
        while self.next_piece(entry).is_some() {}
        for colour in self.active.iter() {
            match self.latest[colour.index()] {
                (end, _) if end <= entry => self.active.remove(colour),
                (_, value) => self.want(state, value, self.palette.reg(colour)),
            }
        }
    }

    /// Wants the moves to the pieces that start in the current instruction.
    #[inline]
    fn want_starting_pieces(&mut self, state: &State<'a>) {
        while let Some((Piece { value, points, .. }, reg)) = self.next_piece(self.point + 1) {
            let info = &state.code.values[value];
            let is_output = info.def.inst() == state.inst && !info.is_phi();
            if !is_output {
                self.want(state, value, reg);
            } else if points.start == self.point
                && let Some(input) = self.dying_tied_input(state, value)
            {
                self.want(state, input, reg);
            }
        }
    }

    /// The input that `output` is tied to, if it dies here and has no register of its own.
    #[inline]
    fn dying_tied_input(&self, state: &State<'a>, output: Value) -> Option<Value> {
        let operands = &state.code.operands[state.code.insts[state.inst].operands];
        let tie = operands.iter().find(|operand| operand.value == output)?.tie.expand()?;
        let input = state.code.operands[tie].value;
        (state.is_dead_after(tie, input) && self.assigned(input).is_none()).then_some(input)
    }

    /// Where the current instruction reads `value` from, if that is a fixed or a tied register.
    fn read_from(&self, state: &State<'a>, value: Value) -> Option<Choice> {
        let operands = state.code.operands_of(&state.code.insts[state.inst]).iter();
        let mut uses =
            operands.filter(|(_, _, operand)| operand.value == value && operand.is_use());
        let reg = uses.find_map(|(_, constraint, operand)| match constraint.policy() {
            Policy::Fixed(reg) => Some(reg).filter(|&reg| state.allocatable(value).contains(reg)),
            _ => self.assigned(state.code.operands[operand.tie.expand()?].value),
        });
        Some(AssignReason::Constraint.choose(reg?))
    }

    /// The wanted moves that can be made together, and further moves for the values in their way
    /// that have somewhere to go. The scan spills the others.
    #[inline]
    fn take_moves(&mut self, state: &State<'a>) -> &[(Value, Choice)] {
        if self.scratch.wanted.is_empty() {
            return &[];
        }
        self.settle_moves(state);
        &self.scratch.moves
    }

    fn settle_moves(&mut self, state: &State<'a>) {
        let (mut claimed, mut next) = (RegSet::EMPTY, 0);
        self.scratch.moves.clear();
        // The list grows as values are found in the way. The first move of each counts.
        while let Some(&(value, choice)) = self.scratch.wanted.get(next) {
            next += 1;
            if claimed.contains(choice.reg) || self.scratch.moves.iter().any(|it| it.0 == value) {
                continue;
            }
            claimed |= state.machine.overlaps(choice.reg);
            self.scratch.moves.push((value, choice));
            for reg in state.in_the_way_of(choice.reg).iter() {
                let other = state.registers.occupant(reg);
                let assigned = self.assigned(other).map(|reg| AssignReason::Assigned.choose(reg));
                let target = assigned.or_else(|| self.read_from(state, other));
                self.scratch.wanted.extend(target.map(|target| (other, target)));
            }
        }
        self.scratch.wanted.clear();
    }
}

impl<'a> Strategy<'a> for Follower<'a> {
    type Lifetimes = ExactLifetimes<'a>;

    fn enter_block(&mut self, mut entry: Entry<'_, 'a, Self::Lifetimes>) {
        let points = self.timeline.block(entry.state().block);
        self.point = points.start + 1;
        self.want_entry_pieces(entry.state(), points.start);
        if entry.is_inherited() {
            entry.rearrange(self.take_moves(entry.state()));
        } else {
            // The registers are empty, and pieces do not overlap, so nothing can conflict.
            entry.rearrange(&self.scratch.wanted);
            self.scratch.wanted.clear();
        }
        // The first instruction's moves go on the edges too.
        self.want_starting_pieces(entry.state());
        entry.rearrange(self.take_moves(entry.state()));
        if !entry.is_inherited() {
            entry.keep_dirty_values();
            entry.decline_the_rest(MemoryReason::Unassigned);
        }
    }

    #[inline]
    fn moves_before_inst(&mut self, state: &State<'a>) -> &[(Value, Choice)] {
        self.point = self.timeline.early(state.inst, state.block);
        self.want_starting_pieces(state);
        self.take_moves(state)
    }

    #[inline]
    fn pick_free(&mut self, _: &State<'a>, value: Value, free: RegSet) -> Answer {
        match self.assigned(value) {
            Some(reg) if free.contains(reg) => Ok(AssignReason::Assigned.choose(reg)),
            Some(_) => Err(MemoryReason::NoneFree),
            None => Err(MemoryReason::Unassigned),
        }
    }

    /// If the assigned register will not do, an eviction is preferred to another save.
    #[inline]
    fn pick(
        &mut self,
        state: &State<'a>,
        value: Value,
        free: RegSet,
        evictable: RegSet,
    ) -> Option<Choice> {
        if let Ok(assigned) = self.pick_free(state, value, free | evictable) {
            Some(assigned)
        } else if let Some(reg) = (free - state.unused_saved).first() {
            Some(AssignReason::Free.choose(reg))
        } else if let Some((reg, _)) = self.lightest(state, evictable) {
            Some(AssignReason::EvictsLightest.choose(reg))
        } else {
            Some(AssignReason::UnusedSaved.choose(free.first()?))
        }
    }

    /// A value whose piece has ended weighs nothing.
    fn spill_weight(&mut self, state: &State<'a>, value: Value) -> f32 {
        self.assigned(value).map_or(0.0, |_| state.registers.values[value].reload_cost())
    }

    fn relocation_target(
        &mut self,
        state: &State<'a>,
        value: Value,
        _: f32,
        surviving: RegSet,
    ) -> Answer {
        self.pick_free(state, value, surviving)
    }

    #[inline]
    fn should_rematerialize(&mut self, _: &State<'a>, value: Value) -> bool {
        self.assigned(value).is_none()
    }

    fn should_load(&mut self, _: &State<'a>, value: Value) -> bool {
        self.assigned(value).is_some()
    }
}
