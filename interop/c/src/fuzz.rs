//! Testing an allocator that is a callback.

use crate::allocation::{Allocation, Parts};
use crate::arguments::{Refusal, optional_string, string};
use crate::boundary::{attempt, content, edit, guard};
use crate::code::Code;
use crate::error::{Error, c_string};
use crate::function::Function;
use crate::machine::Machine;
use crate::{REGPROOF_BAD_ARGUMENT, REGPROOF_DECLINED, REGPROOF_OK, REGPROOF_WRONG_ALLOCATION};
use regproof_fuzz::{self as fuzz, Answer, Case, Fault, FaultKind, Features, Shapes, Subject};
use regproof_lir::{self as lir, Body, Function as _, text};
use std::ffi::{c_char, c_void};
use std::time::Duration;

const DEFAULT_CASES: u64 = 1000;

/// The settings of a test of an allocator.
pub struct Campaign(Result<Settings, Error>);

struct Settings {
    campaign: fuzz::Campaign,
    /// Whether the cases or the seconds are limited.
    has_end: bool,
    has_machine: bool,
    /// The features that were asked for by name.
    named: Features,
    shapes: Shapes,
    given: Vec<Case>,
}

/// An allocator. It fills in the empty `allocation` and returns `REGPROOF_OK`, or returns
/// `REGPROOF_DECLINED` for a function that it does not support. Any other result is a finding. It
/// frees neither handle, and neither throws nor jumps out.
pub type Allocator = Option<
    unsafe extern "C" fn(
        function: *const Function,
        allocation: *mut Allocation,
        context: *mut c_void,
    ) -> i32,
>;

#[derive(Clone, Copy)]
struct Callback(Allocator, *mut c_void);

// SAFETY: the header says that the allocator is called with its context on other threads.
unsafe impl Send for Callback {}
// SAFETY: the same; and it is called on several at once only if the caller asks for several jobs.
unsafe impl Sync for Callback {}

impl Subject for Callback {
    fn allocate(&mut self, machine: &lir::Machine, body: &Body) -> Result<Answer, Fault> {
        let function = Function(Ok(Code::of(machine, body)));
        let mut allocation = Allocation(Ok(Parts::default()));
        // SAFETY: the handles outlast the call, and the header asks the rest of the allocator.
        let status = self.0.map(|allocate| unsafe { allocate(&function, &mut allocation, self.1) });
        let unreadable = |cause: String| {
            Fault::new(
                FaultKind::Unreadable,
                Fault::generalize(&cause),
                format!("its answer is unfit: {cause}"),
            )
        };
        match status.unwrap_or(REGPROOF_BAD_ARGUMENT) {
            REGPROOF_OK => {
                let parts = allocation.0.map_err(|error| unreadable(error.text()))?;
                parts
                    .assemble(body.num_insts())
                    .map(Answer::new)
                    .map_err(|it| unreadable(it.to_string()))
            }
            REGPROOF_DECLINED => {
                Err(Fault::declined(allocation.0.err().map_or("no reason".into(), |it| it.text())))
            }
            status => {
                let cause = format!("it returned {status}");
                Err(Fault::new(FaultKind::Crash, cause.clone(), cause))
            }
        }
    }
}

/// For an allocator to return: gives `reason` for declining the function of `allocation`, and is
/// `REGPROOF_DECLINED`. The totals count the cases of each reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_decline(
    allocation: Option<&mut Allocation>,
    reason: *const c_char,
) -> i32 {
    // SAFETY: the header asks this of strings.
    if let Some((allocation, reason)) = allocation.zip(unsafe { optional_string(reason) }) {
        allocation.0 = Err(Error::new(REGPROOF_DECLINED, &reason));
    }
    REGPROOF_DECLINED
}

fn change(
    campaign: Option<&mut Campaign>,
    call: &str,
    work: impl FnOnce(&mut Settings) -> Result<(), Refusal>,
) -> i32 {
    edit(campaign.map(|campaign| &mut campaign.0), call, |settings| work(settings).map(|()| 0))
}

