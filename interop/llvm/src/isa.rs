//! What regproof itself knows of an instruction set. LLVM's opinion of which instructions are copies or
//! spills is never asked, since a wrong one is a cause of miscompiles.

/// A kind of register, such as the general-purpose ones.
pub struct Bank {
    pub name: &'static str,
    /// LLVM's classes of its widest registers. A class that this LLVM lacks is passed over.
    pub classes: &'static [&'static str],
    /// The sizes of the writes that zero the rest of a register, and of those that keep it.
    pub zeroes: &'static [u16],
    pub keeps: &'static [u16],
    /// Whether a narrow result is sign-extended over its register.
    pub sign_extends: bool,
    /// Whether the widest registers grow with the processor, around a part that does not.
    pub is_scalable: bool,
}

impl Bank {
    /// A bank whose narrow writes destroy the rest.
    pub const fn plain(name: &'static str, classes: &'static [&'static str]) -> Self {
        Self { name, classes, zeroes: &[], keeps: &[], sign_extends: false, is_scalable: false }
    }

    /// Whether a write of `size` bytes at `offset` leaves the other bytes of its root alone.
    pub fn keeps_rest(&self, offset: u16, size: u16) -> bool {
        offset != 0 || self.keeps.contains(&size)
    }
}

/// What an opcode does, as far as an allocator may care.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Opaque,
    /// LLVM's `COPY`, `SUBREG_TO_REG`, `IMPLICIT_DEF`, `KILL` and `EH_LABEL`.
    Copy,
    Widen,
    Undefine,
    Kill,
    Label,
    /// An unconditional branch to a block.
    Jump,
    InlineAsm,
    AsmGoto,
    /// A statepoint, stack map or patchpoint.
    StackMap,
    /// It copies one input if all the others are zero, as `or` does.
    Move,
    /// It moves this many bytes of each register, or else all of them.
    Load(Option<u16>),
    Store(Option<u16>),
    /// It makes an integer of this size: the one given, or else its operand.
    Integer(u16, Option<i64>),
    StoreInteger(u16),
    AllZeros,
    AllOnes,
    /// LLVM makes it from an instruction that reads a part of a register, and moves the address to that part.
    ReadsPart,
}

impl Meaning {
    pub fn is_assembly(self) -> bool {
        matches!(self, Self::InlineAsm | Self::AsmGoto)
    }
}

pub struct Isa {
    pub banks: &'static [Bank],
    pub zero_registers: &'static [&'static str],
    /// The classes whose values have two bytes, though LLVM gives them more.
    pub half_classes: &'static [&'static str],
    /// How many operands an address has, and which is the displacement.
    pub address_length: usize,
    pub displacement: usize,
    pub meaning: fn(&str) -> Meaning,
}

impl Isa {
    pub fn named(arch: &str) -> Option<&'static Self> {
        match arch {
            "x86_64" => Some(&X86_64),
            "aarch64" | "aarch64_be" | "aarch64_32" => Some(&AARCH64),
            "riscv64" | "riscv64be" => Some(&RISCV64),
            "mips64" | "mips64el" => Some(&MIPS64),
            _ => None,
        }
    }

    pub fn meaning_of(&self, opcode: &str) -> Meaning {
        match opcode {
            "COPY" => Meaning::Copy,
            "SUBREG_TO_REG" => Meaning::Widen,
            "IMPLICIT_DEF" => Meaning::Undefine,
            "KILL" => Meaning::Kill,
            "EH_LABEL" => Meaning::Label,
            "INLINEASM" => Meaning::InlineAsm,
            "INLINEASM_BR" => Meaning::AsmGoto,
            "STATEPOINT" | "STACKMAP" | "PATCHPOINT" => Meaning::StackMap,
            _ => (self.meaning)(opcode),
        }
    }
}

const X86_64: Isa = Isa {
    banks: &[
        Bank { zeroes: &[4], keeps: &[1, 2], ..Bank::plain("gpr", &["GR64"]) },
        // A function that has registers wider than 16 bytes uses the VEX encodings, which zero.
        Bank { zeroes: &[16, 32], ..Bank::plain("vector", &["VR512"]) },
        Bank::plain("mask", &["VK64"]),
        Bank::plain("x87", &["RFP80"]),
        Bank::plain("mmx", &["VR64"]),
    ],
    zero_registers: &[],
    half_classes: &["FR16", "FR16X"],
    address_length: 5,
    displacement: 3,
    meaning: x86_64,
};

