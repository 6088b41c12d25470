//! Files that a release wrote or read, which every later one must open. Add files; never edit one.

use crate::{files_in, regproof, root};
use std::fs;

#[test]
fn stored_files_keep_their_meaning() {
    for file in files_in(&root().join("cli/tests/stored"), ".lir") {
        let text = fs::read_to_string(&file).unwrap();
        let count = text.lines().filter(|line| line.starts_with("function ")).count();
        // An allocation is accepted, and executes, only if every constraint is read as it was meant.
        let is_right = !file.contains("-wrong");
        let verdicts = regproof(&["run", &file, "--json"], "").exits((!is_right).into()).verdicts();
        assert_eq!(
            verdicts.iter().filter(|verdict| verdict.1 == is_right).count(),
            count,
            "{file}"
        );
    }
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let stderr = regproof(&["check", "-"], "lir 3\n").exits(2).stderr;
    assert!(stderr.contains("version"), "{stderr}");
}
