//! Allocations that are known to be right or wrong.

use crate::{MODEL, PLANTED, both_executors, message, run, units};
use regproof_exec::{Error, Executor, Failure, Options, Runner, compare, native};
use regproof_lir::{Block, Inst, Location, Move, Place, Point, Reg, RegSet, Value, text::Unit};
use regproof_samples::shared;
use std::{fs, path::Path};

/// The comment on the line above `unit`, if there is one.
fn comment<'a>(source: &'a str, unit: &Unit) -> Option<&'a str> {
    source[..unit.span.start].trim_end().lines().next_back()?.strip_prefix("; ")
}

/// Requires a failure from just the `bad_` functions, under both executors.
fn judge(source: &str, check_failure: impl Fn(&Unit, &Failure)) {
    let mut runner = Runner::new();
    for unit in &units(source) {
        for options in both_executors() {
            let (name, report) = (unit.body.name(), run(&mut runner, unit, &options));
            assert_eq!(
                report.ok(),
                !name.starts_with("bad_"),
                "{name}: {}",
                message(unit, &report)
            );
            match &report.failure {
                Some(failure) => check_failure(unit, failure),
                None => assert_eq!(report.edges_covered, report.edges, "{name}"),
            }
        }
    }
}

#[test]
fn each_planted_fault_is_exposed_and_explained() {
    for source in [PLANTED, MODEL] {
        judge(source, |unit, failure| {
            let words = comment(source, unit).expect("a comment gives the words");
            let message = failure.display(&unit.machine, &unit.body).to_string();
            assert!(message.contains(words), "{}: {message}", unit.body.name());
        });
    }
}

