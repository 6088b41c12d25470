//! Where the printed form breaks its lines.

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use std::io::{self, Write};

/// The lists that have a line for each item. Indenting everything would give an instruction dozens.
const LONG_LISTS: [&str; 8] =
    ["machines", "classes", "registers", "types", "sets", "functions", "blocks", "insts"];

pub(crate) fn on_one_line(form: &impl Serialize) -> String {
    serde_json::to_string(form).expect("every key is a string") + "\n"
}

pub(crate) fn in_lines(form: &impl Serialize) -> String {
    let mut serializer = Serializer::with_formatter(Vec::new(), Lines::default());
    form.serialize(&mut serializer).expect("every key is a string");
    String::from_utf8(serializer.into_inner()).expect("JSON is UTF-8") + "\n"
}

#[derive(Default)]
struct Lines {
    /// Whether the latest string, which before a list is its key, names a long one.
    follows_long_key: bool,
    /// For each open list, whether it is long.
    lists: Vec<bool>,
}

impl Formatter for Lines {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        it: &str,
    ) -> io::Result<()> {
        self.follows_long_key = LONG_LISTS.contains(&it);
        out.write_all(it.as_bytes())
    }

    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.lists.push(std::mem::take(&mut self.follows_long_key));
        out.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.lists.pop();
        out.write_all(b"]")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"" } else { b"," })?;
        match self.lists.last() {
            Some(true) => write!(out, "\n{:1$}", "", 2 * self.lists.len()),
            _ => Ok(()),
        }
    }
}
