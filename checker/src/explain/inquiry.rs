//! Finds all the faults of an allocation that has one, and tries the suspects of each.
//!
//! The kernel and the search stop at the first fault, so they are run again: with a line that breaks a rule
//! set aside, with failed reads excused, and on a copy that has a suspect's repair. Each run is linear, and
//! their number is bounded.

use super::history::History;
use super::reads::{Excuses, Rank};
use super::repair::{Repair, mend};
use super::rules::SetAside;
use super::suspects::{Finding, Lineup};
use super::trace::Trace;
use crate::kernel::fault::Fault;
use crate::kernel::input::Place;
use crate::kernel::program::Program;
use crate::search::Stop;
use crate::{CheckError, Checker, ErrorKind, Site, import};
use alloc::vec::Vec;
use regproof_lir::{Location, Machine};

/// The runs may cover this many operands, moves and instructions in all, or be this many if that is more.
const MOST_WORK: u64 = 1 << 23;
const LEAST_RUNS: u64 = 48;
/// What a run costs, however small the function.
const WORK_OF_A_RUN: u64 = 100;

/// Why the checker stopped.
#[derive(Clone, Copy)]
pub enum Failure {
    Rule(Fault),
    /// This op does not find its value, which is traced or not.
    Read(u32, bool),
    Other(ErrorKind),
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Unmet { op, traced } => Self::Read(op, traced),
            Stop::Cancelled => Self::Other(ErrorKind::Cancelled),
        }
    }
}

/// What tells whether two failed reads have one cause.
struct Mark {
    definition: Option<Site>,
    site: Site,
    location: Option<Location>,
    places: Vec<Place>,
}

struct Inquiry<'a> {
    machine: &'a Machine,
    cancel: &'a dyn Fn() -> bool,
    /// How many runs are left, and how many of those are kept from trials.
    runs: u64,
    reserve: u64,
    faults: Vec<CheckError>,
    marks: Vec<Mark>,
    set_aside: SetAside,
    excuses: Excuses,
    /// Those of the faults so far, and the checker that tries them.
    repairs: Vec<Repair>,
    trial: Checker,
    /// A copy of a program, without its excused reads.
    excused: Program,
}

/// The error for `failure`, with the further faults. It spoils the checker's input.
#[cold]
pub fn investigate(
    checker: &mut Checker,
    machine: &Machine,
    mut failure: Failure,
    cancel: &dyn Fn() -> bool,
) -> CheckError {
    let input = &checker.input;
    let size = [input.operands.len(), input.moves.len(), input.insts.len(), input.roots.len()];
    let work = size.map(u64::from).iter().sum::<u64>() + WORK_OF_A_RUN;
    let runs = LEAST_RUNS.max(MOST_WORK / work);
    let mut inquiry = Inquiry {
        machine,
        cancel,
        runs,
        reserve: runs / 2,
        faults: Vec::new(),
        marks: Vec::new(),
        set_aside: SetAside::default(),
        excuses: Excuses::default(),
        repairs: Vec::new(),
        trial: Checker::new(),
        excused: Program::default(),
    };
    let is_complete = loop {
        let next = match failure {
            Failure::Rule(fault) => inquiry.broken_rule(checker, fault),
            Failure::Read(op, traced) => inquiry.failed_read(checker, op, traced),
            Failure::Other(kind) => return CheckError::new(kind, Site::Function),
        };
        match next {
            _ if cancel() => return CheckError::new(ErrorKind::Cancelled, Site::Function),
            None => break true,
            Some(Failure::Other(kind)) if inquiry.faults.is_empty() => {
                return CheckError::new(kind, Site::Function);
            }
            Some(Failure::Other(_)) => break false,
            Some(_) if inquiry.runs == 0 || inquiry.faults.len() >= checker.most_faults => {
                break false;
            }
            Some(next) => failure = next,
        }
    };
    let mut faults = inquiry.faults.into_iter();
    let first = faults.next().expect("the first failure depends on no other");
    first.followed_by(faults.collect(), is_complete)
}

