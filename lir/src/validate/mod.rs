//! Whether a function is fit to allocate.
//!
//! After the block structure, one pass takes the reachable blocks, each after its dominators, so
//! a use must find its definition already recorded. Unreachable blocks follow, with their
//! definitions recorded first. Only an error pays for a search of the function.
//!
//! Last come the rules that look at the whole function, each only if it has what they are about:
//! unsplittable edges, instructions that return twice, and immovable classes.

mod annotations;
mod attributes;
mod edges;
mod error;
mod links;
mod operands;
mod parts;
mod reads;
mod slots;
mod structure;
mod twice;
mod values;

pub use error::{InvalidFunction, Problem};
#[cfg(feature = "text")]
pub(crate) use structure::check as check_structure;

use crate::constraints::Immovables;
use crate::graph::dominance::{Dominance, Region};
use crate::limits::MAX_OPERANDS;
use crate::{Block, Function, Inst, Machine, Operand, Place, Policy, Role, Safepoint, Type, Value};
use alloc::{format, vec::Vec};
use core::fmt;
use operands::Rules;
use reads::Reads;
use values::Values;

type Checked<T = ()> = Result<T, InvalidFunction>;

/// Checks every rule on a function alone: its blocks, its SSA form, its policies, and that each
/// instruction's constraints can be met. It takes close to linear time and never panics.
///
/// ```
/// use regproof_lir::{Problem, text, validate};
/// let source = r#"
/// function clash for x64 {
/// b0:
///   v0:int(rax), v1:int(rax) = "entry"
/// }"#;
/// let unit = &text::parse(source)?.functions[0];
/// let error = validate(&unit.machine, &unit.body).unwrap_err();
/// assert_eq!(error.problem(), Problem::Unsatisfiable);
/// # Ok::<(), text::ParseError>(())
/// ```
pub fn validate(machine: &Machine, function: &impl Function) -> Result<(), InvalidFunction> {
    Validator::new().validate(machine, function)
}

/// Does what [`validate`] does, and keeps its memory between functions.
#[derive(Default)]
pub struct Validator {
    dominance: Dominance,
    values: Values,
    rules: Rules,
    operands: Vec<Operand>,
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Validator").finish_non_exhaustive()
    }
}

impl Validator {
    /// A validator with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// See [`validate`].
    pub fn validate(
        &mut self,
        machine: &Machine,
        function: &impl Function,
    ) -> Result<(), InvalidFunction> {
        structure::check(machine, function)?;
        let Self { dominance, values, rules, operands } = self;
        let entries = blocks(function).filter(|&block| structure::is_entry(function, block));
        dominance.compute(function.num_blocks(), entries, |block| function.successors(block));
        values.reset(function.num_values());
        rules.reset(machine);

        let mut pass =
            Pass { machine, function, values, rules, operands, size: 0, has_unsplittable: false };
        for (block, region) in dominance.reachable() {
            pass.define_phis(block, region)?;
            pass.block(block, region)?;
        }
        if dominance.reachable().len() < function.num_blocks() {
            let unreachable = || blocks(function).filter(|&block| !dominance.is_reachable(block));
            pass.define_unreachable(unreachable())?;
            unreachable().try_for_each(|block| pass.block(block, Region::default()))?;
        }
        if !pass.rules.slots_suit_all() {
            slots::check(machine, function)?;
        }
        let mut labels = (0..).zip(function.labels());
        labels.try_for_each(|(at, value)| {
            pass.read(value, None, Region::default(), Place::Label(at))
        })?;
        let has_unsplittable = pass.has_unsplittable;
        annotations::check(machine, function, values)?;
        let reads = Reads { function, dominance, values };
        if has_unsplittable || rules.seen.given {
            edges::check(machine, reads)?;
        }
        if rules.seen.returns_twice {
            twice::check(machine, reads)?;
        }
        if rules.seen.immovable {
            Immovables::assign(machine, function)?;
        }
        Ok(())
    }
}

pub(crate) fn blocks<F: Function>(function: &F) -> impl Iterator<Item = Block> + use<F> {
    (0..function.num_blocks() as u32).map(Block::new)
}

struct Pass<'a, F> {
    machine: &'a Machine,
    function: &'a F,
    values: &'a mut Values,
    rules: &'a mut Rules,
    /// Those of the current instruction.
    operands: &'a mut Vec<Operand>,
    /// How many operands, edges and phi inputs have been seen.
    size: usize,
    has_unsplittable: bool,
}

