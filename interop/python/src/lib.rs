//! The native half of the Python package. Functions and allocations cross in their JSON form, and
//! `regproof/_forms.py` turns that into objects.

mod fuzz;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use regproof_checker::ErrorKind;
use regproof_core::{Algorithm, Options};
use regproof_json as json;
use regproof_lir::Machine;
use regproof_lir::text::{Module, Unit};
use std::fmt::Display;

pyo3::create_exception!(
    regproof,
    InputError,
    PyValueError,
    "A source, a machine, a function or an option is not valid."
);

fn bad_input(cause: impl Display) -> PyErr {
    InputError::new_err(cause.to_string())
}

fn module(source: &str) -> PyResult<Module> {
    json::parse_either(source).map_err(bad_input)
}

fn unit(document: &str) -> PyResult<Unit> {
    module(document)?.functions.pop().ok_or_else(|| bad_input("the document has no function"))
}

#[pyfunction]
fn to_json(source: &str) -> PyResult<String> {
    Ok(json::print(&module(source)?))
}

#[pyfunction]
fn to_lir(document: &str) -> PyResult<String> {
    Ok(json::to_lir(&module(document)?))
}

#[pyfunction]
fn builtin(name: &str) -> PyResult<String> {
    let machine = Machine::builtin(name).ok_or_else(|| {
        let known = Vec::from_iter(Machine::builtin_names()).join(", ");
        bad_input(format!("there is no built-in machine {name:?}, only {known}"))
    })?;
    let mut module = Module::default();
    module.machines.push(machine);
    Ok(json::print(&module))
}

/// The rule that the document's allocation breaks, and the message.
#[pyfunction]
fn check(python: Python<'_>, document: &str) -> PyResult<Option<(&'static str, String)>> {
    python.detach(|| {
        let Unit { machine, body, allocation, .. } = unit(document)?;
        let allocation = allocation.ok_or_else(|| bad_input("there is no allocation to check"))?;
        let Err(error) = regproof_checker::check(&machine, &body, &allocation) else {
            return Ok(None);
        };
        let message = error.display(&machine, &body).to_string();
        match error.kind() {
            ErrorKind::Uncertified => Err(PyRuntimeError::new_err(message)),
            _ if error.is_malformed_function() => Err(bad_input(message)),
            kind => Ok(Some((kind.rule(), message))),
        }
    })
}

#[pyfunction]
fn allocate(python: Python<'_>, document: &str, algorithm: Option<&str>) -> PyResult<String> {
    let named =
        |name| Algorithm::from_name(name).ok_or_else(|| format!("no algorithm is called {name:?}"));
    let algorithm = algorithm.map(named).transpose().map_err(bad_input)?.unwrap_or_default();
    python.detach(|| {
        let Unit { machine, body, .. } = unit(document)?;
        let result = regproof_core::allocate(&machine, &body, &Options::new().algorithm(algorithm));
        let mut allocated = result.map_err(|error| {
            let message = error.display(&machine, &body).to_string();
            let is_ours = matches!(error, regproof_core::Error::Rejected(_));
            if is_ours { PyRuntimeError::new_err(message) } else { bad_input(message) }
        })?;
        *allocated.allocation.prologue_mut() = allocated.prologue();
        Ok(json::print_allocation(&machine, &body, &allocated.allocation))
    })
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("InputError", module.py().get_type::<InputError>())?;
    module.add("Hang", module.py().get_type::<fuzz::Hang>())?;
    module.add_function(wrap_pyfunction!(to_json, module)?)?;
    module.add_function(wrap_pyfunction!(to_lir, module)?)?;
    module.add_function(wrap_pyfunction!(builtin, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(allocate, module)?)?;
    module.add_function(wrap_pyfunction!(fuzz::fuzz, module)?)
}
