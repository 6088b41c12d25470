//! Counts the heap memory of one subject on the LIR file on standard input.
//!
//! It is a program of its own because counting slows every `malloc`, and would count against
//! whichever side calls that more often.

use allocation_counter::{AllocationInfo, measure};
use regproof_bench::{Case, Contexts, Fallible, Subject, with_common_cases};
use regproof_lir::text;

const USAGE: &str = "usage: regproof-heap peak|calls SUBJECT < FILE";

fn counted<T>(work: impl FnOnce() -> Fallible<T>) -> Fallible<(T, AllocationInfo)> {
    let mut result = None;
    let counts = measure(|| result = Some(work()));
    Ok((result.ok_or("nothing was measured")??, counts))
}

/// `peak` prints the most bytes that a new context holds. `calls` prints how often, for each
/// function, a context that has seen them all allocates.
fn main() -> Fallible<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [what, subject] = &arguments[..] else { return Err(USAGE.into()) };
    let subject = Subject::from_name(subject).ok_or(USAGE)?;
    let source = std::io::read_to_string(std::io::stdin())?;
    let module = text::parse(&source)?;
    let count = |cases: &[Case<'_>]| {
        let (mut contexts, first) = counted(|| {
            let mut contexts = Contexts::default();
            contexts.run(subject, cases).map(|()| contexts)
        })?;
        match what.as_str() {
            "peak" => println!("{}", first.bytes_max),
            "calls" => {
                let ((), second) = counted(|| contexts.run(subject, cases))?;
                println!("{}", second.count_total as f64 / cases.len() as f64);
            }
            _ => return Err(USAGE.into()),
        }
        Ok(())
    };
    if subject.needs_regalloc2() {
        with_common_cases(&module.functions, count)
    } else {
        count(&module.functions.iter().map(Case::ours).collect::<Vec<_>>())
    }
}
