//! Reading the table. It is part of the program, so a fault in it is a panic.

use super::{DEMAND, Expr, NAMES, Rule, SUBJECT, Section, Shape};
use regproof_lir::isa::{Cond, Kind, Op, Port};
use std::iter::Peekable;
use std::str::SplitWhitespace;

const SECTIONS: [(&str, Section); super::SECTIONS] = [
    ("[commute]", Section::Commute),
    ("[simplify]", Section::Simplify),
    ("[demand]", Section::Demand),
    ("[drop]", Section::Drop),
    ("[modular]", Section::Modular),
    ("[truncate]", Section::Truncate),
    ("[unguard]", Section::Unguard),
];

pub fn rules(text: &str) -> Vec<Rule> {
    let (mut rules, mut current) = (Vec::new(), None);
    for line in text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with(';')) {
        let Some((kinds, line)) = line.split_once(' ') else {
            current = SECTIONS.into_iter().find(|&(heading, _)| heading == line);
            continue;
        };
        let (heading, section) = current.expect("a rule is in a section");
        for line in alternatives(line.trim()) {
            let family = format!("{heading} {kinds} {line}");
            let words = line.replace('(', " ( ").replace(')', " ) ").replace(',', " ");
            for choice in choices(kinds, &line) {
                let words = words.split_whitespace().peekable();
                let mut parser = Parser { words, choice, kinds: Default::default(), line: &line };
                rules.push(parser.rule(section, family.clone()));
            }
        }
    }
    rules
}

/// The lines that the braces of `line` stand for.
fn alternatives(line: &str) -> Vec<String> {
    let parts: Vec<Vec<&str>> = line.split(['{', '}']).map(|it| it.split('|').collect()).collect();
    let count = parts.iter().map(Vec::len).max().unwrap_or(1);
    assert!(parts.iter().all(|it| it.len() == 1 || it.len() == count), "{line}");
    (0..count).map(|at| parts.iter().map(|part| part[at % part.len()]).collect()).collect()
}

fn kinds_named(name: &str) -> Vec<Kind> {
    let is_named = |kind: &Kind| match name {
        "all" => true,
        "int" => kind.is_int(),
        "float" => kind.is_float(),
        "compared" => Cond::Eq.applies_to(*kind),
        "exact" => kind.is_int() || kind.is_traced(),
        _ => name.split(',').any(|name| name == kind.name()),
    };
    let kinds: Vec<Kind> = Kind::ALL.into_iter().filter(is_named).collect();
    assert!(!kinds.is_empty(), "`{name}` names no kind");
    kinds
}

/// What the placeholders of a line stand for.
#[derive(Clone, Copy)]
struct Choice {
    t: Kind,
    u: Kind,
    cond: Cond,
    bit: u32,
}

fn choices(kinds: &str, line: &str) -> Vec<Choice> {
    let limit = |placeholder| if line.contains(placeholder) { usize::MAX } else { 1 };
    let mut choices = Vec::new();
    for t in kinds_named(kinds) {
        for u in kinds_named("int").into_iter().take(limit(":U")) {
            let conds = Cond::ALL.into_iter().filter(|it| it.applies_to(t) || !line.contains("CC"));
            for cond in conds.take(limit("CC")) {
                let bits = (1..width(t)).take(limit("POW"));
                choices.extend(bits.map(|bit| Choice { t, u, cond, bit }));
            }
        }
    }
    choices
}

fn width(kind: Kind) -> u32 {
    8 * u32::from(kind.size())
}

/// The condition that holds with the inputs swapped.
fn swapped(cond: Cond) -> Cond {
    use Cond::*;
    let pairs = [(Lt, Gt), (Le, Ge), (Ult, Ugt), (Ule, Uge)].into_iter();
    pairs.flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == cond).map_or(cond, |it| it.1)
}

/// The kind of a port that can have only one.
fn only_kind(port: &Port) -> Option<Kind> {
    port.kinds.filter(|kinds| kinds.len() == 1).map(|kinds| kinds[0])
}

struct Parser<'l> {
    words: Peekable<SplitWhitespace<'l>>,
    choice: Choice,
    /// The kind of each name that has been seen.
    kinds: [Option<Kind>; NAMES.len()],
    line: &'l str,
}

impl Parser<'_> {
    fn rule(&mut self, section: Section, family: String) -> Rule {
        let pattern = self.expr(self.choice.t);
        self.kinds[DEMAND] = Some(pattern.kind);
        let kind = self.kinds[SUBJECT].filter(|_| section == Section::Demand);
        let result = self.eat("=>").then(|| self.expr(kind.unwrap_or(pattern.kind)));
        let condition = self.eat("if").then(|| self.expr(Kind::I32));
        assert!(self.words.peek().is_none(), "`{}` goes on after its end", self.line);
        Rule { section, family, pattern, result, condition }
    }

    fn eat(&mut self, word: &str) -> bool {
        self.words.next_if_eq(&word).is_some()
    }

    /// Reads an expression, whose kind is `expected` unless it shows another.
    fn expr(&mut self, expected: Kind) -> Expr {
        let word = self.words.next().unwrap_or_else(|| panic!("`{}` ends too soon", self.line));
        let (name, kind) = match word.split_once(':') {
            Some((name, "U")) => (name, self.choice.u),
            Some((name, kind)) => (name, kinds_named(kind)[0]),
            None => (word, expected),
        };
        if let Some(slot) = NAMES.iter().position(|&known| known == name) {
            let is_constant = name.starts_with('#') || slot == DEMAND;
            let shape = if is_constant { Shape::Constant(slot) } else { Shape::Variable(slot) };
            return Expr { kind: *self.kinds[slot].get_or_insert(kind), shape };
        }
        if !self.eat("(") {
            return Expr { kind, shape: Shape::Number(self.number(name, kind)) };
        }
        let expr = match name {
            "upto" => Expr { kind, shape: Shape::Upto(Box::new(self.expr(kind))) },
            _ => self.operation(name, kind),
        };
        assert!(self.eat(")"), "`{name}` has too many inputs in `{}`", self.line);
        expr
    }

    fn number(&self, word: &str, kind: Kind) -> u128 {
        let Choice { t, bit, .. } = self.choice;
        match word {
            "K" => bit.into(),
            "POW" => 1 << bit,
            "W" => width(t).into(),
            "LAST" => (width(t) - 1).into(),
            _ => kind
                .literal(word)
                .and_then(|literal| kind.bits_of(literal))
                .unwrap_or_else(|| panic!("`{word}` is no {kind} in `{}`", self.line)),
        }
    }

    fn operation(&mut self, name: &str, kind: Kind) -> Expr {
        let cond = self.choice.cond;
        let conds = [("CC", cond), ("NC", cond.negated()), ("SC", swapped(cond))];
        let name =
            conds.iter().fold(name.to_owned(), |name, (it, cond)| name.replace(it, cond.name()));
        let (op, cond) = Op::parse(&name).unwrap_or_else(|| panic!("`{name}` in `{}`", self.line));
        let spec = op.spec();
        let mut t = spec.output.kinds.is_none().then_some(kind);
        let mut inputs = Vec::new();
        for port in spec.inputs {
            let expected = if port.kinds.is_none() { t } else { only_kind(port) };
            let input = self.expr(expected.unwrap_or(self.choice.t));
            t = t.or(port.kinds.is_none().then_some(input.kind));
            inputs.push(input);
        }
        Expr { kind: only_kind(&spec.output).unwrap_or(kind), shape: Shape::Op(op, cond, inputs) }
    }
}
