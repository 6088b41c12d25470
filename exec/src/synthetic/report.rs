//! What a comparison found.

use super::Executor;
use crate::Stopped;
use regproof_lir::{Block, Inst, InvalidFunction, Location, Machine, Names, Place, Value};
use std::{fmt, io};

/// A message shows this many blocks from the end of a path.
const SHOWN_BLOCKS: usize = 12;

/// The outcome of a comparison. The counts stop at the first difference.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// What ran the allocated function.
    pub executor: Executor,
    /// Why the code was not native, unless the options asked for the interpreter.
    pub interpreted_because: Option<String>,
    /// How many instructions ran, without moves.
    pub steps: u64,
    /// How many edges can be reached from an entry.
    pub edges: usize,
    /// How many of those were taken: all, unless there is a failure.
    pub edges_covered: usize,
    /// What shows that the allocation is wrong, if anything does.
    pub failure: Option<Failure>,
}

impl Report {
    /// Whether the allocated function agreed with the unallocated one.
    pub fn ok(&self) -> bool {
        self.failure.is_none()
    }
}

/// How an allocated function failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It read other bits than the unallocated function.
    Difference(Difference),
    /// It could not be run.
    Malformed(Malformed),
    /// Its native code crashed or hung.
    Stopped(Stopped),
}

/// The first read that found the wrong bits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The instruction that was running.
    pub inst: Inst,
    /// What read: an operand, a root, a label range, a remake, or the instruction that left the
    /// function. Or else what wrote to a slot of the caller's.
    pub place: Place,
    /// The value that was wanted; `None` for a temp or for what is the caller's.
    pub value: Option<Value>,
    pub(super) is_callers: bool,
    /// Where it was read.
    pub location: Location,
    /// The bytes that the unallocated function has, lowest first. Undefined ones are as found.
    pub expected: Vec<u8>,
    /// The bytes that were there.
    pub found: Vec<u8>,
    pub(super) holds: Found,
    /// The blocks from an entry to the read.
    pub path: Vec<Block>,
    /// The last instruction on the path to return a second time.
    pub(super) second_return: Option<Inst>,
    /// Whether the machine declares no byte order, and the read is right in the other one.
    pub(super) assumes_big_endian: bool,
}

/// What a location held in place of the wanted value, judging by its first four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Found {
    /// Another value.
    Value(Value),
    /// What an instruction left in a temp.
    Temp,
    /// What a destroyed location is filled with.
    Destroyed,
    /// The value's first bytes, and then others.
    Truncated,
    /// The value, without its extension.
    Unextended,
    /// The value as it was before a collection.
    Unmoved,
    /// The value from an earlier run of its definition.
    Outdated,
    /// Nothing that can be named.
    Unknown,
}

/// A part of an allocation that no machine could carry out. [`Failure::display`] says why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Malformed {
    /// The part.
    pub place: Place,
    /// What is wrong with it, in words that do not depend on the function.
    pub cause: &'static str,
}

impl Failure {
    /// What to point at in the function's text.
    pub fn place(&self) -> Place {
        match self {
            Self::Difference(Difference { place, .. })
            | Self::Malformed(Malformed { place, .. }) => *place,
            Self::Stopped(_) => Place::Function,
        }
    }

    /// The failure in one line of words.
    pub fn display<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| match self {
            Self::Difference(difference) => difference.write(f, machine, names),
            Self::Malformed(Malformed { place, cause }) => {
                write!(f, "cannot run {}: {cause}", place.describe(names))
            }
            Self::Stopped(stopped) => write!(f, "{stopped}"),
        })
    }
}

impl Difference {
    fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        machine: &Machine,
        names: &(impl Names + ?Sized),
    ) -> fmt::Result {
        let (place, location) =
            (self.place.describe(names), names.location_name(machine, self.location));
        let wanted = self.value.map_or("a temp".into(), |value| names.value_name(value));
        match self.place {
            _ if self.is_callers && self.location.is_memory() => {
                write!(f, "{place} writes {location}, which is the caller's")?;
            }
            _ if self.is_callers => {
                write!(f, "{place} leaves the function without restoring {location}")?
            }
            Place::LabelRange(_) => {
                write!(
                    f,
                    "{place} reads {wanted} from {location} at {}",
                    names.inst_name(self.inst)
                )?;
            }
            _ => write!(f, "{place} reads {wanted} from {location}")?,
        }
        write!(f, ": expected {}, found {}", hex(&self.expected), hex(&self.found))?;
        match self.holds {
            Found::Value(value) => write!(f, " ({})", names.value_name(value))?,
            Found::Temp => f.write_str(" (left by a temp)")?,
            Found::Destroyed => {
                f.write_str(" (destroyed by an instruction or an overlapping write)")?
            }
            Found::Truncated => f.write_str(" (only its first bytes)")?,
            Found::Unextended => f.write_str(" (the bits above it are not its extension)")?,
            Found::Unmoved => f.write_str(" (stale: the collector has moved it)")?,
            Found::Outdated => f.write_str(" (from an earlier run of its definition)")?,
            Found::Unknown => {}
        }
        if self.assumes_big_endian {
            f.write_str(", if the machine is big-endian")?;
        }
        if let Some(inst) = self.second_return {
            write!(f, ", after {} returns a second time", names.inst_name(inst))?;
        }
        let (hidden, shown) = self.path.split_at(self.path.len().saturating_sub(SHOWN_BLOCKS));
        f.write_str(if hidden.is_empty() { ", on the path" } else { ", on the path ..." })?;
        shown.iter().try_for_each(|&block| write!(f, " {}", names.block_name(block)))
    }
}

/// Little-endian bytes as one number.
fn hex(bytes: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        f.write_str("0x")?;
        bytes.iter().rev().try_for_each(|byte| write!(f, "{byte:02x}"))
    })
}

/// Why there is no report. None of these says anything about the allocation.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The function is not valid.
    Invalid(InvalidFunction),
    /// Native code cannot be run, for this reason.
    NotNative(String),
    /// The function is beyond this limit.
    TooLarge(String),
    /// The operating system refused a process or memory.
    Os(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(invalid) => write!(f, "{invalid}"),
            Self::NotNative(why) => write!(f, "cannot run natively: {why}"),
            Self::TooLarge(limit) => write!(f, "the function is too large to run: {limit}"),
            Self::Os(error) => write!(f, "cannot run native code: {error}"),
        }
    }
}

impl std::error::Error for Error {}
