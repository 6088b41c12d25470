//! What the threads of a campaign share.

use super::settings::Campaign;
use crate::dice::Dice;
use crate::{Case, Fault};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

type Make<S> = Box<dyn Fn() -> S + Send + Sync>;

pub(super) struct Shared<S> {
    pub settings: Campaign,
    pub make: Make<S>,
    first_seed: u64,
    pub started: Instant,
    /// The number of the next case.
    next: AtomicU64,
    /// Whether to start no more cases.
    is_over: AtomicBool,
    /// The distinct faults, from when their reduction begins.
    seen: Mutex<Vec<Fault>>,
}

impl<S> Shared<S> {
    pub fn new(settings: Campaign, make: Make<S>) -> Self {
        Self {
            first_seed: Dice::from_seed(settings.seed).seed(),
            settings,
            make,
            started: Instant::now(),
            next: AtomicU64::new(0),
            is_over: AtomicBool::new(false),
            seen: Mutex::default(),
        }
    }

    pub fn is_interrupted(&self) -> bool {
        self.settings.interrupt.load(Ordering::Relaxed)
    }

    /// Starts no more cases.
    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }

    /// A seed of which the generator makes nothing is passed over.
    pub fn next_case(&self) -> Option<Case> {
        loop {
            let (settings, number) = (&self.settings, self.next.fetch_add(1, Ordering::Relaxed));
            let is_late = number >= settings.cases || self.started.elapsed() >= settings.duration;
            if is_late || self.is_over.load(Ordering::Relaxed) || self.is_interrupted() {
                return None;
            }
            if let Some(cases) = &settings.given {
                return cases.get(number as usize).cloned();
            }
            if let Some(case) = settings.generate(self.first_seed.wrapping_add(number)) {
                return Some(case);
            }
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
