//! A register for each piece.
//!
//! Pieces that a phi or a tie joins form a *web*, which has one register. Two webs conflict if one is
//! written while the other is live. The webs with the fewest registers to choose from go first, and
//! the others in the order of their definitions, each to its first free register.

use super::pieces::{Access, PieceId, Pieces, Step};
use super::{Immovables, Remake, immovable_regs};
use crate::{Block, Inst, InvalidFunction, Machine, Place, Problem, Reg, RegSet, Role};
use alloc::{collections::BTreeSet, format, string::String, vec, vec::Vec};

type Checked<T = ()> = Result<T, InvalidFunction>;

pub(super) fn run(machine: &Machine, mut pieces: Pieces) -> Checked<Immovables> {
    let mut result = Immovables::default();
    for block in &mut pieces.blocks {
        block.steps.retain(|step| {
            let is_idle = step.is_optional && !pieces.pieces[step.accesses[0].piece].is_read;
            result.dropped.extend(is_idle.then_some(step.inst));
            !is_idle
        });
    }
    let count = pieces.pieces.len();
    let mut graph = Graph {
        machine,
        pieces: &pieces,
        parents: (0..count).collect(),
        allowed: pieces.pieces.iter().map(|piece| piece.allowed).collect(),
        conflicts: Vec::new(),
        kept: Vec::new(),
    };
    for (index, live_out) in graph.live_out()?.into_iter().enumerate() {
        graph.block(Block::new(index as u32), live_out)?;
    }
    let regs = graph.colour()?;
    for (inst, piece) in graph.kept {
        result.kept.entry(inst).or_default().insert(regs[piece]);
    }
    for step in pieces.blocks.iter().flat_map(|block| &block.steps) {
        for &Access { at, piece, .. } in &step.accesses {
            let reg = regs[piece];
            if let Some((inst, value)) = step.remade.zip(pieces.pieces[piece].value) {
                result.remakes.entry(step.inst).or_default().push(Remake { value, inst, reg });
            } else {
                result.operands.insert((step.inst, at), reg);
            }
        }
    }
    Ok(result)
}

struct Graph<'a> {
    machine: &'a Machine,
    pieces: &'a Pieces,
    /// The webs, as a forest whose roots are their earliest pieces.
    parents: Vec<PieceId>,
    /// For the root of each web, the registers that are left to it.
    allowed: Vec<RegSet>,
    /// A piece that is needed, one that is written meanwhile, and where.
    conflicts: Vec<(PieceId, PieceId, Place)>,
    /// The pieces that last through each `live` safepoint.
    kept: Vec<(Inst, PieceId)>,
}

fn is_write(access: &Access) -> bool {
    access.role.is_output() || access.role == Role::Temp
}

