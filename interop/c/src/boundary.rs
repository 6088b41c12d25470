//! What every call does with its arguments, its failures and its panics.

use crate::error::Error;
use crate::{REGPROOF_BAD_ARGUMENT, REGPROOF_INTERNAL_ERROR};
use regproof_lir::limits::MAX_OPERANDS;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Why an argument is refused.
pub(crate) type Refusal = Box<dyn std::error::Error>;

/// Runs `work`, and turns a panic into an error.
pub(crate) fn guard<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Error::new(REGPROOF_INTERNAL_ERROR, "regproof panicked, which is a bug in it"))
    })
}

/// Runs the work of the function called `call`.
pub(crate) fn attempt<T>(
    call: &str,
    work: impl FnOnce() -> Result<T, Refusal>,
) -> Result<T, Error> {
    guard(|| work().map_err(|cause| Error::new(REGPROOF_BAD_ARGUMENT, &format!("{call}: {cause}"))))
}

/// Changes what a handle holds, or replaces it with the failure. Returns a number or a status.
pub(crate) fn edit<T>(
    state: Option<&mut Result<T, Error>>,
    call: &str,
    work: impl FnOnce(&mut T) -> Result<usize, Refusal>,
) -> i32 {
    let Some(state) = state else { return REGPROOF_BAD_ARGUMENT };
    let content = match state {
        Ok(content) => content,
        Err(earlier) => return earlier.status,
    };
    attempt(call, || Ok(i32::try_from(work(content)?)?)).unwrap_or_else(|error| {
        let status = error.status;
        *state = Err(error);
        status
    })
}

/// What a handle holds, or its failure.
pub(crate) fn content<'a, T>(
    state: Option<&'a Result<T, Error>>,
    what: &str,
) -> Result<&'a T, Error> {
    let null = || Error::new(REGPROOF_BAD_ARGUMENT, &format!("the {what} is null"));
    state.ok_or_else(null)?.as_ref().map_err(Error::clone)
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_the_handles_failure() {
        let mut state = Ok(());
        assert_eq!(edit(Some(&mut state), "call", |()| Ok(7)), 7);
        assert_eq!(edit(Some(&mut state), "call", |()| panic!("planted")), REGPROOF_INTERNAL_ERROR);
        assert_eq!(edit(Some(&mut state), "call", |()| Ok(7)), REGPROOF_INTERNAL_ERROR);
    }
}
