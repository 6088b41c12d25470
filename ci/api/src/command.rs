//! What a script can rely on in a command: its flags, its exit statuses and its JSON fields.

use crate::{Listing, Result};
use serde_json::Value;
use std::process::{Command, Stdio};

/// Which allocation comes out is not promised, so a release may choose another default for this.
const ALGORITHM: &str = "--algorithm";

/// `probes` has a shell command on each line, but for comments.
pub fn list(program: &str, probes: &str) -> Result<Listing> {
    let mut listing = Listing::new();
    let help = shell(&format!("{program} -h"))?.1;
    let commands = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    for name in commands.map_while(|line| line.split_whitespace().next()).filter(|&it| it != "help")
    {
        let command = format!("{program} {name}");
        if !probes.contains(&command) {
            return Err(format!("`{command}` has no probe").into());
        }
        flags(&command, &shell(&format!("{command} -h"))?.1, &mut listing);
    }
    flags(program, &help, &mut listing);
    for probe in probes.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (status, output) = shell(probe)?;
        listing.insert(format!("`{probe}` exits with {status}"));
        for object in output.lines().filter(|line| line.starts_with('{')) {
            fields(&format!("`{probe}` has "), &serde_json::from_str(object)?, &mut listing);
        }
    }
    Ok(listing)
}

fn shell(line: &str) -> Result<(i32, String)> {
    let output = Command::new("sh").args(["-c", line]).stdin(Stdio::null()).output()?;
    let status = output.status.code().ok_or_else(|| format!("`{line}` was killed"))?;
    Ok((status, String::from_utf8(output.stdout)?))
}

/// Reads clap's short help, in which an entry may go on in lines that are indented further.
fn flags(command: &str, help: &str, listing: &mut Listing) {
    const CONTINUED: &str = "\n        ";
    for entry in help.replace(CONTINUED, "  ").lines().map(str::trim_start) {
        if !entry.starts_with(['-', '<', '[']) {
            continue;
        }
        let form = entry.split("  ").next().unwrap_or_default();
        let (names, values): (Vec<_>, Vec<_>) =
            form.split([' ', ',']).filter(|it| !it.is_empty()).partition(|it| it.starts_with('-'));
        let takes = match values.first() {
            None => "no value",
            Some(value) if value.contains("...") => "several values",
            Some(_) => "a value",
        };
        let noted = |key| Some(entry.split_once(key)?.1.split_once(']')?.0);
        for name in if names.is_empty() { vec!["ARGUMENT"] } else { names } {
            listing.insert(format!("{command} {name} takes {takes}"));
            let choices = noted("[possible values: ").into_iter().flat_map(|it| it.split(", "));
            listing.extend(choices.map(|choice| format!("{command} {name} takes {choice}")));
            // A default of several words is a description.
            let default =
                noted("[default: ").filter(|default| !default.contains(' ') && name != ALGORITHM);
            listing.extend(default.map(|it| format!("{command} {name} is {it} by default")));
        }
    }
}

fn fields(path: &str, value: &Value, listing: &mut Listing) {
    let kind = match value {
        Value::Object(object) => {
            return object
                .iter()
                .for_each(|(key, it)| fields(&format!("{path}.{key}"), it, listing));
        }
        Value::Array(items) => {
            items.iter().for_each(|item| fields(&format!("{path}[]"), item, listing));
            "array"
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    listing.insert(format!("{path}: {kind}"));
}
