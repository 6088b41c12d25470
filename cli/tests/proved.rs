//! `regproof check --proved`, with the real program and with stand-ins for it.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

const CASES: &str = r#"function right for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  move rdi -> rax
  return v0@rax
}
function wrong for x64 frame 0 {
b0:
  v0:i64@rdi = entry
  return v0@rdi
}
"#;

/// The exit status, standard output and standard error of checking `CASES`. A `stand_in` is a shell
/// command that answers for the function `$name`, from a script that is first on `PATH`.
fn check(test: &str, stand_in: Option<&str>) -> (i32, String, String) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("cases.lir"), CASES).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_regproof"));
    command.current_dir(&folder).args(["check", "--proved", "--json", "cases.lir"]);
    if let Some(answer) = stand_in {
        let script = folder.join("regproof-proved");
        let text = format!(
            "#!/bin/sh\nn=0\nwhile read -r word second _; do n=$((n + 1))\n\
             case $word in function) name=$second;; return) line=$n; {answer};; esac\ndone\n"
        );
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        command.env("PATH", &folder);
    }
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn the_program_is_told_of_built_in_machines_and_implied_constraints() {
    let (status, json, errors) = check("real", None);
    assert_eq!(status, 1, "{errors}");
    assert!(json.starts_with(r#"{"function":"right","ok":true,"#), "{json}");
    assert!(json.contains(r#"{"function":"wrong","ok":false,"#), "{json}");
    assert!(errors.contains("the proved checker applied `fits_policy`"), "{errors}");
}

#[test]
fn a_verdict_needs_both_checkers() {
    let (status, json, errors) = check("lenient", Some(r#"printf '%s\tok\n' "$name""#));
    assert_eq!(status, 1, "{errors}");
    assert!(json.contains(r#"{"function":"wrong","ok":false,"#), "{json}");

    let refusal = r#"printf '%s\twrong\t%s\tclobber\tno\n' "$name" "$line""#;
    let (status, json, errors) = check("strict", Some(refusal));
    assert_eq!(status, 2, "{errors}");
    assert!(!json.contains(r#""ok":true"#), "{json}");
    assert!(errors.contains("error: in `right`: not covered by the proof"), "{errors}");
    assert!(errors.contains("cases.lir:5:3"), "{errors}");

    for (test, answer, cause) in [
        ("dying", "echo out of memory >&2; exit 3", "out of memory"),
        ("confused", r"printf 'other\tok\n'", "it answered"),
    ] {
        let (status, json, errors) = check(test, Some(answer));
        assert_eq!(status, 2, "{errors}");
        assert!(!json.contains(r#""ok":true"#), "{json}");
        assert!(errors.contains(&format!("gave no verdict: {cause}")), "{errors}");
    }
}

#[test]
fn what_real_machines_do_gets_no_false_verdict() {
    let (mut proved, mut wrong, mut uncovered) = (0, 0, 0);
    for name in ["idioms", "miscompiles"] {
        let file = format!("{}/../checker/tests/hardware/{name}.lir", env!("CARGO_MANIFEST_DIR"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_regproof"));
        let output = command.args(["check", "--proved", "--json", &file]).output().unwrap();
        for line in String::from_utf8(output.stdout).unwrap().lines() {
            let is_right = line.starts_with(r#"{"function":"ok_"#);
            if line.contains(r#""kind":"bad_input""#) {
                assert!(line.contains("not covered by the proof"), "{line}");
                uncovered += 1;
            } else {
                assert_eq!(line.contains(r#""ok":true"#), is_right, "{line}");
                *(if is_right { &mut proved } else { &mut wrong }) += 1;
            }
        }
    }
    assert!(proved > 0 && wrong > 5 && uncovered > 40, "{proved}, {wrong}, {uncovered}");
}
