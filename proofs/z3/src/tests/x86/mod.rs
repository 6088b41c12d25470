//! A symbolic x86-64 processor, for the instructions that the emitter uses. Any other is an error.
//!
//! The stack, the runtime's cells and all other memory are taken to be disjoint.

mod integer;
mod vector;

use crate::bits::{Bits, both, join, load, number, store};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use regproof_exec::x64::{Place, X64Reg};
use std::{collections::BTreeMap, ops::Range};
use z3::Sort;
use z3::ast::{Array, BV, Bool};

/// No path through the code of one instruction or one call comes near this.
const MOST_STEPS: usize = 1000;
const STACK_POINTER: usize = 4;
/// Marks a place that code may jump to, to say how it has ended.
pub const EXIT: iced_x86::Code = iced_x86::Code::Int3;

pub type Modelled<T = ()> = Result<T, String>;

/// The flags that conditions read. `None` is undefined or not modelled, and an error to read.
#[derive(Clone, Default, PartialEq)]
pub struct Flags {
    pub carry: Option<Bool>,
    pub parity: Option<Bool>,
    pub zero: Option<Bool>,
    pub sign: Option<Bool>,
    pub overflow: Option<Bool>,
}

/// How a path ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// At an [`EXIT`], or outside the code, at this offset.
    At(usize),
    Call,
    /// In a division that faults, or whose dividend is not just its low half, extended.
    Fault,
}

/// The state on one path, which is taken when `when` holds.
#[derive(Clone)]
pub struct Cpu {
    pub when: Bool,
    /// The general registers by number, and then the vector ones. That of `rsp` is not used.
    pub regs: Vec<BV>,
    /// Counted from an address that is aligned to 16, as the keys of `stack` are.
    pub rsp: i64,
    pub flags: Flags,
    /// The bytes that have been written.
    pub stack: BTreeMap<i64, BV>,
    /// The words that have been written, by their distance from the code.
    pub cells: BTreeMap<i64, BV>,
    pub memory: Array,
}

enum Address {
    Stack(i64),
    Cell(i64),
    Other(BV),
}

/// The position in [`Cpu::regs`] of the register that `reg` is part of.
pub fn whole(reg: X64Reg) -> usize {
    match reg {
        X64Reg::Gpr { number, .. } | X64Reg::High(number) => number.into(),
        X64Reg::Xmm(number) => 16 + usize::from(number),
    }
}

/// That position, and the first byte and the size of `register` there.
pub fn locate(register: Register) -> Modelled<(usize, u32, u32)> {
    use Register::*;
    let rows = [
        (AL..=BL, 0, 0, 1),
        (AH..=BH, 0, 1, 1),
        (SPL..=R15L, 4, 0, 1),
        (AX..=R15W, 0, 0, 2),
        (EAX..=R15D, 0, 0, 4),
        (RAX..=R15, 0, 0, 8),
        (XMM0..=XMM15, 16, 0, 16),
    ];
    let row = rows.into_iter().find(|(names, ..)| names.contains(&register));
    row.map(|(names, first, start, size)| {
        (first + register as usize - *names.start() as usize, start, size)
    })
    .filter(|&(at, ..)| at != STACK_POINTER)
    .ok_or_else(|| format!("the model has no register {register:?}"))
}

pub fn is_xmm(register: Register) -> bool {
    (Register::XMM0..=Register::XMM15).contains(&register)
}

impl Cpu {
    /// Any state. Its unknowns are the same ones each time.
    pub fn arbitrary() -> Self {
        let flag = |name| Some(Bool::new_const(name));
        let [carry, parity, zero, sign, overflow] = ["cf", "pf", "zf", "sf", "of"].map(flag);
        let reg = |at: u32| BV::new_const(format!("reg{at}"), if at < 16 { 64 } else { 128 });
        Self {
            when: Bool::from_bool(true),
            regs: (0..32).map(reg).collect(),
            rsp: 0,
            flags: Flags { carry, parity, zero, sign, overflow },
            stack: BTreeMap::new(),
            cells: BTreeMap::new(),
            memory: Array::new_const("memory", &Sort::bitvector(64), &Sort::bitvector(8)),
        }
    }

