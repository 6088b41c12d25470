//! What an assembler would refuse: locations that do not exist, and operands or moves that no
//! instruction has. Whether a location holds the right value is left to execution.

use super::facts::Facts;
use super::plan::{Area, Cell};
use regproof_lir::{Class, Function, Location, Move, Operand, Policy, Reg, RegKind, Type, Value};

/// A result, or why the allocation has no meaning.
pub type Encodable<T> = Result<T, &'static str>;

pub fn require(holds: bool, otherwise: &'static str) -> Encodable<()> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Where bits come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    Cell(Cell),
    Constant(Value),
    /// An operand that only the unallocated function has.
    Nowhere,
}

impl<F: Function> Facts<'_, F> {
    /// `size` bytes at `location`, which may be a zero register.
    fn spot(&self, location: Location, size: u16) -> Encodable<Spot> {
        let (area, offset, end) = match location {
            Location::Reg(reg) => return Ok(Spot::Cell(Cell::Reg(self.readable(reg)?))),
            Location::Constant(value) => return Ok(Spot::Constant(self.named_constant(value)?)),
            Location::Slot(offset) => (Area::Frame, offset, self.allocation.frame_size()),
            Location::Arg(offset) => (Area::Arg, offset.into(), self.arg_bytes),
            Location::Out(offset) => (Area::Out, offset.into(), self.out_bytes),
            Location::Remade(_) => return Err("a remake is only the source of a move"),
            _ => return Err("the location is missing"),
        };
        let (outside, align) = match area {
            Area::Frame => ("the slot is outside the frame", self.machine.spill_slot_align(size)),
            _ => ("the slot is outside its argument area", self.machine.argument_slot_align(size)),
        };
        require(u64::from(offset) + u64::from(size) <= end.into(), outside)?;
        require(offset.is_multiple_of(align.into()), "the slot is not aligned for its size")?;
        Ok(Spot::Cell(Cell::Memory(area, offset)))
    }

    /// The alignment of a spill slot of `size` bytes that an operand, a root or a label is in.
    pub fn operand_align(&self, size: u16) -> u16 {
        if self.machine.has_aligned_operands() { size } else { self.machine.spill_slot_align(size) }
    }

    fn is_zero(&self, location: Location) -> bool {
        location.reg().is_some_and(|reg| self.machine.zero_regs().contains(reg))
    }

    fn readable(&self, reg: Reg) -> Encodable<Reg> {
        require(reg.index() < self.machine.regs().len(), "the machine has no such register")?;
        let is_reserved = self.machine.reg_kind(reg) == RegKind::Reserved;
        require(!is_reserved || self.is_zero(reg.into()), "the register is reserved")?;
        Ok(reg)
    }

    fn named_constant(&self, value: Value) -> Encodable<Value> {
        let is_constant = self.definition(value).is_some_and(|it| self.function.is_constant(it));
        require(is_constant, "the location names no constant")?;
        Ok(value)
    }

    /// A value of type `ty` at `location`.
    fn typed_spot(&self, location: Location, ty: Type, may_be_zero: bool) -> Encodable<Spot> {
        let (machine, class) = (self.machine, self.machine.type_class(ty));
        let spot = self.spot(location, machine.type_size(ty))?;
        if let Location::Reg(reg) = location {
            require(machine.reg_class(reg) == class, "the register is of the wrong class")?;
            require(may_be_zero || !self.is_zero(location), "the register is reserved")?;
            require(machine.reg_kind(reg) != RegKind::Scratch, "only moves may name the register")?;
        }
        if let Location::Slot(offset) = location {
            let is_aligned =
                offset.is_multiple_of(self.operand_align(machine.type_size(ty)).into());
            require(is_aligned, "only a move may use a slot that is not aligned to its size")?;
        }
        require(!location.is_memory() || machine.is_movable(class), "the class is immovable")?;
        Ok(spot)
    }

    /// A value of type `ty` where a root or a debug label may have it.
    pub fn listed_spot(&self, location: Location, ty: Type) -> Encodable<Spot> {
        require(!matches!(location, Location::Out(_)), "the slot is for an outgoing argument")?;
        self.typed_spot(location, ty, false)
    }

    /// The place of an operand. `previous` is the location of the operand before it, and `is_tied`
    /// says that an input to which it may be tied has this location.
    pub fn operand_spot(
        &self,
        operand: Operand,
        location: Location,
        previous: Location,
        is_tied: bool,
    ) -> Encodable<Spot> {
        use Location::{Arg, Constant, Out, Slot};
        let (machine, role, policy) = (self.machine, operand.role(), operand.policy());
        if policy.is_nowhere() {
            require(location == Location::None, "the operand's policy gives it no location")?;
            return Ok(Spot::Nowhere);
        }
        let may_be_zero = role.is_input() && matches!(policy, Policy::Subset(_));
        let spot = self.typed_spot(location, self.operand_type(operand), may_be_zero)?;
        let allowed = match (policy, location) {
            (Policy::Any, Constant(_)) if role.is_input() => machine.has_constant_operands(),
            (_, Constant(constant)) => {
                role.is_snapshot() || role.is_output() && operand.value() == Some(constant)
            }
            (Policy::Reg | Policy::Any, Location::Reg(_)) => true,
            (Policy::Stack | Policy::Any, Slot(_) | Arg(_)) => true,
            (Policy::Fixed(wanted) | Policy::Given(wanted), Location::Reg(reg)) => wanted == reg,
            (Policy::Subset(set), Location::Reg(reg)) => machine.set_regs(set).contains(reg),
            (Policy::Next(set), Location::Reg(reg)) => {
                let mut pairs = machine.set_members(set).array_windows();
                pairs.any(|&[first, second]| previous.reg() == Some(first) && second == reg)
            }
            (Policy::Tied(_) | Policy::TiedEither(..), Location::Reg(_)) => is_tied,
            (Policy::TiedAny(_), Location::Reg(_) | Slot(_) | Arg(_)) => is_tied,
            (Policy::Arg(wanted), Arg(at)) | (Policy::Out(wanted), Out(at)) => wanted == at,
            _ => false,
        };
        require(allowed, "the operand's policy does not allow the location")?;
        Ok(spot)
    }

    /// The source, the destination and the size of a move that is no remake.
    pub fn move_ends(&self, step: &Move) -> Encodable<(Spot, Cell, u16)> {
        require(!self.is_zero(step.to), "the register is reserved")?;
        let class_at = |end: Location| {
            end.reg().map(|reg| Ok(self.machine.reg_class(self.readable(reg)?))).transpose()
        };
        let (from, to) = (class_at(step.from)?, class_at(step.to)?);
        let size = match step.from {
            Location::Constant(value) => self.constant_size(value, to, step.size)?,
            _ => self.copy_size(from, to, step.size)?,
        };
        match (self.spot(step.from, size)?, self.spot(step.to, size)?) {
            (from, Spot::Cell(to)) => Ok((from, to, size)),
            _ => Err("a constant cannot be written"),
        }
    }

    /// How many bytes a move from the constant `value` writes, to a register of `to` or to a slot.
    fn constant_size(&self, value: Value, to: Option<Class>, size: Option<u16>) -> Encodable<u16> {
        let machine = self.machine;
        let ty = self.function.value_type(self.named_constant(value)?);
        let (class, own) = (machine.type_class(ty), machine.type_size(ty));
        if let Some(to) = to {
            require(to == class, "its ends are of different classes")?;
            return Ok(self.width(class, size)?.min(own));
        }
        require(machine.is_movable(class), "the class is immovable")?;
        let fits = |size: &u16| (own..=machine.class_size(class)).contains(size);
        let size = size.filter(|size| machine.constant_stores().contains(size) && fits(size));
        size.ok_or("the machine cannot store the constant at that size")
    }

    fn copy_size(
        &self,
        from: Option<Class>,
        to: Option<Class>,
        size: Option<u16>,
    ) -> Encodable<u16> {
        let machine = self.machine;
        let is_movable = from.into_iter().chain(to).all(|class| machine.is_movable(class));
        require(is_movable, "the class is immovable")?;
        match (from, to) {
            (Some(a), Some(b)) if a != b => {
                let common = Some(machine.class_size(a)).filter(|&it| it == machine.class_size(b));
                let exists =
                    |&size: &u16| machine.cross_moves().any(|it| it == (a.min(b), a.max(b), size));
                let size = size.or(common).filter(exists);
                size.ok_or("the machine has no such move between different classes")
            }
            (Some(class), _) | (_, Some(class)) => self.width(class, size),
            (None, None) => {
                let size = size.filter(|size| machine.stack_moves().contains(size));
                size.ok_or("the machine has no such move from memory to memory")
            }
        }
    }

    fn width(&self, class: Class, size: Option<u16>) -> Encodable<u16> {
        let full = self.machine.class_size(class);
        let size = size.unwrap_or(full);
        let exists = size != 0 && (size == full || self.machine.widths(class).contains(&size));
        require(exists, "the class has no move of that size")?;
        Ok(size)
    }

    /// Whether `group`, whose registers exist, is an exchange that the machine has.
    pub fn has_exchange(&self, group: &[Move]) -> bool {
        let machine = self.machine;
        let Some((a, b)) = group[0].from.reg().zip(group[0].to.reg()) else { return false };
        group == Move::exchange(a, b)
            && machine.reg_class(a) == machine.reg_class(b)
            && machine.can_exchange(machine.reg_class(a))
    }
}
