//! The faults, as edits of the allocated code. None changes the number of instructions.

use crate::import::{Effect, Side};
use crate::record::{Inst, Operand, Reg, Register, Round};
use crate::target::Target;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    WrongRegister,
    WrongSlot,
    DroppedSpill,
    NarrowedSpill,
    DroppedReload,
    DroppedCopy,
    WrongRemat,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::WrongRegister,
        Self::WrongSlot,
        Self::DroppedSpill,
        Self::NarrowedSpill,
        Self::DroppedReload,
        Self::DroppedCopy,
        Self::WrongRemat,
    ];
}

/// A store, a narrower one, and the class of that one's register.
const NARROWER: [(&str, &str, &str); 9] = [
    ("MOV64mr", "MOV32mr", "GR32"),
    ("MOV32mr", "MOV16mr", "GR16"),
    ("MOVAPSmr", "MOVSDmr", "FR64"),
    ("MOVSDmr", "MOVSSmr", "FR32"),
    ("STRXui", "STRWui", "GPR32"),
    ("STRQui", "STRDui", "FPR64"),
    ("STRDui", "STRSui", "FPR32"),
    ("SD", "SW", "GPR32"),
    ("SD", "SW", "GPR"),
];

/// `round` with one fault, and the position of its block, unless the instruction that was drawn has no room for it.
pub fn plant(target: &Target, round: &Round, kind: Kind, rng: &mut Rng) -> Option<(Round, usize)> {
    let (side, sources) = (Side::after(target, round), Vec::from_iter(round.before.insts()));
    let is_move = |inst: &Inst| {
        inst.original.is_none_or(|it| {
            !matches!(Side::before(target, round).effect(sources[it]), Effect::Opaque)
        })
    };
    let suits = |inst: &Inst| match (kind, side.effect(inst)) {
        (Kind::WrongRegister, _) => true,
        (Kind::WrongSlot, _) => inst.operands.iter().any(|it| round.after.spill_slot(it).is_some()),
        (Kind::DroppedSpill | Kind::NarrowedSpill, Effect::Spill { .. }) => is_move(inst),
        (Kind::DroppedReload, Effect::Reload { .. }) | (Kind::DroppedCopy, Effect::Copy { .. }) => {
            is_move(inst)
        }
        (Kind::WrongRemat, Effect::Constant { .. } | Effect::Opaque) => {
            inst.original.is_none() && inst.result().is_some()
        }
        _ => false,
    };
    let blocks = round.after.blocks.iter().enumerate();
    let places = blocks.flat_map(|(block, it)| {
        it.insts.iter().enumerate().filter(|it| suits(it.1)).map(move |(at, _)| (block, at))
    });
    let (block, at) = rng.choice(Vec::from_iter(places))?;
    let mut inst = round.after.blocks[block].insts[at].clone();
    let opcode = |name: &str| target.tables.opcodes.iter().position(|it| it == name);
    match kind {
        Kind::WrongRegister => wrong_register(target, round, &mut inst, rng)?,
        Kind::WrongSlot => {
            let operand =
                inst.operands.iter_mut().find(|it| round.after.spill_slot(it).is_some())?;
            let others = (0..round.after.objects.len() as i32).map(Operand::Frame);
            *operand = rng.choice(Vec::from_iter(
                others.filter(|it| it != operand && round.after.spill_slot(it).is_some()),
            ))?;
        }
        Kind::DroppedSpill | Kind::DroppedReload | Kind::DroppedCopy => {
            (inst.opcode, inst.operands) = (opcode("KILL")?, Vec::new())
        }
        Kind::NarrowedSpill => {
            let mut rows = NARROWER.iter().filter(|row| row.0 == target.opcode(&inst));
            let (narrow, class) = rows.find_map(|row| {
                Some((
                    opcode(row.1)?,
                    target.tables.classes.iter().position(|it| it.name == row.2)?,
                ))
            })?;
            inst.opcode = narrow;
            let is_data =
                |it: &&mut Operand| it.reg().is_some_and(|reg| round.allocatable(reg).is_some());
            let Operand::Reg(reg) = inst.operands.iter_mut().find(is_data)? else { return None };
            let part = target.tables.classes[class]
                .members
                .iter()
                .find(|&&it| target.share_a_root(it, reg.physical().unwrap_or(0)))?;
            (reg.register, reg.class) = (Register::Physical(*part), Some(class as u32));
        }
        Kind::WrongRemat => {
            let is_term = |it: &&mut Operand| matches!(it, Operand::Imm(_) | Operand::Symbol(_));
            let (symbols, terms) =
                (round.symbols.len(), Vec::from_iter(inst.operands.iter_mut().filter(is_term)));
            match rng.choice(terms)? {
                Operand::Imm(value) => *value ^= 1 << rng.u32(..3),
                Operand::Symbol(symbol) if symbols > 1 => {
                    *symbol = (*symbol + rng.usize(1..symbols)) % symbols
                }
                _ => return None,
            }
        }
    }
    let mut mutant = round.clone();
    mutant.after.blocks[block].insts[at] = inst;
    Some((mutant, block))
}

/// Another register of the operand's class. A tie is kept, or the fault would be found too easily.
fn wrong_register(target: &Target, round: &Round, inst: &mut Inst, rng: &mut Rng) -> Option<()> {
    let explicit = inst
        .regs()
        .filter(|(_, reg)| !reg.is(Reg::IMPLICIT | Reg::UNDEF) && round.allocatable(reg).is_some());
    let (at, &old) = rng.choice(Vec::from_iter(explicit))?;
    let (register, classes) = (old.physical()?, &target.tables.classes);
    let shape = |register: usize| {
        Vec::from_iter(target.pieces(register).iter().map(|it| (it.bank, it.offset, it.size)))
    };
    let widest = || {
        classes.iter().filter(|it| it.members.contains(&register)).max_by_key(|it| it.members.len())
    };
    let members = &old.class.map(|it| &classes[it as usize]).or_else(widest)?.members;
    let others = members
        .iter()
        .filter(|&&it| it != register && !round.is_reserved(it) && shape(it) == shape(register));
    let new = Register::Physical(*rng.choice(Vec::from_iter(others))?);
    for at in [at].into_iter().chain(old.tied.map(|it| it as usize)) {
        if let Operand::Reg(reg) = &mut inst.operands[at] {
            reg.register = new;
        }
    }
    // The notes on super-registers would now name the wrong one.
    inst.operands.retain(|it| {
        !it.reg().is_some_and(|reg| {
            reg.is(Reg::IMPLICIT)
                && reg
                    .physical()
                    .is_some_and(|it| old.class.is_none() && target.share_a_root(it, register))
        })
    });
    Some(())
}
