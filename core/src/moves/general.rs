//! Orders any parallel move: with cycles, aliasing registers and moves within memory.

use super::transfer::{Room, Transfer, address};
use crate::collections::{RegMap, entity};
use cranelift_entity::PrimaryMap;
use regproof_lir::{Class, Location, Machine, Move, Reg, RegKind, RegSet};

entity! {
    /// One part of the parallel move.
    PartId;
}

struct Part {
    transfer: Transfer,
    /// How many other parts have yet to read what this one writes.
    blockers: u32,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Pending,
    /// Its source has been copied elsewhere, to break a cycle.
    SetAside,
    Done,
}

#[derive(Clone, Copy, Default)]
struct RegUse {
    /// The part that writes the register, while it is in `Sequencer::unwritten`.
    writer: PartId,
    /// How many parts have yet to read it. This is back at zero when a run ends.
    readers: u32,
}

#[derive(Default)]
pub(super) struct Scratch {
    parts: PrimaryMap<PartId, Part>,
    /// The parts that write memory, sorted by the address where their destination ends.
    memory_writers: Vec<(u64, PartId)>,
    regs: RegMap<RegUse>,
    /// Stores come first, as they free registers, then moves within memory, which need one, and
    /// then the moves to registers.
    ready: [Vec<PartId>; 3],
    /// The registers that are borrowed, and the emergency slots where their contents wait.
    borrowed: Vec<(Reg, Location)>,
    /// The finished moves from memory to a register.
    loads: Vec<Transfer>,
}

impl Scratch {
    /// Appends the ordered moves to `moves`, and returns the frame's size with the emergency slots.
    pub fn order(
        &mut self,
        machine: &Machine,
        transfers: &[Transfer],
        room: Room,
        moves: &mut Vec<Move>,
    ) -> u32 {
        self.parts.clear();
        self.memory_writers.clear();
        self.loads.clear();
        self.regs.grow(machine.regs().len(), RegUse::default());
        let (mut settled, mut unwritten) = (room.live, RegSet::EMPTY);
        for &transfer in transfers {
            if transfer.from == transfer.to {
                settled |= transfer.to.reg().into_iter().collect();
                continue;
            }
            let id = self.parts.push(Part { transfer, blockers: 0, progress: Progress::Pending });
            if let Location::Reg(reg) = transfer.to {
                unwritten.insert(reg);
                self.regs[reg].writer = id;
            } else if let Some(start) = address(transfer.to) {
                self.memory_writers.push((start + u64::from(machine.move_size(transfer.ty)), id));
            }
        }
        self.memory_writers.sort_unstable();
        let sequencer = Sequencer {
            scratch: self,
            machine,
            room,
            moves,
            settled: settled - unwritten,
            unread: RegSet::EMPTY,
            unwritten,
            set_aside: 0,
            slots_end: room.frame_size,
            frame_size: room.frame_size,
        };
        sequencer.run()
    }
}

/// The ordering of one parallel move.
struct Sequencer<'a> {
    scratch: &'a mut Scratch,
    machine: &'a Machine,
    room: Room,
    moves: &'a mut Vec<Move>,
    /// The registers with their final contents, those still to be read, and those still to be
    /// written.
    settled: RegSet,
    unread: RegSet,
    unwritten: RegSet,
    /// How many sources are set aside now.
    set_aside: u32,
    /// The end of the emergency slots in use, and the furthest that it has been.
    slots_end: u32,
    frame_size: u32,
}

