//! The moves that make a `part` or `insert` output from its inputs.
//!
//! A low part is copied between registers. Anything else goes through a scratch area of the frame,
//! which has two *rows*. A value is stored in a row so that its byte 0 is the row's, in the
//! machine's byte order, and other bytes are then stored over it or loaded from it.

use crate::{ByteOrder, Class, Machine, Policy, Type};
use alloc::vec::Vec;

/// One step of a [`Route`]. Offsets count from the start of the scratch area.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Step {
    /// A register that holds input number `input` also holds the output.
    Rename { input: usize },
    /// A move of `size` bytes from the register of input number `input` to that of the output.
    Move { input: usize, size: u16 },
    /// A store of `size` bytes from the register of input number `input`, at offset `to`.
    Store { input: usize, to: u32, size: u16 },
    /// A load and a store of `size` bytes, through any register of `class`.
    Copy { class: Class, from: u32, to: u32, size: u16 },
    /// A load of `size` bytes, from offset `from` into the register of the output.
    Load { from: u32, size: u16 },
}

/// How to make one output. No step needs more than one register of each class.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// The steps, in order. The last one gives the output.
    pub steps: Vec<Step>,
    /// The size of the scratch area: 0, or a power of two that it must also be aligned to.
    pub scratch_size: u32,
}

impl Route {
    /// The route to an `output` under `policy`, from inputs of these types. Returns `None` if the
    /// machine's moves give none. The part must lie inside its whole.
    pub fn find(machine: &Machine, policy: Policy, output: Type, inputs: &[Type]) -> Option<Self> {
        let size = |ty| machine.type_size(ty);
        match (policy, inputs) {
            (Policy::Part(offset), &[whole, ..]) => extract(machine, 0, whole, offset, output),
            (Policy::Insert(_), &[_, part, ..]) if size(part) == size(output) => {
                extract(machine, 1, part, 0, output)
            }
            (Policy::Insert(offset), &[whole, part, ..]) => insert(machine, whole, offset, part),
            _ => None,
        }
    }
}

/// The sizes of the moves of `class`, narrowest first.
fn move_sizes(machine: &Machine, class: Class) -> Vec<u16> {
    let mut sizes = machine.widths(class).to_vec();
    sizes.push(machine.class_size(class));
    sizes.sort_unstable();
    sizes
}

/// Whether a write of `size` bytes, which start with a value of `ty`, leaves a register that holds it.
fn can_write(machine: &Machine, ty: Type, size: u16) -> bool {
    size == machine.type_size(ty) || size > machine.type_size(ty) && machine.ignores_upper_bits()
}

/// The sizes at which a value of `ty` can be loaded from bytes that were not stored as one.
fn load_sizes(machine: &Machine, ty: Type) -> impl Iterator<Item = u16> {
    let sizes = move_sizes(machine, machine.type_class(ty));
    sizes.into_iter().filter(move |&size| can_write(machine, ty, size))
}

fn extract(machine: &Machine, input: usize, whole: Type, offset: u16, part: Type) -> Option<Route> {
    let (from, to) = (machine.type_class(whole), machine.type_class(part));
    let in_registers = |step| Some(Route { steps: Vec::from([step]), scratch_size: 0 });
    if offset == 0 && from == to {
        if machine.ignores_upper_bits() || machine.type_size(whole) == machine.type_size(part) {
            return in_registers(Step::Rename { input });
        }
        let size = load_sizes(machine, part).next()?;
        return in_registers(Step::Move { input, size });
    }
    if offset == 0 {
        let mut crossings =
            machine.cross_moves().filter(|&(a, b, _)| (a, b) == (from.min(to), from.max(to)));
        if let Some((.., size)) = crossings.find(|&(.., size)| can_write(machine, part, size)) {
            return in_registers(Step::Move { input, size });
        }
    }
    if machine.byte_order().is_none() {
        // Only a load of just what was stored is the same in both orders.
        let stores = move_sizes(machine, from);
        let size = load_sizes(machine, part).find(|size| offset == 0 && stores.contains(size))?;
        let steps = Vec::from([Step::Store { input, to: 0, size }, Step::Load { from: 0, size }]);
        return Some(Route { steps, scratch_size: size.into() });
    }
    let (stored, size) = (machine.move_size(whole), load_sizes(machine, part).next()?);
    let rows = Rows::new(machine, stored.max(offset + size));
    let mut steps = Vec::from([Step::Store { input, to: rows.at(0, 0, stored), size: stored }]);
    if rows.is_aligned(offset, size) {
        steps.push(Step::Load { from: rows.at(0, offset, size), size });
        return Some(rows.route(steps, 1));
    }
    steps.extend(rows.copy((0, offset), (1, 0), machine.type_size(part))?);
    steps.push(Step::Load { from: rows.at(1, 0, size), size });
    Some(rows.route(steps, 2))
}

