//! The program points that the assignment goes by, and how much runs between two of them.
//!
//! They are the intervals' two positions for each instruction, and one more at the start of each
//! block. So a value that is live into a block has a point of its own there, even if the first
//! instruction ends it.

use crate::code::Code;
use crate::collections::{IdRange, entity};
use crate::entities::{BlockId, InstId, LiveRange, Position};
use crate::intervals::Analyses;
use cranelift_entity::PrimaryMap;

entity! {
    /// A point on the timeline.
    pub(super) ProgPoint;
}

pub(super) type Points = IdRange<ProgPoint>;

#[derive(Clone, Copy)]
struct BlockStart {
    point: ProgPoint,
    /// The intervals' first position in the block, which is the point after `point`.
    position: Position,
    frequency: f32,
    /// How many points of the earlier blocks run for each call of the function.
    elapsed: f64,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// One entry for each block, and one more for the end of the function.
    starts: PrimaryMap<BlockId, BlockStart>,
}

impl Timeline {
    pub fn build(&mut self, Analyses { code, frequencies, .. }: Analyses<'_>) {
        let (mut point, mut elapsed) = (ProgPoint::default(), 0.0);
        self.starts.clear();
        for (block, block_code) in &code.blocks {
            let (insts, frequency) = (block_code.insts, frequencies.block(block));
            self.starts.push(BlockStart {
                point,
                position: insts.start.early(),
                frequency,
                elapsed,
            });
            let len = 2 * (insts.end - insts.start) + 1;
            point = point + len;
            elapsed += f64::from(frequency) * f64::from(len);
        }
        let position = code.insts.next_key().early();
        self.starts.push(BlockStart { point, position, frequency: 0.0, elapsed });
    }

    #[inline]
    pub fn block(&self, block: BlockId) -> Points {
        let end = self.starts[block + 1].point;
        Points::new(self.starts[block].point, end)
    }

    /// The point at which `inst` of `block` reads its inputs. It writes at the next.
    #[inline]
    pub fn early(&self, inst: InstId, block: BlockId) -> ProgPoint {
        self.point(inst.early(), block)
    }

    /// The points and the blocks of a live range, from the start of its first block.
    #[inline]
    pub fn locate(&self, code: &Code, range: LiveRange) -> (Points, IdRange<BlockId>) {
        let first = code.insts[range.start.inst()].block;
        let last = code.insts[range.last().inst()].block;
        let end = self.point(range.end, last).min(self.block(last).end);
        (Points::new(self.starts[first].point, end), IdRange::new(first, last + 1))
    }

    /// The instruction at `point` of `block`, unless that is the block's entry. A point past the
    /// end counts as the last.
    pub fn inst_at(&self, point: ProgPoint, block: BlockId) -> Option<InstId> {
        let start = self.starts[block];
        let offset = (point.min(self.block(block).last()) - start.point).checked_sub(1)?;
        Some((start.position + offset).inst())
    }

    /// The point after the last.
    pub fn end(&self) -> ProgPoint {
        self.starts.last().map_or(ProgPoint::default(), |(_, end)| end.point)
    }

    /// How many points before `point`, which is in `block`, run for each call of the function.
    #[inline]
    pub fn elapsed(&self, point: ProgPoint, block: BlockId) -> f64 {
        let start = self.starts[block];
        start.elapsed + f64::from(start.frequency) * f64::from(point - start.point)
    }

    #[inline]
    fn point(&self, position: Position, block: BlockId) -> ProgPoint {
        let start = &self.starts[block];
        start.point + 1 + (position - start.position)
    }
}
