//! The registers that the function's own clobbers and fixed operands take.

use super::palette::{Colours, Palette};
use super::timeline::{Points, ProgPoint, Timeline};
use crate::code::{Access, Input};
use regproof_lir::{Policy, RegSet};

/// In the order of the points.
#[derive(Default)]
pub(super) struct Reservations(Vec<(ProgPoint, Colours)>);

impl Reservations {
    pub fn build(
        &mut self,
        Input { machine, code, .. }: Input<'_>,
        timeline: &Timeline,
        palette: &Palette,
    ) {
        self.0.clear();
        for (inst, info) in code.insts.iter().filter(|(_, info)| !info.is_unconstrained) {
            let (mut early, mut late) = (RegSet::EMPTY, code.clobbers_of(info));
            for (_, constraint, operand) in code.operands_of(info).iter() {
                let policy = match constraint.policy() {
                    Policy::Tied(_) => code.constraints[operand.tie.unwrap()].policy(),
                    untied => untied,
                };
                let Policy::Fixed(reg) = policy else { continue };
                if operand.access != Access::Def {
                    early.insert(reg);
                }
                if operand.access != Access::Use {
                    late.insert(reg);
                }
            }
            let point = timeline.early(inst, info.block);
            for (point, regs) in [(point, early), (point + 1, late)] {
                if !regs.is_empty() {
                    self.0.push((point, palette.covering(machine, regs)));
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (ProgPoint, Colours)> {
        self.0.iter().copied()
    }

    /// The colours that are reserved anywhere in `points`.
    pub fn within(&self, points: Points) -> Colours {
        let later = &self.0[self.0.partition_point(|&(point, _)| point < points.start)..];
        Colours::union(later.iter().take_while(|entry| entry.0 < points.end).map(|entry| entry.1))
    }
}
