//! Every form of move, and groups of moves that happen at once.
//!
//! The code changes its destination and the scratch bytes it is given, and nothing else: no flag,
//! no other register, not `rsp`. A move narrower than its destination register clears the rest of
//! that register, unless it is a merge. Merges into `xmm` registers need SSE4.1, and so do moves of
//! 1 or 2 bytes between those and memory.

use super::{Asm, X64Reg};
use iced_x86::{Code, Instruction, Register};

/// How many bytes of scratch memory a single move may use.
pub const SCRATCH_BYTES: u32 = 16;

/// Carries moves from memory to memory, and is put back afterwards.
const BORROWED: X64Reg = X64Reg::Gpr { number: 0, size: 8 };

/// What a move can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A register.
    Reg(X64Reg),
    /// The memory at this offset from `rsp`. It need not be aligned.
    Stack(i32),
}

/// What a move can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A register or memory.
    Place(Place),
    /// The low bytes of this number.
    Immediate(u128),
}

impl From<Place> for Source {
    fn from(place: Place) -> Self {
        Self::Place(place)
    }
}

/// One move between hardware locations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    /// What is read.
    pub from: Source,
    /// What is written.
    pub to: Place,
    /// How many bytes move: a power of two that fits each register involved.
    pub size: u16,
}

impl Transfer {
    /// A move of `size` bytes.
    pub fn new(from: impl Into<Source>, to: Place, size: u16) -> Self {
        Self { from: from.into(), to, size }
    }

    /// How many bytes of scratch memory [`Asm::transfer_group`] may use for `group`.
    pub fn scratch_bytes(group: &[Self]) -> u32 {
        let staged = group.iter().map(|step| u32::from(step.size));
        SCRATCH_BYTES + if group.len() > 1 { staged.sum() } else { 0 }
    }
}

impl Asm {
    /// Appends one move. It may use [`SCRATCH_BYTES`] bytes at `[rsp + scratch]`.
    pub fn transfer(&mut self, step: Transfer, scratch: i32) {
        use {Place::*, Source::Immediate, Source::Place as At};
        let size = step.size;
        let fits = |place| !matches!(place, At(Reg(reg)) if reg.size() < size);
        if !size.is_power_of_two() || !fits(step.from) || !fits(At(step.to)) {
            return self.fail(format!("{step:?} has an impossible size"));
        }
        match (step.from, step.to) {
            (At(Reg(from)), Reg(to)) => self.copy(from, to, size, scratch),
            (At(Reg(from)), Stack(to)) => self.store(from, to, size),
            (At(Stack(from)), Reg(to)) => self.load(from, to, size),
            (At(Stack(from)), Stack(to)) => self.copy_memory(from, to, size, scratch),
            (Immediate(bits), Reg(to)) => self.load_immediate(bits, to, size, scratch),
            (Immediate(bits), Stack(to)) => self.store_immediate(bits, to, size),
        }
    }

    /// Appends moves that happen at once: all sources are copied aside before anything is written.
    /// They may use [`Transfer::scratch_bytes`] bytes at `[rsp + scratch]`.
    pub fn transfer_group(&mut self, group: &[Transfer], scratch: i32) {
        if let [step] = group {
            return self.transfer(*step, scratch);
        }
        let staged = group.iter().scan(scratch + SCRATCH_BYTES as i32, |next, &step| {
            let stage = Place::Stack(*next);
            *next += i32::from(step.size);
            Some((step, stage))
        });
        for (step, stage) in staged.clone() {
            self.transfer(Transfer { to: stage, ..step }, scratch);
        }
        for (step, stage) in staged {
            self.transfer(Transfer { from: stage.into(), ..step }, scratch);
        }
    }

