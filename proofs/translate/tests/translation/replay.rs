//! The Rust kernel and its translation, on the same fuzzed submissions, well formed or not.

use crate::lean::{self, words};
use crate::{damage::Damage, kernel::Kernel, submission::Submission};
use fastrand::Rng;
use regproof_core::{Options, allocate};
use regproof_fuzz::{Case, Features, Original, catch};
use regproof_lir::Function;

/// Lean interprets the kernel, so larger functions would leave time for few.
const MAX_INSTS: usize = 25;

/// How many of the kernel's four calls succeed, and its state after the last that does.
fn outcome(kernel: &mut Kernel, it: &Submission) -> (usize, String) {
    let mut outcome = (0, words(kernel));
    while outcome.0 < 4 {
        let mut call = || match outcome.0 {
            0 => it.input.machine.well_formed(),
            1 => kernel.well_formed(&it.input),
            2 => kernel.lower(&it.input, &it.plan),
            _ => kernel.verify(&it.certificate),
        };
        if !matches!(catch(|| Ok(call())), Ok(Ok(()))) {
            break;
        }
        outcome = (outcome.0 + 1, words(kernel));
    }
    outcome
}

/// A right allocation, a mutant of each sort, and damaged copies of the first.
fn submissions(seed: u64) -> Vec<Submission> {
    let case = Case::from_seed(seed, Features::ALL);
    if case.body.num_insts() > MAX_INSTS {
        return Vec::new();
    }
    let right = allocate(&case.machine, &case.body, &Options::new()).unwrap().allocation;
    let original = Original::new(&case, &right);
    let mut all = Submission::all(&case.machine, &case.body, &right);
    for it in original.risky(seed).into_iter().chain(original.harmless(seed)) {
        all.extend(Submission::all(&it.case.machine, &it.case.body, &it.allocation).pop());
    }
    let mut dice = Rng::with_seed(seed);
    for round in 0..6 {
        let mut damaged = Submission::all(&case.machine, &case.body, &right).remove(0);
        let whole = words(&damaged);
        while words(&damaged) == whole {
            match round {
                0 => damaged.input.machine.damage(&mut dice),
                1..4 => damaged.input.damage(&mut dice),
                _ => damaged.damage(&mut dice),
            }
        }
        all.push(damaged);
    }
    all
}

/// `SUBMISSIONS` and `SEED` give a longer or another run.
#[test]
fn the_kernel_and_its_translation_agree() {
    let setting = |name| std::env::var(name).ok().map(|it| it.parse::<u64>().unwrap());
    let (count, first) =
        (setting("SUBMISSIONS").unwrap_or(600), setting("SEED").unwrap_or(0) << 32);
    // Each run starts from what the one before has left in the kernel.
    let mut kernel = Kernel::default();
    let (mut lines, mut expected, mut by_calls) = (Vec::new(), Vec::new(), [0; 5]);
    for submission in (first..).flat_map(submissions).take(count as usize) {
        lines.push(words(&(&kernel, &submission)));
        let (calls, state) = outcome(&mut kernel, &submission);
        expected.push(format!("{calls} {state}"));
        by_calls[calls] += 1;
    }
    for (number, (found, expected)) in
        lean::run("Test/Replay.lean", &lines).iter().zip(expected).enumerate()
    {
        let same = found.split(' ').zip(expected.split(' ')).take_while(|(a, b)| a == b).count();
        assert!(
            *found == expected,
            "submission {number} differs at word {same}: {}",
            lines[number]
        );
    }
    assert!(by_calls.iter().all(|&it| it > count / 50), "{by_calls:?}");
}
