//! Plants one fault in each of many correct allocations, and counts how often the checker's error
//! starts where the fault was planted. `docs/checker.md` has the figures.
//!
//! The faults are those of [`Original::risky`] that are a single change, and leave the function and
//! the machine as they were. The allocations are regproof's, by each algorithm in turn.

use regproof_checker::{Checker, Site, check};
use regproof_core::{Algorithm, Options, allocate};
use regproof_fuzz::{Case, Features, Original};
use regproof_lir::{Allocation, Function, Inst, Move, Point, text};
use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;

const USAGE: &str = "usage: blame [--misses] FAULTS_OF_DATA_FLOW FIRST_SEED [FILE.lir]";
/// How many mutants are tried for each allocation.
const MUTANTS: u64 = 12;

/// Where an error starts.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// At a line that was changed, or at the very point from which a move was taken.
    There,
    /// Elsewhere, but the move that was taken away makes the allocation correct there too.
    AsGood,
    Elsewhere,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    /// How many errors had each kind of [`Start`].
    starts: [usize; 3],
    /// How many had further faults. A change of several locations may be several.
    several: usize,
}

impl Tally {
    fn add(&mut self, start: Start, is_several: bool) {
        self.starts[start as usize] += 1;
        self.several += usize::from(is_several);
    }

    fn total(self) -> usize {
        self.starts.iter().sum()
    }

    fn percent(self, starts: &[Start]) -> f64 {
        let count: usize = starts.iter().map(|&start| self.starts[start as usize]).sum();
        100.0 * count as f64 / self.total().max(1) as f64
    }

    fn found(self) -> f64 {
        self.percent(&[Start::There, Start::AsGood])
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, found, exactly) = (self.total(), self.found(), self.percent(&[Start::There]));
        write!(f, "{total:>7}{found:>7.1}%{exactly:>7.1}%{:>9}", self.several)
    }
}

#[derive(Default)]
struct Report {
    /// The faults of data flow, by the change that made them.
    changes: BTreeMap<&'static str, Tally>,
    data_flow: Tally,
    all: Tally,
}

/// A correct allocation and its mutant.
struct Pair<'a> {
    case: &'a Case,
    right: &'a Allocation,
    wrong: &'a Allocation,
}

/// What is left of each of two lists, without the moves that both start and end with, and where that starts.
fn differing<'m>(right: &'m [Move], wrong: &'m [Move]) -> (usize, &'m [Move], &'m [Move]) {
    let start = right.iter().zip(wrong).take_while(|(a, b)| a == b).count();
    let (right, wrong) = (&right[start..], &wrong[start..]);
    let end = right.iter().rev().zip(wrong.iter().rev()).take_while(|(a, b)| a == b).count();
    (start, &right[..right.len() - end], &wrong[..wrong.len() - end])
}

/// `allocation`, with `group` added before the move `number` of `point`, or after them all.
fn with_group(
    allocation: &Allocation,
    (point, number): (Point, usize),
    group: &[Move],
) -> Allocation {
    let mut groups = Vec::from_iter(allocation.groups(point));
    let mut seen = 0;
    let at = groups.iter().position(|group| {
        seen += group.len();
        seen > number
    });
    groups.insert(at.unwrap_or(groups.len()), group);
    let mut mended = allocation.clone();
    mended.clear_moves(point);
    groups.iter().for_each(|group| mended.push_group(point, group));
    mended
}

impl Pair<'_> {
    fn differing(&self, point: Point) -> (usize, &[Move], &[Move]) {
        differing(self.right.moves(point), self.wrong.moves(point))
    }

    fn is_changed(&self, site: Site) -> bool {
        let (right, wrong) = (self.right, self.wrong);
        match site {
            Site::Inst(inst) | Site::Operand(inst, _) | Site::Root(inst, _) => {
                right.locations(inst) != wrong.locations(inst)
                    || right.roots(inst) != wrong.roots(inst)
                    || right.live_registers(inst) != wrong.live_registers(inst)
            }
            Site::Move(point, number) => {
                // A group is one line.
                let (before, moves) = (right.moves(point), wrong.moves(point));
                let first = moves[..=number as usize].iter().rposition(|it| !it.is_grouped());
                let first = first.unwrap_or(0);
                let length = 1 + moves[first + 1..].iter().take_while(|it| it.is_grouped()).count();
                let (start, old, new) = self.differing(point);
                (first..first + length).any(|at| match old.len() == new.len() {
                    true => {
                        before[at] != moves[at] || before[at].is_grouped() != moves[at].is_grouped()
                    }
                    false => (start..start + new.len()).contains(&at),
                })
            }
            Site::Edge(block, edge) => !self.differing(Point::Edge(block, edge)).2.is_empty(),
            Site::Label(range, _) => {
                !right.label_ranges().contains(&wrong.label_ranges()[range as usize])
            }
            _ => false,
        }
    }

    /// Where a move would go that is missing at `site`.
    fn gap(&self, site: Site) -> Option<(Point, usize)> {
        match site {
            Site::Move(point, number) => Some((point, number as usize)),
            Site::Edge(block, edge) => Some((Point::Edge(block, edge), usize::MAX)),
            Site::Inst(inst)
            | Site::Operand(inst, _)
            | Site::Root(inst, _)
            | Site::Label(_, inst) => Some((Point::Before(inst), usize::MAX)),
            _ => None,
        }
    }

    /// The point that has lost moves and gained none, and those moves.
    fn dropped(&self) -> Option<(Point, &[Move])> {
        self.right.points().find_map(|point| match self.differing(point) {
            (_, old @ [_, ..], []) => Some((point, old)),
            _ => None,
        })
    }

    /// The text shows an edge on the line of its terminator.
    fn line(&self, point: Point) -> Option<Inst> {
        match point {
            Point::Before(inst) => Some(inst),
            Point::Edge(block, _) => self.case.body.insts(block).last(),
            _ => None,
        }
    }

    fn start(&self, site: Site) -> Start {
        let Case { machine, body, .. } = self.case;
        match (self.gap(site), self.dropped()) {
            _ if self.is_changed(site) => Start::There,
            (Some(gap), Some((point, _))) if self.line(gap.0) == self.line(point) => Start::There,
            (Some(gap), Some((_, group)))
                if check(machine, body, &with_group(self.wrong, gap, group)).is_ok() =>
            {
                Start::AsGood
            }
            _ => Start::Elsewhere,
        }
    }
}

