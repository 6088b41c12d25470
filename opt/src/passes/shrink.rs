//! Live-range shrinking: within a block, an instruction that ends more ranges than it starts rises
//! as far as its operands and the effects before it allow.
//!
//! Each instruction that stays starts a group, and one that rises joins the end of an earlier
//! group. A group's number so serves as a position that no insertion changes.

use super::Change;
use crate::cfg::Cfg;
use crate::code::{Code, InstId, PerValue};
use crate::inst::Inst;
use regproof_lir::isa::Clobbers;
use regproof_lir::{Role, Value};

/// A value of the current block.
#[derive(Clone, Copy, Default)]
struct Range {
    block: Option<usize>,
    defined: usize,
    last_used: usize,
}

/// The latest group that has each sort of effect.
#[derive(Clone, Copy, Default)]
struct Effects {
    reads: usize,
    writes: usize,
    traps: usize,
    /// An instruction that nothing may cross: it is opaque, or must be first.
    barrier: usize,
}

impl Effects {
    /// The earliest group that `inst` may join.
    fn limit(&self, inst: &Inst<'_>) -> usize {
        let Some(spec) = inst.spec() else { return usize::MAX };
        let limits = [
            (true, self.barrier),
            (spec.reads || spec.writes || spec.may_trap, self.writes),
            (spec.writes || spec.may_trap, self.traps),
            (spec.writes, self.reads),
        ];
        limits.into_iter().filter(|limit| limit.0).map(|limit| limit.1).max().unwrap_or(0)
    }

    fn add(&mut self, inst: &Inst<'_>, group: usize) {
        let Some(spec) = inst.spec().filter(|spec| !spec.pinned) else {
            return self.barrier = group;
        };
        let effects = [
            (spec.reads, &mut self.reads),
            (spec.writes, &mut self.writes),
            (spec.may_trap, &mut self.traps),
        ];
        effects.into_iter().filter(|it| it.0).for_each(|(_, latest)| *latest = group.max(*latest));
    }
}

struct Shrinker<'c, 'a> {
    code: &'c mut Code<'a>,
    /// How many uses of each value are still to come, in this block or elsewhere.
    uses: PerValue<u32>,
    ranges: PerValue<Range>,
}

pub fn run(code: &mut Code<'_>) {
    let (cfg, uses, ranges) = (Cfg::new(code), code.use_counts(), code.per_value(Range::default()));
    let mut shrinker = Shrinker { code, uses, ranges };
    cfg.order.iter().for_each(|&block| shrinker.block(block));
}

impl Shrinker<'_, '_> {
    fn block(&mut self, block: usize) {
        let start = |group| Range { block: Some(block), defined: group, last_used: group };
        self.code[block].phis.iter().for_each(|&phi| self.ranges[phi] = start(0));
        let (mut placed, mut latest, mut effects) = (Vec::new(), 0, Effects::default());
        for id in std::mem::take(&mut self.code[block].insts) {
            let limit = self.limit(block, id).map(|it| it.max(effects.limit(&self.code[id])));
            let group = limit.filter(|&limit| limit < latest).unwrap_or(latest + 1);
            if group <= latest {
                let is_pure = self.code[id].is_pure();
                self.code.note(if is_pure { Change::Raised } else { Change::RaisedEffect });
            }
            let inst = &self.code[id];
            for value in inst.uses() {
                self.ranges[value].last_used = group.max(self.ranges[value].last_used);
            }
            inst.values(Role::is_output).for_each(|value| self.ranges[value] = start(group));
            effects.add(inst, group);
            placed.push((group, id));
            latest = latest.max(group);
        }
        placed.sort_by_key(|&(group, _)| group);
        self.code[block].insts = placed.into_iter().map(|(_, id)| id).collect();
    }

    /// Counts off the uses of an instruction. If it should rise, gives the earliest group in which
    /// it has its operands and is still the last use of those that it ends.
    fn limit(&mut self, block: usize, id: InstId) -> Option<usize> {
        let (code, inst) = (&*self.code, &self.code[id]);
        let class = |value: Value| code.target.machine().type_class(code.ty(value));
        let output = inst.output();
        let (mut limit, mut ended, mut frees_its_class) = (0, 0, output.is_none());
        for value in inst.uses().filter(|&value| self.ranges[value].block == Some(block)) {
            self.uses[value] -= 1;
            limit = limit.max(self.ranges[value].defined);
            if self.uses[value] == 0 && !code.is_rematerialized(value) {
                limit = limit.max(self.ranges[value].last_used);
                frees_its_class |= output.map(class) == Some(class(value));
                ended += 1;
            }
        }
        // A call that rises would have other values to save.
        let may_rise = inst.is_free() && inst.spec()?.clobbers != Clobbers::Volatile;
        (may_rise && frees_its_class && ended > usize::from(output.is_some())).then_some(limit)
    }
}
