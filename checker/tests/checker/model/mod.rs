//! The checker against a naive forward analysis, on functions that grow by random edits.
//!
//! An edit obeys the rules for locations, so data flow alone decides. It is kept if the result is
//! correct, which leaves each function as close to wrong as its reads allow.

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
    let kinds = compare(4..48);
    for kind in ErrorKind::ALL.iter().filter(|kind| kind.is_data_flow()) {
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
                    assert_eq!(next.failed, [], "seed {seed}: accepted {edited:?}");
                    (toy, analysis, kept) = (edited, next, kept + 1);
                }
                // The one rule of location that edits take no care of.
                Err(error) if error.kind() == ErrorKind::MoveBeforeArguments => {}
                Err(error) => {
                    let blamed = error.read().is_some_and(|read| next.failed.contains(&read.site));
                    assert!(blamed, "seed {seed}: {error}\n{:?}\n{edited:?}", next.failed);
                    kinds.insert(error.kind());
                }
            }
        }
    }
    assert!(kept > seeds.count() * EDITS / 4, "only {kept} edits were correct");
    kinds
}
