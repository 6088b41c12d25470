//! From a failure to a finding that replays.
//!
//! An allocator lives from case to case, so a failure may be the fault of an earlier one: it may
//! have left state behind, or crashed after it answered. So the case is first given to a fresh
//! allocator, alone and then after the case before it.

use super::{Campaign, Finding};
use crate::reduce::reduce_within;
use crate::{Case, Fault, FaultKind};
use std::time::Duration;

/// While a hang is reduced, the allocator has only this part of its time, or else this many times
/// what its slowest answer took. The result is confirmed with the whole time, and if that fails the
/// reduction starts again with this many times more.
const HASTE: u32 = 20;
const SLACK: u32 = 3;

const NEEDS_THE_LAST: &str = "A fresh allocator fails so only after the function before this one.";
const NEEDS_MORE: &str = "A fresh allocator does not fail so, even after the case that came before: \
    the fault depends on more earlier cases, or on chance. With one job, a seed always gives the same ones.";

/// `None` if there is no verdict, because the campaign was interrupted or has left the thread.
pub(super) type Verdict = Option<Result<(), Fault>>;

/// Tests a case within a time limit: on a fresh allocator, or else on the one that had the last case.
type Test<'t> = dyn FnMut(&Case, Duration, bool) -> Verdict + 't;

/// `earlier` is the case that the allocator had just before the one of `original`, if any.
pub(super) fn diagnose(
    settings: &Campaign,
    original: Finding,
    earlier: Option<&Case>,
    slowest: Duration,
    test: &mut Test<'_>,
) -> Finding {
    let (full, fault) = (settings.timeout, original.fault.clone());
    // With no verdict, nothing speaks against what has been found.
    let recurs = |verdict: Verdict| verdict.is_none_or(|it| it.is_err_and(|it| it.is_like(&fault)));
    let Some(earlier) = earlier.filter(|_| !recurs(test(&original.case, full, true))) else {
        let quickly =
            shrink(settings, original.clone(), slowest, &mut |it, limit| test(it, limit, false));
        if quickly.case == original.case || recurs(test(&quickly.case, full, true)) {
            return quickly;
        }
        return shrink(settings, original, slowest, &mut |it, limit| test(it, limit, true));
    };
    let mut both = |first: &Case, second: &Case, limit| match test(first, limit, true)? {
        Err(fault) if fault.kind != FaultKind::Declined => Some(Ok(())),
        _ => test(second, limit, false),
    };
    if !recurs(both(earlier, &original.case, full)) {
        let finding = shrink(settings, original, slowest, &mut |it, limit| test(it, limit, false));
        return noted(finding, NEEDS_MORE);
    }
    let Finding { case, fault, .. } =
        shrink(settings, original, slowest, &mut |it, limit| both(earlier, it, limit));
    let first = Finding::new(earlier.clone(), fault);
    let first = shrink(settings, first, slowest, &mut |it, limit| both(it, &case, limit));
    noted(Finding { earlier: Some(first.case), ..Finding::new(case, first.fault) }, NEEDS_THE_LAST)
}

fn noted(mut finding: Finding, note: &str) -> Finding {
    finding.fault.diagnosis += &format!("\n{note}");
    finding
}

/// The least case that fails as `original` does, if the campaign reduces at all.
pub(super) fn shrink(
    settings: &Campaign,
    original: Finding,
    slowest: Duration,
    test: &mut dyn FnMut(&Case, Duration) -> Verdict,
) -> Finding {
    if !settings.reduces {
        return original;
    }
    let (full, is_hang) = (settings.timeout, original.fault.kind == FaultKind::Hang);
    let mut limit = if is_hang { (full / HASTE).max(slowest * SLACK).min(full) } else { full };
    let limits = settings.generator.limits(settings.allowed_features(), &original.case);
    loop {
        let mut fault = original.fault.clone();
        let case = reduce_within(&original.case, limits, |case| {
            let again = test(case, limit)?.err().filter(|again| again.is_like(&fault));
            Some(again.map(|again| fault = again).is_some())
        });
        if limit == full {
            return Finding::new(case, fault);
        }
        match test(&case, full) {
            Some(Err(fault)) if fault.is_like(&original.fault) => return Finding::new(case, fault),
            // A slow answer was taken for a hang, as that of a process that must first start may be.
            Some(_) => limit = limit.saturating_mul(SLACK).max(Duration::from_millis(1)).min(full),
            None => return original,
        }
    }
}
