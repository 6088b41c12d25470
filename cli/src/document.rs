//! Output that is printed from all of its functions at once, as one JSON document must be.

use crate::diagnostic::{Diagnostic, Status};
use crate::output::{Output, Sink};
use crate::session::Session;
use regproof_lir::text::Module;
use std::path::{Path, PathBuf};

pub struct Document {
    output: Output,
    pub module: Module,
}

impl Document {
    /// A document for `path`, which must be none of the `inputs`.
    pub fn new(session: &mut Session, path: Option<&Path>, inputs: &[PathBuf]) -> Option<Self> {
        let output = session.output(path, inputs)?;
        if session.settings.json && output.sink == Sink::Stdout {
            let title = "--json is for the report, and leaves no room for the functions";
            return session
                .fail(Diagnostic::bad_input(title).help("drop it, or name a file with -o"));
        }
        Some(Self { output, module: Module::default() })
    }

    /// Writes what `print` makes of the module, if all went well.
    pub fn finish(self, session: &mut Session, print: impl FnOnce(&Module) -> String) {
        if session.status() == Status::Fine {
            session.write(&self.output, &[print(&self.module)]);
        }
    }
}
