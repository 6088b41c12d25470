//! Names that need quotes, through every command.

use crate::{regproof, root};
use std::fs;

pub const NAMES: [&str; 16] = [
    "<Vec<T, A> as Drop>::drop",
    "wasm-function[12]",
    " two  words ",
    "say \"hi\"; bye",
    "back\\slash\\",
    "line\nf: ok\r\n}",
    "</script><!--",
    "../x",
    "größe 寄存器",
    "",
    "a = b @c -> d",
    "\u{1b}[31m\u{ffff}",
    "-100%#",
    "operator*",
    "rax",
    "1",
];

pub fn quoted(name: &str) -> String {
    let escaped = name.chars().map(|c| match c {
        '"' | '\\' | '\0'..' ' => c.escape_default().collect(),
        _ => String::from(c),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

/// An opaque function with a loop, which has `name` for itself, its machine, a register, a type and
/// a label.
pub fn opaque(name: &str) -> String {
    let it = quoted(name);
    format!(
        "machine {it} {{\nclass int size 8\nregs {it} \"$t0\"\ntype {it} of int\n}}\n\
         function {it} for {it} {{\nlabel {it} = v0\nb0:\n\
         v0:{it}({it}), v1:int(\"$t0\") = \"entry\"\n\"jump\" -> b1\n\
         b1:\nv2:{it} = phi b0 v0, b1 v3\nv3:{it} = \"op\" v2(\"$t0\") clobbers({it})\n\
         \"branch\" v1 -> b1, b2\nb2:\n\"return\" v0({it})\n}}\n"
    )
}

/// A function for each name, which returns one more than the one before, by calling it.
fn program() -> String {
    let function = |(at, name): (usize, &&str)| {
        let first = match at.checked_sub(1) {
            Some(before) => format!("call {}", quoted(NAMES[before])),
            None => "const 0".into(),
        };
        format!(
            "function {} for x64 {{\nb0:\nv0:i64 = {first}\njump -> b1\n\
             b1:\nv1:i64 = add v0, 1\nreturn v1\n}}\n",
            quoted(name)
        )
    };
    NAMES.iter().enumerate().map(function).collect()
}

#[test]
fn names_survive_every_command() {
    let folder = tempfile::tempdir().unwrap();
    let [original, page] = ["in.lir", "page"].map(|name| folder.path().join(name));
    let (original, page) = (original.to_str().unwrap(), page.to_str().unwrap());
    let all_ok = NAMES.map(|name| (name.to_owned(), true));
    for source in [NAMES.map(opaque).concat(), program()] {
        fs::write(original, &source).unwrap();
        let allocated = regproof(&["alloc", original], "").exits(0).stdout;
        assert_eq!(regproof(&["alloc", "-"], &allocated).exits(0).stdout, allocated);
        let optimized = regproof(&["opt", original], "").exits(0).stdout;
        assert_eq!(regproof(&["run", "-", "--json"], optimized).exits(0).verdicts(), all_ok);
        let uses: &[&[&str]] = &[
            &["alloc"],
            &["check", "--original", original],
            &["check", "--fill-safepoints"],
            &["opt"],
            &["stats"],
            &["run"],
            &["view", "--against", original, "-o", page],
            #[cfg(feature = "z3")]
            &["prove"],
        ];
        for arguments in uses {
            let outcome = regproof(&[arguments, &["-", "--json"][..]].concat(), &allocated);
            assert_eq!(outcome.exits(0).verdicts(), all_ok, "{arguments:?}");
        }
        regproof(&["fuzz", "--replay", original], "").exits(0);
    }
}

#[test]
fn a_function_is_called_by_any_name() {
    for (at, name) in NAMES.iter().enumerate() {
        let outcome = regproof(&["run", "-", "--json", &format!("--function={name}")], program());
        assert_eq!(outcome.exits(0).objects()[at]["call"]["result"], (at + 1).to_string());
    }
}

#[test]
fn no_name_forges_a_line_or_reaches_the_terminal() {
    let text = regproof(&["run", "-"], program()).exits(0).stdout;
    assert!(text.contains("\n\"wasm-function[12]\"() = 2\n"), "{text}");
    let failure = regproof(&["check", "-"], program()).exits(2).stderr;
    for text in [text, failure] {
        assert!(!text.contains(['\u{1b}', '\r']), "{text}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("f: ok")), "{text}");
    }
}

#[test]
fn a_bad_bare_name_spares_the_other_functions() {
    let source = "function Vec<T>::push for x64 {\nb0:\nreturn\n}\n".to_owned() + &program();
    for command in ["alloc", "opt", "stats", "run"] {
        let outcome = regproof(&[command, "-", "--json"], &source).exits(2);
        assert!(outcome.stderr.contains("double quotes"), "{}", outcome.stderr);
        assert_eq!(outcome.verdicts().iter().filter(|(_, ok)| *ok).count(), NAMES.len());
    }
    let objects = regproof(&["run", "-", "--json"], &source).objects();
    assert_eq!(objects[1]["call"]["result"], "1");
}

#[test]
fn a_promise_for_a_quoted_name_is_for_that_name_alone() {
    let hash = fs::read_to_string(root().join("examples/naive_hash.lir")).unwrap();
    let guards = |name: &str, promise: &str| {
        let source = hash.replace("exact_rest", &quoted(name));
        regproof(&["opt", "-", "--exact", promise], source)
            .exits(0)
            .stdout
            .matches(".checked")
            .count()
    };
    assert_eq!(guards("f<T, U>", r#"other,"f<T, U>""#), 1);
    assert_eq!(guards(r#"a"b\"#, r#""a\"b\\""#), 1);
    assert_eq!(guards("operator*", r#""operator*""#), 1);
    assert_eq!(guards("operator+", r#""operator*""#), 5);
    regproof(&["opt", "-", "--exact", "\"open"], hash).exits(2);
}

#[test]
#[cfg(unix)]
fn a_finding_keeps_its_names_and_stays_in_its_folder() {
    for name in NAMES {
        let bench = crate::bench::Bench::new();
        fs::write(bench.file("in.lir"), opaque(name)).unwrap();
        let reduce = "regproof reduce in.lir --json --junit report.xml --allocator-cmd";
        let outcome = bench.shell(&format!("{reduce} 'grep ^function >&2; exit 1'")).exits(1);
        let finding = &outcome.objects()[0];
        let file = std::path::Path::new(finding["file"].as_str().unwrap());
        assert!(finding["function"] == name && file.parent() == Some("findings".as_ref()));
        let replay = format!("{} --json", finding["replay"].as_str().unwrap());
        assert_eq!(bench.shell(&replay).exits(1).objects()[0]["function"], name);
        bench
            .shell("python3 -c 'import xml.etree.ElementTree as t; t.parse(\"report.xml\")'")
            .exits(0);
    }
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_assembly_assembles() {
    let bench = crate::bench::Bench::new();
    let assembled = |source: &str| {
        let assembly = regproof(&["alloc", "-", "--emit", "asm"], source).exits(0).stdout;
        fs::write(bench.file("in.s"), assembly).unwrap();
        bench.shell("as --fatal-warnings in.s -o out.o; objdump -d out.o").exits(0).stdout
    };
    let examples = crate::files_in(&root().join("examples"), ".lir");
    let sources = examples.iter().map(|file| fs::read_to_string(file).unwrap());
    let programs = sources.filter(|source| source.contains("; Result: "));
    assert!(programs.map(|it| assert!(assembled(&it).contains("<main>:"))).count() >= 8);
    // Each function calls the start of the one before it, and not a register of that name.
    let code = assembled(&program());
    let calls = code.lines().filter(|line| line.contains("\tcall"));
    let direct = calls.filter(|line| line.ends_with('>') && !line.contains("+0x"));
    assert_eq!(direct.count(), NAMES.len() - 1, "{code}");
}
