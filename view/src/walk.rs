//! Follows an allocation forward, right or wrong, to find what each cell holds on every path.

use crate::bytes::{Bytes, Cell, Fact, Piece};
use crate::contents::{Contents, OUTGOING, REGISTERS};
use crate::live::{Liveness, MAX_INTERVALS};
use crate::log::Log;
use crate::sheet::{Position, Row, Sheet, early, late, position};
use regproof_lir::{
    Attributes, Block, Class, Function, Inst, Location, Machine, Move, Policy, RegKind, RegSet,
    Rest, Role, Safepoint, Value,
};
use std::collections::BTreeSet;

/// For each cell of a row, the pieces that it holds.
type Held = Vec<Vec<Piece>>;

/// Where and how a row of cells is written.
#[derive(Clone, Copy)]
struct Write {
    to: Location,
    /// How many bytes `to` has if it is a slot.
    size: u32,
    class: Class,
    /// Whether the class's rule holds for the rest of a register. If not, that is destroyed.
    is_computed: bool,
}

/// What the reachable code holds and reads, or `None` if that is too much to show.
pub fn follow<'s>(sheet: &'s Sheet, bytes: &'s Bytes, liveness: &'s Liveness) -> Option<Log<'s>> {
    let (machine, contents) = (&*sheet.unit.machine, Contents::default());
    let body = &sheet.unit.body;
    let collects =
        (0..body.num_insts() as u32).any(|inst| body.safepoint(Inst::new(inst)) != Safepoint::No);
    let mut walk = Walk { sheet, machine, bytes, liveness, collects, contents, now: 0, log: None };
    let starts = walk.settle();
    walk.record(starts)
}

struct Walk<'s> {
    sheet: &'s Sheet,
    machine: &'s Machine,
    bytes: &'s Bytes<'s>,
    liveness: &'s Liveness,
    /// Whether the function has a safepoint.
    collects: bool,
    contents: Contents,
    now: Position,
    /// Only the last pass keeps one.
    log: Option<Log<'s>>,
}

impl<'s> Walk<'s> {
    /// What holds at the start of each reachable block, whichever way it is entered.
    fn settle(&mut self) -> Vec<Option<Contents>> {
        let body = &self.sheet.unit.body;
        let order: Vec<Block> = self.sheet.intervals.blocks().collect();
        let mut ranks = vec![0; body.num_blocks()];
        let mut starts = vec![None; body.num_blocks()];
        let mut due = BTreeSet::new();
        for (rank, &block) in order.iter().enumerate() {
            ranks[block.index()] = rank;
            if self.sheet.is_entry(block) {
                starts[block.index()] = Some(Contents::default());
                due.insert(rank);
            }
        }
        let mut next = 0;
        while let Some(&rank) = due.range(next..).next().or(due.first()) {
            due.remove(&rank);
            next = rank + 1;
            let block = order[rank];
            self.contents = starts[block.index()].clone().unwrap_or_default();
            self.block(block);
            let end = self.contents.clone();
            for (edge, target) in body.successors(block).enumerate() {
                self.contents = end.clone();
                self.cross(block, edge, target);
                if self.meet(&mut starts[target.index()]) {
                    due.insert(ranks[target.index()]);
                }
            }
        }
        starts
    }

    /// Leaves in `start` only what holds now as well, and returns whether that changed it. A piece
    /// that is undefined on one side is wherever the other has it.
    fn meet(&self, start: &mut Option<Contents>) -> bool {
        let Some(known) = start else {
            *start = Some(self.contents.clone());
            return true;
        };
        let is_undefined = |side: &Contents, piece| side.has((Cell::Anywhere, piece));
        let changes = known.differences(&self.contents).filter(|&((_, piece), is_new)| {
            !is_undefined(&self.contents, piece) && (!is_new || is_undefined(known, piece))
        });
        let changes: Vec<_> = changes.collect();
        for &(fact, is_new) in &changes {
            if is_new {
                known.insert(fact, self.is_traced(fact.1.value));
            } else {
                known.remove(fact, self.is_traced(fact.1.value));
            }
        }
        !changes.is_empty()
    }

