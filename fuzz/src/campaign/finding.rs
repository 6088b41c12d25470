//! A failing case, and its files.

use crate::reduce::reduce_allocated;
use crate::{Answer, Case, Fault, Judge};
use regproof_lir::{Allocation, Names};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

const LONGEST_NAME: usize = 60;
/// How much of the end of a path a name keeps.
const PATH_PARTS: usize = 3;

/// A case on which an allocator fails. It displays as the fault, then the answer or else the case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The case.
    pub case: Case,
    /// How the allocator fails on it.
    pub fault: Fault,
    /// The file that has the case, once it is saved.
    pub path: Option<PathBuf>,
    /// The file that has the allocator's answer, if it gave one.
    pub answer_path: Option<PathBuf>,
}

impl Finding {
    pub(super) fn new(case: Case, fault: Fault) -> Self {
        Self { case, fault, path: None, answer_path: None }
    }

    /// If `allocation` of the valid `case` is wrong, the least of them both that breaks the same
    /// rule at the same location. No allocator is needed. `stop` may end the reduction early.
    #[doc(hidden)]
    pub fn of_allocation(
        case: &Case,
        allocation: &Allocation,
        stop: impl Fn() -> bool,
    ) -> Option<Self> {
        let mut judge = Judge::new();
        let mut judged = |case: &Case, allocation: &Allocation| {
            let fault = judge.judge(case, &Answer::new(allocation.clone())).err()?;
            let error = judge.checker.check(&case.machine, &case.body, allocation).err();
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
    #[doc(hidden)]
    pub fn save(&mut self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let diagnosis = self.fault.diagnosis.split(['\n', '\r']).next().unwrap_or_default();
        let diagnosis = diagnosis.replace(char::is_control, " ");
        let text = format!("; {}: {diagnosis}\n{}", self.fault.kind.name(), self.case);
        let name = self.name();
        let names =
            [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        let is_free = |path: &Path, text: &str| {
            !path.exists() || fs::read(path).is_ok_and(|old| old == text.as_bytes())
        };
        let answer = self.fault.answer.as_deref();
        for name in names {
            let (path, answer_path) =
                (folder.join(format!("{name}.lir")), folder.join(format!("{name}.answer.lir")));
            if is_free(&path, &text) && answer.is_none_or(|answer| is_free(&answer_path, answer)) {
                self.answer_path = answer.map(|answer| write(answer_path, answer)).transpose()?;
                self.path = Some(write(path, &text)?);
                break;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.fault.kind.name(), self.fault)?;
        if let Some(path) = &self.path {
            writeln!(f, "saved as {}", path.display())?;
        }
        match &self.fault.answer {
            Some(answer) => f.write_str(answer),
            None => self.case.fmt(f),
        }
    }
}

/// The file appears whole or not at all.
fn write(path: PathBuf, text: &str) -> io::Result<PathBuf> {
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let written = fs::write(&partial, text).and_then(|()| fs::rename(&partial, &path));
    written.inspect_err(|_| drop(fs::remove_file(&partial))).map(|()| path)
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
