//! Building the plugin for one LLVM, once.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SOURCES: [(&str, &str); 14] = [
    ("observer.cpp", include_str!("../plugin/observer.cpp")),
    ("record.h", include_str!("../plugin/record.h")),
    ("round.h", include_str!("../plugin/round.h")),
    ("allocator.h", include_str!("../plugin/allocator.h")),
    ("apply.h", include_str!("../plugin/apply.h")),
    ("bypass.h", include_str!("../plugin/bypass.h")),
    ("control.h", include_str!("../plugin/control.h")),
    ("describe.h", include_str!("../plugin/describe.h")),
    ("description.h", include_str!("../plugin/description.h")),
    ("fold.h", include_str!("../plugin/fold.h")),
    ("instructions.h", include_str!("../plugin/instructions.h")),
    ("library.h", include_str!("../plugin/library.h")),
    ("registers.h", include_str!("../plugin/registers.h")),
    ("rewrite.h", include_str!("../plugin/rewrite.h")),
];
/// The first with `RegisterTargetPassConfigCallback`.
const OLDEST_LLVM: u32 = 21;
/// The calls that add spill code change from one version to the next.
const OLDEST_LLVM_TO_ALLOCATE: u32 = 22;
/// The variable that names an `llvm-config`, for an LLVM that is not found otherwise.
const LLVM_CONFIG: &str = "REGPROOF_LLVM_CONFIG";

/// What `command` prints, if it succeeds.
pub fn output_of(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!(
            "{program} failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// The file that running `program` starts, at the end of any links.
pub fn locate(program: impl AsRef<OsStr>) -> Option<PathBuf> {
    let program = Path::new(program.as_ref());
    if program.components().count() > 1 {
        return program.canonicalize().ok();
    }
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path)
        .map(|it| it.join(program))
        .find(|it| it.is_file())?
        .canonicalize()
        .ok()
}

/// The number that `version` starts with.
pub fn major(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

/// Differs between any two versions of the plugin's sources.
pub fn fingerprint() -> String {
    let mut hasher = DefaultHasher::new();
    SOURCES.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The plugin for LLVM `version`, which `program` belongs to. One that `allocates` takes longer to build.
pub fn plugin(program: &OsStr, version: u32, allocates: bool) -> Result<PathBuf, String> {
    let oldest = if allocates { OLDEST_LLVM_TO_ALLOCATE } else { OLDEST_LLVM };
    if version < oldest {
        return Err(format!(
            "{} has LLVM {version}, and regproof needs {oldest} or later",
            program.display()
        ));
    }
    let config = llvm_config(program, version)?;
    // An upgrade of LLVM or of regproof changes the name. So may one of Rust, which costs only a build.
    let mut hasher = DefaultHasher::new();
    (SOURCES, &config, fs::metadata(&config).and_then(|it| it.modified()).ok()).hash(&mut hasher);
    let folder = cache()?;
    let kind = if allocates { "allocator" } else { "observer" };
    let plugin = folder.join(format!("{kind}-{version}-{:016x}.so", hasher.finish()));
    if !plugin.exists() {
        let failed = |error| format!("cannot keep the plugin in {}: {error}", folder.display());
        let lock = fs::create_dir_all(&folder)
            .and_then(|()| File::create(plugin.with_extension("lock")))
            .map_err(failed)?;
        // The other jobs of a parallel build wait here, and then find the plugin.
        lock.lock().map_err(failed)?;
        if !plugin.exists() {
            let scratch = tempfile::tempdir_in(&folder).map_err(failed)?;
            SOURCES
                .iter()
                .try_for_each(|(name, text)| fs::write(scratch.path().join(name), text))
                .map_err(failed)?;
            fs::rename(build(&config, version, allocates, scratch.path())?, &plugin)
                .map_err(failed)?;
        }
    }
    Ok(plugin)
}

fn cache() -> Result<PathBuf, String> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let base = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.ok_or("the plugin needs a folder: set XDG_CACHE_HOME or HOME")?.join("regproof/llvm"))
}

fn missing_package(version: u32, what: &str) -> String {
    format!(
        "cannot build the plugin for LLVM {version}: {what}. Install llvm-{version}-dev on Debian or Ubuntu, \
         llvm-devel on Fedora or llvmdev from conda-forge, or set {LLVM_CONFIG} to its llvm-config"
    )
}

fn llvm_config(program: &OsStr, version: u32) -> Result<PathBuf, String> {
    let is_right = |config: &PathBuf| {
        output_of(Command::new(config).arg("--version")).is_ok_and(|it| major(&it) == Some(version))
    };
    if let Some(named) = std::env::var_os(LLVM_CONFIG).filter(|it| !it.is_empty()) {
        let wrong = || {
            format!(
                "{LLVM_CONFIG} is {}, which is no llvm-config of LLVM {version}",
                named.display()
            )
        };
        return locate(&named).filter(is_right).ok_or_else(wrong);
    }
    let beside = locate(program).map(|it| it.with_file_name("llvm-config"));
    let on_path =
        [format!("llvm-config-{version}"), "llvm-config".into()].into_iter().filter_map(locate);
    beside
        .into_iter()
        .chain(on_path)
        .find(is_right)
        .ok_or_else(|| missing_package(version, "there is no llvm-config of that version"))
}

fn build(config: &Path, version: u32, allocates: bool, folder: &Path) -> Result<PathBuf, String> {
    let ask = |option: &str| output_of(Command::new(config).arg(option));
    let include = PathBuf::from(ask("--includedir")?);
    if !include.join("llvm/CodeGen/MachineFunction.h").exists() {
        return Err(missing_package(
            version,
            &format!("its headers are not in {}", include.display()),
        ));
    }
    // `CXX` is no guide: in a build that is being checked, it is this very command.
    let own = Some(config.with_file_name("clang++")).filter(|it| it.exists());
    let compiler = own.or_else(|| locate("c++").map(|_| "c++".into()));
    let compiler = compiler.ok_or(format!(
        "cannot build the plugin: there is no C++ compiler. Install clang-{version} or g++"
    ))?;
    let (flags, built) = (ask("--cxxflags")?, folder.join("observer.so"));
    let mut command = Command::new(compiler);
    command
        .arg("-isystem")
        .arg(include)
        .args(flags.split_whitespace().filter(|it| it.starts_with('-') && !it.starts_with("-I")));
    command
        .args(allocates.then_some("-DREGPROOF_ALLOCATES"))
        // LLVM's headers are compiled as they were for LLVM itself.
        .args((ask("--assertion-mode")? == "OFF").then_some("-DNDEBUG"))
        .args(["-O2", "-fvisibility-inlines-hidden", "-fno-rtti", "-fPIC", "-shared", "-o"])
        .arg(&built)
        .arg(folder.join(SOURCES[0].0));
    if cfg!(target_os = "macos") {
        command.args(["-undefined", "dynamic_lookup"]);
    }
    output_of(&mut command)
        .map_err(|error| format!("cannot build the plugin for LLVM {version}: {error}"))?;
    Ok(built)
}
