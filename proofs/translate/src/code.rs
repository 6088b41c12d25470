//! The Lean for one function as it is built: its variables, and a row of `let`s and binds.

use crate::item::{Signature, Translator};
use crate::types::{Ty, UNIT, Widths};
use crate::{Result, names};
use std::collections::BTreeSet;

/// A Lean term that cannot fail. It names variables, so it stands for its value only until one is assigned.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    pub ty: Ty,
    pub constant: Option<u128>,
}

impl Value {
    pub fn new(text: impl Into<String>, ty: Ty) -> Self {
        Self { text: text.into(), ty, constant: None }
    }

    pub fn number(number: u128, ty: Ty) -> Self {
        Self { text: number.to_string(), ty, constant: Some(number) }
    }

    pub fn unit() -> Self {
        Self::new("()", UNIT)
    }

    /// The term as an argument or an operand.
    pub fn atom(&self) -> String {
        atom(&self.text)
    }
}

/// Puts `term` in parentheses, unless all its spaces are in some already.
pub fn atom(term: &str) -> String {
    let mut depth = 0;
    let is_open = term.chars().any(|it| {
        depth += i32::from(it == '(') - i32::from(it == ')');
        depth == 0 && (it == ' ' || it == '!')
    });
    if is_open { format!("({term})") } else { term.into() }
}

pub fn tuple(parts: &[String]) -> String {
    if parts.len() == 1 { parts[0].clone() } else { format!("({})", parts.join(", ")) }
}

pub fn indent(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Fixed,
    Mutable,
    /// A `&mut` parameter.
    Borrowed,
}

pub struct Variable {
    pub rust: String,
    pub lean: String,
    pub ty: Ty,
    pub kind: Kind,
}

/// Gives `names` to the parts of what `term` yields.
pub struct Step {
    pub names: Vec<String>,
    pub term: String,
    pub can_fail: bool,
    /// Whether `term` is a branching statement.
    pub is_join: bool,
}

/// How a row of steps ends.
pub enum End {
    /// With the tuple of these.
    Yield(Vec<String>),
    /// With this term, which is in `Option` if the row is.
    Term(String),
}

#[derive(Default)]
pub struct Code {
    pub steps: Vec<Step>,
    pub can_fail: bool,
    /// The variables that it names, and those that it assigns.
    pub used: BTreeSet<usize>,
    pub assigned: BTreeSet<usize>,
}

impl Code {
    pub fn render(&self, end: End, in_option: bool) -> String {
        let (steps, last) = match (end, self.steps.split_last()) {
            (End::Term(term), _) => (&self.steps[..], term),
            (End::Yield(parts), Some((last, rest))) if last.can_fail && last.names == parts => {
                (rest, last.term.clone())
            }
            (End::Yield(parts), _) if in_option => {
                (&self.steps[..], format!("some {}", atom(&tuple(&parts))))
            }
            (End::Yield(parts), _) => (&self.steps[..], tuple(&parts)),
        };
        let lines = steps.iter().map(|Step { names, term, can_fail, is_join }| {
            let pattern = if names.is_empty() { "_".into() } else { tuple(names) };
            match (can_fail, is_join, term.contains('\n')) {
                (true, true, _) => {
                    format!("(Rust.join <|\n{}).bind fun {pattern} =>\n", indent(term))
                }
                (true, _, true) => format!("(\n{}).bind fun {pattern} =>\n", indent(term)),
                (true, _, false) => format!("({term}).bind fun {pattern} =>\n"),
                (false, _, true) => format!("let {pattern} :=\n{}\n", indent(term)),
                (false, _, false) => format!("let {pattern} := {term}\n"),
            }
        });
        lines.collect::<String>() + &last
    }
}

pub struct Body<'t, 'a> {
    pub translator: &'t mut Translator<'a>,
    pub item: usize,
    pub module: usize,
    pub signature: Signature,
    pub widths: Widths,
    /// All so far, the parameters first, and those that are in scope.
    pub variables: Vec<Variable>,
    pub scope: Vec<usize>,
    pub code: Code,
    /// The definitions of the bodies of its loops, and how many loops have begun.
    pub loops: String,
    pub loop_count: usize,
    pub assignments: usize,
    taken: BTreeSet<String>,
    temporaries: usize,
}

