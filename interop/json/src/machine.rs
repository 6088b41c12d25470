//! Machines.

use crate::error::{Read, each, require};
use crate::is_default;
use crate::names::{self, Name};
use regproof_lir::{self as lir, MachineBuilder, RegKind, Rest};
use serde::{Deserialize, Serialize};

/// A target's registers and types. Each field means what the line of that name does in the text form.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Machine<'a> {
    name: Name<'a>,
    classes: Vec<Class<'a>>,
    /// The registers of all classes, in order of preference.
    registers: Vec<Register<'a>>,
    /// Each class is also a type of its own name. That is always written, and may be left out.
    #[serde(default)]
    types: Vec<Type<'a>>,
    #[serde(default)]
    sets: Vec<Set<'a>>,
    /// Whether the `parts` of each register lie in it from low to high, with no gaps.
    #[serde(default, skip_serializing_if = "is_default")]
    ordered_parts: bool,
    /// The sizes of moves from memory to memory.
    #[serde(default, skip_serializing_if = "is_default")]
    stack_moves: Vec<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cross_moves: Vec<CrossMove<'a>>,
    /// The sizes at which any constant can be stored straight into a slot.
    #[serde(default, skip_serializing_if = "is_default")]
    constant_stores: Vec<u32>,
    /// Whether an `any` input may be a constant.
    #[serde(default, skip_serializing_if = "is_default")]
    constant_operands: bool,
    /// Without one, an allocation must be correct in both orders.
    #[serde(skip_serializing_if = "Option::is_none")]
    byte_order: Option<ByteOrder>,
    /// Whether the bits above a narrow value in its register may be anything.
    #[serde(default, skip_serializing_if = "is_default")]
    ignores_upper_bits: bool,
    /// No spill slot needs more alignment. By default each is aligned to its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    slot_align: Option<u32>,
    /// Whether `slot_align` holds for moves alone.
    #[serde(default, skip_serializing_if = "is_default")]
    aligned_operands: bool,
    /// No argument slot needs more alignment. By default each is aligned to its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    argument_align: Option<u32>,
    /// How many bytes at the start of the outgoing argument area every callee may use.
    #[serde(default, skip_serializing_if = "is_default")]
    home_space: u16,
}

/// A register class.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Class<'a> {
    name: Name<'a>,
    /// The bytes of each register.
    size: u32,
    /// Further sizes that its moves may have.
    #[serde(default, skip_serializing_if = "is_default")]
    widths: Vec<u32>,
    /// The sizes of writes that zero the rest of their register.
    #[serde(default, skip_serializing_if = "is_default")]
    zeroes: Vec<u32>,
    /// The sizes of writes that keep the rest of their register.
    #[serde(default, skip_serializing_if = "is_default")]
    keeps: Vec<u32>,
    /// Whether one instruction can exchange two of its registers.
    #[serde(default, skip_serializing_if = "is_default")]
    exchanges: bool,
    /// Whether its values can be neither copied nor spilled, as with flags.
    #[serde(default, skip_serializing_if = "is_default")]
    immovable: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Register<'a> {
    name: Name<'a>,
    class: Name<'a>,
    /// It is always written, and is `volatile` if left out.
    #[serde(default)]
    kind: Kind,
    /// The registers that it contains.
    #[serde(default, skip_serializing_if = "is_default")]
    parts: Vec<Name<'a>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// Allocatable, and free to write.
    #[default]
    Volatile,
    /// Allocatable, but the first write costs a save and a restore.
    Saved,
    /// Only moves name it, and every instruction destroys it.
    Scratch,
    /// It never holds a value.
    Reserved,
    /// It is reserved, and reads as zero.
    Zero,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Type<'a> {
    name: Name<'a>,
    class: Name<'a>,
    /// It is always written, and is that of the class if left out.
    size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<Trace>,
}

/// How a moving collector treats the values of a type.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum Trace {
    Gc,
    Interior,
    Boxed,
}

