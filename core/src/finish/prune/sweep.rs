//! Lists the writes of a function, and finds the moves that might be needless.
//!
//! The path to a block is that of its first edge, which is a forward one. A move is a suspect if
//! its value is in its register on that path, or has been in its slot before. Values and slots are
//! known here only by hashes, so there are some suspects too many. One that is missed only stays.

use super::Sources;
use crate::finish::schedule::{Note, Schedule};
use crate::intervals::code::Step;
use crate::moves::Transfer;
use crate::util::{NONE, Span};
use regproof_lir::{Location, Machine, Reg, Safepoint, Value};

/// One more than the highest number of a register.
const REGS: usize = 256;

/// A register or a spill slot, as a number. Two slots are the same, or do not overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key(u32);

impl Key {
    /// No move writes an incoming argument slot, and an outgoing one does not last.
    const OTHER: Self = Self(NONE - 1);
    /// Whatever the clobbers or the safepoint of a step destroy.
    pub const MANY: Self = Self(NONE);

    #[inline]
    pub fn of(location: Location) -> Self {
        match location {
            Location::Reg(reg) => Self(reg.index() as u32),
            Location::Slot(offset) => Self(REGS as u32 + offset),
            _ => Self::OTHER,
        }
    }

    /// One of 32 bits for a slot.
    #[inline]
    fn bit(self) -> u32 {
        u32::from(self != Self::OTHER) << ((self.0 / 8 + self.0 / 256) % 32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Write {
    pub key: Key,
    /// The number of the value, or `NONE`. For [`Key::MANY`], that of the step.
    pub value: u32,
    /// A group of moves, `NONE` for a move by itself, or [`Write::DEFINITION`].
    pub by: u32,
}

impl Write {
    pub const DEFINITION: u32 = NONE - 1;
}

#[derive(Default)]
pub(super) struct Log {
    pub writes: Vec<Write>,
    /// By node, and by edge.
    pub nodes: Vec<Span>,
    pub edges: Vec<Span>,
}

pub(super) struct Suspect {
    /// Its number in the schedule.
    pub transfer: u32,
    pub value: Value,
    /// Where the value may be: the move's destination, or a register that could be its source.
    pub location: Location,
    /// The node that it is in, or whose edge it is on, and the end of that node's writes before it.
    pub node: u32,
    pub end: u32,
}

#[derive(Clone, Copy)]
struct History {
    /// Stands for the value. A phi has that of its first input.
    tag: u8,
    /// A [`Key::bit`] for each slot that it has been in.
    slots: u32,
}

/// The tag in a register that has been destroyed. The first values are the busiest.
const DESTROYED: u8 = u8::MAX;

#[derive(Default)]
pub(super) struct Sweep {
    pub log: Log,
    pub suspects: Vec<Suspect>,
    /// By value.
    histories: Vec<History>,
    /// By node and register: the tag of what it holds at the end.
    exits: Vec<u8>,
}

struct Pass<'a> {
    machine: &'a Machine,
    is_flat: bool,
    schedule: &'a Schedule,
    /// The current node, and the next of the schedule's moves within blocks.
    node: u32,
    next: usize,
    writes: &'a mut Vec<Write>,
    suspects: &'a mut Vec<Suspect>,
    histories: &'a mut [History],
    /// By register: the tag of what it holds.
    held: [u8; REGS],
}

impl Sweep {
    pub fn run(&mut self, sources: Sources<'_>, schedule: &Schedule) {
        let (machine, flow, code) =
            (sources.machine, &sources.intervals.flow, &sources.intervals.code);
        let Self { log: Log { writes, nodes, edges }, suspects, histories, exits } = self;
        writes.clear();
        nodes.clear();
        edges.clear();
        suspects.clear();
        exits.clear();
        histories.clear();
        histories.extend((0..code.values.len()).map(|at| History { tag: at as u8, slots: 0 }));
        let is_flat = machine.overlapping().is_empty();
        let (width, held) = (machine.regs().len(), [DESTROYED; REGS]);
        let mut pass = Pass {
            machine,
            is_flat,
            schedule,
            node: 0,
            next: 0,
            writes,
            suspects,
            histories,
            held,
        };
        for (node, own) in code.nodes.iter().enumerate() {
            pass.node = node as u32;
            if let Some(&edge) = flow.incoming(node).first() {
                let from = flow.edges[edge as usize].from as usize;
                if from + 1 != node {
                    pass.held[..width].copy_from_slice(&exits[from * width..][..width]);
                }
                pass.follow(edges[edge as usize], code.phis(node), code.phi_inputs(edge as usize));
            }
            let start = pass.writes.len();
            for (number, step) in (own.steps.start..).zip(&code.steps[own.steps.range()]) {
                pass.moves_before(number);
                pass.step(sources, number, step);
            }
            let end = pass.writes.len();
            nodes.push(Span::new(start, end));
            for moves in &schedule.edges[flow.nodes[node].edges.range()] {
                let start = pass.writes.len();
                moves.range().for_each(|at| _ = pass.visit(at, end));
                edges.push(Span::new(start, pass.writes.len()));
            }
            exits.extend_from_slice(&pass.held[..width]);
        }
    }
}

impl Pass<'_> {
    /// Makes the moves that come before `step`.
    #[inline(always)]
    fn moves_before(&mut self, step: u32) {
        let (mut group, mut end) = (NONE, 0);
        while let Some(note) = self.schedule.notes.get(self.next).filter(|note| note.step == step) {
            // The moves of a group all start from what was there before it.
            if std::mem::replace(&mut group, note.group) != note.group || group == NONE {
                end = self.writes.len();
            }
            let key = self.visit(self.next, end);
            self.apply(key, note.value.index());
            self.next += 1;
        }
    }

    /// Logs move `at`, which follows the node's writes up to `end`, and returns what it writes.
    #[inline]
    fn visit(&mut self, at: usize, end: usize) -> Key {
        let Note { value, group, .. } = self.schedule.notes[at];
        let Transfer { from, to, .. } = self.schedule.transfers[at];
        let (key, transfer, node, end) = (Key::of(to), at as u32, self.node, end as u32);
        let suspect = |location| Suspect { transfer, value, location, node, end };
        if self.may_hold(key, value) {
            self.suspects.push(suspect(to));
        }
        if from.reg().or(to.reg()).is_none() {
            let tag = self.histories[value.index()].tag;
            let holders = self.machine.regs().filter(|reg| self.held[reg.index()] == tag);
            self.suspects.extend(holders.map(|reg| suspect(reg.into())));
        }
        self.log(key, value, group);
        key
    }

    /// Goes along an edge that has those `writes`.
    #[inline]
    fn follow(&mut self, writes: Span, phis: &[Value], inputs: &[Value]) {
        for at in writes.range() {
            let Write { key, value, .. } = self.writes[at];
            if value != NONE {
                self.apply(key, value as usize);
            }
        }
        for (phi, input) in phis.iter().zip(inputs) {
            self.histories[phi.index()] = self.histories[input.index()];
        }
    }

    #[inline(always)]
    fn may_hold(&self, key: Key, value: Value) -> bool {
        let history = self.histories[value.index()];
        match self.held.get(key.0 as usize) {
            Some(&tag) => tag == history.tag,
            None => history.slots & key.bit() != 0,
        }
    }

    #[inline(always)]
    fn apply(&mut self, key: Key, value: usize) {
        let history = &mut self.histories[value];
        match self.held.get_mut(key.0 as usize) {
            Some(tag) => *tag = history.tag,
            None => history.slots |= key.bit(),
        }
    }

    #[inline(always)]
    fn log(&mut self, key: Key, value: Value, by: u32) {
        if !self.is_flat {
            self.log_overlaps(key, by);
        }
        self.writes.push(Write { key, value: value.index() as u32, by });
    }

    #[inline(never)]
    fn log_overlaps(&mut self, key: Key, by: u32) {
        if let Ok(reg) = u8::try_from(key.0) {
            let others = self.machine.overlaps(Reg::new(reg)).iter().map(|reg| Key::of(reg.into()));
            self.writes.extend(others.filter(|&it| it != key).map(|key| Write {
                key,
                value: NONE,
                by,
            }));
        }
    }

    #[inline(always)]
    fn step(&mut self, sources: Sources<'_>, number: u32, step: &Step) {
        let (code, operands) = (&sources.intervals.code, step.operands.range());
        if !step.is_plain
            && let clobbers = code.clobbers_of(step)
            && (!clobbers.is_empty() || step.safepoint != Safepoint::No)
        {
            clobbers.iter().for_each(|reg| self.held[reg.index()] = DESTROYED);
            self.writes.push(Write { key: Key::MANY, value: number, by: NONE });
        }
        for (at, mention) in (operands.start..).zip(&code.mentions[operands]) {
            if mention.writes() {
                let key = Key::of(sources.slots.locate(sources.places[at]));
                self.log(key, mention.value, Write::DEFINITION);
                self.apply(key, mention.value.index());
            }
        }
    }
}
