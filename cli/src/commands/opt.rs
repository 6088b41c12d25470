//! `regproof opt`.

use crate::diagnostic::Diagnostic;
use crate::explain;
use crate::job::Job;
use crate::json::Sizes;
use crate::listing::Listing;
use crate::session::Session;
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
    /// drop guards that name them. A name may end in `*`. One in double quotes is taken as it is
    #[arg(long, value_name = "FUNCTION,...", value_parser = patterns)]
    exact: Vec<Patterns>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
}

fn passes() -> impl TypedValueParser<Value = Pass> {
    let names = PossibleValuesParser::new(Pass::ALL.iter().map(|pass| pass.name()));
    names.try_map(|name| Pass::from_name(&name).ok_or("there is no such pass"))
}

/// A name, or the start of some.
#[derive(Clone)]
struct Pattern {
    text: String,
    is_prefix: bool,
}

impl Pattern {
    fn matches(&self, name: &str) -> bool {
        if self.is_prefix { name.starts_with(&self.text) } else { name == self.text }
    }
}

/// Under another name, so that clap takes the list for one value.
type Patterns = Vec<Pattern>;

/// Splits `list` at its commas. In double quotes, `,` and `*` are part of the name, and so is any
/// character after a backslash.
fn patterns(list: &str) -> Result<Patterns, &'static str> {
    let blank = Pattern { text: String::new(), is_prefix: false };
    let (mut patterns, mut last) = (Vec::new(), blank.clone());
    let (mut chars, mut is_quoted) = (list.chars().peekable(), false);
    while let Some(c) = chars.next() {
        match (c, is_quoted) {
            ('"', _) => is_quoted = !is_quoted,
            ('\\', true) => last.text.extend(chars.next()),
            (',', false) => patterns.push(std::mem::replace(&mut last, blank.clone())),
            ('*', false) if matches!(chars.peek(), None | Some(',')) => last.is_prefix = true,
            _ => last.text.push(c),
        }
    }
    patterns.push(last);
    if is_quoted { Err("a name has no closing quote") } else { Ok(patterns) }
}

impl Opt {
    pub fn run(self, session: &mut Session) {
        let exact = self.exact.concat();
        let is_exact = |name: &str| exact.iter().any(|pattern| pattern.matches(name));
        let passes = self.passes.as_deref().unwrap_or(Pass::PIPELINE);
        let options = Options::new().passes(passes).exact(&is_exact);
        let is_named: Vec<AtomicBool> = exact.iter().map(|_| false.into()).collect();
        let Some(mut listing) = Listing::new(session, self.output.as_deref(), &self.files) else {
            return;
        };
        session.each_file(&self.files, |session, file| {
            listing.add(session, file, |job| {
                let body = &job.unit.body;
                let insts = (0..body.num_insts() as u32).map(Inst::new);
                for name in insts.filter_map(|inst| body.named_function(inst)) {
                    let patterns = exact.iter().zip(&is_named);
                    let found = patterns.filter(|(pattern, _)| pattern.matches(name));
                    found.for_each(|(_, is_named)| is_named.store(true, Ordering::Relaxed));
                }
                replace_body(job, &options)
            });
        });
        for (pattern, _) in exact.iter().zip(is_named).filter(|it| !it.1.load(Ordering::Relaxed)) {
            let star = if pattern.is_prefix { "*" } else { "" };
            let title = format!("--exact: no guard names `{}{star}`", pattern.text);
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
            record.details.sizes = Some(Sizes {
                instructions_before: unit.body.num_insts(),
                instructions_after: body.num_insts(),
            });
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
