//! Whatever generated code does, the parent lives to report it.
#![allow(unsafe_code, reason = "these tests run generated code")]

use iced_x86::{Code, Instruction, MemoryOperand, Register};
use regproof_exec::Stopped;
use regproof_exec::native::{Child, Executable};
use regproof_exec::x64::Asm;
use std::{io::Read, thread, time::Duration};

pub const AMPLE: Duration = Duration::from_secs(10);

/// A child whose job calls the code with the address of the shared memory and its own address.
pub fn child_running(asm: Asm, shared_bytes: usize) -> Child {
    let code = Executable::new(&asm.finish().expect("it encodes")).expect("pages are granted");
    let job = move |memory: &mut [u8]| {
        type Start = unsafe extern "sysv64" fn(*mut u8, *const u8);
        // SAFETY: the code is such a function, or else it ends only the child.
        unsafe {
            let start = std::mem::transmute::<*const u8, Start>(code.address(0));
            start(memory.as_mut_ptr(), code.address(0));
        }
    };
    Child::spawn(shared_bytes, job).expect("a process is granted")
}

fn outcome(limit: Duration, write: impl FnOnce(&mut Asm)) -> Result<(), Stopped> {
    let mut asm = Asm::new();
    write(&mut asm);
    asm.bare(Code::Retnq);
    child_running(asm, 1).run(limit).expect("the child can be waited for")
}

fn store_to(base: Register, offset: i64) -> impl FnOnce(&mut Asm) {
    let byte = MemoryOperand::with_base_displ(base, offset);
    move |asm| asm.emit(Instruction::with2(Code::Mov_rm8_imm8, byte, 0))
}

#[test]
fn a_crash_is_reported() {
    assert_eq!(outcome(AMPLE, |_| {}), Ok(()));
    assert_eq!(outcome(AMPLE, |asm| asm.bare(Code::Ud2)), Err(Stopped::Crashed(libc::SIGILL)));
}

#[test]
fn a_hang_is_reported() {
    let limit = Duration::from_millis(20);
    let spin = |asm: &mut Asm| {
        let here = asm.label();
        asm.bind(here);
        asm.branch(Code::Jmp_rel32_64, here);
    };
    assert_eq!(outcome(limit, spin), Err(Stopped::TimedOut(limit)));
}

#[test]
fn code_is_not_writable_and_data_is_guarded_and_not_executable() {
    let fault = Err(Stopped::Crashed(libc::SIGSEGV));
    assert_eq!(outcome(AMPLE, store_to(Register::RDI, 0)), Ok(()));
    assert_eq!(outcome(AMPLE, store_to(Register::RDI, -1)), fault);
    assert_eq!(outcome(AMPLE, store_to(Register::RDI, 4096)), fault);
    assert_eq!(outcome(AMPLE, store_to(Register::RSI, 0)), fault);
    let return_from_data = |asm: &mut Asm| {
        const RET: u32 = 0xc3;
        let data = MemoryOperand::with_base(Register::RDI);
        asm.emit(Instruction::with2(Code::Mov_rm8_imm8, data, RET));
        asm.emit(Instruction::with1(Code::Jmp_rm64, Register::RDI));
    };
    assert_eq!(outcome(AMPLE, return_from_data), fault);
}

#[test]
fn waiting_does_not_count_against_the_limit() {
    let mut child = Child::spawn(1, |_| thread::sleep(Duration::from_millis(300))).unwrap();
    assert_eq!(child.run(Duration::from_millis(100)).unwrap(), Ok(()));
}

#[test]
fn a_child_holds_no_pipe_of_the_parent_open() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = Child::spawn(1, |_| {}).unwrap();
    drop(writer);
    assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    assert_eq!(child.run(AMPLE).unwrap(), Ok(()));
}

#[test]
fn threads_have_children_at_once_and_a_child_outlives_its_thread() {
    let count_to_50 = || {
        let mut child = Child::spawn(1, |memory| memory[0] += 1).unwrap();
        for _ in 0..50 {
            assert_eq!(child.run(AMPLE).unwrap(), Ok(()));
            assert!(outcome(AMPLE, |asm| asm.bare(Code::Ud2)).is_err());
        }
        child
    };
    for thread in [(); 4].map(|()| thread::spawn(count_to_50)) {
        let mut child = thread.join().unwrap();
        assert_eq!(child.run(AMPLE).unwrap(), Ok(()));
        assert_eq!(child.memory()[0], 51);
    }
}
