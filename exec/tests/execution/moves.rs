//! Every form of move, on the processor: it writes what it should, and nothing else.

use crate::child::{AMPLE, child_running};
use iced_x86::{Code, Instruction, MemoryOperand, Register, Register::*};
use regproof_exec::x64::{Asm, Place, Source, Transfer, X64Reg};
use std::ops::Range;

/// A case's memory: the registers, two slots, the flags, the host's `rsp`, and scratch.
const SLOTS: [i32; 2] = [X64Reg::FILE_BYTES as i32, X64Reg::FILE_BYTES as i32 + 32];
const FLAGS: i32 = SLOTS[1] + 32;
const HOST_RSP: i32 = FLAGS + 8;
const SCRATCH: i32 = HOST_RSP + 8;
const CASE_BYTES: usize = 1024;
/// Carry, parity, adjust, zero, sign and overflow.
const ARITHMETIC_FLAGS: u16 = 0x8d5;
const HOST_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];

fn reg(name: &str) -> Place {
    Place::Reg(X64Reg::named(name).expect("the register exists"))
}

fn bytes(place: Place) -> Range<usize> {
    match place {
        Place::Reg(reg) => reg.bytes().start as usize..reg.bytes().end as usize,
        Place::Stack(offset) => offset as usize..offset as usize + 32,
    }
}

/// Appends code that runs `group` on the case at `rdi`, and steps `rdi` to the next case.
fn emit_case(asm: &mut Asm, group: &[Transfer]) {
    let field = |offset: i32| MemoryOperand::with_base_displ(RDI, offset.into());
    let each_register = |asm: &mut Asm, load: bool| {
        for reg in X64Reg::all() {
            let (home, name) = (Asm::stack(reg.bytes().start as i32), reg.register());
            asm.emit(match (reg, load) {
                (X64Reg::Xmm(_), true) => Instruction::with2(Code::Movdqu_xmm_xmmm128, name, home),
                (X64Reg::Xmm(_), false) => Instruction::with2(Code::Movdqu_xmmm128_xmm, home, name),
                (_, true) => Instruction::with2(Code::Mov_r64_rm64, name, home),
                (_, false) => Instruction::with2(Code::Mov_rm64_r64, home, name),
            });
        }
    };
    asm.emit(Instruction::with2(Code::Mov_rm64_r64, field(HOST_RSP), RSP));
    asm.emit(Instruction::with1(Code::Push_rm64, field(FLAGS)));
    asm.bare(Code::Popfq);
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, RDI));
    each_register(asm, true);
    asm.transfer_group(group, SCRATCH);
    each_register(asm, false);
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RDI, RSP));
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, field(HOST_RSP)));
    asm.bare(Code::Pushfq);
    asm.emit(Instruction::with1(Code::Pop_rm64, field(FLAGS)));
    asm.emit(Instruction::with2(Code::Add_rm64_imm32, RDI, CASE_BYTES as i32));
}

/// What `group` should make of the registers and slots.
fn model(before: &[u8], group: &[Transfer]) -> Vec<u8> {
    let mut after = before[..FLAGS as usize].to_vec();
    for step in group {
        let mut data = match step.from {
            Source::Place(place) => before[bytes(place)].to_vec(),
            Source::Immediate(bits) => bits.to_le_bytes().to_vec(),
        };
        data.truncate(step.size.into());
        match step.to {
            // The processor clears the upper half when a 32-bit register is written.
            Place::Reg(X64Reg::Gpr { size: 4, .. }) => data.resize(8, 0),
            Place::Reg(reg) => data.resize(reg.size().into(), 0),
            Place::Stack(_) => {}
        }
        after[bytes(step.to).start..][..data.len()].copy_from_slice(&data);
    }
    after
}

fn check(groups: &[Vec<Transfer>]) {
    let mut asm = Asm::new();
    HOST_SAVED.iter().for_each(|&reg| asm.emit(Instruction::with1(Code::Push_r64, reg)));
    groups.iter().for_each(|group| emit_case(&mut asm, group));
    HOST_SAVED.iter().rev().for_each(|&reg| asm.emit(Instruction::with1(Code::Pop_r64, reg)));
    asm.bare(Code::Retnq);
    let mut child = child_running(asm, groups.len() * CASE_BYTES);
    for flags in [0, ARITHMETIC_FLAGS] {
        let mut before: Vec<u8> = (0..CASE_BYTES).map(|i| (i * 7 % 251 + 1) as u8).collect();
        before[FLAGS as usize..][..8].copy_from_slice(&u64::from(flags).to_le_bytes());
        child.memory().chunks_mut(CASE_BYTES).for_each(|case| case.copy_from_slice(&before));
        assert_eq!(child.run(AMPLE).unwrap(), Ok(()));
        for (group, after) in groups.iter().zip(child.memory().chunks(CASE_BYTES)) {
            let (state, rest) = after.split_at(FLAGS as usize);
            assert_eq!(state, model(&before, group), "{group:?}");
            assert_eq!(
                u16::from_le_bytes([rest[0], rest[1]]) & ARITHMETIC_FLAGS,
                flags,
                "{group:?}"
            );
            let beyond = SCRATCH as usize + Transfer::scratch_bytes(group) as usize;
            assert_eq!(after[beyond..], before[beyond..], "{group:?}");
        }
    }
}

#[test]
fn every_single_move() {
    let names = "rax rbp r13 eax esi r9d cx r10w al bl dil r8b ah bh xmm0 xmm9";
    let places: Vec<Place> = names.split(' ').map(reg).chain(SLOTS.map(Place::Stack)).collect();
    let immediates = [0, 0x8000_0080, 0x0123_4567_89ab_cdef_fedc_ba98_f654_b290];
    let sources = places.iter().map(|&place| (Source::Place(place), bytes(place).len()));
    let mut groups = Vec::new();
    for (from, room) in sources.chain(immediates.map(|bits| (Source::Immediate(bits), 16))) {
        for &to in &places {
            let sizes = (0..=room.min(bytes(to).len()).ilog2()).map(|power| 1 << power);
            groups.extend(sizes.map(|size| vec![Transfer::new(from, to, size)]));
        }
    }
    check(&groups);
}

#[test]
fn every_group_that_writes_four_places() {
    let places = [reg("rax"), reg("xmm1"), Place::Stack(SLOTS[0]), Place::Stack(SLOTS[1])];
    let group = |choice: usize| {
        let from = |i: usize| places[choice >> (2 * i) & 3];
        (0..4).map(|i| Transfer::new(from(i), places[i], 8)).collect()
    };
    check(&(0..256).map(group).collect::<Vec<_>>());
}

#[test]
fn a_move_wider_than_its_register_is_refused() {
    let mut asm = Asm::new();
    asm.transfer(Transfer::new(reg("eax"), reg("rcx"), 8), SCRATCH);
    assert!(asm.finish().is_err_and(|why| why.contains("impossible size")));
}
