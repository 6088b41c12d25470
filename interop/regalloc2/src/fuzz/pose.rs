//! A case as a problem for regalloc2, and its output as an allocation of the case.
//!
//! Unlike [`Lowered`](crate::Lowered), this uses all of regalloc2's contract, and refuses whatever
//! lies outside it.

use super::plain::{Plain, PlainBlock, PlainInst};
use crate::lowered::{MAX_REUSED, vreg};
use crate::raise::next_inst;
use crate::target::{CLASSES, Target};
use crate::unsupported::Unsupported;
use regalloc2::{
    Block, Edit, Inst, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, Output,
    PReg, RegClass,
};
use regproof_lir::{
    self as lir, Allocation, Body, Function, Input, Literal, Location, Machine, Move, Point,
    Policy, Role,
};

// The sets by which a case asks for what LIR has no syntax for.
pub(super) const FIXED_STACK_SLOTS: &str = "fixed_stack_slots";
pub(super) const LAST_SLOT_NAMES: &str = "last_slot_names";
pub(super) const REPEATED_DEFS: &str = "repeated_defs";

/// A class's own registers have numbers below this. Its fixed stack slots follow.
pub(super) const MOST_REGS: usize = 48;
/// Half are for early uses and late definitions, which may share one, and half for the others.
const FIXED_SLOTS: usize = 14;
/// The number that every reserved register gets.
const NON_ALLOCATABLE: usize = MOST_REGS + FIXED_SLOTS;

pub(super) struct Posed<'a> {
    pub function: Plain,
    pub env: MachineEnv,
    target: Target<'a>,
    body: &'a Body,
}

impl<'a> Posed<'a> {
    pub fn new(machine: &'a Machine, body: &'a Body) -> Result<Self, Unsupported> {
        let target = Target::new(machine)?;
        if machine.regs().filter_map(|reg| target.preg(reg)).any(|p| p.hw_enc() >= MOST_REGS) {
            return Err(Unsupported("more than 48 registers in a class"));
        }
        let has = |name| machine.set_named(name).is_some();
        let mut env = target.env().clone();
        if has(FIXED_STACK_SLOTS) {
            let slots = |class| (MOST_REGS..NON_ALLOCATABLE).map(move |n| PReg::new(n, class));
            env.fixed_stack_slots.extend(CLASSES.into_iter().flat_map(slots));
        }
        let function = Plain {
            vregs: body.num_values(),
            slots_by_class: target.slots_by_class(),
            named_by_last_slot: has(LAST_SLOT_NAMES),
            repeats_defs: has(REPEATED_DEFS),
            ..Plain::default()
        };
        let mut posed = Self { function, env, target, body };
        body.blocks().try_for_each(|block| posed.block(block))?;
        posed.function.link();
        posed.labels();
        Ok(posed)
    }

    fn block(&mut self, block: lir::Block) -> Result<(), Unsupported> {
        let body = self.body;
        if body.is_osr(block) {
            return Err(Unsupported("a second entry"));
        }
        for inst in body.insts(block).iter() {
            self.function.insts.push(self.inst(inst)?);
        }
        let vreg = |value| vreg(&self.target, value, body);
        let edges = 0..body.successors(block).count();
        self.function.blocks.push(PlainBlock {
            insts: body.insts(block).indices(),
            params: body.phis(block).map(vreg).collect(),
            successors: body.successors(block).map(|next| Block::new(next.index())).collect(),
            arguments: edges.map(|edge| body.phi_inputs(block, edge).map(vreg).collect()).collect(),
            predecessors: Vec::new(),
            is_cold: body.is_cold(block),
        });
        Ok(())
    }

    /// An even label is asked for throughout the function, and an odd one at its value's last use.
    fn labels(&mut self) {
        let Plain { insts, labels, .. } = &mut self.function;
        for (label, value) in (0..).zip(self.body.labels()) {
            let vreg = vreg(&self.target, value, self.body);
            let is_use = |op: &Operand| op.vreg() == vreg && op.kind() == OperandKind::Use;
            let last = insts.iter().rposition(|inst| inst.operands.iter().any(is_use));
            let (start, end) =
                last.filter(|_| label % 2 == 1).map_or((0, insts.len()), |i| (i, i + 1));
            labels.push((vreg, Inst::new(start), Inst::new(end), label));
        }
        labels.sort_unstable();
    }

    /// The reserved registers among the inputs of `inst`. They become its first operands.
    fn reserved(&self, inst: lir::Inst) -> impl Iterator<Item = Operand> {
        self.body.inputs(inst).filter_map(|input| {
            let Input::Literal(Literal::Reg(reg)) = input else { return None };
            let class = self.target.class(self.target.machine.reg_class(reg));
            Some(Operand::fixed_nonallocatable(PReg::new(NON_ALLOCATABLE, class)))
        })
    }

