//! `regproof view`.
//!
//! Each allocation is laid out as a [`Sheet`], followed to find its [`Places`], and encoded as
//! [`data`] for the scripts in `assets/`, which only draw.

mod align;
mod compare;
mod contents;
mod data;
mod fault;
mod lines;
mod live;
mod numbers;
mod page;
mod places;
mod sheet;
#[cfg(test)]
mod tests;

use super::algorithms;
use super::stats::COUNTS;
use crate::diagnostic::{Diagnostic, Status};
use crate::explain;
use crate::job::Job;
use crate::session::{File, Session};
use crate::source::is_standard;
use places::Places;
use regproof_core::cost;
use regproof_core::{Algorithm, Options};
use regproof_lir::text::{FunctionText, Item, Unit};
use serde_json::{Value, json};
use sheet::Sheet;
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

/// One allocation of a function.
struct Side {
    sheet: Sheet,
    /// What the list of functions needs.
    summary: Value,
    /// What is read only once the function is opened.
    detail: Value,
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
        let (functions, details): (Vec<Value>, Vec<String>) = shown.into_iter().unzip();
        let files = [Some(&source), other_source.as_ref()].into_iter().flatten();
        let index = json!({
            "files": Value::from_iter(files.map(|source| source.name.as_str())),
            "counts": COUNTS.map(|(name, _)| name),
            "functions": functions,
        });
        Some(page::assemble([page::data_element("index", &index)].into_iter().chain(details)))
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

    /// A function's entry in the index, and its own element.
    fn function(
        &self,
        job: &mut Job<'_>,
        partner: Option<(&File<'_>, Option<&FunctionText<'_>>)>,
    ) -> Option<(Value, String)> {
        let mut sides = vec![self.side(job)?];
        job.record.field("overhead", sides[0].summary["overhead"].clone());
        if let Some((file, function)) = partner {
            let other = self.other_side(job, file, function)?;
            job.record.field("overhead_against", other.summary["overhead"].clone());
            let gaps = align::align([&sides[0].sheet, &other.sheet]);
            sides.push(other);
            sides.iter_mut().zip(gaps).for_each(|(side, gaps)| side.detail["gaps"] = json!(gaps));
        }
        let (summaries, details): (Vec<Value>, Vec<Value>) =
            sides.into_iter().map(|side| (side.summary, side.detail)).unzip();
        let element = page::data_element(&format!("function-{}", job.index), &details.into());
        Some((json!({ "name": job.unit.body.name(), "sides": summaries }), element))
    }

    fn side(&self, job: &mut Job<'_>) -> Option<Side> {
        job.allocate_if_needed(Options::new().algorithm(self.algorithm))?;
        let is_right = job.check().is_some();
        let Unit { machine, body, allocation, .. } = &job.unit;
        let cost = cost::measure(machine, body, allocation.as_ref()?);
        let laid_out = Sheet::new(&job.unit).and_then(|sheet| {
            let limit = live::MAX_INTERVALS;
            let places = Places::new(&sheet).ok_or(format!("it has over {limit} intervals"))?;
            Ok((sheet, places))
        });
        let (sheet, places) = match laid_out {
            Ok(both) => both,
            Err(cause) => {
                let cause = format!("this cannot be shown: {cause}");
                return job.record.fail(explain::bad_function(job.source, &job.unit, cause));
            }
        };
        // The sheet has blocks and numbers of its own, which the error must refer to.
        let check = || regproof_checker::check(machine, &sheet.unit.body, &sheet.allocation).err();
        let error = if is_right { None } else { check() };
        let summary = json!({
            "overhead": cost.overhead,
            "counts": COUNTS.map(|(_, count)| count(&cost)),
            "algorithm": job.prologue.map(|_| self.algorithm.name()),
            "rule": error.as_ref().map(|error| error.kind().rule()),
        });
        Some(Side { detail: data::encode(&sheet, &places, error.as_ref()), sheet, summary })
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
        let mut other = Job { source, index: *index, unit, prologue: None, tools, record };
        other.validate()?;
        let mut diagnostic = match compare::difference(&job.unit, &other.unit) {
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
