//! The program's blocks, as the backward walk needs them.

use super::ladder::Ladder;
use crate::array::Array;
use crate::kernel::input::NONE;
use crate::kernel::program::Program;
use alloc::vec::Vec;

/// An edge into a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Incoming {
    pub from: u32,
    /// Where its cells for the phis start in `Program::passed`.
    pub passed: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Loop {
    pub first: u32,
    last: u32,
    /// The last block of the outermost loop around it.
    pub outermost_last: u32,
}

#[derive(Debug, Default)]
pub struct Regions {
    dominators: Ladder,
    /// Loop 0 stands for none.
    loops: Array<Loop>,
    nesting: Ladder,
    /// For each block, the innermost loop that it is in.
    loop_of: Array<u32>,
    incoming: Vec<Incoming>,
    /// Where each block's incoming edges start, and where the last end.
    starts: Array<u32>,
}

impl Regions {
    pub fn build(&mut self, program: &Program) {
        self.dominators.reset();
        self.nesting.reset();
        self.loops.reset(1, Loop::default());
        self.loop_of.reset(1, 0);
        let mut open = 0;
        for first in 1..program.blocks.len() {
            let mut parent = first - 1;
            while program.blocks[parent].end <= first {
                parent = self.dominators.parent(parent);
            }
            self.dominators.push(parent);
            while open != 0 && self.loops[open].last < first {
                open = self.nesting.parent(open);
            }
            let last = program.blocks[first].last;
            if last != 0 {
                self.nesting.push(open);
                self.loops.push(Loop {
                    first,
                    last,
                    outermost_last: self.loops[open].outermost_last.max(last),
                });
                open = self.loops.len() - 1;
            }
            self.loop_of.push(open);
        }
        self.find_incoming(program);
    }

    fn find_incoming(&mut self, program: &Program) {
        self.starts.reset(program.blocks.len() + 1, 0);
        program.edges.0.iter().for_each(|edge| self.starts[edge.target] += 1);
        super::accumulate(&mut self.starts.0);
        self.incoming.resize(program.edges.0.len(), Incoming::default());
        for (from, block) in program.blocks.0.iter().enumerate().rev() {
            for edge in (block.edges.start..block.edges.end).rev().map(|edge| program.edges[edge]) {
                self.starts[edge.target] -= 1;
                self.incoming[self.starts[edge.target] as usize] =
                    Incoming { from: from as u32, passed: edge.passed };
            }
        }
    }

    /// The positions of the edges into `block`.
    #[inline]
    pub fn edges_into(&self, block: u32) -> core::ops::Range<u32> {
        self.starts[block]..self.starts[block + 1]
    }

    #[inline]
    pub fn edge(&self, position: u32) -> Incoming {
        self.incoming[position as usize]
    }

    #[inline]
    pub fn loop_around(&self, block: u32) -> Loop {
        self.loops[self.loop_of[block]]
    }

    /// The first block of the innermost loop around `block` that goes on to `until`, or 0.
    #[inline]
    fn loop_through(&self, block: u32, until: u32) -> u32 {
        let innermost = self.loop_of[block];
        if until == NONE || self.loops[innermost].outermost_last < until {
            return 0;
        }
        self.loops[self.nesting.lowest_not(innermost, |it| it != 0 && self.loops[it].last < until)]
            .first
    }

    /// For a cell that is written in the block `since`, and next in `until`: `None` if that write is the only
    /// one to reach `block`, which lies between them. Otherwise the highest dominator of `block` from whose start
    /// on no write can come in the way.
    #[inline(always)]
    pub fn join(&self, program: &Program, block: u32, since: u32, until: u32) -> Option<u32> {
        if since == block {
            return None;
        }
        let header = self.loop_through(block, until);
        if header <= since && block < program.blocks[since].end {
            return None;
        }
        let earliest = header.max(since + 1);
        Some(self.dominators.highest(block, |above| above >= earliest))
    }
}