const TRACES: [(Trace, lir::Trace); 3] = [
    (Trace::Gc, lir::Trace::Gc),
    (Trace::Interior, lir::Trace::Interior),
    (Trace::Boxed, lir::Trace::Boxed),
];

/// A set of registers, for clobbers and policies. No register has its name.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Set<'a> {
    name: Name<'a>,
    members: Vec<Name<'a>>,
}

/// A move of `size` bytes may go between registers of these two classes.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct CrossMove<'a> {
    between: [Name<'a>; 2],
    size: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum ByteOrder {
    Little,
    Big,
}

fn sizes(sizes: &[u16]) -> Vec<u32> {
    sizes.iter().map(|&size| size.into()).collect()
}

impl<'a> Machine<'a> {
    pub fn of(machine: &'a lir::Machine) -> Self {
        let class_name = |class| Name::from(machine.class_name(class));
        let reg_names = |regs: &[_]| regs.iter().map(|&it| machine.reg_name(it).into()).collect();
        let register = |reg| Register {
            name: machine.reg_name(reg).into(),
            class: class_name(machine.reg_class(reg)),
            kind: match machine.reg_kind(reg) {
                RegKind::Volatile => Kind::Volatile,
                RegKind::Saved => Kind::Saved,
                RegKind::Scratch => Kind::Scratch,
                _ if machine.zero_regs().contains(reg) => Kind::Zero,
                _ => Kind::Reserved,
            },
            parts: reg_names(machine.parts(reg)),
        };
        let ty = |ty| Type {
            name: machine.type_name(ty).into(),
            class: class_name(machine.type_class(ty)),
            size: Some(machine.type_size(ty).into()),
            trace: TRACES.iter().find(|it| Some(it.1) == machine.trace(ty)).map(|it| it.0),
        };
        let set = |set| Set {
            name: machine.set_name(set).into(),
            members: reg_names(machine.set_members(set)),
        };
        let cross_move = |(a, b, size): (_, _, u16)| CrossMove {
            between: [a, b].map(class_name),
            size: size.into(),
        };
        let byte_order = |order| match order {
            lir::ByteOrder::Big => ByteOrder::Big,
            _ => ByteOrder::Little,
        };
        Self {
            name: machine.name().into(),
            classes: machine.classes().map(|class| Class::of(machine, class)).collect(),
            registers: machine.regs().map(register).collect(),
            types: machine.types().map(ty).collect(),
            sets: machine.sets().map(set).collect(),
            ordered_parts: machine.has_ordered_parts(),
            stack_moves: sizes(machine.stack_moves()),
            cross_moves: machine.cross_moves().map(cross_move).collect(),
            constant_stores: sizes(machine.constant_stores()),
            constant_operands: machine.has_constant_operands(),
            byte_order: machine.byte_order().map(byte_order),
            ignores_upper_bits: machine.ignores_upper_bits(),
            slot_align: machine.slot_align().map(u32::from),
            aligned_operands: machine.has_aligned_operands(),
            argument_align: machine.argument_align().map(u32::from),
            home_space: machine.home_space(),
        }
    }

    pub fn read(&self) -> Read<lir::Machine> {
        let mut builder = MachineBuilder::new(&self.name);
        self.declare_types(&mut builder)?;
        let regs = each("registers", &self.registers, |_, it| it.declare(&mut builder))?;
        each("registers", &self.registers, |at, register| {
            let parts: Vec<_> = names::regs(builder.machine(), &register.parts)?;
            Ok(builder.overlap(regs[at], &parts)?)
        })?;
        each("sets", &self.sets, |_, set| {
            let members: Vec<_> = names::regs(builder.machine(), &set.members)?;
            Ok(builder.set(&set.name, &members)?)
        })?;
        each("stack_moves", &self.stack_moves, |_, &size| Ok(builder.stack_move(size)?))?;
        each("constant_stores", &self.constant_stores, |_, &it| Ok(builder.constant_store(it)?))?;
        each("cross_moves", &self.cross_moves, |_, CrossMove { between, size }| {
            let [a, b] = between.each_ref().map(|name| names::class(builder.machine(), name));
            Ok(builder.cross_move(a?, b?, *size)?)
        })?;
        builder.byte_order(self.byte_order.map(|order| match order {
            ByteOrder::Little => lir::ByteOrder::Little,
            ByteOrder::Big => lir::ByteOrder::Big,
        }));
        builder.ignore_upper_bits(self.ignores_upper_bits);
        builder.slot_align(self.slot_align)?;
        builder.argument_align(self.argument_align)?;
        builder.home_space(self.home_space);
        self.constant_operands.then(|| builder.constant_operands());
        self.aligned_operands.then(|| builder.aligned_operands());
        self.ordered_parts.then(|| builder.order_parts()).transpose()?;
        Ok(builder.finish())
    }

    /// A class is declared where `types` first names it, so that the types keep their order.
    fn declare_types(&self, builder: &mut MachineBuilder) -> Read {
        let declare_classes = |builder: &mut MachineBuilder, count: usize| {
            let known = builder.machine().classes().len();
            let declare = |at, class: &Class<'_>| {
                if at < known { Ok(()) } else { class.declare(builder) }
            };
            each("classes", &self.classes[..count], declare).map(drop)
        };
        for (at, ty) in self.types.iter().enumerate() {
            let class = self.classes.iter().position(|class| class.name == ty.class);
            declare_classes(builder, class.map_or(0, |class| class + 1))?;
            ty.declare(builder).map_err(|error| error.within(format_args!("types[{at}]")))?;
        }
        declare_classes(builder, self.classes.len())
    }
}

