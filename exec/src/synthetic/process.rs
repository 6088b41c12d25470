//! Playing tapes natively. One child process serves many functions, since a fork costs more than
//! running most of them. Code, state and tape reach it through shared memory.

use super::Engine;
use super::emit::{Compiled, LINK_BYTES};
use super::layout::Layout;
use super::tape::{Player, Tape};
use super::tour::CHECKPOINT_BYTES;
use crate::Error;
use crate::Stopped;
use crate::native::{Child, Executable};
use std::time::Duration;

/// The CPU time for one tape, which normally takes a few milliseconds.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The least shared memory. It costs nothing until it is used.
const MIN_SHARED_BYTES: usize = 16 << 20;
const HEADER_WORDS: usize = 8;
const HEADER_BYTES: usize = 8 * HEADER_WORDS;
/// What the child leaves in `played` if it got no executable pages.
const NO_PAGES: u64 = u64::MAX;

/// The start of the shared memory. The state, the code and the tape follow.
#[derive(Clone, Copy, Debug)]
struct Header {
    player: Player,
    state: usize,
    code: usize,
    tape: usize,
    /// Whether the code has changed since the last tape.
    new_code: bool,
    played: u64,
}

impl Header {
    fn store(self, memory: &mut [u8]) {
        let Self { player: Player { lasting, fresh, seen }, state, code, tape, .. } = self;
        let words: [usize; HEADER_WORDS] =
            [lasting, fresh, seen, state, code, tape, self.new_code.into(), self.played as usize];
        memory[..HEADER_BYTES].copy_from_slice(words.map(usize::to_le_bytes).as_flattened());
    }

    fn load(memory: &[u8]) -> Self {
        let [lasting, fresh, seen, state, code, tape, new_code, played] =
            std::array::from_fn(|i| usize::from_le_bytes(memory.as_chunks().0[i]));
        let player = Player { lasting, fresh, seen };
        Self { player, state, code, tape, new_code: new_code != 0, played: played as u64 }
    }

    /// The state, the code and the tape.
    fn parts(self, memory: &mut [u8]) -> [&mut [u8]; 3] {
        let (state, rest) = memory[HEADER_BYTES..].split_at_mut(self.state);
        let (code, rest) = rest.split_at_mut(self.code);
        [state, code, &mut rest[..self.tape]]
    }
}

/// The child process, once one has been needed.
#[derive(Debug, Default)]
pub struct Process(Option<Child>);

/// A function loaded in the child.
pub struct Loaded<'a> {
    process: &'a mut Process,
    header: Header,
    entries: Vec<u32>,
    time_limit: Duration,
}

impl Process {
    pub fn load(
        &mut self,
        compiled: Compiled,
        layout: &Layout,
        initial: &[u8],
        time_limit: Duration,
    ) -> Result<Loaded<'_>, Error> {
        let (player, state) = (Player::new(layout), initial.len() + LINK_BYTES);
        let Compiled { code, entries } = compiled;
        let header = Header { player, state, code: code.len(), tape: 0, new_code: true, played: 0 };
        let needed = HEADER_BYTES + state + code.len() + Tape::max_bytes(layout);
        self.0.take_if(|child| child.memory().len() < needed);
        let child = match &mut self.0 {
            Some(child) => child,
            none => none.insert(spawn(needed.next_power_of_two().max(MIN_SHARED_BYTES))?),
        };
        let [state, code_part, _] = header.parts(child.memory());
        state[..initial.len()].copy_from_slice(initial);
        code_part.copy_from_slice(&code);
        Ok(Loaded { process: self, header, entries, time_limit })
    }
}

fn spawn(shared_bytes: usize) -> Result<Child, Error> {
    // Reserved here, so that the child does not need the heap.
    let mut checkpoints = Vec::with_capacity(CHECKPOINT_BYTES);
    let mut executable = None;
    let job = move |memory: &mut [u8]| {
        let header = Header::load(memory);
        let [state, code, tape] = header.parts(memory);
        if header.new_code {
            executable = Executable::new(code).ok();
        }
        let played = executable.as_ref().map_or(NO_PAGES, |executable| {
            let run = |entry, state: &mut [u8]| call(executable, entry, state);
            header.player.play(tape, state, &mut checkpoints, run)
        });
        Header { played, ..header }.store(memory);
    };
    Child::spawn(shared_bytes, job).map_err(Error::Os)
}

