//! From regalloc2 to LIR, for the checker to judge.
//!
//! Vregs, blocks and instructions keep their numbers, unless an entry block has to be added. The
//! few rules of regalloc2's contract that LIR cannot state are applied on the way.

mod debug;
mod explain;
mod instruction;
mod storage;
mod survey;

use crate::Error;
use regalloc2::{
    Edit, Function, Inst, InstPosition, MachineEnv, Output, ProgPoint, RegClass, VReg,
};
use regproof_lir::{self as lir, Allocation, Body, FunctionBuilder, Move, Point, text};
use storage::Storage;
use survey::{Survey, blocks};

/// Checks and dumps regalloc2's results, with settings. It keeps the checker's memory between them.
#[derive(Debug, Default)]
pub struct Checker {
    checker: regproof_checker::Checker,
    debug_locations: bool,
}

impl Checker {
    /// A checker that ignores debug locations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to judge and dump `Output::debug_locations` too.
    #[must_use]
    pub fn debug_locations(self, debug_locations: bool) -> Self {
        Self { debug_locations, ..self }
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
        let body = raiser.run("f", self.debug_locations)?;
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
        let body = raiser.run(name, self.debug_locations)?;
        let file = text::print(&storage.machine, &body, output.map(|_| &raiser.allocation));
        let note =
            raiser.fault.map(|fault| format!("; The text may not show this fault: {fault}\n"));
        Ok(note.unwrap_or_default() + &file)
    }
}

/// LIR's entry is its first block and has no predecessor, so one that only jumps may be added.
#[derive(Clone, Copy)]
struct Numbers {
    /// How many blocks, and so instructions, are added at the start.
    added: usize,
}

impl Numbers {
    fn block(self, block: regalloc2::Block) -> lir::Block {
        lir::Block::new((block.index() + self.added) as u32)
    }

    fn inst(self, inst: Inst) -> lir::Inst {
        lir::Inst::new((inst.index() + self.added) as u32)
    }

    fn original_inst(self, inst: lir::Inst) -> Option<Inst> {
        inst.index().checked_sub(self.added).map(Inst::new)
    }
}

fn value(vreg: VReg) -> lir::Value {
    lir::Value::new(vreg.vreg() as u32)
}

/// The class of the edit's register, which decides how many slots it moves.
fn class_of(&Edit::Move { from, to }: &Edit) -> RegClass {
    from.as_reg().or(to.as_reg()).map_or(RegClass::Int, |preg| preg.class())
}

/// The instruction that an edit at `point` runs before. One after a terminator never runs:
/// `Output::block_insts_and_edits` leaves it out, and fastalloc relies on that.
pub(crate) fn next_inst(function: &impl Function, point: ProgPoint) -> Option<Inst> {
    let inst = point.inst();
    match point.pos() {
        InstPosition::Before => Some(inst),
        InstPosition::After => {
            (!function.is_branch(inst) && !function.is_ret(inst)).then(|| inst.next())
        }
    }
}

struct Raiser<'a, F> {
    function: &'a F,
    output: Option<&'a Output>,
    survey: &'a Survey,
    storage: &'a Storage,
    numbers: Numbers,
    allocation: Allocation,
    /// For each label range, the position of its debug location.
    range_owners: Vec<usize>,
    /// The first fault of the output that the checker may not see.
    fault: Option<Error>,
}

impl<'a, F: Function> Raiser<'a, F> {
    fn new(
        function: &'a F,
        output: Option<&'a Output>,
        survey: &'a Survey,
        storage: &'a Storage,
    ) -> Self {
        let added = usize::from(survey.reenters || function.entry_block().index() != 0);
        let (numbers, allocation) = (Numbers { added }, Allocation::new());
        Self {
            function,
            output,
            survey,
            storage,
            numbers,
            allocation,
            range_owners: Vec::new(),
            fault: None,
        }
    }

    fn refuse(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
    }

    fn run(&mut self, name: &str, debug_locations: bool) -> Result<Body, Error> {
        let (function, storage) = (self.function, self.storage);
        let mut builder = FunctionBuilder::new(&storage.machine, name);
        for class in &self.survey.classes {
            builder.value(storage.ty(class.unwrap_or(RegClass::Int)));
        }
        if self.numbers.added > 0 {
            let entry = builder.named_block("the entry");
            builder.inst(entry, "entry").to(self.numbers.block(function.entry_block()));
        }
        blocks(function).try_for_each(|block| self.block(block, &mut builder))?;
        self.output.inspect(|output| self.edits(output));
        if debug_locations {
            let requests = self.labels(&mut builder)?;
            self.label_ranges(&requests).unwrap_or_else(|fault| self.refuse(fault));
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
