//! Plants faults in LLVM's output. Each must be rejected, or else make no difference in a simulation.

mod directed;
mod faults;
mod simulation;

use crate::judge::judge;
use crate::{Compiler, Recorded, Verdict, generate};
use fastrand::Rng;
use faults::Kind;
use regproof_checker::Checker;
use std::collections::BTreeMap;
use std::ffi::OsString;

const TRIPLES: [&str; 4] =
    ["x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu", "mips64el-linux-gnuabi64"];

fn compile(program: &str, arguments: &[&str]) -> Vec<Recorded> {
    let arguments =
        Vec::from_iter(arguments.iter().chain(&["-o", "/dev/null"]).map(OsString::from));
    let mut observed = Compiler::new(program.as_ref(), &[]).unwrap().observe(&arguments).unwrap();
    assert!(observed.command.status().unwrap().success(), "{program} {arguments:?}");
    observed.finish().unwrap().functions
}

fn generated(seeds: u64) -> Vec<Recorded> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut functions = Vec::new();
    for seed in 0..seeds {
        std::fs::write(&file, generate(TRIPLES[seed as usize % 4], seed).unwrap()).unwrap();
        let level = if seed % 5 == 4 { "-O0" } else { "-O2" };
        functions.extend(compile("llc-22", &[level, file.path().to_str().unwrap()]));
    }
    functions
}

#[derive(Debug, Default)]
struct Tally {
    rejected: usize,
    /// Those of the rejected that the simulation shows too. The others may break only a constraint.
    confirmed: usize,
    harmless: usize,
}

fn plant(functions: &[Recorded], count: usize) {
    let (mut rng, checker) = (Rng::with_seed(1), &mut Checker::new());
    let single = functions.iter().filter(|it| it.rounds().count() == 1);
    let mut rounds: Vec<_> = single.map(|it| (it, it.rounds().next().unwrap().unwrap())).collect();
    rounds.retain(|(_, (target, round))| {
        matches!(judge(target, round, "", checker, None), Verdict::Accepted)
    });
    let (mut tallies, mut missed) = (BTreeMap::<Kind, Tally>::new(), Vec::new());
    for kind in Kind::ALL.into_iter().cycle().take(count) {
        let attempt = |_| {
            let (function, (target, round)) = &rounds[rng.usize(..rounds.len())];
            Some((function, target, round, faults::plant(target, round, kind, &mut rng)?))
        };
        let (function, target, round, (mutant, block)) =
            (0..100_000).find_map(attempt).expect("some function has room for each kind of fault");
        let (difference, tally) = (
            simulation::difference(target, round, &mutant, block),
            tallies.entry(kind).or_default(),
        );
        match (judge(target, &mutant, "", checker, None), difference) {
            (Verdict::Wrong(_), difference) => {
                tally.rejected += 1;
                tally.confirmed += usize::from(difference.is_some());
            }
            (Verdict::Accepted, None) => tally.harmless += 1,
            (Verdict::Accepted, Some(difference)) => {
                missed.push(format!("{kind:?} in {} is accepted, but {difference}", function.name))
            }
            (Verdict::Unchecked(cause), _) => {
                missed.push(format!("{kind:?} in {} has no verdict: {cause}", function.name))
            }
        }
    }
    tallies.iter().for_each(|(kind, tally)| println!("{kind:?}: {tally:?}"));
    assert!(missed.is_empty(), "{}", missed.join("\n"));
    for (kind, tally) in tallies {
        assert!(
            3 * tally.confirmed > 2 * tally.rejected && tally.rejected > tally.harmless,
            "{kind:?}: {tally:?}"
        );
    }
}

mod with_llvm {
    #[test]
    #[ignore = "needs LLVM 22: ci/llvm"]
    fn planted_faults_are_rejected_or_harmless() {
        super::plant(&super::generated(20), 280);
    }
}

#[test]
#[ignore = "needs LLVM 22 and C files: ci/llvm planted"]
fn nightly_with_llvm() {
    let files = std::env::var("REGPROOF_PLANT_IN").expect("ci/llvm names the files");
    let compile =
        |(file, triple)| compile("clang-22", &["-O2", "-c", &format!("--target={triple}"), file]);
    let real: Vec<Recorded> =
        files.split(':').zip(TRIPLES.into_iter().cycle()).flat_map(compile).collect();
    plant(&real, 2100);
    plant(&generated(200), 2100);
}
