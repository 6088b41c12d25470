//! One pass over the program, on tokens.
//!
//! The pass takes the blocks in order and never goes back, so a cell has the token that its latest write or
//! claim in that order gave it. In the same block that is simply true. In a later one it is true if
//! every path there passes the token's block, and no other write afterwards. The first holds within the
//! block's `end`. For the second, such a path stays among the blocks up to the present one and the loops
//! that are open at it and begin after the token's block, so it is enough that the cell's next
//! write lies beyond those. Where either fails the token is unknown, and the certificate must have a
//! claim, which is checked on each edge into its block.
//!
//! So a value costs nothing in the blocks that it merely passes. A collection is handled in the same
//! way, as a write to every register and slot that has a traced token.
//!
//! What the program says of next writes and of collections is checked when the pass gets to them.

use super::certificate::{
    CLAIMED, Certificate, Kept, Lemma, TRACED, Token, UNDEFINED, UNKNOWN, token,
};
use super::fault::{Fault, Verdict, certified};
use super::input::NONE;
use super::program::{Block, Edge, Kind, MAX_OPS, Op, Program};
use crate::array::Array;

#[derive(Clone, Copy, Debug, Default)]
struct Known {
    token: Token,
    /// The block in which the cell got the token, and that block's `end`.
    since: u32,
    end: u32,
    /// The block of the cell's next write.
    until: u32,
    /// How many collections came before it got the token.
    collections: u32,
}

#[derive(Debug, Default)]
pub struct Flow {
    cells: Array<Known>,
    /// The present block, its `end`, and how many collections there have been.
    block: u32,
    end: u32,
    collections: u32,
    /// The first blocks of the open loops, the outermost first, and that of the innermost or 0.
    loops: Array<u32>,
    innermost: u32,
    /// For each block, its immediate dominator.
    parents: Array<u32>,
    /// For each claim of an edge's target so far, the token that arrives.
    arrived: Array<Token>,
}

impl Flow {
    pub fn verify(&mut self, program: &Program, certificate: &Certificate) -> Verdict {
        certified(!certificate.claims.has(MAX_OPS))?;
        self.dominators(program)?;
        let end = program.blocks.len();
        self.cells.reset(
            program.first_writes.len(),
            Known { token: UNKNOWN, since: 0, end, until: NONE, collections: 0 },
        );
        for cell in 0..program.first_writes.len() {
            self.cells[cell].until = program.first_writes[cell];
        }
        self.loops.truncate(0);
        self.collections = 0;
        for number in 0..program.blocks.len() {
            let block = program.blocks[number];
            self.block = number;
            self.end = block.end;
            self.open_loops(program, block)?;
            self.enter(program, certificate, block)?;
            for (index, op) in program.ops.each(block.ops.at(block.phis), block.ops.end) {
                self.run(program, certificate, index, op)?;
            }
            certified(block.collections == self.collections)?;
            for edge in block.edges.start..block.edges.end {
                self.leave(program, certificate, program.edges[edge])?;
            }
        }
        Ok(())
    }

    /// The blocks' ops must be in order, and their ends must nest. `leave` then requires each edge to come
    /// from under its target's parent.
    fn dominators(&mut self, program: &Program) -> Verdict {
        certified(program.blocks[0].end == program.blocks.len())?;
        self.parents.reset(program.blocks.len(), 0);
        for block in 1..program.blocks.len() {
            let mut parent = block.strict_sub(1);
            certified(program.blocks[parent].ops.end <= program.blocks[block].ops.start)?;
            while program.blocks[parent].end <= block {
                parent = self.parents[parent];
            }
            let end = program.blocks[block].end;
            certified(block < end && end <= program.blocks[parent].end)?;
            self.parents[block] = parent;
        }
        Ok(())
    }

    /// Loops must nest too.
    #[inline]
    fn open_loops(&mut self, program: &Program, block: Block) -> Verdict {
        let mut open = self.loops.len();
        while open > 0 && program.blocks[self.loops[open.strict_sub(1)]].last < self.block {
            open = open.strict_sub(1);
        }
        self.loops.truncate(open);
        self.innermost = if open == 0 { 0 } else { self.loops[open.strict_sub(1)] };
        if block.last != 0 {
            certified(self.block <= block.last && block.last < program.blocks.len())?;
            certified(open == 0 || block.last <= program.blocks[self.innermost].last)?;
            self.loops.push(self.block);
            self.innermost = self.block;
        }
        Ok(())
    }

