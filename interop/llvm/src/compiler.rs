//! Running clang, llc or rustc with the plugin loaded.

use crate::Recording;
use crate::plugin::{fingerprint, locate, major, output_of, plugin};
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tempfile::TempDir;

/// The variable that names the allocator's library, if that is not beside the command. The plugin reads it too.
const LIBRARY: &str = "REGPROOF_LLVM_ALLOCATOR";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Clang,
    Llc,
    Rustc,
}

/// A program that generates code with LLVM, and the plugin for it.
pub struct Compiler {
    kind: Kind,
    program: OsString,
    /// rustup's `+toolchain`, which only its proxy understands.
    toolchain: Option<OsString>,
    plugin: PathBuf,
    /// The allocator's library and the name of the algorithm, if regproof is to allocate.
    allocator: Option<(PathBuf, String)>,
}

/// A command that is ready to run, and the folder that its records will be in.
pub struct Observed {
    /// The command.
    pub command: Command,
    records: TempDir,
}

impl Compiler {
    /// Asks `program` what it is, and builds the plugin if this is the first use of its LLVM.
    pub fn new(program: &OsStr, arguments: &[OsString]) -> Result<Self, String> {
        Self::with_algorithm(program, arguments, None)
    }

    /// The same, and if there is an `algorithm`, regproof allocates the registers with it.
    pub fn with_algorithm(
        program: &OsStr,
        arguments: &[OsString],
        algorithm: Option<&str>,
    ) -> Result<Self, String> {
        if cfg!(windows) {
            return Err("LLVM loads no plugins on Windows".into());
        }
        let toolchain =
            arguments.first().filter(|it| it.as_encoded_bytes().starts_with(b"+")).cloned();
        let ask =
            |arguments: &[&str]| output_of(Command::new(program).args(&toolchain).args(arguments));
        let banner = ask(&["--version"])?;
        let (kind, banner, prefix) = match () {
            () if banner.starts_with("rustc ") => (Kind::Rustc, ask(&["-vV"])?, "LLVM version: "),
            () if banner.contains("clang version ") => (Kind::Clang, banner, "clang version "),
            () => (Kind::Llc, banner, "LLVM version "),
        };
        let unknown = || {
            format!(
                "{} is not clang, llc or rustc. In a build, put `regproof llvm --` before the compiler",
                program.display()
            )
        };
        let version = banner
            .split_once(prefix)
            .and_then(|(_, version)| major(version))
            .ok_or_else(unknown)?;
        let allocator = match algorithm {
            Some(name) => Some((library()?, name.into())),
            None => None,
        };
        let plugin = plugin(program, version, allocator.is_some())?;
        let program = match kind {
            Kind::Rustc => real_rustc(program, &ask(&["--print", "sysroot"])?)?,
            _ => program.into(),
        };
        Ok(Self { kind, program, toolchain, plugin, allocator })
    }

    /// Whether it is llc.
    pub fn is_llc(&self) -> bool {
        self.kind == Kind::Llc
    }

    /// The program of the same LLVM that has this name.
    pub fn sibling(&self, name: &str) -> Option<PathBuf> {
        Some(locate(&self.program)?.with_file_name(name))
            .filter(|it| it.exists())
            .or_else(|| locate(name))
    }

    /// The program with these arguments and the plugin.
    pub fn observe(&self, arguments: &[OsString]) -> Result<Observed, String> {
        let records = tempfile::tempdir()
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let mut command = Command::new(&self.program);
        command.env("REGPROOF_RECORDS", records.path());
        if let Some((library, algorithm)) = &self.allocator {
            command.env(LIBRARY, library);
            command.env("REGPROOF_ALLOCATOR_SETTINGS", format!("{} {algorithm}", fingerprint()));
        }
        match self.kind {
            // clang takes `-cc1` only as its first argument.
            Kind::Clang if arguments.first().is_some_and(|it| it == "-cc1") => {
                command.args(arguments).arg("-load").arg(&self.plugin)
            }
            // A command that only links has no use for the plugin, and must not warn of that.
            Kind::Clang => command
                .arg("--start-no-unused-arguments")
                .args(["-Xclang", "-load", "-Xclang"])
                .arg(&self.plugin)
                .arg("--end-no-unused-arguments")
                .args(arguments),
            Kind::Llc => command.arg("-load").arg(&self.plugin).args(arguments),
            // rustc's own option is unstable, and changes the hash in a crate's metadata.
            Kind::Rustc => {
                if self.plugin.to_string_lossy().contains([' ', ':']) {
                    return Err(format!(
                        "rustc cannot load {}: set XDG_CACHE_HOME to a folder with no space or colon",
                        self.plugin.display()
                    ));
                }
                let users = std::env::var_os("LD_PRELOAD").unwrap_or_default();
                command.env(
                    "LD_PRELOAD",
                    OsString::from_iter([&*users, OsStr::new(":"), self.plugin.as_os_str()]),
                );
                command
                    .env("REGPROOF_USERS_PRELOAD", users)
                    .args(&arguments[usize::from(self.toolchain.is_some())..])
            }
        };
        Ok(Observed { command, records })
    }

