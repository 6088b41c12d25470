//! What the function owes its caller: the `saved` registers, the incoming slots that the entry does
//! not declare, and a prologue that makes room for the code.

use super::operands::Placed;
use super::{Lowered, Lowering, at};
use crate::synthetic::encodable::require;
use crate::synthetic::plan::{Area, Bits, Cell, Event, Move, Op, Read, Wanted};
use crate::synthetic::registers::{Span, size_of, union, without};
use regproof_lir::{Attributes, Function, Inst, Location, Operand, Place, Policy};
use regproof_lir::{Reg, RegKind, RegSet};

#[derive(Debug, Default)]
pub struct Caller {
    /// The registers that a return reads, with what the caller had in each.
    registers: Vec<(Reg, Bits)>,
    /// All that overlap one of those.
    overlapping: RegSet,
    /// The bytes of the incoming area that some entry leaves to the caller, sorted.
    incoming: Vec<Span>,
    /// Where the unallocated function has the caller's incoming area.
    incoming_start: u32,
}

impl<F: Function> Lowering<'_, F> {
    /// Works out what the caller must get back, and returns the registers among that. The epilogue
    /// restores `saved`, or else what the allocation says, or else all that it must.
    pub(super) fn meet_caller(&mut self, saved: Option<RegSet>) -> Lowered<RegSet> {
        let (facts, machine) = (self.facts, self.facts.machine);
        let (callers, declared) = (facts.regs(RegKind::Saved), facts.allocation.prologue().saved);
        let is_fit = declared.is_none_or(|regs| (regs - callers).is_empty());
        at(
            Place::Function,
            require(is_fit, "its epilogue restores a register that is not `saved`"),
        )?;
        let restored = saved.or(declared).unwrap_or(callers) & callers;
        // Nothing can have changed a register that no op reaches.
        let mut read = (callers - restored) & machine.overlaps_of(facts.written);
        if !machine.has_ordered_parts() {
            // Registers share no bytes here, so each stands for its parts.
            read -= machine.overlaps_of(restored);
            read -= read.iter().flat_map(|reg| machine.parts(reg)).copied().collect();
        }
        let restored = self.plan.file.bytes(restored);
        read.iter().for_each(|reg| self.owe_register(reg, &restored));
        self.caller.overlapping = machine.overlaps_of(read);

        let whole = 0..facts.arg_bytes;
        let entries = facts.blocks().filter(|&block| facts.is_entry(block));
        let undeclared =
            entries.filter_map(|it| facts.function.insts(it).first()).flat_map(|inst| {
                let declared =
                    facts.function.operands(inst).filter_map(|it| self.declared_slot(it));
                without(std::slice::from_ref(&whole), &union(declared))
            });
        self.caller.incoming = union(undeclared);
        if !self.caller.incoming.is_empty() {
            self.caller.incoming_start = self.plan.source_bytes;
            self.plan.source_bytes += facts.arg_bytes;
        }
        Ok(read)
    }

    /// Has each return read `reg`, where it may find anything in the `restored` bytes.
    fn owe_register(&mut self, reg: Reg, restored: &[Span]) {
        let bits = self.reserve(size_of(self.facts.machine, reg));
        self.caller.registers.push((reg, bits));
        self.plan.callers.push((Cell::Reg(reg), bits));
        for (byte, at) in (0..).zip(self.plan.file.above(reg, 0).flatten()) {
            if restored.iter().any(|span| span.contains(&at)) {
                self.plan.events.push(Event::Undefine(bits.part(byte, 1)));
            }
        }
    }

    /// Whether `location` starts with bits that a return reads.
    pub(super) fn is_callers(&self, location: Location) -> bool {
        location.reg().is_some_and(|reg| self.caller.overlapping.contains(reg))
    }

    pub(super) fn return_to_caller(&mut self, inst: Inst) {
        if self.facts.has(inst, Attributes::NO_RETURN) {
            return;
        }
        for (reg, bits) in self.caller.registers.clone() {
            let (place, wanted) = (Place::Inst(inst), Wanted::Callers);
            let read = Read { inst, place, wanted, location: reg.into() };
            self.expect(Cell::Reg(reg), bits.into(), read);
        }
    }

    fn declared_slot(&self, operand: Operand) -> Option<Span> {
        let Policy::Arg(offset) = operand.policy() else { return None };
        Some(offset.into()..u32::from(offset) + u32::from(self.facts.passed_size(operand)))
    }

    fn incoming(&self, offset: u32, size: u16) -> Bits {
        Bits { start: self.caller.incoming_start + offset, size, traced: false }
    }

    /// Makes the slots that an entry's `operands` declare the function's own on this path.
    pub(super) fn take_incoming(&mut self, operands: &[Placed]) {
        for it in operands.iter().filter(|_| !self.caller.incoming.is_empty()) {
            if let Some(slot) = self.declared_slot(it.operand) {
                let bits = self.incoming(slot.start, slot.len() as u16);
                self.plan.events.push(Event::Undefine(bits));
            }
        }
    }

    /// After a write to an incoming slot, reads the bytes of it that may be the caller's. They are
    /// read one by one, so that the byte order does not matter.
    pub(super) fn guard_incoming(&mut self, offset: u32, size: u16, by: Read) {
        for byte in offset..offset + u32::from(size) {
            let spans = &self.caller.incoming;
            let next = spans.get(spans.partition_point(|span| span.end <= byte));
            if next.is_some_and(|span| span.contains(&byte)) {
                let (cell, bits) = (Cell::Memory(Area::Arg, byte), self.incoming(byte, 1));
                self.plan.callers.push((cell, bits));
                self.expect(cell, bits.into(), Read { wanted: Wanted::Callers, ..by });
            }
        }
    }

    /// Requires the frame and the outgoing area, as the allocation declares them, to serve the
    /// reachable code. `starts` has the first segment of each block.
    pub(super) fn judge_prologue(&self, starts: &[u32]) -> Lowered {
        let (facts, plan) = (self.facts, &self.plan);
        let prologue = facts.allocation.prologue();
        if prologue.frame_align.or(prologue.outgoing_size).is_none() {
            return Ok(());
        }
        let (mut align, mut outgoing) = (1, 0);
        let first_op = |block: usize| {
            starts.get(block).map_or(plan.ops.len(), |&start| plan.segment(start).ops.start)
        };
        for block in facts.blocks().filter(|block| facts.reachable[block.index()]) {
            if facts.function.insts(block).iter().any(|inst| facts.is_call(inst)) {
                outgoing = outgoing.max(facts.machine.home_space().into());
            }
            let ops = &plan.ops[first_op(block.index())..first_op(block.index() + 1)];
            let moves = ops.iter().filter_map(Op::as_move);
            let own = moves.filter(|step| step.from != Cell::Memory(Area::Poison, 0));
            for &Move { from, to, size, .. } in own {
                let is_operand = matches!(from, Cell::Memory(Area::Fresh, _))
                    || matches!(to, Cell::Memory(Area::Seen, _));
                for cell in [from, to] {
                    match cell {
                        Cell::Memory(Area::Frame, _) if is_operand => {
                            align = align.max(facts.operand_align(size).into());
                        }
                        Cell::Memory(Area::Frame, _) => {
                            align = align.max(facts.machine.spill_slot_align(size).into());
                        }
                        Cell::Memory(Area::Out, at) => {
                            outgoing = outgoing.max(at + u32::from(size))
                        }
                        _ => {}
                    }
                }
            }
        }
        let is_aligned = prologue.frame_align.is_none_or(|it| it.is_power_of_two() && it >= align);
        at(Place::Function, require(is_aligned, "its frame is not aligned for its slots"))?;
        let has_room = prologue.outgoing_size.is_none_or(|bytes| bytes >= outgoing);
        at(Place::Function, require(has_room, "its outgoing area is too small"))
    }
}
