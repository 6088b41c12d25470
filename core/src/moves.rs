//! Turns moves that happen at once into moves that a machine can make one by one.
//!
//! A transfer is ready once no other that is still waiting reads what it writes. When none is
//! ready the rest form cycles, and one source is set aside: in a free register, or else in an
//! emergency slot. A move between two memory locations goes through a free register, or else
//! through one that is borrowed, and whose contents wait in emergency slots.

mod acyclic;

use regproof_lir::{Class, Location, Machine, Move, Reg, RegKind, RegSet, Type};

/// One of several moves that happen at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// A register of the type's class, memory or a constant.
    pub from: Location,
    /// A register of the type's class, or memory.
    pub to: Location,
    /// The type of the value. In memory it takes the type's move size.
    pub ty: Type,
}

impl Transfer {
    /// The transfer of a value of type `ty`.
    pub fn new(from: impl Into<Location>, to: impl Into<Location>, ty: Type) -> Self {
        Self { from: from.into(), to: to.into(), ty }
    }

    /// The single move that makes this transfer, one of whose ends is a register.
    #[inline(always)]
    pub(crate) fn direct(self, machine: &Machine) -> Move {
        let whole = Move::new(self.from, self.to);
        if !self.from.is_memory() && !self.to.is_memory() {
            return whole;
        }
        let size = machine.move_size(self.ty);
        if size < machine.class_size(machine.type_class(self.ty)) {
            whole.sized(size)
        } else {
            whole
        }
    }
}

/// What the resolver may use besides the transfers' own locations.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Room {
    /// The registers that hold something needed afterwards. It may list destinations too.
    pub live: RegSet,
    /// Registers to take only if no other is free, such as saved ones that are not written yet.
    pub costly: RegSet,
    /// Where emergency slots may start.
    pub frame_size: u32,
}

impl Room {
    /// Every register but the `live` ones, and the frame from `frame_size` on.
    pub fn new(live: RegSet, frame_size: u32) -> Self {
        Self { live, costly: RegSet::EMPTY, frame_size }
    }
}

/// Moves that, run in order, do what some transfers do at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Resolved<'a> {
    /// The moves.
    pub moves: &'a [Move],
    /// The size of the frame with the emergency slots.
    pub frame_size: u32,
}

struct Waiting {
    transfer: Transfer,
    /// How many other transfers have yet to read what this one writes.
    readers: u32,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unread,
    SetAside,
    Done,
}

/// The parallel-move resolver. It keeps its memory between calls.
#[derive(Default)]
pub struct Resolver {
    waiting: Vec<Waiting>,
    /// The transfers to memory, by the address where their destination ends.
    memory_writers: Vec<(u64, u32)>,
    /// By register: the transfer to it, and how many still read it.
    regs: Vec<(u32, u32)>,
    /// Stores come first, as they free registers, then moves within memory, which need one.
    ready: [Vec<u32>; 3],
    /// Registers that are on loan, and the slots where their contents wait.
    loans: Vec<(Reg, Location)>,
    /// The finished transfers from memory to a register.
    loads: Vec<Transfer>,
    moves: Vec<Move>,
}

impl Resolver {
    /// A resolver with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Orders `transfers`, in time near-linear in their number.
    ///
    /// No two destinations may overlap, and no destination may overlap a live register other than
    /// itself. The frame, emergency slots included, must stay below 4 GiB.
    pub fn resolve(
        &mut self,
        machine: &Machine,
        transfers: &[Transfer],
        room: Room,
    ) -> Resolved<'_> {
        self.moves.clear();
        let mut frame_size = room.frame_size;
        match transfers {
            [only] if only.from != only.to && only.from.reg().or(only.to.reg()).is_some() => {
                self.moves.push(only.direct(machine));
            }
            _ if acyclic::order(machine, transfers, &mut self.moves) => {}
            _ => {
                self.moves.clear();
                frame_size = Run::new(self, machine, transfers, room).finish();
            }
        }
        Resolved { moves: &self.moves, frame_size }
    }
}

/// One call of the resolver.
struct Run<'a> {
    memory: &'a mut Resolver,
    machine: &'a Machine,
    room: Room,
    /// Registers with their final contents, those still to be read, and those still to be written.
    settled: RegSet,
    unread: RegSet,
    unwritten: RegSet,
    /// How many sources are set aside now.
    aside: u32,
    /// The end of the emergency slots in use, and the furthest it has been.
    top: u32,
    frame_size: u32,
}

