//! `--machine` and `--like`: which cases an allocator gets.

use super::options::Testing;
use crate::diagnostic::{Diagnostic, Status};
use crate::explain;
use crate::job::may_be_our_limit;
use crate::session::Session;
use crate::words::count;
use regproof_fuzz::{Campaign, Features, Shapes};
use regproof_lir::Machine;
use regproof_lir::text::{self, Item};
use std::path::{Path, PathBuf};

const VALID: &str = "--like learns only from valid functions in SSA form";

impl Testing {
    /// A campaign that has its generator and its features.
    pub fn campaign(&self, session: &mut Session) -> Option<Campaign> {
        let campaign = match (&self.machine, &self.like[..]) {
            (Some(name), _) => Campaign::new().machine(machine(session, name)?),
            (None, []) => Campaign::new(),
            (None, dumps) => Campaign::new().like(learn(session, dumps)?),
        };
        // Another allocator may read no other version than 1, unless its own functions have more.
        let is_ours = self.allocator_cmd.is_none() && self.like.is_empty();
        let features =
            self.features(if is_ours { Features::ALL } else { campaign.allowed_features() });
        Some(campaign.features(features))
    }

    /// The files that it reads, besides those of its command.
    pub fn own_inputs(&self) -> impl Iterator<Item = PathBuf> {
        self.machine.iter().chain(&self.like).cloned()
    }
}

/// The built-in machine of this name, or else the one machine that this file defines or uses.
fn machine(session: &mut Session, name: &Path) -> Option<Machine> {
    if let Some(machine) = name.to_str().and_then(Machine::builtin) {
        return Some(machine);
    }
    if name != "-" && !name.exists() {
        let title = format!("--machine: {} is no file and no built-in machine", name.display());
        let known = Vec::from_iter(Machine::builtin_names()).join(", ");
        return session.fail(Diagnostic::bad_input(title).help(format!("those are {known}")));
    }
    let source = session.read(name)?;
    let items = text::outline(&source.text);
    let items = items.map_or_else(|it| session.fail(Diagnostic::syntax(&source, &it)), Some)?;
    let mut machines = items.iter().map(|item| match item {
        Item::Machine(machine) => machine,
        Item::Function(function) => function.machine(),
    });
    let mut refuse =
        |cause| session.fail(Diagnostic::bad_input(format!("--machine: {} {cause}", source.name)));
    match machines.next() {
        None => refuse("has no machine"),
        Some(first) if machines.any(|other| other != first) => refuse("has several machines"),
        Some(only) => Some(Machine::clone(only)),
    }
}

/// A function that is only beyond regproof's own allocator is passed over, with a warning.
fn learn(session: &mut Session, dumps: &[PathBuf]) -> Option<Shapes> {
    let (mut shapes, mut passed_over) = (Shapes::new(), Vec::new());
    session.each_file(dumps, |session, file| {
        let failure = file.functions().find_map(|function| {
            let unit = match function.parse() {
                Ok(unit) => unit,
                Err(error) => return Some(Diagnostic::syntax(file.source, &error)),
            };
            let error = shapes.learn(&unit.machine, &unit.body).err()?;
            let is_limit = may_be_our_limit(error.problem());
            let cause = || format!("in `{}`: {}", function.name(), error.message(&unit.body));
            passed_over.extend(is_limit.then(cause));
            (!is_limit).then(|| explain::invalid(file.source, &unit, &error).note(VALID))
        });
        failure.and_then(|diagnostic| session.fail::<()>(diagnostic));
    });
    if let Some(first) = passed_over.first() {
        let title =
            format!("--like: nothing is learnt from {}", count(passed_over.len(), "function"));
        if shapes.is_empty() {
            return session.fail(Diagnostic::bad_input(title).note(first));
        }
        session.show(&Diagnostic::warning(title).note(first));
    }
    (session.status() == Status::Fine).then_some(shapes)
}
