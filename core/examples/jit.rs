//! The back end of a toy JIT: describe its code to a builder, allocate, and emit from the result.
//!
//! It compiles `(n + ... + 2 + 1) * n + 100` for a machine of three registers, with every algorithm.
//! Then it runs the code on a simulator of that machine.

use regproof_core::{Algorithm, Allocated, Allocator, Options};
use regproof_lir::{Block, Body, BuildError, Function, FunctionBuilder, Location, Machine, Point};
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
fn describe(mut f: FunctionBuilder<'_>, blocks: &[(Block, Vec<Op>)]) -> Result<Body, BuildError> {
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
        .filter_map(|&op| if let Op::Constant(a, number) = op { Some((a, number)) } else { None })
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
                    code.extend(saved.iter().rev().copied().map(Code::Pop).chain([Code::Return]));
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
