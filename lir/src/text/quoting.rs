//! Names in double quotes, and their escapes.

use alloc::{borrow::Cow, string::String};
use core::ops::Range;

/// Reads the quoted name that `text` starts with, and passes on each of its characters. Returns
/// its length with the quotes, or the bytes of `text` that are at fault and why.
pub(super) fn unescape(
    text: &str,
    mut take: impl FnMut(char),
) -> Result<usize, (Range<usize>, &'static str)> {
    let mut chars = text.strip_prefix('"').ok_or((0..0, "expected `\"`"))?.chars();
    loop {
        let start = text.len() - chars.as_str().len();
        match chars.next() {
            None | Some('\n' | '\r') => return Err((0..start, "this name has no closing quote")),
            Some('"') => return Ok(start + 1),
            Some('\\') => take(escaped(&mut chars).ok_or((start..start + 1, ESCAPES))?),
            Some(other) => take(other),
        }
    }
}

const ESCAPES: &str = r#"in a name, `\` starts one of `\\`, `\"`, `\n`, `\r`, `\t` and `\u{HEX}`"#;

/// Takes what follows a backslash, and returns the character that it stands for.
fn escaped(chars: &mut core::str::Chars<'_>) -> Option<char> {
    Some(match chars.next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        literal @ ('"' | '\\') => literal,
        'u' => {
            let rest = chars.as_str().strip_prefix('{')?;
            let (hex, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_hexdigit())?);
            *chars = rest.strip_prefix('}')?.chars();
            char::from_u32(u32::from_str_radix(hex, 16).ok()?)?
        }
        _ => return None,
    })
}

/// The name that the cursor's `spelled` token stands for.
#[inline]
pub(super) fn unquote(spelled: &str) -> Cow<'_, str> {
    let mut name = String::new();
    if spelled.starts_with('"') && unescape(spelled, |c| name.push(c)).is_ok() {
        return name.into();
    }
    spelled.into()
}

/// `name` as the text form writes a function's: in quotes and with escapes, unless it is a bare word.
pub fn spelled(name: &str) -> Cow<'_, str> {
    spell(name, crate::spelling::is_bare)
}

/// `name` as the text writes it: in quotes, unless it `is_bare` where it stands.
pub(super) fn spell(name: &str, is_bare: fn(&str) -> bool) -> Cow<'_, str> {
    if is_bare(name) {
        return name.into();
    }
    let mut quoted = String::from('"');
    for c in name.chars() {
        if c == '"' || c == '\\' || c.is_control() {
            quoted.extend(c.escape_default());
        } else {
            quoted.push(c);
        }
    }
    quoted.push('"');
    quoted.into()
}
