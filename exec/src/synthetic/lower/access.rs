//! Reading, writing and destroying registers and slots.

use super::Lowering;
use crate::synthetic::encodable::Spot;
use crate::synthetic::plan::{Area, Bits, Cell, Event, Move, Op, Padded, Read, Timing};
use crate::synthetic::registers::{self, size_of};
use regproof_lir::{Function, Reg, RegSet, Rest, Type, Value};

impl<F: Function> Lowering<'_, F> {
    /// What the machine says that a write of `size` bytes does to the rest of `cell`.
    pub(super) fn rest(&self, cell: Cell, size: u16) -> Rest {
        let machine = self.facts.machine;
        match cell {
            Cell::Reg(reg) => machine.rest(machine.reg_class(reg), size),
            Cell::Memory(..) => Rest::Kept,
        }
    }

    /// What a temp or a clobber does to the bytes around `reg`.
    pub(super) fn rest_of_destroyed(&self, reg: Reg) -> Rest {
        match self.rest(Cell::Reg(reg), size_of(self.facts.machine, reg)) {
            Rest::Kept => Rest::Kept,
            _ => Rest::Destroyed,
        }
    }

    /// Finishes `step`, once all of its group has run: destroys what it must of its rest, and looks
    /// at the slot that it wrote if that may be the caller's. `by` says who wrote.
    pub(super) fn settle(&mut self, step: Move, by: Read) {
        let machine = self.facts.machine;
        let reg = match step.to {
            Cell::Reg(reg) => reg,
            Cell::Memory(Area::Arg, offset) => return self.guard_incoming(offset, step.size, by),
            Cell::Memory(..) => return,
        };
        let is_destroyed = step.rest == Rest::Destroyed;
        if is_destroyed && machine.ignores_upper_bits() {
            self.plan.ops.extend(self.plan.file.above(reg, step.size).map(Op::Destroy));
        }
        if is_destroyed || !machine.has_ordered_parts() {
            self.plan.ops.extend(self.plan.file.around(reg).map(Op::Destroy));
        }
    }

    pub(super) fn clobber(&mut self, regs: RegSet) {
        let (machine, file) = (self.facts.machine, &self.plan.file);
        let regs = regs & self.observed;
        let keeps = |reg| machine.has_ordered_parts() && self.rest_of_destroyed(reg) == Rest::Kept;
        let own = regs.iter().flat_map(|reg| file.above(reg, 0));
        let around = regs.iter().filter(|&reg| !keeps(reg)).flat_map(|reg| file.around(reg));
        let lost = registers::union(own.chain(around));
        self.plan.ops.extend(lost.into_iter().map(Op::Destroy));
    }

    /// Only moves fill scratch registers, so the others hold nothing already.
    pub(super) fn destroy_scratch(&mut self) {
        let filled = std::mem::take(&mut self.filled_scratch);
        self.clobber(self.facts.machine.overlaps_of(filled));
    }

    pub(super) fn destroy_outgoing(&mut self) {
        while let Some((offset, size)) = self.filled_outgoing.pop() {
            self.copy(Cell::Memory(Area::Poison, 0), Cell::Memory(Area::Out, offset), size);
        }
    }

    fn copy(&mut self, from: Cell, to: Cell, size: u16) {
        let step = Move { from, to, size, rest: Rest::Kept, timing: Timing::Next };
        self.plan.ops.push(Op::Move(step));
    }

    /// A cell that always has the constant `value`, and above it its extension if that matters.
    pub(super) fn constant(&mut self, value: Value) -> Cell {
        let (ty, widest) = (self.facts.function.value_type(value), self.facts.widest);
        let next = (self.plan.pool.len() as u32).saturating_mul(widest.into());
        if !self.pooled.contains_key(&value) {
            self.plan.pool.push(self.extended(self.bits(value), ty, widest));
        }
        Cell::Memory(Area::Constants, *self.pooled.entry(value).or_insert(next))
    }

    pub(super) fn write(&mut self, to: Cell, bytes: Padded, rest: Rest, by: Read) {
        let from = Cell::Memory(Area::Fresh, self.fresh);
        self.fresh = self.fresh.saturating_add(bytes.size.into());
        self.plan.events.push(Event::Supply(bytes));
        let step = Move { from, to, size: bytes.size, rest, timing: Timing::Next };
        self.plan.ops.push(Op::Move(step));
        self.settle(step, by);
    }

    /// Requires `from` to hold `bits`, of type `ty`, and in a register their extension if it matters.
    pub(super) fn read(&mut self, from: Spot, bits: Bits, ty: Type, read: Read) {
        let machine = self.facts.machine;
        match from {
            Spot::Cell(cell @ Cell::Reg(reg)) if !machine.ignores_upper_bits() => {
                self.expect(cell, self.extended(bits, ty, size_of(machine, reg)), read);
            }
            Spot::Cell(cell) => self.expect(cell, bits.into(), read),
            Spot::Constant(value) => {
                let cell = self.constant(value);
                self.expect(cell, bits.into(), read);
            }
            Spot::Nowhere => {}
        }
    }

    /// Requires `from` to hold `bytes`.
    pub(super) fn expect(&mut self, from: Cell, bytes: Padded, read: Read) {
        self.copy(from, Cell::Memory(Area::Seen, self.seen), bytes.size);
        self.seen = self.seen.saturating_add(bytes.size.into());
        self.plan.events.push(Event::Expect(bytes));
        self.plan.reads.push(read);
    }
}
