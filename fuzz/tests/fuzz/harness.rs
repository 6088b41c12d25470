//! The harness, on allocators in Rust with faults planted in them.

use regproof_core::{Options, allocate};
use regproof_fuzz::{Answer, Campaign, Case, Fault, FaultKind, Feature, Features, Finding};
use regproof_lir::{Allocation, Block, Body, Function, Inst, InstRange, LabelRange, Location};
use regproof_lir::{Machine, Move, Point, Reg, RegSet, Root, Value, text};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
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
fn a_campaign_keeps_to_version_1_unless_it_is_given_more() {
    let reads_version_1: Allocate = |machine, body| {
        assert!(text::print(machine, body, None).starts_with("lir 1\n"));
        Ok(Answer::new(correct(machine, body)))
    };
    assert!(Campaign::new().cases(50).run(move || reads_version_1, |_| {}).unwrap().passed());
    let campaign = Campaign::new().features(Features::VERSION_1.with([Feature::Pure]));
    assert!(first_finding(campaign, reads_version_1).case.features().contains(Feature::Pure));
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
    let features = Features::VERSION_1.without([
        Feature::NoScratch,
        Feature::FewRegisters,
        Feature::OneRegister,
    ]);
    let found = first_finding(Campaign::new().features(features), drops_a_spill).case.features();
    assert_eq!(found.without(features.iter()), Features::NONE);
}

fn case(lines: &str) -> Case {
    let source = format!("function f for x64 {{\nb0:\n{lines}\n}}");
    text::parse(&source).unwrap().functions.remove(0).into()
}

/// The campaign leaves the thread, which ends with the tests.
fn hang() -> ! {
    loop {
        std::thread::park();
    }
}

fn has_phi(body: &Body) -> bool {
    body.blocks().any(|block| body.phis(block).count() > 0)
}

