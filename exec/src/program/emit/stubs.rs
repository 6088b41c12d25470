//! The code that all functions share: the way in from the host, the way out to the runtime, and
//! the way back to the host after a trap.

use super::operand::Arg;
use crate::program::{Stop, Trap};
use crate::x64::{Asm, Label, X64Reg};
use iced_x86::{Code::*, Instruction, MemoryOperand, Register};
use std::convert;

/// How many bytes of writable memory lie just before the code.
pub const CELLS_BYTES: usize = 4096;
/// The bytes of a dump of all registers.
pub(in crate::program) const FILE: i32 = X64Reg::FILE_BYTES as i32;
/// From the dump that the runtime is given to `rsp` at the call: padding and a return address.
pub(in crate::program) const TO_CALLER: i32 = FILE + 16;

/// What code can stop with by itself. Its status is the position here, counted from 1.
pub(in crate::program) const STOPS: [Stop; 8] = [
    Stop::Trap(Trap::Explicit),
    Stop::Trap(Trap::DivideByZero),
    Stop::Trap(Trap::Overflow),
    Stop::Trap(Trap::OutOfBounds),
    Stop::Trap(Trap::Null),
    Stop::Trap(Trap::Guard),
    Stop::Trap(Trap::StackOverflow),
    Stop::OutOfFuel,
];

/// A word at a fixed distance before the code. Reaching the runtime this way takes no register
/// from the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cell {
    /// The fuel that is left.
    Fuel,
    /// How many more activations there may be.
    Depth,
    /// The address of the memory.
    Memory,
    /// The runtime's function, which takes the context and a dump of the registers.
    Handler,
    /// Its first argument.
    Context,
    /// `rsp` in the innermost call from the host.
    Unwind,
    /// The entry that the host is calling.
    Target,
}

impl Cell {
    pub(super) const ALL: [Self; 7] = [
        Self::Fuel,
        Self::Depth,
        Self::Memory,
        Self::Handler,
        Self::Context,
        Self::Unwind,
        Self::Target,
    ];

    /// Its address, less that of the code's first byte.
    pub fn offset(self) -> i64 {
        8 * self as i64 - CELLS_BYTES as i64
    }

    pub(super) fn arg(self) -> Arg {
        Arg::Mem(MemoryOperand::with_base_displ(Register::RIP, self.offset()))
    }
}

impl Asm {
    /// Lowers `rsp` by `bytes`, and keeps the flags.
    pub(super) fn reserve(&mut self, bytes: i32) {
        if bytes != 0 {
            self.op2(Lea_r64_m, Arg::Reg(Register::RSP), Arg::Mem(Self::stack(-bytes)));
        }
    }
}

pub(super) struct Stubs {
    pub runtime: Label,
    stops: [Label; STOPS.len()],
    /// Where calls from the host return to.
    pub host_return: usize,
    pub symbols: Vec<(usize, String)>,
}

impl Stubs {
    /// Emits them at the start of the code.
    pub fn emit(asm: &mut Asm) -> Self {
        let (runtime, stops, unwind) = (asm.label(), STOPS.map(|_| asm.label()), asm.label());
        let host_return = enter(asm, unwind);
        let mut symbols = vec![(asm.offset(), "runtime".into())];
        asm.bind(runtime);
        call_handler(asm, unwind);
        for ((status, stop), label) in (1..).zip(STOPS).zip(stops) {
            symbols.push((asm.offset(), stop.to_string().replace(": ", ".").replace(' ', "_")));
            asm.bind(label);
            asm.op2(Mov_r32_imm32, Arg::Reg(Register::EAX), Arg::Imm(status));
            asm.branch(Jmp_rel32_64, unwind);
        }
        Self { runtime, stops, host_return, symbols }
    }

    pub fn stop(&self, stop: impl convert::Into<Stop>) -> Label {
        let stop = stop.into();
        self.stops[STOPS.iter().position(|&known| known == stop).expect("code has a stub for it")]
    }
}

/// `fn(buffer, bytes) -> status`. The buffer has every register and then the stack arguments, in
/// a multiple of 16 bytes. It calls [`Cell::Target`], and puts the registers back in the buffer.
fn enter(asm: &mut Asm, unwind: Label) -> usize {
    let [rax, rcx, rsi, rdi, rsp] =
        [Register::RAX, Register::RCX, Register::RSI, Register::RDI, Register::RSP].map(Arg::Reg);
    let copy = || Instruction::with_rep_movsb(64);
    asm.push_host_saved();
    asm.op1(Push_rm64, Cell::Unwind.arg());
    // Twice, to align the stack.
    asm.op1(Push_r64, rdi);
    asm.op1(Push_r64, rdi);
    asm.op2(Mov_rm64_r64, Cell::Unwind.arg(), rsp);
    asm.op2(Sub_r64_rm64, rsp, rsi);
    for (to, from) in [(rcx, rsi), (rsi, rdi), (rdi, rsp)] {
        asm.op2(Mov_r64_rm64, to, from);
    }
    asm.emit(copy());
    asm.load_registers(0);
    asm.reserve(-FILE);
    asm.op1(Call_rm64, Cell::Target.arg());
    let host_return = asm.offset();

    asm.reserve(FILE);
    asm.dump_registers(0);
    asm.op2(Mov_r64_rm64, rsi, rsp);
    asm.op2(Mov_r64_rm64, rdi, Cell::Unwind.arg());
    asm.op2(Mov_r64_rm64, rdi, Arg::Mem(MemoryOperand::with_base(Register::RDI)));
    asm.op2(Mov_rm64_imm32, rcx, Arg::Imm(FILE));
    asm.emit(copy());
    asm.op2(Xor_r64_rm64, rax, rax);

    asm.bind(unwind);
    asm.op2(Mov_r64_rm64, rsp, Cell::Unwind.arg());
    asm.reserve(-16);
    asm.op1(Pop_rm64, Cell::Unwind.arg());
    asm.pop_host_saved();
    asm.bare(Retnq);
    host_return
}

/// Hands every register to the runtime, which knows from the return address what is wanted. It
/// writes results, moved pointers and poison into the dump. A status other than 0 ends the run.
fn call_handler(asm: &mut Asm, unwind: Label) {
    let (status, frame) = (Arg::Reg(Register::EAX), TO_CALLER - 8);
    asm.reserve(frame);
    asm.dump_registers(0);
    asm.op2(Mov_r64_rm64, Arg::Reg(Register::RDI), Cell::Context.arg());
    asm.op2(Mov_r64_rm64, Arg::Reg(Register::RSI), Arg::Reg(Register::RSP));
    asm.op1(Call_rm64, Cell::Handler.arg());
    asm.op2(Test_rm32_r32, status, status);
    asm.branch(Jne_rel32_64, unwind);
    asm.load_registers(0);
    asm.reserve(-frame);
    asm.bare(Retnq);
}
