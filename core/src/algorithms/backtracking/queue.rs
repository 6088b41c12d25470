//! The priority queue: each bundle in turn takes a register whole, or evicts and is split.

use super::assignment::Assignment;
use super::bundles::BundleId;
use super::evict::Evictor;
use super::occupancy::Piece;
use super::palette::{Colour, Colours};
use super::split::{Placement, Splitter};
use super::tuning;
use crate::cancel::Cancel;
use crate::collections::Table;
use crate::error::Error;
use cranelift_entity::PrimaryMap;
use std::collections::BinaryHeap;

/// A queue entry that orders as one integer: by spill weight, and then the first bundle first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Priority(u64);

impl Priority {
    /// Floats that are not negative are ordered as their bits are.
    #[inline]
    fn new(spill_weight: f32, bundle: BundleId) -> Self {
        Self(u64::from(spill_weight.to_bits()) << u32::BITS | u64::from(!bundle.as_u32()))
    }

    #[inline]
    fn bundle(self) -> BundleId {
        BundleId::from_u32(!(self.0 as u32))
    }
}

#[derive(Clone, Copy, Default)]
struct Turn {
    is_queued: bool,
    /// The round of the bundle's last turn, from 1.
    round: u8,
}

#[derive(Default)]
pub(super) struct Scratch {
    queue: BinaryHeap<Priority>,
    next_round: Vec<Priority>,
    turns: PrimaryMap<BundleId, Turn>,
    pub placements: PrimaryMap<BundleId, Placement>,
    pub splitter: Splitter,
    evictor: Evictor,
}

pub(super) struct Assigner<'a> {
    pub assignment: Assignment<'a>,
    pub scratch: &'a mut Scratch,
    /// The callee-saved registers whose save is not paid for yet.
    pub unused_saved: Colours,
    /// How much more splitting across blocks may be done.
    split_budget: usize,
}

impl<'a> Assigner<'a> {
    pub fn new(assignment: Assignment<'a>, scratch: &'a mut Scratch) -> Self {
        let (input, bundles) = (assignment.analyses.input(), assignment.bundles.all.len());
        let unused_saved = assignment.palette.of_regs(input.code.unused_saved(input.machine));
        let split_budget =
            tuning::SPLIT_BUDGET * (input.code.insts.len() + input.code.operands.len());
        scratch.splitter.reset(input);
        scratch.queue.clear();
        scratch.next_round.clear();
        scratch.turns.refill(bundles, Turn::default());
        scratch.placements.refill(bundles, Placement::default());
        Self { assignment, scratch, unused_saved, split_budget }
    }

    /// Places every bundle.
    pub fn run_queue(&mut self, cancel: Cancel<'_>) -> Result<(), Error> {
        self.assignment.bundles.all.keys().for_each(|bundle| self.enqueue(bundle));
        for round in 1..=tuning::ROUNDS {
            self.scratch.queue.extend(self.scratch.next_round.drain(..));
            while let Some(bundle) = self.scratch.queue.pop().map(Priority::bundle) {
                cancel.poll_periodically(self.scratch.queue.len())?;
                let turn = &mut self.scratch.turns[bundle];
                debug_assert!(turn.round < round, "a bundle has two turns in a round");
                *turn = Turn { is_queued: false, round };
                self.scratch.placements[bundle] = self.take_turn(bundle, round);
            }
        }
        debug_assert!(self.scratch.next_round.is_empty(), "the last round evicted");
        Ok(())
    }

    /// Gives `bundle` a turn in the next round, unless it still has one to come.
    #[inline]
    fn enqueue(&mut self, bundle: BundleId) {
        if !std::mem::replace(&mut self.scratch.turns[bundle].is_queued, true) {
            let weight = self.assignment.bundles.all[bundle].spill_weight;
            self.scratch.next_round.push(Priority::new(weight, bundle));
        }
    }

    #[inline]
    fn take_turn(&mut self, bundle: BundleId, round: u8) -> Placement {
        let all = self.assignment.palette.of_class(self.assignment.bundles.all[bundle].class);
        let colours = all - self.unused_saved;
        if round > 1 {
            self.unassign(bundle, self.scratch.placements[bundle]);
        }
        if self.place_whole(bundle, colours) {
            return Placement::default();
        }
        if round < tuning::ROUNDS {
            self.scratch.evictor.make_room(&mut self.assignment, bundle, colours);
            while let Some(victim) = self.scratch.evictor.victims.pop() {
                self.enqueue(victim);
            }
        }
        let split = self.split(bundle, colours);
        if let Some(unused) = (all & self.unused_saved).first()
            && split.cost > tuning::SAVE_FOR_ONE_BUNDLE
            && self.place_whole(bundle, Colours::of(unused))
        {
            self.pay_for_save(unused);
            return Placement::default();
        }
        self.commit(split)
    }

    /// Takes the callee-saved register `colour` into use.
    pub fn pay_for_save(&mut self, colour: Colour) {
        self.unused_saved =
            self.unused_saved - self.assignment.palette.with_aliases(Colours::of(colour));
    }

    /// Takes `bundle` out of the registers that `placement` gave it.
    pub fn unassign(&mut self, bundle: BundleId, placement: Placement) {
        let (bundles, occupancy) = (self.assignment.bundles, &mut self.assignment.occupancy);
        let is_member = |piece: &Piece| bundles.of(piece.value) == bundle.into();
        match placement.pieces {
            Some(pieces) => {
                let pieces = self.scratch.splitter.pieces[pieces].iter();
                occupancy.remove_all(pieces.map(|piece| piece.points), is_member);
            }
            None => {
                occupancy.remove_all(bundles.ranges(bundle).iter().map(|it| it.points), is_member)
            }
        }
    }

    /// Places `bundle` in what is vacant of `colours`.
    pub fn place(&mut self, bundle: BundleId, colours: Colours) -> Placement {
        if self.place_whole(bundle, colours) {
            return Placement::default();
        }
        let split = self.split(bundle, colours);
        self.commit(split)
    }

    #[inline]
    fn place_whole(&mut self, bundle: BundleId, colours: Colours) -> bool {
        let Some(colour) = self.assignment.best_whole_fit(bundle, colours) else { return false };
        let pieces = self.assignment.whole(bundle, colour);
        self.assignment.occupancy.insert(pieces);
        true
    }

    /// Finds pieces for `bundle`, which `commit` can then put in their registers.
    fn split(&mut self, bundle: BundleId, colours: Colours) -> Placement {
        let left = self.split_budget.checked_sub(self.assignment.bundles.all[bundle].size as usize);
        self.split_budget = left.unwrap_or(self.split_budget);
        self.scratch.splitter.split(&self.assignment, bundle, colours, left.is_some())
    }

    fn commit(&mut self, split: Placement) -> Placement {
        let pieces = &self.scratch.splitter.pieces[split.pieces.unwrap_or_default()];
        self.assignment.occupancy.insert(pieces.iter().copied());
        split
    }
}
