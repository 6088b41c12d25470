//! The verdict on one round.

use crate::import::{Imported, Refusal, Script, Step, absorb_added_blocks, import};
use crate::listing::Listing;
use crate::record::{Reg, Round};
use crate::ssa::to_ssa;
use crate::target::Target;
use crate::{Dump, Verdict, explain};
use regproof_checker::Checker;
use regproof_lir::text;

/// The same as [`judge`], for a round as the plugin wrote it.
pub fn judge_recorded(
    target: &Target,
    body: &[u8],
    name: &str,
    checker: &mut Checker,
    dump: Option<&mut Dump>,
) -> Verdict {
    let mut round: Round = match postcard::from_bytes(body) {
        Ok(round) => round,
        Err(error) => return Verdict::Unchecked(format!("its record cannot be read: {error}")),
    };
    match absorb_added_blocks(target, &mut round) {
        Ok(()) => judge(target, &round, name, checker, dump),
        Err(refusal) => {
            // The two sides do not line up, so the listing has only the code before allocation.
            round.after = round.before.clone();
            round.after.blocks.iter_mut().for_each(|block| block.insts.clear());
            explain::refused(&Script::new(target, &round), refusal)
        }
    }
}

/// Adds the round to `dump`, if there is one and the round has a translation.
pub fn judge(
    target: &Target,
    round: &Round,
    name: &str,
    checker: &mut Checker,
    dump: Option<&mut Dump>,
) -> Verdict {
    let script = Script::new(target, round);
    let imported = import(&script, name);
    if let Some(dump) = dump {
        dump.listing += &Listing::new(&script).text;
        if let Ok(Imported { registers, body, allocation, .. }) = &imported {
            let (body, allocation) = to_ssa(&registers.machine, body, allocation);
            dump.lir += &text::print(&registers.machine, &body, Some(&allocation));
        }
    }
    let lir = match imported {
        Ok(lir) => lir,
        Err(refusal) => return explain::refused(&script, refusal),
    };
    if let Err(error) = checker.check(&lir.registers.machine, &lir.body, &lir.allocation) {
        return explain::rejected(&script, &lir, &error);
    }
    outside_its_class(&script)
        .map_or(Verdict::Accepted, |refusal| explain::refused(&script, refusal))
}

/// LIR has no constraints for the operands of a move, which spill code has: `MOVAPSmr` cannot name `$xmm16`.
/// Nor does it tell `$eax` from `$rax`.
fn outside_its_class(script: &Script<'_>) -> Option<Refusal> {
    let Script { target, round, sources, .. } = script;
    script.steps.iter().enumerate().find_map(|(step, kind)| {
        let (Step::Paired(_, inst) | Step::Machine(inst)) = kind else { return None };
        // A register that was in this instruction before allocation is not the allocator's choice.
        let original = inst.original.map(|it| sources[it]);
        let original =
            original.filter(|it| it.opcode == inst.opcode || matches!(kind, Step::Paired(..)));
        let was_fixed = |reg: &Reg| {
            original.is_some_and(|it| it.regs().any(|(_, old)| old.register == reg.register))
        };
        inst.regs().find_map(|(_, reg)| {
            let (register, class) = (
                round.allocatable(reg).and(reg.physical())?,
                &target.tables.classes[script.required_class(inst, reg)? as usize],
            );
            let cause = || {
                format!(
                    "${} is not in the class {}, which {} requires",
                    target.name(register),
                    class.name,
                    target.opcode(inst)
                )
            };
            (!class.members.contains(&register) && !was_fixed(reg))
                .then(|| Refusal::wrong("fits_policy", cause()).at(step))
        })
    })
}
