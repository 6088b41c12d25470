//! Logs the writes of a function, and finds the moves that might be redundant.
//!
//! The path to a block is that of its first edge, which is a forward one. A move is a candidate if
//! its value is in its register on that path, or has been in its slot before. Values and slots are
//! known here only by hashes, so there are some candidates too many, which the search rejects. A
//! redundant move that is missed merely stays.

use super::log::{Candidate, Log, Write, WriteId};
use crate::code::{Input, InstInfo};
use crate::collections::{Table, ValueMap};
use crate::entities::{BlockId, EdgeId, InstId};
use crate::moves::Transfer;
use crate::plan::Plan;
use crate::resolve::{MoveId, ParallelId, Schedule};
use crate::spill_slots::SpillSlots;
use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use regproof_lir::{Location, Reg, Safepoint, Value};

/// The hash in a register that has been clobbered. The first values, with low hashes, are the
/// busiest.
const CLOBBERED: u8 = u8::MAX;

#[derive(Clone, Copy)]
struct History {
    /// Stands for the value. A phi has that of its first input.
    hash: u8,
    /// A [`slot_bit`] for each slot that it has been in.
    slots: u32,
}

/// A hash of a spill slot, which spreads slots of each common size over the bits.
#[inline]
fn slot_bit(offset: u32) -> u32 {
    1 << ((offset / 8 + offset / 256) % u32::BITS)
}

#[derive(Default)]
pub(super) struct Sweep {
    log: Log,
    histories: ValueMap<History>,
    /// By block, and then by register: the hash of what it holds at the exit.
    exits: Vec<u8>,
}

struct Pass<'a> {
    input: Input<'a>,
    has_aliases: bool,
    schedule: &'a Schedule,
    log: &'a mut Log,
    histories: &'a mut ValueMap<History>,
    block: BlockId,
    /// The next of the schedule's moves within blocks.
    next_move: MoveId,
    /// By register: the hash of what it holds.
    held: [u8; 1 << u8::BITS],
}

impl Sweep {
    pub fn run(
        &mut self,
        input: Input<'_>,
        plan: &Plan,
        slots: &SpillSlots,
        schedule: &Schedule,
    ) -> &Log {
        let (Input { machine, cfg, code }, Self { log, histories, exits }) = (input, self);
        log.writes.clear();
        log.blocks.clear();
        log.edges.clear();
        log.candidates.clear();
        exits.clear();
        histories
            .set_all(code.values.keys().map(|it| History { hash: it.index() as u8, slots: 0 }));
        let mut pass = Pass {
            input,
            has_aliases: !machine.overlapping().is_empty(),
            schedule,
            log,
            histories,
            block: BlockId::default(),
            next_move: MoveId::default(),
            held: [CLOBBERED; _],
        };
        let regs = machine.regs().len();
        for (block, block_code) in &code.blocks {
            pass.block = block;
            if let Some(&edge) = cfg.in_edges(block).first() {
                let from = cfg.edges[edge].from;
                if from + 1 != block {
                    pass.held[..regs].copy_from_slice(&exits[from.index() * regs..][..regs]);
                }
                pass.follow_edge(edge);
            }
            let first = pass.log.writes.next_key();
            for (inst, info) in code.insts.entries(block_code.insts) {
                pass.add_moves_before(inst);
                pass.add_inst(plan, slots, inst, info);
            }
            let writes = pass.log.writes.since(first);
            pass.log.blocks.push(writes);
            for moves in &schedule.on_edges[cfg.blocks[block].out_edges] {
                let first = pass.log.writes.next_key();
                moves.iter().for_each(|id| pass.add_move(id, writes.end));
                pass.log.edges.push(pass.log.writes.since(first));
            }
            exits.extend_from_slice(&pass.held[..regs]);
        }
        log
    }
}

