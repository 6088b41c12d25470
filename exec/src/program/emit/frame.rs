//! The layout of a native frame, and the code that builds and removes it.
//!
//! From high addresses to low: incoming arguments, the return address, saved general registers,
//! padding, saved `xmm` registers, spill slots, and room for moves. The lowest address is the
//! frame's *base*, and is aligned to 16. Each call puts its outgoing arguments below that. There is
//! no frame pointer.

use super::operand::Arg;
use crate::program::link::Routine;
use crate::x64::{Asm, Place, RegMap, SCRATCH_BYTES, Transfer, X64Reg};
use iced_x86::Code;
use regproof_lir::isa::{Kind, Term};
use regproof_lir::{
    Allocation, Block, Inst, Location, Machine, Move, Point, Policy, RegKind, RegSet,
};

pub(super) const ALIGN: i32 = 16;
pub(in crate::program) const PUSHED: i32 = 8;

/// The whole hardware registers that `regs` are parts of, each once.
pub(in crate::program) fn whole(map: &RegMap, regs: RegSet) -> Vec<X64Reg> {
    let parts: Vec<_> = regs.iter().filter_map(|reg| map.get(reg)).collect();
    X64Reg::all()
        .filter(|all| parts.iter().any(|p| all.bytes().contains(&p.bytes().start)))
        .collect()
}

pub(in crate::program) struct Frame {
    /// The caller's registers, and where they are kept, from the base.
    pub saved: Vec<(X64Reg, i32)>,
    /// Whether the function writes a `saved` register that its prologue leaves to its own moves.
    pub has_own_saves: bool,
    /// From the base to the return address.
    pub size: i32,
    /// Where the spill slots start.
    pub slots: i32,
}

/// The bytes of outgoing arguments that `moves` and the instruction at `at` reach, rounded up.
pub(super) fn outgoing(routine: &Routine, at: Option<usize>, moves: &[Move]) -> i32 {
    let moved = moves.iter().flat_map(|step| [step.from, step.to].map(|end| (end, step.size)));
    let moved = moved.filter_map(|(end, size)| match end {
        Location::Out(offset) => Some(i32::from(offset) + i32::from(size.unwrap_or(1))),
        _ => None,
    });
    let passed = at.into_iter().flat_map(|at| routine.steps[at].inst.values());
    let passed = passed.filter_map(|term| match term.operand.policy() {
        Policy::Out(offset) => Some(i32::from(offset) + 1),
        _ => None,
    });
    // A slot is aligned to its size, so rounding up takes in the rest of it.
    aligned(moved.chain(passed).max().unwrap_or(0))
}

/// Whether the input `term` must be copied from `location` into the frame before an instruction can
/// take it: a constant, or a vector in a slot that SSE arithmetic would fault on. A machine with
/// `aligned_operands` allows no such spill slot, and there the fault is left to show.
pub(super) fn needs_staging(machine: &Machine, term: &Term, location: Location) -> bool {
    let offset = match location {
        Location::Constant(_) => return term.operand.policy() == Policy::Any,
        Location::Slot(offset) if !machine.has_aligned_operands() => offset,
        Location::Arg(offset) => offset.into(),
        _ => return false,
    };
    term.kind == Kind::V128 && !offset.is_multiple_of(ALIGN as u32)
}

/// The most inputs of one instruction that need staging.
fn most_staged(machine: &Machine, routine: &Routine, allocation: &Allocation) -> usize {
    let counts = (0..).zip(&routine.steps).map(|(at, step)| {
        let locations = allocation.locations(Inst::new(at));
        let location = |term: &Term| locations.get(term.position).copied().unwrap_or_default();
        step.inst.values().filter(|term| needs_staging(machine, term, location(term))).count()
    });
    counts.max().unwrap_or(0)
}

fn aligned(bytes: i32) -> i32 {
    (bytes + ALIGN - 1) / ALIGN * ALIGN
}