impl<'t, 'a> Body<'t, 'a> {
    pub fn new(
        translator: &'t mut Translator<'a>,
        item: usize,
        signature: Signature,
        widths: Widths,
    ) -> Self {
        Self {
            module: translator.source.items[item].module,
            translator,
            item,
            signature,
            widths,
            variables: Vec::new(),
            scope: Vec::new(),
            code: Code::default(),
            loops: String::new(),
            loop_count: 0,
            assignments: 0,
            taken: BTreeSet::new(),
            temporaries: 0,
        }
    }

    pub fn name(&self) -> String {
        self.translator.source.lean_name(self.item)
    }

    /// The name of `item`, in full if a variable or a member of this function's type would hide it.
    pub fn global(&self, item: usize) -> String {
        let (source, lean) = (self.translator.source, self.translator.source.lean_name(item));
        let is_member = |owner| source.has_member(owner, &source.items[item].name);
        let is_hidden =
            self.taken.contains(&lean) || source.owner(self.item).is_some_and(is_member);
        if is_hidden && source.owner(item).is_none() {
            return format!("_root_.{}.{lean}", self.translator.namespace);
        }
        lean
    }

    pub fn declare(&mut self, name: &str, ty: &Ty, kind: Kind) -> usize {
        let lean = names::fresh(name, &mut self.taken);
        self.scope.push(self.variables.len());
        self.variables.push(Variable { rust: name.into(), lean, ty: ty.clone(), kind });
        self.variables.len() - 1
    }

    pub fn lean_names(&self, variables: &[usize]) -> Vec<String> {
        variables.iter().map(|&it| self.variables[it].lean.clone()).collect()
    }

    pub fn binders(&mut self, variables: &[usize]) -> Result<String> {
        let binders = variables.iter().map(|&it| {
            let Variable { lean, ty, .. } = &self.variables[it];
            Ok(format!(" ({lean} : {})", self.translator.lean_type(self.module, ty)?))
        });
        binders.collect()
    }

    /// The `&mut` parameters, which the function returns before its result.
    pub fn borrowed(&self) -> Vec<usize> {
        (0..self.variables.len()).filter(|&it| self.variables[it].kind == Kind::Borrowed).collect()
    }

    pub fn result_type(&mut self, in_option: bool) -> Result<String> {
        let mut parts: Vec<_> =
            self.borrowed().iter().map(|&it| self.variables[it].ty.clone()).collect();
        parts.extend((!is_unit(&self.signature.result)).then(|| self.signature.result.clone()));
        let ty = self.translator.lean_type(self.module, &Ty::Tuple(parts))?;
        Ok(if in_option { format!("Option {ty}") } else { ty })
    }

    /// The tuple of `variables` and then `value`, unless that is `()`.
    pub fn yielding(&self, variables: &[usize], value: &Value) -> End {
        let mut parts = self.lean_names(variables);
        parts.extend((!is_unit(&value.ty)).then(|| value.text.clone()));
        End::Yield(parts)
    }

    pub fn temporary(&mut self) -> String {
        self.temporaries += 1;
        names::fresh(&format!("t{}", self.temporaries), &mut self.taken)
    }

    /// Runs `term`, which yields what `names` are to stand for and then a `ty`.
    pub fn step(&mut self, mut names: Vec<String>, term: String, ty: Ty, can_fail: bool) -> Value {
        let text = if is_unit(&ty) { "()".into() } else { self.temporary() };
        names.extend((!is_unit(&ty)).then(|| text.clone()));
        self.code.can_fail |= can_fail;
        self.code.steps.push(Step { names, term, can_fail, is_join: false });
        Value::new(text, ty)
    }

    /// Runs `term`, which may fail and assigns nothing.
    pub fn checked(&mut self, term: String, ty: Ty) -> Value {
        self.step(Vec::new(), term, ty, true)
    }

    /// Translates something into a row of its own, in a scope of its own.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Code, T)> {
        let (outer, scope) = (std::mem::take(&mut self.code), self.scope.clone());
        let first = self.variables.len();
        let outcome = inner(self)?;
        let mut code = std::mem::replace(&mut self.code, outer);
        code.used.retain(|&it| it < first);
        code.assigned.retain(|&it| it < first);
        self.scope = scope;
        self.code.can_fail |= code.can_fail;
        self.code.used.extend(&code.used);
        self.code.assigned.extend(&code.assigned);
        Ok((code, outcome))
    }
}

pub fn is_unit(ty: &Ty) -> bool {
    *ty == UNIT || matches!(ty, Ty::Result(value) if **value == UNIT)
}
