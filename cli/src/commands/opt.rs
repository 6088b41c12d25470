//! `regproof opt`.

use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::job::Job;
use crate::listing::Listing;
use crate::session::Session;
use crate::words::printable;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regproof_lir::{Function, Inst};
use regproof_opt::{Error, Options, Pass, optimize};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

const EXAMPLES: &str = "\
Examples:
  regproof opt examples/naive_blur.lir
  regproof opt --passes gvn,dce in.lir -o out.lir
  regproof opt examples/naive_hash.lir --exact 'exact_*' | regproof run -";

/// Run passes that lower register pressure, and print the LIR
///
/// An allocation in the input is discarded. Nothing is written unless every function succeeds.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Opt {
    /// LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The passes to run, in order [default: all, and some more than once]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = passes())]
    passes: Option<Vec<Pass>>,
    /// Promise that these functions resume with the exact result of an overflow, so that `bits` may
    /// drop guards that name them. A name may end in `*`
    #[arg(long, value_name = "FUNCTION,...", value_delimiter = ',')]
    exact: Vec<String>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

fn passes() -> impl TypedValueParser<Value = Pass> {
    let names = PossibleValuesParser::new(Pass::ALL.iter().map(|pass| pass.name()));
    names.try_map(|name| Pass::from_name(&name).ok_or("there is no such pass"))
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

impl Opt {
    pub fn run(self, session: &mut Session) {
        let is_exact = |name: &str| self.exact.iter().any(|pattern| matches(pattern, name));
        let passes = self.passes.as_deref().unwrap_or(Pass::PIPELINE);
        let options = Options::new().passes(passes).exact(&is_exact);
        let is_named: Vec<AtomicBool> = self.exact.iter().map(|_| false.into()).collect();
        let Some(mut listing) = Listing::new(session, self.output.as_deref(), &self.files) else {
            return;
        };
        session.each_file(&self.files, |session, file| {
            listing.add(session, file, |job| {
                let body = &job.unit.body;
                let insts = (0..body.num_insts() as u32).map(Inst::new);
                for name in insts.filter_map(|inst| body.named_function(inst)) {
                    let patterns = self.exact.iter().zip(&is_named);
                    let found = patterns.filter(|(pattern, _)| matches(pattern, name));
                    found.for_each(|(_, is_named)| is_named.store(true, Ordering::Relaxed));
                }
                replace_body(job, &options)
            });
        });
        for (pattern, _) in
            self.exact.iter().zip(is_named).filter(|it| !it.1.load(Ordering::Relaxed))
        {
            let title = format!("--exact: no guard names `{}`", printable(pattern));
            session.show(&Diagnostic::warning(title));
        }
        listing.finish(session);
    }
}

fn replace_body(job: &mut Job<'_>, options: &Options<'_>) -> Option<()> {
    let Job { source, unit, record, .. } = job;
    unit.allocation = None;
    match optimize(&unit.machine, &unit.body, options) {
        Ok(body) => {
            record.field("instructions_before", unit.body.num_insts());
            record.field("instructions_after", body.num_insts());
            unit.body = body;
            Some(())
        }
        Err(Error::Invalid(error)) => record.fail(explain::invalid(source, unit, &error)),
        Err(error) => {
            let title = explain::titled(unit, error);
            record.fail(Diagnostic::wrong(title).note("this is a bug in regproof"))
        }
    }
}
