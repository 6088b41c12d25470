//! The trace explains every spill, agrees with the allocation, and does not change it.

use crate::{CROWDED, function, run_as};
use regproof_core::trace::{Decision, Event, MoveReason, Site};
use regproof_core::{Algorithm, Allocated, Allocator, Options, allocate};
use regproof_lir::text::{self, Unit};
use regproof_lir::{Function, Location, Point, Policy, Value};
use std::collections::BTreeSet;

/// Each event as `site: sentence`.
fn sentences(algorithm: Algorithm, lines: &str) -> Vec<String> {
    let (Unit { machine, body, .. }, options) = (function(lines), Options::new().trace(true));
    let words = |it: &Event| format!("{}: {}", it.site.display(&body), it.display(&machine, &body));
    run_as(algorithm, options, lines).result.trace.events().iter().map(words).collect()
}

#[track_caller]
fn assert_says(algorithm: Algorithm, lines: &str, expected: &[&str]) {
    let said = sentences(algorithm, lines);
    let mut rest = said.iter();
    for start in expected {
        assert!(rest.any(|it| it.starts_with(start)), "no `{start}` in order in {said:#?}");
    }
}

/// Three values for two registers. `v0` has been unused longest, and `v1` is read last.
const ACROSS_A_CALL: &str = r#"b0:
  v0:int(r0), v1:float(f0) = "entry"
  "call" clobbers(volatile)
  "exit" v0, v1"#;

#[test]
fn linear_names_the_victim_its_weight_and_the_runner_up() {
    // A reload costs 4 and a store adds a fifth. The next uses are 3 and 2 instructions away.
    let weights = [3.0, 2.0].map(|distance| 4.0 * 1.2 * 60.0 / (60.0 + distance));
    let eviction = format!(
        "b0:2: v1 loses f1: v2 needs a register, and this value has the lowest spill weight \
         ({:.2}, against {:.2} for v0)",
        weights[0], weights[1]
    );
    let story = [
        "b0:1: v1 gets f1: that register is free",
        "b0:1: v1 is stored from f1 to [0]: it is spilled later",
        &eviction,
        "b0:2: v2 gets f1: that register is the cheapest to empty",
        "b0:5: v1 is loaded from [0] to f0: the instruction reads it there",
    ];
    assert_says(Algorithm::Linear, CROWDED, &story);
}

#[test]
fn linear_says_what_becomes_of_each_value_at_a_call() {
    let said = sentences(Algorithm::Linear, ACROSS_A_CALL);
    for expected in [
        "b0:1: v0 loses r0: the instruction clobbers it",
        "b0:1: v0 gets r3: it is live across a call, which preserves that register",
        "b0:1: v1 loses f0: the instruction clobbers it",
        "b0:1: v1 gets no register: the instruction uses or clobbers every register of its class",
    ] {
        assert!(said.iter().any(|it| it == expected), "no `{expected}` in {said:#?}");
    }
}

#[test]
fn linear_says_that_a_rare_call_is_not_worth_a_save() {
    let lines = r#"b0:
      v0:int(r0) = "entry"
      "branch" -> b1, b2
    b1: cold
      "call" clobbers(volatile)
      "jump" -> b2
    b2:
      "exit" v0"#;
    let story = [
        "b1:0: v0 gets no register: only unused callee-saved ones are free",
        "b1 -> b2: v0 is loaded from [0] to r0: the next block expects it there",
        "b2: v0 gets r0: it arrives there",
    ];
    assert_says(Algorithm::Linear, lines, &story);
}

#[test]
fn a_temp_is_not_given_a_value_s_name() {
    let lines = "b0:\nv0:int(r0) = \"entry\"\n\"op\" temps(int(r0))\n\"exit\" v0";
    for &algorithm in Algorithm::ALL {
        assert_says(algorithm, lines, &["b0:1: a temp gets r0: the instruction's constraints"]);
    }
    assert_says(
        Algorithm::Linear,
        lines,
        &["b0:1: v0 loses r0: the instruction needs it for a temp"],
    );
}

#[test]
#[cfg(feature = "simple")]
fn simple_blames_the_least_recent_use() {
    let eviction = "b0:2: v0 loses f0: v2 needs a register, and this value was used least recently";
    assert_says(Algorithm::Simple, CROWDED, &[eviction]);
}

#[test]
#[cfg(feature = "greedy")]
fn greedy_blames_the_furthest_use_and_reads_forward() {
    let story = [
        "b0:0: v0 gets f1: later code expects it there",
        "b0:3: v1 loses f0: v2 needs a register, and this value's next use is the furthest off",
        "b0:4: v1 is loaded from [0] to f0: later code expects it there",
    ];
    assert_says(Algorithm::Greedy, CROWDED, &story);
}

#[test]
#[cfg(feature = "backtracking")]
fn backtracking_says_where_and_why_it_splits() {
    assert_says(
        Algorithm::Backtracking,
        ACROSS_A_CALL,
        &["b0:1: v1 is split: from here, clobbers"],
    );
    let said = sentences(Algorithm::Backtracking, CROWDED);
    assert!(
        said.iter().any(|it| it.contains("is split: from here, other values hold")),
        "{said:#?}"
    );
}

