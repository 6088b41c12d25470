//! The checker's verdicts on changed allocations.

use crate::state::{Tested, Tester, called_correct, require, showing};
use crate::verdicts::Verdict;
use regproof_checker::{CheckError, ErrorKind};
use regproof_fuzz::dice::Dice;
use regproof_fuzz::{Case, Fault, Mutant};
use regproof_fuzz::{Judge, Original};
use regproof_lir::{Allocation, Function, Machine, text};

/// How many mutants are made of each allocation.
const RISKY_MUTANTS: usize = 12;
const HARMLESS_MUTANTS: usize = 4;
/// Execution needs memory for the whole frame, so a larger one is only checked.
const LARGEST_FRAME: u32 = 1 << 22;

impl Tester {
    pub(super) fn is_sound(&mut self, case: &Case, seed: u64) -> Tested {
        let dice = &mut Dice::from_seed(seed);
        let mut base = (case.clone(), self.correct(case, dice)?);
        // Our allocators never group moves, for one, so some mutants start from a stranger style.
        if let Some(varied) =
            dice.one_in(2).then(|| Mutant::harmless(case, &base.1, dice.seed())).flatten()
        {
            base = (varied.case, varied.allocation);
        }
        let original = Original::new(&base.0, &base.1);
        for _ in 0..RISKY_MUTANTS {
            let Some(Mutant { case, allocation, changes, .. }) = original.risky(dice.seed()) else {
                continue;
            };
            let verdict = self.agrees_if_accepted(&case.machine, &case.body, &allocation);
            let explain = |fault: Fault| fault.prefixed(&format!("after {changes:?},"));
            let verdict = match verdict.map_err(explain).map_err(showing(&case, &allocation))? {
                None => Verdict::Confirmed,
                Some(error) if error.kind().is_data_flow() => Verdict::WrongDataFlow,
                Some(_) => Verdict::Illegal,
            };
            self.mutants.add_risky(&changes, verdict);
        }
        Ok(())
    }

    /// Returns the checker's objection, if it has one. The function must be valid.
    pub(super) fn agrees_if_accepted(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
    ) -> Result<Option<CheckError>, Fault> {
        if let Err(error) = self.checker.check(machine, function, allocation) {
            require(
                !error.is_malformed_function(),
                "the checker calls a valid function malformed",
            )?;
            require(
                !matches!(error.kind(), ErrorKind::Uncertified),
                "the checker's search and its kernel disagree",
            )?;
            return Ok(Some(error));
        }
        if allocation.frame_size() <= LARGEST_FRAME {
            let verdict =
                self.judge.execute(machine, (function, &()), allocation, &Judge::execution());
            verdict.map_err(|fault| fault.prefixed("the checker accepts it, but"))?;
        }
        Ok(None)
    }

    pub(super) fn is_complete(&mut self, case: &Case, seed: u64) -> Tested {
        let dice = &mut Dice::from_seed(seed);
        let original = Original::new(case, &self.correct(case, dice)?);
        for _ in 0..HARMLESS_MUTANTS {
            let Some(Mutant { case, allocation, changes, .. }) = original.harmless(dice.seed())
            else {
                continue;
            };
            let Case { machine, body, .. } = &case;
            let verdict = self.judge.check(machine, body, &allocation).and_then(|()| {
                self.judge.execute(machine, (body, body), &allocation, &Judge::execution())
            });
            verdict.map_err(|fault| {
                let text = text::print(machine, body, Some(&allocation));
                fault.prefixed(&format!("after {changes:?},")).with_answer(called_correct(&text))
            })?;
            self.mutants.add_harmless(&changes);
        }
        Ok(())
    }
}
