//! Errors in words. The command line, the page and every library take their sentences from here.

use crate::error::{CheckError, Contents, Detail, ErrorKind, Role, Site, Step};
use alloc::{format, string::String, vec::Vec};
use core::fmt;
use regproof_lir::{Location, Machine, Names, Place, Point, Value};

/// A longer path is shown as its two ends.
const PATH_STEPS_SHOWN: usize = 16;

/// A move on an edge becomes that edge, and a label's read its whole range.
impl From<Site> for Place {
    fn from(site: Site) -> Self {
        match site {
            Site::Function => Self::Function,
            Site::Block(block) => Self::Block(block),
            Site::Phi(block, phi) => Self::Phi(block, phi),
            Site::Edge(block, edge) | Site::Move(Point::Edge(block, edge), _) => {
                Self::Edge(block, edge)
            }
            Site::Inst(inst) => Self::Inst(inst),
            Site::Operand(inst, operand) => Self::Operand(inst, operand),
            Site::Move(Point::Before(inst), step) => Self::Move(inst, step),
            Site::Move(..) => Self::Function,
            Site::Root(inst, root) => Self::Root(inst, root),
            Site::Label(range, _) => Self::LabelRange(range),
        }
    }
}

impl Site {
    /// The site in words, such as `operand 1 of i7`.
    pub fn describe(self, names: &(impl Names + ?Sized)) -> String {
        let place = Place::from(self).describe(names);
        match self {
            Self::Move(Point::Edge(..), step) => format!("move {step} on {place}"),
            Self::Label(_, inst) => format!("{place} at {}", names.inst_name(inst)),
            _ => place,
        }
    }
}

/// What part a line has in a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RemarkKind {
    /// It is at fault, and is not the read.
    Cause,
    /// The path enters this block or split edge.
    Enter,
    /// This move, phi or copy is on the path.
    Pass,
    /// It does not find its value. If no cause comes before it, it is at fault itself.
    Read,
    /// It is the error's other site.
    Other,
}

/// What there is to say at one line of a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// Its part in the fault.
    pub kind: RemarkKind,
    /// The line.
    pub site: Site,
    /// The value concerned there.
    pub value: Option<Value>,
    /// The location concerned there.
    pub location: Option<Location>,
    /// A sentence that calls the site "this".
    pub text: String,
}

impl CheckError {
    /// The error in a host's own names: one line, for a fault of data flow a further line for each step
    /// to the read, and then the further faults. Without this, the error prints with indices for names.
    pub fn display<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            for (number, error) in self.faults().enumerate() {
                f.write_str(if number == 0 { "" } else { "\nalso: " })?;
                write!(f, "{}", error.display_alone(machine, names))?;
            }
            f.write_str(if self.may_have_more() { "\nthere may be more faults" } else { "" })
        })
    }

    /// The same without the further faults.
    pub fn display_alone<'a>(
        &'a self,
        machine: &'a Machine,
        names: &'a (impl Names + ?Sized),
    ) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| Words { error: self, machine, names }.write(f))
    }

    /// What is wrong, in one sentence that names no site.
    pub fn headline(&self, machine: &Machine, names: &(impl Names + ?Sized)) -> String {
        let words = Words { error: self, machine, names };
        let Some(read) = self.read() else { return self.kind().description().into() };
        format!("{} is not in {} when it is read", words.value(read.value), words.at(read.location))
    }

    /// What to say at each line of this fault, for a host that shows it on its source. They are in the
    /// order in which they run, starting at the site, and that for the other site comes last.
    pub fn remarks(&self, machine: &Machine, names: &(impl Names + ?Sized)) -> Vec<Remark> {
        Words { error: self, machine, names }.remarks()
    }
}

fn bytes(count: u32) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

struct Words<'a, N: ?Sized> {
    error: &'a CheckError,
    machine: &'a Machine,
    names: &'a N,
}

