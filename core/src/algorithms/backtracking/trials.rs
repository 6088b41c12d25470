//! Second thoughts, once every bundle has a place. Each trial is made on the occupancy map, and is
//! dropped by going back to a clone of it.
//!
//! A bundle is placed afresh if a register has come free where it found none. A callee-saved
//! register is taken into use if the bundles that it would serve repay its save together.

use super::bundles::BundleId;
use super::palette::Colours;
use super::queue::Assigner;
use super::split::Placement;
use super::tuning;
use crate::cancel::Cancel;
use crate::cost::SAVE;
use crate::error::Error;
use regproof_lir::Class;
use std::cmp::Reverse;

#[derive(Clone, Copy)]
pub(super) struct SplitBundle {
    bundle: BundleId,
    /// Its placement within the current trial.
    placement: Placement,
    /// About the most that the current trial could gain on it.
    max_benefit: f32,
}

impl Assigner<'_> {
    /// Makes the trials for the registers of `class`.
    pub fn run_trials(
        &mut self,
        class: Class,
        split: &mut Vec<SplitBundle>,
        cancel: Cancel<'_>,
    ) -> Result<(), Error> {
        let (all, bundles) =
            (self.assignment.palette.of_class(class), &self.assignment.bundles.all);
        split.clear();
        for (bundle, &placement) in &self.scratch.placements {
            if placement.cost > tuning::MIN_BENEFIT && bundles[bundle].class == class {
                split.push(SplitBundle { bundle, placement, max_benefit: 0.0 });
            }
        }
        self.trial(split, all - self.unused_saved, 0.0);
        while let Some(unused) = (all & self.unused_saved).first() {
            cancel.poll()?;
            if !self.trial(split, (all - self.unused_saved) | Colours::of(unused), SAVE) {
                break;
            }
            self.pay_for_save(unused);
            debug_assert!(!self.unused_saved.contains(unused), "a register is tried twice");
        }
        Ok(())
    }

    /// Places the `split` bundles afresh in `colours`, and keeps that if it gains more than
    /// `price`. If it drops any change, `split` is left with placements that no longer hold.
    fn trial(&mut self, split: &mut [SplitBundle], colours: Colours, price: f32) -> bool {
        split.iter_mut().for_each(|it| it.max_benefit = self.max_benefit(it.placement, colours));
        let mut remaining: f32 = split.iter().map(|it| it.max_benefit).sum();
        if remaining <= price {
            return false;
        }
        split.sort_unstable_by_key(|it| (Reverse(it.max_benefit.to_bits()), it.bundle));
        let (before, mut gained) = (self.assignment.occupancy.clone(), 0.0);
        for candidate in split.iter_mut().take_while(|it| it.max_benefit > 0.0) {
            if gained + remaining.max(candidate.max_benefit) <= price {
                break;
            }
            remaining -= candidate.max_benefit;
            if self.max_benefit(candidate.placement, colours) > 0.0 {
                gained += self.retry(candidate, colours);
            }
        }
        if gained <= price {
            self.assignment.occupancy = before;
            return false;
        }
        split.iter().for_each(|it| self.scratch.placements[it.bundle] = it.placement);
        true
    }

    /// A bound on what `placement` might gain, from its conflicts that `colours` now resolve.
    fn max_benefit(&self, placement: Placement, colours: Colours) -> f32 {
        let mut reader = self.assignment.reader();
        let conflicts = self.scratch.splitter.conflicts[placement.conflicts].iter();
        let resolved =
            conflicts.filter(|conflict| !reader.vacant(conflict.points, colours).is_empty());
        let benefit = placement.cost.min(resolved.map(|conflict| conflict.cost).sum());
        let threshold = tuning::MIN_BENEFIT.max(tuning::MIN_BENEFIT_SHARE * placement.cost);
        if benefit > threshold { benefit } else { 0.0 }
    }

    /// Places `candidate` afresh if that is cheaper, and returns by how much.
    fn retry(&mut self, candidate: &mut SplitBundle, colours: Colours) -> f32 {
        let (old, before) = (candidate.placement, self.assignment.occupancy.clone());
        self.unassign(candidate.bundle, old);
        let new = self.place(candidate.bundle, colours);
        if new.cost >= old.cost {
            self.assignment.occupancy = before;
            return 0.0;
        }
        candidate.placement = new;
        old.cost - new.cost
    }
}
