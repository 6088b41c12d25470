//! The properties of our allocators' results.

use crate::flat::scrambled;
use crate::program::Program;
use crate::state::{Tested, Tester, require, showing};
use regproof_core::{Algorithm, Allocated, Error, Options, allocate, cost};
use regproof_exec::Executor;
use regproof_exec::program::{self, Stop};
use regproof_fuzz::Judge;
use regproof_fuzz::catch;
use regproof_fuzz::dice::Dice;
use regproof_fuzz::draft::Draft;
use regproof_fuzz::{Case, Fault};
use regproof_lir::{
    Allocation, Attributes, Body, FlatFunction, Function, Inst, Location, Machine, Problem,
    Safepoint, Value, validate,
};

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
    pub(super) fn allocates_flat(&mut self, machine: &Machine, flat: &FlatFunction) -> Tested {
        with_each_algorithm(|algorithm| {
            match self.allocator.allocate(machine, flat, &Options::new().algorithm(algorithm)) {
                Err(Error::Rejected(error)) => {
                    Err(Fault::rejection(&error, format!("{error}, in {flat:?}")))
                }
                result => result.map(drop).map_err(Fault::refusal),
            }
        })
    }

    pub(super) fn allocates(&mut self, case: &Case, seed: u64) -> Tested {
        let (Case { machine, body, .. }, mut dice) = (case, Dice::from_seed(seed));
        with_each_algorithm(|algorithm| {
            let result = self.allocate(machine, body, algorithm)?;
            let mut whole = result.allocation.clone();
            *whole.prologue_mut() = result.prologue();
            self.judge.check(machine, body, &whole).map_err(showing(case, &whole))?;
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
        if !dice.one_in(2) {
            return Ok(());
        }
        // The solver's budget goes further in some orders of the operands than in others. The
        // generator draws again when it runs out, and this is the same limit.
        let flat = scrambled(body, &mut dice);
        self.allocates_flat(machine, &flat).or_else(|fault| match validate(machine, &flat) {
            Err(error) if error.problem() == Problem::TooHard => Ok(()),
            _ => Err(fault),
        })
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
        let mut unlabelled = FlatFunction::copy_of(&case.body);
        unlabelled.labels.clear();
        let without = self.allocate(&case.machine, &unlabelled, algorithm)?;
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
        if !can_be_filled(&case.body) {
            return Ok(());
        }
        let filled = regproof_checker::fill_safepoints(&case.machine, &case.body, &mut allocation);
        require(filled.is_ok(), "the safepoints of a correct allocation cannot be filled")?;
        self.judge.check(&case.machine, &case.body, &allocation).map_err(showing(case, &allocation))
    }

    pub(super) fn executes(&mut self, case: &Case, seed: u64) -> Tested {
        let Case { machine, body, .. } = case;
        with_each_algorithm(|algorithm| {
            let Allocated { allocation, saved, frame_align, .. } =
                self.allocate(machine, body, algorithm)?;
            let options = Judge::execution().seed(seed).saved(saved);
            let options = if seed.is_multiple_of(8) {
                options.executor(Executor::Interpreted)
            } else {
                options
            };
            self.judge
                .execute(machine, (body, body), &allocation, &options)
                .map_err(showing(case, &allocation))?;
            require(
                widest_slot(case, &allocation) <= frame_align.max(1),
                "the frame's alignment is too small",
            )
        })
    }

    pub(super) fn runs(&mut self, program: &Program) -> Tested {
        with_each_algorithm(|algorithm| {
            let allocate = |body| {
                let options = options(body, algorithm);
                let options =
                    if bails_out_unseen(body) { options.shrink_wrap(false) } else { options };
                let allocated = self.allocator.allocate(&program.machine, body, &options);
                Ok(allocated.map_err(Fault::refusal)?.allocation.clone())
            };
            let allocations =
                program.functions.iter().map(allocate).collect::<Result<Vec<_>, Fault>>()?;
            let comparison = program.run(&allocations, program::Executor::ALL)?;
            self.count(match comparison.reference.result {
                Ok(_) => "programs that return",
                Err(Stop::Trap(_)) => "programs that trap",
                Err(_) => "programs that reach a limit",
            });
            let outcomes = [
                "programs that bail out",
                "programs whose objects move",
                "programs that take an OSR entry",
            ];
            self.count_events(&comparison, outcomes);
            Ok(())
        })
    }

    /// An allocation to mutate. A wrong one is a fault of the allocator, and is reported as such.
    pub(super) fn correct(
        &mut self,
        case: &Case,
        dice: &mut Dice<'_>,
    ) -> Result<Allocation, Fault> {
        let (Case { machine, body, .. }, algorithm) = (case, dice.of(Algorithm::ALL));
        let checked = catch(|| {
            // Saves among the moves are one of the mutator's own changes.
            let options = options(body, algorithm).shrink_wrap(false);
            let allocated =
                self.allocator.allocate(machine, body, &options).map_err(Fault::refusal)?;
            let allocation = allocated.allocation.clone();
            self.judge.check(machine, body, &allocation).map_err(showing(case, &allocation))?;
            Ok(allocation)
        });
        checked.map_err(|fault| fault.prefixed(&format!("with `{}`,", algorithm.name())))
    }
}

/// `fill_safepoints` cannot find a base that nothing reads, or a root that only a second return needs.
pub(super) fn can_be_filled(function: &impl Function) -> bool {
    let returns_twice =
        |inst| function.attributes(Inst::new(inst)).contains(Attributes::RETURNS_TWICE);
    (0..function.num_values() as u32).all(|value| function.base(Value::new(value)).is_none())
        && !(0..function.num_insts() as u32).any(returns_twice)
}

/// Three functions in four have their moves pruned, one in three is shrink-wrapped, one in two is
/// coalesced, and one in five has a weight for size.
fn options(function: &impl Function, algorithm: Algorithm) -> Options<'static> {
    let prunes = !function.num_values().is_multiple_of(4);
    let wraps = function.num_values().is_multiple_of(3);
    let coalesces = function.num_insts().is_multiple_of(2);
    let weight = if function.num_values().is_multiple_of(5) { 0.5 } else { 0.0 };
    let options = Options::new().algorithm(algorithm).check(false).size_weight(weight);
    options.prune(prunes).shrink_wrap(wraps).coalesce(coalesces)
}