    /// Why a run that succeeded has code which `recording` lacks, if it has.
    pub fn blind_spot(
        &self,
        arguments: &[OsString],
        recording: &Recording,
    ) -> Option<&'static str> {
        const LINKER: &str =
            "with link-time optimization the linker allocates the registers, and it has no plugin";
        let words: Vec<String> = arguments.iter().flat_map(|it| words(it)).collect();
        match self.kind {
            Kind::Rustc => {
                let setting = words.iter().rev().find_map(|it| Some(it.split_once("linker-plugin-lto")?.1));
                setting.filter(|it| !matches!(*it, "=n" | "=no" | "=off" | "=false")).map(|_| LINKER)
            }
            _ if recording.has_pipeline => None,
            Kind::Llc => {
                let only_informs = |it: &str| it.starts_with("help") || matches!(it, "version" | "h" | "mcpu=help" | "mattr=help");
                let options = words.iter().filter(|it| it.starts_with('-')).map(|it| it.trim_start_matches('-'));
                let cause = "llc did not run its usual pipeline, which `-run-pass`, `-passes` and `-enable-new-pm` replace";
                (!options.into_iter().any(only_informs)).then_some(cause)
            }
            Kind::Clang => self.jobs(arguments, &words).lines().find_map(|job| {
                let has = |word: &str| job.contains(&format!(" \"{word}"));
                match () {
                    () if has("-cc1\"") && (has("-emit-obj\"") || has("-S\"")) => {
                        Some("clang generated code without the plugin, as it does with `-fembed-bitcode` or from a cache")
                    }
                    () if has("-emit-llvm-bc\"") && has("-flto") || has("-plugin-opt=") => Some(LINKER),
                    () => None,
                }
            }),
        }
    }

    /// The commands that clang runs, one to a line and with each word in quotes. Only it can tell, since its
    /// options may come from files and cancel each other.
    fn jobs(&self, arguments: &[OsString], words: &[String]) -> String {
        if words.first().is_some_and(|it| it == "-cc1") {
            return words.iter().map(|it| format!(" \"{it}\"")).collect();
        }
        let output =
            Command::new(&self.program).arg("-###").args(arguments).stdin(Stdio::null()).output();
        output.map_or(String::new(), |it| String::from_utf8_lossy(&it.stderr).into())
    }
}

/// The library of `interop/llvm-allocator`, which cargo builds beside the command.
fn library() -> Result<PathBuf, String> {
    let name = format!("{DLL_PREFIX}regproof_llvm_allocator{DLL_SUFFIX}");
    let named = std::env::var_os(LIBRARY).filter(|it| !it.is_empty()).map(PathBuf::from);
    let path =
        named.unwrap_or_else(|| std::env::current_exe().unwrap_or_default().with_file_name(name));
    path.canonicalize().map_err(|error| {
        format!(
            "cannot find the allocator's library {}: {error}\n\
             `cargo build --release` makes it in target/release. Copy it there, or set {LIBRARY} to its path",
            path.display()
        )
    })
}

/// rustup's proxy has no LLVM, and so could not load the plugin. To pass over any other wrapper would change
/// what is compiled.
fn real_rustc(program: &OsStr, sysroot: &str) -> Result<OsString, String> {
    let (real, given) = (Path::new(sysroot).join("bin/rustc"), locate(program).unwrap_or_default());
    let size = |path: &Path| path.metadata().ok().map(|it| it.len());
    let is_proxy = size(&given.with_file_name("rustup")).is_some_and(|it| Some(it) == size(&given));
    if !is_proxy && locate(&real) != Some(given) {
        return Err(format!(
            "{} is a wrapper of {}: put `regproof llvm --` where it runs that",
            program.display(),
            real.display()
        ));
    }
    Ok(real.into())
}

/// An argument, or the words of the response file that it names.
fn words(argument: &OsStr) -> Vec<String> {
    let argument = argument.to_string_lossy();
    match argument.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok()) {
        Some(text) => {
            text.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into()).collect()
        }
        None => vec![argument.into()],
    }
}

impl Observed {
    /// What the plugin recorded, once the command has run.
    pub fn finish(self) -> Result<Recording, String> {
        Recording::read(self.records.path())
    }
}