fn x86_64(opcode: &str) -> Meaning {
    match opcode {
        "JMP_1" => return Meaning::Jump,
        "MOV32r0" => return Meaning::Integer(4, Some(0)),
        "MOV32r1" => return Meaning::Integer(4, Some(1)),
        "MOV32r_1" => return Meaning::Integer(4, Some(-1)),
        "MOV8ri" => return Meaning::Integer(1, None),
        "MOV16ri" => return Meaning::Integer(2, None),
        "MOV32ri" | "MOV32ImmSExti8" => return Meaning::Integer(4, None),
        "MOV64ri" | "MOV64ri32" | "MOV64ImmSExti8" => return Meaning::Integer(8, None),
        "MOV8mi" => return Meaning::StoreInteger(1),
        "MOV16mi" => return Meaning::StoreInteger(2),
        "MOV32mi" => return Meaning::StoreInteger(4),
        "MOV64mi32" => return Meaning::StoreInteger(8),
        "LD_Fp32m" => return Meaning::Load(Some(4)),
        "ST_Fp32m" => return Meaning::Store(Some(4)),
        "LD_Fp64m" => return Meaning::Load(Some(8)),
        "ST_Fp64m" => return Meaning::Store(Some(8)),
        "LD_Fp80m" => return Meaning::Load(None),
        "ST_FpP80m" => return Meaning::Store(None),
        "MASKPAIR16LOAD" => return Meaning::Load(Some(2)),
        "MASKPAIR16STORE" => return Meaning::Store(Some(2)),
        _ if opcode.ends_with("_SET0") || opcode.contains("FsFLD0") => return Meaning::AllZeros,
        _ if opcode.ends_with("_SETALLONES") => return Meaning::AllOnes,
        _ if opcode.contains("INSERTPS") || opcode.contains("MOVLPS") => return Meaning::ReadsPart,
        _ => {}
    }
    // The rest are a stem and a form, as in `VMOVAPSZ128rm_NOVLX`.
    let name = ["_alt", "_NOREX", "_NOVLX", "_EVEX"]
        .iter()
        .fold(opcode, |name, suffix| name.trim_end_matches(suffix));
    let Some((stem, form)) = name.split_at_checked(name.len().wrapping_sub(2)) else {
        return Meaning::Opaque;
    };
    let stem =
        ["Z128", "Z256", "Z", "Y"].iter().fold(stem, |stem, suffix| stem.trim_end_matches(suffix));
    let (size, rr_is_move) = match stem.trim_start_matches('V') {
        "MOV8" => (Some(1), true),
        "MOV16" => (Some(2), true),
        "MOV32" => (Some(4), true),
        "MOV64" | "MMX_MOVQ64" => (Some(8), true),
        "MOVAPS" | "MOVUPS" | "MOVAPD" | "MOVUPD" | "MOVDQA" | "MOVDQU" => (None, true),
        "MOVDQA32" | "MOVDQA64" | "MOVDQU8" | "MOVDQU16" | "MOVDQU32" | "MOVDQU64" => (None, true),
        "MOVSS2DI" | "MOVDI2SS" | "MOVSDto64" | "MOV64toSD" if form == "rr" => (None, true),
        "KMOVB" => (Some(1), false),
        "KMOVW" | "MOVSH" | "MOVSHP" => (Some(2), false),
        "KMOVD" | "MOVSS" => (Some(4), false),
        "KMOVQ" | "MOVSD" => (Some(8), false),
        _ => return Meaning::Opaque,
    };
    match form {
        "rm" | "km" => Meaning::Load(size),
        "mr" | "mk" => Meaning::Store(size),
        "rr" if rr_is_move => Meaning::Move,
        _ => Meaning::Opaque,
    }
}

const AARCH64: Isa = Isa {
    banks: &[
        Bank { zeroes: &[4], ..Bank::plain("gpr", &["GPR64all"]) },
        Bank { zeroes: &[1, 2, 4, 8, 16], is_scalable: true, ..Bank::plain("vector", &["ZPR"]) },
        Bank::plain("predicate", &["PPR"]),
    ],
    zero_registers: &["WZR", "XZR"],
    half_classes: &[],
    address_length: 2,
    displacement: 1,
    meaning: aarch64,
};

