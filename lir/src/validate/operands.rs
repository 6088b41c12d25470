//! The rules on one instruction's policies, and whether they can all be met.

use super::values::Values;
use super::{Checked, InvalidFunction, Problem, slots, type_mismatch};
use crate::constraints::{Effects, Solver, Unsolved};
use crate::{
    Class, Function, Inst, Machine, Operand, Place, Policy, Reg, RegSet, Role, Safepoint, Type,
    Value,
};
use alloc::{format, string::String, vec::Vec};

/// An instruction whose values are known to be in range.
pub(super) struct Context<'a, F> {
    pub machine: &'a Machine,
    pub function: &'a F,
    pub inst: Inst,
    pub operands: &'a [Operand],
    /// Whether it is the first of an entry.
    pub has_arguments: bool,
    pub is_terminator: bool,
    pub is_reachable: bool,
}

impl<F: Function> Context<'_, F> {
    #[inline]
    fn place(&self, at: usize) -> Place {
        Place::Operand(self.inst, at as u32)
    }

    #[cold]
    fn error(&self, problem: Problem, at: usize, cause: impl Into<String>) -> InvalidFunction {
        InvalidFunction::new(problem, self.place(at), cause)
    }

    #[inline]
    fn ty(&self, at: usize) -> Type {
        match self.operands[at].value() {
            Some(value) => self.function.value_type(value),
            None => self.operands[at].temp_type().unwrap_or_default(),
        }
    }

    #[inline]
    fn class(&self, at: usize) -> Class {
        self.machine.type_class(self.ty(at))
    }

    fn value(&self, at: usize) -> Value {
        self.operands[at].value().unwrap_or_default()
    }
}

/// What an instruction has, as bits.
mod has {
    pub const FIXED: u8 = 1;
    /// A `tied` or `same` policy.
    pub const LINK: u8 = 2;
    /// An operand that needs its register both before and after the clobbers.
    pub const LONG: u8 = 4;
    /// An output whose register is not fixed.
    pub const FREE_OUTPUT: u8 = 8;
    /// A subset, or fixed registers that overlap.
    pub const PUZZLE: u8 = 16;
    pub const ARGUMENT_SLOT: u8 = 32;
    pub const RECOVERED: u8 = 64;
}

#[derive(Default)]
pub(super) struct Rules {
    /// For each class, how many operands of an instruction find registers whatever the others
    /// have taken. It is 0 for a class that no value may use.
    capacities: Vec<usize>,
    /// The least of those that are not 0.
    least_capacity: usize,
    slots_suit_all: bool,
    all_regs: RegSet,
    /// The fixed registers of this instruction's inputs, and those of its other operands.
    fixed: [RegSet; 2],
    /// For each input, its position among the operands, and that of what is tied to it.
    inputs: Vec<(usize, Option<usize>)>,
    /// Whether each argument slot is outgoing, its offset, and its operand.
    slots: Vec<(bool, u16, usize)>,
    recoverable: Vec<Value>,
    sources: Vec<Operand>,
    solver: Solver,
}

impl Rules {
    pub fn reset(&mut self, machine: &Machine) {
        self.all_regs = machine.regs().collect();
        self.slots_suit_all = machine.slots_suit_all();
        self.capacities.clear();
        self.capacities.extend(machine.classes().map(|class| {
            let regs = machine.allocatable(class);
            let blocked = machine.overlapping().iter().map(|r| (machine.overlaps(r) & regs).len());
            let capacity = regs.len().div_ceil(blocked.fold(1, usize::max));
            if machine.class_size(class) == 0 { 0 } else { capacity }
        }));
        self.least_capacity = self.capacities.iter().copied().filter(|&c| c > 0).min().unwrap_or(0);
    }

    #[inline]
    pub fn least_capacity(&self) -> usize {
        self.least_capacity
    }

    #[inline]
    pub fn slots_suit_all(&self) -> bool {
        self.slots_suit_all
    }

    #[inline]
    pub fn is_usable(&self, class: Class) -> bool {
        self.capacities[class.index()] > 0
    }

