//! `--allocator-cmd` in `cmd`.
#![cfg(windows)]

use crate::regproof;

#[test]
fn a_quoted_path_runs_and_a_missing_command_is_no_crash() {
    let folder = tempfile::tempdir().unwrap();
    let (copy, out) = (folder.path().join("my allocator.exe"), folder.path().to_str().unwrap());
    std::fs::copy(env!("CARGO_BIN_EXE_regproof"), &copy).unwrap();
    for (line, status) in [
        (&*format!("\"{}\" alloc \"-\"", copy.display()), 0),
        (&*format!("\"{}\" no-such-command", copy.display()), 1),
        ("no-such-allocator", 2),
        (r".\no-such-allocator.exe", 2),
        (r#""no such\folder\allocator.exe" -"#, 2),
    ] {
        let arguments = ["fuzz", "--cases", "2", "--only", "any", "--out", out, "--allocator-cmd"];
        regproof(&[&arguments[..], &[line]].concat(), "").exits(status);
    }
}