#[allow(unsafe_code, reason = "this is where generated code runs")]
fn call(executable: &Executable, entry: u32, state: &mut [u8]) {
    type Start = unsafe extern "sysv64" fn(state: *mut u8, segment: *const u8);
    // SAFETY: the code starts with a function of this type, which touches only `state` and its own
    // stack. No signal handler can run while `rsp` points elsewhere, for the child has none. If
    // the emitter is wrong, the harm ends with this process.
    unsafe {
        let start = std::mem::transmute::<*const u8, Start>(executable.address(0));
        start(state.as_mut_ptr(), executable.address(entry as usize));
    }
}

impl Engine for Loaded<'_> {
    fn entry(&self, segment: u32) -> u32 {
        self.entries[segment as usize]
    }

    fn play(&mut self, tape: &Tape) -> Result<Result<u64, Stopped>, Error> {
        // The child goes back only if it is sound, so that the next function gets a new one.
        let gone = || Error::Os(std::io::Error::other("the child process has stopped"));
        let mut child = self.process.0.take().ok_or_else(gone)?;
        let header = Header { tape: tape.bytes.len(), ..self.header };
        self.header.new_code = false;
        header.store(child.memory());
        header.parts(child.memory())[2].copy_from_slice(&tape.bytes);
        if let Err(stopped) = child.run(self.time_limit).map_err(Error::Os)? {
            return Ok(Err(stopped));
        }
        let played = Header::load(child.memory()).played;
        if played == NO_PAGES {
            return Err(Error::Os(std::io::Error::other("no executable memory is to be had")));
        }
        self.process.0 = Some(child);
        Ok(Ok(played))
    }

    fn state(&mut self) -> &[u8] {
        self.process.0.as_mut().map_or(&[], |child| self.header.parts(child.memory())[0])
    }
}

#[cfg(test)]
mod tests {
    use super::super::{
        emit::emit, facts::Facts, lower::lower, registers::RegisterFile, trial::Trial,
    };
    use super::*;
    use crate::{Failure, Options, Runner, x64::RegMap};
    use regproof_lir::text;

    const SOURCE: &str = "machine m {\nclass int size 8\nregs rax\n}\n\
                          function f for m frame 0 {\nb0:\nv0:int@rax = \"op\"\n\"exit\" v0@rax\n}";

    /// The failure when the block's code starts with `bytes`. The runner must work afterwards.
    fn failure_with(bytes: &[u8]) -> Option<Failure> {
        let unit = text::parse(SOURCE).unwrap().functions.remove(0);
        let (machine, allocation) = (&*unit.machine, unit.allocation.as_ref().unwrap());
        let (mut runner, options) = (Runner::new(), Options::new());
        let sound = runner.compare(machine, &unit.body, allocation, &options).unwrap();

        let regs = RegMap::new(machine).unwrap();
        let facts = Facts::new(machine, &unit.body, allocation);
        let plan = lower(&facts, RegisterFile::new(machine, Some(&regs)), None).unwrap().unwrap();
        let layout = Layout::new(&plan).unwrap();
        let trial = Trial::new(machine, &plan, &layout, &options);
        let mut compiled = emit(&plan, &layout, &regs, &trial.initial).unwrap();
        compiled.code[compiled.entries[1] as usize..][..bytes.len()].copy_from_slice(bytes);
        let limit = Duration::from_millis(100);
        let mut loaded = runner.process.load(compiled, &layout, &trial.initial, limit).unwrap();
        let mut report = sound.clone();
        trial.run(&mut loaded, &mut report).unwrap();

        assert_eq!(runner.compare(machine, &unit.body, allocation, &options).unwrap(), sound);
        report.failure
    }

    #[test]
    fn a_crash_or_a_hang_is_a_failure_of_that_function_alone() {
        const UD2: [u8; 2] = [0x0f, 0x0b];
        const JUMP_TO_ITSELF: [u8; 2] = [0xeb, 0xfe];
        assert_eq!(failure_with(&[]), None);
        assert_eq!(failure_with(&UD2), Some(Failure::Stopped(Stopped::Crashed(libc::SIGILL))));
        let hung = failure_with(&JUMP_TO_ITSELF);
        assert!(matches!(hung, Some(Failure::Stopped(Stopped::TimedOut(_)))), "{hung:?}");
    }
}
