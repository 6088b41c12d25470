//! Which features one case uses, and how densely.

use crate::dice::Dice;
use crate::{Feature, Features};

/// A case takes each allowed feature at one of these chances, in eighths.
const SHARES: [usize; 4] = [2, 4, 6, 8];
/// A feature that is taken is used at one in so many opportunities.
const ODDS: [usize; 4] = [16, 8, 4, 2];
/// Without these, most of the other features cannot occur, so a case seldom leaves them out.
const BASIC: [Feature; 4] =
    [Feature::Branches, Feature::Loops, Feature::Phis, Feature::CriticalEdges];

/// The dice, and how often this case uses each feature.
pub struct Style<'d, 'a> {
    /// The source of every choice.
    pub dice: &'d mut Dice<'a>,
    /// What the user allows.
    pub(super) allowed: Features,
    /// For each feature, its odds; 0 if this case leaves it out.
    odds: [usize; Feature::ALL.len()],
}

impl<'d, 'a> Style<'d, 'a> {
    /// Draws a part of the `allowed` features, and a rate for each.
    pub fn new(dice: &'d mut Dice<'a>, allowed: Features) -> Self {
        let (allowed, share) = (allowed.possible(), dice.of(&SHARES));
        let mut odds = [0; Feature::ALL.len()];
        for feature in allowed.iter() {
            let share = if BASIC.contains(&feature) { share.max(7) } else { share };
            let roll = dice.below(8 * ODDS.len());
            if roll / ODDS.len() + share >= 8 {
                odds[feature as usize] = ODDS[roll % ODDS.len()];
            }
        }
        Self { dice, allowed, odds }
    }

    /// Uses `feature` at every opportunity.
    pub fn always(&mut self, feature: Feature) {
        self.odds[feature as usize] = 1;
    }

    /// Goes without `features` until the result is given to [`resume`](Self::resume).
    pub(super) fn suspend(&mut self, features: &[Feature]) -> Vec<(Feature, usize)> {
        features.iter().map(|&it| (it, std::mem::take(&mut self.odds[it as usize]))).collect()
    }

    pub(super) fn resume(&mut self, suspended: Vec<(Feature, usize)>) {
        suspended.into_iter().for_each(|(feature, odds)| self.odds[feature as usize] = odds);
    }

    /// Whether this case may have `feature`.
    pub fn has(&self, feature: Feature) -> bool {
        self.odds[feature as usize] > 0
    }

    /// Whether to use `feature` at this opportunity.
    pub fn wants(&mut self, feature: Feature) -> bool {
        self.has(feature) && self.dice.one_in(self.odds[feature as usize])
    }

    /// Whether to use `feature`, where a case has few opportunities.
    pub fn often(&mut self, feature: Feature) -> bool {
        self.has(feature) && self.dice.one_in(2)
    }

    /// How many times to use `feature` here: none, or from 1 to `most`.
    pub fn count(&mut self, feature: Feature, most: usize) -> usize {
        if self.wants(feature) { 1 + self.dice.few(most - 1) } else { 0 }
    }
}
