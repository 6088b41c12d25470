//! Persistent sets against `BTreeSet`.

use super::live_set::LiveSet;
use crate::entities::GlobalId;
use quickcheck::{Gen, QuickCheck, Testable};
use std::collections::BTreeSet;

fn holds(property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(200, 2026)).tests(60).quickcheck(property);
}

fn set_of(values: impl Iterator<Item = GlobalId>) -> LiveSet {
    let mut set = LiveSet::default();
    values.for_each(|value| set.insert(value));
    set
}

/// Numbers on both sides of the inline chunks, and far enough apart to make a deep tree.
fn number(raw: u16) -> GlobalId {
    let raw = u32::from(raw);
    GlobalId::from_u32(if raw % 2 == 0 { raw / 2 % 512 } else { raw })
}

/// Each edit makes a new version from earlier ones, and all versions are compared at the end.
fn versions(start: Vec<u16>, edits: Vec<(u8, u8, u16)>) -> Vec<(LiveSet, BTreeSet<GlobalId>)> {
    let numbers = start.into_iter().map(number);
    let mut all = vec![Default::default(), (set_of(numbers.clone()), numbers.collect())];
    for (kind, base, raw) in edits {
        let (mut set, mut model): (LiveSet, BTreeSet<GlobalId>) =
            all[usize::from(base) % all.len()].clone();
        let member = model.iter().nth(usize::from(raw) % (model.len() + 1)).copied();
        match kind % 3 {
            0 => {
                set.insert(number(raw));
                model.insert(number(raw));
            }
            1 => {
                set.remove(member.unwrap_or(number(raw)));
                model.remove(&member.unwrap_or(number(raw)));
            }
            _ => {
                let other = &all[usize::from(raw) % all.len()];
                set.union_with(&other.0);
                model.extend(&other.1);
            }
        }
        all.push((set, model));
    }
    all
}

#[test]
fn old_versions_are_unchanged_by_later_edits() {
    fn property(start: Vec<u16>, edits: Vec<(u8, u8, u16)>, probe: u16) -> bool {
        versions(start, edits).iter().all(|(set, model)| {
            set.iter().eq(model.iter().copied())
                && model.iter().all(|&member| set.contains(member))
                && set.contains(number(probe)) == model.contains(&number(probe))
                && *set == set_of(model.iter().copied())
        })
    }
    holds(property as fn(_, _, _) -> _);
}

#[test]
fn differences_are_the_symmetric_difference() {
    fn property(start: Vec<u16>, edits: Vec<(u8, u8, u16)>) -> bool {
        versions(start, edits).windows(2).all(|pair| {
            let ((old, old_model), (new, new_model)) = (&pair[0], &pair[1]);
            let mut found = Vec::new();
            old.differences(new, |number, is_new| found.push((number, is_new)));
            let expected = old_model.symmetric_difference(new_model);
            found.into_iter().eq(expected.map(|number| (*number, new_model.contains(number))))
        })
    }
    holds(property as fn(_, _) -> _);
}
