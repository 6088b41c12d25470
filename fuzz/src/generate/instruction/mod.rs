//! One opaque instruction, with any mixture of operands that some choice of registers allows.

mod aliases;
mod composer;
mod links;

use super::scope::Scope;
use crate::Feature;
use crate::draft::DraftInst;
use composer::Composer;
use regproof_lir::{
    Attributes, Clobber, Literal, Operand, Policy, RegKind, RegSet, Role, Safepoint,
};

/// What a `pure` instruction cannot have.
const IMPURE: &[Feature] = &[
    Feature::Safepoints,
    Feature::Temps,
    Feature::Late,
    Feature::Out,
    Feature::Copies,
    Feature::Snapshots,
    Feature::EarlySnapshots,
    Feature::Recovered,
    Feature::Undefined,
    Feature::Parts,
    Feature::Inserts,
    Feature::Unread,
];
/// A second return writes no slot again. And the `given` outputs of a landing pad may leave no
/// register through which to fill one.
const IN_MEMORY: &[Feature] = &[Feature::Any, Feature::Stack, Feature::Out, Feature::TiedAny];

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub starts_entry: bool,
    /// Whether it may have `given` outputs.
    pub starts_pad: bool,
    pub may_return_twice: bool,
    /// How many successors it has, if it is a terminator.
    pub successors: Option<usize>,
}

pub(super) fn instruction(scope: &mut Scope<'_, '_, '_>, position: Position) -> DraftInst {
    let is_inner = position.successors.is_none() && !position.starts_pad;
    if is_inner
        && scope.style.wants(Feature::Constants)
        && let Some(inst) = constant(scope)
    {
        return inst;
    }
    let style = &mut *scope.style;
    let (kind, lacks) = match () {
        () if is_inner && !position.starts_entry && style.wants(Feature::Pure) => {
            (Attributes::PURE, IMPURE)
        }
        () if position.may_return_twice
            && style.wants(Feature::ReturnsTwice)
            && style.dice.one_in(3) =>
        {
            (Attributes::RETURNS_TWICE, IN_MEMORY)
        }
        () if position.starts_pad => (Attributes::NONE, IN_MEMORY),
        () => (Attributes::NONE, &[][..]),
    };
    let suspended = style.suspend(lacks);
    let mut inst = general(scope, position, kind);
    scope.style.resume(suspended);
    if kind != Attributes::RETURNS_TWICE && scope.style.wants(Feature::NoCall) {
        inst.attributes = inst.attributes | Attributes::NO_CALL;
    }
    if position.successors == Some(0) && scope.style.often(Feature::NoReturn) {
        inst.attributes = inst.attributes | Attributes::NO_RETURN;
    }
    inst
}

fn constant(scope: &mut Scope<'_, '_, '_>) -> Option<DraftInst> {
    let (machine, ty) = (scope.machine, scope.any_type());
    if machine.trace(ty).is_some() {
        return None;
    }
    let output = Operand::output(scope.define(ty));
    let mut inst = DraftInst { constant: true, ..DraftInst::new("const", [output]) };
    if scope.style.often(Feature::ZeroConstants) {
        inst.attributes = Attributes::ZERO;
    }
    if scope.style.has(Feature::Clobbers) && scope.style.often(Feature::ConstantClobbers) {
        let flags = machine.regs().find(|&reg| !machine.is_movable(machine.reg_class(reg)));
        let flags = flags.filter(|_| !scope.style.dice.one_in(4));
        let own = machine.allocatable(machine.type_class(ty));
        let others = machine.regs().filter(|&reg| !(own - machine.overlaps(reg)).is_empty());
        inst.clobbers.extend(flags.or_else(|| scope.style.dice.pick(others)).map(Clobber::Reg));
        scope.flags = None;
    }
    Some(inst)
}

/// An instruction that is `pure`, returns twice or is neither, as `kind` says.
fn general(scope: &mut Scope<'_, '_, '_>, position: Position, kind: Attributes) -> DraftInst {
    let (clobbers, clobbered) = clobbers(scope);
    let safepoint = match scope.style.wants(Feature::Safepoints) {
        true if scope.style.often(Feature::LiveSafepoints) => Safepoint::RootsAndLive,
        true => Safepoint::Roots,
        false => Safepoint::No,
    };
    let opcode = match position.successors {
        _ if position.starts_entry => "entry",
        _ if position.starts_pad => "pad",
        Some(0) => "return",
        Some(_) => "branch",
        None if kind == Attributes::RETURNS_TWICE => "setjmp",
        None if clobbers.is_empty() || kind == Attributes::PURE => "op",
        None => "call",
    };
    let mut operands = Composer::new(scope, position, kind, clobbered, safepoint).compose();
    operands.sort_by_key(|op| match op.role() {
        Role::Output | Role::EarlyOutput => 0,
        Role::Input | Role::LateInput => 1,
        Role::Temp => 2,
        _ => 3,
    });
    let literals = literals(scope, operands.iter().filter(|op| op.role().is_input()).count());
    // A safepoint cannot list the outputs that are in place before its own instruction.
    let is_argument = |op: &Operand| {
        let is_traced = op.value().is_some_and(|value| scope.is_traced(value));
        let is_listed_in_register = is_traced || safepoint == Safepoint::RootsAndLive;
        match op.policy() {
            Policy::Arg(_) => is_traced,
            Policy::Given(_) => is_listed_in_register,
            Policy::Fixed(reg) if position.starts_entry && op.role() == Role::Output => {
                is_listed_in_register && !scope.machine.overlaps(reg).intersects(clobbered)
            }
            _ => false,
        }
    };
    let safepoint = if operands.iter().any(is_argument) { Safepoint::No } else { safepoint };
    let is_idle = kind == Attributes::PURE && !operands.iter().any(|op| op.role().is_output());
    let attributes = if is_idle { Attributes::NONE } else { kind };
    DraftInst { clobbers, safepoint, literals, attributes, ..DraftInst::new(opcode, operands) }
}

fn clobbers(scope: &mut Scope<'_, '_, '_>) -> (Vec<Clobber>, RegSet) {
    let Scope { style, machine, .. } = scope;
    if !style.wants(Feature::Clobbers) {
        return (Vec::new(), RegSet::EMPTY);
    }
    if let Some(set) = style.dice.pick(machine.sets()).filter(|_| style.dice.one_in(2)) {
        return (vec![set.into()], machine.set_regs(set));
    }
    let odds = style.dice.of(&[4, 4, 2, 2, 1]);
    let regs: RegSet = machine.regs().filter(|_| style.dice.one_in(odds)).collect();
    (regs.iter().map(Clobber::Reg).collect(), regs)
}

fn literals(scope: &mut Scope<'_, '_, '_>, inputs: usize) -> Vec<(usize, Literal)> {
    let Scope { style, machine, .. } = scope;
    let mut literals = Vec::new();
    for _ in 0..style.count(Feature::Literals, 2) {
        let reserved = style.dice.reg(machine.regs_of_kind(RegKind::Reserved));
        let number = style.dice.of(&[0, 1, -5, 255, i128::from(i64::MIN), i128::MAX]);
        let float = style.dice.of(&[2.5, -0.0, 1e300, 3.0]);
        let choices = [Literal::Int(number), Literal::Float(float)].into_iter();
        let literal = style.dice.pick(choices.chain(reserved.map(Literal::Reg)));
        literals.extend(literal.map(|literal| (style.dice.between(0, inputs), literal)));
    }
    literals.sort_by_key(|&(after, _)| after);
    literals
}
