//! The top level of a file: its machines, and where its functions start and end.

use super::cursor::{Cursor, Parsed, quote};
use super::dictionary::Dictionary;
use super::{ParseError, Unit, function, machine};
use crate::Machine;
use crate::limits::MAX_FUNCTION_BYTES;
use alloc::{
    collections::{BTreeMap, BTreeSet},
    format,
    sync::Arc,
    vec::Vec,
};
use core::{fmt, ops::Range};

/// One item of a file.
#[derive(Clone, Debug)]
pub enum Item<'s> {
    /// A machine that the file defines.
    Machine(Arc<Machine>),
    /// A function.
    Function(FunctionText<'s>),
}

/// A function that has been found but not yet read. Several can be read in parallel.
#[derive(Clone)]
pub struct FunctionText<'s> {
    source: &'s str,
    name: &'s str,
    span: Range<usize>,
    target: Target,
}

impl<'s> FunctionText<'s> {
    /// The function's name.
    pub fn name(&self) -> &'s str {
        self.name
    }

    /// The machine that it is for.
    pub fn machine(&self) -> &Arc<Machine> {
        &self.target.machine
    }

    /// Its bytes in the source.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// Reads it.
    pub fn parse(&self) -> Result<Unit, ParseError> {
        let Target { machine, dictionary } = &self.target;
        let (body, allocation) = function::read(self.source, self.span(), machine, dictionary)?;
        Ok(Unit { machine: machine.clone(), body, allocation, span: self.span() })
    }
}

impl fmt::Debug for FunctionText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "function {} at {:?}", self.name, self.span)
    }
}

#[derive(Clone)]
struct Target {
    machine: Arc<Machine>,
    dictionary: Arc<Dictionary>,
}

impl Target {
    fn new(machine: Machine) -> Self {
        Self { dictionary: Arc::new(Dictionary::new(&machine)), machine: Arc::new(machine) }
    }
}

/// The first line of a function.
pub(super) struct Header<'s> {
    pub name: &'s str,
    machine: &'s str,
    machine_at: usize,
    pub frame: Option<u32>,
}

impl<'s> Header<'s> {
    pub fn read(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        cursor.expect_word("function")?;
        let name = cursor.name("the function's name")?;
        cursor.expect_word("for")?;
        let machine_at = cursor.at();
        let machine = cursor.name("a machine's name")?;
        let frame = cursor.eat_word("frame").then(|| cursor.number("the frame's size in bytes"));
        let frame = frame.transpose()?;
        cursor.expect(b'{')?;
        cursor.end_line()?;
        Ok(Self { name, machine, machine_at, frame })
    }
}

enum Found<'s> {
    Machine(Target),
    Function(Header<'s>, Range<usize>),
}

/// Reads a file's machines and finds its functions, in order, far faster than reading them.
pub fn outline(source: &str) -> Result<Vec<Item<'_>>, ParseError> {
    let found = find_items(source)?;
    // A function is for the nearest machine of that name above it, else the first below.
    let mut targets = BTreeMap::new();
    for item in found.iter().rev() {
        if let Found::Machine(target) = item {
            targets.insert(target.machine.name(), target.clone());
        }
    }
    let items = found.iter().map(|item| match item {
        Found::Machine(target) => {
            targets.insert(target.machine.name(), target.clone());
            Ok(Item::Machine(target.machine.clone()))
        }
        Found::Function(header, span) => {
            if !targets.contains_key(header.machine) {
                targets.insert(header.machine, builtin(source, header)?);
            }
            let target = targets[header.machine].clone();
            Ok(Item::Function(FunctionText {
                source,
                name: header.name,
                span: span.clone(),
                target,
            }))
        }
    });
    items.collect()
}

fn builtin(source: &str, header: &Header<'_>) -> Parsed<Target> {
    Machine::builtin(header.machine).map(Target::new).ok_or_else(|| {
        let (name, known) = (quote(header.machine), Machine::builtin_names());
        let known = known.collect::<Vec<_>>().join(", ");
        let message = format!("unknown machine {name}: define it, or use one of {known}");
        Cursor::new(source, 0).error_at(header.machine_at, message)
    })
}

fn find_items(source: &str) -> Parsed<Vec<Found<'_>>> {
    let mut cursor = Cursor::new(source, 0);
    let mut found = Vec::new();
    let mut since_function = BTreeSet::new();
    while cursor.next_line() {
        let start = cursor.at();
        if cursor.eat_symbol("\u{feff}") {
            // Files that were joined have a byte-order mark and a version line each.
        } else if cursor.eat_word("lir") {
            read_version(&mut cursor)?;
        } else if cursor.eat_word("machine") {
            let (name_at, name) = (cursor.at(), cursor.peek_name());
            if !since_function.insert(name) {
                let message = format!("machine {} is defined twice", quote(name));
                return Err(cursor.error_at(name_at, message));
            }
            found.push(Found::Machine(Target::new(machine::read(&mut cursor)?)));
        } else if cursor.peek_name() == "function" {
            let header = Header::read(&mut cursor)?;
            let end = function_end(source, cursor.at());
            if end - start > MAX_FUNCTION_BYTES {
                let message = format!("a function has at most {MAX_FUNCTION_BYTES} bytes of text");
                return Err(cursor.error_at(start, message));
            }
            found.push(Found::Function(header, start..end));
            since_function.clear();
            cursor = Cursor::new(source, end);
            cursor.end_line()?;
        } else {
            return Err(cursor.expected("`machine` or `function`"));
        }
    }
    Ok(found)
}

fn read_version(cursor: &mut Cursor<'_>) -> Parsed<()> {
    let start = cursor.at();
    match cursor.number::<u32>("a version number")? {
        1 => cursor.end_line(),
        other => {
            Err(cursor.error_at(start, format!("this is LIR version {other}; only 1 is read")))
        }
    }
}

/// Just past the first `}` after `from` that starts a line, or else the end of the source.
fn function_end(source: &str, from: usize) -> usize {
    let starts_line =
        |&at: &usize| source[..at].trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
    let mut braces = source[from..].match_indices('}').map(|(at, _)| from + at);
    braces.find(starts_line).map_or(source.len(), |at| at + 1)
}
