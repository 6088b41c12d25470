//! Where the processor's flags may be on their way from one opaque instruction to another.
//!
//! Every executable instruction but `jump` may change the flags, so no pass puts one there.

use crate::code::{Code, InstId};
use regproof_lir::isa::Op;

pub struct Flags {
    /// By block: whether flags from an opaque instruction may arrive at its start.
    arrive: Vec<bool>,
    has_opaque: bool,
}

impl Flags {
    pub fn new(code: &Code<'_>) -> Self {
        let has_opaque = code.insts().any(|id| code[id].op.is_none());
        let mut flags = Self { arrive: code.per_block(false), has_opaque };
        for block in code.blocks() {
            if flags.may_involve(code, code.terminator(block)) {
                code[block].edges.iter().for_each(|edge| flags.arrive[edge.to] = true);
            }
        }
        flags
    }

    /// Whether flags may be live just before the instruction at `position` in `block`.
    pub fn may_be_live(&self, code: &Code<'_>, block: usize, position: usize) -> bool {
        let insts = &code[block].insts;
        let previous = position.checked_sub(1).map(|position| insts[position]);
        previous.map_or(self.arrive[block], |id| self.may_involve(code, id))
            && self.may_involve(code, insts[position])
    }

    /// Whether an instruction may set flags for another, read them, or pass them along an edge.
    fn may_involve(&self, code: &Code<'_>, id: InstId) -> bool {
        self.has_opaque && matches!(code[id].op, None | Some(Op::Jump))
    }
}
