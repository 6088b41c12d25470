//! Machines and functions that are valid by construction.
//!
//! Each case first draws a [`Style`]: a random part of the allowed features, each at a rate of its
//! own. A bug that needs one feature to be dense and another absent is found far sooner so than
//! with every feature at an average rate.

mod flow;
mod function;
mod instruction;
mod machine;
mod program;
mod witness;

use crate::dice::Dice;
use crate::{Case, Feature, Features};
use regproof_lir::{Machine, Problem, validate};

pub(crate) use program::{EXACT, naive_program, program, speculation};

pub(crate) fn machine(dice: &mut Dice<'_>) -> Machine {
    machine::machine(&mut Style::new(dice, Features::ALL))
}

/// A case that version 1 of the text form can write, since other allocators parse it.
pub(crate) fn case(dice: &mut Dice<'_>, allowed: Features) -> Case {
    case_on(dice, allowed, |machine| machine)
}

/// A case whose machine may have any of the declarations of version 2, as `seed` decides.
pub(crate) fn case_of_version_2(dice: &mut Dice<'_>, seed: u64) -> Case {
    let mut extra = Dice::from_seed(seed);
    case_on(dice, Features::ALL, |machine| machine::with_memory_declarations(machine, &mut extra))
}

fn case_on(
    dice: &mut Dice<'_>,
    allowed: Features,
    mut adapt: impl FnMut(Machine) -> Machine,
) -> Case {
    loop {
        let mut style = Style::new(dice, allowed);
        let machine = adapt(machine::machine(&mut style));
        let body = function::function(&mut style, &machine).body(&machine);
        let body = body.expect("the generator's pieces fit together");
        // Validation may give up on constraints that can be met, and the generator takes no care
        // that slots suit their operands. Any other refusal is a bug, here or there, and is left
        // for the tests to find.
        let is_expected = |problem| match problem {
            Problem::TooHard => true,
            Problem::SlotSize | Problem::Unsatisfiable => !machine.slots_suit_all(),
            _ => false,
        };
        if !validate(&machine, &body).is_err_and(|error| is_expected(error.problem())) {
            return Case::new(machine, body);
        }
    }
}

/// A case takes each allowed feature at one of these chances, in eighths.
const SHARES: [usize; 4] = [2, 4, 6, 8];
/// A feature that is taken is used at one in so many opportunities.
const ODDS: [usize; 4] = [16, 8, 4, 2];
/// Without these, most of the other features cannot occur, so a case seldom leaves them out.
const BASIC: [Feature; 4] =
    [Feature::Branches, Feature::Loops, Feature::Phis, Feature::CriticalEdges];

/// The dice, and how often this case uses each feature.
struct Style<'d, 'a> {
    dice: &'d mut Dice<'a>,
    /// What the user allows.
    allowed: Features,
    /// For each feature, its odds; 0 if this case leaves it out.
    odds: [usize; Feature::ALL.len()],
}

impl<'d, 'a> Style<'d, 'a> {
    fn new(dice: &'d mut Dice<'a>, allowed: Features) -> Self {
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

    /// Whether this case may have `feature`.
    fn has(&self, feature: Feature) -> bool {
        self.odds[feature as usize] > 0
    }

    /// Whether to use `feature` at this opportunity.
    fn wants(&mut self, feature: Feature) -> bool {
        self.has(feature) && self.dice.one_in(self.odds[feature as usize])
    }

    /// Whether to use `feature`, where a case has few opportunities.
    fn often(&mut self, feature: Feature) -> bool {
        self.has(feature) && self.dice.one_in(2)
    }

    /// How many times to use `feature` here: none, or from 1 to `most`.
    fn count(&mut self, feature: Feature, most: usize) -> usize {
        if self.wants(feature) { 1 + self.dice.few(most - 1) } else { 0 }
    }
}
