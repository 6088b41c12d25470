//! A shortcut for most groups: a few transfers with no cycle, each with a register at one end.
//!
//! Stores go first, then the copies whose destinations are no longer read, and loads last.

use super::{Transfer, address};
use regproof_lir::{Location, Machine, Move, RegSet};

/// The shortcut compares pairs, so it leaves larger groups to the general method.
const MOST: usize = 32;

/// Orders `transfers` into `moves`, or else leaves anything there and returns false.
#[inline]
pub(super) fn order(machine: &Machine, transfers: &[Transfer], moves: &mut Vec<Move>) -> bool {
    if transfers.len() > MOST || !machine.overlapping().is_empty() {
        return false;
    }
    // These are sets of positions in `transfers`.
    let (mut stores, mut copies, mut loads) = (0, 0, 0);
    for (at, transfer) in transfers.iter().enumerate() {
        match (transfer.from.reg(), transfer.to.reg()) {
            (Some(from), Some(to)) => copies |= u32::from(from != to) << at,
            (Some(_), None) => stores |= 1 << at,
            (None, Some(_)) => loads |= 1 << at,
            (None, None) if transfer.from == transfer.to => {}
            (None, None) => return false,
        }
    }
    let among = |set: u32| members(set).map(|at| transfers[at]);
    for store in among(stores) {
        if among(loads).any(|load| overwrites(machine, store, load)) {
            return false;
        }
        moves.push(store.direct(machine));
    }
    while copies != 0 {
        let unread: RegSet = among(copies).filter_map(|copy| copy.from.reg()).collect();
        let before = copies;
        for at in members(before) {
            if transfers[at].to.reg().is_some_and(|reg| !unread.contains(reg)) {
                moves.push(Move::new(transfers[at].from, transfers[at].to));
                copies &= !(1 << at);
            }
        }
        if copies == before {
            return false;
        }
    }
    for at in members(loads) {
        // Memory that has been loaded once is copied from that register.
        let load = transfers[at];
        let is_twin = |other: &Transfer| (other.from, other.ty) == (load.from, load.ty);
        let twin = among(loads & ((1 << at) - 1)).find(is_twin).filter(|_| load.from.is_memory());
        moves.push(twin.map_or_else(|| load.direct(machine), |twin| Move::new(twin.to, load.to)));
    }
    true
}

#[inline]
fn members(mut set: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let at = (set != 0).then(|| set.trailing_zeros())?;
        set &= set - 1;
        Some(at as usize)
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
