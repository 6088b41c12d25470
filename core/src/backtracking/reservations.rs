//! The registers that the function's own clobbers and fixed operands take.

use super::palette::{Colours, Palette};
use super::timeline::Timeline;
use crate::intervals::Intervals;
use crate::intervals::code::Access;
use crate::util::Span;
use regproof_lir::{Machine, Policy, RegSet};

/// In order of position.
#[derive(Default)]
pub(super) struct Reservations(Vec<(u32, Colours)>);

impl Reservations {
    pub fn build(
        &mut self,
        machine: &Machine,
        intervals: &Intervals,
        timeline: &Timeline,
        palette: &Palette,
    ) {
        let code = &intervals.code;
        self.0.clear();
        for (number, step) in (0..).zip(&code.steps).filter(|(_, step)| !step.is_plain) {
            let (mut early, mut late) = (RegSet::EMPTY, code.clobbers_of(step));
            for (_, operand, mention) in code.operands_of(step).iter() {
                let policy = match operand.policy() {
                    Policy::Tied(_) => code.operands[mention.tie as usize].policy(),
                    own => own,
                };
                let Policy::Fixed(reg) = policy else { continue };
                if mention.access != Access::Write {
                    early.insert(reg);
                }
                if mention.access != Access::Read {
                    late.insert(reg);
                }
            }
            for (position, regs) in (timeline.read(number, step.node)..).zip([early, late]) {
                if !regs.is_empty() {
                    self.0.push((position, palette.covering(machine, regs)));
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, Colours)> {
        self.0.iter().copied()
    }

    pub fn within(&self, span: Span) -> Colours {
        let later = &self.0[self.0.partition_point(|entry| entry.0 < span.start)..];
        later.iter().take_while(|entry| entry.0 < span.end).fold(0, |all, entry| all | entry.1)
    }
}
