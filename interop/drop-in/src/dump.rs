//! Writes functions as LIR, each before it is allocated, to one file for the process.

use crate::error::{RegAllocError, Result};
use crate::import::Imported;
use crate::target::Target;
use regproof_lir::text;
use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

type Outcome<T> = std::result::Result<T, Box<dyn Error>>;

static DUMP: Mutex<Option<Dump>> = Mutex::new(None);

pub(crate) fn append(directory: &Path, target: &Target, function: &Imported) -> Result {
    let path = directory.join(format!("{}.lir", std::process::id()));
    let mut dump = DUMP.lock().unwrap_or_else(PoisonError::into_inner);
    let mut write = || -> Outcome<()> {
        let dump = match &mut *dump {
            Some(dump) => dump,
            None => {
                fs::create_dir_all(directory)?;
                let file = File::options().create(true).append(true).open(&path)?;
                dump.insert(Dump { file, printer: Printer::default() })
            }
        };
        Ok(dump.file.write_all(dump.printer.print(target, function)?.as_bytes())?)
    };
    write().map_err(|error| {
        RegAllocError::new(format_args!("cannot dump to {}: {error}", path.display()))
    })
}

struct Dump {
    file: File,
    printer: Printer,
}

/// Prints functions one after another, and their machine whenever it changes.
#[derive(Default)]
pub(crate) struct Printer {
    functions: usize,
    /// What came before the latest function, in a file of its own.
    machine: String,
}

impl Printer {
    pub fn print(&mut self, target: &Target, function: &Imported) -> Outcome<String> {
        let name = format!("f{}", self.functions);
        self.functions += 1;
        let file = text::dump(&target.machine, &name, function, function, None)?;
        let (machine, rest) = file.split_at(file.find("\nfunction ").unwrap_or(0));
        if machine == self.machine {
            return Ok(rest.into());
        }
        self.machine = machine.into();
        Ok(file)
    }
}
