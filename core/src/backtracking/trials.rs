//! Second thoughts, once every bundle has a place. Each is made on the occupancy map, and is dropped
//! by going back to a clone of it.
//!
//! A bundle is placed afresh if a register has come free where it found none. A saved register is
//! opened if the bundles that it would serve repay its save together.

use super::assign::Assigner;
use super::palette::{Colours, first};
use super::split::Placement;
use super::tuning;
use crate::cost::SAVE;
use crate::{Error, Options};
use regproof_lir::Class;
use std::cmp::Reverse;

/// A bundle that was split.
#[derive(Clone, Copy)]
pub(super) struct Waiter {
    bundle: u32,
    placement: Placement,
    /// About the most that the current trial could save it.
    hope: f32,
}

impl Assigner<'_> {
    /// Makes the trials for the registers of `class`.
    pub fn run_trials(
        &mut self,
        class: Class,
        waiters: &mut Vec<Waiter>,
        options: &Options<'_>,
    ) -> Result<(), Error> {
        let (all, bundles) = (self.view.palette.of_class(class), &self.view.bundles.all);
        waiters.clear();
        for (bundle, &placement) in (0..).zip(&self.own.placements) {
            if placement.cost > tuning::LEAST_HOPE && bundles[bundle as usize].class == class {
                waiters.push(Waiter { bundle, placement, hope: 0.0 });
            }
        }
        self.attempt(waiters, all & !self.unopened, 0.0);
        while let Some(next) = first(all & self.unopened) {
            options.go_on()?;
            if !self.attempt(waiters, all & !self.unopened | 1 << next, SAVE) {
                break;
            }
            self.open(next);
            debug_assert!(self.unopened & 1 << next == 0, "a register is tried twice");
        }
        Ok(())
    }

    /// Places the `waiters` afresh in `colours`, and keeps that if it saves more than `price`.
    /// If it drops any, the `waiters` are left with placements that no longer hold.
    fn attempt(&mut self, waiters: &mut [Waiter], colours: Colours, price: f32) -> bool {
        waiters.iter_mut().for_each(|waiter| waiter.hope = self.hope(waiter.placement, colours));
        let mut hope: f32 = waiters.iter().map(|waiter| waiter.hope).sum();
        if hope <= price {
            return false;
        }
        waiters.sort_unstable_by_key(|waiter| (Reverse(waiter.hope.to_bits()), waiter.bundle));
        let (before, mut saved) = (self.view.occupancy.clone(), 0.0);
        for waiter in waiters.iter_mut().take_while(|waiter| waiter.hope > 0.0) {
            if saved + hope.max(waiter.hope) <= price {
                break;
            }
            hope -= waiter.hope;
            if self.hope(waiter.placement, colours) > 0.0 {
                saved += self.retry(waiter, colours);
            }
        }
        if saved <= price {
            self.view.occupancy = before;
        }
        saved > price
    }

    /// What `placement` might save, going by its obstacles that `colours` now get past.
    fn hope(&self, placement: Placement, colours: Colours) -> f32 {
        let mut reader = self.view.reader();
        let obstacles = self.own.splitter.obstacles[placement.obstacles.range()].iter();
        let passed = obstacles.filter(|obstacle| reader.vacant(obstacle.span, colours) != 0);
        let hope = placement.cost.min(passed.map(|obstacle| obstacle.cost).sum());
        if hope > tuning::LEAST_HOPE.max(tuning::LEAST_HOPE_SHARE * placement.cost) {
            hope
        } else {
            0.0
        }
    }

    /// Places `waiter` afresh if that is cheaper, and returns by how much.
    fn retry(&mut self, waiter: &mut Waiter, colours: Colours) -> f32 {
        let (old, before) = (waiter.placement, self.view.occupancy.clone());
        self.lift(waiter.bundle, old);
        let new = self.place(waiter.bundle, colours);
        if new.cost >= old.cost {
            self.view.occupancy = before;
            return 0.0;
        }
        waiter.placement = new;
        old.cost - new.cost
    }
}
