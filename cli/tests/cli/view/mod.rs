//! `regproof view` as a command. `page.rs` and `places.rs` test what it writes.

#[cfg(unix)]
mod browser;
#[cfg(unix)]
mod chromium;
#[cfg(unix)]
mod firefox;
#[cfg(unix)]
mod page;
#[cfg(unix)]
mod places;

use crate::{CLOBBERED, SUM, regproof};
use tempfile::TempDir;

/// Needs a block on the edge from b0 to b2, unless v0 stays where it is.
const CRITICAL: &str = r#"function f for x64 frame 0 {
b0:
  v0:int@rdi, v1:int@rsi = "entry"
  "branch" v1@rsi -> b1, b2
b1:
  move rsi -> rdi
  "jump" -> b2
b2:
  v2:int = phi b0 v0, b1 v1
  "return" v2@rdi
}
"#;

/// The same function, with a block on that edge.
const SPLIT: &str = r#"function f for x64 frame 8 {
b0:
  v0:int@rdi, v1:int@rsi = "entry"
  move rdi -> [0]
  "branch" v1@rsi -> b1, b7
b7:
  move [0] -> rsi
  "jump" -> b2
b1:
  "jump" -> b2
b2:
  v2:int = phi b1 v1, b7 v0
  "return" v2@rsi
}
"#;

/// The path of a new file in `folder`, which holds `text`.
fn file(folder: &TempDir, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    path.to_str().unwrap().into()
}

#[test]
fn the_page_is_the_same_in_a_file_and_with_any_threads() {
    let folder = TempDir::new().unwrap();
    let (out, input) = (file(&folder, "page.html", ""), [SUM, SPLIT, SUM].concat());
    let page = regproof(&["view", "-", "-j", "1"], &input).exits(0).stdout;
    assert!(page.starts_with("<!doctype html>") && page.ends_with("</html>\n"));
    assert_eq!(regproof(&["view", "-", "-j", "3", "-o", &out], &input).exits(0).stdout, "");
    assert_eq!(std::fs::read_to_string(&out).unwrap(), page);
    assert_eq!(regproof(&["view", "-", "-o", "-"], &input).exits(0).stdout, page);
    assert_ne!(regproof(&["view", "-", "--algorithm", "simple"], &input).exits(0).stdout, page);
}

#[test]
fn a_wrong_allocation_gets_its_page_and_the_error_of_check() {
    let folder = TempDir::new().unwrap();
    let out = file(&folder, "page.html", "");
    let outcome = regproof(&["view", "-", "-o", &out], CLOBBERED).exits(1);
    assert_eq!(outcome.stderr, regproof(&["check", "-"], CLOBBERED).stderr);
    assert!(std::fs::read_to_string(&out).unwrap().contains("v1 is not in rdx when it is read"));

    let wrong = file(&folder, "wrong.lir", &SPLIT.replace("v2@rsi", "v2@rdi"));
    let outcome = regproof(&["view", "-", "--against", &wrong], CRITICAL).exits(1);
    assert!(outcome.stderr.contains("wrong.lir:13:12") && outcome.stdout.ends_with("</html>\n"));
}

#[test]
fn bad_input_leaves_the_output_as_it_was() {
    let folder = TempDir::new().unwrap();
    let out = file(&folder, "page.html", "before");
    let undefined = [SUM, &SPLIT.replace("v2@rsi", "v3@rsi")].concat();
    for (arguments, input, message) in [
        (&[][..], &*undefined, "v3"),
        (&[], "function", "expected"),
        (&["--function", "absent"], SUM, "<stdin> has no function `absent`"),
        (&["--against", "absent.lir"], SUM, "cannot read absent.lir"),
        (&["--against", "-"], SUM, "standard input can be read only once"),
        (&["--against", "examples/sum.lir"], SPLIT, "examples/sum.lir has no such function"),
    ] {
        let outcome = regproof(&[&["view", "-", "-o", &out], arguments].concat(), input).exits(2);
        assert!(outcome.stderr.contains(message), "{}", outcome.stderr);
        assert_eq!(std::fs::read_to_string(&out).unwrap(), "before");
    }
    assert_eq!(regproof(&["view", "-"], undefined).exits(2).stdout, "");
    let nowhere = format!("{out}/page.html");
    assert!(regproof(&["view", "-", "-o", &nowhere], SUM).exits(2).stderr.contains("cannot write"));
}

#[test]
fn against_takes_only_the_same_function() {
    let folder = TempDir::new().unwrap();
    let first = file(&folder, "first.lir", CRITICAL);
    let against = |other: &str| regproof(&["view", &first, "--against", "-"], other);
    against(&[SUM, SPLIT].concat()).exits(0);
    for (from, to, message, line) in [
        ("\"return\"", "\"exit\"", "the opcode differs", 13),
        ("v2@rsi", "v2(any)@rsi", "this operand differs", 13),
        ("b1 v1, b7 v0", "b1 v1, b7 v1", "this phi input differs", 12),
        ("  move [0] -> rsi", "  \"more\"", "the added block b7", 6),
        ("for x64", "for x64_windows", "the machine differs", 1),
    ] {
        let outcome = against(&SPLIT.replace(from, to)).exits(2);
        let is_clear = [message, &format!("<stdin>:{line}:")].map(|it| outcome.stderr.contains(it));
        assert!(is_clear == [true; 2] && outcome.stdout.is_empty(), "{}", outcome.stderr);
    }
}

#[test]
fn json_gives_the_overheads_of_stats() {
    let folder = TempDir::new().unwrap();
    let (out, other) = (file(&folder, "page.html", ""), file(&folder, "other.lir", SPLIT));
    let arguments = ["view", "-", "--json", "--function", "f", "--against", &other, "-o", &out];
    let objects = regproof(&arguments, [SUM, CRITICAL].concat()).exits(0).objects();
    let stats = regproof(&["stats", "-", "--json"], [CRITICAL, SPLIT].concat()).exits(0).objects();
    assert_eq!(objects.len(), 1);
    assert_eq!(objects[0]["overhead"], stats[0]["overhead"]);
    assert_eq!(objects[0]["overhead_against"], stats[1]["overhead"]);
    assert!(regproof(&["view", "-", "--json"], SUM).exits(2).stderr.contains("-o page.html"));
}
