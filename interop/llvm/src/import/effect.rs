//! Which instructions only move bits about. An allocator may add and delete those, and no others.

use crate::record::{Code, Inst, Operand, Reg, Register, Round};
use crate::target::{Meaning, Target};

/// An operand, for telling whether two instructions compute the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Term {
    Undefined,
    Register(Register),
    Imm(i64),
    Frame(i32),
    Mask(usize),
    Block(usize),
    Symbol(usize),
}

impl From<&Operand> for Term {
    fn from(operand: &Operand) -> Self {
        match *operand {
            Operand::Reg(reg) if reg.is(Reg::UNDEF) && !reg.is(Reg::DEF) => Self::Undefined,
            Operand::Reg(reg) => {
                Self::Register(reg.stands_for().map_or(reg.register, Register::Virtual))
            }
            Operand::Imm(value) => Self::Imm(value),
            Operand::Frame(index) => Self::Frame(index),
            Operand::Mask(mask) => Self::Mask(mask),
            Operand::Block(number) => Self::Block(number),
            Operand::Symbol(symbol) => Self::Symbol(symbol),
        }
    }
}

/// How bits are computed. Two instructions that have the same recipe and read the same values agree.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Recipe {
    Integer(Term),
    /// A load of so many bytes, or of a whole register, from this address.
    Load(Option<u16>, Vec<Term>),
    /// The contents of a reserved register that never changes.
    Reserved(usize),
    Opcode(usize, Vec<Term>),
}

impl Recipe {
    pub const ZERO: Self = Self::Integer(Term::Imm(0));

    /// The recipe of the result of `inst`.
    pub fn of(target: &Target, inst: &Inst) -> Self {
        let terms: Vec<Term> = inst.explicit_inputs().map(Term::from).collect();
        match (target.meaning(inst), &terms[..]) {
            (Meaning::Integer(size, Some(value)), _) => Self::integer(Term::Imm(value), size),
            (Meaning::Integer(size, None), &[term]) => Self::integer(term, size),
            (Meaning::Load(size), _) => Self::Load(size, terms),
            _ => Self::Opcode(inst.opcode, terms),
        }
    }

    /// LLVM may write a narrow immediate as signed or as unsigned.
    fn integer(term: Term, size: u16) -> Self {
        let unused = 64 - 8 * size;
        Self::Integer(if let Term::Imm(value) = term {
            Term::Imm(value << unused >> unused)
        } else {
            term
        })
    }

    fn of_reserved(target: &Target, register: usize) -> Self {
        if target.is_zero_register(register) { Self::ZERO } else { Self::Reserved(register) }
    }
}

/// A byte of a spill slot.
#[derive(Clone, Copy)]
pub struct Address {
    pub slot: usize,
    pub offset: i64,
}

pub enum Effect {
    /// It does something else, and must be on both sides unless it is dead.
    Opaque,
    Undefine(Reg),
    /// Unless it `always_runs`, LLVM deletes it where both are one register.
    Copy {
        to: Reg,
        from: Reg,
        always_runs: bool,
    },
    Constant {
        to: Reg,
        recipe: Recipe,
    },
    /// Of `size` bytes of each register, or else all of them.
    Reload {
        to: Vec<Reg>,
        from: Address,
        size: Option<u16>,
    },
    Spill {
        to: Address,
        from: Vec<Reg>,
        size: Option<u16>,
    },
    SpillConstant {
        to: Address,
        recipe: Recipe,
        size: u16,
    },
}

/// One of the two sides of a round.
#[derive(Clone, Copy)]
pub struct Side<'r> {
    target: &'r Target,
    round: &'r Round,
    code: &'r Code,
    is_before: bool,
}

impl<'r> Side<'r> {
    pub fn before(target: &'r Target, round: &'r Round) -> Self {
        Self { target, round, code: &round.before, is_before: true }
    }

    pub fn after(target: &'r Target, round: &'r Round) -> Self {
        Self { target, round, code: &round.after, is_before: false }
    }

    pub fn effect(self, inst: &Inst) -> Effect {
        self.spill_code(inst).or_else(|| self.definition(inst)).unwrap_or(Effect::Opaque)
    }

    /// The address that starts at operand `at` of `inst`, if it is a plain one in a spill slot.
    pub fn address(self, inst: &Inst, at: usize) -> Option<Address> {
        let (slot, isa) = (self.code.spill_slot(&inst.operands[at])?, self.target.isa);
        let mut others =
            inst.operands[at..].iter().take(isa.address_length).filter_map(Operand::reg);
        if others.any(|reg| !reg.is(Reg::IMPLICIT) && reg.register != Register::Physical(0)) {
            return None;
        }
        match inst.operands.get(at + isa.displacement) {
            _ if self.target.meaning(inst) == Meaning::ReadsPart => {
                Some(Address { slot, offset: 0 })
            }
            // Other targets scale the displacement, and LLVM's spill code leaves it at zero.
            Some(&Operand::Imm(offset)) if isa.displacement > 1 || offset == 0 => {
                Some(Address { slot, offset })
            }
            Some(Operand::Reg(_)) | None => Some(Address { slot, offset: 0 }),
            Some(_) => None,
        }
    }

