//! The draft form keeps all that version 2 can say, and the reducer can take each thing out.

use regproof_fuzz::draft::Draft;
use regproof_fuzz::{Case, Feature, Features, Finding, reduce};
use regproof_lir::{Extension, Function, Location, text};

fn examples() -> impl Iterator<Item = text::Unit> {
    let files = [
        include_str!("../../../checker/tests/hardware/idioms.lir"),
        include_str!("../../../checker/tests/hardware/miscompiles.lir"),
    ];
    files.into_iter().flat_map(|source| text::parse(source).unwrap().functions)
}

fn version_2() -> Features {
    Features::ALL.without(Features::VERSION_1.iter())
}

fn case_with(feature: Feature) -> Case {
    let cases = (0..).map(|seed| Case::from_seed(seed, Features::ALL));
    cases.take(2000).find(|case| case.features().contains(feature)).unwrap()
}

#[test]
fn a_draft_loses_nothing() {
    for unit in examples() {
        let draft = Draft::read(&unit.body, unit.allocation.as_ref());
        assert_eq!(draft.allocation(), unit.allocation, "{}", unit.body.name());
    }
    for seed in 0..200 {
        let case = Case::from_seed(seed, Features::ALL);
        let body = Draft::read(&case.body, None).body(&case.machine).unwrap();
        assert_eq!(Case::new(case.machine.clone(), body).to_string(), case.to_string());
    }
}

#[test]
fn each_feature_is_kept_while_it_is_needed_and_goes_when_it_is_not() {
    for feature in version_2().iter() {
        let has_it = |case: &Case| Some(case.features().contains(feature));
        let small = reduce(&case_with(feature), Features::ALL, has_it);
        let others = small.features().without(Features::VERSION_1.iter()).without([feature]);
        assert_eq!(has_it(&small), Some(true));
        assert!(small.to_string().lines().count() < 25 && others.iter().count() < 2, "{small}");
        let least = reduce(&small, Features::ALL, |_| Some(true)).to_string();
        assert!(least.starts_with("lir 1\n"), "{feature:?}:\n{least}");
    }
}

#[test]
fn a_case_of_version_1_is_reduced_in_version_1() {
    let source = "function f for aarch64 {\nb0:\nv0:f32 = \"a\"\n\"b\" v0\n}";
    let case = Case::from(text::parse(source).unwrap().functions.remove(0));
    let small = reduce(&case, Features::VERSION_1, |case| {
        assert!(case.to_string().starts_with("lir 1\n"), "{case}");
        Some(case.body.num_insts() == 2)
    });
    assert_eq!(small.machine.regs().len(), 1);
}

#[test]
fn a_wrong_allocation_loses_the_remakes_and_exchanges_that_it_does_not_need() {
    let mut count = 0;
    for unit in examples().filter(|unit| unit.body.name().starts_with("ok_")) {
        let mut draft = Draft::read(&unit.body, unit.allocation.as_ref());
        if Extension::of_allocation(unit.allocation.as_ref().unwrap()).is_none() {
            continue;
        }
        // The first output loses its place, which is wrong whatever else the function does.
        draft.blocks[0].insts[0].operands[0].1 = Location::None;
        let finding = Finding::of_allocation(&unit.into(), &draft.allocation().unwrap(), || false);
        let answer = finding.unwrap().fault.answer.unwrap();
        assert!(answer.starts_with("lir 1\n") && !answer.contains("move"), "{answer}");
        count += 1;
    }
    assert!(count >= 4);
}
