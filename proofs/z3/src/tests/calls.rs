//! From a function's first byte to its first call, the emitter puts every argument in its place.
//! This is where stores become pushes, which no single move shows.

use super::x86::{Cpu, Exit, instructions};
use super::{Prover, Random, units};
use crate::bits::number;
use crate::meaning::size_of;
use iced_x86::Mnemonic;
use regproof_exec::program::{Code, Program};
use regproof_exec::x64::{Place, RegMap};
use regproof_lir::isa::{self, Kind, Target, Term};
use regproof_lir::{Inst, Policy};

const X64: &str = include_str!("../../../../lir/src/machine/builtin/x64.lir");
const FUNCTIONS: usize = 100;
const PARAMETERS: usize = 20;
const CONSTANT: u128 = 0x8796_a5b4_c3d2_e1f0;
const RETURN_ADDRESS: i32 = 8;

/// A function that passes some of its parameters, and a constant, to another.
fn program(random: &mut Random) -> String {
    let kinds = [Kind::I64, Kind::I64, Kind::I32, Kind::F64, Kind::F32, Kind::V128];
    let mut values: Vec<_> = (0..PARAMETERS).map(|at| (at, random.pick(&kinds))).collect();
    let list = |values: &[(usize, Kind)]| {
        let typed = (0..).zip(values).map(|(at, (_, kind))| format!("v{at}:{kind}"));
        typed.collect::<Vec<_>>().join(", ")
    };
    let parameters = list(&values);
    values.push((PARAMETERS, Kind::I64));
    let passed: Vec<_> = (0..PARAMETERS).map(|_| random.pick(&values)).collect();
    let inputs: Vec<_> = passed.iter().map(|(at, _)| format!("v{at}")).collect();
    let stack_moves = random.pick(&["", "stack_moves 4 8"]);
    let machine = X64.replace("set volatile", &format!("{stack_moves}\nset volatile"));
    format!(
        "{machine}function f for x64 {{\nb0:\n {parameters} = entry\n v{PARAMETERS}:i64 = const {CONSTANT}
           call g, {}\n return\n}}
         function g for x64 {{\nb0:\n {} = entry\n return\n}}",
        inputs.join(", "),
        list(&passed),
    )
}

/// Proves the program `source`, and gives the number of pushes from memory in its code.
fn prove(prover: &mut Prover, source: &str) -> Result<usize, String> {
    let units = units(source);
    let (machine, body) = (&units[0].machine, &units[0].body);
    let allocate =
        |at: usize| regproof_core::allocate(machine, &units[at].body, &Default::default());
    let [f, g] = [0, 1].map(|at| allocate(at).unwrap().allocation);
    let program = Program::new(machine, units.iter().map(|unit| &unit.body)).unwrap();
    let code = Code::emit(&program, &[&f, &g]).unwrap();
    let ((bytes, range), map) = (code.bytes_of(0), RegMap::new(machine).unwrap());
    let value = |cpu: &Cpu, term: &Term| {
        let place = match term.operand.policy() {
            Policy::Fixed(reg) => Place::Reg(map.get(reg).unwrap()),
            Policy::Arg(offset) => Place::Stack(RETURN_ADDRESS + i32::from(offset)),
            Policy::Out(offset) => Place::Stack(offset.into()),
            policy => panic!("no argument has the policy {policy:?}"),
        };
        cpu.get(place, size_of(term.kind))
    };

    let before = Cpu { rsp: (-RETURN_ADDRESS).into(), ..Cpu::arbitrary() };
    let mut paths = before.clone().run(bytes, range.clone())?;
    // The others have run out of fuel or of stack.
    paths.retain(|(exit, _)| !matches!(exit, Exit::At(at) if *at < range.start));
    let [(Exit::Call, after)] = &paths[..] else { return Err("it makes no call".into()) };
    if after.rsp % 16 != 0 || after.stack.range(before.rsp..).next().is_some() {
        return Err("the stack is not aligned, or the caller's part is written".into());
    }
    let [entry, call] =
        [0, 2].map(|at| isa::decode(&Target::new(machine), body, Inst::new(at)).unwrap());
    for term in call.values() {
        let parameter = entry.outputs.iter().find(|it| it.value == term.value);
        let expected = parameter.map_or_else(|| number(CONSTANT, 8), |it| value(&before, it));
        prover.equal(&after.when, &value(after, term), &expected, "an argument")?;
    }
    let all = instructions(&bytes[range]);
    Ok(all.filter(|it| it.mnemonic() == Mnemonic::Push && it.memory_size().size() > 0).count())
}

#[test]
fn arguments_arrive_through_moves_and_pushes() {
    let (mut prover, mut random, mut pushes) = (Prover::new(), Random::new(1), 0);
    for source in (0..FUNCTIONS).map(|_| program(&mut random)) {
        pushes += prove(&mut prover, &source).unwrap_or_else(|why| panic!("{source}\n{why}"));
    }
    assert!(pushes > 0, "no argument is pushed from memory");
}
