//! Assembling sequences into one program, and running it.
//!
//! Each sequence has a *case* of memory: the frame, then the constants, then the registers. The
//! program loads the registers from it, runs the moves, and stores the registers back. At the end it
//! writes all the cases to its standard output.

use super::model::Prediction;
use super::sequence::{End, FRAME_BYTES, Sequence, Step};
use super::targets::{Instruction, Operand, Target};
use crate::synthetic::registers::size_of;
use regproof_lir::{Machine, Reg, RegKind, RegSet, Type};
use std::{fs, path::Path, process::Command};

pub const CASE_BYTES: usize = 1536;
const REGISTERS: u32 = 256;
/// The room for each constant and register.
const STRIDE: u32 = 16;

pub fn constant_offset(ty: Type) -> u32 {
    let offset = FRAME_BYTES + STRIDE * ty.index() as u32;
    assert!(offset + STRIDE <= REGISTERS, "the machine has too many types");
    offset
}

/// The registers that are part of no other, and where in a case each is.
pub fn whole_registers(machine: &Machine) -> impl Iterator<Item = (Reg, u32)> {
    let parts: RegSet = machine.regs().flat_map(|reg| machine.parts(reg)).copied().collect();
    let whole =
        machine.regs().collect::<RegSet>() - parts - machine.regs_of_kind(RegKind::Reserved);
    whole.iter().zip((REGISTERS..).step_by(STRIDE as usize))
}

/// The byte at this offset in a case, in words.
pub fn describe(target: &Target, machine: &Machine, at: usize) -> String {
    let at = at as u32;
    let register = whole_registers(machine).find_map(|(reg, start)| {
        let size = u32::from(size_of(machine, reg));
        let byte = at.checked_sub(start).filter(|&byte| byte < size)?;
        let byte = if target.is_big_endian { size - 1 - byte } else { byte };
        Some(format!("byte {byte} of {}", machine.reg_name(reg)))
    });
    register.unwrap_or_else(|| format!("the byte at [{at}]"))
}

fn instruction<'a>(machine: &'a Machine, step: Step, case: &[u8]) -> Instruction<'a> {
    let operand = |end| match end {
        End::Reg(reg) => Operand::Reg(machine.reg_name(reg)),
        End::Slot(offset) => Operand::Memory(offset),
        End::Constant(ty) => Operand::Memory(constant_offset(ty)),
    };
    match (step.from, step.to) {
        (End::Reg(a), End::Reg(b)) if step.is_exchange => {
            Instruction::Exchange(machine.reg_name(a), machine.reg_name(b))
        }
        (End::Constant(ty), End::Slot(offset)) => {
            let mut bytes =
                case[constant_offset(ty) as usize..][..machine.type_size(ty).into()].to_vec();
            // The model promises nothing above the constant.
            bytes.resize(step.size.into(), 0x5a);
            Instruction::Store(bytes, offset)
        }
        (from, to) => Instruction::Move(operand(from), operand(to), step.size),
    }
}

fn assembly(
    target: &Target,
    machine: &Machine,
    sequences: &[Sequence],
    cases: &[Prediction],
) -> String {
    let homes: Vec<_> = whole_registers(machine).collect();
    let ends = |&(reg, home): &(Reg, u32)| {
        (Operand::Memory(home), Operand::Reg(machine.reg_name(reg)), size_of(machine, reg))
    };
    let mut lines = vec![
        format!(".equ CASE, {CASE_BYTES}\n.equ TOTAL, {}", CASE_BYTES * cases.len()),
        ".data\n.balign 64\ncases: .incbin \"cases\"\n.text\n.global _start\n_start:".into(),
        target.start.into(),
    ];
    for (sequence, case) in sequences.iter().zip(cases) {
        let loads =
            homes.iter().map(ends).map(|(home, reg, size)| Instruction::Move(home, reg, size));
        let moves = sequence.steps.iter().map(|&step| instruction(machine, step, &case.before));
        let stores =
            homes.iter().map(ends).map(|(home, reg, size)| Instruction::Move(reg, home, size));
        lines.extend(loads.chain(moves).chain(stores).map(target.step));
        lines.push(target.next.into());
    }
    lines.push(target.end.into());
    lines.join("\n") + "\n"
}

fn output(folder: &Path, program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program).args(arguments).current_dir(folder).output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program}: {}\n{complaint:.2000}", output.status);
    output.stdout
}

/// The memory of each case, after the processor has run its sequence.
pub fn run(
    target: &Target,
    machine: &Machine,
    sequences: &[Sequence],
    cases: &[Prediction],
) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().expect("a folder is granted");
    let folder = folder.path();
    let before: Vec<u8> = cases.iter().flat_map(|case| &case.before).copied().collect();
    fs::write(folder.join("cases"), &before).expect("the folder is writable");
    let source = assembly(target, machine, sequences, cases);
    fs::write(folder.join("moves.s"), source).expect("the folder is writable");
    output(folder, &format!("{}-as", target.triple), &["moves.s", "-o", "moves.o"]);
    output(folder, &format!("{}-ld", target.triple), &["moves.o", "-o", "moves"]);
    let program = folder.join("moves").display().to_string();
    let after = match target.emulator {
        Some(emulator) => output(folder, emulator, &[&program]),
        None => output(folder, &program, &[]),
    };
    assert_eq!(after.len(), before.len(), "the program has not written every case");
    after.chunks(CASE_BYTES).map(<[u8]>::to_vec).collect()
}