    #[inline]
    pub fn capacity(&self, machine: &Machine, class: Class, user: Place) -> Checked<usize> {
        match self.capacities[class.index()] {
            0 => Err(unusable(machine, class, user)),
            capacity => Ok(capacity),
        }
    }

    #[inline]
    pub fn check(&mut self, cx: &Context<'_, impl Function>, values: &mut Values) -> Checked {
        let (mut found, mut capacity, mut needs) = (0, usize::MAX, 0);
        for (at, operand) in cx.operands.iter().enumerate() {
            if operand.temp_type().is_some_and(|ty| ty.index() >= cx.machine.types().len()) {
                return Err(cx.error(
                    Problem::OutOfRange,
                    at,
                    "the machine lacks this temp's type",
                ));
            }
            capacity = capacity.min(self.capacity(cx.machine, cx.class(at), cx.place(at))?);
            needs += usize::from(!operand.role().is_snapshot());
            found |= match (operand.role(), operand.policy()) {
                (Role::Input, Policy::Reg | Policy::Any) => 0,
                (Role::Output, Policy::Reg) => has::FREE_OUTPUT,
                _ => self.operand(cx, at, found)?,
            };
        }
        let clobbers = cx.function.clobbers(cx.inst);
        if !(clobbers - self.all_regs).is_empty() {
            let cause = "the machine lacks one of these registers";
            return Err(InvalidFunction::new(Problem::OutOfRange, Place::Clobbers(cx.inst), cause));
        }
        if found & (has::LINK | has::RECOVERED) != 0 {
            self.links(cx, values)?;
        }
        if found & has::RECOVERED != 0 {
            self.recovered(cx)?;
        }
        if found & has::ARGUMENT_SLOT != 0 {
            self.argument_slots(cx, values)?;
        }
        if cx.function.is_constant(cx.inst) {
            constant(cx)?;
        }
        if cx.has_arguments {
            arguments_at_safepoint(cx)?;
        }
        // Few enough operands always fit, unless fixed registers or clobbers get in their way.
        let hindered = match (found & has::FIXED != 0, !clobbers.is_empty()) {
            (false, false) => has::PUZZLE,
            (true, false) => has::PUZZLE | has::LONG,
            (_, true) => has::PUZZLE | has::LONG | has::FREE_OUTPUT,
        };
        if needs <= capacity && found & hindered == 0 {
            return Ok(());
        }
        self.solve(cx, values)
    }

    /// Checks what concerns one operand alone. Returns what it adds to `found`.
    fn operand(&mut self, cx: &Context<'_, impl Function>, at: usize, found: u8) -> Checked<u8> {
        let (role, policy) = (cx.operands[at].role(), cx.operands[at].policy());
        if let Some(cause) = misfit(role, policy, cx.has_arguments) {
            return Err(cx.error(Problem::Policy, at, cause));
        }
        if matches!(role, Role::EarlyOutput | Role::Recovered)
            && cx.machine.trace(cx.ty(at)).is_some()
            && cx.function.safepoint(cx.inst) != Safepoint::No
        {
            let cause = "is traced, so at a safepoint it cannot be `early` or `recovered`";
            let error = cx.error(Problem::Safepoint, at, cause).about(cx.value(at));
            return Err(error.see(Place::Safepoint(cx.inst), "the collector could not update it"));
        }
        let by_role = match role {
            Role::EarlyOutput | Role::Temp | Role::LateInput => has::LONG,
            Role::Recovered => has::RECOVERED,
            _ => 0,
        };
        let by_policy = match policy {
            Policy::Fixed(reg) => self.fixed(cx, at, reg, found)?,
            Policy::Subset(set) if set.index() >= cx.machine.sets().len() => {
                return Err(cx.error(Problem::OutOfRange, at, "the machine lacks this set"));
            }
            Policy::Subset(_) => has::PUZZLE,
            Policy::Tied(_) => has::LINK | has::LONG,
            Policy::Same(_) => has::LINK,
            Policy::Arg(_) | Policy::Out(_) => has::ARGUMENT_SLOT,
            Policy::Reg | Policy::Any | Policy::Stack => 0,
            _ => return Err(cx.error(Problem::Policy, at, "no allocator takes this policy")),
        };
        Ok(by_role | by_policy)
    }

