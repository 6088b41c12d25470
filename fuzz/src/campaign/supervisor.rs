//! The caller's thread of a campaign, and what it shares with the workers.

use super::worker::{self, Message, Watch};
use super::{Campaign, Event, Summary};
use crate::dice::Dice;
use crate::{Case, Fault, Subject};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

const TICK: Duration = Duration::from_millis(100);
/// How long an interrupted campaign waits for an answer.
const GRACE: Duration = Duration::from_secs(1);
/// The stack that a program's main thread usually has, since an allocator may count on it.
const STACK_BYTES: usize = 8 << 20;

type Make<S> = Box<dyn Fn() -> S + Send + Sync>;
type Observe<'o> = &'o mut dyn FnMut(Event<'_>);

pub(super) fn run<S: Subject + 'static>(
    settings: Campaign,
    make: Make<S>,
    observe: Observe<'_>,
) -> io::Result<Summary> {
    let allocator = settings.name.clone().unwrap_or_else(|| std::any::type_name::<S>().into());
    let seed = settings.given.is_none().then_some(settings.seed);
    let summary = Summary { allocator, seed, ..Summary::default() };
    let shared = Shared {
        first_seed: Dice::from_seed(settings.seed).seed(),
        settings,
        make,
        started: Instant::now(),
        next: AtomicU64::new(0),
        is_over: AtomicBool::new(false),
        seen: Mutex::default(),
    };
    Supervisor { shared: Arc::new(shared), summary, observe }.run()
}

struct Supervisor<'o, S> {
    shared: Arc<Shared<S>>,
    summary: Summary,
    observe: Observe<'o>,
}

/// The workers must stop after an error or a panic too.
impl<S> Drop for Supervisor<'_, S> {
    fn drop(&mut self) {
        self.shared.end();
    }
}

impl<S: Subject + 'static> Supervisor<'_, S> {
    fn run(mut self) -> io::Result<Summary> {
        let (shared, (sender, receiver)) = (self.shared.clone(), mpsc::channel());
        let spawn = |_| {
            let (shared, sender) = (shared.clone(), sender.clone());
            let watch = Arc::new(Watch::default());
            let (theirs, builder) = (watch.clone(), thread::Builder::new().stack_size(STACK_BYTES));
            Ok((builder.spawn(move || worker::work(&shared, &theirs, &sender))?, watch))
        };
        let mut workers = (0..shared.settings.jobs).map(spawn).collect::<io::Result<Vec<_>>>()?;
        let mut next_tick = Instant::now();
        while !workers.is_empty() {
            // A worker's last message comes before its end, so the messages are read after this.
            for (finished, _) in workers.extract_if(.., |(thread, _)| thread.is_finished()) {
                finished.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            }
            let patience = if shared.is_interrupted() { GRACE } else { shared.settings.timeout };
            let mut stuck = Vec::new();
            workers.retain(|(_, watch)| watch.leave(patience).map(|it| stuck.push(it)).is_none());
            let unsent: Vec<Message> =
                stuck.into_iter().flat_map(|stuck| worker::abandon(&shared, stuck)).collect();
            let waited =
                (!workers.is_empty()).then(|| receiver.recv_timeout(TICK / 10).ok()).flatten();
            for message in waited.into_iter().chain(receiver.try_iter()).chain(unsent) {
                self.receive(message)?;
            }
            self.summary.elapsed = shared.started.elapsed();
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK;
                (self.observe)(Event::Progress(&self.summary));
            }
        }
        self.summary.interrupted = shared.is_interrupted();
        if self.summary.census.cases() == 0 && !self.summary.interrupted {
            let message = "the campaign ended before any case was judged";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(std::mem::take(&mut self.summary))
    }

    fn receive(&mut self, message: Message) -> io::Result<()> {
        let summary = &mut self.summary;
        match message {
            Message::Judged { features, failed } => {
                summary.census.add(features);
                summary.failures += u64::from(failed);
            }
            Message::Reducing => summary.reducing += 1,
            Message::Found(mut finding) => {
                if let Some(folder) = &self.shared.settings.out {
                    finding.save(folder, &summary.allocator, summary.seed)?;
                }
                (self.observe)(Event::Found(&finding));
                summary.reducing -= 1;
                summary.findings.push(*finding);
            }
        }
        Ok(())
    }
}

pub(super) struct Shared<S> {
    pub settings: Campaign,
    pub make: Make<S>,
    first_seed: u64,
    started: Instant,
    /// The number of the next case.
    next: AtomicU64,
    /// Whether to start no more cases.
    is_over: AtomicBool,
    /// The distinct faults, from when their reduction begins.
    seen: Mutex<Vec<Fault>>,
}

impl<S> Shared<S> {
    pub fn is_interrupted(&self) -> bool {
        self.settings.interrupt.load(Ordering::Relaxed)
    }

    /// Starts no more cases.
    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    pub fn next_case(&self) -> Option<Case> {
        let (settings, number) = (&self.settings, self.next.fetch_add(1, Ordering::Relaxed));
        let is_late = number >= settings.cases || self.started.elapsed() >= settings.duration;
        if is_late || self.is_over.load(Ordering::Relaxed) || self.is_interrupted() {
            return None;
        }
        let seed = self.first_seed.wrapping_add(number);
        match &settings.given {
            Some(cases) => cases.get(number as usize).cloned(),
            None => Some(settings.generator.0(seed, settings.features)),
        }
    }

    /// Whether `fault` is the first of its like, and there is room for it.
    pub fn claim(&self, fault: &Fault) -> bool {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let most = self.settings.max_findings;
        let is_new = seen.len() < most && !seen.iter().any(|old| old.is_like(fault));
        seen.extend(is_new.then(|| fault.clone()));
        self.is_over.fetch_or(seen.len() == most, Ordering::Relaxed);
        is_new
    }
}
