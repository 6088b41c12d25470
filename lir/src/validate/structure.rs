//! The rules on sizes, blocks and edges. Once they hold, the blocks can be walked safely.

use super::{Checked, InvalidFunction, Problem, blocks};
use crate::limits::{MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use crate::{Block, Function, Machine, Place, Value};
use alloc::{format, vec::Vec};

pub(super) fn is_entry(function: &impl Function, block: Block) -> bool {
    block.index() == 0 || function.is_osr(block)
}

pub(super) fn at_most(count: usize, most: usize, what: &str) -> Checked {
    if count <= most {
        return Ok(());
    }
    let cause = format!("a function has at most {most} {what}");
    Err(InvalidFunction::new(Problem::TooLarge, Place::Function, cause))
}

pub(crate) fn check(machine: &Machine, function: &impl Function) -> Checked {
    at_most(function.num_insts(), MAX_INSTS, "instructions")?;
    at_most(function.num_blocks(), MAX_INSTS, "blocks")?;
    at_most(function.num_values(), MAX_VALUES, "values")?;
    if function.num_blocks() == 0 {
        let cause = "a function needs at least one block";
        return Err(InvalidFunction::new(Problem::BlockStructure, Place::Function, cause));
    }
    if check_partition(function, blocks(function)).is_err() {
        let mut by_start: Vec<Block> = blocks(function).collect();
        by_start.sort_by_key(|&block| function.insts(block).indices().start);
        check_partition(function, by_start.into_iter())?;
    }
    let mut edges = 0;
    for block in blocks(function) {
        edges += check_block(function, block)?;
        at_most(edges, MAX_OPERANDS, "edges")?;
    }
    let mut values = (0..function.num_values() as u32).map(Value::new);
    match values.find(|&value| function.value_type(value).index() >= machine.types().len()) {
        None => Ok(()),
        Some(value) => {
            let cause = "has a type that the machine lacks";
            Err(InvalidFunction::new(Problem::OutOfRange, Place::Function, cause).about(value))
        }
    }
}

/// Checks that the blocks, in this order, have all the instructions in theirs.
fn check_partition(function: &impl Function, order: impl Iterator<Item = Block>) -> Checked {
    let refuse = |place, cause| Err(InvalidFunction::new(Problem::BlockStructure, place, cause));
    let mut next = 0;
    for block in order {
        let (insts, place) = (function.insts(block).indices(), Place::Block(block));
        if insts.is_empty() {
            return refuse(place, "the block has no instruction to end it".into());
        } else if insts.end > function.num_insts() {
            return refuse(place, format!("the function has no instruction {}", insts.end - 1));
        } else if insts.start < next {
            return refuse(place, format!("instruction {} is in another block too", insts.start));
        } else if insts.start > next {
            break;
        }
        next = insts.end;
    }
    if next < function.num_insts() {
        return refuse(Place::Function, format!("instruction {next} is in no block"));
    }
    Ok(())
}

/// Returns how many successors the block has.
fn check_block(function: &impl Function, block: Block) -> Checked<usize> {
    if function.frequency(block).is_some_and(|runs| !(0.0..f32::INFINITY).contains(&runs)) {
        let cause = "a frequency must be finite and not negative";
        return Err(InvalidFunction::new(Problem::Frequency, Place::Block(block), cause));
    }
    if is_entry(function, block) && function.phis(block).next().is_some() {
        let cause = "an entry block has no phis";
        return Err(InvalidFunction::new(Problem::Entry, Place::Phi(block, 0), cause));
    }
    let mut edges = 0;
    for target in function.successors(block).take(MAX_OPERANDS + 1) {
        let place = Place::Edge(block, edges);
        if target.index() >= function.num_blocks() {
            let cause = format!("the function has no block {}", target.index());
            return Err(InvalidFunction::new(Problem::OutOfRange, place, cause));
        }
        if is_entry(function, target) {
            let cause = "an entry block has no predecessors: give the loop a header of its own";
            let error = InvalidFunction::new(Problem::Entry, place, cause);
            return Err(error.see(Place::Block(target), "this is an entry"));
        }
        edges += 1;
    }
    Ok(edges as usize)
}