    /// Appends a move that keeps the rest of its destination. No instruction does that for 4 bytes
    /// of a general register, so those clear it.
    pub fn merge(&mut self, step: Transfer, scratch: i32) {
        let size = step.size;
        match (step.from, step.to) {
            (_, Place::Reg(X64Reg::Gpr { number, size: whole })) if size < whole.into() => {
                let to = Place::Reg(X64Reg::Gpr { number, size: size as u8 });
                self.transfer(Transfer { to, ..step }, scratch);
            }
            (from, Place::Reg(to @ X64Reg::Xmm(_))) if size < to.size() => match from {
                Source::Place(Place::Reg(from @ X64Reg::Xmm(_))) if size >= 4 => {
                    let code =
                        if size == 4 { Code::Movss_xmm_xmmm32 } else { Code::Movsd_xmm_xmmm64 };
                    self.emit(Instruction::with2(code, to.register(), from.register()));
                }
                Source::Place(Place::Stack(from)) => self.insert_lane(from, to, 0, size),
                _ => {
                    self.transfer(Transfer { to: Place::Stack(scratch), ..step }, scratch);
                    self.insert_lane(scratch, to, 0, size);
                }
            },
            _ => self.transfer(step, scratch),
        }
    }

    /// Appends an exchange of two general registers of one size.
    pub fn exchange(&mut self, a: X64Reg, b: X64Reg, scratch: i32) {
        let code = match (a, b) {
            // No instruction can name both `ah` and `sil`.
            (X64Reg::High(_), X64Reg::Gpr { number: 4.., .. })
            | (X64Reg::Gpr { number: 4.., .. }, X64Reg::High(_)) => {
                self.store(a, scratch, 1);
                self.emit(Instruction::with2(
                    Code::Xchg_rm8_r8,
                    Self::stack(scratch),
                    b.register(),
                ));
                return self.load(scratch, a, 1);
            }
            _ if a.size() == 1 => Code::Xchg_rm8_r8,
            _ if a.size() == 2 => Code::Xchg_rm16_r16,
            _ if a.size() == 4 => Code::Xchg_rm32_r32,
            _ => Code::Xchg_rm64_r64,
        };
        self.emit(Instruction::with2(code, a.register(), b.register()));
    }

    /// Appends a load of up to 8 bytes at `[rsp + from]` into the `xmm` register `to`, from its byte
    /// `offset` on, which is a multiple of `size`.
    pub(crate) fn insert_lane(&mut self, from: i32, to: X64Reg, offset: u16, size: u16) {
        let code = match size {
            1 => Code::Pinsrb_xmm_r32m8_imm8,
            2 => Code::Pinsrw_xmm_r32m16_imm8,
            4 => Code::Pinsrd_xmm_rm32_imm8,
            _ => Code::Pinsrq_xmm_rm64_imm8,
        };
        let lane = u32::from(offset / size);
        self.emit(Instruction::with3(code, to.register(), Self::stack(from), lane));
    }

    fn copy(&mut self, from: X64Reg, to: X64Reg, size: u16, scratch: i32) {
        use X64Reg::{Gpr, High, Xmm};
        match (from, to) {
            (Xmm(_), Xmm(_)) if size >= 8 => {
                let code = if size == 8 { Code::Movq_xmm_xmmm64 } else { Code::Movaps_xmm_xmmm128 };
                self.emit(Instruction::with2(code, to.register(), from.register()));
            }
            (Gpr { .. }, Xmm(_)) if size >= 4 => {
                let code = if size == 4 { Code::Movd_xmm_rm32 } else { Code::Movq_xmm_rm64 };
                self.emit(Instruction::with2(code, to.register(), from.low(size)));
            }
            (Xmm(_), Gpr { .. }) if size >= 4 => {
                let code = if size == 4 { Code::Movd_rm32_xmm } else { Code::Movq_rm64_xmm };
                self.emit(Instruction::with2(code, to.low(size), from.register()));
            }
            (Gpr { .. }, Gpr { .. })
            | (High(_), High(_) | Gpr { number: 0..4, size: 1 })
            | (Gpr { number: 0..4, .. }, High(_)) => {
                let (code, to) = widening_load(to, size);
                self.emit(Instruction::with2(code, to, from.low(size)));
            }
            // The rare forms go through memory. No instruction can name both `ah` and `sil`.
            _ => {
                self.store(from, scratch, size);
                self.load(scratch, to, size);
            }
        }
    }

