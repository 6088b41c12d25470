//! The rules for what an allocator says of the prologue: the registers to save, the frame's
//! alignment and the size of the outgoing area. Only reachable code counts.

use crate::program::{Op, Program};
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::{Location, Machine, Prologue, Reg, RegKind, RegSet};

/// What some ops need of the prologue.
struct Needs {
    /// By register: whether an op writes it.
    written: [bool; 1 << u8::BITS],
    /// The clobbered registers, and all that overlap them.
    destroyed: RegSet,
    frame_align: u32,
    outgoing_size: u32,
}

/// Applies the three rules to the `reachable` nodes.
pub(crate) fn check(
    machine: &Machine,
    program: &Program,
    reachable: &[u32],
    prologue: &Prologue,
) -> Result<(), CheckError> {
    let refuse = |kind| CheckError::new(kind, Site::Function);
    let listed = prologue.saved.unwrap_or_default();
    if let Some(reg) = (listed - machine.regs_of_kind(RegKind::Saved)).first() {
        return Err(refuse(ErrorKind::SavedKind).at(reg.into()));
    }
    if prologue.frame_align.is_some_and(|align| !align.is_power_of_two()) {
        return Err(refuse(ErrorKind::FrameAlign));
    }
    let ops = || reachable.iter().rev().map(|&node| program.nodes[node as usize].ops.range());
    let mut needs = Needs::new();
    ops().for_each(|ops| program.ops[ops].iter().for_each(|op| needs.add(machine, program, op)));
    if needs.unmet(machine, prologue).is_none() {
        return Ok(());
    }
    // Goes over the ops again, to blame the first one that needs too much.
    let mut needs = Needs::new();
    for op in ops().flatten() {
        needs.add(machine, program, &program.ops[op]);
        if let Some((kind, reg)) = needs.unmet(machine, prologue) {
            let error = CheckError::new(kind, program.site(op));
            return Err(reg.into_iter().fold(error, |error, reg| error.at(reg.into())));
        }
    }
    unreachable!("the same ops have the same needs")
}

impl Needs {
    fn new() -> Self {
        Self { written: [false; _], destroyed: RegSet::EMPTY, frame_align: 1, outgoing_size: 0 }
    }

    #[inline(always)]
    fn add(&mut self, machine: &Machine, program: &Program, op: &Op) {
        match *op {
            Op::Register { reg, reads, .. } => self.written[reg.index()] |= !reads,
            _ => self.add_in_full(machine, program, op),
        }
    }

    fn add_in_full(&mut self, machine: &Machine, program: &Program, op: &Op) {
        match op.in_full() {
            Op::Read { value, at } => self.access(at, program.read_size(machine, value, at)),
            Op::Define { at, size, .. } | Op::Overwrite { at, size } => self.write(at, size),
            Op::Move { from, to, size, .. } => {
                self.access(from, size);
                self.write(to, size);
            }
            Op::Clobber { mask } => self.destroyed |= program.masks[mask as usize],
            _ => {}
        }
        // Any of these may be a call, and the callee then uses its home space.
        if let Op::Clobber { .. } | Op::Collect { .. } | Op::Read { at: Location::Out(_), .. } = op
        {
            self.outgoing_size = self.outgoing_size.max(machine.home_space().into());
        }
    }

    fn write(&mut self, at: Location, size: u16) {
        match at {
            Location::Reg(reg) => self.written[reg.index()] = true,
            _ => self.access(at, size),
        }
    }

    fn access(&mut self, at: Location, size: u16) {
        match at {
            Location::Slot(_) => self.frame_align = self.frame_align.max(size.into()),
            Location::Out(offset) => {
                self.outgoing_size = self.outgoing_size.max(u32::from(offset) + u32::from(size));
            }
            _ => {}
        }
    }

    /// The first need that `prologue` does not meet, with the register if it is one to save.
    fn unmet(&self, machine: &Machine, prologue: &Prologue) -> Option<(ErrorKind, Option<Reg>)> {
        if let Some(reg) = prologue.saved.and_then(|listed| self.prologue_saves(machine, listed)) {
            return Some((ErrorKind::NotSaved, Some(reg)));
        }
        if prologue.frame_align.is_some_and(|align| align < self.frame_align) {
            return Some((ErrorKind::FrameAlign, None));
        }
        let is_short = prologue.outgoing_size.is_some_and(|size| size < self.outgoing_size);
        is_short.then_some((ErrorKind::OutgoingSize, None))
    }

    /// A saved register that the caller does not get back if the `listed` ones are restored.
    fn prologue_saves(&self, machine: &Machine, listed: RegSet) -> Option<Reg> {
        let saved = machine.regs_of_kind(RegKind::Saved);
        let candidates = machine.overlaps_of(saved).iter();
        let written: RegSet = candidates.filter(|reg| self.written[reg.index()]).collect();
        let mut lost = (machine.overlaps_of(written) | self.destroyed) - listed;
        // Restoring a register restores its parts, and restoring all of its bytes restores it.
        let mut whole = listed;
        while (lost & saved).intersects(machine.overlapping()) {
            let before = (whole, lost);
            whole |= whole.iter().flat_map(|reg| machine.parts(reg)).copied().collect();
            whole |= lost.iter().filter(|&reg| is_made_of(machine, reg, lost)).collect();
            lost -= whole;
            if (whole, lost) == before {
                break;
            }
        }
        (lost & saved).first()
    }
}

/// Whether the parts of `reg` that are not `lost` make up all of it.
fn is_made_of(machine: &Machine, reg: Reg, lost: RegSet) -> bool {
    let size = |reg| u32::from(machine.class_size(machine.reg_class(reg)));
    let (mut bytes, mut counted) = (0, lost);
    for &part in machine.parts(reg) {
        if !counted.contains(part) {
            bytes += size(part);
            counted |= machine.overlaps(part);
        }
    }
    bytes != 0 && bytes >= size(reg)
}
