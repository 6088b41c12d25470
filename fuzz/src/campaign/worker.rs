//! One thread of a campaign.

use super::diagnose::{self, Verdict};
use super::{child, finding::Finding, shared::Shared};
use crate::panics::catch;
use crate::{Case, Fault, FaultKind, Features, Judge, Subject};
use regproof_lir::FunctionBuilder;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub(super) enum Message {
    Judged { features: Features, failed: bool },
    Declined { features: Features, fault: Fault },
    Reducing,
    Found(Box<Finding>),
}

/// What a worker is doing, so that the campaign can end without it.
#[derive(Default)]
pub(super) struct Watch(Mutex<Doing>);

#[derive(Default)]
struct Doing {
    /// The case that an allocator with no time limit of its own is working on, and since when.
    allocating: Option<(Instant, Arc<Case>)>,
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
        Some(Stuck(Arc::unwrap_or_clone(case), doing.reducing.take()))
    }
}

pub(super) fn work<S: Subject>(shared: &Shared<S>, watch: &Watch, sender: &Sender<Message>) {
    let (judge, slowest) = (Judge::new(), Duration::ZERO);
    let mut worker = Worker { shared, watch, judge, subject: None, latest: None, slowest };
    // Sending fails only once the campaign is over.
    let send = |message| drop(sender.send(message));
    while let Some(case) = shared.next_case().map(Arc::new) {
        let earlier = worker.latest.clone();
        let Some(verdict) = worker.test(&case, shared.settings.timeout) else { return };
        let features = case.features();
        match verdict {
            Ok(()) => send(Message::Judged { features, failed: false }),
            Err(fault) if fault.kind == FaultKind::Declined => {
                send(Message::Declined { features, fault });
            }
            Err(fault) => {
                send(Message::Judged { features, failed: true });
                if shared.claim(&fault) {
                    send(Message::Reducing);
                    let finding = Finding::new(Case::clone(&case), fault);
                    let Some(finding) = worker.diagnose(finding, earlier.as_deref()) else {
                        return;
                    };
                    send(Message::Found(Box::new(finding)));
                }
            }
        }
    }
}

struct Worker<'w, S> {
    shared: &'w Shared<S>,
    watch: &'w Watch,
    judge: Judge,
    subject: Option<S>,
    /// The last case that `subject` was given.
    latest: Option<Arc<Case>>,
    slowest: Duration,
}

impl<S: Subject> Worker<'_, S> {
    /// `None` if the campaign has left the thread, and so reports the finding itself.
    fn diagnose(&mut self, finding: Finding, earlier: Option<&Case>) -> Option<Finding> {
        let (shared, watch, fault) = (self.shared, self.watch, finding.fault.clone());
        watch.lock().reducing = Some(finding.clone());
        let slowest = self.slowest;
        let mut test = |case: &Case, limit, is_fresh| {
            if is_fresh {
                self.discard_subject();
            }
            let verdict = self.test(&Arc::new(case.clone()), limit)?;
            if let Some(again) = verdict.as_ref().err().filter(|again| again.is_like(&fault)) {
                watch.lock().reducing = Some(Finding::new(case.clone(), again.clone()));
            }
            Some(verdict)
        };
        let finding = diagnose::diagnose(&shared.settings, finding, earlier, slowest, &mut test);
        let mut doing = watch.lock();
        doing.reducing = None;
        (!doing.is_left).then_some(finding)
    }

    fn discard_subject(&mut self) {
        (self.subject, self.latest) = (None, None);
    }

    fn test(&mut self, case: &Arc<Case>, limit: Duration) -> Verdict {
        if self.watch.lock().is_left || self.shared.is_interrupted() {
            return None;
        }
        let subject = self.subject.get_or_insert_with(&self.shared.make);
        let (is_watched, start) = (!subject.limit_time(limit), Instant::now());
        self.watch.lock().allocating = is_watched.then(|| (start, case.clone()));
        let answer = catch(|| subject.allocate(&case.machine, &case.body));
        self.watch.lock().allocating = None;
        if self.watch.lock().is_left || self.shared.is_interrupted() {
            return None;
        }
        self.latest = Some(case.clone());
        match &answer {
            Ok(_) => self.slowest = self.slowest.max(start.elapsed()),
            Err(fault) if fault.kind == FaultKind::Declined => {}
            Err(_) => self.discard_subject(),
        }
        Some(answer.and_then(|answer| self.judge.judge(case, &answer)))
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
    let (settings, fault) = (&shared.settings, Fault::hang(shared.settings.timeout));
    if !shared.is_interrupted() && shared.claim(&fault) {
        let mut test = |case: &Case, limit| {
            let hangs =
                (!shared.is_interrupted()).then(|| child::hangs(&shared.make, case, limit))??;
            Some(if hangs { Err(Fault::hang(limit)) } else { Ok(()) })
        };
        let mut finding = Finding::new(case, fault);
        // If the stuck thread holds a lock, every case hangs in a child, and none says anything.
        if settings.reduces && test(&least(&finding.case), settings.timeout) == Some(Ok(())) {
            finding = diagnose::shrink(settings, finding, Duration::ZERO, &mut test);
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