/// Whether a guard bails out with an empty snapshot, which an allocator cannot tell from any other
/// instruction.
fn bails_out_unseen(body: &Body) -> bool {
    (0..body.num_insts() as u32).map(Inst::new).any(|inst| {
        body.named_function(inst).is_some()
            && body.safepoint(inst) == Safepoint::No
            && !body.operands(inst).any(|operand| operand.role().is_snapshot())
    })
}

/// A fault, a panic included, names the algorithm that had it.
fn with_each_algorithm(mut test: impl FnMut(Algorithm) -> Tested) -> Tested {
    Algorithm::ALL.iter().try_for_each(|&it| {
        catch(|| test(it)).map_err(|fault| fault.prefixed(&format!("with `{}`,", it.name())))
    })
}

/// The most alignment that an operand in a spill slot needs, in reachable code.
fn widest_slot(case: &Case, allocation: &Allocation) -> u32 {
    let draft = Draft::read(&case.body, Some(allocation));
    let insts = draft.graph().order.into_iter().flat_map(|block| &draft.blocks[block].insts);
    let spilled =
        insts.flat_map(|inst| &inst.operands).filter(|(_, at)| matches!(at, Location::Slot(_)));
    let align = |size| match case.machine.has_aligned_operands() {
        true => size,
        false => case.machine.spill_slot_align(size),
    };
    let sizes = spilled.map(|&(operand, _)| case.machine.type_size(draft.type_of(operand)));
    sizes.map(align).max().unwrap_or(0).into()
}
