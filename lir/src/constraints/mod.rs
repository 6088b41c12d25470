//! Registers for the operands of one instruction, chosen as a whole.
//!
//! A register has two halves in time: up to the read of the inputs, and from the clobbers on. An
//! operand claims one half or both. Without subsets and overlaps, one greedy order is exact
//! whichever candidates are chosen: forced registers, then claims on both halves (sharing with a
//! read of the same value where they can, and temps last, in clobbered registers where they can),
//! then claims on one half, which no longer compete. With them the problem is NP-hard, and a
//! bounded search takes over when the greedy order fails.
//!
//! Groups and ties that leave a choice are first rewritten into plainer policies (`choices`).
//! Validation and the allocator also share the answers to two questions beyond one instruction's
//! registers: which moves make a part of a value ([`Route`]), and where the values of immovable
//! classes are ([`Immovables`]).
//!
//! For regproof's own crates: it may change in any release.

mod choices;
mod immovable;
mod parts;
mod search;

pub use choices::is_choice;
pub use immovable::{Immovables, Remake};
pub use parts::{Route, Step};

use crate::{Class, Function, Inst, Machine, Operand, Policy, Reg, RegSet, Role, Safepoint, Value};
use alloc::vec::Vec;

/// Why an instruction got no registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unsolved {
    /// No choice of registers meets the constraints.
    Impossible {
        /// The position of an operand that was left without one.
        operand: usize,
    },
    /// Subsets or overlaps made the search too long to tell.
    TooHard,
}

/// The two inputs that an operand under `policy` may be tied to. Most ties name one twice.
#[inline]
pub fn tied_inputs(policy: Policy) -> Option<[u16; 2]> {
    match policy {
        Policy::Tied(input) | Policy::TiedAny(input) => Some([input; 2]),
        Policy::TiedEither(first, second) => Some([first.into(), second.into()]),
        _ => None,
    }
}

fn first_candidate(_: usize, candidates: RegSet) -> Reg {
    candidates.first().unwrap_or_default()
}

/// Which halves of a register an operand claims, in the order that the greedy pass takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Halves {
    /// Both, for a value that is read late.
    Late,
    /// Both: the first for a value, the second for the output tied to it.
    Tied,
    /// Both, shared with nothing: an early output, or a temp that the collector reads.
    Early,
    /// Like `Early`, but it may be clobbered.
    Temp,
    /// The first, for a value.
    Read,
    /// The second.
    Write,
}

/// What happens between the read of an instruction's inputs and the write of its outputs.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// The registers that are destroyed.
    pub clobbers: RegSet,
    /// Whether the collector runs after that, so that a traced temp must not be clobbered.
    pub is_safepoint: bool,
}

impl Effects {
    /// Those of an instruction that destroys `clobbers`.
    #[inline]
    pub fn new(clobbers: RegSet, is_safepoint: bool) -> Self {
        Self { clobbers, is_safepoint }
    }

    /// Those of `inst`.
    pub fn of(function: &impl Function, inst: Inst) -> Self {
        let is_safepoint = function.safepoint(inst) != Safepoint::No;
        Self { clobbers: function.clobbers(inst), is_safepoint }
    }
}

/// The need for one register.
#[derive(Clone, Copy, Debug)]
struct Claim {
    operand: usize,
    /// The output or temp that is tied to `operand`.
    partner: Option<usize>,
    halves: Halves,
    /// The value that is read; unused by claims that share with nothing.
    value: Value,
    class: Class,
    allowed: RegSet,
    fixed: bool,
}

/// The halves that are spoken for, each with all that overlaps it.
#[derive(Clone, Copy, Default)]
struct Taken {
    first: RegSet,
    second: RegSet,
    /// Registers whose value a further read may share.
    readable: RegSet,
    /// Those of `readable` that keep their value to the end.
    kept: RegSet,
}

/// What is taken, and the value in each readable register.
struct Board {
    taken: Taken,
    values: [Value; 256],
}

impl Default for Board {
    fn default() -> Self {
        Self { taken: Taken::default(), values: [Value::default(); 256] }
    }
}

impl Board {
    /// The registers that `claim` can share with an earlier read of its value.
    #[inline]
    fn shared(&self, claim: &Claim) -> RegSet {
        let taken = &self.taken;
        let holding = |regs: RegSet| -> RegSet {
            (regs & claim.allowed)
                .iter()
                .filter(|r| self.values[r.index()] == claim.value)
                .collect()
        };
        match claim.halves {
            Halves::Read => holding(taken.readable),
            // Sharing with another late read takes no further half.
            Halves::Late if !holding(taken.kept).is_empty() => holding(taken.kept),
            Halves::Late | Halves::Tied => holding(taken.readable - taken.second),
            Halves::Early | Halves::Temp | Halves::Write => RegSet::EMPTY,
        }
    }

