//! Which locations hold which values, at one point of a function.

use im::OrdSet;
use im::ordset::DiffItem;
use regproof_lir::{Location, Value};
use std::ops::RangeInclusive;

/// A location and a value that it holds. Through phis, a location may hold several.
pub type Fact = (Location, Value);

const FIRST_VALUE: Value = Value::new(0);
const LAST_VALUE: Value = Value::new(u32::MAX);
const LAST_LOCATION: Location = Location::Constant(LAST_VALUE);

/// The sets are persistent, so blocks share what they have in common and are quick to compare.
#[derive(Clone, Default)]
pub struct Contents {
    by_location: OrdSet<Fact>,
    /// The same facts, each behind whether its value is traced.
    by_value: OrdSet<(bool, Value, Location)>,
}

impl Contents {
    /// Returns whether the fact is new.
    pub fn insert(&mut self, (location, value): Fact, is_traced: bool) -> bool {
        self.by_value.insert((is_traced, value, location));
        self.by_location.insert((location, value)).is_none()
    }

    pub fn remove(&mut self, (location, value): Fact, is_traced: bool) {
        self.by_value.remove(&(is_traced, value, location));
        self.by_location.remove(&(location, value));
    }

    pub fn within(&self, locations: RangeInclusive<Location>) -> impl Iterator<Item = Fact> {
        let (first, last) = locations.into_inner();
        self.by_location.range((first, FIRST_VALUE)..=(last, LAST_VALUE)).copied()
    }

    pub fn of(&self, value: Value, is_traced: bool) -> impl Iterator<Item = Fact> {
        self.of_values(is_traced, value, value)
    }

    pub fn traced(&self) -> impl Iterator<Item = Fact> {
        self.of_values(true, FIRST_VALUE, LAST_VALUE)
    }

    fn of_values(&self, is_traced: bool, first: Value, last: Value) -> impl Iterator<Item = Fact> {
        let keys = (is_traced, first, Location::None)..=(is_traced, last, LAST_LOCATION);
        self.by_value.range(keys).map(|&(_, value, location)| (location, value))
    }

    /// The facts that only one side has, each with whether that side is `other`.
    pub fn differences(&self, other: &Self) -> impl Iterator<Item = (Fact, bool)> {
        self.by_location.diff(&other.by_location).map(|item| match item {
            DiffItem::Add(&fact) => (fact, true),
            DiffItem::Remove(&fact) => (fact, false),
        })
    }
}
