//! The x86-64 code of a plan.
//!
//! The code starts with `extern "sysv64" fn(state: *mut u8, segment: *const u8)`. That points `rsp`
//! at the state, loads every other register from it, runs the segment, and stores the registers
//! back. Segments reach all their memory through `rsp`, so they need no register for themselves.

use super::layout::Layout;
use super::plan::{Area, CALLERS_MARK, Cell, Move, Op, Plan, Timing};
use super::registers::Span;
use crate::Error;
use crate::x64::{Asm, Place, RegMap, SCRATCH_BYTES, Source, Transfer, X64Reg};
use iced_x86::{Code, Instruction, MemoryOperand, Register::*};
use regproof_lir::Rest;

/// How many bytes after the state the code uses: for the host's `rsp` and the segment's address.
pub const LINK_BYTES: usize = 16;

/// Machine code, and the offset of each segment in it.
pub struct Compiled {
    pub code: Vec<u8>,
    pub entries: Vec<u32>,
}

/// The code of `plan`. The constants in `initial`, the state that it starts in, become immediates.
pub fn emit(
    plan: &Plan,
    layout: &Layout,
    regs: &RegMap,
    initial: &[u8],
) -> Result<Compiled, Error> {
    let (mut asm, link) = (Asm::new(), layout.bytes as i32);
    enter(&mut asm, link);
    let exit = asm.label();
    asm.bind(exit);
    leave(&mut asm, link);
    let mut emitter = Emitter { asm, layout, regs, initial, scratch: layout.scratch as i32 };
    let mut entries = Vec::with_capacity(plan.segments.len());
    for segment in &plan.segments {
        entries.push(emitter.asm.offset() as u32);
        plan.groups(segment).for_each(|group| emitter.group(group));
        if !segment.ops.is_empty() {
            emitter.asm.branch(Code::Jmp_rel32_64, exit);
        }
    }
    Ok(Compiled { code: emitter.asm.finish().map_err(Error::NotNative)?, entries })
}

struct Emitter<'a> {
    asm: Asm,
    layout: &'a Layout,
    regs: &'a RegMap,
    initial: &'a [u8],
    scratch: i32,
}

