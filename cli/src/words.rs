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

/// `word` as the host's shell reads it back: a POSIX one, or `cmd`. Only one with a zero byte has no
/// such form.
pub fn quoted(word: &str) -> Cow<'_, str> {
    if cfg!(windows) {
        let is_plain = |c: char| c.is_alphanumeric() || "\\/:._-".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            return word.into();
        }
        // Programs read `""` in quotes as one quote, and to cmd it is still in quotes.
        return format!("\"{}\"", word.replace('"', "\"\"")).into();
    }
    shlex::try_quote(word).unwrap_or(word.into())
}

/// `text` on one line, with an escape for each control character.
pub fn one_line(text: &str) -> String {
    let spell =
        |c: char| if c.is_control() { c.escape_default().collect() } else { String::from(c) };
    text.chars().map(spell).collect()
}
