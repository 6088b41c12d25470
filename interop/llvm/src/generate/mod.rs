//! LLVM IR that is hard on a register allocator. It is compiled and never run, so it need not mean anything.
//!
//! A function has a fixed row of variables. Statements give them new SSA values, joins get phis, and the
//! end stores them all, which keeps the pressure high.

mod control;
mod dialect;
mod statements;

use dialect::{Arch, Dialect, Ty};
use fastrand::Rng;

const FUNCTIONS: usize = 3;

/// Appends a line to the generator's text.
macro_rules! emit {
    ($generator:expr, $($format:tt)+) => {{
        let line = format!($($format)+);
        $generator.line(&line)
    }};
}
/// Appends an instruction that has a result, and gives the result's name.
macro_rules! define {
    ($generator:expr, $($format:tt)+) => {{
        let inst = format!($($format)+);
        $generator.define(&inst)
    }};
}
use {define, emit};

/// A module for `triple`, or `None` if regproof does not know its architecture.
pub fn generate(triple: &str, seed: u64) -> Option<String> {
    let (arch, mut rng) = (Arch::of(triple)?, Rng::with_seed(seed));
    let mut module = format!("target triple = \"{triple}\"\n\n{}", statements::DECLARATIONS);
    for number in 0..FUNCTIONS {
        let dialect = Dialect::choose(arch, triple, &mut rng);
        let mut generator = Generator {
            rng: rng.fork(),
            dialect,
            text: String::new(),
            names: 0,
            block: "entry".into(),
            types: Vec::new(),
            values: Vec::new(),
        };
        generator.function(number);
        module += &generator.text;
    }
    Some(module)
}

struct Generator {
    rng: Rng,
    dialect: Dialect,
    text: String,
    names: usize,
    /// The label of the present block.
    block: String,
    /// The type of each variable, and the operand that is its value now.
    types: Vec<Ty>,
    values: Vec<String>,
}

impl Generator {
    fn function(&mut self, number: usize) {
        // A few types and many variables put the pressure on one bank.
        let palette: Vec<Ty> =
            (0..self.rng.usize(1..6)).map(|_| self.pick(&self.dialect.types.clone())).collect();
        let most = self.pick(&[4, 12, 24, 48]);
        self.types = (0..self.rng.usize(1..=most)).map(|_| self.pick(&palette)).collect();
        self.types.extend([Ty::Int(64), Ty::Int(32), Ty::Pointer]);
        let is_argument: Vec<bool> =
            self.types.iter().map(|ty| ty.is_scalar() && self.rng.u8(..3) == 0).collect();
        let arguments = self.types.iter().enumerate().filter(|it| is_argument[it.0]);
        let arguments: String = arguments.map(|(at, ty)| format!(", {ty} %a{at}")).collect();
        let attributes = self.dialect.attributes.clone();
        self.text +=
            &format!("\ndefine i64 @f{number}(ptr %memory{arguments}) {attributes} {{\nentry:\n");
        emit!(self, "%local = alloca [8 x i64]");
        for (at, is_argument) in is_argument.into_iter().enumerate() {
            let value = if is_argument { format!("%a{at}") } else { self.fresh(self.types[at]) };
            self.values.push(value);
        }
        let budget = self.pick(&[6, 20, 50]);
        self.sequence(budget);
        (0..self.types.len()).for_each(|variable| self.store(variable));
        let result = self.operand(Ty::Int(64));
        emit!(self, "ret i64 {result}");
        self.text += "}\n";
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn line(&mut self, line: &str) {
        self.text.extend(["  ", line, "\n"]);
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, inst: &str) -> String {
        let name = self.name("%v");
        emit!(self, "{name} = {inst}");
        name
    }

    fn variable(&mut self) -> usize {
        self.rng.usize(..self.types.len())
    }

    /// A variable of a type that suits, if there is one.
    fn variable_where(&mut self, suits: impl Fn(Ty) -> bool) -> Option<usize> {
        let suitable: Vec<usize> =
            (0..self.values.len()).filter(|&it| suits(self.types[it])).collect();
        self.rng.choice(suitable)
    }

    /// The value of some variable of type `ty`, or else a new one.
    fn operand(&mut self, ty: Ty) -> String {
        match self.variable_where(|it| it == ty) {
            Some(variable) => self.values[variable].clone(),
            None => self.fresh(ty),
        }
    }

    /// Makes `value` that of some variable of type `ty`, or else stores it.
    fn keep(&mut self, ty: Ty, value: String) {
        match self.variable_where(|it| it == ty) {
            Some(variable) => self.values[variable] = value,
            None => emit!(self, "store volatile {ty} {value}, ptr %memory, align 16"),
        }
    }
}
