//! The top level of a file: its machines, and where its functions start and end.

use super::cursor::{Cursor, Parsed, quote};
use super::dictionary::Dictionary;
use super::header::Header;
use super::quoting::unquote;
use super::{ParseError, Unit, Version, function, machine};
use crate::Machine;
use crate::limits::MAX_FUNCTION_BYTES;
use alloc::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    format,
    sync::Arc,
    vec::Vec,
};
use core::{fmt, ops::Range};

/// One item of a file.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Debug)]
pub enum Item<'s> {
    /// A machine that the file defines.
    Machine(Arc<Machine>),
    /// A function.
    Function(FunctionText<'s>),
}

/// A function that has been found but not yet read. Several can be read in parallel.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone)]
pub struct FunctionText<'s> {
    source: &'s str,
    name: Cow<'s, str>,
    span: Range<usize>,
    target: Target,
}

impl<'s> FunctionText<'s> {
    /// The function's name.
    pub fn name(&self) -> &str {
        &self.name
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
    fn new(machine: Machine, dictionary: fn(&Machine) -> Dictionary) -> Self {
        Self { dictionary: Arc::new(dictionary(&machine)), machine: Arc::new(machine) }
    }
}

enum Found<'s> {
    Machine(Target),
    /// With the version of the latest version line.
    Function(Header<'s>, Range<usize>, Option<Version>),
}

/// Reads a file's machines and finds its functions, in order, far faster than reading them.
///
/// For regproof's own crates: it may change in any release.
pub fn outline(source: &str) -> Result<Vec<Item<'_>>, ParseError> {
    let found = find_items(source)?;
    // A function is for the nearest machine of that name above it, else the first below.
    let mut targets = BTreeMap::new();
    for item in found.iter().rev() {
        if let Found::Machine(target) = item {
            targets.insert(target.machine.name(), target.clone());
        }
    }
    let mut builtins = Builtins::default();
    let items = found.iter().map(|item| match item {
        Found::Machine(target) => {
            targets.insert(target.machine.name(), target.clone());
            Ok(Item::Machine(target.machine.clone()))
        }
        Found::Function(header, span, version) => {
            let target = match targets.get(&*header.machine) {
                Some(target) => target.clone(),
                None => builtins.get(source, header, *version)?,
            };
            let (name, span) = (header.name.clone(), span.clone());
            Ok(Item::Function(FunctionText { source, name, span, target }))
        }
    });
    items.collect()
}

/// The built-in machines that a file has used, by name and by whether version 2 reads them.
#[derive(Default)]
struct Builtins<'h>(BTreeMap<(&'h str, bool), Target>);

impl<'h> Builtins<'h> {
    fn get(
        &mut self,
        source: &str,
        header: &'h Header<'_>,
        version: Option<Version>,
    ) -> Parsed<Target> {
        let key = (&*header.machine, version > Some(Version::One));
        if let Some(target) = self.0.get(&key) {
            return Ok(target.clone());
        }
        let machine = Machine::builtin(&header.machine).ok_or_else(|| {
            let (name, known) = (quote(&header.machine), Machine::builtin_names());
            let known = known.collect::<Vec<_>>().join(", ");
            let message = format!("unknown machine {name}: define it, or use one of {known}");
            Cursor::new(source, 0).error_at(header.machine_at, message)
        })?;
        let dictionary = if key.1 { Dictionary::new } else { Dictionary::of_version_1 };
        Ok(self.0.entry(key).or_insert(Target::new(machine, dictionary)).clone())
    }
}

fn find_items(source: &str) -> Parsed<Vec<Found<'_>>> {
    let mut cursor = Cursor::new(source, 0);
    let mut found = Vec::new();
    let (mut since_function, mut version) = (BTreeSet::new(), None);
    while cursor.next_line() {
        let start = cursor.at();
        if cursor.eat_symbol("\u{feff}") {
            // Files that were joined have a byte-order mark and a version line each.
        } else if cursor.eat_word("lir") {
            version = Some(read_version(&mut cursor)?);
        } else if cursor.eat_word("machine") {
            let (name_at, name) = (cursor.at(), unquote({ cursor }.name("the machine's name")?));
            if !since_function.insert(name.clone()) {
                let message = format!("machine {} is defined twice", quote(&name));
                return Err(cursor.error_at(name_at, message));
            }
            let machine = machine::read(&mut cursor, version)?;
            let is_two = version > Some(Version::One);
            let dictionary = if is_two { Dictionary::new } else { Dictionary::hiding_policies };
            found.push(Found::Machine(Target::new(machine, dictionary)));
        } else if cursor.peek_name() == "function" {
            let header = Header::skim(&mut cursor)?;
            let end = function_end(source, cursor.at());
            if end - start > MAX_FUNCTION_BYTES {
                let message = format!("a function has at most {MAX_FUNCTION_BYTES} bytes of text");
                return Err(cursor.error_at(start, message));
            }
            found.push(Found::Function(header, start..end, version));
            since_function.clear();
            cursor = Cursor::new(source, end);
            cursor.end_line()?;
        } else {
            return Err(cursor.expected("`machine` or `function`"));
        }
    }
    Ok(found)
}

fn read_version(cursor: &mut Cursor<'_>) -> Parsed<Version> {
    let start = cursor.at();
    let version = match cursor.number::<u32>("a version number")? {
        1 => Version::One,
        2 => Version::Two,
        other => {
            let message = format!("this is LIR version {other}; only 1 and 2 are read");
            return Err(cursor.error_at(start, message));
        }
    };
    cursor.end_line().map(|()| version)
}

/// Just past the first `}` after `from` that starts a line, or else the end of the source.
fn function_end(source: &str, from: usize) -> usize {
    let starts_line =
        |&at: &usize| source[..at].trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
    let mut braces = source[from..].match_indices('}').map(|(at, _)| from + at);
    braces.find(starts_line).map_or(source.len(), |at| at + 1)
}
