//! regproof's checker, allocator and fuzzer as a C library. `include/regproof.h` is generated from
//! this crate.
//!
//! So that it can grow, the interface has no struct or enum with a layout: only handles, numbers
//! and named constants. Unknown constants and flags are refused. Its Rust interface is not for use.
//!
//! ```c
#![doc = include_str!("../examples/check.c")]
//! ```
#![allow(unsafe_code, reason = "this is the C boundary")]

mod abilities;
#[cfg(feature = "allocator")]
mod allocate;
mod allocation;
mod arguments;
mod boundary;
mod check;
mod code;
mod error;
mod function;
mod fuzz;
mod location;
mod machine;
mod operand;
mod parse;
mod walk;

use std::ffi::c_char;

/// The call succeeded, or the allocation is correct.
pub const REGPROOF_OK: i32 = 0;
/// The allocation is wrong.
pub const REGPROOF_WRONG_ALLOCATION: i32 = -1;
/// The function breaks a rule, whatever its allocation.
pub const REGPROOF_MALFORMED_FUNCTION: i32 = -2;
/// An argument is null, out of range or otherwise unfit.
pub const REGPROOF_BAD_ARGUMENT: i32 = -3;
/// What was asked for does not exist.
pub const REGPROOF_NOT_FOUND: i32 = -4;
/// regproof has a bug, so there is no verdict.
pub const REGPROOF_INTERNAL_ERROR: i32 = -5;
/// An allocator under test does not support the function.
pub const REGPROOF_DECLINED: i32 = -6;

/// The library's version, as three numbers with dots between them. It is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