    /// Gives the register of `place` an unknown of this name. Code that differs only in its choice
    /// of registers then gives the very same goals, and those are proved once.
    pub fn rename(&mut self, place: Place, name: u32) {
        if let Place::Reg(reg) = place {
            self.regs[whole(reg)] = BV::new_const(name, self.regs[whole(reg)].get_size());
        }
    }

    pub fn stack_byte(&self, at: i64) -> BV {
        self.stack.get(&at).cloned().unwrap_or_else(|| BV::new_const(format!("stack{at}"), 8))
    }

    pub fn cell(&self, at: i64) -> BV {
        self.cells.get(&at).cloned().unwrap_or_else(|| BV::new_const(format!("cell{at}"), 64))
    }

    /// The first `size` bytes at `place`.
    pub fn get(&self, place: Place, size: u32) -> BV {
        match place {
            Place::Reg(reg) => {
                self.regs[whole(reg)].part(matches!(reg, X64Reg::High(_)).into(), size)
            }
            Place::Stack(offset) => self.load_stack(self.rsp + i64::from(offset), size),
        }
    }

    fn load_stack(&self, start: i64, size: u32) -> BV {
        join((start..start + i64::from(size)).map(|at| self.stack_byte(at)))
    }

    pub fn store_stack(&mut self, start: i64, bits: &BV) {
        self.stack.extend((0..bits.size()).map(|at| (start + i64::from(at), bits.part(at, 1))));
    }

    /// Writes `bits` from byte `start` of a register on. Four bytes clear the rest of a general one.
    pub fn store_register(&mut self, at: usize, start: u32, bits: &BV) {
        let (old, end) = (&self.regs[at], start + bits.size());
        self.regs[at] = if at < 16 && bits.size() == 4 {
            bits.unsigned(8)
        } else {
            let below = (start > 0).then(|| old.part(0, start));
            let above = (end < old.size()).then(|| old.part(end, old.size() - end));
            join(below.into_iter().chain([bits.clone()]).chain(above))
        };
    }

    fn address(&self, it: &Instruction) -> Modelled<Address> {
        let offset = it.memory_displacement64();
        let register = |register| match locate(register)? {
            (at, _, 8) => Ok(&self.regs[at]),
            _ => Err(format!("the model has no address in {register:?}")),
        };
        Ok(match (it.memory_base(), it.memory_index()) {
            (Register::RSP, Register::None) => Address::Stack(self.rsp + offset as i64),
            (Register::RIP, _) if it.memory_size().size() == 8 && offset.is_multiple_of(8) => {
                Address::Cell(offset as i64)
            }
            (base, Register::None) => Address::Other(register(base)? + offset),
            (base, index) => Address::Other(
                register(base)? + register(index)? * it.memory_index_scale() + offset,
            ),
        })
    }

    fn operand_size(it: &Instruction, operand: u32) -> u32 {
        match it.op_kind(operand) {
            OpKind::Register => locate(it.op_register(operand)).map_or(8, |(.., size)| size),
            _ => it.memory_size().size() as u32,
        }
    }

    /// An immediate has the size of operand 0.
    fn read(&self, it: &Instruction, operand: u32) -> Modelled<BV> {
        let size = Self::operand_size(it, operand);
        match it.op_kind(operand) {
            OpKind::Register => locate(it.op_register(operand))
                .map(|(at, start, _)| self.regs[at].part(start, size)),
            OpKind::Memory => Ok(match self.address(it)? {
                Address::Stack(start) => self.load_stack(start, size),
                Address::Cell(at) => self.cell(at),
                Address::Other(address) => load(&self.memory, &address, size),
            }),
            _ => {
                let bits =
                    it.try_immediate(operand).map_err(|_| "the model has no such operand")?;
                Ok(number(bits.into(), Self::operand_size(it, 0)))
            }
        }
    }

