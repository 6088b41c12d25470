//! Reading functions from LIR text or JSON.

use crate::REGPROOF_BAD_ARGUMENT;
use crate::allocation::{Allocation, Parts};
use crate::arguments::{index, string};
use crate::boundary::{attempt, deliver};
use crate::code::Code;
use crate::error::Error;
use crate::function::Function;
use regproof_lir::text::Unit;
use std::ffi::c_char;

/// The functions of a file.
pub struct Module(Vec<Unit>);

/// Reads LIR text or JSON. `*module` becomes a handle for the caller to free, or null on failure.
/// `error` is as for `regproof_check`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_parse(
    text: *const c_char,
    module: *mut *mut Module,
    error: *mut *mut Error,
) -> i32 {
    // SAFETY: the header asks this of strings.
    let read = || Ok(regproof_json::parse_either(&unsafe { string(text) }?)?.functions);
    let read = || attempt("regproof_parse", read).map(|it| Box::into_raw(Box::new(Module(it))));
    // SAFETY: the header asks this of `module` and `error`.
    unsafe { deliver("regproof_parse", read, module, error) }
}

/// Frees a module, unless it is null. What was taken from it stays valid.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_module_free(module: Option<Box<Module>>) {
    drop(module);
}

/// How many functions it has.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_module_num_functions(module: Option<&Module>) -> i32 {
    module.and_then(|it| it.0.len().try_into().ok()).unwrap_or(REGPROOF_BAD_ARGUMENT)
}

fn copy<T>(
    module: Option<&Module>,
    number: i32,
    call: &str,
    part: impl FnOnce(&Unit) -> Option<T>,
) -> Result<T, Error> {
    attempt(call, || {
        let units = &module.ok_or("the module is null")?.0;
        Ok(part(&units[index(number, units.len(), "function")?]).ok_or("it has no allocation")?)
    })
}

/// A copy of a function, for the caller to free. It is never null, but holds any failure. Its
/// instructions are named by their opcodes, and have no literals.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_module_function(module: Option<&Module>, number: i32) -> Box<Function> {
    let code = |unit: &Unit| Some(Code::of(&unit.machine, &unit.body));
    Box::new(Function(copy(module, number, "regproof_module_function", code)))
}

/// A copy of that function's allocation, for the caller to free. It is never null, but holds a
/// failure if the function has none.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_module_allocation(
    module: Option<&Module>,
    number: i32,
) -> Box<Allocation> {
    let parts = |unit: &Unit| unit.allocation.as_ref().map(Parts::of);
    Box::new(Allocation(copy(module, number, "regproof_module_allocation", parts)))
}
