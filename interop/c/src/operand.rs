//! The roles and policies of operands.

use crate::arguments::{Refusal, index, unknown};
use crate::code::Code;
use crate::location::offset;
use crate::machine::reg_of;
use regproof_lir::{Operand, Policy};

/// Read before the outputs are written.
pub const REGPROOF_ROLE_INPUT: i32 = 400;
/// Written at the end of the instruction.
pub const REGPROOF_ROLE_OUTPUT: i32 = 401;
/// Read after the outputs are written.
pub const REGPROOF_ROLE_LATE_INPUT: i32 = 402;
/// Written before the inputs are read.
pub const REGPROOF_ROLE_EARLY_OUTPUT: i32 = 403;
/// For the instruction's own use. It has a type in place of a value.
pub const REGPROOF_ROLE_TEMP: i32 = 404;
/// Kept until the instruction has ended. This and the next two need `REGPROOF_POLICY_ANY`.
pub const REGPROOF_ROLE_SNAPSHOT: i32 = 405;
/// Kept until the inputs are read.
pub const REGPROOF_ROLE_EARLY_SNAPSHOT: i32 = 406;
/// A tied input that a bailout gets by undoing the instruction.
pub const REGPROOF_ROLE_RECOVERED: i32 = 407;

/// An allocatable register of the value's class. This and the next two have the argument 0.
pub const REGPROOF_POLICY_REG: i32 = 500;
/// Such a register, a spill slot or an incoming argument slot.
pub const REGPROOF_POLICY_ANY: i32 = 501;
/// A spill slot or an incoming argument slot.
pub const REGPROOF_POLICY_STACK: i32 = 502;
/// The register that the argument names.
pub const REGPROOF_POLICY_FIXED: i32 = 503;
/// A register of the set that the argument names.
pub const REGPROOF_POLICY_SUBSET: i32 = 504;
/// The register of the input that the argument names, counting only inputs.
pub const REGPROOF_POLICY_TIED: i32 = 505;
/// A coalesced copy of the input that the argument names, counting only inputs.
pub const REGPROOF_POLICY_SAME: i32 = 506;
/// The incoming argument slot whose offset is the argument.
pub const REGPROOF_POLICY_ARG: i32 = 507;
/// The outgoing argument slot whose offset is the argument.
pub const REGPROOF_POLICY_OUT: i32 = 508;

pub(crate) fn of_role(code: &Code, role: i32, subject: i32) -> Result<Operand, Refusal> {
    let make = match role {
        REGPROOF_ROLE_INPUT => Operand::input,
        REGPROOF_ROLE_OUTPUT => Operand::output,
        REGPROOF_ROLE_LATE_INPUT => Operand::late_input,
        REGPROOF_ROLE_EARLY_OUTPUT => Operand::early_output,
        REGPROOF_ROLE_TEMP => return code.ty(subject).map(Operand::temp),
        REGPROOF_ROLE_SNAPSHOT => Operand::snapshot,
        REGPROOF_ROLE_EARLY_SNAPSHOT => Operand::early_snapshot,
        REGPROOF_ROLE_RECOVERED => Operand::recovered,
        _ => return unknown("role", role),
    };
    code.value(subject).map(make)
}

pub(crate) fn policy(code: &Code, policy: i32, argument: i32) -> Result<Policy, Refusal> {
    let input = || index(argument, 1 << u16::BITS, "input").map(|input| input as u16);
    Ok(match policy {
        REGPROOF_POLICY_REG..=REGPROOF_POLICY_STACK if argument != 0 => {
            return Err("this policy's argument must be 0".into());
        }
        REGPROOF_POLICY_REG => Policy::Reg,
        REGPROOF_POLICY_ANY => Policy::Any,
        REGPROOF_POLICY_STACK => Policy::Stack,
        REGPROOF_POLICY_FIXED => Policy::Fixed(reg_of(code.machine(), argument)?),
        REGPROOF_POLICY_SUBSET => Policy::Subset(code.set(argument)?),
        REGPROOF_POLICY_TIED => Policy::Tied(input()?),
        REGPROOF_POLICY_SAME => Policy::Same(input()?),
        REGPROOF_POLICY_ARG => Policy::Arg(offset(argument)?),
        REGPROOF_POLICY_OUT => Policy::Out(offset(argument)?),
        _ => return unknown("policy", policy),
    })
}
