//! The rule on pointers that are live across an instruction that returns twice.
//!
//! The slot that keeps such a pointer for the second return is a root at every later safepoint. So
//! the instruction must dominate those safepoints, or one would list a slot that was never filled.

use super::reads::Reads;
use super::{Checked, InvalidFunction, Problem};
use crate::{Attributes, Block, Function, Inst, Machine, Place, Safepoint};
use alloc::{collections::BinaryHeap, vec, vec::Vec};

/// A block's place in the preorder of the dominator tree, and an instruction of it or else its top.
/// The points that one dominates follow it in this order, with no others among them.
type Point = (u32, Option<Inst>);

/// An instruction that returns twice, and a later safepoint that it does not dominate.
type Exposure = (Inst, Inst);

#[cold]
pub(super) fn check<F: Function>(machine: &Machine, reads: Reads<'_, F>) -> Checked {
    let Reads { function, dominance, values } = reads;
    let position = |block| dominance.region(block).span().start;
    let exposed = exposed(reads);

    // A value is live across an instruction if a path from there reaches a read, and all its points
    // come after the value's definition. So find, for each block, the path whose least point is
    // greatest.
    let mut best: Vec<Option<(Point, Exposure)>> = vec![None; function.num_blocks()];
    let mut within = vec![Vec::new(); function.num_blocks()];
    let mut leaving = BinaryHeap::new();
    for &(block, exposure) in &exposed {
        within[block.index()].push(exposure);
        leaving.push(((position(block), Some(exposure.0)), block, exposure));
    }
    let mut is_left = vec![false; function.num_blocks()];
    while let Some((least, block, exposure)) = leaving.pop() {
        if core::mem::replace(&mut is_left[block.index()], true) {
            continue;
        }
        for target in function.successors(block) {
            let least = least.min((position(target), None));
            if best[target.index()].is_none() {
                best[target.index()] = Some((least, exposure));
                leaving.push((least, target, exposure));
            }
        }
    }
    reads.try_for_each(|value, block, reader| {
        let within = &within[block.index()];
        let before = within.partition_point(|it| reader.is_none_or(|reader| it.0 < reader));
        let nearest = within[..before].last().map(|&it| ((position(block), Some(it.0)), it));
        let (region, site) = values.definition(value);
        match nearest.or(best[block.index()]) {
            Some((least, (inst, safepoint)))
                if least > (region.span().start, site)
                    && machine.trace(function.value_type(value)).is_some() =>
            {
                let cause = "is traced and live across this instruction, which returns twice, so \
                             every safepoint that can follow it must be reached only through it";
                let error = InvalidFunction::new(Problem::ReturnsTwice, Place::Inst(inst), cause);
                Err(error.about(value).see(Place::Safepoint(safepoint), "another path leads here"))
            }
            _ => Ok(()),
        }
    })
}

/// The exposures, in the order of the instructions within each block.
fn exposed<F: Function>(Reads { function, dominance, .. }: Reads<'_, F>) -> Vec<(Block, Exposure)> {
    let mut predecessors = vec![Vec::new(); function.num_blocks()];
    let mut safepoints: Vec<(u32, Inst, Block)> = Vec::new();
    for (block, region) in dominance.reachable() {
        function.successors(block).for_each(|target| predecessors[target.index()].push(block));
        let own =
            function.insts(block).iter().filter(|&it| function.safepoint(it) != Safepoint::No);
        safepoints.extend(own.map(|inst| (region.span().start, inst, block)));
    }
    safepoints.sort_unstable();
    // For each block, the first of `safepoints` that can follow its end.
    let first_ahead = |safepoints: &mut dyn Iterator<Item = &(u32, Inst, Block)>| {
        let mut found = vec![None; function.num_blocks()];
        let mut is_entered = vec![false; function.num_blocks()];
        for &(position, inst, block) in safepoints {
            let mut pending = vec![block];
            while let Some(block) = pending.pop() {
                if !core::mem::replace(&mut is_entered[block.index()], true) {
                    for &before in &predecessors[block.index()] {
                        found[before.index()].get_or_insert((position, inst));
                        pending.push(before);
                    }
                }
            }
        }
        found
    };
    let least = first_ahead(&mut safepoints.iter());
    let greatest = first_ahead(&mut safepoints.iter().rev());
    let mut exposed = Vec::new();
    for (block, region) in dominance.reachable() {
        let returns_twice =
            |&it: &Inst| function.attributes(it).contains(Attributes::RETURNS_TWICE);
        for inst in function.insts(block).iter().filter(returns_twice) {
            let above = least[block.index()].filter(|&it| it < (region.span().start, inst));
            let beside = greatest[block.index()].filter(|it| it.0 >= region.span().end);
            exposed.extend(above.or(beside).map(|(_, safepoint)| (block, (inst, safepoint))));
        }
    }
    exposed
}
