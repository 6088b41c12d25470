//! Copy propagation: the one place that sets `ValueInfo::source`.

use super::tables::{Code, Origin};
use crate::cfg::Cfg;
use regproof_lir::{Function, Policy, Value};

impl Code {
    /// Notes a reachable copy. Linear order puts each definition before its uses, so `source` has
    /// been propagated already and there is no chain to follow.
    #[inline]
    pub(super) fn add_copy(&mut self, copy: Value, source: Value) {
        let info = &mut self.values[copy];
        (info.origin, info.source) = (Origin::Copy, source);
    }

    /// Finds the sources of the copies in unreachable blocks, whose constraints must be met too.
    /// Dominance means nothing there, so these copies come in any order and may even form a cycle.
    pub(super) fn add_unreachable_copies(&mut self, function: &impl Function, cfg: &Cfg) {
        let (mut inputs, mut copies) = (Vec::new(), Vec::new());
        for inst in cfg.unreachable_blocks().flat_map(|block| function.insts(block).iter()) {
            inputs.clear();
            inputs.extend(function.operands(inst).filter(|operand| operand.role().is_input()));
            for operand in function.operands(inst) {
                if let (Policy::Same(input), Some(copy)) = (operand.policy(), operand.value()) {
                    self.values[copy].source = inputs[usize::from(input)].value().unwrap_or(copy);
                    copies.push(copy);
                }
            }
        }
        for copy in copies {
            self.values[copy].source = self.follow_copies(copy);
        }
    }

    /// The end of the chain from `value`. Halving the path keeps long chains cheap, and shrinks a
    /// cycle until one of its values is its own source.
    fn follow_copies(&mut self, mut value: Value) -> Value {
        while self.values[value].source != value {
            let skipped = self.values[self.values[value].source].source;
            self.values[value].source = skipped;
            value = skipped;
        }
        value
    }
}