impl Settings {
    fn set(&mut self, set: impl FnOnce(fuzz::Campaign) -> fuzz::Campaign) -> Result<(), Refusal> {
        self.campaign = set(std::mem::take(&mut self.campaign));
        Ok(())
    }

    fn campaign(&self) -> Result<fuzz::Campaign, Refusal> {
        let mut campaign = self.campaign.clone();
        if !self.shapes.is_empty() && self.has_machine {
            return Err("a campaign has a machine or functions to learn from, and not both".into());
        } else if !self.shapes.is_empty() {
            campaign = campaign.like(self.shapes.clone());
        }
        if let Some(absent) = campaign.never_generated(self.named).iter().next() {
            return Err(format!("no generated case has the feature {}", absent.name()).into());
        }
        Ok(match () {
            () if !self.given.is_empty() => campaign.on(self.given.clone()),
            () if self.has_end => campaign,
            () => campaign.cases(DEFAULT_CASES),
        })
    }
}

fn case_of(function: Option<&Function>) -> Result<Case, Refusal> {
    let code = content(function.map(|function| &function.0), "function").map_err(|it| it.text())?;
    let name = if code.name.is_empty() { "f" } else { &code.name };
    Ok(Case::new(
        code.machine().clone(),
        text::to_body(code.machine(), name, &code.function, code)?,
    ))
}

/// A campaign of 1,000 cases on one thread, with seed 0 and the features of LIR version 1. Each case
/// has a machine of its own. It is never null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_new() -> Box<Campaign> {
    let campaign = fuzz::Campaign::new().name("a C callback").jobs(1);
    let (has_end, has_machine, shapes, given) = Default::default();
    Box::new(Campaign(Ok(Settings {
        campaign,
        has_end,
        has_machine,
        named: Features::NONE,
        shapes,
        given,
    })))
}

/// Frees a campaign, unless it is null.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_free(campaign: Option<Box<Campaign>>) {
    drop(campaign);
}

/// Makes every case for this machine, whose things keep their numbers.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_machine(
    campaign: Option<&mut Campaign>,
    machine: Option<&Machine>,
) -> i32 {
    change(campaign, "regproof_campaign_set_machine", |settings| {
        let builder = content(machine.map(|it| &it.0), "machine").map_err(|it| it.text())?;
        settings.has_machine = true;
        settings.set(|it| it.machine(builder.machine().clone()))
    })
}

/// Adds a function in SSA form to those that the cases are like. They then have no other machine,
/// shape of instruction or kind of control flow.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_learn(
    campaign: Option<&mut Campaign>,
    function: Option<&Function>,
) -> i32 {
    change(campaign, "regproof_campaign_learn", |settings| {
        let case = case_of(function)?;
        Ok(settings.shapes.learn(&case.machine, &case.body)?)
    })
}

/// Adds a function to test in place of generated ones, such as a finding that is kept as a test.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_add_case(
    campaign: Option<&mut Campaign>,
    function: Option<&Function>,
) -> i32 {
    change(campaign, "regproof_campaign_add_case", |settings| {
        case_of(function).map(|case| settings.given.push(case))
    })
}

/// Uses no other features than these, with commas between, as `regproof fuzz --only` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_campaign_set_features(
    campaign: Option<&mut Campaign>,
    names: *const c_char,
) -> i32 {
    change(campaign, "regproof_campaign_set_features", |settings| {
        // SAFETY: the header asks this of strings.
        let features = unsafe { string(names) }?.parse()?;
        settings.named = features;
        settings.set(|it| it.features(features))
    })
}

/// Ends after this many cases.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_cases(campaign: Option<&mut Campaign>, cases: u64) -> i32 {
    change(campaign, "regproof_campaign_set_cases", |settings| {
        settings.has_end = true;
        settings.set(|it| it.cases(cases))
    })
}

/// Starts no case after this long. The cases are then not limited, unless that is asked for too.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_seconds(
    campaign: Option<&mut Campaign>,
    seconds: f64,
) -> i32 {
    change(campaign, "regproof_campaign_set_seconds", |settings| {
        let duration = Duration::try_from_secs_f64(seconds)?;
        settings.has_end = true;
        settings.set(|it| it.duration(duration))
    })
}

