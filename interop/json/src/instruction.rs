//! Instructions and their operands.

use crate::error::{Error, Read, each, require};
use crate::is_default;
use crate::names::{self, Name, Scope};
use regproof_lir::isa::Op;
use regproof_lir::{
    self as lir, Attributes, Clobber, Function, Input, InstBuilder, Machine, Opcode, RegKind, Value,
};
use serde::{Deserialize, Serialize};

/// An instruction. The last of a block is its terminator.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Inst<'a> {
    opcode: Name<'a>,
    /// Whether the opcode is one of the executable instruction set. Otherwise it has no known meaning.
    #[serde(default, skip_serializing_if = "is_default")]
    executable: bool,
    /// An allocation gives the locations in this order. It is always written.
    #[serde(default)]
    operands: Vec<Operand<'a>>,
    /// The inputs that are not values. They have no locations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    literals: Vec<Literal<'a>>,
    /// The registers, and the sets of registers, that it destroys. It is always written.
    #[serde(default)]
    clobbers: Vec<Name<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    safepoint: Option<Safepoint>,
    /// Whether it does nothing but give its output the same bits every time.
    #[serde(default, skip_serializing_if = "is_default")]
    constant: bool,
    /// Any of `pure`, `zero`, `no_call`, `no_return` and `returns_twice`.
    #[serde(default, skip_serializing_if = "is_default")]
    attributes: Vec<Name<'a>>,
}

/// The collector may run during the instruction.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Safepoint {
    /// The allocation lists the `roots`.
    Roots,
    /// It also lists the `live` registers.
    RootsAndLive,
}

/// An input that is not a value. It has one of `number`, `reg` and `function`.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Literal<'a> {
    /// How many of the inputs that are values come before it.
    after: usize,
    /// A number as the text form writes it, such as `-5`, `0x1f` or `2.5`. It may have 128 bits.
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<Name<'a>>,
    /// After an opaque opcode: a reserved register.
    #[serde(skip_serializing_if = "Option::is_none")]
    reg: Option<Name<'a>>,
    /// After an executable opcode: the function that it calls, or bails out to.
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<Name<'a>>,
}

/// An operand. Besides its role and its value, it has the fields that its policy names.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Operand<'a> {
    role: Role,
    /// A position in the function's `values`. A temp has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<u32>,
    /// The type of a temp.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    ty: Option<Name<'a>>,
    /// It is always written. If left out, it is `any` for a snapshot entry and otherwise `reg`.
    policy: Option<Policy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reg: Option<Name<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<Name<'a>>,
    /// An input of the instruction, counting from 0 the operands whose role is `input` or `late_input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_input: Option<u8>,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u16>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Role {
    /// Read before the clobbers are destroyed and the outputs written.
    #[default]
    Input,
    /// Written after the clobbers are destroyed.
    Output,
    /// Read after the outputs are written.
    LateInput,
    /// Written before the inputs are read.
    EarlyOutput,
    /// For the instruction's own use, from before the inputs are read.
    Temp,
    /// A snapshot entry that is read after the outputs are written.
    Snapshot,
    /// A snapshot entry that is read with the inputs.
    EarlySnapshot,
    /// A snapshot entry that a bailout gets by undoing the instruction.
    Recovered,
}

/// Each role that has a value, and how to make an operand of it.
type Make = fn(Value) -> lir::Operand;
const ROLES: [(Role, lir::Role, Make); 7] = [
    (Role::Input, lir::Role::Input, lir::Operand::input),
    (Role::Output, lir::Role::Output, lir::Operand::output),
    (Role::LateInput, lir::Role::LateInput, lir::Operand::late_input),
    (Role::EarlyOutput, lir::Role::EarlyOutput, lir::Operand::early_output),
    (Role::Snapshot, lir::Role::Snapshot, lir::Operand::snapshot),
    (Role::EarlySnapshot, lir::Role::EarlySnapshot, lir::Operand::early_snapshot),
    (Role::Recovered, lir::Role::Recovered, lir::Operand::recovered),
];