fn insert(machine: &Machine, whole: Type, offset: u16, part: Type) -> Option<Route> {
    machine.byte_order()?;
    let (size, stored) = (load_sizes(machine, whole).next()?, machine.move_size(part));
    let rows = Rows::new(machine, size.max(offset + stored));
    let mut steps = Vec::from([Step::Store { input: 0, to: rows.at(0, 0, size), size }]);
    // A store that is wider than the part does no harm above the top of the whole.
    let is_top = offset + machine.type_size(part) == machine.type_size(whole);
    let is_direct =
        (stored == machine.type_size(part) || is_top) && rows.is_aligned(offset, stored);
    if is_direct {
        steps.push(Step::Store { input: 1, to: rows.at(0, offset, stored), size: stored });
    } else {
        steps.push(Step::Store { input: 1, to: rows.at(1, 0, stored), size: stored });
        steps.extend(rows.copy((1, 0), (0, offset), machine.type_size(part))?);
    }
    steps.push(Step::Load { from: rows.at(0, 0, size), size });
    Some(rows.route(steps, if is_direct { 1 } else { 2 }))
}

/// The rows of the scratch area, on a machine that declares its byte order.
struct Rows<'a> {
    machine: &'a Machine,
    length: u32,
}

impl<'a> Rows<'a> {
    fn new(machine: &'a Machine, bytes: u16) -> Self {
        Self { machine, length: u32::from(bytes).next_power_of_two() }
    }

    fn route(&self, steps: Vec<Step>, rows: u32) -> Route {
        Route { steps, scratch_size: rows * self.length }
    }

    /// The offset of an access to `size` bytes of `row`, the least significant of which is `first`.
    fn at(&self, row: u32, first: u16, size: u16) -> u32 {
        match self.machine.byte_order() {
            Some(ByteOrder::Big) => (row + 1) * self.length - u32::from(first + size),
            _ => row * self.length + u32::from(first),
        }
    }

    fn is_aligned(&self, first: u16, size: u16) -> bool {
        first.is_multiple_of(self.machine.spill_slot_align(size))
    }

    /// Copies `bytes` from one row and byte to another, in the widest pieces that any class moves.
    fn copy(&self, from: (u32, u16), to: (u32, u16), bytes: u16) -> Option<Vec<Step>> {
        let machine = self.machine;
        let carriers = machine
            .classes()
            .filter(|&it| machine.is_movable(it) && !machine.allocatable(it).is_empty());
        let fits = |size: u16| {
            size != 0
                && bytes.is_multiple_of(size)
                && self.is_aligned(from.1, size)
                && self.is_aligned(to.1, size)
        };
        let moves = carriers
            .flat_map(|class| move_sizes(machine, class).into_iter().map(move |it| (it, class)));
        let (size, class) = moves.filter(|&(size, _)| fits(size)).max()?;
        let piece = |done: u16| Step::Copy {
            class,
            from: self.at(from.0, from.1 + done, size),
            to: self.at(to.0, to.1 + done, size),
            size,
        };
        Some((0..bytes).step_by(size.into()).map(piece).collect())
    }
}
