//! What is read, what is refused, and what a refusal says.

use regproof_json::{Reply, parse, print, to_lir};
use regproof_lir::text;

/// A document as a person may type it, with all that has a default left out.
const TYPED: &str = r#"{
  "machines": [{"name": "m", "classes": [{"name": "int", "size": 8}],
                "registers": [{"name": "r0", "class": "int"}, {"name": "r1", "class": "int"}]}],
  "functions": [{"name": "f", "machine": "m", "values": ["int"],
    "blocks": [
      {"insts": [{"opcode": "def", "operands": [{"role": "output", "value": 0}]}],
       "successors": [{"block": 1, "unsplittable": true}]},
      {"insts": [{"opcode": "use", "operands": [{"role": "input", "value": 0}]}]}],
    "allocation": {"frame": 8, "blocks": [
      {"insts": [{"locations": ["r0"]}]},
      {"insts": [{"moves": [{"from": "r0", "to": 0}, [{"from": 0, "to": "r1"}]], "locations": ["r1"]}]}]}}]
}"#;

#[test]
fn a_typed_document_reads_however_it_is_saved() {
    let clean = to_lir(&parse(TYPED).unwrap());
    assert!(clean.contains("  move r0 -> [0]\n  move [0] -> r1\n  \"use\" v0@r1\n"), "{clean}");
    for saved in [format!("\u{feff}{TYPED}\n\n"), TYPED.replace('\n', "\r\n").replace("  ", "\t")] {
        assert_eq!(to_lir(&parse(&saved).unwrap()), clean);
    }
    assert_eq!(parse(&TYPED.repeat(2)).unwrap().functions.len(), 2);
}

#[test]
fn a_fault_is_refused_with_its_place_and_its_cause() {
    let (input, first) = (r#""role": "input", "value": 0"#, r#"{"locations": ["r0"]}"#);
    for (old, new, expected) in [
        ("{\n", "{\"version\": 2, \"new\": 1,", "line 1 column 13: this is version 2"),
        ("\"size\": 8", "\"size\": 7", "machines[0].classes[0]: size 7 is not a power"),
        (
            "\"r1\", \"class\": \"int\"",
            "\"r1\", \"class\": \"x\"",
            "registers[1]: machine \"m\" has no class",
        ),
        ("\"machine\": \"m\"", "\"machine\": 1", "functions[0]: there is no machine 1"),
        ("\"machine\": \"m\"", "\"machine\": \"z80\"", "use one of x64,"),
        ("\"use\",", "\"use\", \"clobers\": [],", "line 8 column 44: unknown field `clobers`"),
        ("\"use\",", "\"a\\\"b\",", "has a quote"),
        (
            "\"use\",",
            "\"use\", \"literals\": [{\"after\": 0, \"number\": \"1, v0\"}],",
            "is no number",
        ),
        ("\"block\": 1", "\"block\": 2", "blocks[0].successors[0]: there is no block 2"),
        (input, r#""role": "input", "value": 1"#, "insts[0].operands[0]: there is no value 1"),
        (input, r#""role": "input", "value": 0, "reg": "r0""#, "its `policy` does not take"),
        (input, r#""role": "input", "value": 0, "policy": "fixed""#, "needs the field `reg`"),
        (input, r#""role": "snapshot", "value": 0, "policy": "reg""#, "policy is `any`"),
        (first, r#"{"locations": []}"#, "allocation.blocks[0].insts[0]: `locations` must have"),
        (first, r#"{"locations": ["r2"]}"#, "locations[0]: machine \"m\" has no register \"r2\""),
        (first, r#"{"locations": [-8]}"#, "expected a location"),
        (first, r#"{"locations": [{"arg": 0, "out": 0}]}"#, "expected a location"),
        ("\"to\": 0}", "\"too\": 0}", "unknown field `too`"),
        // The text form would lose each of these, and the checker then pass it.
        (
            first,
            r#"{"locations": ["r0"], "roots": [{"value": 0, "location": 0}]}"#,
            "only a safepoint",
        ),
        (first, r#"{"locations": ["r0"], "live": ["r0"]}"#, "only a safepoint"),
        ("[\"r0\"]}]", r#"["r0"]}], "edges": [[{"from": "r0", "to": 0}]]"#, "unsplittable"),
    ] {
        assert!(TYPED.contains(old), "{old}");
        let error = parse(&TYPED.replacen(old, new, 1)).expect_err(new).to_string();
        assert!(error.contains(expected), "{new}: {error}");
    }
}

#[test]
fn no_cut_or_changed_digit_causes_a_panic() {
    let stored = print(&text::parse(include_str!("../../c/tests/all.lir")).unwrap());
    (1..TYPED.len()).for_each(|end| assert!(parse(&TYPED[..end]).is_err()));
    let (mut read, mut refused) = (0, 0);
    for (at, _) in stored.match_indices(|c: char| c.is_ascii_digit()) {
        for number in ["0", "7", "65536", "4294967295"] {
            match parse(&format!("{}{number}{}", &stored[..at], &stored[at + 1..])) {
                Ok(module) => read += usize::from(!to_lir(&module).is_empty()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(read > 100 && refused > 100, "{read} {refused}");
}

#[test]
fn machines_that_share_a_name_and_numbers_with_gaps_are_kept() {
    let file = |regs| {
        format!(
            "machine m {{\n  class int size 8\n    regs {regs}\n}}\n\nfunction f for m {{\nb7:\n  v90:int = \"a\"\n  v3:int = \"b\" v90, 0x1f\n}}\n"
        )
    };
    let source = format!("lir 1\n\n{}\n{}\n{}", file("a"), file("b"), file("a"));
    let document = print(&text::parse(&source).unwrap());
    assert_eq!(to_lir(&parse(&document).unwrap()), source);
}

#[test]
fn a_reply_is_an_allocation_a_document_or_declined() {
    let unit = parse(TYPED).unwrap().functions.remove(0);
    let (machine, body, allocation) = (&unit.machine, &unit.body, unit.allocation.unwrap());
    let reply = |source: &str| Reply::parse(source, machine, body);
    let short = regproof_json::print_allocation(machine, body, &allocation);
    assert!(matches!(reply(&short), Ok(Reply::Allocation(read)) if *read == allocation));
    assert!(matches!(reply(TYPED), Ok(Reply::Document(_))));
    let declined = regproof_json::print_declined("no \"calls\"");
    assert!(matches!(reply(&declined), Ok(Reply::Declined(it)) if it == "no \"calls\""));
    assert!(reply(r#"{"frame": 0}"#).unwrap_err().cause().contains("missing field `blocks`"));
}
