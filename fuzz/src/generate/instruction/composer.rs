//! The operands of one instruction, invented one at a time.

use super::Position;
use crate::Feature;
use crate::feature::MANY_OPERANDS;
use crate::generate::{scope::Scope, witness::Witness};
use regproof_lir::{Attributes, Class, Operand, Policy, Reg, RegSet, Role, Safepoint, Type, Value};

const MOST_OPERANDS: usize = 160;

#[derive(Clone, Copy)]
pub(super) struct Input {
    pub value: Value,
    /// Its register in the witness, while something could still be tied to it.
    pub free_reg: Option<Reg>,
    /// Whether it can be in a slot, and something could still be tied to it there.
    pub has_free_slot: bool,
}

pub(super) struct Composer<'c, 's, 'd, 'a> {
    pub scope: &'c mut Scope<'s, 'd, 'a>,
    pub position: Position,
    /// `PURE`, `RETURNS_TWICE` or neither.
    kind: Attributes,
    pub witness: Witness<'s>,
    pub may_define: bool,
    pub at_safepoint: bool,
    pub operands: Vec<Operand>,
    pub inputs: Vec<Input>,
    /// The class that the instruction tries to fill.
    pub focus: Option<Class>,
    /// Where the incoming and the outgoing argument slots end so far.
    area_ends: [u16; 2],
    /// The latest operand's register, if a group could go on from it.
    pub last_reg: Option<Reg>,
}

impl<'c, 's, 'd, 'a> Composer<'c, 's, 'd, 'a> {
    pub fn new(
        scope: &'c mut Scope<'s, 'd, 'a>,
        position: Position,
        kind: Attributes,
        clobbers: RegSet,
        safepoint: Safepoint,
    ) -> Self {
        Self {
            witness: Witness::new(scope.machine, clobbers, scope.style.has(Feature::FullPressure)),
            may_define: position.successors.is_none()
                || scope.style.has(Feature::TerminatorOutputs),
            at_safepoint: safepoint != Safepoint::No,
            scope,
            position,
            kind,
            operands: Vec::new(),
            inputs: Vec::new(),
            focus: None,
            area_ends: [0; 2],
            last_reg: None,
        }
    }

    pub fn compose(mut self) -> Vec<Operand> {
        if self.position.starts_pad {
            for _ in 0..self.scope.style.dice.between(1, 3) {
                self.given();
            }
        }
        // An extraction or an insertion is mostly an instruction of its own.
        if self.alias().is_some() && !self.scope.style.dice.one_in(4) {
            self.flags();
            return self.operands;
        }
        let (inputs, outputs) = self.counts();
        // What is written early chooses first or last, so that either side can crowd the other.
        let early_first = self.scope.style.dice.one_in(2);
        if early_first {
            self.early_writes();
        }
        for _ in 0..inputs {
            if let Some(value) = self.value() {
                self.input(value);
                self.group();
            }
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
        for _ in 0..self.scope.style.count(Feature::Undefined, 2) {
            self.undefined();
        }
        self.snapshots();
        self.flags();
        self.operands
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
            None if self.kind == Attributes::PURE => {
                (style.dice.between(0, 3), style.dice.of(&[1, 1, 1, 1, 0, 2]))
            }
            None => (style.dice.between(0, 3), style.dice.of(&[1, 1, 1, 0, 2, 3])),
        }
    }

    pub fn is_full(&self) -> bool {
        let has_many = self.scope.style.has(Feature::ManyOperands);
        self.operands.len() + 1 >= if has_many { MOST_OPERANDS } else { MANY_OPERANDS }
    }

    pub fn class_of(&self, value: Value) -> Class {
        self.scope.machine.type_class(self.scope.type_of(value))
    }

    pub fn is_pure(&self) -> bool {
        self.kind == Attributes::PURE
    }

    /// A value for one more operand to read.
    pub fn value(&mut self) -> Option<Value> {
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
        let fresh = fresh.filter(|&value| {
            self.scope.is_movable(value) && !(self.is_pure() && self.scope.is_traced(value))
        });
        let fresh =
            fresh.filter(|&value| self.focus.is_none_or(|class| class == self.class_of(value)));
        let fresh: Vec<Value> = fresh.take(recent).collect();
        self.scope.style.dice.pick(fresh)
    }

