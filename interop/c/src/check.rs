//! The verdict, and the text form.

use crate::allocation::Allocation;
use crate::arguments::string;
use crate::boundary::{attempt, content, deliver, guard, report};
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
    let print = || {
        let code = content(function.map(|function| &function.0), "function")?;
        let allocation = allocation.map(|given| assemble(code, Some(given))).transpose()?;
        attempt("regproof_dump", || {
            // SAFETY: the header asks this of strings.
            let name = unsafe { string(name) }?;
            let file =
                text::dump(code.machine(), &name, &code.function, code, allocation.as_ref())?;
            Ok(c_string(&file).into_raw())
        })
    };
    // SAFETY: the header asks this of `text` and `error`.
    unsafe { deliver("regproof_dump", print, text, error) }
}

/// Frees the text that a call made, unless it is null. Its length must not have changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: the header asks that it came from this library, and so from `into_raw`.
        drop(unsafe { CString::from_raw(text) });
    }
}
