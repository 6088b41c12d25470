//! Removes copies from a finished allocation by renaming registers. No spill changes.
//!
//! A *segment* is the life of one register's contents within one block. Segments that an edge or a tie joins form a
//! *web*, which must keep to one register. The copies are taken from the hottest down. If some register is free
//! for the webs at both ends of one, they move there and become one web, and the copy goes.

use crate::edits::{Edits, NO_SPLIT, bit};
use crate::function::root;
use crate::machine::members;
use crate::messages::{Live, MAX_REGISTERS, NO_REGISTER, Policy, Request, Role, Span, StepKind};

const NONE: u32 = u32::MAX;
/// How many positions may be looked at for each one that there is. This keeps the time linear.
const EFFORT: usize = 200;

/// An instruction or a step reads at one position, and writes at the next.
struct Segment {
    start: u32,
    end: u32,
    /// The web's segments are in a ring.
    next: u32,
    /// These two count at the root of a web.
    register: u8,
    allowed: u64,
}

#[derive(Default)]
pub struct Coalescer {
    segments: Vec<Segment>,
    parents: Vec<u32>,
    /// For each position, the registers that hold something or are destroyed.
    busy: Vec<u64>,
    /// The segment of each operand, and of the source and the destination of each step.
    operands: Vec<u32>,
    steps: Vec<[u32; 2]>,
    /// The segment and the position of each query.
    queries: Vec<(u32, u32)>,
    /// For each block and then each split, the first of the segments that are live into it.
    entries: Vec<u32>,
    /// The steps that copy, each after how often it runs.
    copies: Vec<(f32, u32)>,
    /// For each register, those of its bank that cost nothing more to use.
    usable: Vec<u64>,
}

/// The segment that each register is in.
type Current = [u32; MAX_REGISTERS];

impl Coalescer {
    pub fn run(&mut self, request: &Request, edits: &mut Edits) {
        // After a second return, a register has what it had at the first, which no segment shows.
        let may_merge = edits.steps.iter().any(|it| it.kind == StepKind::Copy)
            && !request.insts.iter().any(|it| it.returns_twice);
        if !may_merge && request.queries.is_empty() {
            return;
        }
        self.reset(request, edits);
        let mut queries = Vec::from_iter(0..request.queries.len());
        queries.sort_by_key(|&it| std::cmp::Reverse(request.queries[it].inst));
        for block in 0..request.blocks.len() {
            self.block(request, edits, block, &mut queries);
        }
        if may_merge && self.merge_webs(edits) || !request.queries.is_empty() {
            self.rename(edits);
        }
    }

    fn reset(&mut self, request: &Request, edits: &Edits) {
        let written =
            edits.placed.iter().map(|it| it.register).chain(edits.steps.iter().map(|it| it.to));
        let used = written.fold(0, |all, register| all | bit(register));
        let mut banks = vec![0; request.banks.len()];
        for (register, info) in (0..).zip(request.registers.iter()) {
            banks[usize::from(info.bank)] |= bit(register) & if info.is_saved { used } else { !0 };
        }
        self.usable.clear();
        self.usable.extend(request.registers.iter().map(|it| banks[usize::from(it.bank)]));
        self.segments.clear();
        self.parents.clear();
        self.busy.clear();
        self.copies.clear();
        self.entries.clear();
        self.operands.resize(edits.placed.len(), NONE);
        self.queries.resize(edits.found.len(), (NONE, 0));
        self.steps.resize(edits.steps.len(), [NONE; 2]);
        for live in &edits.live {
            self.entries.push(self.segments.len() as u32);
            members(live.registers).for_each(|reg| _ = self.add(reg.index() as u8, 0));
        }
    }

    #[inline]
    fn add(&mut self, register: u8, start: u32) -> u32 {
        let (number, allowed) = (self.segments.len() as u32, self.usable[usize::from(register)]);
        self.segments.push(Segment { start, end: start + 1, next: number, register, allowed });
        self.parents.push(number);
        number
    }

