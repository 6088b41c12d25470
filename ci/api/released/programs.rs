//! The Rust programs that the last release's docs show, from `ci/release store`.
//! Change one only by an upgrade step of CHANGELOG.md, or in set-up code that its page hid.
#![allow(warnings, clippy::all)]

#[test]
fn execution_1() -> impl std::process::Termination {
    use regproof_exec::{Options, Runner};
    let source = "function f for x64 frame 0 {\nb0:\nv0:int@rdi = \"entry\"\n\"return\" v0@rdi\n}";
    let unit = regproof_lir::text::parse(source)?.functions.remove(0);
    let (machine, function, allocation) = (unit.machine, unit.body, unit.allocation.unwrap());

    let mut runner = Runner::new(); // one for each thread: it keeps its child process
    let report = runner.compare(&machine, &function, &allocation, &Options::new())?;
    if let Some(failure) = &report.failure {
        eprintln!("{}", failure.display(&machine, &())); // or the function's `Names`
    }
    Ok::<(), Box<dyn std::error::Error>>(())
}

#[test]
fn fuzzing_1() -> impl std::process::Termination {
    use regproof_core::{Error, allocate};
    use regproof_fuzz::{Answer, Campaign, Fault, Feature, Features};
    use regproof_lir::{Body, Machine};
    fn my_allocator(machine: &Machine, body: &Body) -> Result<regproof_lir::Allocation, Error> {
        Ok(allocate(machine, body, &Default::default())?.allocation)
    }

    let subject = |machine: &Machine, body: &Body| {
        my_allocator(machine, body).map(Answer::new).map_err(Fault::refusal)
    };
    let summary = Campaign::new()
        .features(Features::NONE.with([Feature::Branches, Feature::Loops, Feature::Phis]))
        .cases(100)
        .out("findings")
        .run(move || subject, |_event| {})?;
    assert!(summary.findings.is_empty(), "{summary}");
    Ok::<(), std::io::Error>(())
}

#[test]
fn opt_1() -> impl std::process::Termination {
    use regproof_opt::{Options, Pass, optimize};

    let source = "function f for x64 {\nb0:\n  v0:i64 = entry\n  v1:i64 = not v0\n  return v0\n}";
    let unit = &regproof_lir::text::parse(source).unwrap().functions[0];
    let options = Options::new().passes(&[Pass::Gvn, Pass::Dce]);
    let body = optimize(&unit.machine, &unit.body, &options).unwrap();
    assert!(!regproof_lir::text::print(&unit.machine, &body, None).contains("not"));
}

#[test]
fn regalloc2_1() -> impl std::process::Termination {
    use regalloc2::{Function, MachineEnv, Output};

    fn allocate(
        function: &impl Function,
        env: &MachineEnv,
    ) -> Result<Output, Box<dyn std::error::Error>> {
        let output = regalloc2::run(function, env, &Default::default())?;
        if let Err(error) = regproof_regalloc2::check(function, env, &output) {
            let file = regproof_regalloc2::dump("wrong", function, env, Some(&output))?;
            return Err(format!("{error}\n{file}").into());
        }
        Ok(output)
    }
    let source = "function f for x64 {\nb0:\nv0:int(rdi) = \"entry\"\n\"return\" v0(rax)\n}";
    let unit = &regproof_lir::text::parse(source)?.functions[0];
    let target = regproof_regalloc2::Target::new(&unit.machine)?;
    allocate(&regproof_regalloc2::Lowered::new(&target, &unit.body)?, target.env())?;
    Ok::<(), Box<dyn std::error::Error>>(())
}

