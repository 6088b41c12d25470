//! Compares each interface with its stored listing, which has one promise on each line.

mod changelog;
mod command;
mod header;
mod rust;

use changelog::{MARK, Steps};
use clap::Parser;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{error::Error, fs, process::ExitCode};

type Listing = BTreeSet<String>;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Compare interfaces with their stored listings
#[derive(Parser)]
struct Arguments {
    /// Store what is new, and take out the lines that have an upgrade step
    #[arg(long)]
    add: bool,
    /// The file whose first `## ` section has the upgrade steps
    #[arg(long)]
    changelog: PathBuf,
    /// The folder that has a NAME.txt for each interface
    listings: PathBuf,
    /// NAME.json from rustdoc, a C header NAME.h, or NAME.probes for the command NAME on PATH
    #[arg(required = true)]
    interfaces: Vec<PathBuf>,
}

fn read(path: &Path) -> Result<String> {
    Ok(fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Today's listings, by the names of their files. Adds to `faults` what could not be kept.
fn list(interfaces: &[PathBuf], faults: &mut Vec<String>) -> Result<BTreeMap<String, Listing>> {
    let (mut listings, mut crates) = (BTreeMap::new(), Vec::new());
    for path in interfaces {
        let name = stem(path);
        let text = read(path)?;
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("h") => _ = listings.insert(format!("{name}_h"), header::list(&text)),
            Some("probes") => _ = listings.insert(name.clone(), command::list(&name, &text)?),
            _ => {
                let library = rust::Library::read(path, &text)?;
                listings.insert(name, library.list());
                crates.push(library);
            }
        }
    }
    faults.extend(rust::faults(&crates));
    Ok(listings)
}

fn compare(Arguments { add, changelog, listings, interfaces }: Arguments) -> Result<Vec<String>> {
    let changes = read(&changelog)?;
    let steps = Steps::read(&changes);
    let mut faults = Vec::new();
    let mut today = list(&interfaces, &mut faults)?;
    for entry in listings.read_dir()? {
        today.entry(stem(&entry?.path())).or_default();
    }
    for (name, listing) in today {
        let path = listings.join(format!("{name}.txt"));
        let text = if path.exists() { read(&path)? } else { String::new() };
        let stored: Listing = text.lines().map(String::from).collect();
        let lost = stored.difference(&listing);
        let broken: Listing = lost.filter(|line| !steps.excuse(line, &listing)).cloned().collect();
        faults.extend(broken.iter().map(|line| {
            let (subject, file) = (changelog::subject(line).join("` and `"), changelog.display());
            format!("{name}: broken: {line}\n  no entry of {file} has \"{MARK}\" and `{subject}`")
        }));
        if add {
            let lines: String = broken.union(&listing).map(|line| format!("{line}\n")).collect();
            fs::write(&path, lines)?;
        } else {
            let new = listing.difference(&stored);
            faults.extend(new.map(|line| format!("{name}: new, to promise with --add: {line}")));
        }
    }
    Ok(faults)
}

fn main() -> ExitCode {
    let faults = compare(Arguments::parse()).unwrap_or_else(|error| vec![error.to_string()]);
    faults.iter().for_each(|fault| eprintln!("error: {fault}"));
    ExitCode::from(u8::from(!faults.is_empty()))
}
