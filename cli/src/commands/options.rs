//! Options and kinds of value that several commands have.

use crate::job::Job;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regproof_core::{Algorithm, Options};
use std::time::Duration;

/// The options of the commands that allocate.
#[derive(clap::Args)]
pub struct Allocating {
    /// How to choose registers
    #[arg(long, value_name = "NAME", default_value = Algorithm::default().name(), value_parser = algorithms())]
    algorithm: Algorithm,
    /// Drop each move whose destination holds its value already
    #[arg(long)]
    prune: bool,
    /// Remove copies at the end, by renaming registers
    #[arg(long)]
    coalesce: bool,
    /// Count each move as running this many more times for each call, to make the code smaller
    #[arg(long, value_name = "TIMES", default_value_t = 0.0, value_parser = size_weight)]
    size_weight: f32,
    /// Save callee-saved registers with moves, on only the paths that use them
    #[arg(long)]
    shrink_wrap: bool,
    /// Do not run the checker
    #[arg(long)]
    pub no_check: bool,
}

impl Allocating {
    pub fn options(&self) -> Options<'static> {
        let options = Options::new().algorithm(self.algorithm).size_weight(self.size_weight);
        options.prune(self.prune).coalesce(self.coalesce).shrink_wrap(self.shrink_wrap)
    }

    pub fn check(&self, job: &mut Job<'_>) -> Option<()> {
        if self.no_check { Some(()) } else { job.check() }
    }
}

pub fn algorithms() -> impl TypedValueParser<Value = Algorithm> {
    let names = PossibleValuesParser::new(Algorithm::ALL.iter().map(|algorithm| algorithm.name()));
    names.map(|name| Algorithm::from_name(&name).unwrap_or_default())
}

fn size_weight(text: &str) -> Result<f32, &'static str> {
    let weight = text.parse().ok().filter(|weight: &f32| weight.is_finite() && *weight >= 0.0);
    weight.ok_or("it must be a number, 0 or more")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number of seconds above 0")
}
