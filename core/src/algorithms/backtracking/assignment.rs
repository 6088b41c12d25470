//! The assignment so far, with the tables that every decision about it reads.

use super::bundles::{Affinity, BundleId, Bundles};
use super::occupancy::{Occupancy, Reader};
use super::palette::{Colour, Colours, Palette};
use super::reservations::Reservations;
use super::timeline::Timeline;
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

impl Assignment<'_> {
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
        let point = if affinity.is_input {
            self.timeline.block(self.analyses.cfg.edges[affinity.edge].to).start
        } else {
            self.timeline.block(self.timeline.edges[affinity.edge].from).last()
        };
        self.occupancy.colour_at(affinity.partner, point).map_or(Colours::EMPTY, Colours::of)
    }

    /// Of the `colours` that `bundle` fits whole, the one that saves its hottest copy.
    #[inline]
    pub fn best_whole_fit(&self, bundle: BundleId, mut colours: Colours) -> Option<Colour> {
        if self.bundles.all[bundle].has_memory_def {
            return None;
        }
        let mut reader = self.reader();
        for range in self.bundles.ranges(bundle) {
            colours = reader.vacant(range.points, colours);
            if colours.is_empty() {
                return None;
            }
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
            hint(self.partner_colour(affinity), self.timeline.edges[affinity.edge].frequency);
        }
        best.first()
    }
}
