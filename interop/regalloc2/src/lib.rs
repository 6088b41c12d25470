//! Hands LIR functions to [regalloc2], and turns its output into an [`Allocation`].
//!
//! ```
//! use regproof_lir::{Inst, Location, text};
//! use regproof_regalloc2::{Lowered, Target};
//! let source = r#"
//! function first for x64 {
//! b0:
//!   v0:int(rdi) = "entry"
//!   "return" v0(rax)
//! }"#;
//! let unit = &text::parse(source)?.functions[0];
//! let target = Target::new(&unit.machine)?;
//! let lowered = Lowered::new(&target, &unit.body)?;
//! let output = regalloc2::run(&lowered, target.env(), &Default::default())?;
//! let allocation = lowered.allocation(&output)?;
//! let rax = unit.machine.reg_named("rax").unwrap();
//! assert_eq!(allocation.locations(Inst::new(1)), [Location::Reg(rax)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Allocation`]: regproof_lir::Allocation

mod lowered;
mod target;

pub use lowered::Lowered;
pub use target::Target;

use std::fmt;

/// Something that one side has and the other cannot express.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported(&'static str);

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot convert {} between LIR and regalloc2", self.0)
    }
}

impl std::error::Error for Unsupported {}
