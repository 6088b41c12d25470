//! The bounded backtracking search for instructions with subsets or overlapping registers.

use super::{Board, Claim, Halves, Taken, Unsolved};
use crate::{Machine, Reg, RegSet};
use alloc::{vec, vec::Vec};

/// How many pairs of a claim and a register the search may weigh: some tens of milliseconds.
pub(super) const BUDGET: usize = 1 << 22;

/// A claim that has a register, and the way back.
struct Choice {
    claim: usize,
    before: Taken,
    untried: RegSet,
}

/// A register for each claim, or `None` if there is no such choice.
pub(super) fn run(
    machine: &Machine,
    claims: &[Claim],
    board: &mut Board,
    budget: &mut usize,
) -> Result<Option<Vec<Reg>>, Unsolved> {
    if outnumbered(machine, claims) {
        return Ok(None);
    }
    board.taken = Taken::default();
    let mut regs: Vec<Option<Reg>> = vec![None; claims.len()];
    let mut trail: Vec<Choice> = Vec::new();
    let mut open: Vec<(usize, RegSet)> = Vec::new();
    let mut descending = true;
    loop {
        open.clear();
        let unplaced = claims.iter().enumerate().filter(|&(at, _)| regs[at].is_none());
        open.extend(unplaced.map(|(at, claim)| (at, candidates(board, claim))));
        if descending {
            let Some(&(claim, untried)) = open.iter().min_by_key(|(_, regs)| regs.len()) else {
                return Ok(Some(regs.into_iter().flatten().collect()));
            };
            trail.push(Choice { claim, before: board.taken, untried });
        }
        let Some(choice) = trail.last_mut() else { return Ok(None) };
        let work = claims.len() * (choice.untried.len() + 1);
        *budget = budget.checked_sub(work).ok_or(Unsolved::TooHard)?;
        let pick = choice.untried.iter().min_by_key(|&reg| harm(machine.overlaps(reg), &open));
        descending = pick.is_some();
        if let Some(reg) = pick {
            choice.untried -= twins(machine, claims, &board.taken, reg);
            board.take(machine, &claims[choice.claim], reg);
            regs[choice.claim] = Some(reg);
        } else {
            trail.pop();
            let Some(undone) = trail.last() else { return Ok(None) };
            board.taken = undone.before;
            regs[undone.claim] = None;
        }
    }
}

fn candidates(board: &Board, claim: &Claim) -> RegSet {
    let shared = board.shared(claim);
    match shared.first() {
        // A read that shares takes nothing, so no other choice can be better.
        Some(reg) if claim.halves == Halves::Read => RegSet::of(reg),
        _ => shared | board.vacant(claim),
    }
}

/// The summed share of their candidates that the open claims would lose with `regs`.
fn harm(regs: RegSet, open: &[(usize, RegSet)]) -> usize {
    const WHOLE: usize = 1 << 12;
    open.iter().map(|&(_, left)| WHOLE * (left & regs).len() / left.len().max(1)).sum()
}

/// `reg`, and the registers that no claim can tell from it: if it fails, so do they.
fn twins(machine: &Machine, claims: &[Claim], taken: &Taken, reg: Reg) -> RegSet {
    let unique = machine.overlapping() | taken.readable;
    if unique.contains(reg) {
        return RegSet::of(reg);
    }
    let traits = claims.iter().map(|claim| claim.allowed).chain([taken.first, taken.second]);
    let alike = machine.allocatable(machine.reg_class(reg)) - unique;
    traits.fold(alike, |alike, set| if set.contains(reg) { alike & set } else { alike - set })
}

/// Whether some class has more claims on one half than registers for them.
fn outnumbered(machine: &Machine, claims: &[Claim]) -> bool {
    let too_many = |claims: &mut dyn Iterator<Item = &Claim>| {
        let (mut allowed, mut own, mut values) = (RegSet::EMPTY, 0, Vec::new());
        for claim in claims {
            allowed |= claim.allowed;
            match claim.halves {
                Halves::Read | Halves::Late | Halves::Tied => values.push(claim.value),
                _ => own += 1,
            }
        }
        values.sort_unstable();
        values.dedup();
        own + values.len() > allowed.len()
    };
    machine.classes().any(|class| {
        [Halves::Read, Halves::Write].into_iter().any(|left_out| {
            too_many(&mut claims.iter().filter(|c| c.class == class && c.halves != left_out))
        })
    })
}
