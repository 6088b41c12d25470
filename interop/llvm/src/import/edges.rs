//! Blocks that the allocator put on edges. The code before allocation gets the same ones, empty, so that the rest
//! of the importer sees one control flow on both sides.
//!
//! That is right only if the machine takes each new block whenever the source takes its edge, and at no other time.
//! The operands of the branches are compared later, like all others. The rest is judged here: the lists of
//! successors, falling through, jump tables, and the edges that no branch names.

use super::{Refusal, Result};
use crate::record::{Block, Code, Inst, Operand, Round};
use crate::target::{Meaning, Target};
use std::collections::HashMap;

fn wrong(cause: String) -> Refusal {
    Refusal::wrong("unchanged", cause)
}

/// For a block and one of its successors before allocation, the block that is now between them.
type Detours = HashMap<(usize, usize), usize>;

/// On failure, `round` is as it was.
pub fn absorb_added_blocks(target: &Target, round: &mut Round) -> Result<()> {
    let Round { before, after, .. } = round;
    if before.blocks.len() >= after.blocks.len() && before.jump_tables == after.jump_tables {
        return Ok(());
    }
    let old: HashMap<usize, &Block> = before.blocks.iter().map(|it| (it.number, it)).collect();
    let detours = find_detours(&old, after)?;
    check_layout(target, &old, before, after, &detours)?;
    check_jump_tables(before, after, &detours)?;

    let mut blocks = Vec::new();
    for new in &mut after.blocks {
        let Some(&block) = old.get(&new.number) else {
            new.insts.pop_if(|it| target.meaning(it) == Meaning::Jump);
            let live_ins = old[&new.successors[0]].live_ins.clone();
            blocks.push(Block { live_ins, insts: Vec::new(), ..new.clone() });
            continue;
        };
        let mut block = block.clone();
        let redirect = |to: &mut usize| *to = *detours.get(&(new.number, *to)).unwrap_or(to);
        block.successors.iter_mut().for_each(redirect);
        let branches = block.insts.iter_mut().filter(|it| it.is(Inst::TERMINATOR));
        for operand in branches.flat_map(|it| &mut it.operands) {
            if let Operand::Block(to) = operand {
                redirect(to);
            }
        }
        blocks.push(block);
    }
    before.blocks = blocks;
    Ok(())
}

fn find_detours(old: &HashMap<usize, &Block>, after: &Code) -> Result<Detours> {
    let mut origins: HashMap<usize, Vec<usize>> = HashMap::new();
    for block in &after.blocks {
        for &to in block.successors.iter().filter(|it| !old.contains_key(it)) {
            origins.entry(to).or_default().push(block.number);
        }
    }
    let mut detours = Detours::new();
    for block in after.blocks.iter().filter(|it| !old.contains_key(&it.number)) {
        let number = block.number;
        let ends = match (origins.get(&number).map(Vec::as_slice), &block.successors[..]) {
            (Some([from]), [to]) => old.get(from).zip(old.get(to)),
            _ => None,
        };
        let Some((from, to)) = ends.filter(|_| !block.is_landing_pad) else {
            return Err(wrong(format!(
                "the allocator added bb.{number}, which is not on one edge"
            )));
        };
        let names_it = |it: &&Inst| it.operands.contains(&Operand::Block(to.number));
        let is_fixed = to.is_landing_pad
            || to.is_address_taken && has_indirect_branch(from)
            || from.insts.iter().filter(names_it).any(|it| !it.is(Inst::BRANCH));
        if is_fixed || detours.insert((from.number, to.number), number).is_some() {
            let (from, to) = (from.number, to.number);
            return Err(wrong(format!(
                "no branch can lead to bb.{number} on the way from bb.{from} to bb.{to}"
            )));
        }
    }
    Ok(detours)
}

fn has_indirect_branch(block: &Block) -> bool {
    block
        .insts
        .iter()
        .rev()
        .take_while(|it| it.is(Inst::TERMINATOR))
        .any(|it| it.is(Inst::INDIRECT))
}

/// A new block stands between two neighbours whose edge it is on. Or else it comes after all the old ones, and jumps.
fn check_layout(
    target: &Target,
    old: &HashMap<usize, &Block>,
    before: &Code,
    after: &Code,
    detours: &Detours,
) -> Result<()> {
    let mut expected = Vec::new();
    for (at, block) in before.blocks.iter().enumerate() {
        let next = before.blocks.get(at + 1);
        expected.push(block.number);
        expected.extend(next.and_then(|next| detours.get(&(block.number, next.number))));
    }
    if !after.blocks.iter().map(|it| it.number).take(expected.len()).eq(expected.iter().copied()) {
        return Err(wrong("the allocator changed which block falls through to which".into()));
    }
    for (at, block) in after.blocks.iter().enumerate().filter(|it| !old.contains_key(&it.1.number))
    {
        let branches = Vec::from_iter(block.insts.iter().filter(|it| it.is(Inst::TERMINATOR)));
        let goes_on = match branches[..] {
            [] => at < expected.len(),
            [jump] => {
                target.meaning(jump) == Meaning::Jump
                    && jump.operands == [Operand::Block(block.successors[0])]
                    && block.insts.last().is_some_and(|it| it.is(Inst::TERMINATOR))
            }
            _ => false,
        };
        if !goes_on {
            let (from, to) = (block.number, block.successors[0]);
            return Err(wrong(format!(
                "bb.{from}, which the allocator added, does not go on to bb.{to}"
            )));
        }
    }
    Ok(())
}

/// MIR does not say which table a branch reads. It may be any whose entries are all successors of its block.
fn check_jump_tables(before: &Code, after: &Code, detours: &Detours) -> Result<()> {
    let stale =
        |number| wrong(format!("%jump-table.{number} does not lead where its branch must go"));
    if before.jump_tables.len() != after.jump_tables.len() {
        return Err(stale(before.jump_tables.len().min(after.jump_tables.len())));
    }
    let mut is_read = vec![false; before.jump_tables.len()];
    for block in before.blocks.iter().filter(|it| has_indirect_branch(it)) {
        let mut successors = block.successors.clone();
        successors.sort_unstable();
        for (number, (old, new)) in before.jump_tables.iter().zip(&after.jump_tables).enumerate() {
            if old.iter().all(|it| successors.binary_search(it).is_ok()) {
                is_read[number] = true;
                let redirected =
                    old.iter().map(|to| detours.get(&(block.number, *to)).unwrap_or(to));
                if !redirected.eq(new) {
                    return Err(stale(number));
                }
            }
        }
    }
    let mut unread = (0..is_read.len()).filter(|&it| !is_read[it]);
    unread
        .find(|&it| before.jump_tables[it] != after.jump_tables[it])
        .map_or(Ok(()), |it| Err(stale(it)))
}
