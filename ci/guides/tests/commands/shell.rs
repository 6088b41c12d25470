//! A folder that looks like a fresh clone after its build, with the files that the pages suppose.

use crate::markdown::Command;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::{env, process};
use tempfile::TempDir;

const SETUP: &str = r#"
mkdir -p target findings .zfunc .config/fish/completions
ln -s "$ROOT"/{examples,interop} .
ln -s "$BUILT/deps" target/release
for file in in.lir big.lir findings/wrong-checker-clobber.lir; do cp examples/sum.lir $file; done
cp examples/wrong/clobbered.lir wrong.lir
regproof alloc in.lir | tee out.lir >theirs.lir
echo 'regproof alloc -' >my-allocator
echo 'cat in.lir' >my-compiler
chmod +x my-*
echo 'int main(void) { return 0; }' >x.c
echo 'x: x.o' >Makefile
"#;

/// Stands in for cargo. It builds nothing, and runs what `cargo test --workspace` has built.
const CARGO: &str = r#"
cargo() {
  local action=$1 program=regproof
  shift
  while (($#)); do
    case $1 in
      --release | --no-default-features) shift ;;
      --features) shift 2 ;;
      -p) grep -qx "name = \"$2\"" "$ROOT/Cargo.lock" || return 101; program=$2; shift 2 ;;
      --example) program=examples/$2; shift 2 ;;
      --) shift; break ;;
      *) break ;;
    esac
  done
  case $action in
    build) ((!$#)) ;;
    run) "$BUILT/$program" "$@" ;;
    *) return 101 ;;
  esac
}
"#;

/// Long runs are cut to this many cases.
const CASES: &str = "3";

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        let shell = Self(TempDir::new().unwrap());
        let (status, output) = shell.run(SETUP);
        assert_eq!(
            status, 0,
            "{output}\nThese tests need `cargo test --workspace --all-features`."
        );
        shell
    }

    /// The exit status, and all that is printed.
    pub fn run(&self, script: &str) -> (i32, String) {
        let test = env::current_exe().unwrap();
        let (built, folder) = (test.ancestors().nth(2).unwrap(), self.0.path());
        let path =
            format!("{}:{}:{}", built.display(), folder.display(), env::var("PATH").unwrap());
        let library = format!("{DLL_PREFIX}regproof_llvm_allocator{DLL_SUFFIX}");
        let output = process::Command::new("bash")
            .args(["-eo", "pipefail", "-c", &format!("exec 2>&1{CARGO}{script}")])
            .envs([("ROOT", &*root()), ("BUILT", built), ("HOME", folder), ("PATH", path.as_ref())])
            .env("NO_COLOR", "1")
            // So that all the pages share one plugin for LLVM.
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            // A test build leaves the allocator's library beside the tests, and not beside the command.
            .env("REGPROOF_LLVM_ALLOCATOR", test.with_file_name(library))
            .current_dir(folder)
            .output()
            .unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }

    /// What is untrue of `command`. It exits with 1 if it names a wrong file or a comment says so.
    pub fn fault(&self, command: &Command) -> Option<String> {
        let Command { line, output: shown } = command;
        let fails = ["wrong/", "wrong.lir", "exits with 1"].iter().any(|it| line.contains(it));
        let (status, output) = self.run(&shortened(line));
        let is_true = status == i32::from(fails) && (shown.is_empty() || matches(shown, &output));
        (!is_true).then(|| format!("`{line}` exits with {status}, and prints:\n{output}"))
    }
}

fn shortened(line: &str) -> String {
    let mut words: Vec<&str> = line.split(' ').collect();
    match words.iter().position(|word| ["--cases", "--generate"].contains(word)) {
        Some(at) => words[at + 1] = CASES,
        None if line.starts_with("regproof fuzz") && !line.contains("--replay") => {
            words.splice(2..2, ["--cases", CASES]);
        }
        None => {}
    }
    words.join(" ")
}

fn matches(shown: &str, output: &str) -> bool {
    let mut parts = shown.trim().split("...").collect::<Vec<_>>().into_iter();
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
    let rest = output.trim().strip_prefix(first);
    let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}
