//! Persistent sets against `BTreeSet`.

use super::live_set::{Editor, LiveSet, Watch};
use super::pages::Pages;
use crate::entities::GlobalId;
use quickcheck::{Gen, QuickCheck, Testable};
use std::collections::BTreeSet;

fn holds(property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(200, 2026)).tests(60).quickcheck(property);
}

const GLOBALS: usize = 1 << u16::BITS;

/// Numbers on both sides of the inline chunks, and far enough apart to fill several pages.
fn number(raw: u16) -> GlobalId {
    let raw = u32::from(raw);
    GlobalId::from_u32(if raw % 2 == 0 { raw / 2 % 512 } else { raw })
}

type Version = (LiveSet, BTreeSet<GlobalId>);

/// Each edit makes a new version from earlier ones, and all versions are compared at the end.
fn versions(start: Vec<u16>, edits: Vec<(u8, u8, u16)>) -> (Pages, Vec<Version>) {
    let mut pages = Pages::default();
    pages.reset();
    let mut first = Editor::new(LiveSet::default(), &mut pages);
    start.iter().for_each(|&raw| first.insert(number(raw)));
    let mut all =
        vec![Version::default(), (first.finish(), start.into_iter().map(number).collect())];
    for (kind, base, raw) in edits {
        let (mut set, mut model) = all[usize::from(base) % all.len()].clone();
        let member = model.iter().nth(usize::from(raw) % (model.len() + 1)).copied();
        if kind & 1 != 0 {
            let other = &all[usize::from(raw) % all.len()];
            set.union_with(&mut pages, &other.0);
            model.extend(&other.1);
        }
        let mut editor = Editor::new(set, &mut pages);
        if kind & 2 != 0 {
            editor.insert(number(raw));
            model.insert(number(raw));
        }
        if kind & 4 != 0 {
            editor.remove(member.unwrap_or(number(raw)));
            model.remove(&member.unwrap_or(number(raw)));
        }
        all.push((editor.finish(), model));
    }
    (pages, all)
}

#[test]
fn old_versions_are_unchanged_by_later_edits() {
    fn property(start: Vec<u16>, edits: Vec<(u8, u8, u16)>, probe: u16) -> bool {
        let (pages, all) = versions(start, edits);
        all.iter().all(|(set, model)| {
            set.members(&pages, GLOBALS).iter().eq(model)
                && model.iter().all(|&member| set.contains(&pages, member))
                && set.contains(&pages, number(probe)) == model.contains(&number(probe))
        })
    }
    holds(property as fn(_, _, _) -> _);
}

#[test]
fn differences_are_the_symmetric_difference_of_what_is_still_watched() {
    fn property(start: Vec<u16>, edits: Vec<(u8, u8, u16)>) -> bool {
        let ((pages, all), mut watch) = (versions(start, edits), Watch::default());
        let (mut dropped, keeps) = (BTreeSet::new(), |number: GlobalId| number.as_u32() % 8 == 1);
        watch.all(GLOBALS);
        // The second round meets the pairs of nodes that the first found quiet.
        all.windows(2).chain(all.windows(2)).all(|pair| {
            let ((old, old_model), (new, new_model)) = (&pair[0], &pair[1]);
            let mut found = Vec::new();
            old.differences(&pages, new, &mut watch, |number, is_new| {
                found.push((number, is_new));
                keeps(number)
            });
            let changed = old_model.symmetric_difference(new_model).copied();
            let expected = changed.filter(|&number| keeps(number) || dropped.insert(number));
            found.into_iter().eq(expected.map(|number| (number, new_model.contains(&number))))
        })
    }
    holds(property as fn(_, _) -> _);
}

#[test]
fn a_union_makes_nodes_only_for_what_has_changed_since_the_last() {
    let mut pages = Pages::default();
    pages.reset();
    let [mut even, odd] = [0, 1].map(|first| {
        let mut editor = Editor::new(LiveSet::default(), &mut pages);
        (first..GLOBALS as u32).step_by(2).for_each(|it| editor.insert(GlobalId::from_u32(it)));
        editor.finish()
    });
    let mut nodes_for_union = |removed: u32| {
        let mut editor = Editor::new(even.clone(), &mut pages);
        editor.remove(GlobalId::from_u32(removed));
        even = editor.finish();
        let before = pages.next_node();
        even.clone().union_with(&mut pages, &odd);
        pages.next_node().0 - before.0
    };
    assert!(nodes_for_union(1000) > 250);
    assert!(nodes_for_union(40_000) <= 10);
}
