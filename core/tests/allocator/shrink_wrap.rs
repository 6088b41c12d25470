//! Callee-saved registers that the allocation saves with its own moves.

use crate::quality::best_known;
use crate::{function, run_as};
use regproof_core::{Algorithm, Options, allocate, cost};
use regproof_lir::Function;
use regproof_lir::text::{self, Unit};

fn wrapping() -> Options<'static> {
    Options::new().shrink_wrap(true)
}

/// One call in ten needs the saved register `r3`, and then ends in `exit`.
fn rare_calls(exit: &str) -> String {
    format!(
        r#"b0: freq 1
          v0:int(r0) = "entry"
          "branch" -> b1, b2
        b1: freq 0.9
          "return"
        b2: freq 0.1
          "jump" -> b3
        b3: freq 10
          "call" v0 clobbers(volatile)
          "branch" -> b3, b4
        b4: freq 0.1
          {exit}"#
    )
}

#[test]
fn the_fast_path_saves_nothing() {
    let lines = rare_calls(r#""return""#);
    let plain = run_as(Algorithm::default(), Options::new(), &lines);
    let wrapped = run_as(Algorithm::default(), wrapping(), &lines);
    assert_eq!((plain.result.saved.len(), wrapped.result.saved.len()), (1, 0), "{}", wrapped.text);
    assert!(wrapped.moves_in("b0").is_empty() && wrapped.moves_in("b1").is_empty());
    assert_eq!(wrapped.moves_in("b4"), ["[0] -> r3"], "{}", wrapped.text);
    assert!(wrapped.text.contains("saved()"), "{}", wrapped.text);
}

#[test]
fn an_exit_that_never_returns_needs_no_save() {
    let outcome =
        run_as(Algorithm::default(), wrapping(), &rare_calls(r#""trap" attrs(no_return)"#));
    let cost = outcome.cost;
    assert_eq!((cost.saved, cost.stores, cost.loads), (0, 0, 0), "{}", outcome.text);
}

#[test]
fn the_checker_misses_no_restore() {
    let Unit { machine, body, .. } = function(&rare_calls(r#""return""#));
    let mut allocation = allocate(&machine, &body, &wrapping()).unwrap().allocation;
    regproof_checker::check(&machine, &body, &allocation).unwrap();
    let exit = regproof_lir::Inst::new(body.num_insts() as u32 - 1);
    allocation.clear_moves(regproof_lir::Point::Before(exit));
    assert!(regproof_checker::check(&machine, &body, &allocation).is_err());
}

#[test]
fn a_safepoint_leaves_the_saves_to_the_prologue() {
    for unreachable in ["", "\"return\"\nb5:\n"] {
        let lines = rare_calls(&format!("{unreachable}\"poll\" safepoint\n\"return\""));
        let outcome = run_as(Algorithm::default(), wrapping(), &lines);
        assert_eq!(outcome.result.saved.len(), 1, "{}", outcome.text);
    }
}

#[test]
fn a_snapshot_leaves_the_saves_to_the_prologue() {
    let lines = rare_calls("\"guard\" snapshot(v0)\n\"return\"");
    let outcome = run_as(Algorithm::default(), wrapping(), &lines);
    assert_eq!(outcome.result.saved.len(), 1, "{}", outcome.text);
}

#[test]
fn a_second_entry_leaves_the_saves_to_the_prologue() {
    let lines = rare_calls("\"jump\" -> b6\nb5: osr\n\"entry\"\n\"jump\" -> b6\nb6:\n\"return\"");
    let outcome = run_as(Algorithm::default(), wrapping(), &lines);
    assert_eq!(outcome.result.saved.len(), 1, "{}", outcome.text);
}

#[test]
fn no_algorithm_is_the_worse_for_it_and_the_trace_names_only_the_clients_values() {
    let mut units = text::parse(include_str!("hardware.lir")).unwrap().functions;
    units.extend(["early_return", "tight_loop"].map(best_known));
    let mut gains = 0;
    for (Unit { machine, body, .. }, &algorithm) in
        units.iter().flat_map(|unit| Algorithm::ALL.iter().map(move |it| (unit, it)))
    {
        let [plain, wrapped] = [Options::new(), wrapping()].map(|options| {
            let result =
                allocate(machine, body, &options.algorithm(algorithm).trace(true)).unwrap();
            for event in result.trace.events() {
                assert!(event.value.is_none_or(|value| value.index() < body.num_values()));
                assert!(!event.display(machine, body).to_string().is_empty());
            }
            cost::measure(machine, body, &result.allocation).overhead
        });
        assert!(wrapped <= plain, "{}, {algorithm:?}", body.name());
        gains += usize::from(wrapped < plain);
    }
    assert!(gains > 0);
}
