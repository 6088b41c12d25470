//! One opaque instruction, with any mixture of operands that some choice of registers allows.

use super::scope::Scope;
use super::witness::Witness;
use crate::Feature;
use crate::draft::DraftInst;
use crate::feature::MANY_OPERANDS;
use regproof_lir::{
    Class, Clobber, Literal, Operand, Policy, Reg, RegKind, RegSet, Role, Safepoint, Type, Value,
};

const MOST_OPERANDS: usize = 160;

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub starts_entry: bool,
    /// How many successors it has, if it is a terminator.
    pub successors: Option<usize>,
}

pub(super) fn instruction(scope: &mut Scope<'_, '_, '_>, position: Position) -> DraftInst {
    if position.successors.is_none() && scope.style.wants(Feature::Constants) {
        let ty = scope.any_type();
        if scope.machine.trace(ty).is_none() {
            let output = Operand::output(scope.define(ty));
            return DraftInst { constant: true, ..DraftInst::new("const", [output]) };
        }
    }
    let (clobbers, clobbered) = clobbers(scope);
    let safepoint = match scope.style.wants(Feature::Safepoints) {
        true if scope.style.often(Feature::LiveSafepoints) => Safepoint::RootsAndLive,
        true => Safepoint::Roots,
        false => Safepoint::No,
    };
    let opcode = match position.successors {
        _ if position.starts_entry => "entry",
        Some(0) => "return",
        Some(_) => "branch",
        None if clobbers.is_empty() => "op",
        None => "call",
    };
    let mut composer = Composer {
        witness: Witness::new(scope.machine, clobbered, scope.style.has(Feature::FullPressure)),
        may_define: position.successors.is_none() || scope.style.has(Feature::TerminatorOutputs),
        at_safepoint: safepoint != Safepoint::No,
        scope,
        position,
        operands: Vec::new(),
        inputs: Vec::new(),
        focus: None,
        area_ends: [0; 2],
    };
    composer.compose();
    let (mut operands, inputs) = (composer.operands, composer.inputs.len());
    operands.sort_by_key(|op| match op.role() {
        Role::Output | Role::EarlyOutput => 0,
        Role::Input | Role::LateInput => 1,
        Role::Temp => 2,
        _ => 3,
    });
    let literals = literals(scope, inputs);
    // A safepoint cannot list the arguments that its own instruction names.
    let is_argument = |op: &Operand| {
        let is_traced =
            op.value().is_some_and(|v| scope.machine.trace(scope.draft.types[v.index()]).is_some());
        let needs_listing = match op.policy() {
            Policy::Arg(_) => is_traced,
            Policy::Fixed(reg) if !scope.machine.overlaps(reg).intersects(clobbered) => {
                is_traced || safepoint == Safepoint::RootsAndLive
            }
            _ => false,
        };
        position.starts_entry && op.role() == Role::Output && needs_listing
    };
    let safepoint = if operands.iter().any(is_argument) { Safepoint::No } else { safepoint };
    DraftInst { clobbers, safepoint, literals, ..DraftInst::new(opcode, operands) }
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

struct Input {
    value: Value,
    /// Its register in the witness, while something could still be tied to it.
    free_reg: Option<Reg>,
}

struct Composer<'c, 's, 'd, 'a> {
    scope: &'c mut Scope<'s, 'd, 'a>,
    position: Position,
    witness: Witness<'s>,
    may_define: bool,
    at_safepoint: bool,
    operands: Vec<Operand>,
    inputs: Vec<Input>,
    /// The class that the instruction tries to fill.
    focus: Option<Class>,
    /// Where the incoming and the outgoing argument slots end so far.
    area_ends: [u16; 2],
}

impl Composer<'_, '_, '_, '_> {
    fn compose(&mut self) {
        let (inputs, outputs) = self.counts();
        // What is written early chooses first or last, so that either side can crowd the other.
        let early_first = self.scope.style.dice.one_in(2);
        if early_first {
            self.early_writes();
        }
        for _ in 0..inputs {
            self.input();
        }
        for input in 0..self.inputs.len() {
            self.tie(input);
        }
        if !early_first {
            self.early_writes();
        }
        for _ in 0..outputs {
            self.write(Role::Output);
        }
        for _ in 0..self.scope.style.count(Feature::Copies, 2) {
            self.copy();
        }
        self.snapshots();
    }

    /// How many inputs and outputs to try for.
    fn counts(&mut self) -> (usize, usize) {
        let Scope { style, machine, types, values, .. } = &mut *self.scope;
        if style.wants(Feature::FullPressure) && style.dice.one_in(3) {
            let class = *self.focus.insert(machine.type_class(style.dice.of(types)));
            let all = machine.allocatable(class).len() + 2;
            return style.dice.of(&[(all, all), (all, 1), (2, all)]);
        }
        if style.wants(Feature::ManyOperands) && style.dice.one_in(6) {
            return (
                style.dice.between(MANY_OPERANDS / 2, 2 * MANY_OPERANDS),
                style.dice.few(MANY_OPERANDS),
            );
        }
        match self.position.successors {
            _ if values.is_empty() => (0, style.dice.between(1, 8)),
            Some(0) => (style.dice.few(8), style.count(Feature::TerminatorOutputs, 2)),
            Some(_) => (style.dice.few(3), style.count(Feature::TerminatorOutputs, 3)),
            None => (style.dice.between(0, 3), style.dice.of(&[1, 1, 1, 0, 2, 3])),
        }
    }

    fn is_full(&self) -> bool {
        let has_many = self.scope.style.has(Feature::ManyOperands);
        self.operands.len() + 1 >= if has_many { MOST_OPERANDS } else { MANY_OPERANDS }
    }

    fn class_of(&self, value: Value) -> Class {
        self.scope.machine.type_class(self.scope.draft.types[value.index()])
    }

    /// A value for one more operand to read.
    fn value(&mut self) -> Option<Value> {
        let read = self.operands.iter().filter(|op| !op.role().is_output());
        let mut read: Vec<Value> = read.filter_map(|op| op.value()).collect();
        if self.is_full() {
            return None;
        }
        if !read.is_empty() && self.scope.style.wants(Feature::RepeatedValues) {
            return self.scope.style.dice.pick(read);
        }
        let recent = self.scope.style.dice.of(&[4, usize::MAX]);
        read.sort_unstable();
        let fresh = self.scope.values.iter().rev().copied();
        let fresh = fresh.filter(|value| read.binary_search(value).is_err());
        let fresh =
            fresh.filter(|&value| self.focus.is_none_or(|class| class == self.class_of(value)));
        let fresh: Vec<Value> = fresh.take(recent).collect();
        self.scope.style.dice.pick(fresh)
    }

    /// A type that an operand of `role` may be written with, of `class` if there is one.
    fn written_type(&mut self, role: Role, class: Option<Class>) -> Option<Type> {
        if self.is_full() || role != Role::Temp && !self.may_define {
            return None;
        }
        let Scope { style, machine, types, .. } = &mut *self.scope;
        let may_be_traced = match role {
            Role::EarlyOutput => !self.at_safepoint,
            Role::Temp => !self.at_safepoint || style.has(Feature::TracedTemps),
            _ => true,
        };
        let fits = |&ty: &Type| {
            class.is_none_or(|class| class == machine.type_class(ty))
                && (may_be_traced || machine.trace(ty).is_none())
        };
        style.dice.pick(types.iter().copied().filter(fits))
    }

    /// A policy that `reg` meets.
    fn register_policy(&mut self, reg: Reg) -> Policy {
        let Scope { style, machine, .. } = &mut *self.scope;
        if style.wants(Feature::Fixed) {
            return Policy::Fixed(reg);
        }
        let sets = machine.sets().filter(|&set| machine.set_regs(set).contains(reg));
        let set = style.wants(Feature::Subsets).then(|| style.dice.pick(sets)).flatten();
        set.map_or(Policy::Reg, Policy::Subset)
    }

    /// A policy that needs no register: now and then, or, if there is `no_register`, where allowed.
    fn memory_policy(&mut self, no_register: bool) -> Option<Policy> {
        let style = &mut *self.scope.style;
        let mut policies =
            [(Feature::Any, Policy::Any), (Feature::Stack, Policy::Stack)].into_iter();
        let chosen =
            policies.find(|&(f, _)| if no_register { style.has(f) } else { style.wants(f) });
        chosen.map(|(_, policy)| policy)
    }

    /// The offset of a new slot in the incoming or the outgoing area.
    fn argument_slot(&mut self, is_outgoing: bool, ty: Type) -> u16 {
        let (size, end) =
            (self.scope.machine.move_size(ty), &mut self.area_ends[usize::from(is_outgoing)]);
        let align = self.scope.machine.argument_slot_align(size);
        let gap = if self.scope.style.dice.one_in(4) { align } else { 0 };
        *end = end.next_multiple_of(align) + gap + size;
        *end - size
    }

    fn input(&mut self) -> Option<()> {
        let value = self.value()?;
        let is_late = self.scope.style.wants(Feature::Late);
        let mut reg = None;
        let policy = if !is_late && self.scope.style.wants(Feature::Out) {
            let is_passed =
                |op: &&Operand| op.value() == Some(value) && matches!(op.policy(), Policy::Out(_));
            let earlier = self.operands.iter().find(is_passed).map(|op| op.policy());
            let ty = self.scope.draft.types[value.index()];
            earlier
                .filter(|_| self.scope.style.dice.one_in(2))
                .unwrap_or_else(|| Policy::Out(self.argument_slot(true, ty)))
        } else {
            let memory = self.memory_policy(false);
            // An `any` input needs a register only so that something can be tied to it.
            if memory.is_none()
                || memory == Some(Policy::Any) && self.scope.style.often(Feature::Tied)
            {
                let (class, source) = (self.class_of(value), self.scope.sources[value.index()]);
                reg = self.witness.read(self.scope.style.dice, class, source, is_late);
            }
            memory
                .or_else(|| reg.map(|reg| self.register_policy(reg)))
                .or_else(|| self.memory_policy(true))?
        };
        let operand = if is_late { Operand::late_input(value) } else { Operand::input(value) };
        self.operands.push(operand.with(policy));
        self.inputs.push(Input { value, free_reg: reg.filter(|_| !is_late) });
        Some(())
    }

    fn early_writes(&mut self) {
        let most = if self.focus.is_some() { 8 } else { 3 };
        for (feature, role) in [(Feature::Temps, Role::Temp), (Feature::Early, Role::EarlyOutput)] {
            for _ in 0..self.scope.style.count(feature, most) {
                self.write(role);
            }
        }
    }

    fn write(&mut self, role: Role) -> Option<()> {
        let ty = self.written_type(role, self.focus)?;
        let is_argument = role == Role::Output
            && self.position.starts_entry
            && self.scope.style.often(Feature::Arg);
        let policy = if is_argument {
            Policy::Arg(self.argument_slot(false, ty))
        } else if let Some(policy) = self.memory_policy(false) {
            policy
        } else {
            let (class, is_named) =
                (self.scope.machine.type_class(ty), self.scope.style.has(Feature::Fixed));
            let lasts_as = self.lasts_as(role, ty);
            match self.witness.write(self.scope.style.dice, class, lasts_as, is_named) {
                Some(reg) if role == Role::Output && self.witness.clobbered.contains(reg) => {
                    Policy::Fixed(reg)
                }
                Some(reg) => self.register_policy(reg),
                None => self.memory_policy(true)?,
            }
        };
        self.push_write(role, ty, policy);
        Some(())
    }

    /// The collector reads a traced temp after the clobbers, so it lasts as an early output does.
    fn lasts_as(&self, role: Role, ty: Type) -> Role {
        let is_root =
            role == Role::Temp && self.at_safepoint && self.scope.machine.trace(ty).is_some();
        if is_root { Role::EarlyOutput } else { role }
    }

    fn push_write(&mut self, role: Role, ty: Type, policy: Policy) {
        let operand = match role {
            Role::Temp => Operand::temp(ty),
            Role::EarlyOutput => Operand::early_output(self.scope.define(ty)),
            _ => Operand::output(self.scope.define(ty)),
        };
        self.operands.push(operand.with(policy));
    }

    fn tie(&mut self, input: usize) -> Option<()> {
        let Input { value, free_reg } = self.inputs[input];
        let style = &mut *self.scope.style;
        let reg = free_reg.filter(|_| style.wants(Feature::Tied))?;
        let role = match () {
            () if style.wants(Feature::Temps) => Role::Temp,
            () if style.wants(Feature::Early) => Role::EarlyOutput,
            () => Role::Output,
        };
        let ty = self.written_type(role, Some(self.class_of(value)))?;
        self.witness.tie(reg, self.lasts_as(role, ty))?;
        self.push_write(role, ty, Policy::Tied(input as u16));
        let is_traced = self.scope.machine.trace(self.scope.draft.types[value.index()]).is_some();
        let can_recover =
            role != Role::Temp && !(is_traced && self.at_safepoint) && !self.is_full();
        if can_recover && self.scope.style.often(Feature::Recovered) {
            self.operands.push(Operand::recovered(value));
        }
        Some(())
    }

    fn copy(&mut self) {
        let input = self.scope.style.dice.below(self.inputs.len());
        if input < self.inputs.len() && self.may_define && !self.is_full() {
            let original = self.inputs[input].value.index();
            let copy = self.scope.define(self.scope.draft.types[original]);
            self.scope.sources[copy.index()] = self.scope.sources[original];
            self.operands.push(Operand::output(copy).with(Policy::Same(input as u16)));
        }
    }

    fn snapshots(&mut self) {
        let most = if self.scope.style.dice.one_in(8) { 2 * MANY_OPERANDS } else { 6 };
        self.focus = None;
        for _ in 0..self.scope.style.count(Feature::Snapshots, most) {
            let value = self.value();
            self.operands.extend(value.map(Operand::snapshot));
        }
        for _ in 0..self.scope.style.count(Feature::EarlySnapshots, most) {
            let value = self.value();
            self.operands.extend(value.map(Operand::early_snapshot));
        }
    }
}
