//! Recognizing an x86-64 machine by the names of its registers.

use iced_x86::Register;
use regproof_lir::{Machine, Reg, RegKind};
use std::{fmt, ops::Range};

/// The names of the first eight general registers at 8, 4, 2 and 1 bytes, in encoding order.
const LEGACY_NAMES: [[&str; 4]; 8] = [
    ["rax", "eax", "ax", "al"],
    ["rcx", "ecx", "cx", "cl"],
    ["rdx", "edx", "dx", "dl"],
    ["rbx", "ebx", "bx", "bl"],
    ["rsp", "esp", "sp", "spl"],
    ["rbp", "ebp", "bp", "bpl"],
    ["rsi", "esi", "si", "sil"],
    ["rdi", "edi", "di", "dil"],
];
const HIGH_NAMES: [&str; 4] = ["ah", "ch", "dh", "bh"];
const STACK_POINTER: u8 = 4;

/// A hardware register, or the part of one that has a name of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum X64Reg {
    /// The low bytes of a general register.
    Gpr {
        /// The register's number in the encoding: 0 for `rax`, up to 15.
        number: u8,
        /// How many bytes: 1, 2, 4 or 8.
        size: u8,
    },
    /// The second byte of the general register of this number: `ah`, `ch`, `dh` or `bh`.
    High(u8),
    /// The vector register of this number.
    Xmm(u8),
}

impl X64Reg {
    /// How many bytes a dump of all registers takes.
    pub const FILE_BYTES: u32 = 16 * 8 + 16 * 16;

    /// The register that assemblers call `name`, in either case.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let below_16 = |digits: &str| {
            let plain = digits == "0" || digits.starts_with(|c| matches!(c, '1'..='9'));
            digits.parse::<u8>().ok().filter(|&number| plain && number < 16)
        };
        if let Some(digits) = name.strip_prefix("xmm") {
            return below_16(digits).map(Self::Xmm);
        }
        if let Some(number) = HIGH_NAMES.iter().position(|&high| high == name) {
            return Some(Self::High(number as u8));
        }
        for (number, names) in (0..).zip(LEGACY_NAMES) {
            if let Some(halvings) = names.iter().position(|&legacy| legacy == name) {
                return Some(Self::Gpr { number, size: 8 >> halvings });
            }
        }
        let rest = name.strip_prefix('r')?;
        [("", 8), ("d", 4), ("w", 2), ("b", 1), ("l", 1)].into_iter().find_map(|(suffix, size)| {
            let number = below_16(rest.strip_suffix(suffix)?).filter(|&number| number >= 8)?;
            Some(Self::Gpr { number, size })
        })
    }

    /// Every whole register but `rsp`.
    pub fn all() -> impl Iterator<Item = Self> {
        let general = (0..16).filter(|&number| number != STACK_POINTER);
        general.map(|number| Self::Gpr { number, size: 8 }).chain((0..16).map(Self::Xmm))
    }

    /// How many bytes it holds.
    pub fn size(self) -> u16 {
        self.bytes().len() as u16
    }

    /// The encoder's name for it.
    pub fn register(self) -> Register {
        self.low(self.size())
    }

    /// The encoder's name for a general register at `size` bytes. Other registers have one name.
    pub fn low(self, size: u16) -> Register {
        let (first, number) = match (self, size) {
            // The encoder lists the four high bytes between `bl` and `spl`.
            (Self::Gpr { number: number @ 4.., .. }, 1) => (Register::SPL, number - 4),
            (Self::Gpr { number, .. }, 1) => (Register::AL, number),
            (Self::Gpr { number, .. }, 2) => (Register::AX, number),
            (Self::Gpr { number, .. }, 4) => (Register::EAX, number),
            (Self::Gpr { number, .. }, _) => (Register::RAX, number),
            (Self::High(number), _) => (Register::AH, number),
            (Self::Xmm(number), _) => (Register::XMM0, number),
        };
        first + u32::from(number)
    }

    /// Where it lies in a dump of all registers.
    pub fn bytes(self) -> Range<u32> {
        let (start, size) = match self {
            Self::Gpr { number, size } => (8 * u32::from(number), size.into()),
            Self::High(number) => (8 * u32::from(number) + 1, 1),
            Self::Xmm(number) => (16 * 8 + 16 * u32::from(number), 16),
        };
        start..start + size
    }

    fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.bytes(), other.bytes());
        a.start < b.end && b.start < a.end
    }
}

/// Why a machine is not x86-64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotX64(String);

impl fmt::Display for NotX64 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotX64 {}

/// The hardware register behind each register of an x86-64 machine.
#[derive(Clone, Debug)]
pub struct RegMap(Vec<Option<X64Reg>>);

impl RegMap {
    /// Maps the registers that can hold a value: all but reserved ones and classes of size 0.
    ///
    /// Their names, sizes and overlaps must be the hardware's, except that a class may use only
    /// the low 4 or 8 bytes of the `xmm` registers.
    pub fn new(machine: &Machine) -> Result<Self, NotX64> {
        let mut map = Self(Vec::with_capacity(machine.regs().len()));
        for reg in machine.regs() {
            let size = machine.class_size(machine.reg_class(reg));
            let unused = size == 0 || machine.reg_kind(reg) == RegKind::Reserved;
            let hardware = if unused { None } else { Some(recognize(machine, reg, size)?) };
            if let Some(hardware) = hardware {
                map.iter().try_for_each(|earlier| agree(machine, earlier, (reg, hardware)))?;
            }
            map.0.push(hardware);
        }
        if map.iter().next().is_none() {
            return Err(NotX64("the machine has no register that can hold a value".into()));
        }
        Ok(map)
    }

    /// The hardware register, if `reg` can hold a value.
    pub fn get(&self, reg: Reg) -> Option<X64Reg> {
        *self.0.get(reg.index())?
    }

    /// The registers that can hold a value.
    pub fn iter(&self) -> impl Iterator<Item = (Reg, X64Reg)> {
        let numbered = self.0.iter().enumerate();
        numbered.filter_map(|(i, &hardware)| Some((Reg::new(i as u8), hardware?)))
    }
}

fn recognize(machine: &Machine, reg: Reg, size: u16) -> Result<X64Reg, NotX64> {
    let name = machine.reg_name(reg);
    let why = match X64Reg::named(name) {
        None => "is not a general or `xmm` register of x86-64".into(),
        Some(X64Reg::Gpr { number: STACK_POINTER, .. }) => "is not reserved".into(),
        Some(xmm @ X64Reg::Xmm(_)) if matches!(size, 4 | 8) => return Ok(xmm),
        Some(hardware) if hardware.size() == size => return Ok(hardware),
        Some(hardware) => format!("has {} bytes on x86-64, not {size}", hardware.size()),
    };
    Err(NotX64(format!("`{name}` {why}")))
}

fn agree(machine: &Machine, a: (Reg, X64Reg), b: (Reg, X64Reg)) -> Result<(), NotX64> {
    let is_xmm = |hardware| matches!(hardware, X64Reg::Xmm(_));
    let why = match (a.1.overlaps(b.1), machine.overlaps(a.0).contains(b.0)) {
        (true, false) => "overlap on x86-64, but not in the machine",
        (false, true) => "overlap in the machine, but not on x86-64",
        _ if machine.reg_class(a.0) == machine.reg_class(b.0) && is_xmm(a.1) != is_xmm(b.1) => {
            "are in one class, but of different kinds on x86-64"
        }
        _ => return Ok(()),
    };
    Err(NotX64(format!("`{}` and `{}` {why}", machine.reg_name(a.0), machine.reg_name(b.0))))
}
