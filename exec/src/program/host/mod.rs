//! Running compiled programs on this host.
#![allow(unsafe_code, reason = "generated code is called, and calls back with raw pointers")]

#[cfg(feature = "cranelift")]
mod cranelift;
mod isolated;
mod native;
mod stack;

#[cfg(feature = "cranelift")]
pub use cranelift::Cranelift;
pub use isolated::Isolated;
pub use native::Native;

use super::Limits;
use crate::native::Pages;
use std::{arch::asm, io};

/// The most stack that the runtime and the interpreter use between two compiled frames.
const HOST_FRAMES: usize = 64 << 10;

/// Does `job` on a stack that the deepest calls cannot overflow, if no compiled frame is larger
/// than `frame_bytes`. So depth is limited by counting alone, the same in every executor. Only the
/// pages that are touched take memory.
fn on_own_stack<T>(limits: &Limits, frame_bytes: usize, job: impl FnOnce() -> T) -> io::Result<T> {
    extern "sysv64" fn start(job: &mut &mut dyn FnMut()) {
        job();
    }

    let levels = limits.depth as usize + 2;
    let mut stack = Pages::private(levels.saturating_mul(frame_bytes + HOST_FRAMES))?;
    let (mut job, mut result) = (Some(job), None);
    let mut once: &mut dyn FnMut() = &mut || result = job.take().map(|job| job());
    // SAFETY: the new stack is ours, and ends on a page, so it is aligned. `start` keeps `r12`, by
    // its convention, and cannot unwind: a panic there aborts.
    unsafe {
        asm!(
            "mov r12, rsp",
            "mov rsp, {top}",
            "call {start}",
            "mov rsp, r12",
            top = in(reg) stack.as_mut_ptr_range().end,
            start = sym start,
            in("rdi") &raw mut once,
            out("r12") _,
            clobber_abi("sysv64"),
        );
    }
    result.ok_or_else(|| io::Error::other("the job did not run"))
}
