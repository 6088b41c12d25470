//! The passes leave what a function does as it was.

use crate::program::Program;
use crate::programs::EXACT;
use crate::state::{Tested, Tester, require};
use regproof_core::Algorithm;
use regproof_exec::program::{Executor, Outcome, Stop};
use regproof_fuzz::catch;
use regproof_fuzz::dice::Dice;
use regproof_fuzz::draft::{Code, Draft, DraftInst};
use regproof_fuzz::{Case, Fault, FaultKind};
use regproof_lir::isa::{Kind, Op, Target};
use regproof_lir::{Body, FunctionBuilder, Machine, Value, text};
use regproof_opt::{Options, Pass, optimize_logged};

/// Starts the name of an executable instruction that is passed off as opaque.
const DISGUISE: &str = "hidden ";

impl Tester {
    /// Compares each pass, the pipeline, and some passes in any order with the program as it is.
    pub(super) fn optimizes(&mut self, program: &Program, seed: u64) -> Tested {
        let dice = &mut Dice::from_seed(seed);
        let reference = program.interpret();
        if !matches!(reference.result, Ok(_) | Err(Stop::Trap(_))) {
            self.count("programs that reach a limit");
            return Ok(());
        }
        for passes in Pass::ALL.chunks(1) {
            let optimized = self.optimize_all(program, passes)?;
            if optimized.to_string() != program.to_string() {
                self.agrees(&optimized, &reference, passes, dice)?;
            }
        }
        let optimized = self.optimize_all(program, Pass::PIPELINE)?;
        self.agrees(&optimized, &reference, Pass::PIPELINE, dice)?;
        self.agrees_from_osr_entry(program, &optimized, dice)?;

        let passes: Vec<Pass> = (0..dice.between(2, 8)).map(|_| dice.of(Pass::ALL)).collect();
        let odds = dice.of(&[2, 8, usize::MAX]);
        let mixed = edit(program, |draft| disguise(draft, odds, dice));
        let optimized = edit(&self.optimize_all(&mixed, &passes)?, reveal);
        self.agrees(&optimized, &reference, &passes, dice)?;
        program
            .functions
            .iter()
            .try_for_each(|it| self.labels_leave_code_alone(&program.machine, it))
    }

    /// The passes take any opaque function, and the result can be allocated.
    pub(super) fn optimizes_opaque(&mut self, case: &Case, seed: u64) -> Tested {
        let body = self.optimize(&case.machine, &case.body, Pass::PIPELINE)?;
        self.labels_leave_code_alone(&case.machine, &case.body)?;
        self.correct(&Case::new(case.machine.clone(), body), &mut Dice::from_seed(seed)).map(drop)
    }

    fn optimize(&mut self, machine: &Machine, body: &Body, passes: &[Pass]) -> Result<Body, Fault> {
        let options = Options::new().passes(passes).exact(&|name| name.starts_with(EXACT));
        let result = optimize_logged(machine, body, &options);
        let (result, log) = result.map_err(|error| wrong("invalid", passes, &error.to_string()))?;
        log.made.keys().for_each(|change| self.count(change));
        let opaque = |body| {
            let draft = Draft::read(body, None);
            let codes = draft.insts().map(|inst| inst.code.clone());
            codes.filter(|code| matches!(code, Code::Opaque(_))).collect::<Vec<_>>()
        };
        require(opaque(body) == opaque(&result), "passes move or remove an opaque instruction")?;
        Ok(result)
    }

    fn optimize_all(&mut self, program: &Program, passes: &[Pass]) -> Result<Program, Fault> {
        let each = program.functions.iter().map(|it| self.optimize(&program.machine, it, passes));
        Ok(Program::new(program.machine.clone(), each.collect::<Result<_, _>>()?))
    }

    /// Reads `program` back from its text, and runs it in the interpreter and natively.
    fn agrees(
        &mut self,
        program: &Program,
        reference: &Outcome,
        passes: &[Pass],
        dice: &mut Dice<'_>,
    ) -> Tested {
        let read = text::parse(&program.to_string());
        let units = read.map_err(|error| wrong("unreadable", passes, error.message()))?.functions;
        let program =
            Program::new(program.machine.clone(), units.into_iter().map(|it| it.body).collect());
        let options = regproof_core::Options::new().algorithm(dice.of(Algorithm::ALL));
        let allocate = |body| {
            let allocated = self.allocator.allocate(&program.machine, body, &options);
            allocated.map(|it| it.allocation.clone()).map_err(Fault::refusal)
        };
        let allocations = program.functions.iter().map(allocate).collect::<Result<Vec<_>, _>>()?;
        let comparison = catch(|| program.run(&allocations, &[Executor::Native, Executor::Osr]))?;
        if let Some(difference) = comparison.reference.difference(reference) {
            return Err(wrong("another outcome", passes, &format!("{difference}, in\n{program}")));
        }
        self.count("optimized programs");
        let outcomes = [
            "optimized programs that bail out",
            "optimized programs whose objects move",
            "optimized programs that take an OSR entry",
        ];
        self.count_events(&comparison, outcomes);
        if comparison.reference.counts.bailouts < reference.counts.bailouts {
            self.count("optimized programs that overflow where a guard was");
        }
        Ok(())
    }

