//! Changes that keep a correct allocation correct, whichever allocator made it.

use super::mutator::{Change, Mutator, join_groups};
use super::places::{largest_size, may_overlap, movable};
use crate::draft::{DraftInst, Groups};
use regproof_lir::{Clobber, Location, Move, Operand, Policy, Reg, RegSet, Safepoint};

pub(super) const CHANGES: &[Change] = &[
    ("shift every slot", shift_slots),
    ("exchange two registers everywhere", exchange_registers),
    ("move a register to itself", |m| {
        let reg = m.lone_reg()?;
        m.insert(vec![vec![Move::new(reg, reg)]])
    }),
    ("store to a new slot", |m| {
        let reg = m.dice.pick(movable(m.machine))?;
        let slot = m.new_slot();
        m.insert(vec![vec![Move::new(reg, slot)]])
    }),
    ("save, overwrite and restore", borrow_register),
    ("swap twice", swap_twice),
    ("move by way of a new slot", detour),
    ("repeat a move", repeat_move),
    ("group independent moves", |m| m.independent().map(join_groups)),
    ("reorder independent moves", |m| m.independent().map(|(groups, at)| groups.swap(at, at + 1))),
    ("reorder a group", |m| {
        let group = m.dice.pick(m.draft.points_mut().flatten().filter(|group| group.len() > 1))?;
        group.reverse();
        Some(())
    }),
    ("split a critical edge", split_edge),
    ("repeat a root", repeat_root),
    ("list another live register", list_register),
    ("shorten a label range", |m| m.remove(|inst| &mut inst.labels)),
    ("drop a clobber", drop_clobber),
];

impl Mutator<'_, '_> {
    /// A register whose write destroys no other.
    pub(super) fn lone_reg(&mut self) -> Option<Reg> {
        self.dice
            .pick(movable(self.machine).filter(|&reg| !self.machine.overlapping().contains(reg)))
    }

    fn lone_pair(&mut self) -> Option<(Reg, Reg)> {
        let (machine, first) = (self.machine, self.lone_reg()?);
        let others =
            movable(machine).filter(|&reg| reg != first && !machine.overlapping().contains(reg));
        Some((
            first,
            self.dice
                .pick(others.filter(|&reg| machine.reg_class(reg) == machine.reg_class(first)))?,
        ))
    }

    /// Puts `new` anywhere but before an instruction whose outputs are in place already.
    fn insert(&mut self, new: Groups) -> Option<()> {
        let points = self.draft.blocks.iter_mut().enumerate().flat_map(|(number, block)| {
            let first = usize::from(number == 0 || block.osr || block.insts[0].has_given());
            let insts = block.insts.iter_mut().skip(first);
            let edges = block.edges.iter_mut().map(|edge| &mut edge.moves);
            insts.map(|inst| &mut inst.moves).chain(edges.filter(|moves| !moves.is_empty()))
        });
        let groups = self.dice.pick(points)?;
        let at = self.dice.below(groups.len() + 1);
        groups.splice(at..at, new);
        Some(())
    }

    /// Two groups in a row, neither of which writes what the other touches.
    fn independent(&mut self) -> Option<(&mut Groups, usize)> {
        let machine = self.machine;
        let clobbering = self.outputs_of(|inst| inst.constant && !inst.clobbers.is_empty());
        let (groups, at) = self.groups(2)?;
        let is_plain = |step: &Move| match step.from {
            Location::Constant(value) => !clobbering.contains(&value),
            Location::Remade(_) => false,
            _ => !step.is_exchange(),
        };
        groups[at..at + 2].iter().flatten().all(is_plain).then_some(())?;
        let disturbs =
            |a: &Move, b: &Move| [b.from, b.to].iter().any(|&end| may_overlap(machine, a.to, end));
        let clashes = |a: &Move| groups[at + 1].iter().any(|b| disturbs(a, b) || disturbs(b, a));
        (!groups[at].iter().any(clashes)).then_some((groups, at))
    }
}

fn shift_slots(m: &mut Mutator<'_, '_>) -> Option<()> {
    let distance = largest_size(m.machine) * m.dice.of(&[1, 2, 63, 1000]);
    m.shift_slots(distance)
}

