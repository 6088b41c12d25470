//! Building one [`Body`] from another, as a pass does, so that values and blocks keep their names.

use super::FunctionBuilder;
use crate::body::BlockData;
use crate::{Block, Body, Machine, Value};

impl<'m> FunctionBuilder<'m> {
    /// Starts a function that has the name and the values of `body`, with their bases and hints,
    /// and no blocks.
    pub fn rewriting(machine: &'m Machine, body: &Body) -> Self {
        let mut builder = Self::new(machine, body.name());
        builder.body.value_types.clone_from(&body.value_types);
        builder.body.value_numbers.clone_from(&body.value_numbers);
        builder.body.value_names.clone_from(&body.value_names);
        builder.body.bases.clone_from(&body.bases);
        builder.body.hints.clone_from(&body.hints);
        builder
    }

    /// Has the text form write `value` as `vN` with this `number`, which no other value may have.
    pub fn set_value_number(&mut self, value: Value, number: u32) {
        self.body.value_numbers[value.index()] = number;
    }

    /// Declares a block that the text form writes as `bN` with this `number`, which no other block
    /// may have.
    pub fn numbered_block(&mut self, number: u32) -> Block {
        self.body.blocks.push(BlockData { number, ..BlockData::default() });
        Block::new(self.body.blocks.len() as u32 - 1)
    }

    /// Declares a block with the number and the name of `block` of `body`.
    pub fn block_like(&mut self, body: &Body, block: Block) -> Block {
        let new = self.numbered_block(body.block_number(block));
        self.body.block_names.extend(body.block_names.get(&block).map(|name| (new, name.clone())));
        new
    }
}