fn aarch64(opcode: &str) -> Meaning {
    if matches!(opcode, "ORRWrs" | "ORRXrs" | "ORRWrr" | "ORRXrr") {
        return Meaning::Move;
    } else if opcode == "B" {
        return Meaning::Jump;
    }
    let Some((direction, rest)) = opcode.split_at_checked(2) else { return Meaning::Opaque };
    let moves_whole_registers = matches!(
        rest.trim_end_matches("_STRIDED_CONTIGUOUS"),
        "RBui"
            | "RHui"
            | "RSui"
            | "RDui"
            | "RQui"
            | "RWui"
            | "RXui"
            | "PWi"
            | "PXi"
            | "1Twov1d"
            | "1Threev1d"
            | "1Fourv1d"
            | "1Twov2d"
            | "1Threev2d"
            | "1Fourv2d"
            | "R_PXI"
            | "R_PPXI"
            | "R_ZXI"
            | "R_ZZXI"
            | "R_ZZZXI"
            | "R_ZZZZXI"
    );
    match direction {
        "LD" if moves_whole_registers => Meaning::Load(None),
        "ST" if moves_whole_registers => Meaning::Store(None),
        _ => Meaning::Opaque,
    }
}

const RISCV64: Isa = Isa {
    banks: &[
        Bank::plain("gpr", &["GPR"]),
        Bank::plain("float", &["FPR128", "FPR64"]),
        Bank::plain("vector", &["VR"]),
    ],
    zero_registers: &["X0", "X0_W", "X0_H"],
    half_classes: &[],
    address_length: 2,
    displacement: 1,
    meaning: riscv64,
};

fn riscv64(opcode: &str) -> Meaning {
    match opcode {
        "ADDI" | "ADD" | "OR" | "XOR" => Meaning::Move,
        "LD" | "LH_INX" | "LW_INX" | "FLH" | "FLW" | "FLD" | "FLQ" => Meaning::Load(None),
        "SD" | "SH_INX" | "SW_INX" | "FSH" | "FSW" | "FSD" | "FSQ" => Meaning::Store(None),
        "SW" => Meaning::Store(Some(4)),
        "VL1RE8_V" | "VL2RE8_V" | "VL4RE8_V" | "VL8RE8_V" => Meaning::Load(None),
        "VS1R_V" | "VS2R_V" | "VS4R_V" | "VS8R_V" => Meaning::Store(None),
        _ if opcode.starts_with("PseudoVRELOAD") => Meaning::Load(None),
        _ if opcode.starts_with("PseudoVSPILL") => Meaning::Store(None),
        _ => Meaning::Opaque,
    }
}

const MIPS64: Isa = Isa {
    banks: &[
        Bank { sign_extends: true, ..Bank::plain("gpr", &["GPR64"]) },
        Bank::plain("float", &["MSA128B"]),
        Bank::plain("accumulator", &["HI64", "LO64"]),
    ],
    zero_registers: &["ZERO", "ZERO_64"],
    half_classes: &[],
    address_length: 2,
    displacement: 1,
    meaning: mips64,
};

fn mips64(opcode: &str) -> Meaning {
    match opcode {
        "OR" | "OR64" | "FMOV_S" | "FMOV_D64" => Meaning::Move,
        "LW" | "LD" | "LWC1" | "LDC1" | "LDC164" | "LD_B" | "LD_H" | "LD_W" | "LD_D" => {
            Meaning::Load(None)
        }
        "SW" | "SD" | "SWC1" | "SDC1" | "SDC164" | "ST_B" | "ST_H" | "ST_W" | "ST_D" => {
            Meaning::Store(None)
        }
        "LOAD_ACC64" | "LOAD_ACC64DSP" | "LOAD_ACC128" | "LWDSP" | "LOAD_CCOND_DSP" => {
            Meaning::Load(None)
        }
        "STORE_ACC64" | "STORE_ACC64DSP" | "STORE_ACC128" | "SWDSP" | "STORE_CCOND_DSP" => {
            Meaning::Store(None)
        }
        _ => Meaning::Opaque,
    }
}
