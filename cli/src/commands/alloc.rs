//! `regproof alloc`.

use super::Allocating;
use crate::listing::Listing;
use crate::session::Session;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  regproof alloc examples/sum.lir
  regproof alloc in.lir -o out.lir --timings
  my-compiler --dump-lir | regproof alloc -";

/// Allocate, check, and print the allocated LIR
///
/// An allocation in the input is discarded. Nothing is written unless every function succeeds.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Alloc {
    /// LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    allocating: Allocating,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Alloc {
    pub fn run(self, session: &mut Session) {
        let mut listing = Listing::new(session, self.output.as_deref());
        session.each_file(&self.files, |session, file| {
            listing.add(session, file, |job| {
                job.allocate(self.allocating.algorithm)?;
                self.allocating.check(job)
            });
        });
        listing.finish(session);
    }
}
