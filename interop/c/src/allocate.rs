//! regproof's own allocator.

use crate::allocation::{Allocation, Parts};
use crate::arguments::{optional_string, unknown};
use crate::boundary::{attempt, content, deliver};
use crate::error::Error;
use crate::function::Function;
use crate::{REGPROOF_INTERNAL_ERROR, REGPROOF_MALFORMED_FUNCTION};
use regproof_core::{Algorithm, Options};
use std::ffi::c_char;

/// Allocates a function that is in SSA form, and checks the result. `algorithm` is `linear`,
/// `simple`, `greedy`, `backtracking`, or null for the default. `*allocation` becomes a handle for
/// the caller to free, or null on failure. `error` is as for `regproof_check`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_allocate(
    function: Option<&Function>,
    algorithm: *const c_char,
    allocation: *mut *mut Allocation,
    error: *mut *mut Error,
) -> i32 {
    let work = || {
        let code = content(function.map(|function| &function.0), "function")?;
        // SAFETY: the header asks this of strings.
        let algorithm =
            attempt("regproof_allocate", || match unsafe { optional_string(algorithm) } {
                Some(name) => {
                    Algorithm::from_name(&name).map_or_else(|| unknown("algorithm", name), Ok)
                }
                None => Ok(Algorithm::default()),
            })?;
        let options = Options::new().algorithm(algorithm);
        let result = regproof_core::allocate(code.machine(), &code.function, &options);
        let mut allocated = result.map_err(|error| {
            let is_ours = matches!(error, regproof_core::Error::Rejected(_));
            let status =
                if is_ours { REGPROOF_INTERNAL_ERROR } else { REGPROOF_MALFORMED_FUNCTION };
            Error::new(status, &error.display(code.machine(), code).to_string())
        })?;
        *allocated.allocation.prologue_mut() = allocated.prologue();
        Ok(Box::into_raw(Box::new(Allocation(Ok(Parts::of(&allocated.allocation))))))
    };
    // SAFETY: the header asks this of `allocation` and `error`.
    unsafe { deliver("regproof_allocate", work, allocation, error) }
}
