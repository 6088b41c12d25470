//! Runs `regproof-proved`, the checker that is proved sound in Lean.
//!
//! The program is given each function as printed text, with its machine and all of its constraints
//! spelled out. It knows version 1 of the format and none of a machine's abilities, so it refuses
//! some allocations that are correct.
//!
//! This crate is a part of the `regproof` command. Its Rust interface may change in any release.
//!
//! ```no_run
//! use regproof_proved::{ProvedChecker, find};
//!
//! let source = "function f for x64 frame 0 {\nb0:\nv0:int@rdi = \"entry\"\n\"return\" v0@rax\n}";
//! let unit = &regproof_lir::text::parse(source)?.functions[0];
//! let allocation = unit.allocation.as_ref().unwrap();
//! let rejection = ProvedChecker::start(&find()?)?.judge(&unit.machine, &unit.body, allocation)?;
//! assert!(rejection.is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use regproof_lir::{Allocation, Body, Extension, Function, Machine, Place, Point, text};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{env, fmt};

const PROGRAM: &str = "regproof-proved";

/// Where Lake puts the program, from this crate's folder.
const BUILD_FOLDER: &str = "../.lake/build/bin";

/// Why there is no verdict.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The program is in none of the places where [`find`] looks.
    NotFound,
    /// The program did not start, stopped early, or gave an answer that makes no sense.
    Failed(String),
    /// The function, its allocation or its machine has something that the program cannot read.
    NotCovered {
        /// Where it is.
        place: Place,
        /// What it is, as a noun phrase.
        what: &'static str,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFound => write!(
                f,
                "cannot find `{PROGRAM}` beside this program, on PATH or in the checkout. \
                 It is written in Lean, so cargo does not build it: run `ci/proofs` in a clone of \
                 regproof, and copy `proofs/.lake/build/bin/{PROGRAM}` to a folder on PATH"
            ),
            Self::Failed(why) => write!(f, "`{PROGRAM}` gave no verdict: {why}"),
            Self::NotCovered { what, .. } => write!(f, "the proof does not cover {what}"),
        }
    }
}

impl std::error::Error for Error {}

/// Why the proved checker refuses a function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// Whether the function itself is at fault, and not its allocation.
    pub malformed: bool,
    /// Where the rule failed.
    pub place: Place,
    /// The rule's name.
    pub rule: String,
    /// What is wrong.
    pub message: String,
}

/// Looks for the program beside the running one, on `PATH`, and in this checkout's build.
pub fn find() -> Result<PathBuf, Error> {
    let beside = env::current_exe().ok().and_then(|exe| exe.parent().map(Path::to_owned));
    let path = env::var_os("PATH").unwrap_or_default();
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).join(BUILD_FOLDER);
    let on_path = env::split_paths(&path).filter(|folder| folder.is_absolute());
    let folders = beside.into_iter().chain(on_path).chain([built]);
    let name = format!("{PROGRAM}{}", env::consts::EXE_SUFFIX);
    folders.map(|folder| folder.join(&name)).find(|file| file.is_file()).ok_or(Error::NotFound)
}

/// One running copy of the program, which judges any number of functions.
#[derive(Debug)]
pub struct ProvedChecker {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// The machine that was sent last.
    machine: Option<Machine>,
    lines_sent: usize,
}

impl ProvedChecker {
    /// Starts the program that [`find`] gave.
    pub fn start(program: &Path) -> Result<Self, Error> {
        let mut command = Command::new(program);
        command.arg("-").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failed = |error| Error::Failed(format!("cannot run {}: {error}", program.display()));
        let mut child = command.spawn().map_err(failed)?;
        let input = child.stdin.take().expect("the input is piped");
        let output = BufReader::new(child.stdout.take().expect("the output is piped"));
        Ok(Self { child, input, output, machine: None, lines_sent: 0 })
    }

