//! Blocks, edges and phis.

use super::values::Definition;
use super::{Checked, Pass, require};
use crate::Site;
use crate::program::{Edge, Node, Op, Span};
use regproof_lir::limits::{MAX_INSTS, MAX_OPERANDS};
use regproof_lir::{Block, Function, Inst, InstRange, Point};

#[derive(Clone, Copy, Debug)]
pub(super) struct BlockFacts {
    insts: InstRange,
    incoming: u32,
    /// Whether the terminator has no operand, clobber or safepoint.
    ends_plainly: bool,
}

/// Where an instruction is in its block.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub starts_entry: bool,
    pub is_terminator: bool,
}

impl<F: Function> Pass<'_, F> {
    pub(super) fn blocks(&mut self) -> Checked {
        let (blocks, insts) = (self.function.num_blocks(), self.function.num_insts());
        require!(blocks.max(insts) <= MAX_INSTS, TooLarge, Site::Function);
        let blocks = (0..blocks as u32).map(Block::new);
        self.scratch.blocks.clear();
        blocks.clone().try_for_each(|block| self.block_head(block))?;
        self.block_layout(insts)?;
        for block in blocks {
            self.edges(block)?;
            self.block_body(block)?;
        }
        let described = if self.mode.function_only { 0 } else { self.allocation.num_insts() };
        self.nothing_extra(described <= insts, Site::Function)
    }

    #[inline]
    pub(super) fn nothing_extra(&self, exists: bool, site: Site) -> Checked {
        require!(exists, Extra, site);
        Ok(())
    }

    fn block_head(&mut self, block: Block) -> Checked {
        let is_entry = block.index() == 0 || self.function.is_osr(block);
        let definer = (MAX_INSTS + 1 + block.index()) as u32;
        let start = self.program.phis.len();
        for (phi, number) in self.function.phis(block).zip(0..) {
            let site = Site::Phi(block, number);
            require!(!is_entry, PhiInEntry, site);
            require!(self.program.phis.len() < MAX_OPERANDS, TooLarge, site);
            self.usable_type(phi, site)?;
            self.defined_once_here(phi, Definition::Rename, definer, site)?;
            self.program.phis.push(phi);
        }
        let phis = Span::new(start, self.program.phis.len());
        self.node(Node { phis, is_entry, ..Node::default() }, Site::Block(block));
        let insts = self.function.insts(block);
        self.scratch.blocks.push(BlockFacts { insts, incoming: 0, ends_plainly: false });
        Ok(())
    }

    #[inline]
    fn node(&mut self, node: Node, site: Site) {
        self.program.nodes.push(node);
        if self.mode.explain {
            self.program.node_sites.push(site);
        }
    }

    fn block_layout(&mut self, insts: usize) -> Checked {
        let layout = &mut self.scratch.layout;
        layout.clear();
        layout.extend(self.scratch.blocks.iter().zip(0..).map(|(facts, block)| {
            let range = facts.insts.indices();
            (range.start as u32, range.end as u32, block)
        }));
        layout.sort_unstable_by_key(|&(start, ..)| start);
        let mut next = 0;
        for &(start, end, block) in layout.iter() {
            let fits = start == next && start < end && end as usize <= insts;
            require!(fits, BlockLayout, Site::Block(Block::new(block)));
            next = end;
        }
        require!(insts != 0 && next as usize == insts, BlockLayout, Site::Function);
        Ok(())
    }

    fn edges(&mut self, block: Block) -> Checked {
        let start = self.program.edges.len();
        for (target, number) in self.function.successors(block).zip(0..) {
            let phis = self.edge_target(target, Site::Edge(block, number))?;
            let inputs = self.program.phi_inputs.len() as u32;
            self.phi_shape(block, number, phis)?;
            self.scratch.blocks[target.index()].incoming += 1;
            self.program.edges.push(Edge { to: target.index() as u32, inputs });
        }
        self.program.nodes[block.index()].edges = Span::new(start, self.program.edges.len());
        Ok(())
    }

    /// Returns the target's phis.
    fn edge_target(&self, target: Block, site: Site) -> Checked<Span> {
        let node = self.program.nodes.get(target.index());
        require!(node.is_some_and(|node| !node.is_entry), EdgeTarget, site);
        let items = self.program.edges.len().max(self.program.phi_inputs.len());
        require!(items < MAX_OPERANDS, TooLarge, site);
        Ok(self.program.nodes[target.index()].phis)
    }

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

    fn block_body(&mut self, block: Block) -> Checked {
        let insts = self.scratch.blocks[block.index()].insts;
        let mut starts_entry = self.program.nodes[block.index()].is_entry;
        let (start, mut plain) = (self.program.ops.len(), false);
        for inst in insts.iter() {
            let is_terminator = inst.index() + 1 == insts.indices().end;
            let shape = self.shape(inst, Position { starts_entry, is_terminator })?;
            if !self.mode.function_only {
                self.moves(Point::Before(inst), starts_entry)?;
                self.instruction(inst, &shape)?;
            }
            (starts_entry, plain) = (false, shape.is_plain());
        }
        self.scratch.blocks[block.index()].ends_plainly = plain;
        self.program.nodes[block.index()].ops = Span::new(start, self.program.ops.len());
        Ok(())
    }

    /// Gives each edge that has moves a node of its own.
    pub(super) fn split_edges(&mut self) -> Checked {
        let blocks = self.scratch.blocks.len();
        for (block, number) in self.allocation.split_edges() {
            let site = Site::Edge(block, number);
            let edges = self.program.nodes[..blocks].get(block.index()).map(|node| node.edges);
            let index = edges.and_then(|edges| edges.range().nth(number as usize));
            self.nothing_extra(index.is_some(), site)?;
            let index = index.unwrap_or_default();
            let edge = self.program.edges[index];
            self.edge_is_critical(block, edge, site)?;

            let start = self.program.ops.len();
            self.moves(Point::Edge(block, number), false)?;
            self.emit(Op::Expire { inst: Inst::default(), labels: Span::default() }, site);
            let ops = Span::new(start, self.program.ops.len());
            let edges = Span::new(self.program.edges.len(), self.program.edges.len() + 1);
            self.program.edges.push(edge);
            self.program.edges[index].to = self.program.nodes.len() as u32;
            self.node(Node { ops, edges, ..Node::default() }, site);
        }
        Ok(())
    }

    fn edge_is_critical(&self, from: Block, edge: Edge, site: Site) -> Checked {
        let forks = self.program.nodes[from.index()].edges.len() > 1;
        let busy = forks || !self.scratch.blocks[from.index()].ends_plainly;
        let joins = self.scratch.blocks[edge.to as usize].incoming > 1;
        require!(busy && joins, EdgeNotCritical, site);
        Ok(())
    }
}