/// Counts an answer that takes longer as a hang. The default is 10 seconds.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_timeout(
    campaign: Option<&mut Campaign>,
    seconds: f64,
) -> i32 {
    change(campaign, "regproof_campaign_set_timeout", |settings| {
        let timeout = Duration::try_from_secs_f64(seconds)?;
        settings.set(|it| it.timeout(timeout))
    })
}

/// Chooses other cases.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_seed(campaign: Option<&mut Campaign>, seed: u64) -> i32 {
    change(campaign, "regproof_campaign_set_seed", |settings| settings.set(|it| it.seed(seed)))
}

/// Calls the allocator on this many threads at once.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_jobs(campaign: Option<&mut Campaign>, jobs: u16) -> i32 {
    change(campaign, "regproof_campaign_set_jobs", |settings| {
        settings.set(|it| it.jobs(jobs.into()))
    })
}

/// Ends at this many distinct findings. The default is 10.
#[unsafe(no_mangle)]
pub extern "C" fn regproof_campaign_set_max_findings(
    campaign: Option<&mut Campaign>,
    count: u16,
) -> i32 {
    change(campaign, "regproof_campaign_set_max_findings", |settings| {
        settings.set(|it| it.max_findings(count.into()))
    })
}

/// Saves each finding in this folder, which is made if need be. By default none is saved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_campaign_set_out(
    campaign: Option<&mut Campaign>,
    folder: *const c_char,
) -> i32 {
    change(campaign, "regproof_campaign_set_out", |settings| {
        // SAFETY: the header asks this of strings.
        let folder = unsafe { string(folder) }?;
        settings.set(|it| it.out(folder))
    })
}

/// Stores `text` for `regproof_text_free`, unless the caller does not want it, and returns `status`.
fn conclude(outcome: Result<(i32, String), Error>, report: Option<&mut *mut c_char>) -> i32 {
    let (status, text) = outcome.unwrap_or_else(|error| (error.status, error.text() + "\n"));
    if let Some(report) = report {
        *report = c_string(&text).into_raw();
    }
    status
}

/// Tests `allocator`, which is called with `context` on other threads than the caller's. The result
/// is `REGPROOF_OK` only if some case was judged and none failed. It is `REGPROOF_WRONG_ALLOCATION`
/// after any finding, and `REGPROOF_DECLINED` if every case was declined.
///
/// Unless `report` is null, `*report` becomes text for `regproof_text_free`: the reduced findings and
/// the totals, or why the campaign could not run.
///
/// An allocator that hangs is left running, so `context` must then last until the process ends. One
/// that crashes ends the process: to find and reduce such faults, use `regproof_serve`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_fuzz(
    campaign: Option<&Campaign>,
    allocator: Allocator,
    context: *mut c_void,
    report: Option<&mut *mut c_char>,
) -> i32 {
    let callback = Callback(allocator, context);
    let run = |settings: &Settings| {
        allocator.ok_or("the allocator is null")?;
        let summary = settings.campaign()?.run(move || callback, |_| {})?;
        let status = match () {
            () if summary.passed() => REGPROOF_OK,
            () if summary.failures == 0 => REGPROOF_DECLINED,
            () => REGPROOF_WRONG_ALLOCATION,
        };
        Ok((status, format!("{summary}\n")))
    };
    let outcome = guard(|| {
        let settings = content(campaign.map(|campaign| &campaign.0), "campaign")?;
        attempt("regproof_fuzz", || run(settings))
    });
    conclude(outcome, report)
}

/// Answers the functions on standard input with `allocator`, on the caller's thread, until that
/// input ends. So the program is a command for `regproof fuzz --protocol json-lines`, which also
/// finds crashes and failed assertions. What the program prints from then on goes to standard
/// error, as does the cause of a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn regproof_serve(allocator: Allocator, context: *mut c_void) -> i32 {
    let served = attempt("regproof_serve", || {
        allocator.ok_or("the allocator is null")?;
        Ok(fuzz::serve(Callback(allocator, context))?)
    });
    served
        .inspect_err(|error| eprintln!("{}", error.text()))
        .map_or_else(|it| it.status, |()| REGPROOF_OK)
}
