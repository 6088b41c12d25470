//! What an instruction that returns twice needs, as `setjmp` does.
//!
//! At a second return the registers are as they were at the first, but memory is as some later call
//! left it. So each value that is live across the instruction gets a slot that no other shares. For
//! two kinds of value that is not enough:
//!
//! - one that a loop defines again before the second return;
//! - a pointer, which the collector moves, and updates only while it is listed.
//!
//! Each of those is copied to a *backup* slot just before the instruction, and back to all its
//! places just after. A pointer's backup is a root at every safepoint that can follow.

use crate::code::{Access, EdgeSite, Input};
use crate::entities::{BlockId, InstId};
use crate::error::{Error, MAX_ENTRIES};
use crate::intervals::LiveIntervals;
use crate::moves::{Resolver, Transfer};
use crate::plan::{Place, RegisterState};
use crate::resolve::Written;
use crate::spill_slots::{Frame, Homes};
use crate::stack_maps::{LiveSweep, Whereabouts};
use crate::trace::{At, Decision, MoveReason, Recorder};
use regproof_lir::{Allocation, Location, Point, RegSet, Root, Safepoint, Value};
use std::collections::{BTreeMap, BTreeSet};

/// Gives a home to each value that is live across an instruction that returns twice.
#[inline]
pub(crate) fn isolate(
    Input { machine, code, .. }: Input<'_>,
    intervals: &LiveIntervals,
    homes: &mut Homes,
) {
    if code.returns_twice.is_empty() {
        return;
    }
    for (value, info) in code.values.iter().filter(|&(value, _)| !code.is_constant(value)) {
        let is_across = intervals.ranges_of(value).any(|range| {
            let next = code.returns_twice.partition_point(|inst| inst.late() < range.start);
            code.returns_twice.get(next).is_some_and(|inst| inst.late() < range.end)
        });
        if is_across && !homes.offsets.contains_key(&value) {
            homes.add(value, machine.move_size(info.ty));
        }
    }
}

/// The copies to the backups before one instruction, and those from them after it.
struct Copies<'a> {
    state: &'a RegisterState,
    saves: Vec<(Value, Transfer)>,
    restores: Vec<(Value, Transfer)>,
}

/// Adds the backups to `allocation`, which is complete but for them.
#[cold]
pub(crate) fn back_up(
    input: Input<'_>,
    sources: Whereabouts<'_>,
    resolver: &mut Resolver,
    trace: &mut Recorder,
    written: Written,
    allocation: &mut Allocation,
) -> Result<Written, Error> {
    let mut frame = Frame { size: allocation.frame_size().into(), align: written.frame_align };
    let (all, roots) = plan_copies(input, sources, &mut frame);
    allocation.set_frame_size(frame.checked_size()?);
    list_roots(input, roots, allocation)?;
    let written = Written { frame_align: frame.align, ..written };
    let slots_end = allocation.frame_size();
    let mut writer = Writer { input, resolver, trace, written, slots_end, allocation };
    all.iter().for_each(|copies| writer.around(sources, copies));
    Ok(writer.written)
}

