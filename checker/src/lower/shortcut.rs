//! A quick way through the commonest moves and instructions.
//!
//! It knows whole-register moves, and instructions whose operands are plain inputs and outputs in
//! registers. For those that obey the rules it emits the ops that the rules would, in short form. It refuses
//! nothing: at anything else, right or wrong, it stops and leaves the instruction to the rules.

use super::shape::definer;
use crate::program::{Op, Span, ValueFacts};
use alloc::vec::Vec;
use regproof_lir::{
    Allocation, Class, Function, Inst, Location, Machine, Move, Point, Policy, Reg, RegSet, Role,
    Safepoint, Value,
};

/// An instruction with more outputs is left to the rules.
const MAX_OUTPUTS: usize = 4;

/// For each register, the class if it is allocatable and its class has a size.
#[derive(Debug)]
pub(super) struct Registers([Bank; 1 << u8::BITS]);

/// A class and its size, or `Bank::NONE`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(4))]
struct Bank {
    class: Class,
    size: u16,
}

impl Bank {
    /// No machine has this many classes.
    const NONE: Self = Self { class: Class::new(u8::MAX), size: 0 };
}

impl Default for Registers {
    fn default() -> Self {
        Self([Bank::NONE; _])
    }
}

impl Registers {
    pub fn describe(&mut self, machine: &Machine) {
        self.0.fill(Bank::NONE);
        for class in machine.classes().filter(|&class| machine.class_size(class) != 0) {
            let bank = Bank { class, size: machine.class_size(class) };
            machine.allocatable(class).iter().for_each(|reg| self.0[reg.index()] = bank);
        }
    }
}

pub(super) struct Shortcut<'a, F> {
    pub machine: &'a Machine,
    pub function: &'a F,
    pub allocation: &'a Allocation,
    pub registers: &'a Registers,
    pub known: &'a RegSet,
    pub expires: bool,
    pub values: &'a mut [ValueFacts],
    pub ops: &'a mut Vec<Op>,
    pub masks: &'a mut Vec<RegSet>,
}

#[derive(Clone, Copy, Default)]
struct Output {
    value: Value,
    reg: Reg,
    is_fixed: bool,
    tie: Option<u16>,
}

