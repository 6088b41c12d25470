//! A failing case, and its files.

use crate::reduce::reduce_allocated;
use crate::{Answer, Case, Fault, FaultKind, Judge};
use regproof_lir::{Allocation, Names};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

const LONGEST_NAME: usize = 60;
/// How much of the end of a path a name keeps.
const PATH_PARTS: usize = 3;
/// How the comments start that say where a saved case comes from.
const ALLOCATOR_LINE: &str = "; allocator: ";
const SEED_LINE: &str = "; seed: ";

/// A case on which an allocator fails. It displays as the fault, any earlier case, and then the
/// answer or else the case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The case.
    pub case: Case,
    /// If the allocator keeps state, and fails only when this case has come just before: that case.
    /// Its file then has both.
    pub earlier: Option<Case>,
    /// How the allocator fails on it.
    pub fault: Fault,
    /// The file that has the case, once it is saved.
    pub path: Option<PathBuf>,
    /// The file that has the allocator's answer, if it gave one.
    pub answer_path: Option<PathBuf>,
}

impl Finding {
    pub(super) fn new(case: Case, fault: Fault) -> Self {
        Self { case, earlier: None, fault, path: None, answer_path: None }
    }

    /// If `allocation` of the valid `case` is wrong, the least of them both that breaks the same
    /// rule at the same location. No allocator is needed. `stop` may end the reduction early.
    pub fn of_allocation(
        case: &Case,
        allocation: &Allocation,
        stop: impl Fn() -> bool,
    ) -> Option<Self> {
        let mut judge = Judge::new();
        let mut judged = |case: &Case, allocation: &Allocation| {
            let fault = judge.judge(case, &Answer::new(allocation.clone())).err()?;
            let error = regproof_checker::check(&case.machine, &case.body, allocation).err();
            let location = error.and_then(|error| error.location());
            Some((fault, location.map(|at| case.body.location_name(&case.machine, at))))
        };
        let (mut fault, location) = judged(case, allocation)?;
        let (case, _) = reduce_allocated(case, allocation, |case, allocation| {
            let again = judged(case, allocation)
                .filter(|(again, at)| again.is_like(&fault) && *at == location);
            (!stop()).then(|| again.map(|(again, _)| fault = again).is_some())
        });
        Some(Self::new(case, fault))
    }

    /// The LIR file that shows the fault: the case, after any earlier one.
    pub fn cases(&self) -> String {
        let cases = self.earlier.iter().chain([&self.case]).map(Case::to_string);
        Vec::from_iter(cases).join("\n")
    }

    /// A name for the finding's files, made of its kind and its signature.
    fn name(&self) -> String {
        // The start of a long path, as to a crate of the registry, would use up the name.
        let signature = self.fault.signature.split(' ').map(|word| {
            let cut = word.rmatch_indices(['/', '\\']).nth(PATH_PARTS - 1);
            cut.map_or(word, |(at, _)| &word[at..])
        });
        let signature = signature.collect::<Vec<_>>().join(" ");
        let words = signature.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words: Vec<&str> =
            [self.fault.kind.name()].into_iter().chain(words).filter(|w| !w.is_empty()).collect();
        let name: String =
            words.join("-").to_ascii_lowercase().chars().take(LONGEST_NAME).collect();
        name.trim_end_matches('-').into()
    }

    /// Writes the case to `NAME.lir` in `folder`, which is made if need be, and the allocator's
    /// answer to `NAME.answer.lir`. Other files are never replaced: the name gets a number instead.
    ///
    /// Comments at the top of the case give the diagnosis, the `allocator` and the campaign's `seed`.
    pub fn save(&mut self, folder: &Path, allocator: &str, seed: Option<u64>) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let diagnosis = self.fault.diagnosis.split(['\n', '\r']).next().unwrap_or_default();
        let [diagnosis, allocator] =
            [diagnosis, allocator].map(|text| text.replace(char::is_control, " "));
        let seed = seed.map_or(String::new(), |seed| format!("{SEED_LINE}{seed}\n"));
        let (kind, cases) = (self.fault.kind.name(), self.cases());
        let text = format!("; {kind}: {diagnosis}\n{ALLOCATOR_LINE}{allocator}\n{seed}{cases}");
        let name = self.name();
        let names =
            [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        let answer = self.fault.answer.as_deref();
        for name in names {
            let (path, answer_path) =
                (folder.join(format!("{name}.lir")), folder.join(format!("{name}.answer.lir")));
            if answer.is_some_and(|answer| is_taken(&answer_path, answer)) || !create(&path, &text)?
            {
                continue;
            }
            if answer.map_or(Ok(true), |answer| create(&answer_path, answer))? {
                (self.path, self.answer_path) = (Some(path), answer.map(|_| answer_path));
                break;
            }
        }
        Ok(())
    }

    /// The allocator of each finding in `text`, which may be a file that [`save`](Self::save) wrote
    /// or several joined. It is `None` for a finding that does not name its allocator.
    ///
    /// A name is for people to read. It comes from a file, so it must never be run as a command.
    pub fn allocators_in(text: &str) -> impl Iterator<Item = Option<&str>> {
        let is_diagnosis = |line: &str| {
            let kind = line.strip_prefix("; ").and_then(|rest| rest.split_once(": "));
            kind.is_some_and(|(kind, _)| FaultKind::ALL.iter().any(|it| it.name() == kind))
        };
        let pairs = text.lines().zip(text.lines().skip(1));
        pairs.filter(move |(first, _)| is_diagnosis(first)).filter_map(|(_, second)| {
            // Any other comment that happens to start with such a word is followed by neither.
            let allocator = second.strip_prefix(ALLOCATOR_LINE);
            (allocator.is_some() || second.starts_with("lir ")).then_some(allocator)
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.fault.kind.name(), self.fault)?;
        if let Some(path) = &self.path {
            writeln!(f, "saved as {}", path.display())?;
        }
        self.earlier.iter().try_for_each(|earlier| writeln!(f, "{earlier}"))?;
        match &self.fault.answer {
            Some(answer) => f.write_str(answer),
            None => self.case.fmt(f),
        }
    }
}

/// Whether something other than `text` is at `path`, be it only a dangling link. The seed does not
/// count, so that many runs that end on the same reduced case leave one file.
fn is_taken(path: &Path, text: &str) -> bool {
    let is_compared = |line: &&str| !line.starts_with(SEED_LINE);
    let is_same =
        |old: String| old.lines().filter(is_compared).eq(text.lines().filter(is_compared));
    path.symlink_metadata().is_ok()
        && !(path.is_file() && fs::read_to_string(path).is_ok_and(is_same))
}

/// Makes a file of `text`, unless the name is taken. Returns whether `path` now has `text`.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    match fs::File::create_new(path) {
        Ok(mut file) => {
            let written = file.write_all(text.as_bytes());
            written.inspect_err(|_| drop(fs::remove_file(path))).map(|()| true)
        }
        Err(_) if path.symlink_metadata().is_ok() => Ok(!is_taken(path, text)),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use crate::{Case, Fault, FaultKind, Features, Finding};

    #[test]
    fn a_name_keeps_the_end_of_a_path() {
        let fault = Fault::new(FaultKind::Crash, "panic at /a/b/c-1.0/src/d.rs:7", "");
        let finding = Finding::new(Case::from_seed(0, Features::NONE), fault);
        assert_eq!(finding.name(), "crash-panic-at-c-1-0-src-d-rs-7");
    }
}