    fn inst(&self, inst: lir::Inst) -> Result<PlainInst, Unsupported> {
        let (all, clobbers) =
            (self.body.operand_slice(inst), self.target.pregs(self.body.clobbers(inst)));
        let mut operands: Vec<Operand> = self.reserved(inst).collect();
        let (first, mut slots_taken) = (operands.len(), [[0; 3]; 3]);
        for &operand in all {
            let vreg = vreg(&self.target, operand.value().ok_or(Unsupported("a temp"))?, self.body);
            let (kind, pos, group) = match operand.role() {
                Role::Input | Role::EarlySnapshot => (OperandKind::Use, OperandPos::Early, 0),
                Role::Output => (OperandKind::Def, OperandPos::Late, 1),
                Role::EarlyOutput => (OperandKind::Def, OperandPos::Early, 2),
                Role::LateInput | Role::Snapshot => (OperandKind::Use, OperandPos::Late, 2),
                _ => return Err(Unsupported("a recovered snapshot entry")),
            };
            let taken = &mut slots_taken[vreg.class() as usize][group];
            let constraint = match operand.policy() {
                Policy::Stack
                    if !self.env.fixed_stack_slots.is_empty() && *taken < FIXED_SLOTS / 2 =>
                {
                    let number = MOST_REGS + group / 2 * FIXED_SLOTS / 2 + *taken;
                    *taken += 1;
                    OperandConstraint::FixedReg(PReg::new(number, vreg.class()))
                }
                Policy::Tied(input) if operand.role() == Role::Output => reuse(all, input, first)?,
                policy => self.constraint(policy, vreg.class())?,
            };
            if group > 0
                && matches!(constraint, OperandConstraint::FixedReg(p) if clobbers.contains(p))
            {
                return Err(Unsupported("an output that is fixed to a clobbered register"));
            }
            operands.push(Operand::new(vreg, constraint, kind, pos));
        }
        if self.function.repeats_defs {
            operands.extend(operands.iter().copied().find(|op| op.kind() == OperandKind::Def));
        }
        Ok(PlainInst { operands, clobbers, ..PlainInst::default() })
    }

    fn constraint(
        &self,
        policy: Policy,
        class: RegClass,
    ) -> Result<OperandConstraint, Unsupported> {
        let (target, machine) = (&self.target, self.target.machine);
        match policy {
            Policy::Reg => Ok(OperandConstraint::Reg),
            Policy::Any => Ok(OperandConstraint::Any),
            Policy::Stack => Ok(OperandConstraint::Stack),
            Policy::Fixed(reg) => target
                .preg(reg)
                .map(OperandConstraint::FixedReg)
                .ok_or(Unsupported("that register")),
            Policy::Subset(set) => {
                let all = machine.allocatable(lir::Class::new(class as u8));
                let members = target.pregs(all & machine.set_regs(set));
                let limit = (members.len() as usize).next_power_of_two();
                let below = target.pregs(all).into_iter().filter(|preg| preg.hw_enc() < limit);
                let is_limit = below.eq(members);
                is_limit
                    .then_some(OperandConstraint::Limit(limit))
                    .ok_or(Unsupported("that subset"))
            }
            _ => Err(Unsupported("an early tie, a copy or an argument slot")),
        }
    }

    /// What `output` says, once [`check`](crate::check) has accepted its shape.
    pub fn allocation(&self, output: &Output) -> Result<Allocation, Unsupported> {
        let (target, sizes) = (&self.target, self.function.slots_by_class);
        // The fixed stack slots follow the spill slots, each with room for any class.
        let stride = sizes.into_iter().max().unwrap_or(1);
        let base = output.num_spillslots.next_multiple_of(stride);
        let fixed = &self.env.fixed_stack_slots;
        let locate = |place: regalloc2::Allocation, class: RegClass| {
            let past = if self.function.named_by_last_slot { sizes[class as usize] - 1 } else { 0 };
            let spilled = place.as_stack().map(|slot| slot.index().saturating_sub(past));
            let position = fixed.iter().position(|&preg| Some(preg) == place.as_reg());
            match spilled.or(position.map(|position| base + position * stride)) {
                Some(slot) => target.bytes(slot).map(Location::Slot),
                None => target.location(place),
            }
        };
        let mut allocation = Allocation::new();
        let end =
            if fixed.is_empty() { output.num_spillslots } else { base + fixed.len() * stride };
        allocation.set_frame_size(target.bytes(end)?);
        for (index, PlainInst { operands, .. }) in self.function.insts.iter().enumerate() {
            let inst = lir::Inst::new(index as u32);
            let pairs = output.inst_allocs(Inst::new(index)).iter().zip(operands);
            let own =
                pairs.skip(self.reserved(inst).count()).take(self.body.operand_slice(inst).len());
            let locations: Result<Vec<_>, _> =
                own.map(|(&at, op)| locate(at, op.class())).collect();
            allocation.set_locations(inst, locations?);
        }
        for &(point, Edit::Move { from, to }) in &output.edits {
            let class = to.as_reg().or(from.as_reg()).map_or(RegClass::Int, PReg::class);
            let Some(next) = next_inst(&self.function, point) else { continue };
            let next = Point::Before(lir::Inst::new(next.0));
            allocation.push_move(next, Move::new(locate(from, class)?, locate(to, class)?));
        }
        Ok(allocation)
    }
}

/// The reuse of input number `input` of `all`, which come after `first` other operands.
fn reuse(all: &[lir::Operand], input: u16, first: usize) -> Result<OperandConstraint, Unsupported> {
    let at = (0..all.len()).filter(|&at| all[at].role().is_input()).nth(input.into());
    let at = at.filter(|&at| all[at].policy() == Policy::Reg && first + at < MAX_REUSED);
    at.map(|at| OperandConstraint::Reuse(first + at)).ok_or(Unsupported("a tie to such an input"))
}
