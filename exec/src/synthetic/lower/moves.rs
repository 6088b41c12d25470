//! The allocation's own moves.

use super::{Lowered, Lowering, POISON, at};
use crate::synthetic::encodable::require;
use crate::synthetic::plan::{Area, Cell, Op, Write};
use regproof_lir::{Function, Place, Point, RegKind, RegSet};

fn place_of(point: Point, number: u32) -> Place {
    match point {
        Point::Before(inst) => Place::Move(inst, number),
        Point::Edge(block, edge) => Place::Edge(block, edge),
        _ => Place::Function,
    }
}

impl<F: Function> Lowering<'_, F> {
    pub(super) fn moves(&mut self, point: Point) -> Lowered {
        let mut number = 0;
        for group in self.facts.allocation.groups(point) {
            let (first_op, first_place) = (self.plan.ops.len(), place_of(point, number));
            for (i, step) in group.iter().enumerate() {
                let place = place_of(point, number);
                let (from, to, size) = at(place, self.facts.move_ends(step))?;
                let from = self.cell(from, size);
                self.op(from, to, size, if i == 0 { Write::Next } else { Write::Grouped });
                self.note_expiring(to, size);
                number += 1;
            }
            let disjoint = group.len() == 1 || self.writes_disjoint(&self.plan.ops[first_op..]);
            at(first_place, require(disjoint, "two moves of its group write the same place"))?;
        }
        Ok(())
    }

    fn note_expiring(&mut self, cell: Cell, size: u16) {
        match cell {
            Cell::Reg(reg) if self.facts.machine.reg_kind(reg) == RegKind::Scratch => {
                self.expiring.push((cell, self.reg_size(reg)));
            }
            Cell::Memory(Area::Out, _) => self.expiring.push((cell, size)),
            _ => {}
        }
    }

    /// Destroys the scratch registers and outgoing slots. Only moves write them, so those that no
    /// move has written since the last instruction hold nothing already.
    pub(super) fn expire(&mut self) {
        while let Some((cell, size)) = self.expiring.pop() {
            self.op(POISON, cell, size, Write::Next);
        }
    }

    fn writes_disjoint(&self, group: &[Op]) -> bool {
        let mut destroyed = RegSet::EMPTY;
        let mut slots = Vec::new();
        for op in group {
            match op.to {
                Cell::Reg(reg) if destroyed.contains(reg) => return false,
                Cell::Reg(reg) => destroyed |= self.facts.machine.overlaps(reg),
                Cell::Memory(area, offset) => slots.push((area as u8, offset, u32::from(op.size))),
            }
        }
        slots.sort_unstable();
        slots.array_windows().all(|[a, b]| a.0 != b.0 || a.1 + a.2 <= b.1)
    }
}
