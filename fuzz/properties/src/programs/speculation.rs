//! Loops that speculate that integers fit 32 bits, with resume functions that are truly exact.
//!
//! One list of statements is written twice over: in 32 bits with overflow guards, and in 64 bits
//! once for each guard, starting at its statement.

use super::machine::machine;
use crate::program::Program;
use regproof_fuzz::dice::Dice;
use regproof_lir::text;

/// How the names of the functions that resume exactly start.
pub(crate) const EXACT: &str = "exact_";
const VARIABLES: usize = 3;
const NUMBERS: [i32; 8] = [1, -1, 31, 0x7fff, 0x10001, i32::MAX, i32::MIN, -0x7fff_0000];

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// An overflow guard that resumes exactly.
    Speculate(&'static str),
    /// An overflow guard whose resume function gives up.
    Refuse(&'static str),
    /// An operation whose result fits if its inputs do.
    Bitwise(&'static str),
    /// A wrapping operation, whose result is taken to be truncated afterwards.
    Wrap(&'static str),
    Extend(&'static str),
    ShiftRight,
    Compare,
    Select,
    Store,
    Print,
}

use Action::*;

const ARITHMETIC: [&str; 3] = ["add", "sub", "mul"];
const EXTENSIONS: [&str; 6] = ["sext8", "sext16", "zext8", "zext16", "zext32", "sext32"];

/// `variables[to] = action(variables[from], variables[other] or number)`.
#[derive(Clone, Copy)]
struct Statement {
    action: Action,
    to: usize,
    from: usize,
    other: Result<usize, i32>,
    /// Which of two ways to write it.
    is_turned: bool,
}

struct Kernel {
    body: Vec<Statement>,
    /// What follows the loop. It has no guard.
    end: Vec<Statement>,
    turns: usize,
}

fn statement(dice: &mut Dice<'_>, action: Action) -> Statement {
    let [to, from, other] = [(); 3].map(|()| dice.below(VARIABLES));
    let other = if dice.one_in(2) { Ok(other) } else { Err(dice.of(&NUMBERS)) };
    Statement { action, to, from, other, is_turned: dice.one_in(2) }
}

fn action(dice: &mut Dice<'_>) -> Action {
    match dice.below(17) {
        0..7 => Speculate(dice.of(&ARITHMETIC)),
        7..10 => Bitwise(dice.of(&["and", "and", "or", "xor"])),
        10..12 => Extend(dice.of(&EXTENSIONS)),
        12 => Wrap(dice.of(&["add", "sub", "mul", "shl"])),
        13 | 14 => dice.of(&[Select, Store]),
        _ => {
            let refuse = Refuse(dice.of(&ARITHMETIC));
            dice.of(&[refuse, ShiftRight, Compare, Print])
        }
    }
}

pub(crate) fn speculation(dice: &mut Dice<'_>) -> Program {
    let machine = machine(dice);
    let mut kernel = Kernel { body: Vec::new(), end: Vec::new(), turns: dice.between(1, 5) };
    for _ in 0..dice.between(1, 6) {
        let action = action(dice);
        kernel.body.push(statement(dice, action));
    }
    for at in 0..VARIABLES {
        let cut = Extend(dice.of(&EXTENSIONS));
        let actions = [dice.of(&[cut, cut, cut, Bitwise("and")]), Print];
        kernel.end.extend(actions.map(|it| Statement { to: at, from: at, ..statement(dice, it) }));
    }
    let mut source = String::new();
    text::print_machine(&mut source, &machine);
    let mut main = Text::new(false);
    for _ in 0..3 {
        let numbers = [(); VARIABLES].map(|()| dice.of(&NUMBERS)).into_iter().chain([0]);
        let arguments: Vec<_> =
            numbers.map(|it| main.define("i32", format!("const {it}"))).collect();
        main.line(format!("call kernel, {}", arguments.join(", ")));
    }
    let mut add = |name: &str, lines: &str| {
        source += &format!("function {name} for {} {{\nb0:\n{lines}return\n}}\n", machine.name());
    };
    add("main", &main.lines);
    add("refused", "v0:i32 = const 12345\nprint v0\n");
    add("kernel", &kernel.write(None));
    for (at, _) in
        kernel.body.iter().enumerate().filter(|(_, it)| matches!(it.action, Speculate(_)))
    {
        add(&format!("{EXACT}{at}"), &kernel.write(Some(at)));
    }
    let units = text::parse(&source).expect("the kernels are well formed").functions;
    Program::new(machine, units.into_iter().map(|unit| unit.body).collect())
}

/// The values of the variables, and then of the count of turns.
type State = [String; VARIABLES + 1];

impl Kernel {
    /// The speculating function, or the exact one that starts at statement `resume`.
    fn write(&self, resume: Option<usize>) -> String {
        let mut text = Text::new(resume.is_some());
        let mut first: State = std::array::from_fn(|_| text.name());
        text.line(format!("{} = entry", first.each_ref().map(|it| format!("{it}:i32")).join(", ")));
        if text.is_wide {
            first[..VARIABLES].iter_mut().for_each(|it| *it = text.compute(format!("sext32 {it}")));
        }
        self.turn(&mut text, &mut first, resume.unwrap_or(self.body.len()));
        let [head, end]: [State; 2] = [(); 2].map(|()| std::array::from_fn(|_| text.name()));
        let (before, mut last) = (std::mem::take(&mut text.lines), head.clone());
        self.turn(&mut text, &mut last, 0);
        let body = std::mem::take(&mut text.lines);
        let mut state = end.clone();
        self.end.iter().for_each(|statement| text.statement(statement, 0, &mut state));
        let phis = |names: &State| -> String {
            let ty = |at| if at < VARIABLES { text.ty() } else { "i32" };
            let phi =
                |at| format!("{}:{} = phi b0 {}, b1 {}\n", names[at], ty(at), first[at], last[at]);
            (0..=VARIABLES).map(phi).collect()
        };
        format!("{before}b1:\n{}{body}b2:\n{}{}", phis(&head), phis(&end), text.lines)
    }

    /// The rest of a turn, from statement `start` on.
    fn turn(&self, text: &mut Text, state: &mut State, start: usize) {
        let statements = self.body.iter().enumerate().skip(start);
        statements.for_each(|(at, statement)| text.statement(statement, at, state));
        state[VARIABLES] = text.define("i32", format!("add {}, 1", state[VARIABLES]));
        text.line(format!("cmp.le {}, {}\nbranch -> b1, b2", state[VARIABLES], self.turns));
    }
}

struct Text {
    lines: String,
    values: usize,
    is_wide: bool,
}

impl Text {
    fn new(is_wide: bool) -> Self {
        Self { lines: String::new(), values: 0, is_wide }
    }

    fn ty(&self) -> &'static str {
        if self.is_wide { "i64" } else { "i32" }
    }

    fn line(&mut self, line: String) {
        self.lines += &(line + "\n");
    }

    fn name(&mut self) -> String {
        self.values += 1;
        format!("v{}", self.values)
    }

    fn define(&mut self, ty: &str, inst: String) -> String {
        let name = self.name();
        self.line(format!("{name}:{ty} = {inst}"));
        name
    }

    fn compute(&mut self, inst: String) -> String {
        self.define(self.ty(), inst)
    }

    /// The signed integer that has the low 32 bits of `value`, by way of `extension`.
    fn truncated(&mut self, extension: &str, value: &str) -> String {
        let wide = self.define("i64", format!("{extension} {value}"));
        let narrow = self.define("i32", format!("trunc {wide}"));
        if self.is_wide { self.compute(format!("sext32 {narrow}")) } else { narrow }
    }

    fn statement(&mut self, statement: &Statement, at: usize, state: &mut State) {
        let Statement { action, to, from, other, is_turned } = *statement;
        let a = &state[from];
        let b = other.map_or_else(|it| self.compute(format!("const {it}")), |it| state[it].clone());
        state[to] = match action {
            Speculate(op) if self.is_wide => self.compute(format!("{op} {a}, {b}")),
            Speculate(op) => {
                let mut entries = state.clone();
                entries[from] += if is_turned && op != "mul" { "(recovered)" } else { "" };
                self.compute(format!(
                    "{op}.checked {a}, {b}, {EXACT}{at} snapshot({})",
                    entries.join(", ")
                ))
            }
            Refuse(op) if self.is_wide => {
                let result = self.compute(format!("{op} {a}, {b}"));
                let fitted = self.truncated("zext32", &result);
                self.line(format!("guard.eq {result}, {fitted}, refused"));
                result
            }
            Refuse(op) => self.compute(format!("{op}.checked {a}, {b}, refused")),
            Bitwise(op) if is_turned => self.compute(format!("{op} {b}, {a}")),
            Bitwise(op) => self.compute(format!("{op} {a}, {b}")),
            Wrap(op) => {
                let result =
                    self.compute(format!("{op} {a}, {}", if op == "shl" { "5" } else { &b }));
                self.truncated("zext32", &result)
            }
            // `sext32` of an `i32` does not truncate: it widens whatever the integer is.
            Extend("sext32") => {
                let wide = self.define("i64", format!("zext32 {a}"));
                self.truncated("sext32", &wide)
            }
            Extend("zext32") => self.truncated("zext32", a),
            Extend(op) => self.compute(format!("{op} {a}")),
            ShiftRight => self.compute(format!("sar {a}, 3")),
            Compare => {
                let truth = self.define("i32", format!("set.lt {a}, {b}"));
                self.compute(format!("zext8 {truth}"))
            }
            Select => {
                let is_odd = self.define("i32", format!("and {}, 1", state[VARIABLES]));
                self.compute(format!("select {is_odd}, {a}, {b}"))
            }
            Store => {
                let address = self.define("i64", format!("zext8 {}", state[VARIABLES]));
                return self.line(format!("store8 {address}, {a}"));
            }
            Print if self.is_wide => return self.line(format!("print {a}")),
            Print => {
                let wide = self.define("i64", format!("sext32 {a}"));
                return self.line(format!("print {wide}"));
            }
        };
    }
}
