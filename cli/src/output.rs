//! Writing files and streams.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Makes `parts` the contents of `path`: all of them, or else the file stays as it was.
pub fn write_file(path: &Path, parts: &[String]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe is written to, never replaced.
        return ignore_closed_pipe(write_parts(&File::options().write(true).open(path)?, parts));
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    // Unlike the default for temporary files, this gives a new file the usual permissions.
    let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    write_parts(temporary.as_file(), parts)?;
    temporary.persist(&target).map(drop).map_err(|failure| failure.error)
}

pub fn write_parts(out: impl Write, parts: &[impl AsRef<str>]) -> io::Result<()> {
    const BUFFER_BYTES: usize = 1 << 16;
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    parts.iter().try_for_each(|part| out.write_all(part.as_ref().as_bytes()))?;
    out.flush()
}

/// A reader that has seen enough is no error.
pub fn ignore_closed_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}
