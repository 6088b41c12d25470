//! Which registers and memory need cells, and how large a granule can be.

use crate::kernel::Definitions;
use crate::kernel::cells::address;
use crate::kernel::certificate::{Plan, Run};
use crate::kernel::input::{Area, Input, NONE, Place, Policy, TEMP, Type, place};
use crate::kernel::mask::{EMPTY, Mask, REGS};

const AREAS: [Area; 3] = [Area::Slot, Area::Arg, Area::Out];

/// An area gets one run, gaps and all, unless that is this many times what its accesses could cover.
const SPARSE: u64 = 4;

/// The lowest and highest offsets that are named in an area, and how often any is.
#[derive(Clone, Copy)]
struct Reach {
    low: u32,
    high: u32,
    count: u64,
}

/// Calls `visit` for every place in the allocation.
#[inline]
fn places(input: &Input, mut visit: impl FnMut(Place)) {
    input.operands.0.iter().for_each(|operand| visit(operand.place));
    input.moves.0.iter().flat_map(|step| [step.from, step.to]).for_each(&mut visit);
    input.roots.0.iter().flat_map(|root| [root.place, root.base]).for_each(&mut visit);
    input.ranges.0.iter().for_each(|range| visit(range.place));
    input.remake_inputs.0.iter().copied().for_each(visit);
}

fn members(mask: Mask, input: &Input) -> impl Iterator<Item = u32> {
    let count = input.machine.regs.len();
    core::iter::successors(Some(mask.next(0)), move |&reg| Some(mask.next(reg + 1)))
        .take_while(move |&reg| reg < count)
}

/// The allocation need not be legal: the kernel refuses a bad place before it looks for its cells.
pub fn run(input: &Input, known: &Definitions, plan: &mut Plan) {
    let machine = &input.machine;
    let sizes = machine
        .classes
        .0
        .iter()
        .fold(machine.stack_moves.sum | 1, |sizes, class| sizes | class.size);
    let widest = 1 << sizes.ilog2();
    // The granule divides all that has a bit in this.
    let mut cuts = widest;
    let (mut is_named, mut reaches) =
        ([false; REGS as usize], [Reach { low: NONE, high: 0, count: 0 }; 3]);
    places(input, |at| {
        if at.area == Area::Reg {
            is_named[(at.index % REGS) as usize] = true;
        } else if let Some(area) = AREAS.iter().position(|&area| area == at.area) {
            let Reach { low, high, count } = reaches[area];
            reaches[area] =
                Reach { low: low.min(at.index), high: high.max(at.index), count: count + 1 };
            cuts |= at.index;
        }
    });
    let mut regs = EMPTY;
    for (reg, &is_named) in is_named[..machine.regs.0.len()].iter().enumerate() {
        regs.words[reg / 64] |= u64::from(is_named) << (reg % 64);
    }
    plan.regs = with_owed(input, known, regs);
    for reg in members(input.units(plan.regs), input) {
        cuts |= machine.regs[reg].unit_size;
    }
    cuts = input.values.0.iter().fold(cuts, |cuts, value| cuts | value.ty.size);
    cuts = input
        .moves
        .0
        .iter()
        .filter(|step| step.size != NONE)
        .fold(cuts, |cuts, step| cuts | step.size);
    for (inst, summary) in input.insts.0.iter().zip(&known.insts.0) {
        if summary.roles & TEMP != 0 || summary.renames {
            for &operand in
                &input.operands.0[inst.operands.start as usize..inst.operands.end as usize]
            {
                let is_part = matches!(operand.policy, Policy::Part | Policy::Insert);
                cuts |= input.operand_type(operand).size
                    | if is_part { operand.number.into() } else { 0 };
            }
        }
    }
    plan.shift = cuts.trailing_zeros();
    find_runs(input, reaches, widest, plan);
    find_extended(input, known, plan);
}

/// `named`, and the saved registers that the caller is owed and that something else destroys.
fn with_owed(input: &Input, known: &Definitions, named: Mask) -> Mask {
    let (machine, mut regs) = (&input.machine, named);
    if input.prologue.has_saved {
        let clobbered = known.destroyed.0.iter().fold(EMPTY, |all, &units| all.or(units));
        let mut destroyed =
            members(named, input).fold(clobbered, |all, reg| all.or(machine.regs[reg].rest));
        // The kernel also counts the rest of each register that is added here, so this goes on until none is new.
        loop {
            let mut reached = destroyed;
            for reg in members(machine.saved.minus(input.prologue.saved), input) {
                if machine.regs[reg].units.meets(destroyed) {
                    regs.words[reg as usize / 64] |= 1 << (reg % 64);
                    reached = reached.or(machine.regs[reg].rest);
                }
            }
            if core::mem::replace(&mut destroyed, reached) == reached {
                break;
            }
        }
    }
    regs
}

/// Each access is taken to have `widest` bytes.
fn find_runs(input: &Input, reaches: [Reach; 3], widest: u32, plan: &mut Plan) {
    let run = |at| Run {
        start: address(input, at, widest),
        end: address(input, at, widest) + u64::from(widest),
    };
    let runs = &mut plan.runs.0;
    runs.clear();
    for (area, Reach { low, high, count }) in
        AREAS.into_iter().zip(reaches).filter(|it| it.1.count != 0)
    {
        if u64::from(high - low) <= SPARSE * count * u64::from(widest) {
            let (a, b) = (run(place(area, low)), run(place(area, high)));
            runs.push(Run { start: a.start.min(b.start), end: a.end.max(b.end) });
        } else {
            places(input, |at| runs.extend((at.area == area).then(|| run(at))));
        }
    }
    runs.sort_unstable_by_key(|run| run.start);
    runs.dedup_by(|next, joined| {
        let adjoins = next.start <= joined.end;
        if adjoins {
            joined.end = joined.end.max(next.end);
        }
        adjoins
    });
}

fn find_extended(input: &Input, known: &Definitions, plan: &mut Plan) {
    plan.extended.truncate(0);
    let is_narrow = |ty: &Type| ty.size < input.machine.classes[ty.class].size;
    if input.machine.upper_bits_matter && input.machine.types.0.iter().any(is_narrow) {
        for value in (0..input.values.len()).filter(|&value| known.values[value].size != 0) {
            let ty = input.values[value].ty;
            if is_narrow(&ty) && !plan.extended.0.contains(&ty.class) {
                plan.extended.push(ty.class);
            }
        }
    }
}
