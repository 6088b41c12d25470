//! Untidy input, and output files.

use crate::{Outcome, SUM, regproof};
use std::fs;

#[test]
fn untidy_files_give_the_clean_result() {
    let clean = regproof(&["alloc", "-"], SUM).exits(0).stdout;
    let utf16 = format!("\u{feff}{SUM}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 5] = [
        format!("\u{feff}{}", SUM.replace('\n', "\r\n")).into(),
        SUM.replace("  ", "\t").replace('\n', "\n\n").trim_end().into(),
        SUM.replace("; ", "; größe 寄存器 ").into(),
        [b"; gr\xf6\xdfe in Latin-1\n", SUM.as_bytes()].concat(),
        utf16,
    ];
    for variant in variants {
        assert_eq!(regproof(&["alloc", "-"], variant).exits(0).stdout, clean);
    }
}

#[test]
fn a_name_or_an_opcode_that_is_not_utf_8_is_refused_and_not_changed() {
    for latin_1 in [
        &b"; \"\xf6\"\nfunction \"gr\xf6\xdfe\" for x64 {\nb0:\n\"exit\"\n}"[..],
        b"function f for x64 {\nlabel \"\\\";\xf6\" = v0\nb0:\nv0:int = \"exit\"\n}",
    ] {
        assert!(regproof(&["alloc", "-"], latin_1).exits(2).stderr.contains("line 2 is not UTF-8"));
    }
    regproof(&["alloc", "-"], b"function f for x64 {\nb0:\n\"\xf6\"\n}").exits(2);
}

#[test]
fn what_is_not_text_is_refused_with_the_cause() {
    assert!(regproof(&["check", "-"], b"\xfd7zXZ\0\0").exits(2).stderr.contains("xz -dc"));
    assert!(
        regproof(&["check", "-"], b"\x7fELF\x02\xff\0").exits(2).stderr.contains("<stdin>:1:1")
    );
    assert!(
        regproof(&["check", "absent.lir"], "").exits(2).stderr.contains("cannot read absent.lir")
    );
}

#[test]
fn a_file_with_no_function_fails_every_command_that_reads_it() {
    let uses: &[&[&str]] = &[
        &["alloc", "-"],
        &["alloc", "examples/sum.lir", "-"],
        &["check", "-"],
        &["check", "-", "--original", "examples/sum.lir"],
        &["check", "examples/wrong/swap.lir", "--original", "-"],
        &["run", "-"],
        &["stats", "-"],
        &["opt", "-"],
        &["view", "-"],
        &["reduce", "-"],
        &["fuzz", "--replay", "-"],
        #[cfg(feature = "z3")]
        &["prove", "-"],
    ];
    for arguments in uses {
        for input in ["", "lir 1\nmachine m {\nclass int size 8\nregs r0\n}\n"] {
            let Outcome { stdout, stderr, .. } = regproof(arguments, input).exits(2);
            assert!(stdout.is_empty() && stderr.contains("<stdin> has no function"), "{stderr}");
        }
    }
}

#[test]
fn json_shows_an_error_that_is_outside_any_function() {
    let objects =
        regproof(&["stats", "-", "examples/sum.lir", "--json"], "machine").exits(2).objects();
    let [bad, good] = &objects[..] else { panic!("{objects:?}") };
    assert!(bad["function"].is_null() && bad["ok"] == false && good["ok"] == true, "{objects:?}");
    assert_eq!(bad["errors"][0]["places"][0]["file"], "<stdin>");
}

#[test]
fn a_file_beyond_the_limit_is_refused_unread() {
    let sparse = tempfile::NamedTempFile::new().unwrap();
    sparse.as_file().set_len(3 << 30).unwrap();
    let outcome = regproof(&["alloc", sparse.path().to_str().unwrap()], "").exits(2);
    assert!(outcome.stderr.contains("at most 2 GiB"));
}

#[test]
fn huge_numbers_keep_their_names() {
    let source = SUM.replace("v8", "v4294967295").replace("b2", "b4294967295");
    let output = regproof(&["alloc", "-"], source).exits(0).stdout;
    assert!(output.contains("b4294967295 v4294967295"));
    regproof(&["run", "-"], output).exits(0);
}

#[test]
fn an_output_file_is_whole_or_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.lir");
    let (out, bad) = (path.to_str().unwrap(), format!("{SUM}function f for x64 {{\n}}\n"));
    regproof(&["alloc", "-", "-o", out], &bad).exits(2);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    fs::write(&path, SUM).unwrap();
    regproof(&["alloc", "-", "-o", out], &bad).exits(2);
    assert_eq!(fs::read_to_string(&path).unwrap(), SUM);

    let replaced = regproof(&["alloc", "-", "-o", out, "--json"], SUM).exits(0);
    assert_eq!(replaced.verdicts(), [("sum".into(), true)]);
    assert_eq!(fs::read_to_string(&path).unwrap(), regproof(&["alloc", "-"], SUM).stdout);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);

    let nowhere = format!("{out}.d/out.lir");
    let outcome = regproof(&["alloc", "-", "-o", &nowhere], SUM).exits(2);
    assert!(outcome.stderr.contains(&format!("cannot write {nowhere}")));
}

#[cfg(unix)]
#[test]
fn an_output_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    regproof(&["alloc", "-", "-o", link.to_str().unwrap()], SUM).exits(0);
    assert!(link.is_symlink() && fs::read_to_string(&file).unwrap().contains("function sum"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
