//! The model of x86-64 against the processor: every encoding that the proofs meet, at edge values.
#![allow(unsafe_code, reason = "the instructions run natively, in a child process")]

use super::forms::{NOT_INLINE, forms};
use super::x86::{self, Cpu, Exit, Flags, whole};
use super::{Random, moves};
use crate::bits::{Bits, number};
use crate::float;
use iced_x86::{Code, Instruction, MemoryOperand, OpKind, Register, Register::*};
use regproof_exec::native::{Child, Executable};
use regproof_exec::x64::{Asm, X64Reg};
use regproof_lir::isa::{Kind, Op};
use std::{collections::BTreeMap, ops::Range, time::Duration};
use z3::ast::{Ast, Bool};

const TRIALS: usize = 40;
/// A trial's memory: the stack on both sides of `rsp`, the registers, the flags, the host's `rsp`.
const RSP_AT: i32 = 16;
const REGISTERS: i32 = RSP_AT + 32;
const FLAGS: i32 = REGISTERS + X64Reg::FILE_BYTES as i32;
const HOST_RSP: i32 = FLAGS + 8;
const TRIAL_BYTES: usize = HOST_RSP as usize + 8;
/// Where a memory operand is put, from `rsp`.
const SLOT: i32 = 16;
/// The positions of carry, parity, zero, sign and overflow.
const FLAG_BITS: [u32; 5] = [0, 2, 6, 7, 11];
const HOST_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];

/// One instruction for each encoding and choice of operand kinds, and for each shape of address
/// that `lea` is given. Other memory operands are moved to the stack.
fn specimens() -> Vec<Instruction> {
    let all = Op::ALL.iter().filter(|op| !NOT_INLINE.contains(op)).flat_map(|&op| forms(op));
    let codes = all.flat_map(|form| {
        let placements = form.placements();
        let step = if form.has_literal() { 8 } else { 1 };
        placements.iter().step_by(step).map(|it| form.emit(it).0).collect::<Vec<_>>()
    });
    let mut asm = Asm::new();
    asm.emit(Instruction::with1(Code::Push_r64, R9));
    asm.emit(Instruction::with1(Code::Push_rm64, Asm::stack(SLOT)));
    asm.emit(Instruction::with2(Code::Lea_r64_m, RSP, Asm::stack(-8)));
    let moves = moves::every_move().into_iter().map(|step| moves::emit(&[step]));
    let mut specimens = BTreeMap::new();
    for code in codes.chain(moves).chain([asm.finish().unwrap()]) {
        for mut it in x86::instructions(&code) {
            if it.code() != Code::Lea_r64_m && it.op_kinds().any(|kind| kind == OpKind::Memory) {
                it.set_memory_base(RSP);
                it.set_memory_index(Register::None);
                it.set_memory_index_scale(1);
                it.set_memory_displacement64(SLOT as u64);
                it.set_memory_displ_size(1);
            }
            let is_high = |at| (AH..=BH).contains(&it.op_register(at));
            let is_negative =
                it.try_immediate(it.op_count().max(1) - 1).is_ok_and(|it| (it as i64) < 0);
            let operands = [0, 1].map(|at| (it.op_kind(at) as u8, is_high(at)));
            let address = (
                it.memory_index_scale(),
                it.memory_index() == Register::None,
                it.op0_register() == RSP,
            );
            let shares = it.op0_register() == it.op1_register();
            specimens.insert((it.code() as u32, operands, is_negative, address, shares), it);
        }
    }
    specimens.into_values().collect()
}

/// The bytes of `it`. A jump gets something to skip.
fn encode(it: &Instruction, asm: &mut Asm) {
    if it.op0_kind() != OpKind::NearBranch64 {
        return asm.emit(Ok(*it));
    }
    let after = asm.label();
    asm.branch(it.code(), after);
    asm.emit(Instruction::with1(Code::Not_rm64, RAX));
    asm.bind(after);
}

