//! The rules for a function's blocks, edges, phis and values.

use super::{Definition, Definitions, blank};
use crate::ErrorKind;
use crate::kernel::fault::{FUNCTION, Item, Part, Verdict, certified, item, require};
use crate::kernel::input::{Input, NONE, Type};

/// Whether values and temps can have the type `ty`.
#[inline(always)]
pub fn is_usable(input: &Input, ty: Type) -> bool {
    ty.size != 0
        && input.machine.types[ty.number] == ty
        && input.machine.classes[ty.class].has_allocatable
}

impl Definitions {
    pub fn well_formed(&mut self, input: &Input) -> Verdict {
        certified(input.insts.len().strict_add(input.blocks.len()) < NONE)?;
        certified(input.masks[0].is_empty())?;
        self.reset(input);
        self.block_layout(input)?;
        for value in 0..input.values.len() {
            if input.values[value].base != NONE {
                self.base_shape(input, value)?;
            }
        }
        for block in 0..input.blocks.len() {
            self.phis(input, block)?;
        }
        for edge in 0..input.edges.len() {
            self.edge(input, edge)?;
        }
        for inst in 0..input.insts.len() {
            self.instruction(input, inst)?;
        }
        self.given_edges(input)?;
        self.copy_chain(input)?;
        for mask in 0..input.masks.len() {
            self.destroyed.push(input.destroyed(input.masks[mask].and(input.machine.all)));
        }
        Ok(())
    }

    fn reset(&mut self, input: &Input) {
        self.values.truncate(0);
        self.sources.truncate(0);
        for value in 0..input.values.len() {
            let is_usable = is_usable(input, input.values[value].ty);
            self.values.push(Definition {
                definer: NONE,
                size: if is_usable { input.values[value].ty.size as u16 } else { 0 },
                is_reassigned: false,
                is_constant: false,
                is_remade: false,
            });
            self.sources.push(value);
        }
        self.starts_with_given.reset(input.blocks.len(), false);
        self.destroyed.truncate(0);
        self.twice.truncate(0);
        self.constants.truncate(0);
        self.copies.truncate(0);
        self.marks.truncate(0);
        self.incoming_size = 0;
        self.outgoing_size = 0;
        self.keeps_outgoing = false;
        self.has_safepoints = false;
    }

    fn block_layout(&mut self, input: &Input) -> Verdict {
        self.insts.reset(input.insts.len(), blank(NONE));
        let mut owned = 0u32;
        for block in 0..input.blocks.len() {
            let (insts, site) = (input.blocks[block].insts, item(Part::Block, block));
            let exists = insts.start < insts.end && insts.end <= input.insts.len();
            require(exists, ErrorKind::BlockLayout, site)?;
            let (phis, edges) = (input.blocks[block].phis, input.blocks[block].edges);
            certified(
                phis.start <= phis.end
                    && edges.start <= edges.end
                    && edges.end <= input.edges.len(),
            )?;
            for inst in insts.start..insts.end {
                require(self.insts[inst].block == NONE, ErrorKind::BlockLayout, site)?;
                self.insts[inst].block = block;
            }
            owned = owned.strict_add(insts.len());
        }
        require(owned != 0 && owned == input.insts.len(), ErrorKind::BlockLayout, FUNCTION)
    }

    #[inline(always)]
    pub fn usable_type(&self, value: u32, site: Item) -> Verdict {
        require(self.values.has(value), ErrorKind::UnknownValue, site)?;
        require(self.values[value].size != 0, ErrorKind::UnusableType, site)
    }

    #[inline(always)]
    pub fn defined_once_here(
        &mut self,
        value: u32,
        definer: u32,
        is_constant: bool,
        site: Item,
    ) -> Verdict {
        let earlier = self.values[value];
        if earlier.definer != NONE {
            require(earlier.definer != definer, ErrorKind::DefinedTwice, site)?;
            require(!is_constant && !earlier.is_constant, ErrorKind::ConstantRedefined, site)?;
            self.values[value].is_reassigned = true;
        }
        self.values[value].definer = definer;
        self.values[value].is_constant = is_constant;
        Ok(())
    }

    fn base_shape(&self, input: &Input, value: u32) -> Verdict {
        let (base, site) = (input.values[value].base, item(Part::Value, value));
        self.usable_type(value, site)?;
        self.usable_type(base, site)?;
        let are_traced = input.values[value].ty.traced && input.values[base].ty.traced;
        require(are_traced && input.values[base].base == NONE, ErrorKind::BaseShape, site)
    }

    fn phis(&mut self, input: &Input, number: u32) -> Verdict {
        let block = input.blocks[number];
        for phi in block.phis.start..block.phis.end {
            let site = item(Part::Phi, phi);
            require(!block.is_entry, ErrorKind::PhiInEntry, site)?;
            self.usable_type(input.phis[phi], site)?;
            self.defined_once_here(
                input.phis[phi],
                input.insts.len().strict_add(number),
                false,
                site,
            )?;
        }
        Ok(())
    }

    #[inline]
    fn edge(&self, input: &Input, number: u32) -> Verdict {
        let (edge, site) = (input.edges[number], item(Part::Edge, number));
        let exists = input.blocks.has(edge.target) && !input.blocks[edge.target].is_entry;
        require(exists, ErrorKind::EdgeTarget, site)?;
        let target = input.blocks[edge.target];
        require(edge.passed.len() == target.phis.len(), ErrorKind::PhiArity, site)?;
        for at in 0..target.phis.len() {
            let passed = input.passed[edge.passed.at(at)];
            self.usable_type(passed, site)?;
            let (from, phi) = (input.values[passed], input.values[input.phis[target.phis.at(at)]]);
            require(from.ty.number == phi.ty.number, ErrorKind::PhiType, site)?;
            require(from.base == NONE || phi.base != NONE, ErrorKind::BaseShape, site)?;
        }
        Ok(())
    }

    /// Requires that no edge can be split which leads to a `given` output.
    fn given_edges(&self, input: &Input) -> Verdict {
        for number in 0..input.edges.len() {
            let edge = input.edges[number];
            let has_given = self.starts_with_given[edge.target];
            require(!has_given || !edge.can_split, ErrorKind::GivenEdge, item(Part::Edge, number))?;
        }
        Ok(())
    }

    /// Finds each value's source. One that is assigned twice is its own.
    fn copy_chain(&mut self, input: &Input) -> Verdict {
        for copy in 0..self.copies.len() {
            let output = input.operands[self.copies[copy]].subject;
            let site = item(Part::Operand, self.copies[copy]);
            if self.values[output].is_reassigned {
                self.sources[output] = output;
            } else {
                require(self.sources[output] != output, ErrorKind::CopyCycle, site)?;
            }
        }
        for copy in 0..self.copies.len() {
            let output = input.operands[self.copies[copy]].subject;
            let (mut source, mut links) = (output, 0u32);
            while self.sources[source] != source {
                let site = item(Part::Operand, self.copies[copy]);
                require(links < self.copies.len(), ErrorKind::CopyCycle, site)?;
                source = self.sources[source];
                links = links.strict_add(1);
            }
            let mut link = output;
            while link != source {
                let next = self.sources[link];
                self.sources[link] = source;
                link = next;
            }
        }
        Ok(())
    }
}
