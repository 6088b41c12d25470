//! All that the plugin recorded of one command.

use crate::judge::judge_recorded;
use crate::record::{Message, Outcome};
use crate::target::{Isa, Target};
use crate::{Dump, Verdict};
use regproof_checker::Checker;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

/// The functions that a command compiled, by module, and in each in the order of compilation.
#[derive(Default)]
pub struct Recording {
    /// Whether a code generator that the plugin can observe was set up.
    pub has_pipeline: bool,
    /// The functions.
    pub functions: Vec<Recorded>,
}

/// A function that LLVM was given.
pub struct Recorded {
    /// The name of its source file, or of rustc's unit of code generation.
    pub module: String,
    /// Its symbol.
    pub name: String,
    /// Who allocated its registers.
    pub outcome: Outcome,
    arch: String,
    rounds: Vec<(Arc<Target>, Vec<u8>)>,
    /// Whether the rounds leave no virtual register.
    is_complete: bool,
}

impl Recording {
    pub(crate) fn read(folder: &Path) -> Result<Self, String> {
        let mut recording = Self::default();
        let failed =
            |cause: &dyn std::fmt::Display| format!("cannot read the plugin's records: {cause}");
        for entry in std::fs::read_dir(folder).map_err(|it| failed(&it))? {
            let bytes = entry.and_then(|it| std::fs::read(it.path())).map_err(|it| failed(&it))?;
            recording.add(&bytes).map_err(|it| failed(&it))?;
        }
        // Processes and threads finish in any order, but each module is compiled by one.
        recording.functions.sort_by(|a, b| (&a.module, &a.arch).cmp(&(&b.module, &b.arch)));
        Ok(recording)
    }

    fn add(&mut self, mut bytes: &[u8]) -> postcard::Result<()> {
        let mut target = None;
        // A pass may rename a function, so those that await a round are known by their addresses.
        let mut open: HashMap<u64, usize> = HashMap::new();
        let mut latest: HashMap<u64, usize> = HashMap::new();
        while !bytes.is_empty() {
            let message;
            (message, bytes) = postcard::take_from_bytes(bytes)?;
            match message {
                Message::Pipeline => self.has_pipeline = true,
                Message::Target(tables) => target = Target::new(tables).map(Arc::new),
                Message::Function { address, module, name, arch } => {
                    open.insert(address, self.begin(module, name, arch));
                }
                Message::Round { address, module, name, is_last, body } => {
                    let Some(target) = &target else { continue };
                    // The code generator makes some functions itself, such as retpoline thunks.
                    let position = open
                        .remove(&address)
                        .unwrap_or_else(|| self.begin(module, name, &target.tables.arch));
                    let function = &mut self.functions[position];
                    function.rounds.push((target.clone(), body.into()));
                    (function.name, function.is_complete) = (name.into(), is_last);
                    open.extend((!is_last).then_some((address, position)));
                    latest.insert(address, position);
                }
                Message::Outcome { address, mut outcome } => {
                    let Some(position) = latest.remove(&address) else { continue };
                    let function = &mut self.functions[position];
                    outcome.nanoseconds += function.outcome.nanoseconds;
                    outcome.is_accepted &= function.rounds.len() == 1;
                    function.outcome = outcome;
                }
            }
        }
        Ok(())
    }

    fn begin(&mut self, module: &str, name: &str, arch: &str) -> usize {
        let (module, name, arch) = (module.into(), name.into(), arch.into());
        self.functions.push(Recorded {
            module,
            name,
            outcome: Outcome::default(),
            arch,
            rounds: Vec::new(),
            is_complete: false,
        });
        self.functions.len() - 1
    }
}

impl Recorded {
    /// Checks the function's allocation, and describes it in `dump`.
    pub fn judge(&self, checker: &mut Checker, mut dump: Option<&mut Dump>) -> Verdict {
        if Isa::named(&self.arch).is_none() {
            let known = "x86-64, AArch64, RISC-V 64 and MIPS64";
            return Verdict::Unchecked(format!(
                "its target is {}, and regproof knows only {known}",
                self.arch
            ));
        }
        let is_settled = self.outcome.is_accepted && dump.is_none();
        for (target, body) in self.rounds.iter().filter(|_| !is_settled) {
            let verdict = judge_recorded(target, body, &self.name, checker, dump.as_deref_mut());
            if !matches!(verdict, Verdict::Accepted) {
                return verdict;
            }
        }
        if self.is_complete {
            return Verdict::Accepted;
        }
        Verdict::Unchecked("its allocator is not greedy, basic or fast, or the passes around that did not all run, as with `-stop-after`".into())
    }

    /// Whether the compiler got as far as to allocate its registers.
    pub fn is_allocated(&self) -> bool {
        self.is_complete
    }

    #[cfg(test)]
    pub(crate) fn rounds(
        &self,
    ) -> impl Iterator<Item = postcard::Result<(&Target, crate::record::Round)>> {
        self.rounds.iter().map(|(target, body)| Ok((&**target, postcard::from_bytes(body)?)))
    }
}

/// Judges each round in the compiler's process, so that a wrong one never reaches the output.
#[derive(Default)]
pub struct Inspector {
    target: Option<Target>,
    checker: Checker,
}

impl Inspector {
    /// The verdict on the round that ends `records`. The first call's begin with the target.
    pub fn judge(&mut self, mut records: &[u8]) -> Verdict {
        while let Ok((message, rest)) = postcard::take_from_bytes(records) {
            records = rest;
            match (message, &self.target) {
                (Message::Target(tables), _) => self.target = Target::new(tables),
                (Message::Round { name, body, .. }, Some(target)) => {
                    return judge_recorded(target, body, name, &mut self.checker, None);
                }
                _ => {}
            }
        }
        Verdict::Unchecked("its record cannot be read".into())
    }
}
