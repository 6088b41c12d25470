//! What an allocator answers to a function in the fuzzing protocol.

use crate::allocation::Allocation;
use crate::error::{Error, malformed};
use crate::names::Scope;
use crate::{layout, parse, without_mark};
use regproof_lir::text::Module;
use regproof_lir::{self as lir, Body, Machine};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// An allocator's answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reply {
    /// The allocation alone: an object with `frame` and `blocks`.
    Allocation(Box<lir::Allocation>),
    /// A whole document, which should have the function with its allocation.
    Document(Module),
    /// `{"declined": REASON}`: the allocator does not support the function.
    Declined(String),
}

/// The fields that tell the other answers from an allocation.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object")]
struct Other {
    declined: Option<String>,
    #[serde(skip_serializing)]
    functions: Option<IgnoredAny>,
}

impl Reply {
    /// Reads an answer to `body`, as [`print_line`](crate::print_line) wrote that.
    pub fn parse(source: &str, machine: &Machine, body: &Body) -> Result<Self, Error> {
        let source = without_mark(source);
        let no_allocation = match serde_json::from_str::<Allocation<'_>>(source) {
            Ok(form) => return Ok(Self::Allocation(form.read(&Scope::new(machine, body))?.into())),
            Err(error) => malformed(error),
        };
        match serde_json::from_str(source).map_err(malformed)? {
            Other { declined: Some(reason), .. } => Ok(Self::Declined(reason)),
            Other { functions: Some(_), .. } => parse(source).map(Self::Document),
            _ => Err(no_allocation),
        }
    }
}

/// An allocation of `body` alone, on one line that ends with a line feed.
pub fn print_allocation(machine: &Machine, body: &Body, allocation: &lir::Allocation) -> String {
    layout::on_one_line(&Allocation::of(&Scope::new(machine, body), allocation))
}

/// The answer that declines a function, on one line that ends with a line feed.
pub fn print_declined(reason: &str) -> String {
    layout::on_one_line(&Other { declined: Some(reason.into()), functions: None })
}
