//! The assignment so far, with the tables that every decision about it reads.

use super::bundles::{Affinity, BundleId, Bundles};
use super::occupancy::{Occupancy, Piece, Reader};
use super::palette::{Colour, Colours, Palette};
use super::ranges::{Kind, UseDef, ValueRange};
use super::reservations::Reservations;
use super::timeline::{Points, Timeline};
use crate::intervals::Analyses;
use regproof_lir::Policy;

pub(super) struct Assignment<'a> {
    pub analyses: Analyses<'a>,
    pub palette: &'a Palette,
    pub timeline: &'a Timeline,
    pub bundles: &'a Bundles,
    pub reservations: &'a Reservations,
    /// The only part that changes.
    pub occupancy: Occupancy,
}

impl<'a> Assignment<'a> {
    #[inline]
    pub fn reader(&self) -> Reader<'_> {
        self.occupancy.reader(self.palette)
    }

    /// Those of `colours` that an operand with `policy` can be in with no copy of its own.
    #[inline]
    pub fn allowed(&self, policy: Policy, colours: Colours) -> Colours {
        match policy {
            Policy::Subset(set) => {
                colours & self.palette.of_regs(self.analyses.machine.set_regs(set))
            }
            _ => colours,
        }
    }

    /// The colour that the partner of `affinity` has at its end of their edge, as a set.
    pub fn partner_colour(&self, affinity: &Affinity) -> Colours {
        let edge = self.analyses.cfg.edges[affinity.edge];
        let point = if affinity.is_input {
            self.timeline.block(edge.to).start
        } else {
            self.timeline.block(edge.from).last()
        };
        self.occupancy.colour_at(affinity.partner, point).map_or(Colours::EMPTY, Colours::of)
    }

    /// Of the `colours` that `bundle` fits whole, the one that saves its hottest copy.
    #[inline]
    pub fn best_whole_fit(&self, bundle: BundleId, mut colours: Colours) -> Option<Colour> {
        if self.bundles.all[bundle].has_memory_def {
            return None;
        }
        let (mut reader, offered) = (self.reader(), colours);
        for range in self.bundles.ranges(bundle) {
            colours = reader.vacant(range.points, colours);
            if colours.is_empty() {
                break;
            }
        }
        // A register that is reserved for the bundle's own uses is as good as vacant.
        if let Some(colour) = self.hottest_fixed_use(bundle, offered - colours) {
            let only = Colours::of(colour);
            if self.whole(bundle, colour).all(|piece| reader.vacant(piece.points, only) == only) {
                colours.insert(colour);
            }
        }
        if colours.is_empty() {
            return None;
        }
        let use_defs = self.bundles.use_defs(bundle);
        colours = use_defs.iter().fold(colours, |colours, it| self.allowed(it.policy, colours));
        let (mut best, mut hottest) = (colours, 0.0);
        let mut hint = |wanted: Colours, frequency: f32| {
            if wanted.intersects(colours) && frequency > hottest {
                (best, hottest) = (wanted, frequency);
            }
        };
        for use_def in use_defs {
            if let Policy::Fixed(reg) = use_def.policy {
                hint(self.palette.of_reg(reg), self.analyses.frequencies.block(use_def.block));
            }
        }
        for affinity in self.bundles.affinities(bundle) {
            let edge = self.analyses.cfg.edges[affinity.edge];
            hint(self.partner_colour(affinity), self.analyses.frequencies.edge(edge));
        }
        best.first()
    }

    /// The pieces that put all of `bundle` in `colour`. They leave out the points at which that is
    /// reserved for a fixed use by the bundle itself, where the value can stay as it is.
    #[inline]
    pub fn whole(&self, bundle: BundleId, colour: Colour) -> impl Iterator<Item = Piece> + use<'a> {
        let (bundles, fixed) = (self.bundles, Policy::Fixed(self.palette.reg(colour)));
        bundles.ranges(bundle).iter().flat_map(move |range| {
            let uses = bundles.use_defs_in(range).iter();
            let reserved = uses.filter(move |it| it.policy == fixed && is_passed(range, it));
            let mut start = range.points.start;
            reserved.map(|it| it.point).chain([range.points.end]).filter_map(move |end| {
                let points = Points::new(std::mem::replace(&mut start, end + 1), end);
                (points.start < end).then_some(Piece { points, value: range.value, colour })
            })
        })
    }

    /// Of `colours`, that of the hottest fixed use that a value of `bundle` outlives.
    #[inline]
    fn hottest_fixed_use(&self, bundle: BundleId, colours: Colours) -> Option<Colour> {
        let (mut best, mut hottest) = (None, 0.0);
        for range in self.bundles.ranges(bundle) {
            for use_def in self.bundles.use_defs_in(range) {
                if let Policy::Fixed(reg) = use_def.policy
                    && is_passed(range, use_def)
                    && use_def.spill_cost > hottest
                    && let Some(colour) = (self.palette.of_reg(reg) & colours).first()
                {
                    (best, hottest) = (Some(colour), use_def.spill_cost);
                }
            }
        }
        best
    }
}

/// Whether `use_def` is a use after which `range` goes on.
#[inline]
fn is_passed(range: &ValueRange, use_def: &UseDef) -> bool {
    use_def.kind == Kind::Use && use_def.point < range.points.end
}