impl Frame {
    /// `allocation` has a frame of less than a gibibyte.
    pub fn new(
        machine: &Machine,
        map: &RegMap,
        routine: &Routine,
        allocation: &Allocation,
    ) -> Self {
        let groups = allocation.points().flat_map(|it| allocation.groups(it)).map(<[Move]>::len);
        let staged = groups.filter(|&moves| moves > 1).max().unwrap_or(0);
        let staged = staged.max(most_staged(machine, routine, allocation)) as i32;
        let slots = SCRATCH_BYTES as i32 + staged * ALIGN;
        let mut size = slots + aligned(allocation.frame_size() as i32);

        let written = whole(map, written(routine, allocation));
        let result = whole(map, routine.result.iter().map(|&(_, reg)| reg).collect());
        let mut regs = whole(map, machine.regs_of_kind(RegKind::Saved));
        regs.retain(|reg| written.contains(reg) && !result.contains(reg));
        let needed = regs.len();
        if let Some(declared) = allocation.prologue().saved {
            let declared = whole(map, declared);
            regs.retain(|reg| declared.contains(reg));
        }
        let (vectors, general): (Vec<_>, Vec<_>) =
            regs.iter().partition(|reg| matches!(reg, X64Reg::Xmm(_)));
        let mut saved = Vec::new();
        for (regs, padding) in
            [(&vectors, 0), (&general, if general.len() % 2 == 0 { PUSHED } else { 0 })]
        {
            size += padding;
            for &reg in regs {
                saved.push((reg, size));
                size += i32::from(X64Reg::size(reg));
            }
        }
        Self { saved, has_own_saves: regs.len() < needed, size, slots }
    }

    fn general(&self) -> impl DoubleEndedIterator<Item = Arg> {
        let general = self.saved.iter().filter(|(reg, _)| !matches!(reg, X64Reg::Xmm(_)));
        general.map(|(reg, _)| Arg::Reg(reg.register()))
    }

    fn vectors(&self) -> impl Iterator<Item = (Place, Place)> {
        let vectors = self.saved.iter().filter(|(reg, _)| matches!(reg, X64Reg::Xmm(_)));
        vectors.map(|&(reg, at)| (Place::Reg(reg), Place::Stack(at)))
    }

    fn unpushed(&self) -> i32 {
        self.size - PUSHED * self.general().count() as i32
    }

    pub(super) fn prologue(&self, asm: &mut Asm) {
        self.general().rev().for_each(|reg| asm.op1(Code::Push_r64, reg));
        asm.reserve(self.unpushed());
        self.vectors().for_each(|(reg, slot)| asm.transfer(Transfer::new(reg, slot, 16), 0));
    }

    pub(super) fn epilogue(&self, asm: &mut Asm) {
        self.vectors().for_each(|(reg, slot)| asm.transfer(Transfer::new(slot, reg, 16), 0));
        asm.reserve(-self.unpushed());
        self.general().for_each(|reg| asm.op1(Code::Pop_r64, reg));
        asm.bare(Code::Retnq);
    }
}

/// The registers that reachable code writes or clobbers.
fn written(routine: &Routine, allocation: &Allocation) -> RegSet {
    let blocks = &routine.blocks;
    let entries = (0..blocks.len()).filter(|&block| blocks[block].is_entry);
    let successors = |block: usize| blocks[block].edges.iter().map(|edge| edge.target);
    let moved = |point| allocation.moves(point).iter().filter_map(|step| step.to.reg()).collect();
    let mut written = RegSet::EMPTY;
    for block in regproof_lir::graph::postorder(blocks.len(), entries, successors) {
        for at in blocks[block].steps.clone() {
            let (step, inst) = (&routine.steps[at], Inst::new(at as u32));
            let locations = allocation.locations(inst);
            let positions = step.inst.outputs.iter().map(|it| it.position).chain(step.inst.temp);
            written |=
                step.clobbers | positions.filter_map(|at| locations.get(at)?.reg()).collect();
            written |= moved(Point::Before(inst));
        }
        for edge in 0..blocks[block].edges.len() as u32 {
            written |= moved(Point::Edge(Block::new(block as u32), edge));
        }
    }
    written
}
