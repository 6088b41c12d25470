//! Compares a function with its allocation symbolically, with Z3.
//!
//! [`prove`] asks whether any read can miss its value, on the paths within a bound. It shares no
//! logic with the checker: it runs forward, on bits, and knows what executable opcodes compute.
//! [`find_witness`] turns a wrong read into arguments for which native code goes wrong.
//!
//! ```
//! use regproof_z3::{Options, Verdict, prove};
//! let source = "
//! function f for x64 frame 0 {
//! b0:
//!   v0:i64@rdi, v1:i64@rsi = entry
//!   move rsi -> rax
//!   return v0@rax
//! }";
//! let unit = &regproof_lir::text::parse(source)?.functions[0];
//! let allocation = unit.allocation.as_ref().unwrap();
//! let report = prove(&unit.machine, &unit.body, allocation, &Options::default())?;
//! assert!(matches!(report.verdict, Verdict::Differs(wrong) if wrong.found != wrong.expected));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate's tests are the proofs of the move resolver and of the x86-64 emitter. It is a
//! part of the `regproof` command, and its Rust interface may change in any release.

mod bits;
mod float;
mod meaning;
mod scope;
mod solve;
mod storage;
mod subject;
#[cfg(test)]
mod tests;
mod walk;
mod witness;
mod world;

pub use witness::{Witness, find_witness};

use regproof_lir::{Allocation, Block, Body, InvalidFunction, Location, Machine, Place, Value};
use std::time::{Duration, Instant};
use std::{collections::HashMap, fmt};
use subject::Subject;
use walk::{Budget, Mode, Walk};

/// How far a comparison goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How often a path may go back to the head of a loop, over all loops together.
    pub unroll: u32,
    /// How long one function may take.
    pub time_limit: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { unroll: 4, time_limit: Duration::from_secs(60) }
    }
}

impl Options {
    fn deadline(&self) -> Instant {
        // Z3 counts milliseconds in 32 bits.
        Instant::now() + self.time_limit.min(Duration::from_millis(u32::MAX.into()))
    }
}

/// An operand, safepoint entry or label range that expects a value in a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Read {
    /// Which one.
    pub place: Place,
    /// The value.
    pub value: Value,
    /// Where the machine looks for it.
    pub location: Location,
}

/// A run in which a read finds other bits than its value's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WrongRead {
    /// The first such read.
    pub read: Read,
    /// The blocks that lead to it, from an entry.
    pub path: Vec<Block>,
    /// The value's bits, up to 16 bytes of them.
    pub expected: u128,
    /// The location's.
    pub found: u128,
}

/// Why there is no verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unknown {
    /// [`Options::time_limit`] ran out.
    OutOfTime,
    /// The unrolled function is too large to hand to Z3.
    TooLarge,
    /// Z3 gave up, for this reason.
    Solver(String),
    /// The verdict depends on this, which has no symbolic meaning.
    Unmodelled(&'static str),
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfTime => f.write_str("the time limit ran out"),
            Self::TooLarge => f.write_str("the unrolled function is too large"),
            Self::Solver(reason) => write!(f, "Z3 gave up: {reason}"),
            Self::Unmodelled(what) => write!(f, "`prove` has no model of {what}"),
        }
    }
}

/// What a comparison concludes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Within the bound, every read finds its value.
    Agrees,
    /// One does not.
    Differs(WrongRead),
    /// Neither is known.
    Unknown(Unknown),
}

/// What [`prove`] found. The counts are of the unrolled function, and 0 if unrolling was given up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The conclusion.
    pub verdict: Verdict,
    /// Whether the bound left out no path.
    pub complete: bool,
    /// How many reads there are.
    pub reads: u64,
    /// How many of those were put to the solver. The others find the very term of their value.
    pub solved: u64,
}

/// Compares `body` with `allocation`, from every entry and for all inputs, memory and objects.
///
/// Opaque instructions and calls give any outputs, and opaque terminators take any edge. This
/// judges what reads find, and nothing else: policies, alignment and the legality of moves are for
/// the checker. Where the verdict would rest on a part of the model that Z3 is not given, it is
/// [`Unknown::Unmodelled`].
pub fn prove(
    machine: &Machine,
    body: &Body,
    allocation: &Allocation,
    options: &Options,
) -> Result<Report, InvalidFunction> {
    regproof_lir::validate(machine, body)?;
    let report =
        solve::in_new_context(|| compare(&Subject::new(machine, body, allocation), options));
    Ok(report.flatten().unwrap_or_else(|why| Report {
        verdict: Verdict::Unknown(why),
        complete: false,
        reads: 0,
        solved: 0,
    }))
}

fn compare(subject: &Subject, options: &Options) -> Result<Report, Unknown> {
    let Subject { machine, body, allocation, .. } = *subject;
    if let Some(what) = scope::obstacle(body) {
        return Err(Unknown::Unmodelled(what));
    }
    let mut budget = Budget::new(options.unroll, options.deadline());
    let trace = Walk::new(subject, &HashMap::new(), Mode::General, &[], &mut budget).run()?;
    let model = match trace.doubts.is_empty() {
        true => Ok(None),
        false => solve::satisfy(&trace.some_read_is_wrong(), budget.deadline),
    };
    let verdict = match model {
        Ok(None) => Verdict::Agrees,
        Ok(Some(model)) => trace.wrong_read(&model).map_or_else(
            || Verdict::Unknown(Unknown::Solver("its model has no wrong read".into())),
            Verdict::Differs,
        ),
        Err(why) => Verdict::Unknown(why),
    };
    let unmodelled = match verdict {
        Verdict::Agrees => scope::doubt(machine, body, allocation),
        Verdict::Differs(_) => scope::excuse(machine, body, allocation),
        Verdict::Unknown(_) => None,
    };
    let verdict = unmodelled.map_or(verdict, |what| Verdict::Unknown(Unknown::Unmodelled(what)));
    let solved = trace.doubts.len() as u64;
    Ok(Report { verdict, complete: !trace.cut, reads: trace.reads, solved })
}
