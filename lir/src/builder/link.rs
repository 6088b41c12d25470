//! Finishing a built function: instructions go in block order, and phi inputs onto their edges.

use super::FunctionBuilder;
use crate::body::{Body, PhiData, Unlinked};
use crate::limits::{MAX_INSTS, MAX_OPERANDS, MAX_VALUES};
use crate::span::Span;
use crate::{Block, InstRange, Names, Place, Value};
use alloc::{format, string::String, vec, vec::Vec};

fn refuse<T>(place: Place, message: String) -> Result<T, Unlinked> {
    Err(Unlinked { place, phi_input: None, message })
}

impl FunctionBuilder<'_> {
    pub(crate) fn link(mut self) -> Result<Body, Unlinked> {
        self.close_inst();
        self.params_to_phis()?;
        let Self { mut body, owners, phi_inputs, overrun, .. } = self;
        let operands = body.operands.len() + body.edges.len() + phi_inputs.len();
        for (count, most, what) in [
            (body.insts.len(), MAX_INSTS, "instructions"),
            (body.value_types.len(), MAX_VALUES, "values"),
            (operands + body.literals.len(), MAX_OPERANDS, "operands"),
        ] {
            if count > most {
                return refuse(Place::Function, format!("a function has at most {most} {what}"));
            }
        }
        if body.blocks.is_empty() {
            return refuse(Place::Function, "a function needs at least one block".into());
        }
        if let Some(block) = overrun {
            let message = format!("{} goes on after its terminator", body.block_name(block));
            return refuse(Place::Block(block), message);
        }
        order_insts(&mut body, &owners)?;
        order_phis(&mut body);
        link_phis(&mut body, &phi_inputs)?;
        #[cfg(feature = "isa")]
        crate::isa::supply(self.machine, &mut body)?;
        Ok(body)
    }

    /// Gathers each parameter's arguments from the edges, as the inputs of a phi.
    fn params_to_phis(&mut self) -> Result<(), Unlinked> {
        if self.params.is_empty() && self.arguments.is_empty() {
            return Ok(());
        }
        let body = &self.body;
        self.params.sort_by_key(|&(block, _)| block);
        let runs = runs_by_key(body.blocks.len(), self.params.iter().map(|&(block, _)| block));
        if let Some(phi) = body.phis.iter().find(|phi| !runs[phi.block.index()].is_empty()) {
            let message = format!("{} has both phis and parameters", body.block_name(phi.block));
            return refuse(Place::Block(phi.block), message);
        }
        let (mut inputs, mut rest) = (vec![Vec::new(); self.params.len()], &self.arguments[..]);
        for (number, edge) in (0..).zip(&body.edges) {
            let passed;
            (passed, rest) = rest.split_at(rest.partition_point(|&(edge, _)| edge == number));
            let Some(params) = runs.get(edge.to.index()).map(|run| run.range()) else { continue };
            if passed.len() != params.len() {
                let (from, to) = (body.block_name(edge.from), body.block_name(edge.to));
                let (given, wanted) = (passed.len(), params.len());
                let message =
                    format!("{from} passes {given} values to the {wanted} parameters of {to}");
                return refuse(Place::Block(edge.from), message);
            }
            for (list, &(_, value)) in inputs[params].iter_mut().zip(passed) {
                list.push((edge.from, value));
            }
        }
        for ((block, value), inputs) in core::mem::take(&mut self.params).into_iter().zip(inputs) {
            self.phi(block, value, inputs);
        }
        Ok(())
    }
}

/// The run that each of `count` keys has, once the items are sorted by key.
fn runs_by_key(count: usize, keys: impl Iterator<Item = Block>) -> Vec<Span> {
    let mut runs = vec![Span::default(); count];
    keys.for_each(|key| runs[key.index()].end += 1);
    let mut start = 0;
    for run in &mut runs {
        *run = Span { start, end: start + run.end };
        start = run.end;
    }
    runs
}

fn order_insts(body: &mut Body, owners: &[Block]) -> Result<(), Unlinked> {
    let runs = runs_by_key(body.blocks.len(), owners.iter().copied());
    for (block, run) in body.blocks().zip(runs) {
        if run.is_empty() {
            let message = format!("{} has no instruction to end it", body.block_name(block));
            return refuse(Place::Block(block), message);
        }
        body.blocks[block.index()].insts = InstRange::new(run.start, run.end);
    }
    if !owners.is_sorted() {
        let mut order: Vec<usize> = (0..owners.len()).collect();
        order.sort_by_key(|&inst| owners[inst]);
        body.insts = order.into_iter().map(|inst| body.insts[inst]).collect();
    }
    Ok(())
}