impl Emitter<'_> {
    fn group(&mut self, group: &[Op]) {
        let buffer = self.layout.start(Area::JumpBuffer) as i32;
        match &group[0] {
            Op::Move(_) => self.moves(group),
            Op::Destroy(bytes) => registers_in(bytes).for_each(|it| self.destroy(it.0, it.1)),
            Op::Mark(bytes) => registers_in(bytes).for_each(|it| self.mark(it.0, it.1)),
            Op::SaveRegisters => self.asm.dump_registers(buffer),
            Op::RestoreRegisters => self.asm.load_registers(buffer),
        }
    }

    fn place(&self, cell: Cell) -> Place {
        match cell {
            Cell::Reg(reg) => Place::Reg(self.regs.get(reg).expect("a move's register has bytes")),
            Cell::Memory(area, offset) => Place::Stack(self.layout.offset(area, offset) as i32),
        }
    }

    fn source(&self, step: &Move) -> Source {
        let Cell::Memory(Area::Constants, offset) = step.from else {
            return self.place(step.from).into();
        };
        let bytes = &self.initial[self.layout.offset(Area::Constants, offset) as usize..];
        let bytes = bytes[..step.size.into()].iter().rev();
        Source::Immediate(bytes.fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
    }

    fn moves(&mut self, group: &[Op]) {
        match group {
            [Op::Move(step)] => return self.write(self.source(step), step),
            [_, Op::Move(step @ Move { timing: Timing::Exchanged, .. })] => {
                if let (Place::Reg(a), Place::Reg(b)) = (self.place(step.from), self.place(step.to))
                {
                    return self.asm.exchange(a, b, self.scratch);
                }
            }
            _ => {}
        }
        let first = self.scratch + SCRATCH_BYTES as i32;
        let staged = group.iter().filter_map(Op::as_move).scan(first, |next, step| {
            *next += i32::from(step.size);
            Some((step, Place::Stack(*next - i32::from(step.size))))
        });
        for (step, stage) in staged.clone() {
            self.asm.transfer(Transfer::new(self.source(step), stage, step.size), self.scratch);
        }
        staged.for_each(|(step, stage)| self.write(stage.into(), step));
    }

    /// Does the write of `step`. Whether it zeroes or keeps its rest is up to the processor.
    fn write(&mut self, from: Source, step: &Move) {
        let transfer = Transfer::new(from, self.place(step.to), step.size);
        match step.rest {
            Rest::Kept => self.asm.merge(transfer, self.scratch),
            _ => self.asm.transfer(transfer, self.scratch),
        }
    }

    /// Fills these bytes of the whole register `reg` with poison.
    fn destroy(&mut self, reg: X64Reg, bytes: Span) {
        let poison = self.layout.start(Area::Poison) as i32;
        if bytes.len() == reg.size().into() {
            self.asm.transfer(Transfer::new(Place::Stack(poison), Place::Reg(reg), reg.size()), 0);
        } else if let X64Reg::Xmm(_) = reg {
            chunks(bytes, 8).for_each(|(at, size)| self.asm.insert_lane(poison, reg, at, size));
        } else {
            let poison = u128::from_le_bytes([self.initial[poison as usize]; 16]);
            self.patch(reg, bytes, |asm, at, size| {
                asm.transfer(Transfer::new(Source::Immediate(poison), Place::Stack(at), size), 0);
            });
        }
    }

    fn mark(&mut self, reg: X64Reg, bytes: Span) {
        self.patch(reg, bytes, |asm, at, size| {
            let mark = u32::from_le_bytes([CALLERS_MARK; 4]) >> (32 - 8 * size);
            let code = match size {
                1 => Code::Or_rm8_imm8,
                2 => Code::Or_rm16_imm16,
                _ => Code::Or_rm32_imm32,
            };
            asm.emit(Instruction::with2(code, Asm::stack(at), mark));
        });
    }

    /// Stores `reg`, has `change` work on each few of these bytes of it there, and loads it again.
    fn patch(&mut self, reg: X64Reg, bytes: Span, change: impl Fn(&mut Asm, i32, u16)) {
        let (register, copy) = (Place::Reg(reg), Place::Stack(self.scratch));
        self.asm.transfer(Transfer::new(register, copy, reg.size()), 0);
        for (at, size) in chunks(bytes, 4) {
            change(&mut self.asm, self.scratch + i32::from(at), size);
        }
        self.asm.transfer(Transfer::new(copy, register, reg.size()), 0);
    }
}

/// The whole registers that have some of these bytes of the file, and which of their own those are.
fn registers_in(bytes: &Span) -> impl Iterator<Item = (X64Reg, Span)> {
    X64Reg::all().filter_map(|reg| {
        let own = reg.bytes();
        let (start, end) = (bytes.start.max(own.start), bytes.end.min(own.end));
        (start < end).then(|| (reg, start - own.start..end - own.start))
    })
}

/// Cuts `bytes` into aligned chunks, of a power of two up to `most`: each one's offset and size.
fn chunks(mut bytes: Span, most: u32) -> impl Iterator<Item = (u16, u16)> {
    std::iter::from_fn(move || {
        let fitting = (bytes.len() as u32).checked_ilog2()?;
        let size = 1 << fitting.min((bytes.start | most).trailing_zeros());
        bytes.start += size;
        Some(((bytes.start - size) as u16, size as u16))
    })
}

fn enter(asm: &mut Asm, link: i32) {
    asm.push_host_saved();
    for (at, reg) in [(link, RSP), (link + 8, RSI)] {
        let word = MemoryOperand::with_base_displ(RDI, at.into());
        asm.emit(Instruction::with2(Code::Mov_rm64_r64, word, reg));
    }
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, RDI));
    asm.load_registers(0);
    asm.emit(Instruction::with1(Code::Jmp_rm64, Asm::stack(link + 8)));
}

fn leave(asm: &mut Asm, link: i32) {
    asm.dump_registers(0);
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, Asm::stack(link)));
    asm.pop_host_saved();
    asm.bare(Code::Retnq);
}
