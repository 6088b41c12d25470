//! The start of a function's first line: its name and its machine.

use super::cursor::{Cursor, Parsed};
use super::quoting::unquote;
use crate::spelling::is_bare;
use alloc::borrow::Cow;

pub(super) struct Header<'s> {
    pub name: Cow<'s, str>,
    pub machine: Cow<'s, str>,
    pub machine_at: usize,
}

impl<'s> Header<'s> {
    /// Reads from `function` to the machine's name.
    pub fn read(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        cursor.expect_word("function")?;
        if let Some(name) = name_without_its_quotes(cursor) {
            return Err(cursor.needs_quotes(name));
        }
        Self::from_name(cursor)
    }

    /// Like [`read`](Self::read), but it takes a name that lacks its quotes. That error then comes
    /// up when the function is read, and spares the file's other functions.
    pub fn skim(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        cursor.expect_word("function")?;
        let Some(name) = name_without_its_quotes(cursor) else { return Self::from_name(cursor) };
        cursor.advance(name.len());
        Self::after_name(cursor, name.into())
    }

    fn from_name(cursor: &mut Cursor<'s>) -> Parsed<Self> {
        let name = unquote(cursor.name("the function's name")?);
        Self::after_name(cursor, name)
    }

    fn after_name(cursor: &mut Cursor<'s>, name: Cow<'s, str>) -> Parsed<Self> {
        cursor.expect_word("for")?;
        let machine_at = cursor.at();
        Ok(Self { name, machine: unquote(cursor.name("a machine's name")?), machine_at })
    }
}

/// The text up to the line's last `for`, unless a name and `for` are next. It takes the last because
/// a name may be `<impl Display for T>::fmt`.
fn name_without_its_quotes<'s>(cursor: &Cursor<'s>) -> Option<&'s str> {
    let mut ahead = *cursor;
    ahead.advance(cursor.peek_name().len());
    let is_sound = !cursor.peek_name().is_empty() && ahead.eat_word("for");
    let has_machine = ahead.byte(0) == b'"' || is_bare(ahead.peek_word().trim_end_matches('{'));
    if is_sound && has_machine || cursor.byte(0) == b'"' {
        return None;
    }
    let line = cursor.rest().split(['\n', '\r']).next()?;
    let code = line.rfind('{').map_or(line, |brace| &line[..brace]);
    let name = code.rsplit_once(" for ")?.0.trim_end();
    (!name.is_empty() && !is_bare(name)).then_some(name)
}
