//! Errors in text, and their positions.

use alloc::{boxed::Box, string::String};
use core::{fmt, ops::Range};

/// A line and a column, both counted from 1. Columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl Position {
    /// Where byte `offset` of `source` is. It takes time in proportion to `offset`.
    pub fn of(source: &str, offset: usize) -> Self {
        let before = &source[..source.floor_char_boundary(offset)];
        let before = before.strip_prefix('\u{feff}').unwrap_or(before);
        let feeds = before.bytes().filter(|&byte| byte == b'\n').count();
        let lone_returns = before.split('\r').skip(1).filter(|s| !s.starts_with('\n')).count();
        let line_start = before.rfind(['\n', '\r']).map_or(0, |at| at + 1);
        Self { line: feeds + lone_returns + 1, column: before[line_start..].chars().count() + 1 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// Why text could not be read. It displays as `line:column: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError(Box<(Range<usize>, Position, String)>);

impl ParseError {
    /// The bytes of the source that are at fault.
    pub fn span(&self) -> Range<usize> {
        self.0.0.clone()
    }

    /// Where those bytes start.
    pub fn position(&self) -> Position {
        self.0.1
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.2
    }

    #[cold]
    pub(super) fn new(source: &str, span: Range<usize>, message: String) -> Self {
        let position = Position::of(source, span.start);
        Self(Box::new((span, position, message)))
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.position(), self.message())
    }
}

impl core::error::Error for ParseError {}