impl<'a> Run<'a> {
    fn new(
        memory: &'a mut Resolver,
        machine: &'a Machine,
        transfers: &[Transfer],
        room: Room,
    ) -> Self {
        memory.waiting.clear();
        memory.memory_writers.clear();
        memory.loads.clear();
        // Every count of readers is back at zero when a run ends.
        memory.regs.resize(machine.regs().len(), (0, 0));
        let (mut settled, mut unwritten) = (room.live, RegSet::EMPTY);
        for &transfer in transfers {
            let at = memory.waiting.len() as u32;
            if transfer.from == transfer.to {
                settled |= transfer.to.reg().into_iter().collect();
                continue;
            } else if let Location::Reg(reg) = transfer.to {
                unwritten.insert(reg);
                memory.regs[reg.index()].0 = at;
            } else if let Some(start) = address(transfer.to) {
                memory.memory_writers.push((start + u64::from(machine.move_size(transfer.ty)), at));
            }
            memory.waiting.push(Waiting { transfer, readers: 0, progress: Progress::Unread });
        }
        memory.memory_writers.sort_unstable();
        let (top, unread) = (room.frame_size, RegSet::EMPTY);
        settled -= unwritten;
        Self { memory, machine, room, settled, unread, unwritten, aside: 0, top, frame_size: top }
    }

    fn finish(mut self) -> u32 {
        let count = self.memory.waiting.len();
        for at in 0..count {
            self.hold(self.memory.waiting[at].transfer.from);
            self.each_blocked_by(at, |run, writer| run.memory.waiting[writer].readers += 1);
        }
        (0..count).rev().for_each(|at| self.offer(at));
        let mut candidate = 0;
        loop {
            while let Some(at) = self.memory.ready.iter_mut().find_map(Vec::pop) {
                self.perform(at as usize);
            }
            // A transfer that blocks nothing now never will, so the search need not go back.
            let Some(at) = (candidate..count).find(|&at| self.is_blocking(at)) else { break };
            self.set_aside(at);
            candidate = at;
        }
        self.repay();
        self.frame_size
    }

    /// Visits the other unfinished transfers that write over the source of transfer `at`.
    #[inline]
    fn each_blocked_by(&mut self, at: usize, mut visit: impl FnMut(&mut Self, usize)) {
        let Transfer { from, ty, .. } = self.memory.waiting[at].transfer;
        if let Location::Reg(source) = from {
            for reg in (self.machine.overlaps(source) & self.unwritten).iter() {
                let writer = self.memory.regs[reg.index()].0 as usize;
                if writer != at {
                    visit(self, writer);
                }
            }
        } else if let Some(start) = address(from) {
            let end = start + u64::from(self.machine.move_size(ty));
            let mut next = self.memory.memory_writers.partition_point(|writer| writer.0 <= start);
            while let Some(&(_, writer)) = self.memory.memory_writers.get(next)
                && address(self.memory.waiting[writer as usize].transfer.to) < Some(end)
            {
                if writer as usize != at {
                    visit(self, writer as usize);
                }
                next += 1;
            }
        }
    }

    fn is_blocking(&mut self, at: usize) -> bool {
        let mut blocks = false;
        if self.memory.waiting[at].progress == Progress::Unread {
            self.each_blocked_by(at, |_, _| blocks = true);
        }
        blocks
    }

    fn offer(&mut self, at: usize) {
        let Waiting { transfer, readers, .. } = self.memory.waiting[at];
        if readers == 0 {
            let rank = if transfer.to.is_memory() {
                usize::from(transfer.from.reg().is_none())
            } else {
                2
            };
            self.memory.ready[rank].push(at as u32);
        }
    }

    fn hold(&mut self, source: Location) {
        if let Location::Reg(reg) = source {
            self.memory.regs[reg.index()].1 += 1;
            self.unread.insert(reg);
        }
    }

    /// Notes that transfer `at` has no more need of its source.
    fn release(&mut self, at: usize, progress: Progress) {
        if let Location::Reg(reg) = self.memory.waiting[at].transfer.from {
            self.memory.regs[reg.index()].1 -= 1;
            if self.memory.regs[reg.index()].1 == 0 {
                self.unread.remove(reg);
            }
        }
        if std::mem::replace(&mut self.memory.waiting[at].progress, progress) == Progress::SetAside
        {
            self.aside -= 1;
            return;
        }
        self.each_blocked_by(at, |run, writer| {
            run.memory.waiting[writer].readers -= 1;
            run.offer(writer);
        });
    }

