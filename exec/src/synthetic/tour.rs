//! The paths to run.
//!
//! A round is a depth-first search in random order, so it takes every reachable edge. Where the
//! search would turn back, it first makes an excursion: it goes on at random while its fuel lasts,
//! and takes up the search wherever it meets an edge that the round has not taken. To turn back,
//! it restores a checkpoint near the branch. Starting over would take quadratic time on a chain of
//! guards.
//!
//! Half of the excursions give each successor even odds, and half each path onward.
//!
//! A second return is an edge too, from each call to wherever the path has last set the jump buffer.

use super::odds::Odds;
use super::plan::{Origin, Plan};
use super::random::Random;
use std::ops::ControlFlow;

/// The least fuel of an excursion, in instructions and phis. Half of them get twice as much, a
/// quarter four times, and so on, so each length gets an equal share of the time.
const FUEL: u64 = 24;
/// An excursion gets at most the fuel to run the whole function about this many times.
const MAX_LAPS: u64 = 4;
/// An excursion takes only one in so many of the second returns that it draws, to get past calls.
const JUMP_RARITY: u64 = 4;
/// Small functions get more rounds: as many as make about this much work.
const SMALL_WORK: u64 = 4096;
const MIN_ROUNDS: u64 = 12;
const MAX_ROUNDS: u64 = 64;
/// Copying this many bytes takes about as long as running one instruction.
const BYTES_PER_STEP: u64 = 256;
/// The memory for checkpoints.
pub const CHECKPOINT_BYTES: usize = 64 << 20;
/// The distance between checkpoints doubles this many times as that memory fills.
const THINNINGS: usize = 8;

/// One step of a tour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Runs this segment, which follows the last one on the path.
    Run(u32),
    /// Keeps the state as the checkpoint of this number, and drops those above it.
    Save(usize),
    /// Goes back to the checkpoint of this number.
    Restore(usize),
}

/// Draws paths through a plan.
pub struct Tour<'a> {
    plan: &'a Plan,
    random: Random,
    odds: Odds,
    /// The plan's successors. Those that this round has not taken come first in each segment's.
    successors: Vec<u32>,
    untaken: Vec<u32>,
    /// The segments from the start to the current one.
    pub path: Vec<u32>,
    /// The positions in the path of the segments that have set the jump buffer or made it void.
    set_jumps: Vec<usize>,
    /// How long the path was at each checkpoint.
    checkpoints: Vec<usize>,
    max_checkpoints: usize,
    /// The least work between checkpoints, and the work since the last.
    spacing: u64,
    unsaved: u64,
    /// The work of running each segment once.
    size: u64,
}

impl<'a> Tour<'a> {
    /// `state_bytes`, the size of a checkpoint, has no effect on which paths are drawn.
    pub fn new(plan: &'a Plan, seed: u64, state_bytes: u32) -> Self {
        let size = plan.segments.iter().map(|it| u64::from(it.weight)).sum::<u64>().max(1);
        let max_checkpoints = (CHECKPOINT_BYTES / state_bytes.max(1) as usize).max(1);
        Self {
            plan,
            random: Random::new(seed),
            odds: Odds::new(plan),
            successors: plan.successors.clone(),
            untaken: Vec::new(),
            path: Vec::new(),
            set_jumps: Vec::new(),
            checkpoints: Vec::new(),
            max_checkpoints,
            spacing: (u64::from(state_bytes) / BYTES_PER_STEP).max(size / max_checkpoints as u64),
            unsaved: 0,
            size,
        }
    }