/// `case` with its allocation, and with a block for each edge that has moves.
fn allocated(case: &Case, seed: u64) -> Option<(Case, Allocation)> {
    let options = Options::new().algorithm(Algorithm::ALL[seed as usize % Algorithm::ALL.len()]);
    let allocation = allocate(&case.machine, &case.body, &options).ok()?.allocation;
    let printed = text::print(&case.machine, &case.body, Some(&allocation));
    let unit = text::parse(&printed).ok()?.functions.pop()?;
    Some((Case::new((*unit.machine).clone(), unit.body), unit.allocation?))
}

fn generated(seed: u64) -> Case {
    Case::from_seed(seed, if seed.is_multiple_of(3) { Features::VERSION_1 } else { Features::ALL })
}

fn measure(wanted: usize, first: u64, cases: impl Fn(u64) -> Case, shows_misses: bool) -> Report {
    let (mut report, mut checker) = (Report::default(), Checker::new());
    for seed in first.. {
        if report.data_flow.total() >= wanted {
            break;
        }
        let Some((case, right)) = allocated(&cases(seed), seed) else { continue };
        let function = text::print(&case.machine, &case.body, None);
        let original = Original::new(&case, &right);
        for mutant in (0..MUTANTS).filter_map(|number| original.risky(seed * MUTANTS + number)) {
            let (Case { machine, body, .. }, wrong) = (&mutant.case, &mutant.allocation);
            let [change] = mutant.changes[..] else { continue };
            let Err(error) = checker.check(machine, body, wrong) else { continue };
            if text::print(machine, body, None) != function {
                continue;
            }
            let start = Pair { case: &case, right: &right, wrong }.start(error.site());
            let is_several = !error.further().is_empty();
            report.all.add(start, is_several);
            if error.read().is_some() {
                report.data_flow.add(start, is_several);
                report.changes.entry(change).or_default().add(start, is_several);
            }
            if shows_misses && start == Start::Elsewhere {
                let texts = [&right, wrong].map(|it| text::print(machine, body, Some(it)));
                println!("== {change}, seed {seed}: {}", error.display(machine, body));
                println!("-- right\n{}-- wrong\n{}", texts[0], texts[1]);
            }
        }
    }
    report
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = Vec::from_iter(std::env::args().skip(1));
    let shows_misses = arguments.extract_if(.., |it| it == "--misses").count() > 0;
    let [wanted, first, file @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let (wanted, first) = (wanted.parse().map_err(|_| USAGE)?, first.parse().map_err(|_| USAGE)?);
    let report = match file {
        [] => measure(wanted, first, generated, shows_misses),
        [file] => {
            let units = text::parse(&std::fs::read_to_string(file)?)?.functions;
            let cases = Vec::from_iter(
                units.into_iter().map(|it| Case::new((*it.machine).clone(), it.body)),
            );
            if cases.is_empty() {
                return Err(format!("{file} has no function").into());
            }
            measure(wanted, first, |seed| cases[seed as usize % cases.len()].clone(), shows_misses)
        }
        _ => return Err(USAGE.into()),
    };
    println!("{:<36}{:>7}{:>8}{:>8}{:>9}", "change", "faults", "found", "exactly", "several");
    let totals = [("all faults of data flow", report.data_flow), ("all faults", report.all)];
    for (name, tally) in report.changes.into_iter().chain(totals) {
        println!("{name:<36}{tally}");
    }
    Ok(())
}

/// The sample is small, so the bar is two standard errors and more below the share of the full run.
#[test]
fn most_errors_start_at_the_planted_fault() {
    let data_flow = measure(400, 0, generated, false).data_flow;
    assert!(data_flow.found() >= 88.0, "{data_flow}");
}
