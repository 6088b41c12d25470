//! The rules of `table.txt`, as data. The passes match them, and the proofs read the same table.
//!
//! For regproof's own crates: it may change in any release.

mod parse;

use crate::inst::{Arg, Node};
use regproof_lir::isa::{Cond, Kind, Op};
use std::sync::LazyLock;

/// The names that a rule may use, by their slots.
pub const NAMES: [&str; 6] = ["x", "y", "z", "#a", "#b", "d"];
/// The slot of `x`: in `demand` and `truncate`, the input that the rule is about.
pub const SUBJECT: usize = 0;
/// The slot of `d`.
pub const DEMAND: usize = 5;

/// What is bound to each name.
pub(crate) type Bindings = [Option<Arg>; NAMES.len()];

/// A part of a rule.
#[derive(Clone, Debug)]
pub struct Expr {
    /// The kind of its value.
    pub kind: Kind,
    /// What it is.
    pub shape: Shape,
}

/// What a part of a rule is.
#[derive(Clone, Debug)]
pub enum Shape {
    /// Any input, in this slot.
    Variable(usize),
    /// Any constant, in this slot.
    Constant(usize),
    /// These bits.
    Number(u128),
    /// Every bit up to the highest that is set.
    Upto(Box<Expr>),
    /// An opcode with its inputs.
    Op(Op, Option<Cond>, Vec<Expr>),
}

/// What a rule claims. The table's comments say it for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Section {
    Commute,
    Simplify,
    Demand,
    Drop,
    Modular,
    Truncate,
    Unguard,
}

const SECTIONS: usize = Section::Unguard as usize + 1;

/// One line of the table at one choice of kinds, conditions and numbers.
#[derive(Clone, Debug)]
pub struct Rule {
    /// What it claims.
    pub section: Section,
    /// Its section and its line, with the braces chosen.
    pub family: String,
    /// What it matches: an opcode with its inputs.
    pub pattern: Expr,
    /// What follows `=>`.
    pub result: Option<Expr>,
    /// What must not be zero. It names only constants.
    pub condition: Option<Expr>,
}

/// Rules, and a way to find them.
#[derive(Debug)]
pub struct Table {
    /// In the order of the text.
    pub rules: Vec<Rule>,
    /// The positions of the rules for each opcode and section.
    index: Vec<[Vec<usize>; SECTIONS]>,
}

/// The table that the passes run.
pub fn table() -> &'static Table {
    static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("table.txt")));
    &TABLE
}

impl Table {
    /// Reads rules in the form of `table.txt`, and panics if they are malformed.
    pub fn parse(text: &str) -> Self {
        let rules = parse::rules(text);
        let mut index = vec![<[Vec<usize>; SECTIONS]>::default(); Op::ALL.len()];
        for (at, rule) in rules.iter().enumerate() {
            let Shape::Op(op, ..) = rule.pattern.shape else { panic!("{}", rule.family) };
            index[op as usize][rule.section as usize].push(at);
        }
        Self { rules, index }
    }

    /// Each family once.
    pub fn families(&self) -> impl Iterator<Item = &str> {
        self.rules.chunk_by(|a, b| a.family == b.family).map(|rules| &*rules[0].family)
    }

    /// The rules of `section` that match `node`, in order. `define` gives the node of an input that
    /// a rule may look through, and `demand` is bound to `d`.
    pub(crate) fn matches<'t>(
        &'t self,
        section: Section,
        node: &Node,
        demand: u128,
        define: impl Fn(Arg) -> Option<Node>,
    ) -> impl Iterator<Item = (&'t Rule, Bindings)> {
        let rules =
            self.index[node.op as usize][section as usize].iter().map(|&at| &self.rules[at]);
        rules.filter_map(move |rule| {
            let mut bindings = Bindings::default();
            bindings[DEMAND] = Some(Arg::constant(rule.pattern.kind, demand));
            let holds = rule.pattern.matches_node(node, &mut bindings, &define)
                && rule
                    .condition
                    .as_ref()
                    .is_none_or(|it| it.bits(&bindings).is_some_and(|b| b != 0));
            holds.then_some((rule, bindings))
        })
    }

    /// The first rule of `section` that matches `node` by itself, with `x` as its input `about` if
    /// that is given.
    pub(crate) fn find(
        &self,
        section: Section,
        node: &Node,
        demand: u128,
        about: Option<usize>,
    ) -> Option<(&Rule, Bindings)> {
        let mut matches = self.matches(section, node, demand, |_| None);
        matches.find(|(rule, _)| about.is_none() || rule.subject() == about)
    }

    /// What the first rule of `section` makes of `node`, where results are single operations.
    pub(crate) fn convert(&self, section: Section, node: &Node) -> Option<(&Rule, Node)> {
        let (rule, bindings) = self.find(section, node, 0, None)?;
        let result = rule.result.as_ref()?.node(|input| input.leaf(&bindings))?;
        Some((rule, result))
    }
}

