//! `regproof view`.

use crate::commands::options::algorithms;
use crate::diagnostic::{Diagnostic, Status};
use crate::explain;
use crate::job::Job;
use crate::session::{File, Session};
use crate::source::is_standard;
use regproof_core::{Algorithm, Options};
use regproof_lir::text::{FunctionText, Item};
use regproof_view::{Entry, Side, difference, page};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  regproof view examples/sort.lir -o page.html
  regproof view examples/wrong/swap.lir -o page.html    opens on the fault
  regproof view in.lir --against theirs.lir -o page.html
  regproof alloc in.lir --algorithm greedy | regproof view in.lir --against - -o page.html";

/// Write a web page that shows where each value lives
///
/// What has no allocation is allocated first. The page is one file, and uses no network. It is
/// written for a wrong allocation too, and then opens on the fault.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct View {
    /// A LIR file, or `-` for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Show each function beside its allocation in this file
    #[arg(long, value_name = "OTHER")]
    against: Option<PathBuf>,
    /// Show only the functions of this name; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// How to choose registers
    #[arg(long, value_name = "NAME", default_value = Algorithm::default().name(), value_parser = algorithms())]
    algorithm: Algorithm,
}

impl View {
    pub fn run(self, session: &mut Session) {
        let path = self.output.as_deref().filter(|path| !is_standard(path));
        if let Some(output) = session.output(path, [&self.file].into_iter().chain(&self.against))
            && let Some(parts) = self.page(session, path)
        {
            session.write(&output, &parts);
        }
    }

    /// The page, unless some of the input is bad.
    fn page(&self, session: &mut Session, path: Option<&Path>) -> Option<Vec<String>> {
        if session.settings.json && path.is_none() {
            let diagnostic = Diagnostic::bad_input("--json leaves no room for the page");
            return session.fail(diagnostic.help("name a file for it: -o page.html"));
        }
        let source = session.read(&self.file)?;
        let other_source = match &self.against {
            Some(path) => Some(session.read(path)?),
            None => None,
        };
        let file = session.outline(&source).and_then(|file| self.choose(session, file))?;
        let other = match &other_source {
            Some(source) => Some(session.outline(source)?),
            None => None,
        };
        let partners = other.as_ref().map(|other| (other, partners(&file, other)));
        let shown = session.each_function(&file, |job| {
            let partner = partners.as_ref().map(|(other, all)| (*other, all[job.index]));
            self.function(job, partner)
        });
        let shown: Option<Vec<_>> = shown.into_iter().collect();
        let shown = shown.filter(|_| session.status() != Status::BadInput)?;
        let files = [Some(&source), other_source.as_ref()].into_iter().flatten();
        Some(page(&Vec::from_iter(files.map(|source| source.name.as_str())), shown))
    }

    /// `file`, with only the functions that were asked for.
    fn choose<'s>(&self, session: &mut Session, mut file: File<'s>) -> Option<File<'s>> {
        let lacks = |name: &&String| file.functions().all(|function| function.name() != *name);
        if let Some(name) = self.functions.iter().find(lacks) {
            let title = format!("{} has no function `{name}`", file.source.name);
            return session.fail(Diagnostic::bad_input(title));
        }
        let is_wanted = |name: &str| self.functions.iter().any(|wanted| wanted == name);
        if !self.functions.is_empty() {
            file.items.retain(|item| matches!(item, Item::Function(it) if is_wanted(it.name())));
        }
        Some(file)
    }

    fn function(
        &self,
        job: &mut Job<'_>,
        partner: Option<(&File<'_>, Option<&FunctionText<'_>>)>,
    ) -> Option<Entry> {
        let first = self.side(job)?;
        job.record.details.overhead = Some(first.overhead());
        let Some((file, function)) = partner else { return Some(Entry::new(first, None)) };
        let other = self.other_side(job, file, function)?;
        job.record.details.overhead_against = Some(other.overhead());
        Some(Entry::new(first, Some(other)))
    }

    fn side(&self, job: &mut Job<'_>) -> Option<Side> {
        job.allocate_if_needed(Options::new().algorithm(self.algorithm).trace(true))?;
        // A wrong allocation is reported, and still gets its page.
        job.check();
        let side = Side::new(&job.unit, job.prologue.map(|_| self.algorithm.name()));
        let side = side.map(|side| side.with_reasons(&job.unit, &job.trace));
        let refuse = |cause| {
            let cause = format!("this cannot be shown: {cause}");
            job.record.fail(explain::bad_function(job.source, &job.unit, cause))
        };
        side.map_or_else(refuse, Some)
    }

    /// The allocation that `file` has for the function of `job`, in `function`.
    fn other_side(
        &self,
        job: &mut Job<'_>,
        file: &File<'_>,
        function: Option<&FunctionText<'_>>,
    ) -> Option<Side> {
        let Some(function) = function else {
            let cause = format!("{} has no such function to set against it", file.source.name);
            let diagnostic = explain::bad_function(job.source, &job.unit, cause);
            return job.record.fail(diagnostic.help("`--function NAME` shows only some functions"));
        };
        let (source, unit) = (file.source, job.record.parse(file.source, function)?);
        let Job { tools, record, index, .. } = job;
        let mut other = Job {
            source,
            index: *index,
            unit,
            prologue: None,
            trace: Default::default(),
            tools,
            record,
        };
        other.validate()?;
        let mut diagnostic = match difference(&job.unit, &other.unit) {
            Ok(None) => return self.side(&mut other),
            Ok(Some(it)) => explain::changed((source, &other.unit), (job.source, &job.unit), &it),
            Err(error) => explain::bad_function(source, &other.unit, error),
        };
        diagnostic.status = Status::BadInput;
        other.record.fail(diagnostic.help("`--against` takes two allocations of the same function"))
    }
}

/// For each function of `file`, the one of `other` that has its name, and its place among those.
fn partners<'f, 's>(file: &File<'_>, other: &'f File<'s>) -> Vec<Option<&'f FunctionText<'s>>> {
    let mut by_name: HashMap<&str, VecDeque<_>> = HashMap::new();
    other.functions().for_each(|it| by_name.entry(it.name()).or_default().push_back(it));
    file.functions().map(|function| by_name.get_mut(function.name())?.pop_front()).collect()
}
