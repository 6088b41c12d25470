//! Pieces of text for messages.

use std::borrow::Cow;

/// `number` and `noun`, in the plural if need be.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` with nothing that a terminal would obey, but for line feeds.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// `word` as a POSIX shell reads it back. Only one with a zero byte has no such form.
pub fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(word.into())
}