    /// The registers that `claim` can have to itself.
    #[inline]
    fn vacant(&self, claim: &Claim) -> RegSet {
        match claim.halves {
            Halves::Read => claim.allowed - self.taken.first,
            Halves::Write => claim.allowed - self.taken.second,
            _ => claim.allowed - self.taken.first - self.taken.second,
        }
    }

    #[inline]
    fn take(&mut self, machine: &Machine, claim: &Claim, reg: Reg) {
        let taken = &mut self.taken;
        if claim.halves != Halves::Write {
            taken.first |= machine.overlaps(reg);
        }
        if claim.halves != Halves::Read {
            taken.second |= machine.overlaps(reg);
        }
        if matches!(claim.halves, Halves::Read | Halves::Late | Halves::Tied) {
            taken.readable.insert(reg);
            self.values[reg.index()] = claim.value;
        }
        if claim.halves == Halves::Late {
            taken.kept.insert(reg);
        }
    }
}

/// Finds registers for one instruction at a time, and keeps its memory between them.
#[derive(Default)]
pub struct Solver {
    claims: Vec<Claim>,
    /// For each input, its position among the operands and the operand tied to it.
    inputs: Vec<(usize, Option<usize>)>,
    regs: Vec<Option<Reg>>,
    board: Board,
    /// What the searches for this instruction may still spend.
    budget: usize,
}

impl Solver {
    /// A solver with no memory yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a register to each operand that must have one, and `None` to the others. Where both
    /// operands of a `tied K any` get `None`, they must share a slot.
    ///
    /// Inputs share a register only if they name the same value, so replace copies by their
    /// sources first. Where there is a choice, `choose` gets an operand's position (for a tie, the
    /// input's) and returns one of the candidates. Its choices never turn success into failure.
    pub fn solve(
        &mut self,
        machine: &Machine,
        operands: &[Operand],
        class_of: impl Fn(Value) -> Class,
        effects: Effects,
        mut choose: impl FnMut(usize, RegSet) -> Reg,
    ) -> Result<&[Option<Reg>], Unsolved> {
        self.regs.clear();
        self.regs.resize(operands.len(), None);
        if self.take_fixed(machine, operands, &class_of) {
            return Ok(&self.regs);
        }
        if operands.iter().any(|operand| is_choice(operand.policy())) {
            return self.solve_choices(machine, operands, &class_of, effects, &mut choose);
        }
        self.budget = search::BUDGET;
        self.solve_plain(machine, operands, class_of, effects, choose)?;
        Ok(&self.regs)
    }

    #[cold]
    fn solve_choices(
        &mut self,
        machine: &Machine,
        operands: &[Operand],
        class_of: &dyn Fn(Value) -> Class,
        effects: Effects,
        choose: &mut dyn FnMut(usize, RegSet) -> Reg,
    ) -> Result<&[Option<Reg>], Unsolved> {
        let plain = self.simplify(machine, operands, class_of, effects)?;
        self.budget = search::BUDGET;
        self.solve_plain(machine, &plain, class_of, effects, choose)?;
        Ok(&self.regs)
    }

    /// Fills `regs`, which has an entry for each of `operands`. None of those has a choice to make.
    #[inline(always)]
    fn solve_plain(
        &mut self,
        machine: &Machine,
        operands: &[Operand],
        class_of: impl Fn(Value) -> Class,
        effects: Effects,
        choose: impl FnMut(usize, RegSet) -> Reg,
    ) -> Result<(), Unsolved> {
        self.regs.fill(None);
        let clobbers = machine.overlaps_of(effects.clobbers);
        self.find_ties(operands)?;
        self.collect_claims(machine, operands, class_of, Effects { clobbers, ..effects });
        // Starting again without the caller's choices makes the verdict the same for all callers.
        if self.greedy(machine, clobbers, choose).is_err()
            && let Err(stuck) = self.greedy(machine, clobbers, first_candidate)
        {
            let is_hard = operands
                .iter()
                .any(|operand| matches!(operand.policy(), Policy::Subset(_)))
                || self.claims.iter().any(|claim| claim.allowed.intersects(machine.overlapping()));
            if !is_hard {
                return Err(stuck);
            }
            let found = search::run(machine, &self.claims, &mut self.board, &mut self.budget)?;
            for (claim, reg) in self.claims.iter().zip(found.ok_or(stuck)?) {
                record(&mut self.regs, claim, reg);
            }
        }
        Ok(())
    }