impl<N: Names + ?Sized> Words<'_, N> {
    fn value(&self, value: Value) -> String {
        self.names.value_name(value)
    }

    fn at(&self, location: Location) -> String {
        self.names.location_name(self.machine, location)
    }

    fn extent(&self, location: Location, size: u32) -> String {
        let preposition = if location.is_memory() { "at" } else { "of" };
        format!("the {} {preposition} {}", bytes(size), self.at(location))
    }

    fn contents(&self, contents: Contents) -> String {
        match contents {
            Contents::Value(value) => self.value(value),
            Contents::Part(value) => format!("only a part of {}", self.value(value)),
            Contents::Unextended(value) => format!("{} without its extension", self.value(value)),
            Contents::Earlier(value) => format!("an earlier {}", self.value(value)),
            Contents::Stale(value) => format!("{} from before a collection", self.value(value)),
            Contents::Zero => "zero".into(),
            Contents::Callers => "what the caller left".into(),
            Contents::Clobbered => "what a clobber left".into(),
            Contents::Garbage => "garbage".into(),
            Contents::Nothing => "nothing yet".into(),
        }
    }

    /// What `location` holds, as a clause.
    fn holds(&self, location: Location, contents: Contents) -> String {
        format!("{} holds {}", self.at(location), self.contents(contents))
    }

    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (error, names) = (self.error, self.names);
        let site = error.site().describe(names);
        let Some(read) = error.read() else { return self.write_rule(f, &site) };
        let (reader, value) = (read.site.describe(names), self.value(read.value));
        let remarks = self.remarks();
        write!(f, "{reader} does not find {value} in {}: ", self.at(read.location))?;
        match &remarks[0] {
            first if first.kind == RemarkKind::Read => f.write_str(&first.text)?,
            first => write!(f, "at {site}, {}", first.text)?,
        }
        let hidden = error.path().len().saturating_sub(PATH_STEPS_SHOWN);
        for (number, Remark { kind, site, text, .. }) in remarks[1..].iter().enumerate() {
            let site = site.describe(names);
            match number.checked_sub(PATH_STEPS_SHOWN / 2).filter(|&past| past < hidden) {
                Some(0) => write!(f, "\n  through {hidden} more")?,
                Some(_) => {}
                None if *kind == RemarkKind::Enter => write!(f, "\n  through {site}")?,
                None if *kind == RemarkKind::Other => write!(f, "\n  and at {site}, {text}")?,
                None => write!(f, "\n  at {site}, {text}")?,
            }
        }
        Ok(())
    }

    fn write_rule(&self, f: &mut fmt::Formatter<'_>, site: &str) -> fmt::Result {
        let error = self.error;
        let subject = match (error.value().map(|it| self.value(it)), error.location()) {
            (Some(value), Some(at)) => format!(" ({value} in {})", self.at(at)),
            (Some(value), None) => format!(" ({value})"),
            (None, Some(at)) => format!(" ({})", self.at(at)),
            (None, None) => String::new(),
        };
        let prefix = if error.is_malformed_function() { "malformed function: " } else { "" };
        write!(f, "{prefix}{site}{subject}: {}", error.kind().description())?;
        if matches!(
            error.detail(),
            Detail::Outside { .. } | Detail::Misaligned { .. } | Detail::Unrestored { .. }
        ) {
            write!(f, ": {}", self.broken_rule())?;
        }
        error.other().map_or(Ok(()), |other| write!(f, "; see {}", other.describe(self.names)))
    }

    fn remarks(&self) -> Vec<Remark> {
        let error = self.error;
        let (site, value, location) = (error.site(), error.value(), error.location());
        let cause = |text| Remark { kind: RemarkKind::Cause, site, value, location, text };
        let other = error.other().map(|site| self.other(site));
        let Some(read) = error.read() else {
            return [cause(self.broken_rule())].into_iter().chain(other).collect();
        };
        let remark = |kind, step: Step, text| {
            let (value, location) = (Some(step.value), Some(step.location));
            Remark { kind, site: step.site, value, location, text }
        };
        let (value, wanted) = (value.unwrap_or(read.value), location.unwrap_or(read.location));
        let (text, is_read) = (self.cause(value, wanted), self.is_read_at_fault());
        let mut remarks =
            Vec::from([if is_read { remark(RemarkKind::Read, read, text) } else { cause(text) }]);
        let mut from = wanted;
        for &step in error.path() {
            let (value, to) = (self.value(step.value), self.at(step.location));
            let (kind, text) = match step.site {
                Site::Block(_) | Site::Edge(..) => (
                    RemarkKind::Enter,
                    format!("the path enters {}", step.site.describe(self.names)),
                ),
                Site::Move(..) => {
                    let from = self.at(from);
                    (RemarkKind::Pass, format!("this copies {from} to {to}, as if it held {value}"))
                }
                _ => (RemarkKind::Pass, format!("{to} is now taken to hold {value}")),
            };
            remarks.push(remark(kind, step, text));
            from = step.location;
        }
        if let Some(found) = error.found().filter(|_| !is_read) {
            let holds = self.holds(read.location, found);
            let text = format!("{} is read, but {holds}", self.value(read.value));
            remarks.push(remark(RemarkKind::Read, read, text));
        }
        remarks.extend(other);
        remarks
    }

    fn is_read_at_fault(&self) -> bool {
        let error = self.error;
        matches!(error.detail(), Detail::Elsewhere { role: Role::Read(_), .. })
            && error.path().is_empty()
            && error.read().is_some_and(|read| read.site == error.site())
    }

    /// What the site of a fault of data flow does wrong, where `value` is wanted in `wanted` after it.
    fn cause(&self, value: Value, wanted: Location) -> String {
        let (error, name, to) = (self.error, self.value(value), self.at(wanted));
        match error.detail() {
            Detail::Destroyed { how, at, with, overlap } => {
                let damage = self.damage(how, &name, at, with, overlap);
                if at == wanted {
                    damage
                } else {
                    format!("{damage}, and no move has taken it to {to}")
                }
            }
            Detail::Elsewhere { role, at, is_whole, wanted } => {
                let name = if is_whole { name } else { format!("the missing part of {name}") };
                self.absence(role, &name, at.map(|at| self.at(at)), wanted)
            }
            Detail::Narrow { moved, needed } => {
                format!(
                    "this moves only {} to {to}, but {name} has {}",
                    bytes(moved),
                    bytes(needed)
                )
            }
            Detail::Resized { slot, written, read } => format!(
                "{name} is written to {} and read from {}, which on this machine loses it",
                self.extent(slot, written),
                self.extent(slot, read),
            ),
            Detail::Early => format!("this brings {name} to {to} too early"),
            Detail::Unassembled => {
                format!("this makes {name} of two values, but no move brings both to {to}")
            }
            Detail::Unwritten => {
                format!("this defines {name} with no location, so it never gets to {to}")
            }
            _ => format!("no instruction defines {name} on a path from this entry"),
        }
    }

    /// How a site destroys the value `name` in `location`.
    fn damage(
        &self,
        how: ErrorKind,
        name: &str,
        location: Location,
        with: Option<Contents>,
        overlap: Option<(Location, u32, u32)>,
    ) -> String {
        let at = self.at(location);
        let with = match with {
            Some(Contents::Nothing) => "garbage".into(),
            Some(Contents::Part(value)) => format!("a part of {}", self.value(value)),
            Some(Contents::Value(value)) if Some(value) == self.error.value() => {
                "its next value".into()
            }
            Some(contents) => self.contents(contents),
            None => "a temp".into(),
        };
        match (how, overlap) {
            (ErrorKind::Clobbered, _) => format!("this clobbers {name} in {at}"),
            (ErrorKind::MissingRoot, _) => {
                format!(
                    "this safepoint does not list {name} in {at}, so a collection leaves it stale"
                )
            }
            (ErrorKind::NotLive, _) => {
                format!("this safepoint destroys {name} in {at}, which it does not list as live")
            }
            (ErrorKind::StaleAfterReturn, _) => {
                format!("{name} in {at} may be stale when this returns a second time")
            }
            (ErrorKind::Expired, _) => {
                format!("this destroys {name} in {at}, which does not outlast an instruction")
            }
            (_, Some((written, written_size, size))) if written == location => format!(
                "this overwrites {name} in {} with {} of {with}",
                self.extent(location, size),
                bytes(written_size),
            ),
            (_, Some((written, written_size, size))) => format!(
                "this writes {with} to {}, which destroys {name} in {}",
                self.extent(written, written_size),
                self.extent(location, size),
            ),
            (_, None) => format!("this overwrites {name} in {at} with {with}"),
        }
    }

    /// That the value `name` is in `at` and not in `wanted`.
    fn absence(&self, role: Role, name: &str, at: Option<String>, wanted: Location) -> String {
        let (to, site) = (self.at(wanted), self.error.site());
        let has_it = at
            .as_ref()
            .map_or(format!("no location has {name}"), |at| format!("{name} is in {at}"));
        match role {
            Role::Read(found)
                if self.is_read_at_fault()
                    && at.is_some()
                    && self.error.kind() != ErrorKind::WrongConstant =>
            {
                format!("{}; {has_it}, and no move brings it to {to}", self.holds(wanted, found))
            }
            Role::Read(found) if self.is_read_at_fault() => {
                format!("{}; {has_it}", self.holds(wanted, found))
            }
            Role::Read(found) => {
                format!("this copies {to}, which holds {}, but {has_it}", self.contents(found))
            }
            Role::Write => {
                format!(
                    "this puts {name} in {}, and no move brings it to {to}",
                    at.unwrap_or_default()
                )
            }
            Role::Gap if matches!(site, Site::Edge(..)) => {
                format!("{has_it}, and this edge lacks a move to {to}")
            }
            Role::Gap => format!("{has_it}, and a move to {to} is missing before this"),
        }
    }

    /// What the site of any other fault does.
    fn broken_rule(&self) -> String {
        let error = self.error;
        let value = error.value().map(|value| self.value(value));
        let Some(location) = error.location() else {
            return value
                .map_or(error.kind().description().into(), |it| format!("this is about {it}"));
        };
        let at = self.at(location);
        let area = match location {
            Location::Arg(_) => "the incoming area",
            Location::Out(_) => "the outgoing area",
            _ => "the frame",
        };
        match (error.detail(), error.kind(), value) {
            (Detail::Outside { size, room }, ..) => {
                format!(
                    "this takes {}, but {area} has {}",
                    self.extent(location, size),
                    bytes(room)
                )
            }
            (Detail::Misaligned { size, align }, ..) => {
                format!(
                    "this takes {}, which must start at a multiple of {align}",
                    self.extent(location, size)
                )
            }
            (Detail::Unrestored { at: kept }, ..) => {
                format!("the caller's {at} is in {}, and no move brings it back", self.at(kept))
            }
            (_, ErrorKind::NotSaved, _) => format!("this overwrites the caller's {at}"),
            (_, ErrorKind::SecondReturn, _) => format!("this changes {at} after the first return"),
            (_, ErrorKind::UndeclaredArgument | ErrorKind::GroupOverlap, _) => {
                format!("this writes {at}")
            }
            (.., Some(value)) if location == Location::None => format!("{value} has no location"),
            (.., Some(value)) => format!("{value} is in {at}"),
            (.., None) if location == Location::None => "this has no location".into(),
            (.., None) => format!("this uses {at}"),
        }
    }

    fn other(&self, site: Site) -> Remark {
        let error = self.error;
        let (value, location) = match error.detail() {
            Detail::Against { value, at } => (value, Some(at)),
            Detail::Elsewhere { wanted, .. } => (error.value(), Some(wanted)),
            Detail::Early => (error.value(), error.location()),
            _ => (None, None),
        };
        let at = location.filter(|&it| it != Location::None).map(|it| self.at(it));
        let this = match (value.map(|it| self.value(it)), &at) {
            (Some(value), Some(at)) => format!("{value} in {at}"),
            (None, Some(at)) => format!("this write to {at}"),
            _ => "this".into(),
        };
        let text = match error.kind() {
            kind if kind.is_data_flow() => format!("this destroys {this}"),
            _ if matches!(error.detail(), Detail::Unrestored { .. }) => "this overwrites it".into(),
            ErrorKind::NotSaved => "the caller gets it back here".into(),
            ErrorKind::SecondReturn => "the second return may come from here".into(),
            ErrorKind::UndeclaredArgument => "this entry does not declare it".into(),
            ErrorKind::NotConsecutive => format!("it must follow {this}"),
            ErrorKind::Tie | ErrorKind::Recovered => format!("it is tied to {this}"),
            _ => format!("it conflicts with {this}"),
        };
        Remark { kind: RemarkKind::Other, site, value, location, text }
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let no_registers = regproof_lir::MachineBuilder::new("").finish();
        self.display(&no_registers, &()).fmt(f)
    }
}

impl core::error::Error for CheckError {}
