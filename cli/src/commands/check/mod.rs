//! `regproof check`.

mod original;

use crate::job::Job;
use crate::listing::Listing;
use crate::session::{File, Session};
use original::Pairing;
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
        let mut listing = None;
        if self.fill_safepoints {
            listing = Listing::new(session, self.output.as_deref(), self.original.as_slice());
            if listing.is_none() {
                return;
            }
        }
        session.each_file(&self.files, |session, file| {
            let pairing = original.map(|original| Pairing::new(original, file));
            let work = |job: &mut Job<'_>| {
                // A function that an allocator has changed is its fault, even if no longer valid.
                pairing.as_ref().map_or(Some(()), |pairing| pairing.compare(job))?;
                // The checker has its own rules for a well-formed function.
                if !self.non_ssa {
                    job.validate()?;
                }
                if self.fill_safepoints { job.fill_safepoints() } else { job.check() }
            };
            let results = match &mut listing {
                Some(listing) => {
                    listing.guard(session, file, true);
                    listing.add(session, file, work);
                    None
                }
                None => Some(session.each_function(file, work)),
            };
            let missing = pairing.map_or(0, |pairing| pairing.report_missing(session, file.source));
            if let Some(mut results) = results {
                results.resize(results.len() + missing, None);
                session.summarize(file, &results, "accepted");
            }
        });
        if let Some(listing) = listing {
            listing.finish(session);
        }
    }
}