    /// Settles an instruction that leaves no choice and has no clash, as most calls do.
    #[inline]
    fn take_fixed(
        &mut self,
        machine: &Machine,
        operands: &[Operand],
        class_of: impl Fn(Value) -> Class,
    ) -> bool {
        let (mut read, mut written) = (RegSet::EMPTY, RegSet::EMPTY);
        operands.iter().zip(&mut self.regs).all(|(operand, chosen)| {
            let (taken, reg) = match (operand.role(), operand.policy()) {
                (Role::Input, Policy::Fixed(reg)) => (&mut read, reg),
                (Role::Output, Policy::Fixed(reg)) => (&mut written, reg),
                (_, Policy::Any) => return machine.is_movable(class(machine, *operand, &class_of)),
                (_, Policy::Stack | Policy::Arg(_) | Policy::Out(_)) => return true,
                (_, policy) => return policy.is_nowhere(),
            };
            let class = class_of(operand.value().unwrap_or_default());
            let fits = !taken.contains(reg) && machine.allocatable(class).contains(reg);
            if fits {
                *taken |= machine.overlaps(reg);
                *chosen = Some(reg);
            }
            fits
        })
    }

    fn find_ties(&mut self, operands: &[Operand]) -> Result<(), Unsolved> {
        self.inputs.clear();
        let inputs = operands.iter().enumerate().filter(|(_, operand)| operand.role().is_input());
        self.inputs.extend(inputs.map(|(at, _)| (at, None)));
        for (at, operand) in operands.iter().enumerate() {
            if let Policy::Tied(input) = operand.policy() {
                match self.inputs.get_mut(usize::from(input)) {
                    Some((_, partner @ None)) => *partner = Some(at),
                    _ => return Err(Unsolved::Impossible { operand: at }),
                }
            }
        }
        Ok(())
    }

    fn collect_claims(
        &mut self,
        machine: &Machine,
        operands: &[Operand],
        class_of: impl Fn(Value) -> Class,
        Effects { clobbers, is_safepoint }: Effects,
    ) {
        let is_root = |temp: Operand| {
            is_safepoint && temp.temp_type().is_some_and(|ty| machine.trace(ty).is_some())
        };
        self.claims.clear();
        let mut inputs = self.inputs.iter();
        for (at, &operand) in operands.iter().enumerate() {
            let partner = operand.role().is_input().then(|| inputs.next()?.1).flatten();
            let halves = match (operand.role(), partner.map(|at| operands[at].role())) {
                (Role::Input, None) => Halves::Read,
                (Role::Input, Some(Role::Output)) => Halves::Tied,
                (Role::LateInput, _) => Halves::Late,
                (Role::EarlyOutput, _) | (_, Some(Role::EarlyOutput)) => Halves::Early,
                (Role::Temp, _) | (_, Some(_)) if is_root(operands[partner.unwrap_or(at)]) => {
                    Halves::Early
                }
                (Role::Temp, _) | (_, Some(_)) => Halves::Temp,
                (Role::Output, _) => Halves::Write,
                (Role::Snapshot, _) => Halves::Late,
                (Role::EarlySnapshot, _) => Halves::Read,
                _ => continue,
            };
            let value = operand.value().unwrap_or_default();
            let class = class(machine, operand, &class_of);
            let mut allowed = machine.allocatable(class);
            match operand.policy() {
                Policy::Reg => {}
                Policy::Any if partner.is_some() || !machine.is_movable(class) => {}
                Policy::Fixed(reg) => allowed &= RegSet::of(reg),
                Policy::Subset(set) => allowed &= machine.set_regs(set),
                _ => continue,
            }
            let fixed = matches!(operand.policy(), Policy::Fixed(_));
            match halves {
                Halves::Read | Halves::Temp => {}
                Halves::Write if fixed => {}
                _ => allowed -= clobbers,
            }
            self.claims.push(Claim { operand: at, partner, halves, value, class, allowed, fixed });
        }
        self.claims.sort_unstable_by_key(|claim| (!claim.fixed, claim.halves, claim.operand));
    }

    fn greedy(
        &mut self,
        machine: &Machine,
        clobbers: RegSet,
        mut choose: impl FnMut(usize, RegSet) -> Reg,
    ) -> Result<(), Unsolved> {
        self.board.taken = Taken::default();
        for claim in &self.claims {
            let mut candidates = self.board.shared(claim);
            if candidates.is_empty() {
                candidates = self.board.vacant(claim);
            }
            if claim.halves == Halves::Temp && candidates.intersects(clobbers) {
                candidates &= clobbers;
            }
            let mut regs = candidates.iter();
            let first = regs.next().ok_or(Unsolved::Impossible { operand: claim.operand })?;
            let chosen = regs.next().map(|_| choose(claim.operand, candidates));
            let reg = chosen.filter(|&reg| candidates.contains(reg)).unwrap_or(first);
            self.board.take(machine, claim, reg);
            record(&mut self.regs, claim, reg);
        }
        Ok(())
    }
}

#[inline]
fn class(machine: &Machine, operand: Operand, class_of: impl Fn(Value) -> Class) -> Class {
    match operand.temp_type() {
        Some(ty) => machine.type_class(ty),
        None => class_of(operand.value().unwrap_or_default()),
    }
}

fn record(regs: &mut [Option<Reg>], claim: &Claim, reg: Reg) {
    regs[claim.operand] = Some(reg);
    if let Some(partner) = claim.partner {
        regs[partner] = Some(reg);
    }
}