    /// Starts both programs at an OSR entry, which may lead where no other path does.
    fn agrees_from_osr_entry(
        &mut self,
        before: &Program,
        after: &Program,
        dice: &mut Dice<'_>,
    ) -> Tested {
        let entries = before.functions.iter().enumerate().flat_map(|(function, body)| {
            let count = Draft::read(body, None).blocks.iter().filter(|block| block.osr).count();
            (0..count).map(move |entry| (function, entry))
        });
        let Some(entry) = dice.pick(entries) else { return Ok(()) };
        let reference = started_at(before, entry).interpret();
        if matches!(reference.result, Ok(_) | Err(Stop::Trap(_))) {
            self.count("programs started at an OSR entry");
            self.agrees(&started_at(after, entry), &reference, Pass::PIPELINE, dice)?;
        }
        Ok(())
    }

    fn labels_leave_code_alone(&mut self, machine: &Machine, body: &Body) -> Tested {
        let plain = Draft { labels: Vec::new(), ..Draft::read(body, None) };
        let phis = plain.blocks.iter().flat_map(|block| block.phis.iter().copied());
        let values = phis.chain(plain.insts().flat_map(|inst| inst.outputs()));
        let labelled =
            Draft { labels: values.map(|it| ("x".into(), it)).collect(), ..plain.clone() };
        let mut code = |draft: &Draft| {
            let body = draft.body(machine).expect("labels leave a function well formed");
            let draft = Draft::read(&self.optimize(machine, &body, Pass::PIPELINE)?, None);
            // A NaN among the literals is equal to nothing, but its text is.
            Ok::<_, Fault>(format!("{:?}", draft.blocks))
        };
        require(code(&plain)? == code(&labelled)?, "labels change what the passes do")
    }
}

fn wrong(what: &str, passes: &[Pass], detail: &str) -> Fault {
    let names: Vec<_> = passes.iter().map(|pass| pass.name()).collect();
    let diagnosis = format!("after --passes {}: {detail}", names.join(","));
    Fault::new(FaultKind::Wrong, format!("passes: {what}"), diagnosis)
}

fn edit(program: &Program, mut change: impl FnMut(&mut Draft)) -> Program {
    let edited = program.functions.iter().map(|body| {
        let mut draft = Draft::read(body, None);
        change(&mut draft);
        draft.body(&program.machine).expect("the edit leaves a function well formed")
    });
    Program::new(program.machine.clone(), edited.collect())
}

/// Makes one in `odds` instructions opaque, with the constraints that they had.
fn disguise(draft: &mut Draft, odds: usize, dice: &mut Dice<'_>) {
    for inst in draft.insts_mut().filter(|inst| inst.callee.is_none()) {
        if let Code::Executable(op, cond) = inst.code
            && !matches!(op, Op::Cmp | Op::Branch | Op::Return)
            && odds != usize::MAX
            && dice.one_in(odds)
        {
            let cond = cond.map_or(String::new(), |cond| format!(".{}", cond.name()));
            inst.code = Code::Opaque(format!("{DISGUISE}{}{cond}", op.spec().name).into());
        }
    }
}

fn reveal(draft: &mut Draft) {
    for inst in draft.insts_mut() {
        if let Code::Opaque(name) = &inst.code
            && let Some((op, cond)) = name.strip_prefix(DISGUISE).and_then(Op::parse)
        {
            inst.code = Code::Executable(op, cond);
        }
    }
}

/// `program` with a new start, which calls a function that has its OSR entry for its first block.
fn started_at(program: &Program, (function, entry): (usize, usize)) -> Program {
    let (machine, mut draft) = (&program.machine, Draft::read(&program.functions[function], None));
    let mut order: Vec<usize> = (0..draft.blocks.len()).collect();
    let block = order.iter().copied().filter(|&block| draft.blocks[block].osr).nth(entry);
    let block = block.expect("an OSR entry is never removed");
    order.swap(0, block);
    (draft.blocks[0].osr, draft.blocks[block].osr) = (true, false);
    draft.arrange(&order);
    draft.name = "osr.entered".into();
    let is = |op| move |inst: &&DraftInst| inst.code == Code::Executable(op, None);
    let parameters = draft.blocks[0].insts.iter().filter(is(Op::Entry)).flat_map(|it| it.outputs());
    let result = draft.insts().filter(is(Op::Return)).find_map(|inst| inst.reads().next());

    let (target, mut start) = (Target::new(machine), FunctionBuilder::new(machine, "osr.start"));
    let block = start.block();
    let object = start.value(target.type_of(Kind::Ref).expect("the machine has every kind"));
    start.inst(block, Op::New).output(object).literal(4);
    let argument = |(parameter, number): (Value, i64)| {
        let ty = draft.types[parameter.index()];
        let value = start.value(ty);
        match target.kind(ty) {
            Some(Kind::Ref) => return object,
            Some(Kind::Boxed) => start.inst(block, Op::Box).output(value).input(object),
            Some(Kind::Interior) => {
                start.inst(block, Op::Field).output(value).input(object).literal(1)
            }
            _ => start.inst(block, Op::Const).output(value).literal(number),
        };
        value
    };
    let arguments: Vec<Value> = parameters.zip((-1000..).step_by(333)).map(argument).collect();
    let result = result.map(|value| start.value(draft.types[value.index()]));
    let call = result.into_iter().fold(start.inst(block, Op::Call), |call, it| call.output(it));
    arguments.into_iter().fold(call.function(&draft.name), |call, it| call.input(it));
    result.into_iter().fold(start.inst(block, Op::Return), |inst, it| inst.input(it));
    let added = [start.finish(), draft.body(machine)].map(|it| it.expect("it is well formed"));
    Program::new(machine.clone(), added.into_iter().chain(program.functions.clone()).collect())
}
