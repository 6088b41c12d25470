//! The rules on unsplittable edges and `given` outputs.
//!
//! An edge is *closed* if it cannot be split, and leads to a join or to a `given` output. No move
//! can run on it, so values cross it in slots that are filled before its terminator. That leaves no
//! way across for what the terminator itself writes to a register.

use super::reads::Reads;
use super::{Checked, InvalidFunction, Problem, blocks};
use crate::constraints::{Route, Step};
use crate::{Attributes, Block, Class, Function, Machine, Place, Policy, RegSet, Type, Value};
use alloc::{collections::BTreeMap, format, vec, vec::Vec};

/// `function` must keep the rules on values and operands.
#[cold]
pub(super) fn check<F: Function>(machine: &Machine, reads: Reads<'_, F>) -> Checked {
    let Reads { function, dominance, .. } = reads;
    let given: Vec<RegSet> = blocks(function).map(|block| given_regs(function, block)).collect();
    let mut arrivals = vec![0_usize; function.num_blocks()];
    for from in blocks(function) {
        for (edge, target) in (0..).zip(function.successors(from)) {
            arrivals[target.index()] += usize::from(dominance.is_reachable(from));
            if !given[target.index()].is_empty() && function.can_split(from, edge as usize) {
                let cause = "an edge into a block with `given` outputs must be `unsplittable`";
                let error = InvalidFunction::new(Problem::Edge, Place::Edge(from, edge), cause);
                return Err(error.see(Place::Block(target), "this has them"));
            }
        }
    }
    let mut edges = Edges { machine, reads, closed: Vec::new(), stranded: BTreeMap::new() };
    for (from, _) in dominance.reachable() {
        let start = edges.closed.len();
        for (edge, target) in (0..).zip(function.successors(from)) {
            let is_shared = arrivals[target.index()] > 1 || !given[target.index()].is_empty();
            if is_shared && !function.can_split(from, edge as usize) {
                edges.closed.push(Closed { from, edge, target });
            }
        }
        edges.leave(start)?;
        edges.room_beside_given(from, given[from.index()], start)?;
    }
    edges.stranded_outputs()
}

fn given_regs(function: &impl Function, block: Block) -> RegSet {
    let operands = function.insts(block).first().into_iter().flat_map(|it| function.operands(it));
    let given = |policy| if let Policy::Given(reg) = policy { Some(reg) } else { None };
    operands.filter_map(|operand| given(operand.policy())).collect()
}

#[derive(Clone, Copy)]
struct Closed {
    from: Block,
    edge: u32,
    target: Block,
}

struct Edges<'a, F> {
    machine: &'a Machine,
    reads: Reads<'a, F>,
    closed: Vec<Closed>,
    /// The outputs that cannot cross their terminators' closed edges, each with its block.
    stranded: BTreeMap<Value, Block>,
}

