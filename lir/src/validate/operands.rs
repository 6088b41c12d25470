//! The rules on one instruction's policies, and whether they can all be met.

use super::links::Links;
use super::values::Values;
use super::{Checked, InvalidFunction, Problem, attributes, slots, structure};
use crate::constraints::{Effects, Solver, Unsolved};
use crate::{
    Attributes, Block, Class, Function, Inst, Machine, Operand, Place, Policy, Reg, RegSet, Role,
    Safepoint, Type, Value,
};
use alloc::{format, string::String, vec::Vec};

/// An instruction whose values are known to be in range.
pub(super) struct Context<'a, F> {
    pub machine: &'a Machine,
    pub function: &'a F,
    pub inst: Inst,
    pub operands: &'a [Operand],
    pub block: Block,
    pub is_reachable: bool,
}

impl<F: Function> Context<'_, F> {
    #[inline]
    pub fn place(&self, at: usize) -> Place {
        Place::Operand(self.inst, at as u32)
    }

    #[cold]
    pub fn error(&self, problem: Problem, at: usize, cause: impl Into<String>) -> InvalidFunction {
        InvalidFunction::new(problem, self.place(at), cause)
    }

    #[inline]
    pub fn ty(&self, at: usize) -> Type {
        match self.operands[at].value() {
            Some(value) => self.function.value_type(value),
            None => self.operands[at].temp_type().unwrap_or_default(),
        }
    }

    #[inline]
    pub fn class(&self, at: usize) -> Class {
        self.machine.type_class(self.ty(at))
    }

    pub fn value(&self, at: usize) -> Value {
        self.operands[at].value().unwrap_or_default()
    }

    fn is_first(&self) -> bool {
        self.function.insts(self.block).first() == Some(self.inst)
    }

    pub fn is_terminator(&self) -> bool {
        self.function.insts(self.block).last() == Some(self.inst)
    }

    /// Whether it is the first of an entry.
    fn has_arguments(&self) -> bool {
        self.is_first() && structure::is_entry(self.function, self.block)
    }

    /// Whether operand `at` is an output that is in place before the instruction begins.
    pub fn is_argument(&self, at: usize) -> bool {
        match (self.operands[at].role(), self.operands[at].policy()) {
            (Role::Output, Policy::Arg(_) | Policy::Given(_)) => true,
            // What comes in a clobbered register is the result of a call, and no argument.
            (Role::Output, Policy::Fixed(reg)) => {
                self.has_arguments()
                    && !self.machine.overlaps(reg).intersects(self.function.clobbers(self.inst))
            }
            _ => false,
        }
    }

    /// Whether operand `at` was held to registers, because no slot suits it.
    pub fn is_narrowed(&self, at: usize) -> bool {
        !self.machine.slots_suit_all()
            && self.function.operands(self.inst).nth(at) != Some(self.operands[at])
    }
}

/// What an instruction has, as bits.
mod has {
    pub const FIXED: u8 = 1;
    /// A tie, or an output that has no location.
    pub const LINK: u8 = 2;
    /// An operand that needs its register both before and after the clobbers.
    pub const LONG: u8 = 4;
    /// An output whose register is not fixed.
    pub const FREE_OUTPUT: u8 = 8;
    /// A subset, fixed registers that overlap, or a policy that leaves the solver a choice.
    pub const PUZZLE: u8 = 16;
    pub const ARGUMENT_SLOT: u8 = 32;
    pub const RECOVERED: u8 = 64;
}

/// What a function has that needs a look at the whole of it.
#[derive(Default)]
pub(super) struct Seen {
    pub given: bool,
    pub returns_twice: bool,
    pub immovable: bool,
}

#[derive(Default)]
pub(super) struct Rules {
    pub seen: Seen,
    /// For each class, how many operands of an instruction find registers whatever the others
    /// have taken. It is 0 for a class that no value may use, and for an immovable one.
    capacities: Vec<usize>,
    /// The least of those that are not 0.
    least_capacity: usize,
    slots_suit_all: bool,
    all_regs: RegSet,
    /// The fixed registers of this instruction's inputs, and those of its other operands.
    fixed: [RegSet; 2],
    links: Links,
    /// Whether each argument slot is outgoing, its offset, and its operand.
    slots: Vec<(bool, u16, usize)>,
    sources: Vec<Operand>,
    solver: Solver,
}

