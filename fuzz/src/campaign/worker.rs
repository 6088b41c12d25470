//! One thread of a campaign.

use super::{Finding, Shared};
use crate::fault::catch;
use crate::{Case, Fault, FaultKind, Features, Judge, Subject, reduce};
use std::sync::atomic::Ordering;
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

/// The case that an allocator with no time limit of its own is working on, and since when.
#[derive(Default)]
pub(super) struct Watch(Mutex<Option<(Instant, Case)>>);

impl Watch {
    fn lock(&self) -> MutexGuard<'_, Option<(Instant, Case)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn overdue(&self, limit: Duration) -> Option<Case> {
        self.lock().take_if(|(since, _)| since.elapsed() > limit).map(|(_, case)| case)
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
            let slowest = worker.slowest;
            let finding = shrink(shared, Finding::new(case, fault), slowest, |c, limit| {
                worker.test(c, limit)
            });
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
    fn test(&mut self, case: &Case, limit: Duration) -> Verdict {
        let subject = self.subject.get_or_insert_with(&self.shared.make);
        let (is_watched, start) = (!subject.limit_time(limit), Instant::now());
        *self.watch.lock() = is_watched.then(|| (start, case.clone()));
        let answer = catch(|| subject.allocate(&case.machine, &case.body));
        if self.watch.lock().take().is_none() && is_watched || self.shared.is_interrupted() {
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

/// Ends the campaign for a thread that is stuck on `case`, and returns what it would have sent.
pub(super) fn abandon<S: Subject>(shared: &Shared<S>, case: Case) -> Vec<Message> {
    shared.is_over.store(true, Ordering::Relaxed);
    let mut messages = vec![Message::Judged { features: case.features(), failed: true }];
    let fault = Fault::hang(shared.settings.timeout);
    if shared.claim(&fault) {
        let test = |case: &Case, limit| {
            hangs_in_child(shared, case, limit).filter(|_| !shared.is_interrupted())
        };
        let finding = shrink(shared, Finding::new(case, fault), Duration::ZERO, test);
        messages.extend([Message::Reducing, Message::Found(Box::new(finding))]);
    }
    messages
}

/// A process, unlike a thread, can be ended.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn hangs_in_child<S: Subject>(shared: &Shared<S>, case: &Case, limit: Duration) -> Verdict {
    use regproof_exec::{Stopped, native::Child};
    let mut subject = (shared.make)();
    let job = |_: &mut [u8]| drop(catch(|| subject.allocate(&case.machine, &case.body)));
    let end = Child::spawn(1, job).and_then(|mut child| child.run(limit)).ok()?;
    Some(if matches!(end, Err(Stopped::TimedOut(_))) { Err(Fault::hang(limit)) } else { Ok(()) })
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn hangs_in_child<S>(_: &Shared<S>, _: &Case, _: Duration) -> Verdict {
    None
}