/// Where an operand may be.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Policy {
    /// An allocatable register of the value's class.
    Reg,
    /// A spill slot or an incoming argument slot.
    Stack,
    /// As for `reg` or `stack`.
    Any,
    /// The register `reg`.
    Fixed,
    /// An allocatable register of the value's class that is in `set`.
    Subset,
    /// The register of `input`.
    Tied,
    /// The register of `input` or of `other_input`.
    TiedEither,
    /// The register or the slot of `input`.
    TiedAny,
    /// Nowhere: the output is another name for `input`.
    Same,
    /// The incoming argument slot at `offset`.
    Arg,
    /// The outgoing argument slot at `offset`.
    Out,
    /// The register that follows the previous operand's in `set`.
    Next,
    /// The register `reg`, which has the value from the start of the block.
    Given,
    /// Nowhere: a read of the value may find anything.
    Undefined,
    /// Nowhere: the output is the bytes of input 0 from `offset` on.
    Part,
    /// Nowhere: the output is input 0, with input 1 in place of the bytes from `offset` on.
    Insert,
    /// Nowhere: only `same`, `part` and `insert` use the input.
    Unread,
}

impl<'a> Inst<'a> {
    pub fn of(scope: &Scope<'a>, inst: lir::Inst) -> Self {
        let Scope { machine, body, .. } = *scope;
        let (opcode, executable) = match body.opcode(inst) {
            Opcode::Executable(op, Some(cond)) => {
                (format!("{}.{}", op.spec().name, cond.name()).into(), true)
            }
            Opcode::Executable(op, None) => (op.spec().name.into(), true),
            Opcode::Opaque(name) => (name.into(), false),
            other => unreachable!("{other:?} has no JSON form"),
        };
        let mut literals = Vec::new();
        for (at, (input, spelling)) in body.spelled_inputs(inst).enumerate() {
            if let Input::Literal(literal) = input {
                literals.push(Literal::of(machine, at - literals.len(), literal, spelling));
            }
        }
        let clobber = |&clobber| match clobber {
            Clobber::Reg(reg) => names::reg_name(machine, reg),
            Clobber::Set(set) => machine.set_name(set).into(),
            other => unreachable!("{other:?} has no JSON form"),
        };
        let attributes = Attributes::NAMED.iter().filter(|it| body.attributes(inst).contains(it.1));
        Self {
            opcode,
            executable,
            operands: body.operands(inst).map(|operand| Operand::of(scope, operand)).collect(),
            literals,
            clobbers: body.clobber_list(inst).iter().map(clobber).collect(),
            safepoint: match body.safepoint(inst) {
                lir::Safepoint::No => None,
                lir::Safepoint::Roots => Some(Safepoint::Roots),
                _ => Some(Safepoint::RootsAndLive),
            },
            constant: body.is_constant(inst),
            attributes: attributes.map(|it| it.0.into()).collect(),
        }
    }

