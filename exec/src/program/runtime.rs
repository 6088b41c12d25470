//! The state of one run, and the services that every executor asks of it.

use super::heap::Heap;
use super::link::{Node, Program, Routine};
use super::{Counts, Datum, Error, Limits, MAX_FIELDS, MEMORY_BYTES, Outcome, Stop, Trap};
use regproof_lir::isa::Kind;
use std::cell::Cell;

const MAX_PRINTED: usize = 1 << 20;
const MAX_HEAP_WORDS: u32 = 1 << 28;

/// One call in the interpreter. A traced value that is not yet defined is null, and one that is
/// dead is still traced, so the interpreter needs no liveness.
#[derive(Clone, Copy)]
pub(super) struct Frame<'p> {
    pub routine: &'p Routine,
    /// Where its values start.
    pub base: usize,
    pub function: usize,
    pub block: &'p Node,
    /// The instruction that is running.
    pub at: usize,
    /// How often it has reached a loop header that has an OSR entry.
    pub heat: u32,
}

/// A traced word outside the interpreter's frames. One word may be listed twice.
pub(super) type Root<'a> = (Kind, &'a Cell<u64>);

/// Lists the roots of the frames that called the runtime, if the collector needs them.
pub(super) type FindRoots<'a, 'r> = &'a dyn Fn() -> Result<Vec<Root<'r>>, Stop>;

/// Native code that the interpreter can enter.
pub(super) trait Tier {
    /// Runs a function from its block `entry` to the end. Its activation is not yet counted.
    fn enter(
        &self,
        runtime: &mut Runtime,
        function: usize,
        entry: usize,
        arguments: &[u128],
    ) -> Result<u128, Stop>;
}

pub(super) struct Runtime<'p> {
    pub program: &'p Program,
    pub tier: Option<&'p dyn Tier>,
    pub limits: Limits,
    pub fuel: u64,
    /// How many more activations there may be.
    pub depth: u64,
    pub memory: Vec<u8>,
    pub heap: Heap,
    pub counts: Counts,
    /// The interpreter's activations, and their values.
    pub frames: Vec<Frame<'p>>,
    pub values: Vec<u128>,
    /// Copies of the roots of compiled frames that wait for the runtime.
    suspended: Vec<(Kind, u64)>,
    stress_left: u64,
    printed: Vec<Datum>,
}

impl<'p> Runtime<'p> {
    /// Calls the function called `name` through `executor`, on a new runtime.
    pub fn run(
        program: &'p Program,
        name: &str,
        arguments: &[Datum],
        limits: &Limits,
        executor: impl FnOnce(&mut Self, usize, &[u128]) -> Result<u128, Stop>,
    ) -> Result<Outcome, Error> {
        let (function, arguments) = program.prepare(name, arguments)?;
        if limits.heap_words > MAX_HEAP_WORDS {
            return Err(Error::Usage(format!("the heap has at most {MAX_HEAP_WORDS} words")));
        }
        let mut runtime = Self {
            program,
            tier: None,
            limits: *limits,
            fuel: limits.fuel,
            depth: limits.depth.into(),
            memory: vec![0; MEMORY_BYTES],
            heap: Heap::new(limits.heap_words as usize),
            counts: Counts::default(),
            frames: Vec::new(),
            values: Vec::new(),
            suspended: Vec::new(),
            stress_left: limits.stress_words,
            printed: Vec::new(),
        };
        let result = executor(&mut runtime, function, &arguments);
        Ok(runtime.finish(program.routines[function].result.map(|(kind, _)| kind), result))
    }

    fn finish(self, kind: Option<Kind>, result: Result<u128, Stop>) -> Outcome {
        let mut objects = Vec::new();
        let result = result.and_then(|bits| match kind {
            Some(kind) if kind.is_traced() => {
                let datum;
                (datum, objects) = self.heap.describe(kind, bits as u64)?;
                Ok(Some(datum))
            }
            _ => Ok(kind.map(|kind| Datum::from_bits(kind, bits))),
        });
        let counts = Counts { fuel: self.limits.fuel.saturating_sub(self.fuel), ..self.counts };
        Outcome { result, printed: self.printed, memory: self.memory, objects, counts }
    }

    #[inline]
    pub fn spend(&mut self, fuel: u64) -> Result<(), Stop> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(Stop::OutOfFuel)?;
        Ok(())
    }

    pub fn print(&mut self, kind: Kind, bits: u128) -> Result<(), Stop> {
        if self.printed.len() == MAX_PRINTED {
            return Err(Stop::OutOfSpace("the output"));
        }
        self.printed.push(Datum::from_bits(kind, bits));
        Ok(())
    }

    pub fn new_object(&mut self, fields: u64, roots: FindRoots) -> Result<u64, Stop> {
        if fields > MAX_FIELDS {
            return Err(Trap::BadLength.into());
        }
        self.safepoint(fields as usize + 1, roots)?;
        Ok(self.heap.allocate(fields as usize))
    }

    /// Copies the object in `temp`, which is read again after the collector has run.
    pub fn clone_object(&mut self, temp: &Cell<u64>, roots: FindRoots) -> Result<u64, Stop> {
        let fields = self.heap.length(temp.get())?;
        self.safepoint(fields as usize + 1, roots)?;
        self.heap.duplicate(temp.get())
    }

    /// Lets the collector run, and leaves room for `words` more.
    pub fn safepoint(&mut self, words: usize, roots: FindRoots) -> Result<(), Stop> {
        self.spend(words as u64)?;
        let full = !self.heap.has_room(words);
        if full || self.stress_left > 0 {
            let work = self.suspend(&roots()?, Self::collect)?;
            self.stress_left = self.stress_left.saturating_sub(work);
            self.spend(if full { work } else { 0 })?;
        }
        if self.heap.has_room(words) { Ok(()) } else { Err(Stop::OutOfSpace("the heap")) }
    }

    /// Does `work` while compiled frames with these roots wait, and then updates the roots.
    pub fn suspend<T>(
        &mut self,
        roots: &[Root],
        work: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let start = self.suspended.len();
        self.suspended.extend(roots.iter().map(|&(kind, word)| (kind, word.get())));
        let result = work(self);
        for ((_, word), (_, bits)) in roots.iter().zip(self.suspended.drain(start..)) {
            word.set(bits);
        }
        result
    }

    /// Moves every live object. Returns how many words, roots and frames that took.
    fn collect(&mut self) -> Result<u64, Stop> {
        let Self { heap, frames, values, suspended, .. } = self;
        let mut roots =
            suspended.len() + (self.limits.depth as usize).saturating_sub(self.depth as usize);
        heap.collect(|collection| {
            for (kind, bits) in suspended {
                *bits = collection.forward(*kind, *bits)?;
            }
            for frame in frames {
                roots += frame.routine.traced.len();
                for &(value, kind) in &frame.routine.traced {
                    let bits = &mut values[frame.base + value.index()];
                    *bits = collection.forward(kind, *bits as u64)?.into();
                }
            }
            Ok(())
        })?;
        self.counts.collections += 1;
        self.counts.moved += self.heap.objects() as u64;
        Ok((roots + self.heap.used()) as u64)
    }
}
