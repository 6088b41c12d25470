//! The checker against a naive forward analysis of bytes, on functions that grow by random edits.
//!
//! An edit obeys the rules for locations, so data flow alone decides. It is kept if the result is
//! correct, which leaves each function as close to wrong as its reads allow.

mod bytes;
mod edits;
mod facts;

use crate::toy::{Dice, Toy};
use regproof_checker::{Checker, ErrorKind};
use std::{collections::HashSet, ops::Range};

const EDITS: usize = 220;

#[test]
fn verdicts_agree_on_a_few_functions() {
    compare(0..4);
}

#[test]
fn slow_verdicts_agree_on_many_functions_with_every_kind_of_fault() {
    let last = std::env::var("MODEL_SEEDS").map_or(30, |count| count.parse().unwrap());
    let kinds = compare(4..last);
    for kind in ErrorKind::ALL.iter().filter(|kind| kind.is_data_flow()) {
        // No edit makes an instruction return twice, and few leave a value in a scratch register.
        if matches!(kind, ErrorKind::StaleAfterReturn | ErrorKind::Expired) {
            continue;
        }
        assert!(kinds.contains(kind), "no edit caused {kind:?}");
    }
}

/// Grows a function from each seed, and returns the kinds of fault that its edits caused.
fn compare(seeds: Range<u64>) -> HashSet<ErrorKind> {
    let (mut checker, mut kinds, mut kept) = (Checker::new(), HashSet::new(), 0);
    for seed in seeds.clone() {
        let mut dice = Dice::new(seed);
        let mut toy = edits::skeleton(&mut dice, seed);
        let mut analysis = facts::analyse(&toy);
        for _ in 0..EDITS {
            let mut edited: Toy = toy.clone();
            let reassigns = seed % 4 == 0;
            if edits::edit(&mut edited, &analysis, &mut dice, reassigns).is_none() {
                continue;
            }
            let next = facts::analyse(&edited);
            match checker.check(&edited.machine, &edited.function, &edited.allocation) {
                Ok(()) => {
                    assert_eq!(next.failed, [], "seed {seed}: accepted {}", edited.text());
                    (toy, analysis, kept) = (edited, next, kept + 1);
                }
                // The one rule of location that edits take no care of.
                Err(error) if error.kind() == ErrorKind::MoveBeforeArguments => {}
                Err(error) => {
                    let blamed = error.read().is_some_and(|read| next.failed.contains(&read.site));
                    assert!(blamed, "seed {seed}: {error}\n{:?}\n{}", next.failed, edited.text());
                    kinds.insert(error.kind());
                }
            }
        }
    }
    assert!(kept > seeds.count() * EDITS / 4, "only {kept} edits were correct");
    kinds
}
