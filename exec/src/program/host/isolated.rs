//! Calling code that may be wrong, in child processes.
//!
//! A fork takes time in proportion to this process's memory, so one for each call would make a file
//! of many functions quadratic. Instead each executor keeps a child, which answers a call with a
//! digest of its outcome. Only if that is not the interpreter's digest is the call made again, in a
//! new child that has inherited the interpreter's outcome and can say what differs.

use super::Native;
use crate::native::Child;
use crate::program::{Code, Counts, Datum, Error, Executor, Limits, Outcome, Program, Run};
use std::collections::{HashMap, hash_map::Entry};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

/// Fuel ends most runaway code long before this much CPU time.
const TIME_LIMIT: Duration = Duration::from_secs(120);
/// The room for the text of a difference or an error.
const TEXT_BYTES: usize = 4096;
const WORD_BYTES: usize = size_of::<u128>();
/// An answer is the digest and the five counts.
const ANSWER_WORDS: usize = 6;
/// A request is the function's position and the fuel, and then the arguments.
const REQUEST_WORDS: usize = 2;
/// In place of a digest, when the call could not be made. No digest has this many bits.
const NO_OUTCOME: u128 = u128::MAX;

/// A compiled program, and the children that run it.
pub struct Isolated<'p> {
    compiled: Compiled<'p>,
    /// The size of a child's shared memory, which holds a request or an answer.
    shared_bytes: usize,
    /// A child is kept only while all its calls agree, since wrong code may have damaged it.
    children: HashMap<Executor, Child>,
}

struct Compiled<'p> {
    program: &'p Program,
    limits: Limits,
    native: Native<'p>,
    #[cfg(feature = "cranelift")]
    cranelift: Option<super::Cranelift<'p>>,
}

impl<'p> Isolated<'p> {
    /// Loads `code`, and compiles whatever else `executors` need.
    pub fn new(code: Code<'p>, limits: &Limits, executors: &[Executor]) -> Result<Self, Error> {
        let program = code.program;
        let compiled = Compiled {
            program,
            limits: *limits,
            native: Native::new(code)?,
            #[cfg(feature = "cranelift")]
            cranelift: (executors.contains(&Executor::Cranelift))
                .then(|| super::Cranelift::compile(program))
                .transpose()?,
        };
        let arguments = program.routines.iter().map(|it| it.parameters(0).len()).max().unwrap_or(0);
        let shared_bytes = ANSWER_WORDS.max(REQUEST_WORDS + arguments) * WORD_BYTES;
        Ok(Self { compiled, shared_bytes, children: HashMap::with_capacity(executors.len()) })
    }

    /// Makes the call on `executor`, and compares its outcome with `reference`.
    pub fn run(
        &mut self,
        executor: Executor,
        function: &str,
        arguments: &[Datum],
        reference: &Outcome,
    ) -> Result<Run, Error> {
        let Self { compiled, shared_bytes, children } = self;
        let (position, bits) = compiled.program.prepare(function, arguments)?;
        // Correct code spends no more than the interpreter, but may collect at other times.
        let collecting = u64::from(compiled.limits.heap_words);
        let fuel = reference.counts.fuel.saturating_add(collecting).saturating_mul(2);
        let mut child = match children.entry(executor) {
            Entry::Occupied(kept) => kept.remove(),
            Entry::Vacant(_) => Child::spawn(*shared_bytes, |it| compiled.serve(executor, it))?,
        };
        store(child.memory(), [position as u128, fuel.into()].into_iter().chain(bits));
        if let Err(stopped) = child.run(TIME_LIMIT)? {
            let difference = Some(stopped.to_string());
            return Ok(Run { executor, counts: Counts::default(), difference });
        }
        let memory = child.memory();
        let [spent, collections, moved, bailouts, osr_entries] =
            std::array::from_fn(|at| word(memory, 1 + at) as u64);
        let counts = Counts { fuel: spent, collections, moved, bailouts, osr_entries };
        if word(memory, 0) == digest(reference) {
            children.insert(executor, child);
            return Ok(Run { executor, counts, difference: None });
        }
        let difference = explain(reference, || compiled.call(executor, function, arguments, fuel))?;
        Ok(Run { executor, counts, difference: Some(difference) })
    }
}

impl Compiled<'_> {
    /// In a child: replaces the request in `memory` with its answer.
    fn serve(&mut self, executor: Executor, memory: &mut [u8]) {
        let routine = &self.program.routines[word(memory, 0) as usize];
        let parameters = (REQUEST_WORDS..).zip(routine.parameters(0));
        let arguments = parameters.map(|(at, term)| Datum::from_bits(term.kind, word(memory, at)));
        let (arguments, fuel) = (Vec::from_iter(arguments), word(memory, 1) as u64);
        match self.call(executor, &routine.name, &arguments, fuel) {
            Ok(outcome) => {
                let Counts { fuel, collections, moved, bailouts, osr_entries } = outcome.counts;
                let counts = [fuel, collections, moved, bailouts, osr_entries].map(u128::from);
                store(memory, [digest(&outcome)].into_iter().chain(counts));
            }
            Err(_) => store(memory, [NO_OUTCOME]),
        }
    }

    /// Only a child may call this.
    fn call(
        &mut self,
        executor: Executor,
        function: &str,
        arguments: &[Datum],
        fuel: u64,
    ) -> Result<Outcome, Error> {
        let limits = &Limits { fuel, ..self.limits };
        match executor {
            // SAFETY: if an allocation is wrong, only the child suffers.
            Executor::Native => unsafe { self.native.call(function, arguments, limits) },
            // SAFETY: as above.
            Executor::Osr => unsafe { self.native.call_through_osr(function, arguments, limits) },
            Executor::Cranelift => {
                #[cfg(feature = "cranelift")]
                if let Some(cranelift) = &self.cranelift {
                    return cranelift.call(function, arguments, limits);
                }
                unreachable!("the program was not compiled for Cranelift")
            }
        }
    }
}