impl Inquiry<'_> {
    /// Each of these two reports a failure unless it follows from an earlier one, and returns the next.
    fn broken_rule(&mut self, checker: &mut Checker, fault: Fault) -> Option<Failure> {
        let error = checker.explainer(self.machine).rule(fault);
        let is_final = error.is_malformed_function() || error.kind() == ErrorKind::Uncertified;
        if is_final && !self.faults.is_empty() {
            return Some(Failure::Other(error.kind()));
        }
        if !self.set_aside.explains_rule(&checker.input, fault) {
            self.faults.push(self.set_aside.renumber(error.clone()));
        }
        if is_final {
            return None;
        } else if !self.set_aside.add(&mut checker.input, fault, error.site()) {
            return Some(Failure::Other(error.kind()));
        }
        self.runs = self.runs.saturating_sub(1);
        match checker.kernel.well_formed(&checker.input).map_err(Failure::Rule) {
            Ok(()) => checker.lower().err().or_else(|| self.search(checker)),
            Err(failure) => Some(failure),
        }
    }

    fn failed_read(&mut self, checker: &mut Checker, op: u32, traced: bool) -> Option<Failure> {
        let explainer = checker.explainer(self.machine);
        let rank = Rank::of(explainer.kernel.program(), op);
        let mut reach = if self.repairs.is_empty() { rank } else { self.try_repair(checker, None) };
        if reach <= rank {
            let legs = explainer.failing_path(op, traced, self.cancel);
            if legs.is_empty() {
                return Some(Failure::Other(ErrorKind::Uncertified));
            }
            let trace = Trace::new(&explainer, &legs);
            match explainer.owed(&trace, &legs, traced) {
                Some(error) => {
                    // What a remake writes too soon is unknown.
                    let remake = explainer.remake_of(op).map(|step| step.to);
                    self.report(error, Vec::from_iter(remake))
                }
                None => reach = self.blame(checker, &trace, rank),
            }
        }
        if reach == Rank::END {
            return None;
        } else if reach <= rank {
            self.excuses.add(&explainer, op);
        }
        self.excuses.floor = reach.max(rank);
        self.search(checker)
    }

    /// Reports the read at the end of `trace`, and returns how far the reads succeed with its repair.
    fn blame(&mut self, checker: &Checker, trace: &Trace<'_>, rank: Rank) -> Rank {
        let (read, place, size) = trace.explainer.reader(trace.end.op);
        let history = History::new(trace, read.value, (place, size));
        let (finding, reach) = self.convict(checker, history.lineup(), rank);
        let places = Vec::from_iter(history.stays[finding.stay..].iter().map(|stay| stay.place));
        self.report(history.error(finding, read), places);
        reach
    }

    /// The first of the suspects whose repairs get the furthest.
    fn convict(&mut self, checker: &Checker, lineup: Lineup, rank: Rank) -> (Finding, Rank) {
        let (mut best, mut reach) = (None, rank);
        for suspect in lineup.suspects {
            if reach == Rank::END || self.runs <= self.reserve || (self.cancel)() {
                break;
            }
            let tried = self.try_repair(checker, Some(suspect.repair));
            if tried > reach {
                (best, reach) = (Some(suspect), tried);
            }
        }
        self.repairs.extend(best.as_ref().map(|suspect| suspect.repair));
        (best.map_or(lineup.fallback, |suspect| suspect.finding), reach)
    }

    /// Keeps `error`, unless an earlier fault keeps the same bits from the same `places`.
    fn report(&mut self, error: CheckError, places: Vec<Place>) {
        let (definition, site, location) = (error.definition(), error.site(), error.location());
        let mark = Mark { definition, site, location, places };
        let is_like = |earlier: &Mark| {
            let shares_place = earlier.places.iter().any(|it| mark.places.contains(it));
            match earlier.definition {
                Some(_) => {
                    earlier.definition == definition && (earlier.site == site || shares_place)
                }
                None => (earlier.site, earlier.location) == (site, location) || shares_place,
            }
        };
        if !self.marks.iter().any(is_like) && !self.set_aside.explains_read(&error, &mark.places) {
            self.faults.push(self.set_aside.renumber(error));
        }
        self.marks.push(mark);
    }

    /// The first read of the allocation that fails and is not excused.
    fn search(&mut self, checker: &mut Checker) -> Option<Failure> {
        self.runs = self.runs.saturating_sub(1);
        let floor = self.excuses.floor;
        self.excuses.apply(&checker.explainer(self.machine), floor, &mut self.excused);
        checker.search.certify(&self.excused, self.cancel).err().map(Failure::from)
    }

    /// The rank of the first read that fails with the repairs so far and `repair`. It is the least if that
    /// makes the allocation illegal.
    fn try_repair(&mut self, checker: &Checker, repair: Option<Repair>) -> Rank {
        self.runs = self.runs.saturating_sub(1);
        let trial = &mut self.trial;
        if trial.input.machine.regs.len() == 0
            && import::machine(self.machine, &mut trial.input.machine).is_err()
        {
            return Rank::default();
        }
        trial.input.machine.is_big_endian = checker.input.machine.is_big_endian;
        let repairs = Vec::from_iter(self.repairs.iter().copied().chain(repair));
        mend(&checker.input, &repairs, &mut trial.input);
        if trial.kernel.well_formed(&trial.input).is_err() || trial.lower().is_err() {
            return Rank::default();
        }
        self.excuses.apply(&trial.explainer(self.machine), Rank::default(), &mut self.excused);
        match trial.search.certify(&self.excused, self.cancel) {
            Ok(()) => Rank::END,
            Err(Stop::Unmet { op, .. }) => Rank::of(trial.kernel.program(), op),
            Err(Stop::Cancelled) => Rank::default(),
        }
    }
}
