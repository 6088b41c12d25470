//! The two checkers give the same verdicts, as far as the proved one goes.

use regproof_agreement::{Judges, Outcome};
use regproof_checker::check;
use regproof_fuzz::Features;
use regproof_lir::text::{self, Module, Unit};
use regproof_lir::{Block, Location, Move, Point};
use regproof_proved::ProvedChecker;
use regproof_samples::checkout;
use std::collections::BTreeSet;
use std::fs;

/// Prints a disagreement as it is, so that it can be saved as a file.
fn agreed<T>(outcome: Outcome<T>) -> T {
    outcome.unwrap_or_else(|error| panic!("\n{error}"))
}

/// The Rust checker's pairs of a correct allocation and a wrong one.
fn pairs() -> Vec<Unit> {
    let files = fs::read_dir(checkout().join("checker/tests/cases")).unwrap();
    let files: BTreeSet<_> = files.map(|file| file.unwrap().path()).collect();
    let parse = |path| text::parse(&fs::read_to_string(path).unwrap()).unwrap().functions;
    files
        .iter()
        .chain([&checkout().join("checker/tests/assignments.lir")])
        .flat_map(parse)
        .collect()
}

/// A file of `shared`, beside the checkout.
fn shared(name: &str) -> Module {
    text::parse(&regproof_samples::shared(&format!("{name}.lir.xz"))).unwrap()
}

#[test]
fn each_pair_is_judged_by_its_names() {
    let (mut judges, mut beyond) = (agreed(Judges::start()), Vec::new());
    for Unit { machine, body, allocation, .. } in pairs() {
        let accepted = agreed(judges.compare(&machine, &body, &allocation.unwrap()));
        if accepted != body.name().starts_with("ok_") {
            beyond.push(body.name().to_owned());
        }
    }
    assert_eq!(beyond, ["ok_inner_offset", "ok_root_of_phi"], "correct, but beyond the proof");
    assert!(judges.accepted > 100 && judges.total_rejected() > 100);
}

#[test]
fn a_fault_of_location_breaks_the_rule_of_the_same_name() {
    let mut lean = ProvedChecker::start(&regproof_proved::find().unwrap()).unwrap();
    let mut differences = Vec::new();
    for Unit { machine, body, allocation, .. } in pairs() {
        let allocation = allocation.unwrap();
        let Err(error) = check(&machine, &body, &allocation) else { continue };
        let rule = lean.judge(&machine, &body, &allocation).unwrap().unwrap().rule;
        // In the proved checker, `in_place` is a part of `move_ends`.
        let ours = error.kind().rule().replace("in_place", "move_ends");
        if !error.kind().is_data_flow() && rule != ours {
            differences.push(format!("{}: {rule}, not {}", body.name(), error.kind().rule()));
        }
    }
    assert_eq!(differences, [""; 0]);
}

/// Each text that differs from `function` in one word, which is left out or is another word of the
/// function, of its machine or of the format.
fn neighbours<'a>(machine: &'a str, function: &'a str) -> impl Iterator<Item = String> {
    const KEYWORDS: &str = "reg any stack early late recovered [0] [4] [8] arg[0] out[0] #v0";
    let is_gap = |c: char| " \n,():@".contains(c);
    let start = function.find('\n').unwrap();
    let words: BTreeSet<&str> =
        [machine, &function[start..], KEYWORDS].iter().flat_map(|t| t.split(is_gap)).collect();
    let spans = function[start..].split(is_gap).scan(start, |at, word| {
        *at += word.len() + 1;
        Some(*at - word.len() - 1..*at - 1)
    });
    spans.filter(|span| !span.is_empty()).flat_map(move |span| {
        let (before, after) = (&function[..span.start], &function[span.end..]);
        words.clone().into_iter().map(move |word| format!("{before}{word}{after}"))
    })
}

#[test]
fn the_correct_cases_with_any_one_word_changed() {
    let mut judges = agreed(Judges::start());
    for unit in pairs().iter().filter(|unit| unit.body.name().starts_with("ok_")) {
        let (mut machine, mut function) = (String::new(), String::new());
        text::print_machine(&mut machine, &unit.machine);
        text::print_function(&mut function, &unit.machine, &unit.body, unit.allocation.as_ref());
        for changed in neighbours(&machine, &function).filter(|text| *text != function) {
            if let Ok(module) = text::parse(&format!("{machine}{changed}")) {
                agreed(judges.module(&module));
            }
        }
    }
    assert!(judges.accepted > 1000 && judges.total_rejected() > 5000, "{:?}", judges.rejected);
    assert!(
        50 * judges.total_beyond_the_proof() < judges.accepted,
        "{:?}",
        judges.beyond_the_proof
    );
}

#[test]
fn generated_allocations_and_their_mutants() {
    let mut judges = agreed(Judges::start());
    assert!(agreed(judges.generated(0..200)) == Features::VERSION_1, "a feature never came up");
    assert!(judges.accepted > 500 && judges.total_rejected() > 700, "{:?}", judges.rejected);
    assert!(
        50 * judges.total_beyond_the_proof() < judges.accepted,
        "{:?}",
        judges.beyond_the_proof
    );
    let (accepted, rejected) = (judges.accepted_not_ssa, judges.rejected_not_ssa);
    assert!(accepted > 100 && rejected > 100, "out of SSA: {accepted} and {rejected}");
}

/// Text cannot have moves on an edge that does not exist, so `nothing_extra` is the Rust checker's rule alone.
#[test]
fn a_disagreement_is_noticed() {
    let source = "function f for x64 frame 8 {\nb0:\n\"jump\" -> b1\nb1:\n\"exit\"\n}";
    let Unit { machine, body, allocation, .. } = text::parse(source).unwrap().functions.remove(0);
    let (mut allocation, rax) = (allocation.unwrap(), machine.reg_named("rax").unwrap());
    allocation.push_move(Point::Edge(Block::new(0), 1), Move::new(rax, Location::Slot(0)));
    let error = agreed(Judges::start()).compare(&machine, &body, &allocation).unwrap_err();
    assert!(error.to_string().contains("; Lean: Ok(None)"), "{error}");
}

/// Most of these are beyond the proof, and none that goes wrong on hardware gets past it.
#[test]
fn no_miscompile_is_proved() {
    let mut judges = agreed(Judges::start());
    for name in ["idioms", "miscompiles"] {
        let path = checkout().join(format!("checker/tests/hardware/{name}.lir"));
        agreed(judges.module(&text::parse(&fs::read_to_string(path).unwrap()).unwrap()));
    }
    assert!(
        judges.total_rejected() > 5 && judges.total_beyond_the_proof() > 5,
        "{:?}",
        judges.rejected
    );
}

#[test]
#[ignore = "needs ../shared"]
fn regalloc2_allocations_and_their_mutants() {
    let files =
        [("lua-x64.ion", 1065, 0), ("lua-aarch64.fastalloc", 1065, 0), ("mutants", 318, 1182)];
    for (name, accepted, rejected) in files {
        let module = shared(&format!("cases/{name}"));
        let mut judges = agreed(Judges::start());
        agreed(judges.module(&module));
        assert_eq!((judges.accepted, judges.total_rejected()), (accepted, rejected), "{name}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn our_allocations_of_real_programs() {
    let files = ["corpus/lua-riscv64", "corpus/secp256k1-x64", "cases/constraints-s390x"];
    for module in files.into_iter().map(shared) {
        let mut judges = agreed(Judges::start());
        agreed(judges.module(&module));
        assert!(judges.accepted >= module.functions.len() && judges.rejected.is_empty());
        assert_eq!(judges.total_beyond_the_proof(), 0);
    }
}