impl Sequencer<'_> {
    fn run(mut self) -> u32 {
        for id in self.scratch.parts.keys() {
            self.add_reader(self.scratch.parts[id].transfer.from);
            self.for_each_blocked_by(id, |this, writer| this.scratch.parts[writer].blockers += 1);
        }
        self.scratch.parts.keys().rev().for_each(|id| self.enqueue_if_ready(id));
        // A part that blocks nothing now never will, so the search for a cycle need not go back.
        let mut candidates = self.scratch.parts.keys();
        loop {
            while let Some(id) = self.scratch.ready.iter_mut().find_map(Vec::pop) {
                self.perform(id);
            }
            let Some(id) = candidates.find(|&id| self.is_blocking(id)) else { break };
            self.break_cycle(id);
        }
        self.restore_borrowed();
        self.frame_size
    }

    /// Visits the other unfinished parts that write over the source of `reader`.
    #[inline]
    fn for_each_blocked_by(&mut self, reader: PartId, mut visit: impl FnMut(&mut Self, PartId)) {
        let Transfer { from, ty, .. } = self.scratch.parts[reader].transfer;
        if let Location::Reg(source) = from {
            for reg in (self.machine.overlaps(source) & self.unwritten).iter() {
                let writer = self.scratch.regs[reg].writer;
                if writer != reader {
                    visit(self, writer);
                }
            }
        } else if let Some(start) = address(from) {
            let end = start + u64::from(self.machine.move_size(ty));
            let mut next = self.scratch.memory_writers.partition_point(|writer| writer.0 <= start);
            while let Some(&(_, writer)) = self.scratch.memory_writers.get(next)
                && address(self.scratch.parts[writer].transfer.to) < Some(end)
            {
                if writer != reader {
                    visit(self, writer);
                }
                next += 1;
            }
        }
    }

    fn is_blocking(&mut self, id: PartId) -> bool {
        let mut blocks = false;
        if self.scratch.parts[id].progress == Progress::Pending {
            self.for_each_blocked_by(id, |_, _| blocks = true);
        }
        blocks
    }

    fn enqueue_if_ready(&mut self, id: PartId) {
        let Part { transfer, blockers, .. } = self.scratch.parts[id];
        if blockers == 0 {
            let [stores, within_memory, to_registers] = &mut self.scratch.ready;
            match (transfer.from.reg(), transfer.to.is_memory()) {
                (Some(_), true) => stores.push(id),
                (None, true) => within_memory.push(id),
                (_, false) => to_registers.push(id),
            }
        }
    }

    fn add_reader(&mut self, source: Location) {
        if let Location::Reg(reg) = source {
            self.scratch.regs[reg].readers += 1;
            self.unread.insert(reg);
        }
    }

    /// Notes that part `id` has no more need of its source, which may unblock others.
    fn release_source(&mut self, id: PartId, progress: Progress) {
        if let Location::Reg(reg) = self.scratch.parts[id].transfer.from {
            self.scratch.regs[reg].readers -= 1;
            if self.scratch.regs[reg].readers == 0 {
                self.unread.remove(reg);
            }
        }
        if std::mem::replace(&mut self.scratch.parts[id].progress, progress) == Progress::SetAside {
            self.set_aside -= 1;
            return;
        }
        self.for_each_blocked_by(id, |this, writer| {
            this.scratch.parts[writer].blockers -= 1;
            this.enqueue_if_ready(writer);
        });
    }

    fn perform(&mut self, id: PartId) {
        let Part { mut transfer, progress, .. } = self.scratch.parts[id];
        // Memory that has been loaded once is copied from that register.
        if transfer.from.is_memory() && progress == Progress::Pending {
            let loads = &mut self.scratch.loads;
            match loads.iter().find(|load| (load.from, load.ty) == (transfer.from, transfer.ty)) {
                Some(load) => transfer.from = load.to,
                None if transfer.to.reg().is_some() => loads.push(transfer),
                None => {}
            }
        }
        self.emit(transfer);
        self.release_source(id, Progress::Done);
        if let Location::Reg(reg) = transfer.to {
            self.unwritten.remove(reg);
            self.settled.insert(reg);
        }
    }

    /// Copies the source of part `id` to a place that no part writes.
    fn break_cycle(&mut self, id: PartId) {
        self.restore_borrowed();
        if self.set_aside == 0 {
            self.slots_end = self.room.frame_size;
        }
        let transfer = self.scratch.parts[id].transfer;
        let aside = match self.free_register(self.machine.type_class(transfer.ty), self.unwritten) {
            Some(reg) => Location::Reg(reg),
            None => self.emergency_slot(self.machine.move_size(transfer.ty)),
        };
        self.emit(Transfer { to: aside, ..transfer });
        self.release_source(id, Progress::SetAside);
        self.scratch.parts[id].transfer.from = aside;
        self.add_reader(aside);
        self.set_aside += 1;
    }

    fn emit(&mut self, transfer: Transfer) {
        let Transfer { from, to, ty } = transfer;
        let size = self.machine.move_size(ty);
        if from.reg().or(to.reg()).is_some() {
            self.restore_borrowed();
            self.moves.push(transfer.direct(self.machine));
        } else if from.is_memory() && self.machine.stack_moves().contains(&size) {
            self.moves.push(Move::new(from, to).sized(size));
        } else {
            let class = self.machine.type_class(ty);
            let via =
                self.free_register(class, RegSet::EMPTY).unwrap_or_else(|| self.borrow(class));
            self.moves.push(Transfer::new(from, via, ty).direct(self.machine));
            self.moves.push(Transfer::new(via, to, ty).direct(self.machine));
        }
    }

    fn free_register(&self, class: Class, barred: RegSet) -> Option<Reg> {
        let machine = self.machine;
        let busy = machine.overlaps_of(self.settled | self.unread | barred | self.room.barred);
        let scratch = machine.regs_of_kind(RegKind::Scratch) - busy;
        let free = machine.allocatable(class) - busy;
        let scratch = scratch.iter().find(|&reg| machine.reg_class(reg) == class);
        scratch.or_else(|| (free - self.room.costly).first()).or(free.first())
    }

    /// The first register of `class`, with it and its aliases saved until `restore_borrowed`.
    fn borrow(&mut self, class: Class) -> Reg {
        let regs = self.machine.allocatable(class) - self.machine.overlaps_of(self.room.barred);
        let reg = regs.first().unwrap_or_default();
        let saved: RegSet = self.scratch.borrowed.iter().map(|&(reg, _)| reg).collect();
        for held in ((self.machine.overlaps(reg) & (self.settled | self.unread)) - saved).iter() {
            let slot = self.emergency_slot(self.machine.class_size(self.machine.reg_class(held)));
            self.moves.push(Move::new(held, slot));
            self.scratch.borrowed.push((held, slot));
        }
        reg
    }

    fn restore_borrowed(&mut self) {
        if !self.scratch.borrowed.is_empty() && self.set_aside == 0 {
            self.slots_end = self.room.frame_size;
        }
        self.moves.extend(self.scratch.borrowed.drain(..).map(|(reg, slot)| Move::new(slot, reg)));
    }

    fn emergency_slot(&mut self, size: u16) -> Location {
        let offset = self.slots_end.next_multiple_of(size.into());
        self.slots_end = offset + u32::from(size);
        self.frame_size = self.frame_size.max(self.slots_end);
        Location::Slot(offset)
    }
}