#[test]
fn the_planted_faults_run_natively() {
    let expected = if native::available() { Executor::Native } else { Executor::Interpreted };
    let mut runner = Runner::new();
    let is_x86 = |unit: &Unit| !["pairs", "riscv64"].contains(&unit.machine.name());
    for unit in &[PLANTED, MODEL].into_iter().flat_map(units).filter(is_x86).collect::<Vec<_>>() {
        assert_eq!(run(&mut runner, unit, &Options::new().rounds(1)).executor, expected);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn every_shared_mutant_is_exposed_and_data_flow_faults_by_running() {
    let source = shared("cases/mutants.lir.xz");
    judge(&source, |unit, failure| {
        let data_flow = comment(&source, unit).is_some_and(|it| it.starts_with("data flow"));
        assert_eq!(matches!(failure, Failure::Difference(_)), data_flow, "{}", unit.body.name());
    });
}

#[test]
#[ignore = "needs ../shared"]
fn the_shared_allocations_get_their_labels() {
    for name in ["faults.lir", "lua-x64.ion.lir.xz", "lua-aarch64.fastalloc.lir.xz"] {
        judge(&shared(&format!("cases/{name}")), |_, _| {});
    }
}

/// The last function of each file goes wrong on hardware, and needs no syntax of version 2 to say so.
#[test]
#[ignore = "needs ../shared"]
fn the_shared_miscompiles_are_exposed() {
    let mut runner = Runner::new();
    for (name, words) in [
        ("big_endian_narrow_read", "if the machine is big-endian"),
        ("move_before_entry", "reads v0 from rdi"),
        ("narrow_store_wide_load", "not its extension"),
        ("osr_widens_arg_area", "writes arg[16], which is the caller's"),
        ("traced_temp_clobbered", "reads a temp from rcx"),
        ("traced_temp_not_live", "reads a temp from rcx"),
        ("undeclared_arg_slot", "writes arg[0], which is the caller's"),
    ] {
        let unit = units(&shared(&format!("findings/wrong/{name}.lir"))).pop().unwrap();
        for options in both_executors() {
            let message = message(&unit, &run(&mut runner, &unit, &options));
            assert!(message.contains(words), "{name}: {message}");
        }
    }
}

/// The text of each file in a folder of the checker's tests.
fn checker_cases(folder: &str) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../checker/tests").join(folder);
    let files = fs::read_dir(folder).expect("the folder exists");
    files
        .map(|file| fs::read_to_string(file.expect("it is listed").path()).expect("it is text"))
        .collect()
}

#[test]
fn the_checkers_cases_get_their_labels() {
    // These break a rule that is the checker's alone, and every read in them is right.
    const UNJUDGED: &[&str] =
        &["bad_argument_move_size", "bad_constant_size", "bad_unreachable_late_input"];
    let (mut runner, mut wrong, mut exposed) = (Runner::new(), Vec::new(), 0);
    for source in ["cases", "version_2", "hardware"].into_iter().flat_map(checker_cases) {
        for unit in units(&source).iter().filter(|unit| unit.allocation.is_some()) {
            let (name, ok) = (unit.body.name(), unit.body.name().starts_with("ok_"));
            if UNJUDGED.contains(&name) {
                continue;
            }
            for (options, seed) in both_executors().into_iter().cycle().zip(0..6) {
                let allocation = unit.allocation.as_ref().expect("the function is allocated");
                // Validation refuses a faulty twin that no allocation could mend.
                let options = options.seed(seed).validate(ok);
                match runner.compare(&unit.machine, &unit.body, allocation, &options) {
                    Ok(report) if report.ok() == ok => {}
                    Ok(report) => wrong.push(format!("{name}: {}", message(unit, &report))),
                    Err(error) => wrong.push(format!("{name}: {error}")),
                }
            }
            exposed += usize::from(!ok);
        }
    }
    wrong.dedup();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(exposed > 150, "only {exposed} cases are wrong");
}

fn planted(name: &str) -> Unit {
    units(PLANTED).into_iter().find(|unit| unit.body.name() == name).expect("the case exists")
}

#[test]
fn a_difference_names_the_read_and_both_values() {
    let unit = planted("bad_wrong_constant");
    for options in both_executors() {
        let report = run(&mut Runner::new(), &unit, &options);
        assert!(message(&unit, &report).contains(" (v1), "), "{report:?}");
        let Some(Failure::Difference(difference)) = report.failure else { panic!("{report:?}") };
        let exit = Inst::new(2);
        assert_eq!((difference.inst, difference.place), (exit, Place::Operand(exit, 0)));
        assert_eq!(difference.value, Some(Value::new(0)));
        assert_eq!(Some(difference.location), unit.machine.reg_named("rcx").map(Location::Reg));
        assert_eq!(difference.path, [Block::new(0)]);
        assert_eq!((difference.expected.len(), difference.found.len()), (8, 8));
        assert_ne!(difference.expected, difference.found);
    }
}

#[test]
fn a_saved_register_that_the_prologue_leaves_out_shows() {
    let mut runner = Runner::new();
    for (name, written) in [("ok_every_register", "r13"), ("ok_narrow_vector_copy", "xmm15")] {
        let unit = planted(name);
        let all: RegSet = unit.machine.regs().collect();
        let others = all - unit.machine.reg_named(written).into_iter().collect();
        for options in both_executors() {
            assert!(run(&mut runner, &unit, &options.clone().saved(all)).ok());
            let message = message(&unit, &run(&mut runner, &unit, &options.saved(others)));
            assert!(message.contains(&format!("without restoring {written}")), "{message}");
        }
    }
}

#[test]
fn a_clobber_writes_a_saved_register_and_a_slow_path_does_not() {
    for (effect, ok) in [("clobbers(rbx)", false), ("safepoint live", true)] {
        let source = format!(
            "machine m {{\nclass int size 8\nregs rax\nsaved rbx\n}}\n\
             function f for m frame 0 {{\nb0:\n\"op\" {effect}\n\"exit\"\n}}"
        );
        for options in both_executors() {
            let report = run(&mut Runner::new(), &units(&source)[0], &options.saved(RegSet::EMPTY));
            assert_eq!(report.ok(), ok, "{effect}");
        }
    }
}

#[test]
fn the_seed_decides_the_report() {
    let unit = planted("bad_endless_loop");
    let report = |seed| run(&mut Runner::new(), &unit, &Options::new().seed(seed));
    assert_eq!(report(1), report(1));
    assert_ne!(report(1), report(2));
}

#[test]
fn an_invalid_function_is_an_error_and_no_verdict() {
    let source = "machine m {\nclass int size 8\nregs rax\n}\n\
                  function f for m frame 0 {\nb0:\n\"op\" v0@rax\nv0:int@rax = \"exit\"\n}";
    let unit = &units(source)[0];
    let result = compare(&unit.machine, &unit.body, &Default::default(), &Options::new());
    assert!(matches!(result, Err(Error::Invalid(_))), "{result:?}");
}

#[test]
fn moves_on_an_edge_run_on_it_alone_and_its_jump_destroys_scratch() {
    let source = "machine m {\nclass int size 8\nregs rax rcx\nscratch rdx\n}\n\
                  function f for m frame 0 {\nb0:\nv0:int@rax, v1:int@rcx = \"if\" -> b1, b1\n\
                  b1:\nv2:int = phi b0 v0, b0 v1\n\"exit\" v2@rax\n}";
    let bare = units(source).remove(0);
    let [rax, rcx, scratch] = [0, 1, 2].map(Reg::new);
    let [first, second] = [0, 1].map(|edge| Point::Edge(Block::new(0), edge));
    let after = Point::Before(Inst::new(1));
    let cases: [(&[_], bool); 5] = [
        (&[], false),
        (&[(second, rcx, rax)], true),
        (&[(first, rcx, rax)], false),
        (&[(second, rcx, scratch), (second, scratch, rax)], true),
        (&[(first, rax, scratch), (second, rcx, scratch), (after, scratch, rax)], false),
    ];
    for (moves, ok) in cases {
        let mut unit = bare.clone();
        let allocation = unit.allocation.as_mut().expect("the function is allocated");
        moves.iter().for_each(|&(at, from, to)| allocation.push_move(at, Move::new(from, to)));
        for options in both_executors() {
            assert_eq!(run(&mut Runner::new(), &unit, &options).ok(), ok, "{moves:?}");
        }
    }
}
