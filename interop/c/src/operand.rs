//! The roles and policies of operands.

use crate::REGPROOF_BAD_ARGUMENT;
use crate::arguments::{Refusal, index, unknown};
use crate::code::Code;
use crate::location::offset;
use crate::machine::reg_of;
use regproof_lir::{Operand, Policy, Role};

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
/// The register of either of two inputs. `regproof_either` makes the argument.
pub const REGPROOF_POLICY_TIED_EITHER: i32 = 509;
/// The register or the slot of the input that the argument names.
pub const REGPROOF_POLICY_TIED_ANY: i32 = 510;
/// The register that follows the previous operand's in the set that the argument names.
pub const REGPROOF_POLICY_NEXT: i32 = 511;
/// For an output of a block's first instruction: the register that the argument names, which has
/// the value from the start of the block.
pub const REGPROOF_POLICY_GIVEN: i32 = 512;
/// For an output: nowhere. It is the bytes of input 0 from the argument on, counting from the least
/// significant.
pub const REGPROOF_POLICY_PART: i32 = 513;
/// For an output: nowhere. It is input 0, with input 1 in place of the bytes from the argument on.
pub const REGPROOF_POLICY_INSERT: i32 = 514;
/// For an output: nowhere, and a read of it may find anything. This and the next have the argument 0.
pub const REGPROOF_POLICY_UNDEFINED: i32 = 515;
/// For an input: nowhere. Only a copy, a part or an insert uses it.
pub const REGPROOF_POLICY_UNREAD: i32 = 516;

/// The argument of `REGPROOF_POLICY_TIED_EITHER` for two inputs. If either is not from 0 to 255, the
/// call that takes it fails.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_either(one_input: i32, other_input: i32) -> i32 {
    match [one_input, other_input].map(u8::try_from) {
        [Ok(one), Ok(other)] => i32::from_le_bytes([one, other, PAIR, 0]),
        _ => REGPROOF_BAD_ARGUMENT,
    }
}

/// Sets what `regproof_either` makes apart from the number of one input.
const PAIR: u8 = 0x7f;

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
    let byte = || index(argument, 1 << u16::BITS, "byte").map(|byte| byte as u16);
    Ok(match policy {
        REGPROOF_POLICY_REG..=REGPROOF_POLICY_STACK
        | REGPROOF_POLICY_UNDEFINED
        | REGPROOF_POLICY_UNREAD
            if argument != 0 =>
        {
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
        REGPROOF_POLICY_TIED_EITHER => match argument.to_le_bytes() {
            [one, other, PAIR, 0] => Policy::TiedEither(one, other),
            _ => return unknown("pair of inputs from `regproof_either`", argument),
        },
        REGPROOF_POLICY_TIED_ANY => Policy::TiedAny(input()?),
        REGPROOF_POLICY_NEXT => Policy::Next(code.set(argument)?),
        REGPROOF_POLICY_GIVEN => Policy::Given(reg_of(code.machine(), argument)?),
        REGPROOF_POLICY_PART => Policy::Part(byte()?),
        REGPROOF_POLICY_INSERT => Policy::Insert(byte()?),
        REGPROOF_POLICY_UNDEFINED => Policy::Undefined,
        REGPROOF_POLICY_UNREAD => Policy::Unread,
        _ => return unknown("policy", policy),
    })
}

pub(crate) fn role_number(role: Role) -> Option<i32> {
    Some(match role {
        Role::Input => REGPROOF_ROLE_INPUT,
        Role::Output => REGPROOF_ROLE_OUTPUT,
        Role::LateInput => REGPROOF_ROLE_LATE_INPUT,
        Role::EarlyOutput => REGPROOF_ROLE_EARLY_OUTPUT,
        Role::Temp => REGPROOF_ROLE_TEMP,
        Role::Snapshot => REGPROOF_ROLE_SNAPSHOT,
        Role::EarlySnapshot => REGPROOF_ROLE_EARLY_SNAPSHOT,
        Role::Recovered => REGPROOF_ROLE_RECOVERED,
        _ => return None,
    })
}

/// The constant and the argument that [`policy`] makes `policy` of.
pub(crate) fn policy_numbers(policy: Policy) -> Option<(i32, i32)> {
    Some(match policy {
        Policy::Reg => (REGPROOF_POLICY_REG, 0),
        Policy::Any => (REGPROOF_POLICY_ANY, 0),
        Policy::Stack => (REGPROOF_POLICY_STACK, 0),
        Policy::Fixed(reg) => (REGPROOF_POLICY_FIXED, reg.index() as i32),
        Policy::Subset(set) => (REGPROOF_POLICY_SUBSET, set.index() as i32),
        Policy::Tied(input) => (REGPROOF_POLICY_TIED, input.into()),
        Policy::Same(input) => (REGPROOF_POLICY_SAME, input.into()),
        Policy::Arg(offset) => (REGPROOF_POLICY_ARG, offset.into()),
        Policy::Out(offset) => (REGPROOF_POLICY_OUT, offset.into()),
        Policy::TiedEither(a, b) => {
            (REGPROOF_POLICY_TIED_EITHER, regproof_either(a.into(), b.into()))
        }
        Policy::TiedAny(input) => (REGPROOF_POLICY_TIED_ANY, input.into()),
        Policy::Next(set) => (REGPROOF_POLICY_NEXT, set.index() as i32),
        Policy::Given(reg) => (REGPROOF_POLICY_GIVEN, reg.index() as i32),
        Policy::Part(byte) => (REGPROOF_POLICY_PART, byte.into()),
        Policy::Insert(byte) => (REGPROOF_POLICY_INSERT, byte.into()),
        Policy::Undefined => (REGPROOF_POLICY_UNDEFINED, 0),
        Policy::Unread => (REGPROOF_POLICY_UNREAD, 0),
        _ => return None,
    })
}
