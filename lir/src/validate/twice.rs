//! The rules on instructions that return twice, in a function that has safepoints.
//!
//! The slot that keeps a pointer for the second return is a root at every later safepoint. So the
//! instruction must dominate those safepoints, or one would list a slot that was never filled.
//!
//! And a loop that defines the pointer fills its slot on each trip. With two of these instructions in it, each
//! would have to keep the other's slots as well as its own, and so on without end.

use super::reads::Reads;
use super::{Checked, InvalidFunction, Problem};
use crate::graph::postorder;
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
    let mut predecessors = vec![Vec::new(); function.num_blocks()];
    for (block, _) in dominance.reachable() {
        function.successors(block).for_each(|target| predecessors[target.index()].push(block));
    }
    let ahead = Ahead::new(reads, &predecessors);
    one_in_each_cycle(machine, reads, &predecessors, &ahead)?;
    let exposed = exposed(reads, &ahead);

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

fn returning_twice(function: &impl Function, block: Block) -> impl Iterator<Item = Inst> {
    let insts = function.insts(block).iter();
    insts.filter(|&inst| function.attributes(inst).contains(Attributes::RETURNS_TWICE))
}

/// For each block, the least and the greatest point of a safepoint that can follow its end.
struct Ahead {
    least: Vec<Option<(u32, Inst)>>,
    greatest: Vec<Option<(u32, Inst)>>,
}

impl Ahead {
    fn new<F: Function>(reads: Reads<'_, F>, predecessors: &[Vec<Block>]) -> Self {
        let (function, mut safepoints) = (reads.function, Vec::new());
        for (block, region) in reads.dominance.reachable() {
            let own =
                function.insts(block).iter().filter(|&it| function.safepoint(it) != Safepoint::No);
            safepoints.extend(own.map(|inst| (region.span().start, inst, block)));
        }
        safepoints.sort_unstable();
        let first_ahead = |safepoints: &mut dyn Iterator<Item = &(u32, Inst, Block)>| {
            let mut found = vec![None; predecessors.len()];
            let mut is_entered = vec![false; predecessors.len()];
            for &(position, inst, block) in safepoints {
                search_back(predecessors, block, &mut is_entered, |before| {
                    found[before.index()].get_or_insert((position, inst));
                });
            }
            found
        };
        let least = first_ahead(&mut safepoints.iter());
        Self { least, greatest: first_ahead(&mut safepoints.iter().rev()) }
    }
}

/// Goes back from `start` through the blocks that no search has entered, and visits the source of
/// each edge into one.
fn search_back(
    predecessors: &[Vec<Block>],
    start: Block,
    is_entered: &mut [bool],
    mut visit: impl FnMut(Block),
) {
    let mut pending = vec![start];
    while let Some(block) = pending.pop() {
        if !core::mem::replace(&mut is_entered[block.index()], true) {
            predecessors[block.index()].iter().copied().for_each(&mut visit);
            pending.extend(&predecessors[block.index()]);
        }
    }
}

fn defines_pointer(machine: &Machine, function: &impl Function, block: Block) -> bool {
    let operands = function.insts(block).iter().flat_map(|inst| function.operands(inst));
    let outputs = operands.filter(|it| it.role().is_output()).filter_map(|it| it.value());
    function.phis(block).chain(outputs).any(|it| machine.trace(function.value_type(it)).is_some())
}

/// The cycles are the strongly connected components, which Kosaraju's algorithm finds.
fn one_in_each_cycle<F: Function>(
    machine: &Machine,
    Reads { function, dominance, .. }: Reads<'_, F>,
    predecessors: &[Vec<Block>],
    ahead: &Ahead,
) -> Checked {
    let block = |index: usize| Block::new(index as u32);
    let roots = dominance.reachable().map(|it| it.0.index());
    let order =
        postorder(predecessors.len(), roots, |it| function.successors(block(it)).map(Block::index));
    let (mut is_entered, mut is_done) =
        (vec![false; predecessors.len()], vec![false; predecessors.len()]);
    for head in order.into_iter().rev() {
        let mut cycle = Vec::new();
        search_back(predecessors, block(head), &mut is_entered, |member| {
            if !core::mem::replace(&mut is_done[member.index()], true) {
                cycle.push(member);
            }
        });
        is_done[head] = true;
        let mut insts = cycle.iter().flat_map(|&member| returning_twice(function, member));
        if let (Some(first), Some(second), Some(_)) =
            (insts.next(), insts.next(), ahead.least[head])
            && cycle.iter().any(|&member| defines_pointer(machine, function, member))
        {
            let cause = "a loop that defines a traced value and leads to a safepoint can have only \
                         one instruction that returns twice";
            let error = InvalidFunction::new(Problem::ReturnsTwice, Place::Inst(second), cause);
            return Err(error.see(Place::Inst(first), "the other one"));
        }
    }
    Ok(())
}

/// The exposures, in the order of the instructions within each block.
fn exposed<F: Function>(reads: Reads<'_, F>, ahead: &Ahead) -> Vec<(Block, Exposure)> {
    let mut exposed = Vec::new();
    for (block, region) in reads.dominance.reachable() {
        for inst in returning_twice(reads.function, block) {
            let above = ahead.least[block.index()].filter(|&it| it < (region.span().start, inst));
            let beside = ahead.greatest[block.index()].filter(|it| it.0 >= region.span().end);
            exposed.extend(above.or(beside).map(|(_, safepoint)| (block, (inst, safepoint))));
        }
    }
    exposed
}
