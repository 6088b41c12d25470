//! Translates the checker's kernel from Rust to Lean, in the terms of `proofs/Rust.lean`.
//!
//! The proofs trust this: if `rustc` accepts the source, and a function returns a value that is not an
//! `Err`, then its translation returns the same value. Whatever is outside a small subset is refused.
//!
//! | Rust | Lean |
//! |---|---|
//! | `u8` to `u64` | `Nat`. Each operation is given the width. |
//! | A panic or an `Err` | `none`. A function that has neither is not in `Option`. |
//! | `&T` | The value, since the subset has no interior mutability. |
//! | A `&mut T` parameter | The value, and its new value is returned before the result. |
//! | An assignment | A `let` that shadows the variable. |
//! | `if`, `match` | A term that yields the variables that it assigns. |
//! | A loop | A combinator over those variables. Its body is the definition `function.loopN`. |

mod call;
mod code;
mod control;
mod expression;
mod item;
mod names;
mod source;
mod types;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};
use syn::spanned::Spanned;

/// Why some source has no translation.
#[derive(Debug)]
pub struct Refusal {
    file: Option<PathBuf>,
    line: usize,
    cause: String,
}

type Result<T> = std::result::Result<T, Refusal>;

fn refuse<T>(at: &impl Spanned, cause: &str) -> Result<T> {
    Err(Refusal { file: None, line: at.span().start().line, cause: cause.into() })
}

fn refuse_if(is_outside: bool, at: &impl Spanned, cause: &str) -> Result<()> {
    if is_outside { refuse(at, cause) } else { Ok(()) }
}

impl Refusal {
    fn within(mut self, file: &Path) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_deref().unwrap_or(Path::new("")).display();
        write!(f, "{file}:{}: cannot translate {}", self.line, self.cause)
    }
}

/// Gives the text of a file, by its path from the root of the repository.
pub type Reader<'a> = &'a dyn Fn(&Path) -> io::Result<String>;

/// The text of each Lean file, by its name.
pub type Files = BTreeMap<String, String>;

/// Translates the module `crate::kernel`, whose file is `root`, into the Lean library `namespace`. Each of
/// its submodules gives one file, and its own items give `Top.lean`.
pub fn translate(root: &str, namespace: &str, read: Reader) -> Result<Files> {
    item::translate_all(&source::Source::load(Path::new(root), read)?, namespace)
}

/// Makes `files` the only ones in `directory`, and leaves alone those that have not changed.
pub fn write(directory: &Path, files: &Files) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for entry in directory.read_dir()? {
        let entry = entry?;
        if !files.contains_key(&*entry.file_name().to_string_lossy()) {
            fs::remove_file(entry.path())?;
        }
    }
    for (name, text) in files {
        if !fs::read_to_string(directory.join(name)).is_ok_and(|old| old == *text) {
            fs::write(directory.join(name), text)?;
        }
    }
    Ok(())
}
