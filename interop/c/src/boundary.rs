//! What every call does with its handle, its failures and its panics.

use crate::arguments::Refusal;
use crate::error::Error;
use crate::{REGPROOF_BAD_ARGUMENT, REGPROOF_INTERNAL_ERROR, REGPROOF_OK};
use std::panic::{AssertUnwindSafe, catch_unwind};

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

/// Returns the status of `outcome`, and stores its error, or else null, in `out`.
///
/// # Safety
/// `out` is null or may be written.
pub(crate) unsafe fn report(outcome: Result<(), Error>, out: *mut *mut Error) -> i32 {
    let status = outcome.as_ref().map_or_else(|error| error.status, |()| REGPROOF_OK);
    if !out.is_null() {
        let error = outcome.err().map_or(std::ptr::null_mut(), |error| Box::into_raw(error.into()));
        // SAFETY: it is not null, and the caller vouches for the rest.
        unsafe { out.write(error) };
    }
    status
}

/// Stores what `make` makes in `out`, or else null, and reports as [`report`] does.
///
/// # Safety
/// `out` and `error` are null or may be written.
pub(crate) unsafe fn deliver<T>(
    call: &str,
    make: impl FnOnce() -> Result<*mut T, Error>,
    out: *mut *mut T,
    error: *mut *mut Error,
) -> i32 {
    let outcome = if out.is_null() {
        attempt(call, || Err("the pointer for the result is null".into()))
    } else {
        let made = guard(make);
        // SAFETY: it is not null, and the caller vouches for the rest.
        unsafe { out.write(made.as_ref().map_or(std::ptr::null_mut(), |made| *made)) };
        made.map(drop)
    };
    // SAFETY: the caller makes the same promise.
    unsafe { report(outcome, error) }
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