impl<F: Function> Pass<'_, F> {
    #[inline]
    fn define(&mut self, value: Value, by: Option<Inst>, region: Region, place: Place) -> Checked {
        let fresh = self.values.define(value, by, region);
        if fresh { Ok(()) } else { Err(values::redefined(self.function, value, place)) }
    }

    #[inline]
    fn read(&self, value: Value, by: Option<Inst>, region: Region, place: Place) -> Checked {
        let available = self.values.is_available(value, by, region);
        if available { Ok(()) } else { Err(values::unavailable(self.function, value, place)) }
    }

    fn define_phis(&mut self, block: Block, region: Region) -> Checked {
        for (at, value) in (0..).zip(self.function.phis(block)) {
            self.define(value, None, region, Place::Phi(block, at))?;
            let ty = self.function.value_type(value);
            self.rules.capacity(self.machine, ty, Place::Phi(block, at))?;
        }
        Ok(())
    }

    fn define_unreachable(&mut self, unreachable: impl Iterator<Item = Block>) -> Checked {
        let (function, region) = (self.function, Region::default());
        let mut copies = Vec::new();
        for block in unreachable {
            self.define_phis(block, region)?;
            for inst in function.insts(block).iter() {
                let inputs = function.operands(inst).filter(|op| op.role().is_input());
                let inputs: Vec<Value> = inputs.filter_map(Operand::value).collect();
                for (at, op) in (0..).zip(function.operands(inst)) {
                    let Some(value) = op.value().filter(|_| op.role().is_output()) else {
                        continue;
                    };
                    self.define(value, Some(inst), region, Place::Operand(inst, at))?;
                    if let Policy::Same(input) = op.policy() {
                        let input = inputs.get(usize::from(input)).copied();
                        copies.extend(input.map(|input| (value, input, Place::Operand(inst, at))));
                    }
                }
            }
        }
        // A copy of an undefined value is refused later, at its input.
        copies.retain(|&(_, input, _)| self.values.is_available(input, None, region));
        self.values.resolve_copies(&copies)
    }

    fn block(&mut self, block: Block, region: Region) -> Checked {
        let insts = self.function.insts(block);
        for inst in insts.iter() {
            // In reachable code, `Immovables` finds out whether a plain instruction's inputs fit.
            if self.inst(inst, region)?
                && (region.is_reachable() || !Immovables::may_occur(self.machine))
            {
                continue;
            }
            self.operands.clear();
            self.operands.extend(self.function.operands(inst));
            if !self.rules.slots_suit_all() {
                slots::narrow_policies(self.machine, self.function, self.operands);
            }
            let context = operands::Context {
                machine: self.machine,
                function: self.function,
                inst,
                operands: self.operands,
                block,
                is_reachable: region.is_reachable(),
            };
            self.rules.check(&context, self.values)?;
        }
        for (edge, target) in (0..).zip(self.function.successors(block)) {
            self.has_unsplittable |= !self.function.can_split(block, edge as usize);
            self.edge(block, edge, target, region)?;
        }
        structure::at_most(self.size, MAX_OPERANDS, "operands")
    }

    /// Checks the definitions and uses of `inst`. Returns whether it is so plain, as most are, that
    /// it can break no other rule: a few operands with no policy, but for a tie to the first input.
    #[inline]
    fn inst(&mut self, inst: Inst, region: Region) -> Checked<bool> {
        let function = self.function;
        let (mut count, mut plain, mut tied, mut first_input) = (0, true, None, None);
        for operand in function.operands(inst) {
            let (place, policy) = (Place::Operand(inst, count), operand.policy());
            count += 1;
            match operand.value() {
                Some(value) if operand.role().is_output() => {
                    if region.is_reachable() {
                        self.define(value, Some(inst), region, place)?;
                    }
                    let ty = function.value_type(value);
                    plain &= self.rules.is_ordinary(self.machine.type_class(ty))
                        && (policy == Policy::Reg
                            || policy == Policy::Tied(0) && tied.replace(ty).is_none());
                }
                Some(value) => {
                    self.read(value, Some(inst), region, place)?;
                    plain &= operand.role() == Role::Input
                        && matches!(policy, Policy::Reg | Policy::Any);
                    first_input.get_or_insert(value);
                }
                None => plain = false,
            }
        }
        self.size += count as usize;
        Ok(plain
            && count as usize <= self.rules.least_capacity()
            && (tied.is_none() || tied == first_input.map(|value| function.value_type(value)))
            && function.clobbers(inst).is_empty()
            && function.safepoint(inst) == Safepoint::No
            && !function.is_constant(inst)
            && function.attributes(inst).is_empty())
    }

    fn edge(&mut self, from: Block, edge: u32, target: Block, region: Region) -> Checked {
        let function = self.function;
        let (mut phis, mut inputs) =
            (function.phis(target), function.phi_inputs(from, edge as usize));
        for phi in 0.. {
            self.size += 1;
            let (output, input) = match (phis.next(), inputs.next()) {
                (None, None) => break,
                (Some(output), Some(input)) => (output, input),
                _ => return Err(self.wrong_arity(from, edge, target)),
            };
            let place = Place::PhiInput { from, edge, phi };
            self.read(input, None, region, place)?;
            if output.index() >= function.num_values() {
                return Err(values::out_of_range(output, Place::Phi(target, phi)));
            }
            let (wanted, given) = (function.value_type(output), function.value_type(input));
            if wanted != given {
                return Err(type_mismatch(self.machine, given, "phi", wanted, place).about(input));
            }
        }
        Ok(())
    }

    #[cold]
    fn wrong_arity(&self, from: Block, edge: u32, target: Block) -> InvalidFunction {
        let given = self.function.phi_inputs(from, edge as usize).count();
        let wanted = self.function.phis(target).count();
        let cause = format!("the edge passes {given} values to {wanted} phis");
        InvalidFunction::new(Problem::PhiArity, Place::Edge(from, edge), cause)
    }
}

/// An error about an input of type `given` to a phi or a copy.
#[cold]
fn type_mismatch(
    machine: &Machine,
    given: Type,
    user: &str,
    wanted: Type,
    place: Place,
) -> InvalidFunction {
    let (given, wanted) = (machine.type_name(given), machine.type_name(wanted));
    let cause = format!("has type `{given}`, but the {user} has type `{wanted}`");
    InvalidFunction::new(Problem::TypeMismatch, place, cause)
}
