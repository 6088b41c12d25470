//! The interpreter of the unallocated function. It knows values, and nothing of their locations.

use super::layout::Layout;
use super::plan::{Bits, Event, Plan};
use super::random::Random;
use super::report::Found;
use super::tour::Step;
use regproof_lir::Value;

/// Fewer bytes than this match by chance too often to say whose they are.
const TELLING_BYTES: usize = 4;

/// The values on the current path.
pub struct Reference<'a> {
    plan: &'a Plan,
    layout: &'a Layout,
    /// The executor's memory as the function is entered.
    initial: &'a [u8],
    random: Random,
    /// For each variable, the number that its bits are drawn from. Last comes the heap's, which
    /// is mixed into every traced value, so that changing it moves them all.
    seeds: Vec<u64>,
    /// Each seed that the path has replaced, and how many there were at each checkpoint.
    undo: Vec<(u32, u64)>,
    checkpoints: Vec<usize>,
    phis: Vec<(u32, u64)>,
    /// What the last segment must be given, and what it must then record.
    pub fresh: Vec<u8>,
    pub expected: Vec<u8>,
}

impl<'a> Reference<'a> {
    pub fn new(plan: &'a Plan, layout: &'a Layout, initial: &'a [u8], seed: u64) -> Self {
        let mut random = Random::new(seed);
        // A constant keeps these bits. Any other value has them until it is defined, and no
        // location gets them.
        let seeds = (0..=plan.variables).map(|_| random.next()).collect();
        let (undo, checkpoints, phis, fresh, expected) = Default::default();
        Self { plan, layout, initial, random, seeds, undo, checkpoints, phis, fresh, expected }
    }

    pub fn step(&mut self, step: Step) {
        self.fresh.clear();
        self.expected.clear();
        match step {
            Step::Run(segment) => {
                self.events(segment).iter().for_each(|&event| self.event(event));
                while let Some((phi, seed)) = self.phis.pop() {
                    self.assign(phi, seed);
                }
            }
            Step::Save(number) => {
                self.checkpoints.truncate(number);
                self.checkpoints.push(self.undo.len());
            }
            Step::Restore(number) => {
                for (variable, seed) in self.undo.drain(self.checkpoints[number]..).rev() {
                    self.seeds[variable as usize] = seed;
                }
            }
        }
    }

    pub fn events(&self, segment: u32) -> &'a [Event] {
        &self.plan.events[self.plan.segment(segment).events.clone()]
    }

    #[inline]
    pub fn event(&mut self, event: Event) {
        match event {
            Event::Define(variable) => self.renew(variable),
            Event::Collect => self.renew(self.heap()),
            Event::Supply(bits) => self.stream(bits).extend(&mut self.fresh, bits.size.into()),
            Event::Expect(bits) => self.stream(bits).extend(&mut self.expected, bits.size.into()),
            Event::ExpectCaller(reg, size) => {
                let bytes = &self.initial[self.layout.reg(reg) as usize..][..size.into()];
                self.expected.extend_from_slice(bytes);
            }
            Event::Phi { phi, input } => self.phis.push((phi, self.seeds[input as usize])),
        }
    }

    fn heap(&self) -> u32 {
        self.plan.variables
    }

    fn renew(&mut self, variable: u32) {
        let seed = self.random.next();
        self.assign(variable, seed);
    }

    fn assign(&mut self, variable: u32, seed: u64) {
        self.undo.push((variable, std::mem::replace(&mut self.seeds[variable as usize], seed)));
    }

    fn stream(&self, bits: Bits) -> Random {
        let heap = if bits.traced { self.seeds[self.heap() as usize] } else { 0 };
        Random::new(self.seeds[bits.variable as usize] ^ heap)
    }

    /// Whose bytes `found` are, given that `wanted` was expected.
    pub(super) fn identify(&self, found: &[u8], wanted: Option<Bits>) -> Found {
        let Some(head) = found.get(..TELLING_BYTES) else { return Found::Unknown };
        let gives = |seed| Random::new(seed).next().to_le_bytes().starts_with(head);
        let heap = self.seeds[self.heap() as usize];
        let is = |seed| gives(seed) || gives(seed ^ heap);
        let former = |variable| self.undo.iter().filter(move |it| it.0 == variable).map(|it| it.1);
        if let Some(Bits { variable, .. }) = wanted {
            let seed = self.seeds[variable as usize];
            if is(seed) {
                return Found::Truncated;
            } else if former(self.heap()).any(|heap| gives(seed ^ heap)) {
                return Found::Unmoved;
            } else if former(variable).any(is) {
                return Found::Outdated;
            }
        }
        match self.seeds[..self.heap() as usize].iter().position(|&seed| is(seed)) {
            Some(it) if it < self.plan.values as usize => Found::Value(Value::new(it as u32)),
            Some(_) => Found::Temp,
            None if self.initial[self.layout.lasting() as usize..].starts_with(head) => {
                Found::Destroyed
            }
            None => Found::Unknown,
        }
    }
}
