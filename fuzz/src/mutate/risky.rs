//! Changes that probably make an allocation wrong.
//!
//! New locations are mostly ones that the allocation uses already, and of the same sort as the old,
//! so that the change passes the static rules and tests the data flow.

use super::mutator::{Change, Mutator, join_groups};
use crate::draft::{DraftInst, Groups};
use regproof_lir::{Clobber, Location, Move, Operand, Reg, Role, Root, Rooted, Safepoint, Value};
use std::mem::{discriminant, swap};

pub(super) const CHANGES: &[Change] = &[
    ("drop a move", drop_move),
    ("swap two moves", swap_moves),
    ("group two moves", |m| m.groups(2).map(join_groups)),
    ("reverse a move", |m| m.any_move().map(|step| swap(&mut step.from, &mut step.to))),
    ("resize a move", resize_move),
    ("shift a move", shift_move),
    ("add a move", add_move),
    ("change a location", change_location),
    ("change a location for a stretch", rename_stretch),
    ("share a location", share_location),
    ("swap two operands' locations", swap_operands),
    ("shrink the frame", shrink_frame),
    ("drop a root", |m| m.remove(|inst| &mut inst.roots)),
    ("add a root", add_root),
    ("rename a root", rename_root),
    ("drop a live register", drop_live),
    ("stretch a label", stretch_label),
    ("add a label range", add_label),
    ("add a clobber", add_clobber),
    ("add a safepoint", add_safepoint),
    ("change an operand's time", retime_operand),
    ("read another value", read_other),
    ("pass another value", pass_other),
    ("exchange two successors' moves", swap_edges),
];

impl Mutator<'_, '_> {
    fn any_reg(&mut self) -> Option<Reg> {
        self.dice.pick(self.machine.regs())
    }

    pub(super) fn any_value(&mut self, like: Option<Value>) -> Option<Value> {
        let types = &self.draft.types;
        let values = (0..types.len() as u32).map(Value::new);
        self.dice.pick(values.filter(|v| {
            like.is_none_or(|like| like != *v && types[like.index()] == types[v.index()])
        }))
    }

    pub(super) fn used_location(&mut self) -> Option<Location> {
        let used = self.draft.locations_mut().into_iter().map(|location| *location);
        self.dice.pick(used.filter(|&location| location != Location::None))
    }

    /// Another location to put in place of `old`.
    pub(super) fn other_location(&mut self, old: Location) -> Option<Location> {
        let machine = self.machine;
        let step = 1 << self.dice.below(5);
        match (self.dice.below(8), old) {
            (0, _) => self.used_location(),
            (1, _) => self.any_reg().map(Location::Reg),
            (2, Location::Reg(reg)) => self.dice.reg(machine.overlaps(reg)).map(Location::Reg),
            (2, Location::Slot(at)) => Some(Location::Slot(at ^ u32::from(step))),
            (3, Location::Slot(at)) => {
                Some(self.dice.of(&[Location::Arg(at as u16), Location::Out(at as u16)]))
            }
            (2 | 3, Location::Arg(at)) => Some(Location::Arg(at ^ step)),
            (2 | 3, Location::Out(at)) => Some(Location::Out(at ^ step)),
            (2, Location::Constant(value)) => self.any_value(Some(value)).map(Location::Constant),
            (_, Location::Reg(reg)) => {
                let class =
                    machine.regs().filter(|&r| machine.reg_class(r) == machine.reg_class(reg));
                self.dice.pick(class).map(Location::Reg)
            }
            _ => {
                let used = self.draft.locations_mut().into_iter().map(|location| *location);
                self.dice.pick(used.filter(|new| discriminant(new) == discriminant(&old)))
            }
        }
        .filter(|&new| new != old)
    }

    /// The position of one of the allocation's locations, that location, and another for it.
    fn replacement(&mut self) -> Option<(usize, Location, Location)> {
        let all = self.draft.locations_mut();
        let at = self.dice.below(all.len());
        let old = **all.get(at)?;
        Some((at, old, self.other_location(old)?))
    }
}

fn drop_move(m: &mut Mutator<'_, '_>) -> Option<()> {
    m.groups(1).map(|(groups, at)| drop(groups.remove(at)))
}

fn swap_moves(m: &mut Mutator<'_, '_>) -> Option<()> {
    m.groups(2).map(|(groups, at)| groups.swap(at, at + 1))
}

fn resize_move(m: &mut Mutator<'_, '_>) -> Option<()> {
    let size = m.dice.of(&[None, Some(1), Some(2), Some(4), Some(8), Some(16)]);
    m.any_move().map(|step| step.size = size)
}

/// Takes a move past an instruction, or to the next point in the text.
fn shift_move(m: &mut Mutator<'_, '_>) -> Option<()> {
    let mut points: Vec<&mut Groups> = m.draft.points_mut().collect();
    let from = m.dice.pick((0..points.len()).filter(|&at| !points[at].is_empty()))?;
    if m.dice.one_in(2) {
        let to = from.checked_sub(1)?;
        let group = points[from].remove(0);
        points[to].push(group);
    } else {
        let to = Some(from + 1).filter(|&to| to < points.len())?;
        let group = points[from].pop()?;
        points[to].insert(0, group);
    }
    Some(())
}

fn add_move(m: &mut Mutator<'_, '_>) -> Option<()> {
    let from = m.used_location()?;
    let to = if m.dice.one_in(2) { m.used_location()? } else { m.other_location(from)? };
    let mut step = Move::new(from, to);
    if from.is_memory() && to.is_memory() {
        step.size = m.dice.pick(m.machine.stack_moves().iter().copied());
    }
    if m.dice.one_in(4) {
        return m.dice.pick(m.draft.edges_mut()).map(|edge| edge.moves.push(vec![step]));
    }
    m.groups(0).map(|(groups, at)| groups.insert(at, vec![step]))
}

