//! Control flow. A block of MIR may be left from its middle, by an exception or by `asm goto`, and is
//! then several blocks of LIR.

use super::output::{Draft, ENTRY};
use super::script::Step;
use super::values::Upper;
use super::{Action, Importer, Refusal, Result};
use crate::record::{self, Inst, Operand};
use crate::target::{Meaning, Piece};
use regproof_lir::{Block, Clobber, Policy, Set};
use std::collections::BTreeMap;

/// The LIR block at which the MIR block of this position starts.
fn start_of(position: usize) -> Block {
    Block::new(position as u32 + 1)
}

fn names(inst: &Inst, block: &record::Block) -> bool {
    inst.operands.contains(&Operand::Block(block.number))
}

impl Importer<'_> {
    pub(super) fn function(&mut self, actions: &[Action]) -> Result<()> {
        let blocks = &self.script.round.before.blocks;
        self.script.blocks.iter().for_each(|(_, steps)| _ = self.values.out.new_block(steps.start));
        self.arrive("entry", &blocks[0])?;
        let arguments = self.values.live_roots.clone();
        for (position, successors) in self.script.successors().into_iter().enumerate() {
            self.block(position, successors, actions)?;
        }
        (self.values.out.block, self.values.out.step, self.values.live_roots) =
            (ENTRY, 0, arguments);
        self.values.enter(start_of(0));
        Ok(())
    }

    fn block(
        &mut self,
        position: usize,
        mut successors: Vec<usize>,
        actions: &[Action],
    ) -> Result<()> {
        let (block, steps) =
            (&self.script.round.before.blocks[position], self.script.blocks[position].1.clone());
        (self.values.out.block, self.values.out.step) = (start_of(position), steps.start);
        self.values.live_roots = self.live_ins(block).map(|(piece, _)| piece.root).collect();
        if block.is_landing_pad {
            self.values.live_roots.clear();
            self.arrive("landing pad", block)?;
        }
        let exits = self.early_exits(position, &mut successors);
        let mut is_leaving = false;
        // The unwinder enters a landing pad at its label.
        let is_label = |inst| self.script.target.meaning(inst) == Meaning::Label;
        let mut is_skipped = block.is_landing_pad && block.insts.first().is_some_and(is_label);
        for step in steps.skip(1) {
            self.values.out.step = step;
            match self.script.steps[step] {
                Step::Machine(_) if is_leaving => {
                    return Err(Refusal::wrong(
                        "unchanged",
                        "the allocator added an instruction after a branch",
                    ));
                }
                Step::Machine(_) if is_skipped => {
                    return Err(Refusal::wrong(
                        "unchanged",
                        "the allocator added an instruction before the label of a landing pad",
                    ));
                }
                Step::Paired(_, inst) => {
                    is_leaving |= inst.is(Inst::TERMINATOR);
                    is_skipped = false;
                }
                _ => {}
            }
            self.act(&actions[step])?;
            if let Step::Paired(source, _) = self.script.steps[step]
                && let Some(targets) = exits.get(&source)
            {
                let rest = self.values.out.new_block(step);
                self.leave(&format!("may leave bb.{}", block.number), targets, Some(rest), None);
                self.values.out.block = rest;
            }
        }
        self.leave(&format!("end of bb.{}", block.number), &successors, None, block.exit_mask);
        Ok(())
    }

    /// Takes out of `successors` those that are reached from the middle of the block, and returns them by the
    /// source that leads there.
    fn early_exits(
        &self,
        position: usize,
        successors: &mut Vec<usize>,
    ) -> BTreeMap<usize, Vec<usize>> {
        let script = self.script;
        let (blocks, own) = (&script.round.before.blocks, script.blocks[position].0.clone());
        let is = |source: usize, meaning| script.target.meaning(script.sources[source]) == meaning;
        let mut exits: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        // An invoke is the last call between the block's two labels.
        let end = own.clone().rfind(|&source| is(source, Meaning::Label)).unwrap_or(own.end);
        let is_call = |&source: &usize| script.sources[source].is(Inst::CALL);
        if let Some(call) = (own.start..end).rfind(is_call).or(own.clone().rfind(is_call)) {
            let pads: Vec<usize> =
                successors.extract_if(.., |it| blocks[*it].is_landing_pad).collect();
            exits.extend((!pads.is_empty()).then_some((call, pads)));
        }
        for asm in own.clone().filter(|&source| is(source, Meaning::AsmGoto)) {
            let is_target = |&it: &usize| names(script.sources[asm], &blocks[it]);
            let (targets, others): (Vec<usize>, Vec<usize>) =
                successors.iter().copied().partition(is_target);
            // The way on from the assembly may be to one of its own labels.
            let branches = script.sources[asm + 1..own.end].iter();
            let is_named = |it: usize| branches.clone().any(|inst| names(inst, &blocks[it]));
            let falls_through = others.is_empty() && !targets.iter().any(|&it| is_named(it));
            successors.retain(|&it| {
                !is_target(&it) || is_named(it) || falls_through && it == position + 1
            });
            exits.entry(asm).or_default().extend(targets);
        }
        exits
    }

    fn live_ins<'b>(
        &self,
        block: &'b record::Block,
    ) -> impl Iterator<Item = (Piece, usize)> + use<'b, '_> {
        let registers =
            block.live_ins.iter().copied().filter(|&it| !self.script.round.is_reserved(it));
        registers.flat_map(|register| {
            self.script.target.pieces(register).iter().map(move |&piece| (piece, register))
        })
    }

    /// Defines the live-in registers of `block`, as a caller or an unwinder does.
    fn arrive(&mut self, opcode: &str, block: &record::Block) -> Result<()> {
        let mut live_ins: Vec<(Piece, usize)> = self.live_ins(block).collect();
        live_ins.sort_by_key(|(piece, _)| (piece.root, std::cmp::Reverse(piece.size)));
        live_ins.dedup_by_key(|(piece, _)| piece.root);
        let (mut draft, mut writes) = (Draft::default(), Vec::new());
        draft.clobbers.extend(block.entry_mask.map(|mask| Clobber::Set(self.apply_mask(mask))));
        for (piece, register) in live_ins {
            let (reg, part) =
                (self.registers.reg(piece.root, piece.offset)?, self.values.piece(piece, register));
            let value = self
                .values
                .out
                .value(self.registers.ty_in(reg, piece.bank, piece.size), part.subject);
            draft
                .operands
                .push((regproof_lir::Operand::output(value).with(Policy::Fixed(reg)), reg.into()));
            writes.push((part, value));
        }
        self.values.out.add(self.values.out.block, opcode, draft);
        writes.into_iter().for_each(|(part, value)| self.values.write(part, value, Upper::Unknown));
        Ok(())
    }

    /// Ends the present LIR block.
    fn leave(&mut self, opcode: &str, targets: &[usize], rest: Option<Block>, mask: Option<usize>) {
        let clobbers = mask.map(|mask| self.apply_mask(mask).into()).into_iter().collect();
        let blocks = targets
            .iter()
            .map(|&it| &self.script.round.before.blocks[it])
            .filter(|it| !it.is_landing_pad);
        let live: Vec<(Piece, usize)> = blocks.flat_map(|block| self.live_ins(block)).collect();
        live.into_iter().for_each(|(piece, _)| self.values.pass_on(piece));
        let successors = rest.into_iter().chain(targets.iter().copied().map(start_of)).collect();
        self.values.out.add(
            self.values.out.block,
            opcode,
            Draft { clobbers, successors, ..Draft::default() },
        );
    }

    /// Ends the life of the roots that the mask does not preserve, and returns what it destroys.
    pub(super) fn apply_mask(&mut self, mask: usize) -> Set {
        let (target, bits, sizes) =
            (self.script.target, &self.script.round.masks[mask], &self.registers.sizes);
        self.values
            .live_roots
            .retain(|&root| target.preserved(bits, root) >= sizes[target.pieces(root)[0].bank]);
        self.registers.masks[mask]
    }
}
