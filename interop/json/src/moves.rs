//! Locations and moves.

use crate::error::{Error, Read, each, require};
use crate::is_default;
use crate::names::{self, Name, Scope};
use regproof_lir::{self as lir, Allocation, Point};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, de};
use std::fmt;

/// Where a value is.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a location: a register's name, a spill slot's offset, null, or an object \
                 with `arg`, `out`, `constant`, or `remake` and `inputs`"
)]
pub(crate) enum Location<'a> {
    /// A register.
    Reg(Name<'a>),
    /// The spill slot that starts at this byte of the frame.
    Slot(u32),
    /// Nowhere: under a policy that says so, and for each operand of a dropped `pure` instruction.
    #[default]
    Nowhere,
    /// The incoming argument slot at this offset.
    Arg { arg: u16 },
    /// The outgoing argument slot at this offset.
    Out { out: u16 },
    /// This value is a constant, and is computed where it is needed.
    Constant { constant: u32 },
    /// Only as the source of a move: the `pure` instruction of this value runs again.
    Remake { remake: u32, inputs: Vec<Location<'a>> },
}

/// A copy, a load, a store or a rematerialization.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Move<'a> {
    from: Location<'a>,
    to: Location<'a>,
    /// In bytes. By default it is the size of the register's class.
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u16>,
    /// Whether one instruction exchanges the two registers.
    #[serde(default, skip_serializing_if = "is_default")]
    exchange: bool,
}

/// One step in a sequence of moves.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub(crate) enum Step<'a> {
    Single(Move<'a>),
    /// Moves that happen at once.
    Group(Vec<Move<'a>>),
}

/// The derived reader of an untagged enum would not say what is wrong with a move.
impl<'de, 'a> Deserialize<'de> for Step<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Step<'static>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a move, or a list of moves that happen at once")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Move::deserialize(MapAccessDeserializer::new(map)).map(Step::Single)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, seq: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(seq)).map(Step::Group)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

impl<'a> Location<'a> {
    /// A remake has no form here, since only a move can have one.
    pub fn of(scope: &Scope<'a>, location: lir::Location) -> Self {
        match location {
            lir::Location::Reg(reg) => Self::Reg(names::reg_name(scope.machine, reg)),
            lir::Location::Slot(offset) => Self::Slot(offset),
            lir::Location::Arg(arg) => Self::Arg { arg },
            lir::Location::Out(out) => Self::Out { out },
            lir::Location::Constant(value) => Self::Constant { constant: scope.position(value) },
            _ => Self::Nowhere,
        }
    }

    pub fn read(&self, scope: &Scope<'_>) -> Read<lir::Location> {
        Ok(match *self {
            Self::Reg(ref name) => lir::Location::Reg(names::reg(scope.machine, name)?),
            Self::Slot(offset) => lir::Location::Slot(offset),
            Self::Nowhere => lir::Location::None,
            Self::Arg { arg } => lir::Location::Arg(arg),
            Self::Out { out } => lir::Location::Out(out),
            Self::Constant { constant } => lir::Location::Constant(scope.value(constant)?),
            Self::Remake { .. } => return Err(Error::new("only a move can start from a remake")),
        })
    }
}

impl<'a> Move<'a> {
    fn of(scope: &Scope<'a>, allocation: &Allocation, single: &lir::Move) -> Self {
        let locate = |location| Location::of(scope, location);
        let from = match allocation.remake(single.from) {
            Some((value, inputs)) => {
                let inputs = inputs.iter().copied().map(locate).collect();
                Location::Remake { remake: scope.position(value), inputs }
            }
            None => locate(single.from),
        };
        Self { from, to: locate(single.to), size: single.size, exchange: single.is_exchange() }
    }

    fn read(&self, scope: &Scope<'_>, allocation: &mut Allocation) -> Read<lir::Move> {
        require!(!self.exchange, "an exchange is a step of its own, and in no list of moves");
        let from = match &self.from {
            Location::Remake { remake, inputs } => {
                let inputs = each("inputs", inputs, |_, input| input.read(scope))?;
                allocation.add_remake(scope.value(*remake)?, inputs)
            }
            from => from.read(scope)?,
        };
        let whole = lir::Move::new(from, self.to.read(scope)?);
        Ok(self.size.map_or(whole, |size| whole.sized(size)))
    }
}

impl<'a> Step<'a> {
    pub fn all_at(scope: &Scope<'a>, allocation: &Allocation, point: Point) -> Vec<Self> {
        let form = |single: &lir::Move| Move::of(scope, allocation, single);
        let is_exchange = |group: &[lir::Move]| {
            let regs = group[0].from.reg().zip(group[0].to.reg());
            regs.is_some_and(|(a, b)| *group == lir::Move::exchange(a, b))
        };
        let step = |group: &[lir::Move]| match group {
            [single] if !single.is_exchange() => Self::Single(form(single)),
            _ if is_exchange(group) => Self::Single(form(&group[0])),
            _ => Self::Group(group.iter().map(form).collect()),
        };
        allocation.groups(point).map(step).collect()
    }

    pub fn add_to(&self, allocation: &mut Allocation, point: Point, scope: &Scope<'_>) -> Read {
        match self {
            Self::Single(Move { from, to, size, exchange: true }) => {
                let regs = from.read(scope)?.reg().zip(to.read(scope)?.reg());
                let regs = regs.filter(|_| size.is_none());
                let (a, b) = regs.ok_or_else(|| Error::new("an exchange is of whole registers"))?;
                allocation.push_group(point, &lir::Move::exchange(a, b));
            }
            Self::Single(single) => {
                let single = single.read(scope, allocation)?;
                allocation.push_move(point, single);
            }
            Self::Group(moves) => {
                let group = moves.iter().map(|single| single.read(scope, allocation));
                let group = group.collect::<Read<Vec<_>>>()?;
                allocation.push_group(point, &group);
            }
        }
        Ok(())
    }
}