impl Graph<'_> {
    fn error(&self, piece: PieceId, place: Place, cause: impl Into<String>) -> InvalidFunction {
        let cause = cause.into();
        match self.pieces.pieces[piece].value {
            Some(value) => InvalidFunction::new(Problem::Immovable, place, cause).about(value),
            None => InvalidFunction::new(Problem::Immovable, place, format!("a temp {cause}")),
        }
    }

    /// The error for `piece`, which is needed after `place`, where it `meets` something.
    fn lost(&self, piece: PieceId, place: Place, meets: &str) -> InvalidFunction {
        let class = self.machine.class_name(self.pieces.pieces[piece].class);
        let cause = format!(
            "must stay in its register here, as class `{class}` is immovable, but {meets}. Only the \
             one output of a `pure` instruction with no immovable input can be made again"
        );
        self.error(piece, place, cause)
    }

    /// The pieces that are live at the end of each block. Each is followed back from its reads,
    /// which is linear, since a block that has more of them than there are registers is an error.
    fn live_out(&self) -> Checked<Vec<Vec<PieceId>>> {
        let Pieces { pieces, blocks } = self.pieces;
        // A piece, a block that reads it, and whether that is at the end.
        let mut reads = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let accesses = block.steps.iter().flat_map(|step| &step.accesses);
            reads.extend(accesses.filter(|it| !is_write(it)).map(|it| (it.piece, index, false)));
            reads.extend(block.passed.iter().map(|&(input, ..)| (input, index, true)));
        }
        reads.sort_unstable();
        let most = immovable_regs(self.machine).len();
        let mut live_out = vec![Vec::new(); blocks.len()];
        let mut entered = vec![None; blocks.len()];
        let mut pending = Vec::new();
        for (piece, index, at_end) in reads {
            let Some(home) = pieces[piece].block else { continue };
            pending.push((index, at_end));
            while let Some((index, at_end)) = pending.pop() {
                if at_end && live_out[index].last() != Some(&piece) {
                    live_out[index].push(piece);
                    if live_out[index].len() > most {
                        let place = Place::Block(Block::new(index as u32));
                        let meets = "at the end of the block other values take them all";
                        return Err(self.lost(live_out[index][0], place, meets));
                    }
                }
                if index != home.index() && entered[index].replace(piece) != Some(piece) {
                    pending.extend(blocks[index].predecessors.iter().map(|it| (it.index(), true)));
                }
            }
        }
        Ok(live_out)
    }

    fn web(&mut self, mut piece: PieceId) -> PieceId {
        while self.parents[piece] != piece {
            self.parents[piece] = self.parents[self.parents[piece]];
            piece = self.parents[piece];
        }
        piece
    }

    fn join(&mut self, input: PieceId, output: PieceId, place: Place) -> Checked {
        let (a, b) = (self.web(input), self.web(output));
        let (root, allowed) = (a.min(b), self.allowed[a] & self.allowed[b]);
        (self.parents[a.max(b)], self.allowed[root]) = (root, allowed);
        if allowed.is_empty() {
            let cause = "is immovable, but this needs it in another register than it can be in";
            return Err(self.error(input, place, cause));
        }
        Ok(())
    }

    fn block(&mut self, block: Block, live_out: Vec<PieceId>) -> Checked {
        let info = &self.pieces.blocks[block.index()];
        let mut live: BTreeSet<PieceId> = live_out.into_iter().collect();
        for &(input, phi, place) in &info.passed {
            self.join(input, phi, place)?;
        }
        for step in info.steps.iter().rev() {
            self.step(step, &mut live)?;
        }
        live.extend(&info.phis);
        self.check_room(&live, Place::Block(block))?;
        for phi in &info.phis {
            live.remove(phi);
            self.conflicts.extend(live.iter().map(|&other| (other, *phi, Place::Block(block))));
        }
        Ok(())
    }

    /// Keeps the list of conflicts linear in the size of the function.
    fn check_room(&self, live: &BTreeSet<PieceId>, place: Place) -> Checked {
        match live.first() {
            Some(&oldest) if live.len() > immovable_regs(self.machine).len() => {
                Err(self.lost(oldest, place, "other values take them all"))
            }
            _ => Ok(()),
        }
    }

    /// Turns what is `live` after `step` into what is live before it.
    fn step(&mut self, step: &Step, live: &mut BTreeSet<PieceId>) -> Checked {
        let pieces = &self.pieces.pieces;
        let (writes, reads): (Vec<Access>, Vec<Access>) =
            step.accesses.iter().partition(|it| is_write(it));
        let is_defined = |read: &&Access| pieces[read.piece].block.is_some();
        let is_late = |read: &&Access| matches!(read.role, Role::LateInput | Role::Snapshot);
        for write in &writes {
            live.remove(&write.piece);
        }
        live.extend(reads.iter().filter(is_late).filter(is_defined).map(|read| read.piece));
        let place = Place::Inst(step.inst);
        self.check_room(live, place)?;
        for &piece in &*live {
            let web = self.web(piece);
            let before = self.allowed[web];
            self.allowed[web] -= step.clobbers;
            if self.allowed[web].is_empty() {
                let reg = self.machine.reg_name(before.first().unwrap_or_default());
                let (place, what) = match step.remade {
                    Some(_) => (place, "a value that is made again for this instruction"),
                    None => (Place::Clobbers(step.inst), "the instruction"),
                };
                return Err(self.lost(piece, place, &format!("{what} destroys `{reg}`")));
            }
        }
        for (number, write) in writes.iter().enumerate() {
            let read_at = |at| reads.iter().find(|read| read.at == at);
            let inputs = write.tie.into_iter().flatten().filter_map(read_at);
            let tied = inputs.min_by_key(|input| live.contains(&input.piece));
            if let Some(input) = tied {
                self.join(input.piece, write.piece, Place::Operand(step.inst, input.at))?;
            }
            let is_rival = |read: &&Access| {
                write.role != Role::Output && tied.is_none_or(|input| input.at != read.at)
            };
            let others = reads.iter().filter(is_rival).chain(&writes[..number]).map(|it| it.piece);
            let needed = live.iter().copied().chain(others);
            self.conflicts.extend(needed.map(|other| (other, write.piece, place)));
        }
        if step.lists_live {
            self.kept.extend(live.iter().map(|&piece| (step.inst, piece)));
        }
        live.extend(reads.iter().filter(is_defined).map(|read| read.piece));
        Ok(())
    }

    /// The register of each piece.
    fn colour(&mut self) -> Checked<Vec<Reg>> {
        const RIVAL: &str = "another value is written there";
        let webs: Vec<PieceId> = (0..self.parents.len()).map(|piece| self.web(piece)).collect();
        let mut neighbours = vec![Vec::new(); webs.len()];
        for (number, &(needed, written, place)) in self.conflicts.iter().enumerate() {
            if webs[needed] == webs[written] {
                return Err(self.lost(needed, place, RIVAL));
            }
            neighbours[webs[needed]].push((webs[written], number));
            neighbours[webs[written]].push((webs[needed], number));
        }
        let mut order: Vec<PieceId> = (0..webs.len()).filter(|&it| webs[it] == it).collect();
        order.sort_by_key(|&web| self.allowed[web].len());
        let mut regs: Vec<Option<Reg>> = vec![None; webs.len()];
        for web in order {
            let mut free = self.allowed[web];
            for &(other, number) in &neighbours[web] {
                free -= regs[other].map_or(RegSet::EMPTY, |reg| self.machine.overlaps(reg));
                if free.is_empty() {
                    let (needed, _, place) = self.conflicts[number];
                    return Err(self.lost(needed, place, RIVAL));
                }
            }
            let cause = "is immovable, and no one register suits all its operands";
            regs[web] = Some(free.first().ok_or_else(|| self.error(web, Place::Function, cause))?);
        }
        Ok(webs.iter().filter_map(|&web| regs[web]).collect())
    }
}
