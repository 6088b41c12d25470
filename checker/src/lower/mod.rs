//! The rules that need no data flow, and the translation to a [`Program`].

mod graph;
mod instruction;
mod labels;
mod locations;
mod moves;
mod safepoints;
mod shape;
mod shortcut;
mod values;

use crate::program::{Op, Program, TypeFacts};
use crate::{CheckError, Site};
use alloc::vec::Vec;
use regproof_lir::{
    Allocation, Block, Function, InstRange, Location, Machine, RegKind, RegSet, Value,
};

type Checked<T = ()> = Result<T, CheckError>;

/// Returns an error of this kind at this site, with any details, unless the condition holds.
macro_rules! require {
    ($holds:expr, $kind:ident, $site:expr $(, $detail:ident($argument:expr))* $(,)?) => {
        let holds: bool = $holds;
        if !holds {
            return Err(crate::CheckError::new(crate::ErrorKind::$kind, $site)$(.$detail($argument))*);
        }
    };
}
use require;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    /// Apply only the rules for the function, and leave the program unfinished.
    pub function_only: bool,
    /// Ignore the safepoints' roots and live registers.
    pub fill: bool,
    /// Record where each op comes from.
    pub explain: bool,
}

/// The memory that lowering reuses.
#[derive(Debug, Default)]
pub(crate) struct Lowering {
    types: Vec<TypeFacts>,
    registers: shortcut::Registers,
    /// The blocks, in the order of their instructions.
    layout: Vec<(InstRange, Block)>,
    /// How many edges lead to each block. Counted only if an edge has moves.
    incoming: Vec<u32>,
    /// The current instruction's operands, and the positions of its inputs among them.
    operands: Vec<shape::Item>,
    inputs: Vec<u32>,
    /// The locations of the current instruction's recoverable inputs.
    recoverable: Vec<(Value, Location)>,
    /// The positions of the current instruction's temps, and whether each is listed as a root.
    temps: Vec<(u32, bool)>,
    writes: locations::Writes,
    /// Every copy's output and input.
    copies: Vec<(Value, Value, Site)>,
    constants: Vec<locations::ConstantUse>,
    labels: labels::Labels,
}

struct Pass<'a, F> {
    machine: &'a Machine,
    function: &'a F,
    allocation: &'a Allocation,
    mode: Mode,
    program: &'a mut Program,
    scratch: &'a mut Lowering,
    allocatable: RegSet,
    /// The registers that a move may name.
    movable: RegSet,
    known: RegSet,
    /// Whether instructions emit `Op::Expire`. Without scratch registers, outgoing arguments or
    /// label ranges it has nothing to do.
    expires: bool,
    args: locations::Area,
    outs: locations::Area,
}

impl Lowering {
    pub fn run(
        &mut self,
        machine: &Machine,
        function: &impl Function,
        allocation: &Allocation,
        mode: Mode,
        program: &mut Program,
    ) -> Checked {
        let of_kind = |kind| machine.regs_of_kind(kind);
        let allocatable = of_kind(RegKind::Volatile) | of_kind(RegKind::Saved);
        let movable = allocatable | of_kind(RegKind::Scratch);
        let known = movable | of_kind(RegKind::Reserved);
        let expires = movable != allocatable || !allocation.label_ranges().is_empty();
        let (args, outs) = Default::default();
        self.registers.describe(machine);
        #[rustfmt::skip]
        let mut pass = Pass {
            machine, function, allocation, mode, program, scratch: self,
            allocatable, movable, known, expires, args, outs,
        };
        pass.run()?;
        if pass.program.has_outgoing && !pass.expires {
            pass.expires = true;
            pass.run()?;
        }
        Ok(())
    }
}

impl<F: Function> Pass<'_, F> {
    fn run(&mut self) -> Checked {
        self.program.clear();
        self.program.filling = self.mode.fill;
        self.program.redefines = self.mode.explain;
        self.program.has_overlaps = !self.machine.overlapping().is_empty();
        self.program.tracks_sizes =
            !self.machine.reads_back_any_size() && !self.machine.has_only_whole_registers();
        self.scratch.copies.clear();
        self.scratch.constants.clear();
        self.values()?;
        self.blocks()?;
        self.copy_chain()?;
        if self.mode.function_only {
            return Ok(());
        }
        self.split_edges()?;
        self.fits_spans()?;
        self.sort_roots();
        self.labels()?;
        self.fits_spans()?;
        self.settle_areas()?;
        self.names_constant()
    }

    /// Spans count in 32 bits, and no limit on the function bounds its moves, roots and ranges.
    fn fits_spans(&self) -> Checked {
        let items = self.program.ops.len().max(self.program.label_reads.len());
        require!(u32::try_from(items).is_ok(), TooLarge, Site::Function);
        Ok(())
    }

    #[inline]
    fn emit(&mut self, op: Op, site: Site) {
        self.program.ops.push(op);
        if self.mode.explain {
            self.program.op_sites.push(site);
        }
    }

    fn mask(&mut self, regs: RegSet) -> u32 {
        self.program.masks.push(regs);
        self.program.masks.len() as u32 - 1
    }
}
