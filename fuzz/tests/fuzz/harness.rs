//! The harness, on allocators in Rust with faults planted in them.

use regproof_core::{Options, allocate};
use regproof_fuzz::{Answer, Campaign, Case, Fault, FaultKind, Feature, Features, Finding, Mutant};
use regproof_lir::{Allocation, Body, Function, Inst, Location, Machine, Point, RegSet, text};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

type Allocate = fn(&Machine, &Body) -> Result<Answer, Fault>;

fn correct(machine: &Machine, body: &Body) -> Allocation {
    allocate(machine, body, &Options::new()).unwrap().allocation
}

fn first_finding(campaign: Campaign, subject: Allocate) -> Finding {
    let summary = campaign.cases(500).jobs(1).max_findings(1).run(move || subject, |_| {}).unwrap();
    summary.findings.into_iter().next().expect("the fault is found")
}

fn drops_a_spill(machine: &Machine, body: &Body) -> Result<Answer, Fault> {
    let mut allocation = correct(machine, body);
    let points = (0..body.num_insts() as u32).map(|inst| Point::Before(Inst::new(inst)));
    let spills = points.filter_map(|point| {
        let at =
            allocation.moves(point).iter().position(|step| matches!(step.to, Location::Slot(_)))?;
        Some((point, at, allocation.moves(point).to_vec()))
    });
    if let Some((point, at, mut moves)) = spills.into_iter().next_back() {
        moves.remove(at);
        allocation.clear_moves(point);
        moves.into_iter().for_each(|step| allocation.push_move(point, step));
    }
    Ok(Answer::new(allocation))
}

#[test]
fn a_dropped_spill_reduces_to_under_25_lines() {
    for seed in 0..8 {
        let Finding { fault, case, .. } = first_finding(Campaign::new().seed(seed), drops_a_spill);
        assert_eq!(fault.kind, FaultKind::Wrong);
        assert!(fault.answer.is_some_and(|answer| answer.lines().count() < 25), "{case}");
    }
}

#[test]
fn execution_catches_what_the_checker_is_not_told() {
    let saves_nothing: Allocate =
        |machine, body| Ok(Answer::new(correct(machine, body)).saved(RegSet::EMPTY));
    assert!(first_finding(Campaign::new(), saves_nothing).fault.signature.starts_with("execution"));
}

#[test]
fn panics_count_once_for_each_place() {
    let panics: Allocate = |machine, body| {
        assert!(body.num_blocks() < 5, "{} blocks", body.num_blocks());
        assert!(body.labels().count() == 0);
        Ok(Answer::new(correct(machine, body)))
    };
    let summary = Campaign::new().cases(100).run(move || panics, |_| {}).unwrap();
    assert_eq!((summary.census.cases(), summary.findings.len()), (100, 2));
    assert!(summary.failures > 20);
    let five = summary
        .findings
        .iter()
        .find(|found| found.fault.diagnosis.ends_with(": 5 blocks"))
        .unwrap();
    assert_eq!((five.fault.kind, five.case.body.num_insts()), (FaultKind::Crash, 5));
}

#[test]
fn reduction_brings_in_no_feature_that_is_switched_off() {
    let features =
        Features::ALL.without([Feature::NoScratch, Feature::FewRegisters, Feature::OneRegister]);
    let found = first_finding(Campaign::new().features(features), drops_a_spill).case.features();
    assert_eq!(found.without(features.iter()), Features::NONE);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_hang_in_this_process_is_reduced() {
    static RELEASED: AtomicBool = AtomicBool::new(false);
    let hangs_on_phis: Allocate = |machine, body| {
        while body.blocks().any(|block| body.phis(block).count() > 0)
            && !RELEASED.load(Ordering::Relaxed)
        {
            std::hint::spin_loop();
        }
        Ok(Answer::new(correct(machine, body)))
    };
    let source = "function f for x64 {\nb0:\nv0:int = \"a\"\nv1:int = \"b\" -> b1\nb1:\nv2:int = phi b0 v0\n\"c\"\n}";
    let unit = text::parse(source).unwrap().functions.remove(0);
    let campaign = Campaign::new().on(vec![Case::new(Machine::clone(&unit.machine), unit.body)]);
    let finding = first_finding(campaign.timeout(Duration::from_millis(500)), hangs_on_phis);
    RELEASED.store(true, Ordering::Relaxed);
    assert_eq!(finding.fault.kind, FaultKind::Hang);
    assert!(finding.case.to_string().lines().count() < 15, "{}", finding.case);
}

#[test]
fn every_change_is_made_to_some_mutant() {
    let (mut risky, mut harmless) = (BTreeSet::new(), BTreeSet::new());
    for seed in 0..150 {
        let case = Case::from_seed(seed, Features::ALL);
        let allocation = correct(&case.machine, &case.body);
        let mutants = (0..8).filter_map(|n| Mutant::risky(&case, &allocation, seed * 8 + n));
        risky.extend(mutants.flat_map(|mutant| mutant.changes));
        harmless.extend(
            Mutant::harmless(&case, &allocation, seed)
                .into_iter()
                .flat_map(|mutant| mutant.changes),
        );
    }
    assert_eq!([risky, harmless], Mutant::change_names().map(BTreeSet::from_iter));
}
