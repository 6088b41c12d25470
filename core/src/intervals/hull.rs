//! One range that covers all of a value's interval, found with no liveness.
//!
//! In the order of the nodes a value is never live before its definition. It is live after its
//! last read only by way of a back edge, whose loop is around that read but not the definition.

use super::Intervals;
use crate::util::Span;
use regproof_lir::Value;

/// A value that enters more nested loops than this is taken to be live to the end of the function.
const DEEPEST: usize = 32;

impl Intervals {
    #[inline]
    pub(crate) fn hull(&self, value: Value) -> Span {
        let (flow, code, info) = (&self.flow, &self.code, &self.code.values[value.index()]);
        let last = info.last_read.max(info.defined) / 2;
        let mut end = last + 1;
        if info.crosses() {
            let innermost = flow.nodes[code.steps[last as usize].node as usize].in_loop;
            let around = std::iter::successors(flow.loops.get(innermost as usize), |inner| {
                flow.loops.get(inner.parent as usize)
            });
            let mut entered = around.take_while(|inner| inner.nodes.start > info.node);
            if let Some(outermost) = entered.by_ref().take(DEEPEST).last() {
                end = entered
                    .next()
                    .map_or(self.steps_of(outermost.nodes).end, |_| code.steps.len() as u32);
            }
        }
        Span { start: info.defined, end: 2 * end }
    }
}
