//! The fuzz targets' properties, on seeded input and on past findings.

use regproof_lir::{Function, Inst, Opcode, isa::Op};
use regproof_properties::{Program, Property, Tester};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, sync::Mutex};

/// Up to a few hundred bytes, as a fuzzer would give.
fn input(number: u32) -> Vec<u8> {
    let word =
        |at: u32| (u64::from(number) << 32 | u64::from(at)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..=number % 40).flat_map(|at| (word(at) ^ word(at) >> 29).to_le_bytes()).collect()
}

/// `bolero` seeds its random mode from the system, so it enumerates the inputs' numbers instead.
fn test_each(tester: &Mutex<Tester>, property: Property, cases: u32) {
    bolero::check!(name = property.name()).with_generator(0..cases).exhaustive().for_each(
        |&number: &u32| {
            let verdict = tester.lock().unwrap().test(property, &input(number));
            verdict.unwrap_or_else(|violation| panic!("{violation}"));
        },
    );
}

/// Tests `property` on `cases` inputs, and requires each of `outcomes` among them.
fn holds(property: Property, cases: u32, outcomes: &[&str]) -> Tester {
    let tester = Mutex::new(Tester::new());
    test_each(&tester, property, cases);
    let tester = tester.into_inner().unwrap();
    let absent: Vec<_> = outcomes.iter().filter(|it| !tester.tally().contains_key(*it)).collect();
    assert!(absent.is_empty(), "no {absent:#?}");
    tester
}

#[test]
fn allocate() {
    holds(Property::Allocate, 500, &[]);
}

#[test]
fn execute() {
    holds(Property::Execute, 400, &["programs that return", "programs that trap"]);
}

#[test]
fn soundness() {
    let verdicts = holds(Property::Soundness, 400, &[]).verdicts().clone();
    assert!(verdicts.risky().iter().all(|&count| count >= 400), "{verdicts}");
    assert!(verdicts.untested()[0].is_empty(), "{verdicts}");
}

#[test]
fn completeness() {
    let verdicts = holds(Property::Completeness, 300, &[]).verdicts().clone();
    assert!(verdicts.untested()[1].is_empty(), "{verdicts}");
}

#[test]
fn garbage() {
    holds(
        Property::Garbage,
        200,
        &["damaged functions that are valid", "damaged functions that are invalid"],
    );
}

#[test]
fn moves() {
    holds(Property::Moves, 500, &["resolutions with emergency slots", "resolutions without"]);
}

#[test]
fn text() {
    holds(Property::Text, 200, &["texts read", "texts refused"]);
}

/// Only native code bails out, and collects at every safepoint.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn opt() {
    let runs = [
        "optimized programs that bail out",
        "optimized programs whose objects move",
        "optimized programs that take an OSR entry",
        "optimized programs that overflow where a guard was",
        "programs started at an OSR entry",
    ];
    holds(Property::Opt, 500, &Vec::from_iter(regproof_opt::Log::changes().chain(runs)));
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).read_dir().unwrap();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    assert!(!files.is_empty(), "{folder}");
    files
}

/// A regression is a LIR file, or else a fuzzer's input whose extension names its property.
#[test]
fn past_findings_stay_fixed() {
    let mut tester = Tester::new();
    for path in files_in("regressions") {
        let (bytes, extension) =
            (fs::read(&path).unwrap(), path.extension().unwrap().to_str().unwrap());
        let verdict = match Property::from_name(extension) {
            Some(property) => tester.test(property, &bytes).map_err(|violation| violation.fault),
            None => tester.replay(&String::from_utf8(bytes).unwrap()),
        };
        assert_eq!(verdict, Ok(()), "{}", path.display());
    }
}

#[test]
fn a_replay_fails_on_a_wrong_allocation_that_is_called_correct() {
    let wrong = include_str!("../../../examples/wrong/clobbered.lir");
    assert_eq!(Tester::new().replay(wrong), Ok(()));
    assert!(Tester::new().replay(&wrong.replace("function ", "function ok_")).is_err());
}

#[test]
fn each_property_has_a_target() {
    for property in Property::ALL {
        assert!(include_str!("../Cargo.toml").contains(&format!("targets/{}.rs", property.name())));
    }
}

#[test]
fn programs_use_every_opcode() {
    let mut unused: BTreeSet<Op> = Op::ALL.iter().copied().collect();
    for body in (0..400).flat_map(|seed| Program::from_seed(seed).functions) {
        for inst in (0..body.num_insts() as u32).map(Inst::new) {
            if let Opcode::Executable(op, _) = body.opcode(inst) {
                unused.remove(&op);
            }
        }
    }
    assert_eq!(unused, BTreeSet::new());
}
