//! Runs Lean programs on the translation.

use std::fmt::Debug;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::{fs, io};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn read(path: &Path) -> io::Result<String> {
    fs::read_to_string(repository().join(path))
}

fn lake(arguments: &[&str], input: &str) -> String {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let mut command = Command::new(repository().join("ci/proofs"));
    let output = command.arg("lake").args(arguments).stdin(file).output().unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "lake {arguments:?}: {printed:.4000}{errors}");
    printed
}

/// What `program`, whose path is from `proofs`, prints for each of `lines`.
pub fn run(program: &str, lines: &[String]) -> Vec<String> {
    static BUILD: Once = Once::new();
    BUILD.call_once(|| {
        let files = regproof_translate::translate("checker/src/kernel/mod.rs", "Kernel", &read);
        regproof_translate::write(&repository().join("proofs/Kernel"), &files.unwrap()).unwrap();
        lake(&["build", "Test"], "");
    });
    let printed = lake(&["env", "lean", "--run", program], &(lines.join("\n") + "\n"));
    assert_eq!(printed.lines().count(), lines.len());
    printed.lines().map(String::from).collect()
}

/// The numbers, variants and brackets of `value`, which `proofs/Test/Words.lean` reads and writes.
pub fn words(value: &impl Debug) -> String {
    let text = format!("{value:?}").replace(" {", "{").replace('[', "[ ").replace(']', " ] ");
    let pieces = text.split_inclusive([' ', ',', ':', '{', '}', '(', ')']);
    let unnamed = pieces.filter(|piece| !piece.ends_with([':', '{', '(']));
    let words = unnamed.map(|piece| piece.trim_end_matches([' ', ',', '}', ')']));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
