//! The x86-64 code of a plan.
//!
//! The code starts with `extern "sysv64" fn(state: *mut u8, segment: *const u8)`. That points `rsp`
//! at the state, loads every other register from it, runs the segment, and stores the registers
//! back. Segments reach all their memory through `rsp`, so they need no register for themselves.

use super::layout::Layout;
use super::plan::{Cell, Op, Plan};
use crate::Error;
use crate::x64::{Asm, Place, RegMap, Transfer};
use iced_x86::{Code, Instruction, MemoryOperand, Register::*};

/// How many bytes after the state the code uses: for the host's `rsp` and the segment's address.
pub const LINK_BYTES: usize = 16;

/// Machine code, and the offset of each segment in it.
pub struct Compiled {
    pub code: Vec<u8>,
    pub entries: Vec<u32>,
}

pub fn emit(plan: &Plan, layout: &Layout, regs: &RegMap) -> Result<Compiled, Error> {
    let (scratch, link) = (layout.scratch as i32, layout.bytes as i32);
    let place = |cell| match cell {
        Cell::Reg(reg) => regs.get(reg).map(Place::Reg),
        _ => Some(Place::Stack(layout.offset(cell) as i32)),
    };
    // Only a register of size 0 has no hardware behind it.
    let transfer = |op: &Op| Some(Transfer::new(place(op.from)?, place(op.to)?, op.size));

    let mut asm = Asm::new();
    enter(&mut asm, link);
    let exit = asm.label();
    asm.bind(exit);
    leave(&mut asm, link);
    let mut entries = Vec::with_capacity(plan.segments.len());
    let mut transfers = Vec::new();
    for segment in &plan.segments {
        entries.push(asm.offset() as u32);
        for group in plan.groups(segment) {
            transfers.clear();
            transfers.extend(group.iter().filter_map(transfer));
            asm.transfer_group(&transfers, scratch);
        }
        if !segment.ops.is_empty() {
            asm.branch(Code::Jmp_rel32_64, exit);
        }
    }
    Ok(Compiled { code: asm.finish().map_err(Error::NotNative)?, entries })
}

fn enter(asm: &mut Asm, link: i32) {
    asm.push_host_saved();
    for (at, reg) in [(link, RSP), (link + 8, RSI)] {
        let word = MemoryOperand::with_base_displ(RDI, at.into());
        asm.emit(Instruction::with2(Code::Mov_rm64_r64, word, reg));
    }
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, RDI));
    asm.load_registers();
    asm.emit(Instruction::with1(Code::Jmp_rm64, Asm::stack(link + 8)));
}

fn leave(asm: &mut Asm, link: i32) {
    asm.dump_registers();
    asm.emit(Instruction::with2(Code::Mov_r64_rm64, RSP, Asm::stack(link)));
    asm.pop_host_saved();
    asm.bare(Code::Retnq);
}
