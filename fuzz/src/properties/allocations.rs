//! The properties of our allocators' results, and of the checker on changed ones.

use super::flat::Flat;
use super::{Tested, Tester, require};
use crate::dice::Dice;
use crate::draft::Draft;
use crate::fault::catch;
use crate::judge::execution;
use crate::mutate::Original;
use crate::{Case, Fault, FaultKind, Mutant, Program};
use regproof_core::{Algorithm, Allocated, Error, Options, allocate, cost};
use regproof_exec::Executor;
use regproof_exec::program::Stop;
use regproof_lir::{Allocation, Function, Inst, Location, Machine, text};

/// How many mutants are made of each allocation.
const RISKY_MUTANTS: usize = 12;
const HARMLESS_MUTANTS: usize = 4;
/// Execution needs memory for the whole frame, so a larger one is only checked.
const LARGEST_FRAME: u32 = 1 << 22;

impl Tester {
    /// Leaves the check to the caller, so that each oracle is tested by itself.
    fn allocate(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        algorithm: Algorithm,
    ) -> Result<Allocated, Fault> {
        let options = options(function, algorithm);
        self.allocator.allocate(machine, function, &options).cloned().map_err(Fault::refusal)
    }

    /// Allocates and checks a function that has no text form.
    pub(super) fn allocates_flat(&mut self, machine: &Machine, flat: &Flat) -> Tested {
        with_each_algorithm(|algorithm| {
            match self.allocator.allocate(machine, flat, &Options::new().algorithm(algorithm)) {
                Err(Error::Rejected(error)) => {
                    let signature = format!("checker: {}", error.kind().rule());
                    Err(Fault::new(FaultKind::Wrong, signature, format!("{error}, in {flat:?}")))
                }
                result => result.map(drop).map_err(Fault::refusal),
            }
        })
    }

    pub(super) fn allocates(&mut self, case: &Case, seed: u64) -> Tested {
        let (Case { machine, body }, mut dice) = (case, Dice::from_seed(seed));
        with_each_algorithm(|algorithm| {
            let result = self.allocate(machine, body, algorithm)?;
            let checked = self.judge.check(machine, body, &result.allocation);
            checked.map_err(showing(case, &result.allocation))?;
            require(
                cost::measure(machine, body, &result.allocation).overhead.is_finite(),
                "the cost is not finite",
            )?;
            if dice.one_in(4) {
                let again = allocate(machine, body, &options(body, algorithm));
                require(
                    again.is_ok_and(|again| again == result),
                    "a new allocator gives another result",
                )?;
            }
            self.labels_change_nothing(case, algorithm, &result.allocation)?;
            self.safepoints_can_be_filled(case, result.allocation)
        })?;
        if dice.one_in(2) {
            self.allocates_flat(machine, &Flat::scrambled(body, &mut dice))
        } else {
            Ok(())
        }
    }

    fn labels_change_nothing(
        &mut self,
        case: &Case,
        algorithm: Algorithm,
        allocation: &Allocation,
    ) -> Tested {
        if case.body.labels().next().is_none() {
            return Ok(());
        }
        let without = self.allocate(
            &case.machine,
            &Flat { labels: Vec::new(), ..Flat::new(&case.body) },
            algorithm,
        )?;
        let plain = |allocation| {
            let mut draft = Draft::read(&case.body, Some(allocation));
            draft.insts_mut().for_each(|inst| inst.labels.clear());
            draft
        };
        require(plain(allocation) == plain(&without.allocation), "labels change the allocation")
    }

    fn safepoints_can_be_filled(&mut self, case: &Case, mut allocation: Allocation) -> Tested {
        let mut insts = (0..case.body.num_insts() as u32).map(Inst::new);
        if insts.all(|inst| {
            allocation.roots(inst).is_empty() && allocation.live_registers(inst).is_empty()
        }) {
            return Ok(());
        }
        let filled = regproof_checker::fill_safepoints(&case.machine, &case.body, &mut allocation);
        require(filled.is_ok(), "the safepoints of a correct allocation cannot be filled")?;
        self.judge.check(&case.machine, &case.body, &allocation).map_err(showing(case, &allocation))
    }

    pub(super) fn executes(&mut self, case: &Case, seed: u64) -> Tested {
        let Case { machine, body } = case;
        with_each_algorithm(|algorithm| {
            let Allocated { allocation, saved, frame_align, .. } =
                self.allocate(machine, body, algorithm)?;
            let options = execution().seed(seed).saved(saved);
            let options = if seed.is_multiple_of(8) {
                options.executor(Executor::Interpreted)
            } else {
                options
            };
            self.judge
                .execute(machine, body, &allocation, &options)
                .map_err(showing(case, &allocation))?;
            require(
                widest_slot(case, &allocation) <= frame_align.max(1),
                "the frame's alignment is too small",
            )
        })
    }