    /// The last block of the outermost open loop that begins after `since`. The innermost does.
    fn horizon(&self, program: &Program, since: u32) -> u32 {
        let (mut low, mut high) = (0u32, self.loops.len().strict_sub(1));
        while low < high {
            let middle = low.midpoint(high);
            if self.loops[middle] <= since {
                low = middle.strict_add(1);
            } else {
                high = middle;
            }
        }
        program.blocks[self.loops[low]].last
    }

    /// The token that `cell` has here, on every path.
    #[inline(always)]
    fn token(&self, program: &Program, cell: u32) -> Token {
        let known = self.cells[cell];
        if known.end <= self.block {
            return UNKNOWN;
        }
        if known.since < self.innermost
            && program.blocks.has(known.until)
            && known.until <= self.horizon(program, known.since)
        {
            return UNKNOWN;
        }
        if known.token & TRACED != 0 && cell < program.storage_end && self.is_stale(program, known)
        {
            return UNKNOWN;
        }
        known.token
    }

    fn is_stale(&self, program: &Program, known: Known) -> bool {
        known.collections != self.collections
            || known.since < self.innermost
                && known.collections
                    != program.blocks[self.horizon(program, known.since)].collections
    }

    #[inline(always)]
    fn set(&mut self, cell: u32, token: Token, until: u32) {
        self.cells[cell] =
            Known { token, since: self.block, end: self.end, until, collections: self.collections };
    }

    #[inline(always)]
    fn write(&mut self, op: &Op, token: Token) -> Verdict {
        certified(self.cells[op.cell].until <= self.block)?;
        self.set(op.cell, token, op.until);
        Ok(())
    }

    /// Assumes the block's claims.
    #[inline]
    fn enter(&mut self, program: &Program, certificate: &Certificate, block: Block) -> Verdict {
        for op in block.ops.start..block.ops.at(block.phis) {
            self.write(&program.ops[op], UNKNOWN)?;
        }
        if self.block == 0 {
            return Ok(());
        }
        let claims = certificate.claims_of(self.block);
        for (_, claim) in certificate.claims.each(claims.start, claims.end) {
            let known = self.cells[claim.cell];
            if claim.phi == NONE {
                certified(known.since != self.block)?;
            } else {
                certified(claim.phi < block.phis)?;
                certified(program.ops[block.ops.at(claim.phi)].cell == claim.cell)?;
            }
            self.set(claim.cell, claim.token, known.until);
        }
        Ok(())
    }

    #[inline(always)]
    fn run(
        &mut self,
        program: &Program,
        certificate: &Certificate,
        index: u32,
        op: &Op,
    ) -> Verdict {
        let written = match op.kind {
            Kind::Read => return self.read(program, certificate, op.cell, op.from),
            Kind::Keep => {
                if certificate.kept[op.cell.strict_sub(program.snapshots.start)].is_read(op.traced)
                {
                    self.read(program, certificate, op.cell, op.from)?;
                }
                return Ok(());
            }
            Kind::Collect => {
                self.collections = self.collections.strict_add(1);
                return Ok(());
            }
            Kind::Fresh => token(index, op.traced as u32),
            Kind::Copy => self.token(program, op.from),
            Kind::Destroy | Kind::Phi => UNKNOWN,
            Kind::Undefine => UNDEFINED,
            Kind::Spare => {
                let held = self.token(program, op.cell);
                if held == self.token(program, op.from) { held } else { UNKNOWN }
            }
            Kind::Restore => {
                let (kept, held) = (
                    certificate.kept[op.from.strict_sub(program.snapshots.start)],
                    self.token(program, op.from),
                );
                if kept == Kept::Traced || kept == Kept::Plain && held & TRACED == 0 {
                    held
                } else {
                    UNKNOWN
                }
            }
        };
        self.write(op, written)
    }

    #[inline(always)]
    fn read(&self, program: &Program, certificate: &Certificate, value: u32, from: u32) -> Verdict {
        let (value, place) = (self.token(program, value), self.token(program, from));
        certified(self.holds(program, certificate, value, place))
    }