    /// Gives each step to `visit` until it breaks, which leaves `path` as it was at that step.
    pub fn run<B>(
        &mut self,
        rounds: Option<u32>,
        visit: &mut impl FnMut(Step) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let usual = (SMALL_WORK / self.size).clamp(MIN_ROUNDS, MAX_ROUNDS);
        self.enter(Plan::START, visit)?;
        self.save(visit)?;
        for _ in 0..rounds.map_or(usual, u64::from) {
            self.untaken.clear();
            self.untaken.extend(self.plan.segments.iter().map(|it| it.successors.len() as u32));
            self.path.truncate(1);
            while let Some(branch) = self.path.iter().rposition(|&it| self.untaken[it as usize] > 0)
            {
                self.go_back(branch + 1, visit)?;
                self.walk(visit)?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Extends the path until it leaves the function or runs out of fuel.
    fn walk<B>(&mut self, visit: &mut impl FnMut(Step) -> ControlFlow<B>) -> ControlFlow<B> {
        let (mut fuel, mut even) = (0, false);
        while let Some(&here) = self.path.last() {
            let choices = self.plan.segment(here).successors.clone();
            let untaken = self.untaken[here as usize] as usize;
            let next = if let Origin::LongJump(_) = self.plan.segment(here).origin {
                let Some(landing) = self.landing(here) else { break };
                landing
            } else if untaken > 0 {
                if untaken > 1 && self.checkpoint_due() {
                    self.save(visit)?;
                }
                let open = &mut self.successors[choices.start..][..untaken];
                open.swap(self.random.index(untaken), untaken - 1);
                self.untaken[here as usize] -= 1;
                fuel = (FUEL << self.random.next().trailing_zeros().min(32))
                    .min(FUEL + MAX_LAPS * self.size);
                even = self.random.below(2) == 0;
                open[untaken - 1]
            } else if fuel > 0 && !choices.is_empty() {
                let mut next = if even || choices.len() == 1 {
                    self.successors[choices.start + self.random.index(choices.len())]
                } else {
                    self.odds.choose(self.plan, here, &mut self.random)
                };
                if let Origin::LongJump(_) = self.plan.segment(next).origin
                    && (self.landing(next).is_none() || self.random.below(JUMP_RARITY) != 0)
                {
                    next = self.plan.successors[choices.start];
                }
                fuel = fuel.saturating_sub(self.plan.segment(next).weight.into());
                next
            } else {
                break;
            };
            self.enter(next, visit)?;
        }
        ControlFlow::Continue(())
    }

    /// Where the `LongJump` segment `jump` leads on this path, if anywhere.
    fn landing(&self, jump: u32) -> Option<u32> {
        let set = self.path[*self.set_jumps.last()?];
        match (self.plan.segment(set).origin, self.plan.segment(jump).origin) {
            (Origin::SetJump(target), Origin::LongJump(call)) if target != call => Some(set + 1),
            _ => None,
        }
    }

    fn enter<B>(
        &mut self,
        segment: u32,
        visit: &mut impl FnMut(Step) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let origin = |segment| self.plan.segment(segment).origin;
        let changes_buffer = match origin(segment) {
            Origin::SetJump(_) => true,
            Origin::Pass(inst) => self
                .set_jumps
                .last()
                .is_some_and(|&at| origin(self.path[at]) == Origin::SetJump(inst)),
            _ => false,
        };
        if changes_buffer {
            self.set_jumps.push(self.path.len());
        }
        self.path.push(segment);
        self.unsaved += u64::from(self.plan.segment(segment).weight);
        visit(Step::Run(segment))
    }

    fn checkpoint_due(&self) -> bool {
        let count = self.checkpoints.len();
        count < self.max_checkpoints
            && self.unsaved > self.spacing << (THINNINGS * count / self.max_checkpoints)
    }

    fn save<B>(&mut self, visit: &mut impl FnMut(Step) -> ControlFlow<B>) -> ControlFlow<B> {
        self.checkpoints.push(self.path.len());
        self.unsaved = 0;
        visit(Step::Save(self.checkpoints.len() - 1))
    }

    /// Cuts the path to `len` segments: restores the last checkpoint within them and runs the rest.
    fn go_back<B>(
        &mut self,
        len: usize,
        visit: &mut impl FnMut(Step) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let kept = self.checkpoints.partition_point(|&at| at <= len);
        self.checkpoints.truncate(kept);
        self.path.truncate(len);
        let again = self.path.split_off(self.checkpoints[kept - 1]);
        self.set_jumps.truncate(self.set_jumps.partition_point(|&at| at < self.path.len()));
        self.unsaved = 0;
        visit(Step::Restore(kept - 1))?;
        again.into_iter().try_for_each(|segment| self.enter(segment, visit))
    }
}