    fn fixed(
        &mut self,
        cx: &Context<'_, impl Function>,
        at: usize,
        reg: Reg,
        found: u8,
    ) -> Checked<u8> {
        let (machine, class, role) = (cx.machine, cx.class(at), cx.operands[at].role());
        if !self.all_regs.contains(reg) {
            return Err(cx.error(Problem::OutOfRange, at, "the machine lacks this register"));
        }
        if !machine.allocatable(class).contains(reg) {
            let (reg, class) = (machine.reg_name(reg), machine.class_name(class));
            let cause = format!("`{reg}` is not an allocatable register of class `{class}`");
            return Err(cx.error(Problem::Policy, at, cause));
        }
        let overlaps = machine.overlaps(reg);
        if role == Role::EarlyOutput && overlaps.intersects(cx.function.clobbers(cx.inst)) {
            let cause = format!("an `early` output would not last in `{}`", machine.reg_name(reg));
            let error = cx.error(Problem::Unsatisfiable, at, cause);
            return Err(error.see(Place::Clobbers(cx.inst), "this destroys it"));
        }
        if found & has::FIXED == 0 {
            self.fixed = [RegSet::EMPTY; 2];
        }
        let taken = &mut self.fixed[usize::from(!role.is_input())];
        let clashes = taken.contains(reg);
        *taken |= overlaps;
        Ok(if clashes { has::FIXED | has::PUZZLE } else { has::FIXED })
    }

    /// Checks ties and copies, and fills `inputs`.
    fn links(&mut self, cx: &Context<'_, impl Function>, values: &mut Values) -> Checked {
        let operands = || cx.operands.iter().enumerate();
        self.inputs.clear();
        self.inputs.extend(operands().filter(|o| o.1.role().is_input()).map(|(at, _)| (at, None)));
        for (at, operand) in operands() {
            let (Policy::Tied(number) | Policy::Same(number)) = operand.policy() else { continue };
            let Some((input, partner)) = self.inputs.get_mut(usize::from(number)) else {
                let cause =
                    format!("there is no input {number}: inputs count from 0, skipping literals");
                return Err(cx.error(Problem::Tie, at, cause));
            };
            let input = *input;
            if operand.policy() == Policy::Tied(number) {
                tie(cx, at, input, partner.replace(at))?;
            } else if cx.ty(at) != cx.ty(input) {
                let error =
                    type_mismatch(cx.machine, cx.ty(input), "copy", cx.ty(at), cx.place(input));
                return Err(error.about(cx.value(input)).see(cx.place(at), "the copy"));
            } else if cx.is_reachable {
                values.set_source(cx.value(at), values.source(cx.value(input)));
            }
        }
        Ok(())
    }

    fn recovered(&mut self, cx: &Context<'_, impl Function>) -> Checked {
        let is_output = |at: usize| cx.operands[at].role().is_output();
        let tied = self.inputs.iter().filter(|(_, partner)| partner.is_some_and(is_output));
        self.recoverable.clear();
        self.recoverable.extend(tied.map(|&(at, _)| cx.value(at)));
        self.recoverable.sort_unstable();
        let mut entries =
            (0..cx.operands.len()).filter(|&at| cx.operands[at].role() == Role::Recovered);
        match entries.find(|&at| self.recoverable.binary_search(&cx.value(at)).is_err()) {
            None => Ok(()),
            Some(at) => {
                let cause = "is `recovered`, but is not an input with an output tied to it";
                Err(cx.error(Problem::Recovered, at, cause).about(cx.value(at)))
            }
        }
    }

