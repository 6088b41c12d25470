//! The LIR machine of a request. No two of its registers overlap, which keeps the allocator on its fast paths:
//! a narrow register is a narrow type in the one register.

use crate::messages::{Bank, Register, Request};
use regproof_lir::{ByteOrder, Machine, MachineBuilder, MachineError, Reg, RegKind, Set, Type};

/// Up to 64 bytes.
const WIDTHS: usize = 7;

/// The machines so far. A module has few, which differ in their reserved registers and widest values.
#[derive(Default)]
pub struct Machines(Vec<Known>);

pub struct Known {
    registers: Vec<Register>,
    banks: Vec<Bank>,
    pub machine: Machine,
    /// By bank and width.
    pub types: Vec<[Type; WIDTHS]>,
    sets: Vec<u64>,
    /// The sets of the latest request's subsets.
    pub subsets: Vec<Set>,
}

/// The members of a set of registers.
pub fn members(mut registers: u64) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let first = (registers != 0).then(|| Reg::new(registers.trailing_zeros() as u8));
        registers &= registers.wrapping_sub(1);
        first
    })
}

impl Machines {
    pub fn get(&mut self, request: &Request) -> Result<&Known, MachineError> {
        let suits = |it: &Known| it.banks == *request.banks && it.registers == *request.registers;
        let position = self.0.iter().position(suits).unwrap_or(self.0.len());
        if position == self.0.len() {
            self.0.push(Known::new(request)?);
        }
        let known = &mut self.0[position];
        known.subsets.clear();
        for &subset in request.subsets.iter() {
            let set = known.set(subset)?;
            known.subsets.push(set);
        }
        Ok(known)
    }
}

impl Known {
    fn new(request: &Request) -> Result<Self, MachineError> {
        let mut builder = MachineBuilder::new("llvm");
        let (mut classes, mut types) = (Vec::new(), Vec::new());
        for (number, bank) in request.banks.iter().enumerate() {
            let class = builder.class(&format!("bank{number}"), 1 << bank.widest)?;
            let mut own = [builder.machine().class_type(class); WIDTHS];
            for width in bank.narrowest..bank.widest {
                let size = 1 << width;
                builder.width(class, size)?;
                own[usize::from(width)] =
                    builder.ty(&format!("bank{number}.{size}"), class, Some(size), None)?;
            }
            classes.push(class);
            types.push(own);
        }
        for (number, register) in request.registers.iter().enumerate() {
            let kind = if register.is_saved { RegKind::Saved } else { RegKind::Volatile };
            builder.reg(classes[usize::from(register.bank)], &format!("r{number}"), kind)?;
        }
        // A slot is always read at the width that it was written, so either order would do.
        builder.byte_order(ByteOrder::Little);
        builder.ignore_upper_bits(true);
        Ok(Self {
            registers: request.registers.to_vec(),
            banks: request.banks.to_vec(),
            machine: builder.finish(),
            types,
            sets: Vec::new(),
            subsets: Vec::new(),
        })
    }

    fn set(&mut self, registers: u64) -> Result<Set, MachineError> {
        if let Some(position) = self.sets.iter().position(|&it| it == registers) {
            return Ok(Set::new(position as u16));
        }
        let mut builder = MachineBuilder::from(self.machine.clone());
        let set = builder.set(&format!("set{registers:x}"), &Vec::from_iter(members(registers)))?;
        self.machine = builder.finish();
        self.sets.push(registers);
        Ok(set)
    }
}