    #[inline]
    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (root(&mut self.parents, a), root(&mut self.parents, b));
        let (kept, gone) = (a.min(b) as usize, a.max(b) as usize);
        if kept != gone {
            self.parents[gone] = kept as u32;
            let Segment { next, allowed, .. } = self.segments[gone];
            self.segments[kept].allowed &= allowed;
            self.segments[gone].next = std::mem::replace(&mut self.segments[kept].next, next);
        }
    }

    #[inline]
    fn restrict(&mut self, segment: u32, allowed: u64) {
        self.segments[root(&mut self.parents, segment) as usize].allowed &= allowed;
    }

    /// Starts the block or the split at `place` in the lists of live registers.
    fn enter(&mut self, edits: &Edits, place: usize) -> Current {
        let (mut current, start) = ([NONE; MAX_REGISTERS], self.busy.len() as u32);
        for (reg, number) in members(edits.live[place].registers).zip(self.entries[place]..) {
            let segment = &mut self.segments[number as usize];
            (segment.start, segment.end, current[reg.index()]) = (start, start + 1, number);
        }
        self.busy.push(0);
        current
    }

    /// Passes the registers on to the block or the split at `place`, from code that ends at `end`.
    fn leave(&mut self, edits: &Edits, current: &Current, end: u32, place: usize) {
        for (reg, number) in members(edits.live[place].registers).zip(self.entries[place]..) {
            self.segments[current[reg.index()] as usize].end = end;
            self.join(current[reg.index()], number);
        }
    }

    fn block(&mut self, request: &Request, edits: &Edits, number: usize, queries: &mut Vec<usize>) {
        let (block, mut current) = (&request.blocks[number], self.enter(edits, number));
        let start = self.busy.len() as u32 - 1;
        for inst in block.insts.range() {
            while let Some(query) = queries.pop_if(|it| request.queries[*it].inst as usize == inst)
            {
                let segment = current.get(usize::from(edits.found[query].from));
                self.queries[query] = (*segment.unwrap_or(&NONE), self.busy.len() as u32);
            }
            self.add_steps(edits, edits.before[inst], block.frequency, &mut current);
            self.inst(request, edits, inst, start, &mut current);
        }
        let end = self.busy.len() as u32;
        for edge in block.edges.range() {
            let (target, split) = (request.edges[edge].target as usize, edits.split_of[edge]);
            if split == NO_SPLIT {
                self.leave(edits, &current, end, target);
                continue;
            }
            self.leave(edits, &current, end, split as usize);
            let mut current = self.enter(edits, split as usize);
            let steps = edits.splits[split as usize - request.blocks.len()].steps;
            // The last copy to go takes the split's jump with it.
            let frequency = 2.0 * block.frequency.min(request.blocks[target].frequency);
            self.add_steps(edits, steps, frequency, &mut current);
            self.leave(edits, &current, self.busy.len() as u32, target);
        }
    }

    #[inline]
    fn add_steps(&mut self, edits: &Edits, steps: Span, frequency: f32, current: &mut Current) {
        for number in steps.range() {
            let (step, position) = (&edits.steps[number], self.busy.len() as u32);
            let mut ends = [NONE; 2];
            if step.kind != StepKind::Nothing {
                self.busy.extend([0, 0]);
                if step.from != NO_REGISTER {
                    ends[0] = current[usize::from(step.from)];
                    self.segments[ends[0] as usize].end = position + 1;
                }
                if step.to != NO_REGISTER {
                    ends[1] = self.add(step.to, position + 1);
                    current[usize::from(step.to)] = ends[1];
                }
                self.copies
                    .extend((step.kind == StepKind::Copy).then_some((frequency, number as u32)));
            }
            self.steps[number] = ends;
        }
    }

    #[inline]
    fn inst(
        &mut self,
        request: &Request,
        edits: &Edits,
        inst: usize,
        block_start: u32,
        current: &mut Current,
    ) {
        let (inst, position) = (&request.insts[inst], self.busy.len() as u32);
        let clobbers = request.clobbers[inst.clobbers as usize];
        self.busy.extend([0, clobbers]);
        for at in inst.operands.range() {
            let (operand, register) = (&request.operands[at], edits.placed[at].register);
            if register == NO_REGISTER {
                self.operands[at] = NONE;
                continue;
            }
            let own = &mut current[usize::from(register)];
            match operand.role {
                Role::Input => {}
                _ if operand.policy == Policy::Given => *own = self.add(register, block_start),
                Role::EarlyOutput => *own = self.add(register, position),
                Role::Output => *own = self.add(register, position + 1),
            }
            let own = *own;
            self.operands[at] = own;
            self.segments[own as usize].end = position + 1 + u32::from(operand.role != Role::Input);
            let number = usize::from(operand.number);
            match operand.policy {
                Policy::Reg => {}
                Policy::Subset => self.restrict(own, request.subsets[number]),
                Policy::Fixed | Policy::Given => self.restrict(own, bit(register)),
                Policy::Tied | Policy::Merged => {
                    self.join(own, self.operands[inst.operands.start as usize + number]);
                }
            }
            // To move it would clear the mark of the clobber too.
            if operand.role != Role::Input && clobbers & bit(register) != 0 {
                self.restrict(own, bit(register));
            }
        }
    }

    fn ring(segments: &[Segment], web: u32) -> impl Iterator<Item = std::ops::Range<usize>> {
        let next = move |&at: &u32| Some(segments[at as usize].next).filter(|&it| it != web);
        let all = std::iter::successors(Some(web), next).map(|at| &segments[at as usize]);
        all.map(|it| it.start as usize..it.end as usize)
    }

    /// Those of `wanted` that `web` has or could move to.
    fn free_for(&self, web: u32, wanted: u64, effort: &mut usize) -> u64 {
        let own = bit(self.segments[web as usize].register);
        let mut free = wanted & !own;
        for range in Self::ring(&self.segments, web) {
            if free == 0 {
                break;
            }
            *effort = effort.saturating_sub(range.len());
            free &= !self.busy[range].iter().fold(0, |all, busy| all | busy);
        }
        free | wanted & own
    }

    /// Returns whether any copy has gone.
    fn merge_webs(&mut self, edits: &Edits) -> bool {
        for segment in &self.segments {
            let (range, own) =
                (segment.start as usize..segment.end as usize, bit(segment.register));
            self.busy[range].iter_mut().for_each(|busy| *busy |= own);
        }
        self.copies.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut effort, mut has_merged) = (EFFORT * self.busy.len(), false);
        for at in 0..self.copies.len() {
            let step = self.copies[at].1 as usize;
            let [from, to] = self.steps[step].map(|it| root(&mut self.parents, it));
            // A source that lives on is in the way of its copy, wherever the two might go.
            if from == to || !edits.steps[step].is_last || effort == 0 {
                continue;
            }
            let [a, b] = [from, to].map(|it| &self.segments[it as usize]);
            let (own, allowed) = (bit(a.register) | bit(b.register), a.allowed & b.allowed);
            let free = self.free_for(to, self.free_for(from, allowed, &mut effort), &mut effort);
            let best = if free & own != 0 { free & own } else { free };
            if best == 0 || free & own == 0 && self.overlap(from, to) {
                continue;
            }
            for web in [from, to] {
                self.move_web(web, best.trailing_zeros() as u8);
            }
            self.join(from, to);
            has_merged = true;
        }
        has_merged
    }

    fn overlap(&self, a: u32, b: u32) -> bool {
        let tagged = |web| Self::ring(&self.segments, web).map(move |it| (it.start, it.end, web));
        let mut all = Vec::from_iter(tagged(a).chain(tagged(b)));
        all.sort_unstable();
        let mut ends = [0; 2];
        all.into_iter().any(|(start, end, web)| {
            let side = usize::from(web == a);
            ends[side] = ends[side].max(end);
            start < ends[1 - side]
        })
    }

    fn move_web(&mut self, web: u32, to: u8) {
        let from = std::mem::replace(&mut self.segments[web as usize].register, to);
        for range in Self::ring(&self.segments, web).take_while(|_| from != to) {
            self.busy[range].iter_mut().for_each(|busy| *busy = *busy & !bit(from) | bit(to));
        }
    }

    fn rename(&mut self, edits: &mut Edits) {
        // A parent comes before its children.
        for at in 0..self.segments.len() {
            self.segments[at].register = self.segments[self.parents[at] as usize].register;
        }
        let register =
            |at: u32| self.segments.get(at as usize).map_or(NO_REGISTER, |it| it.register);
        edits
            .placed
            .iter_mut()
            .zip(&self.operands)
            .for_each(|(it, &at)| it.register = register(at));
        for (step, ends) in edits.steps.iter_mut().zip(&self.steps) {
            [step.from, step.to] = ends.map(register);
            if step.from == step.to {
                step.kind = StepKind::Nothing;
            }
        }
        for (live, &first) in edits.live.iter_mut().zip(&self.entries) {
            let old = std::mem::replace(live, Live::NOTHING);
            for (reg, new) in members(old.registers).zip((first..).map(register)) {
                live.registers |= bit(new);
                live.widths[usize::from(new)] = old.widths[reg.index()];
            }
        }
        for (found, &(at, position)) in edits.found.iter_mut().zip(&self.queries) {
            found.from = register(at);
            // A register that nothing reads any more may have been given to another web.
            let is_held = self.segments.get(at as usize).is_some_and(|it| it.end >= position);
            if found.kind == StepKind::Copy && !is_held {
                found.kind = StepKind::Nothing;
            }
        }
    }
}