    pub fn opcode(&self) -> Read<Opcode<'_>> {
        if !self.executable {
            return Ok(Opcode::Opaque(&self.opcode));
        }
        let unknown = || Error::new(format_args!("{:?} is no executable opcode", self.opcode));
        Op::parse(&self.opcode).map(|(op, cond)| Opcode::Executable(op, cond)).ok_or_else(unknown)
    }

    /// Gives all but the opcode to an instruction of a function that has so many `values`.
    pub fn fill<'b, 'm>(
        &self,
        mut inst: InstBuilder<'b, 'm>,
        machine: &Machine,
        values: usize,
    ) -> Read<InstBuilder<'b, 'm>> {
        let operands = each("operands", &self.operands, |_, it| it.read(machine, values))?;
        let mut literals =
            each("literals", &self.literals, |_, it| it.read(machine, self.executable))?;
        literals.sort_by_key(|&(after, ..)| after);
        let (mut literals, mut inputs) = (literals.into_iter().peekable(), 0);
        for operand in operands.into_iter().map(Some).chain([None]) {
            while let Some((_, literal, spelling)) = literals.next_if(|it| it.0 == inputs) {
                inst = inst.spelled_literal(literal, spelling);
            }
            inputs += usize::from(operand.is_some_and(|it| it.role().is_input()));
            inst = inst.operands(operand);
        }
        require!(literals.next().is_none(), "a literal is after more inputs than there are");
        let clobbers = each("clobbers", &self.clobbers, |_, name| {
            let reg = machine.reg_named(name).map(Clobber::Reg);
            let found = reg.or_else(|| machine.set_named(name).map(Clobber::Set));
            found.ok_or_else(|| names::lacks(machine, "register or set", name))
        })?;
        let attributes = each("attributes", &self.attributes, |_, name| {
            let found = Attributes::NAMED.iter().find(|it| it.0 == name).map(|it| it.1);
            found.ok_or_else(|| Error::new(format_args!("there is no attribute {name:?}")))
        })?;
        inst = clobbers.into_iter().fold(inst, InstBuilder::clobber);
        inst = attributes.into_iter().fold(inst, InstBuilder::attributes);
        inst = inst.safepoint(match self.safepoint {
            None => lir::Safepoint::No,
            Some(Safepoint::Roots) => lir::Safepoint::Roots,
            Some(Safepoint::RootsAndLive) => lir::Safepoint::RootsAndLive,
        });
        Ok(if self.constant { inst.constant() } else { inst })
    }
}

impl<'a> Literal<'a> {
    fn of(
        machine: &'a Machine,
        after: usize,
        literal: lir::Literal,
        spelling: Option<&'a str>,
    ) -> Self {
        let (mut form, spelling) = (Self { after, ..Self::default() }, spelling.map(Name::from));
        match literal {
            lir::Literal::Reg(reg) => form.reg = Some(names::reg_name(machine, reg)),
            lir::Literal::Function => form.function = spelling,
            number => form.number = spelling.or_else(|| number.spell().map(Name::from)),
        }
        form
    }

    /// Its position, the literal, and its spelling.
    fn read(
        &self,
        machine: &Machine,
        is_executable: bool,
    ) -> Read<(usize, lir::Literal, Option<&str>)> {
        match (&self.number, &self.reg, &self.function) {
            (Some(text), None, None) => {
                let number = lir::Literal::number(text);
                let number = number.ok_or_else(|| Error::new(format!("{text:?} is no number")))?;
                Ok((self.after, number, Some(text)))
            }
            (None, Some(name), None) if !is_executable => {
                let reg = names::reg(machine, name)?;
                require!(machine.reg_kind(reg) == RegKind::Reserved, "{name:?} is not reserved");
                Ok((self.after, lir::Literal::Reg(reg), None))
            }
            (None, None, Some(name)) if is_executable => {
                Ok((self.after, lir::Literal::Function, Some(name)))
            }
            _ => Err(Error::new(
                "a literal has a `number`, or else a `reg` after an opaque opcode and a `function` \
                 after an executable one",
            )),
        }
    }
}

impl<'a> Operand<'a> {
    fn of(scope: &Scope<'a>, operand: lir::Operand) -> Self {
        Self {
            role: ROLES.iter().find(|it| it.1 == operand.role()).map_or(Role::Temp, |it| it.0),
            value: operand.value().map(|value| scope.position(value)),
            ty: operand.temp_type().map(|ty| scope.machine.type_name(ty).into()),
            ..Self::under(scope.machine, operand.policy())
        }
    }

