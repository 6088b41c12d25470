//! What the IR of one function may use: its target's types, features and registers.

use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Ty {
    Int(u32),
    Float(&'static str),
    Pointer,
    /// A pointer that statepoints relocate.
    Object,
    IntVector(&'static str),
    FloatVector(&'static str),
}

impl Ty {
    /// The type that AArch64's tuples are made of.
    pub const WORDS: Self = Self::IntVector("<4 x i32>");

    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::IntVector(_) | Self::FloatVector(_))
    }

    /// Whether it fits one general-purpose register.
    pub fn is_word(self) -> bool {
        matches!(self, Self::Int(..=64) | Self::Pointer)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Pointer => f.write_str("ptr"),
            Self::Object => f.write_str("ptr addrspace(1)"),
            Self::Float(name) | Self::IntVector(name) | Self::FloatVector(name) => {
                f.write_str(name)
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arch {
    X86,
    AArch64,
    RiscV,
    Mips,
}

impl Arch {
    pub fn of(triple: &str) -> Option<Self> {
        let is_plain = triple.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
        match triple.split('-').next().filter(|_| is_plain)? {
            "x86_64" | "x86_64h" | "amd64" => Some(Self::X86),
            "aarch64" | "aarch64_be" | "arm64" | "arm64e" => Some(Self::AArch64),
            "riscv64" => Some(Self::RiscV),
            "mips64" | "mips64el" | "mipsisa64r6" | "mipsisa64r6el" => Some(Self::Mips),
            _ => None,
        }
    }

    /// The registers that inline assembly may clobber.
    fn registers(self) -> Vec<String> {
        let row = |prefix: &'static str, numbers: std::ops::Range<u32>| {
            numbers.map(move |it| format!("{prefix}{it}"))
        };
        match self {
            Self::X86 => {
                let named = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp"].map(String::from);
                named.into_iter().chain(row("r", 8..16)).chain(row("xmm", 0..16)).collect()
            }
            Self::AArch64 => row("x", 0..18)
                .chain(row("x", 19..29))
                .chain(["lr".into()])
                .chain(row("v", 0..32))
                .collect(),
            Self::RiscV => row("x", 1..2).chain(row("x", 5..32)).chain(row("f", 0..32)).collect(),
            Self::Mips => row("$", 1..26)
                .chain(row("$", 28..29))
                .chain(row("$", 30..32))
                .chain(row("$f", 0..32))
                .collect(),
        }
    }
}

pub struct Dialect {
    pub arch: Arch,
    pub attributes: String,
    pub types: Vec<Ty>,
    pub registers: Vec<String>,
    pub has_exceptions: bool,
    pub has_statepoints: bool,
}

impl Dialect {
    pub fn choose(arch: Arch, triple: &str, rng: &mut Rng) -> Self {
        let choices: &[&str] = match arch {
            Arch::X86 => &[
                "+cx16",
                "+cx16,+avx2,+bmi2,+fma",
                "+cx16,+avx512f,+avx512vl,+avx512bw,+avx512dq",
                "+cx16,+avx2,+egpr,+ndd",
            ],
            Arch::AArch64 => &["+neon", "+neon,+lse,+fullfp16", "+neon,+lse,+sve"],
            Arch::RiscV => &["+m,+a,+f,+d,+c", "+m,+a,+f,+d,+zba,+zbb,+zfh", "+m,+a,+f,+d,+v"],
            Arch::Mips => &[""],
        };
        let features = choices[rng.usize(..choices.len())];
        let is_scalable =
            features.ends_with("+sve") && triple.contains("linux") || features.ends_with("+v");
        let has_statepoints =
            arch != Arch::Mips && !is_scalable && triple.contains("linux") && rng.u8(..4) == 0;
        // Microsoft's exceptions need funclets.
        let has_exceptions = !triple.contains("windows");
        let mut types = Vec::from([8, 16, 32, 32, 32, 64, 64, 64, 128].map(Ty::Int));
        types.extend([
            Ty::Float("float"),
            Ty::Float("double"),
            Ty::Pointer,
            Ty::WORDS,
            Ty::FloatVector("<2 x double>"),
        ]);
        match arch {
            Arch::X86 => types.extend([
                Ty::Float("x86_fp80"),
                Ty::Float("half"),
                Ty::FloatVector("<8 x float>"),
                Ty::IntVector("<8 x i64>"),
            ]),
            Arch::AArch64 => {
                types.extend([Ty::WORDS, Ty::WORDS, Ty::Float("half"), Ty::IntVector("<2 x i32>")])
            }
            Arch::RiscV | Arch::Mips => {}
        }
        if is_scalable {
            types.extend(
                [Ty::IntVector("<vscale x 4 x i32>"), Ty::FloatVector("<vscale x 4 x double>")]
                    .repeat(3),
            );
        }
        let mut attributes = format!(
            "{} \"target-features\"=\"{features}\"",
            ["", "", "optsize", "minsize optsize"][rng.usize(..4)]
        );
        if has_statepoints {
            types.extend([Ty::Object; 4]);
            attributes += " gc \"statepoint-example\"";
        }
        if has_exceptions {
            attributes += " personality ptr @__gxx_personality_v0";
        }
        Self {
            arch,
            attributes,
            types,
            registers: arch.registers(),
            has_exceptions,
            has_statepoints,
        }
    }
}
