//! regalloc2's allocators under the fuzzer.
#![cfg(feature = "fuzz")]

use regalloc2::Algorithm::{self, Fastalloc, Ion};
use regproof_fuzz::{Case, Feature, Features, Judge};
use regproof_lir::{text, validate};
use regproof_regalloc2::fuzz::{Reach, Regalloc2, campaign};

/// Each function of `source` fails as `expected` says, in order.
fn fails(algorithm: Algorithm, source: &str, expected: &[(&str, &str)]) {
    let units = text::parse(source).unwrap().functions;
    assert_eq!(units.len(), expected.len());
    for (unit, &(name, words)) in units.into_iter().zip(expected) {
        assert_eq!((unit.body.name(), validate(&unit.machine, &unit.body)), (name, Ok(())));
        let case = Case::from(unit);
        let fault = Judge::new().test(&mut Regalloc2::new(algorithm), &case).expect_err(name);
        let said = format!("{}\n{fault}", fault.signature);
        assert!(said.contains(words), "{name}: {said}");
    }
}

#[test]
fn the_faults_of_ion_are_still_found() {
    let expected = [
        ("late_use_in_two_registers", "redefine: regalloc2's checker rejects it too"),
        ("reuse_and_use_in_two_registers", "redefine: regalloc2's checker rejects it too"),
        ("early_def_listed_after_its_use", "overwrite: regalloc2's checker rejects it too"),
        ("repeated_def", "defs_agree: regalloc2's checker accepts it"),
        ("stack_and_another_use", "multiple uses of vreg with a Stack constraint"),
        ("reuse_beside_fixed_use_and_def", "Could not allocate minimal bundle"),
        ("early_def_and_blocks_out_of_order", "no entry found for key"),
        ("early_def_split_out_of_order", "spill_uses.is_empty()"),
        ("reuse_and_second_def", "TooManyLiveRegs"),
        ("overlapping_debug_locations", "debug_order: only debug locations"),
        ("debug_location_at_a_jump", "overwrite: only debug locations"),
    ];
    fails(Ion, include_str!("findings/ion.lir"), &expected);
}

#[test]
fn the_faults_of_fastalloc_are_still_found() {
    let expected = [
        ("stack_def", "overwrite: regalloc2's checker accepts it"),
        ("use_listed_before_its_def", "redefine: regalloc2's checker rejects it too"),
        ("repeated_def", "defs_agree: regalloc2's checker rejects it too"),
        ("limit", "limit constraints are not yet supported"),
        ("branch_def", "defined on a branch instruction"),
        ("any_def_takes_a_register", "TooManyLiveRegs"),
        ("debug_location_unasked", "debug_requested: only debug locations"),
    ];
    fails(Fastalloc, include_str!("findings/fastalloc.lir"), &expected);
}

/// No case is outside the contract, and what the adapter accepts also passes the fuzzer's own
/// conversion, check and execution.
#[test]
fn campaigns_reach_the_whole_contract() {
    let reach = Reach::default();
    let without_limits = Features::ALL.without([Feature::Subsets]);
    for (algorithm, features, cases) in
        [(Ion, Features::ALL, 300), (Fastalloc, without_limits, 100)]
    {
        let reach = reach.clone();
        let campaign =
            campaign(features).cases(cases).jobs(1).reduce(false).max_findings(usize::MAX);
        let campaign = campaign.timeout(std::time::Duration::MAX);
        let summary = campaign
            .run(move || Regalloc2::new(algorithm).counting(reach.clone()), |_| {})
            .unwrap();
        for fault in summary.findings.iter().map(|finding| &finding.fault) {
            let ours = ["checker:", "execution:", "cannot convert", "panic at interop", "input:"];
            assert!(!ours.iter().any(|start| fault.signature.starts_with(start)), "{fault}");
        }
    }
    let counts = reach.counts();
    assert!(counts.len() > 10 && counts.values().all(|&count| count > 0), "{counts:#?}");
}