    pub(super) fn runs(&mut self, program: &Program) -> Tested {
        with_each_algorithm(|algorithm| {
            let allocate = |body| Ok(self.allocate(&program.machine, body, algorithm)?.allocation);
            let allocations =
                program.functions.iter().map(allocate).collect::<Result<Vec<_>, Fault>>()?;
            let comparison = program.run(&allocations)?;
            self.count(match comparison.reference.result {
                Ok(_) => "programs that return",
                Err(Stop::Trap(_)) => "programs that trap",
                Err(_) => "programs that reach a limit",
            });
            let some = |has: fn(&regproof_exec::program::Counts) -> bool| {
                comparison.runs.iter().any(|run| has(&run.counts))
            };
            some(|counts| counts.bailouts > 0).then(|| self.count("programs that bail out"));
            some(|counts| counts.moved > 0).then(|| self.count("programs whose objects move"));
            some(|counts| counts.osr_entries > 0)
                .then(|| self.count("programs that take an OSR entry"));
            Ok(())
        })
    }

    /// An allocation to mutate. A wrong one is a fault of the allocator, and is reported as such.
    pub(super) fn correct(
        &mut self,
        case: &Case,
        dice: &mut Dice<'_>,
    ) -> Result<Allocation, Fault> {
        let (Case { machine, body }, algorithm) = (case, dice.of(Algorithm::ALL));
        let checked = catch(|| {
            let allocation = self.allocate(machine, body, algorithm)?.allocation;
            self.judge.check(machine, body, &allocation).map_err(showing(case, &allocation))?;
            Ok(allocation)
        });
        checked.map_err(|fault| fault.by(algorithm))
    }

    pub(super) fn is_sound(&mut self, case: &Case, seed: u64) -> Tested {
        let dice = &mut Dice::from_seed(seed);
        let mut base = (case.clone(), self.correct(case, dice)?);
        // Our allocators never group moves, for one, so some mutants start from a stranger style.
        if let Some(varied) =
            dice.one_in(3).then(|| Mutant::harmless(case, &base.1, dice.seed())).flatten()
        {
            base = (varied.case, varied.allocation);
        }
        let original = Original::new(&base.0, &base.1);
        for _ in 0..RISKY_MUTANTS {
            let Some(Mutant { case, allocation, .. }) = original.risky(dice.seed()) else {
                continue;
            };
            let verdict = self.agrees_if_accepted(&case.machine, &case.body, &allocation);
            let outcome = match verdict.map_err(showing(&case, &allocation))? {
                None => "mutants accepted, and confirmed by execution",
                Some(error) if error.kind().is_data_flow() => {
                    "mutants rejected for their data flow"
                }
                Some(_) => "mutants rejected by a static rule",
            };
            self.count(outcome);
        }
        Ok(())
    }

    /// Returns the checker's objection, if it has one. The function must be valid.
    pub(super) fn agrees_if_accepted(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
    ) -> Result<Option<regproof_checker::CheckError>, Fault> {
        if let Err(error) = self.judge.checker.check(machine, function, allocation) {
            require(
                !error.is_malformed_function(),
                "the checker calls a valid function malformed",
            )?;
            return Ok(Some(error));
        }
        if allocation.frame_size() <= LARGEST_FRAME {
            self.judge.execute_unnamed(machine, function, allocation).map_err(|fault| Fault {
                diagnosis: format!("the checker accepts it, but {fault}"),
                ..fault
            })?;
        }
        Ok(None)
    }

    pub(super) fn is_complete(&mut self, case: &Case, seed: u64) -> Tested {
        let dice = &mut Dice::from_seed(seed);
        let original = Original::new(case, &self.correct(case, dice)?);
        for _ in 0..HARMLESS_MUTANTS {
            let Some(Mutant { case, allocation, changes }) = original.harmless(dice.seed()) else {
                continue;
            };
            self.judge.check(&case.machine, &case.body, &allocation).map_err(|fault| {
                let text = text::print(&case.machine, &case.body, Some(&allocation));
                let diagnosis = format!("after {changes:?}, {fault}");
                Fault { diagnosis, ..fault }.with_answer(text.replacen(
                    "function ",
                    "function ok_",
                    1,
                ))
            })?;
            self.count("harmless mutants accepted");
        }
        Ok(())
    }
}

/// Three functions in four have their moves pruned, whatever the algorithm's default.
fn options(function: &impl Function, algorithm: Algorithm) -> Options<'static> {
    let prunes = !function.num_values().is_multiple_of(4);
    Options::new().algorithm(algorithm).check(false).prune(prunes)
}

/// A fault, a panic included, names the algorithm that had it.
fn with_each_algorithm(mut test: impl FnMut(Algorithm) -> Tested) -> Tested {
    Algorithm::ALL.iter().try_for_each(|&it| catch(|| test(it)).map_err(|fault| fault.by(it)))
}

pub(super) fn showing(case: &Case, allocation: &Allocation) -> impl FnOnce(Fault) -> Fault {
    move |fault| fault.with_answer(text::print(&case.machine, &case.body, Some(allocation)))
}

/// The size of the largest operand that reachable code has in a spill slot.
fn widest_slot(case: &Case, allocation: &Allocation) -> u32 {
    let draft = Draft::read(&case.body, Some(allocation));
    let insts = draft.graph().order.into_iter().flat_map(|block| &draft.blocks[block].insts);
    let spilled =
        insts.flat_map(|inst| &inst.operands).filter(|(_, at)| matches!(at, Location::Slot(_)));
    spilled
        .map(|&(operand, _)| case.machine.type_size(draft.type_of(operand)).into())
        .max()
        .unwrap_or(0)
}
