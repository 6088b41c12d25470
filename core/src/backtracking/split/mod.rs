//! Splits a bundle for which no one register is vacant into pieces that fit, all at once.
//!
//! The bundle is cut into `segments` at its blocks and its marks. The `region` is those that are
//! worth a register and can have one; it ends before calls and crowded stretches, and starts again
//! at a read or before a loop. Then `pieces` joins the region's segments and gives them registers.

mod pieces;
mod region;
mod segments;

use super::View;
use super::lives::Event;
use super::occupancy::Piece;
use super::palette::Colours;
use crate::intervals::Intervals;
use crate::util::{NONE, Span, ValueMap, refill};
use pieces::Wishes;
use regproof_lir::{Policy, Value};

/// What a segment starts at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Head {
    Entry,
    Mark(Event),
    /// A step at which the value must change registers.
    Pass,
}

/// Positions in one block, over which a value stays in one place.
#[derive(Clone, Copy)]
struct Segment {
    /// The colours that are vacant throughout.
    free: Colours,
    span: Span,
    /// For an entry: its incoming edges, in `Splitter::links`.
    links: Span,
    value: Value,
    node: u32,
    head: Head,
    /// Those of its mark.
    policy: Policy,
    hold: u8,
    is_optional: bool,
    /// Whether it is in a register, and whether what follows has a use for that.
    is_held: bool,
    is_wanted: bool,
    /// The chance that it ends by feeding a phi of another bundle.
    feeds: f32,
    /// From its end: the chance that the value is read before it has to leave the registers, and
    /// that it gets back to a loop's header with neither having happened.
    need: f32,
    returning: f32,
    /// For a loop's header: the share of trips that do not so return.
    fresh: f32,
}

impl Segment {
    /// Whether it takes its value from the segment before, in the same block.
    #[inline]
    fn continues(&self) -> bool {
        matches!(self.head, Head::Pass | Head::Mark(Event::Read))
    }
}

/// An edge into an entry segment. It comes from a segment, or from `NONE` if it brings a phi's
/// input from another bundle.
type Link = super::timeline::Inflow;

/// Positions where a bundle had a use for a register, and found none.
#[derive(Clone, Copy)]
pub(super) struct Obstacle {
    pub span: Span,
    /// About what that costs.
    pub cost: f32,
}

/// How a bundle is placed. One that has a register whole has the default.
#[derive(Clone, Copy, Default)]
pub(super) struct Placement {
    /// What its moves cost.
    pub cost: f32,
    /// In `Splitter::pieces` and `Splitter::obstacles`.
    pub pieces: Option<Span>,
    pub obstacles: Span,
}

#[derive(Default)]
pub(super) struct Splitter {
    /// Those of all the function's splits.
    pub pieces: Vec<Piece>,
    pub obstacles: Vec<Obstacle>,
    /// In order of position.
    segments: Vec<Segment>,
    links: Vec<Link>,
    /// The back edges between two segments, each with the segment at its target.
    latches: Vec<(Link, u32)>,
    /// By node: its first segment and its last, where the bundle is live.
    entries: Vec<u32>,
    exits: Vec<u32>,
    /// The needs of the latches' headers.
    needs: Vec<f32>,
    wishes: Wishes,
    /// How often each value leaves its register while it is live.
    leaving: ValueMap<f32>,
}

impl Splitter {
    pub fn reset(&mut self, intervals: &Intervals) {
        refill(&mut self.entries, intervals.flow.nodes.len(), NONE);
        refill(&mut self.exits, intervals.flow.nodes.len(), NONE);
        self.pieces.clear();
        self.obstacles.clear();
        self.leaving.grow(intervals.code.values.len());
    }

    /// Finds pieces for `bundle` in what is vacant of `colours`. Unless it `is_global`, the
    /// bundle is in memory between blocks.
    pub fn split(
        &mut self,
        view: &View<'_>,
        bundle: u32,
        colours: Colours,
        is_global: bool,
    ) -> Placement {
        let first = (self.pieces.len(), self.obstacles.len());
        self.cut(view, bundle, colours, is_global);
        self.wishes.reset(self.segments.len());
        if is_global {
            self.link(view);
            self.add_bonds(view, bundle);
        }
        self.choose_region();
        let cost = self.survey(view, colours) + self.colour();
        let pieces = Some(Span::new(first.0, self.pieces.len()));
        Placement { cost, pieces, obstacles: Span::new(first.1, self.obstacles.len()) }
    }

    fn add_bonds(&mut self, view: &View<'_>, bundle: u32) {
        let flow = &view.intervals.flow;
        for bond in view.bundles.bonds(bundle) {
            let (edge, to) =
                (view.timeline.inflows[bond.edge as usize], flow.edges[bond.edge as usize].to);
            let (exit, entry) = (self.exits[edge.from as usize], self.entries[to as usize]);
            if bond.is_input {
                let own = &mut self.segments[exit as usize];
                own.feeds += edge.chance;
                (own.need, own.is_wanted) = (own.feeds, true);
            }
            let segment = if bond.is_input { exit } else { entry };
            self.wishes.hint(segment, view.partner_colour(bond), edge.frequency);
        }
    }

    /// Whether the value comes along `link` in a register. Another bundle's is taken to.
    #[inline]
    fn brings(&self, link: &Link) -> bool {
        self.segments.get(link.from as usize).is_none_or(|before| before.is_held)
    }
}
