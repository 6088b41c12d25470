//! Running one plan: the reference writes tapes along the tour, and an executor plays them.

use super::Engine;
use super::layout::Layout;
use super::plan::{Area, CALLERS_MARK, Event, Origin, Plan, Wanted};
use super::random::Random;
use super::reference::{self, Reference};
use super::tape::{self, Tape};
use super::tour::{Step, Tour};
use crate::{Difference, Error, Failure, Options, Report, Stopped};
use regproof_lir::{Machine, RegKind};
use std::ops::ControlFlow::{self, Break, Continue};

/// Why a tour ended early.
enum Halt {
    /// The command after this many recorded the wrong bytes.
    Differs(u64),
    Stopped(Stopped),
    Error(Error),
}

/// A plan, and the seeds that decide how it is run.
pub struct Trial<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    rounds: Option<u32>,
    path_seed: u64,
    value_seed: u64,
    /// The executor's memory as the function is entered.
    pub initial: Vec<u8>,
    /// The unallocated function's bytes then.
    pub source: Vec<u8>,
}

/// What a tour has done so far.
struct Progress<'a> {
    plan: &'a Plan,
    steps: u64,
    visited: Vec<bool>,
}

impl<'a> Progress<'a> {
    fn new(plan: &'a Plan) -> Self {
        Self { plan, steps: 0, visited: vec![false; plan.segments.len()] }
    }

    /// Counts `step`, and says whether it needs a command on the tape.
    fn count(&mut self, step: Step) -> bool {
        let Step::Run(number) = step else { return true };
        let segment = self.plan.segment(number);
        self.steps += u64::from(segment.insts);
        self.visited[number as usize] = true;
        !segment.ops.is_empty()
    }

    fn fill(&self, report: &mut Report) {
        let segments = self.plan.segments.iter().zip(&self.visited);
        report.edges_covered =
            segments.filter(|&(it, &ran)| ran && it.origin == Origin::Edge).count();
        report.steps = self.steps;
    }
}

impl<'a> Trial<'a> {
    pub fn new(machine: &Machine, plan: &'a Plan, layout: &'a Layout, options: &Options) -> Self {
        let mut random = Random::new(options.seed);
        let (path_seed, value_seed) = (random.next(), random.next());
        let (initial, source) = (random.bytes(layout.bytes), random.bytes(plan.source_bytes));
        let rounds = options.rounds;
        let mut trial = Self { plan, layout, rounds, path_seed, value_seed, initial, source };
        trial.fill_constants(&mut random);
        trial.fill_registers(machine);
        trial
    }

    fn fill_constants(&mut self, random: &mut Random) {
        let (plan, layout) = (self.plan, self.layout);
        // No later round draws a constant again, so none of its bytes may be right by chance.
        let is_telling = |byte: u8| byte != 0 && byte != plan.poison && !byte & CALLERS_MARK != 0;
        for &(bits, is_zero) in &plan.constants {
            for byte in &mut self.source[bits.range()] {
                while !is_telling(*byte) {
                    *byte = random.next() as u8;
                }
                *byte *= u8::from(!is_zero);
            }
        }
        let mut pool = Vec::new();
        plan.pool.iter().for_each(|&it| reference::pad(plan, &self.source, 0, it, &mut pool));
        let [poison, constants] =
            [Area::Poison, Area::Constants].map(|it| layout.start(it) as usize);
        self.initial[poison..constants].fill(plan.poison);
        self.initial[constants..][..pool.len()].copy_from_slice(&pool);
    }

    fn fill_registers(&mut self, machine: &Machine) {
        let file = &self.plan.file;
        let offsets = |regs| file.bytes(regs).into_iter().flatten().map(|at| at as usize);
        offsets(machine.zero_regs()).for_each(|at| self.initial[at] = 0);
        offsets(machine.regs_of_kind(RegKind::Saved))
            .for_each(|at| self.initial[at] |= CALLERS_MARK);
        for &(cell, bits) in &self.plan.callers {
            for (from, to) in self.layout.pieces(file, cell, bits.size).flatten().zip(bits.range())
            {
                self.source[to] = self.initial[from as usize];
            }
        }
    }

    fn start(&self) -> (Tour<'_>, Reference<'_>, Progress<'_>) {
        let tour = Tour::new(self.plan, self.path_seed, self.layout.lasting());
        let reference = Reference::new(self.plan, &self.source, self.value_seed);
        (tour, reference, Progress::new(self.plan))
    }

