//! The rules that need no data flow. They hold in unreachable blocks too.

mod function;
mod instruction;
mod machine;
mod moves;
mod operands;
mod roots;
mod writes;

use super::cells::Cells;
use super::fault::{Part, Verdict, item, require};
use super::input::{Input, Operand, Policy, Span, WRITES};
use super::mask::Mask;
use crate::ErrorKind;
use crate::array::Array;
pub use instruction::alignment;
pub use operands::is_dropped;
use writes::Writes;

/// What the function says of a value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Definition {
    /// The latest instruction that defines it, or the number of those plus a block with such a phi, or
    /// `NONE`.
    pub definer: u32,
    /// How many bytes it has, or 0 if its type is not usable.
    pub size: u16,
    pub is_reassigned: bool,
    pub is_constant: bool,
    pub is_remade: bool,
}

/// What the rules have seen of an instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub block: u32,
    /// The roles of its operands.
    pub roles: u8,
    pub has_several_writes: bool,
    /// Whether an output is a renaming, and whether an input is in the outgoing area.
    pub renames: bool,
    pub passes_outgoing: bool,
}

/// The summary of an instruction of `block`, before any operand.
#[inline(always)]
fn blank(block: u32) -> Summary {
    Summary { block, roles: 0, has_several_writes: false, renames: false, passes_outgoing: false }
}

impl Summary {
    #[inline(always)]
    fn including(self, operand: Operand) -> Summary {
        let writes_again = operand.is(WRITES) & (self.roles & WRITES != 0);
        Summary {
            block: self.block,
            roles: self.roles | operand.role,
            has_several_writes: self.has_several_writes | writes_again,
            renames: self.renames | operand.is_renaming(),
            passes_outgoing: self.passes_outgoing | (operand.policy == Policy::Out),
        }
    }
}

/// What the rules find out, for the model to use.
#[derive(Debug, Default)]
pub struct Definitions {
    pub values: Array<Definition>,
    pub insts: Array<Summary>,
    /// For each block, whether its first instruction has a `given` output.
    pub starts_with_given: Array<bool>,
    /// For each of the input's masks, the units that are destroyed with its registers.
    pub destroyed: Array<Mask>,
    /// The instructions that return twice, and the constants.
    pub twice: Array<u32>,
    pub constants: Array<u32>,
    pub incoming_size: u32,
    pub outgoing_size: u32,
    /// Whether an instruction keeps the outgoing area, and whether one is a safepoint.
    pub keeps_outgoing: bool,
    pub has_safepoints: bool,
    /// The operands of the remakes, with the remakes' places, and for each remake its own.
    pub remade: Array<Operand>,
    pub remakes: Array<Span>,
    /// For each value, the one that its chain of copies starts from.
    sources: Array<u32>,
    /// The outputs of `same` copies, by their operands.
    copies: Array<u32>,
    /// For each value, the latest instruction that has an output tied to it, if one has a `recovered` entry.
    marks: Array<u32>,
}

impl Definitions {
    /// The value that a label on `value` reads. A source that is assigned again no longer stands for
    /// its earlier copies.
    pub fn labelled(&self, value: u32) -> u32 {
        let source = self.sources[value];
        if self.values[source].is_reassigned { value } else { source }
    }
}

/// The memory of the rules for locations.
#[derive(Debug, Default)]
pub struct Legality {
    writes: Writes,
    /// The current instruction's temps, by their operands, and whether each is a root.
    temps: Array<u32>,
    listed: Array<bool>,
    /// For each value, the latest safepoint that reads it.
    readers: Array<u32>,
}

impl Legality {
    pub fn legal(&mut self, input: &Input, known: &mut Definitions, cells: &Cells) -> Verdict {
        self.writes.reset(input, cells);
        self.readers.truncate(0);
        known.remade.truncate(0);
        known.remakes.reset(input.remakes.len(), Span { start: 0, end: 0 });
        self.prologue(input)?;
        for number in 0..input.insts.len() {
            let moves = input.insts[number].moves;
            if moves.len() != 0 {
                self.moves(input, known, cells, moves)?;
            }
            self.instruction(input, known, cells, number)?;
            self.safepoint(input, known, number)?;
        }
        for number in 0..input.blocks.len() {
            let block = input.blocks[number];
            if block.is_entry || known.starts_with_given[number] {
                self.in_place(input, known, cells, block)?;
            }
        }
        for number in 0..input.edges.len() {
            let edge = input.edges[number];
            let site = item(Part::Edge, number);
            if edge.moves.len() != 0 {
                require(edge.can_split, ErrorKind::EdgeUnsplittable, site)?;
                self.moves(input, known, cells, edge.moves)?;
            }
        }
        for range in 0..input.ranges.len() {
            roots::label_fits(input, known, range)?;
        }
        Ok(())
    }
}