    /// Judges an allocation as [`text::print_function`] prints it. Gives `None` if it is correct.
    pub fn judge(
        &mut self,
        machine: &Machine,
        body: &Body,
        allocation: &Allocation,
    ) -> Result<Option<Rejection>, Error> {
        require_covered(machine, body, allocation)?;
        let mut request = String::new();
        if self.machine.as_ref() != Some(machine) {
            text::print_machine(&mut request, &machine.without_abilities());
            self.machine = Some(machine.clone());
        }
        let first_line = self.lines_sent + request.lines().count() + 1;
        text::print_function(&mut request, machine, body, Some(allocation));
        self.lines_sent += request.lines().count();

        let answer = self.ask(&request).map_err(|error| self.stopped(&error))?;
        // The program repeats the name with its escapes, and without its quotes.
        let spelled = text::spelled(body.name());
        let asked = spelled.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let asked = asked.unwrap_or(&spelled);
        match answer.trim_end().splitn(5, '\t').collect::<Vec<_>>()[..] {
            [name, "ok"] if name == asked => Ok(None),
            [name, kind @ ("wrong" | "malformed"), line, rule, message] if name == asked => {
                let line = line.parse().ok().and_then(|line: usize| line.checked_sub(first_line));
                let place = line.and_then(|line| printed_places(body, allocation).nth(line));
                Ok(Some(Rejection {
                    malformed: kind == "malformed",
                    place: place.unwrap_or(Place::Function),
                    rule: rule.into(),
                    message: message.into(),
                }))
            }
            _ => Err(Error::Failed(format!("it answered {answer:?}"))),
        }
    }

    fn ask(&mut self, request: &str) -> io::Result<String> {
        self.input.write_all(request.as_bytes())?;
        let mut answer = String::new();
        match self.output.read_line(&mut answer)? {
            0 => Err(io::Error::other("it stopped without an answer")),
            _ => Ok(answer),
        }
    }

    /// The error for a broken conversation, in the program's own last words if it had any.
    fn stopped(&mut self, error: &io::Error) -> Error {
        self.end();
        let mut words = String::new();
        let read = self.child.stderr.take().map(|mut errors| errors.read_to_string(&mut words));
        let spoke = matches!(read, Some(Ok(1..)));
        Error::Failed(if spoke { words.trim().into() } else { error.to_string() })
    }

    fn end(&mut self) {
        // Either fails only if the program has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for ProvedChecker {
    fn drop(&mut self) {
        self.end();
    }
}

fn require_covered(machine: &Machine, body: &Body, allocation: &Allocation) -> Result<(), Error> {
    let extension = Extension::of_function(body).or_else(|| Extension::of_allocation(allocation));
    let (place, what) = match extension {
        Some(Extension { place, what, .. }) => (place, what),
        None if !allocation.prologue().is_empty() => (Place::Function, "a prologue"),
        None if !machine.classes().all(|class| machine.is_movable(class)) => {
            (Place::Function, "a machine with an immovable class")
        }
        None => return Ok(()),
    };
    Err(Error::NotCovered { place, what })
}

/// What each line of the printed function stands for.
fn printed_places(body: &Body, allocation: &Allocation) -> impl Iterator<Item = Place> {
    let mut places = vec![Place::Function];
    places.extend((0..).zip(body.labels()).map(|(label, _)| Place::Label(label)));
    for block in body.blocks() {
        places.push(Place::Block(block));
        places.extend((0..).zip(body.phis(block)).map(|(phi, _)| Place::Phi(block, phi)));
        for inst in body.insts(block).iter() {
            let mut first = 0;
            for group in allocation.groups(Point::Before(inst)) {
                places.push(Place::Move(inst, first));
                first += group.len() as u32;
            }
            places.push(Place::Inst(inst));
        }
        for (edge, _) in (0..).zip(body.successors(block)) {
            let groups = allocation.groups(Point::Edge(block, edge)).count();
            // The edge's own block has a head and a jump besides.
            let lines = if groups == 0 { 0 } else { groups + 2 };
            places.extend(std::iter::repeat_n(Place::Edge(block, edge), lines));
        }
    }
    places.into_iter()
}
