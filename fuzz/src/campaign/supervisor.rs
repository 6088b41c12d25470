//! The caller's thread of a campaign.

use super::cases::Generator;
use super::settings::Campaign;
use super::shared::Shared;
use super::summary::{Event, Summary};
use super::worker::{self, Message, Watch};
use crate::Subject;
use regproof_lir::validate;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, panic, thread};

const TICK: Duration = Duration::from_millis(100);
/// How long an interrupted campaign waits for an answer.
const GRACE: Duration = Duration::from_secs(1);
/// The stack that a program's main thread usually has, since an allocator may count on it.
const STACK_BYTES: usize = 8 << 20;

/// If the generator makes nothing of so many seeds, it is taken to make nothing of any.
const TRIAL_SEEDS: u64 = 100;

type Observe<'o> = &'o mut dyn FnMut(Event<'_>);

impl Campaign {
    /// Runs the campaign. `make` gives each thread an allocator, and another after a crash.
    ///
    /// A thread cannot be ended from outside. So if an allocator hangs and does not
    /// [limit its own time](Subject::limit_time), the campaign ends with that finding, and leaves
    /// the thread running.
    ///
    /// The error is from [given](Self::on) cases that are not valid, from limits that let no case
    /// be tried, from starting a thread, or from saving a finding.
    pub fn run<S: Subject + 'static>(
        mut self,
        make: impl Fn() -> S + Send + Sync + 'static,
        mut observe: impl FnMut(Event<'_>),
    ) -> io::Result<Summary> {
        let refuse = |message: String| io::Error::new(io::ErrorKind::InvalidInput, message);
        if self.given.as_ref().is_some_and(Vec::is_empty) {
            return Err(refuse("no case is given, so nothing would be tested".into()));
        }
        for (at, case) in self.given.iter().flatten().enumerate() {
            let is_valid = validate(&case.machine, &case.body).map_err(|error| error.to_string());
            is_valid.and_then(|()| self.generator.admit(case)).map_err(|error| {
                refuse(format!("case {at}, `{}`, is not valid: {error}", case.body.name()))
            })?;
        }
        let can_fail = self.given.is_none() && !matches!(self.generator, Generator::Custom(_));
        if can_fail && (0..TRIAL_SEEDS).all(|seed| self.generate(seed).is_none()) {
            return Err(refuse(self.generator.obstacle().into()));
        }
        let allocator = self.name.clone().unwrap_or_else(|| std::any::type_name::<S>().into());
        let seed = self.given.is_none().then_some(self.seed);
        let summary = Summary { allocator, seed, ..Summary::default() };
        let shared = Arc::new(Shared::new(self, Box::new(make)));
        Supervisor { shared, summary, observe: &mut observe }.run()
    }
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
        let Summary { census, declined, interrupted, .. } = &self.summary;
        if census.cases() + declined.census.cases() == 0 && !interrupted {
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
            Message::Declined { features, fault } => summary.declined.add(fault, features),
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
