//! One choice of registers for an instruction's operands, made as the operands are invented.
//!
//! Each operand's policy is then drawn from those that its register meets, so the constraints can
//! be met however tight they are. This asks nothing of the solver that validation and the allocator
//! use, so a solver that gives up wrongly is caught.

use crate::dice::Dice;
use regproof_lir::{Machine, Reg, RegSet, Role, Value};

/// A register that inputs read.
struct Read {
    reg: Reg,
    source: Value,
    readers: usize,
    /// Whether a `late` input keeps the value there to the end.
    is_kept: bool,
}

pub(super) struct Witness<'m> {
    machine: &'m Machine,
    /// These three include whatever overlaps their members.
    pub clobbered: RegSet,
    taken_before: RegSet,
    taken_after: RegSet,
    reads: Vec<Read>,
    /// For each class, how many more operands may have a register.
    budgets: Vec<usize>,
}

impl<'m> Witness<'m> {
    /// Unless it `may_fill` them, it leaves a register of each class unclaimed.
    pub fn new(machine: &'m Machine, clobbers: RegSet, may_fill: bool) -> Self {
        let budget = |class| match may_fill {
            true => usize::MAX,
            false => machine.allocatable(class).len().saturating_sub(1),
        };
        Self {
            machine,
            clobbered: machine.overlaps_of(clobbers),
            taken_before: RegSet::EMPTY,
            taken_after: RegSet::EMPTY,
            reads: Vec::new(),
            budgets: machine.classes().map(budget).collect(),
        }
    }

    /// A register `among` these for an input whose value has `source`.
    pub fn read(
        &mut self,
        dice: &mut Dice<'_>,
        among: RegSet,
        source: Value,
        is_late: bool,
    ) -> Option<Reg> {
        let blocked = if is_late { self.taken_after | self.clobbered } else { RegSet::EMPTY };
        let can_share =
            |read: &&Read| read.source == source && (read.is_kept || !blocked.contains(read.reg));
        let shared: RegSet = self.reads.iter().filter(can_share).map(|read| read.reg).collect();
        let shared = shared & among;
        let vacant = among - self.taken_before - blocked;
        let shares = vacant.is_empty() || !shared.is_empty() && dice.one_in(2);
        let reg = dice.reg(if shares { shared } else { vacant })?;
        self.take(reg, true, is_late)?;
        match self.reads.iter_mut().find(|read| read.reg == reg) {
            Some(read) => {
                (read.readers, read.is_kept) = (read.readers + 1, read.is_kept || is_late)
            }
            None => self.reads.push(Read { reg, source, readers: 1, is_kept: is_late }),
        }
        Some(reg)
    }

    /// A register `among` these for an output or a temp. Only an output that names it may have a
    /// clobbered one.
    pub fn write(
        &mut self,
        dice: &mut Dice<'_>,
        among: RegSet,
        role: Role,
        is_named: bool,
    ) -> Option<Reg> {
        let blocked = match role {
            Role::Temp => self.taken_before,
            Role::EarlyOutput => self.taken_before | self.clobbered,
            _ if is_named => RegSet::EMPTY,
            _ => self.clobbered,
        };
        let reg = dice.reg(among - self.taken_after - blocked)?;
        self.take(reg, role != Role::Output, true).map(|()| reg)
    }

    /// Gives `reg`, which an input reads, to an output or a temp too. All inputs must be known.
    pub fn tie(&mut self, reg: Reg, role: Role) -> Option<()> {
        let is_alone = self.reads.iter().any(|read| read.reg == reg && read.readers == 1);
        let fits = !self.taken_after.contains(reg)
            && (role == Role::Temp || !self.clobbered.contains(reg))
            && (role == Role::Output || is_alone);
        if fits { self.take(reg, false, true) } else { None }
    }

    fn take(&mut self, reg: Reg, before: bool, after: bool) -> Option<()> {
        let budget = &mut self.budgets[self.machine.reg_class(reg).index()];
        *budget = budget.checked_sub(1)?;
        for (taken, is_wanted) in [(&mut self.taken_before, before), (&mut self.taken_after, after)]
        {
            if is_wanted {
                *taken |= self.machine.overlaps(reg);
            }
        }
        Some(())
    }
}
