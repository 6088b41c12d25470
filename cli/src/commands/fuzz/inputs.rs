//! The functions that `fuzz --replay` and `reduce` are given.

use super::options::{OURS, Testing};
use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::session::Session;
use crate::source::Source;
use regproof_fuzz::{Case, Finding};
use regproof_lir::{Allocation, text::FunctionText, validate};
use std::path::{Path, PathBuf};
use std::{fs, io};

const NAME_AN_ALLOCATOR: &str =
    "name the allocator to test with `--allocator-cmd`, or regproof's own with `--algorithm all`";

/// `paths`, with each folder replaced by its cases.
pub fn files(session: &mut Session, paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        match if path.is_dir() { cases_in(path) } else { Ok(vec![path.clone()]) } {
            Ok(listed) => files.extend(listed),
            Err(error) => {
                let title = format!("cannot read {}: {error}", path.display());
                session.fail::<()>(Diagnostic::bad_input(title));
            }
        }
    }
    files
}

/// The files of a folder of findings, but for the allocator's answers.
fn cases_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        let name = path.to_string_lossy();
        name.ends_with(".lir") && !name.ends_with(".answer.lir")
    });
    paths.sort();
    if paths.is_empty() { Err(io::Error::other("the folder has no case")) } else { Ok(paths) }
}

/// The valid functions of `files`. The others are reported.
///
/// Unless the user has named an allocator, what comes from another one is refused: testing ours on
/// it would pass, and look as if the fault were mended. That goes for an allocation too, unless the
/// command `judges_allocations`.
pub fn read(
    session: &mut Session,
    files: &[PathBuf],
    testing: &Testing,
    judges_allocations: bool,
) -> Vec<(Case, Option<Allocation>)> {
    let (mut functions, is_named) = (Vec::new(), testing.names_an_allocator());
    session.each_file(files, |session, file| {
        if let Some(diagnostic) = foreign_finding(file.source).filter(|_| !is_named) {
            session.fail::<()>(diagnostic);
            return;
        }
        for function in file.functions() {
            let read = case(file.source, function, is_named || judges_allocations);
            functions.extend(read.map_or_else(|diagnostic| session.fail(diagnostic), Some));
        }
    });
    functions
}

fn foreign_finding(source: &Source) -> Option<Diagnostic<'static>> {
    let is_ours = |name: &str| name.starts_with(OURS);
    let other = Finding::allocators_in(&source.text).find(|name| !name.is_some_and(is_ours))?;
    let title = match other {
        Some(name) => format!("{} is a finding about another allocator: {name}", source.name),
        None => format!("{} is a finding that does not name its allocator", source.name),
    };
    Some(Diagnostic::bad_input(title).help(NAME_AN_ALLOCATOR))
}

fn case<'s>(
    source: &'s Source,
    function: &FunctionText<'_>,
    may_be_allocated: bool,
) -> Result<(Case, Option<Allocation>), Diagnostic<'s>> {
    let mut unit = function.parse().map_err(|error| Diagnostic::syntax(source, &error))?;
    validate(&unit.machine, &unit.body).map_err(|error| explain::invalid(source, &unit, &error))?;
    if unit.allocation.is_some() && !may_be_allocated {
        let cause = "it has an allocation, which a replay would discard";
        let help = format!("`regproof run` judges the allocation; or else {NAME_AN_ALLOCATOR}");
        return Err(explain::bad_function(source, &unit, cause).help(help));
    }
    let allocation = unit.allocation.take();
    Ok((unit.into(), allocation))
}
