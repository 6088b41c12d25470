//! What an algorithm decides: registers, and which values go to memory when.
//!
//! A plan names no slot. Each value has one *home*, which `finish` gives a slot if the plan uses
//! it. `finish` also orders parallel moves, moves stores to definitions and writes stack maps.

use crate::intervals::code::Code;
use crate::util::{Span, refill};
use regproof_lir::{Reg, RegSet, Safepoint, Value};

/// A location, before slots are laid out.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Place {
    Nowhere,
    Reg(Reg),
    Home(Value),
    Out(u16),
    Constant(Value),
}

/// A move of `value`. A store to its own home is dropped if it is stored at its definition.
#[derive(Clone, Copy)]
pub(crate) struct Shift {
    pub value: Value,
    pub from: Place,
    pub to: Place,
    /// Whether the value's home holds it already.
    pub is_stored: bool,
}

impl Shift {
    /// The move of `value` from the best place that has it, given any register that does and
    /// whether it is dirty there.
    #[inline]
    pub fn new(value: Value, held: Option<(Reg, bool)>, is_constant: bool, to: Place) -> Self {
        let (from, is_stored) = match held {
            Some((reg, is_dirty)) => (Place::Reg(reg), !is_dirty && !is_constant),
            None if is_constant => (Place::Constant(value), false),
            None => (Place::Home(value), true),
        };
        Self { value, from, to, is_stored }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Site {
    BeforeStep(u32),
    /// Before the next step's own moves. The step must not be the last of its block.
    AfterStep(u32),
    Edge(u32),
}

/// Moves that happen at once.
pub(crate) struct Group {
    pub site: Site,
    pub shifts: Span,
    /// The registers that hold something needed after the group.
    pub live: RegSet,
}

/// A value in a register.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    pub value: Value,
    pub reg: Reg,
    /// Whether its home may not hold it.
    pub is_dirty: bool,
}

/// The values that stay in registers throughout a step. The other live ones are at home.
pub(crate) struct Census {
    pub step: u32,
    pub residents: Span,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// By operand.
    pub places: Vec<Place>,
    /// By value: where its definition puts it.
    pub first_place: Vec<Place>,
    /// Moves before a step that run one by one, in order. Each has a register at one end.
    pub singles: Vec<(u32, Shift)>,
    /// At most one for each site, and those of steps in order. Before a step, it runs after the singles.
    pub groups: Vec<Group>,
    pub shifts: Vec<Shift>,
    /// In order: one for each safepoint, or for each step if the function has debug labels.
    pub censuses: Vec<Census>,
    pub residents: Vec<Resident>,
    pub has_labels: bool,
}

impl Plan {
    pub fn reset(&mut self, code: &Code, has_labels: bool) {
        self.has_labels = has_labels;
        refill(&mut self.places, code.operands.len(), Place::Nowhere);
        refill(&mut self.first_place, code.values.len(), Place::Nowhere);
        self.singles.clear();
        self.groups.clear();
        self.shifts.clear();
        self.censuses.clear();
        self.residents.clear();
    }

    /// The shifts that were pushed since the last group.
    pub fn open_group(&self) -> &[Shift] {
        &self.shifts[self.groups.last().map_or(0, |group| group.shifts.end as usize)..]
    }

    /// Makes a group of those shifts.
    pub fn end_group(&mut self, site: Site, live: RegSet) {
        let shifts = Span::new(self.shifts.len() - self.open_group().len(), self.shifts.len());
        if !shifts.is_empty() {
            self.groups.push(Group { site, shifts, live });
        }
    }

    #[inline]
    pub fn wants_census(&self, safepoint: Safepoint) -> bool {
        self.has_labels || safepoint != Safepoint::No
    }

    pub fn take_census(&mut self, step: u32, residents: impl Iterator<Item = Resident>) {
        let start = self.residents.len();
        self.residents.extend(residents);
        self.censuses.push(Census { step, residents: Span::new(start, self.residents.len()) });
    }
}