/// `fn(trial)`, which runs `it` on the trial's state. `moved` is what that should add to `rsp`.
fn harness(it: &Instruction, moved: i32, asm: &mut Asm) {
    let field = |offset: i32| MemoryOperand::with_base_displ(RDI, offset.into());
    let each_register = |asm: &mut Asm, load: bool| {
        for reg in X64Reg::all() {
            let (home, name) = (Asm::stack(home(reg).start as i32 - RSP_AT), reg.register());
            asm.emit(match (x86::is_xmm(name), load) {
                (true, true) => Instruction::with2(Code::Movdqu_xmm_xmmm128, name, home),
                (true, false) => Instruction::with2(Code::Movdqu_xmmm128_xmm, home, name),
                (false, true) => Instruction::with2(Code::Mov_r64_rm64, name, home),
                (false, false) => Instruction::with2(Code::Mov_rm64_r64, home, name),
            });
        }
    };
    HOST_SAVED.into_iter().for_each(|reg| asm.emit(Instruction::with1(Code::Push_r64, reg)));
    asm.emit(Instruction::with2(Code::Mov_rm64_r64, field(HOST_RSP), RSP));
    asm.emit(Instruction::with1(Code::Push_rm64, field(FLAGS)));
    asm.bare(Code::Popfq);
    asm.emit(Instruction::with2(Code::Lea_r64_m, RSP, field(RSP_AT)));
    each_register(asm, true);
    encode(it, asm);
    asm.emit(Instruction::with2(Code::Lea_r64_m, RSP, Asm::stack(-moved)));
    each_register(asm, false);
    asm.emit(Instruction::with2(Code::Lea_r64_m, RDI, Asm::stack(-RSP_AT)));
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, field(HOST_RSP)));
    asm.bare(Code::Pushfq);
    asm.emit(Instruction::with1(Code::Pop_rm64, field(FLAGS)));
    HOST_SAVED.into_iter().rev().for_each(|reg| asm.emit(Instruction::with1(Code::Pop_r64, reg)));
    asm.bare(Code::Retnq);
}

fn home(reg: X64Reg) -> Range<usize> {
    let start = REGISTERS as usize + reg.bytes().start as usize;
    start..start + usize::from(reg.size())
}

