//! How messages refer to the parts of a function.

use crate::{Block, Inst, Location, Machine, Value};
use alloc::{format, string::String};

/// A compiler's own names for its values, blocks and instructions.
///
/// Each defaults to the index, as in `v3`, `b1` and `i7`; `()` has those defaults. An error about
/// a malformed function may ask for an index that is out of range.
pub trait Names {
    /// The name of `value`.
    fn value_name(&self, value: Value) -> String {
        format!("{value:?}")
    }

    /// The name of `block`.
    fn block_name(&self, block: Block) -> String {
        format!("{block:?}")
    }

    /// The name of `inst`.
    fn inst_name(&self, inst: Inst) -> String {
        format!("{inst:?}")
    }

    /// The name of the operand at this position among all those of `inst`.
    fn operand_name(&self, inst: Inst, operand: u32) -> String {
        format!("operand {operand} of {}", self.inst_name(inst))
    }

    /// The name of the move at this position among all those before `inst`.
    fn move_name(&self, inst: Inst, step: u32) -> String {
        format!("move {step} before {}", self.inst_name(inst))
    }

    /// The name of the label range at this position in the allocation.
    fn label_range_name(&self, range: u32) -> String {
        format!("label range {range}")
    }

    /// `location` as the text form writes it.
    fn location_name(&self, machine: &Machine, location: Location) -> String {
        match location {
            Location::None => "nowhere".into(),
            Location::Reg(reg) if reg.index() < machine.regs().len() => {
                machine.reg_name(reg).into()
            }
            Location::Reg(reg) => format!("{reg:?}"),
            Location::Slot(offset) => format!("[{offset}]"),
            Location::Arg(offset) => format!("arg[{offset}]"),
            Location::Out(offset) => format!("out[{offset}]"),
            Location::Constant(value) => format!("#{}", self.value_name(value)),
            Location::Remade(number) => format!("remake {number}"),
        }
    }
}

impl Names for () {}

/// A part of a function or of its allocation that a message can point at. Positions count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Place {
    /// The function as a whole.
    Function,
    /// A debug label, by its position among the labels.
    Label(u32),
    /// A label range, by its position in the allocation.
    LabelRange(u32),
    /// The head of a block.
    Block(Block),
    /// A phi, by its position in its block.
    Phi(Block, u32),
    /// What a block passes to a phi.
    PhiInput {
        /// The predecessor.
        from: Block,
        /// The edge's position among the successors of `from`.
        edge: u32,
        /// The phi's position in its block.
        phi: u32,
    },
    /// An edge, by its source and its position among the successors.
    Edge(Block, u32),
    /// An instruction.
    Inst(Inst),
    /// An operand, by its position among all those of its instruction.
    Operand(Inst, u32),
    /// The clobbers of an instruction.
    Clobbers(Inst),
    /// The safepoint of an instruction, with its entries and live registers.
    Safepoint(Inst),
    /// A safepoint entry, by its position.
    Root(Inst, u32),
    /// A move, by its position among all those before an instruction.
    Move(Inst, u32),
    /// What says that this value is derived from a base.
    Base(Value),
    /// The register hint of this value.
    Hint(Value),
}

impl Place {
    /// The place in words, such as `operand 1 of i7`.
    pub fn describe(self, names: &(impl Names + ?Sized)) -> String {
        let (block, inst) = (|b| names.block_name(b), |i| names.inst_name(i));
        match self {
            Self::Function => "the function".into(),
            Self::Label(n) => format!("label {n}"),
            Self::LabelRange(n) => names.label_range_name(n),
            Self::Block(b) => block(b),
            Self::Phi(b, n) => format!("phi {n} of {}", block(b)),
            Self::PhiInput { from, edge, phi } => {
                format!("the input to phi {phi} along edge {edge} of {}", block(from))
            }
            Self::Edge(b, n) => format!("edge {n} of {}", block(b)),
            Self::Inst(i) => inst(i),
            Self::Operand(i, n) => names.operand_name(i, n),
            Self::Clobbers(i) => format!("the clobbers of {}", inst(i)),
            Self::Safepoint(i) => format!("the safepoint of {}", inst(i)),
            Self::Root(i, n) => format!("safepoint entry {n} of {}", inst(i)),
            Self::Move(i, n) => names.move_name(i, n),
            Self::Base(v) => format!("the base of {}", names.value_name(v)),
            Self::Hint(v) => format!("the hint for {}", names.value_name(v)),
        }
    }
}
