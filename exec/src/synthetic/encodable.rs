//! What an assembler would refuse: locations that do not exist, and operands or moves that no
//! instruction has. Whether a location holds the right value is left to execution.

use super::facts::Facts;
use super::plan::{Area, Cell};
use regproof_lir::{Function, Location, Move, Operand, Policy, Reg, RegKind, Type, Value};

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
}

impl<F: Function> Facts<'_, F> {
    /// `size` bytes at `location`.
    fn spot(&self, location: Location, size: u16) -> Encodable<Spot> {
        let (area, offset, end) = match location {
            Location::Reg(reg) => return Ok(Spot::Cell(Cell::Reg(self.usable(reg)?))),
            Location::Constant(value) => return Ok(Spot::Constant(self.named_constant(value)?)),
            Location::Slot(offset) => (Area::Frame, offset, self.allocation.frame_size()),
            Location::Arg(offset) => (Area::Arg, offset.into(), self.arg_bytes),
            Location::Out(offset) => (Area::Out, offset.into(), self.out_bytes),
            _ => return Err("the location is missing"),
        };
        let outside = match area {
            Area::Frame => "the slot is outside the frame",
            _ => "the slot is outside its argument area",
        };
        require(u64::from(offset) + u64::from(size) <= end.into(), outside)?;
        let align = if area == Area::Frame { size } else { self.machine.argument_slot_align(size) };
        require(offset.is_multiple_of(align.into()), "the slot is not aligned to its size")?;
        Ok(Spot::Cell(Cell::Memory(area, offset)))
    }

    fn usable(&self, reg: Reg) -> Encodable<Reg> {
        require(reg.index() < self.machine.regs().len(), "the machine has no such register")?;
        require(self.machine.reg_kind(reg) != RegKind::Reserved, "the register is reserved")?;
        Ok(reg)
    }

    fn named_constant(&self, value: Value) -> Encodable<Value> {
        require(self.constant.get(value.index()) == Some(&true), "the location names no constant")?;
        Ok(value)
    }

    /// A value of type `ty` at `location`.
    fn typed_spot(&self, location: Location, ty: Type) -> Encodable<Spot> {
        let machine = self.machine;
        let spot = self.spot(location, machine.type_size(ty))?;
        if let Location::Reg(reg) = location {
            let class = machine.type_class(ty);
            require(machine.reg_class(reg) == class, "the register is of the wrong class")?;
            require(machine.allocatable(class).contains(reg), "only moves may name the register")?;
        }
        Ok(spot)
    }

    /// A value of type `ty` where a root or a debug label may have it.
    pub fn listed_spot(&self, location: Location, ty: Type) -> Encodable<Spot> {
        require(!matches!(location, Location::Out(_)), "the slot is for an outgoing argument")?;
        self.typed_spot(location, ty)
    }

    /// The place of an operand that is no copy. `tied` gives the location of the input of a number.
    pub fn operand_spot(
        &self,
        operand: Operand,
        location: Location,
        tied: impl FnOnce(u16) -> Location,
    ) -> Encodable<Spot> {
        let spot = self.typed_spot(location, self.operand_type(operand))?;
        let role = operand.role();
        let allowed = match (operand.policy(), location) {
            (_, Location::Constant(constant)) => {
                role.is_snapshot() || role.is_output() && operand.value() == Some(constant)
            }
            (Policy::Reg | Policy::Any, Location::Reg(_)) => true,
            (Policy::Stack | Policy::Any, Location::Slot(_) | Location::Arg(_)) => true,
            (Policy::Fixed(wanted), Location::Reg(reg)) => wanted == reg,
            (Policy::Subset(set), Location::Reg(reg)) => self.machine.set_regs(set).contains(reg),
            (Policy::Tied(input), Location::Reg(_)) => tied(input) == location,
            (Policy::Arg(wanted), Location::Arg(at)) | (Policy::Out(wanted), Location::Out(at)) => {
                wanted == at
            }
            _ => false,
        };
        require(allowed, "the operand's policy does not allow the location")?;
        Ok(spot)
    }

    /// The source, the destination and the size of a move.
    pub fn move_ends(&self, step: &Move) -> Encodable<(Spot, Cell, u16)> {
        let size = self.move_size(step)?;
        match (self.spot(step.from, size)?, self.spot(step.to, size)?) {
            (from, Spot::Cell(to)) => Ok((from, to, size)),
            _ => Err("a constant cannot be written"),
        }
    }

    fn move_size(&self, step: &Move) -> Encodable<u16> {
        let machine = self.machine;
        let class_at = |end: Location| {
            end.reg().map(|reg| Ok(machine.reg_class(self.usable(reg)?))).transpose()
        };
        let (mut from, to) = (class_at(step.from)?, class_at(step.to)?);
        if let Location::Constant(value) = step.from {
            require(to.is_some(), "a constant can be loaded only into a register")?;
            from = Some(machine.type_class(self.function.value_type(self.named_constant(value)?)));
        }
        require(from.zip(to).is_none_or(|(a, b)| a == b), "its ends are of different classes")?;
        let Some(class) = from.or(to) else {
            let size = step.size.filter(|size| machine.stack_moves().contains(size));
            return size.ok_or("the machine has no such move from memory to memory");
        };
        let full = machine.class_size(class);
        let size = step.size.unwrap_or(full);
        let exists = size != 0 && (size == full || machine.widths(class).contains(&size));
        require(exists, "the class has no move of that size")?;
        Ok(size)
    }
}
