//! The options that `fuzz` and `reduce` share.

use super::command::Protocol;
use crate::commands::options::seconds;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use regproof_core::Algorithm;
use regproof_fuzz::{Feature, Features};
use std::{path::PathBuf, time::Duration};

pub const DEFAULT_TIMEOUT: &str = "10";
/// How the name of our own allocator starts, in reports and in saved findings.
pub const OURS: &str = "regproof --algorithm ";
const ALL_ALGORITHMS: &str = "all";

/// The options that the two commands share.
#[derive(clap::Args)]
pub struct Testing {
    /// A shell command that reads a function on standard input and prints its allocation
    /// [default: regproof's own allocator]
    #[arg(long, value_name = "CMD")]
    pub allocator_cmd: Option<String>,
    /// How the command gets its functions
    #[arg(long, value_name = "NAME", default_value = "lir", requires = "allocator_cmd")]
    pub protocol: Protocol,
    /// Use this machine only: a built-in one, or the one that a file has
    #[arg(long, value_name = "NAME|FILE")]
    pub machine: Option<PathBuf>,
    /// Use only the machines, shapes of instruction and kinds of control flow that these files have
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["machine", "all_features"])]
    pub like: Vec<PathBuf>,
    /// Which of regproof's own algorithms to test [default: all]
    #[arg(long, value_name = "NAME", value_parser = algorithms(), conflicts_with = "allocator_cmd")]
    pub algorithm: Option<String>,
    /// The folder for findings
    #[arg(long, value_name = "DIR", default_value = "findings")]
    pub out: PathBuf,
    /// Use no other features than these
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = features(), hide_possible_values = true)]
    only: Option<Vec<Feature>>,
    /// Use these features too. With --allocator-cmd, those that need LIR version 2 are off by default
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = features(), hide_possible_values = true)]
    with: Vec<Feature>,
    /// Use every feature, those of LIR version 2 included [default without --allocator-cmd]
    #[arg(long, conflicts_with = "only")]
    all_features: bool,
    /// Leave out these features
    #[arg(long, value_name = "FEATURE,...", value_delimiter = ',', value_parser = features(), hide_possible_values = true)]
    without: Vec<Feature>,
    /// Count an answer that takes longer than this as a hang
    #[arg(long, value_name = "SECONDS", default_value = DEFAULT_TIMEOUT, value_parser = seconds)]
    pub timeout: Duration,
    /// Stop at this many distinct findings
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_findings: u16,
    /// Write a JUnit report to this file, or to standard output for `-`
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

fn algorithms() -> PossibleValuesParser {
    PossibleValuesParser::new(Algorithm::ALL.iter().map(|it| it.name()).chain([ALL_ALGORITHMS]))
}

fn features() -> impl TypedValueParser<Value = Feature> {
    let names = PossibleValuesParser::new(Feature::ALL.iter().map(|feature| feature.name()));
    names.try_map(|name| Feature::from_name(&name).ok_or("there is no such feature"))
}

impl Testing {
    /// The features that the switches make of the `default` ones.
    pub fn features(&self, default: Features) -> Features {
        let unnamed = match () {
            () if self.only.is_some() => Features::NONE,
            () if self.all_features => Features::ALL,
            () => default,
        };
        unnamed.without(self.without.iter().copied()).with(self.named_features().iter())
    }

    /// Those of the features that were asked for by name.
    pub fn named_features(&self) -> Features {
        let named = self.only.iter().flatten().chain(&self.with).copied();
        Features::NONE.with(named).without(self.without.iter().copied())
    }

    /// The option that names `feature`.
    pub fn option_for(&self, feature: Feature) -> &'static str {
        if self.with.contains(&feature) { "--with" } else { "--only" }
    }

    pub fn names_an_allocator(&self) -> bool {
        self.allocator_cmd.is_some() || self.algorithm.is_some()
    }

    /// The allocator under test, as reports and saved findings name it.
    pub fn allocator(&self) -> String {
        let algorithm = self.algorithm.as_deref().unwrap_or(ALL_ALGORITHMS);
        self.allocator_cmd.clone().unwrap_or_else(|| format!("{OURS}{algorithm}"))
    }
}