impl Rule {
    /// The position of `x` among the inputs of the pattern.
    pub fn subject(&self) -> Option<usize> {
        self.pattern.inputs().iter().position(|it| matches!(it.shape, Shape::Variable(SUBJECT)))
    }
}

impl Expr {
    /// The inputs of an opcode.
    pub fn inputs(&self) -> &[Expr] {
        if let Shape::Op(_, _, inputs) = &self.shape { inputs } else { &[] }
    }

    /// The names and numbers in a pattern.
    pub fn leaves(&self) -> Vec<&Expr> {
        let inputs = self.inputs();
        if inputs.is_empty() { vec![self] } else { inputs.iter().flat_map(Self::leaves).collect() }
    }

    /// The bits that the passes take it to have, given the kind and the bits of its constants.
    pub fn evaluate(&self, constants: [Option<(Kind, u128)>; NAMES.len()]) -> Option<u128> {
        self.bits(&constants.map(|it| it.map(|(kind, bits)| Arg::constant(kind, bits))))
    }

    fn matches_node(
        &self,
        node: &Node,
        bindings: &mut Bindings,
        define: &impl Fn(Arg) -> Option<Node>,
    ) -> bool {
        matches!(self.shape, Shape::Op(op, cond, _) if (op, cond) == (node.op, node.cond))
            && node.kind.is_none_or(|kind| kind == self.kind)
            && self
                .inputs()
                .iter()
                .zip(node.inputs())
                .all(|(it, arg)| it.matches(arg, bindings, define))
    }

    fn matches(
        &self,
        arg: Arg,
        bindings: &mut Bindings,
        define: &impl Fn(Arg) -> Option<Node>,
    ) -> bool {
        arg.kind == self.kind
            && match self.shape {
                Shape::Constant(_) if arg.bits.is_none() => false,
                Shape::Variable(slot) | Shape::Constant(slot) => {
                    bindings[slot].get_or_insert(arg).canonical() == arg.canonical()
                }
                Shape::Number(bits) => arg.bits == Some(bits),
                _ => define(arg).is_some_and(|node| self.matches_node(&node, bindings, define)),
            }
    }

    /// What it stands for, if that takes no instruction: an input, or a constant.
    pub(crate) fn leaf(&self, bindings: &Bindings) -> Option<Arg> {
        let bits = match &self.shape {
            Shape::Variable(slot) | Shape::Constant(slot) => return bindings[*slot],
            Shape::Number(bits) => *bits,
            Shape::Upto(input) => {
                u128::MAX.checked_shr(input.bits(bindings)?.leading_zeros()).unwrap_or(0)
            }
            Shape::Op(..) => self.node(|input| input.leaf(bindings))?.fold()?,
        };
        Some(Arg::constant(self.kind, bits))
    }

    pub(crate) fn bits(&self, bindings: &Bindings) -> Option<u128> {
        self.leaf(bindings)?.bits
    }

    /// The operation that it is, with what `input` makes of each of its inputs.
    pub(crate) fn node(&self, mut input: impl FnMut(&Self) -> Option<Arg>) -> Option<Node> {
        let Shape::Op(op, cond, inputs) = &self.shape else { return None };
        let mut node = Node { op: *op, cond: *cond, kind: Some(self.kind), args: [None; 3] };
        for (arg, expr) in node.args.iter_mut().zip(inputs) {
            *arg = Some(input(expr)?);
        }
        Some(node)
    }
}