    /// Runs the tour on `engine`, and puts the outcome in `report`.
    pub fn run(&self, engine: &mut impl Engine, report: &mut Report) -> Result<(), Error> {
        let (mut tour, mut reference, mut progress) = self.start();
        let (mut tape, mut played) = (Tape::default(), 0);
        let toured = tour.run(self.rounds, &mut |step| {
            reference.step(step);
            match step {
                _ if !progress.count(step) => {}
                Step::Run(segment) => {
                    let Reference { fresh, expected, mask, .. } = &reference;
                    tape.run(engine.entry(segment), fresh, expected, mask);
                }
                Step::Save(checkpoint) => tape.save(checkpoint),
                Step::Restore(checkpoint) => tape.restore(checkpoint),
            }
            let full = tape.bytes.len() >= tape::FULL_BYTES;
            if full { play(engine, &mut tape, &mut played) } else { Continue(()) }
        });
        progress.fill(report);
        match toured.break_value().or_else(|| play(engine, &mut tape, &mut played).break_value()) {
            None => {}
            Some(Halt::Differs(after)) => self.diagnose(after, engine.state(), report),
            Some(Halt::Stopped(stopped)) => report.failure = Some(Failure::Stopped(stopped)),
            Some(Halt::Error(error)) => return Err(error),
        }
        Ok(())
    }

    /// Tours again without an executor, up to the command that left `state`, and reports its first
    /// wrong read.
    fn diagnose(&self, mut commands_before: u64, state: &[u8], report: &mut Report) {
        let (mut tour, mut reference, mut progress) = self.start();
        let culprit = tour.run(self.rounds, &mut |step| {
            if progress.count(step) {
                match (step, commands_before) {
                    (Step::Run(segment), 0) => return Break(segment),
                    _ => commands_before -= 1,
                }
            }
            reference.step(step);
            Continue(())
        });
        progress.fill(report);
        let seen = &state[self.layout.start(Area::Seen) as usize..];
        let difference = culprit.break_value().and_then(|it| self.first_wrong(it, reference, seen));
        let mut difference = difference.expect("a tour repeats itself, and so does its difference");
        for &segment in &tour.path {
            match self.plan.segment(segment).origin {
                Origin::Block(block) => difference.path.push(block),
                Origin::Landing(inst) => difference.second_return = Some(inst),
                _ => {}
            }
        }
        report.failure = Some(Failure::Difference(difference));
    }

    fn first_wrong(
        &self,
        segment: u32,
        mut reference: Reference<'_>,
        mut seen: &[u8],
    ) -> Option<Difference> {
        let mut reads = self.plan.reads[self.plan.segment(segment).first_read..].iter();
        for &event in reference.events(segment) {
            reference.forget_reads();
            reference.event(event);
            let Event::Expect(wanted) = event else { continue };
            let (read, found) = (reads.next()?, seen.split_off(..reference.expected.len())?);
            if tape::agrees(found, &reference.expected, &reference.mask) {
                continue;
            }
            for ((byte, mask), found) in
                reference.expected.iter_mut().zip(&reference.mask).zip(found)
            {
                *byte = *byte & mask | found & !mask;
            }
            return Some(Difference {
                inst: read.inst,
                place: read.place,
                value: if let Wanted::Value(value) = read.wanted { Some(value) } else { None },
                is_callers: read.wanted == Wanted::Callers,
                location: read.location,
                holds: reference.identify(found, wanted.bits),
                expected: reference.expected,
                found: found.to_vec(),
                path: Vec::new(),
                second_return: None,
                assumes_big_endian: false,
            });
        }
        None
    }
}

/// Plays and empties `tape`, and adds its commands to `played`.
fn play(engine: &mut impl Engine, tape: &mut Tape, played: &mut u64) -> ControlFlow<Halt> {
    match engine.play(tape) {
        Ok(Ok(count)) if count < tape.commands => Break(Halt::Differs(*played + count)),
        Ok(Ok(count)) => {
            *played += count;
            tape.clear();
            Continue(())
        }
        Ok(Err(stopped)) => Break(Halt::Stopped(stopped)),
        Err(error) => Break(Halt::Error(error)),
    }
}
