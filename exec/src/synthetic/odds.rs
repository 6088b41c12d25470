//! Choosing successors so that every path onward is about equally likely.
//!
//! Even odds at each branch seldom get past a row of guards, or to the bottom of nested
//! conditions. Odds in proportion to the number of paths beyond each successor do both.

use super::plan::Plan;
use super::random::Random;

/// The precision of a [`Count`].
const DIGITS: u32 = 24;
/// One pass counts the paths that take no back edge. The next sees those through the back edges.
const PASSES: usize = 2;

/// A number of paths: `digits << shift`. There can be exponentially many.
#[derive(Clone, Copy)]
struct Count {
    digits: u64,
    shift: u64,
}

/// For each of the plan's successors, its odds and those of the ones before it in its segment.
pub struct Odds(Vec<u64>);

impl Odds {
    pub fn new(plan: &Plan) -> Self {
        let mut totals = vec![0; plan.successors.len()];
        let mut counts = vec![Count { digits: 1, shift: 0 }; plan.segments.len()];
        let order = postorder(plan);
        for &segment in (0..PASSES).flat_map(|_| &order) {
            let range = plan.segment(segment).successors.clone();
            let onward = plan.successors[range.clone()].iter().map(|&it| counts[it as usize]);
            let Some(shift) = onward.clone().map(|count| count.shift).max() else { continue };
            let mut sum = 0;
            for (total, count) in totals[range].iter_mut().zip(onward) {
                sum += count.digits >> (shift - count.shift).min(DIGITS.into());
                *total = sum;
            }
            let excess = (sum.ilog2() + 1).saturating_sub(DIGITS);
            counts[segment as usize] =
                Count { digits: sum >> excess, shift: shift + u64::from(excess) };
        }
        Self(totals)
    }

    /// A successor of `segment`, which must have one.
    pub fn choose(&self, plan: &Plan, segment: u32, random: &mut Random) -> u32 {
        let range = plan.segment(segment).successors.clone();
        let draw = random.below(self.0[range.end - 1]);
        plan.successors[range.start + self.0[range].partition_point(|&total| total <= draw)]
    }
}

/// The reachable segments, each after its successors but for back edges.
fn postorder(plan: &Plan) -> Vec<u32> {
    let successors = |segment: usize| {
        plan.successors[plan.segments[segment].successors.clone()].iter().map(|&next| next as usize)
    };
    let order =
        regproof_lir::graph::postorder(plan.segments.len(), [Plan::START as usize], successors);
    order.into_iter().map(|segment| segment as u32).collect()
}