#[test]
fn it_is_empty_unless_asked_for_even_after_a_traced_run() {
    let (Unit { machine, body, .. }, mut allocator) = (function(CROWDED), Allocator::new());
    for (options, is_empty) in [(Options::new().trace(true), false), (Options::new(), true)] {
        let result = allocator.allocate(&machine, &body, &options).unwrap();
        assert_eq!(result.trace.events().is_empty(), is_empty);
    }
}

#[test]
fn it_accounts_for_the_allocations_of_the_examples() {
    let (mut spills, checkout) = (0, regproof_samples::checkout());
    for folder in ["examples", "fuzz/regressions"] {
        for file in regproof_samples::files(&checkout.join(folder)).unwrap() {
            let units = text::parse(&regproof_samples::read(&file).unwrap()).unwrap().functions;
            spills += units.iter().map(audit).sum::<usize>();
        }
    }
    assert!(spills > 20 * Algorithm::ALL.len(), "only {spills} spilled values were seen");
}

#[test]
#[ignore = "needs ../shared"]
fn it_accounts_for_the_allocations_of_lua() {
    let units = text::parse(&regproof_samples::shared("corpus/lua-x64.lir.xz")).unwrap().functions;
    assert!(units.iter().step_by(4).map(audit).sum::<usize>() > 200 * Algorithm::ALL.len());
}

/// Holds each algorithm's trace against its allocation, and returns how many values were spilled.
fn audit(Unit { machine, body, .. }: &Unit) -> usize {
    let audit_one = |&algorithm: &Algorithm| {
        let options = Options::new().algorithm(algorithm).check(false);
        let plain = allocate(machine, body, &options).unwrap();
        let traced = allocate(machine, body, &options.trace(true)).unwrap();
        let context = format!("{} by {algorithm:?}", body.name());
        assert_eq!(plain.allocation, traced.allocation, "{context}");
        outputs_are_where_it_says(body, &traced, &context);
        spills_have_causes(&traced, &context)
    };
    Algorithm::ALL.iter().map(audit_one).sum()
}

/// Each output of reachable code has an event, and the register that the event names.
fn outputs_are_where_it_says(body: &impl Function, traced: &Allocated, context: &str) {
    let (mut assigned, mut denied) = (BTreeSet::new(), BTreeSet::new());
    for event in traced.trace.events() {
        match (event.site, event.decision) {
            (Site::Inst(inst), Decision::Assign { reg, .. }) => {
                assigned.insert((inst, event.value, reg));
            }
            (Site::Inst(inst), Decision::NoRegister { .. }) => {
                denied.insert((inst, event.value));
            }
            _ => {}
        }
    }
    for inst in reachable(body).flat_map(|block| body.insts(block).iter()) {
        for (operand, location) in body.operands(inst).zip(traced.allocation.locations(inst)) {
            if operand.role().is_output() && !matches!(operand.policy(), Policy::Same(_)) {
                let is_explained = match location.reg() {
                    Some(reg) => assigned.contains(&(inst, operand.value(), reg)),
                    None => denied.contains(&(inst, operand.value())),
                };
                assert!(is_explained, "{context}: {operand:?} of {inst:?} is in {location:?}");
            }
        }
    }
}

fn reachable(body: &impl Function) -> impl Iterator<Item = regproof_lir::Block> {
    let (mut seen, mut stack) = (BTreeSet::new(), vec![regproof_lir::Block::new(0)]);
    while let Some(block) = stack.pop() {
        if seen.insert(block) {
            stack.extend(body.successors(block));
        }
    }
    seen.into_iter()
}

/// Each store in the trace is in the allocation, and each value that is spilled or reloaded was denied
/// a register somewhere, unless a second return is the reason. Returns how many such values there are.
fn spills_have_causes(traced: &Allocated, context: &str) -> usize {
    let events = traced.trace.events();
    let denied = events.iter().filter(|event| event.decision.denies_register());
    let denied: BTreeSet<Option<Value>> = denied.map(|event| event.value).collect();
    let mut spilled = BTreeSet::new();
    for event in events {
        let Decision::Move { point, from, to, reason } = event.decision else { continue };
        let writes = |point: Point| traced.allocation.moves(point).iter().any(|it| it.to == to);
        assert!(writes(point), "{context}: the allocation lacks {event:?}");
        let is_reload = matches!(from, Location::Slot(_)) && to.reg().is_some();
        if matches!(reason, MoveReason::Spill | MoveReason::SpillAtDefinition)
            || is_reload && reason != MoveReason::SecondReturn
        {
            spilled.insert(event.value);
        }
    }
    let unexplained: Vec<_> = spilled.difference(&denied).collect();
    assert!(unexplained.is_empty(), "{context}: nothing says why {unexplained:?} are in memory");
    spilled.len()
}
