//! Makes room for a bundle where it is busier than the bundles that are in its way.
//!
//! A long bundle is busy in some places and idle in others, so both sides are weighed over the
//! *stretch* in dispute, and the loser gives up only the points near it. It is placed afresh when
//! its turn comes.

use super::assignment::Assignment;
use super::bundles::{BundleId, spill_weight};
use super::palette::{Colour, Colours};
use super::ranges::{Kind, UseDef};
use super::timeline::{Points, ProgPoint};
use super::tuning;

/// Points that a bundle wants one register for.
#[derive(Clone, Copy)]
struct Stretch {
    points: Points,
    /// The points of the blocks that it overlaps.
    blocks: Points,
    /// The bundle's spill weight there. It is infinite if an instruction cannot do without.
    weight: f32,
}

#[derive(Default)]
pub(super) struct Evictor {
    /// The bundles that have lost points, for the caller to take.
    pub victims: Vec<BundleId>,
    /// The colours that have pieces in a stretch, and their bundles.
    occupants: Vec<(Colour, BundleId)>,
}

impl Evictor {
    /// Evicts lighter bundles from the uses and definitions of `bundle`, and from the gaps between
    /// them.
    pub fn make_room(
        &mut self,
        assignment: &mut Assignment<'_>,
        bundle: BundleId,
        colours: Colours,
    ) {
        let bundles = assignment.bundles;
        for range in bundles.ranges(bundle) {
            let use_defs = bundles.use_defs_in(range);
            for (index, use_def) in use_defs.iter().enumerate() {
                let allowed = assignment.allowed(use_def.policy, colours);
                let gap = use_defs.get(index + 1).and_then(|next| gap(assignment, use_def, next));
                if !gap.is_some_and(|gap| self.clear(assignment, gap, allowed))
                    && !use_def.is_optional
                {
                    let points = Points::new(use_def.point, use_def.end());
                    let blocks = assignment.timeline.block(use_def.block);
                    self.clear(
                        assignment,
                        Stretch { points, blocks, weight: f32::INFINITY },
                        allowed,
                    );
                }
            }
        }
    }

    /// Tries to leave one of `colours` vacant throughout `stretch`.
    fn clear(
        &mut self,
        assignment: &mut Assignment<'_>,
        stretch: Stretch,
        colours: Colours,
    ) -> bool {
        let Stretch { points, blocks, .. } = stretch;
        if !assignment.reader().vacant(points, colours).is_empty() {
            return true;
        }
        let (palette, bundles) = (assignment.palette, assignment.bundles);
        let mut winnable = colours - palette.with_aliases(assignment.reservations.within(points));
        if winnable.is_empty() {
            return false;
        }
        let mut weights = [0.0_f32; Colour::COUNT];
        self.occupants.clear();
        for piece in assignment.occupancy.within(points) {
            let blocked = palette.with_aliases(Colours::of(piece.colour)) & winnable;
            if blocked.is_empty() {
                continue;
            }
            let occupant = bundles.of(piece.value).unwrap();
            if self.occupants.contains(&(piece.colour, occupant)) {
                continue;
            }
            self.occupants.push((piece.colour, occupant));
            let weight = local_weight(assignment, occupant, points);
            for colour in blocked.iter() {
                weights[colour.index()] += weight;
                if weights[colour.index()] >= stretch.weight {
                    winnable.remove(colour);
                }
            }
        }
        let lightest = winnable.iter().min_by_key(|colour| weights[colour.index()].to_bits());
        let Some(won) = lightest.map(|it| palette.with_aliases(Colours::of(it))) else {
            return false;
        };
        // A victim has no use for the rest of its gap in these blocks. But clearing all of a long
        // gap would let each bundle in turn take it and lose it, which is quadratic.
        let lowest = points.start - (points.start - blocks.start).min(tuning::MAX_STRETCH);
        let highest = blocks.end.min(points.end + tuning::MAX_STRETCH);
        for &(_, victim) in self.occupants.iter().filter(|(colour, _)| won.contains(*colour)) {
            let (before, next) = use_defs_around(assignment, victim, points.start);
            let start = before.map_or(lowest, |before| before.end().max(lowest));
            let end = next.map_or(highest, |next| next.point.min(highest));
            let lost = Points::new(start, end);
            assignment.occupancy.remove(lost, |piece| bundles.of(piece.value) == victim.into());
            self.victims.push(victim);
        }
        true
    }
}

/// The stretch from `use_def` to the `next`, if that is one to evict for.
#[inline]
fn gap(assignment: &Assignment<'_>, use_def: &UseDef, next: &UseDef) -> Option<Stretch> {
    let (timeline, points) = (assignment.timeline, Points::new(use_def.point, next.point));
    let duration =
        timeline.elapsed(points.end, next.block) - timeline.elapsed(points.start, use_def.block);
    let weight = spill_weight(next.spill_cost, duration) / tuning::EVICTION_MARGIN;
    let blocks = Points::new(timeline.block(use_def.block).start, timeline.block(next.block).end);
    let is_near = points.end - points.start < tuning::MAX_STRETCH;
    (is_near && use_def.kind != Kind::MemoryDef).then_some(Stretch { points, blocks, weight })
}

/// The last use or definition of `bundle` that is over by `point`, and the one after that.
#[inline]
fn use_defs_around<'a>(
    assignment: &Assignment<'a>,
    bundle: BundleId,
    point: ProgPoint,
) -> (Option<&'a UseDef>, Option<&'a UseDef>) {
    let all = assignment.bundles.use_defs(bundle);
    let (before, after) = all.split_at(all.partition_point(|use_def| use_def.end() <= point));
    (before.last(), after.first())
}

/// The spill weight of `bundle` between its uses around `points`. It is infinite if one of them
/// needs a register within those.
fn local_weight(assignment: &Assignment<'_>, bundle: BundleId, points: Points) -> f32 {
    let (before, next) = use_defs_around(assignment, bundle, points.start);
    if next.is_some_and(|next| next.point < points.end) {
        return f32::INFINITY;
    }
    let (timeline, ranges) = (assignment.timeline, assignment.bundles.ranges(bundle));
    let elapsed = |use_def: &UseDef| timeline.elapsed(use_def.point, use_def.block);
    let (first, last) = (ranges[0], ranges[ranges.len() - 1]);
    let start = before.map_or(timeline.elapsed(first.points.start, first.blocks.start), elapsed);
    let end = next.map_or(timeline.elapsed(last.points.end, last.blocks.last()), elapsed);
    // With no use further on, the next is round a loop.
    spill_weight(next.or(before).map_or(0.0, |use_def| use_def.spill_cost), end - start)
}
