//! The constants and declarations of a C header.

use crate::Listing;

pub fn list(header: &str) -> Listing {
    let after_comment = |part| str::split_once(part, "*/").map_or(part, |(_, code)| code);
    let code: String = header.split("/*").map(after_comment).collect();
    let lines = code.lines().map(|line| line.split("//").next().unwrap_or_default().trim());
    let (directives, rest): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('#'));
    let rest = rest.join(" ").replace("extern \"C\" {", "");
    let constants = directives.into_iter().filter(|line| line.starts_with("#define"));
    let declarations = rest.split_inclusive(';').filter(|part| part.ends_with(';'));
    let tidy = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    constants.chain(declarations).map(tidy).collect()
}
