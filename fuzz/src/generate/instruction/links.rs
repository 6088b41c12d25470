//! Operands whose places depend on others: ties, groups, and the flags.

use super::composer::{Composer, Input};
use crate::Feature;
use regproof_lir::{Operand, Policy, Reg, RegSet, Role, Set};

const MOST_IN_GROUP: usize = 4;

impl Composer<'_, '_, '_, '_> {
    pub fn tie(&mut self, input: usize) -> Option<()> {
        let Input { value, free_reg, has_free_slot } = self.inputs[input];
        let (number, style) = (input as u16, &mut *self.scope.style);
        if has_free_slot && style.often(Feature::TiedAny) {
            return self.tie_in_memory(input);
        }
        let reg = free_reg?;
        let policy = match () {
            () if style.wants(Feature::TiedEither) => {
                let (own, rival) = (input as u8, self.rival(input)? as u8);
                self.scope
                    .style
                    .dice
                    .of(&[Policy::TiedEither(own, rival), Policy::TiedEither(rival, own)])
            }
            () if style.wants(Feature::Tied) => Policy::Tied(number),
            () if style.wants(Feature::TiedAny) => Policy::TiedAny(number),
            () => return None,
        };
        let role = self.tied_role();
        let ty = self.written_type(role, Some(self.class_of(value)))?;
        self.witness.tie(reg, self.lasts_as(role, ty))?;
        self.push_write(role, ty, policy);
        self.claim(input);
        if let Policy::TiedEither(a, b) = policy {
            [a, b].into_iter().for_each(|input| self.claim(input.into()));
        }
        let can_recover = policy == Policy::Tied(number)
            && role != Role::Temp
            && !(self.scope.is_traced(value) && self.at_safepoint)
            && !self.is_full();
        if can_recover && self.scope.style.often(Feature::Recovered) {
            self.operands.push(Operand::recovered(value));
        }
        Some(())
    }

    fn tie_in_memory(&mut self, input: usize) -> Option<()> {
        let (value, role) = (self.inputs[input].value, self.tied_role());
        let ty = self.written_type(role, Some(self.class_of(value)))?;
        let size = |ty| self.scope.machine.type_size(ty);
        (size(ty) == size(self.scope.type_of(value))).then(|| {
            self.push_write(role, ty, Policy::TiedAny(input as u16));
            self.claim(input);
        })
    }

    fn tied_role(&mut self) -> Role {
        match () {
            () if self.scope.style.wants(Feature::Temps) => Role::Temp,
            () if self.scope.style.wants(Feature::Early) => Role::EarlyOutput,
            () => Role::Output,
        }
    }

    /// Another input that the same operand could be tied to.
    fn rival(&mut self, input: usize) -> Option<usize> {
        let class = |at: usize| self.class_of(self.inputs[at].value);
        let fits = |&at: &usize| {
            at != input && self.inputs[at].free_reg.is_some() && class(at) == class(input)
        };
        let rivals: Vec<usize> = (0..self.inputs.len()).filter(fits).collect();
        self.scope.style.dice.pick(rivals)
    }

    /// Lets nothing more be tied to `input`.
    fn claim(&mut self, input: usize) {
        (self.inputs[input].free_reg, self.inputs[input].has_free_slot) = (None, false);
    }

    /// Now and then, adds operands in the registers that follow the latest operand's.
    pub fn group(&mut self) -> Option<()> {
        let (mut reg, role) = (self.last_reg.take()?, self.operands.last()?.role());
        let count = self.scope.style.count(Feature::Groups, MOST_IN_GROUP - 1);
        let machine = self.scope.machine;
        let next = |set: Set, reg: Reg| {
            let next = *machine.set_members(set).iter().skip_while(|&&it| it != reg).nth(1)?;
            machine.allocatable(machine.reg_class(reg)).contains(next).then_some(next)
        };
        let sets = machine.sets().filter(|&set| count > 0 && next(set, reg).is_some());
        let set = self.scope.style.dice.pick(sets)?;
        for _ in 0..count {
            reg = next(set, reg)?;
            self.member(role, set, reg)?;
        }
        Some(())
    }

    fn member(&mut self, role: Role, set: Set, reg: Reg) -> Option<()> {
        let (class, only) = (self.scope.machine.reg_class(reg), RegSet::of(reg));
        if role.is_input() {
            let focus = self.focus.replace(class);
            let value = self.value();
            self.focus = focus;
            let value = value.filter(|&value| self.class_of(value) == class)?;
            let (source, is_late) = (self.scope.sources[value.index()], role == Role::LateInput);
            self.witness.read(self.scope.style.dice, only, source, is_late)?;
            self.push_input(value, is_late, Policy::Next(set), Some(reg));
        } else {
            let ty = self.written_type(role, Some(class))?;
            let lasts_as = self.lasts_as(role, ty);
            self.witness.write(self.scope.style.dice, only, lasts_as, false)?;
            self.push_write(role, ty, Policy::Next(set));
        }
        Some(())
    }

    /// Now and then reads or defines a value of the immovable class. It reads one that is still in
    /// the register, or one that can be made again there, so that no move of it is ever needed.
    pub fn flags(&mut self) -> Option<()> {
        let machine = self.scope.machine;
        let class = machine.classes().find(|&class| !machine.is_movable(class))?;
        let reg = machine.allocatable(class).first()?;
        let mut reads = false;
        if !self.is_full() && self.scope.style.dice.one_in(2) {
            let scope = &mut *self.scope;
            let remakable = scope.values.iter().copied().filter(|it| scope.remakable.contains(it));
            let old = scope.style.dice.pick(remakable).filter(|_| scope.style.dice.one_in(3));
            // The `given` outputs may leave no registers for the inputs of a remake.
            scope.flags = old.filter(|_| !self.position.starts_pad).or(scope.flags);
            reads = scope.flags.is_some();
            self.operands.extend(scope.flags.map(Operand::input));
        }
        let is_clobbered = self.witness.clobbered.contains(reg);
        self.scope.flags.take_if(|_| is_clobbered);
        let is_alone = !self.operands.iter().any(|operand| operand.role().is_output());
        let can_remake = self.is_pure() && is_alone && !reads;
        let may_define = self.may_define && !is_clobbered && !self.is_full();
        if may_define && (can_remake || self.scope.style.wants(Feature::Immovable)) {
            let value = self.scope.define(machine.class_type(class));
            self.operands.push(Operand::output(value));
            self.scope.flags = Some(value);
            self.scope.remakable.extend(can_remake.then_some(value));
        }
        Some(())
    }
}