/// The given case, and the case of the finding, for an allocator that hangs on a phi.
fn reduced_hang(subject: Allocate) -> (Case, Case) {
    let given = case("v0:int = \"a\"\nv1:int = \"b\" -> b1\nb1:\nv2:int = phi b0 v0\n\"c\"");
    let campaign = Campaign::new().on(vec![given.clone()]).timeout(Duration::from_millis(500));
    let finding = first_finding(campaign, subject);
    assert_eq!(finding.fault.kind, FaultKind::Hang);
    (given, finding.case)
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_hang_in_this_process_is_reduced_whether_it_spins_or_waits() {
    static RELEASED: AtomicBool = AtomicBool::new(false);
    let spins: Allocate = |_, body| {
        while has_phi(body) && !RELEASED.load(Ordering::Relaxed) {
            std::hint::spin_loop();
        }
        Err(Fault::refusal("no"))
    };
    let waits: Allocate = |_, body| if has_phi(body) { hang() } else { Err(Fault::refusal("no")) };
    for subject in [spins, waits] {
        let (_, found) = reduced_hang(subject);
        RELEASED.store(true, Ordering::Relaxed);
        assert!(has_phi(&found.body) && found.to_string().lines().count() < 15, "{found}");
    }
}

#[test]
fn a_hang_that_holds_a_lock_is_not_reduced_to_a_case_that_only_waits_for_it() {
    static LOCK: Mutex<()> = Mutex::new(());
    let (given, found) = reduced_hang(|_, body| {
        let _held = LOCK.lock();
        if has_phi(body) { hang() } else { Err(Fault::refusal("no")) }
    });
    assert_eq!(found, given);
}

#[test]
fn a_hang_while_a_finding_is_reduced_does_not_lose_the_finding() {
    // Reduction takes out instructions first, and the last operand later.
    let subject: Allocate = |_, body| match body.operands(Inst::new(0)).count() {
        0 if body.num_insts() == 1 => hang(),
        _ => Err(Fault::refusal("no")),
    };
    let given = case("\"a\"\n\"b\"\nv0:int = \"c\"");
    let campaign = Campaign::new().on(vec![given]).timeout(Duration::from_millis(500));
    let summary = campaign.max_findings(1).run(move || subject, |_| {}).unwrap();
    assert_eq!((summary.census.cases(), summary.failures, summary.reducing), (1, 1, 0));
    let [finding] = &summary.findings[..] else { panic!("{summary}") };
    assert_eq!((finding.fault.kind, finding.case.body.num_insts()), (FaultKind::Crash, 1));
}

#[test]
fn an_interrupt_ends_a_campaign_whose_allocator_is_stuck() {
    let flag = Arc::new(AtomicBool::new(false));
    let campaign = Campaign::new().jobs(1).timeout(Duration::MAX).interrupt(flag.clone());
    let subject = move |_: &Machine, _: &Body| -> Result<Answer, Fault> {
        flag.store(true, Ordering::Relaxed);
        hang()
    };
    let summary = campaign.run(move || subject.clone(), |_| {}).unwrap();
    assert_eq!((summary.census.cases(), summary.findings.len()), (0, 0));
}

#[test]
fn a_campaign_that_is_cut_short_has_not_passed() {
    let run = |stop_after: usize| {
        let (flag, calls) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        let campaign =
            Campaign::new().name("mine").seed(7).cases(5).jobs(1).interrupt(flag.clone());
        let subject = move |machine: &Machine, body: &Body| -> Result<Answer, Fault> {
            flag.store(calls.fetch_add(1, Ordering::Relaxed) == stop_after, Ordering::Relaxed);
            Ok(Answer::new(correct(machine, body)))
        };
        let summary = campaign.run(move || subject.clone(), |_| {}).unwrap();
        (summary.passed(), summary.to_string())
    };
    let tested = "(allocator: mine; seed 7)";
    assert_eq!(run(5), (true, format!("0 of 5 cases failed {tested}")));
    let cut_short = format!("0 of 3 cases failed before the campaign was interrupted {tested}");
    assert_eq!(run(3), (false, cut_short));
    for nothing in [Campaign::new().cases(0), Campaign::new().duration(Duration::ZERO)] {
        assert!(nothing.run(|| drops_a_spill, |_| {}).is_err());
    }
}

#[test]
fn the_workers_stop_when_the_observer_panics() {
    // The channel closes once no thread has the campaign.
    let (sender, receiver) = mpsc::channel::<()>();
    let make = move || {
        let _ = &sender;
        |_: &Machine, _: &Body| -> Result<Answer, Fault> { Err(Fault::refusal("no")) }
    };
    let campaign = Campaign::new().jobs(1).reduce(false);
    assert!(std::thread::spawn(|| campaign.run(make, |_| panic!())).join().is_err());
    assert!(receiver.recv().is_err());
}

#[test]
fn reduction_leaves_a_register_to_allocate() {
    let campaign = Campaign::new().on(vec![case("\"a\"")]);
    let machine = first_finding(campaign, |_, _| Err(Fault::refusal("no"))).case.machine;
    assert_eq!(machine.classes().map(|class| machine.allocatable(class).len()).sum::<usize>(), 1);
}

#[test]
fn given_cases_that_are_none_or_not_valid_are_an_error() {
    assert!(Campaign::new().on(Vec::new()).run(|| drops_a_spill, |_| {}).is_err());
    let cases = vec![case("\"a\""), case("\"a\" v0\nv0:int = \"b\"")];
    let error = Campaign::new().on(cases).run(|| drops_a_spill, |_| {}).unwrap_err();
    assert!(error.to_string().starts_with("case 1, `f`, is not valid: "), "{error}");
}

#[test]
fn a_generator_may_hold_what_it_needs() {
    let own = case("v0:int = \"a\"");
    let campaign = Campaign::new().generator(move |_, _| own.clone()).reduce(false);
    let finding = first_finding(campaign, |_, _| Err(Fault::refusal("no")));
    assert_eq!(finding.case, case("v0:int = \"a\""));
}

#[test]
fn an_answer_that_names_what_does_not_exist_is_a_finding() {
    let wild: Allocate = |machine, body| {
        let (mut allocation, first) = (correct(machine, body), Inst::new(0));
        let (reg, constant) = (Reg::new(u8::MAX), Location::Constant(Value::new(u32::MAX)));
        allocation.set_locations(first, [reg.into(), constant]);
        allocation.push_move(Point::Before(first), Move::new(constant, reg));
        allocation.push_move(Point::Edge(Block::new(999), 9), Move::new(reg, reg));
        allocation.set_roots(first, [Root::value(Value::new(u32::MAX), constant)]);
        allocation.set_live_registers(first, [reg].into_iter().collect());
        allocation.label_ranges_mut().push(LabelRange::new(99, InstRange::new(0, 999), constant));
        Ok(Answer::new(allocation))
    };
    assert_eq!(first_finding(Campaign::new(), wild).fault.kind, FaultKind::Wrong);
}
