//! What every decision reads: the function, its bundles, and the assignment so far.

use super::bundles::{Bond, Bundles};
use super::occupancy::{Occupancy, Reader};
use super::palette::{Colour, Colours, Palette, first};
use super::reservations::Reservations;
use super::timeline::Timeline;
use crate::intervals::Intervals;
use regproof_lir::{Machine, Policy};

pub(super) struct View<'a> {
    pub machine: &'a Machine,
    pub intervals: &'a Intervals,
    pub palette: &'a Palette,
    pub timeline: &'a Timeline,
    pub bundles: &'a Bundles,
    pub reservations: &'a Reservations,
    pub occupancy: Occupancy,
}

impl View<'_> {
    #[inline]
    pub fn reader(&self) -> Reader<'_> {
        self.occupancy.reader(self.palette)
    }

    /// Those of `colours` that an operand with `policy` can be in with no copy of its own.
    #[inline]
    pub fn allowed(&self, policy: Policy, colours: Colours) -> Colours {
        match policy {
            Policy::Subset(set) => colours & self.palette.of_regs(self.machine.set_regs(set)),
            _ => colours,
        }
    }

    /// The colour that the partner of `bond` has at its end of their edge, as a set.
    pub fn partner_colour(&self, bond: &Bond) -> Colours {
        let position = if bond.is_input {
            self.timeline.block(self.intervals.flow.edges[bond.edge as usize].to).start
        } else {
            self.timeline.block(self.timeline.inflows[bond.edge as usize].from).end - 1
        };
        self.occupancy.colour_at(bond.partner, position).map_or(0, |colour| 1 << colour)
    }

    /// Of the `colours` that `bundle` fits whole, the one that saves its hottest copy.
    #[inline]
    pub fn fit(&self, bundle: u32, mut colours: Colours) -> Option<Colour> {
        if self.bundles.all[bundle as usize].starts_at_home {
            return None;
        }
        let (mut reader, flow) = (self.reader(), &self.intervals.flow);
        for part in self.bundles.parts(bundle) {
            colours = reader.vacant(part.span, colours);
            if colours == 0 {
                return None;
            }
        }
        let marks = self.bundles.marks(bundle);
        colours = marks.iter().fold(colours, |colours, mark| self.allowed(mark.policy, colours));
        let (mut best, mut hottest) = (colours, 0.0);
        let mut hint = |wanted: Colours, frequency: f32| {
            if wanted & colours != 0 && frequency > hottest {
                (best, hottest) = (wanted, frequency);
            }
        };
        for mark in marks {
            if let Policy::Fixed(reg) = mark.policy {
                hint(self.palette.of_reg(reg), flow.nodes[mark.node as usize].frequency);
            }
        }
        for bond in self.bundles.bonds(bundle) {
            hint(self.partner_colour(bond), self.timeline.inflows[bond.edge as usize].frequency);
        }
        first(best)
    }
}