#[test]
fn rust_1() -> impl std::process::Termination {
    use regproof_checker::{ErrorKind, check};
    use regproof_lir::{FunctionBuilder, Location, Machine, Move, Names, Policy};

    let machine: Machine = "machine toy {
  class int size 8
    regs a0 a1 t0
}"
    .parse()?;
    let int = machine.type_named("int").unwrap();
    let [a0, a1, t0] = ["a0", "a1", "t0"].map(|name| machine.reg_named(name).unwrap());

    let describe = |back_edge: &[Move]| {
        let mut f = FunctionBuilder::new(&machine, "gcd");
        let [entry, head, body, done] = ["entry", "head", "body", "done"].map(|b| f.named_block(b));
        let [m, n, x, y, rest] = ["%m", "%n", "%x", "%y", "%rest"].map(|v| f.named_value(v, int));
        f.inst(entry, "args").output(m).at(a0).output(n).at(a1);
        f.inst(entry, "jump").to_with(head, [m, n]);
        f.param(head, x);
        f.param(head, y);
        f.inst(head, "bnez").input(y).at(a1).to(body).to(done);
        f.inst(body, "rem").output(rest).at(t0).input(x).at(a0).input(y).at(a1);
        back_edge.iter().for_each(|&step| f.push_move(body, step));
        f.inst(body, "jump").to_with(head, [y, rest]);
        f.inst(done, "ret").input(x).with(Policy::Fixed(a0)).at(a0);
        f.finish_allocated(0)
    };

    let (function, allocation) = describe(&[Move::new(a1, a0), Move::new(t0, a1)])?;
    check(&machine, &function, &allocation)?;

    let (function, allocation) = describe(&[Move::new(a1, a0)])?;
    let error = check(&machine, &function, &allocation).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::DefinedElsewhere);
    assert_eq!(function.value_name(error.value().unwrap()), "%rest");
    assert_eq!(error.location(), Some(Location::Reg(a1)));
    assert_eq!(
        error.display(&machine, &function).to_string(),
        "\
operand 0 of head:0 does not find %y in a1: at edge 0 of body, %rest is in t0, \
and this edge lacks a move to a1
  through head
  at phi 1 of head, a1 is now taken to hold %y
  at operand 0 of head:0, %y is read, but a1 holds %x"
    );
    Ok::<(), Box<dyn std::error::Error>>(())
}

