//! A shortcut for most parallel moves: a few parts with no cycle, each with a register at one end.
//!
//! Stores go first, then the copies whose destinations are no longer read, and loads last.

use super::transfer::{Transfer, address};
use regproof_lir::{Location, Machine, Move, RegSet};

/// The shortcut compares pairs, so it leaves larger parallel moves to the general method.
const MAX_PARTS: usize = 32;

/// Orders `transfers` into `moves`, or else leaves anything there and returns false.
#[inline]
pub(super) fn order(machine: &Machine, transfers: &[Transfer], moves: &mut Vec<Move>) -> bool {
    if transfers.len() > MAX_PARTS || !machine.overlapping().is_empty() {
        return false;
    }
    // These are bit sets of indices into `transfers`.
    let (mut stores, mut copies, mut loads) = (0, 0, 0);
    for (index, transfer) in transfers.iter().enumerate() {
        match (transfer.from.reg(), transfer.to.reg()) {
            (Some(from), Some(to)) => copies |= u32::from(from != to) << index,
            (Some(_), None) => stores |= 1 << index,
            (None, Some(_)) => loads |= 1 << index,
            (None, None) if transfer.from == transfer.to => {}
            (None, None) => return false,
        }
    }
    let among = |set: u32| members(set).map(|index| transfers[index]);
    for store in among(stores) {
        if among(loads).any(|load| overwrites(machine, store, load)) {
            return false;
        }
        moves.push(store.direct(machine));
    }
    while copies != 0 {
        let unread: RegSet = among(copies).filter_map(|copy| copy.from.reg()).collect();
        let before = copies;
        for index in members(before) {
            if transfers[index].to.reg().is_some_and(|reg| !unread.contains(reg)) {
                moves.push(Move::new(transfers[index].from, transfers[index].to));
                copies &= !(1 << index);
            }
        }
        if copies == before {
            return false;
        }
    }
    for index in members(loads) {
        // Memory that has been loaded once is copied from that register.
        let load = transfers[index];
        let has_same_source = |other: &Transfer| (other.from, other.ty) == (load.from, load.ty);
        let earlier = among(loads & ((1 << index) - 1))
            .find(has_same_source)
            .filter(|_| load.from.is_memory());
        moves.push(
            earlier.map_or_else(|| load.direct(machine), |earlier| Move::new(earlier.to, load.to)),
        );
    }
    true
}

#[inline]
fn members(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (set != 0).then(|| set.trailing_zeros())?;
        set &= set - 1;
        Some(index as usize)
    })
}

#[inline]
fn overwrites(machine: &Machine, store: Transfer, load: Transfer) -> bool {
    let extent = |location: Location, transfer: Transfer| {
        address(location).map(|start| start..start + u64::from(machine.move_size(transfer.ty)))
    };
    let ends = extent(store.to, store).zip(extent(load.from, load));
    ends.is_some_and(|(written, read)| written.start < read.end && read.start < written.end)
}
