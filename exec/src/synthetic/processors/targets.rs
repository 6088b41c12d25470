//! The instructions that a compiler would use for each move, by processor.
//!
//! They depend on the names of the registers and on the size alone, and on nothing else that a
//! machine declares. One reserved register points at the current case.

use Instruction::Move;
use Operand::{Memory, Reg};

#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    Reg(&'a str),
    /// At this offset in the case.
    Memory(u32),
}

#[derive(Debug)]
pub enum Instruction<'a> {
    /// From, to, and the size.
    Move(Operand<'a>, Operand<'a>, u16),
    Exchange(&'a str, &'a str),
    /// A constant, least significant byte first, and where it goes.
    Store(Vec<u8>, u32),
}

pub struct Target {
    /// The prefix of its assembler and linker.
    pub triple: &'static str,
    pub emulator: Option<&'static str>,
    pub is_big_endian: bool,
    /// Where upper bits matter: the byte that a class of this name repeats above a top byte.
    pub extension: fn(&str, u8) -> u8,
    /// Code that points at the first case, that points at the next, and that prints all and exits.
    pub start: &'static str,
    pub next: &'static str,
    pub end: &'static str,
    pub step: fn(Instruction) -> String,
}

fn no_extension(class: &str, _: u8) -> u8 {
    panic!("the processor does not extend values of `{class}`")
}

fn missing(instruction: &Instruction) -> ! {
    panic!("the machine declares {instruction:?}, for which this test knows no instruction")
}

pub const X64: Target = Target {
    triple: "x86_64-linux-gnu",
    emulator: None,
    is_big_endian: false,
    extension: no_extension,
    start: ".intel_syntax noprefix\nlea rbp, [rip + cases]",
    next: "add rbp, CASE",
    end: "mov eax, 1\nmov edi, 1\nlea rsi, [rip + cases]\nmov edx, TOTAL\nsyscall\n\
          mov eax, 60\nxor edi, edi\nsyscall",
    step: x64,
};

fn x64(instruction: Instruction) -> String {
    let (from, to, size) = match instruction {
        Move(from, to, size) => (from, to, size),
        Instruction::Exchange(a, b) => return format!("xchg {a}, {b}"),
        Instruction::Store(bytes, offset) => {
            let store = |(chunk, offset): (&[u8], u32)| {
                let width = ["byte", "word", "dword"][chunk.len().ilog2() as usize];
                let bits = chunk.iter().rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte));
                format!("mov {width} ptr [rbp + {offset}], {bits}\n")
            };
            return bytes.chunks(4).zip((offset..).step_by(4)).map(store).collect();
        }
    };
    let is_xmm = |operand| matches!(operand, Reg(name) if name.starts_with("xmm"));
    let is_general = |operand| matches!(operand, Reg(_)) && !is_xmm(operand);
    let mnemonic = match (is_xmm(from) || is_xmm(to), is_general(from) || is_general(to), size) {
        (false, ..) => "mov",
        (true, true, 4) => "movd",
        (true, true, _) => "movq",
        (true, false, 4) => "movss",
        (true, false, 8) => "movsd",
        (true, false, _) => "movups",
    };
    let name = |operand| match operand {
        Memory(offset) => format!("[rbp + {offset}]"),
        Reg(name) => {
            let reg = crate::x64::X64Reg::named(name).expect("the register is of x86-64");
            format!("{:?}", reg.low(size))
        }
    };
    format!("{mnemonic} {}, {}", name(to), name(from))
}

pub const AARCH64: Target = Target {
    triple: "aarch64-linux-gnu",
    emulator: Some("qemu-aarch64"),
    is_big_endian: false,
    extension: no_extension,
    start: "adrp x29, cases\nadd x29, x29, :lo12:cases",
    next: "add x29, x29, CASE",
    end: "mov x0, 1\nldr x1, =cases\nldr x2, =TOTAL\nmov x8, 64\nsvc 0\nmov x0, 0\nmov x8, 93\nsvc 0",
    step: aarch64,
};

fn aarch64(instruction: Instruction) -> String {
    let Move(from, to, size) = instruction else { missing(&instruction) };
    let name = |reg: &str| match (reg.split_at(1), size) {
        (("x", number), 4) => format!("w{number}"),
        (("d", number), 4) => format!("s{number}"),
        _ => reg.into(),
    };
    match (from, to) {
        (Memory(at), Reg(to)) => format!("ldr {}, [x29, {at}]", name(to)),
        (Reg(from), Memory(at)) => format!("str {}, [x29, {at}]", name(from)),
        (Reg(from), Reg(to)) => match (&from[..1], &to[..1]) {
            ("q", _) => format!("mov v{}.16b, v{}.16b", &to[1..], &from[1..]),
            ("x", "x") => format!("mov {}, {}", name(to), name(from)),
            _ => format!("fmov {}, {}", name(to), name(from)),
        },
        _ => missing(&instruction),
    }
}

pub const ARM32: Target = Target {
    triple: "arm-linux-gnueabihf",
    emulator: Some("qemu-arm"),
    is_big_endian: false,
    extension: no_extension,
    start: ".arch armv7-a\n.fpu neon\n.arm\nmovw r11, #:lower16:cases\nmovt r11, #:upper16:cases",
    next: "add r11, r11, #CASE",
    end: "mov r0, #1\nldr r1, =cases\nldr r2, =TOTAL\nmov r7, #4\nsvc 0\nmov r0, #0\nmov r7, #1\nsvc 0",
    step: arm32,
};