/// The two must be alike in the machine. The function's own mentions of them change too.
fn exchange_registers(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (machine, (a, b)) = (m.machine, m.lone_pair()?);
    let tells_apart = |set| machine.set_regs(set).contains(a) != machine.set_regs(set).contains(b);
    let orders_them = |operand: Operand| matches!(operand.policy(), Policy::Next(set) if machine.set_regs(set).contains(a));
    if machine.reg_kind(a) != machine.reg_kind(b)
        || machine.sets().any(tells_apart)
        || m.draft.insts().flat_map(DraftInst::operands).any(orders_them)
    {
        return None;
    }
    let other =
        |reg: Reg| [(a, b), (b, a)].iter().find(|pair| pair.0 == reg).map_or(reg, |pair| pair.1);
    for location in m.draft.locations_mut() {
        *location = location.reg().map_or(*location, |reg| other(reg).into());
    }
    m.draft.prologue.saved = m.draft.prologue.saved.map(|saved| saved.iter().map(other).collect());
    for inst in m.draft.insts_mut() {
        inst.live = inst.live.iter().map(other).collect();
        for (operand, _) in &mut inst.operands {
            *operand = operand.with(match operand.policy() {
                Policy::Fixed(reg) => Policy::Fixed(other(reg)),
                Policy::Given(reg) => Policy::Given(other(reg)),
                policy => policy,
            });
        }
        for clobber in &mut inst.clobbers {
            if let Clobber::Reg(reg) = clobber {
                *reg = other(*reg);
            }
        }
    }
    Some(())
}

fn borrow_register(m: &mut Mutator<'_, '_>) -> Option<()> {
    let ((reg, other), slot) = (m.lone_pair()?, m.new_slot());
    m.insert(vec![
        vec![Move::new(reg, slot)],
        vec![Move::new(other, reg)],
        vec![Move::new(slot, reg)],
    ])
}

fn swap_twice(m: &mut Mutator<'_, '_>) -> Option<()> {
    let (a, b) = m.lone_pair()?;
    m.insert(vec![vec![Move::new(a, b), Move::new(b, a)]; 2])
}

fn detour(m: &mut Mutator<'_, '_>) -> Option<()> {
    let class = |at: Location| at.reg().map(|reg| m.machine.reg_class(reg));
    let is_copy = |group: &[Move]| matches!(group, [only] if class(only.to).is_some() && class(only.from) == class(only.to));
    let points = m.draft.points_mut().enumerate();
    let copies = points.flat_map(|(point, groups)| {
        (0..groups.len()).filter(|&at| is_copy(&groups[at])).map(move |at| (point, at))
    });
    let (point, at) = m.dice.pick(copies)?;
    let slot = m.new_slot();
    let groups = m.draft.points_mut().nth(point)?;
    let (mut store, mut load) = (groups[at][0], groups[at][0]);
    (store.to, load.from) = (slot, slot);
    groups.splice(at..=at, [vec![store], vec![load]]);
    Some(())
}

fn repeat_move(m: &mut Mutator<'_, '_>) -> Option<()> {
    let machine = m.machine;
    let (groups, at) = m.groups(1)?;
    let [only] = groups[at][..] else { return None };
    let is_remake = matches!(only.from, Location::Remade(_));
    (!is_remake && !may_overlap(machine, only.from, only.to)).then(|| groups.insert(at, vec![only]))
}

fn split_edge(m: &mut Mutator<'_, '_>) -> Option<()> {
    let can_split = |&(from, edge): &(usize, usize)| !m.draft.blocks[from].edges[edge].unsplittable;
    let (from, edge) = m.dice.pick(m.draft.critical_edges().into_iter().filter(can_split))?;
    let reg = m.lone_reg()?;
    m.draft.blocks[from].edges[edge].moves.push(vec![Move::new(reg, reg)]);
    Some(())
}

fn repeat_root(m: &mut Mutator<'_, '_>) -> Option<()> {
    let inst = m.dice.pick(m.draft.insts_mut().filter(|inst| !inst.roots.is_empty()))?;
    inst.roots.push(m.dice.of(&inst.roots));
    m.dice.shuffle(&mut inst.roots);
    Some(())
}

fn list_register(m: &mut Mutator<'_, '_>) -> Option<()> {
    let is_live = |inst: &&mut DraftInst| inst.safepoint == Safepoint::RootsAndLive;
    let inst = m.dice.pick(m.draft.insts_mut().filter(is_live))?;
    let all =
        m.machine.classes().fold(RegSet::EMPTY, |all, class| all | m.machine.allocatable(class));
    m.dice.reg(all - inst.live).map(|reg| inst.live.insert(reg))
}

/// A terminator keeps its clobbers, which may be what makes an edge critical.
fn drop_clobber(m: &mut Mutator<'_, '_>) -> Option<()> {
    let inner = m.draft.blocks.iter_mut().flat_map(|block| block.insts.iter_mut().rev().skip(1));
    m.dice.pick(inner.filter(|inst| !inst.clobbers.is_empty()))?.clobbers.pop().map(drop)
}
