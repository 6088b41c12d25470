//! Statements, branches, loops and `return`.

use crate::code::{Body, Code, End, Kind, Step, Value, indent, is_unit, tuple};
use crate::source::Meaning;
use crate::types::{Ty, U32, UNIT};
use crate::{Result, names, refuse, refuse_if};
use std::collections::BTreeSet;
use syn::{Expr, Pat, Stmt, spanned::Spanned, visit::Visit};

/// What follows a statement that may `return`. It is translated once for each branch that does not.
pub struct Rest<'s> {
    /// The pattern, if that statement is a `let`.
    pattern: Option<&'s Pat>,
    statements: &'s [Stmt],
    scope: Vec<usize>,
    outer: Option<&'s Rest<'s>>,
}

/// What an `if` or a `match` asks.
pub enum Test {
    If(Value),
    /// With the pattern of each arm.
    Match(Value, Vec<String>),
}

enum Arm<'s> {
    Block(&'s [Stmt]),
    Expr(&'s Expr),
}

impl Test {
    fn render(&self, arms: &[String]) -> String {
        match self {
            Test::If(it) if !arms.concat().contains('\n') => {
                format!("if {} then {} else {}", it.text, arms[0], arms[1])
            }
            Test::If(it) => {
                format!("if {} then\n{}\nelse\n{}", it.text, indent(&arms[0]), indent(&arms[1]))
            }
            Test::Match(it, patterns) => {
                let arm =
                    |(pattern, arm): (_, &String)| format!("\n| {pattern} =>\n{}", indent(arm));
                let arms: String = patterns.iter().zip(arms).map(arm).collect();
                format!("(match {} with{arms})", it.text)
            }
        }
    }
}

fn has_return(expr: &Expr) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_expr_return(&mut self, _: &syn::ExprReturn) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_expr(expr);
    finder.0
}

/// The expression of a statement, and its pattern if it is a `let`.
fn parts(statement: &Stmt) -> Result<(Option<&Pat>, &Expr)> {
    match statement {
        Stmt::Expr(expr, _) => Ok((None, expr)),
        Stmt::Local(syn::Local { pat, init: Some(init), .. }) if init.diverge.is_none() => {
            Ok((Some(pat), &init.expr))
        }
        _ => refuse(statement, "this kind of statement"),
    }
}

/// The name in a pattern that takes a whole value.
pub fn variable(pattern: &Pat) -> Result<(String, Kind)> {
    match pattern {
        Pat::Wild(_) => Ok(("unused".into(), Kind::Fixed)),
        Pat::Reference(it) if it.mutability.is_none() => variable(&it.pat),
        Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() => {
            let is_plain = !names::is_capital(&it.ident) && it.ident != "unused";
            refuse_if(!is_plain, it, "a variable with this name")?;
            let kind = if it.mutability.is_some() { Kind::Mutable } else { Kind::Fixed };
            Ok((it.ident.to_string(), kind))
        }
        _ => refuse(pattern, "this pattern"),
    }
}

impl Body<'_, '_> {
    /// Translates `statements` and then `rest`, up to the end of the function.
    pub fn finish_block(
        &mut self,
        statements: &[Stmt],
        rest: Option<&Rest>,
        at: &impl Spanned,
    ) -> Result<End> {
        for (index, statement) in statements.iter().enumerate() {
            let ((pattern, expr), statements) = (parts(statement)?, &statements[index + 1..]);
            if statements.is_empty() && matches!(statement, Stmt::Expr(_, None)) {
                return self.finish(expr, rest);
            } else if has_return(expr) {
                let rest = Rest { pattern, statements, scope: self.scope.clone(), outer: rest };
                return self.finish(expr, Some(&rest));
            }
            self.statement(pattern, expr)?;
        }
        self.resume(Value::unit(), rest, &at.span())
    }

    fn finish(&mut self, expr: &Expr, rest: Option<&Rest>) -> Result<End> {
        match expr {
            Expr::Return(syn::ExprReturn { expr: Some(value), .. }) => self.finish(value, None),
            Expr::Return(_) => self.resume(Value::unit(), None, &expr.span()),
            Expr::Block(it) if it.label.is_none() => self.finish_block(&it.block.stmts, rest, it),
            Expr::If(_) | Expr::Match(_) if rest.is_none() || has_return(expr) => {
                let ((test, arms), mut texts) = (self.branches(expr)?, Vec::new());
                for arm in arms {
                    let (code, end) = self.nested(|body| match arm {
                        Arm::Block(statements) => body.finish_block(statements, rest, expr),
                        Arm::Expr(inner) => body.finish(inner, rest),
                    })?;
                    texts.push(code.render(end, self.signature.can_fail));
                }
                Ok(End::Term(test.render(&texts)))
            }
            Expr::Call(it) if rest.is_none() && crate::call::is_call_of(it, "Err") => {
                // It is `none` whatever it holds, but that may not hide a `return`.
                self.nested(|body| body.operand(&it.args[0]))?;
                Ok(End::Term("none".into()))
            }
            _ => self.value(expr).and_then(|value| self.resume(value, rest, &expr.span())),
        }
    }

