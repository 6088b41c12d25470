//! `regproof fuzz --llvm`.

mod finding;

use super::options::Testing;
use crate::commands::llvm::wait;
use crate::diagnostic::{Diagnostic, Status};
use crate::session::Session;
use crate::words::{count, printable};
use crate::{json, signals};
use finding::Finding;
use indicatif::ProgressBar;
use rayon::prelude::*;
use regproof_checker::Checker;
use regproof_llvm::{Compiler, Recorded, Verdict, generate};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How many cases a thread runs between two looks at the clock.
const BATCH: u64 = 4;
/// By default a statepoint's operands are spilled before the allocator sees them.
const STATEPOINTS: [&str; 2] =
    ["-use-registers-for-deopt-values", "-max-registers-for-gc-values=4"];
/// The signature of the functions that could not be checked.
const UNCHECKED: &str = "unchecked";

#[derive(Clone, Copy, clap::ValueEnum)]
enum Regalloc {
    Greedy,
    Basic,
    Fast,
}

#[derive(clap::Args)]
#[command(next_help_heading = "LLVM")]
pub struct Options {
    /// Test the allocators of this llc on generated IR, and reduce findings with llvm-reduce
    #[arg(long, value_name = "LLC", conflicts_with_all = ["allocator_cmd", "algorithm", "machine", "like", "only", "with", "all_features", "without", "junit", "replay", "list_features"])]
    pub llvm: Option<OsString>,
    /// The targets, taken in turn [default: the host's architecture]
    #[arg(long, value_name = "TRIPLE,...", value_delimiter = ',', requires = "llvm")]
    triple: Vec<String>,
    /// The allocators, taken in turn [default: all]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', requires = "llvm")]
    regalloc: Vec<Regalloc>,
}

/// When a run ends.
pub struct Limits {
    pub seed: u64,
    pub cases: u64,
    pub duration: Duration,
}

struct Case {
    text: String,
    arguments: Vec<String>,
}

/// The functions that llc compiled and that were not accepted, or else why it failed.
type Outcome = Result<Vec<(Recorded, Verdict)>, String>;

struct Run<'r> {
    llc: &'r OsString,
    compiler: Compiler,
    testing: &'r Testing,
    triples: Vec<String>,
    allocators: Vec<Regalloc>,
    interrupt: &'r AtomicBool,
}

#[derive(Default)]
struct Tally {
    cases: u64,
    failures: u64,
    /// How many cases llc did not compile, and what it said of the first.
    refused: u64,
    refusal: Option<String>,
    /// The seed of the first case of each signature.
    findings: BTreeMap<String, u64>,
}

impl Options {
    pub fn run(
        &self,
        session: &mut Session,
        llc: &OsString,
        testing: &Testing,
        limits: Limits,
    ) -> Result<(), String> {
        let mut triples = self.triple.clone();
        triples.extend(
            triples.is_empty().then(|| format!("{}-unknown-linux-gnu", std::env::consts::ARCH)),
        );
        if let Some(triple) = triples.iter().find(|it| generate(it, 0).is_none()) {
            return Err(format!(
                "--triple: {triple} is not of x86-64, AArch64, RISC-V 64 or MIPS64"
            ));
        }
        let compiler = Some(Compiler::new(llc, &[])?)
            .filter(Compiler::is_llc)
            .ok_or(format!("--llvm: {} is not llc", llc.display()))?;
        let reducer = compiler
            .sibling("llvm-reduce")
            .ok_or("there is no llvm-reduce beside llc: install the rest of LLVM's tools")?;
        testing.can_save()?;
        let allocators = if self.regalloc.is_empty() {
            <Regalloc as clap::ValueEnum>::value_variants().into()
        } else {
            self.regalloc.clone()
        };
        let interrupt = signals::catch().map_err(|error| error.to_string())?;
        let run = Run { llc, compiler, testing, triples, allocators, interrupt: &interrupt };
        let Some(pool) = session.pool(usize::MAX) else { return Ok(()) };
        let started = Instant::now();
        let tally = pool.install(|| run.campaign(&limits));
        let seconds = started.elapsed().as_secs_f64();
        let reduce = |(signature, &seed): (&String, &u64)| run.reduce(&reducer, signature, seed);
        let findings: Vec<io::Result<Finding>> =
            pool.install(|| tally.findings.par_iter().map(reduce).collect());
        for finding in findings {
            finding
                .and_then(|it| run.report(session, &it))
                .map_err(|error| testing.cannot_save(&error))?;
        }
        run.conclude(session, &tally, seconds, limits.seed);
        Ok(())
    }
}

