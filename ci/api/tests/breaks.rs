//! Plants breaks in a small library, header and command, and sees that each is caught.
#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::{env, fs, path::Path, process::Command};

const LIBRARY: &str = "
pub trait Function { fn size(&self) -> u32; fn is_cold(&self) -> bool { false } }
#[non_exhaustive] pub enum Kind { Plain }
#[derive(Clone)] pub struct Body(u8);
impl Body { pub fn new() -> Self { Self(0) } }
pub mod cost { #[derive(Clone)] pub struct Cost(u8); impl Cost { pub fn total(&self) {} } }
pub fn check(_: &Body) -> Kind { Kind::Plain }
#[doc(hidden)] pub struct Inner;
/// Shared: it may change in any release.
pub mod shared { pub enum Open { One } impl Open { pub fn count(&self) {} } }
";
const UNCHANGED: (&str, &str) = ("pub", "pub");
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
    let stored = fs::read_to_string(folder.join("lib.rs"));
    for (name, text) in [("lib.rs", LIBRARY), ("toy.h", HEADER), ("toy", COMMAND)] {
        fs::write(folder.join(name), text.replace(from, to)).unwrap();
    }
    fs::write(folder.join("toy.probes"), "toy check file").unwrap();
    fs::set_permissions(folder.join("toy"), fs::Permissions::from_mode(0o755)).unwrap();
    if stored.ok() != Some(LIBRARY.replace(from, to)) {
        let mut rustdoc = Command::new("rustdoc");
        rustdoc.args(["lib.rs", "-Zunstable-options", "--output-format=json", "--out-dir=."]);
        assert!(
            rustdoc.env("RUSTC_BOOTSTRAP", "1").current_dir(folder).status().unwrap().success()
        );
    }
    let output = Command::new(env!("CARGO_BIN_EXE_regproof-api"))
        .args(flags)
        .args(["--changelog", "changes", "listings", "lib.json", "toy.h", "toy.probes"])
        .env("PATH", format!("{}:{}", folder.display(), env::var("PATH").unwrap()))
        .current_dir(folder)
        .output()
        .unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

/// A folder that has the listings of the three as they are, and an empty changelog.
fn released() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("listings")).unwrap();
    fs::write(folder.path().join("changes"), "").unwrap();
    assert_eq!(errors(folder.path(), UNCHANGED, &["--add"]), "");
    assert_eq!(errors(folder.path(), UNCHANGED, &[]), "");
    folder
}

#[test]
fn each_break_is_caught_and_an_addition_is_none() {
    let folder = released();
    let folder = folder.path();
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
        ("_: &Body", "_: shared::Open", "names a hidden or foreign type"),
        (
            "pub fn check",
            "/** it may change in any release */ pub fn check",
            "broken: pub fn check(",
        ),
        ("{ Plain }", "{ Plain, Other(Inner) }", "names a hidden or foreign type"),
    ] {
        let errors = errors(folder, (from, to), &[]);
        assert!(errors.contains(error), "{from} -> {to}: {errors}");
    }
    assert_eq!(errors(folder, ("fn count", "fn size"), &[]), "");
    let added = ("{ Plain }", "{ Plain, Other }");
    assert!(errors(folder, added, &[]).contains("new, to promise with --add: pub Kind::Other"));
    assert_eq!(errors(folder, added, &["--add"]), "");
    assert!(errors(folder, UNCHANGED, &["--add"]).contains("broken: pub Kind::Other"));
}

#[test]
fn a_line_goes_only_with_its_own_upgrade_step() {
    let folder = released();
    let folder = folder.path();
    let with = |entries: &str, change| {
        let changes = format!("# Changes\n\n## Next\n\n{entries}\n");
        fs::write(folder.join("changes"), changes).unwrap();
        errors(folder, change, &[])
    };
    // What is taken out or replaced, a name that lets it go, and one that does not.
    for (change, name, other) in [
        (("#define TOY_OK 0", ""), "TOY_OK", "TOY"),
        (("int toy_check(const char *name,\n  int n);", ""), "toy_check()", "name"),
        (("-e, ", ""), "toy check -e", "toy check"),
        ((", asm", ""), "--emit asm", "--emit"),
        (("\"line\": 1", ""), "errors[].line", "errors"),
        (("pub fn new", "fn new"), "Body::new", "Body"),
        (("pub fn new", "fn new"), "lib::Body::new()", "Cost::new"),
        (("pub fn total", "fn total"), "Cost::total", "cost"),
        (("pub mod cost", "mod cost"), "cost", "total"),
    ] {
        assert_eq!(with(&format!("- `{name}` is gone.\n  Upgrade: do without."), change), "");
        let errors = with(&format!("- `{other}` has changed. Upgrade: do without."), change);
        assert!(errors.contains("broken"), "{other}: {errors}");
    }
    let change = ("exit 1", "exit 2");
    assert!(!with("`toy check` exits with 2. Upgrade: expect it.", change).contains("broken"));
    for entries in [
        "- `toy check` exits with 2.",
        "- toy check exits with 2. Upgrade: expect it.",
        "- `toy check` exits with 2.\n- Upgrade: expect it.",
        "`toy check` exits with 2.\n\nUpgrade: expect it.",
        "## Earlier\n\n- `toy check` exits with 2. Upgrade: expect it.",
    ] {
        assert!(with(entries, change).contains("has \"Upgrade:\" and `check`"), "{entries}");
    }

    let change = ("#define TOY_OK 0", "");
    with("- `TOY_OK` is gone. Upgrade: write 0.", change);
    assert_eq!(errors(folder, change, &["--add"]), "");
    assert_eq!(with("", change), "", "the line has left the listing");
}
