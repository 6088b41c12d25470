//! The limits of a run, and all that can be seen of it afterwards.

use super::Datum;
use std::fmt;

/// How many bytes of memory `load` and `store` can reach.
pub const MEMORY_BYTES: usize = 1 << 16;
/// The most fields that an object can have.
pub const MAX_FIELDS: u64 = 1 << 16;

/// What a run may use, and how hard it is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The interpreter spends one on each instruction, compiled code one on each call and each
    /// turn of a loop, and both one on each word that is allocated or has to be collected.
    pub fuel: u64,
    /// How many calls and bailouts may be under way, the outermost call included.
    pub depth: u32,
    /// How many 8-byte words of objects may be alive. Each object has a header of one word.
    pub heap_words: u32,
    /// Every safepoint collects until the collector has visited this many words and roots. After
    /// that, only those do that find the heap full.
    pub stress_words: u64,
    /// The interpreter enters native code once a call has reached OSR loop headers this often.
    pub osr_after: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 100_000_000,
            depth: 10_000,
            heap_words: 1 << 20,
            stress_words: 1 << 25,
            osr_after: 10,
        }
    }
}

/// An end that the program itself brings about. Every executor gives the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trap {
    /// A `trap` instruction ran.
    Explicit,
    /// A divisor was zero.
    DivideByZero,
    /// The least integer was divided by -1.
    Overflow,
    /// An address or a field's index was out of bounds.
    OutOfBounds,
    /// An object was null.
    Null,
    /// `new` was asked for more than 65,536 fields.
    BadLength,
    /// A guard that names no function failed.
    Guard,
    /// Calls went deeper than [`Limits::depth`].
    StackOverflow,
}

/// Why a run gave no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stop {
    /// The program trapped.
    Trap(Trap),
    /// [`Limits::fuel`] ran out.
    OutOfFuel,
    /// There was no more room in the heap, the output or the interpreter's stack.
    OutOfSpace(&'static str),
    /// The runtime met a state that only a wrong allocation or wrong code can produce.
    Corrupt(&'static str),
}

impl From<Trap> for Stop {
    fn from(trap: Trap) -> Self {
        Self::Trap(trap)
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Explicit => "explicit",
            Self::DivideByZero => "division by zero",
            Self::Overflow => "division overflow",
            Self::OutOfBounds => "out of bounds",
            Self::Null => "null object",
            Self::BadLength => "bad length",
            Self::Guard => "failed guard",
            Self::StackOverflow => "stack overflow",
        })
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trap(trap) => write!(f, "trap: {trap}"),
            Self::OutOfFuel => f.write_str("out of fuel"),
            Self::OutOfSpace(place) => write!(f, "out of space in {place}"),
            Self::Corrupt(what) => write!(f, "corrupt state: {what}"),
        }
    }
}

/// How often the runtime did its work. Executors need not agree on these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Fuel spent.
    pub fuel: u64,
    /// Collections.
    pub collections: u64,
    /// Objects moved by them.
    pub moved: u64,
    /// Guards that failed and went on in another function.
    pub bailouts: u64,
    /// Entries from the interpreter into native code.
    pub osr_entries: u64,
}

/// All that can be seen of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// What the function returned, or why it did not.
    pub result: Result<Option<Datum>, Stop>,
    /// What `print` was given.
    pub printed: Vec<Datum>,
    /// The memory at the end: 64 KiB.
    pub memory: Vec<u8>,
    /// The fields of the objects that the result reaches, numbered breadth first.
    pub objects: Vec<Vec<Datum>>,
    /// What the runtime did.
    pub counts: Counts,
}

impl Outcome {
    /// The result or the stop, in a few words.
    pub fn summary(&self) -> String {
        match self.result {
            Ok(Some(datum)) => datum.to_string(),
            Ok(None) => "no value".into(),
            Err(stop) => stop.to_string(),
        }
    }

    /// The first thing in which this outcome is not the `expected` one.
    pub fn difference(&self, expected: &Self) -> Option<String> {
        if self.result != expected.result {
            return Some(format!("the result is {}, not {}", self.summary(), expected.summary()));
        }
        let mut objects = self.objects.iter().zip(&expected.objects).enumerate();
        first_difference("printed value", &self.printed, &expected.printed)
            .or_else(|| first_difference("memory byte", &self.memory, &expected.memory))
            .or_else(|| {
                let (number, (found, expected)) = objects.find(|(_, (a, b))| a != b)?;
                first_difference(&format!("in object {number}, field"), found, expected)
            })
    }
}

fn first_difference<T>(what: &str, found: &[T], expected: &[T]) -> Option<String>
where
    T: PartialEq + fmt::Display,
{
    if found == expected {
        return None;
    }
    let at = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let show = |list: &[T]| list.get(at).map_or("missing".into(), T::to_string);
    Some(format!("{what} {at} is {}, not {}", show(found), show(expected)))
}
