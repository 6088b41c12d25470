//! `regproof prove`. Its options are the same with and without the feature `z3`.

#[cfg(feature = "z3")]
mod symbolic;

use crate::commands::options::{Allocating, seconds};
use std::{path::PathBuf, time::Duration};

const EXAMPLES: &str = "\
Examples:
  regproof prove examples/sum.lir
  regproof prove examples/wrong/rare.lir
  regproof prove out.lir --unroll 10 --timeout 300 --json";

/// Compare each function with its allocation symbolically, with Z3 (cargo feature `z3`)
///
/// Every read must find its value, for all inputs, on every path within the bound. For a wrong
/// allocation of an executable function, it gives arguments that make native code go wrong.
/// What has no allocation is allocated first. Of the checker's rules, only those that are not about
/// data flow are applied.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Prove {
    /// LIR files, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    allocating: Allocating,
    /// Follow paths that go back to the head of a loop at most this often, over all loops together
    #[arg(long, value_name = "N", default_value_t = 4)]
    unroll: u32,
    /// Call a function's verdict unknown after this long. A search for arguments gets as long again
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
}

#[cfg(not(feature = "z3"))]
impl Prove {
    pub fn run(self, session: &mut crate::session::Session) {
        let title = "`prove` needs Z3, and this regproof was built without it";
        let help = "install Z3's library (`apt-get install libz3-dev pkg-config` on Debian), then \
                    add `--features z3` to `cargo build -p regproof` or `cargo install`";
        session.fail::<()>(crate::diagnostic::Diagnostic::bad_input(title).help(help));
    }
}
