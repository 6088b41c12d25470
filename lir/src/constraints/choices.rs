//! The policies that leave a choice beyond one register: ties to either of two inputs, ties that may
//! be in memory, and groups of consecutive registers.
//!
//! Each choice is made by rewriting the operands into plainer policies. A depth-first search makes
//! one at a time, and goes on only if the instruction can be solved with the open ones relaxed.

use super::{Effects, Solver, Unsolved, first_candidate};
use crate::{Class, Machine, Operand, Policy, Reg, RegSet, Role, Set, Value};
use alloc::vec::Vec;

/// Whether [`Solver::simplify`] would replace `policy`.
#[inline]
pub fn is_choice(policy: Policy) -> bool {
    matches!(
        policy,
        Policy::TiedEither(..) | Policy::TiedAny(_) | Policy::Next(_) | Policy::Given(_)
    )
}

impl Solver {
    /// `operands` with every choice made, so that the constraints can still be met and
    /// [`solve`](Self::solve) would give the same answer:
    ///
    /// | policy | becomes |
    /// |---|---|
    /// | `tied K or L` | `tied` to one of them |
    /// | `tied K any` | `tied K`, or else `stack` for both operands, which must share their slot |
    /// | `next` | a fixed register, as does the first of its group or the input that it is tied to |
    /// | `given` | an `early` output in that register |
    pub fn simplify(
        &mut self,
        machine: &Machine,
        operands: &[Operand],
        class_of: &dyn Fn(Value) -> Class,
        effects: Effects,
    ) -> Result<Vec<Operand>, Unsolved> {
        self.budget = super::search::BUDGET;
        self.regs.resize(operands.len(), None);
        let inputs = (0..operands.len()).filter(|&at| operands[at].role().is_input()).collect();
        let mut search = Search { solver: self, machine, class_of, effects, inputs };
        let in_registers = search.settle_memory_ties(operands, false)?;
        let in_memory = search.settle_memory_ties(operands, true)?;
        match search.run(&in_registers) {
            Err(_) if in_memory != in_registers => {
                search.solver.budget = super::search::BUDGET;
                search.run(&in_memory)
            }
            outcome => outcome,
        }
    }
}

struct Search<'a> {
    solver: &'a mut Solver,
    machine: &'a Machine,
    class_of: &'a dyn Fn(Value) -> Class,
    effects: Effects,
    /// The position of each input among the operands.
    inputs: Vec<usize>,
}