    fn argument_slots(&mut self, cx: &Context<'_, impl Function>, values: &Values) -> Checked {
        let size = |at: usize| u32::from(cx.machine.move_size(cx.ty(at)));
        self.slots.clear();
        for (at, operand) in cx.operands.iter().enumerate() {
            let (Policy::Arg(offset) | Policy::Out(offset)) = operand.policy() else { continue };
            let align = cx.machine.argument_slot_align(cx.machine.move_size(cx.ty(at)));
            if !offset.is_multiple_of(align) {
                let cause = format!(
                    "offset {offset} is not a multiple of the slot's {align} bytes of alignment"
                );
                return Err(cx.error(Problem::ArgumentSlot, at, cause));
            }
            self.slots.push((operand.role().is_input(), offset, at));
        }
        self.slots.sort_unstable();
        for (&(outgoing, low, first), &(area, high, second)) in
            self.slots.iter().zip(&self.slots[1..])
        {
            let source = |at| values.source(cx.value(at));
            let shared = outgoing && low == high && source(first) == source(second);
            if outgoing == area && u32::from(low) + size(first) > high.into() && !shared {
                let error = cx.error(Problem::ArgumentSlot, second, "two argument slots overlap");
                return Err(error.see(cx.place(first), "the other one"));
            }
        }
        Ok(())
    }

    fn solve(&mut self, cx: &Context<'_, impl Function>, values: &Values) -> Checked {
        self.sources.clear();
        self.sources.extend(cx.operands.iter().map(|&operand| match operand.value() {
            Some(value) if operand.role().is_input() => operand.with_value(values.source(value)),
            _ => operand,
        }));
        let class_of = |value| cx.machine.type_class(cx.function.value_type(value));
        let first = |_, candidates: RegSet| candidates.first().unwrap_or_default();
        let effects = Effects::of(cx.function, cx.inst);
        match self.solver.solve(cx.machine, &self.sources, class_of, effects, first) {
            Ok(_) => Ok(()),
            Err(Unsolved::Impossible { operand }) => Err(unsatisfiable(cx, operand)),
            Err(Unsolved::TooHard) => {
                let cause = "subsets and overlaps make these constraints too hard to solve: \
                             fix some operands to registers";
                Err(InvalidFunction::new(Problem::TooHard, Place::Inst(cx.inst), cause))
            }
        }
    }
}

/// Why `policy` does not suit an operand of `role`, if it does not.
#[inline]
fn misfit(role: Role, policy: Policy, has_arguments: bool) -> Option<&'static str> {
    let (fits, cause) = match policy {
        _ if role.is_snapshot() => (policy == Policy::Any, "a snapshot entry's policy is `any`"),
        Policy::Tied(_) => (!role.is_input(), "only an output or a temp can be `tied`"),
        Policy::Same(_) => {
            (role == Role::Output, "only an output that is not `early` can be `same`")
        }
        Policy::Arg(_) => (
            role == Role::Output && has_arguments,
            "`arg` is only for outputs of an entry's first instruction that are not `early`",
        ),
        Policy::Out(_) => (role == Role::Input, "`out` is only for inputs that are not `late`"),
        _ => return None,
    };
    (!fits).then_some(cause)
}

/// Checks the tie of operand `at` to operand `input`, to which `rival` is tied already.
#[inline]
fn tie(cx: &Context<'_, impl Function>, at: usize, input: usize, rival: Option<usize>) -> Checked {
    let refuse =
        |cause, other, how| Err(cx.error(Problem::Tie, at, cause).see(cx.place(other), how));
    match (cx.operands[input].role(), cx.operands[input].policy(), rival) {
        (_, _, Some(rival)) => refuse("two operands are tied to one input", rival, "the other one"),
        (Role::LateInput, ..) => refuse("a tied input cannot be `late`", input, "the input"),
        (_, Policy::Stack | Policy::Out(_), _) => {
            refuse("a tied input must be able to take a register", input, "the input")
        }
        _ if cx.class(at) != cx.class(input) => {
            refuse("a tied input must be of the same class", input, "the input")
        }
        _ => Ok(()),
    }
}

