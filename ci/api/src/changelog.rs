//! Finds the upgrade step that lets a line of a listing go.

use crate::Listing;
use std::collections::BTreeSet;

/// What begins an upgrade step.
pub const MARK: &str = "Upgrade:";

/// For each entry of the newest release that has an upgrade step: the words that it shows as code.
pub struct Steps<'a>(Vec<BTreeSet<&'a str>>);

impl<'a> Steps<'a> {
    /// An entry is an item of a list with all that is indented under it, or a paragraph.
    pub fn read(changelog: &'a str) -> Self {
        let newest = changelog.split("\n## ").nth(1).unwrap_or_default();
        let starts_entry = |&at: &usize| {
            let (before, line) = newest.split_at(at);
            line.starts_with("- ") || before.ends_with("\n\n") && !line.starts_with([' ', '\n'])
        };
        let lines = newest.match_indices('\n').map(|(at, _)| at + 1);
        let bounds: Vec<_> = lines.filter(starts_entry).chain([newest.len()]).collect();
        let entries = bounds.array_windows().map(|&[start, end]| &newest[start..end]);
        let code = |entry: &'a str| entry.split('`').skip(1).step_by(2).flat_map(words).collect();
        Self(entries.filter(|entry| entry.contains(MARK)).map(code).collect())
    }

    /// Whether a step names what `line` is about, or something around it that `today` has lost
    /// whole. To name a type that is still there excuses none of its members.
    pub fn excuse(&self, line: &str, today: &Listing) -> bool {
        let path = subject(line);
        let is_gone = |outer: &[&str]| !today.iter().any(|line| subject(line).starts_with(outer));
        (1..=path.len()).any(|length| {
            let part = &path[..length];
            self.0.iter().any(|step| names(step, part)) && (length == path.len() || is_gone(part))
        })
    }
}

/// A member needs its type beside it, since many types have a `new`. Modules may be left out.
fn names(step: &BTreeSet<&str>, path: &[&str]) -> bool {
    let types = path.iter().filter(|name| name.starts_with(char::is_uppercase));
    types.chain(path.last()).all(|name| step.contains(name))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').filter(|it| !it.is_empty())
}

/// What a line of a listing is about, from the outermost name to the innermost.
pub fn subject(line: &str) -> Vec<&str> {
    if let Some((probe, promise)) = line.strip_prefix('`').and_then(|it| it.rsplit_once("` ")) {
        // `PROGRAM COMMAND ...` exits with N, or has .FIELD.FIELD: TYPE
        let command = words(probe.rsplit(" | ").next().unwrap_or(probe)).nth(1);
        let fields = promise.strip_prefix("has ").and_then(|it| it.split(':').next());
        return command.into_iter().chain(fields.into_iter().flat_map(words)).collect();
    }
    if let Some((flag, promise)) = line.split_once(" takes ").or(line.split_once(" is ")) {
        // PROGRAM COMMAND FLAG takes CHOICE, or something of several words.
        let choice = Some(promise).filter(|it| !it.contains(' '));
        return words(flag).skip(1).filter(|&word| word != "ARGUMENT").chain(choice).collect();
    }
    if let Some(constant) = line.strip_prefix("#define ") {
        return words(constant).take(1).collect();
    }
    if line.ends_with(';') {
        return words(line.split('(').next().unwrap_or(line)).rev().take(1).collect();
    }
    const KEYWORDS: [&str; 9] =
        ["const", "enum", "fn", "mod", "static", "struct", "trait", "type", "use"];
    let item = line.split_once("pub ").or(line.rsplit_once(" for ")).map_or(line, |(_, it)| it);
    let path = item.split(' ').find(|word| !KEYWORDS.contains(word)).unwrap_or_default();
    let names = path.split('(').next().unwrap_or(path).split("::");
    names.filter_map(|name| words(name).next()).collect()
}
