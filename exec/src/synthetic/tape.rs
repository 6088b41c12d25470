//! Steps, with the bytes that each is given and must record, in a form that a child process reads.

use super::layout::Layout;
use super::plan::Area;

const RUN: u32 = 0;
const SAVE: u32 = 1;
const RESTORE: u32 = 2;
const HEADER_WORDS: usize = 5;

/// A tape is played once it is this long, which bounds the memory that a run takes.
pub const FULL_BYTES: usize = 1 << 20;

/// A list of commands. Each is a kind, an argument and three lengths, then that many bytes.
#[derive(Debug, Default)]
pub struct Tape {
    pub bytes: Vec<u8>,
    pub commands: u64,
}

impl Tape {
    /// The most bytes that a tape for `layout` has when it is played.
    #[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), allow(dead_code))]
    pub fn max_bytes(layout: &Layout) -> usize {
        FULL_BYTES + 4 * HEADER_WORDS + 2 * layout.bytes as usize
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.commands = 0;
    }

    /// Runs the executor's code at `entry`, which is given `fresh` and must record `expected`. Of
    /// the first bytes of that, only those in `mask` count.
    pub fn run(&mut self, entry: u32, fresh: &[u8], expected: &[u8], mask: &[u8]) {
        self.header([RUN, entry, fresh.len() as u32, expected.len() as u32, mask.len() as u32]);
        [fresh, expected, mask].iter().for_each(|part| self.bytes.extend_from_slice(part));
    }

    pub fn save(&mut self, checkpoint: usize) {
        self.header([SAVE, checkpoint as u32, 0, 0, 0]);
    }

    pub fn restore(&mut self, checkpoint: usize) {
        self.header([RESTORE, checkpoint as u32, 0, 0, 0]);
    }

    fn header(&mut self, words: [u32; HEADER_WORDS]) {
        self.bytes.extend_from_slice(words.map(u32::to_le_bytes).as_flattened());
        self.commands += 1;
    }
}

/// The parts of a [`Layout`] that playing a tape needs.
#[derive(Clone, Copy, Debug)]
pub struct Player {
    pub lasting: usize,
    pub fresh: usize,
    pub seen: usize,
}

impl Player {
    pub fn new(layout: &Layout) -> Self {
        Self {
            lasting: layout.lasting() as usize,
            fresh: layout.start(Area::Fresh) as usize,
            seen: layout.start(Area::Seen) as usize,
        }
    }

    /// Plays commands until one records other bytes than it must, and returns how many did not.
    pub fn play(
        self,
        mut tape: &[u8],
        state: &mut [u8],
        checkpoints: &mut Vec<u8>,
        mut run: impl FnMut(u32, &mut [u8]),
    ) -> u64 {
        let mut played = 0;
        while let Some((header, rest)) = tape.split_first_chunk::<{ 4 * HEADER_WORDS }>() {
            let [kind, argument, fresh, expected, mask] =
                std::array::from_fn(|i| u32::from_le_bytes(header.as_chunks().0[i]));
            let (fresh, rest) = rest.split_at(fresh as usize);
            let (expected, rest) = rest.split_at(expected as usize);
            let (mask, rest) = rest.split_at(mask as usize);
            let checkpoint = || argument as usize * self.lasting;
            match kind {
                SAVE => {
                    checkpoints.truncate(checkpoint());
                    checkpoints.extend_from_slice(&state[..self.lasting]);
                }
                RESTORE => {
                    let saved = &checkpoints[checkpoint()..][..self.lasting];
                    state[..self.lasting].copy_from_slice(saved);
                }
                _ => {
                    state[self.fresh..][..fresh.len()].copy_from_slice(fresh);
                    run(argument, state);
                    if !agrees(&state[self.seen..][..expected.len()], expected, mask) {
                        break;
                    }
                }
            }
            played += 1;
            tape = rest;
        }
        played
    }
}

/// Whether `found` is `expected`, where only those of the first bytes count that are in `mask`.
pub fn agrees(found: &[u8], expected: &[u8], mask: &[u8]) -> bool {
    found[mask.len()..] == expected[mask.len()..]
        && mask.iter().zip(found).zip(expected).all(|((mask, a), b)| (a ^ b) & mask == 0)
}
