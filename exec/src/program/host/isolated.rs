//! Calling code that may be wrong, in a child process.

use super::Native;
use crate::native::Child;
use crate::program::{Code, Counts, Datum, Error, Executor, Limits, Outcome, Run};
use std::time::Duration;

/// Fuel ends most runaway code long before this much CPU time.
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// The child's answer: the counts, a byte for the verdict, and text up to a zero byte.
const ANSWER_BYTES: usize = 4096;
const COUNTS_BYTES: usize = 5 * 8;
const AGREES: u8 = 0;
const DIFFERS: u8 = 1;
const REFUSED: u8 = 2;

/// Makes the call on each of `executors`, and compares its outcome with `reference`.
pub fn run_isolated(
    code: Code,
    function: &str,
    arguments: &[Datum],
    limits: &Limits,
    reference: &Outcome,
    executors: &[Executor],
) -> Result<Vec<Run>, Error> {
    // Correct code spends no more than the interpreter, but may collect at other times.
    let spent = reference.counts.fuel.saturating_mul(2);
    let limits =
        &Limits { fuel: spent.saturating_add(2 * u64::from(limits.heap_words)), ..*limits };
    #[cfg(feature = "cranelift")]
    let program = code.program;
    let mut native = Native::new(code)?;
    let each = executors.iter().map(|&executor| match executor {
        Executor::Native => {
            // SAFETY: if an allocation is wrong, only the child suffers.
            in_child(executor, reference, || unsafe { native.call(function, arguments, limits) })
        }
        #[cfg(feature = "cranelift")]
        Executor::Cranelift => {
            let compiled = super::Cranelift::compile(program)?;
            in_child(executor, reference, || compiled.call(function, arguments, limits))
        }
        // SAFETY: as above.
        _ => in_child(executor, reference, || unsafe {
            native.call_through_osr(function, arguments, limits)
        }),
    });
    each.collect()
}

fn in_child(
    executor: Executor,
    reference: &Outcome,
    mut call: impl FnMut() -> Result<Outcome, Error>,
) -> Result<Run, Error> {
    let mut child = Child::spawn(ANSWER_BYTES, |answer| {
        let (Counts { fuel, collections, moved, bailouts, osr_entries }, verdict, text) =
            match call() {
                Ok(outcome) => match outcome.difference(reference) {
                    None => (outcome.counts, AGREES, String::new()),
                    Some(difference) => (outcome.counts, DIFFERS, difference),
                },
                Err(error) => (Counts::default(), REFUSED, error.to_string()),
            };
        let counts = [fuel, collections, moved, bailouts, osr_entries].map(u64::to_le_bytes);
        let bytes = counts.into_iter().flatten().chain([verdict]).chain(text.bytes());
        answer.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
    })?;
    if let Err(stopped) = child.run(TIME_LIMIT)? {
        return Ok(Run {
            executor,
            counts: Counts::default(),
            difference: Some(stopped.to_string()),
        });
    }
    let (counts, rest) = child.memory().split_at(COUNTS_BYTES);
    let [fuel, collections, moved, bailouts, osr_entries] =
        std::array::from_fn(|at| u64::from_le_bytes(counts.as_chunks().0[at]));
    let text = rest[1..].split(|&byte| byte == 0).next().unwrap_or_default();
    let text = String::from_utf8_lossy(text).into_owned();
    if rest[0] == REFUSED {
        return Err(Error::Usage(text));
    }
    let counts = Counts { fuel, collections, moved, bailouts, osr_entries };
    Ok(Run { executor, counts, difference: (rest[0] != AGREES).then_some(text) })
}
