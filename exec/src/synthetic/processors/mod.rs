//! The model against real processors. `ci/processors` installs the tools and runs these tests.
//!
//! Seeded sequences of moves run twice from the same bytes: lowered and interpreted like any
//! allocation, and assembled for a processor. Each byte that the model knows afterwards must be the
//! processor's. Each machine is also declared wrongly in a few ways, and each of those must show.

mod model;
mod processor;
mod sequence;
mod targets;

use model::Prediction;
use regproof_lir::Machine;
use sequence::Sequence;
use targets::Target;

/// How many sequences each machine runs.
const SEQUENCES: usize = 1000;

/// A file of the built-in machines.
macro_rules! builtin {
    ($name:literal) => {
        include_str!(concat!("../../../../lir/src/machine/builtin/", $name, ".lir"))
    };
}

/// Runs the sequences on the machine that `declaration` describes. Returns how many bytes a
/// sequence changed and the model knew, or else the first that the model has wrong.
fn compare(target: &Target, declaration: &str) -> Result<usize, String> {
    let machine: Machine = declaration.parse().expect("the machine is well formed");
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse().expect("SEED is a number"));
    let sequences = Sequence::draw(&machine, SEQUENCES, seed);
    let predictions: Vec<Prediction> =
        sequences.iter().map(|it| model::predict(target, declaration, it)).collect();
    let outcomes = processor::run(target, &machine, &sequences, &predictions);
    let mut compared = 0;
    for ((sequence, prediction), found) in sequences.iter().zip(&predictions).zip(outcomes) {
        for (at, (&expected, found)) in prediction.after.iter().zip(found).enumerate() {
            let Some(expected) = expected else { continue };
            if expected != found {
                let byte = processor::describe(target, &machine, at);
                let moves = sequence.text(&machine);
                return Err(format!("{byte} is {found:#x}, not {expected:#x}, after\n{moves}"));
            }
            compared += usize::from(expected != prediction.before[at]);
        }
    }
    Ok(compared)
}

/// Requires the processor to agree with `declaration`, and with none of the machines that result
/// from putting the second text of a fault in place of the first.
fn check(target: &Target, declaration: &str, faults: &[(&str, &str)]) {
    let compared = compare(target, declaration).unwrap_or_else(|wrong| panic!("{wrong}"));
    assert!(compared > 10 * SEQUENCES, "only {compared} changed bytes were compared");
    let name = declaration.lines().find(|line| line.starts_with("machine ")).unwrap_or_default();
    println!("{} agrees on {compared} changed bytes", name.trim_end_matches(" {"));
    for &(right, wrong) in faults {
        assert!(declaration.contains(right), "the machine does not say `{right}`");
        let outcome = compare(target, &declaration.replace(right, wrong));
        let difference = outcome.err().unwrap_or_else(|| panic!("{wrong:?} goes unnoticed"));
        let byte = difference.split(", after").next().unwrap_or_default();
        println!("  with {wrong:?}, {byte}");
    }
}

const BIG_ENDIAN: (&str, &str) = ("byte_order little", "byte_order big");

#[test]
#[ignore = "run by ci/processors"]
fn x64() {
    let faults = [BIG_ENDIAN, ("zeroes 4", "keeps 4"), ("widths 4 8", "widths 4 8\nzeroes 4")];
    check(&targets::X64, builtin!("x64"), &faults);
    check(&targets::X64, builtin!("x64_windows"), &[BIG_ENDIAN]);
}

#[test]
#[ignore = "run by ci/processors"]
fn x64_with_parts() {
    let faults = [
        BIG_ENDIAN,
        ("ax = al ah", "ax = ah al"),
        ("keeps 2", "zeroes 2"),
        ("zeroes 4\n    keeps 1 2", "keeps 1 2 4"),
    ];
    check(&targets::X64, include_str!("x86_parts.lir"), &faults);
}

#[test]
#[ignore = "run by ci/processors"]
fn aarch64() {
    let faults = [BIG_ENDIAN, ("zeroes 4 8", "keeps 4 8"), ("q3 = d3", "q3 = d3 d4")];
    check(&targets::AARCH64, builtin!("aarch64"), &faults);
}

#[test]
#[ignore = "run by ci/processors"]
fn arm32() {
    let faults = [BIG_ENDIAN, ("d3 = s6 s7", "d3 = s7 s6"), ("q9 = d18 d19", "q9 = d19 d18")];
    check(&targets::ARM32, builtin!("arm32"), &faults);
}

#[test]
#[ignore = "run by ci/processors"]
fn riscv64() {
    let zeroes = ("widths 4\n  class float", "widths 4\nzeroes 4\n  class float");
    let ignoring = builtin!("riscv64").replace("byte_order", "upper_bits ignored\nbyte_order");
    check(&targets::RISCV64, builtin!("riscv64"), &[BIG_ENDIAN]);
    check(&targets::RISCV64, &ignoring, &[zeroes]);
}

/// `fmv.s` is no move of bytes: it makes a NaN of whatever is not NaN-boxed.
#[test]
#[ignore = "run by ci/processors"]
fn riscv64_has_no_narrow_copy_of_floats_in_one_instruction() {
    let target = Target { step: targets::riscv64_with_fmv_s, ..targets::RISCV64 };
    compare(&target, builtin!("riscv64")).expect_err("the processor has copied an unboxed float");
}

#[test]
#[ignore = "run by ci/processors"]
fn s390x() {
    let faults = [
        ("byte_order big", "byte_order little"),
        ("keeps 1 2 4", "keeps 1 2\nzeroes 4"),
        ("r3 = r3l r3h", "r3 = r3h r3l"),
    ];
    check(&targets::S390X, include_str!("s390x.lir"), &faults);
}
