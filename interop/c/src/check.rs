//! The verdict, and the text form.

use crate::REGPROOF_OK;
use crate::allocation::Allocation;
use crate::arguments::string;
use crate::boundary::{attempt, content, guard};
use crate::code::Code;
use crate::error::{Error, c_string};
use crate::function::Function;
use regproof_lir::{self as lir, text};
use std::ffi::{CString, c_char};

fn assemble(code: &Code, allocation: Option<&Allocation>) -> Result<lir::Allocation, Error> {
    let parts = content(allocation.map(|allocation| &allocation.0), "allocation")?;
    attempt("the allocation does not fit the function", || {
        parts.assemble(code.function.insts.len())
    })
}

/// Returns the status of `outcome`, and stores its error, or else null, in `out`.
///
/// # Safety
/// `out` is null or may be written.
unsafe fn report(outcome: Result<(), Error>, out: *mut *mut Error) -> i32 {
    let status = outcome.as_ref().map_or_else(|error| error.status, |()| REGPROOF_OK);
    if !out.is_null() {
        let error = outcome.err().map_or(std::ptr::null_mut(), |error| Box::into_raw(error.into()));
        // SAFETY: it is not null, and the caller vouches for the rest.
        unsafe { out.write(error) };
    }
    status
}

/// Returns `REGPROOF_OK` if the allocation is correct for the function, and else a status.
/// Unless `error` is null, `*error` becomes null or an error for the caller to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_check(
    function: Option<&Function>,
    allocation: Option<&Allocation>,
    error: *mut *mut Error,
) -> i32 {
    let outcome = guard(|| {
        let code = content(function.map(|function| &function.0), "function")?;
        let verdict =
            regproof_checker::check(code.machine(), &code.function, &assemble(code, allocation)?);
        verdict.map_err(|error| Error::rejection(&error, code))
    });
    // SAFETY: the header asks this of `error`.
    unsafe { report(outcome, error) }
}

/// Makes `*text` a LIR file for `regproof_text_free`, or null on failure. It has the machine, the
/// function under `name`, and the allocation unless that is null. `error` is as for `regproof_check`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_dump(
    function: Option<&Function>,
    allocation: Option<&Allocation>,
    name: *const c_char,
    text: *mut *mut c_char,
    error: *mut *mut Error,
) -> i32 {
    let store = |file| {
        // SAFETY: it is not null, and the header asks that it may be written.
        (!text.is_null()).then(|| unsafe { text.write(file) }).ok_or("`text` is null")
    };
    let outcome = guard(|| {
        attempt("regproof_dump", || Ok(store(std::ptr::null_mut())?))?;
        let code = content(function.map(|function| &function.0), "function")?;
        let allocation = allocation.map(|given| assemble(code, Some(given))).transpose()?;
        attempt("regproof_dump", || {
            // SAFETY: the header asks this of strings.
            let name = unsafe { string(name) }?;
            let file =
                text::dump(code.machine(), &name, &code.function, code, allocation.as_ref())?;
            Ok(store(c_string(&file).into_raw())?)
        })
    });
    // SAFETY: the header asks this of `error`.
    unsafe { report(outcome, error) }
}

/// Frees what `regproof_dump` made, unless it is null. Its length must not have changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: the header asks that it came from `regproof_dump`, and so from `into_raw`.
        drop(unsafe { CString::from_raw(text) });
    }
}
