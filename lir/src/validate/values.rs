//! Definitions and uses: each value has one definition, which dominates its uses.

use super::{Checked, InvalidFunction, Problem, blocks};
use crate::graph::dominance::Region;
use crate::{Function, Inst, Place, Value};
use alloc::vec::Vec;

/// The `site` of a value whose definition has not been seen.
const UNSEEN: u32 = u32::MAX;
/// The `site` of a phi.
const PHI: u32 = u32::MAX - 1;

#[derive(Clone, Copy)]
struct Definition {
    region: Region,
    /// The index of the defining instruction.
    site: u32,
    source: Value,
}

/// The definitions seen so far.
#[derive(Default)]
pub(super) struct Values(Vec<Definition>);

impl Values {
    pub fn reset(&mut self, count: usize) {
        let unseen = Definition { region: Region::default(), site: UNSEEN, source: Value::new(0) };
        self.0.clear();
        self.0.resize(count, unseen);
    }

    /// Records that `inst`, or else a phi, defines `value` in the block of `region`.
    #[inline]
    pub fn define(&mut self, value: Value, inst: Option<Inst>, region: Region) -> bool {
        let site = inst.map_or(PHI, |inst| inst.index() as u32);
        let vacant = self.0.get_mut(value.index()).filter(|known| known.site == UNSEEN);
        vacant.map(|known| *known = Definition { region, site, source: value }).is_some()
    }

    /// Whether `inst`, or else an edge, may read `value` in the block of `region`.
    /// In unreachable code it may read any value that has a definition.
    #[inline]
    pub fn is_available(&self, value: Value, inst: Option<Inst>, region: Region) -> bool {
        self.0.get(value.index()).is_some_and(|known| {
            if region.is_reachable() {
                known.region.dominates(region) && Some(Inst::new(known.site)) != inst
            } else {
                known.site != UNSEEN
            }
        })
    }

    /// The region of the block that defines `value`, and the instruction unless it is a phi.
    pub fn definition(&self, value: Value) -> (Region, Option<Inst>) {
        let Definition { region, site, .. } = self.0[value.index()];
        (region, (site < PHI).then(|| Inst::new(site)))
    }

    /// Whether `first` is defined before `second` or together with it, on every path.
    pub fn is_defined_by_then(&self, first: Value, second: Value) -> bool {
        let [(above, before), (below, after)] = [first, second].map(|it| self.definition(it));
        if !below.is_reachable() {
            return self.0[first.index()].site != UNSEEN || self.0[second.index()].site == UNSEEN;
        }
        above.dominates(below) && (above.span() != below.span() || before <= after)
    }

    /// The value that the chain of copies to `value` starts from.
    #[inline]
    pub fn source(&self, value: Value) -> Value {
        self.0[value.index()].source
    }

    #[inline]
    pub fn set_source(&mut self, copy: Value, source: Value) {
        self.0[copy.index()].source = source;
    }

    /// Gives sources to `copies`, each with its input. No dominance orders unreachable code, so
    /// they may come in any order, or form a cycle.
    pub fn resolve_copies(&mut self, copies: &[(Value, Value, Place)]) -> Checked {
        copies.iter().for_each(|&(copy, input, _)| self.set_source(copy, input));
        for &(copy, input, place) in copies {
            let chain = core::iter::successors(Some(copy), |&value| Some(self.source(value)));
            let end = chain.take(copies.len() + 2).find(|&value| self.source(value) == value);
            let Some(source) = end.filter(|_| copy != input) else {
                let cause = "comes from a cycle of copies, so it has no source";
                return Err(InvalidFunction::new(Problem::CopyCycle, place, cause).about(copy));
            };
            let mut value = copy;
            while value != source {
                value = core::mem::replace(&mut self.0[value.index()].source, source);
            }
        }
        Ok(())
    }
}

/// The places that define `value`, by a search of the whole function.
fn definitions(function: &impl Function, value: Value) -> impl Iterator<Item = Place> {
    blocks(function).flat_map(move |block| {
        let phis = (0..).zip(function.phis(block)).filter(move |&(_, phi)| phi == value);
        let outputs = function.insts(block).iter().flat_map(move |inst| {
            (0..)
                .zip(function.operands(inst))
                .filter(move |(_, op)| op.role().is_output() && op.value() == Some(value))
                .map(move |(at, _)| Place::Operand(inst, at))
        });
        phis.map(move |(at, _)| Place::Phi(block, at)).chain(outputs)
    })
}

#[cold]
pub(super) fn out_of_range(value: Value, place: Place) -> InvalidFunction {
    let cause = "is beyond the function's count of values";
    InvalidFunction::new(Problem::OutOfRange, place, cause).about(value)
}

/// Why [`Values::define`] refused.
#[cold]
pub(super) fn redefined(function: &impl Function, value: Value, place: Place) -> InvalidFunction {
    match definitions(function, value).find(|&other| other != place) {
        Some(other) if value.index() < function.num_values() => {
            let error = InvalidFunction::new(Problem::Redefined, place, "is defined twice");
            error.about(value).see(other, "the other definition")
        }
        _ => out_of_range(value, place),
    }
}

/// Why [`Values::is_available`] refused.
#[cold]
pub(super) fn unavailable(function: &impl Function, value: Value, place: Place) -> InvalidFunction {
    if value.index() >= function.num_values() {
        return out_of_range(value, place);
    }
    let Some(definition) = definitions(function, value).next() else {
        return InvalidFunction::new(Problem::Undefined, place, "is never defined").about(value);
    };
    let cause = "is used where its definition does not dominate";
    let error = InvalidFunction::new(Problem::NotDominated, place, cause).about(value);
    error.see(definition, "a path from an entry reaches the use before this definition")
}
