//! `regproof alloc`.

mod assembly;

use crate::commands::options::Allocating;
use crate::document::Document;
use crate::listing::Listing;
use crate::session::Session;
use assembly::Assembly;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  regproof alloc examples/sum.lir
  regproof alloc examples/sum.lir --trace
  regproof alloc in.lir -o out.lir --timings
  regproof alloc examples/tree.lir --emit asm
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
    /// What to print
    #[arg(long, value_name = "FORM", default_value = "lir")]
    emit: Form,
    /// Say in comments why each value got its register or lost it
    #[arg(long, conflicts_with = "emit")]
    trace: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// The allocated functions
    Lir,
    /// The same, in the JSON form
    Json,
    /// The x86-64 code of executable functions
    Asm,
}

impl Alloc {
    pub fn run(self, session: &mut Session) {
        if matches!(self.emit, Form::Json) {
            return self.print_document(session);
        }
        let spared = if matches!(self.emit, Form::Lir) { &[] } else { &self.files[..] };
        let Some(mut listing) = Listing::new(session, self.output.as_deref(), spared) else {
            return;
        };
        let options = self.allocating.options().trace(self.trace);
        session.each_file(&self.files, |session, file| match self.emit {
            Form::Lir | Form::Json => {
                listing.guard(session, file, false);
                listing.add(session, file, |job| {
                    job.allocate(options)?;
                    self.allocating.check(job)
                });
            }
            Form::Asm => {
                let assembly = Assembly::new(file, options);
                listing.add_assembly(session, file, |job| {
                    assembly.findings.resume(job).or_else(|| job.allocate(options))?;
                    self.allocating.check(job)?;
                    assembly.of(job)
                });
            }
        });
        listing.finish(session);
    }

    fn print_document(&self, session: &mut Session) {
        let Some(mut document) = Document::new(session, self.output.as_deref(), &self.files) else {
            return;
        };
        session.each_file(&self.files, |session, file| {
            let units = session.each_function(file, |job| {
                job.allocate(self.allocating.options())?;
                self.allocating.check(job)?;
                let mut unit = job.unit.clone();
                *unit.allocation.as_mut()?.prologue_mut() = job.prologue?;
                Some(unit)
            });
            document.module.functions.extend(units.into_iter().flatten());
        });
        document.finish(session, regproof_json::print);
    }
}
