//! A campaign on a Python function.
//!
//! The campaign has threads of its own, but the function runs on the caller's, where Ctrl-C, the
//! debugger and pytest's fixtures work. So the campaign's subject only sends each case there. If no
//! answer comes in time, it has Python raise [`Hang`] in the function.

use crate::{bad_input, module};
use pyo3::exceptions::PyBaseException;
use pyo3::{ffi, prelude::*};
use regproof_fuzz::{Answer, Campaign, Case, Fault, FaultKind, Features, Shapes, Subject, Summary};
use regproof_lir::{Body, Machine};
use std::ffi::c_long;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How often the caller's thread looks for a signal, and how often a hang is raised again.
const TICK: Duration = Duration::from_millis(50);

pyo3::create_exception!(regproof, Hang, PyBaseException, "The allocator's time is up.");

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    name: String,
    /// Documents.
    machine: Option<String>,
    like: Option<String>,
    replay: Option<String>,
    /// Features, with commas between.
    only: Option<String>,
    with: String,
    without: String,
    cases: Option<u64>,
    seconds: Option<f64>,
    seed: u64,
    timeout: f64,
    max_findings: usize,
    out: Option<PathBuf>,
}

#[derive(IntoPyObject)]
pub struct Outcome {
    passed: bool,
    cases: u64,
    failures: u64,
    declined: u64,
    findings: Vec<Found>,
    report: String,
}

#[derive(IntoPyObject)]
struct Found {
    kind: &'static str,
    diagnosis: String,
    case: String,
    answer: Option<String>,
    path: Option<PathBuf>,
}

/// What the function made of a case.
#[derive(FromPyObject)]
enum Reply {
    /// A line of the protocol.
    Line(String),
    /// An exception's signature and its traceback.
    Raised(String, String),
}

/// A case, and where its reply goes. That is `None` if the function was stopped.
type Request = (String, Sender<Option<Reply>>);

/// The caller's thread, as the subject sees it.
struct Caller {
    id: c_long,
    /// Whether it is in the function. It is read and written only while attached to Python, so
    /// the thread cannot leave the function between a look at this and the raising of a hang.
    is_allocating: AtomicBool,
}

impl Caller {
    /// Has the thread raise `exception` when it next runs Python code, or with null withdraws that.
    #[allow(unsafe_code, reason = "PyO3 has no safe way to stop another thread")]
    fn raise(&self, _attached: Python<'_>, exception: *mut ffi::PyObject) {
        // SAFETY: this thread is attached, and the exception is null or a type that lives for ever.
        unsafe { ffi::PyThreadState_SetAsyncExc(self.id, exception) };
    }

    fn stop(&self) {
        Python::attach(|python| {
            if self.is_allocating.load(Ordering::Relaxed) {
                self.raise(python, python.get_type::<Hang>().as_ptr());
            }
        });
    }

    fn call(&self, function: &Bound<'_, PyAny>, document: &str) -> PyResult<Option<Reply>> {
        self.is_allocating.store(true, Ordering::Relaxed);
        let result = function.call1((document,));
        self.is_allocating.store(false, Ordering::Relaxed);
        self.raise(function.py(), std::ptr::null_mut());
        match result {
            Err(error) if error.is_instance_of::<Hang>(function.py()) => Ok(None),
            result => result?.extract().map(Some),
        }
    }
}

#[derive(Clone)]
struct Proxy {
    caller: Arc<Caller>,
    requests: Sender<Request>,
    limit: Duration,
}

impl Subject for Proxy {
    fn allocate(&mut self, machine: &Machine, body: &Body) -> Result<Answer, Fault> {
        let (sender, replies) = mpsc::channel();
        _ = self.requests.send((regproof_json::print_line(machine, body, None), sender));
        let mut reply = replies.recv_timeout(self.limit);
        while matches!(reply, Err(RecvTimeoutError::Timeout)) {
            self.caller.stop();
            reply = replies.recv_timeout(TICK).map(|_too_late| None);
        }
        match reply.ok().flatten().ok_or_else(|| Fault::hang(self.limit))? {
            Reply::Line(line) => Answer::read(&line, machine, body),
            Reply::Raised(signature, diagnosis) => {
                Err(Fault::new(FaultKind::Crash, signature, diagnosis))
            }
        }
    }

    fn limit_time(&mut self, limit: Duration) -> bool {
        self.limit = limit;
        true
    }
}