impl<'a> Class<'a> {
    fn of(machine: &'a lir::Machine, class: lir::Class) -> Self {
        let writes = |rest| {
            let declared = machine.rests().filter(|it| (it.0, it.2) == (class, rest));
            declared.map(|(_, size, _)| size.into()).collect()
        };
        Self {
            name: machine.class_name(class).into(),
            size: machine.class_size(class).into(),
            widths: sizes(machine.widths(class)),
            zeroes: writes(Rest::Zeroed),
            keeps: writes(Rest::Kept),
            exchanges: machine.can_exchange(class),
            immovable: !machine.is_movable(class),
        }
    }

    fn declare(&self, builder: &mut MachineBuilder) -> Read {
        let class = builder.class(&self.name, self.size)?;
        each("widths", &self.widths, |_, &size| Ok(builder.width(class, size)?))?;
        each("zeroes", &self.zeroes, |_, &size| Ok(builder.rest(class, size, Rest::Zeroed)?))?;
        each("keeps", &self.keeps, |_, &size| Ok(builder.rest(class, size, Rest::Kept)?))?;
        self.exchanges.then(|| builder.exchanges(class)).transpose()?;
        self.immovable.then(|| builder.immovable(class)).transpose()?;
        Ok(())
    }
}

impl Register<'_> {
    fn declare(&self, builder: &mut MachineBuilder) -> Read<lir::Reg> {
        let class = names::class(builder.machine(), &self.class)?;
        let kind = match self.kind {
            Kind::Volatile => RegKind::Volatile,
            Kind::Saved => RegKind::Saved,
            Kind::Scratch => RegKind::Scratch,
            Kind::Reserved => RegKind::Reserved,
            Kind::Zero => return Ok(builder.zero_reg(class, &self.name)?),
        };
        Ok(builder.reg(class, &self.name, kind)?)
    }
}

impl Type<'_> {
    fn declare(&self, builder: &mut MachineBuilder) -> Read {
        let class = names::class(builder.machine(), &self.class)?;
        if self.name == self.class {
            let full = u32::from(builder.machine().class_size(class));
            let agrees = self.size.is_none_or(|size| size == full) && self.trace.is_none();
            require!(agrees, "a class's own type has the class's size, and is not traced");
            return Ok(());
        }
        let trace = TRACES.iter().find(|it| Some(it.0) == self.trace).map(|it| it.1);
        Ok(builder.ty(&self.name, class, self.size, trace).map(drop)?)
    }
}