impl Rules {
    pub fn reset(&mut self, machine: &Machine) {
        self.seen = Seen::default();
        self.all_regs = machine.regs().collect();
        self.slots_suit_all = machine.slots_suit_all();
        self.capacities.clear();
        self.capacities.extend(machine.classes().map(|class| {
            let regs = machine.allocatable(class);
            let blocked = machine.overlapping().iter().map(|r| (machine.overlaps(r) & regs).len());
            let capacity = regs.len().div_ceil(blocked.fold(1, usize::max));
            if machine.class_size(class) == 0 || !machine.is_movable(class) { 0 } else { capacity }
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
    pub fn is_ordinary(&self, class: Class) -> bool {
        self.capacities[class.index()] > 0
    }

    #[inline]
    pub fn capacity(&mut self, machine: &Machine, ty: Type, user: Place) -> Checked<usize> {
        match self.capacities[machine.type_class(ty).index()] {
            0 => {
                self.seen.immovable = true;
                unusual_class(machine, ty, user).map(|()| 0)
            }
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
            capacity = capacity.min(self.capacity(cx.machine, cx.ty(at), cx.place(at))?);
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
        if capacity == 0 {
            found |= has::PUZZLE;
            immovable_operands(cx)?;
        }
        if found & (has::LINK | has::RECOVERED) != 0 {
            self.links.check(cx, values)?;
        }
        if found & has::RECOVERED != 0 {
            self.links.recovered(cx)?;
        }
        if found & has::ARGUMENT_SLOT != 0 {
            self.argument_slots(cx, values)?;
        }
        if cx.function.is_constant(cx.inst) {
            attributes::constant(cx)?;
        }
        let attributes = cx.function.attributes(cx.inst);
        if !attributes.is_empty() {
            self.seen.returns_twice |= attributes.contains(Attributes::RETURNS_TWICE);
            attributes::check(cx)?;
        }
        if cx.function.safepoint(cx.inst) != Safepoint::No && cx.is_first() {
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
        if let Some(cause) = misfit(cx, at) {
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
            Policy::Subset(set) | Policy::Next(set) if set.index() >= cx.machine.sets().len() => {
                return Err(cx.error(Problem::OutOfRange, at, "the machine lacks this set"));
            }
            Policy::Subset(_) => has::PUZZLE,
            Policy::Tied(_) => has::LINK | has::LONG,
            Policy::TiedEither(..) | Policy::TiedAny(_) => has::LINK | has::PUZZLE,
            Policy::Same(_) | Policy::Part(_) | Policy::Insert(_) | Policy::Undefined => has::LINK,
            Policy::Next(_) => has::PUZZLE,
            Policy::Given(reg) => {
                self.seen.given = true;
                self.fixed(cx, at, reg, found)? | has::PUZZLE
            }
            Policy::Arg(_) | Policy::Out(_) => has::ARGUMENT_SLOT,
            Policy::Reg | Policy::Any | Policy::Stack | Policy::Unread => 0,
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
        let is_given = cx.operands[at].policy() == Policy::Given(reg);
        if (is_given || role == Role::EarlyOutput)
            && overlaps.intersects(cx.function.clobbers(cx.inst))
        {
            let kind = if is_given { "a `given`" } else { "an `early`" };
            let cause = format!("{kind} output would not last in `{}`", machine.reg_name(reg));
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

/// Why the policy of operand `at` does not suit it, if it does not.
#[inline]
fn misfit(cx: &Context<'_, impl Function>, at: usize) -> Option<&'static str> {
    let (role, policy) = (cx.operands[at].role(), cx.operands[at].policy());
    let (fits, cause) = match policy {
        _ if role.is_snapshot() => (policy == Policy::Any, "a snapshot entry's policy is `any`"),
        Policy::Tied(_) | Policy::TiedEither(..) | Policy::TiedAny(_) => {
            (!role.is_input(), "only an output or a temp can be `tied`")
        }
        Policy::Same(_) => {
            (role == Role::Output, "only an output that is not `early` can be `same`")
        }
        Policy::Part(_) | Policy::Insert(_) | Policy::Undefined => (
            role == Role::Output,
            "`part`, `insert` and `undefined` are only for outputs that are not `early`",
        ),
        Policy::Unread => (role == Role::Input, "`unread` is only for inputs that are not `late`"),
        Policy::Arg(_) => (
            role == Role::Output && cx.has_arguments(),
            "`arg` is only for outputs of an entry's first instruction that are not `early`",
        ),
        Policy::Given(_) => (
            role == Role::Output && cx.is_first(),
            "`given` is only for outputs of a block's first instruction that are not `early`",
        ),
        Policy::Out(_) => (role == Role::Input, "`out` is only for inputs that are not `late`"),
        Policy::Next(_) => {
            let can_lead = |previous: &Operand| {
                let policy = previous.policy();
                let is_memory = matches!(policy, Policy::Stack | Policy::Arg(_) | Policy::Out(_));
                previous.role() == role && !is_memory && !policy.is_nowhere()
            };
            (
                cx.operands[..at].last().is_some_and(can_lead),
                "`next` must follow an operand of the same role that can take a register",
            )
        }
        Policy::Reg | Policy::Any | Policy::Stack | Policy::Fixed(_) | Policy::Subset(_) => {
            return None;
        }
    };
    (!fits).then_some(cause)
}

#[cold]
fn immovable_operands(cx: &Context<'_, impl Function>) -> Checked {
    let is_member =
        |at| matches!(cx.operands.get(at).map(|it: &Operand| it.policy()), Some(Policy::Next(_)));
    for at in (0..cx.operands.len()).filter(|&at| !cx.machine.is_movable(cx.class(at))) {
        let lack = match cx.operands[at].policy() {
            Policy::Stack | Policy::Arg(_) | Policy::Out(_) => "has no slots",
            _ if is_member(at) || is_member(at + 1) => "forms no groups",
            _ => continue,
        };
        let class = cx.machine.class_name(cx.class(at));
        let cause = format!("class `{class}` is immovable, so it {lack}");
        return Err(cx.error(Problem::Immovable, at, cause));
    }
    Ok(())
}

/// The caller has put the arguments in place before the first instruction of an entry begins, but
/// that instruction's stack map cannot list its own outputs. A `given` output is like an argument.
fn arguments_at_safepoint(cx: &Context<'_, impl Function>) -> Checked {
    let safepoint = cx.function.safepoint(cx.inst);
    let is_lost = |&at: &usize| {
        let is_in_register = !matches!(cx.operands[at].policy(), Policy::Arg(_));
        cx.is_argument(at)
            && (cx.machine.trace(cx.ty(at)).is_some()
                || is_in_register && safepoint == Safepoint::RootsAndLive)
    };
    let Some(at) = (0..cx.operands.len()).find(is_lost) else { return Ok(()) };
    let cause = "is an argument, which this safepoint cannot list: \
                 give the safepoint an instruction of its own, after the block's first";
    let error = cx.error(Problem::Safepoint, at, cause).about(cx.value(at));
    Err(error.see(Place::Safepoint(cx.inst), "the argument is in place already"))
}

/// Accepts `ty`, whose class is not an ordinary one, only if it is a usable immovable one.
#[cold]
fn unusual_class(machine: &Machine, ty: Type, user: Place) -> Checked {
    let class = machine.type_class(ty);
    let overlaps = machine.overlaps_of(machine.allocatable(class));
    let (problem, flaw) = if machine.class_size(class) == 0 {
        (Problem::UnusableClass, "has size 0, so nothing may use it")
    } else if overlaps.is_empty() {
        (Problem::UnusableClass, "has no allocatable register, so nothing may use it")
    } else if machine.trace(ty).is_some() {
        (Problem::Immovable, "is immovable, so it can hold no traced value")
    } else if overlaps.iter().any(|reg| machine.is_movable(machine.reg_class(reg))) {
        (Problem::Immovable, "is immovable, but overlaps a class that is not")
    } else {
        return Ok(());
    };
    Err(InvalidFunction::new(
        problem,
        user,
        format!("class `{}` {flaw}", machine.class_name(class)),
    ))
}

#[cold]
fn unsatisfiable(cx: &Context<'_, impl Function>, at: usize) -> InvalidFunction {
    let machine = cx.machine;
    if cx.is_narrowed(at) {
        let needs = "finds no register";
        return slots::refusal(machine, cx.function, cx.value(at), cx.place(at), needs);
    }
    let lack = match cx.operands[at].policy() {
        Policy::Fixed(reg) | Policy::Given(reg) => {
            format!("`{}` is not free", machine.reg_name(reg))
        }
        Policy::Next(set) => {
            format!("no consecutive registers of `{}` are left", machine.set_name(set))
        }
        Policy::TiedEither(..) => "the register of neither input will do".into(),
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
