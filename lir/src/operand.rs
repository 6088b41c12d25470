//! Operands: what an instruction reads and writes, when, and where it may be.

use crate::{Reg, Set, Type, Value};
use core::fmt;

/// What an instruction does with an operand, and at which of its four steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Written at the end of step 3.
    Output,
    /// Written at step 1, before the inputs are read.
    EarlyOutput,
    /// Written at step 1 and destroyed at step 3.
    Temp,
    /// Read at step 2.
    Input,
    /// Read at step 4, after the outputs are written.
    LateInput,
    /// A snapshot entry, read at step 4.
    Snapshot,
    /// A snapshot entry that is read at step 2, before the clobbers.
    EarlySnapshot,
    /// A snapshot entry that is not read: a bailout gets it by undoing the tied operation.
    Recovered,
}

impl Role {
    /// Whether the operand defines a value.
    #[inline]
    pub fn is_output(self) -> bool {
        matches!(self, Self::Output | Self::EarlyOutput)
    }

    /// Whether the operand is an input: one of those that `tied` and `same` count.
    #[inline]
    pub fn is_input(self) -> bool {
        matches!(self, Self::Input | Self::LateInput)
    }

    /// Whether the operand is a snapshot entry.
    #[inline]
    pub fn is_snapshot(self) -> bool {
        matches!(self, Self::Snapshot | Self::EarlySnapshot | Self::Recovered)
    }
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// An allocatable register of the value's class.
    Reg,
    /// Such a register, a spill slot or an incoming argument slot.
    Any,
    /// A spill slot or an incoming argument slot.
    Stack,
    /// This register. An output takes it only from its own instruction on, so define all of a
    /// function's arguments in the entry's first instruction.
    Fixed(Reg),
    /// An allocatable register of the value's class that is in this set.
    Subset(Set),
    /// Outputs and temps: the register of this input, counting inputs from 0.
    Tied(u16),
    /// Outputs: nowhere. The output is another name for this input, counting inputs from 0.
    Same(u16),
    /// Outputs of an entry's first instruction: the incoming argument slot at this offset.
    Arg(u16),
    /// Inputs that are not late: the outgoing argument slot at this offset.
    Out(u16),
    /// Outputs and temps: the register of either of these inputs, as for an operation that commutes.
    TiedEither(u8, u8),
    /// Outputs and temps: the register or the slot of this input.
    TiedAny(u16),
    /// The allocatable register that follows the previous operand's in
    /// [this set's list](crate::Machine::set_members). The two operands have the same role.
    Next(Set),
    /// Outputs of a block's first instruction: this register, which has the value from the start
    /// of the block, as after an unwinder.
    Given(Reg),
    /// Outputs: nowhere. The value is undefined, so a read of it may find anything.
    Undefined,
    /// Outputs: nowhere. The output is another name for the bytes of input 0 from this one on,
    /// counting from the least significant.
    Part(u16),
    /// Outputs: nowhere. The output is another name for input 0, with input 1 in place of its bytes
    /// from this one on.
    Insert(u16),
    /// Inputs that are not late: nowhere. Only `Same`, `Part` and `Insert` outputs use the input.
    Unread,
}

impl Policy {
    /// Whether an operand under this policy has no location.
    #[inline]
    pub fn is_nowhere(self) -> bool {
        matches!(
            self,
            Self::Same(_) | Self::Undefined | Self::Part(_) | Self::Insert(_) | Self::Unread
        )
    }
}

/// One operand of an instruction.
///
/// ```
/// use regproof_lir::{Operand, Policy, Value};
/// let sum = Operand::output(Value::new(2)).with(Policy::Tied(0));
/// assert_eq!(sum.value(), Some(Value::new(2)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(align(8))]
pub struct Operand {
    /// A temp's type, or any other operand's value.
    subject: u32,
    role: Role,
    /// The policy, in two parts, so that an operand is one machine word.
    kind: PolicyKind,
    number: u16,
}

/// A [`Policy`] without what it names.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the policy of the same name")]
pub enum PolicyKind {
    Reg,
    Any,
    Stack,
    Fixed,
    Subset,
    Tied,
    Same,
    Arg,
    Out,
    TiedEither,
    TiedAny,
    Next,
    Given,
    Undefined,
    Part,
    Insert,
    Unread,
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operand")
            .field("subject", &self.subject)
            .field("role", &self.role)
            .field("policy", &self.policy())
            .finish()
    }
}

impl Operand {
    #[inline]
    fn new(value: Value, role: Role, policy: Policy) -> Self {
        Self { subject: value.index() as u32, role, kind: PolicyKind::Reg, number: 0 }.with(policy)
    }

    /// Defines `value` in a register.
    #[inline]
    pub fn output(value: Value) -> Self {
        Self::new(value, Role::Output, Policy::Reg)
    }

    /// Defines `value` in a register before the inputs are read.
    #[inline]
    pub fn early_output(value: Value) -> Self {
        Self::new(value, Role::EarlyOutput, Policy::Reg)
    }