fn order_phis(body: &mut Body) {
    body.phis.sort_by_key(|phi| phi.block);
    let runs = runs_by_key(body.blocks.len(), body.phis.iter().map(|phi| phi.block));
    body.blocks.iter_mut().zip(runs).for_each(|(block, run)| block.phis = run);
}

fn link_phis(body: &mut Body, inputs: &[(Block, Value)]) -> Result<(), Unlinked> {
    if let Some(edge) = body.edges.iter().find(|edge| edge.to.index() >= body.blocks.len()) {
        return refuse(Place::Block(edge.from), format!("{:?} is not declared", edge.to));
    }
    if body.phis.is_empty() {
        return Ok(());
    }
    let runs = runs_by_key(body.blocks.len(), body.edges.iter().map(|edge| edge.to));
    let mut incoming: Vec<u32> = (0..body.edges.len() as u32).collect();
    incoming.sort_by_key(|&edge| body.edges[edge as usize].to);
    let mut matcher = Matcher { next: vec![NO_EDGE; body.blocks.len()], inputs };
    body.phi_edges = vec![0; inputs.len()];
    for block in body.blocks() {
        let incoming = &incoming[runs[block.index()].range()];
        let phis = body.blocks[block.index()].phis;
        for (position, phi) in phis.range().enumerate() {
            let place = Place::Phi(block, position as u32);
            matcher.match_edges(body, body.phis[phi], incoming, place)?;
        }
        for (position, &edge) in incoming.iter().enumerate() {
            let start = body.passed.len() + position * phis.len();
            body.edges[edge as usize].passed = Span::new(start, start + phis.len());
        }
        body.passed.resize(body.passed.len() + incoming.len() * phis.len(), Value::new(0));
        for (position, phi) in body.phis[phis.range()].iter().enumerate() {
            for input in phi.inputs.range() {
                let passed = body.edges[body.phi_edges[input] as usize].passed;
                body.passed[passed.range()][position] = inputs[input].1;
            }
        }
    }
    Ok(())
}

const NO_EDGE: u32 = u32::MAX;

/// Pairs the inputs of one phi at a time with its block's incoming edges.
struct Matcher<'a> {
    /// For each predecessor, the position among the incoming edges of its first unmatched one.
    next: Vec<u32>,
    inputs: &'a [(Block, Value)],
}

impl Matcher<'_> {
    /// `incoming` has the edges of one source together, in the order of its successors.
    fn match_edges(
        &mut self,
        body: &mut Body,
        phi: PhiData,
        incoming: &[u32],
        place: Place,
    ) -> Result<(), Unlinked> {
        let source = |body: &Body, at: usize| Some(body.edges[*incoming.get(at)? as usize].from);
        for (at, &edge) in incoming.iter().enumerate().rev() {
            self.next[body.edges[edge as usize].from.index()] = at as u32;
        }
        for input in phi.inputs.range() {
            let from = self.inputs[input].0;
            let Some(next) = self.next.get_mut(from.index()).filter(|next| **next != NO_EDGE)
            else {
                let (name, to) = (body.block_name(from), body.block_name(phi.block));
                let own = body.value_name(phi.value);
                let message = if (0..incoming.len()).any(|at| source(body, at) == Some(from)) {
                    format!("phi {own} has more inputs from {name} than {name} has edges to {to}")
                } else {
                    format!(
                        "phi {own} has an input from {name}, which is not a predecessor of {to}"
                    )
                };
                return Err(Unlinked { place, phi_input: Some(input), message });
            };
            body.phi_edges[input] = incoming[*next as usize];
            *next =
                if source(body, *next as usize + 1) == Some(from) { *next + 1 } else { NO_EDGE };
        }
        let mut sources = incoming.iter().map(|&edge| body.edges[edge as usize].from);
        match sources.find(|from| self.next[from.index()] != NO_EDGE) {
            None => Ok(()),
            Some(from) => {
                let (from, to) = (body.block_name(from), body.block_name(phi.block));
                let name = body.value_name(phi.value);
                refuse(place, format!("phi {name} has no input for an edge from {from} to {to}"))
            }
        }
    }
}