    /// Hands `value` to `rest`, or else returns it.
    fn resume(&mut self, value: Value, rest: Option<&Rest>, at: &proc_macro2::Span) -> Result<End> {
        let Some(rest) = rest else {
            self.widths.unify(&value.ty, &self.signature.result, at)?;
            return Ok(self.yielding(&self.borrowed(), &value));
        };
        self.scope.clone_from(&rest.scope);
        self.receive(rest.pattern, value, at)?;
        self.finish_block(rest.statements, rest.outer, at)
    }

    /// The value of a block that has no `return`.
    pub fn block(&mut self, statements: &[Stmt]) -> Result<Value> {
        let (depth, mut value) = (self.scope.len(), Value::unit());
        for (index, statement) in statements.iter().enumerate() {
            match statement {
                Stmt::Expr(expr, None) if index + 1 == statements.len() => {
                    value = self.value(expr)?
                }
                _ => parts(statement).and_then(|(pattern, expr)| self.statement(pattern, expr))?,
            }
        }
        self.scope.truncate(depth);
        Ok(value)
    }

    fn statement(&mut self, pattern: Option<&Pat>, expr: &Expr) -> Result<()> {
        if let (Some(Pat::Tuple(patterns)), Expr::Tuple(it)) = (pattern, expr) {
            let values: Vec<_> =
                it.elems.iter().map(|it| self.operand(it)).collect::<Result<_>>()?;
            let mut pairs = patterns.elems.iter().zip(values);
            return pairs.try_for_each(|(pattern, value)| self.receive(Some(pattern), value, it));
        }
        let value = self.value(expr)?;
        self.receive(pattern, value, expr)
    }

    /// Binds `pattern` to `value`, or else drops that.
    fn receive(&mut self, pattern: Option<&Pat>, value: Value, at: &impl Spanned) -> Result<()> {
        refuse_if(matches!(value.ty, Ty::Result(_)), at, "a `Result` that is not passed on")?;
        let variables = match (pattern, &value.ty) {
            (None, _) => return Ok(()),
            (Some(Pat::Type(it)), ty) => {
                let written = self.translator.plain_type(self.module, &it.ty)?;
                self.widths.unify(&written, ty, it)?;
                return self.receive(Some(&it.pat), value, at);
            }
            (Some(Pat::Tuple(it)), Ty::Tuple(types)) => {
                let pairs = it.elems.iter().zip(types);
                pairs.map(|(it, ty)| self.pattern(it, ty)).collect::<Result<_>>()?
            }
            (Some(pattern), ty) => vec![self.pattern(pattern, ty)?],
        };
        let names = self.lean_names(&variables);
        self.code.steps.push(Step { names, term: value.text, can_fail: false, is_join: false });
        Ok(())
    }

    fn pattern(&mut self, pattern: &Pat, ty: &Ty) -> Result<usize> {
        variable(pattern).map(|(name, kind)| self.declare(&name, ty, kind))
    }

