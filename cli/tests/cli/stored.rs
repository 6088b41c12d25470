//! Files that a release wrote or read, which every later one must open. Add files; never edit one.

use crate::{files_in, regproof, root};
use std::fs;

/// The allocations that were wrong when they were stored, as a file, a line and the rule.
const ALWAYS_WRONG: [(&str, u32, &str); 5] = [
    ("1-wrong.lir", 14, "clobber"),
    ("2-wrong.lir", 17, "clobber"),
    // The allocator of that release left a traced temp out of `live(...)`.
    ("1-executable.lir", 99, "temps_kept"),
    ("1-executable.lir", 245, "temps_kept"),
    ("1-executable.lir", 503, "temps_kept"),
];

#[test]
fn stored_files_keep_their_meaning() {
    for file in files_in(&root().join("cli/tests/stored"), ".lir") {
        let text = fs::read_to_string(&file).unwrap();
        let count = text.lines().filter(|line| line.starts_with("function ")).count();
        let wrong: Vec<_> = ALWAYS_WRONG.iter().filter(|wrong| file.ends_with(wrong.0)).collect();
        let status = (!wrong.is_empty()).into();
        // An allocation is accepted, and executes, only if every constraint is read as it was meant.
        let verdicts = regproof(&["run", &file, "--json"], "").exits(status).verdicts();
        let accepted = verdicts.iter().filter(|verdict| verdict.1).count();
        assert_eq!(accepted, count - wrong.len(), "{file}");
        for (name, line, rule) in wrong {
            let stderr = regproof(&["check", &file], "").exits(1).stderr;
            let blames = |error: &str| error.contains(&format!("{name}:{line}:"));
            let error = stderr.split("error[").find(|error| blames(error));
            assert!(error.is_some_and(|error| error.starts_with(rule)), "{stderr}");
        }
        let fresh = regproof(&["alloc", &file], "").exits(0).stdout;
        assert_eq!(regproof(&["run", "-", "--json"], fresh).exits(0).verdicts().len(), count);
    }
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let stderr = regproof(&["check", "-"], "lir 3\n").exits(2).stderr;
    assert!(stderr.contains("version"), "{stderr}");
}

#[test]
fn stored_json_says_what_its_text_does() {
    for file in files_in(&root().join("cli/tests/stored"), ".json") {
        let text = file.replace("json-1-of-", "").replace(".json", ".lir");
        let verdicts = regproof(&["check", &file, "--original", &text, "--json"], "").exits(0);
        assert_eq!(
            verdicts.verdicts(),
            regproof(&["run", &text, "--json"], "").exits(0).verdicts()
        );
    }
}