#[test]
fn rust_2() -> impl std::process::Termination {
    use regproof_checker::check;
    use regproof_lir::*;

    const VARIABLES: [&str; 2] = ["count", "previous"];
    enum Op {
        Load(u32),
        Decrement(u32),
        Copy(u32, u32),
        Use(u32),
    }
    struct Code {
        ops: Vec<Op>,
        blocks: Vec<(InstRange, Vec<u32>)>,
    }

    impl Function for Code {
        fn num_blocks(&self) -> usize {
            self.blocks.len()
        }
        fn num_insts(&self) -> usize {
            self.ops.len()
        }
        fn num_values(&self) -> usize {
            VARIABLES.len()
        }
        fn value_type(&self, _: Value) -> Type {
            Type::new(0)
        }
        fn insts(&self, block: Block) -> InstRange {
            self.blocks[block.index()].0
        }
        fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
            self.blocks[block.index()].1.iter().map(|&next| Block::new(next))
        }
        fn operands(&self, inst: Inst) -> impl Iterator<Item = Operand> {
            let (def, read) =
                (|v| Operand::output(Value::new(v)), |v| Operand::input(Value::new(v)));
            match self.ops[inst.index()] {
                Op::Load(v) => vec![def(v)],
                Op::Decrement(v) => vec![def(v).with(Policy::Tied(0)), read(v)],
                Op::Copy(to, from) => {
                    vec![def(to).with(Policy::Same(0)), read(from).with(Policy::Any)]
                }
                Op::Use(v) => vec![read(v)],
            }
            .into_iter()
        }
    }

    impl Names for Code {
        fn value_name(&self, value: Value) -> String {
            VARIABLES[value.index()].into()
        }
    }

    let machine = Machine::builtin("x64").unwrap();
    let [rax, rcx] = ["rax", "rcx"].map(|name| Location::Reg(machine.reg_named(name).unwrap()));

    // count = ...; do { previous = count; count -= 1 } while (count); return previous
    let ops = vec![Op::Load(0), Op::Copy(1, 0), Op::Decrement(0), Op::Use(0), Op::Use(1)];
    let blocks = [(0, 1, vec![1]), (1, 4, vec![1, 2]), (4, 5, vec![])];
    let code = Code { ops, blocks: blocks.map(|(a, b, next)| (InstRange::new(a, b), next)).into() };
    let mut allocation = Allocation::new();
    for (inst, at) in (0..).zip([&[rax][..], &[Location::None, rax], &[rax, rax], &[rax], &[rax]]) {
        allocation.set_locations(Inst::new(inst), at.iter().copied());
    }

    // The two variables interfere, so they cannot share rax.
    let message =
        check(&machine, &code, &allocation).unwrap_err().display(&machine, &code).to_string();
    assert!(
        message.starts_with("operand 0 of i4 does not find previous in rax: at operand 0 of i2")
    );

    allocation.push_move(Point::Before(Inst::new(2)), Move::new(rax, rcx));
    allocation.set_locations(Inst::new(4), [rcx]);
    check(&machine, &code, &allocation)?;

    // As text, for `regproof check --non-ssa` or a bug report.
    let file = text::dump(&machine, "countdown", &code, &code, Some(&allocation))?;
    assert!(file.contains(r#"v1:int(same 0) = "i1" v0(any)@rax"#));
    Ok::<(), Box<dyn std::error::Error>>(())
}

mod jit {
    //! The back end of a toy JIT: describe its code to a builder, allocate, and emit from the result.
    //!
    //! It compiles `(n + ... + 2 + 1) * n + 100` for a machine of three registers, with every algorithm.
    //! Then it runs the code on a simulator of that machine.

    use regproof_core::{Algorithm, Allocated, Allocator, Options};
    use regproof_lir::{
        Block, Body, BuildError, Function, FunctionBuilder, Location, Machine, Point,
    };
    use regproof_lir::{Policy, Reg, Value};
    use std::{collections::HashMap, error::Error};

    const MACHINE: &str = "
machine toy {
  class int size 8
    regs r0 r1
    saved r2
}";

    /// The JIT's own instructions.
    #[derive(Clone, Copy, Debug)]
    enum Op {
        Argument(Value),
        Constant(Value, i64),
        /// `a = b + c`, with two addresses, as the next two are.
        Add(Value, Value, Value),
        Sub(Value, Value, Value),
        Mul(Value, Value, Value),
        /// Passes values to the target's parameters.
        Jump(Block, [Value; 2]),
        /// Goes to the first block with these values, or to the second if the first value is 0.
        Loop(Block, [Value; 2], Block),
        Return(Value),
    }

    /// The machine's instructions. Only moves, the prologue and the epilogue touch memory.
    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Code {
        Label(usize),
        Push(Reg),
        Pop(Reg),
        Move(Location, Location),
        Set(Location, i64),
        Add(Location, Location),
        Sub(Location, Location),
        Mul(Location, Location),
        Jump(usize),
        JumpUnlessZero(Location, usize),
        Return,
    }

    /// The front end. It gives each block's instructions.
    fn translate(f: &mut FunctionBuilder<'_>) -> Vec<(Block, Vec<Op>)> {
        let int = f.machine().type_named("int").unwrap();
        let [entry, head, done] = ["entry", "head", "done"].map(|name| f.named_block(name));
        let [n, zero, one, hundred, i, sum, next_i, next_sum, product, result] =
            ["n", "zero", "one", "hundred", "i", "sum", "i'", "sum'", "product", "result"]
                .map(|name| f.named_value(name, int));
        f.param(head, i);
        f.param(head, sum);
        use Op::*;
        let constants = [Constant(zero, 0), Constant(one, 1), Constant(hundred, 100)];
        let again = Loop(head, [next_i, next_sum], done);
        vec![
            (entry, [&[Argument(n)], &constants[..], &[Jump(head, [n, zero])]].concat()),
            (head, vec![Add(next_sum, sum, i), Sub(next_i, i, one), again]),
            (done, vec![Mul(product, next_sum, n), Add(result, product, hundred), Return(result)]),
        ]
    }

    /// Says what each instruction reads and writes, and where. The allocator needs nothing else.
    fn describe(
        mut f: FunctionBuilder<'_>,
        blocks: &[(Block, Vec<Op>)],
    ) -> Result<Body, BuildError> {
        let r0 = Policy::Fixed(f.machine().reg_named("r0").unwrap());
        for &(block, ref ops) in blocks {
            for &op in ops {
                match op {
                    Op::Argument(a) => f.inst(block, "argument").output(a).with(r0),
                    Op::Constant(a, _) => f.inst(block, "constant").output(a).constant(),
                    Op::Add(a, b, c) | Op::Sub(a, b, c) | Op::Mul(a, b, c) => {
                        f.inst(block, "binary").output(a).with(Policy::Tied(0)).input(b).input(c)
                    }
                    Op::Jump(to, values) => f.inst(block, "jump").to_with(to, values),
                    Op::Loop(to, values, exit) => {
                        f.inst(block, "loop").input(values[0]).to_with(to, values).to(exit)
                    }
                    Op::Return(a) => f.inst(block, "return").input(a).with(r0),
                };
            }
        }
        f.finish()
    }

    fn emit(blocks: &[(Block, Vec<Op>)], body: &Body, result: &Allocated) -> Vec<Code> {
        let Allocated { allocation, saved, .. } = result;
        let constants: HashMap<Value, i64> = (blocks.iter().flat_map(|(_, ops)| ops))
            .filter_map(
                |&op| if let Op::Constant(a, number) = op { Some((a, number)) } else { None },
            )
            .collect();
        let moves = |point| {
            allocation.moves(point).iter().map(|step| match step.from {
                Location::Constant(value) => Code::Set(step.to, constants[&value]),
                from => Code::Move(step.to, from),
            })
        };
        // An edge that has moves gets a block of its own, after all the others.
        let split: Vec<(Block, u32)> = allocation.split_edges().collect();
        let label = |from: Block, edge: u32, to: Block| match split.binary_search(&(from, edge)) {
            Ok(position) => blocks.len() + position,
            Err(_) => to.index(),
        };

        let saved: Vec<Reg> = saved.iter().collect();
        let mut code: Vec<Code> = saved.iter().copied().map(Code::Push).collect();
        for &(block, ref ops) in blocks {
            code.push(Code::Label(block.index()));
            for (inst, &op) in body.insts(block).iter().zip(ops) {
                code.extend(moves(Point::Before(inst)));
                // The locations are in the order of the operands in `describe`.
                match (op, allocation.locations(inst)) {
                    (Op::Argument(_), _) | (Op::Constant(..), [Location::Constant(_)]) => {}
                    (Op::Constant(_, number), at) => code.push(Code::Set(at[0], number)),
                    (Op::Add(..), at) => code.push(Code::Add(at[0], at[2])),
                    (Op::Sub(..), at) => code.push(Code::Sub(at[0], at[2])),
                    (Op::Mul(..), at) => code.push(Code::Mul(at[0], at[2])),
                    (Op::Jump(to, _), _) => code.push(Code::Jump(label(block, 0, to))),
                    (Op::Loop(to, _, exit), at) => code.extend([
                        Code::JumpUnlessZero(at[0], label(block, 0, to)),
                        Code::Jump(label(block, 1, exit)),
                    ]),
                    (Op::Return(_), _) => {
                        code.extend(
                            saved.iter().rev().copied().map(Code::Pop).chain([Code::Return]),
                        );
                    }
                }
            }
        }
        for &(from, edge) in &split {
            let to = body.successors(from).nth(edge as usize).unwrap();
            code.push(Code::Label(label(from, edge, to)));
            code.extend(moves(Point::Edge(from, edge)).chain([Code::Jump(to.index())]));
        }
        code
    }

    /// Calls `code`, and sees that it keeps the caller's `r2`.
    fn simulate(machine: &Machine, code: &[Code], argument: i64) -> i64 {
        const CALLERS: i64 = -7;
        let [r0, r2] = ["r0", "r2"].map(|name| Location::Reg(machine.reg_named(name).unwrap()));
        let (mut state, mut stack) = (HashMap::from([(r0, argument), (r2, CALLERS)]), Vec::new());
        let find = |label| code.iter().position(|&it| it == Code::Label(label)).unwrap();
        let mut at = 0;
        while code[at] != Code::Return {
            match code[at] {
                Code::Push(reg) => stack.push(state[&reg.into()]),
                Code::Pop(reg) => _ = state.insert(reg.into(), stack.pop().unwrap()),
                Code::Move(to, from) => _ = state.insert(to, state[&from]),
                Code::Set(to, number) => _ = state.insert(to, number),
                Code::Add(to, from) => _ = state.insert(to, state[&to] + state[&from]),
                Code::Sub(to, from) => _ = state.insert(to, state[&to] - state[&from]),
                Code::Mul(to, from) => _ = state.insert(to, state[&to] * state[&from]),
                Code::Jump(label) => at = find(label),
                Code::JumpUnlessZero(test, label) if state[&test] != 0 => at = find(label),
                _ => {}
            }
            at += 1;
        }
        assert_eq!(state[&r2], CALLERS);
        state[&r0]
    }

    fn main() -> Result<(), Box<dyn Error>> {
        let machine: Machine = MACHINE.parse()?;
        let mut builder = FunctionBuilder::new(&machine, "triangle");
        let blocks = translate(&mut builder);
        let body = describe(builder, &blocks)?;

        let mut allocator = Allocator::new();
        for &algorithm in Algorithm::ALL {
            let result = allocator.allocate(&machine, &body, &Options::new().algorithm(algorithm));
            let result = result.map_err(|error| error.display(&machine, &body).to_string())?;
            let code = emit(&blocks, &body, result);
            let (name, frame) = (algorithm.name(), result.allocation.frame_size());
            let answer = simulate(&machine, &code, 10);
            println!("{name}: triangle(10) = {answer}, with a frame of {frame} bytes");
            assert_eq!(answer, 55 * 10 + 100);
        }
        Ok(())
    }
}

mod own_allocator {
    //! A home-made allocator with a bug: check one of its results, then fuzz it as a test would.
    //!
    //! It keeps every value in a slot of its own, and loads the inputs for each instruction.

    use regproof_fuzz::{Answer, Campaign, Fault, Feature, Features};
    use regproof_lir::{Allocation, Body, Function, Location, Machine, Move, Point, Value, text};
    use std::error::Error;

    /// What the allocator can take. The rest, such as phis and fixed registers, is left out of the cases.
    const FEATURES: [Feature; 4] =
        [Feature::FewRegisters, Feature::Clobbers, Feature::Branches, Feature::Loops];

    /// With `hasty`, it stores an instruction's outputs only after it has loaded the next one's inputs.
    fn allocate(machine: &Machine, body: &Body, hasty: bool) -> Allocation {
        let size =
            machine.classes().map(|class| u32::from(machine.class_size(class))).max().unwrap();
        let slot = |value: Value| Location::Slot(value.index() as u32 * size);
        let mut allocation = Allocation::new();
        allocation.set_frame_size(body.num_values() as u32 * size);
        for block in body.blocks() {
            let mut stores = Vec::new();
            for inst in body.insts(block).iter() {
                let earlier_stores = std::mem::take(&mut stores);
                let (mut loads, mut locations) = (Vec::new(), Vec::new());
                // Inputs are read before registers are clobbered and outputs are written.
                let (mut read, mut written) = (Default::default(), body.clobbers(inst));
                for operand in body.operands(inst) {
                    let (value, is_input) = (operand.value().unwrap(), operand.role().is_input());
                    let taken = if is_input { &mut read } else { &mut written };
                    let class = machine.type_class(body.value_type(value));
                    let reg = (machine.allocatable(class) - *taken).first().unwrap();
                    taken.insert(reg);
                    locations.push(reg.into());
                    if is_input {
                        loads.push(Move::new(slot(value), reg));
                    } else {
                        stores.push(Move::new(reg, slot(value)));
                    }
                }
                let moves = if hasty { [loads, earlier_stores] } else { [earlier_stores, loads] };
                for step in moves.concat() {
                    allocation.push_move(Point::Before(inst), step);
                }
                allocation.set_locations(inst, locations);
            }
        }
        allocation
    }

    fn main() -> Result<(), Box<dyn Error>> {
        let source = "function f for x64 {\nb0:\n  v0:int = \"one\"\n  \"return\" v0\n}";
        let unit = &text::parse(source)?.functions[0];
        let (machine, body) = (&unit.machine, &unit.body);
        regproof_checker::check(machine, body, &allocate(machine, body, false))?;
        let error =
            regproof_checker::check(machine, body, &allocate(machine, body, true)).unwrap_err();
        println!("The checker says: {}\n", error.display(machine, body));

        for hasty in [true, false] {
            let subject = move |machine: &Machine, body: &Body| -> Result<Answer, Fault> {
                Ok(Answer::new(allocate(machine, body, hasty)))
            };
            let campaign = Campaign::new().features(Features::NONE.with(FEATURES));
            let summary = campaign.cases(200).max_findings(1).run(move || subject, |_event| {})?;
            println!("The fuzzer says: {summary}\n");
            assert_eq!(summary.findings.is_empty(), !hasty, "{summary}");
        }
        Ok(())
    }
}