impl<F: Function> Edges<'_, F> {
    fn class(&self, value: Value) -> Class {
        self.machine.type_class(self.reads.function.value_type(value))
    }

    /// Checks the closed edges from `start` on, which are those of one block.
    fn leave(&mut self, start: usize) -> Checked {
        let Reads { function, values, .. } = self.reads;
        let Some(&Closed { from, edge, .. }) = self.closed.get(start) else { return Ok(()) };
        let Some(terminator) = function.insts(from).last() else { return Ok(()) };
        if function.attributes(terminator).contains(Attributes::RETURNS_TWICE) {
            let cause = "the moves after an instruction that returns twice find no place on this \
                         unsplittable edge: end the block with a jump of its own";
            return Err(InvalidFunction::new(Problem::Edge, Place::Edge(from, edge), cause));
        }
        let mut written = Vec::new();
        for operand in function.operands(terminator).filter(|it| it.role().is_output()) {
            let (value, policy) = (operand.value().unwrap_or_default(), operand.policy());
            if !policy.is_nowhere() && self.machine.is_movable(self.class(value)) {
                written.push(value);
                if !matches!(policy, Policy::Stack | Policy::Arg(_)) {
                    self.stranded.insert(value, from);
                }
            }
        }
        written.sort_unstable();
        let mut first_edges = BTreeMap::new();
        for &closed @ Closed { edge, target, .. } in &self.closed[start..] {
            let inputs = |edge: u32| {
                function.phi_inputs(from, edge as usize).map(|input| values.source(input))
            };
            let first = *first_edges.entry(target).or_insert(edge);
            for (phi, (input, other)) in (0..).zip(inputs(edge).zip(inputs(first))) {
                if written.binary_search(&input).is_ok() {
                    return Err(stranded(input, closed));
                }
                if input != other {
                    let cause = "two unsplittable edges from one block pass different values to \
                                 this phi, and no move can tell which was taken";
                    let place = Place::PhiInput { from, edge, phi };
                    let error = InvalidFunction::new(Problem::Edge, place, cause);
                    return Err(error.see(Place::Edge(from, first), "the other edge"));
                }
            }
        }
        Ok(())
    }

    /// The moves before a block's first instruction need a register that is not `given`. The
    /// block's closed edges are those from `start` on.
    fn room_beside_given(&self, block: Block, given: RegSet, start: usize) -> Checked {
        let (machine, function) = (self.machine, self.reads.function);
        let insts = function.insts(block);
        let Some(first) = insts.first().filter(|_| !given.is_empty()) else { return Ok(()) };
        if super::structure::is_entry(function, block) {
            return Ok(());
        }
        let operands = || function.operands(first);
        let inputs = || operands().filter(|it| it.role().is_input()).filter_map(|it| it.value());
        let mut moved: Vec<Value> = function.phis(block).chain(inputs()).collect();
        if insts.len() == 1 {
            let closed = self.closed[start..].iter();
            moved.extend(closed.flat_map(|it| function.phi_inputs(block, it.edge as usize)));
        }
        let mut classes = Vec::new();
        let types: Vec<Type> = inputs().take(2).map(|it| function.value_type(it)).collect();
        for (output, policy) in operands().filter_map(|it| Some((it.value()?, it.policy()))) {
            let route = Route::find(machine, policy, function.value_type(output), &types);
            for step in route.into_iter().flat_map(|route| route.steps) {
                classes.push(match step {
                    Step::Copy { class, .. } => class,
                    _ => self.class(output),
                });
            }
        }
        classes.extend(moved.into_iter().map(|value| self.class(value)));
        if function.attributes(first).contains(Attributes::RETURNS_TWICE) {
            classes.extend(machine.classes().filter(|&it| !machine.allocatable(it).is_empty()));
        }
        let taken = machine.overlaps_of(given);
        let is_full = |&class: &Class| {
            machine.is_movable(class) && (machine.allocatable(class) - taken).is_empty()
        };
        let Some(class) = classes.into_iter().find(is_full) else { return Ok(()) };
        let cause = format!(
            "the `given` outputs take every register of class `{}`, so none is left for the moves \
             before this instruction",
            machine.class_name(class)
        );
        Err(InvalidFunction::new(Problem::Unsatisfiable, Place::Inst(first), cause))
    }

    /// Refuses a stranded output that is live into the target of one of its block's closed edges.
    ///
    /// Such a target is a child of the block in the dominator tree, and so is the top of the subtree
    /// that has the read. A path between them goes from sibling to sibling.
    fn stranded_outputs(&self) -> Checked {
        let Reads { function, dominance, .. } = self.reads;
        if self.stranded.is_empty() {
            return Ok(());
        }
        let position = |block| dominance.region(block).span().start;
        let mut children: Vec<(Block, u32, Block)> = dominance
            .reachable()
            .filter_map(|(block, _)| Some((dominance.parent(block)?, position(block), block)))
            .collect();
        children.sort_unstable();
        let child_toward = |parent: Block, below: Block| {
            let after = children.partition_point(|it| (it.0, it.1) <= (parent, position(below)));
            children[after - 1].2
        };
        let mut siblings = vec![Vec::new(); function.num_blocks()];
        for (from, _) in dominance.reachable() {
            for target in function.successors(from) {
                if let Some(parent) = dominance.parent(target).filter(|&parent| parent != from) {
                    siblings[child_toward(parent, from).index()].push(target);
                }
            }
        }
        let mut reached_by = vec![None; function.num_blocks()];
        let downward = self.closed.iter().filter(|it| dominance.parent(it.target) == Some(it.from));
        let mut pending: Vec<(Block, Closed)> = downward.map(|&it| (it.target, it)).collect();
        while let Some((block, closed)) = pending.pop() {
            if reached_by[block.index()].is_none() {
                reached_by[block.index()] = Some(closed);
                pending.extend(siblings[block.index()].iter().map(|&next| (next, closed)));
            }
        }
        self.reads.try_for_each(|value, block, _| {
            let home = self.stranded.get(&value).filter(|&&home| home != block);
            let closed = home.and_then(|&home| reached_by[child_toward(home, block).index()]);
            closed.map_or(Ok(()), |closed| Err(stranded(value, closed)))
        })
    }
}

fn stranded(value: Value, Closed { from, edge, .. }: Closed) -> InvalidFunction {
    let cause = "is written by the terminator and needed beyond this unsplittable edge, where no \
                 move can run: lead the edge to a block of its own, with no `given` output";
    InvalidFunction::new(Problem::Edge, Place::Edge(from, edge), cause).about(value)
}
