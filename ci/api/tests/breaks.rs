//! Plants breaks in a small library, header and command, and sees that each is caught.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::{env, fs, path::Path, process::Command};

const LIBRARY: &str = "
pub trait Function { fn size(&self) -> u32; fn is_cold(&self) -> bool { false } }
#[non_exhaustive] pub enum Kind { Plain }
#[derive(Clone)] pub struct Body(u8);
pub fn check(_: &Body) -> Kind { Kind::Plain }
#[doc(hidden)] pub struct Inner;
";
const HEADER: &str =
    "/* A comment; */\n#define TOY_OK 0\nint toy_check(const char *name,\n  int n);";
const COMMAND: &str = r#"#!/bin/sh
case "$*" in
  -h) printf 'Commands:\n  check  Checks\n' ;;
  'check -h') echo '  -e, --emit <FORM>  What [default: lir] [possible values: lir, asm]' ;;
  *) echo '{"ok": false, "errors": [{"line": 1}]}'; exit 1 ;;
esac"#;

/// Writes the three with `from` replaced by `to`, and gives the check's errors.
fn errors(folder: &Path, (from, to): (&str, &str), flags: &[&str]) -> String {
    for (name, text) in [("lib.rs", LIBRARY), ("toy.h", HEADER), ("toy", COMMAND)] {
        fs::write(folder.join(name), text.replace(from, to)).unwrap();
    }
    fs::write(folder.join("toy.probes"), "toy check file").unwrap();
    fs::set_permissions(folder.join("toy"), fs::Permissions::from_mode(0o755)).unwrap();
    if LIBRARY.contains(from) || !folder.join("lib.json").exists() {
        let mut rustdoc = Command::new("rustdoc");
        rustdoc.args(["lib.rs", "-Zunstable-options", "--output-format=json", "--out-dir=."]);
        assert!(
            rustdoc.env("RUSTC_BOOTSTRAP", "1").current_dir(folder).status().unwrap().success()
        );
    }
    let output = Command::new(env!("CARGO_BIN_EXE_regproof-api"))
        .args(flags)
        .args(["listings", "lib.json", "toy.h", "toy.probes"])
        .env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()))
        .current_dir(folder)
        .output()
        .unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn each_break_is_caught_and_an_addition_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, unchanged) = (folder.path(), ("pub", "pub"));
    fs::create_dir(folder.join("listings")).unwrap();
    assert_eq!(errors(folder, unchanged, &["--add"]), "");
    assert_eq!(errors(folder, unchanged, &[]), "");
    for (from, to, error) in [
        ("TOY_OK 0", "TOY_OK 1", "broken: #define TOY_OK 0"),
        ("int n", "long n", "broken: int toy_check(const char *name, int n);"),
        ("-e, ", "", "broken: toy check -e takes a value"),
        (", asm", "", "broken: toy check --emit takes asm"),
        ("default: lir", "default: asm", "broken: toy check --emit is lir by default"),
        ("exit 1", "exit 2", "broken: `toy check file` exits with 1"),
        ("\"line\": 1", "\"line\": \"1\"", "broken: `toy check file` has .errors[].line: number"),
        ("  check  ", "  judge  ", "`toy judge` has no probe"),
        ("_: &Body", "_: Body", "broken: pub fn check("),
        ("pub fn check", "#[doc(hidden)] pub fn check", "broken: pub fn check("),
        ("#[derive(Clone)]", "", "broken: impl Clone for Body"),
        ("Body(u8)", "Body(*const u8)", "broken: impl Send for Body"),
        (" { false }", ";", "broken: pub trait Function"),
        ("#[doc(hidden)]", "pub enum Closed { A } #[doc(hidden)]", "needs #[non_exhaustive]"),
        ("Body(u8)", "Body(pub u8)", "needs #[non_exhaustive]"),
        ("_: &Body", "_: Option<Inner>", "names a hidden or foreign type"),
        ("{ Plain }", "{ Plain, Other(Inner) }", "names a hidden or foreign type"),
    ] {
        let errors = errors(folder, (from, to), &[]);
        assert!(errors.contains(error), "{from} -> {to}: {errors}");
    }
    let added = ("{ Plain }", "{ Plain, Other }");
    assert!(errors(folder, added, &[]).contains("new, to promise with --add: pub Kind::Other"));
    assert_eq!(errors(folder, added, &["--add"]), "");
    assert!(errors(folder, unchanged, &["--add"]).contains("broken: pub Kind::Other"));
}
