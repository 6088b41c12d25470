//! Where a command's output goes, and writing it so that nothing else is lost.

use crate::signals;
use crate::source::is_standard;
use same_file::Handle;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Linux gives up on a chain of symbolic links at this length too.
const MAX_LINKS: usize = 40;

/// What the path of an output stands for.
#[derive(Debug, PartialEq, Eq)]
pub enum Sink {
    Stdout,
    Stderr,
    /// A device, a pipe, or a file that a process has open, as `/dev/fd/3` names. It is appended to.
    Stream(PathBuf),
    /// A regular file, at the end of any links. It is replaced whole.
    File(PathBuf),
}

impl Sink {
    /// Fails now for what could not be written after the work is done, or must not be.
    pub fn new(path: &Path) -> io::Result<Self> {
        if is_standard(path) {
            return Ok(Self::Stdout);
        }
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::Error::other("it is a folder"));
        }
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            // On Windows, a device such as `NUL` is in no folder.
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return Ok(Self::Stream(path));
            };
            let folder = fs::canonicalize(folder)?;
            let is_ours = fs::canonicalize("/dev/fd").is_ok_and(|ours| ours == folder);
            match name.to_str() {
                Some("1") if is_ours => return Ok(Self::Stdout),
                Some("2") if is_ours => return Ok(Self::Stderr),
                _ if is_ours || folder.starts_with("/proc") => return Ok(Self::Stream(path)),
                _ => {}
            }
            // A dangling link is followed too, as a shell's redirection follows it.
            match fs::read_link(&path) {
                Ok(target) => path = folder.join(target),
                Err(_) => return Self::at_end_of_links(path, &folder),
            }
        }
        Err(io::Error::other("it is a loop of symbolic links"))
    }

    fn at_end_of_links(path: PathBuf, folder: &Path) -> io::Result<Self> {
        if let Ok(metadata) = fs::metadata(&path) {
            if !metadata.is_file() {
                return Ok(Self::Stream(path));
            } else if is_open_as(&path, Handle::stdout()) {
                return Ok(Self::Stdout);
            } else if is_open_as(&path, Handle::stderr()) {
                return Ok(Self::Stderr);
            } else if metadata.permissions().readonly() {
                return Err(io::Error::other("it is read-only"));
            }
            // Renaming over a file asks only its folder for permission, so ask the file here.
            File::options().write(true).open(&path)?;
        }
        tempfile::tempfile_in(folder)?;
        Ok(Self::File(path))
    }

    /// Whether writing would replace the file that `input` is read from, under any of its names.
    pub fn replaces(&self, input: &Path) -> bool {
        let Self::File(path) = self else { return false };
        if is_standard(input) {
            is_open_as(path, Handle::stdin())
        } else {
            // Opening a named pipe would wait for its writer, and then cut it off.
            input.is_file() && is_open_as(path, Handle::from_path(input))
        }
    }

    /// A file gets all of `parts`, or else stays as it was.
    pub fn write(&self, parts: &[impl AsRef<str>]) -> io::Result<()> {
        match self {
            Self::Stdout => write_parts(io::stdout().lock(), parts),
            Self::Stderr => write_parts(io::stderr().lock(), parts),
            Self::Stream(path) => write_parts(File::options().append(true).open(path)?, parts),
            Self::File(path) => replace(path, parts),
        }
    }
}

fn is_open_as(path: &Path, other: io::Result<Handle>) -> bool {
    other.is_ok_and(|other| Handle::from_path(path).is_ok_and(|file| file == other))
}

fn replace(path: &Path, parts: &[impl AsRef<str>]) -> io::Result<()> {
    // Writing is the last thing that a command does, so a signal can wait for it. Otherwise the
    // temporary file would stay behind.
    signals::catch()?;
    let folder = path.parent().unwrap_or(path);
    // Unlike the default for temporary files, this gives a new file the usual permissions.
    let temporary = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    if let Ok(metadata) = fs::metadata(path) {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    write_parts(temporary.as_file(), parts)?;
    temporary.persist(path).map(drop).map_err(|failure| failure.error)
}

fn write_parts(out: impl Write, parts: &[impl AsRef<str>]) -> io::Result<()> {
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

/// An output that the user has named.
pub struct Output {
    /// The path, as messages show it.
    pub name: String,
    pub sink: Sink,
}
