//! `regproof stats`.

use crate::commands::options::Allocating;
use crate::job::Job;
use crate::session::Session;
use crate::words::printable;
use regproof_core::cost::{self, Cost, Total};
use regproof_lir::text::Unit;
use regproof_view::COUNTS;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  regproof stats examples/*.lir
  regproof stats in.lir theirs.lir    compare our allocation of in.lir with another
  regproof stats in.lir --json        one line for each function";

/// Count loads, stores, copies and frame bytes, and weigh them as overhead
///
/// What has no allocation is allocated first. Each line gives the totals of a file.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Stats {
    /// LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    allocating: Allocating,
}

/// A column is this wide, or as wide as its heading.
const COLUMN_WIDTH: usize = 7;

impl Stats {
    pub fn run(self, session: &mut Session) {
        let counts = COUNTS.map(|(name, _)| name);
        let headings = [&["functions"], &counts[..], &["overhead"]].concat();
        let mut first_line = Some(line(&headings, &headings, "file"));
        session.each_file(&self.files, |session, file| {
            let costs = session.each_function(file, |job| self.measure(job));
            // A total that leaves out some functions would mislead.
            let Some(costs) = costs.into_iter().collect::<Option<Vec<Cost>>>() else { return };
            let mut total = Total::default();
            costs.iter().for_each(|cost| total.add(cost));
            let total = total.cost();
            let mut cells = vec![costs.len().to_string()];
            cells.extend(COUNTS.map(|(_, count)| count(&total).to_string()));
            cells.push(format!("{:.4}", total.overhead));
            session.say(&first_line.take().unwrap_or_default());
            session.say(&line(&headings, &cells, &printable(&file.source.name)));
        });
    }

    fn measure(&self, job: &mut Job<'_>) -> Option<Cost> {
        job.allocate_if_needed(self.allocating.options())?;
        self.allocating.check(job)?;
        let Unit { machine, body, allocation, .. } = &job.unit;
        let cost = cost::measure(machine, body, allocation.as_ref()?);
        job.record
            .details
            .counts
            .extend(COUNTS.map(|(name, count)| (name.into(), count(&cost).into())));
        job.record.details.overhead = Some(cost.overhead);
        Some(cost)
    }
}

fn line(headings: &[&str], cells: &[impl AsRef<str>], file: &str) -> String {
    let cells = headings
        .iter()
        .zip(cells)
        .map(|(heading, cell)| format!("{:>1$}  ", cell.as_ref(), heading.len().max(COLUMN_WIDTH)));
    cells.collect::<String>() + file + "\n"
}
