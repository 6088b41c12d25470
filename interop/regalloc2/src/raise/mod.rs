//! From regalloc2 to LIR, for the checker to judge.
//!
//! Vregs keep their numbers. So do blocks and instructions, unless the entry is not the first block or
//! has predecessors. The few rules of regalloc2's contract that LIR cannot state are applied on the
//! way.

mod debug;
mod explain;
mod instruction;
mod raiser;
mod storage;
mod survey;

pub(crate) use raiser::next_inst;

use crate::error::Error;
use debug::DebugRules;
use raiser::{Raiser, class_of, value};
use regalloc2::{Edit, Function, MachineEnv, Output, RegClass};
use regproof_lir::{Body, FunctionBuilder, Move, Point, text};
use storage::Storage;
use survey::Survey;

/// Checks and dumps regalloc2's results, with settings. It keeps the checker's memory between them.
#[derive(Debug, Default)]
pub struct Checker {
    checker: regproof_checker::Checker,
    debug_rules: DebugRules,
}

impl Checker {
    /// A checker that also requires each debug location to hold its value.
    pub fn new() -> Self {
        Self::default()
    }

    /// With `true`, `Output::debug_locations` must also be sorted, disjoint and within the ranges
    /// that were requested. With `false`, they are neither checked nor dumped.
    #[must_use]
    pub fn debug_locations(self, debug_locations: bool) -> Self {
        let debug_rules = if debug_locations { DebugRules::All } else { DebugRules::None };
        Self { debug_rules, ..self }
    }

    /// See [`check`](crate::check).
    pub fn check(
        &mut self,
        function: &impl Function,
        env: &MachineEnv,
        output: &Output,
    ) -> Result<(), Error> {
        let survey = Survey::new(function, Some(output))?;
        let storage = Storage::new(function, env, &survey)?;
        let mut raiser = Raiser::new(function, Some(output), &survey, &storage);
        let body = raiser.run("f", self.debug_rules)?;
        match (self.checker.check(&storage.machine, &body, &raiser.allocation), raiser.fault.take())
        {
            (Err(error), None) => Err(raiser.explain(&error)),
            (Err(error), _) if error.is_malformed_function() => Err(raiser.explain(&error)),
            (_, fault) => fault.map_or(Ok(()), Err),
        }
    }

    /// See [`dump`](crate::dump).
    pub fn dump(
        &self,
        name: &str,
        function: &impl Function,
        env: &MachineEnv,
        output: Option<&Output>,
    ) -> Result<String, Error> {
        let survey = Survey::new(function, output)?;
        let storage = Storage::new(function, env, &survey)?;
        let mut raiser = Raiser::new(function, output, &survey, &storage);
        let body = raiser.run(name, self.debug_rules)?;
        let file = text::print(&storage.machine, &body, output.map(|_| &raiser.allocation));
        let note =
            raiser.fault.map(|fault| format!("; The text may not show this fault: {fault}\n"));
        Ok(note.unwrap_or_default() + &file)
    }
}

impl<F: Function> Raiser<'_, F> {
    fn run(&mut self, name: &str, debug_rules: DebugRules) -> Result<Body, Error> {
        let (function, storage) = (self.function, self.storage);
        let mut builder = FunctionBuilder::new(&storage.machine, name);
        for class in &self.survey.classes {
            builder.value(storage.ty(class.unwrap_or(RegClass::Int)));
        }
        if self.numbers.added > 0 {
            let entry = builder.named_block("the entry");
            builder.inst(entry, "entry").to(self.numbers.block(function.entry_block()));
        }
        self.numbers.blocks().try_for_each(|block| self.block(block, &mut builder))?;
        self.output.inspect(|output| self.edits(output));
        if debug_rules != DebugRules::None {
            let requests = self.labels(&mut builder)?;
            self.label_ranges(&requests, debug_rules).unwrap_or_else(|fault| self.refuse(fault));
        }
        builder.finish().map_err(Error::invalid)
    }

    fn block(
        &mut self,
        block: regalloc2::Block,
        builder: &mut FunctionBuilder<'_>,
    ) -> Result<(), Error> {
        let (function, new) =
            (self.function, builder.named_block(&format!("block{}", block.index())));
        if function.is_block_cold(block) {
            builder.set_cold(new);
        }
        function.block_params(block).iter().for_each(|&vreg| builder.param(new, value(vreg)));
        let insts = function.block_insns(block);
        for inst in insts.iter() {
            let mut added = builder.inst(new, &*format!("inst{}", inst.index()));
            let successors = if inst == insts.last() { function.block_succs(block) } else { &[] };
            for (edge, &target) in successors.iter().enumerate() {
                let arguments = function.branch_blockparams(block, inst, edge).iter().copied();
                added = added.to_with(self.numbers.block(target), arguments.map(value));
            }
            self.instruction(inst, added)?;
        }
        Ok(())
    }

    fn edits(&mut self, output: &Output) {
        let (function, storage) = (self.function, self.storage);
        self.allocation.set_frame_size(storage.frame_size(output.num_spillslots));
        for (number, (point, edit)) in output.edits.iter().enumerate() {
            let Some(next) = next_inst(function, *point) else { continue };
            let &Edit::Move { from, to } = edit;
            if storage.is_on_stack(from) && storage.is_on_stack(to) {
                let name = explain::edit_name(number, *point, edit);
                let message = format!("{name} goes from stack to stack");
                self.refuse(Error::wrong("stack_to_stack", message).at(point.inst()));
            }
            let [from, to] = [from, to].map(|end| storage.location(end, class_of(edit)));
            self.allocation.push_move(Point::Before(self.numbers.inst(next)), Move::new(from, to));
        }
    }
}
