//! An instruction's operands, and the rules on them that LIR cannot state.

use super::raiser::{Raiser, value};
use super::storage::real;
use crate::error::Error;
use regalloc2::{Allocation, Function, Inst, Operand, OperandConstraint, OperandKind, OperandPos};
use regproof_lir::{self as lir, InstBuilder, Policy, RegKind};
use std::collections::BTreeMap;

/// The positions of the operands that LIR keeps: all but the non-allocatable ones, and but one of
/// the definitions that a vreg may have. That one is a reuse or fixed if any is.
pub(super) fn kept(function: &impl Function, inst: Inst) -> Vec<usize> {
    let operands = function.inst_operands(inst);
    let tracked =
        (0..operands.len()).filter(|&at| operands[at].as_fixed_nonallocatable().is_none());
    if !function.allow_multiple_vreg_defs() {
        return tracked.collect();
    }
    let (mut defs, mut kept): (Vec<_>, Vec<_>) = tracked.partition(|&at| is_def(operands[at]));
    defs.sort_by_key(|&at| {
        let rank = match operands[at].constraint() {
            OperandConstraint::Reuse(_) => 0,
            OperandConstraint::FixedReg(_) => 1,
            _ => 2,
        };
        (operands[at].vreg(), rank)
    });
    defs.dedup_by_key(|at| operands[*at].vreg());
    kept.extend(defs);
    kept.sort_unstable();
    kept
}

fn is_def(operand: Operand) -> bool {
    operand.kind() == OperandKind::Def && operand.as_fixed_nonallocatable().is_none()
}

pub(super) fn is_early_def(operand: Operand) -> bool {
    is_def(operand) && operand.pos() == OperandPos::Early
}

impl<F: Function> Raiser<'_, F> {
    /// Adds the parts of `inst` to `new`, and its locations to the allocation.
    pub(super) fn instruction(
        &mut self,
        inst: Inst,
        new: InstBuilder<'_, '_>,
    ) -> Result<(), Error> {
        let (storage, operands) = (self.storage, self.function.inst_operands(inst));
        let places = self.output.map(|output| output.inst_allocs(inst));
        let kept = kept(self.function, inst);
        let mut new = new.operands(self.operands(inst, &kept, places)?);
        for (at, operand) in operands.iter().enumerate() {
            let Some(preg) = operand.as_fixed_nonallocatable() else { continue };
            if storage.allocatable.contains(preg) {
                return Err(invalid(inst, at, &format!("is non-allocatable, but {preg} is not")));
            }
            if storage.machine.reg_kind(storage.reg(preg)) == RegKind::Reserved {
                new = new.literal(storage.reg(preg));
            }
        }
        let clobbers = real(self.function.inst_clobbers(inst)).map(|preg| storage.reg(preg));
        clobbers.fold(new, InstBuilder::clobber);
        let Some(places) = places else { return Ok(()) };
        let locations = kept.iter().map(|&at| storage.location(places[at], operands[at].class()));
        self.allocation.set_locations(self.numbers.inst(inst), locations);
        if kept.len() < operands.len() {
            self.dropped_operands(inst, &kept, places);
        }
        Ok(())
    }

    fn operands(
        &self,
        inst: Inst,
        kept: &[usize],
        places: Option<&[Allocation]>,
    ) -> Result<Vec<lir::Operand>, Error> {
        let (storage, operands) = (self.storage, self.function.inst_operands(inst));
        let mut early: Vec<_> = operands.iter().filter(|&&op| is_early_def(op)).collect();
        early.sort_unstable_by_key(|op| op.vreg());
        // `Reuse` can name only the first 32 operands.
        let reused = operands.iter().fold(0u32, |reused, op| match op.constraint() {
            OperandConstraint::Reuse(input) => reused | 1 << input,
            _ => reused,
        });
        let convert = |&at: &usize| {
            let (operand, vreg) = (operands[at], operands[at].vreg());
            let is_early = || early.binary_search_by_key(&vreg, |op| op.vreg()).is_ok();
            let make = match (operand.kind(), operand.pos()) {
                (OperandKind::Def, _) if is_early() => lir::Operand::early_output,
                (OperandKind::Def, _) => lir::Operand::output,
                (OperandKind::Use, OperandPos::Early) => lir::Operand::input,
                (OperandKind::Use, OperandPos::Late) => lir::Operand::late_input,
            };
            let is_reused = reused.unbounded_shr(at as u32) & 1 == 1;
            let policy = match operand.constraint() {
                OperandConstraint::Any if !is_reused => Policy::Any,
                OperandConstraint::Any | OperandConstraint::Reg => storage.any_register,
                OperandConstraint::Stack => {
                    let place = places.map(|all| all[at]).filter(|&at| storage.is_on_stack(at));
                    let slot =
                        place.and_then(Allocation::as_reg).filter(|p| p.class() == vreg.class());
                    slot.map_or(Policy::Stack, |preg| Policy::Fixed(storage.reg(preg)))
                }
                OperandConstraint::FixedReg(preg) => Policy::Fixed(storage.reg(preg)),
                OperandConstraint::Limit(limit) => Policy::Subset(storage.limits[&limit]),
                OperandConstraint::Reuse(input) => {
                    let mut uses = kept.iter().filter(|&&other| !is_def(operands[other]));
                    let number = uses.position(|&other| other == input);
                    let refusal = || invalid(inst, at, "reuses what is not the use of a vreg");
                    Policy::Tied(number.ok_or_else(refusal)? as u16)
                }
            };
            Ok(make(value(vreg)).with(policy))
        };
        kept.iter().map(convert).collect()
    }

    /// Judges the operands that the checker does not see.
    fn dropped_operands(&mut self, inst: Inst, kept: &[usize], places: &[Allocation]) {
        let operands = self.function.inst_operands(inst);
        let defs = kept.iter().filter(|&&at| is_def(operands[at]));
        let defs: BTreeMap<_, _> = defs.map(|&at| (operands[at].vreg(), places[at])).collect();
        for at in (0..operands.len()).filter(|at| kept.binary_search(at).is_err()) {
            let (operand, place) = (operands[at], places[at]);
            let (rule, cause) = match defs.get(&operand.vreg()) {
                Some(&other) if other != place => {
                    ("defs_agree", format!("another definition of it is in {other}"))
                }
                _ if self.meets(operand.constraint(), place, places) => continue,
                _ => ("fits_policy", "its constraint does not allow that".into()),
            };
            let name = format!("operand {at} of inst{} ({operand})", inst.index());
            let error = Error::wrong(rule, format!("{name} is in {place}, but {cause}")).at(inst);
            let vreg = is_def(operand).then(|| operand.vreg());
            self.refuse(Error { vreg, allocation: Some(place), ..error });
        }
    }

    fn meets(&self, constraint: OperandConstraint, place: Allocation, all: &[Allocation]) -> bool {
        let register = place.as_reg().filter(|&preg| self.storage.allocatable.contains(preg));
        match constraint {
            OperandConstraint::Any => true,
            OperandConstraint::Reg => register.is_some(),
            OperandConstraint::Stack => self.storage.is_on_stack(place),
            OperandConstraint::FixedReg(preg) => place == Allocation::reg(preg),
            OperandConstraint::Limit(limit) => register.is_some_and(|preg| preg.hw_enc() < limit),
            OperandConstraint::Reuse(input) => all.get(input) == Some(&place),
        }
    }
}

fn invalid(inst: Inst, operand: usize, cause: &str) -> Error {
    Error::invalid(format!("operand {operand} of inst{} {cause}", inst.index())).at(inst)
}
