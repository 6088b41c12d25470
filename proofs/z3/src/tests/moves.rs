//! The emitter's code for moves, and for groups of them, does just what they say.

use super::Prover;
use super::x86::{self, Cpu, Exit, whole};
use crate::bits::{Bits, number};
use regproof_exec::x64::{Asm, Place, Source, Transfer, X64Reg};

const SIZES: [u16; 5] = [1, 2, 4, 8, 16];
const SCRATCH: i32 = 256;
/// With no displacement, a short one that is not aligned, and a long one.
const SLOTS: [i32; 3] = [0, 17, 4096];
/// On both sides of each limit of an encoding, and with no two bytes alike.
const IMMEDIATES: [u128; 6] = [
    0,
    0x7fff_ffff,
    0x8000_0000,
    0x1_0000_0000,
    0x0f1e_2d3c_4b5a_6978_8796_a5b4_c3d2_e1f0,
    u128::MAX,
];

fn fits(from: Source, to: Place, size: u16) -> bool {
    [from, to.into()]
        .iter()
        .all(|end| !matches!(end, Source::Place(Place::Reg(it)) if it.size() < size))
}

fn transfers(places: &[Place], immediates: &[u128], sizes: &[u16]) -> Vec<Transfer> {
    let sources = places.iter().map(|&place| place.into());
    let sources = sources.chain(immediates.iter().map(|&bits| Source::Immediate(bits)));
    let pairs = sources.flat_map(|from| places.iter().map(move |&to| (from, to)));
    let all =
        pairs.flat_map(|(from, to)| sizes.iter().map(move |&size| Transfer::new(from, to, size)));
    all.filter(|step| fits(step.from, step.to, step.size)).collect()
}

/// Every move: between all registers and parts of them and the slots, at every size.
pub fn every_move() -> Vec<Transfer> {
    let parts = X64Reg::all().flat_map(|reg| match reg {
        X64Reg::Gpr { number, .. } => [1, 2, 4, 8].map(|size| X64Reg::Gpr { number, size }).into(),
        vector => vec![vector],
    });
    let registers = parts.chain((0..4).map(X64Reg::High)).map(Place::Reg);
    transfers(&registers.chain(SLOTS.map(Place::Stack)).collect::<Vec<_>>(), &IMMEDIATES, &SIZES)
}

pub fn emit(group: &[Transfer]) -> Vec<u8> {
    let mut asm = Asm::new();
    asm.transfer_group(group, SCRATCH);
    asm.finish().unwrap()
}

/// What `group` should make of `before`. A move clears the rest of its destination register.
fn expected(before: &Cpu, group: &[Transfer]) -> Cpu {
    let mut after = before.clone();
    for step in group {
        let bits = match step.from {
            Source::Place(place) => before.get(place, step.size.into()),
            Source::Immediate(bits) => number(bits, step.size.into()),
        };
        match step.to {
            Place::Stack(offset) => after.store_stack(offset.into(), &bits),
            Place::Reg(reg) => {
                let start = matches!(reg, X64Reg::High(_)).into();
                after.store_register(whole(reg), start, &bits.unsigned(reg.size().into()));
            }
        }
    }
    after
}

fn prove(prover: &mut Prover, any: &Cpu, group: &[Transfer], code: &[u8]) -> Result<(), String> {
    let mut before = any.clone();
    if let [Transfer { from, to, .. }] = *group {
        before.rename(to, 0);
        if let Source::Place(from) = from {
            before.rename(from, 1);
        }
    }
    let wanted = expected(&before, group);
    let [(exit, after)] = &before.run(code, 0..code.len())?[..] else {
        return Err("it branches".into());
    };
    let is_plain = *exit == Exit::At(code.len()) && after.cells.is_empty();
    if !is_plain || after.rsp != 0 || after.flags != wanted.flags || after.memory != wanted.memory {
        return Err("it changes rsp, the flags or other memory".into());
    }
    for (found, expected) in after.regs.iter().zip(&wanted.regs) {
        prover.equal(&after.when, found, expected, "a register")?;
    }
    let scratch =
        i64::from(SCRATCH)..i64::from(SCRATCH) + i64::from(Transfer::scratch_bytes(group));
    let written = after.stack.keys().chain(wanted.stack.keys()).filter(|at| !scratch.contains(at));
    written.into_iter().try_for_each(|&at| {
        prover.equal(&after.when, &after.stack_byte(at), &wanted.stack_byte(at), "the stack")
    })
}

fn prove_all<'a>(groups: impl Iterator<Item = &'a [Transfer]>) -> usize {
    let (mut prover, any) = (Prover::new(), Cpu::arbitrary());
    let proved = groups.map(|group| {
        let code = emit(group);
        let proof = prove(&mut prover, &any, group, &code);
        proof.unwrap_or_else(|why| panic!("{group:?}\n{}{why}", x86::listing(&code)));
    });
    proved.count()
}

#[test]
fn every_single_move() {
    assert_eq!(prove_all(every_move().chunks(1)), 16_397);
}

fn places(registers: &[&str]) -> Vec<Place> {
    let registers = registers.iter().map(|name| Place::Reg(X64Reg::named(name).unwrap()));
    registers.chain([Place::Stack(0), Place::Stack(16)]).collect()
}

#[test]
fn every_group_of_two_and_three_moves() {
    // `rax` is the register that moves within memory borrow.
    let pairs = transfers(&places(&["rax", "ch", "xmm1"]), &[IMMEDIATES[4]], &[1, 8, 16]);
    let triples = transfers(&places(&["rax", "xmm1"]), &[], &[8]);
    let mut groups = Vec::new();
    for (size, steps) in [(2, pairs), (3, triples)] {
        let longer = |groups: Vec<Vec<Transfer>>, _| {
            let all = groups.iter().flat_map(|group| steps.iter().map(move |&step| (group, step)));
            let disjoint = all.filter(|(group, step)| group.iter().all(|it| it.to != step.to));
            disjoint.map(|(group, step)| [group, &[step][..]].concat()).collect()
        };
        groups.extend((0..size).fold(vec![Vec::new()], longer));
    }
    assert_eq!(prove_all(groups.iter().map(Vec::as_slice)), 4548);
}

#[test]
fn code_that_was_tampered_with_is_refuted() {
    let (mut prover, any) = (Prover::new(), Cpu::arbitrary());
    let group = [Transfer::new(Place::Stack(0), Place::Stack(16), 16)];
    let code = emit(&group);
    for it in x86::instructions(&code) {
        let shorter = [&code[..it.ip() as usize], &code[it.next_ip() as usize..]].concat();
        assert!(
            prove(&mut prover, &any, &group, &shorter).unwrap_err().contains("refuted"),
            "{it}"
        );
    }
    let (test_eax_eax, cpuid) = ([0x85, 0xc0], [0x0f, 0xa2]);
    for (extra, words) in [(test_eax_eax, "the flags"), (cpuid, "no such instruction")] {
        let longer = [&code[..], &extra].concat();
        assert!(prove(&mut prover, &any, &group, &longer).unwrap_err().contains(words));
    }
}
