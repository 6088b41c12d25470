//! The text of an input file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// What messages call standard input.
pub const STDIN_NAME: &str = "<stdin>";
const MAX_FILE_BYTES: u64 = 1 << 31;
const XZ_MAGIC: &[u8] = b"\xfd7zXZ\0";

/// Whether `path` stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Why a file has no text.
pub struct Unreadable {
    pub title: String,
    pub help: Option<&'static str>,
}

pub struct Source {
    /// The path, as messages show it.
    pub name: String,
    /// Where it was read from, if anywhere.
    pub path: Option<PathBuf>,
    /// LIR text. For a JSON file it is what `convert` prints, since errors are easier to show there.
    pub text: String,
    pub is_json: bool,
    /// Where each line starts. Only an error needs it.
    lines: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: String, text: String) -> Self {
        Self { name, path: None, text, is_json: false, lines: OnceLock::new() }
    }

    pub fn read(path: &Path) -> Result<Self, Unreadable> {
        let name = if is_standard(path) { STDIN_NAME.into() } else { path.display().to_string() };
        let refuse =
            |cause: &str, help| Unreadable { title: format!("cannot read {name}: {cause}"), help };
        let bytes = read_bytes(path).map_err(|error| refuse(&error.to_string(), None))?;
        if bytes.starts_with(XZ_MAGIC) {
            let help = "unpack it on the way in: xz -dc FILE | regproof COMMAND -";
            return Err(refuse("it is compressed", Some(help)));
        }
        let text = String::from_utf8(bytes).or_else(|error| decode(error.as_bytes()));
        let mut text = text.map_err(|line| {
            let help = "convert the file to UTF-8, as `iconv` does";
            refuse(&format!("a name or an opcode on line {line} is not UTF-8"), Some(help))
        })?;
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        let is_json = regproof_json::is_json(&text);
        if is_json {
            let module = regproof_json::parse(&text).map_err(|it| refuse(&it.to_string(), None))?;
            text = regproof_json::to_lir(&module);
        }
        Ok(Self { path: Some(path.into()), is_json, ..Self::new(name, text) })
    }

    /// What the line numbers of a message refer to.
    pub fn name_of_text(&self) -> String {
        format!("{}{}", self.name, if self.is_json { " (as LIR)" } else { "" })
    }

    /// Whether the text has a comment, which is from a `;` outside quotes to the end of its line.
    /// A backslash escapes in a name but not in an opcode, so any `;` after one counts.
    pub fn has_comment(&self) -> bool {
        let is_outside =
            |before: &str| before.contains('\\') || before.matches('"').count().is_multiple_of(2);
        let mut lines = self.text.split(['\n', '\r']);
        lines.any(|line| {
            line.rsplit_once(';').is_some_and(|(before, _)| {
                is_outside(before) || before.split('"').step_by(2).any(|code| code.contains(';'))
            })
        })
    }

    /// The number of the line that has byte `offset`, from 1, and the byte at which it starts.
    pub fn line(&self, offset: usize) -> (usize, usize) {
        let starts = self.lines.get_or_init(|| {
            let ends = self.text.match_indices(['\n', '\r']).map(|(at, _)| at);
            let ends = ends.filter(|&at| !self.text[at..].starts_with("\r\n"));
            [0].into_iter().chain(ends.map(|at| at + 1)).collect()
        });
        let number = starts.partition_point(|&start| start <= offset);
        (number, starts[number - 1])
    }

    /// The line and the column of byte `offset`, both from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let (line, start) = self.line(offset);
        (line, self.text[start..offset].chars().count() + 1)
    }

    /// `span`, widened to whole lines.
    pub fn whole_lines(&self, span: Range<usize>) -> Range<usize> {
        let rest = &self.text[span.end..];
        self.line(span.start).1..span.end + rest.find(['\n', '\r']).unwrap_or(rest.len())
    }
}

/// The text of a file that is not UTF-8. PowerShell redirects output as UTF-16, and stray bytes in a
/// comment do no harm. Between quotes they would silently change a name, so the error is the first
/// line with any there. Anywhere else the reader will refuse them.
fn decode(bytes: &[u8]) -> Result<String, usize> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let has_stray_in_quotes = |line: &str| {
        let (mut chars, mut is_quoted) = (line.chars(), false);
        while let Some(c) = chars.next() {
            match c {
                char::REPLACEMENT_CHARACTER if is_quoted => return true,
                ';' if !is_quoted => break,
                '"' => is_quoted = !is_quoted,
                '\\' if chars.as_str().starts_with(['"', '\\']) => _ = chars.next(),
                _ => {}
            }
        }
        false
    };
    match is_damaged.then(|| text.lines().position(has_stray_in_quotes)).flatten() {
        Some(index) => Err(index + 1),
        None => Ok(text.into_owned()),
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let (input, length): (Box<dyn Read>, u64) = if is_standard(path) {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        (Box::new(file), length)
    };
    let mut bytes = Vec::new();
    if length <= MAX_FILE_BYTES {
        bytes.try_reserve_exact(length as usize)?;
        if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_FILE_BYTES {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("a file has at most 2 GiB; split it between functions"))
}