impl Search<'_> {
    fn class(&self, operand: Operand) -> Class {
        super::class(self.machine, operand, self.class_of)
    }

    /// The position of input `number`, which operand `at` is tied to.
    fn input(&self, number: u16, at: usize) -> Result<usize, Unsolved> {
        self.inputs.get(usize::from(number)).copied().ok_or(Unsolved::Impossible { operand: at })
    }

    /// Replaces `given` and `tied K any`. A tie in memory takes no register, so if the operands
    /// fit in any way, they do with every tie in memory that can be.
    fn settle_memory_ties(
        &self,
        operands: &[Operand],
        prefers_memory: bool,
    ) -> Result<Vec<Operand>, Unsolved> {
        let leads_group = |at: usize| {
            operands.get(at + 1).is_some_and(|next| matches!(next.policy(), Policy::Next(_)))
        };
        let mut settled = operands.to_vec();
        for (at, &operand) in operands.iter().enumerate() {
            match operand.policy() {
                Policy::Given(reg) => {
                    let value = operand.value().unwrap_or_default();
                    settled[at] = Operand::early_output(value).with(Policy::Fixed(reg));
                }
                Policy::TiedAny(number) => {
                    let input = self.input(number, at)?;
                    let policy = operands[input].policy();
                    let may_be_in_memory = policy == Policy::Any
                        && self.machine.is_movable(self.class(operand))
                        && !leads_group(at)
                        && !leads_group(input);
                    if policy == Policy::Stack || prefers_memory && may_be_in_memory {
                        settled[at] = operand.with(Policy::Stack);
                        settled[input] = operands[input].with(Policy::Stack);
                    } else {
                        settled[at] = operand.with(Policy::Tied(number));
                    }
                }
                _ => {}
            }
        }
        Ok(settled)
    }

    fn run(&mut self, operands: &[Operand]) -> Result<Vec<Operand>, Unsolved> {
        self.solve_relaxed(operands)?;
        // An output's group may depend on its tie, and through that on an input's group.
        let urgency = |operand: &Operand| match operand.policy() {
            Policy::TiedEither(..) => Some(0),
            Policy::Next(_) => Some(if operand.role().is_input() { 1 } else { 2 }),
            _ => None,
        };
        let open = operands.iter().enumerate().filter_map(|(at, it)| Some((urgency(it)?, at)));
        let Some((_, at)) = open.min() else { return Ok(operands.to_vec()) };
        for option in self.options(operands, at)? {
            let mut chosen = operands.to_vec();
            option.into_iter().for_each(|(at, policy)| chosen[at] = chosen[at].with(policy));
            match self.run(&chosen) {
                Err(Unsolved::Impossible { .. }) => {}
                outcome => return outcome,
            }
        }
        Err(Unsolved::Impossible { operand: at })
    }

    /// Fails if no way to make the open choices can succeed.
    fn solve_relaxed(&mut self, operands: &[Operand]) -> Result<(), Unsolved> {
        /// A greedy pass over one operand takes about as long as the search takes to weigh this
        /// many pairs.
        const WORK: usize = 8;
        let relax = |&operand: &Operand| match operand.policy() {
            Policy::TiedEither(..) => operand.with(Policy::Stack),
            Policy::Next(set) => operand.with(Policy::Subset(set)),
            _ => operand,
        };
        let relaxed: Vec<Operand> = operands.iter().map(relax).collect();
        let Self { solver, machine, class_of, effects, .. } = self;
        solver.budget = solver.budget.checked_sub(WORK * relaxed.len()).ok_or(Unsolved::TooHard)?;
        solver.solve_plain(machine, &relaxed, *class_of, *effects, first_candidate)
    }

    /// Each way to make the choice of operand `at`, as new policies for some operands.
    fn options(
        &self,
        operands: &[Operand],
        at: usize,
    ) -> Result<Vec<Vec<(usize, Policy)>>, Unsolved> {
        if let Policy::TiedEither(first, second) = operands[at].policy() {
            let tie = |input: u8| Vec::from([(at, Policy::Tied(input.into()))]);
            return Ok([first, second].map(tie).into());
        }
        let previous = at.checked_sub(1).ok_or(Unsolved::Impossible { operand: at })?;
        let leader = match operands[previous].policy() {
            Policy::Tied(number) => self.input(number, previous)?,
            _ => previous,
        };
        let group = |first: Reg| {
            let (mut fixed, mut reg) = (Vec::from([(leader, Policy::Fixed(first))]), first);
            for (at, &member) in operands.iter().enumerate().skip(at) {
                let Policy::Next(set) = member.policy() else { break };
                reg = self.follower(set, reg).filter(|&it| self.allowed(member).contains(it))?;
                fixed.push((at, Policy::Fixed(reg)));
            }
            Some(fixed)
        };
        Ok(self.allowed(operands[leader]).iter().filter_map(group).collect())
    }

    fn follower(&self, set: Set, reg: Reg) -> Option<Reg> {
        self.machine.set_members(set).iter().skip_while(|&&member| member != reg).nth(1).copied()
    }

    /// The registers that `operand` may be fixed to without changing what it means.
    fn allowed(&self, operand: Operand) -> RegSet {
        let mut regs = self.machine.allocatable(self.class(operand));
        match operand.policy() {
            Policy::Fixed(reg) => return regs & RegSet::of(reg),
            Policy::Subset(set) => regs &= self.machine.set_regs(set),
            Policy::Reg | Policy::Any | Policy::Next(_) => {}
            _ => return RegSet::EMPTY,
        }
        if operand.role() == Role::Output {
            // Only an output that the client has fixed may be in a clobbered register.
            regs -= self.machine.overlaps_of(self.effects.clobbers);
        }
        regs
    }
}