    /// Goes down the rows once, and notes when each fact begins and ends.
    fn record(&mut self, starts: Vec<Option<Contents>>) -> Option<Log<'s>> {
        self.contents = Contents::default();
        self.log = Some(Log::new(self.sheet, self.bytes, self.liveness));
        for (block, start) in self.sheet.unit.body.blocks().zip(starts) {
            let is_reachable = start.is_some();
            self.now = self.sheet.positions_of(block).start;
            self.switch_to(start.unwrap_or_default());
            if is_reachable {
                self.block(block);
            }
            if self.log.as_ref()?.spans.len() > MAX_INTERVALS {
                return None;
            }
        }
        self.now = early(self.sheet.rows.len() as u32);
        self.switch_to(Contents::default());
        self.log.take()
    }

    fn switch_to(&mut self, next: Contents) {
        let previous = std::mem::replace(&mut self.contents, next.clone());
        previous.differences(&next).for_each(|(fact, holds)| self.note(fact, holds));
    }

    fn note(&mut self, fact: Fact, holds: bool) {
        if let Some(log) = &mut self.log {
            log.change(fact, holds, self.now);
        }
    }

    fn block(&mut self, block: Block) {
        for number in self.sheet.rows_of(block) {
            self.note_reads(early(number));
            match self.sheet.rows[number as usize] {
                Row::Inst(inst) => {
                    let is_first = self.sheet.unit.body.insts(block).first() == Some(inst);
                    self.inst(number, inst, is_first && self.sheet.is_entry(block));
                }
                row => self.group(number, row),
            }
        }
    }

    fn note_reads(&mut self, at: Position) {
        if let Some(log) = &mut self.log {
            log.reads(&self.contents, at);
        }
    }

    fn note_access(&mut self, location: Location, size: u32, at: Position) {
        if let Some(log) = &mut self.log {
            log.access(&self.contents, location, size, at);
        }
    }

    /// The phis of `target` rename what its edge passes to them, all at once.
    fn cross(&mut self, from: Block, edge: usize, target: Block) {
        let (sheet, body) = (self.sheet, &self.sheet.unit.body);
        let (mut renamed, mut stale) = (Vec::new(), BTreeSet::new());
        for (phi, input) in body.phis(target).zip(body.phi_inputs(from, edge)) {
            let input = sheet.source(input);
            for (index, piece) in self.bytes.pieces(input).into_iter().enumerate() {
                self.rename(piece, Piece::new(phi, index), &mut renamed);
            }
            stale.extend(self.facts_of(Some(phi)));
            if !self.is_needed(input, sheet.positions_of(target).start) {
                stale.extend(self.facts_of(Some(input)));
            }
        }
        // A fact that is removed and put back would no longer be shared.
        renamed.retain(|fact| !stale.remove(fact));
        self.remove(stale);
        renamed.into_iter().for_each(|fact| self.insert(fact));
        for (operand, _) in body.insts(target).first().into_iter().flat_map(|it| sheet.operands(it))
        {
            if let Policy::Given(reg) = operand.policy() {
                self.destroy(self.machine.units(reg).chain(self.machine.rest_units(reg)).collect());
            }
        }
    }

    /// Adds to `facts` that `new` is wherever `old` is, and likewise their extensions.
    fn rename(&self, old: Option<Piece>, new: Piece, facts: &mut Vec<Fact>) {
        let classes = self.machine.classes().filter(|_| !self.machine.ignores_upper_bits());
        for extension in [None].into_iter().chain(classes.map(Some)) {
            let new = Piece { extension, ..new };
            let extend = |old| extension.map_or(Some(old), |it| self.bytes.extended(old, it));
            let Some(old) = old.and_then(extend) else {
                facts.push((Cell::Anywhere, new));
                continue;
            };
            let cells = self.facts_of(old.value).filter(|it| it.1 == old).map(|it| it.0);
            facts.extend(cells.chain(self.bytes.home(old)).map(|cell| (cell, new)));
        }
    }

    fn group(&mut self, number: u32, row: Row) {
        self.now = late(number);
        let loads: Vec<_> = self.sheet.moves(row).iter().map(|it| (it, self.load(it))).collect();
        loads
            .iter()
            .for_each(|(it, (write, _))| self.note_access(it.from, write.size, early(number)));
        self.destroy(self.sheet.destroyed(row));
        loads.iter().for_each(|(_, (write, held))| self.write(*write, held));
        loads
            .iter()
            .for_each(|(_, (write, _))| self.note_access(write.to, write.size, late(number)));
    }

    /// How a move writes, and the pieces that it carries.
    fn load(&self, step: &Move) -> (Write, Held) {
        let (sheet, machine, to) = (self.sheet, self.machine, step.to);
        let given = step.size.map(u32::from);
        if let Some(value) = sheet.made_by(step) {
            let size = given.unwrap_or(sheet.size(value));
            let is_remake = matches!(step.from, Location::Remade(_));
            let is_computed =
                !is_remake || sheet.maker(value).is_none_or(|it| !sheet.clobbers(it, to));
            let write = Write { to, size, class: sheet.class(value), is_computed };
            return (write, self.held(self.bytes.made(value)));
        }
        let class = to.reg().or(step.from.reg()).map(|reg| machine.reg_class(reg));
        let size = given.or(class.map(|class| machine.class_size(class).into()));
        // A move that lacks its size is a fault, and is shown as it must have been meant.
        let size = size.unwrap_or_else(|| {
            let first = self.held(self.bytes.cells(step.from, self.bytes.granule));
            first.iter().flatten().filter_map(|it| Some(sheet.size(it.value?))).max().unwrap_or(0)
        });
        let mut held = self.held(self.bytes.cells(step.from, size));
        held.truncate(self.bytes.count(size));
        (Write { to, size, class: class.unwrap_or_default(), is_computed: true }, held)
    }

    /// What `cells` hold that may still be read.
    fn held(&self, cells: Vec<Cell>) -> Held {
        let is_needed = |piece: &Piece| {
            piece.value.map_or(self.bytes.has_zeros, |value| self.is_needed(value, self.now))
        };
        let pieces = |cell| {
            let own = match cell {
                Cell::Made(value, index) => Some(Piece::new(value, index.into())),
                _ => (cell == Cell::Zero).then_some(Piece::ZERO),
            };
            self.contents.within(cell..=cell).map(|it| it.1).chain(own).filter(is_needed).collect()
        };
        cells.into_iter().map(pieces).collect()
    }

    fn inst(&mut self, row: u32, inst: Inst, starts_entry: bool) {
        let (sheet, body) = (self.sheet, &self.sheet.unit.body);
        self.outputs(row, inst, true, starts_entry);
        self.now = late(row);
        self.destroy(
            sheet.destroyed(Row::Inst(inst)) | self.machine.regs_of_kind(RegKind::Scratch),
        );
        if !body.attributes(inst).contains(Attributes::NO_CALL) {
            self.remove(Vec::from_iter(self.contents.within(OUTGOING)));
        }
        if body.safepoint(inst) != Safepoint::No {
            self.note_reads(late(row));
            self.collect(inst);
        }
        self.outputs(row, inst, false, starts_entry);
        self.note_reads(late(row));
        if self.collects && body.attributes(inst).contains(Attributes::RETURNS_TWICE) {
            // After a second return, the pointers that were kept in registers may be stale.
            let is_output = |value| sheet.outputs(inst).any(|it| Some(it) == value);
            let kept = self.contents.traced().filter(|(_, piece)| !is_output(piece.value));
            self.now = early(row + 1);
            self.remove(Vec::from_iter(kept.filter(|(cell, _)| REGISTERS.contains(cell))));
        }
    }

    /// The collector rewrites the roots of `inst`, and leaves every other pointer stale.
    fn collect(&mut self, inst: Inst) {
        let mut rewritten = BTreeSet::new();
        for (value, to) in self.sheet.roots(inst) {
            let (size, class) = (self.sheet.size(value), self.sheet.class(value));
            let cells = self.bytes.cells(to, size);
            let mut held = self.held(cells.clone());
            held.truncate(self.bytes.count(size));
            self.write(Write { to, size, class, is_computed: false }, &held);
            rewritten.extend(cells);
        }
        self.remove(Vec::from_iter(self.contents.traced().filter(|it| !rewritten.contains(&it.0))));
    }

    /// Writes either the temps and early outputs of `inst`, or its other outputs.
    fn outputs(&mut self, row: u32, inst: Inst, are_early: bool, starts_entry: bool) {
        let (sheet, machine) = (self.sheet, self.machine);
        for (operand, to) in sheet.operands(inst) {
            let is_due = match operand.role() {
                Role::Temp | Role::EarlyOutput => are_early,
                role => role.is_output() && !are_early,
            };
            if !is_due || operand.policy().is_nowhere() {
                continue;
            }
            self.now = position(row, operand);
            let size = sheet.slot_size(operand);
            let Some(value) = operand.value() else {
                match to.reg() {
                    Some(reg) => self.destroy(sheet.destroyed_with(RegSet::of(reg))),
                    None => self.bytes.cells(to, size).into_iter().for_each(|it| self.set(it, &[])),
                }
                continue;
            };
            let held = if sheet.is_constant(value) {
                self.held(self.bytes.made(value))
            } else {
                // No phi is equal to the value's new bits.
                self.bytes.made(value).into_iter().for_each(|cell| self.set(cell, &[]));
                self.bytes.pieces(value).into_iter().map(Vec::from_iter).collect()
            };
            let is_given = matches!(operand.policy(), Policy::Given(_));
            let is_computed = !starts_entry && !is_given && !sheet.clobbers(inst, to);
            let class = machine.type_class(sheet.unit.body.value_type(value));
            self.write(Write { to, size, class, is_computed }, &held);
            if size != sheet.size(value) {
                self.note_access(to, size, self.now);
            }
        }
    }

    /// Writing to a constant, a zero register or no location does nothing.
    fn write(&mut self, Write { to, size, class, is_computed }: Write, held: &[Vec<Piece>]) {
        let machine = self.machine;
        if !to.reg().map_or(to.is_memory(), |reg| !machine.zero_regs().contains(reg)) {
            return;
        }
        let cells = self.bytes.cells(to, size);
        cells.iter().zip(held).for_each(|(&cell, pieces)| self.set(cell, pieces));
        let rest = match to.reg() {
            Some(_) if is_computed => {
                machine.rest(class, (held.len() as u32 * self.bytes.granule) as u16)
            }
            _ => Rest::Destroyed,
        };
        let upper = cells.get(held.len()..).unwrap_or_default();
        if machine.ignores_upper_bits() {
            self.leave(upper, rest);
        } else {
            let top = held.last().into_iter().flatten();
            let extension = Vec::from_iter(top.filter_map(|&it| self.bytes.extended(it, class)));
            upper.iter().for_each(|&cell| self.set(cell, &extension));
        }
        if let Some(reg) = to.reg() {
            let rest = if machine.has_ordered_parts() { rest } else { Rest::Destroyed };
            self.leave(&self.bytes.units(machine.rest_units(reg)), rest);
        }
    }

    fn leave(&mut self, cells: &[Cell], rest: Rest) {
        let pieces = match rest {
            Rest::Kept => return,
            Rest::Zeroed if self.bytes.has_zeros => self.held(vec![Cell::Zero]).concat(),
            _ => Vec::new(),
        };
        cells.iter().for_each(|&cell| self.set(cell, &pieces));
    }

    fn set(&mut self, cell: Cell, pieces: &[Piece]) {
        let kept = BTreeSet::from_iter(pieces);
        self.remove(Vec::from_iter(
            self.contents.within(cell..=cell).filter(|it| !kept.contains(&it.1)),
        ));
        pieces.iter().for_each(|&piece| self.insert((cell, piece)));
    }

    fn destroy(&mut self, units: RegSet) {
        if !units.is_empty() {
            let is_lost = |it: &Fact| matches!(it.0, Cell::Unit(unit, _) if units.contains(unit));
            self.remove(Vec::from_iter(self.contents.within(REGISTERS).filter(is_lost)));
        }
    }

    fn insert(&mut self, fact: Fact) {
        if self.contents.insert(fact, self.is_traced(fact.1.value)) {
            self.note(fact, true);
        }
    }

    fn remove(&mut self, facts: impl IntoIterator<Item = Fact>) {
        for fact in facts {
            self.contents.remove(fact, self.is_traced(fact.1.value));
            self.note(fact, false);
        }
    }

    fn facts_of(&self, value: Option<Value>) -> impl Iterator<Item = Fact> {
        self.contents.of(value, self.is_traced(value))
    }

    /// The pieces of a value outlive it in its `part` and `insert` outputs.
    fn is_needed(&self, value: Value, at: Position) -> bool {
        self.liveness.is_live(value, at) || !self.bytes.users(value).is_empty()
    }

    fn is_traced(&self, value: Option<Value>) -> bool {
        value.is_some_and(|it| self.machine.trace(self.sheet.unit.body.value_type(it)).is_some())
    }
}
