//! Blocks, edges and phis.

use super::shape::Position;
use super::shortcut::Shortcut;
use super::values::Definition;
use super::{Checked, Pass, require};
use crate::program::{Edge, Node, Op, Program, Span};
use crate::{CheckError, ErrorKind, Site};
use regproof_lir::limits::{MAX_INSTS, MAX_OPERANDS};
use regproof_lir::{Block, Function, Inst, InstRange, Point, Safepoint};

impl<F: Function> Pass<'_, F> {
    pub(super) fn blocks(&mut self) -> Checked {
        let (blocks, insts) = (self.function.num_blocks(), self.function.num_insts());
        require!(blocks.max(insts) <= MAX_INSTS, TooLarge, Site::Function);
        let function = self.function;
        let blocks = (0..blocks as u32).map(Block::new);
        self.program.nodes.extend(blocks.clone().map(|block| Node {
            is_entry: block.index() == 0 || function.is_osr(block),
            ..Node::default()
        }));
        if self.mode.explain {
            self.program.node_sites.extend(blocks.clone().map(Site::Block));
        }
        self.scratch.layout.clear();
        self.scratch.layout.extend(blocks.clone().map(|block| (function.insts(block), block)));
        self.block_layout(insts)?;
        for block in blocks.clone().filter(|&block| function.phis(block).next().is_some()) {
            self.phis(block)?;
        }
        for position in 0..blocks.len() {
            let (insts, block) = self.scratch.layout[position];
            let (edges, ops) = (self.edges(block)?, self.block_body(block, insts)?);
            let node = &mut self.program.nodes[block.index()];
            (node.edges, node.ops) = (edges, ops);
        }
        let described = if self.mode.function_only { 0 } else { self.allocation.num_insts() };
        self.nothing_extra(described <= insts, Site::Function)
    }

    #[inline]
    pub(super) fn nothing_extra(&self, exists: bool, site: Site) -> Checked {
        require!(exists, Extra, site);
        Ok(())
    }

    fn block_layout(&mut self, count: usize) -> Checked {
        self.scratch.layout.sort_unstable_by_key(|(insts, _)| insts.indices().start);
        let mut next = 0;
        for &(insts, block) in &self.scratch.layout {
            let fits = insts.indices().start == next && !insts.is_empty();
            next = insts.indices().end;
            require!(fits && next <= count, BlockLayout, Site::Block(block));
        }
        require!(count != 0 && next == count, BlockLayout, Site::Function);
        Ok(())
    }

    fn phis(&mut self, block: Block) -> Checked {
        let definer = (MAX_INSTS + 1 + block.index()) as u32;
        let start = self.program.phis.len();
        for (phi, number) in self.function.phis(block).zip(0..) {
            let site = Site::Phi(block, number);
            require!(!self.program.nodes[block.index()].is_entry, PhiInEntry, site);
            require!(self.program.phis.len() < MAX_OPERANDS, TooLarge, site);
            self.usable_type(phi, site)?;
            self.defined_once_here(phi, Definition::Rename, definer, site)?;
            self.program.phis.push(phi);
        }
        self.program.nodes[block.index()].phis = Span::new(start, self.program.phis.len());
        Ok(())
    }

    #[inline]
    fn edges(&mut self, block: Block) -> Checked<Span> {
        let start = self.program.edges.len();
        for (target, number) in self.function.successors(block).zip(0..) {
            let site = Site::Edge(block, number);
            let phis = self.edge_target(target, site)?;
            let inputs = self.program.phi_inputs.len();
            require!(self.program.edges.len() + inputs < MAX_OPERANDS, TooLarge, site);
            self.phi_shape(block, number, phis)?;
            self.program.edges.push(Edge { to: target.index() as u32, inputs: inputs as u32 });
        }
        Ok(Span::new(start, self.program.edges.len()))
    }

    /// Returns the target's phis.
    #[inline]
    fn edge_target(&self, target: Block, site: Site) -> Checked<Span> {
        let node = self.program.nodes.get(target.index()).filter(|node| !node.is_entry);
        node.map(|node| node.phis).ok_or_else(|| CheckError::new(ErrorKind::EdgeTarget, site))
    }

    #[inline]
    fn phi_shape(&mut self, block: Block, edge: u32, phis: Span) -> Checked {
        let site = Site::Edge(block, edge);
        let mut phis = phis.range();
        for input in self.function.phi_inputs(block, edge as usize) {
            require!(!phis.is_empty(), PhiArity, site);
            let phi = self.program.phis[phis.start];
            let ty = self.usable_type(input, site)?.ty;
            require!(ty == self.program.facts(phi).ty.ty, PhiType, site, of(phi));
            self.program.phi_inputs.push(input);
            phis.start += 1;
        }
        require!(phis.is_empty(), PhiArity, site);
        Ok(())
    }

    #[inline]
    fn block_body(&mut self, block: Block, insts: InstRange) -> Checked<Span> {
        let insts = insts.indices();
        let (start, mut next) = (self.program.ops.len(), insts.start);
        loop {
            if !self.mode.explain && !self.mode.function_only {
                next = self.shortcut().run(next..insts.end);
            }
            if next == insts.end {
                break;
            }
            let starts_entry = next == insts.start && self.program.nodes[block.index()].is_entry;
            let position = Position { starts_entry, is_terminator: next + 1 == insts.end };
            self.by_the_rules(Inst::new(next as u32), position)?;
            next += 1;
        }
        if self.program.nodes[block.index()].is_entry && !self.mode.function_only {
            self.arguments_intact(Inst::new(insts.start as u32))?;
        }
        Ok(Span::new(start, self.program.ops.len()))
    }

    #[inline]
    fn shortcut(&mut self) -> Shortcut<'_, F> {
        let Self { machine, function, allocation, ref known, expires, .. } = *self;
        let Program { values, ops, masks, .. } = &mut *self.program;
        let registers = &self.scratch.registers;
        Shortcut { machine, function, allocation, registers, known, expires, values, ops, masks }
    }

    #[inline(never)]
    fn by_the_rules(&mut self, inst: Inst, position: Position) -> Checked {
        let shape = self.shape(inst, position)?;
        if self.mode.function_only {
            return Ok(());
        }
        self.moves(Point::Before(inst))?;
        self.instruction(inst, &shape)
    }

    /// Gives each edge that has moves a node of its own.
    pub(super) fn split_edges(&mut self) -> Checked {
        let blocks = self.program.nodes.len();
        if self.allocation.split_edges().len() != 0 {
            self.scratch.incoming.clear();
            self.scratch.incoming.resize(blocks, 0);
            self.program.edges.iter().for_each(|edge| self.scratch.incoming[edge.to as usize] += 1);
        }
        for (block, number) in self.allocation.split_edges() {
            let site = Site::Edge(block, number);
            let edges = self.program.nodes[..blocks].get(block.index()).map(|node| node.edges);
            let index = edges.and_then(|edges| edges.range().nth(number as usize));
            self.nothing_extra(index.is_some(), site)?;
            let index = index.unwrap_or_default();
            let edge = self.program.edges[index];
            self.edge_is_critical(block, edge, site)?;

            let start = self.program.ops.len();
            self.moves(Point::Edge(block, number))?;
            self.emit(Op::Expire { inst: Inst::default(), labels: Span::default() }, site);
            let ops = Span::new(start, self.program.ops.len());
            let edges = Span::new(self.program.edges.len(), self.program.edges.len() + 1);
            self.program.edges.push(edge);
            self.program.edges[index].to = self.program.nodes.len() as u32;
            self.program.nodes.push(Node { ops, edges, ..Node::default() });
            self.program.node_sites.extend(self.mode.explain.then_some(site));
        }
        Ok(())
    }

    fn edge_is_critical(&self, from: Block, edge: Edge, site: Site) -> Checked {
        let forks = self.program.nodes[from.index()].edges.len() > 1;
        let last = self.function.insts(from).last().unwrap_or_default();
        let busy = forks
            || self.function.operands(last).next().is_some()
            || !self.function.clobbers(last).is_empty()
            || self.function.safepoint(last) != Safepoint::No;
        let joins = self.scratch.incoming[edge.to as usize] > 1;
        require!(busy && joins, EdgeNotCritical, site);
        Ok(())
    }
}
