//! What the kernel says when it refuses. None of it bears on what is accepted.

use super::input::{NOWHERE, Place};
use crate::ErrorKind;

/// An array of the [`Input`](super::input::Input).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Function,
    Block,
    Phi,
    Edge,
    Inst,
    Operand,
    Move,
    Root,
    Label,
    Value,
    /// An operand of a remake, in [`Definitions::remade`](super::Definitions::remade).
    Remade,
}

/// An item of one of those arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Item {
    pub part: Part,
    pub index: u32,
}

pub const FUNCTION: Item = Item { part: Part::Function, index: 0 };

#[inline]
pub fn item(part: Part, index: u32) -> Item {
    Item { part, index }
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: ErrorKind,
    pub site: Item,
    /// What the site collides with, or `FUNCTION`.
    pub other: Item,
    /// The place at fault, where the site has several or none.
    pub place: Place,
}

pub type Verdict = Result<(), Fault>;

#[inline]
pub fn require(holds: bool, kind: ErrorKind, site: Item) -> Verdict {
    require_at(holds, kind, site, NOWHERE)
}

#[inline]
pub fn require_at(holds: bool, kind: ErrorKind, site: Item, place: Place) -> Verdict {
    if holds { Ok(()) } else { Err(Fault { kind, site, other: FUNCTION, place }) }
}

#[inline]
pub fn require_against(holds: bool, kind: ErrorKind, site: Item, other: Item) -> Verdict {
    if holds { Ok(()) } else { Err(Fault { kind, site, other, place: NOWHERE }) }
}

/// A condition on the plan or the certificate, which only a bug in the search breaks.
#[inline]
pub fn certified(holds: bool) -> Verdict {
    require(holds, ErrorKind::Uncertified, FUNCTION)
}