fn arm32(instruction: Instruction) -> String {
    let access = |[word, float, vector]: [&str; 3], reg: &str, at| match &reg[..1] {
        "r" => format!("{word} {reg}, [r11, #{at}]"),
        "q" => format!("add lr, r11, #{at}\n{vector} {{{reg}}}, [lr]"),
        _ => format!("add lr, r11, #{at}\n{float} {reg}, [lr]"),
    };
    match instruction {
        Move(Memory(at), Reg(to), _) => access(["ldr", "vldr", "vld1.64"], to, at),
        Move(Reg(from), Memory(at), _) => access(["str", "vstr", "vst1.64"], from, at),
        Move(Reg(from), Reg(to), _) => match (&from[..1], &to[..1]) {
            ("r", "r") => format!("mov {to}, {from}"),
            ("s", "s") => format!("vmov.f32 {to}, {from}"),
            _ => format!("vmov {to}, {from}"),
        },
        _ => missing(&instruction),
    }
}

pub const RISCV64: Target = Target {
    triple: "riscv64-linux-gnu",
    emulator: Some("qemu-riscv64"),
    is_big_endian: false,
    extension: |class, top| if class == "float" || top >= 0x80 { 0xff } else { 0 },
    start: ".option norelax\nlla x8, cases",
    next: "addi x8, x8, CASE",
    end: "li a0, 1\nlla a1, cases\nli a2, TOTAL\nli a7, 64\necall\nli a0, 0\nli a7, 93\necall",
    step: riscv64,
};

fn riscv64(instruction: Instruction) -> String {
    let Move(from, to, size) = instruction else { missing(&instruction) };
    let width = if size == 4 { "w" } else { "d" };
    let float = |reg: &str| if reg.starts_with('f') { "f" } else { "" };
    match (from, to) {
        (Memory(at), Reg(to)) => format!("{}l{width} {to}, {at}(x8)", float(to)),
        (Reg(from), Memory(at)) => format!("{}s{width} {from}, {at}(x8)", float(from)),
        (Reg(from), Reg(to)) => match (&from[..1], &to[..1], size) {
            ("x", "x", 4) => format!("sext.w {to}, {from}"),
            ("x", "x", _) => format!("mv {to}, {from}"),
            ("x", ..) => format!("fmv.{width}.x {to}, {from}"),
            (_, "x", _) => format!("fmv.x.{width} {to}, {from}"),
            (.., 4) => format!("fmv.x.w x1, {from}\nfmv.w.x {to}, x1"),
            _ => format!("fmv.d {to}, {from}"),
        },
        _ => missing(&instruction),
    }
}

pub fn riscv64_with_fmv_s(instruction: Instruction) -> String {
    match instruction {
        Move(Reg(from), Reg(to), 4) if from.starts_with('f') && to.starts_with('f') => {
            format!("fmv.s {to}, {from}")
        }
        _ => riscv64(instruction),
    }
}

pub const S390X: Target = Target {
    triple: "s390x-linux-gnu",
    emulator: Some("qemu-s390x"),
    is_big_endian: true,
    extension: no_extension,
    start: ".machine z196\nlarl %r13, cases",
    next: "aghi %r13, CASE",
    end: "lghi %r2, 1\nlarl %r3, cases\nlgfi %r4, TOTAL\nsvc 4\nlghi %r2, 0\nsvc 1",
    step: s390x,
};

fn s390x(instruction: Instruction) -> String {
    let Move(from, to, size) = instruction else { missing(&instruction) };
    let name = |reg: &str| format!("%{}", reg.trim_end_matches(['l', 'h']));
    // The processor counts bits from the most significant.
    let last_bit = |reg: &str| if reg.ends_with('h') { 31 } else { 63 };
    let access = |[float, high, byte, word, whole]: [&str; 5], reg: &str, at| {
        let mnemonic = match size {
            _ if reg.starts_with('f') => float,
            _ if reg.ends_with('h') => high,
            1 => byte,
            4 => word,
            _ => whole,
        };
        format!("{mnemonic} {}, {at}(%r13)", name(reg))
    };
    match (from, to) {
        (Memory(from), Memory(to)) => format!("mvc {to}({size}, %r13), {from}(%r13)"),
        (Memory(at), Reg(to)) if size == 2 => format!("icm {}, 3, {at}(%r13)", name(to)),
        (Reg(from), Memory(at)) if size == 2 => format!("sth {}, {at}(%r13)", name(from)),
        (Memory(at), Reg(to)) => access(["ld", "lfh", "ic", "l", "lg"], to, at),
        (Reg(from), Memory(at)) => access(["std", "stfh", "stc", "st", "stg"], from, at),
        (Reg(from), Reg(to)) => {
            let (operands, last) = (format!("{}, {}", name(to), name(from)), last_bit(to));
            let rotation = if last_bit(from) == last { 0 } else { 32 };
            match (&from[..1], &to[..1], size) {
                ("f", "f", _) => format!("ldr {operands}"),
                ("f", ..) => format!("lgdr {operands}"),
                (_, "f", _) => format!("ldgr {operands}"),
                (.., 8) => format!("lgr {operands}"),
                (.., 4) if last == 63 && rotation == 0 => format!("lr {operands}"),
                _ => format!("risbg {operands}, {}, {last}, {rotation}", last + 1 - 8 * size),
            }
        }
    }
}