fn bits(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

/// A state in which the registers and the slot are all at the edges of one kind, under junk.
fn trial(random: &mut Random) -> Vec<u8> {
    let mut bytes: Vec<_> = (0..TRIAL_BYTES).map(|_| random.word() as u8).collect();
    let kind = random.pick(&[Kind::I32, Kind::I64, Kind::F32, Kind::F64]);
    let (size, slot) = (usize::from(kind.size()), (RSP_AT + SLOT) as usize);
    for start in X64Reg::all().map(|reg| home(reg).start).chain([slot]) {
        bytes[start..][..size].copy_from_slice(&random.edge(kind).to_le_bytes()[..size]);
    }
    // A division needs a high half that extends the low one.
    let [rax, rdx] = ["rax", "rdx"].map(|name| home(X64Reg::named(name).unwrap()));
    let sign = (bytes[rax.start + size - 1] as i8 >> 7) as u8;
    if let Some(fill) = random.pick(&[Some(0), Some(sign), Some(sign), Option::None]) {
        bytes[rdx].fill(fill);
    }
    let flags = FLAG_BITS.iter().fold(0, |mask, bit| mask | 1 << bit) & random.word();
    bytes[FLAGS as usize..][..8].copy_from_slice(&flags.to_le_bytes());
    bytes
}

fn flags(trial: &[u8]) -> [Bool; 5] {
    FLAG_BITS.map(|bit| Bool::from_bool(bits(&trial[FLAGS as usize..][..8]) >> bit & 1 == 1))
}

fn state(any: &Cpu, trial: &[u8]) -> Cpu {
    let [carry, parity, zero, sign, overflow] = flags(trial).map(Some);
    let mut cpu = Cpu { flags: Flags { carry, parity, zero, sign, overflow }, ..any.clone() };
    for reg in X64Reg::all() {
        cpu.regs[whole(reg)] = number(bits(&trial[home(reg)]), reg.size().into());
    }
    let bytes = trial[..REGISTERS as usize].iter().map(|&byte| number(byte.into(), 1));
    cpu.stack = (i64::from(-RSP_AT)..).zip(bytes).collect();
    cpu
}

/// What the model makes of `before`, unless it says that the instruction may fault.
fn model(it: &Instruction, before: Cpu) -> Option<Cpu> {
    let mut asm = Asm::new();
    encode(it, &mut asm);
    let code = asm.finish().unwrap();
    let paths = before.run(&code, 0..code.len()).unwrap();
    let (exit, after) =
        paths.into_iter().find(|(_, it)| it.when.simplify().as_bool() == Some(true)).unwrap();
    (exit != Exit::Fault).then_some(after)
}

fn assert_same(it: &Instruction, model: &Cpu, native: &Cpu) {
    let name = format!("{:?}", it.mnemonic());
    let computes =
        ["Add", "Sub", "Mul", "Div", "Sqrt", "Cvt"].iter().any(|start| name.starts_with(start));
    let float_size =
        [("ss", 4), ("sd", 8)].into_iter().find(|(end, _)| computes && name.ends_with(end));
    let mut native = native.clone();
    if let Some((_, size)) = float_size {
        let (at, ..) = x86::locate(it.op0_register()).unwrap();
        native.store_register(at, 0, &float::canonical(&native.regs[at].part(0, size)));
    }
    let modelled = model.regs.iter().chain(model.stack.values());
    for (at, (a, b)) in modelled.zip(native.regs.iter().chain(native.stack.values())).enumerate() {
        assert!(
            a == b || a.simplify() == b.simplify(),
            "`{it}`, register or byte {at}: {a} is {b}"
        );
    }
    let list =
        |Flags { carry, parity, zero, sign, overflow }| [carry, parity, zero, sign, overflow];
    for (a, b) in list(model.flags.clone()).into_iter().zip(list(native.flags)) {
        assert!(a.is_none_or(|a| Some(a.simplify()) == b), "`{it}` sets a flag otherwise");
    }
}

#[test]
fn the_model_agrees_with_the_processor() {
    let (mut random, mut asm, any) = (Random::new(1), Asm::new(), Cpu::arbitrary());
    let (specimens, mut cases, mut memory) = (specimens(), Vec::new(), Vec::new());
    for it in &specimens {
        let (start, first) = (asm.offset(), cases.len());
        for trial in std::iter::repeat_with(|| trial(&mut random)).take(100 * TRIALS) {
            let Some(after) = model(it, state(&any, &trial)) else { continue };
            cases.push((it, start, after));
            memory.extend(trial);
            if cases.len() == first + TRIALS {
                break;
            }
        }
        assert_eq!(cases.len(), first + TRIALS, "`{it}` mostly faults");
        harness(it, cases[first].2.rsp as i32, &mut asm);
    }
    let code = Executable::new(&asm.finish().unwrap()).unwrap();
    let job = |memory: &mut [u8]| {
        for (trial, (_, start, _)) in memory.chunks_mut(TRIAL_BYTES).zip(&cases) {
            // SAFETY: a harness has this signature, and touches only its trial.
            let run: extern "sysv64" fn(*mut u8) =
                unsafe { std::mem::transmute(code.address(*start)) };
            run(trial.as_mut_ptr());
        }
    };
    let mut child = Child::spawn(memory.len(), job).unwrap();
    child.memory()[..memory.len()].copy_from_slice(&memory);
    child.run(Duration::from_secs(600)).unwrap().unwrap();
    for (trial, (it, _, after)) in child.memory().chunks(TRIAL_BYTES).zip(&cases) {
        assert_same(it, after, &state(&any, trial));
    }
    println!("{} instructions, {} trials", specimens.len(), cases.len());
}
