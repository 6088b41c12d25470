//! `regproof check --original`.

use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::job::{Job, Record};
use crate::session::{File, Session};
use crate::source::Source;
use regproof_lir::check_unchanged;
use regproof_lir::text::FunctionText;
use std::collections::{BTreeMap, VecDeque};

/// Which function of the original each one of a file stands for.
pub struct Pairing<'a> {
    source: &'a Source,
    originals: Vec<&'a FunctionText<'a>>,
    /// For each function of the file, its original's position, or why it has none.
    partners: Vec<Result<usize, &'static str>>,
    /// The positions of the originals that the file lacks.
    missing: Vec<usize>,
}

impl<'a> Pairing<'a> {
    pub fn new(original: &'a File<'a>, file: &File<'_>) -> Self {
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

    pub fn compare(&self, job: &mut Job<'_>) -> Option<()> {
        let Job { source, unit, record, index, .. } = job;
        let original = match self.partners[*index] {
            Ok(at) => record.parse(self.source, self.originals[at])?,
            Err(why) => {
                let diagnostic = Diagnostic::wrong(format!("`{}` {why}", unit.body.name()));
                return record.fail(diagnostic.rule("unchanged").places(source, unit, []));
            }
        };
        match check_unchanged((&original.machine, &original.body), (&unit.machine, &unit.body)) {
            Ok(()) => {
                // Only the original says what may be assumed of slots.
                unit.machine = original.machine;
                Some(())
            }
            Err(change) => {
                record.fail(explain::changed((source, unit), (self.source, &original), &change))
            }
        }
    }

    /// Reports the originals that `file` lacks, and returns how many there are.
    pub fn report_missing(&self, session: &mut Session, file: &Source) -> usize {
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
