//! A file's executable functions, gathered into programs.
//!
//! A program needs all its functions at once, while commands work on one function at a time. So
//! programs are dealt with first, and what is found is added to each function's record in its turn.

use crate::diagnostic::Diagnostic;
use crate::job::{Job, Record, timed};
use crate::session::File;
use regproof_core::{Allocated, Allocator, Options};
use regproof_exec::program::{Error, Program};
use regproof_lir::text::{FunctionText, Unit};
use regproof_lir::{Allocation, isa};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

/// Functions that may name each other, each with its position in the file and an allocation.
#[derive(Default)]
pub struct Group {
    pub members: Vec<(usize, Unit)>,
    names: BTreeSet<String>,
}

/// What there is to add to the records of some functions.
#[derive(Default)]
pub struct Findings {
    records: Mutex<BTreeMap<usize, Record>>,
    /// The allocations that were made for the programs, so that none is made twice.
    allocated: BTreeMap<usize, Allocated>,
}

/// Whether `text` has no opaque opcode but `"jump"`. This spares reading opaque functions twice.
fn may_be_executable(text: &str) -> bool {
    let mut lines = text.split(['\n', '\r']).filter_map(|line| line.split(';').next());
    lines.all(|line| !line.contains('"') || line.contains("\"jump\""))
}

/// The programs of `file`: one for each machine, and a new one wherever a name is used again, as in
/// files that were joined. An allocation in the file is used if `keep` says so.
///
/// It is `None` if one of their functions is bad, which is reported when its turn comes.
pub fn groups(
    file: &File<'_>,
    options: Options<'_>,
    keep: bool,
    findings: &mut Findings,
) -> Option<Vec<Group>> {
    let candidate = |text: &FunctionText<'_>| may_be_executable(&file.source.text[text.span()]);
    let (mut groups, mut allocator) = (Vec::<Group>::new(), Allocator::new());
    for (index, text) in file.functions().enumerate().filter(|(_, text)| candidate(text)) {
        let timings = &mut findings.of(index).timings;
        let mut unit = timed(&mut timings.parse, || text.parse()).ok()?;
        if !isa::is_executable(&unit.body) {
            continue;
        }
        if keep && unit.allocation.is_some() {
            timed(&mut timings.parse, || regproof_lir::validate(&unit.machine, &unit.body)).ok()?;
        } else {
            let options = options.check(false);
            let allocate = || allocator.allocate(&unit.machine, &unit.body, &options).cloned();
            let allocated = timed(&mut timings.allocate, allocate).ok()?;
            unit.allocation = Some(allocated.allocation.clone());
            findings.allocated.insert(index, allocated);
        }
        let latest = groups.iter().rposition(|group| group.members[0].1.machine == unit.machine);
        let at =
            latest.filter(|&at| !groups[at].names.contains(text.name())).unwrap_or_else(|| {
                groups.push(Group::default());
                groups.len() - 1
            });
        groups[at].names.insert(text.name().into());
        groups[at].members.push((index, unit));
    }
    Some(groups)
}

impl Group {
    pub fn link(&self) -> Result<Program, Error> {
        Program::new(&self.members[0].1.machine, self.members.iter().map(|(_, unit)| &unit.body))
    }

    pub fn allocations(&self) -> Vec<&Allocation> {
        self.members.iter().filter_map(|(_, unit)| unit.allocation.as_ref()).collect()
    }

    /// The position among the members of the function called `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|(_, unit)| unit.body.name() == name)
    }
}

impl Findings {
    pub fn of(&mut self, index: usize) -> &mut Record {
        self.records.get_mut().unwrap_or_else(PoisonError::into_inner).entry(index).or_default()
    }

    /// Reports `error` at the member that it names, or else at member number `member`.
    pub fn blame(&mut self, file: &File<'_>, group: &Group, member: usize, error: &Error) {
        let (member, place) = match *error {
            Error::Invalid { function, place, .. } | Error::Malformed { function, place, .. } => {
                (function, Some((place, String::new())))
            }
            _ => (member, None),
        };
        let (index, unit) = &group.members[member];
        let title = crate::explain::titled(unit, error);
        let diagnostic = match error {
            Error::Malformed { .. } => Diagnostic::wrong(title).rule("execution"),
            _ => Diagnostic::bad_input(title),
        };
        let (diagnostic, record) = (diagnostic.places(file.source, unit, place), self.of(*index));
        // Each call of a malformed program finds the same fault.
        if !record.errors.contains(&diagnostic.json()) {
            record.fail::<()>(diagnostic);
        }
    }

    /// Gives the job the time that its function has taken, and its allocation if one was made.
    pub fn resume(&self, job: &mut Job<'_>) -> Option<()> {
        let records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        job.record.timings += records.get(&job.index)?.timings;
        job.adopt(self.allocated.get(&job.index)?.clone());
        Some(())
    }

    /// Moves what was found about the job's function into its record. Returns the text.
    pub fn add_to(&self, job: &mut Job<'_>) -> Option<String> {
        let found =
            self.records.lock().unwrap_or_else(PoisonError::into_inner).remove(&job.index)?;
        job.record.status = job.record.status.max(found.status);
        job.record.diagnostics += &found.diagnostics;
        job.record.errors.extend(found.errors);
        job.record.fields.extend(found.fields);
        Some(found.text)
    }
}