    /// Whether `place` has the bits of `value`, wherever those are defined.
    #[inline(always)]
    fn holds(
        &self,
        program: &Program,
        certificate: &Certificate,
        value: Token,
        place: Token,
    ) -> bool {
        value == place && value != UNKNOWN
            || value == UNDEFINED
            || self.has_lemma(program, certificate, Lemma { value, place, block: self.block })
    }

    /// Whether the certificate has `wanted`, for its block or one that dominates it.
    fn has_lemma(&self, program: &Program, certificate: &Certificate, wanted: Lemma) -> bool {
        let (mut low, mut high, mut found) = (0, certificate.lemma_order.len(), NONE);
        while low < high {
            let middle = low + (high - low) / 2;
            let lemma = certificate.lemmas[certificate.lemma_order[middle]];
            let is_after = lemma.value > wanted.value
                || lemma.value == wanted.value && lemma.place > wanted.place
                || lemma.value == wanted.value
                    && lemma.place == wanted.place
                    && lemma.block > wanted.block;
            if is_after {
                high = middle;
            } else {
                found = certificate.lemma_order[middle];
                low = middle + 1;
            }
        }
        if found == NONE {
            return false;
        }
        let lemma = certificate.lemmas[found];
        if lemma.block == 0 || lemma.value != wanted.value || lemma.place != wanted.place {
            return false;
        }
        let own = certificate.lemmas_of(lemma.block);
        let dominates =
            lemma.block <= wanted.block && wanted.block < program.blocks[lemma.block].end;
        own.start <= found && found < own.end && dominates
    }

    /// Proves the claims and lemmas of the edge's target.
    #[inline]
    fn leave(&mut self, program: &Program, certificate: &Certificate, edge: Edge) -> Verdict {
        let (target, parent) = (edge.target, self.parents[edge.target]);
        certified(target != 0 && parent <= self.block && self.block < program.blocks[parent].end)?;
        certified(self.block < target || self.block <= program.blocks[target].last)?;
        self.arrived.truncate(0);
        let claims = certificate.claims_of(target);
        for (index, claim) in certificate.claims.each(claims.start, claims.end) {
            let from = if claim.phi == NONE {
                claim.cell
            } else {
                program.passed[edge.passed.strict_add(claim.phi)]
            };
            let mut found = self.token(program, from);
            if claim.token | TRACED != token(index, CLAIMED | TRACED) {
                certified(
                    found != UNKNOWN
                        && found == self.arriving(program, certificate, target, claim.token)?,
                )?;
            } else if found == UNKNOWN
                || found != UNDEFINED && found & TRACED != claim.token & TRACED
            {
                // A token may say less than a register or slot holds, but must say all of a value.
                certified(claim.cell < program.storage_end)?;
                found = UNKNOWN;
            }
            self.arrived.push(found);
        }
        let lemmas = certificate.lemmas_of(target);
        for index in lemmas.start..lemmas.end {
            let lemma = certificate.lemmas[index];
            let value = self.arriving(program, certificate, target, lemma.value)?;
            let place = self.arriving(program, certificate, target, lemma.place)?;
            certified(lemma.value != UNKNOWN && self.holds(program, certificate, value, place))?;
        }
        Ok(())
    }

    /// What `wanted` stands for on the way into `target`: itself if an earlier block makes it, and what
    /// has arrived if it is the own token of one of the target's claims.
    #[inline(always)]
    fn arriving(
        &self,
        program: &Program,
        certificate: &Certificate,
        target: u32,
        wanted: Token,
    ) -> Result<Token, Fault> {
        let first_claim = certificate.claims_of(target).start;
        let first =
            if wanted & CLAIMED != 0 { first_claim } else { program.blocks[target].ops.start };
        if wanted < token(first, 0) {
            return Ok(wanted);
        }
        let index = (wanted / 4).strict_sub(1);
        certified(wanted & CLAIMED != 0 && index.strict_sub(first) < self.arrived.len())?;
        certified(certificate.claims[index].token == wanted)?;
        Ok(self.arrived[index.strict_sub(first)])
    }
}
