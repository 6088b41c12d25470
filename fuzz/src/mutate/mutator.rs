//! What the changes share.

use crate::dice::Dice;
use crate::draft::{Draft, DraftInst, Groups};
use regproof_lir::Machine;

/// A change, if the allocation has a place for it. One that returns `None` has changed nothing.
pub type Change = (&'static str, fn(&mut Mutator<'_, '_>) -> Option<()>);

pub struct Mutator<'m, 'a> {
    pub dice: &'m mut Dice<'a>,
    pub machine: &'m Machine,
    pub draft: Draft,
}

impl Mutator<'_, '_> {
    /// A point with at least `least` groups, and the position of the first of that many in a row.
    pub fn groups(&mut self, least: usize) -> Option<(&mut Groups, usize)> {
        let groups =
            self.dice.pick(self.draft.points_mut().filter(|groups| groups.len() >= least))?;
        let at = self.dice.below(groups.len() + 1 - least);
        Some((groups, at))
    }

    pub fn remove<T>(&mut self, list: fn(&mut DraftInst) -> &mut Vec<T>) -> Option<()> {
        let items =
            self.dice.pick(self.draft.insts_mut().map(list).filter(|items| !items.is_empty()))?;
        items.remove(self.dice.below(items.len()));
        Some(())
    }
}

/// Makes the group at `at` and the next one happen at once.
pub fn join_groups((groups, at): (&mut Groups, usize)) {
    let second = groups.remove(at + 1);
    groups[at].extend(second);
}