    /// An operand that has only the fields of `policy`.
    fn under(machine: &'a Machine, policy: lir::Policy) -> Self {
        let plain = |policy| Self { policy: Some(policy), ..Self::default() };
        let reg = |policy, reg| Self { reg: Some(names::reg_name(machine, reg)), ..plain(policy) };
        let set = |policy, set| Self { set: Some(machine.set_name(set).into()), ..plain(policy) };
        let input = |policy, input| Self { input: Some(input), ..plain(policy) };
        let offset = |policy, offset| Self { offset: Some(offset), ..plain(policy) };
        match policy {
            lir::Policy::Reg => plain(Policy::Reg),
            lir::Policy::Stack => plain(Policy::Stack),
            lir::Policy::Any => plain(Policy::Any),
            lir::Policy::Fixed(it) => reg(Policy::Fixed, it),
            lir::Policy::Subset(it) => set(Policy::Subset, it),
            lir::Policy::Tied(it) => input(Policy::Tied, it),
            lir::Policy::TiedEither(one, other) => {
                Self { other_input: Some(other), ..input(Policy::TiedEither, one.into()) }
            }
            lir::Policy::TiedAny(it) => input(Policy::TiedAny, it),
            lir::Policy::Same(it) => input(Policy::Same, it),
            lir::Policy::Arg(it) => offset(Policy::Arg, it),
            lir::Policy::Out(it) => offset(Policy::Out, it),
            lir::Policy::Next(it) => set(Policy::Next, it),
            lir::Policy::Given(it) => reg(Policy::Given, it),
            lir::Policy::Undefined => plain(Policy::Undefined),
            lir::Policy::Part(it) => offset(Policy::Part, it),
            lir::Policy::Insert(it) => offset(Policy::Insert, it),
            lir::Policy::Unread => plain(Policy::Unread),
            other => unreachable!("{other:?} has no JSON form"),
        }
    }

    fn read(&self, machine: &Machine, values: usize) -> Read<lir::Operand> {
        let make = ROLES.iter().find(|it| it.0 == self.role).map(|it| it.2);
        let operand = match (make, self.value, &self.ty) {
            (Some(make), Some(at), None) => make(Value::new(names::position(at, values, "value")?)),
            (None, None, Some(name)) => lir::Operand::temp(names::ty(machine, name)?),
            _ => return Err(Error::new("a temp has a `type`, and any other operand a `value`")),
        };
        let policy = self.policy.map_or(Ok(operand.policy()), |it| self.policy(machine, it))?;
        // A field that was passed over would leave the operand less constrained than its writer meant.
        let Operand { reg, set, input, other_input, offset, .. } = &Operand::under(machine, policy);
        require!(
            (reg, set, input) == (&self.reg, &self.set, &self.input)
                && (other_input, offset) == (&self.other_input, &self.offset),
            "the operand has a field that its `policy` does not take"
        );
        let is_free = policy == lir::Policy::Any;
        require!(is_free || !operand.role().is_snapshot(), "a snapshot entry's policy is `any`");
        Ok(operand.with(policy))
    }

    fn policy(&self, machine: &Machine, policy: Policy) -> Read<lir::Policy> {
        fn needed<T>(field: Option<T>, name: &str) -> Read<T> {
            field.ok_or_else(|| Error::new(format_args!("this policy needs the field `{name}`")))
        }
        let reg = || names::reg(machine, needed(self.reg.as_ref(), "reg")?);
        let set = || names::set(machine, needed(self.set.as_ref(), "set")?);
        let (input, offset) = (|| needed(self.input, "input"), || needed(self.offset, "offset"));
        Ok(match policy {
            Policy::Reg => lir::Policy::Reg,
            Policy::Stack => lir::Policy::Stack,
            Policy::Any => lir::Policy::Any,
            Policy::Fixed => lir::Policy::Fixed(reg()?),
            Policy::Subset => lir::Policy::Subset(set()?),
            Policy::Tied => lir::Policy::Tied(input()?),
            Policy::TiedEither => {
                let one = names::position(input()?.into(), 1 << u8::BITS, "input")? as u8;
                lir::Policy::TiedEither(one, needed(self.other_input, "other_input")?)
            }
            Policy::TiedAny => lir::Policy::TiedAny(input()?),
            Policy::Same => lir::Policy::Same(input()?),
            Policy::Arg => lir::Policy::Arg(offset()?),
            Policy::Out => lir::Policy::Out(offset()?),
            Policy::Next => lir::Policy::Next(set()?),
            Policy::Given => lir::Policy::Given(reg()?),
            Policy::Undefined => lir::Policy::Undefined,
            Policy::Part => lir::Policy::Part(offset()?),
            Policy::Insert => lir::Policy::Insert(offset()?),
            Policy::Unread => lir::Policy::Unread,
        })
    }
}
