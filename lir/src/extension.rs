//! Finding what a function or an allocation says that version 1 of the format cannot.

use crate::{
    Allocation, Block, Function, Inst, Location, Machine, Move, Place, Point, Policy, Value,
};

/// A use of something that only version 2 of the format has.
///
/// For regproof's own crates: it may change in any release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extension {
    /// Where it is used.
    pub place: Place,
    /// What it is, as a noun phrase.
    pub what: &'static str,
}

fn blocks(function: &impl Function) -> impl Iterator<Item = Block> {
    (0..function.num_blocks() as u32).map(Block::new)
}

impl Extension {
    /// The first that `function` uses.
    pub fn of_function(function: &impl Function) -> Option<Self> {
        let at = |place, what| Some(Self { place, what });
        for inst in (0..function.num_insts() as u32).map(Inst::new) {
            if !function.attributes(inst).is_empty() {
                return at(Place::Inst(inst), "an attribute");
            }
            if function.is_constant(inst) && !function.clobbers(inst).is_empty() {
                return at(Place::Clobbers(inst), "a constant with clobbers");
            }
            for (operand, number) in function.operands(inst).zip(0..) {
                if let Some(what) = operand.policy().extension() {
                    return at(Place::Operand(inst, number), what);
                }
            }
        }
        for block in blocks(function) {
            let mut edges = 0..function.successors(block).count();
            if let Some(edge) = edges.find(|&edge| !function.can_split(block, edge)) {
                return at(Place::Edge(block, edge as u32), "an unsplittable edge");
            }
        }
        (0..function.num_values() as u32).map(Value::new).find_map(|value| {
            let base = function.base(value).and(at(Place::Base(value), "a derived pointer"));
            base.or(function.hint(value).and(at(Place::Hint(value), "a register hint")))
        })
    }

    /// The first that `allocation` has in its syntax: a remake, an exchange or the base of a root.
    pub fn of_allocation(allocation: &Allocation) -> Option<Self> {
        let of_moves = allocation.points().find_map(|point| {
            allocation.moves(point).iter().zip(0..).find_map(|(step, number)| {
                let what = match step.from {
                    Location::Remade(_) => "a remake",
                    _ if step.is_exchange() => "an exchange",
                    _ => return None,
                };
                let place = match point {
                    Point::Before(inst) => Place::Move(inst, number),
                    Point::Edge(block, edge) => Place::Edge(block, edge),
                };
                Some(Self { place, what })
            })
        });
        of_moves.or_else(|| {
            (0..allocation.num_insts() as u32).map(Inst::new).find_map(|inst| {
                let root =
                    allocation.roots(inst).iter().position(|it| it.base != Location::None)?;
                Some(Self { place: Place::Root(inst, root as u32), what: "the base of a root" })
            })
        })
    }

    /// Whether `allocation` may rely on something that `machine` declares beyond version 1, though
    /// it is written in that version's syntax.
    pub fn needs_abilities(
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
    ) -> bool {
        let known = |at: Location| at.reg().filter(|reg| reg.index() < machine.regs().len());
        let class = |at| known(at).map(|reg| machine.reg_class(reg));
        let mut overlapping_class = None;
        let mut is_unusual = |at: Location, size: u16| match (at, known(at)) {
            (Location::Slot(offset), _) => !offset.is_multiple_of(size.into()),
            (_, Some(reg)) if machine.overlapping().contains(reg) => {
                let class = machine.reg_class(reg);
                *overlapping_class.get_or_insert(class) != class
            }
            (_, reg) => reg.is_some_and(|reg| machine.zero_regs().contains(reg)),
        };
        let size_of = |value: Option<Value>| {
            let ty = value.filter(|it| it.index() < function.num_values());
            let ty = ty.map(|it| function.value_type(it));
            ty.filter(|ty| ty.index() < machine.types().len()).map_or(1, |ty| machine.type_size(ty))
        };
        for &Move { from, to, size, .. } in allocation.points().flat_map(|it| allocation.moves(it))
        {
            let whole = class(to).or(class(from)).map(|class| machine.class_size(class));
            let size = size.or(whole).unwrap_or(1);
            if class(from).zip(class(to)).is_some_and(|(a, b)| a != b)
                || matches!(from, Location::Constant(_)) && to.is_memory()
                || is_unusual(from, size)
                || is_unusual(to, size)
            {
                return true;
            }
        }
        (0..function.num_insts() as u32).map(Inst::new).any(|inst| {
            function.operands(inst).zip(allocation.locations(inst)).any(|(operand, &at)| {
                let size = operand.temp_type().filter(|ty| ty.index() < machine.types().len());
                let size =
                    size.map_or_else(|| size_of(operand.value()), |ty| machine.type_size(ty));
                operand.role().is_input() && matches!(at, Location::Constant(_))
                    || is_unusual(at, size)
            })
        })
    }
}

impl Policy {
    /// What the policy is, if version 1 lacks it.
    #[inline]
    fn extension(self) -> Option<&'static str> {
        match self {
            Self::Reg | Self::Any | Self::Stack | Self::Fixed(_) | Self::Subset(_) => None,
            Self::Tied(_) | Self::Same(_) | Self::Arg(_) | Self::Out(_) => None,
            Self::TiedEither(..) => Some("a tie to either of two inputs"),
            Self::TiedAny(_) => Some("a tie that may be in memory"),
            Self::Next(_) => Some("a group of consecutive registers"),
            Self::Given(_) => Some("an output that is in place already"),
            Self::Undefined => Some("an undefined value"),
            Self::Part(_) | Self::Insert(_) => Some("a part of a value"),
            Self::Unread => Some("an input that is not read"),
        }
    }
}
