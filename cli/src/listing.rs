//! LIR or assembly as a command's output. It is written whole, and only if all went well.

use crate::diagnostic::Status;
use crate::job::Job;
use crate::json::Text;
use crate::output::Output;
use crate::session::{File, Session};
use crate::source::is_standard;
use crate::trace;
use regproof_lir::Machine;
use regproof_lir::text::{FunctionText, Item, Version};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

struct Meaning {
    machine: Arc<Machine>,
    /// If no definition has been printed, the empty part that is kept for one, before its first use.
    gap: Option<usize>,
}

pub struct Listing {
    output: Output,
    /// Whether JSON has standard output and no file is named, so that each object carries its text.
    in_json: bool,
    parts: Vec<String>,
    /// For LIR: the lowest version that can write the functions so far.
    version: Option<Version>,
    /// The parts that define machines. They are filled in once the version is known.
    definitions: Vec<(usize, Arc<Machine>)>,
    /// What each machine's name means at this point of the output.
    machines: BTreeMap<String, Meaning>,
}

impl Listing {
    /// A listing for `path`, which must be none of the inputs that are `spared`.
    pub fn new(session: &mut Session, path: Option<&Path>, spared: &[PathBuf]) -> Option<Self> {
        let in_json = session.settings.json && path.is_none_or(is_standard);
        let output = session.output(path, spared)?;
        let (parts, version, definitions, machines) = Default::default();
        Some(Self { output, in_json, parts, version, definitions, machines })
    }

    /// Lets the listing replace `file` only if that loses nothing: not its form, no comment, and no
    /// allocation unless the command `keeps_allocations`.
    pub fn guard(&self, session: &mut Session, file: &File<'_>, keeps_allocations: bool) {
        if !file.source.path.as_ref().is_some_and(|path| self.output.sink.replaces(path)) {
            return;
        }
        let is_allocated =
            |it: &FunctionText<'_>| it.parse().is_ok_and(|it| it.allocation.is_some());
        let lost = if file.source.is_json {
            "JSON form"
        } else if file.source.has_comment() {
            "comments"
        } else if !keeps_allocations && file.functions().any(is_allocated) {
            "allocations"
        } else {
            return;
        };
        let cause = format!("it is the input {}, whose {lost} would be lost", file.source.name);
        session.cannot_write::<()>(&self.output.name, cause);
    }

    /// Adds `file`, with each function as `work` leaves it.
    pub fn add(
        &mut self,
        session: &mut Session,
        file: &File<'_>,
        work: impl Fn(&mut Job<'_>) -> Option<()> + Sync,
    ) {
        let version = Mutex::new(self.version.unwrap_or_default());
        let print = |job: &mut Job<'_>| {
            work(job)?;
            let needed = job.version();
            _ = version.lock().map(|mut version| *version = needed.max(*version));
            if job.trace.events().is_empty() { Some(job.print()) } else { trace::print(job) }
        };
        let mut printed = self.texts(session, file, Text::Lir, print).into_iter();
        self.version = version.into_inner().ok();
        for item in &file.items {
            match item {
                Item::Machine(machine) => self.define(machine),
                Item::Function(function) => {
                    self.refer_to(function.machine());
                    self.parts.extend(["\n".into(), printed.next().flatten().unwrap_or_default()]);
                }
            }
        }
    }

    /// Adds the assembly that `work` gives for each function of `file`.
    pub fn add_assembly(
        &mut self,
        session: &mut Session,
        file: &File<'_>,
        work: impl Fn(&mut Job<'_>) -> Option<String> + Sync,
    ) {
        for text in self.texts(session, file, Text::Asm, work).into_iter().flatten() {
            let before = if self.parts.is_empty() { ".intel_syntax noprefix\n" } else { "" };
            self.parts.push(format!("{before}\n{text}"));
        }
    }

    /// The text of each function, unless it has gone into this `field` of its object.
    fn texts(
        &self,
        session: &mut Session,
        file: &File<'_>,
        field: fn(String) -> Text,
        work: impl Fn(&mut Job<'_>) -> Option<String> + Sync,
    ) -> Vec<Option<String>> {
        session.each_function(file, |job| {
            let text = work(job)?;
            if !self.in_json {
                return Some(text);
            }
            job.record.details.text = Some(field(text));
            None
        })
    }

    /// Prints `machine`, unless the same definition is in force.
    fn define(&mut self, machine: &Arc<Machine>) {
        let meaning = Meaning { machine: machine.clone(), gap: None };
        match self.machines.insert(machine.name().into(), meaning) {
            Some(Meaning { machine: known, gap: None }) if known == *machine => return,
            // An earlier file used the built-in machine of this name, which must now be spelled out.
            Some(Meaning { machine: known, gap: Some(gap) }) if known != *machine => {
                self.definitions.push((gap, known));
            }
            _ => {}
        }
        self.definitions.push((self.parts.len(), machine.clone()));
        self.parts.push(String::new());
    }

    /// Makes the name of `machine` mean it, though another file may give the name to another.
    fn refer_to(&mut self, machine: &Arc<Machine>) {
        match self.machines.get(machine.name()) {
            Some(known) if Arc::ptr_eq(&known.machine, machine) || known.machine == *machine => {}
            Some(_) => self.define(machine),
            None => {
                let meaning = Meaning { machine: machine.clone(), gap: Some(self.parts.len()) };
                self.machines.insert(machine.name().into(), meaning);
                self.parts.push(String::new());
            }
        }
    }

    /// Adds the version line and the machines' definitions to a listing of LIR.
    fn complete(&mut self) {
        let Some(of_functions) = self.version else { return };
        let of_machines = self.definitions.iter().map(|(_, machine)| Version::of_machine(machine));
        let version = of_machines.fold(of_functions, Version::max);
        for (part, machine) in &self.definitions {
            self.parts[*part].push('\n');
            version.print_machine(&mut self.parts[*part], machine);
        }
        self.parts.insert(0, version.line().into());
    }

    pub fn finish(mut self, session: &mut Session) {
        self.complete();
        if session.status() == Status::Fine && !self.in_json {
            session.write(&self.output, &self.parts);
        }
    }
}