impl Settings {
    fn campaign(self) -> PyResult<Campaign> {
        let duration = |seconds| Duration::try_from_secs_f64(seconds).map_err(bad_input);
        let features = |names: &str| names.parse::<Features>().map_err(bad_input);
        let mut campaign = Campaign::new().name(self.name).jobs(1).seed(self.seed);
        campaign = campaign.timeout(duration(self.timeout)?).max_findings(self.max_findings);
        campaign = self.cases.into_iter().fold(campaign, Campaign::cases);
        campaign =
            self.seconds.map(duration).transpose()?.into_iter().fold(campaign, Campaign::duration);
        campaign = self.out.into_iter().fold(campaign, Campaign::out);
        if let Some(document) = self.machine {
            campaign = module(&document)?.machines.into_iter().fold(campaign, Campaign::machine);
        }
        if let Some(document) = self.like {
            let mut shapes = Shapes::new();
            for Case { machine, body, .. } in cases(&document)? {
                let invalid = |it: regproof_lir::InvalidFunction| {
                    bad_input(format!("in `{}`: {}", body.name(), it.display(&body)))
                };
                shapes.learn(&machine, &body).map_err(invalid)?;
            }
            campaign = campaign.like(shapes);
        }
        if let Some(document) = self.replay {
            campaign = campaign.on(cases(&document)?).reduce(false);
        }
        let allowed = self.only.as_deref().map_or(Ok(campaign.allowed_features()), features)?;
        let without = features(&self.without)?;
        let named = features(&self.with)?.with(self.only.iter().flat_map(|_| allowed.iter()));
        let named = named.without(without.iter());
        campaign = campaign.features(allowed.without(without.iter()).with(named.iter()));
        match campaign.never_generated(named).iter().next() {
            Some(absent) => {
                Err(bad_input(format!("no generated case has the feature {}", absent.name())))
            }
            None => Ok(campaign),
        }
    }
}

fn cases(document: &str) -> PyResult<Vec<Case>> {
    Ok(module(document)?.functions.into_iter().map(Case::from).collect())
}

/// `function` takes a document and returns a [`Reply`]. What it raises ends the campaign.
#[pyfunction]
pub fn fuzz(function: &Bound<'_, PyAny>, settings: Settings) -> PyResult<Outcome> {
    let (python, interrupt) = (function.py(), Arc::new(AtomicBool::new(false)));
    let campaign = python.detach(|| settings.campaign())?.interrupt(interrupt.clone());
    let id: u64 = python.import("threading")?.call_method0("get_ident")?.extract()?;
    let caller = Arc::new(Caller { id: id as c_long, is_allocating: AtomicBool::new(false) });
    let (requests, received) = mpsc::channel::<Request>();
    let proxy = Proxy { caller: caller.clone(), requests, limit: Duration::MAX };
    let running = std::thread::spawn(move || campaign.run(move || proxy.clone(), |_| {}));
    let received = Mutex::new(received);
    let served = (|| loop {
        match python.detach(|| received.lock().map(|it| it.recv_timeout(TICK)).ok()) {
            Some(Ok((document, reply))) => match caller.call(function, &document) {
                Ok(answer) => _ = reply.send(answer),
                // The campaign must know of the interrupt before it misses the reply.
                Err(error) => return Err((error, Some(reply))),
            },
            Some(Err(RecvTimeoutError::Timeout)) => {
                python.check_signals().map_err(|it| (it, None))?
            }
            _ => return Ok(()),
        }
    })();
    interrupt.store(served.is_err(), Ordering::Relaxed);
    let served = served.map_err(|(error, _unanswered)| error);
    drop(received);
    let summary =
        python.detach(|| running.join()).unwrap_or_else(|it| std::panic::resume_unwind(it));
    served?;
    summary.map(outcome).map_err(|error| match error.kind() {
        std::io::ErrorKind::InvalidInput => bad_input(error),
        _ => error.into(),
    })
}

fn outcome(summary: Summary) -> Outcome {
    let found = |finding: &regproof_fuzz::Finding| Found {
        kind: finding.fault.kind.name(),
        diagnosis: finding.fault.diagnosis.clone(),
        case: finding.cases(),
        answer: finding.fault.answer.clone(),
        path: finding.path.clone(),
    };
    Outcome {
        passed: summary.passed(),
        cases: summary.census.cases(),
        failures: summary.failures,
        declined: summary.declined.census.cases(),
        findings: summary.findings.iter().map(found).collect(),
        report: summary.to_string(),
    }
}