/// The caller has put the arguments in place before the first instruction of an entry begins, but
/// that instruction's stack map cannot list its own outputs.
fn arguments_at_safepoint(cx: &Context<'_, impl Function>) -> Checked {
    let safepoint = cx.function.safepoint(cx.inst);
    if safepoint == Safepoint::No {
        return Ok(());
    }
    let clobbered = cx.machine.overlaps_of(cx.function.clobbers(cx.inst));
    let is_lost = |&at: &usize| {
        let is_traced = cx.machine.trace(cx.ty(at)).is_some();
        match (cx.operands[at].role(), cx.operands[at].policy()) {
            (Role::Output, Policy::Arg(_)) => is_traced,
            // What comes in a clobbered register is the result of a call, and no argument.
            (Role::Output, Policy::Fixed(reg)) if !clobbered.contains(reg) => {
                is_traced || safepoint == Safepoint::RootsAndLive
            }
            _ => false,
        }
    };
    let Some(at) = (0..cx.operands.len()).find(is_lost) else { return Ok(()) };
    let cause = "is an argument, which this safepoint cannot list: \
                 give the safepoint an instruction of its own, after the entry's first";
    let error = cx.error(Problem::Safepoint, at, cause).about(cx.value(at));
    Err(error.see(Place::Safepoint(cx.inst), "the argument is in place already"))
}

fn constant(cx: &Context<'_, impl Function>) -> Checked {
    let cause = match cx.operands {
        [only] if *only != Operand::output(cx.value(0)) => {
            "a `constant` has one plain `reg` output"
        }
        [_] if cx.machine.trace(cx.ty(0)).is_some() => "a `constant` cannot be of a traced type",
        [_] if cx.is_terminator => "a `constant` cannot end its block",
        [_] if !cx.function.clobbers(cx.inst).is_empty() => "a `constant` has no clobbers",
        [_] if cx.function.safepoint(cx.inst) != Safepoint::No => "a `constant` is no safepoint",
        [_] => return Ok(()),
        _ => "a `constant` has one output and no other operand",
    };
    Err(InvalidFunction::new(Problem::Constant, Place::Inst(cx.inst), cause))
}

#[cold]
fn unusable(machine: &Machine, class: Class, user: Place) -> InvalidFunction {
    let lack = if machine.class_size(class) == 0 { "size 0" } else { "no allocatable register" };
    let cause = format!("class `{}` has {lack}, so nothing may use it", machine.class_name(class));
    InvalidFunction::new(Problem::UnusableClass, user, cause)
}

#[cold]
fn unsatisfiable(cx: &Context<'_, impl Function>, at: usize) -> InvalidFunction {
    let machine = cx.machine;
    let given = cx.function.operands(cx.inst).nth(at);
    if given != Some(cx.operands[at]) {
        let needs = "finds no register";
        return slots::refusal(machine, cx.function, cx.value(at), cx.place(at), needs);
    }
    let lack = match cx.operands[at].policy() {
        Policy::Fixed(reg) => format!("`{}` is not free", machine.reg_name(reg)),
        Policy::Subset(set) => format!("no register of `{}` is left", machine.set_name(set)),
        _ => format!("no register of class `{}` is left", machine.class_name(cx.class(at))),
    };
    let cause = format!("no choice of registers meets these constraints: {lack} for this operand");
    let error = cx.error(Problem::Unsatisfiable, at, cause);
    let Policy::Fixed(reg) = cx.operands[at].policy() else { return error };
    let wanted = machine.overlaps(reg);
    let is_rival = |&other: &usize| {
        let roles = [at, other].map(|at| cx.operands[at].role());
        let competes = !(roles.contains(&Role::Input) && roles.contains(&Role::Output));
        let policy = cx.operands[other].policy();
        other != at && competes && matches!(policy, Policy::Fixed(reg) if wanted.contains(reg))
    };
    match (0..cx.operands.len()).find(is_rival) {
        Some(rival) => error.see(cx.place(rival), "this needs it too"),
        None if wanted.intersects(cx.function.clobbers(cx.inst)) => {
            error.see(Place::Clobbers(cx.inst), "this destroys it")
        }
        None => error,
    }
}
