//! One thread of a campaign.

use super::{child, finding::Finding, shared::Shared};
use crate::panics::catch;
use crate::{Case, Fault, FaultKind, Features, Judge, Subject, reduce};
use regproof_lir::FunctionBuilder;
use std::sync::mpsc::Sender;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// While a hang is reduced, the allocator has only this part of its time, or else this many times
/// what its slowest answer took. The result is confirmed with the whole time.
const HASTE: u32 = 20;
const SLACK: u32 = 3;

pub(super) enum Message {
    Judged { features: Features, failed: bool },
    Reducing,
    Found(Box<Finding>),
}

/// What a worker is doing, so that the campaign can end without it.
#[derive(Default)]
pub(super) struct Watch(Mutex<Doing>);

#[derive(Default)]
struct Doing {
    /// The case that an allocator with no time limit of its own is working on, and since when.
    allocating: Option<(Instant, Case)>,
    /// The finding that is being reduced, as far as it has come.
    reducing: Option<Finding>,
    /// Whether the campaign has left the thread, which must then send nothing more.
    is_left: bool,
}

/// The case on which an allocator has not answered, and the finding that it was cut from, if any.
pub(super) struct Stuck(Case, Option<Finding>);

impl Watch {
    fn lock(&self) -> MutexGuard<'_, Doing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Leaves the thread if its allocator has taken longer than `limit`.
    pub fn leave(&self, limit: Duration) -> Option<Stuck> {
        let mut doing = self.lock();
        let (_, case) = doing.allocating.take_if(|(since, _)| since.elapsed() > limit)?;
        doing.is_left = true;
        Some(Stuck(case, doing.reducing.take()))
    }
}

pub(super) fn work<S: Subject>(shared: &Shared<S>, watch: &Watch, sender: &Sender<Message>) {
    let mut worker =
        Worker { shared, watch, judge: Judge::new(), subject: None, slowest: Duration::ZERO };
    // Sending fails only once the campaign is over.
    let send = |message| drop(sender.send(message));
    while let Some(case) = shared.next_case() {
        let Some(verdict) = worker.test(&case, shared.settings.timeout) else { return };
        send(Message::Judged { features: case.features(), failed: verdict.is_err() });
        if let Some(fault) = verdict.err().filter(|fault| shared.claim(fault)) {
            send(Message::Reducing);
            let Some(finding) = worker.reduce(Finding::new(case, fault)) else { return };
            send(Message::Found(Box::new(finding)));
        }
    }
}

/// `None` if there is no verdict, because the campaign was interrupted or has left the thread.
type Verdict = Option<Result<(), Fault>>;

struct Worker<'w, S> {
    shared: &'w Shared<S>,
    watch: &'w Watch,
    judge: Judge,
    subject: Option<S>,
    slowest: Duration,
}

impl<S: Subject> Worker<'_, S> {
    /// `None` if the campaign has left the thread, and so reports the finding itself.
    fn reduce(&mut self, finding: Finding) -> Option<Finding> {
        let (shared, watch, fault) = (self.shared, self.watch, finding.fault.clone());
        watch.lock().reducing = Some(finding.clone());
        let reduced = shrink(shared, finding, self.slowest, |case, limit| {
            let verdict = self.test(case, limit)?;
            if let Some(again) = verdict.as_ref().err().filter(|again| again.is_like(&fault)) {
                watch.lock().reducing = Some(Finding::new(case.clone(), again.clone()));
            }
            Some(verdict)
        });
        let mut doing = watch.lock();
        doing.reducing = None;
        (!doing.is_left).then_some(reduced)
    }

    fn test(&mut self, case: &Case, limit: Duration) -> Verdict {
        let subject = self.subject.get_or_insert_with(&self.shared.make);
        let (is_watched, start) = (!subject.limit_time(limit), Instant::now());
        self.watch.lock().allocating = is_watched.then(|| (start, case.clone()));
        let answer = catch(|| subject.allocate(&case.machine, &case.body));
        self.watch.lock().allocating = None;
        if self.watch.lock().is_left || self.shared.is_interrupted() {
            return None;
        }
        match answer {
            Ok(_) => self.slowest = self.slowest.max(start.elapsed()),
            Err(_) => self.subject = None,
        }
        Some(answer.and_then(|answer| self.judge.judge(case, &answer)))
    }
}

fn shrink<S>(
    shared: &Shared<S>,
    original: Finding,
    slowest: Duration,
    mut test: impl FnMut(&Case, Duration) -> Verdict,
) -> Finding {
    let settings = &shared.settings;
    if !settings.reduces {
        return original;
    }
    let (full, is_hang) = (settings.timeout, original.fault.kind == FaultKind::Hang);
    let limit = if is_hang { (full / HASTE).max(slowest * SLACK).min(full) } else { full };
    let mut fault = original.fault.clone();
    let case = reduce(&original.case, settings.features, |case| {
        let again = test(case, limit)?.err().filter(|again| again.is_like(&fault));
        Some(again.map(|again| fault = again).is_some())
    });
    if !is_hang {
        return Finding::new(case, fault);
    }
    match test(&case, full) {
        Some(Err(fault)) if fault.is_like(&original.fault) => Finding::new(case, fault),
        _ => original,
    }
}

/// Ends the campaign for a thread that is stuck, and returns what it would have sent.
pub(super) fn abandon<S: Subject>(
    shared: &Shared<S>,
    Stuck(case, cut_from): Stuck,
) -> Vec<Message> {
    shared.end();
    let mut messages = Vec::new();
    match cut_from {
        Some(finding) => messages.push(Message::Found(Box::new(finding))),
        None if shared.is_interrupted() => {}
        None => messages.push(Message::Judged { features: case.features(), failed: true }),
    }
    let fault = Fault::hang(shared.settings.timeout);
    if !shared.is_interrupted() && shared.claim(&fault) {
        let test = |case: &Case, limit| {
            let hangs =
                (!shared.is_interrupted()).then(|| child::hangs(&shared.make, case, limit))??;
            Some(if hangs { Err(Fault::hang(limit)) } else { Ok(()) })
        };
        let mut finding = Finding::new(case, fault);
        // If the stuck thread holds a lock, every case hangs in a child, and none says anything.
        if shared.settings.reduces
            && test(&least(&finding.case), shared.settings.timeout) == Some(Ok(()))
        {
            finding = shrink(shared, finding, Duration::ZERO, test);
        }
        messages.extend([Message::Reducing, Message::Found(Box::new(finding))]);
    }
    messages
}

/// The least function for the machine of `case`.
fn least(Case { machine, body }: &Case) -> Case {
    let mut builder = FunctionBuilder::new(machine, body.name());
    let block = builder.block();
    builder.inst(block, "return");
    Case::new(machine.clone(), builder.finish().expect("one instruction is a function"))
}
