//! `corners/mod.rs` and its translation, at the edges of each width.

use crate::corners::{self, CASES, Memory};
use crate::{array::Array, lean};
use regproof_fuzz::catch;
use std::io::Write;

const MAIN: &str = r#"
def main : IO Unit := do
  for line in ← (← IO.getStdin).lines do
    let [case, a, b] := (line.splitOn " ").map String.toNat! | return
    IO.println <| match Corners.run ⟨#[], 0⟩ case a b with
      | some (memory, result) => s!"{result} {memory.total} {memory.items.toList}"
      | none => "fails"
"#;

const EDGES: [u64; 18] = [
    0,
    1,
    2,
    3,
    4,
    7,
    8,
    31,
    33,
    64,
    128,
    255,
    256,
    65_535,
    65_537,
    (1 << 32) - 1,
    1 << 32,
    u64::MAX,
];

/// The inputs on which the Rust differs from the translation, once that has been through `edit`.
fn differences(edit: impl Fn(&str) -> String) -> Vec<String> {
    let root = "proofs/translate/tests/translation/corners/mod.rs";
    let files = regproof_translate::translate(root, "Corners", &lean::read).unwrap();
    let mut program = tempfile::Builder::new().suffix(".lean").tempfile().unwrap();
    write!(program, "{}{MAIN}", edit(&files["Top.lean"])).unwrap();
    let (mut lines, mut expected) = (Vec::new(), Vec::new());
    for case in 0..CASES {
        for (a, b) in EDGES.into_iter().flat_map(|a| EDGES.map(|b| (a, b))) {
            let mut memory = Memory { items: Array::default(), total: 0 };
            lines.push(format!("{case} {a} {b}"));
            expected.push(match catch(|| Ok(corners::run(&mut memory, case, a, b))) {
                Ok(Ok(result)) => format!("{result} {} {:?}", memory.total, memory.items.0),
                _ => "fails".into(),
            });
        }
    }
    let found = lean::run(program.path().to_str().unwrap(), &lines);
    let differing = (0..lines.len()).filter(|&at| found[at] != expected[at]);
    differing.map(|at| format!("{}: {} and not {}", lines[at], found[at], expected[at])).collect()
}

#[test]
fn the_corners_and_their_translation_agree() {
    assert_eq!(differences(str::to_owned), [""; 0]);
}

#[test]
fn planted_mistranslations_show() {
    let faults = [
        ("Rust.add 8", "Rust.add 16"),
        ("Rust.wrappingSub 16", "Rust.wrappingSub 32"),
        ("Rust.shl 8", "Rust.shl 64"),
        ("Rust.trailingZeros 8", "Rust.trailingZeros 64"),
        ("Rust.div a b", "some (a / b)"),
    ];
    for (right, wrong) in faults {
        assert!(!differences(|text| text.replace(right, wrong)).is_empty(), "{wrong}");
    }
}
