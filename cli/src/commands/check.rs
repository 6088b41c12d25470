//! `regproof check`.

use super::summarize;
use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::job::{Job, Record};
use crate::listing::Listing;
use crate::session::{File, Session};
use crate::source::Source;
use regproof_lir::check_unchanged;
use regproof_lir::text::FunctionText;
use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  regproof check examples/wrong/clobbered.lir
  my-allocator < in.lir | regproof check - --original in.lir
  regproof check out.lir --fill-safepoints -o filled.lir";

/// Judge allocated functions, whoever allocated them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// Allocated LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also check that each FILE is this one with nothing but allocations added
    #[arg(long, value_name = "FILE")]
    original: Option<PathBuf>,
    /// Take the verdict of the checker that is proved sound in Lean
    #[arg(long, conflicts_with = "fill_safepoints")]
    proved: bool,
    /// Take functions that assign a value more than once
    #[arg(long)]
    non_ssa: bool,
    /// Work out the safepoint entries and live registers, check the result, and print it
    #[arg(long)]
    fill_safepoints: bool,
    /// With --fill-safepoints, write to this file instead of standard output
    #[arg(short, long, value_name = "OUT", requires = "fill_safepoints")]
    output: Option<PathBuf>,
}

impl Check {
    pub fn run(self, session: &mut Session) {
        let Some(path) = &self.original else { return self.judge(session, None) };
        let Some(source) = session.read(path) else { return };
        if let Some(original) = session.outline(&source) {
            self.judge(session, Some(&original));
        }
    }

    fn judge(&self, session: &mut Session, original: Option<&File<'_>>) {
        let program = match self.proved.then(regproof_proved::find).transpose() {
            Ok(program) => program,
            Err(error) => {
                session.fail::<()>(Diagnostic::bad_input(error.to_string()));
                return;
            }
        };
        let mut listing =
            self.fill_safepoints.then(|| Listing::new(session, self.output.as_deref()));
        session.each_file(&self.files, |session, file| {
            let pairing = original.map(|original| Pairing::new(original, file));
            let work = |job: &mut Job<'_>| {
                // A function that an allocator has changed is its fault, even if no longer valid.
                pairing.as_ref().map_or(Some(()), |pairing| pairing.compare(job))?;
                // Either checker has its own rules for a well-formed function.
                if !self.non_ssa {
                    job.validate()?;
                }
                match &program {
                    Some(program) => crate::proved::judge(job, program),
                    None if self.fill_safepoints => job.fill_safepoints(),
                    None => job.check(),
                }
            };
            let results = match &mut listing {
                Some(listing) => {
                    listing.add(session, file, work);
                    None
                }
                None => Some(session.each_function(file, work)),
            };
            let missing = pairing.map_or(0, |pairing| pairing.report_missing(session, file.source));
            if let Some(mut results) = results {
                results.resize(results.len() + missing, None);
                summarize(session, file, &results, "accepted");
            }
        });
        if let Some(listing) = listing {
            listing.finish(session);
        }
    }
}

/// Which function of the original each one of a file stands for.
struct Pairing<'a> {
    source: &'a Source,
    originals: Vec<&'a FunctionText<'a>>,
    /// For each function of the file, its original's position, or why it has none.
    partners: Vec<Result<usize, &'static str>>,
    /// The positions of the originals that the file lacks.
    missing: Vec<usize>,
}

impl<'a> Pairing<'a> {
    fn new(original: &'a File<'a>, file: &File<'_>) -> Self {
        let originals: Vec<_> = original.functions().collect();
        let mut unpaired: BTreeMap<&str, VecDeque<usize>> = BTreeMap::new();
        for (at, function) in originals.iter().enumerate() {
            unpaired.entry(function.name()).or_default().push_back(at);
        }
        let mut previous = None;
        let partners = file.functions().map(|function| {
            let at = unpaired.get_mut(function.name()).and_then(VecDeque::pop_front);
            let at = at.ok_or("is not in the original")?;
            if previous.replace(at) < Some(at) {
                Ok(at)
            } else {
                Err("is out of the original's order")
            }
        });
        let partners = partners.collect();
        let mut missing: Vec<usize> = unpaired.into_values().flatten().collect();
        missing.sort_unstable();
        Self { source: original.source, originals, partners, missing }
    }

    fn compare(&self, job: &mut Job<'_>) -> Option<()> {
        let Job { source, unit, record, index, .. } = job;
        let original = match self.partners[*index] {
            Ok(at) => record.parse(self.source, self.originals[at])?,
            Err(why) => {
                let diagnostic = Diagnostic::wrong(format!("`{}` {why}", unit.body.name()));
                return record.fail(diagnostic.rule("unchanged").places(source, unit, []));
            }
        };
        match check_unchanged((&original.machine, &original.body), (&unit.machine, &unit.body)) {
            Ok(()) => Some(()),
            Err(change) => {
                record.fail(explain::changed((source, unit), (self.source, &original), &change))
            }
        }
    }

    /// Reports the originals that `file` lacks, and returns how many there are.
    fn report_missing(&self, session: &mut Session, file: &Source) -> usize {
        for function in self.missing.iter().map(|&at| self.originals[at]) {
            let start = function.span().start;
            let header = start..self.source.whole_lines(start..start).end;
            let title = format!("`{}` is missing from {}", function.name(), file.name);
            let diagnostic = Diagnostic::wrong(title).rule("unchanged");
            let mut record = Record::default();
            record.fail::<()>(diagnostic.spans(self.source, [(header, "the original".into())]));
            session.report(file, function.name(), record);
        }
        self.missing.len()
    }
}
