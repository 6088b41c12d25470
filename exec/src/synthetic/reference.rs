//! The interpreter of the unallocated function. It knows values, and nothing of their locations.

use super::plan::{Bits, Event, Padded, Padding, Plan};
use super::random::Random;
use super::report::Found;
use super::tour::Step;
use regproof_lir::Value;

/// Fewer bytes than this match by chance too often to say whose they are.
const TELLING_BYTES: usize = 4;
const DEFINED: u8 = 0xff;
const UNDEFINED: u8 = 0;

/// A stack of copies of some of the function's bytes. Each copy is the bytes and then their mask.
#[derive(Default)]
struct Log {
    entries: Vec<Bits>,
    contents: Vec<u8>,
}

/// How long a [`Log`] is.
#[derive(Clone, Copy, Default)]
struct Length {
    entries: usize,
    contents: usize,
}

/// The function's bytes, and for each whether it is `DEFINED`.
struct Store {
    bytes: Vec<u8>,
    mask: Vec<u8>,
}

/// Has `work` compiled for each usual size of a value, where a copy is one move and not a call.
#[inline(always)]
fn with_known_size(bytes: &[u8], mut work: impl FnMut(&[u8])) {
    match bytes.len() {
        4 => work(&bytes[..4]),
        8 => work(&bytes[..8]),
        16 => work(&bytes[..16]),
        _ => work(bytes),
    }
}

#[inline(always)]
fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    with_known_size(bytes, |bytes| out.extend_from_slice(bytes));
}

impl Log {
    fn length(&self) -> Length {
        Length { entries: self.entries.len(), contents: self.contents.len() }
    }

    /// Records what `from` has now, as contents for `to`.
    #[inline]
    fn push(&mut self, store: &Store, from: Bits, to: Bits) {
        self.entries.push(to);
        append(&mut self.contents, &store.bytes[from.range()]);
        append(&mut self.contents, &store.mask[from.range()]);
    }

    /// The entries since `start`, the latest first.
    fn since(&self, start: Length) -> impl Iterator<Item = (Bits, &[u8])> {
        self.entries[start.entries..].iter().rev().scan(self.contents.len(), |end, &bits| {
            let size = 2 * usize::from(bits.size);
            *end -= size;
            Some((bits, &self.contents[*end..][..size]))
        })
    }

    fn truncate(&mut self, length: Length) {
        self.entries.truncate(length.entries);
        self.contents.truncate(length.contents);
    }
}

impl Store {
    fn put(&mut self, to: Bits, contents: &[u8]) {
        let (bytes, mask) = contents.split_at(to.size.into());
        with_known_size(bytes, |bytes| self.bytes[to.range()].copy_from_slice(bytes));
        with_known_size(mask, |mask| self.mask[to.range()].copy_from_slice(mask));
    }
}

#[derive(Clone, Copy)]
struct Checkpoint {
    undo: Length,
    heaps: usize,
    first_return: Length,
}

/// The values on the current path.
pub struct Reference<'a> {
    plan: &'a Plan,
    random: Random,
    store: Store,
    /// A number for each state of the heap on the path. Bits drawn from the last are mixed into
    /// every traced value, so that a new one moves them all.
    heaps: Vec<u64>,
    /// All that the path has overwritten.
    undo: Log,
    /// Assignments that happen at once, and have not happened yet.
    pending: Log,
    checkpoints: Vec<Checkpoint>,
    /// How long `undo` was when the values were last as at the first return.
    first_return: Length,
    /// Whether any byte has ever been undefined. Until then the mask needs no look.
    has_undefined: bool,
    /// A hash of the inputs of the current `pure` instruction.
    digest: u64,
    /// What the last segment must be given, and what it must then record.
    pub fresh: Vec<u8>,
    pub expected: Vec<u8>,
    /// Which of the first bytes of `expected` count. All after these do.
    pub mask: Vec<u8>,
}

impl<'a> Reference<'a> {
    /// The function starts with `bytes`. A value has those until it is defined, and no location
    /// gets them unless it is a constant.
    pub fn new(plan: &'a Plan, bytes: &[u8], seed: u64) -> Self {
        let mut random = Random::new(seed);
        Self {
            plan,
            store: Store { bytes: bytes.to_vec(), mask: vec![DEFINED; bytes.len()] },
            heaps: vec![random.next()],
            random,
            undo: Log::default(),
            pending: Log::default(),
            checkpoints: Vec::new(),
            first_return: Length::default(),
            has_undefined: false,
            digest: 0,
            fresh: Vec::new(),
            expected: Vec::new(),
            mask: Vec::new(),
        }
    }

    pub fn step(&mut self, step: Step) {
        self.fresh.clear();
        self.forget_reads();
        match step {
            Step::Run(segment) => {
                self.events(segment).iter().for_each(|&event| self.event(event));
                self.assign_pending();
            }
            Step::Save(number) => {
                let (undo, heaps) = (self.undo.length(), self.heaps.len());
                self.checkpoints.truncate(number);
                self.checkpoints.push(Checkpoint { undo, heaps, first_return: self.first_return });
            }
            Step::Restore(number) => {
                let Checkpoint { undo, heaps, first_return } = self.checkpoints[number];
                self.undo.since(undo).for_each(|(bits, contents)| self.store.put(bits, contents));
                self.undo.truncate(undo);
                self.heaps.truncate(heaps);
                self.first_return = first_return;
            }
        }
    }

    pub fn forget_reads(&mut self) {
        self.expected.clear();
        self.mask.clear();
    }