impl Run<'_> {
    fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    fn case(&self, seed: u64) -> Case {
        let (turn, triple) = (
            seed / self.triples.len() as u64,
            &self.triples[(seed % self.triples.len() as u64) as usize],
        );
        let allocator: &[&str] =
            match self.allocators[(turn % self.allocators.len() as u64) as usize] {
                Regalloc::Greedy => &["-O2"],
                Regalloc::Basic => &["-O2", "-regalloc=basic"],
                Regalloc::Fast => &["-O0"],
            };
        let mut arguments = vec![format!("-mtriple={triple}")];
        arguments.extend(allocator.iter().chain(&STATEPOINTS).map(|&it| it.into()));
        Case { text: generate(triple, seed).expect("the triples have been tried"), arguments }
    }

    fn campaign(&self, limits: &Limits) -> Tally {
        let (mut tally, started, progress) =
            (Tally::default(), Instant::now(), ProgressBar::new_spinner());
        let is_full = |tally: &Tally| tally.findings.len() >= self.testing.max_findings.into();
        while tally.cases < limits.cases && started.elapsed() < limits.duration && !is_full(&tally)
        {
            let batch =
                (BATCH * rayon::current_num_threads() as u64).min(limits.cases - tally.cases);
            let seeds: Vec<u64> =
                (0..batch).map(|it| limits.seed.wrapping_add(tally.cases + it)).collect();
            let outcomes: Vec<Outcome> =
                seeds.par_iter().map(|&seed| self.compile(&self.case(seed))).collect();
            if self.is_interrupted() {
                break;
            }
            for (seed, outcome) in seeds.into_iter().zip(outcomes) {
                if is_full(&tally) {
                    break;
                }
                tally.add(seed, outcome);
            }
            progress.set_message(format!("{} cases, {} failed", tally.cases, tally.failures));
        }
        progress.finish_and_clear();
        tally
    }

    fn compile(&self, case: &Case) -> Outcome {
        let failed = |error: io::Error| format!("cannot run {}: {error}", self.llc.display());
        let folder = tempfile::tempdir().map_err(failed)?;
        let log = folder.path().join("log");
        fs::write(folder.path().join("case.ll"), &case.text).map_err(failed)?;
        let arguments = case.arguments.iter().map(String::as_str).chain(["-filetype=null"]);
        let mut observed = self.compiler.observe(&Vec::from_iter(arguments.map(OsString::from)))?;
        // To symbolize the trace of a crash takes longer than many cases.
        observed.command.env("LLVM_DISABLE_SYMBOLIZATION", "1").stdout(Stdio::null());
        observed
            .command
            .stdin(File::open(folder.path().join("case.ll")).map_err(failed)?)
            .stderr(File::create(&log).map_err(failed)?);
        let started = Instant::now();
        let should_stop = || self.is_interrupted() || started.elapsed() > self.testing.timeout;
        let status =
            observed.command.spawn().and_then(|child| wait(child, should_stop)).map_err(failed)?;
        if !status.success() && started.elapsed() > self.testing.timeout {
            return Err("it ran out of time".into());
        } else if !status.success() {
            let log = String::from_utf8_lossy(&fs::read(log).map_err(failed)?).into_owned();
            return Err(log
                .lines()
                .find(|it| it.to_lowercase().contains("error"))
                .map_or(status.to_string(), String::from));
        }
        let (recording, checker) = (observed.finish()?, &mut Checker::new());
        if recording.functions.is_empty() {
            return Err("it compiled no function".into());
        }
        let judged = recording
            .functions
            .into_iter()
            .map(|function| (function.judge(checker, None), function));
        Ok(judged
            .filter(|it| !matches!(it.0, Verdict::Accepted))
            .map(|(verdict, function)| (function, verdict))
            .collect())
    }

    fn conclude(&self, session: &mut Session, tally: &Tally, seconds: f64, seed: u64) {
        let Tally { cases, failures, refused, refusal, findings } = tally;
        if let Some(refusal) = refusal {
            let title = format!(
                "llc did not compile {refused} of {}; {refusal}",
                count(*cases as usize, "case")
            );
            // A run that has judged nothing is no pass.
            match refused == cases {
                true => _ = session.fail::<()>(Diagnostic::bad_input(title)),
                false => session.show(&Diagnostic::warning(title)),
            }
        }
        if self.is_interrupted() && findings.is_empty() || *cases == 0 {
            session.fail::<()>(Diagnostic::bad_input("the run ended before its work was done"));
        }
        let outcome = if *failures == 0 {
            "no findings".into()
        } else {
            format!("{failures} failed, {}", count(findings.len(), "distinct finding"))
        };
        let allocator = self.llc.display().to_string();
        session.say(&format!(
            "{} in {seconds:.1} s: {outcome} (allocator: {}; seed {seed})\n",
            count(*cases as usize, "case"),
            printable(&allocator)
        ));
        let tested = json::Tested {
            declined: 0,
            reasons: Vec::new(),
            failures: *failures,
            findings: findings.len(),
            seconds,
            interrupted: self.is_interrupted(),
            allocator: &allocator,
            seed: Some(seed),
        };
        let ok = session.status() == Status::Fine;
        session.print_json(&json::Totals {
            function: (),
            ok,
            cases: *cases,
            tested: Some(tested),
            features: json::Counts::new(),
        });
    }
}

fn signature_of(verdict: &Verdict) -> &str {
    if let Verdict::Wrong(fault) = verdict { &fault.signature } else { UNCHECKED }
}

impl Tally {
    fn add(&mut self, seed: u64, outcome: Outcome) {
        self.cases += 1;
        match outcome {
            Ok(rejected) => {
                self.failures += u64::from(!rejected.is_empty());
                rejected.iter().for_each(|it| {
                    _ = self.findings.entry(signature_of(&it.1).into()).or_insert(seed)
                });
            }
            Err(cause) => {
                self.refused += 1;
                self.refusal.get_or_insert(format!("the first has seed {seed}: {cause}"));
            }
        }
    }
}