    /// A type that an operand of `role` may be written with, of `class` if there is one.
    pub fn written_type(&mut self, role: Role, class: Option<Class>) -> Option<Type> {
        if self.is_full() || role != Role::Temp && !self.may_define {
            return None;
        }
        let Scope { style, machine, types, .. } = &mut *self.scope;
        let may_be_traced = match role {
            _ if !self.kind.is_empty() => false,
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

    pub fn input(&mut self, value: Value) -> Option<()> {
        self.last_reg = None;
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
                let regs = self.scope.machine.allocatable(self.class_of(value));
                let source = self.scope.sources[value.index()];
                reg = self.witness.read(self.scope.style.dice, regs, source, is_late);
            }
            self.last_reg = reg.filter(|_| memory.is_none());
            memory
                .or_else(|| reg.map(|reg| self.register_policy(reg)))
                .or_else(|| self.memory_policy(true))?
        };
        self.push_input(value, is_late, policy, reg);
        Some(())
    }

    pub fn push_input(&mut self, value: Value, is_late: bool, policy: Policy, reg: Option<Reg>) {
        let operand = if is_late { Operand::late_input(value) } else { Operand::input(value) };
        self.operands.push(operand.with(policy));
        let has_free_slot = !is_late && matches!(policy, Policy::Any | Policy::Stack);
        self.inputs.push(Input { value, free_reg: reg.filter(|_| !is_late), has_free_slot });
    }

    /// A `given` output has its register from before the inputs are read, as an early one does.
    fn given(&mut self) -> Option<()> {
        let ty = self.written_type(Role::Output, None)?;
        let machine = self.scope.machine;
        let given = self.operands.iter().filter_map(|operand| match operand.policy() {
            Policy::Given(reg) => Some(reg),
            _ => None,
        });
        let taken = machine.overlaps_of(given.collect());
        // The moves for the block's phis need a register of each class.
        let leaves_room = |&reg: &Reg| {
            let left = |&ty: &Type| {
                machine.allocatable(machine.type_class(ty)) - taken - machine.overlaps(reg)
            };
            self.position.starts_entry || self.scope.types.iter().all(|ty| !left(ty).is_empty())
        };
        let regs = machine.allocatable(machine.type_class(ty)).iter().filter(leaves_room).collect();
        let reg = self.witness.write(self.scope.style.dice, regs, Role::EarlyOutput, false)?;
        self.push_write(Role::Output, ty, Policy::Given(reg));
        Some(())
    }

    fn undefined(&mut self) -> Option<()> {
        let ty = self.written_type(Role::Output, None)?;
        let is_plain = self.scope.machine.trace(ty).is_none();
        is_plain.then(|| self.push_write(Role::Output, ty, Policy::Undefined))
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
        self.last_reg = None;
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
            let (regs, lasts_as) = (self.scope.machine.allocatable(class), self.lasts_as(role, ty));
            self.last_reg = self.witness.write(self.scope.style.dice, regs, lasts_as, is_named);
            match self.last_reg {
                Some(reg) if role == Role::Output && self.witness.clobbered.contains(reg) => {
                    Policy::Fixed(reg)
                }
                Some(reg) => self.register_policy(reg),
                None => self.memory_policy(true)?,
            }
        };
        self.push_write(role, ty, policy);
        self.group();
        Some(())
    }

    /// The collector reads a traced temp after the clobbers, so it lasts as an early output does.
    pub fn lasts_as(&self, role: Role, ty: Type) -> Role {
        let is_root =
            role == Role::Temp && self.at_safepoint && self.scope.machine.trace(ty).is_some();
        if is_root { Role::EarlyOutput } else { role }
    }

    pub fn push_write(&mut self, role: Role, ty: Type, policy: Policy) {
        let operand = match role {
            Role::Temp => Operand::temp(ty),
            Role::EarlyOutput => Operand::early_output(self.scope.define(ty)),
            _ => Operand::output(self.scope.define(ty)),
        };
        operand.value().into_iter().for_each(|value| self.scope.derive(value));
        self.operands.push(operand.with(policy));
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
