//! The priority queue: each bundle in turn takes a register whole, or evicts and is split.

use super::evict::Evictor;
use super::occupancy::Piece;
use super::palette::{Colour, Colours, first};
use super::split::{Placement, Splitter};
use super::{View, tuning};
use crate::util::refill;
use crate::{Error, Options};
use std::collections::BinaryHeap;

#[derive(Clone, Copy, Default)]
struct Turn {
    is_queued: bool,
    /// The round of the bundle's last turn, from 1.
    round: u8,
}

#[derive(Default)]
pub(super) struct Scratch {
    /// The bits of a spill weight, then those of its bundle, inverted so that the first wins a tie.
    queue: BinaryHeap<u64>,
    next_round: Vec<u64>,
    /// By bundle.
    turns: Vec<Turn>,
    pub placements: Vec<Placement>,
    pub splitter: Splitter,
    evictor: Evictor,
}

pub(super) struct Assigner<'a> {
    pub view: View<'a>,
    pub own: &'a mut Scratch,
    /// The saved registers that are not paid for.
    pub unopened: Colours,
    /// How much more splitting across blocks may be done.
    fuel: usize,
}

impl<'a> Assigner<'a> {
    pub fn new(view: View<'a>, own: &'a mut Scratch) -> Self {
        let (code, bundles) = (&view.intervals.code, view.bundles.all.len());
        let unopened = view.palette.of_regs(code.untouched_saved(view.machine));
        let fuel = tuning::FUEL * (code.steps.len() + code.operands.len());
        own.splitter.reset(view.intervals);
        own.queue.clear();
        own.next_round.clear();
        refill(&mut own.turns, bundles, Turn::default());
        refill(&mut own.placements, bundles, Placement::default());
        Self { view, own, unopened, fuel }
    }

    /// Places every bundle.
    pub fn run_queue(&mut self, options: &Options<'_>) -> Result<(), Error> {
        (0..self.view.bundles.all.len() as u32).for_each(|bundle| self.enqueue(bundle));
        for round in 1..=tuning::ROUNDS {
            self.own.queue.extend(self.own.next_round.drain(..));
            while let Some(key) = self.own.queue.pop() {
                options.go_on_at(self.own.queue.len())?;
                let bundle = !(key as u32);
                let turn = &mut self.own.turns[bundle as usize];
                debug_assert!(turn.round < round, "a bundle has two turns in a round");
                *turn = Turn { is_queued: false, round };
                self.own.placements[bundle as usize] = self.serve(bundle, round);
            }
        }
        debug_assert!(self.own.next_round.is_empty(), "the last round evicted");
        Ok(())
    }

    /// Gives `bundle` a turn in the next round, unless it still has one to come.
    #[inline]
    fn enqueue(&mut self, bundle: u32) {
        if !std::mem::replace(&mut self.own.turns[bundle as usize].is_queued, true) {
            let weight = self.view.bundles.all[bundle as usize].weight;
            self.own.next_round.push(u64::from(weight.to_bits()) << u32::BITS | u64::from(!bundle));
        }
    }

    #[inline]
    fn serve(&mut self, bundle: u32, round: u8) -> Placement {
        let all = self.view.palette.of_class(self.view.bundles.all[bundle as usize].class);
        let colours = all & !self.unopened;
        if round > 1 {
            self.lift(bundle, self.own.placements[bundle as usize]);
        }
        if self.place_whole(bundle, colours) {
            return Placement::default();
        }
        if round < tuning::ROUNDS {
            self.own.evictor.make_room(&mut self.view, bundle, colours);
            while let Some(victim) = self.own.evictor.victims.pop() {
                self.enqueue(victim);
            }
        }
        let split = self.split(bundle, colours);
        if let Some(next) = first(all & self.unopened)
            && split.cost > tuning::OPEN_ALONE
            && self.place_whole(bundle, 1 << next)
        {
            self.open(next);
            return Placement::default();
        }
        self.commit(split)
    }

    /// Notes that the save of `colour` is paid for.
    pub fn open(&mut self, colour: Colour) {
        self.unopened &= !self.view.palette.shadow(1 << colour);
    }

    /// Takes `bundle` out of the registers that `placement` gave it.
    pub fn lift(&mut self, bundle: u32, placement: Placement) {
        let (bundles, occupancy) = (self.view.bundles, &mut self.view.occupancy);
        let is_own = |piece: &Piece| bundles.of(piece.value) == bundle;
        match placement.pieces {
            Some(pieces) => occupancy.lift(
                self.own.splitter.pieces[pieces.range()].iter().map(|piece| piece.span),
                is_own,
            ),
            None => occupancy.lift(bundles.parts(bundle).iter().map(|part| part.span), is_own),
        }
    }

    /// Places `bundle` in what is vacant of `colours`.
    pub fn place(&mut self, bundle: u32, colours: Colours) -> Placement {
        if self.place_whole(bundle, colours) {
            return Placement::default();
        }
        let split = self.split(bundle, colours);
        self.commit(split)
    }

    #[inline]
    fn place_whole(&mut self, bundle: u32, colours: Colours) -> bool {
        let Some(colour) = self.view.fit(bundle, colours) else { return false };
        let parts = self.view.bundles.parts(bundle).iter();
        self.view.occupancy.insert(parts.map(|part| Piece {
            span: part.span,
            value: part.value,
            colour,
        }));
        true
    }

    /// Finds pieces for `bundle`, which `commit` can then put in their registers.
    fn split(&mut self, bundle: u32, colours: Colours) -> Placement {
        let left = self.fuel.checked_sub(self.view.bundles.all[bundle as usize].size as usize);
        self.fuel = left.unwrap_or(self.fuel);
        self.own.splitter.split(&self.view, bundle, colours, left.is_some())
    }

    fn commit(&mut self, split: Placement) -> Placement {
        let pieces = &self.own.splitter.pieces[split.pieces.unwrap_or_default().range()];
        self.view.occupancy.insert(pieces.iter().copied());
        split
    }
}
