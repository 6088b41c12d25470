//! A file's executable functions, gathered into programs.
//!
//! A program needs all its functions at once, while commands work on one function at a time. So
//! programs are dealt with first, and what is found is added to each function's record in its turn.

use crate::diagnostic::{Diagnostic, Status};
use crate::explain::titled;
use crate::job::{Job, Record, timed};
use crate::session::File;
use regproof_core::{Allocated, Allocator, Options};
use regproof_exec::program::{Error, Program};
use regproof_lir::text::{FunctionText, Unit};
use regproof_lir::{Allocation, Function, Inst, Machine, Place, isa, validate};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

/// A program is linked again after each function that is found to be at fault, at most this often.
const MAX_RELINKS: usize = 50;

/// Functions that may name each other, each with its position in the file and an allocation.
pub struct Group {
    machine: Arc<Machine>,
    pub members: Vec<(usize, Unit)>,
    /// The names of the members, and of the functions that were left out for a fault.
    names: BTreeSet<String>,
}

/// What there is to add to the records of some functions.
#[derive(Default)]
pub struct Findings {
    records: Mutex<BTreeMap<usize, Record>>,
    /// The allocations that were made for the programs, so that none is made twice.
    allocated: BTreeMap<usize, Allocated>,
}

/// Whether some line of `text` starts with an opaque opcode, as the last of nearly every opaque
/// function does. This only spares reading those twice, so in doubt it says no.
fn is_plainly_opaque(text: &str) -> bool {
    let is_opaque =
        |line: &str| line.starts_with('"') && !line.starts_with("\"jump\"") && !line.contains('\\');
    text.split(['\n', '\r']).any(|line| is_opaque(line.trim_start()))
}

/// The programs of `file`: one for each machine, and a new one wherever a name is used again, as in
/// files that were joined. An allocation in the file is used if `keep` says so.
///
/// A bad function is left out, and is reported when its turn comes. Those that name it go with it.
pub fn groups(
    file: &File<'_>,
    options: Options<'_>,
    keep: bool,
    findings: &mut Findings,
) -> Vec<Group> {
    let candidate = |text: &FunctionText<'_>| !is_plainly_opaque(&file.source.text[text.span()]);
    let (mut groups, mut allocator) = (Vec::<(Group, Vec<String>)>::new(), Allocator::new());
    for (index, text) in file.functions().enumerate().filter(|(_, text)| candidate(text)) {
        let timings = &mut findings.of(index).timings;
        let unit = timed(&mut timings.parse, || text.parse()).ok();
        if unit.as_ref().is_some_and(|unit| !isa::is_executable(&unit.body)) {
            continue;
        }
        let unit = unit.and_then(|mut unit| {
            let timings = &mut findings.of(index).timings;
            if keep && unit.allocation.is_some() {
                timed(&mut timings.parse, || validate(&unit.machine, &unit.body)).ok()?;
            } else {
                let options = options.check(false);
                let allocate = || allocator.allocate(&unit.machine, &unit.body, &options).cloned();
                let allocated = timed(&mut timings.allocate, allocate).ok()?;
                unit.allocation = Some(allocated.allocation.clone());
                findings.allocated.insert(index, allocated);
            }
            Some(unit)
        });
        let latest = groups.iter().rposition(|(group, _)| group.machine == *text.machine());
        let at = latest.filter(|&at| !groups[at].0.has(text.name())).unwrap_or_else(|| {
            let (machine, members, names) = (text.machine().clone(), Vec::new(), BTreeSet::new());
            groups.push((Group { machine, members, names }, Vec::new()));
            groups.len() - 1
        });
        let (group, bad) = &mut groups[at];
        group.names.insert(text.name().into());
        match unit {
            Some(unit) => group.members.push((index, unit)),
            None => bad.push(text.name().into()),
        }
    }
    let finish = |(mut group, bad): (Group, _)| {
        group.leave_out(bad, Status::BadInput, file, findings);
        group
    };
    groups.into_iter().map(finish).collect()
}

impl Group {
    /// Links the members and gives the program to `work`. If either finds a member at fault, that
    /// is reported, and the members that do not need it get another try.
    pub fn with_program(
        &mut self,
        file: &File<'_>,
        findings: &mut Findings,
        mut work: impl FnMut(&Self, &Program, &mut Findings) -> Result<(), Error>,
    ) {
        let mut error = Error::Usage("too many other functions of its program are at fault".into());
        for _ in 0..MAX_RELINKS {
            let program = Program::new(&self.machine, self.members.iter().map(|it| &it.1.body));
            match program.and_then(|program| work(self, &program, findings)) {
                Ok(()) => return,
                Err(
                    fault @ (Error::Invalid { function, .. } | Error::Malformed { function, .. }),
                ) => {
                    findings.blame(file, &self.members[function], &fault);
                    let (index, unit) = self.members.remove(function);
                    let status = findings.of(index).status;
                    self.leave_out(vec![unit.body.name().into()], status, file, findings);
                }
                Err(general) => {
                    error = general;
                    break;
                }
            }
        }
        self.members.iter().for_each(|member| findings.blame(file, member, &error));
    }

    /// Reports and removes the members that name one of `bad`, directly or through others.
    fn leave_out(
        &mut self,
        mut bad: Vec<String>,
        status: Status,
        file: &File<'_>,
        findings: &mut Findings,
    ) {
        let mut callers = BTreeMap::<&str, Vec<_>>::new();
        for (index, unit) in &self.members {
            for inst in (0..unit.body.num_insts() as u32).map(Inst::new) {
                if let Some(name) = unit.body.named_function(inst) {
                    callers.entry(name).or_default().push((*index, unit, inst));
                }
            }
        }
        let mut left_out = BTreeSet::new();
        while let Some(name) = bad.pop() {
            for (index, unit, inst) in callers.remove(name.as_str()).unwrap_or_default() {
                if left_out.insert(index) {
                    let title =
                        titled(unit, format!("it needs `{name}`, which cannot be compiled"));
                    let mut diagnostic = Diagnostic::bad_input(title);
                    diagnostic.status = status;
                    let place = (Place::Inst(inst), String::new());
                    findings.of(index).fail::<()>(diagnostic.places(file.source, unit, [place]));
                    bad.push(unit.body.name().into());
                }
            }
        }
        self.members.retain(|(index, _)| !left_out.contains(index));
    }

    pub fn allocations(&self) -> Vec<&Allocation> {
        self.members.iter().filter_map(|(_, unit)| unit.allocation.as_ref()).collect()
    }

    /// Whether the program has a function called `name`, even one that was left out.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// How many functions the program has, with those that were left out.
    pub fn size(&self) -> usize {
        self.names.len()
    }
}

impl Findings {
    pub fn of(&mut self, index: usize) -> &mut Record {
        self.records.get_mut().unwrap_or_else(PoisonError::into_inner).entry(index).or_default()
    }

    /// Reports `error` of a group's member.
    pub fn blame(&mut self, file: &File<'_>, (index, unit): &(usize, Unit), error: &Error) {
        let place = match *error {
            Error::Invalid { place, .. } | Error::Malformed { place, .. } => {
                Some((place, String::new()))
            }
            _ => None,
        };
        let diagnostic = match error {
            Error::Malformed { .. } => Diagnostic::wrong(titled(unit, error)).rule("execution"),
            _ => Diagnostic::bad_input(titled(unit, error)),
        };
        self.of(*index).fail::<()>(diagnostic.places(file.source, unit, place));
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
        job.record.details.call = found.details.call;
        Some(found.text)
    }
}