    /// A register of type `ty` for the instruction's own use.
    #[inline]
    pub fn temp(ty: Type) -> Self {
        Self { subject: ty.index() as u32, role: Role::Temp, kind: PolicyKind::Reg, number: 0 }
    }

    /// Reads `value` from a register.
    #[inline]
    pub fn input(value: Value) -> Self {
        Self::new(value, Role::Input, Policy::Reg)
    }

    /// Reads `value` from a register after the outputs are written.
    #[inline]
    pub fn late_input(value: Value) -> Self {
        Self::new(value, Role::LateInput, Policy::Reg)
    }

    /// Keeps `value` somewhere until the instruction has ended.
    #[inline]
    pub fn snapshot(value: Value) -> Self {
        Self::new(value, Role::Snapshot, Policy::Any)
    }

    /// Keeps `value` somewhere until the inputs are read.
    #[inline]
    pub fn early_snapshot(value: Value) -> Self {
        Self::new(value, Role::EarlySnapshot, Policy::Any)
    }

    /// Names `value`, a tied input, as a snapshot entry that the bailout recomputes.
    #[inline]
    pub fn recovered(value: Value) -> Self {
        Self::new(value, Role::Recovered, Policy::Any)
    }

    /// This operand under another policy. A snapshot entry's policy must stay `Any`.
    #[inline]
    #[must_use]
    pub fn with(self, policy: Policy) -> Self {
        let (kind, number) = match policy {
            Policy::Reg => (PolicyKind::Reg, 0),
            Policy::Any => (PolicyKind::Any, 0),
            Policy::Stack => (PolicyKind::Stack, 0),
            Policy::Fixed(reg) => (PolicyKind::Fixed, reg.index() as u16),
            Policy::Subset(set) => (PolicyKind::Subset, set.index() as u16),
            Policy::Tied(input) => (PolicyKind::Tied, input),
            Policy::Same(input) => (PolicyKind::Same, input),
            Policy::Arg(offset) => (PolicyKind::Arg, offset),
            Policy::Out(offset) => (PolicyKind::Out, offset),
            Policy::TiedEither(a, b) => (PolicyKind::TiedEither, u16::from_le_bytes([a, b])),
            Policy::TiedAny(input) => (PolicyKind::TiedAny, input),
            Policy::Next(set) => (PolicyKind::Next, set.index() as u16),
            Policy::Given(reg) => (PolicyKind::Given, reg.index() as u16),
            Policy::Undefined => (PolicyKind::Undefined, 0),
            Policy::Part(offset) => (PolicyKind::Part, offset),
            Policy::Insert(offset) => (PolicyKind::Insert, offset),
            Policy::Unread => (PolicyKind::Unread, 0),
        };
        Self { kind, number, ..self }
    }

    /// This operand for another value. A temp has none, and is returned unchanged.
    #[inline]
    #[must_use]
    pub fn with_value(self, value: Value) -> Self {
        if self.role == Role::Temp { self } else { Self { subject: value.index() as u32, ..self } }
    }

    /// The value, unless the operand is a temp.
    #[inline]
    pub fn value(self) -> Option<Value> {
        (self.role != Role::Temp).then_some(Value::new(self.subject))
    }

    /// The type, if the operand is a temp.
    #[inline]
    pub fn temp_type(self) -> Option<Type> {
        (self.role == Role::Temp).then_some(Type::new(self.subject as u16))
    }

    /// What the instruction does with the operand.
    #[inline]
    pub fn role(self) -> Role {
        self.role
    }

    /// Its value or its type, its kind of policy, and what that names: for `TiedEither`, the first input
    /// plus 256 times the second.
    ///
    /// For regproof's own crates: it may change in any release.
    #[inline]
    pub fn parts(self) -> (u32, PolicyKind, u16) {
        (self.subject, self.kind, self.number)
    }

    /// Where the operand may be.
    #[inline]
    pub fn policy(self) -> Policy {
        match self.kind {
            PolicyKind::Reg => Policy::Reg,
            PolicyKind::Any => Policy::Any,
            PolicyKind::Stack => Policy::Stack,
            PolicyKind::Fixed => Policy::Fixed(Reg::new(self.number as u8)),
            PolicyKind::Subset => Policy::Subset(Set::new(self.number)),
            PolicyKind::Tied => Policy::Tied(self.number),
            PolicyKind::Same => Policy::Same(self.number),
            PolicyKind::Arg => Policy::Arg(self.number),
            PolicyKind::Out => Policy::Out(self.number),
            PolicyKind::TiedEither => {
                Policy::TiedEither(self.number as u8, (self.number >> 8) as u8)
            }
            PolicyKind::TiedAny => Policy::TiedAny(self.number),
            PolicyKind::Next => Policy::Next(Set::new(self.number)),
            PolicyKind::Given => Policy::Given(Reg::new(self.number as u8)),
            PolicyKind::Undefined => Policy::Undefined,
            PolicyKind::Part => Policy::Part(self.number),
            PolicyKind::Insert => Policy::Insert(self.number),
            PolicyKind::Unread => Policy::Unread,
        }
    }
}
