//! Taking numbers, strings and arrays from the caller.

use regproof_lir::limits::MAX_OPERANDS;
use std::ffi::{CStr, c_char};

/// Why an argument is refused.
pub(crate) type Refusal = Box<dyn std::error::Error>;

/// `number`, if it is that of one of `count` things.
pub(crate) fn index(number: i32, count: usize, what: &str) -> Result<usize, Refusal> {
    let index = usize::try_from(number).ok().filter(|&index| index < count);
    index.ok_or_else(|| format!("there is no {what} {number}").into())
}

/// Adds `item`, and returns its position.
pub(crate) fn push<T>(list: &mut Vec<T>, item: T) -> Result<usize, Refusal> {
    list.push(item);
    Ok(list.len() - 1)
}

pub(crate) fn unknown<T>(what: &str, number: impl std::fmt::Display) -> Result<T, Refusal> {
    Err(format!("{number} is not a known {what}").into())
}

/// A copy of a string, unless it is null. Bytes that are not UTF-8 are replaced.
///
/// # Safety
/// `text` is null or ends in a zero byte.
pub(crate) unsafe fn optional_string(text: *const c_char) -> Option<String> {
    // SAFETY: it is not null, and the caller vouches for the rest.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// # Safety
/// As for [`optional_string`].
pub(crate) unsafe fn string(text: *const c_char) -> Result<String, Refusal> {
    // SAFETY: the caller makes the same promise.
    unsafe { optional_string(text) }.ok_or_else(|| "the string is null".into())
}

/// # Safety
/// `items` is null or points to `count` items, which do not change during the call.
pub(crate) unsafe fn array<'a, T>(items: *const T, count: usize) -> Result<&'a [T], Refusal> {
    match count {
        0 => Ok(&[]),
        _ if items.is_null() || !items.is_aligned() => {
            Err("the array is null or misaligned".into())
        }
        _ if count > MAX_OPERANDS => {
            Err(format!("an array has at most {MAX_OPERANDS} items").into())
        }
        // SAFETY: it is aligned and not null, and the caller vouches for the rest.
        _ => Ok(unsafe { std::slice::from_raw_parts(items, count) }),
    }
}
