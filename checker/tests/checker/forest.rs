//! The checker's private shared sets, against plain ones.

#[path = "../../src/flow/sets.rs"]
mod sets;

use crate::toy::Dice;
use sets::{Set, Sets};
use std::collections::BTreeSet;

fn keys(sets: &Sets, set: Set) -> Vec<u64> {
    let mut keys = Vec::new();
    sets.for_each(set, |key| keys.push(key));
    keys
}

/// Keys come in clusters, some at the top of the range.
fn key(dice: &mut Dice) -> u64 {
    [0, 1 << 20, 3 << 20, (1 << 63) - 8][dice.below(4)] + dice.below(8) as u64
}

#[test]
fn sets_agree_with_plain_ones_and_frozen_ones_never_change() {
    let (mut dice, mut sets) = (Dice::new(7), Sets::default());
    let mut frozen = vec![(Set::EMPTY, BTreeSet::new()); 6];
    for round in 0..1500 {
        let (mut set, mut model) = frozen[dice.below(frozen.len())].clone();
        for _ in 0..dice.below(6) {
            let key = key(&mut dice);
            match dice.below(8) {
                0 | 1 => {
                    let (other, other_model) = &frozen[dice.below(frozen.len())];
                    set = sets.union(set, *other);
                    model.extend(other_model);
                }
                2 | 3 => {
                    let larger = sets.insert(set, key);
                    assert_eq!(larger.is_some(), model.insert(key));
                    set = larger.unwrap_or(set);
                }
                _ => {
                    let gone = model.range(key..).take(3).copied().collect::<Vec<_>>();
                    set = gone.iter().fold(set, |set, &key| sets.remove(set, key));
                    model.retain(|key| !gone.contains(key));
                }
            }
            let bits = [0, 1, 2, 21, 62][dice.below(5)];
            let near = model.iter().copied().filter(|other| other >> bits == key >> bits);
            assert_eq!(keys(&sets, sets.near(set, key, bits)), near.collect::<Vec<_>>());
            assert_eq!(sets.contains(set, key), model.contains(&key));
            assert_eq!(sets.len(set) as usize, model.len());
        }
        assert_eq!(keys(&sets, set), Vec::from_iter(model.iter().copied()));
        if dice.below(4) == 0 {
            sets.discard();
        } else {
            sets.freeze();
            frozen[round % 6] = (set, model);
        }
        if round % 100 == 99 {
            sets.retain(frozen.iter_mut().map(|(set, _)| set));
            assert!(sets.size() <= frozen.iter().map(|(_, model)| model.len()).sum());
        }
        let (set, model) = &frozen[dice.below(frozen.len())];
        assert_eq!(keys(&sets, *set), Vec::from_iter(model.iter().copied()));
    }
    sets.clear();
    assert_eq!(sets.size(), 0);
}

/// Nodes get new numbers, so what was known about a subset must not be taken for another set.
#[test]
fn freeing_garbage_forgets_known_subsets() {
    let mut sets = Sets::default();
    let mut make = |keys: &[u64]| {
        let set = keys.iter().fold(Set::EMPTY, |set, &key| sets.insert(set, key).unwrap());
        sets.freeze();
        set
    };
    let [part, mut whole, mut other] = [make(&[0, 1]), make(&[0, 1, 2]), make(&[2, 3])];
    assert_eq!(sets.union(whole, part), whole);
    sets.retain([&mut other, &mut whole].into_iter());
    let union = sets.union(whole, other);
    assert_eq!(keys(&sets, union), [0, 1, 2, 3]);
}