/// Also returns the root for each backup of a pointer, and the instructions that it serves.
fn plan_copies<'a>(
    Input { machine, cfg, code }: Input<'_>,
    sources: Whereabouts<'a>,
    frame: &mut Frame,
) -> (Vec<Copies<'a>>, BTreeMap<Root, Vec<InstId>>) {
    let Whereabouts { plan, slots, .. } = sources;
    let is_pointer = |value: Value| {
        code.second_returns_spoil_pointers && machine.trace(code.values[value].ty).is_some()
    };
    // An inner loop has a higher number than those around it, so one pass finds the outermost.
    let mut outermost = Vec::with_capacity(cfg.loops.len());
    for (id, inner) in &cfg.loops {
        outermost.push(inner.parent.map(|it| outermost[it.as_u32() as usize]).unwrap_or(id));
    }
    let cycle =
        |block: BlockId| cfg.blocks[block].innermost_loop.map(|it| outermost[it.as_u32() as usize]);
    let cycle_of = |value: Value| code.values[value].def_block.expand().and_then(cycle);
    let cycles: BTreeSet<_> =
        code.returns_twice.iter().filter_map(|&it| cycle(code.insts[it].block)).collect();
    let candidates = code.values.keys().filter(|&value| {
        is_pointer(value)
            || !code.is_constant(value) && cycle_of(value).is_some_and(|it| cycles.contains(&it))
    });
    let (mut sweep, mut live) = (LiveSweep::default(), BTreeSet::new());
    sweep.start(sources, candidates);

    let (mut all, mut backups, mut roots) =
        (Vec::new(), BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    let states = plan.register_states.iter();
    for state in states.filter(|state| code.returns_twice.binary_search(&state.inst).is_ok()) {
        let mut copies = Copies { state, saves: Vec::new(), restores: Vec::new() };
        for &changed in sweep.advance_to(sources, state.inst) {
            if !live.remove(&changed) {
                live.insert(changed);
            }
        }
        for &value in &live {
            let is_redefined =
                cycle_of(value).is_some() && cycle_of(value) == cycle(code.insts[state.inst].block);
            let binding = plan.bindings[state.bindings].iter().find(|it| it.value == value);
            let reg = binding.map(|binding| Location::Reg(binding.reg));
            let slot = Some(slots.locate(Place::Slot(value))).filter(|&it| it != Location::None);
            let Some(from) = reg.or(slot).filter(|_| is_redefined || is_pointer(value)) else {
                continue;
            };
            // Instructions can share the backup of a value that is the same at all of them.
            let (key, ty) = ((value, is_redefined.then_some(state.inst)), code.values[value].ty);
            let reserve = || Location::Slot(frame.reserve(machine.move_size(ty).into()));
            let backup = *backups.entry(key).or_insert_with(reserve);
            copies.saves.push((value, Transfer::new(from, backup, ty)));
            let places = slot.into_iter().chain(reg.filter(|_| is_pointer(value)));
            copies.restores.extend(places.map(|to| (value, Transfer::new(backup, to, ty))));
            if is_pointer(value) {
                roots.entry(Root::value(value, backup)).or_default().push(state.inst);
            }
        }
        all.push(copies);
    }
    (all, roots)
}

/// Lists each of `roots` at every safepoint from its instructions on.
fn list_roots(
    Input { cfg, code, .. }: Input<'_>,
    roots: BTreeMap<Root, Vec<InstId>>,
    allocation: &mut Allocation,
) -> Result<(), Error> {
    let mut entries: usize = code.insts.values().map(|it| allocation.roots(it.client).len()).sum();
    let mut by_starts = BTreeMap::<Vec<InstId>, Vec<Root>>::new();
    roots.into_iter().for_each(|(root, starts)| by_starts.entry(starts).or_default().push(root));
    let mut added = BTreeMap::<InstId, Vec<Root>>::new();
    for (mut pending, roots) in by_starts {
        let mut is_reached = vec![false; code.insts.len()];
        while let Some(inst) = pending.pop() {
            if std::mem::replace(&mut is_reached[inst.as_u32() as usize], true) {
                continue;
            }
            let info = &code.insts[inst];
            if info.safepoint != Safepoint::No {
                entries += roots.len();
                if entries > MAX_ENTRIES {
                    return Err(Error::TooManyRoots);
                }
                added.entry(inst).or_default().extend(&roots);
            }
            if inst == code.blocks[info.block].insts.last() {
                let edges = cfg.out_edges(info.block).iter();
                pending.extend(edges.map(|edge| code.blocks[edge.to].insts.start));
            } else {
                pending.push(inst + 1);
            }
        }
    }
    for (inst, mut roots) in added {
        roots.extend(allocation.roots(code.insts[inst].client));
        allocation.set_roots(code.insts[inst].client, roots);
    }
    Ok(())
}

struct Writer<'a> {
    input: Input<'a>,
    resolver: &'a mut Resolver,
    trace: &'a mut Recorder,
    written: Written,
    /// Where emergency slots start.
    slots_end: u32,
    allocation: &'a mut Allocation,
}

impl Writer<'_> {
    fn around(&mut self, Whereabouts { plan, .. }: Whereabouts<'_>, copies: &Copies<'_>) {
        let (Input { cfg, code, .. }, inst) = (self.input, copies.state.inst);
        let info = &code.insts[inst];
        let mut before: RegSet =
            plan.bindings[copies.state.bindings].iter().map(|it| it.reg).collect();
        let mut after = before;
        for (id, _, operand) in code.operands_of(info).iter() {
            match (plan.operands[id], operand.access) {
                (Place::Reg(reg), Access::Use | Access::LateUse) => before.insert(reg),
                (Place::Reg(reg), Access::EarlyDef | Access::Def) => after.insert(reg),
                _ => {}
            }
        }
        self.append(inst, Point::Before(info.client), &copies.saves, before);
        let next = if inst == code.blocks[info.block].insts.last() {
            let edges = cfg.blocks[info.block].out_edges.iter();
            debug_assert!(edges.clone().all(|it| code.edge_site(cfg, it) != EdgeSite::EndOfSource));
            edges.map(|edge| code.edge_point(cfg, edge)).collect()
        } else {
            vec![Point::Before(code.insts[inst + 1].client)]
        };
        for point in next {
            let later = self.allocation.moves(point).to_vec();
            self.allocation.clear_moves(point);
            self.append(inst, point, &copies.restores, after);
            later.into_iter().for_each(|single| self.allocation.push_move(point, single));
        }
    }

    /// Adds `copies` after the moves at `point`, and leaves the `live` registers intact.
    fn append(&mut self, inst: InstId, point: Point, copies: &[(Value, Transfer)], live: RegSet) {
        let Input { machine, code, .. } = self.input;
        let transfers: Vec<Transfer> = copies.iter().map(|&(_, transfer)| transfer).collect();
        let room = self.written.room(machine, &code.pins, point, live, self.slots_end);
        let resolved = self.resolver.resolve(machine, &transfers, room);
        self.written.append(machine, self.slots_end, point, resolved, self.allocation);
        if self.trace.is_on() {
            for &(value, Transfer { from, to, .. }) in copies {
                let decision = Decision::Move { point, from, to, reason: MoveReason::SecondReturn };
                self.trace.record(At::Inst(inst), value, decision);
            }
        }
    }
}
