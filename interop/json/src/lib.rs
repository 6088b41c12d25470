//! The JSON form of machines, functions and allocations, for programs that have no LIR parser.
//!
//! It says all that the text form does, but for comments. [`SCHEMA`] describes each field.
//!
//! ```
//! let source = r#"{"functions": [{
//!     "name": "first", "machine": "x64", "values": ["int"],
//!     "blocks": [{"insts": [
//!         {"opcode": "entry", "operands": [{"role": "output", "value": 0, "policy": "fixed", "reg": "rdi"}]},
//!         {"opcode": "return", "operands": [{"role": "input", "value": 0}]}
//!     ]}]
//! }]}"#;
//! let module = regproof_json::parse(source)?;
//! assert!(regproof_json::to_lir(&module).contains(r#"v0:int(rdi) = "entry""#));
//! # Ok::<(), regproof_json::Error>(())
//! ```
#![forbid(unsafe_code)]

mod allocation;
mod document;
mod error;
mod function;
mod instruction;
mod layout;
mod lir;
mod machine;
mod moves;
mod names;
mod reply;

pub use document::{parse, print, print_line};
pub use error::Error;
pub use lir::to_lir;
pub use reply::{Reply, print_allocation, print_declined};

use regproof_lir::text::{self, Module};

/// The JSON Schema of a document. That of an allocation alone is at `#/$defs/Allocation`.
pub const SCHEMA: &str = include_str!("../schema.json");

/// Whether `source` starts as JSON does, and so as no LIR text can.
pub fn is_json(source: &str) -> bool {
    without_mark(source).trim_start().starts_with(['{', '['])
}

/// Reads `source` as JSON or as LIR text, whichever it is.
pub fn parse_either(source: &str) -> Result<Module, Error> {
    if is_json(source) { parse(source) } else { Ok(text::parse(source)?) }
}

/// `source` without its byte-order mark.
fn without_mark(source: &str) -> &str {
    source.trim_start_matches('\u{feff}')
}

/// For serde: a field that has its default is not written.
fn is_default<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}
