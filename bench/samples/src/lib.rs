//! The text of the inputs that the tests and the measurements share: functions of any size, the
//! examples, and the files of `shared` where that folder lies beside the checkout.

mod dice;
mod shape;
mod stress;

pub use dice::Dice;
pub use shape::Shape;
pub use stress::Stress;

use std::path::{Path, PathBuf};
use std::{fs, io, process::Command};

/// Small functions on which allocators have done badly, each with the best allocation known.
pub const QUALITY: &str = include_str!("quality.lir");

/// The top folder of the project.
pub fn checkout() -> &'static Path {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    here.ancestors().nth(2).unwrap_or(here)
}

/// Whether `shared` lies beside the checkout. This is for the measurements, which say what they
/// measured. A test that needs the folder is marked `#[ignore = "needs ../shared"]` instead, so
/// that it cannot pass without it, and `ci/test` runs it where the folder exists.
pub fn has_shared() -> bool {
    checkout().join("../shared").exists()
}

/// The path of `name` in `shared`.
///
/// # Panics
///
/// If there is no such file or folder.
pub fn shared_path(name: &str) -> PathBuf {
    let path = checkout().join("../shared").join(name);
    assert!(path.exists(), "{} is needed, and does not exist", path.display());
    path
}

/// The text of a file in `shared`, such as `cases/mutants.lir.xz`.
///
/// # Panics
///
/// If the file cannot be read.
pub fn shared(name: &str) -> String {
    let path = shared_path(name);
    read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// The text of a file, which `xz` unpacks if its name ends so.
pub fn read(path: &Path) -> io::Result<String> {
    if path.extension().is_none_or(|extension| extension != "xz") {
        return fs::read_to_string(path);
    }
    let unpacked = Command::new("xz").arg("-dc").stdin(fs::File::open(path)?).output();
    let output = unpacked.map_err(|error| io::Error::other(format!("cannot run xz: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim()));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}

/// The `.lir` and `.lir.xz` files of a folder, in order. Any other path stands for itself.
pub fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<io::Result<Vec<_>>>()?;
    files
        .retain(|file| [".lir", ".lir.xz"].iter().any(|end| file.to_string_lossy().ends_with(end)));
    files.sort();
    Ok(files)
}

/// A file's name without its extensions.
pub fn name(file: &Path) -> String {
    file.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "is needed, and does not exist")]
    fn a_missing_shared_file_fails_the_test_that_needs_it() {
        super::shared("cases/absent.lir");
    }
}