impl<F: Function> Shortcut<'_, F> {
    /// Emits instructions of `insts`, with their moves, and returns the first that it leaves.
    #[inline(always)]
    pub fn run(&mut self, insts: core::ops::Range<usize>) -> usize {
        for index in insts.clone() {
            let (inst, start) = (Inst::new(index as u32), self.ops.len());
            let moves = self.moves(inst);
            let first_input = self.ops.len();
            let done = moves.is_some()
                && (self.instruction::<1>(inst).is_some()
                    || self.several_outputs(inst, first_input));
            if !done {
                self.ops.truncate(start);
                return index;
            }
        }
        insts.end
    }

    #[inline(never)]
    fn several_outputs(&mut self, inst: Inst, first_input: usize) -> bool {
        self.ops.truncate(first_input);
        self.instruction::<MAX_OUTPUTS>(inst).is_some()
    }

    #[inline(always)]
    fn moves(&mut self, inst: Inst) -> Option<()> {
        for group in self.allocation.groups(Point::Before(inst)) {
            let [Move { from, to, size: None, .. }] = group else { return None };
            let op = match (from, to) {
                (&Location::Reg(from), &Location::Reg(to)) => {
                    let (bank, other) =
                        (self.registers.0[from.index()], self.registers.0[to.index()]);
                    only_if(bank.size != 0 && bank.class == other.class)?;
                    Op::Transfer { from, to, size: bank.size }
                }
                (&Location::Slot(slot), &Location::Reg(reg)) => {
                    Op::Load { reg, size: self.spill_size(reg, slot)?, slot }
                }
                (&Location::Reg(reg), &Location::Slot(slot)) => {
                    Op::Store { reg, size: self.spill_size(reg, slot)?, slot }
                }
                _ => return None,
            };
            self.ops.push(op);
        }
        Some(())
    }

    /// The size of `reg`, if a slot of that size may start at `offset`.
    #[inline(always)]
    fn spill_size(&self, reg: Reg, offset: u32) -> Option<u16> {
        let size = self.registers.0[reg.index()].size;
        let room = self.allocation.frame_size().saturating_sub(offset);
        (size != 0 && room >= size.into() && offset & u32::from(size - 1) == 0).then_some(size)
    }

    /// Changes nothing but `ops` unless it succeeds.
    #[inline(always)]
    fn instruction<const OUTPUTS: usize>(&mut self, inst: Inst) -> Option<()> {
        let (function, allocation) = (self.function, self.allocation);
        only_if(function.safepoint(inst) == Safepoint::No && !function.is_constant(inst))?;
        only_if(allocation.roots(inst).is_empty() && allocation.live_registers(inst).is_empty())?;
        let (first_input, mut locations) = (self.ops.len(), allocation.locations(inst).iter());
        let (mut outputs, mut count) = ([Output::default(); OUTPUTS], 0);
        for operand in function.operands(inst) {
            let (value, reg) = (operand.value()?, locations.next()?.reg()?);
            let ty = self.values.get(value.index())?.ty;
            only_if(self.registers.0[reg.index()].class == ty.class && ty.size != 0)?;
            let policy = operand.policy();
            let is_fixed = policy == Policy::Fixed(reg);
            let fits = matches!(policy, Policy::Reg | Policy::Any) | is_fixed;
            if operand.role() == Role::Input {
                only_if(fits)?;
                self.ops.push(Op::Register { reg, reads: true, value });
            } else {
                let tie = if let Policy::Tied(k) = policy { Some(k) } else { None };
                only_if(operand.role() == Role::Output && (fits | tie.is_some()))?;
                *outputs.get_mut(count)? = Output { value, reg, is_fixed, tie };
                count += 1;
            }
        }
        only_if(locations.next().is_none())?;
        let outputs = &outputs[..count.min(OUTPUTS)];
        for (number, output) in outputs.iter().enumerate() {
            only_if(self.output_fits(output, &outputs[..number], first_input))?;
        }

        if self.expires {
            self.ops.push(Op::Expire { inst, labels: Span::default() });
        }
        if !function.clobbers(inst).is_empty() {
            self.clobbers(
                inst,
                outputs.iter().filter(|output| !output.is_fixed).map(|output| output.reg).collect(),
            )?;
        }
        for &Output { value, reg, .. } in outputs {
            self.values[value.index()].definer = definer(inst);
            self.ops.push(Op::Register { reg, reads: false, value });
        }
        Some(())
    }

    /// The instruction's inputs are the ops from `first_input` on.
    #[inline(always)]
    fn output_fits(&self, output: &Output, earlier: &[Output], first_input: usize) -> bool {
        let tie_holds = output.tie.is_none_or(|k| {
            let input = self.ops.get(first_input + usize::from(k));
            matches!(input, Some(Op::Register { reg, .. }) if *reg == output.reg)
        });
        let disjoint = earlier.iter().all(|other| {
            other.value != output.value && !self.machine.overlaps(other.reg).contains(output.reg)
        });
        tie_holds && disjoint && self.values[output.value.index()].definer == 0
    }

    /// `exposed` has the registers of the outputs that must not be clobbered.
    #[inline(never)]
    fn clobbers(&mut self, inst: Inst, exposed: RegSet) -> Option<()> {
        let clobbered = self.machine.overlaps_of(self.function.clobbers(inst));
        only_if((clobbered - *self.known).is_empty() && !clobbered.intersects(exposed))?;
        self.ops.push(Op::Clobber { mask: self.masks.len() as u32 });
        self.masks.push(clobbered);
        Some(())
    }
}

#[inline]
fn only_if(holds: bool) -> Option<()> {
    holds.then_some(())
}
