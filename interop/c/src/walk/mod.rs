//! Reading what a handle holds.

mod allocation;
mod function;
mod machine;

use crate::error::Error;
use crate::{REGPROOF_BAD_ARGUMENT, REGPROOF_NOT_FOUND};
use std::ffi::c_char;

/// The number that `query` finds in a handle, or else a status.
fn ask<T, N: TryInto<i32>>(
    state: Option<&Result<T, Error>>,
    query: impl FnOnce(&T) -> Option<N>,
) -> i32 {
    match state {
        Some(Ok(content)) => query(content)
            .map_or(REGPROOF_NOT_FOUND, |found| found.try_into().unwrap_or(REGPROOF_BAD_ARGUMENT)),
        Some(Err(earlier)) => earlier.status,
        None => REGPROOF_BAD_ARGUMENT,
    }
}

/// The item of this `number`.
fn nth<T>(items: &[T], number: i32) -> Option<&T> {
    items.get(usize::try_from(number).ok()?)
}

/// Stores `value` in `out`, unless the caller does not want it.
fn store<T>(out: Option<&mut T>, value: T) {
    if let Some(out) = out {
        *out = value;
    }
}

/// Writes as much of `text` as fits, as `snprintf` does, and returns its whole length.
///
/// # Safety
/// `buffer` is null or has room for `size` bytes.
unsafe fn write_name(text: &str, buffer: *mut c_char, size: usize) -> usize {
    if let Some(room) = size.checked_sub(1).filter(|_| !buffer.is_null()) {
        let count = text.floor_char_boundary(room);
        // SAFETY: `count` is less than `size`, and the caller vouches for the room.
        unsafe {
            buffer.copy_from_nonoverlapping(text.as_ptr().cast(), count);
            buffer.add(count).write(0);
        }
    }
    text.len()
}