/// Repeats, in a new child, a call whose outcome was not `reference`. Returns what differs.
fn explain(
    reference: &Outcome,
    mut call: impl FnMut() -> Result<Outcome, Error>,
) -> Result<String, Error> {
    const UNREPEATABLE: &str = "the outcome differed, though not when the call was repeated";
    let mut child = Child::spawn(TEXT_BYTES, |memory| {
        let difference = call().map(|outcome| outcome.difference(reference));
        let (is_refused, text) = match difference {
            Ok(difference) => (false, difference.unwrap_or(UNREPEATABLE.into())),
            Err(error) => (true, error.to_string()),
        };
        let bytes = [is_refused.into()].into_iter().chain(text.bytes());
        memory.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
    })?;
    if let Err(stopped) = child.run(TIME_LIMIT)? {
        return Ok(stopped.to_string());
    }
    let memory = child.memory();
    let text = memory[1..].split(|&byte| byte == 0).next().unwrap_or_default();
    let text = String::from_utf8_lossy(text).into_owned();
    if memory[0] == 0 { Ok(text) } else { Err(Error::Usage(text)) }
}

/// A hash of all that [`Outcome::difference`] compares. `Debug` tells any two floats apart, except
/// that all NaNs look alike, which is just how a `Datum` compares.
fn digest(Outcome { result, printed, memory, objects, counts: _ }: &Outcome) -> u128 {
    let mut hasher = DefaultHasher::new();
    (format!("{result:?}{printed:?}{objects:?}"), memory).hash(&mut hasher);
    hasher.finish().into()
}

fn word(memory: &[u8], index: usize) -> u128 {
    u128::from_le_bytes(memory.as_chunks().0[index])
}

fn store(memory: &mut [u8], words: impl IntoIterator<Item = u128>) {
    for (to, word) in memory.as_chunks_mut().0.iter_mut().zip(words) {
        *to = word.to_le_bytes();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use regproof_lir::text;

    #[test]
    fn a_child_serves_one_call_after_another_until_one_differs() {
        let function = |name, result| {
            format!(
                "function {name} for x64 frame 0 {{\nb0:\nv0:i64@rdi = entry\n\
                 move {result} -> rax\nreturn v0@rax\n}}\n"
            )
        };
        let source = function("right", "rdi") + &function("wrong", "rsi");
        let units = text::parse(&source).unwrap().functions;
        let program = Program::new(&units[0].machine, units.iter().map(|it| &it.body)).unwrap();
        let allocations = Vec::from_iter(units.iter().flat_map(|it| &it.allocation));
        let (code, limits) = (Code::emit(&program, &allocations).unwrap(), Limits::default());
        let mut isolated = Isolated::new(code, &limits, &[Executor::Native]).unwrap();
        // What differs, and the children that are kept, with their process numbers.
        let mut call = |name, argument| {
            let arguments = [Datum::I64(argument)];
            let reference = program.interpret(name, &arguments, &limits).unwrap();
            let run = isolated.run(Executor::Native, name, &arguments, &reference).unwrap();
            (run.difference, format!("{:?}", isolated.children))
        };
        let (difference, first) = call("right", 1);
        assert_eq!((difference, call("right", -2)), (None, (None, first.clone())));
        let (difference, kept) = call("wrong", 3);
        assert!(difference.is_some_and(|it| it.ends_with(", not 3")) && kept == "{}");
        let (difference, second) = call("right", 4);
        assert!(difference.is_none() && second != first);
    }

    #[test]
    fn digests_are_equal_exactly_when_outcomes_do_not_differ() {
        let plain = Outcome {
            result: Ok(None),
            printed: Vec::new(),
            memory: vec![0; 2],
            objects: vec![vec![Datum::Null]],
            counts: Counts::default(),
        };
        let float = |x| Outcome { result: Ok(Some(Datum::F64(x))), ..plain.clone() };
        let outcomes = [
            float(0.0),
            float(-0.0),
            float(f64::from_bits(1)),
            float(f64::NAN),
            float(-f64::NAN),
            Outcome { printed: vec![Datum::I32(1)], ..plain.clone() },
            Outcome { printed: vec![Datum::I64(1)], ..plain.clone() },
            Outcome { memory: vec![0, 1], ..plain.clone() },
            Outcome { objects: vec![vec![Datum::Boxed(0)]], ..plain.clone() },
            Outcome { counts: Counts { fuel: 1, ..plain.counts }, ..plain.clone() },
            plain.clone(),
        ];
        for (a, b) in outcomes.iter().flat_map(|a| outcomes.iter().map(move |b| (a, b))) {
            assert_eq!(digest(a) == digest(b), a.difference(b).is_none(), "{a:?} {b:?}");
        }
    }
}