    fn perform(&mut self, at: usize) {
        let Waiting { mut transfer, progress, .. } = self.memory.waiting[at];
        // Memory that has been loaded once is copied from that register.
        if transfer.from.is_memory() && progress == Progress::Unread {
            let loads = &mut self.memory.loads;
            match loads.iter().find(|load| (load.from, load.ty) == (transfer.from, transfer.ty)) {
                Some(load) => transfer.from = load.to,
                None if transfer.to.reg().is_some() => loads.push(transfer),
                None => {}
            }
        }
        self.emit(transfer);
        self.release(at, Progress::Done);
        if let Location::Reg(reg) = transfer.to {
            self.unwritten.remove(reg);
            self.settled.insert(reg);
        }
    }

    fn set_aside(&mut self, at: usize) {
        self.repay();
        if self.aside == 0 {
            self.top = self.room.frame_size;
        }
        let transfer = self.memory.waiting[at].transfer;
        let free = self.free_register(self.machine.type_class(transfer.ty), self.unwritten);
        let aside =
            free.map_or_else(|| self.slot(self.machine.move_size(transfer.ty)), Location::Reg);
        self.emit(Transfer { to: aside, ..transfer });
        self.release(at, Progress::SetAside);
        self.memory.waiting[at].transfer.from = aside;
        self.hold(aside);
        self.aside += 1;
    }

    fn emit(&mut self, transfer: Transfer) {
        let Transfer { from, to, ty } = transfer;
        let size = self.machine.move_size(ty);
        if from.reg().or(to.reg()).is_some() {
            self.repay();
            self.memory.moves.push(transfer.direct(self.machine));
        } else if from.is_memory() && self.machine.stack_moves().contains(&size) {
            self.memory.moves.push(Move::new(from, to).sized(size));
        } else {
            let class = self.machine.type_class(ty);
            let via =
                self.free_register(class, RegSet::EMPTY).unwrap_or_else(|| self.borrow(class));
            self.memory.moves.push(Transfer::new(from, via, ty).direct(self.machine));
            self.memory.moves.push(Transfer::new(via, to, ty).direct(self.machine));
        }
    }

    fn free_register(&self, class: Class, barred: RegSet) -> Option<Reg> {
        let machine = self.machine;
        let busy = machine.overlaps_of(self.settled | self.unread | barred);
        let scratch = machine.regs_of_kind(RegKind::Scratch) - busy;
        let free = machine.allocatable(class) - busy;
        let scratch = scratch.iter().find(|&reg| machine.reg_class(reg) == class);
        scratch.or_else(|| (free - self.room.costly).first()).or(free.first())
    }

    /// The first register of `class`, with whatever it overlaps put away until `repay`.
    fn borrow(&mut self, class: Class) -> Reg {
        let reg = self.machine.allocatable(class).first().unwrap_or_default();
        let on_loan: RegSet = self.memory.loans.iter().map(|loan| loan.0).collect();
        for held in ((self.machine.overlaps(reg) & (self.settled | self.unread)) - on_loan).iter() {
            let slot = self.slot(self.machine.class_size(self.machine.reg_class(held)));
            self.memory.moves.push(Move::new(held, slot));
            self.memory.loans.push((held, slot));
        }
        reg
    }

    fn repay(&mut self) {
        let Resolver { loans, moves, .. } = self.memory;
        if !loans.is_empty() && self.aside == 0 {
            self.top = self.room.frame_size;
        }
        moves.extend(loans.drain(..).map(|(reg, slot)| Move::new(slot, reg)));
    }

    fn slot(&mut self, size: u16) -> Location {
        let offset = self.top.next_multiple_of(size.into());
        self.top = offset + u32::from(size);
        self.frame_size = self.frame_size.max(self.top);
        Location::Slot(offset)
    }
}

/// Where `location` starts, if it is memory, with the three areas far apart on one line.
#[inline]
fn address(location: Location) -> Option<u64> {
    match location {
        Location::Slot(offset) => Some(offset.into()),
        Location::Arg(offset) => Some(1 << 40 | u64::from(offset)),
        Location::Out(offset) => Some(1 << 41 | u64::from(offset)),
        _ => None,
    }
}
