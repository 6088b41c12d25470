//! Instructions on general registers and flags.

use super::{Address, Cpu, Flags, Modelled};
use crate::bits::{Bits, number};
use iced_x86::{Instruction, Mnemonic::*, Register};
use z3::ast::{BV, Bool};

const AX: usize = 0;
const DX: usize = 2;

fn is_negative(bits: &BV) -> Bool {
    bits.bit(bits.get_size() - 1)
}

impl Flags {
    fn of(result: &BV, carry: Bool, overflow: Bool) -> Self {
        let (zero, sign) = (Some(result.is_zero()), Some(is_negative(result)));
        Self { carry: Some(carry), parity: None, zero, sign, overflow: Some(overflow) }
    }
}

impl Cpu {
    pub(super) fn condition(&self, it: &Instruction) -> Modelled<Bool> {
        let flag = |flag: &Option<Bool>| flag.clone().ok_or("this reads an undefined flag");
        let Flags { carry, parity, zero, sign, overflow } = &self.flags;
        let less = || Modelled::Ok(flag(sign)? ^ flag(overflow)?);
        Ok(match it.mnemonic() {
            Jo => flag(overflow)?,
            Jno => !flag(overflow)?,
            Jp => flag(parity)?,
            Jnp => !flag(parity)?,
            Je | Sete | Cmove => flag(zero)?,
            Jne | Setne => !flag(zero)?,
            Jb | Setb => flag(carry)?,
            Jae | Setae => !flag(carry)?,
            Jbe | Setbe => flag(carry)? | flag(zero)?,
            Ja | Seta => !(flag(carry)? | flag(zero)?),
            Jl | Setl => less()?,
            Jge | Setge => !less()?,
            Jle | Setle => less()? | flag(zero)?,
            Jg | Setg => !(less()? | flag(zero)?),
            _ => return Err("the model has no such instruction".into()),
        })
    }

    pub(super) fn integer(&mut self, it: &Instruction) -> Modelled {
        let size = Self::operand_size(it, 0);
        let result = match it.mnemonic() {
            Nop => return Ok(()),
            Mov | Movzx => self.read(it, 1)?.unsigned(size),
            Movsx | Movsxd => self.read(it, 1)?.signed(size),
            Not => !self.read(it, 0)?,
            Cmove => self.condition(it)?.ite(&self.read(it, 1)?, &self.read(it, 0)?),
            Add | Sub | Neg | And | Or | Xor => self.arithmetic(it)?,
            Cmp | Test => return self.arithmetic(it).map(drop),
            Shl | Shr | Sar | Rol | Ror if size >= 4 => self.shift(it)?,
            Imul if it.op_count() > 1 => self.multiply(it)?,
            Mul if size >= 4 => return self.multiply_wide(it),
            Cdq | Cqo => {
                let size = if it.mnemonic() == Cdq { 4 } else { 8 };
                self.store_register(
                    DX,
                    0,
                    &self.regs[AX].part(0, size).signed(2 * size).part(size, size),
                );
                return Ok(());
            }
            Push if size == 8 => {
                self.store_stack(self.rsp - 8, &self.read(it, 0)?);
                self.rsp -= 8;
                return Ok(());
            }
            Lea => match (self.address(it)?, it.op0_register()) {
                (Address::Other(address), _) => address.part(0, size),
                (Address::Stack(address), Register::RSP) => {
                    self.rsp = address;
                    return Ok(());
                }
                _ => return Err("the model has no such address".into()),
            },
            _ => self.condition(it)?.ite(&number(1, 1), &number(0, 1)),
        };
        self.write(it, &result)
    }

    fn arithmetic(&mut self, it: &Instruction) -> Modelled<BV> {
        let first = self.read(it, 0)?;
        let (a, b) = match it.mnemonic() {
            Neg => (number(0, first.size()), first),
            _ => (first, self.read(it, 1)?),
        };
        let never = || Bool::from_bool(false);
        let (result, carry, overflow) = match it.mnemonic() {
            Add => {
                let sum = &a + &b;
                (sum.clone(), sum.bvult(&a), is_negative(&((&a ^ &sum) & (&b ^ &sum))))
            }
            And | Test => (a & b, never(), never()),
            Or => (a | b, never(), never()),
            Xor => (a ^ b, never(), never()),
            _ => {
                let difference = &a - &b;
                let overflow = is_negative(&((&a ^ &b) & (&a ^ &difference)));
                self.flags = Flags::of(&difference, a.bvult(&b), overflow);
                self.flags.zero = Some(a.eq(b));
                return Ok(difference);
            }
        };
        self.flags = Flags::of(&result, carry, overflow);
        Ok(result)
    }

    fn shift(&mut self, it: &Instruction) -> Modelled<BV> {
        let bits = self.read(it, 0)?;
        let count = self.read(it, 1)?.unsigned(bits.size()) & (bits.get_size() - 1);
        let (size, twice) = (bits.size(), || bits.concat(&bits));
        self.flags = Flags::default();
        Ok(match it.mnemonic() {
            Shl => bits.bvshl(count),
            Shr => bits.bvlshr(count),
            Sar => bits.bvashr(count),
            Rol => twice().bvshl(count.unsigned(2 * size)).part(size, size),
            _ => twice().bvlshr(count.unsigned(2 * size)).part(0, size),
        })
    }

    fn multiply(&mut self, it: &Instruction) -> Modelled<BV> {
        let (a, b) = (self.read(it, it.op_count() - 2)?, self.read(it, it.op_count() - 1)?);
        let (product, wide) = (&a * &b, 2 * a.size());
        let lost = Some((a.signed(wide) * b.signed(wide)).ne(product.signed(wide)));
        self.flags = Flags { carry: lost.clone(), overflow: lost, ..Flags::default() };
        Ok(product)
    }

    fn multiply_wide(&mut self, it: &Instruction) -> Modelled {
        let factor = self.read(it, 0)?;
        let size = factor.size();
        let product = self.regs[AX].part(0, size).unsigned(2 * size) * factor.unsigned(2 * size);
        self.store_register(AX, 0, &product.part(0, size));
        self.store_register(DX, 0, &product.part(size, size));
        self.flags = Flags::default();
        Ok(())
    }

    /// Gives the paths that fault. So that Z3 need not compare dividers of two widths, those include
    /// every path on which the dividend does not fit its low half.
    pub(super) fn divide(&mut self, it: &Instruction) -> Modelled<Self> {
        let divisor = self.read(it, 0)?;
        let size = divisor.size();
        if size < 4 {
            return Err("the model has no narrow division".into());
        }
        let (low, high) = (self.regs[AX].part(0, size), self.regs[DX].part(0, size));
        let (faults, quotient, remainder) = if it.mnemonic() == Div {
            (!high.is_zero(), low.bvudiv(&divisor), low.bvurem(&divisor))
        } else {
            let overflows = low.eq(number(1 << (8 * size - 1), size)) & (!&divisor).is_zero();
            let is_wide = high.ne(low.signed(2 * size).part(size, size));
            (is_wide | overflows, low.bvsdiv(&divisor), low.bvsrem(&divisor))
        };
        let faulting = self.fork(&(faults | divisor.is_zero()));
        self.store_register(AX, 0, &quotient);
        self.store_register(DX, 0, &remainder);
        self.flags = Flags::default();
        Ok(faulting)
    }
}
