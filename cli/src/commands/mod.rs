//! The commands, one to a module.

mod alloc;
mod check;
mod completions;
mod fuzz;
mod opt;
mod prove;
mod run;
mod stats;
mod view;

use crate::job::Job;
use crate::session::{File, Session};
use crate::words::{count, printable};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regproof_core::{Algorithm, Options};
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    Alloc(alloc::Alloc),
    Check(check::Check),
    Run(run::Run),
    Stats(stats::Stats),
    View(view::View),
    Fuzz(fuzz::Fuzz),
    Reduce(fuzz::Reduce),
    Prove(prove::Prove),
    Opt(opt::Opt),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, session: &mut Session) {
        match self {
            Self::Alloc(command) => command.run(session),
            Self::Check(command) => command.run(session),
            Self::Run(command) => command.run(session),
            Self::Stats(command) => command.run(session),
            Self::View(command) => command.run(session),
            Self::Fuzz(command) => command.run(session),
            Self::Reduce(command) => command.run(session),
            Self::Prove(command) => command.run(session),
            Self::Opt(command) => command.run(session),
            Self::Completions(command) => command.run(session),
        }
    }
}

/// The options of the commands that allocate.
#[derive(clap::Args)]
struct Allocating {
    /// How to choose registers
    #[arg(long, value_name = "NAME", default_value = Algorithm::default().name(), value_parser = algorithms())]
    algorithm: Algorithm,
    /// Drop each move whose destination holds its value already
    #[arg(long)]
    prune: bool,
    /// Do not run the checker
    #[arg(long)]
    no_check: bool,
}

impl Allocating {
    fn options(&self) -> Options<'static> {
        Options::new().algorithm(self.algorithm).prune(self.prune)
    }

    fn check(&self, job: &mut Job<'_>) -> Option<()> {
        if self.no_check { Some(()) } else { job.check() }
    }
}

fn algorithms() -> impl TypedValueParser<Value = Algorithm> {
    let names = PossibleValuesParser::new(Algorithm::ALL.iter().map(|algorithm| algorithm.name()));
    names.map(|name| Algorithm::from_name(&name).unwrap_or_default())
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}

/// Says how many of a file's functions have `passed`, which is said as `verdict`.
fn summarize<T>(session: &mut Session, file: &File<'_>, results: &[Option<T>], verdict: &str) {
    let (passed, all) = (results.iter().flatten().count(), count(results.len(), "function"));
    let tally = if passed == results.len() { all } else { format!("{passed} of {all}") };
    session.say(&format!("{}: {tally} {verdict}\n", printable(&file.source.name)));
}
