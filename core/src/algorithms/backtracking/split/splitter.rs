//! What the steps of a split pass to each other.

use crate::algorithms::backtracking::occupancy::Piece;
use crate::algorithms::backtracking::palette::Colours;
use crate::algorithms::backtracking::ranges::Kind;
use crate::algorithms::backtracking::timeline::Points;
use crate::code::Input;
use crate::collections::{Span, SparseMap, Table, UnionFind, entity};
use crate::entities::BlockId;
use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Policy, Value};

entity! {
    /// A segment of the bundle that is being split, in the order of their points.
    pub(super) SegmentId;
}

/// What a segment starts at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    BlockEntry,
    UseDef(Kind),
    /// An instruction before which the value must change registers.
    Move,
}

/// Points in one block, over which a value stays in one place.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// The colours that are vacant throughout.
    pub vacant: Colours,
    pub points: Points,
    /// For a block entry: its incoming edges, in `Splitter::links`.
    pub links: Span,
    pub value: Value,
    pub block: BlockId,
    pub start: Start,
    /// Those of the use or definition that it starts at.
    pub policy: Policy,
    pub duration: u8,
    pub is_optional: bool,
    pub in_register: bool,
    /// Whether what follows it gains from its being in a register.
    pub is_useful: bool,
    /// The probability that it ends by feeding a phi of another bundle.
    pub feeds_phi: f32,
    /// From its end: the probability that the value is used before it has to leave the registers,
    /// and that it gets back to a loop's header with neither having happened.
    pub reaches_use: f32,
    pub reaches_header: f32,
    /// For a loop's header: the share of the trips that use the value, lose it or leave the loop.
    pub decisive_trips: f32,
}

impl Segment {
    #[inline]
    pub fn new(value: Value, block: BlockId) -> Self {
        Self {
            vacant: Colours::EMPTY,
            points: Points::default(),
            links: Span::default(),
            value,
            block,
            start: Start::Move,
            policy: Policy::Reg,
            duration: 0,
            is_optional: false,
            in_register: true,
            is_useful: false,
            feeds_phi: 0.0,
            reaches_use: 0.0,
            reaches_header: 0.0,
            decisive_trips: 1.0,
        }
    }

    /// Whether it takes its value from the segment before, in the same block.
    #[inline]
    pub fn continues(&self) -> bool {
        matches!(self.start, Start::Move | Start::UseDef(Kind::Use))
    }
}

/// An edge into a segment at a block's entry.
#[derive(Clone, Copy)]
pub(super) struct Link {
    /// None if it brings a phi's input from another bundle.
    pub from: PackedOption<SegmentId>,
    pub probability: f32,
    pub frequency: f32,
    pub is_back: bool,
}

/// A link that is a back edge between two segments.
#[derive(Clone, Copy)]
pub(super) struct BackEdge {
    pub from: SegmentId,
    pub header: SegmentId,
    pub probability: f32,
}

/// A copy that is saved if two segments share a register, and it is one of `colours`.
#[derive(Clone, Copy)]
pub(super) struct Hint {
    pub frequency: f32,
    pub segments: [SegmentId; 2],
    pub colours: Colours,
}

/// Points where a value found no register vacant.
#[derive(Clone, Copy)]
pub(in crate::algorithms::backtracking) struct Conflict {
    pub points: Points,
    pub value: Value,
    pub block: BlockId,
    /// About what that costs.
    pub cost: f32,
}

/// How a bundle is placed. One that has a register whole has the default.
#[derive(Clone, Copy, Default)]
pub(in crate::algorithms::backtracking) struct Placement {
    /// What its moves cost.
    pub cost: f32,
    /// In `Splitter::pieces` and `Splitter::conflicts`.
    pub pieces: Option<Span>,
    pub conflicts: Span,
}

#[derive(Default)]
pub(in crate::algorithms::backtracking) struct Splitter {
    /// Those of all the function's splits.
    pub pieces: Vec<Piece>,
    pub conflicts: Vec<Conflict>,
    pub(super) segments: PrimaryMap<SegmentId, Segment>,
    pub(super) links: Vec<Link>,
    pub(super) back_edges: Vec<BackEdge>,
    /// The first and the last segment of each block. They are current only where the bundle is
    /// live.
    pub(super) entries: PrimaryMap<BlockId, SegmentId>,
    pub(super) exits: PrimaryMap<BlockId, SegmentId>,
    pub(super) hints: Vec<Hint>,
    /// The segments that share a register.
    pub(super) shared: UnionFind<SegmentId>,
    /// How often each value leaves its register while it is live.
    pub(super) evictions: SparseMap<f32>,
    /// Scratch space for `cut` and `region`.
    pub(super) finer: Vec<Segment>,
    pub(super) header_uses: Vec<f32>,
}

impl Splitter {
    pub fn reset(&mut self, Input { cfg, code, .. }: Input<'_>) {
        self.entries.refill(cfg.blocks.len(), SegmentId::default());
        self.exits.refill(cfg.blocks.len(), SegmentId::default());
        self.pieces.clear();
        self.conflicts.clear();
        self.evictions.grow(code.values.len());
    }

    /// Notes that a copy is saved if `segment` has one of `colours`.
    #[inline]
    pub(super) fn hint(&mut self, segment: SegmentId, colours: Colours, frequency: f32) {
        if !colours.is_empty() {
            self.hints.push(Hint { frequency, segments: [segment; 2], colours });
        }
    }
}
