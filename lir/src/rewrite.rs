//! What the passes need to make one [`Body`] from another, and to keep its names and spellings.

use crate::body::BlockData;
use crate::validate::dominance::Dominance;
use crate::{Block, Body, FunctionBuilder, Input, Inst, InstBuilder, Literal, Value};
use alloc::{vec, vec::Vec};

/// The immediate dominator of each of `count` nodes, counting from a root above all `entries`.
/// It is `None` for a node that only the root dominates, or that no entry reaches.
pub fn immediate_dominators<I: Iterator<Item = usize>>(
    count: usize,
    entries: impl Iterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<Option<usize>> {
    let (mut dominance, block) = (Dominance::default(), |node: usize| Block::new(node as u32));
    dominance.compute(count, entries.map(block), |from| successors(from.index()).map(block));
    let mut parents = vec![None; count];
    for (node, _) in dominance.reachable() {
        parents[node.index()] = dominance.parent(node).map(Block::index);
    }
    parents
}

/// A builder that has the name and the values of `body`, and no blocks.
pub fn builder<'m>(machine: &'m crate::Machine, body: &Body) -> FunctionBuilder<'m> {
    let mut builder = FunctionBuilder::new(machine, body.name());
    builder.body.value_types.clone_from(&body.value_types);
    builder.body.value_numbers.clone_from(&body.value_numbers);
    builder.body.value_names.clone_from(&body.value_names);
    builder
}

/// Has the text form call `value` by `number`.
pub fn number_value(builder: &mut FunctionBuilder<'_>, value: Value, number: u32) {
    builder.body.value_numbers[value.index()] = number;
}

/// Declares a block that the text form calls by `number`.
pub fn numbered_block(builder: &mut FunctionBuilder<'_>, number: u32) -> Block {
    builder.body.blocks.push(BlockData { number, ..BlockData::default() });
    Block::new(builder.body.blocks.len() as u32 - 1)
}

/// Declares a block with the number and the name of `block` of `body`.
pub fn block_like(builder: &mut FunctionBuilder<'_>, body: &Body, block: Block) -> Block {
    let new = numbered_block(builder, body.block_number(block));
    builder.body.block_names.extend(body.block_names.get(&block).map(|name| (new, name.clone())));
    new
}

/// A literal, with its position among the inputs and the way it was written.
pub type Spelled<'b> = (usize, Literal, Option<&'b str>);

/// The literals of `inst`, in order.
pub fn literals(body: &Body, inst: Inst) -> impl Iterator<Item = Spelled<'_>> {
    body.spelled_inputs(inst).enumerate().filter_map(|(at, (input, spelling))| match input {
        Input::Literal(literal) => Some((at, literal, spelling)),
        Input::Operand(..) => None,
    })
}

/// Adds a literal as the next input.
pub fn add_literal<'b, 'm>(
    inst: InstBuilder<'b, 'm>,
    (_, literal, spelling): Spelled<'_>,
) -> InstBuilder<'b, 'm> {
    inst.spelled_literal(literal, spelling)
}
