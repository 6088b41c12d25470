//! Shrinking a failing case until nothing more can be taken out.
//!
//! Each [edit](edits) is tried on all of its opportunities at once, then on halves, quarters and so
//! on down to single ones, and kept wherever the case stays valid and still fails. Rounds repeat
//! until one changes nothing.

mod edits;
mod machine;
mod repair;

use crate::draft::Draft;
use crate::like::Repertoire;
use crate::{Case, Features, detect};
use edits::{Chosen, Edit};
use regproof_lir::{Allocation, Machine, Validator};

pub(crate) use repair::{repair, retain_phis};

/// What every smaller case must keep to.
#[derive(Clone, Copy)]
pub(crate) struct Limits<'r> {
    /// It may also have those of the original.
    pub features: Features,
    pub keeps_machine: bool,
    pub repertoire: Option<&'r Repertoire>,
}

impl Limits<'_> {
    fn of(features: Features) -> Self {
        Self { features, keeps_machine: false, repertoire: None }
    }
}

/// The smallest case that was found to fail, starting from `case`.
///
/// `fails` is asked only about valid cases, with no feature that is in neither `allowed` nor `case`.
/// It returns `None` to stop early.
pub fn reduce(case: &Case, allowed: Features, fails: impl FnMut(&Case) -> Option<bool>) -> Case {
    reduce_within(case, Limits::of(allowed), fails)
}

pub(crate) fn reduce_within(
    case: &Case,
    limits: Limits<'_>,
    mut fails: impl FnMut(&Case) -> Option<bool>,
) -> Case {
    Reducer::run(case, None, limits, &mut |case, _| fails(case)).0
}

/// Does what [`reduce`] does to a function and its allocation together.
pub(crate) fn reduce_allocated(
    case: &Case,
    allocation: &Allocation,
    mut fails: impl FnMut(&Case, &Allocation) -> Option<bool>,
) -> (Case, Allocation) {
    let (case, reduced) =
        Reducer::run(case, Some(allocation), Limits::of(Features::ALL), &mut |c, a| fails(c, a?));
    (case, reduced.unwrap_or_default())
}

type Test<'t> = dyn FnMut(&Case, Option<&Allocation>) -> Option<bool> + 't;

struct Reducer<'r, 't> {
    best: (Case, Option<Allocation>),
    draft: Draft,
    limits: Limits<'r>,
    fails: &'r mut Test<'t>,
    validator: Validator,
    is_stopped: bool,
}

impl Reducer<'_, '_> {
    fn run(
        case: &Case,
        allocation: Option<&Allocation>,
        limits: Limits<'_>,
        fails: &mut Test<'_>,
    ) -> (Case, Option<Allocation>) {
        let features = limits.features.possible().with(case.features().iter());
        let mut reducer = Reducer {
            best: (case.clone(), allocation.cloned()),
            draft: Draft::read(&case.body, allocation),
            limits: Limits { features, ..limits },
            fails,
            validator: Validator::new(),
            is_stopped: false,
        };
        let further = limits.repertoire.map(|_| edits::read_earlier_values as Edit);
        let all = Vec::from_iter(edits::ALL.iter().copied().chain(further));
        while all.iter().fold(false, |any, &edit| reducer.sweep(edit) | any)
            | (!limits.keeps_machine && reducer.shrink_machine())
        {}
        let mut tidy = reducer.draft.clone();
        repair::renumber(&mut tidy);
        reducer.accept(reducer.best.0.machine.clone(), tidy);
        reducer.best
    }

    /// Says whether any use of `edit` was kept.
    fn sweep(&mut self, edit: Edit) -> bool {
        let (mut progress, mut size) = (false, usize::MAX);
        while size > 0 && !self.is_stopped {
            let (mut start, mut count) = (0, 1);
            while start < count && !self.is_stopped {
                let mut chosen = Chosen::new(start..start.saturating_add(size));
                let mut draft = self.draft.clone();
                edit(&mut draft, &self.best.0.machine, &mut chosen);
                count = chosen.offered();
                size = size.min(count);
                repair::repair(&mut draft);
                if start < count
                    && let Some(draft) = self.conform(draft).filter(|it| *it != self.draft)
                    && self.accept(self.best.0.machine.clone(), draft)
                {
                    progress = true;
                } else {
                    start += size;
                }
            }
            size /= 2;
        }
        progress
    }

    fn conform(&self, draft: Draft) -> Option<Draft> {
        match self.limits.repertoire {
            Some(repertoire) if !draft.blocks.is_empty() => repertoire.conform(draft, &self.draft),
            _ => Some(draft),
        }
    }

    /// Takes the candidate in place of the best, if it is valid and fails.
    fn accept(&mut self, machine: Machine, draft: Draft) -> bool {
        let Ok(body) = draft.body(&machine) else { return false };
        if self.is_stopped
            || self.validator.validate(&machine, &body).is_err()
            || !detect::features(&machine, &draft).is_within(self.limits.features)
        {
            return false;
        }
        let candidate = (Case::new(machine, body), draft.allocation());
        let fails = (self.fails)(&candidate.0, candidate.1.as_ref());
        self.is_stopped = fails.is_none();
        if fails == Some(true) {
            (self.best, self.draft) = (candidate, draft);
        }
        fails == Some(true)
    }
}