    fn spill_code(self, inst: &Inst) -> Option<Effect> {
        let at = inst.operands.iter().position(|it| self.code.spill_slot(it).is_some())?;
        let address = self.address(inst, at)?;
        let explicit = inst.regs().map(|(_, reg)| *reg).filter(|reg| !reg.is(Reg::IMPLICIT));
        let regs: Vec<Reg> = explicit.filter(|reg| reg.register != Register::Physical(0)).collect();
        match (self.target.meaning(inst), &regs[..]) {
            (Meaning::Load(size), _) => Some(Effect::Reload { to: regs, from: address, size }),
            (Meaning::Store(size), [reg]) if self.round.allocatable(reg).is_none() => {
                let register = reg.physical()?;
                let size = size.unwrap_or(self.target.pieces(register).first()?.size);
                Some(Effect::SpillConstant {
                    to: address,
                    recipe: Recipe::of_reserved(self.target, register),
                    size,
                })
            }
            (Meaning::Store(size), _) => Some(Effect::Spill { to: address, from: regs, size }),
            (Meaning::StoreInteger(size), _) => {
                let recipe = Recipe::integer(inst.explicit_inputs().last()?.into(), size);
                Some(Effect::SpillConstant { to: address, recipe, size })
            }
            _ => None,
        }
    }

    fn definition(self, inst: &Inst) -> Option<Effect> {
        let to = *inst.result()?;
        if self.is_before && self.round.allocatable(&to).is_none() {
            return None;
        }
        match self.target.meaning(inst) {
            Meaning::Undefine => Some(Effect::Undefine(to)),
            Meaning::Copy => self.copy(inst, to, *inst.explicit_inputs().next()?.reg()?, false),
            Meaning::Widen => {
                let &Operand::Imm(sub) = inst.explicit_inputs().last()? else { return None };
                let to = Reg { sub: sub as usize, flags: to.flags | Reg::UNDEF, class: None, ..to };
                self.copy(inst, to, *inst.explicit_inputs().find_map(Operand::reg)?, false)
            }
            Meaning::Move => {
                let mut others = inst.explicit_inputs().filter(|it| !self.is_zero(it));
                match (others.next(), others.next()) {
                    (None, _) => Some(Effect::Constant { to, recipe: Recipe::ZERO }),
                    // A number that is not zero, such as a shift, makes two with the register.
                    (Some(Operand::Reg(from)), None) => self.copy(inst, to, *from, true),
                    _ => self.constant(inst, to),
                }
            }
            _ => self.constant(inst, to),
        }
    }

    fn is_zero(self, operand: &Operand) -> bool {
        let register = operand.reg().and_then(Reg::physical);
        *operand == Operand::Imm(0) || register.is_some_and(|it| self.target.is_zero_register(it))
    }

    fn copy(self, inst: &Inst, to: Reg, from: Reg, always_runs: bool) -> Option<Effect> {
        if from.is(Reg::UNDEF) && (self.is_before || !always_runs) {
            return Some(Effect::Undefine(to));
        } else if self.round.allocatable(&from).is_some() {
            return Some(Effect::Copy { to, from, always_runs });
        }
        let recipe = Recipe::of_reserved(self.target, from.physical()?);
        let is_constant =
            !self.is_before || recipe == Recipe::ZERO || inst.is(Inst::REMATERIALIZABLE);
        is_constant.then_some(Effect::Constant { to, recipe })
    }

    fn constant(self, inst: &Inst, to: Reg) -> Option<Effect> {
        // LLVM calls no instruction rematerializable once it defines a physical register.
        let is_pure = inst.is(if self.is_before {
            Inst::REMATERIALIZABLE
        } else {
            Inst::REMOVABLE | Inst::REMATERIALIZABLE
        });
        let is_idle = |reg: &Reg| match reg.register {
            _ if self.round.allocatable(reg).is_none() => true,
            _ if !reg.is(Reg::DEF) => {
                reg.is(Reg::UNDEF) || reg.is(Reg::IMPLICIT) && !self.is_before
            }
            Register::Virtual(_) => reg.register == to.register && reg.is(Reg::IMPLICIT),
            Register::Physical(_) => {
                reg.is(Reg::IMPLICIT) && (reg.is(Reg::DEAD) || !self.is_before)
            }
        };
        let names_slot = inst.operands.iter().any(|it| self.code.spill_slot(it).is_some());
        (is_pure && !names_slot && inst.regs().skip(1).all(|(_, reg)| is_idle(reg)))
            .then(|| Effect::Constant { to, recipe: Recipe::of(self.target, inst) })
    }
}
