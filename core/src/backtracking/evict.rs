//! Makes room for a bundle where it is busier than the bundles that are in its way.
//!
//! A long bundle is busy in some places and idle in others, so both sides are weighed over the
//! *stretch* in dispute, and the loser gives up only the positions near it. It is placed afresh
//! when its turn comes.

use super::bundles::spill_weight;
use super::lives::{Event, Mark};
use super::palette::{Colour, Colours, each};
use super::{View, tuning};
use crate::util::{NONE, Span};

/// Positions that a bundle wants one register for.
#[derive(Clone, Copy)]
struct Stretch {
    span: Span,
    /// The positions of the blocks that it meets.
    blocks: Span,
    /// What the bundle gains for each position that runs; infinite if a step cannot do without.
    weight: f32,
}

#[derive(Default)]
pub(super) struct Evictor {
    /// The bundles that have lost positions, for the caller to take.
    pub victims: Vec<u32>,
    /// The colours that have pieces in a stretch, and their bundles.
    tenants: Vec<(Colour, u32)>,
}

impl Evictor {
    /// Evicts lighter bundles from the steps that mention `bundle`, and from the gaps between them.
    pub fn make_room(&mut self, view: &mut View<'_>, bundle: u32, colours: Colours) {
        let bundles = view.bundles;
        for part in bundles.parts(bundle) {
            let marks = bundles.marks_in(part);
            for (at, mark) in marks.iter().enumerate() {
                let allowed = view.allowed(mark.policy, colours);
                let gap = marks.get(at + 1).and_then(|next| gap(view, mark, next));
                if !gap.is_some_and(|gap| self.clear(view, gap, allowed)) && !mark.is_optional {
                    let span = Span { start: mark.position, end: mark.end() };
                    let blocks = view.timeline.block(mark.node);
                    self.clear(view, Stretch { span, blocks, weight: f32::INFINITY }, allowed);
                }
            }
        }
    }

    /// Tries to leave one of `colours` vacant throughout `stretch`.
    fn clear(&mut self, view: &mut View<'_>, stretch: Stretch, colours: Colours) -> bool {
        if view.reader().vacant(stretch.span, colours) != 0 {
            return true;
        }
        let (palette, bundles) = (view.palette, view.bundles);
        let mut open = colours & !palette.shadow(view.reservations.within(stretch.span));
        if open == 0 {
            return false;
        }
        let mut weights = [0.0_f32; Colours::BITS as usize];
        self.tenants.clear();
        for piece in view.occupancy.within(stretch.span) {
            let (shadow, tenant) =
                (palette.shadow(1 << piece.colour), (piece.colour, bundles.of(piece.value)));
            if shadow & open == 0 || self.tenants.contains(&tenant) {
                continue;
            }
            self.tenants.push(tenant);
            let weight = local_weight(view, tenant.1, stretch.span);
            for colour in each(shadow & open) {
                weights[usize::from(colour)] += weight;
                if weights[usize::from(colour)] >= stretch.weight {
                    open ^= 1 << colour;
                }
            }
        }
        let lightest = each(open).min_by_key(|&colour| weights[usize::from(colour)].to_bits());
        let Some(shadow) = lightest.map(|colour| palette.shadow(1 << colour)) else { return false };
        // A victim has no use for the rest of its gap in these blocks. Clearing all of a long one
        // would let each bundle in turn take it and lose it, which is quadratic.
        let Stretch { span, blocks, .. } = stretch;
        let lowest = blocks.start.max(span.start.saturating_sub(tuning::MAX_STRETCH));
        let highest = blocks.end.min(span.end + tuning::MAX_STRETCH);
        for &(_, victim) in self.tenants.iter().filter(|tenant| shadow & 1 << tenant.0 != 0) {
            let (before, next) = marks_around(view, victim, span.start);
            let start = before.map_or(0, Mark::end).max(lowest);
            let end = next.map_or(NONE, |mark| mark.position).min(highest);
            view.occupancy.remove(Span { start, end }, |piece| bundles.of(piece.value) == victim);
            self.victims.push(victim);
        }
        true
    }
}

/// The stretch from `mark` to the `next`, if that is one to evict for.
#[inline]
fn gap(view: &View<'_>, mark: &Mark, next: &Mark) -> Option<Stretch> {
    let span = Span { start: mark.position, end: next.position };
    let duration =
        view.timeline.clock(span.end, next.node) - view.timeline.clock(span.start, mark.node);
    let weight = spill_weight(next.gain, duration) / tuning::EVICTION_MARGIN;
    let blocks = Span {
        start: view.timeline.block(mark.node).start,
        end: view.timeline.block(next.node).end,
    };
    let is_near = span.end - span.start < tuning::MAX_STRETCH;
    (is_near && mark.event != Event::HomeWrite).then_some(Stretch { span, blocks, weight })
}

/// The last mark of `bundle` that is over by `position`, and the one after that.
#[inline]
fn marks_around<'a>(
    view: &View<'a>,
    bundle: u32,
    position: u32,
) -> (Option<&'a Mark>, Option<&'a Mark>) {
    let marks = view.bundles.marks(bundle);
    let (before, after) = marks.split_at(marks.partition_point(|mark| mark.end() <= position));
    (before.last(), after.first())
}

/// What `bundle` gains for each position that runs between its marks around `span`; infinite if
/// one of them needs a register within it.
fn local_weight(view: &View<'_>, bundle: u32, span: Span) -> f32 {
    let ((before, next), parts) =
        (marks_around(view, bundle, span.start), view.bundles.parts(bundle));
    if next.is_some_and(|next| next.position < span.end) {
        return f32::INFINITY;
    }
    let clock = |mark: &Mark| view.timeline.clock(mark.position, mark.node);
    let (head, tail) = (parts[0], parts[parts.len() - 1]);
    let start = before.map_or(view.timeline.clock(head.span.start, head.nodes.start), clock);
    let end = next.map_or(view.timeline.clock(tail.span.end, tail.nodes.end - 1), clock);
    // With no read further on, the next is round a loop.
    let gain = next.or(before).map_or(0.0, |mark| mark.gain);
    spill_weight(gain, end - start)
}
