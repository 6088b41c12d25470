//! What a compiler takes on by depending on the checker.

use std::{fs, path::Path, process::Command};

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_data_model_of_lir_is_the_only_dependency_with_any_features_on_any_target() {
    let arguments = "tree --offline -p regproof-checker --all-features --target all \
                     --edges normal,build --prefix none --format {lib}:{f}";
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(arguments.split_whitespace()).current_dir(HERE).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    // Each is a library, and its features that are on.
    assert_eq!(lines.collect::<Vec<_>>(), ["regproof_checker:", "regproof_lir:"]);
}

/// In a `no_std` crate, `extern crate` is the only way to reach `std`.
#[test]
fn neither_crate_links_std() {
    for sources in ["src", "../lir/src"].map(|folder| Path::new(HERE).join(folder)) {
        let root = fs::read_to_string(sources.join("lib.rs")).unwrap();
        assert!(root.lines().any(|line| line == "#![no_std]"), "{}", sources.display());
        let (mut pending, mut linked) = (vec![sources], Vec::new());
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
                continue;
            }
            let text = fs::read_to_string(path).unwrap();
            linked.extend(text.lines().filter(|l| l.contains("extern crate")).map(String::from));
        }
        assert_eq!(linked, ["extern crate alloc;"]);
    }
}
