//! `convert`, and JSON as the input of the other commands.

use crate::{CLOBBERED, SUM, files_in, regproof, root};
use std::fs;

fn to_json(source: &str) -> String {
    regproof(&["convert", "-", "--to", "json"], source).exits(0).stdout
}

#[test]
fn a_file_is_still_the_original_and_gets_the_same_verdicts_in_json() {
    let stored = files_in(&root().join("cli/tests/stored"), ".lir");
    for file in stored.into_iter().chain(files_in(&root().join("examples/wrong"), ".lir")) {
        let json = regproof(&["convert", &file, "--to", "json"], "").exits(0).stdout;
        let text = regproof(&["convert", "-", "--to", "lir"], &json).exits(0).stdout;
        assert_eq!(to_json(&text), json, "{file}");
        let verdicts = regproof(&["check", "-", "--json", "--original", &file], json).verdicts();
        assert_eq!(verdicts, regproof(&["check", &file, "--json"], "").verdicts(), "{file}");
    }
}

#[test]
fn every_command_reads_json_as_it_reads_text() {
    for arguments in [&["alloc", "-"][..], &["run", "-"], &["stats", "-"], &["opt", "-"]] {
        let outputs = [to_json(SUM), SUM.into()].map(|it| regproof(arguments, it).exits(0).stdout);
        assert_eq!(outputs[0], outputs[1], "{arguments:?}");
    }
    regproof(&["view", "-", "-o", "-"], to_json(SUM)).exits(0);
    regproof(&["fuzz", "--replay", "-"], to_json(SUM)).exits(0);
    let allocated = regproof(&["alloc", "-", "--emit", "json"], SUM).exits(0).stdout;
    regproof(&["run", "-", "--json"], &allocated).exits(0);
    assert!(allocated.contains(r#""saved":["rbx","r12"]"#), "{allocated}");
}

#[test]
fn an_error_in_json_points_at_the_text_that_convert_prints() {
    let json = to_json(CLOBBERED);
    let text = regproof(&["convert", "-", "--to", "lir"], &json).exits(0).stdout;
    let object = regproof(&["check", "-", "--json"], &json).exits(1).objects().remove(0);
    let place = &object["errors"][0]["places"][0];
    assert_eq!(place["file"], "<stdin> (as LIR)");
    let line = text.lines().nth(place["line"].as_u64().unwrap() as usize - 1);
    assert!(line.unwrap().contains("\"add\""));
    let stderr = regproof(&["check", "-"], json.replace("\"frame\"", "\"fram\"")).exits(2).stderr;
    assert!(stderr.contains("column") && stderr.contains("unknown field `fram`"), "{stderr}");
}

#[test]
fn no_command_replaces_a_json_file_that_it_reads() {
    let folder = tempfile::tempdir().unwrap();
    let (path, json) = (folder.path().join("sum.json"), to_json(SUM));
    fs::write(&path, &json).unwrap();
    let path = path.to_str().unwrap();
    for command in [&["alloc"][..], &["alloc", "--emit", "json"], &["convert", "--to", "lir"]] {
        regproof(&[command, &[path, "-o", path]].concat(), "").exits(2);
        assert_eq!(fs::read_to_string(path).unwrap(), json);
    }
}