impl Pass<'_> {
    /// Applies the logged moves of `edge`, which leads to the current block, and then its phis.
    #[inline]
    fn follow_edge(&mut self, edge: EdgeId) {
        for id in self.log.edges[edge].iter() {
            if let Write::Move { to, value, .. } = self.log.writes[id] {
                self.apply(to, value);
            }
        }
        let code = self.input.code;
        for (&phi, &input) in code.phis(self.block).iter().zip(code.phi_inputs(edge)) {
            self.histories[phi] = self.histories[input];
        }
    }

    #[inline(always)]
    fn add_moves_before(&mut self, inst: InstId) {
        let (mut parallel, mut writes_end) = (PackedOption::default(), WriteId::default());
        while let Some(info) = self.schedule.infos.get(self.next_move)
            && info.before == inst.into()
        {
            // The parts of a parallel move all start from what was there before it.
            if info.parallel.is_none() || info.parallel != parallel {
                (parallel, writes_end) = (info.parallel, self.log.writes.next_key());
            }
            self.add_move(self.next_move, writes_end);
            self.apply(self.schedule.transfers[self.next_move].to, info.value);
            self.next_move = self.next_move + 1;
        }
    }

    /// Logs a move that follows the block's writes up to `writes_end`, and any candidates for it.
    #[inline]
    fn add_move(&mut self, move_id: MoveId, writes_end: WriteId) {
        let (info, Transfer { from, to, .. }) =
            (self.schedule.infos[move_id], self.schedule.transfers[move_id]);
        let (value, parallel, block) = (info.value, info.parallel, self.block);
        let history = self.histories[value];
        let candidate = |location| Candidate { move_id, value, location, block, writes_end };
        let may_be_there = match to {
            Location::Reg(reg) => self.held[reg.index()] == history.hash,
            Location::Slot(offset) => history.slots & slot_bit(offset) != 0,
            // An outgoing argument slot does not last, and no move needs to write an incoming one.
            _ => false,
        };
        if may_be_there {
            self.log.candidates.push(candidate(to));
        }
        if from.reg().or(to.reg()).is_none() {
            let regs = self.input.machine.regs();
            let holders = regs.filter(|reg| self.held[reg.index()] == history.hash);
            self.log.candidates.extend(holders.map(|reg| candidate(reg.into())));
        }
        self.add_aliases(to, parallel);
        self.log.writes.push(Write::Move { to, value, parallel });
    }

    #[inline(always)]
    fn add_inst(&mut self, plan: &Plan, slots: &SpillSlots, inst: InstId, info: &InstInfo) {
        let code = self.input.code;
        if !info.is_unconstrained
            && let clobbers = code.clobbers_of(info)
            && (!clobbers.is_empty() || info.safepoint != Safepoint::No)
        {
            clobbers.iter().for_each(|reg| self.held[reg.index()] = CLOBBERED);
            self.log.writes.push(Write::Effects(inst));
        }
        for (id, operand) in code.operands.entries(info.operands) {
            if operand.is_def() {
                let to = slots.locate(plan.operands[id]);
                self.add_aliases(to, None.into());
                self.log.writes.push(Write::Def { to, value: operand.value });
                self.apply(to, operand.value);
            }
        }
    }

    #[inline(always)]
    fn add_aliases(&mut self, written: Location, parallel: PackedOption<ParallelId>) {
        if let (true, Location::Reg(reg)) = (self.has_aliases, written) {
            self.add_aliases_of(reg, parallel);
        }
    }

    #[inline(never)]
    fn add_aliases_of(&mut self, written: Reg, parallel: PackedOption<ParallelId>) {
        let aliases = self.input.machine.overlaps(written).iter().filter(|&reg| reg != written);
        self.log.writes.extend(aliases.map(|reg| Write::Alias { reg, parallel }));
    }

    #[inline(always)]
    fn apply(&mut self, to: Location, value: Value) {
        let history = &mut self.histories[value];
        match to {
            Location::Reg(reg) => self.held[reg.index()] = history.hash,
            Location::Slot(offset) => history.slots |= slot_bit(offset),
            _ => {}
        }
    }
}