    /// Evaluates the test of an `if` or a `match`.
    fn branches<'s>(&mut self, expr: &'s Expr) -> Result<(Test, Vec<Arm<'s>>)> {
        match expr {
            Expr::If(it) => {
                let other = it.else_branch.as_ref().map_or(Arm::Block(&[]), |it| Arm::Expr(&it.1));
                let test = Test::If(self.typed_operand(&it.cond, &Ty::Bool)?);
                Ok((test, vec![Arm::Block(&it.then_branch.stmts), other]))
            }
            Expr::Match(it) => {
                let (subject, mut patterns) = (self.operand(&it.expr)?, Vec::new());
                for arm in &it.arms {
                    refuse_if(arm.guard.is_some(), arm, "a guard")?;
                    patterns.push(self.variants(&arm.pat)?);
                }
                let arms = it.arms.iter().map(|arm| Arm::Expr(&arm.body)).collect();
                Ok((Test::Match(subject, patterns), arms))
            }
            _ => unreachable!("only an `if` or a `match` has branches"),
        }
    }

    fn variants(&mut self, pattern: &Pat) -> Result<String> {
        match pattern {
            Pat::Wild(_) => return Ok("_".into()),
            Pat::Or(it) => {
                let cases = it.cases.iter().map(|it| self.variants(it));
                return Ok(cases.collect::<Result<Vec<_>>>()?.join(" | "));
            }
            Pat::Path(it) => {
                let meaning = self.translator.source.resolve(self.module, &it.path);
                if let Some(Meaning::Variant(..)) = meaning {
                    return Ok(self.path(&it.path)?.text);
                }
            }
            _ => {}
        }
        refuse(pattern, "a `match` on anything but variants")
    }

    /// An `if` or a `match` that has no `return`.
    pub fn choice(&mut self, expr: &Expr) -> Result<Value> {
        let (test, arms) = self.branches(expr)?;
        let arms = arms.into_iter().map(|arm| {
            self.nested(|body| match arm {
                Arm::Block(statements) => body.block(statements),
                Arm::Expr(inner) => body.value(inner),
            })
        });
        let arms = arms.collect::<Result<_>>()?;
        self.join(&test, arms, expr)
    }

    /// Makes each arm yield the variables that any assigns, and then its value.
    pub fn join(&mut self, test: &Test, arms: Vec<(Code, Value)>, at: &Expr) -> Result<Value> {
        let assigned: BTreeSet<_> = arms.iter().flat_map(|it| it.0.assigned.clone()).collect();
        let (assigned, can_fail) = (Vec::from_iter(assigned), arms.iter().any(|it| it.0.can_fail));
        let (ty, mut texts) = (arms.first().map_or(UNIT, |it| it.1.ty.clone()), Vec::new());
        for (code, value) in &arms {
            self.widths.unify(&ty, &value.ty, at)?;
            texts.push(code.render(self.yielding(&assigned, value), can_fail));
        }
        let term = test.render(&texts);
        if !can_fail && assigned.is_empty() && !term.contains('\n') {
            return Ok(Value::new(term, ty));
        }
        let is_join = is_unit(&ty) || !assigned.is_empty();
        let value = self.step(self.lean_names(&assigned), term, ty, can_fail);
        self.code.steps.last_mut().unwrap().is_join = is_join;
        Ok(value)
    }

    pub fn for_loop(&mut self, it: &syn::ExprForLoop) -> Result<Value> {
        let (head, patterns) = match (&*it.expr, &*it.pat) {
            (Expr::Range(range), pattern) => {
                let (Some(start), syn::RangeLimits::HalfOpen(_), Some(end)) =
                    (&range.start, range.limits, &range.end)
                else {
                    return refuse(range, "a range that is not `start..end`");
                };
                let start = self.operand(start)?;
                let end = self.typed_operand(end, &start.ty)?;
                self.widths.bits(&start.ty, range)?;
                (format!("Rust.forRange {} {}", start.atom(), end.atom()), vec![(pattern, end.ty)])
            }
            (Expr::MethodCall(each), Pat::Tuple(pair)) if each.method == "each" => {
                let array = self.operand(&each.receiver)?;
                let Ty::Array(item) = &array.ty else { return refuse(each, "this iterator") };
                let bounds = self.arguments(each, &[U32, U32])?;
                let head = format!("Rust.forEach {} {} {}", array.atom(), bounds[0], bounds[1]);
                (head, pair.elems.iter().zip([U32, (**item).clone()]).collect())
            }
            _ => return refuse(&it.expr, "this iterator"),
        };
        let (body, state) = self.loop_body(&patterns, &it.body)?;
        Ok(self.step(state.clone(), format!("{head} ({body}) {}", tuple(&state)), UNIT, true))
    }

    pub fn while_loop(&mut self, it: &syn::ExprWhile) -> Result<Value> {
        let (code, holds) = self.nested(|body| body.typed_operand(&it.cond, &Ty::Bool))?;
        let test = indent(&indent(&code.render(End::Yield(vec![holds.text]), true)));
        let (body, state) = self.loop_body(&[], &it.body)?;
        let all = tuple(&state);
        let term = format!("Rust.whileLoop\n  (fun {all} =>\n{test})\n  ({body}) {all}");
        Ok(self.step(state, term, UNIT, true))
    }

    /// Defines the body of a loop. Gives that applied to the variables that it only reads, and the names of
    /// those that it assigns, which are the loop's state.
    fn loop_body(
        &mut self,
        patterns: &[(&Pat, Ty)],
        block: &syn::Block,
    ) -> Result<(String, Vec<String>)> {
        self.loop_count += 1;
        let suffix = format!(".loop{}", self.loop_count);
        let (code, own) = self.nested(|body| {
            let own = patterns.iter().map(|(pattern, ty)| body.pattern(pattern, ty));
            let own = own.collect::<Result<Vec<_>>>()?;
            let value = body.block(&block.stmts)?;
            body.widths.unify(&value.ty, &UNIT, block).map(|()| own)
        })?;
        let read = Vec::from_iter(code.used.difference(&code.assigned).copied());
        let assigned = Vec::from_iter(code.assigned.iter().copied());
        let types = Ty::Tuple(assigned.iter().map(|&it| self.variables[it].ty.clone()).collect());
        let (state, ty) =
            (self.lean_names(&assigned), self.translator.lean_type(self.module, &types)?);
        let mut text = code.render(End::Yield(state.clone()), true);
        let mut name = "state";
        match &state[..] {
            [] => {}
            [only] => name = only,
            _ => text = format!("let {} := state\n{text}", tuple(&state)),
        }
        let (binders, text) = (self.binders(&[&read[..], &own[..]].concat())?, indent(&text));
        let header = format!("def {}{suffix}{binders} ({name} : {ty})", self.name());
        self.loops += &format!("{header} : Option {ty} :=\n{text}\n\n");
        let applied = [vec![self.global(self.item) + &suffix], self.lean_names(&read)].concat();
        Ok((applied.join(" "), state))
    }
}