fn change_location(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (at, _, new) = m.replacement()?;
    *m.draft.locations_mut()[at] = new;
    Some(())
}

/// As if a value had been given a location that is not free.
fn rename_stretch(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (at, old, new) = m.replacement()?;
    let stretch = m.draft.locations_mut().into_iter().skip(at).filter(|location| **location == old);
    stretch.take(m.dice.between(2, 5)).for_each(|location| *location = new);
    Some(())
}

fn share_location(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (_, old, new) = m.replacement()?;
    m.draft.locations_mut().into_iter().filter(|at| **at == old).for_each(|at| *at = new);
    Some(())
}

fn swap_operands(m: &mut Mutator<'_, '_>) -> Option<()> {
    let inst = m.dice.pick(m.draft.insts_mut().filter(|inst| inst.operands.len() > 1))?;
    let [a, b] = [(); 2].map(|()| m.dice.below(inst.operands.len()));
    let [(_, a), (_, b)] = inst.operands.get_disjoint_mut([a, b]).ok()?;
    swap(a, b);
    Some(())
}

fn shrink_frame(m: &mut Mutator<'_, '_>) -> Option<()> {
    m.draft.frame = Some(m.draft.frame?.checked_sub(1 << m.dice.below(4))?);
    Some(())
}

fn add_root(m: &mut Mutator<'_, '_>) -> Option<()> {
    let root = Root::value(m.any_value(None)?, m.used_location()?);
    m.inst_where(|inst| inst.safepoint != Safepoint::No).map(|inst| inst.roots.push(root))
}

fn rename_root(m: &mut Mutator<'_, '_>) -> Option<()> {
    let holds = if m.dice.one_in(4) {
        Rooted::Temp(m.dice.below(3) as u32)
    } else {
        Rooted::Value(m.any_value(None)?)
    };
    m.dice.pick(m.draft.insts_mut().flat_map(|inst| &mut inst.roots)).map(|root| root.holds = holds)
}

fn drop_live(m: &mut Mutator<'_, '_>) -> Option<()> {
    let inst = m.dice.pick(m.draft.insts_mut().filter(|inst| !inst.live.is_empty()))?;
    m.dice.reg(inst.live).map(|reg| inst.live.remove(reg))
}

fn stretch_label(m: &mut Mutator<'_, '_>) -> Option<()> {
    let mut insts: Vec<&mut DraftInst> = m.draft.insts_mut().collect();
    let from = m.dice.pick((0..insts.len()).filter(|&at| !insts[at].labels.is_empty()))?;
    let label = m.dice.of(&insts[from].labels);
    let next = insts.get_mut(m.dice.of(&[from + 1, from.wrapping_sub(1)]))?;
    (!next.labels.contains(&label)).then(|| next.labels.push(label))
}

fn add_label(m: &mut Mutator<'_, '_>) -> Option<()> {
    let label = (m.dice.pick(0..m.draft.labels.len() as u32)?, m.used_location()?);
    m.inst_where(|_| true).map(|inst| inst.labels.push(label))
}

fn add_clobber(m: &mut Mutator<'_, '_>) -> Option<()> {
    let reg = m.any_reg()?;
    m.inst_where(|inst| !inst.constant).map(|inst| inst.clobbers.push(Clobber::Reg(reg)))
}

fn add_safepoint(m: &mut Mutator<'_, '_>) -> Option<()> {
    let kind = m.dice.of(&[Safepoint::Roots, Safepoint::RootsAndLive]);
    m.inst_where(|inst| !inst.constant && inst.safepoint != kind).map(|inst| inst.safepoint = kind)
}

fn retime_operand(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (operand, _) = m.dice.pick(m.draft.insts_mut().flat_map(|inst| &mut inst.operands))?;
    let retimed = match operand.role() {
        Role::Output => Operand::early_output,
        Role::Input => Operand::late_input,
        Role::Snapshot => Operand::early_snapshot,
        Role::EarlySnapshot | Role::Recovered => Operand::snapshot,
        _ => return None,
    };
    *operand = retimed(operand.value()?).with(operand.policy());
    Some(())
}

fn read_other(m: &mut Mutator<'_, '_>) -> Option<()> {
    let old = m.any_value(None)?;
    let new = m.any_value(Some(old))?;
    let operands =
        m.draft.insts_mut().flat_map(|inst| &mut inst.operands).map(|(operand, _)| operand);
    let reads = operands.filter(|op| op.value() == Some(old) && !op.role().is_output());
    m.dice.pick(reads).map(|operand| *operand = operand.with_value(new))
}

fn pass_other(m: &mut Mutator<'_, '_>) -> Option<()> {
    let old = *m.dice.pick(m.draft.edges_mut().flat_map(|edge| &mut edge.passed))?;
    let new = m.any_value(Some(old))?;
    let passed = m.draft.edges_mut().flat_map(|edge| &mut edge.passed);
    m.dice.pick(passed.filter(|value| **value == old)).map(|value| *value = new)
}

fn swap_edges(m: &mut Mutator<'_, '_>) -> Option<()> {
    let block = m.dice.pick_mut(&mut m.draft.blocks)?;
    let [a, b] = [(); 2].map(|()| m.dice.below(block.edges.len()));
    let [a, b] = block.edges.get_disjoint_mut([a, b]).ok()?;
    (a.moves != b.moves).then(|| swap(&mut a.moves, &mut b.moves))
}
