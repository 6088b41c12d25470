//! What a shell's user expects of any command: colour, pipes and completions.
#![cfg(unix)]

use crate::{CLOBBERED, command, regproof, root, run};
use std::process::{Command, Stdio};

/// A use of each command that reads standard input, and its status on a wrong allocation.
const USES: &[(&[&str], i32)] = &[
    (&["alloc", "-"], 0),
    (&["alloc", "-", "-o", "/dev/stdout"], 0),
    (&["check", "-"], 1),
    (&["run", "-"], 1),
    (&["stats", "-"], 1),
    (&["fuzz", "--cases", "2"], 0),
    (&["reduce", "-", "--out", env!("CARGO_TARGET_TMPDIR")], 1),
    (&["prove", "-"], if cfg!(feature = "z3") { 1 } else { 2 }),
    (&["opt", "-"], 0),
    (&["view", "-", "-o", "/dev/stdout"], 1),
    (
        &["convert", "-", "--to", "json", "-o", concat!(env!("CARGO_TARGET_TMPDIR"), "/converted")],
        0,
    ),
    (&["completions", "bash"], 0),
    (&["llvm"], 2),
];

fn names() -> Vec<String> {
    let help = regproof(&["--help"], "").exits(0).stdout;
    let lines = help.split_once("Commands:\n").unwrap().1.lines();
    let names = lines.map_while(|line| line.split_whitespace().next());
    names.filter(|&name| name != "help").map(String::from).collect()
}

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_none() {
    for name in names() {
        assert!(USES.iter().any(|(arguments, _)| arguments[0] == name), "{name} is not tried");
    }
    for &(arguments, status) in USES {
        for more in [&[][..], &["--json"], &["--help"]] {
            let arguments = [arguments, more].concat();
            let status = if more == ["--help"] { 0 } else { status };
            let closed = run(command(&arguments).stdout(closed_pipe()), CLOBBERED).exits(status);
            assert_eq!(closed.stderr.is_empty(), status == 0, "{arguments:?}: {}", closed.stderr);
            assert!(!closed.stderr.contains("pipe"), "{arguments:?}: {}", closed.stderr);
            let mut both = command(&arguments);
            run(both.arg("--timings").stdout(closed_pipe()).stderr(closed_pipe()), CLOBBERED)
                .exits(status);
        }
    }
}

/// What `regproof` shows on a terminal.
fn on_a_terminal(arguments: &[&str], variables: &[(&str, &str)]) -> String {
    let mut python = Command::new("python3");
    python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_regproof")]);
    for name in ["NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "CI"] {
        python.env_remove(name);
    }
    python.args(arguments).env("TERM", "xterm").envs(variables.iter().copied());
    let output = python.current_dir(root()).stdin(Stdio::null()).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    // A progress bar moves the cursor, which is no colour.
    let is_coloured = |text: String| {
        assert!(text.contains("error") || text.contains("Usage"), "{text}");
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
        text.split("\u{1b}[").skip(1).any(|it| it.trim_start_matches(is_parameter).starts_with('m'))
    };
    let wrong = "examples/wrong/clobbered.lir";
    let finding = ["reduce", wrong, "--out", env!("CARGO_TARGET_TMPDIR")];
    for arguments in [&["check", wrong][..], &finding, &["--help"], &["--no-such-flag"]] {
        assert!(is_coloured(on_a_terminal(arguments, &[])), "{arguments:?}");
        assert!(!is_coloured(on_a_terminal(arguments, &[("NO_COLOR", "1")])), "{arguments:?}");
        assert!(!is_coloured(on_a_terminal(arguments, &[("TERM", "dumb")])), "{arguments:?}");
        let piped = run(command(arguments).env("TERM", "xterm"), "");
        assert!(!is_coloured(piped.stdout + &piped.stderr), "{arguments:?}");
    }
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let script = regproof(&["completions", "bash"], "").exits(0).stdout;
    for (typed, completed) in
        [("che", "check"), ("check --ori", "--original"), ("run --algorithm g", "greedy")]
    {
        let ask = r#"COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _regproof regproof "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
            echo "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        bash.stdin(Stdio::piped()).stdout(Stdio::piped());
        let outcome = run(&mut bash, format!("{script}\nCOMP_WORDS=(regproof {typed})\n{ask}"));
        assert_eq!(outcome.exits(0).stdout.trim(), completed);
    }
}

#[test]
fn the_other_shells_are_told_of_every_command() {
    for shell in ["elvish", "fish", "powershell", "zsh"] {
        let script = regproof(&["completions", shell], "").exits(0).stdout;
        assert!(names().iter().all(|name| script.contains(name)), "{shell}");
    }
    regproof(&["completions", "sh"], "").exits(2);
}
