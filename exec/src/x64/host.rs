//! Passing between the host's code and generated code.

use super::{Asm, Place, Transfer, X64Reg};
use iced_x86::{Code, Instruction, Register, Register::*};

/// What the host's calling convention has a function keep.
const HOST_SAVED: [Register; 6] = [RBX, RBP, R12, R13, R14, R15];

fn home(reg: X64Reg, dump: i32) -> Place {
    Place::Stack(dump + reg.bytes().start as i32)
}

impl Asm {
    pub(crate) fn push_host_saved(&mut self) {
        HOST_SAVED.iter().for_each(|&reg| self.emit(Instruction::with1(Code::Push_r64, reg)));
    }

    pub(crate) fn pop_host_saved(&mut self) {
        HOST_SAVED.iter().rev().for_each(|&reg| self.emit(Instruction::with1(Code::Pop_r64, reg)));
    }

    /// Stores every register but `rsp` in the [`X64Reg::FILE_BYTES`] bytes at `[rsp + dump]`. A
    /// move of a whole register uses no scratch memory.
    pub(crate) fn dump_registers(&mut self, dump: i32) {
        for reg in X64Reg::all() {
            self.transfer(Transfer::new(Place::Reg(reg), home(reg, dump), reg.size()), 0);
        }
    }

    /// Undoes [`dump_registers`](Self::dump_registers).
    pub(crate) fn load_registers(&mut self, dump: i32) {
        for reg in X64Reg::all() {
            self.transfer(Transfer::new(home(reg, dump), Place::Reg(reg), reg.size()), 0);
        }
    }
}
