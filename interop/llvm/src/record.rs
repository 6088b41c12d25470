//! What the plugin records. `plugin/record.h` writes the same fields in the same order.
//!
//! Opcodes, physical registers, sub-register indices and register classes are LLVM's own numbers.

use serde::Deserialize;

/// A file of records is a row of these.
#[derive(Deserialize)]
pub enum Message<'a> {
    /// A code generator was set up.
    Pipeline,
    /// It was given a function.
    Function { address: u64, module: &'a str, name: &'a str, arch: &'a str },
    /// The target of the rounds that follow.
    Target(Tables),
    /// An allocator ran. `body` is a [`Round`]. Unless `is_last`, it left some virtual registers to another.
    Round { address: u64, module: &'a str, name: &'a str, is_last: bool, body: &'a [u8] },
    /// More about the latest round of the function at this address.
    Outcome { address: u64, outcome: Outcome },
}

/// Who allocated a function's registers, and how long that took.
#[derive(Clone, Default, Deserialize)]
pub struct Outcome {
    /// How many instructions it had before allocation.
    pub instructions: u64,
    /// The CPU time of all the passes from the one record to the other, without the recording.
    pub nanoseconds: u64,
    /// Whether regproof's allocator did.
    pub is_ours: bool,
    /// Why that left the function to LLVM, if it was asked.
    pub refusal: String,
    /// Whether the checker accepted the round in the compiler's process.
    pub is_accepted: bool,
}

#[derive(Deserialize)]
pub struct Tables {
    pub arch: String,
    pub is_big_endian: bool,
    pub opcodes: Vec<String>,
    pub registers: Vec<Physical>,
    pub indices: Vec<SubRegisterIndex>,
    pub classes: Vec<Class>,
}

#[derive(Deserialize)]
pub struct Physical {
    pub name: String,
    /// Each sub-register, after its index.
    pub parts: Vec<(usize, usize)>,
}

#[derive(Deserialize)]
pub struct SubRegisterIndex {
    pub name: String,
    pub offset_bits: u32,
    pub bits: u32,
}

#[derive(Deserialize)]
pub struct Class {
    pub name: String,
    pub bits: u32,
    pub members: Vec<usize>,
}

/// One function, before and after one run of an allocator.
#[derive(Clone, Deserialize)]
pub struct Round {
    pub before: Code,
    pub after: Code,
    /// Whether each physical register is reserved.
    reserved: Vec<bool>,
    /// Register masks: a bit for each physical register that is preserved.
    pub masks: Vec<Vec<u32>>,
    pub symbols: Vec<Symbol>,
    pub files: Vec<String>,
}

impl Round {
    pub fn is_reserved(&self, register: usize) -> bool {
        self.reserved[register]
    }

    /// The register of `operand`, unless that is none or reserved, and so holds no value.
    pub fn allocatable(&self, operand: &Reg) -> Option<Register> {
        let is_literal = operand.physical().is_some_and(|it| it == 0 || self.is_reserved(it));
        (!is_literal).then_some(operand.register)
    }
}

#[derive(Clone, Deserialize)]
pub struct Code {
    /// The class of each virtual register.
    pub classes: Vec<Option<usize>>,
    /// By frame index.
    pub objects: Vec<StackObject>,
    pub blocks: Vec<Block>,
    /// The blocks that each jump table lists.
    pub jump_tables: Vec<Vec<usize>>,
}

impl Code {
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The frame index that `operand` is, if it is that of a spill slot.
    pub fn spill_slot(&self, operand: &Operand) -> Option<usize> {
        let &Operand::Frame(index) = operand else { return None };
        let index = usize::try_from(index).ok()?;
        (self.objects.get(index)?.spill_size != 0).then_some(index)
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct StackObject {
    /// Zero unless it is a spill slot.
    pub spill_size: u32,
    pub is_scalable: bool,
}

#[derive(Clone, Deserialize)]
pub struct Block {
    pub number: usize,
    pub is_landing_pad: bool,
    pub is_address_taken: bool,
    pub successors: Vec<usize>,
    pub live_ins: Vec<usize>,
    /// The masks of what an unwinder preserves on the way in, and a funclet's return on the way out.
    pub entry_mask: Option<usize>,
    pub exit_mask: Option<usize>,
    pub insts: Vec<Inst>,
}

#[derive(Clone, Deserialize)]
pub struct Inst {
    pub opcode: usize,
    pub flags: u32,
    /// After allocation: the position among all the instructions before of the one that this is, or replaces.
    pub original: Option<usize>,
    /// Zero without debug information.
    pub line: u32,
    pub file: usize,
    pub operands: Vec<Operand>,
}

impl Inst {
    pub const CALL: u32 = 1;
    pub const TERMINATOR: u32 = 1 << 1;
    pub const BUNDLED: u32 = 1 << 2;
    pub const COMMUTABLE: u32 = 1 << 3;
    /// It does nothing but define registers.
    pub const REMOVABLE: u32 = 1 << 4;
    /// It is removable, and reads no memory that may change.
    pub const REPEATABLE: u32 = 1 << 5;
    pub const REMATERIALIZABLE: u32 = 1 << 6;
    /// It is new, and took the place of its `original`.
    pub const REPLACEMENT: u32 = 1 << 7;
    pub const BRANCH: u32 = 1 << 8;
    /// It is a branch to an address that it reads.
    pub const INDIRECT: u32 = 1 << 9;

    /// Whether it has any of `flags`.
    pub fn is(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// The register operands, each after its position.
    pub fn regs(&self) -> impl Iterator<Item = (usize, &Reg)> + Clone {
        self.operands.iter().enumerate().filter_map(|(at, operand)| Some((at, operand.reg()?)))
    }

    pub fn defs(&self) -> impl Iterator<Item = &Reg> + Clone {
        self.regs().map(|(_, reg)| reg).filter(|reg| reg.is(Reg::DEF))
    }

    /// The operands that are neither definitions nor implicit.
    pub fn explicit_inputs(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.operands
            .iter()
            .filter(|it| !it.reg().is_some_and(|reg| reg.is(Reg::DEF | Reg::IMPLICIT)))
    }

    /// The first operand, if it is a definition.
    pub fn result(&self) -> Option<&Reg> {
        self.operands.first()?.reg().filter(|reg| reg.is(Reg::DEF))
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Operand {
    Reg(Reg),
    Imm(i64),
    Frame(i32),
    Mask(usize),
    Block(usize),
    Symbol(usize),
}

impl Operand {
    pub fn reg(&self) -> Option<&Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize)]
pub enum Register {
    /// Number 0 is no register.
    Physical(usize),
    Virtual(usize),
}

/// A register operand.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct Reg {
    pub register: Register,
    /// A sub-register index, or 0 for the whole.
    pub sub: usize,
    pub flags: u8,
    /// The position of the operand that it is tied to.
    pub tied: Option<u32>,
    /// The register class that the opcode requires here.
    pub class: Option<u32>,
    /// In a new instruction: the virtual register that this was given to. It is a hint, and is not trusted.
    pub origin: Option<u32>,
}

impl Reg {
    pub const DEF: u8 = 1;
    pub const IMPLICIT: u8 = 1 << 1;
    /// A use reads nothing. A definition of a sub-register leaves the rest undefined.
    pub const UNDEF: u8 = 1 << 2;
    pub const EARLY_CLOBBER: u8 = 1 << 3;
    pub const DEAD: u8 = 1 << 4;

    /// Whether it has any of `flags`.
    pub fn is(&self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    pub fn physical(&self) -> Option<usize> {
        match self.register {
            Register::Physical(number) => Some(number),
            Register::Virtual(_) => None,
        }
    }

    pub fn virtual_number(&self) -> Option<usize> {
        match self.register {
            Register::Physical(_) => None,
            Register::Virtual(number) => Some(number),
        }
    }

    /// The virtual register of the allocator's input that the operand stands for, if that is known.
    pub fn stands_for(&self) -> Option<usize> {
        self.origin.map(|origin| origin as usize).or(self.virtual_number())
    }
}

/// Any other operand, such as a global or an entry of the constant pool. Equal ones have one number.
#[derive(Clone, Deserialize)]
pub struct Symbol {
    pub text: String,
    /// Of an entry of the constant pool.
    pub is_all_zeros: bool,
    pub is_all_ones: bool,
}