    /// Writes `bits` to the start of operand 0.
    fn write(&mut self, it: &Instruction, bits: &BV) -> Modelled {
        match it.op0_kind() {
            OpKind::Register => {
                let (at, start, _) = locate(it.op0_register())?;
                self.store_register(at, start, bits);
            }
            OpKind::Memory => match self.address(it)? {
                Address::Stack(start) => self.store_stack(start, bits),
                Address::Cell(at) => _ = self.cells.insert(at, bits.clone()),
                Address::Other(address) => self.memory = store(&self.memory, &address, bits),
            },
            _ => return Err("the model has no such operand".into()),
        }
        Ok(())
    }

    /// Splits off the paths on which `condition` holds.
    fn fork(&mut self, condition: &Bool) -> Self {
        let taken = Self { when: both(&self.when, condition), ..self.clone() };
        self.when = both(&self.when, &!condition);
        taken
    }

    /// Runs the bytes of `code` in `range` along every path. They must not loop.
    pub fn run(self, code: &[u8], range: Range<usize>) -> Modelled<Vec<(Exit, Self)>> {
        let (mut open, mut ended) = (vec![(range.start, self)], Vec::new());
        for _ in 0..MOST_STEPS {
            let Some((at, mut cpu)) = open.pop() else { return Ok(ended) };
            let it = range.contains(&at).then(|| decode(code, at)).filter(|it| it.code() != EXIT);
            let Some(it) = it else {
                ended.push((Exit::At(at), cpu));
                continue;
            };
            let (next, target) = (it.next_ip() as usize, it.near_branch_target() as usize);
            let blame = |why| format!("{why}: `{it}`");
            match (it.mnemonic(), it.op0_kind()) {
                (Mnemonic::Call, _) => ended.push((Exit::Call, cpu)),
                (Mnemonic::Jmp, OpKind::NearBranch64) => open.push((target, cpu)),
                (_, OpKind::NearBranch64) => {
                    let taken = cpu.fork(&cpu.condition(&it).map_err(blame)?);
                    open.extend([(target, taken), (next, cpu)]);
                }
                _ => {
                    ended.extend(cpu.step(&it).map_err(blame)?.map(|cpu| (Exit::Fault, cpu)));
                    open.push((next, cpu));
                }
            }
        }
        Err("the code runs for too long".into())
    }

    /// Gives the paths on which the instruction faults.
    fn step(&mut self, it: &Instruction) -> Modelled<Option<Self>> {
        let repeats = it.has_rep_prefix() || it.has_repne_prefix();
        if repeats || it.has_lock_prefix() || it.segment_prefix() != Register::None {
            return Err("the model has no such prefix".into());
        }
        match it.mnemonic() {
            Mnemonic::Div | Mnemonic::Idiv => self.divide(it).map(Some),
            _ if (0..it.op_count()).any(|at| is_xmm(it.op_register(at))) => {
                self.vector(it).map(|()| None)
            }
            _ if matches!(it.mnemonic(), Mnemonic::Cvttss2si | Mnemonic::Cvttsd2si) => {
                self.vector(it).map(|()| None)
            }
            _ => self.integer(it).map(|()| None),
        }
    }
}

fn decode(code: &[u8], at: usize) -> Instruction {
    Decoder::with_ip(64, &code[at..], at as u64, DecoderOptions::NONE).decode()
}

/// The instructions of `code`, up to its first [`EXIT`].
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Instruction> {
    Decoder::new(64, code, DecoderOptions::NONE).into_iter().take_while(|it| it.code() != EXIT)
}

pub fn listing(code: &[u8]) -> String {
    instructions(code).map(|it| format!("  {it}\n")).collect()
}
