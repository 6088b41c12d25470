//! The generator makes valid cases, reaches every feature, and obeys its switches.

use regproof_fuzz::{Case, Census, Feature, Features};
use regproof_lir::validate;

fn valid(seed: u64, features: Features) -> Case {
    let case = Case::from_seed(seed, features);
    assert_eq!(validate(&case.machine, &case.body), Ok(()), "seed {seed}:\n{case}");
    case
}

#[test]
fn every_feature_occurs_in_one_case_of_a_hundred() {
    let mut census = Census::default();
    (0..2000).for_each(|seed| census.add(valid(seed, Features::ALL).features()));
    let manual = include_str!("../../../docs/fuzzing.md");
    assert!(manual.contains(&census.to_string()), "docs/fuzzing.md should have\n{census}");
    for &feature in Feature::ALL {
        assert!(census.count(feature) * 100 >= census.cases(), "{feature:?} is rare:\n{census}");
    }
}

#[test]
fn a_feature_that_is_switched_off_never_occurs() {
    for (&feature, first) in Feature::ALL.iter().zip((0..).step_by(1000)) {
        for seed in first..first + 100 {
            let case = valid(seed, Features::ALL.without([feature]));
            assert!(!case.features().contains(feature), "{feature:?}, seed {seed}:\n{case}");
        }
    }
}

#[test]
fn a_feature_brings_no_other_with_it() {
    let lacks = [Feature::NoScratch, Feature::NoStackMoves];
    for seed in 0..2000 {
        let others = Case::from_seed(!seed, Features::ALL).features();
        let allowed = if seed < 100 { Features::NONE } else { others }.with(lacks);
        let case = valid(seed, allowed);
        assert_eq!(case.features().without(allowed.iter()), Features::NONE, "seed {seed}:\n{case}");
    }
}

#[test]
fn the_features_of_version_1_make_files_of_version_1() {
    for seed in 0..1000 {
        let case = valid(seed, Features::VERSION_1);
        assert!(case.to_string().starts_with("lir 1\n"), "seed {seed}:\n{case}");
    }
}

#[test]
fn any_bytes_make_a_valid_case() {
    for bytes in [&[][..], &[0; 4096], &[0xff; 4096], &[0x55; 7]] {
        let case = Case::from_bytes(bytes, Features::ALL);
        assert_eq!(validate(&case.machine, &case.body), Ok(()), "{case}");
    }
}