    pub fn events(&self, segment: u32) -> &'a [Event] {
        &self.plan.events[self.plan.segment(segment).events.clone()]
    }

    #[inline]
    pub fn event(&mut self, event: Event) {
        match event {
            Event::Define(bits) => {
                let seed = self.random.next();
                self.define(bits, seed);
            }
            Event::Undefine(bits) => {
                self.undo.push(&self.store, bits, bits);
                self.store.mask[bits.range()].fill(UNDEFINED);
                self.has_undefined = true;
            }
            Event::Copy { from, to } => {
                self.pending.push(&self.store, from, to);
                self.assign_pending();
            }
            Event::Phi { from, to } => self.pending.push(&self.store, from, to),
            Event::Pure => self.digest = self.heaps[0],
            Event::Argument(bits) => {
                for at in bits.range() {
                    let byte = self.store.bytes[at] & self.store.mask[at];
                    self.digest = Random::new(self.digest ^ u64::from(byte)).next();
                }
            }
            Event::Result(bits) => {
                self.define(bits, Random::new(self.digest ^ u64::from(bits.start)).next());
            }
            Event::Supply(padded) => {
                let heap = self.heap();
                pad(self.plan, &self.store.bytes, heap, padded, &mut self.fresh);
            }
            Event::Expect(padded) => self.expect(padded),
            Event::Collect => self.heaps.push(self.random.next()),
            Event::FirstReturn => self.first_return = self.undo.length(),
            Event::SecondReturn => self.return_again(),
        }
    }

    fn heap(&self) -> u64 {
        self.heaps[self.heaps.len() - 1]
    }

    #[inline]
    fn define(&mut self, bits: Bits, seed: u64) {
        self.undo.push(&self.store, bits, bits);
        Random::new(seed).mix_into(&mut self.store.bytes[bits.range()], |_, noise| noise);
        if self.has_undefined {
            self.store.mask[bits.range()].fill(DEFINED);
        }
    }

    fn assign_pending(&mut self) {
        for (bits, contents) in self.pending.since(Length::default()) {
            self.undo.push(&self.store, bits, bits);
            self.store.put(bits, contents);
        }
        self.pending.truncate(Length::default());
    }

    /// Takes back every assignment since the first return, in a way that can itself be taken back.
    fn return_again(&mut self) {
        for (bits, contents) in self.undo.since(self.first_return) {
            self.pending.push(&self.store, bits, bits);
            self.store.put(bits, contents);
        }
        self.undo.entries.append(&mut self.pending.entries);
        self.undo.contents.append(&mut self.pending.contents);
        self.first_return = self.undo.length();
    }

    #[inline]
    fn expect(&mut self, padded: Padded) {
        let (start, heap) = (self.expected.len(), self.heap());
        pad(self.plan, &self.store.bytes, heap, padded, &mut self.expected);
        let own = &self.store.mask[padded.bits.range()];
        let above = match padded.padding {
            Padding::Anything if padded.size > padded.bits.size => UNDEFINED,
            _ => own.last().copied().unwrap_or(DEFINED),
        };
        if above == UNDEFINED || self.has_undefined && own.iter().any(|&it| it != DEFINED) {
            self.mask.resize(start, DEFINED);
            self.mask.extend_from_slice(own);
            self.mask.resize(self.expected.len(), above);
        }
    }

    /// Whose bytes `found` are, given that `wanted` was the last to be expected.
    pub(super) fn identify(&self, found: &[u8], wanted: Bits) -> Found {
        let (plan, size) = (self.plan, usize::from(wanted.size));
        let marked = self.expected.iter().map(|byte| byte | super::plan::CALLERS_MARK);
        if found[..size] == self.expected[..size] {
            return Found::Unextended;
        } else if found.iter().all(|&it| it == plan.poison) || marked.eq(found.iter().copied()) {
            return Found::Destroyed;
        }
        let Some(head) = found.get(..TELLING_BYTES) else { return Found::Unknown };
        let is_moved = |bytes: &[u8], heap: u64| {
            let mut head = head.to_vec();
            Random::new(heap).mix_into(&mut head, |byte, noise| byte ^ noise);
            bytes.starts_with(&head)
        };
        let is = |bytes: &[u8]| bytes.starts_with(head) || is_moved(bytes, self.heap());
        let now = |bits: &Bits| &self.store.bytes[bits.range()];
        let mut former = self.undo.since(Length::default()).filter(|it| it.0 == wanted);
        if is(now(&wanted)) {
            Found::Truncated
        } else if self.heaps.iter().any(|&heap| is_moved(now(&wanted), heap)) {
            Found::Unmoved
        } else if former.any(|(_, contents)| is(contents)) {
            Found::Outdated
        } else if let Some(value) = plan.values.iter().position(|bits| is(now(bits))) {
            Found::Value(Value::new(value as u32))
        } else if plan.temps.iter().any(|bits| is(now(bits))) {
            Found::Temp
        } else {
            Found::Unknown
        }
    }
}

/// Appends the bytes of `padded` to `out`, given the function's bytes and the state of the heap.
#[inline]
pub fn pad(plan: &Plan, bytes: &[u8], heap: u64, padded: Padded, out: &mut Vec<u8>) {
    let start = out.len();
    append(out, &bytes[padded.bits.range()]);
    if padded.bits.traced {
        Random::new(heap).mix_into(&mut out[start..], |byte, noise| byte ^ noise);
    }
    if padded.size == padded.bits.size {
        return;
    }
    let above = match (padded.padding, out.last()) {
        (Padding::Extension(class), Some(&top)) => plan.extensions[class.index()][usize::from(top)],
        _ => plan.poison,
    };
    out.resize(start + usize::from(padded.size), above);
}
