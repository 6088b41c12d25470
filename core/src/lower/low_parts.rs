//! Low parts that need no location of their own.
//!
//! On a little-endian machine that ignores upper bits, any register or slot that holds a value also
//! holds its low bytes. So the uses of such a `part` read its whole, as those of a copy read its
//! source, and both can be live in one register.

use crate::code::{Input, Origin};
use regproof_lir::graph::Cfg;
use regproof_lir::{Block, Function, Inst, InstRange, LabelRange, Policy, Value};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct LowParts(BTreeMap<Value, LowPart>);

struct LowPart {
    /// The value that stands for it, which is no low part itself.
    whole: Value,
    /// Where the client's function defines it.
    block: Block,
    inst: Inst,
}

impl LowParts {
    pub fn find(input: Input<'_>) -> Self {
        let (Input { machine, cfg, code }, mut found) = (input, Self::default());
        let is_low = |policy| policy == Policy::Part(0);
        if !machine.reads_back_any_size()
            || !code.constraints.values().any(|it| is_low(it.policy()))
        {
            return found;
        }
        let sized = used_at_own_size(input);
        for (id, _) in code.constraints.iter().filter(|(_, it)| is_low(it.policy())) {
            let (part, inst) = (code.operands[id].value, &code.insts[code.operands[id].inst]);
            let mut inputs =
                code.constraints[inst.operands].iter().filter(|it| it.role().is_input());
            let Some(whole) = inputs.next().and_then(|it| it.value()) else { continue };
            // A constant may be read at `#vN`, which names one value.
            if code.values[whole].class == code.values[part].class
                && code.values[whole].origin != Origin::Constant
                && !sized.contains(&part)
            {
                let (whole, block) = (found.whole(whole), cfg.blocks[inst.block].client);
                found.0.insert(part, LowPart { whole, block, inst: inst.client });
            }
        }
        found
    }

    pub fn contains(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }

    /// The value that is read for `value`.
    pub fn whole(&self, value: Value) -> Value {
        self.0.get(&value).map_or(value, |part| part.whole)
    }

    /// A label of a low part has the `ranges` of its whole. This cuts those down to where the part
    /// has been defined. `source` gives the start of a value's chain of copies.
    pub fn clip_labels(
        &self,
        function: &impl Function,
        source: &dyn Fn(Value) -> Value,
        ranges: &mut Vec<LabelRange>,
    ) {
        let parts: Vec<_> = function.labels().map(|value| self.0.get(&source(value))).collect();
        if parts.iter().all(Option::is_none) {
            return;
        }
        let (cfg, mut blocks) = (Cfg::new(function), vec![Block::default(); function.num_insts()]);
        for block in (0..function.num_blocks() as u32).map(Block::new) {
            blocks[function.insts(block).indices()].fill(block);
        }
        ranges.retain_mut(|range| {
            let (Some(part), insts) = (parts[range.label as usize], range.insts.indices()) else {
                return true;
            };
            // No range leaves its block.
            if blocks[insts.start] != part.block {
                return cfg.dominates(part.block, blocks[insts.start]);
            }
            let start = insts.start.max(part.inst.index() + 1).min(insts.end);
            range.insts = InstRange::new(start as u32, insts.end as u32);
            start < insts.end
        });
    }
}

/// The values that may be moved to a slot that is just large enough for them: phi inputs, outgoing
/// arguments, and the inputs of an instruction with a tie in memory.
fn used_at_own_size(Input { code, .. }: Input<'_>) -> BTreeSet<Value> {
    let passed = code.blocks.keys().flat_map(|block| code.phi_inputs_from(block));
    let mut values: BTreeSet<Value> = passed.copied().collect();
    for inst in code.insts.values() {
        let operands = &code.constraints[inst.operands];
        let has_tie = operands.iter().any(|it| matches!(it.policy(), Policy::TiedAny(_)));
        let inputs = operands.iter().filter(|it| it.role().is_input());
        let sized = inputs.filter(|it| has_tie || matches!(it.policy(), Policy::Out(_)));
        values.extend(sized.filter_map(|it| it.value()));
    }
    values
}
