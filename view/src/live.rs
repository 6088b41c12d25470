//! Where in the rows each value is live.
//!
//! Unlike an allocator's liveness, this counts what the allocation reads as well: safepoint
//! entries, their bases, the inputs of remakes, and label ranges.
//! A copy is live as its source.

use crate::sheet::{Position, Sheet, Touch, early, late};
use regproof_lir::{Block, Function, Location, Value};
use std::ops::Range;

/// No page could show more live ranges or intervals of one function than this.
pub const MAX_INTERVALS: usize = 1 << 24;

pub struct Liveness {
    /// By value, in order and apart.
    ranges: Vec<Vec<Range<Position>>>,
}

/// What the reachable code does with one value.
#[derive(Clone, Default)]
struct Mentions {
    definition: Option<Range<Position>>,
    reads: Vec<Position>,
    /// The blocks that pass it to a phi.
    passed_by: Vec<Block>,
    rematerializations: Vec<Position>,
    /// Its operands in unreachable blocks, where nothing flows.
    isolated: Vec<Range<Position>>,
}

impl Liveness {
    /// `None` if there are more than [`MAX_INTERVALS`] ranges.
    pub fn new(sheet: &Sheet, touches: &[Touch]) -> Option<Self> {
        let (mut search, mut total) = (Search::new(sheet), 0);
        let ranges = gather(sheet, touches).into_iter().map(|mentions| {
            let mut ranges = search.run(&mentions, mentions.definition.as_ref());
            if !mentions.rematerializations.iter().all(|&at| contains(&ranges, at)) {
                // A move may make a constant before its instruction has run.
                ranges = search.run(&mentions, None);
            }
            total += ranges.len();
            (total <= MAX_INTERVALS).then_some(ranges)
        });
        Some(Self { ranges: ranges.collect::<Option<_>>()? })
    }

    pub fn of(&self, value: Value) -> &[Range<Position>] {
        &self.ranges[value.index()]
    }

    pub fn is_live(&self, value: Value, position: Position) -> bool {
        contains(self.of(value), position)
    }

    /// The parts of `span` in which `value` is live.
    pub fn clip(
        &self,
        value: Value,
        span: Range<Position>,
    ) -> impl Iterator<Item = Range<Position>> {
        let ranges = self.of(value);
        let rest = ranges[ranges.partition_point(|range| range.end <= span.start)..].iter();
        rest.map(move |range| range.start.max(span.start)..range.end.min(span.end))
            .take_while(|part| !part.is_empty())
    }
}

fn contains(ranges: &[Range<Position>], position: Position) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= position));
    next.is_some_and(|range| range.start <= position)
}

fn gather(sheet: &Sheet, touches: &[Touch]) -> Vec<Mentions> {
    let body = &sheet.unit.body;
    let mut all = vec![Mentions::default(); body.num_values()];
    for &Touch { value, positions: (first, last), is_definition, .. } in touches {
        let mentions = &mut all[value.index()];
        if !sheet.is_reachable(sheet.block_at(last)) {
            mentions.isolated.push(first..last + 1);
        } else if is_definition {
            mentions.definition = Some(first..last + 1);
        } else {
            mentions.reads.push(last);
        }
    }
    for block in sheet.intervals.blocks() {
        for edge in 0..body.successors(block).count() {
            for input in body.phi_inputs(block, edge) {
                all[sheet.source(input).index()].passed_by.push(block);
            }
        }
        for row in sheet.rows_of(block) {
            for step in sheet.moves(sheet.rows[row as usize]) {
                if let Location::Constant(value) = step.from
                    && sheet.is_constant(value)
                {
                    all[value.index()].rematerializations.push(late(row));
                    all[value.index()].reads.push(early(row));
                }
            }
        }
    }
    all
}

/// Walks back from the reads of one value to its definition.
struct Search<'s> {
    sheet: &'s Sheet,
    /// By block: its reachable predecessors are `predecessors[firsts[block]..firsts[block + 1]]`.
    firsts: Vec<u32>,
    predecessors: Vec<u32>,
    /// By block: the latest run that found its value live out of the block, and into it.
    live_out: Vec<u32>,
    live_in: Vec<u32>,
    runs: u32,
    /// The blocks that the value is live out of.
    found: Vec<u32>,
}

impl<'s> Search<'s> {
    fn new(sheet: &'s Sheet) -> Self {
        let (body, blocks) = (&sheet.unit.body, sheet.unit.body.num_blocks());
        let mut edges = Vec::new();
        for from in sheet.intervals.blocks() {
            edges.extend(body.successors(from).map(|to| (to.index(), from.index() as u32)));
        }
        edges.sort_unstable();
        let first = |block| edges.partition_point(|&(to, _)| to < block) as u32;
        Self {
            sheet,
            firsts: (0..=blocks).map(first).collect(),
            predecessors: edges.iter().map(|&(_, from)| from).collect(),
            live_out: vec![0; blocks],
            live_in: vec![0; blocks],
            runs: 0,
            found: Vec::new(),
        }
    }

    /// The ranges of a value that is not live above `barrier`.
    fn run(
        &mut self,
        mentions: &Mentions,
        barrier: Option<&Range<Position>>,
    ) -> Vec<Range<Position>> {
        let sheet = self.sheet;
        let home = barrier.map(|range| (sheet.block_at(range.start), range.start));
        let is_home = |block: usize| home.is_some_and(|(home, _)| home.index() == block);
        self.runs += 1;
        self.found.clear();
        let mut ranges: Vec<_> =
            mentions.isolated.iter().chain(&mentions.definition).cloned().collect();
        mentions.passed_by.iter().for_each(|block| self.leave(block.index() as u32));
        for &read in &mentions.reads {
            let block = sheet.block_at(read);
            match home {
                Some((home, start)) if home == block && start <= read => {
                    ranges.push(start..read + 1);
                }
                _ => {
                    ranges.push(sheet.positions_of(block).start..read + 1);
                    self.enter(block.index());
                }
            }
        }
        let mut next = 0;
        while let Some(&block) = self.found.get(next) {
            if !is_home(block as usize) {
                self.enter(block as usize);
            }
            next += 1;
        }
        // A run of blocks makes one range, so that a long life costs no more than its walk.
        let is_through = |block| self.live_out.get(block) == Some(&self.runs) && !is_home(block);
        let span = |block: usize| sheet.positions_of(Block::new(block as u32));
        for block in self.found.iter().map(|&block| block as usize) {
            match home {
                Some((_, start)) if is_home(block) => ranges.push(start..span(block).end),
                _ if is_through(block.wrapping_sub(1)) => {}
                _ => {
                    let length = (block..).take_while(|&block| is_through(block)).count();
                    ranges.push(span(block).start..span(block + length - 1).end);
                }
            }
        }
        merged(ranges)
    }

    #[inline]
    fn enter(&mut self, block: usize) {
        if std::mem::replace(&mut self.live_in[block], self.runs) != self.runs {
            for edge in self.firsts[block]..self.firsts[block + 1] {
                self.leave(self.predecessors[edge as usize]);
            }
        }
    }

    #[inline]
    fn leave(&mut self, block: u32) {
        if std::mem::replace(&mut self.live_out[block as usize], self.runs) != self.runs {
            self.found.push(block);
        }
    }
}

/// The same positions, as ranges that are in order and apart.
pub fn merged(mut ranges: Vec<Range<Position>>) -> Vec<Range<Position>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let meets = next.start <= kept.end;
        if meets {
            kept.end = kept.end.max(next.end);
        }
        meets
    });
    ranges.shrink_to_fit();
    ranges
}