    fn load(&mut self, from: i32, to: X64Reg, size: u16) {
        let (code, to) = match (to, size) {
            (X64Reg::Xmm(_), 1 | 2) => {
                self.emit(Instruction::with2(Code::Pxor_xmm_xmmm128, to.register(), to.register()));
                return self.insert_lane(from, to, 0, size);
            }
            (X64Reg::Xmm(_), 4) => (Code::Movss_xmm_xmmm32, to.register()),
            (X64Reg::Xmm(_), 8) => (Code::Movsd_xmm_xmmm64, to.register()),
            (X64Reg::Xmm(_), _) => (Code::Movups_xmm_xmmm128, to.register()),
            _ => widening_load(to, size),
        };
        self.emit(Instruction::with2(code, to, Self::stack(from)));
    }

    fn store(&mut self, from: X64Reg, to: i32, size: u16) {
        let (to, source) = (Self::stack(to), from.low(size));
        let extract = |code| Instruction::with3(code, to, source, 0);
        let whole = |code| Instruction::with2(code, to, source);
        self.emit(match (from, size) {
            (X64Reg::Xmm(_), 1) => extract(Code::Pextrb_r32m8_xmm_imm8),
            (X64Reg::Xmm(_), 2) => extract(Code::Pextrw_r32m16_xmm_imm8),
            (X64Reg::Xmm(_), 4) => whole(Code::Movss_xmmm32_xmm),
            (X64Reg::Xmm(_), 8) => whole(Code::Movsd_xmmm64_xmm),
            (X64Reg::Xmm(_), _) => whole(Code::Movups_xmmm128_xmm),
            (_, 1) => whole(Code::Mov_rm8_r8),
            (_, 2) => whole(Code::Mov_rm16_r16),
            (_, 4) => whole(Code::Mov_rm32_r32),
            _ => whole(Code::Mov_rm64_r64),
        });
    }

    fn copy_memory(&mut self, from: i32, to: i32, size: u16, scratch: i32) {
        let piece = size.min(BORROWED.size());
        self.store(BORROWED, scratch, BORROWED.size());
        let pieces = i32::from(size / piece);
        // Slots that are aligned to less than their size may overlap, so the order matters.
        for number in (0..pieces).map(|number| if to > from { pieces - 1 - number } else { number })
        {
            let at = number * i32::from(piece);
            self.load(from + at, BORROWED, piece);
            self.store(BORROWED, to + at, piece);
        }
        self.load(scratch, BORROWED, BORROWED.size());
    }

    fn load_immediate(&mut self, bits: u128, to: X64Reg, size: u16, scratch: i32) {
        if let X64Reg::Xmm(_) = to {
            self.store_immediate(bits, scratch, size);
            return self.load(scratch, to, size);
        }
        let bits = bits as u64 & (u64::MAX >> (64 - 8 * size));
        self.emit(match (to.size(), u32::try_from(bits)) {
            (_, Err(_)) => Instruction::with2(Code::Mov_r64_imm64, to.register(), bits),
            (1, Ok(bits)) => Instruction::with2(Code::Mov_r8_imm8, to.register(), bits),
            (2, Ok(bits)) => Instruction::with2(Code::Mov_r16_imm16, to.register(), bits),
            (_, Ok(bits)) => Instruction::with2(Code::Mov_r32_imm32, to.low(4), bits),
        });
    }

    fn store_immediate(&mut self, mut bits: u128, to: i32, size: u16) {
        let (code, mask) = match size {
            1 => (Code::Mov_rm8_imm8, 0xff),
            2 => (Code::Mov_rm16_imm16, 0xffff),
            _ => (Code::Mov_rm32_imm32, u32::MAX),
        };
        for at in (0..i32::from(size)).step_by(4) {
            self.emit(Instruction::with2(code, Self::stack(to + at), bits as u32 & mask));
            bits >>= 32;
        }
    }
}

/// The instruction and destination that put `size` bytes in a general register and clear its rest.
fn widening_load(to: X64Reg, size: u16) -> (Code, Register) {
    match (to.size(), size) {
        (1, _) => (Code::Mov_r8_rm8, to.register()),
        (2, 1) => (Code::Movzx_r16_rm8, to.register()),
        (2, _) => (Code::Mov_r16_rm16, to.register()),
        (_, 1) => (Code::Movzx_r32_rm8, to.low(4)),
        (_, 2) => (Code::Movzx_r32_rm16, to.low(4)),
        (_, 4) => (Code::Mov_r32_rm32, to.low(4)),
        _ => (Code::Mov_r64_rm64, to.register()),
    }
}
