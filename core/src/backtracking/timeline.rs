//! The positions that the assignment goes by, and how much runs between two of them.
//!
//! They are the intervals' two for each step, and one more at the start of each block. So a value
//! that is live into a block has a position of its own there, even if the first step ends it.
//!
//! A lone jump with one predecessor, such as splits a critical edge, needs no decision. It has no
//! positions, and counts as part of its edge.

use crate::intervals::Intervals;
use crate::intervals::code::Step;
use crate::util::Span;

#[derive(Clone, Copy)]
struct Start {
    position: u32,
    /// What turns a position of the intervals in this block into one of these, by wrapping.
    shift: u32,
    frequency: f32,
    /// How many positions of the earlier blocks run for each call of the function.
    clock: f64,
}

/// An edge, traced back through lone jumps.
#[derive(Clone, Copy)]
pub(super) struct Inflow {
    pub from: u32,
    /// How likely control is to leave `from` this way, and how often it does.
    pub chance: f32,
    pub frequency: f32,
    pub is_back: bool,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// By node, and one more for the end.
    starts: Vec<Start>,
    /// By edge.
    pub inflows: Vec<Inflow>,
}

impl Timeline {
    pub fn build(&mut self, intervals: &Intervals) {
        let Intervals { flow, code, .. } = intervals;
        let (mut position, mut clock) = (0_u32, 0.0);
        self.starts.clear();
        self.inflows.clear();
        for (number, (node, own)) in flow.nodes.iter().zip(&code.nodes).enumerate() {
            let shift = (position + 1).wrapping_sub(2 * own.steps.start);
            self.starts.push(Start { position, shift, frequency: node.frequency, clock });
            let is_lone =
                own.steps.len() == 1 && own.ends_in_bare_jump && code.phis(number).is_empty();
            let (from, reach) = match *flow.incoming(number) {
                [edge] if is_lone => {
                    (self.inflows[edge as usize].from, self.inflows[edge as usize].chance)
                }
                _ => {
                    let len = 2 * own.steps.len() as u32 + 1;
                    position += len;
                    clock += f64::from(node.frequency) * f64::from(len);
                    (number as u32, 1.0)
                }
            };
            self.inflows.extend(flow.edges[node.edges.range()].iter().map(|&edge| Inflow {
                from,
                chance: reach * edge.chance,
                frequency: flow.edge_frequency(edge),
                is_back: edge.is_back(),
            }));
        }
        self.starts.push(Start { position, shift: 0, frequency: 0.0, clock });
    }

    /// The positions of `node`.
    #[inline]
    pub fn block(&self, node: u32) -> Span {
        let end = self.starts[node as usize + 1].position;
        Span { start: self.starts[node as usize].position, end }
    }

    /// The position at which step `number` of `node` reads its inputs. It writes at the next.
    #[inline]
    pub fn read(&self, number: u32, node: u32) -> u32 {
        (2 * number).wrapping_add(self.starts[node as usize].shift)
    }

    /// The positions and the nodes of a live range, from the start of its first block.
    #[inline]
    pub fn locate(&self, steps: &[Step], range: Span) -> (Span, Span) {
        let (first, last) =
            (steps[range.start as usize / 2].node, steps[(range.end as usize - 1) / 2].node);
        let end =
            range.end.wrapping_add(self.starts[last as usize].shift).min(self.block(last).end);
        (
            Span { start: self.starts[first as usize].position, end },
            Span { start: first, end: last + 1 },
        )
    }

    /// How many positions there are.
    pub fn len(&self) -> u32 {
        self.starts.last().map_or(0, |end| end.position)
    }

    /// How many positions before `position`, which is in `node`, run for each call of the function.
    #[inline]
    pub fn clock(&self, position: u32, node: u32) -> f64 {
        let start = self.starts[node as usize];
        start.clock + f64::from(start.frequency) * f64::from(position - start.position)
    }
}
