//! Machines and functions that are valid by construction.
//!
//! Each case first draws a [`Style`]: a random part of the allowed features, each at a rate of its
//! own. A bug that needs one feature to be dense and another absent is found far sooner so than
//! with every feature at an average rate.
//!
//! For regproof's own crates: it may change in any release.

mod abilities;
mod flow;
mod function;
mod instruction;
mod machine;
mod phis;
mod scope;
mod style;
mod witness;

use crate::dice::Dice;
use crate::{Case, Feature, Features};
use arbitrary::{Arbitrary, Unstructured};
use regproof_lir::{Machine, Problem, validate};

pub use crate::detect::usable_types;
pub use flow::blocks;
pub(crate) use function::{BLOCK_LIMITS, INST_LIMITS, add_labels, arrange};
pub use style::Style;

/// How many functions are drawn for a machine or for shapes of the user's before the seed is given up.
pub(crate) const ATTEMPTS: usize = 200;

/// A machine with none but the `allowed` features.
pub fn machine(dice: &mut Dice<'_>, allowed: Features) -> Machine {
    machine::machine(&mut Style::new(dice, allowed))
}

/// A case with none but the `allowed` features.
pub fn case(dice: &mut Dice<'_>, allowed: Features) -> Case {
    loop {
        let mut style = Style::new(dice, allowed);
        let machine = machine::machine(&mut style);
        let body = function::function(&mut style, &machine, usable_types(&machine)).body(&machine);
        let body = body.expect("the generator's pieces fit together");
        // Validation may give up on constraints that can be met, and the generator takes no care
        // that slots suit their operands or that a loop returns twice in only one place. Any other
        // refusal is a bug, here or there, and is left for the tests to find.
        let is_expected = |problem| match problem {
            Problem::TooHard | Problem::ReturnsTwice => true,
            Problem::SlotSize | Problem::Unsatisfiable => !machine.slots_suit_all(),
            _ => false,
        };
        if !validate(&machine, &body).is_err_and(|error| is_expected(error.problem())) {
            return Case::new(machine, body);
        }
    }
}

impl Case {
    /// The case on `machine` that `seed` stands for, whose function has none but `features`.
    ///
    /// The machine is as it is, whatever features it has. Of those, only `classes`, `narrow-types`
    /// and `traced-types` have an effect: they choose the types of the values. It is `None` if no
    /// function was found, as on a machine that has no allocatable register.
    pub fn for_machine(machine: &Machine, seed: u64, features: Features) -> Option<Self> {
        let mut types = usable_types(machine);
        let first_class = machine.type_class(*types.first()?);
        types.retain(|&ty| {
            let class = machine.type_class(ty);
            let needs = [
                (Feature::Classes, class != first_class),
                (Feature::NarrowTypes, machine.type_size(ty) < machine.class_size(class)),
                (Feature::TracedTypes, machine.trace(ty).is_some()),
            ];
            needs.iter().all(|&(feature, is_needed)| !is_needed || features.contains(feature))
        });
        let dice = &mut Dice::from_seed(seed);
        // The generator was not made for this machine, so any refusal only means another try.
        let body = (0..ATTEMPTS).find_map(|_| {
            let draft = function::function(&mut Style::new(dice, features), machine, types.clone());
            draft.body(machine).ok().filter(|body| validate(machine, body).is_ok())
        });
        Some(Self::new(machine.clone().spelled_out(), body?))
    }

    /// The case that `seed` stands for, with none but `features`. Its opcodes are opaque.
    pub fn from_seed(seed: u64, features: Features) -> Self {
        case(&mut Dice::from_seed(seed), features)
    }

    /// The case that a fuzzer's `bytes` stand for. Any bytes will do.
    pub fn from_bytes(bytes: &[u8], features: Features) -> Self {
        case(&mut Dice::new(bytes), features)
    }
}

/// A case of [version 1](Features::VERSION_1). [`Case::from_bytes`] takes any features.
impl<'a> Arbitrary<'a> for Case {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::from_bytes(bytes.arbitrary()?, Features::VERSION_1))
    }

    fn arbitrary_take_rest(bytes: Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::from_bytes(bytes.take_rest(), Features::VERSION_1))
    }
}
